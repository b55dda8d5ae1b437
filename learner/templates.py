"""Templates: recordings that fix a token's phone durations, and optionally its auditory goal and pitch.

Phone boundaries come from a TextGrid beside the recording, or else from forced alignment.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from babblelab.learner.alignment import ALIGNER_RATE_HZ, ForcedAligner
from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array, Float64Array
from babblelab.learner.motor.phonation import PitchContour, fit_pitch_contour
from babblelab.learner.motor.segments import ACOUSTIC_LAG_S, Manner, build_segments
from babblelab.learner.settings import Settings
from babblelab.stimuli.audio import Audio, read_audio, resample_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import require_english
from babblelab.stimuli.phones import Phones
from babblelab.stimuli.pitch import track_pitch
from babblelab.stimuli.sets import Stimulus, read_set
from babblelab.stimuli.text import normalise_text
from babblelab.stimuli.textgrids import find_textgrid, read_tiers

MIN_FIRST_PHONE_S = 0.05  # lung pressure must build up before the first phone can end
MAX_FINAL_CLOSURE_S = 0.1
MAX_WORD_S = 5.0
MAX_RECORDING_S = 600
END_TOLERANCE_S = 0.05  # by which the last boundary may exceed the recording
TRAILING_SILENCE_S = 0.12
PITCH_FRAME_RATE_HZ = 100


@dataclass(frozen=True)
class Template:
    """A recording of a word, trimmed and delayed to be synchronous with the token.

    Attributes:
        waveform: The samples at `RATE_HZ`.
        durations_s: The token's phone durations (phones,). That of a final stop covers only its closure.
        contour: The fitted pitch contour, if the settings request one.
        bandwidth_hz: The Nyquist frequency of the original recording.
        checksum: SHA-256 of the original samples and the durations.
    """

    waveform: Float32Array
    durations_s: Float64Array
    contour: PitchContour | None
    bandwidth_hz: float
    checksum: str


def _read_textgrid_boundaries(path: Path, phones: Phones, has_final_stop: bool) -> list[float]:
    """Read phone boundaries in seconds from the first tier that fits `phones`, trying "phones" first."""
    tiers = read_tiers(path)
    for name in sorted(tiers, key=lambda name: name.lower() != "phones"):
        # `is_pause` excludes the label "silence", because a word tier may contain that word.
        intervals = [
            interval
            for interval in tiers[name]
            if not interval.is_pause and interval.label.lower() != "silence"
        ]
        if len(intervals) in (len(phones), len(phones) + has_final_stop):
            return [intervals[0].start_s, *(interval.end_s for interval in intervals)]
    suffix = ", and optionally one for the release" if has_final_stop else ""
    raise InputError(f"{path} needs a tier with a labelled interval for each of {' '.join(phones)}{suffix}.")


def _align_phone_boundaries(path: Path, audio: Audio, phones: Phones) -> list[float]:
    """Find phone boundaries in seconds by forced alignment."""
    words = ForcedAligner().align_words(resample_audio(audio, ALIGNER_RATE_HZ).samples, [[phones]])
    if words is None:
        raise InputError(f"{path} cannot be aligned with {' '.join(phones)}. Mark its phones in a TextGrid.")
    return [words[0][0].start_s, *(phone.end_s for phone in words[0])]


def _fit_pitch_contour(path: Path, waveform: Float32Array, onsets_s: Float64Array) -> PitchContour:
    """Fit pitch targets that start at `onsets_s` to the voiced frames of `waveform`."""
    frame_count = len(waveform) * PITCH_FRAME_RATE_HZ // SYNTHESIS_RATE_HZ
    pitch_hz, is_voiced = track_pitch(Audio(waveform, SYNTHESIS_RATE_HZ), frame_count, PITCH_FRAME_RATE_HZ)
    if not is_voiced.any():
        raise InputError(f"{path} has no voiced frames, so pitch 'fitted' cannot use it.")
    times_s = np.flatnonzero(is_voiced) / PITCH_FRAME_RATE_HZ
    return fit_pitch_contour(times_s, pitch_hz[is_voiced].astype(float), onsets_s)


def _read_template(recording: Stimulus, phones: Phones, fit_pitch: bool) -> Template:
    audio = read_audio(recording.path, max_duration_s=MAX_RECORDING_S)
    segments = build_segments(recording.text, phones)
    has_final_stop = segments[-1].manner is Manner.STOP
    if textgrid_path := find_textgrid(recording.path):
        boundaries_s = np.array(_read_textgrid_boundaries(textgrid_path, phones, has_final_stop))
    else:
        boundaries_s = np.array(_align_phone_boundaries(recording.path, audio, phones))
    start_s, end_s = boundaries_s[0], boundaries_s[-1]
    if end_s > audio.duration_s + END_TOLERANCE_S or end_s - start_s > MAX_WORD_S:
        raise InputError(
            f"{textgrid_path or recording.path} has the word from {start_s:.2f} to {end_s:.2f} s. It must "
            f"lie within the recording's {audio.duration_s:.2f} s, and last at most {MAX_WORD_S:g} s."
        )

    durations_s = np.diff(boundaries_s)[: len(phones)]
    if has_final_stop and len(boundaries_s) == len(phones) + 1:  # the release is not marked separately
        durations_s[-1] = min(durations_s[-1], MAX_FINAL_CLOSURE_S)
    durations_s[0] = max(durations_s[0] - ACOUSTIC_LAG_S, MIN_FIRST_PHONE_S)

    word_samples = resample_audio(audio, SYNTHESIS_RATE_HZ).samples[
        round(start_s * SYNTHESIS_RATE_HZ) : round(end_s * SYNTHESIS_RATE_HZ)
    ]
    if not word_samples.any():
        raise InputError(f"{recording.path} is silent in the interval of its word.")
    delay_s = max(durations_s[0] + ACOUSTIC_LAG_S - (boundaries_s[1] - start_s), 0)
    waveform = np.pad(
        word_samples, (round(delay_s * SYNTHESIS_RATE_HZ), round(TRAILING_SILENCE_S * SYNTHESIS_RATE_HZ))
    )

    vowel_indices = [segment.position for segment in segments if segment.manner is Manner.VOWEL]
    vowel_starts_s = (durations_s.cumsum() - durations_s)[vowel_indices]
    pitch_onsets_s = np.sort(np.r_[vowel_starts_s, vowel_starts_s + durations_s[vowel_indices] / 2])
    contour = _fit_pitch_contour(recording.path, waveform, pitch_onsets_s) if fit_pitch else None
    checksum = hashlib.sha256(audio.samples.tobytes() + durations_s.round(4).tobytes()).hexdigest()
    return Template(waveform, durations_s, contour, audio.rate_hz / 2, checksum)


def read_templates(settings: Settings, words: Mapping[str, Phones]) -> dict[str, Template]:
    """Read the first recording of each of `words` from the stimulus set `settings.templates`, if any.

    Raises:
        InputError: A word has no recording, or its phone boundaries or its pitch cannot be determined.
    """
    if settings.templates is None:
        return {}
    stimuli = list(read_set(Path(settings.templates)))
    for stimulus in stimuli:
        require_english(stimulus.language, f"the template {stimulus.path}")
    recordings = {normalise_text(stimulus.text): stimulus for stimulus in reversed(stimuli)}
    if missing_words := [word for word in words if word not in recordings]:
        word_list = ", ".join(map(repr, missing_words[:20]))
        raise InputError(f"The template set {settings.templates} has no recording of {word_list}.")
    fit_pitch = settings.pitch == "fitted"
    return {word: _read_template(recordings[word], phones, fit_pitch) for word, phones in words.items()}
