"""Mixing speech with noise for each request.

The SNR is that of `stimuli prepare`: the active speech level minus the RMS level of the noise during the
speech.
"""

import math

import numpy as np
from numpy.typing import NDArray

from babblelab.app.sounds.wav import build_envelope, encode_pcm, encode_wav
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.levels import MAX_PEAK, SILENT_RMS, measure_active_rms

NOISE_RAMP_S = 0.02
MIN_NOISE_RAMP_S = 0.002


def mix_speech_with_noise(
    speech: Audio, noise: NDArray[np.float32], onset_index: int, snr_db: float, noise_rms: float
) -> bytes:
    """Add `speech` to `noise` from the sample `onset_index` on, and return a WAV file as long as `noise`.

    The noise gets the level `noise_rms`. If the mixture would clip, all of it is attenuated. `noise` is
    overwritten.
    """
    span = slice(onset_index, onset_index + len(speech.samples))
    segment = noise[span]
    segment_rms = math.sqrt(max(np.einsum("i,i", segment, segment) / len(segment) - segment.mean() ** 2, 0))
    noise *= np.float32(noise_rms / max(segment_rms, SILENT_RMS))
    for view, margin_count in ((noise, span.start), (noise[::-1], len(noise) - span.stop)):
        ramp_s = NOISE_RAMP_S if margin_count >= NOISE_RAMP_S * speech.rate_hz else MIN_NOISE_RAMP_S
        ramp = build_envelope(3 * ramp_s, ramp_s, speech.rate_hz)[: round(ramp_s * speech.rate_hz)]
        view[: len(ramp)] *= ramp[: len(view)]
    segment += speech.samples * np.float32(noise_rms * 10 ** (snr_db / 20) / measure_active_rms(speech))
    if (peak := max(noise.max(), -noise.min())) > MAX_PEAK:
        noise *= MAX_PEAK / peak
    return encode_wav(encode_pcm(noise), speech.rate_hz, 1)
