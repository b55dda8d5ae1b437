"""Fitting a moving vocal tract and a source to one recording, by gradient descent through the simulator.

The recording is split into overlapping chunks, which are optimised in order. In an overlap, the previous
chunk's controls are cross-faded into the current ones before the loss is computed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil, cos, log, pi
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from torch import Tensor, nn

from babblelab.learner.inversion.adam import FunctionalAdam
from babblelab.learner.inversion.loss import LogMelLoss
from babblelab.learner.inversion.measurements import MeasuredRecording, estimate_length_cm, measure_recording
from babblelab.learner.inversion.settings import validate_fit_options
from babblelab.learner.inversion.simulator.synthesis import (
    MAX_RD,
    MIN_RD,
    Clock,
    Simulator,
    Source,
    compute_excitation_spectra,
    render_audio,
)
from babblelab.learner.inversion.tract import Airway, FrameArrays, Piece, Tract, load_tract_class
from babblelab.stimuli.audio import Audio, resample_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file

NON_POSE_ARRAYS = (*Airway._fields, *Source._fields, "loss")
CHUNK_OVERLAP_S = 0.16

ADAM_BETAS = (0.8, 0.9)
WARM_UP_FRACTION, FINAL_LEARNING_RATE_SCALE = 0.05, 0.05
WAVEFORM_STEP_FRACTION = 0.25  # these last steps evaluate the waveform, and the earlier ones the envelopes

SOURCE_LEARNING_RATE = 0.25
INITIAL_NOISE_IN_VOICED, INITIAL_VOICE_IN_UNVOICED = 0.05, 0.1  # relative to the recording's RMS
# Voicing that is too weak or too rough for the pitch tracker may lie this close to a voiced frame.
VOICING_MARGIN_S = 0.06
# The bounds of log Rd, log glottal resistance, log airflow and noise tilt. Each starts at its midpoint.
SOURCE_LOWER_BOUNDS = (log(MIN_RD), log(50), log(10), -15.0)
SOURCE_UPPER_BOUNDS = (log(MAX_RD), log(5000), log(1500), 3.0)
# The penalties on changing the voice level, the noise level and the four bounded controls.
SOURCE_VELOCITY_WEIGHTS = (0.003, 0.003, 0.03, 0.03, 0.01, 0.01)
SOURCE_DEVIATION_WEIGHT = 0.002
VOICED_NOISE_WEIGHT = 0.03  # without this penalty, noise would mask small pitch errors


@dataclass(frozen=True)
class Inversion:
    """The result of `fit`.

    Attributes:
        audio: The resynthesis, with the duration and the level of the original.
        arrays: The fields of `Airway` and `Source`, and the tract's pose, on each frame of `clock`.
        clock: The simulator's clock. Its rate is the recording's, if that is lower than the requested rate.
        seed: The seed of the noise.
        loss: The final log-mel loss, averaged over the frames.
    """

    audio: Audio
    arrays: FrameArrays
    clock: Clock
    seed: int
    loss: float


def fit(
    audio: Audio,
    tract: str | type[Tract] = "field",
    steps: int | None = None,
    *,
    clock: Clock | None = None,
    length_cm: float | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    checkpoints: Path | str | None = None,
    progress: Callable[[float], None] = lambda fitted_s: None,
) -> Inversion:
    """Find the movements of a vocal tract whose synthesis best matches a recording.

    Args:
        audio: The recording, from 50 ms to two hours long.
        tract: The name of a registered tract, or a `Tract` subclass.
        steps: The number of Adam steps per chunk. The default is the tract's `steps`.
        clock: The simulator's clock. The default is 16 kHz, with the tract's hop and a window of two hops.
        length_cm: The length of the speaker's tract. By default it is estimated from `audio`.
        seed: The seed of the noise and of the tract's initial parameters.
        device: The torch device on which to optimise.
        checkpoints: A directory in which to save completed chunks. Chunks that it already contains are not
            fitted again, so it must be specific to this audio and these arguments.
        progress: A function that is called after each chunk with the number of seconds fitted so far.

    Returns:
        The resynthesis and the controls that produce it.

    Raises:
        InputError: If an argument is out of range, the recording cannot be fitted, or the fit diverges.
    """
    validate_fit_options(steps, length_cm, seed)
    tract_class = load_tract_class(tract) if isinstance(tract, str) else tract
    clock = clock or Clock(window_ms=2 * tract_class.hop_ms, hop_ms=tract_class.hop_ms)
    recording = measure_recording(audio, clock, seed)
    length_cm = length_cm or estimate_length_cm(recording)
    frame_count, frames_per_s = len(recording.rms), recording.clock.frames_per_s

    def fit_chunk(frames: slice, overlap: FrameArrays) -> dict[str, NDArray[np.float32]]:
        previous_pose = {name: values for name, values in overlap.items() if name not in NON_POSE_ARRAYS}
        chunk = Piece(frames.stop - frames.start, frames_per_s, length_cm, previous_pose or None)
        chunk_tract = tract_class(chunk, torch.Generator().manual_seed(seed + frames.start))
        optimiser = ChunkOptimiser(recording, frames, chunk_tract, overlap, torch.device(device))
        results = optimiser.run_steps(steps or tract_class.steps)
        if not all(np.isfinite(values).all() for values in results.values()):
            raise InputError(f"the fit diverged in the chunk from {frames.start / frames_per_s:.1f} s.")
        return results

    arrays: dict[str, NDArray[np.float32]] = {}
    fitted_frame_count = 0
    for frames in split_into_chunks(recording.rms, frames_per_s, tract_class.piece_s):
        checkpoint = Path(checkpoints, f"{frames.start}-{frames.stop}.safetensors") if checkpoints else None
        if checkpoint and checkpoint.exists():
            chunk_arrays = load_file(checkpoint)
        else:
            overlap = {name: values[frames.start : fitted_frame_count] for name, values in arrays.items()}
            chunk_arrays = fit_chunk(frames, overlap)
            if checkpoint and frames.stop < frame_count:
                write_file(checkpoint, save(chunk_arrays))
        for name, values in chunk_arrays.items():
            if name not in arrays:
                arrays[name] = np.empty((frame_count, *values.shape[1:]), np.float32)
            arrays[name][frames] = values
        fitted_frame_count = frames.stop
        progress(min(fitted_frame_count / frames_per_s, audio.duration_s))

    loss = float(arrays.pop("loss").mean())
    for name in ("voice_rms", "noise_rms"):  # restore the recording's original level
        arrays[name] *= recording.scale
    samples = resample_audio(render_audio(arrays, recording.clock, seed), clock.rate_hz).samples
    resynthesis = Audio(samples[: round(audio.duration_s * clock.rate_hz)], clock.rate_hz)
    return Inversion(resynthesis, arrays, recording.clock, seed, loss)


def split_into_chunks(rms: NDArray[np.float32], frames_per_s: float, piece_s: float) -> Iterator[slice]:
    """Yield frame ranges of about equal length that overlap by `CHUNK_OVERLAP_S` where `rms` is low."""
    overlap = round(CHUNK_OVERLAP_S * frames_per_s)
    max_length = max(round(piece_s * frames_per_s), 4 * overlap)
    overlap_levels = np.convolve(rms, np.ones(overlap), "valid")
    start = 0
    while (remaining_length := len(rms) - start) > max_length:
        chunk_count = ceil((remaining_length - overlap) / (max_length - overlap))
        stride = (remaining_length - overlap) // chunk_count
        min_start, max_start = start + 3 * stride // 4, start + min(5 * stride // 4, max_length - overlap)
        next_start = min_start + int(overlap_levels[min_start : max_start + 1].argmin())
        yield slice(start, next_start + overlap)
        start = next_start
    yield slice(start, len(rms))


class SourceParameters(nn.Module):
    """The trainable controls of the source. The measured pitch is fixed.

    The tensor arguments are (frames,). The voice and noise levels are fitted as multiples of `rms`.
    """

    def __init__(self, pitch_hz: Tensor, is_voiced: Tensor, rms: Tensor, frames_per_s: float) -> None:
        super().__init__()
        margin = round(VOICING_MARGIN_S * frames_per_s)
        is_near_voicing = nn.functional.max_pool1d(is_voiced[None].float(), 2 * margin + 1, 1, margin)[0]
        voice_gain = torch.where(is_voiced, 1.0, INITIAL_VOICE_IN_UNVOICED * is_near_voicing)
        noise_gain = torch.where(is_voiced, INITIAL_NOISE_IN_VOICED, 1.0)
        self.pitch_hz = nn.Buffer(pitch_hz)
        self.initial_rms = nn.Buffer(torch.stack([voice_gain * rms, noise_gain * rms]))
        self.bounds = nn.Buffer(torch.tensor([SOURCE_LOWER_BOUNDS, SOURCE_UPPER_BOUNDS])[..., None])
        self.velocity_weights = nn.Buffer(torch.tensor(SOURCE_VELOCITY_WEIGHTS))
        # The log gains of the voice and the noise, then the logits of the four bounded controls.
        self.controls = nn.Parameter(torch.zeros(len(SOURCE_VELOCITY_WEIGHTS), len(pitch_hz)))

    def forward(self) -> Source:
        voice_rms, noise_rms = self.initial_rms * self.controls[:2].exp()
        bounded_controls = torch.lerp(self.bounds[0], self.bounds[1], self.controls[2:].sigmoid())
        rd, resistance, airflow = bounded_controls[:3].exp()
        return Source(self.pitch_hz, voice_rms, noise_rms, rd, resistance, airflow, bounded_controls[3])

    def compute_penalty(self) -> Tensor:
        """Compute the penalties on noise in voiced frames, on velocity, and on leaving the initial values."""
        is_voiced = self.initial_rms[0] > self.initial_rms[1]
        excess_noise = (self.controls[1] - self.controls[0]).relu().square() * is_voiced
        squared_velocity = self.controls.diff().square().mean(1)
        squared_deviation = self.controls.square().mean(1)
        return (
            VOICED_NOISE_WEIGHT * excess_noise.mean()
            + self.velocity_weights @ squared_velocity
            + SOURCE_DEVIATION_WEIGHT * squared_deviation.sum()
        )


class ChunkOptimiser:
    """The joint optimisation of a tract and a source on one chunk.

    Args:
        recording: The whole recording.
        frames: The chunk's range of frames.
        tract: A new tract for this chunk.
        overlap: The previous chunk's results on the overlapping frames. It is empty for the first chunk.
        device: The device on which to optimise.
    """

    def __init__(
        self,
        recording: MeasuredRecording,
        frames: slice,
        tract: Tract,
        overlap: FrameArrays,
        device: torch.device,
    ) -> None:
        clock, excitation = recording.clock, recording.excitation
        self.simulator, self.tract, self._overlap = Simulator(clock), tract.to(device), overlap
        pitch_hz, is_voiced, rms = (
            torch.from_numpy(values[frames]) for values in (*recording.pitch, recording.rms)
        )
        self.source_parameters = SourceParameters(pitch_hz, is_voiced, rms, clock.frames_per_s).to(device)

        start, stop = frames.start * clock.hop_size, frames.stop * clock.hop_size
        target_samples = torch.from_numpy(recording.samples[start:stop]).to(device)
        self._loss = LogMelLoss(target_samples, excitation.generate_impulses(start, stop).to(device), clock)
        self._excitation_spectra = compute_excitation_spectra(
            excitation, clock, frames.start, frames.stop - frames.start, device
        )
        source_group = {"params": [self.source_parameters.controls], "lr": SOURCE_LEARNING_RATE}
        self._adam = FunctionalAdam([*tract.parameter_groups(), source_group], ADAM_BETAS, fused=True)

    def run_steps(self, step_count: int) -> dict[str, NDArray[np.float32]]:
        """Optimise, and return the airway, the source, the pose and the chunk's `loss` on each frame."""
        for step in range(step_count):
            progress = (step + 0.5) / step_count
            decay = FINAL_LEARNING_RATE_SCALE + (1 - FINAL_LEARNING_RATE_SCALE) * cos(pi / 2 * progress) ** 2
            with torch.enable_grad():
                self.take_step(
                    use_waveform=progress > 1 - WAVEFORM_STEP_FRACTION,
                    learning_rate_scale=min(progress / WARM_UP_FRACTION, decay),
                )
        return self._collect_results()

    def take_step(self, *, use_waveform: bool, learning_rate_scale: float = 1.0) -> None:
        """Take one Adam step on the loss of the waveform, or else on that of the envelopes."""
        airway = self.tract()
        controls = self._compute_controls(airway)
        if use_waveform:
            loss = self._loss.evaluate_waveform(self.simulator(*controls, self._excitation_spectra))
        else:
            envelopes = self.simulator.compute_envelopes(*controls, self._loss.frequency_hz)
            loss = self._loss.evaluate_envelopes(*envelopes)
        total_loss = loss + self.tract.penalty(airway) + self.source_parameters.compute_penalty()
        self._adam.take_step(total_loss, learning_rate_scale)

    def _compute_controls(self, airway: Airway) -> tuple[Airway, Source]:
        """Return `airway` and the current source, both cross-faded from the previous chunk."""
        source, overlap = self.source_parameters(), self._overlap
        if not overlap:
            return airway, source
        area_cm2 = _cross_fade_overlap(airway.area_cm2.log(), np.log(overlap["area_cm2"])).exp()
        length_cm = _cross_fade_overlap(airway.length_cm, overlap["length_cm"])
        source_fields = [
            _cross_fade_overlap(values, overlap[name]) for name, values in source._asdict().items()
        ]
        return Airway(area_cm2, length_cm), Source(*source_fields)

    @torch.no_grad()
    def _collect_results(self) -> dict[str, NDArray[np.float32]]:
        airway, source = self._compute_controls(self.tract())
        loss = self._loss.evaluate_waveform(self.simulator(airway, source, self._excitation_spectra))
        results = airway._asdict() | source._asdict() | {"loss": loss.expand(len(source.rd))}
        for name, values in self.tract.pose().items():
            pose = torch.tensor(values, dtype=torch.float32)
            results[name] = _cross_fade_overlap(pose, self._overlap[name]) if self._overlap else pose
        return {name: values.numpy(force=True).copy() for name, values in results.items()}


def _cross_fade_overlap(values: Tensor, previous_values: NDArray[np.float32]) -> Tensor:
    """Cross-fade from `previous_values` into the first frames of `values`.

    Each chunk has zero weight near its own boundary, where its fit lacked context.
    """
    overlap = len(previous_values)
    weights = torch.linspace(-0.5, 1.5, overlap).clamp(0, 1).view(-1, *[1] * (values.ndim - 1))
    blend = torch.lerp(torch.tensor(previous_values).to(values), values[:overlap], weights.to(values))
    return torch.cat([blend, values[overlap:]])
