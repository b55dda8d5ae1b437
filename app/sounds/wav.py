"""Building the WAV files that the browser receives.

All are 16-bit PCM with a bare 44-byte header, so that no metadata identifies a stimulus.
"""

import math
import struct
import wave
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
MAX_PADDING_STEP_MS = 4000
CALIBRATION_RATE_HZ = 22_050
CALIBRATION_DURATION_S = 3.0
CALIBRATION_RAMP_S = 0.1


def encode_pcm(*channels: NDArray[np.floating]) -> bytes:
    """Interleave `channels`, whose samples are in [-1, 1], as 16-bit PCM."""
    pcm = np.empty((len(channels[0]), len(channels)), "<i2")
    for channel_index, samples in enumerate(channels):
        pcm[:, channel_index] = np.rint(samples * 32767)
    return pcm.tobytes()


def encode_wav(pcm: bytes, rate_hz: int, channel_count: int) -> bytes:
    """Wrap 16-bit `pcm` in a WAV file."""
    frame_bytes, riff_bytes = 2 * channel_count, WAV_HEADER.size - 8 + len(pcm)
    format_chunk = (16, wave.WAVE_FORMAT_PCM, channel_count, rate_hz, rate_hz * frame_bytes, frame_bytes, 16)
    return WAV_HEADER.pack(b"RIFF", riff_bytes, b"WAVEfmt ", *format_chunk, b"data", len(pcm)) + pcm


def read_padded_wav(path: Path, max_duration_ms: float) -> bytes:
    """Read a stored mono stimulus and append zeros, so that its size does not identify it.

    If the study's `max_duration_ms` is under 4 s, all its stimuli have the same size. Otherwise each is
    padded to a multiple of 4 s.
    """
    with path.open("rb", buffering=0) as file:  # written by `encode_wav`; `wave` takes four times as long
        wav_bytes = file.readall()
    rate_hz, pcm = WAV_HEADER.unpack_from(wav_bytes)[6], memoryview(wav_bytes)[WAV_HEADER.size :]
    step_frames = math.ceil(min(max_duration_ms + 1, MAX_PADDING_STEP_MS) * rate_hz / 1000)
    return encode_wav(b"".join((pcm, bytes(-len(pcm) % (2 * step_frames)))), rate_hz, 1)


def read_samples(path: Path, start: int = 0, count: int | None = None) -> NDArray[np.float32]:
    """Read a stored mono stimulus, or `count` samples from `start`, with full scale at 1."""
    with wave.open(str(path)) as reader:
        reader.setpos(start)
        return np.frombuffer(reader.readframes(count or reader.getnframes()), "<i2") / np.float32(32768)


@cache
def build_envelope(duration_s: float, ramp_s: float, rate_hz: int) -> NDArray[np.float32]:
    """Return a flat amplitude envelope with raised-cosine ramps."""
    ramp = np.sin(np.linspace(0, np.pi / 2, round(ramp_s * rate_hz))) ** 2
    plateau = np.ones(round(duration_s * rate_hz) - 2 * len(ramp))
    return np.concatenate([ramp, plateau, ramp[::-1]], dtype=np.float32)


@lru_cache(maxsize=4)
def render_calibration_noise(level_rms: float, duration_s: float = CALIBRATION_DURATION_S) -> bytes:
    """Render speech-shaped noise as WAV: flat from 100 to 500 Hz, then falling by 9 dB per octave."""
    envelope = build_envelope(duration_s, CALIBRATION_RAMP_S, CALIBRATION_RATE_HZ)
    frequency_hz = np.fft.rfftfreq(len(envelope), 1 / CALIBRATION_RATE_HZ)
    gains = (frequency_hz >= 100) * (500 / np.maximum(frequency_hz, 500)) ** 1.5
    white_noise = np.random.default_rng(0).standard_normal(len(envelope))
    noise = np.fft.irfft(np.fft.rfft(white_noise) * gains, len(envelope))
    return encode_wav(encode_pcm(noise * envelope * level_rms / noise.std()), CALIBRATION_RATE_HZ, 1)
