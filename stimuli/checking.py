"""`stimuli check`: finding silence, clipping, duplicates and words with no pronunciation in stimulus sets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio, decode_file, mix_to_mono
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import Paths, list_paths
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.base import IpaLexicon
from babblelab.stimuli.languages.protocol import Language, PronunciationLexicon
from babblelab.stimuli.languages.word_lists import LexiconSource, load_lexicons
from babblelab.stimuli.levels import SILENT_RMS, measure_active_rms, to_decibels
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import MANIFEST, Stimulus, StimulusSet, list_audio_files, read_set
from babblelab.stimuli.text import normalise_text

type FindingKind = Literal[
    "unreadable",
    "truncated",
    "silence",
    "clipping",
    "duplicate",
    "unknown word",
    "guessed word",
    "abbreviation",
    "quiet",
    "unlisted",
    "one text",
]

WARNING_KINDS: tuple[FindingKind, ...] = (
    "truncated",
    "guessed word",
    "abbreviation",
    "quiet",
    "unlisted",
    "one text",
)
QUIET_LEVEL_DB = -50.0
FINGERPRINT_SAMPLES = 512
MIN_DUPLICATE_CORRELATION = 0.999


@dataclass(frozen=True)
class Finding:
    """An error or a warning about one file."""

    path: Path
    kind: FindingKind
    message: str

    @property
    def is_error(self) -> bool:
        return self.kind not in WARNING_KINDS


@dataclass(frozen=True)
class CheckResult:
    """The findings, and the duration, level and sampling rate of each stimulus that is not silent."""

    stimulus_count: int
    findings: list[Finding]
    durations_s: list[float]
    levels_db: list[float]
    rates_hz: list[int]

    def format_summary(self) -> str:
        """Return the counts and the ranges as one line."""
        error_count = sum(finding.is_error for finding in self.findings)
        warning_count = len(self.findings) - error_count
        counts = f"Stimuli: {self.stimulus_count}. Errors: {error_count}. Warnings: {warning_count}."
        if not self.durations_s:
            return counts
        return (
            f"{counts} Durations {min(self.durations_s):.2f} to {max(self.durations_s):.2f} s, levels "
            f"{min(self.levels_db):.1f} to {max(self.levels_db):.1f} dB, "
            f"at {', '.join(map(str, sorted(set(self.rates_hz))))} Hz."
        )


def check(
    sets: Paths, lexicon: LexiconSource = None, *, pattern: str | None = None, language: str | None = None
) -> CheckResult:
    """Read every stimulus of `sets`, and report what would invalidate an experiment.

    Args:
        sets: The directory of one stimulus set, or of several. Duplicates are detected across all of them.
        lexicon: A lexicon, or a file of additions to the default one.
        pattern: The fields of the file names in a set with no manifest, as for `create_manifest`.
        language: The language of the stimuli whose manifest gives none. The default is English.

    Returns:
        The findings and the measurements. An unreadable audio file is a finding, not an exception.

    Raises:
        InputError: A set or the lexicon cannot be read, or a language is unknown.
    """
    default_language = get_language(language)
    stimulus_sets = [
        read_set(directory, pattern=pattern, language=language) for directory in list_paths(sets)
    ]
    stimuli = [stimulus for stimulus_set in stimulus_sets for stimulus in stimulus_set]
    languages = {
        stimulus.language: _get_stimulus_language(stimulus, default_language) for stimulus in stimuli
    }
    lexicons = load_lexicons(lexicon, list(dict.fromkeys(languages.values())))
    result, detector = CheckResult(len(stimuli), [], [], [], []), _DuplicateDetector()
    for stimulus in track_progress(stimuli, "Checking", len(stimuli)):
        word_problems = check_words(stimulus, lexicons[languages[stimulus.language].tag])
        problems = [*_check_audio(stimulus.path, detector, result), *word_problems]
        result.findings.extend(Finding(stimulus.path, kind, message) for kind, message in problems)
    for stimulus_set in stimulus_sets:
        result.findings.extend(_check_manifest(stimulus_set))
    return result


def _get_stimulus_language(stimulus: Stimulus, default_language: Language) -> Language:
    try:
        return get_language(stimulus.language or default_language)
    except InputError as error:
        raise InputError(f"{stimulus.path}: {error}") from error


def check_recordings(
    paths_by_name: Mapping[str, Path],
) -> Iterator[tuple[str, list[tuple[FindingKind, str]]]]:
    """Yield each name with the kinds and messages of its audio findings, which refer to files by name."""
    result, detector = CheckResult(len(paths_by_name), [], [], [], []), _DuplicateDetector()
    for name, path in track_progress(paths_by_name.items(), "Checking", len(paths_by_name)):
        yield name, list(_check_audio(path, detector, result, Path(name)))


def count_clipped_samples(samples: NDArray[np.float32]) -> int:
    """Count the samples of one channel that exceed full scale or lie on flat-topped peaks."""
    magnitudes = np.abs(samples)
    peak = magnitudes.max()
    if peak > 1.001:
        return int((magnitudes > 1).sum())
    is_at_peak = magnitudes >= peak - 1.5 / 32768
    is_flat = is_at_peak[:-2] & is_at_peak[1:-1] & is_at_peak[2:]
    plateau_count = np.count_nonzero(np.diff(is_flat, prepend=False) & is_flat)
    # Below full scale, the clipping preceded an attenuation. There quantisation alone can flatten a peak.
    return int(is_at_peak.sum()) if plateau_count >= (1 if peak > 0.99 else 3) and peak > 0.1 else 0


class _DuplicateDetector:
    """Detects a repeated recording, at any level and in any lossless format."""

    def __init__(self) -> None:
        # Keyed by the length and the index of the peak.
        self._fingerprints: dict[tuple[int, int], list[tuple[Path, NDArray[np.float32]]]] = defaultdict(list)

    def find_original(self, path: Path, audio: Audio) -> Path | None:
        """Return the earlier recording that `audio` duplicates. If there is none, remember `audio`."""
        peak_index = int(np.abs(audio.samples).argmax())
        step = max(1, len(audio.samples) // FINGERPRINT_SAMPLES)
        fingerprint = audio.samples[peak_index % step :: step]
        fingerprint = fingerprint / np.linalg.norm(fingerprint)
        candidates = self._fingerprints[len(audio.samples), peak_index]
        for candidate_path, candidate_fingerprint in candidates:
            if abs(fingerprint @ candidate_fingerprint) > MIN_DUPLICATE_CORRELATION:
                return candidate_path
        candidates.append((path, fingerprint))
        return None


def _check_audio(
    path: Path, detector: _DuplicateDetector, result: CheckResult, label: Path | None = None
) -> Iterator[tuple[FindingKind, str]]:
    try:
        decoded = decode_file(path)
    except InputError as error:
        yield "unreadable", str(error).removeprefix(f"{path}: ")
        return
    if decoded.truncation:
        yield "truncated", decoded.truncation
    audio = Audio(mix_to_mono(decoded.channels), decoded.rate_hz)
    if (rms := measure_active_rms(audio)) < SILENT_RMS:
        yield "silence", "the file is silent."
        return
    level_db = to_decibels(rms)
    result.durations_s.append(audio.duration_s)
    result.levels_db.append(level_db)
    result.rates_hz.append(audio.rate_hz)
    if level_db < QUIET_LEVEL_DB:
        yield "quiet", f"at {level_db:.0f} dB this is nearly silent, and may contain no speech."
    if clipped_count := sum(map(count_clipped_samples, decoded.channels.T)):
        yield "clipping", f"{clipped_count} samples are clipped."
    if original := detector.find_original(label or path, audio):
        yield (
            "duplicate",
            "the file is listed twice." if original == path else f"the same recording as {original}.",
        )


def check_words(stimulus: Stimulus, lexicon: PronunciationLexicon) -> Iterator[tuple[FindingKind, str]]:
    """Yield the kind and the message of each finding about the stimulus's text."""
    if stimulus.phones or lexicon.has_addition(stimulus.text):
        return
    text = (
        lexicon.language.parse_text(stimulus.text).text
        if isinstance(lexicon, IpaLexicon)
        else normalise_text(stimulus.text)
    )
    for word in dict.fromkeys(text.split() or [stimulus.text]):
        try:
            if lexicon.is_spelled_out(word) and word.upper() not in stimulus.text:
                phones = " ".join(lexicon.pronounce(word).phones)
                advice = "If that is wrong, give its phones in the manifest or with --lexicon."
                yield "abbreviation", f"{word!r} may be an abbreviation, and is taken as {phones}. {advice}"
                continue
            phones = " ".join(lexicon.pronounce(word).phones)
            if word not in lexicon:
                yield "guessed word", f"{word!r} is unknown to the dictionary, and is taken as {phones}."
        except InputError as error:
            yield "unknown word", str(error)


def _check_manifest(stimuli: StimulusSet) -> Iterator[Finding]:
    if len(stimuli) > 1 and len(texts := {stimulus.text for stimulus in stimuli}) == 1:
        advice = f"If their texts differ, list them in a {MANIFEST} with the columns file and text."
        yield Finding(stimuli.folder, "one text", f"all {len(stimuli)} files are {texts.pop()!r}. {advice}")
    listed_paths = {stimulus.path for stimulus in stimuli}
    for path in list_audio_files(stimuli.folder):
        if path not in listed_paths:
            yield Finding(path, "unlisted", "the manifest does not list this file, so it is not used.")
