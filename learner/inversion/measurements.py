"""The measurements of a recording that precede its fit: level, pitch, voicing and vocal tract length."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, sosfilt

from babblelab.learner.inversion.loss import MIN_FREQUENCY_HZ
from babblelab.learner.inversion.simulator.synthesis import MIN_RATE_HZ, Clock, Excitation, create_excitation
from babblelab.learner.physics.constants import SOUND_SPEED
from babblelab.stimuli.audio import Audio, resample_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.pitch import PitchTrack, track_pitch

MIN_DURATION_S, MAX_DURATION_S = 0.05, 2 * 3600
SILENCE_RMS = 1e-6

# The prior on tract length, from the typical pitch of men, women and children in speech. A higher pitch may
# come from any singer.
PRIOR_PITCHES_HZ, PRIOR_LENGTHS_CM = (120, 210, 270, 400), (17.2, 14.8, 13.5, 14.5)
PRIOR_WEIGHT_FRAMES = 10  # the prior has the weight of this many measured frames
UNVOICED_LENGTH_CM = 16.0
# Over this range of pitch, the harmonics increasingly obscure the formants, and their weight falls to zero.
FORMANT_FADE_PITCHES_HZ = (300, 450)
MAX_LENGTH_RATIO = 1.17  # to the prior; a larger ratio more probably means that a formant was miscounted
LPC_MAX_FRAMES, LPC_MIN_RMS, LPC_WINDOW_S = 200, 0.25, 0.03
LPC_FORMANT_COUNT, LENGTH_ITERATIONS = 5, 4


@dataclass(frozen=True)
class MeasuredRecording:
    """A normalised recording with its frame-level measurements."""

    clock: Clock
    samples: NDArray[np.float32]  # a whole number of hops, divided by `scale`
    scale: float  # the original RMS of the loudest frames
    rms: NDArray[np.float32]  # of each frame of `samples`
    pitch: PitchTrack
    excitation: Excitation


def measure_recording(audio: Audio, clock: Clock, seed: int) -> MeasuredRecording:
    """Resample, filter and normalise `audio`, and measure its level and its pitch.

    A recording whose sample rate is below the clock's keeps its own rate. The tube would otherwise be fitted
    to the recording's band limit.

    Raises:
        InputError: If the recording is too short, too long, silent, not finite or sampled too slowly.
    """
    _validate_audio(audio)
    clock = replace(clock, rate_hz=min(clock.rate_hz, audio.rate_hz))
    samples = np.subtract(audio.samples, audio.samples.mean(dtype=float), dtype=np.float32)
    samples = resample_audio(Audio(samples, audio.rate_hz), clock.rate_hz).samples
    high_pass = butter(2, MIN_FREQUENCY_HZ / 2, "highpass", fs=clock.rate_hz, output="sos").astype(np.float32)
    samples = sosfilt(high_pass, samples)
    samples = np.pad(samples, (0, clock.hop_size + -len(samples) % clock.hop_size))

    hops = samples.reshape(-1, clock.hop_size)
    power = np.einsum("fs,fs->f", hops, hops, dtype=float) / clock.hop_size
    rms = np.sqrt(np.convolve(power, [1 / 6, 1 / 3, 1 / 3, 1 / 6])[1:-2])
    if rms.max() < SILENCE_RMS:
        raise InputError("the recording is silent.")
    scale = float(np.quantile(rms[rms > rms.max() / 100], 0.95))
    samples /= scale

    pitch = track_pitch(Audio(samples, clock.rate_hz), len(rms), clock.frames_per_s)
    excitation = create_excitation(pitch.pitch_hz, clock, seed)
    return MeasuredRecording(clock, samples, scale, (rms / scale).astype(np.float32), pitch, excitation)


def estimate_length_cm(recording: MeasuredRecording) -> float:
    """Estimate the speaker's tract length from the formant spacing over the whole recording.

    A uniform tube of length L has formants at odd multiples of c / 4L. Linear prediction finds them only if
    its band contains the expected number of formants. The band is therefore initialised from the pitch, and
    updated from each new estimate.
    """
    clock = recording.clock
    loud_indices = np.flatnonzero(recording.pitch.is_voiced & (recording.rms > LPC_MIN_RMS))
    if not len(loud_indices):
        return UNVOICED_LENGTH_CM
    frame_indices = loud_indices[:: -(-len(loud_indices) // LPC_MAX_FRAMES)]
    window_size = round(LPC_WINDOW_S * clock.rate_hz)
    sample_indices = frame_indices[:, None] * clock.hop_size + np.arange(window_size) - window_size // 2
    windows = recording.samples.take(sample_indices, mode="clip")
    power = np.abs(np.fft.rfft(np.diff(windows) * np.hanning(window_size - 1), 4 * window_size)) ** 2

    pitch_hz = np.median(recording.pitch.pitch_hz[loud_indices])
    length_cm = prior_cm = float(np.interp(pitch_hz, PRIOR_PITCHES_HZ, PRIOR_LENGTHS_CM))
    max_formant_weight = len(frame_indices) / (len(frame_indices) + PRIOR_WEIGHT_FRAMES)
    formant_weight = np.interp(pitch_hz, FORMANT_FADE_PITCHES_HZ, [max_formant_weight, 0])
    for _ in range(LENGTH_ITERATIONS):
        spacing_hz = SOUND_SPEED / (2 * length_cm)
        formant_count = min(LPC_FORMANT_COUNT, int(clock.rate_hz / 2 / spacing_hz))
        band_power = power[:, : round(formant_count * spacing_hz * 4 * window_size / clock.rate_hz)]
        spacings = [
            spacing
            for autocorrelation in np.fft.irfft(band_power)
            if (spacing := _estimate_formant_spacing(autocorrelation, formant_count))
        ]
        if spacings:
            ratio = (length_cm / np.median(spacings) / prior_cm) ** formant_weight
            length_cm = prior_cm * float(np.clip(ratio, 1 / MAX_LENGTH_RATIO, MAX_LENGTH_RATIO))
    return length_cm


def _validate_audio(audio: Audio) -> None:
    if not MIN_DURATION_S <= audio.duration_s <= MAX_DURATION_S:
        raise InputError(
            f"the recording lasts {audio.duration_s:.3f} s, "
            f"but its duration must be from {MIN_DURATION_S} s to {MAX_DURATION_S // 3600} hours."
        )
    if not np.isfinite(audio.samples).all():
        raise InputError("the recording contains NaN or infinite samples.")
    if audio.rate_hz < MIN_RATE_HZ:
        raise InputError(
            f"the sample rate of {audio.rate_hz:,} Hz is too low to represent formants. "
            f"The minimum is {MIN_RATE_HZ:,} Hz."
        )


def _estimate_formant_spacing(autocorrelation: NDArray[np.float64], formant_count: int) -> float | None:
    """Estimate the spacing relative to that of evenly spread formants. Return None if one is missing."""
    order = 2 * formant_count
    column = autocorrelation[:order] + 1e-6 * autocorrelation[0] * (np.arange(order) == 0)
    poles = np.roots([1, *-solve_toeplitz(column, autocorrelation[1 : order + 1])])
    # The highest formant is unreliable, so it is omitted.
    formants = np.sort(np.angle(poles[poles.imag > 0]))[: formant_count - 1] * formant_count / np.pi
    if not len(formants) == formant_count - 1 > 0:
        return None
    uniform_formants = np.arange(formant_count - 1) + 0.5
    return float(formants @ uniform_formants / (uniform_formants @ uniform_formants))
