"""Buffering audio on disk, so that memory does not grow with the size of a set."""

import os
from collections.abc import Iterator
from typing import IO

import numpy as np

from babblelab.stimuli.audio import Audio, resample_audio
from babblelab.stimuli.levels import measure_peak
from babblelab.stimuli.sets import Stimulus

type Clip = tuple[Stimulus, Audio]

SAMPLE_BYTES = 4


class ClipSpool:
    """A list of clips whose samples are in `file`, which several spools may share.

    Attributes:
        rate_hz: The highest sampling rate among the clips, at which all are read back.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._entries: list[tuple[Stimulus, int, int, int]] = []  # with the offset, sample count and rate
        self.rate_hz = 0

    def add_clip(self, stimulus: Stimulus, audio: Audio) -> int:
        """Append a clip, and return its index."""
        self._entries.append((stimulus, self._file.seek(0, os.SEEK_END), len(audio.samples), audio.rate_hz))
        self._file.write(audio.samples.astype(np.float32, copy=False).tobytes())
        self.rate_hz = max(self.rate_hz, audio.rate_hz)
        return len(self._entries) - 1

    def get_sample_count(self, index: int) -> int:
        """Return a clip's length at the rate at which it was added."""
        return self._entries[index][2]

    def read_samples(self, index: int, start: int, sample_count: int) -> Audio:
        """Read at most `sample_count` samples of a clip, at the rate at which it was added."""
        _, offset, length, rate_hz = self._entries[index]
        self._file.seek(offset + start * SAMPLE_BYTES)
        data = self._file.read(min(sample_count, length - start) * SAMPLE_BYTES)
        return Audio(np.frombuffer(data, np.float32), rate_hz)

    def measure_peak(self) -> float:
        """Return the largest absolute sample of all clips."""
        return max(measure_peak(audio) for _, audio in self)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Clip]:
        for index, (stimulus, _, length, _) in enumerate(self._entries):
            yield stimulus, resample_audio(self.read_samples(index, 0, length), self.rate_hz)
