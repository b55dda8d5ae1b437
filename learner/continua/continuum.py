"""`continuum`: validates a request, creates its steps in workers, and writes them as a stimulus set."""

import hashlib
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import accumulate, islice
from numbers import Integral
from pathlib import Path

from babblelab.learner.continua.editing import (
    edit_target,
    find_target_indices,
    list_segments,
    replace_targets,
)
from babblelab.learner.continua.interpolation import Interpolation
from babblelab.learner.continua.measurements import list_released_stops, measure_step
from babblelab.learner.continua.scaling import set_phone_duration, set_pitch, set_total_duration
from babblelab.learner.continua.voice_onset import prepare_closure, set_vot
from babblelab.learner.controls import GLOTTIS_CONTROLS, TRACT_CONTROLS
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import (
    AUDIO_SUFFIX,
    GESTURE_SUFFIX,
    GestureRecord,
    load_gesture_speaker,
    read_gesture,
)
from babblelab.learner.learned_sets import TokenBatch, run_batch
from babblelab.learner.motor.parameters import NamedParameters
from babblelab.learner.motor.segments import Segment
from babblelab.learner.rendering import normalise_peak
from babblelab.stimuli.audio import encode_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import Phones, strip_stress
from babblelab.stimuli.sets import StimulusSet
from babblelab.stimuli.text import normalise_text

type Values = Iterable[float] | str
type StepBuilder = Callable[[VtlEngine], GestureRecord]

DEFAULT_STEP_COUNT, MAX_STEP_COUNT = 7, 200
VALUE_RANGES = {"vot": (-200, 200), "duration": (10, 120_000), "pitch": (50, 600)}
VALUE_UNITS = {"vot": "ms", "duration": "ms", "pitch": "hz"}
TIER_CONTROLS = {
    "tract": set(TRACT_CONTROLS),
    "folds": set(GLOTTIS_CONTROLS) - {"F0", "PR"},
    "lungs": {"PR"},
    "pitch": {"F0"},
}
COGNATES = {"B": "P", "P": "B", "D": "T", "T": "D", "G": "K", "K": "G"}
SPELLINGS = {"B": ("b",), "P": ("p",), "D": ("d",), "T": ("t",), "G": ("g",), "K": ("k", "c")}
VOICELESS_VOT_MS = 25  # from which a step has the voiceless stop's text and phones


@dataclass(frozen=True)
class StepTask:
    """One step to create.

    Attributes:
        stem: The name of its files, without a suffix.
        text: Its text in the manifest.
        phones: Its phones in the manifest.
        position: The index of the phone at which it is measured.
        cells: Its manifest cells, other than the measurements.
        build_gesture: Returns its gesture, in any process.
    """

    stem: str
    text: str
    phones: Phones
    position: int
    cells: dict[str, str | int | float]
    build_gesture: StepBuilder


@dataclass(frozen=True)
class _Design:
    """The steps of a continuum. `sides` selects each step's element of `texts` and `phones`."""

    builders: list[StepBuilder]
    sides: list[int]
    texts: Sequence[str]
    phones: Sequence[Phones]
    position: int


