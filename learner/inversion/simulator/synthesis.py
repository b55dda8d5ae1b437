"""The simulator as a torch module: it synthesises a waveform from an airway and a source.

The tube is constant within each short window, so a window's output is the product of the excitation's
spectrum and the tube's transfer function. The windows are combined by overlap-add. Units are CGS (cm, g, s).

The simulator's excitation: an impulse train, white noise, and the glottal pulse that shapes the impulses.

The glottal pulse is the Liljencrants-Fant (LF) model, controlled by the single shape parameter Rd (Fant
1995), from 0.3 (pressed) to 2.7 (breathy). Time within a pulse is measured in periods.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import next_fast_len, rfft
from scipy.optimize import brentq
from torch import Tensor
from torch.nn.functional import pad

from babblelab.learner.inversion.tract import Airway, FrameArrays
from babblelab.learner.physics.transmission_line import TransferFunction, compute_transfer_function
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError

SINC_HALF_WIDTH = 16  # samples on each side of an impulse, which falls between samples
NOISE_START_SAMPLE = -(1 << 16)

MIN_RD, MAX_RD = 0.3, 2.7
PERIOD_SAMPLES = 1024
TABLE_RD_COUNT, TABLE_BINS_PER_HARMONIC = 25, 64

MIN_RATE_HZ, MAX_RATE_HZ = 4_000, 48_000
# Zero padding: before a window for a pulse's open phase, and after it for the decay of the formants.
LEADING_PADDING_S, TRAILING_PADDING_S = 0.012, 0.028
NOISE_TILT_CORNER_HZ = 120.0
DB_PER_POWER_DOUBLING = 3.0103
POWER_EPSILON = 1e-12
RENDER_BLOCK_FRAMES = 400


class Excitation:
    """An impulse train that follows a pitch track, and white noise. Both have unit power.

    A sample has the same value in every range that includes it, so the chunks of a recording join seamlessly.

    Args:
        pitch_hz: A positive pitch for each frame, voiced or not.
        rate_hz: The sample rate.
        hop_size: The number of samples from one frame to the next.
        window_size: The number of samples in a frame. The impulses extend this far beyond both ends.
        seed: The seed of the noise.
    """

    def __init__(
        self, pitch_hz: NDArray[np.floating], rate_hz: int, hop_size: int, window_size: int, seed: int = 0
    ) -> None:
        self._seed = seed
        margin_frames = window_size // hop_size + 1
        padded_hz = np.pad(pitch_hz.astype(np.float64), margin_frames, "edge")
        frame_centres = (np.arange(len(padded_hz)) - margin_frames) * hop_size
        frame_cycles = (padded_hz.cumsum() - padded_hz / 2) / (rate_hz / hop_size)
        impulse_cycles = np.arange(np.ceil(frame_cycles[0]), frame_cycles[-1])
        self._impulse_positions = np.interp(impulse_cycles, frame_cycles, frame_centres)
        self._impulse_amplitudes = np.sqrt(rate_hz / np.interp(impulse_cycles, frame_cycles, padded_hz))

    def generate_impulses(self, start: int, stop: int) -> Tensor:
        """Generate samples `start` to `stop` of the impulse train. Each impulse is a windowed sinc."""
        bounds = [start - SINC_HALF_WIDTH, stop + SINC_HALF_WIDTH]
        selection = slice(*np.searchsorted(self._impulse_positions, bounds))
        positions = self._impulse_positions[selection, None] - start + 2 * SINC_HALF_WIDTH
        sample_indices = positions.astype(int) + np.arange(1 - SINC_HALF_WIDTH, SINC_HALF_WIDTH + 1)
        offsets = sample_indices - positions
        taper = np.cos(np.pi / 2 * offsets / SINC_HALF_WIDTH) ** 2
        taps = self._impulse_amplitudes[selection, None] * np.sinc(offsets) * taper
        samples = np.bincount(sample_indices.ravel(), taps.ravel(), stop - start + 4 * SINC_HALF_WIDTH)
        return torch.from_numpy(samples[2 * SINC_HALF_WIDTH :][: stop - start]).float()

    def generate_noise(self, start: int, stop: int) -> Tensor:
        """Generate samples `start` to `stop` of the noise."""
        rng = np.random.Generator(np.random.PCG64(self._seed).advance(start - NOISE_START_SAMPLE))
        return torch.from_numpy(np.sqrt(12) * (rng.random(stop - start) - 0.5)).float()


def compute_flow_derivative(rd: float) -> tuple[NDArray[np.float64], int]:
    """Compute one period of the LF flow derivative, starting at the opening of the glottis.

    Returns:
        The `PERIOD_SAMPLES` samples, and the index of the main excitation, where the derivative is -1.
    """
    return_time, skew = (4.8 * rd - 1) / 100, (22.4 + 11.8 * rd) / 100
    peak_time = 2 * (0.11 * rd / (0.5 + 1.2 * skew) - return_time) / skew
    closure_index = round(peak_time * (1 + skew) * PERIOD_SAMPLES)
    times = (np.arange(PERIOD_SAMPLES) - closure_index) / PERIOD_SAMPLES
    end_time = 1 - closure_index / PERIOD_SAMPLES
    decay = brentq(lambda rate: rate * return_time - 1 + np.exp(-rate * end_time), 1e-2, 2 / return_time)
    return_phase = (np.exp(-decay * end_time) - np.exp(-decay * times[closure_index:])) / (
        decay * return_time
    )
    sine = np.sin(np.pi * np.arange(closure_index + 1) / PERIOD_SAMPLES / peak_time)

    def build_period(growth: float) -> NDArray[np.float64]:
        return np.concatenate([-np.exp(growth * times[:closure_index]) * sine[:-1] / sine[-1], return_phase])

    # Solve for the growth rate at which the flow returns to zero.
    return build_period(brentq(lambda growth: build_period(growth).sum(), -20, 100)), closure_index


def compute_pulse_spectrum(
    rd: Tensor, pitch_hz: Tensor, frequency_hz: Tensor, *, as_power: bool = False
) -> Tensor:
    """Interpolate the complex or power spectrum of one flow pulse, (frames, bins), differentiably in `rd`."""
    table = _build_spectrum_table(rd.device, as_power)
    row_position = (rd / MIN_RD).log() * ((TABLE_RD_COUNT - 1) / np.log(MAX_RD / MIN_RD))
    row = row_position.detach().clamp(0, TABLE_RD_COUNT - 2).int()[:, None]
    column = (frequency_hz * (TABLE_BINS_PER_HARMONIC / pitch_hz[:, None]) + 0.5).int()
    index = (row * table.shape[1] + column.clamp_max(table.shape[1] - 1)).flatten()
    lower, upper = (rows.flatten().index_select(0, index).view_as(column) for rows in (table, table[1:]))
    return lower + (upper - lower) * (row_position.clamp(0, TABLE_RD_COUNT - 1)[:, None] - row)


@cache
def _build_spectrum_table(device: torch.device, as_power: bool) -> Tensor:
    """Tabulate by (Rd, fractional harmonic) the spectra of unit-energy flows that close at time zero."""
    flows = np.zeros((TABLE_RD_COUNT, PERIOD_SAMPLES * TABLE_BINS_PER_HARMONIC), np.float32)
    for row, rd in zip(flows, np.geomspace(MIN_RD, MAX_RD, TABLE_RD_COUNT), strict=True):
        derivative, closure_index = compute_flow_derivative(rd)
        flow = derivative.cumsum()
        row[np.arange(PERIOD_SAMPLES) - closure_index] = flow / np.linalg.norm(flow)
    spectra = torch.from_numpy(rfft(flows)).to(device)
    return spectra.abs().square() if as_power else spectra


@dataclass(frozen=True)
class Clock:
    """The simulator's sample rate, window and hop. Frame `i` is centred on sample `i * hop_size`.

    Chen and Sitzmann use `Clock(44_100, 40, 10)`.

    Args:
        rate_hz: The sample rate, from 4,000 to 48,000.
        window_ms: The length of a window, from twice `hop_ms` to 80.
        hop_ms: The interval between frames, from 2 to 20.

    Raises:
        InputError: If an argument is out of range.
    """

    rate_hz: int = 16_000
    window_ms: float = 20.0
    hop_ms: float = 10.0

    def __post_init__(self) -> None:
        if not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            raise InputError(
                f"rate_hz must be from {MIN_RATE_HZ:,} to {MAX_RATE_HZ:,}, not {self.rate_hz:,}."
            )
        if not 2 <= self.hop_ms <= 20:
            raise InputError(f"hop_ms must be from 2 to 20, not {self.hop_ms:g}.")
        if not 2 * self.hop_ms <= self.window_ms <= 80:
            raise InputError(
                f"window_ms must be from {2 * self.hop_ms:g} (twice hop_ms) to 80, not {self.window_ms:g}."
            )

    @property
    def frames_per_s(self) -> float:
        return self.rate_hz / self.hop_size

    @property
    def hop_size(self) -> int:
        return round(self.hop_ms * self.rate_hz / 1000)

    @property
    def window_size(self) -> int:
        return 2 * round(self.window_ms * self.rate_hz / 2000)

    @property
    def leading_padding_size(self) -> int:
        return round(LEADING_PADDING_S * self.rate_hz)

    @property
    def fft_size(self) -> int:
        return self.find_fft_size(self.window_size / self.rate_hz + LEADING_PADDING_S + TRAILING_PADDING_S)

    def find_fft_size(self, duration_s: float) -> int:
        """Find a fast FFT size that spans `duration_s` and whose bins fill whole SIMD vectors."""
        return 32 * next_fast_len(-(-round(duration_s * self.rate_hz) // 32), real=True)

    def compute_bin_frequencies_hz(self, fft_size: int) -> Tensor:
        """Compute the frequency of each FFT bin, except the Nyquist bin, which the simulator leaves at 0."""
        return torch.arange(fft_size // 2) * (self.rate_hz / fft_size)

    def build_window(self) -> Tensor:
        """Build a Hann window, normalised so that its copies at intervals of one hop sum to 1."""
        hann, phase = torch.hann_window(self.window_size), torch.arange(self.window_size) % self.hop_size
        return hann / torch.zeros(self.hop_size).index_add(0, phase, hann)[phase]


class Source(NamedTuple):
    """The source controls, each (frames,). The output is differentiable in all of them except `pitch_hz`.

    Attributes:
        pitch_hz: The fundamental frequency. It must be positive in unvoiced frames too.
        voice_rms: The level of the voice at the lips, where 1 is full scale. It is 0 in unvoiced frames.
        noise_rms: The level of aspiration and turbulence together, at the lips.
        rd: The shape of the glottal pulse, from 0.3 (pressed) to 2.7 (breathy).
        glottis_resistance: The resistance of the glottis in dPa s/cm3. A lower value damps the formants.
        airflow_cm3_per_s: The steady flow, which sets the Reynolds number of each section.
        noise_tilt_db: The spectral tilt of the noise, per octave above 120 Hz.
    """

    pitch_hz: Tensor
    voice_rms: Tensor
    noise_rms: Tensor
    rd: Tensor
    glottis_resistance: Tensor
    airflow_cm3_per_s: Tensor
    noise_tilt_db: Tensor

    @classmethod
    def steady(cls, frames: int, pitch_hz: float = 120.0, **changes: float) -> Self:
        """Create a constant source, by default a modal voice.

        Args:
            frames: The number of frames.
            pitch_hz: The fundamental frequency.
            **changes: Values that replace the defaults of the other fields.

        Returns:
            A source with the same values on every frame.
        """
        defaults = dict(zip(cls._fields, (pitch_hz, 0.1, 0.002, 1.0, 1000.0, 100.0, -6.0), strict=True))
        return cls(
            **{name: torch.full((frames,), float(value)) for name, value in (defaults | changes).items()}
        )


class ExcitationSpectra(NamedTuple):
    """The complex short-time spectra of an excitation, each (frames, bins)."""

    impulses: Tensor
    noise: Tensor


class Simulator(torch.nn.Module):
    """A differentiable speech synthesiser. It has no parameters, and runs on the device of its inputs.

    Args:
        clock: The sample rate, window and hop. The default is `Clock()`.
        plain: Whether to use torch instead of the numba kernels on the CPU, as on every other device.

    Example:
        >>> airway = Airway(torch.full((100, 32), 3.0, requires_grad=True), torch.full((100,), 17.5))
        >>> Simulator()(airway, Source.steady(100)).shape
        torch.Size([16000])
    """

    def __init__(self, clock: Clock | None = None, *, plain: bool = False) -> None:
        super().__init__()
        self.clock, self.plain = clock or Clock(), plain

    def forward(self, airway: Airway, source: Source, drive: ExcitationSpectra | None = None) -> Tensor:
        """Synthesise a waveform.

        Args:
            airway: The area function on each frame.
            source: The source controls on each frame.
            drive: Precomputed excitation spectra. They depend only on the pitch, so a fit reuses them.

        Returns:
            The samples, (frames * clock.hop_size,).
        """
        clock, frame_count = self.clock, len(source.pitch_hz)
        if drive is None:
            excitation = create_excitation(source.pitch_hz.numpy(force=True), clock)
            drive = compute_excitation_spectra(excitation, clock, 0, frame_count, airway.area_cm2.device)
        frequency_hz = clock.compute_bin_frequencies_hz(clock.fft_size).to(airway.area_cm2)
        transfer, noise_power = self._compute_filters(airway, source, frequency_hz)
        pulse_spectrum = compute_pulse_spectrum(source.rd, source.pitch_hz, frequency_hz)
        voice_power = _compute_voice_power(transfer, source, frequency_hz)
        gain = (source.voice_rms * (voice_power.mean(1) + POWER_EPSILON).rsqrt())[:, None]
        voice = torch.complex(transfer.real * gain, transfer.imag * gain) * (pulse_spectrum * drive.impulses)
        noise_gain = (noise_power + POWER_EPSILON).sqrt() * source.noise_rms[:, None]
        windows = torch.fft.irfft(voice + noise_gain * drive.noise, clock.fft_size)
        start = clock.leading_padding_size + clock.window_size // 2
        return _overlap_add_windows(windows, clock.hop_size)[start:][: frame_count * clock.hop_size]

    def compute_envelopes(
        self, airway: Airway, source: Source, frequency_hz: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Compute the spectral envelopes that `forward` applies, without synthesising a waveform.

        Args:
            airway: The area function on each frame.
            source: The source controls on each frame.
            frequency_hz: Evenly spaced frequencies, (bins,).

        Returns:
            The power gains of the impulse train and of the noise, each (frames, bins).
        """
        transfer, noise_power = self._compute_filters(airway, source, frequency_hz)
        voice_power = _compute_voice_power(transfer, source, frequency_hz)
        gain = source.voice_rms.square() / (voice_power.mean(1) + POWER_EPSILON)
        return voice_power * gain[:, None], noise_power * source.noise_rms.square()[:, None]

    def _compute_filters(
        self, airway: Airway, source: Source, frequency_hz: Tensor
    ) -> tuple[TransferFunction, Tensor]:
        """Return the transfer function, and its noise power after tilting and normalising to a mean of 1."""
        transfer = compute_transfer_function(
            airway.area_cm2,
            airway.length_cm,
            frequency_hz,
            source.glottis_resistance,
            source.airflow_cm3_per_s,
            force_torch=self.plain,
        )
        slope = (frequency_hz / NOISE_TILT_CORNER_HZ).square().log1p() / (2 * DB_PER_POWER_DOUBLING)
        noise_power = transfer.noise_power * (source.noise_tilt_db[:, None] * slope).exp()
        return transfer, noise_power * (noise_power.mean(1, keepdim=True) + POWER_EPSILON).reciprocal()


