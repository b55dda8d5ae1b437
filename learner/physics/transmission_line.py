"""A differentiable frequency-domain transmission line: the transfer from glottis and turbulence to the lips.

Units are CGS (cm, g, s). The air, the walls and the radiation load are those of the fast engine.

The tube is a ladder network. A lossless section of impedance Z and length l has the chain matrix
[[cos kl, jZ sin kl], [j sin kl / Z, cos kl]], which is exactly a T network: jZ tan(kl/2) in series,
j sin(kl) / Z in shunt, and the series arm again. Losses are added to the arms, and adjacent series arms are
merged. Each ladder stage is then a series impedance with a noise source, followed by a shunt admittance. The
shunt of the last stage is the radiation load.

The chain matrices (Chen and Sitzmann, equation 2) are multiplied from the glottis onwards, and the product is
divided by its first element after each stage. The result is the Thévenin equivalent of everything upstream of
a node, which cannot overflow at a closure. The noise sources are independent, so their powers add and one
sweep handles all of them.

The ladder is solved in torch on any device, or by numba kernels on the CPU, with one frequency in each SIMD
lane. In the kernels, a complex number is a (real, imaginary) pair, and `d_x` is the conjugate of the gradient
of the loss with respect to `x`, so that the chain rule is a complex product.

Formants and peak gain of area functions, computed on the transmission line with the glottis closed.
"""

from math import pi, sqrt
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn.functional import pad, softplus

from babblelab.learner.physics.constants import (
    AIR_DENSITY,
    AIR_VISCOSITY,
    CLOSED_AREA_CM2,
    INVERSE_TIME_STEP,
    RADIATION_INERTANCE,
    RADIATION_RESISTANCE,
    SLIT_HALF_WIDTH_CM,
    SOFT_WALL,
    SOUND_SPEED,
    WALL_STIFFNESS,
)
from babblelab.learner.physics.simd import (
    LANE_COUNT,
    Lanes,
    Record,
    Records,
    allocate_aligned_records,
    cached_kernel,
    define_lane_fields,
    kernel,
    view_as_vectors,
)
from babblelab.learner.physics.viscosity import compute_poiseuille_resistance

# The piriform fossae open above the larynx. Below their resonance, near 5 kHz, they act as a compliance. Its
# volume per cm of tract length is tuned so that the formants match VocalTractLab's.
FOSSA_CM2 = 0.145
FOSSA_POSITION = 0.125  # from 0 at the glottis to 1 at the lips
CRITICAL_REYNOLDS_NUMBER = 1800.0
TURBULENCE_ONSET_SHARPNESS = 3.0
TURBULENCE_GAIN_DPA = 6.0  # per unit of (Re / critical Re)^2 - 1
ASPIRATION_CM3_PER_S = 0.03

# A node's Thévenin equivalent, and the voltage-divider gain of the stage that ends at the node.
NODE_FIELDS = define_lane_fields("impedance_real", "impedance_imag", "noise_power", "gain_real", "gain_imag")
# For each block of frequencies: functions of the section's phase, and the values passed from stage to stage.
BLOCK_FIELDS = define_lane_fields("tan", "sin", "real", "imag", "d_noise_power", "d_phase")

type ComplexLanes = tuple[Lanes, Lanes]

CLOSED_GLOTTIS_RESISTANCE = 1e6  # dPa s/cm3
BATCH_SIZE = 500
FORMANT_STEP_HZ, COARSE_FORMANT_STEP_HZ, MAX_FORMANT_HZ = 4.0, 32.0, 8192.0
MISSING_FORMANT_HZ = 8000
PEAK_GAIN_STEP_HZ, PEAK_GAIN_MAX_HZ = 64.0, 2048.0
# F1 to F3 as measured in VocalTractLab's audio, divided by those computed from its area functions.
VTL_FORMANT_RATIOS = (1.04, 1.02, 1.02)


