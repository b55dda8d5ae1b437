"""Multi-talker babble, made afresh for each stimulus from recordings other than its own."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.file_names import AUDIO_SUFFIX
from babblelab.stimuli.levels import is_silent, set_level
from babblelab.stimuli.preparation.editing import remove_pauses
from babblelab.stimuli.preparation.spool import ClipSpool
from babblelab.stimuli.sets import (
    MANIFEST_NAMES,
    Stimulus,
    iter_nested_audio_files,
    list_audio_files,
    read_set,
)

logger = logging.getLogger(__name__)


def list_babble_recordings(directory: Path) -> list[Stimulus]:
    """List a set, or a corpus such as LibriSpeech that has one subdirectory per talker."""
    if (
        directory.is_dir()
        and not list_audio_files(directory)
        and not any((directory / name).is_file() for name in MANIFEST_NAMES)
        and (paths := list(iter_nested_audio_files(directory)))
    ):
        return [Stimulus(path, path.name, "", speaker=path.relative_to(directory).parts[0]) for path in paths]
    return list(read_set(directory, needs_text=False))


class BabbleGenerator:
    """Sums streams of continuous speech at equal levels. Each recording is decoded on its first use.

    A stream is one speaker's recordings in random order. If any recording has no speaker, the recordings are
    instead divided among the streams at random.
    """

    def __init__(self, recordings: Sequence[Stimulus], rate_hz: int, spool: ClipSpool) -> None:
        self._recordings, self._rate_hz, self._spool = recordings, rate_hz, spool
        self._spool_indices: dict[int, int] = {}
        self._hash_file, self._has_warned = cache(_hash_file), False
        self._codes: dict[str, int] = {}  # integers compare faster than text
        self._file_codes = self._encode(
            key for stimulus in recordings for key in self._hash_origins(stimulus)
        )
        self._speaker_codes = self._encode(stimulus.speaker for stimulus in recordings)
        self._text_codes = self._encode(stimulus.text.casefold() for stimulus in recordings)
        self._has_speakers = all(stimulus.speaker for stimulus in recordings)
        self._talker_codes = self._speaker_codes if self._has_speakers else np.arange(len(recordings))

    def generate_babble(
        self, target: Stimulus, talker_count: int, sample_count: int, rng: np.random.Generator
    ) -> Audio:
        """Return babble that does not contain the recording of `target`."""
        indices = rng.permutation(self._select_recordings(target, talker_count))
        if self._has_speakers:
            talker_codes = self._talker_codes[indices]
            talkers = rng.choice(np.unique(talker_codes), talker_count, replace=False)
            playlists = [indices[talker_codes == talker] for talker in talkers]
        else:
            playlists = np.array_split(indices, talker_count)
        samples = np.zeros(sample_count, np.float32)
        for playlist in playlists:
            self._add_stream(samples, playlist, rng)
        return Audio(samples, self._rate_hz)

    def _encode(self, keys: Iterable[str]) -> NDArray[np.int64]:
        return np.array([self._codes.setdefault(key, len(self._codes)) for key in keys])

    def _hash_origins(self, stimulus: Stimulus) -> tuple[str, str]:
        """Return the digests of a recording and of its `source`. Without a source, both are its own."""
        source = Path(stimulus.extra.get("source", ""))
        has_source = AUDIO_SUFFIX.fullmatch(source.suffix) and source.is_file()
        return self._hash_file(stimulus.path), self._hash_file(source if has_source else stimulus.path)

    def _select_recordings(self, target: Stimulus, talker_count: int) -> NDArray[np.intp]:
        """Exclude the target's recording and, if enough talkers remain, its text and its speaker."""
        own_code, source_code = self._encode(self._hash_origins(target))
        is_match = (self._file_codes == own_code) | (self._file_codes == source_code)
        is_other_file = ~(is_match[::2] | is_match[1::2])
        text_code, speaker_code = self._encode([target.text.casefold(), target.speaker])
        is_other_text = is_other_file & ((self._text_codes != text_code) | (not target.text))
        is_other_speaker = is_other_text & ((self._speaker_codes != speaker_code) | (not target.speaker))
        for is_eligible in (is_other_speaker, is_other_text, is_other_file):
            if (
                available_count := np.count_nonzero(np.bincount(self._talker_codes[is_eligible]))
            ) >= talker_count:
                return np.flatnonzero(is_eligible)
            if not self._has_warned and not np.array_equal(is_eligible, is_other_file):
                self._has_warned = True
                logger.warning(
                    "There are few talkers, so babble can include the target's speaker or text, as for %s.",
                    target.path,
                )
        raise InputError(
            f"--talkers is {talker_count}, but without {target.path} the babble's recordings have "
            f"{available_count}. Lower --talkers, or name a larger set with --babble-set."
        )

    def _add_stream(
        self, samples: NDArray[np.float32], playlist: NDArray[np.intp], rng: np.random.Generator
    ) -> None:
        position = 0
        for index in map(self._load_recording, cycle(playlist)):
            start = 0 if position else int(rng.integers(self._spool.get_sample_count(index)))
            segment = self._spool.read_samples(index, start, len(samples) - position).samples
            samples[position : position + len(segment)] += segment
            if (position := position + len(segment)) == len(samples):
                return

    def _load_recording(self, index: int) -> int:
        """Return the recording's index in the spool."""
        if index not in self._spool_indices:
            recording = self._recordings[index]
            if is_silent(audio := read_audio(recording.path, self._rate_hz)):
                raise InputError(f"{recording.path} is silent. Remove it from the babble's recordings.")
            self._spool_indices[index] = self._spool.add_clip(recording, set_level(remove_pauses(audio), 1.0))
        return self._spool_indices[index]


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
