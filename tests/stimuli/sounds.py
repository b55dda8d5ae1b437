"""Synthetic recordings for tests."""

import numpy as np

from babblelab.stimuli.audio import Audio, write_audio


def make_vowel(pitch_hz=120, peak=0.3, silence_s=0.2, rate_hz=16000):
    """Return a harmonic complex of 0.3 s between silences."""
    time_s = np.arange(round(0.3 * rate_hz)) / rate_hz
    waveform = sum(
        np.sin(2 * np.pi * harmonic * pitch_hz * time_s) / harmonic for harmonic in range(1, 12)
    ) * (1 - time_s)
    samples = np.pad(waveform * peak / np.abs(waveform).max(), round(silence_s * rate_hz))
    return Audio(samples.astype(np.float32), rate_hz)


def write_recordings(directory, **clips):
    """Write a set with no manifest, whose WAV files are named after the keywords."""
    for name, clip in clips.items():
        write_audio(directory / f"{name}.wav", clip)
    return directory