class LadderElements(NamedTuple):
    """Element values, each (frames, sections + 1). The comments give the frequency-dependent factors."""

    inertance: Tensor  # j tan(kl/2)
    resistance: Tensor
    boundary_layer_resistance: Tensor  # the square root of the angular frequency
    noise_power: Tensor  # none; it is the power of a pressure source
    compliance: Tensor  # j sin(kl)
    wall_area: Tensor  # the wall's admittance
    radiation_conductance: Tensor
    radiation_susceptance: Tensor  # 1 / (j angular frequency)


class FrequencyTerms(NamedTuple):
    """The terms that depend only on frequency, each (bins,)."""

    half_wavenumber: Tensor
    sqrt_omega: Tensor
    inverse_omega: Tensor
    wall_conductance: Tensor
    wall_susceptance: Tensor


class TransferFunction(NamedTuple):
    """The pressure at the lips per unit of glottal flow, and the noise power there, each (frames, bins)."""

    real: Tensor
    imag: Tensor
    noise_power: Tensor

    @property
    def voice_power(self) -> Tensor:
        return self.real * self.real + self.imag * self.imag


def compute_transfer_function(
    area_cm2: Tensor,
    length_cm: Tensor,
    frequency_hz: Tensor,
    glottis_resistance: Tensor,
    airflow_cm3_per_s: Tensor,
    *,
    include_fossae: bool = True,
    force_torch: bool = False,
) -> TransferFunction:
    """Compute the transfer function of a tube on each frame.

    Args:
        area_cm2: The areas of equally long sections, from the glottis to the lips, (frames, sections).
        length_cm: The total length, (frames,). A section must be shorter than half the shortest wavelength,
            which is 0.79 cm at a sample rate of 44.1 kHz.
        frequency_hz: The frequencies to evaluate, (bins,).
        glottis_resistance: The resistance of the glottis in dPa s/cm3, (frames,).
        airflow_cm3_per_s: The steady flow that generates turbulence, (frames,).
        include_fossae: Whether the tube has the side branch of the piriform fossae.
        force_torch: Whether to use torch even for float32 on the CPU, where numba is the default.

    Returns:
        The transfer function, differentiable with respect to every tensor except `frequency_hz`.
    """
    elements = compute_ladder_elements(
        area_cm2, length_cm, glottis_resistance, airflow_cm3_per_s, include_fossae=include_fossae
    )
    terms = compute_frequency_terms(frequency_hz)
    section_cm, flow_to_pressure = length_cm / area_cm2.shape[1], glottis_resistance[:, None]
    if force_torch or not area_cm2.is_cpu or area_cm2.dtype != torch.float32:
        real, imag, noise_power = _solve_ladder_in_torch(elements, section_cm, terms)
    else:
        real, imag, noise_power = _NumbaLadder.apply(
            torch.stack(elements, -1), section_cm, torch.stack(terms)
        )
    return TransferFunction(real * flow_to_pressure, imag * flow_to_pressure, noise_power)


def compute_frequency_terms(frequency_hz: Tensor) -> FrequencyTerms:
    """Compute the frequency-dependent factors of the ladder elements. Frequencies are at least 1 Hz."""
    omega = 2 * pi * frequency_hz.clamp_min(1.0)
    wall_mass, wall_resistance = SOFT_WALL
    wall_admittance = 1 / (wall_resistance + 1j * (omega * wall_mass - WALL_STIFFNESS / omega))
    return FrequencyTerms(
        omega / (2 * SOUND_SPEED), omega.sqrt(), 1 / omega, wall_admittance.real, wall_admittance.imag
    )


def compute_turbulence_dpa(area_cm2: Tensor, airflow_cm3_per_s: Tensor) -> Tensor:
    """Compute the noise pressure, which grows with the squared Reynolds number above its critical value."""
    reynolds_squared = (2 * AIR_DENSITY / AIR_VISCOSITY * airflow_cm3_per_s) ** 2 / (pi * area_cm2)
    excess = reynolds_squared / CRITICAL_REYNOLDS_NUMBER**2 - 1
    return TURBULENCE_GAIN_DPA * softplus(excess, TURBULENCE_ONSET_SHARPNESS)


