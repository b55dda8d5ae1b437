"""Wide-band spectrograms, in the phonetic convention of dark formants on white."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio, resample_audio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WINDOW_S = 0.006
HOP_S = 0.001
MAX_FRAMES = 1500
DYNAMIC_RANGE_DB = 55.0
PRE_EMPHASIS = 0.97


def compute_spectrogram_db(audio: Audio, max_hz: int = 8000) -> NDArray[np.float32]:
    """Return levels from -`DYNAMIC_RANGE_DB` to 0 dB re the maximum, shape (0 to `max_hz`, time)."""
    audio = resample_audio(audio, 2 * max_hz)
    window_length = round(WINDOW_S * audio.rate_hz)
    padded_samples = np.pad(audio.samples, (window_length // 2 + 1, window_length - window_length // 2))
    emphasised_samples = padded_samples[1:] - PRE_EMPHASIS * padded_samples[:-1]
    hop = max(round(HOP_S * audio.rate_hz), len(audio.samples) // MAX_FRAMES)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised_samples, window_length)[::hop]
    magnitude = np.abs(np.fft.rfft(frames * np.hanning(window_length), 4 * window_length)).T
    relative_magnitude = np.maximum(magnitude / max(magnitude.max(), 1e-9), 10 ** (-DYNAMIC_RANGE_DB / 20))
    return (20 * np.log10(relative_magnitude)).astype(np.float32)


def draw_spectrogram(axes: Axes, audio: Audio, max_hz: int = 8000) -> None:
    """Draw on `axes`, with time in seconds and frequency in kHz."""
    axes.imshow(
        compute_spectrogram_db(audio, max_hz),
        origin="lower",
        aspect="auto",
        cmap="Greys",
        vmin=-DYNAMIC_RANGE_DB,
        vmax=0,
        extent=(0, max(audio.duration_s, HOP_S), 0, max_hz / 1000),
    )
    axes.set(xlabel="Time (s)", ylabel="Frequency (kHz)")