def continuum(
    gesture: Path | str,
    second_gesture: Path | str | None = None,
    *,
    out: Path | str,
    steps: int | None = None,
    vot: Values | None = None,
    duration: Values | None = None,
    pitch: Values | None = None,
    phone: str | int | None = None,
    labels: Sequence[str] | str | None = None,
    jobs: int | None = None,
) -> StimulusSet:
    """Create a continuum between two gestures, or from one gesture along VOT, duration or pitch.

    Give exactly one of `second_gesture`, `vot`, `duration` and `pitch`. The last three take one number per
    step, as a sequence or as text with commas. VocalTractLab synthesises each step from its gesture file.

    Args:
        gesture: The path of a `.gesture.json` file.
        second_gesture: The other endpoint, from the same speaker.
        out: The output directory: new, empty, or from an earlier run to resume.
        steps: The number of steps between two gestures, including both. None selects 7.
        vot: Voice onset times in ms, from -200 to 200. A negative value is prevoicing.
        duration: Durations in ms, of `phone` or else of the whole audio.
        pitch: Median fundamental frequencies in Hz.
        phone: The phone to vary and measure: its ARPAbet symbol, or its number from 1. None selects the only
            prevocalic stop for `vot`, the first phone that differs between two gestures, or else the first
            stressed vowel.
        labels: The texts of the two ends, as a pair or as text with a comma. For `vot`, the voiced is first.
            None selects the gestures' texts or, for `vot`, the spellings with each stop.
        jobs: The number of worker processes, which does not affect the result. None uses every core.

    Returns:
        The stimulus set in `out`. Its manifest has `step` and the measurements of each step.

    Raises:
        InputError: An argument or a gesture is invalid, a step cannot be produced, or `out` is locked,
            contains unrelated files or holds another continuum.
    """
    options = {"vot": vot, "duration": duration, "pitch": pitch}
    requests = {name: request for name, request in options.items() if request is not None}
    dimensions = list(requests)
    if len(dimensions) + (second_gesture is not None) != 1:
        raise InputError(
            "Give either a second gesture file, or exactly one of --vot, --duration and --pitch."
        )
    if dimensions and steps is not None:
        raise InputError(f"--steps applies to two gesture files. --{dimensions[0]} has one step per value.")
    dimension = dimensions[0] if dimensions else "weight"
    values = _parse_values(dimension, requests[dimension]) if dimensions else _list_weights(steps)
    label_pair = _parse_labels(labels)
    paths = [Path(path) for path in (gesture, second_gesture) if path is not None]
    records = [_read_source(path) for path in paths]
    speaker, *other_speakers = map(load_gesture_speaker, paths)
    if any(other.xml != speaker.xml for other in other_speakers):
        raise InputError(f"{paths[0]} and {paths[1]} have different speakers. Use two tokens of one speaker.")

    if dimension == "weight":
        design = _design_interpolation(records[0], records[1], values, phone)
    elif dimension == "vot":
        design = _design_vot(records[0], values, phone, label_pair, VtlEngine(speaker))
    else:
        design = _design_scaling(records[0], dimension, values, phone, VtlEngine(speaker))
    texts = label_pair or design.texts
    distinct_texts = list(dict.fromkeys(texts))
    common_cells = {"item": "-".join(distinct_texts)} | (
        {"choices": "|".join(texts)} if distinct_texts[1:] else {}
    )
    column = f"requested_{dimension}_{VALUE_UNITS[dimension]}" if dimensions else dimension
    tasks = [
        StepTask(
            stem=f"step{number:0{len(str(len(values)))}}",
            text=texts[side],
            phones=design.phones[side],
            position=design.position,
            cells={"step": number, column: round(value, 4), **common_cells},
            build_gesture=builder,
        )
        for number, (value, side, builder) in enumerate(
            zip(values, design.sides, design.builders, strict=True), 1
        )
    ]
    metadata = {
        "format": 1,
        "settings": {
            "gestures": [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths],
            "continuum": dimension,
            "values": values,
            "phone": None if phone is None else design.position + 1,
            "labels": list(texts),
        },
        "models": {
            "speaker_file": speaker.checksum,
            **{name: version(name) for name in ("babblelab", "vocaltractlab-cython")},
        },
    }
    return run_batch(
        TokenBatch(Path(out), metadata, speaker, tasks, partial(_create_step, VtlEngine(speaker))), jobs
    )


def _create_step(engine: VtlEngine, task: StepTask) -> dict[str, bytes]:
    record = task.build_gesture(engine)
    waveform = engine.synthesise_waveforms(*record.build_gestures().sample_controls())[0]
    if not math.isfinite(waveform.sum()):
        raise InputError(f"VocalTractLab produced non-finite samples for {task.stem}. Use a narrower range.")
    audio = normalise_peak(waveform)
    cells = task.cells | measure_step(audio, record, task.position, engine)
    record = _relabel_record(record, task.text, task.phones)
    # The search parameters do not describe the edited tiers, so `speak` must not reuse them.
    record = record.model_copy(update={"learning": cells, "skill": NamedParameters({}, [])})
    return {
        AUDIO_SUFFIX: encode_audio(audio, "WAV"),
        GESTURE_SUFFIX: record.model_dump_json(indent=1).encode(),
    }


def _relabel_record(record: GestureRecord, text: str, phones: Phones) -> GestureRecord:
    """Return `record` with another text, and with other phones of the same manners."""
    old_phones, new_phones = strip_stress(tuple(record.phones.split())), strip_stress(phones)
    for name in ("tract", "folds"):
        targets = list(record.tiers[name].targets)
        for segment, index in find_target_indices(record, name).items():
            if old_phones[segment.position] != new_phones[segment.position]:
                targets[index] = edit_target(targets[index], label=new_phones[segment.position])
        record = replace_targets(record, name, targets)
    words, spellings = record.words, normalise_text(text).split()
    if text != record.text and len(words) == len(spellings):
        words = [
            word.model_copy(update={"text": spelling})
            for word, spelling in zip(words, spellings, strict=True)
        ]
    return record.model_copy(update={"text": text, "phones": " ".join(phones), "words": words})