def compute_ladder_elements(
    area_cm2: Tensor,
    length_cm: Tensor,
    glottis_resistance: Tensor,
    airflow_cm3_per_s: Tensor,
    *,
    include_fossae: bool = True,
) -> LadderElements:
    """Compute the ladder's elements from the arguments that `compute_transfer_function` describes.

    The glottis is in series in the first stage. A section's turbulence source lies just downstream of it.
    """
    area, source_resistance = area_cm2.clamp_min(CLOSED_AREA_CM2), glottis_resistance[:, None]
    section_count, lip_area = area.shape[1], area[:, -1:]
    section_cm = length_cm[:, None] / section_count
    wall_area = 2 * sqrt(pi) * section_cm * area.sqrt()
    aspect_ratio = (area / (pi * SLIT_HALF_WIDTH_CM**2)).clamp_max(1)
    viscous_resistance = compute_poiseuille_resistance.py_func(area, section_cm, aspect_ratio)
    fossa_distance = (torch.arange(section_count).to(area) + 0.5 - FOSSA_POSITION * section_count).abs()
    fossa_area = include_fossae * FOSSA_CM2 * section_count * (1 - fossa_distance).clamp_min(0)
    aspiration_dpa = ASPIRATION_CM3_PER_S * source_resistance
    noise_dpa = torch.cat([aspiration_dpa, compute_turbulence_dpa(area, airflow_cm3_per_s[:, None])], 1)
    return LadderElements(
        inertance=_merge_series_arms(AIR_DENSITY * SOUND_SPEED / area),
        resistance=_merge_series_arms(0.5 * viscous_resistance) + pad(source_resistance, (0, section_count)),
        boundary_layer_resistance=_merge_series_arms(
            0.5 * sqrt(AIR_DENSITY * AIR_VISCOSITY / 2) * wall_area / area.square()
        ),
        noise_power=noise_dpa.square(),
        compliance=pad((area + fossa_area) / (AIR_DENSITY * SOUND_SPEED), (0, 1)),
        wall_area=pad(wall_area, (0, 1)),
        radiation_conductance=pad(lip_area / RADIATION_RESISTANCE, (section_count, 0)),
        radiation_susceptance=pad(
            lip_area.sqrt() * (INVERSE_TIME_STEP / RADIATION_INERTANCE), (section_count, 0)
        ),
    )


def _merge_series_arms(arms: Tensor) -> Tensor:
    return pad(arms, (1, 0)) + pad(arms, (0, 1))


