"""Pitch tracking and voicing detection by probabilistic YIN (pYIN; Mauch and Dixon 2014).

The implementation differs from the paper in two ways:

- The thresholds that select a period are relative to the frame's deepest trough, and separate, looser
  thresholds decide voicing. A rough voice is then neither classified as unvoiced nor tracked at its F1.
- The pitch is not quantised to the states of the hidden Markov model.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import irfft, rfft
from scipy.special import betainc

from babblelab.stimuli.audio import Audio, resample_audio

ANALYSIS_RATE_HZ = 16_000
MIN_PITCH_HZ, MAX_PITCH_HZ, DEFAULT_PITCH_HZ = 55.0, 1200.0, 120.0
MIN_LAG, MAX_LAG = int(ANALYSIS_RATE_HZ / MAX_PITCH_HZ), int(ANALYSIS_RATE_HZ / MIN_PITCH_HZ) + 1  # samples
WINDOW_SIZE, FFT_SIZE = 720, 1024

# Parameters of the beta distributions of the thresholds on a trough's depth.
PERIOD_THRESHOLD_PRIOR, VOICING_THRESHOLD_PRIOR = (2, 18), (2, 4)
# Breath noise resonates at the formants, so a candidate's aperiodicity counts double at this frequency.
APERIODICITY_DOUBLING_HZ = 800.0
LATER_TROUGH_WEIGHT = 0.01

VOICING_SWITCH_PROBABILITY = 0.01
STATES_PER_OCTAVE, MAX_OCTAVES_PER_S = 48, 25
STATE_COUNT = int(STATES_PER_OCTAVE * np.log2(MAX_PITCH_HZ / MIN_PITCH_HZ)) + 1
BLOCK_FRAMES, CONTEXT_FRAMES = 2000, 100  # frames decoded together, and the context on each side of them


class PitchTrack(NamedTuple):
    """Pitch and voicing, each of shape (frames,)."""

    pitch_hz: NDArray[np.float32]  # interpolated linearly across unvoiced frames
    is_voiced: NDArray[np.bool_]


def track_pitch(audio: Audio, frame_count: int, frames_per_s: float) -> PitchTrack:
    """Estimate the pitch and the voicing of each frame.

    Args:
        audio: The recording, at any sample rate.
        frame_count: The number of frames to analyse.
        frames_per_s: The frame rate. Frame `i` is centred at `i / frames_per_s` seconds.

    Returns:
        The pitch track. If no frame is voiced, the pitch is `DEFAULT_PITCH_HZ` throughout.
    """
    # Imported here because it takes a second to load, and `learn` seldom tracks pitch.
    from scipy.signal import butter, sosfilt

    samples = resample_audio(audio, ANALYSIS_RATE_HZ).samples
    high_pass = butter(2, MIN_PITCH_HZ, "highpass", fs=ANALYSIS_RATE_HZ, output="sos").astype(np.float32)
    padding = WINDOW_SIZE // 2, 2 * WINDOW_SIZE
    windows = sliding_window_view(np.pad(sosfilt(high_pass, samples), padding), WINDOW_SIZE)
    frame_centres = np.arange(frame_count) * (ANALYSIS_RATE_HZ / frames_per_s)
    max_state_step = round(STATES_PER_OCTAVE * MAX_OCTAVES_PER_S / frames_per_s)

    pitch_hz = np.zeros(frame_count)  # zero marks an unvoiced frame
    for block_start in range(0, frame_count, BLOCK_FRAMES):
        context_start, block_stop = max(block_start - CONTEXT_FRAMES, 0), block_start + BLOCK_FRAMES
        window_indices = frame_centres[context_start : block_stop + CONTEXT_FRAMES].astype(int)
        probabilities, candidates_hz = _find_candidates(windows[window_indices])
        is_voiced, states = _decode_states(probabilities, max_state_step)
        decoded_hz = is_voiced * candidates_hz[np.arange(len(states)), states]
        pitch_hz[block_start:block_stop] = decoded_hz[block_start - context_start :][:BLOCK_FRAMES]

    voiced_indices = np.flatnonzero(pitch_hz)
    if len(voiced_indices):
        interpolated_hz = np.interp(np.arange(frame_count), voiced_indices, pitch_hz[voiced_indices])
    else:
        interpolated_hz = np.full(frame_count, DEFAULT_PITCH_HZ)
    return PitchTrack(interpolated_hz.astype(np.float32), pitch_hz > 0)


def _compute_difference_function(windows: NDArray[np.float32]) -> NDArray[np.float64]:
    """Compute YIN's mean squared difference, (frames, lags), centred on the frame at every lag."""
    taper, lags = np.hanning(WINDOW_SIZE), slice(MAX_LAG + 2)
    taper_spectrum, signal_spectrum, energy_spectrum = (
        rfft(signal * taper, FFT_SIZE) for signal in (1, windows, np.square(windows, dtype=float))
    )
    sums = irfft((energy_spectrum * taper_spectrum.conj()).real - np.abs(signal_spectrum) ** 2)[:, lags]
    return sums.clip(0) / irfft(np.abs(taper_spectrum) ** 2)[lags] + 1e-20


