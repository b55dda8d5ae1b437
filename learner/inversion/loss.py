"""The log-mel loss (Chen and Sitzmann, equation 3), on the synthesised waveform or on its expected spectrum.

The recording is normalised so that its loudest frames have a power of about 1. Unlike the paper's loss, this
one gives more weight to the strong bands of the target, so that the tube fits formants and not room noise.
"""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from babblelab.learner.feedback.features import MEL_KNEE_HZ
from babblelab.learner.inversion.simulator.synthesis import Clock

MIN_FREQUENCY_HZ = 60.0
MAX_NYQUIST_FRACTION = 0.95  # resampling removes the rest of the band
PRE_EMPHASIS_REFERENCE_HZ = 500.0
POWER_FLOOR = 1e-5

# A band's weight is its power raised to `BAND_WEIGHT_EXPONENT`, up to a log power of `MAX_WEIGHT_LOG_POWER`.
# It is divided by the frame's power raised to `FRAME_WEIGHT_EXPONENT`, which favours weak consonants.
BAND_WEIGHT_EXPONENT, MAX_WEIGHT_LOG_POWER, FRAME_WEIGHT_EXPONENT = 0.3, 2.0, 0.1

LONG_WINDOW_S, LONG_WINDOW_BAND_COUNTS = 0.032, (80, 20)
SHORT_WINDOW_S, SHORT_WINDOW_BAND_COUNTS, SHORT_WINDOW_HOP_MS = 0.016, (32,), 5


class LogMelAnalyser:
    """Short-time analysis with one mel filterbank for each of `band_counts`."""

    def __init__(
        self, clock: Clock, window_s: float, band_counts: tuple[int, ...], hop_size: int, device: torch.device
    ) -> None:
        self.fft_size, self.hop_size = clock.find_fft_size(window_s), hop_size
        self.frequency_hz = clock.compute_bin_frequencies_hz(self.fft_size).to(device)
        window = torch.hann_window(self.fft_size, device=device)
        self._window = window / window.norm()

        bins_hz, max_hz = self.frequency_hz.numpy(force=True), MAX_NYQUIST_FRACTION * clock.rate_hz / 2
        filters = []
        for band_count in band_counts:
            edges_hz = (
                np.geomspace(MIN_FREQUENCY_HZ + MEL_KNEE_HZ, max_hz + MEL_KNEE_HZ, band_count + 2)
                - MEL_KNEE_HZ
            )
            for low_hz, centre_hz, high_hz in sliding_window_view(edges_hz, 3):
                # Each side of a triangle spans at least one bin.
                low_hz, high_hz = min(low_hz, centre_hz - bins_hz[1]), max(high_hz, centre_hz + bins_hz[1])
                triangle = np.interp(bins_hz, [low_hz, centre_hz, high_hz], [0, 1, 0])
                filters.append(triangle / triangle.sum() * centre_hz / PRE_EMPHASIS_REFERENCE_HZ)
        self._filters = torch.tensor(np.array(filters).T, dtype=torch.float32, device=device)

    def compute_power(self, samples: Tensor) -> Tensor:
        """Compute the power spectrogram, (frames, bins). Its mean over bins is the frame's mean square."""
        padded_samples = torch.nn.functional.pad(samples, (self.fft_size // 2, self.fft_size // 2 - 1))
        spectrum = torch.fft.rfft(padded_samples.unfold(0, self.fft_size, self.hop_size) * self._window)
        real_squared, imag_squared = torch.view_as_real(spectrum).square().unbind(-1)
        return (real_squared + imag_squared)[:, :-1]

    def compute_log_mel(self, power: Tensor) -> Tensor:
        """Convert a power spectrogram to natural logarithms of mel power, (frames, bands)."""
        return (power @ self._filters + POWER_FLOOR).log()


class LogMelTarget:
    """The log-mel spectrogram of the target `samples` at one resolution, with a weight for each cell."""

    def __init__(self, analyser: LogMelAnalyser, samples: Tensor) -> None:
        self.analyser = analyser
        self._log_mel = analyser.compute_log_mel(analyser.compute_power(samples))
        log_power = self._log_mel.clamp_max(MAX_WEIGHT_LOG_POWER)
        weights = (BAND_WEIGHT_EXPONENT * log_power - FRAME_WEIGHT_EXPONENT * log_power.mean(1, True)).exp()
        self._weights = weights / weights.mean()

    def compute_distance(self, power: Tensor) -> Tensor:
        """Compute the weighted mean squared log-mel difference between `power` and the target."""
        return ((self.analyser.compute_log_mel(power) - self._log_mel).square() * self._weights).mean()


class LogMelLoss:
    """The loss for one chunk, given its `target_samples` and the excitation's `impulses` over that range."""

    def __init__(self, target_samples: Tensor, impulses: Tensor, clock: Clock) -> None:
        device, short_hop_size = target_samples.device, round(SHORT_WINDOW_HOP_MS * clock.rate_hz / 1000)
        long_analyser = LogMelAnalyser(clock, LONG_WINDOW_S, LONG_WINDOW_BAND_COUNTS, clock.hop_size, device)
        short_analyser = LogMelAnalyser(
            clock, SHORT_WINDOW_S, SHORT_WINDOW_BAND_COUNTS, short_hop_size, device
        )
        self.frequency_hz = long_analyser.frequency_hz
        self._impulse_power = long_analyser.compute_power(impulses)
        self._long_target = LogMelTarget(long_analyser, target_samples)
        self._short_target = LogMelTarget(short_analyser, target_samples)

    def evaluate_envelopes(self, voice_power: Tensor, noise_power: Tensor) -> Tensor:
        """Evaluate the expected spectrum of envelopes that are sampled at `frequency_hz`.

        This is cheap and independent of the noise samples, but ignores interference between windows.
        """
        return self._long_target.compute_distance(
            torch.addcmul(noise_power, voice_power, self._impulse_power)
        )

    def evaluate_waveform(self, samples: Tensor) -> Tensor:
        """Evaluate a synthesised waveform at both resolutions."""
        distances = [
            target.compute_distance(target.analyser.compute_power(samples))
            for target in (self._long_target, self._short_target)
        ]
        return torch.stack(distances).mean()