def _read_source(path: Path) -> GestureRecord:
    record = read_gesture(path)
    if {name: set(tier.start) for name, tier in record.tiers.items()} != TIER_CONTROLS:
        raise InputError(f"{path} must have the tiers that `learn` writes: {', '.join(TIER_CONTROLS)}.")
    for name in ("tract", "folds"):
        find_target_indices(record, name)
    return record


def _list_weights(step_count: int | None) -> list[float]:
    step_count = DEFAULT_STEP_COUNT if step_count is None else step_count
    if not isinstance(step_count, Integral) or not 2 <= step_count <= MAX_STEP_COUNT:
        raise InputError(f"--steps must be an integer from 2 to {MAX_STEP_COUNT}, not {step_count!r}.")
    return [index / int(step_count - 1) for index in range(step_count)]


def _parse_values(dimension: str, request: Values) -> list[float]:
    low, high = VALUE_RANGES[dimension]
    try:
        cells: Iterable[str | float] = (
            request.replace("\u2212", "-").split(",") if isinstance(request, str) else request
        )
        values = [float(cell) for cell in islice(cells, MAX_STEP_COUNT + 1)]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"--{dimension} must be numbers separated by commas, not {request!r:.80}."
        ) from error
    if not 1 <= len(values) <= MAX_STEP_COUNT:
        raise InputError(f"--{dimension} must have from 1 to {MAX_STEP_COUNT} values.")
    for value in values:
        if not low <= value <= high:
            unit = "Hz" if dimension == "pitch" else "ms"
            raise InputError(f"--{dimension} must be from {low} to {high:,} {unit}, not {value:g}.")
    if sorted(set(values)) not in (values, values[::-1]):
        raise InputError(
            f"--{dimension} must strictly increase or decrease, because `step` follows its order."
        )
    if dimension == "vot" and len(values) > 1 and max(map(abs, values)) < 1:
        raise InputError("--vot is in milliseconds, but every value is below 1. Multiply seconds by 1,000.")
    return values


def _parse_labels(labels: Sequence[str] | str | None) -> list[str]:
    if labels is None:
        return []
    cells = labels.split("|" if "|" in labels else ",") if isinstance(labels, str) else labels
    texts = [cell.strip() for cell in cells]
    if (
        len(texts) != 2
        or len({*map(normalise_text, texts)} - {""}) != 2
        or any("|" in text for text in texts)
    ):
        raise InputError(
            f"--labels must be two different texts, such as bad,pad or 'a, b|c, d', not {labels!r}."
        )
    return texts


def _select_position(
    record: GestureRecord, phone: str | int | None, positions: Iterable[int], kind: str
) -> int:
    """Return the one of `positions` that `phone` selects. `kind` names them in error messages."""
    phones = strip_stress(tuple(record.phones.split()))
    candidates = {position: phones[position] for position in positions}
    if not candidates:
        raise InputError(f"{record.text!r} ({record.phones}) has no {kind}.")
    name = str(phone).strip().upper()
    matches = [
        position
        for position, symbol in candidates.items()
        if phone is None or name == str(position + 1) or name.rstrip("012") == symbol
    ]
    if len(matches) != 1:
        options = ", ".join(f"{position + 1} ({candidates[position]})" for position in matches or candidates)
        selection = "" if phone is None else f" that matches {phone!r}"
        raise InputError(
            f"{record.text!r} has {'more than one' if matches else 'no'} {kind}{selection}. "
            f"Give --phone one of these numbers: {options}."
        )
    return matches[0]


def _select_measured_position(
    record: GestureRecord, phone: str | int | None, defaults: Sequence[int] = ()
) -> int:
    if phone is not None:
        return _select_position(record, phone, range(len(record.phones.split())), "phone")
    return [*defaults, *(segment.position for segment in list_segments(record) if segment.stressed)][0]