def _find_candidates(windows: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each pitch state's probability and its unquantised pitch in Hz, both (frames, states)."""
    difference = _compute_difference_function(windows)
    normalised_difference = difference * np.arange(MAX_LAG + 2) / difference.cumsum(1)
    left, centre, right = (
        normalised_difference[:, MIN_LAG + shift : MAX_LAG + 1 + shift] for shift in (-1, 0, 1)
    )
    frame_indices, lag_indices = troughs = np.nonzero((centre < left) & (centre <= right) & (centre < 0.9))

    # Refine each trough by parabolic interpolation.
    slope, curvature = (right - left)[troughs] / 2, (left + right - 2 * centre)[troughs]
    depth = np.ones_like(centre)
    depth[troughs] = (centre[troughs] - slope**2 / curvature / 2).clip(0)
    trough_hz = ANALYSIS_RATE_HZ / (MIN_LAG + lag_indices - slope / curvature)

    # `threshold_mass` is the fraction of thresholds above a trough. Each selects the first trough below it.
    min_depth, threshold_mass = depth.min(1)[frame_indices], np.zeros_like(centre)
    threshold_mass[troughs] = 1 - betainc(*PERIOD_THRESHOLD_PRIOR, depth[troughs] - min_depth)
    first_trough_mass = np.diff(np.maximum.accumulate(threshold_mass, 1), prepend=0)
    aperiodicity = (min_depth * (1 + (trough_hz / APERIODICITY_DOUBLING_HZ) ** 2)).clip(max=1)
    voicing_probability = 1 - betainc(*VOICING_THRESHOLD_PRIOR, aperiodicity)
    period_probability = (first_trough_mass + LATER_TROUGH_WEIGHT * threshold_mass)[troughs]

    states = np.rint(STATES_PER_OCTAVE * np.log2(trough_hz / MIN_PITCH_HZ)).astype(int)
    states = states.clip(0, STATE_COUNT - 1)
    probabilities, candidates_hz = np.zeros((2, len(windows), STATE_COUNT))
    probabilities[frame_indices, states] = period_probability * voicing_probability
    candidates_hz[frame_indices, states] = trough_hz
    return probabilities, candidates_hz


def _decode_states(
    probabilities: NDArray[np.float64], max_step: int
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Find the Viterbi path over (voicing, pitch state), moving at most `max_step` states per frame."""
    frame_count = len(probabilities)
    unvoiced_probabilities = np.broadcast_to(
        (1 - probabilities.sum(1, keepdims=True)).clip(1e-9) / STATE_COUNT, probabilities.shape
    )
    log_emissions = np.log(np.stack([unvoiced_probabilities, probabilities + 1e-30], 1))
    log_transitions = np.log(np.bartlett(2 * max_step + 3)[1:-1])
    log_switch_odds = np.log(VOICING_SWITCH_PROBABILITY / (1 - VOICING_SWITCH_PROBABILITY))

    scores = np.full((frame_count, 2, STATE_COUNT + 2 * max_step), -np.inf)
    neighbour_scores = sliding_window_view(scores, STATE_COUNT, 2)
    incoming_scores = np.zeros((2, STATE_COUNT))
    for frame in range(frame_count):
        scores[frame, :, max_step:-max_step] = incoming_scores + log_emissions[frame]
        best_scores = (neighbour_scores[frame] + log_transitions[:, None]).max(1)
        incoming_scores = np.maximum(best_scores, best_scores[::-1] + log_switch_odds)

    path = [np.unravel_index(incoming_scores.argmax(), incoming_scores.shape)]
    for frame in reversed(range(frame_count)):
        voicing, state = path[-1]
        switch_scores = log_switch_odds * (np.arange(2) != voicing)[:, None]
        predecessor_scores = neighbour_scores[frame, :, :, state] + log_transitions + switch_scores
        voicing, step = np.unravel_index(predecessor_scores.argmax(), predecessor_scores.shape)
        path.append((voicing, state + step - max_step))
    voicing_states, pitch_states = np.array(path[:0:-1]).T
    return voicing_states > 0, pitch_states