def create_excitation(pitch_hz: NDArray[np.floating], clock: Clock, seed: int = 0) -> Excitation:
    """Create the excitation for a pitch track that has one value for each frame of `clock`."""
    return Excitation(pitch_hz, clock.rate_hz, clock.hop_size, clock.window_size, seed)


def compute_excitation_spectra(
    excitation: Excitation,
    clock: Clock,
    start_frame: int,
    frame_count: int,
    device: torch.device | None = None,
) -> ExcitationSpectra:
    """Compute the short-time spectra of `frame_count` frames of `excitation`, from `start_frame` on."""
    start = start_frame * clock.hop_size - clock.window_size // 2
    stop = start + (frame_count - 1) * clock.hop_size + clock.window_size
    signals = torch.stack([excitation.generate_impulses(start, stop), excitation.generate_noise(start, stop)])
    windows = signals.unfold(1, clock.window_size, clock.hop_size) * clock.build_window()
    padding = clock.leading_padding_size, clock.fft_size - clock.leading_padding_size - clock.window_size
    return ExcitationSpectra(*torch.fft.rfft(pad(windows, padding).to(device))[..., :-1].contiguous())


def render_audio(arrays: FrameArrays, clock: Clock, seed: int = 0) -> Audio:
    """Synthesise audio of any length in bounded memory.

    `arrays` holds the fields of `Airway` and `Source`, and `seed` is the seed of the noise.
    """
    excitation, frame_count = create_excitation(arrays["pitch_hz"], clock, seed), len(arrays["pitch_hz"])
    margin_frames = clock.fft_size // clock.hop_size + 1
    samples = np.empty((frame_count, clock.hop_size), np.float32)
    for block_start in range(0, frame_count, RENDER_BLOCK_FRAMES):
        block_stop = block_start + RENDER_BLOCK_FRAMES
        start, stop = max(block_start - margin_frames, 0), min(block_stop + margin_frames, frame_count)
        airway = Airway(*(torch.tensor(arrays[name][start:stop]) for name in Airway._fields))
        source = Source(*(torch.tensor(arrays[name][start:stop]) for name in Source._fields))
        spectra = compute_excitation_spectra(excitation, clock, start, stop - start)
        block_samples = Simulator(clock)(airway, source, spectra).view(-1, clock.hop_size)
        samples[block_start:block_stop] = block_samples[block_start - start :][:RENDER_BLOCK_FRAMES]
    return Audio(samples.ravel(), clock.rate_hz)


def _compute_voice_power(transfer: TransferFunction, source: Source, frequency_hz: Tensor) -> Tensor:
    return transfer.voice_power * compute_pulse_spectrum(
        source.rd, source.pitch_hz, frequency_hz, as_power=True
    )


def _overlap_add_windows(windows: Tensor, hop_size: int) -> Tensor:
    hops = pad(windows, (0, -windows.shape[1] % hop_size)).unflatten(1, (-1, hop_size))
    frame_count, hops_per_window = hops.shape[:2]
    hop_indices = torch.arange(frame_count)[:, None] + torch.arange(hops_per_window)
    output = hops.new_zeros(frame_count + hops_per_window - 1, hop_size)
    return output.index_add(0, hop_indices.flatten().to(hops.device), hops.flatten(0, 1)).flatten()
