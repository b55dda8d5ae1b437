"""Reverberation by convolution with an impulse response, whose direct path gets a delay of zero."""

import logging
from dataclasses import dataclass

import numpy as np

from babblelab.stimuli.audio import Audio, decode_file, resample_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import measure_active_rms, measure_peak, set_level
from babblelab.stimuli.preparation.filters import convolve_samples

logger = logging.getLogger(__name__)

MAX_RESPONSE_S = 30.0
ONSET_RANGE_DB = 20.0  # a reflection can be stronger than the direct path
DIRECT_PATH_S = 0.001  # the direct path peaks within this time of its onset
LEAD_S = 0.005  # kept before the direct path, for the ringing of a band-limited impulse
TAIL_RANGE_DB = 80.0


@dataclass(frozen=True)
class ImpulseResponse:
    """A room's response, and the index of the sample at which its direct path peaks."""

    audio: Audio
    direct_index: int


def read_impulse_response(path: str) -> Audio:
    """Read the first channel of a response, because the mean of two microphones is a comb filter."""
    decoded = decode_file(path, MAX_RESPONSE_S)
    if decoded.truncation:
        raise InputError(f"{path}: the impulse response is truncated: {decoded.truncation}")
    if (channel_count := decoded.channels.shape[1]) > 1:
        logger.warning(
            "%s has %d channels. Stimuli are mono, so only the first is used.", path, channel_count
        )
    response = Audio(np.ascontiguousarray(decoded.channels[:, 0]), decoded.rate_hz)
    if not (peak := measure_peak(response)):
        raise InputError(f"{path}: the first channel of the impulse response is silent.")
    return Audio(response.samples / np.float32(peak), response.rate_hz)


def align_impulse_response(response: Audio, rate_hz: int) -> ImpulseResponse:
    """Resample a response, find its direct path, and remove the silence before it and after its tail."""
    padded = Audio(np.pad(response.samples, round(LEAD_S * response.rate_hz)), response.rate_hz)
    samples = resample_audio(padded, rate_hz).samples
    power = np.square(samples, dtype=np.float64)
    onset = int(np.argmax(power >= power.max() * 10 ** (-ONSET_RANGE_DB / 10)))
    direct_index = onset + int(power[onset : onset + round(DIRECT_PATH_S * rate_hz) + 1].argmax())
    start = max(0, direct_index - round(LEAD_S * rate_hz))
    end = np.count_nonzero(np.cumsum(power[::-1]) > power.sum() * 10 ** (-TAIL_RANGE_DB / 10))
    return ImpulseResponse(Audio(samples[start:end], rate_hz), direct_index - start)


def add_reverberation(speech: Audio, response: ImpulseResponse) -> Audio:
    """Return reverberant speech at the active level of `speech`, longer by the response's tail."""
    samples = convolve_samples(speech.samples, response.audio.samples)[response.direct_index :]
    return set_level(Audio(samples, speech.rate_hz), measure_active_rms(speech))