def _solve_ladder_in_torch(
    elements: LadderElements, section_cm: Tensor, terms: FrequencyTerms
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the real and imaginary parts of the pressure transfer, and the noise power at the lips."""
    phase = section_cm[:, None] * terms.half_wavenumber
    tan, sin = phase.tan(), (2 * phase).sin()
    impedance = noise_power = torch.zeros_like(phase)
    transfer = torch.ones_like(phase)
    for stage in map(LadderElements._make, zip(*(values.T[..., None] for values in elements), strict=True)):
        resistance = stage.resistance + stage.boundary_layer_resistance * terms.sqrt_omega
        impedance = impedance + torch.complex(resistance, stage.inertance * tan)
        susceptance = (
            stage.compliance * sin
            + stage.wall_area * terms.wall_susceptance
            - stage.radiation_susceptance * terms.inverse_omega
        )
        conductance = stage.radiation_conductance + stage.wall_area * terms.wall_conductance
        gain = (1 + impedance * torch.complex(conductance, susceptance)).reciprocal()
        impedance, transfer = impedance * gain, transfer * gain
        noise_power = (noise_power + stage.noise_power) * (gain * gain.conj()).real
    return transfer.real, transfer.imag, noise_power


class _NumbaLadder(torch.autograd.Function):
    """The equivalent of `_solve_ladder_in_torch` for float32 on the CPU."""

    @staticmethod
    def forward(context: Any, elements: Tensor, section_cm: Tensor, terms: Tensor) -> tuple[Tensor, ...]:
        context.arguments, bin_count = _build_kernel_arguments(elements, section_cm, terms), terms.shape[1]
        outputs = torch.empty(len(elements), 3, bin_count + -bin_count % LANE_COUNT)
        _solve_frames(*context.arguments, _view_as_records(outputs, define_lane_fields("value")))
        return outputs[..., :bin_count].unbind(1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        d_outputs, stages = torch.stack(output_gradients, 1), context.arguments[0]
        if padding := -d_outputs.shape[2] % LANE_COUNT:
            d_outputs = pad(d_outputs, (0, padding))
        field_count = len(LadderElements._fields)
        d_elements, d_section_cm = torch.empty(*stages.shape, field_count), torch.zeros(len(stages))
        d_stage_lanes = torch.zeros(field_count, LANE_COUNT)
        _backpropagate_frames(
            *context.arguments,
            _view_as_records(d_outputs, define_lane_fields("value")),
            _view_as_records(d_stage_lanes.flatten(), define_lane_fields(*LadderElements._fields)),
            d_stage_lanes.numpy(),
            d_elements.numpy(),
            d_section_cm.numpy(),
        )
        return d_elements, d_section_cm, None


def _view_as_records(values: Tensor, fields: list[Any]) -> Records:
    """View the last axis of `values` as records, without copying a contiguous tensor."""
    return values.detach().contiguous().numpy().view(np.dtype(fields))


def _build_kernel_arguments(elements: Tensor, section_cm: Tensor, terms: Tensor) -> tuple[Any, ...]:
    """Build the first five arguments of `_solve_frames` and `_backpropagate_frames`."""
    padded_terms = pad(terms, (0, -terms.shape[1] % LANE_COUNT))
    terms_by_block = padded_terms.unflatten(1, (-1, LANE_COUNT)).transpose(0, 1).flatten()
    block_count = padded_terms.shape[1] // LANE_COUNT
    return (
        _view_as_records(elements, [(name, "f4") for name in LadderElements._fields])[..., 0],
        section_cm.detach().contiguous().numpy(),
        _view_as_records(terms_by_block, define_lane_fields(*FrequencyTerms._fields)),
        allocate_aligned_records(block_count, BLOCK_FIELDS),
        allocate_aligned_records((elements.shape[1] + 1, block_count), NODE_FIELDS),
    )


@kernel
def _multiply_complex(a: ComplexLanes, b: ComplexLanes) -> ComplexLanes:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@kernel
def _compute_shunt_admittance(stage: Record, term: Record, block: Record) -> ComplexLanes:
    susceptance = (
        stage.compliance * block.sin
        + stage.wall_area * term.wall_susceptance
        - stage.radiation_susceptance * term.inverse_omega
    )
    return stage.radiation_conductance + stage.wall_area * term.wall_conductance, susceptance


@kernel
def _run_forward_sweep(
    stages: Records, section_cm: float, terms: Records, blocks: Records, nodes: Records
) -> None:
    """Sweep one frame from the glottis to the lips, leaving the transfer in `blocks`. `nodes[0]` stays 0."""
    for index in range(len(blocks)):
        block, phase = blocks[index], terms[index].half_wavenumber * section_cm
        square = phase * phase  # for the Padé approximant of the tangent
        block.tan = phase * (945 + square * (square - 105)) / (945 + square * (15 * square - 420))
        block.sin = 2 * block.tan / (1 + block.tan * block.tan)
        block.real, block.imag = 1, 0
    for stage_index in range(len(stages)):
        stage = stages[stage_index]
        for index in range(len(blocks)):
            term, block = terms[index], blocks[index]
            upstream, node = nodes[stage_index, index], nodes[stage_index + 1, index]
            resistance = (
                upstream.impedance_real + stage.resistance + stage.boundary_layer_resistance * term.sqrt_omega
            )
            impedance = resistance, upstream.impedance_imag + stage.inertance * block.tan
            real, imag = _multiply_complex(impedance, _compute_shunt_admittance(stage, term, block))
            power_gain = 1 / ((1 + real) * (1 + real) + imag * imag)
            gain = node.gain_real, node.gain_imag = (1 + real) * power_gain, -imag * power_gain
            node.impedance_real, node.impedance_imag = _multiply_complex(impedance, gain)
            node.noise_power = (upstream.noise_power + stage.noise_power) * power_gain
            block.real, block.imag = _multiply_complex((block.real, block.imag), gain)


@kernel
def _backpropagate_stage(
    stage: Record, terms: Records, blocks: Records, nodes: Records, d_log_transfer: Records, d_stage: Record
) -> None:
    """Move the gradients of a node's impedance and noise, in `blocks`, one stage back; add to `d_stage`."""
    for index in range(len(blocks)):
        term, block, node = terms[index], blocks[index], nodes[index]
        gain, impedance = (node.gain_real, node.gain_imag), (node.impedance_real, node.impedance_imag)
        d_impedance = block.real, block.imag
        d_log_gain = (
            d_log_transfer[0, index].value + 2 * block.d_noise_power * node.noise_power,
            d_log_transfer[1, index].value,
        )
        direct_term = _multiply_complex(d_impedance, impedance)
        d_shunt = _multiply_complex(
            impedance, (-direct_term[0] - d_log_gain[0], -direct_term[1] - d_log_gain[1])
        )
        direct_term = _multiply_complex(d_impedance, gain)
        load_term = _multiply_complex(d_log_gain, _compute_shunt_admittance(stage, term, block))
        d_series = block.real, block.imag = _multiply_complex(
            gain, (direct_term[0] - load_term[0], direct_term[1] - load_term[1])
        )
        d_noise_power = block.d_noise_power = block.d_noise_power * (gain[0] * gain[0] + gain[1] * gain[1])
        secant_squared = 1 + block.tan * block.tan
        cosine = 1 - block.tan * block.sin
        block.d_phase -= (
            d_series[1] * stage.inertance * secant_squared + d_shunt[1] * stage.compliance * 2 * cosine
        )
        d_stage.inertance -= d_series[1] * block.tan
        d_stage.resistance += d_series[0]
        d_stage.boundary_layer_resistance += d_series[0] * term.sqrt_omega
        d_stage.noise_power += d_noise_power
        d_stage.compliance -= d_shunt[1] * block.sin
        d_stage.wall_area += d_shunt[0] * term.wall_conductance - d_shunt[1] * term.wall_susceptance
        d_stage.radiation_conductance += d_shunt[0]
        d_stage.radiation_susceptance += d_shunt[1] * term.inverse_omega


@kernel
def _sum_and_clear_lanes(lane_values: Any, totals: Any) -> None:
    """Sum `lane_values` (fields, lanes) into `totals` (fields,), and reset it to zero."""
    for field in range(len(totals)):
        total = np.float32(0)
        for lane in range(LANE_COUNT):
            total += lane_values[field, lane]
            lane_values[field, lane] = 0
        totals[field] = total


@cached_kernel
def _solve_frames(
    stages: Records, section_cm: Any, terms: Records, blocks: Records, nodes: Records, outputs: Any
) -> None:
    """Fill `outputs` (frames, 3, blocks) with the transfer's real and imaginary parts and the noise power."""
    simd_terms, simd_blocks, simd_nodes = (
        view_as_vectors(terms),
        view_as_vectors(blocks),
        view_as_vectors(nodes),
    )
    for frame in range(len(stages)):
        _run_forward_sweep(stages[frame], section_cm[frame], simd_terms, simd_blocks, simd_nodes)
        output = view_as_vectors(outputs[frame])
        for index in range(len(blocks)):
            output[0, index].value, output[1, index].value = simd_blocks[index].real, simd_blocks[index].imag
            output[2, index].value = simd_nodes[-1, index].noise_power


@cached_kernel
def _backpropagate_frames(
    stages: Records,
    section_cm: Any,
    terms: Records,
    blocks: Records,
    nodes: Records,
    d_outputs: Records,
    d_stage_record: Records,
    d_stage_lanes: Any,
    d_stages: Any,
    d_section_cm: Any,
) -> None:
    """Fill `d_stages`, add to `d_section_cm` and overwrite `d_outputs`.

    Each frame's forward sweep is recomputed, which keeps its nodes in the CPU cache. `d_stage_record` is one
    zeroed record with a stage's fields, and `d_stage_lanes` views the same memory as (fields, lanes).
    """
    simd_terms, simd_blocks, simd_nodes = (
        view_as_vectors(terms),
        view_as_vectors(blocks),
        view_as_vectors(nodes),
    )
    for frame in range(len(stages)):
        _run_forward_sweep(stages[frame], section_cm[frame], simd_terms, simd_blocks, simd_nodes)
        d_output = view_as_vectors(d_outputs[frame])
        for index in range(len(blocks)):
            block, d_transfer = simd_blocks[index], (d_output[0, index].value, -d_output[1, index].value)
            # From here on, the first two rows are the gradient with respect to the log of the transfer.
            d_output[0, index].value, d_output[1, index].value = _multiply_complex(
                d_transfer, (block.real, block.imag)
            )
            block.real, block.imag, block.d_noise_power, block.d_phase = 0, 0, d_output[2, index].value, 0
        for stage_index in range(stages.shape[1] - 1, -1, -1):
            _backpropagate_stage(
                stages[frame, stage_index],
                simd_terms,
                simd_blocks,
                simd_nodes[stage_index + 1],
                d_output,
                view_as_vectors(d_stage_record)[0],
            )
            _sum_and_clear_lanes(d_stage_lanes, d_stages[frame, stage_index])
        for index in range(len(blocks)):
            for lane in range(LANE_COUNT):
                d_section_cm[frame] += blocks[index].d_phase[lane] * terms[index].half_wavenumber[lane]


class SectionedTube(Protocol):
    """Area functions whose sections may differ in length. Both arrays are (batch, sections)."""

    @property
    def area_cm2(self) -> NDArray[np.float32]: ...

    @property
    def length_cm(self) -> NDArray[np.float32]: ...


def compute_formants_hz(
    area_cm2: ArrayLike,
    length_cm: ArrayLike,
    formant_count: int = 3,
    *,
    include_fossae: bool = True,
    step_hz: float = FORMANT_STEP_HZ,
) -> NDArray[np.float64]:
    """Compute the formants of tubes with equally long sections.

    A resonance is located where the phase of the flow at the lips crosses an odd multiple of 90 degrees. This
    separates two formants even when their peaks have merged.

    Args:
        area_cm2: The area functions, (..., sections).
        length_cm: The total length of each tube, (...).
        formant_count: The number of formants to find.
        include_fossae: Whether the tubes have the side branch of the piriform fossae.
        step_hz: The spacing of the frequencies between which the phase is interpolated.

    Returns:
        The frequencies, (..., formant_count), with NaN for a formant above `MAX_FORMANT_HZ`.
    """
    areas = torch.tensor(np.asarray(area_cm2, np.float32))
    lengths = torch.tensor(np.asarray(length_cm, np.float32)).expand(areas.shape[:-1]).flatten()
    frequency_hz = torch.arange(step_hz, MAX_FORMANT_HZ + 1, step_hz)
    resonance_lags = np.pi * np.arange(formant_count)  # of the pressure, which leads the flow by 90 degrees
    batches = zip(areas.reshape(len(lengths), -1).split(BATCH_SIZE), lengths.split(BATCH_SIZE), strict=True)
    formants_hz = []
    for batch_areas, batch_lengths in batches:
        resistance, airflow = _create_closed_glottis(batch_lengths)
        transfer = compute_transfer_function(
            batch_areas, batch_lengths, frequency_hz, resistance, airflow, include_fossae=include_fossae
        )
        phase_lags = np.maximum.accumulate(-np.unwrap(torch.atan2(transfer.imag, transfer.real).numpy()), 1)
        formants_hz += [
            np.interp(resonance_lags, phase_lag, frequency_hz.numpy(), right=np.nan)
            for phase_lag in phase_lags
        ]
    return np.reshape(formants_hz, (*areas.shape[:-1], formant_count))


def predict_vtl_formants_hz(tubes: SectionedTube) -> NDArray[np.float32]:
    """Predict F1 to F3, (batch, 3), of the audio that VocalTractLab would synthesise from `tubes`."""
    formants_hz = compute_formants_hz(*_equalise_sections(tubes), step_hz=COARSE_FORMANT_STEP_HZ)
    return np.nan_to_num(VTL_FORMANT_RATIOS * formants_hz, nan=MISSING_FORMANT_HZ).astype(np.float32)


def compute_peak_gain(tubes: SectionedTube) -> NDArray[np.float32]:
    """Compute the peak, (batch,), of the volume-velocity transfer function from the glottis to the lips."""
    area_cm2, length_cm = map(torch.tensor, _equalise_sections(tubes))
    frequency_hz = torch.arange(PEAK_GAIN_STEP_HZ, PEAK_GAIN_MAX_HZ + 1, PEAK_GAIN_STEP_HZ)
    resistance, airflow = _create_closed_glottis(length_cm)
    transfer = compute_transfer_function(area_cm2, length_cm, frequency_hz, resistance, airflow)
    # The radiation admittance converts the pressure at the lips to a flow.
    elements = compute_ladder_elements(area_cm2, length_cm, resistance, airflow)
    radiation_admittance = torch.hypot(
        elements.radiation_conductance[:, -1:],
        elements.radiation_susceptance[:, -1:] * compute_frequency_terms(frequency_hz).inverse_omega,
    )
    return (transfer.voice_power.sqrt() * radiation_admittance).amax(-1).numpy()


def resample_sections(area_cm2: ArrayLike, section_cm: ArrayLike, section_count: int) -> NDArray[np.float64]:
    """Resample areas (..., sections) to equally long sections, preserving volume divided by inertance."""
    areas, lengths = np.broadcast_arrays(area_cm2, section_cm)
    old_edges = np.append(0, lengths.cumsum(dtype=float))  # of all the tubes, concatenated
    tube_edges = old_edges[:: areas.shape[-1]]
    new_edges = np.linspace(tube_edges[:-1], tube_edges[1:], section_count + 1).T
    new_edges = new_edges.reshape(*areas.shape[:-1], -1)
    volume, inertance = (
        np.diff(np.interp(new_edges, old_edges, np.append(0, (integrand * lengths).cumsum(dtype=float))))
        for integrand in (areas, 1 / areas)
    )
    return np.sqrt(volume / inertance)


def _equalise_sections(tubes: SectionedTube) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the areas of as many equally long sections, and the total length."""
    area_cm2 = resample_sections(tubes.area_cm2, tubes.length_cm, tubes.area_cm2.shape[-1])
    return area_cm2.astype(np.float32), tubes.length_cm.sum(-1)


def _create_closed_glottis(length_cm: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the resistance and the airflow of a closed glottis, in the shape of `length_cm`."""
    return torch.full_like(length_cm, CLOSED_GLOTTIS_RESISTANCE), torch.zeros_like(length_cm)
