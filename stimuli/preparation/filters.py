"""Linear-phase filters. They are delay-compensated, so the output has the input's length and alignment."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio
from babblelab.stimuli.preparation.editing import CUT_RAMP_S, apply_ramps

STOP_BAND_ATTENUATION_DB = 80.0
STOP_BAND_RATIO = 8 / 7  # of the stop band's edge to the pass band's, as 4 kHz to 3.5 kHz
DB_PER_OCTAVE_PER_ORDER = 20 * math.log10(2)
RINGING_TIME_CONSTANTS = 7  # 60 dB of decay
MAX_RINGING_S = 2.0
MAX_LOG_POWER_RATIO = 60.0  # 260 dB, which is within the range of float32


@dataclass(frozen=True)
class Filter:
    """A zero-phase filter with a Butterworth magnitude, whose order need not be an integer.

    Attributes:
        kind: "low-pass", "high-pass", "band-pass" or "band-stop".
        cutoffs_hz: The one or two frequencies at which the gain is -3 dB.
        slope_db_per_octave: The asymptotic slope. The skirts of a band are steeper near its edges.
    """

    kind: str
    cutoffs_hz: tuple[float, ...]
    slope_db_per_octave: float

    @property
    def order(self) -> float:
        return self.slope_db_per_octave / DB_PER_OCTAVE_PER_ORDER

    @property
    def ringing_s(self) -> float:
        """The duration of the impulse response on each side of its peak."""
        low_hz, high_hz = self.cutoffs_hz[0], self.cutoffs_hz[-1]
        scale_hz = low_hz if low_hz == high_hz else low_hz * (high_hz - low_hz) / (high_hz + low_hz)
        decay_per_s = 2 * math.pi * scale_hz * math.sin(math.pi / 2 / max(self.order, 1))
        return min(RINGING_TIME_CONSTANTS / decay_per_s, MAX_RINGING_S)

    def format_label(self) -> str:
        """Return a label such as "bandpass300-3400"."""
        return self.kind.replace("-", "") + "-".join(f"{cutoff_hz:g}" for cutoff_hz in self.cutoffs_hz)

    def compute_gains(self, frequencies_hz: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the linear gain at each frequency."""
        low_hz, high_hz = self.cutoffs_hz[0], self.cutoffs_hz[-1]
        exponent = 2 * self.order if self.kind in ("low-pass", "band-pass") else -2 * self.order
        with np.errstate(divide="ignore"):
            if low_hz == high_hz:
                ratios = frequencies_hz / low_hz
            else:
                ratios = np.abs(frequencies_hz - low_hz * high_hz / frequencies_hz) / (high_hz - low_hz)
            log_powers = np.clip(exponent * np.log(ratios), -MAX_LOG_POWER_RATIO, MAX_LOG_POWER_RATIO)
        return np.reciprocal(np.sqrt(1 + np.exp(log_powers)))


def apply_filter(audio: Audio, band: Filter) -> Audio:
    """Filter `audio`, and ramp its ends, where truncated ringing would click outside the pass band."""
    from scipy import fft

    length = fft.next_fast_len(len(audio.samples) + round(band.ringing_s * audio.rate_hz), real=True)
    gains = band.compute_gains(fft.rfftfreq(length, 1 / audio.rate_hz).astype(np.float32))
    samples = fft.irfft(fft.rfft(audio.samples, length) * gains, length)[: len(audio.samples)]
    return apply_ramps(Audio(samples, audio.rate_hz), CUT_RAMP_S, CUT_RAMP_S)


def apply_low_pass(audio: Audio, cutoff_hz: float) -> Audio:
    """Apply a steep low-pass filter, such as that of a MUSHRA anchor in ITU-R BS.1534.

    The gain is within 0.01 dB of unity up to `cutoff_hz`, and below -70 dB from 8/7 of `cutoff_hz`. Audio
    with no frequencies above `cutoff_hz` is returned unchanged.
    """
    nyquist_hz = audio.rate_hz / 2
    if cutoff_hz >= nyquist_hz:
        return audio
    width_hz = max(min(cutoff_hz * STOP_BAND_RATIO, nyquist_hz) - cutoff_hz, 1.0)
    # Kaiser's formulas for the window's length and shape.
    half_length = math.ceil((STOP_BAND_ATTENUATION_DB - 7.95) / 28.72 * audio.rate_hz / width_hz)
    window = np.kaiser(2 * half_length + 1, 0.1102 * (STOP_BAND_ATTENUATION_DB - 8.7))
    bandwidth = (cutoff_hz + width_hz / 2) / nyquist_hz
    taps = bandwidth * np.sinc(bandwidth * np.arange(-half_length, half_length + 1)) * window
    samples = convolve_samples(audio.samples, taps.astype(np.float32))
    return Audio(samples[half_length : half_length + len(audio.samples)], audio.rate_hz)


def convolve_samples(samples: NDArray[np.float32], taps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the full convolution of `samples` with `taps`."""
    from scipy import fft

    length = len(samples) + len(taps) - 1
    fft_length = fft.next_fast_len(length, real=True)
    return fft.irfft(fft.rfft(samples, fft_length) * fft.rfft(taps, fft_length), fft_length)[:length]
