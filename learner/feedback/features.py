"""Log-mel spectra and MFCCs that are independent of the sample rate, provided that it covers their bands.

Frame t is the window that starts t hops into the waveform. Log-mel values are natural logarithms of power.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.fft import dct

MEL_KNEE_HZ = 700.0
FFT_SIZE_MULTIPLE = 80  # such sizes are fast, and give bins about 40 Hz apart


@dataclass(frozen=True)
class FeatureConfig:
    """Parameters of a log-mel or MFCC analysis.

    Attributes:
        band_count: Number of mel bands.
        min_hz: Lower edge of the first band.
        max_hz: Upper edge of the last band.
        window_s: Window length.
        hop_s: Interval between frames.
        window: Name of a PyTorch window function, such as "hann".
        emphasis_hz: Corner frequency of the pre-emphasis.
        emphasis_order: Exponent of frequency with which the power gain rises above `emphasis_hz`.
        power_floor: Power that is added to every band, relative to the strongest frame.
        coefficient_count: Number of MFCCs. The first is the frame's log energy.
        lifter: Length of the sinusoidal lifter, or 0 for none.
    """

    band_count: int
    min_hz: float
    max_hz: float
    window_s: float
    hop_s: float
    window: str = "hamming"
    emphasis_hz: float = np.inf
    emphasis_order: int = 2
    power_floor: float = 1e-7
    coefficient_count: int = 0
    lifter: int = 0


DEFAULT_FEATURE_CONFIG = FeatureConfig(
    64, 50, 7600, 0.025, 0.010, window="hann", emphasis_hz=500, emphasis_order=1, power_floor=1e-10
)
BAND_COUNT = DEFAULT_FEATURE_CONFIG.band_count
PAPER_FEATURE_CONFIGS = {
    # Xu et al. (2024), section 2.1.3.1. Their pre-emphasis of 0.97 at 44.1 kHz has its corner at 214 Hz.
    "xu": FeatureConfig(26, 0, 10_000, 0.025, 0.005, emphasis_hz=214, coefficient_count=22, lifter=44),
    # Van Niekerk et al. (2023), appendix A.1, which does not give the number of bands.
    "van-niekerk": FeatureConfig(40, 0, 11_025, 0.020, 0.005, coefficient_count=12),
}


@cache
def _build_filterbank(config: FeatureConfig, rate_hz: int, fft_size: int) -> torch.Tensor:
    """Build triangular filters (bins, bands) that average the power and apply the pre-emphasis."""
    limits_hz = config.min_hz + MEL_KNEE_HZ, config.max_hz + MEL_KNEE_HZ
    edges_hz = np.geomspace(*limits_hz, config.band_count + 2) - MEL_KNEE_HZ
    bins_hz = np.arange(0, config.max_hz, rate_hz / fft_size)
    filters = [np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(config.band_count)]
    emphasis = 1 + (edges_hz[1:-1] / config.emphasis_hz) ** config.emphasis_order
    return torch.from_numpy(np.stack(filters, 1) / np.sum(filters, 1) * emphasis).float()


def compute_log_mel(
    samples: torch.Tensor, rate_hz: int, config: FeatureConfig = DEFAULT_FEATURE_CONFIG
) -> torch.Tensor:
    """Compute log-mel spectra (..., frames, bands) of `samples` (..., samples).

    Power is relative to the strongest frame of each clip.
    """
    if samples.ndim > 1:  # a single clip fits in the CPU cache
        return torch.stack([compute_log_mel(clip, rate_hz, config) for clip in samples])
    window_size = round(config.window_s * rate_hz)
    fft_size = -(-window_size // FFT_SIZE_MULTIPLE) * FFT_SIZE_MULTIPLE
    filterbank = _build_filterbank(config, rate_hz, fft_size)
    window = getattr(torch, f"{config.window}_window")(window_size)
    frames = samples.unfold(-1, window_size, round(config.hop_s * rate_hz)) * window
    spectrum = torch.fft.rfft(frames, fft_size)[..., : len(filterbank)]
    power = (spectrum.real.square() + spectrum.imag.square()) @ filterbank
    return (power / power.sum(-1).max().clamp_min(1e-20) + config.power_floor).log()


def compute_mfccs(log_mel: torch.Tensor, config: FeatureConfig) -> torch.Tensor:
    """Compute MFCCs (..., coefficients) from `log_mel` (..., bands)."""
    indices, lifter = np.arange(config.coefficient_count), config.lifter
    weights = 1 + lifter / 2 * np.sin(np.pi * indices / lifter) if lifter else 1
    basis = torch.from_numpy(dct(np.eye(config.band_count), norm="ortho")[:, indices] * weights).float()
    return torch.cat([log_mel.logsumexp(-1, keepdim=True), log_mel @ basis[:, 1:]], -1)