def _design_interpolation(
    first: GestureRecord, second: GestureRecord, weights: list[float], phone: str | int | None
) -> _Design:
    if first.tiers == second.tiers:
        raise InputError(f"Both gestures of {first.text!r} are identical, so every step would be too.")
    interpolation = Interpolation(first, second)
    return _Design(
        builders=[partial(interpolation.build_step, weight) for weight in weights],
        sides=[int(weight > 0.5) for weight in weights],
        texts=[first.text, second.text],
        phones=[tuple(record.phones.split()) for record in (first, second)],
        position=_select_measured_position(first, phone, interpolation.positions),
    )


def _design_vot(
    record: GestureRecord, vots_ms: list[float], phone: str | int | None, labels: list[str], engine: VtlEngine
) -> _Design:
    stops = {stop.position: stop for stop in list_released_stops(record)}
    stop = stops[_select_position(record, phone, stops, "stop before a vowel or an approximant")]
    phones = tuple(record.phones.split())
    cognate_phones = (*phones[: stop.position], COGNATES[stop.phone], *phones[stop.position + 1 :])
    order = 1 if stop.voiced else -1
    texts = labels or [record.text, _spell_cognate(record, stop, cognate_phones)][::order]
    record, timing = prepare_closure(record, stop, [vot_ms / 1000 for vot_ms in vots_ms], engine)
    return _Design(
        builders=[partial(set_vot, record, stop, timing, vot_ms / 1000) for vot_ms in vots_ms],
        sides=[int(vot_ms >= VOICELESS_VOT_MS) for vot_ms in vots_ms],
        texts=texts,
        phones=[phones, cognate_phones][::order],
        position=stop.position,
    )


def _spell_cognate(record: GestureRecord, stop: Segment, cognate_phones: Phones) -> str:
    """Spell the text with the stop of opposite voicing. Prefer a word of the lexicon with those phones."""
    spellings = [word.text for word in record.words] or [record.text]
    ends = list(accumulate(word.phone_count for word in record.words)) or [len(cognate_phones)]
    word_index = bisect_right(ends, stop.position)
    spelling, start = spellings[word_index], [0, *ends][word_index]
    word_phones = strip_stress(cognate_phones[start : ends[word_index]])
    matches = list(re.finditer(f"[{''.join(SPELLINGS[stop.phone])}]+", spelling))
    candidates = [
        spelling[: match.start()] + letter * len(match[0]) + spelling[match.end() :]
        for match in matches
        for letter in SPELLINGS[COGNATES[stop.phone]]
    ]
    lexicon = Lexicon()
    words = [
        word
        for word in candidates
        if word in lexicon and strip_stress(lexicon.pronounce(word, spell_out=True).phones) == word_phones
    ]
    if not words and matches and stop.position == start and not matches[0].start():
        # An initial letter is unambiguous in a nonword, but not if it gives another word (dough, tough).
        words = [word for word in candidates[:1] if word not in lexicon or lexicon.is_spelled_out(word)]
    occurrences = list(re.finditer(rf"\b{re.escape(spelling)}\b", record.text, re.IGNORECASE))
    if not words or len(occurrences) != spellings.count(spelling):
        raise InputError(
            f"The spelling of {record.text!r} with {COGNATES[stop.phone]} for {stop.phone} is unknown. "
            "Give both texts with --labels, the voiced one first."
        )
    occurrence = occurrences[spellings[:word_index].count(spelling)]
    word = words[0].capitalize() if occurrence[0].istitle() else words[0]
    return record.text[: occurrence.start()] + word + record.text[occurrence.end() :]


def _design_scaling(
    record: GestureRecord, dimension: str, values: list[float], phone: str | int | None, engine: VtlEngine
) -> _Design:
    """Build every step's gesture at once, so that an impossible value is reported before any synthesis."""
    position = _select_measured_position(record, phone)
    if dimension == "pitch":
        if phone is not None:
            raise InputError("--pitch transposes the whole contour. Omit --phone.")
        records = [set_pitch(record, pitch_hz) for pitch_hz in values]
    elif phone is None:
        records = [set_total_duration(record, duration_ms / 1000) for duration_ms in values]
    else:
        records = [set_phone_duration(record, position, duration_ms / 1000, engine) for duration_ms in values]
    return _Design(
        builders=[partial(_get_record, step_record) for step_record in records],
        sides=[int(2 * index >= len(values)) for index in range(len(values))],
        texts=[record.text] * 2,
        phones=[tuple(record.phones.split())] * 2,
        position=position,
    )


def _get_record(record: GestureRecord, _engine: VtlEngine) -> GestureRecord:
    return record
