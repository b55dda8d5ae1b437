"""A noise vocoder after Shannon et al. (1995), with channels spaced by Greenwood's (1990) function.

Each band is half-wave rectified and low-pass filtered. That envelope modulates white noise, which the same
band-pass filter then limits. All filters have zero phase, so the bands stay aligned with the input.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio
from babblelab.stimuli.preparation.editing import CUT_RAMP_S, apply_ramps
from babblelab.stimuli.preparation.filters import Filter

SLOPE_DB_PER_OCTAVE = 24.0
GREENWOOD_SCALE_HZ, GREENWOOD_OFFSET = 165.4, 0.88  # for the human cochlea
OVERSAMPLING = 8  # a channel is processed at this multiple of its upper edge, which makes low channels cheap


def compute_band_edges(channel_count: int, low_hz: float, high_hz: float) -> NDArray[np.float64]:
    """Return the edges in Hz of channels that span equal distances on the basilar membrane."""
    offset_hz = GREENWOOD_SCALE_HZ * GREENWOOD_OFFSET
    return np.geomspace(low_hz + offset_hz, high_hz + offset_hz, channel_count + 1) - offset_hz


def apply_vocoder(
    audio: Audio, edges_hz: NDArray[np.float64], envelope_hz: float, rng: np.random.Generator
) -> Audio:
    """Replace the fine structure in each band with noise, keeping the bands' balance and the total power."""
    from scipy import fft

    bands = [Filter("band-pass", edges, SLOPE_DB_PER_OCTAVE) for edges in pairwise(edges_hz.tolist())]
    smoothing = Filter("low-pass", (envelope_hz,), SLOPE_DB_PER_OCTAVE)
    padding = round(max(bands[0].ringing_s, smoothing.ringing_s) * audio.rate_hz)
    length = fft.next_fast_len(len(audio.samples) + padding, real=True)
    spectrum = fft.rfft(audio.samples - audio.samples.mean(), length)
    frequencies_hz = fft.rfftfreq(length, 1 / audio.rate_hz).astype(np.float32)
    smoothing_gains, output = smoothing.compute_gains(frequencies_hz), np.zeros_like(spectrum)
    for band in bands:
        band_length = int(length * OVERSAMPLING * band.cutoffs_hz[1] / audio.rate_hz)
        band_length = min(length, fft.next_fast_len(max(band_length, 2), real=True))
        bins = slice(band_length // 2 + 1)
        gains = band.compute_gains(frequencies_hz[bins])
        analysis = spectrum[bins] * gains
        rectified = np.maximum(fft.irfft(analysis, band_length), 0)
        envelope = np.maximum(fft.irfft(fft.rfft(rectified) * smoothing_gains[bins], band_length), 0)
        synthesis = fft.rfft(envelope * (rng.random(band_length, np.float32) - 0.5)) * gains
        output[bins] += _match_energy(synthesis, analysis)
    samples = fft.irfft(_match_energy(output, spectrum), length)[: len(audio.samples)]
    return apply_ramps(Audio(samples, audio.rate_hz), CUT_RAMP_S, CUT_RAMP_S)


def _match_energy(spectrum: NDArray[np.complex64], reference: NDArray[np.complex64]) -> NDArray[np.complex64]:
    energy, reference_energy = (
        float(np.square(bins.view(np.float32)).sum()) for bins in (spectrum, reference)
    )
    return spectrum * (reference_energy / energy) ** 0.5 if energy else spectrum
