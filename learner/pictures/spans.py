"""Acoustic phone and word boundaries, estimated from a gesture. Time 0 is the start of the audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from babblelab.learner.gesture_file import GestureRecord, TargetRecord
from babblelab.learner.motor.segments import Segment
from babblelab.stimuli.errors import InputError

MIDPOINT_TIME_CONSTANTS = 4.67  # after which a fifth-order system has completed half of its movement
DECAY_TIME_CONSTANTS = 8.0  # after which the falling lung pressure no longer sustains a sound
MIN_PHONE_DURATION_S = 0.005


@dataclass(frozen=True)
class PhoneSpan:
    """A phone in ARPAbet with its stress mark, or a word, and its interval in the audio."""

    label: str
    start_s: float
    end_s: float


def phone_spans(record: GestureRecord, duration_s: float | None = None) -> list[PhoneSpan]:
    """Return the interval of each phone of a gesture.

    A movement starts well before it is audible, so a phone starts when the tract is half-way to its target.
    Aspiration belongs to the preceding voiceless phone, so a voiced phone after one in the same word starts
    no earlier than the midpoint of the vocal folds' movement. In connected speech, a phrase lasts from the
    rise of the lung pressure to its decay.

    Args:
        record: A gesture, from `babblelab.learner.gesture_file.read_gesture`.
        duration_s: The end of the audio. None selects the duration of the gesture.

    Returns:
        One span per phone. Those of a word in isolation cover 0 to `duration_s` without gaps. Those of
        connected speech exclude the silence before, between and after its phrases.

    Raises:
        InputError: A phone has no target in the tract tier.
    """
    phones, duration_s = record.phones.split(), duration_s or record.duration_s
    starts_s, limits_s = _compute_phone_starts_s(record), _compute_phrase_limits_s(record, duration_s)
    edges_s: list[float] = []
    labels: list[str] = []  # of the interval after each edge; empty for a pause
    for (first, end), (start_s, end_s) in limits_s.items():
        edges_s += [start_s, *starts_s[first + 1 : end], end_s]
        labels += [*phones[first:end], ""]

    # Make the boundaries monotonic and within the audio, reserving the minimum duration for every interval.
    reserved_s = min(MIN_PHONE_DURATION_S, duration_s / (len(edges_s) - 1)) * np.arange(len(edges_s))
    offsets_s = (np.array(edges_s) - reserved_s).clip(0, duration_s - reserved_s[-1])
    boundaries_s = (np.maximum.accumulate(offsets_s) + reserved_s).round(4).tolist()
    boundaries_s[-1] = duration_s if edges_s[-1] >= duration_s else min(boundaries_s[-1], duration_s)
    intervals = zip(labels, pairwise(boundaries_s), strict=False)
    return [PhoneSpan(label, *interval) for label, interval in intervals if label]


def compute_word_spans(record: GestureRecord, duration_s: float | None = None) -> list[PhoneSpan]:
    """Return the interval of each word of a gesture, from its first phone to its last.

    Args:
        record: A gesture, from `babblelab.learner.gesture_file.read_gesture`.
        duration_s: The end of the audio. None selects the duration of the gesture.

    Returns:
        One span per word. A gesture without `words` has one, labelled with its text.

    Raises:
        InputError: A phone has no target in the tract tier.
    """
    spans = phone_spans(record, duration_s)
    if not record.words:
        return [PhoneSpan(record.text, spans[0].start_s, spans[-1].end_s)]
    offsets = pairwise([0, *accumulate(word.phone_count for word in record.words)])
    return [
        PhoneSpan(word.text, spans[first].start_s, spans[end - 1].end_s)
        for word, (first, end) in zip(record.words, offsets, strict=True)
    ]


def vowel_span(record: GestureRecord) -> PhoneSpan:
    """Return the interval of the first stressed vowel of a gesture.

    Args:
        record: A gesture, from `babblelab.learner.gesture_file.read_gesture`.

    Returns:
        That vowel's element of `phone_spans(record)`.

    Raises:
        InputError: A phone has no target in the tract tier, or no vowel is stressed.
    """
    if not (spans := list_vowel_spans(record)):
        raise InputError(f"The gesture of {record.text!r} has no stressed vowel.")
    return spans[0]


def list_vowel_spans(record: GestureRecord) -> list[PhoneSpan]:
    """Return the interval of every stressed vowel of connected speech, or of an isolated word's first."""
    spans = phone_spans(record)
    vowel_spans = [spans[segment.position] for segment in record.build_segments() if segment.stressed]
    return vowel_spans if record.words else vowel_spans[:1]


def find_tract_targets(record: GestureRecord) -> list[int]:
    """Return the index in the tract tier of each phone's first target.

    Raises:
        InputError: A phone has no target in the tract tier.
    """
    segments = record.build_segments()
    indices: dict[int, int] = {}  # by phone index; an affricate is two segments of one phone
    matches = _match_targets(record, "tract", segments)
    if len(matches) < len(segments):
        missing_phone = segments[len(matches)].phone
        raise InputError(f"The gesture of {record.text!r} has no tract target for {missing_phone}.")
    for segment, target_index in zip(segments, matches, strict=True):
        indices.setdefault(segment.position, target_index)
    return list(indices.values())


def _compute_phone_starts_s(record: GestureRecord) -> list[float]:
    tract_targets, fold_targets = _get_targets(record, "tract"), _get_targets(record, "folds")
    starts_s = [_compute_midpoint_s(tract_targets[index]) for index in find_tract_targets(record)]
    segments = record.build_segments()
    fold_indices = _match_targets(record, "folds", segments)
    for (previous, segment), target_index in zip(pairwise(segments), fold_indices[1:], strict=False):
        if segment.voiced and not previous.voiced and not segment.is_word_initial:
            voice_onset_s = _compute_midpoint_s(fold_targets[target_index])
            starts_s[segment.position] = max(starts_s[segment.position], voice_onset_s)
    return starts_s


def _compute_phrase_limits_s(
    record: GestureRecord, duration_s: float
) -> dict[tuple[int, int], tuple[float, float]]:
    """Return the start and the end of each phrase, keyed by the range of its phone indices.

    A word in isolation covers the audio. So does a gesture that was edited to have other breath groups.
    """
    phone_counts = [sum(len(word.phones) for word in words) for words in record.list_phrases()]
    targets = _get_targets(record, "lungs")
    starts_s = [target.onset_s for target in targets if target.label == "rise"]
    ends_s = [
        target.onset_s + DECAY_TIME_CONSTANTS * target.tau_s for target in targets if target.label == "stop"
    ]
    if not 0 < len(phone_counts) == len(starts_s) == len(ends_s):
        return {(0, len(record.phones.split())): (0, duration_s)}
    phone_ranges = pairwise([0, *accumulate(phone_counts)])
    return dict(zip(phone_ranges, zip(starts_s, ends_s, strict=True), strict=True))


def _match_targets(record: GestureRecord, tier_name: str, segments: Sequence[Segment]) -> list[int]:
    """Return the index of each segment's target, up to the first segment that has none in the tier."""
    targets = enumerate(_get_targets(record, tier_name))
    matches = (
        next((index for index, target in targets if target.label == segment.phone), None)
        for segment in segments
    )
    return [index for index in matches if index is not None]


def _get_targets(record: GestureRecord, tier_name: str) -> list[TargetRecord]:
    return record.tiers[tier_name].targets if tier_name in record.tiers else []


def _compute_midpoint_s(target: TargetRecord) -> float:
    return target.onset_s + MIDPOINT_TIME_CONSTANTS * target.tau_s
