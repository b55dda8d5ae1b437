"""The fast engine's aeroacoustic model: the airways and the sound sources.

The fast engine's airways: a tree of lumped tube sections with soft walls (Maeda 1982), and its solver.

Topology. Two trees meet at the glottis: the vocal tract with its side branches, and the trachea. A section is
stored after its parent. Free air and the lungs are sections of effectively infinite volume.

Circuit. A section has a series branch from its parent (inertance, resistance and a pressure source) and a
node (compliance and a yielding wall). Inertances and compliances are stored divided by the time step. The
circuit elements are updated every few samples.

Solver. Each sample is one implicit time step. Seen from its parent, the subtree beyond a branch draws the
flow `admittance * parent pressure + free_flow`. Elimination from the leaves to the roots leaves the glottis,
the only element that changes at every sample, as the last unknown. Most sections directly follow their
parent, and pass their result on in a register instead of storing it.

Units are CGS (cm, g, s), so pressures are in dPa.

The fast engine's sound sources: the glottis and turbulence noise.

The glottis is the geometric model of Birkholz, Drechsel and Stone (2019): a lower and an upper pair of edges
oscillate at the prescribed fundamental frequency. Flutter and double pulsing are omitted, because gestures
use too little of them to matter.

Turbulence arises at three jets: through the glottis, past the tongue and between the lips. Each source is a
pressure dipole at the obstacle that the jet meets. Its amplitude grows with the cube of the jet's velocity
(Stevens 1998), and its low-pass spectrum depends on the obstacle.

Source parameters are updated once per block of `SAMPLES_PER_BLOCK` samples. Units are CGS (cm, g, s).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array
from babblelab.learner.engines.engine import PHARYNX_SECTION_COUNT, TUBE_SECTION_COUNT, TubeGeometry
from babblelab.learner.physics.constants import (
    AIR_DENSITY,
    CLOSED_AREA_CM2,
    EXTRAPOLATION_FACTOR,
    INVERSE_TIME_STEP,
    RADIATION_INERTANCE,
    RADIATION_RESISTANCE,
    SAMPLE_PERIOD_S,
    SOFT_WALL,
    SOUND_SPEED,
    TRACHEAL_WALL,
    WALL_STIFFNESS,
)
from babblelab.learner.physics.simd import (
    LANE_COUNT,
    Lanes,
    Record,
    Records,
    allocate_aligned_records,
    define_lane_fields,
    kernel,
)
from babblelab.learner.physics.viscosity import compute_viscous_resistance
from babblelab.learner.speakers.speaker import FixedAnatomy

SECTION_FIELDS = [
    # Used at every sample. `flow` enters from the parent; `mid_pressure` is the solved mid-sample value.
    *define_lane_fields("pressure", "flow", "wall_flow", "inflow", "free_flow"),
    *define_lane_fields("source", "source_slope", "noise"),
    *define_lane_fields("inertance", "compliance", "admittance", "impedance", "wall_mobility"),
    *define_lane_fields("wall_spring_pressure", "mid_pressure"),
    # Used when the circuit elements are updated.
    *define_lane_fields("area", "area_fourth_root", "length", "resistance"),
    *define_lane_fields("downstream_inertance", "downstream_resistance", "wall_displacement"),
    *[(name, "f4") for name in ("wall_mass", "wall_damping", "cavity_volume", "node_position")],
    *[(name, "u2") for name in ("parent", "kind", "is_junction")],
]
# Kinds of section. An opening is followed by the two parallel halves of its radiation load.
TUBE, CAVITY, OPENING, RADIATION_RESISTOR, RADIATION_INDUCTOR = range(5)

TRACHEA_SECTION_COUNT, TRACHEA_AREA_CM2 = 7, 2.5
FOSSA_RELATIVE_AREAS = (1.75, 1.25, 0.75, 0.25)  # the piriform fossa's areas divided by their mean
VELUM_SECTION_COUNT = 4  # the first nasal sections, which widen from the velopharyngeal port
NOSE_AREAS_CM2 = (
    *[4.24] * VELUM_SECTION_COUNT,
    *(4.24, 3.26, 3.04, 3.04, 2.72, 2.5, 2.39, 2.39, 1.85, 0.76, 1.41, 1.74, 1.3, 1.74, 0.76),
)
# For each paranasal sinus: the nasal section that it opens into, its neck's area and length, and its volume.
SINUSES = ((8, 0.185, 0.3, 11.3), (9, 0.185, 0.3, 6.8), (11, 0.145, 0.45, 33.0), (12, 0.11, 1.0, 6.2))
INFINITE_VOLUME_CM3 = 1e12
COMPLIANCE_PER_CM3 = INVERSE_TIME_STEP / (AIR_DENSITY * SOUND_SPEED**2)

# Index of the first section of each part.
GLOTTIS_INDEX = 0  # the parent of the roots of both trees
PHARYNX_INDEX = 1  # the vocal tract's sections are consecutive from here
FOSSA_JUNCTION_INDEX = PHARYNX_INDEX + 3
LIPS_INDEX = PHARYNX_INDEX + TUBE_SECTION_COUNT
TRACHEA_INDEX = LIPS_INDEX + 3
LUNGS_INDEX = TRACHEA_INDEX + TRACHEA_SECTION_COUNT
NOSE_INDEX = LUNGS_INDEX + 1 + len(FOSSA_RELATIVE_AREAS)
NOSTRILS_INDEX = NOSE_INDEX + len(NOSE_AREAS_CM2)

SAMPLES_PER_BLOCK = 20
BLOCK_PERIOD_S = SAMPLES_PER_BLOCK / SYNTHESIS_RATE_HZ


class _AirwaySection(NamedTuple):
    parent: int
    kind: int
    area_cm2: float
    length_cm: float
    cavity_volume_cm3: float = 0
    wall: tuple[float, float] = SOFT_WALL


def build_airways(anatomy: FixedAnatomy, include_nose: bool) -> Records:
    """Build the tree of sections at rest, as records of `SECTION_FIELDS`.

    Args:
        anatomy: The dimensions of the trachea, the piriform fossa and the nasal cavity.
        include_nose: Whether to model the nasal cavity. If the velum stays closed, omitting it saves a third
            of the computation.
    """
    rows = [_AirwaySection(GLOTTIS_INDEX, TUBE, 1, 1)]

    def append_tube(
        parent: int, areas_cm2: tuple[float, ...], length_cm: float, wall: tuple[float, float] = SOFT_WALL
    ) -> None:
        for area_cm2 in areas_cm2:
            rows.append(_AirwaySection(parent, TUBE, area_cm2, length_cm, wall=wall))
            parent = len(rows) - 1

    def append_opening() -> None:
        opening_index = len(rows)
        rows.append(_AirwaySection(opening_index - 1, OPENING, 1, 0))
        for kind in (RADIATION_RESISTOR, RADIATION_INDUCTOR):
            rows.append(_AirwaySection(opening_index, kind, 1, 0, INFINITE_VOLUME_CM3))

    append_tube(GLOTTIS_INDEX, (1.0,) * TUBE_SECTION_COUNT, 0.4)
    append_opening()
    trachea_areas_cm2 = (TRACHEA_AREA_CM2,) * TRACHEA_SECTION_COUNT
    trachea_section_cm = anatomy.trachea_length_cm / TRACHEA_SECTION_COUNT
    append_tube(GLOTTIS_INDEX, trachea_areas_cm2, trachea_section_cm, TRACHEAL_WALL)
    rows.append(_AirwaySection(len(rows) - 1, CAVITY, TRACHEA_AREA_CM2, 0, INFINITE_VOLUME_CM3))
    fossa_areas_cm2 = tuple(
        ratio * anatomy.fossa_volume_cm3 / anatomy.fossa_length_cm for ratio in FOSSA_RELATIVE_AREAS
    )
    append_tube(FOSSA_JUNCTION_INDEX, fossa_areas_cm2, anatomy.fossa_length_cm / len(fossa_areas_cm2))
    if include_nose:
        port_index = PHARYNX_INDEX + PHARYNX_SECTION_COUNT - 1
        append_tube(port_index, NOSE_AREAS_CM2, anatomy.nose_length_cm / len(NOSE_AREAS_CM2))
        append_opening()
        rows.extend(
            _AirwaySection(NOSE_INDEX + offset, CAVITY, neck_area_cm2, neck_length_cm, volume_cm3)
            for offset, neck_area_cm2, neck_length_cm, volume_cm3 in SINUSES
        )

    sections = allocate_aligned_records(len(rows), SECTION_FIELDS)
    parents, kinds, areas, lengths, volumes, walls = (np.array(column) for column in zip(*rows, strict=True))
    sections["parent"], sections["kind"], sections["cavity_volume"] = parents, kinds, volumes
    sections["area"], sections["length"] = areas[:, None], lengths[:, None]
    sections["wall_mass"] = walls[:, 0]
    sections["wall_damping"] = np.exp(-SAMPLE_PERIOD_S * walls[:, 1] / walls[:, 0])
    # A node is at its section's midpoint, except at the far end where the fossa or the nose branches off.
    sections["node_position"] = 0.5
    sections["node_position"][[FOSSA_JUNCTION_INDEX, *parents[NOSE_INDEX : NOSE_INDEX + 1]]] = 1
    sections["is_junction"] = np.bincount(parents, minlength=len(rows)) > 1
    return sections


@kernel
def _update_tube(section: Record, parent: Record, sample_count: int) -> None:
    """Update a tube's elements. Its branch joins the parent's node to its own, so it spans part of both."""
    area, length, node_position = section.area, section.length, section.node_position
    inertance = AIR_DENSITY * INVERSE_TIME_STEP * length / area
    resistance = compute_viscous_resistance(area, length)
    section.inertance = parent.downstream_inertance + node_position * inertance
    section.resistance = parent.downstream_resistance + node_position * resistance
    section.downstream_inertance, section.downstream_resistance = (
        (1 - node_position) * inertance,
        (1 - node_position) * resistance,
    )
    section.compliance = COMPLIANCE_PER_CM3 * area * length

    surface = 2 * np.sqrt(np.pi * area) * length
    section.wall_mobility = SAMPLE_PERIOD_S / section.wall_mass * surface
    section.wall_displacement += sample_count * SAMPLE_PERIOD_S * section.wall_flow
    section.wall_spring_pressure = (
        WALL_STIFFNESS * section.wall_displacement / (surface * min(max(area, 0.01), 1))
    )


@kernel
def _update_termination(section: Record, parent: Record) -> None:
    """Update the elements of a cavity behind a neck, an opening, or one half of a radiation load."""
    if section.kind != CAVITY:
        section.area = parent.area
    section.inertance = (
        parent.downstream_inertance + AIR_DENSITY * INVERSE_TIME_STEP * section.length / section.area
    )
    section.resistance = parent.downstream_resistance + compute_viscous_resistance(
        section.area, section.length
    )
    section.compliance = COMPLIANCE_PER_CM3 * section.cavity_volume
    if section.kind == RADIATION_INDUCTOR:
        section.inertance = RADIATION_INERTANCE / np.sqrt(section.area)
    if section.kind == RADIATION_RESISTOR:
        section.resistance = RADIATION_RESISTANCE / section.area


@kernel
def _add_bernoulli_loss(section: Record, parent: Record) -> None:
    """Add the unrecovered pressure drop into a constriction, linearised about the current flow."""
    squared_area, squared_parent_area = section.area * section.area, parent.area * parent.area
    resistance = (
        0.5
        * AIR_DENSITY
        * max(section.flow * (squared_parent_area - squared_area) / (squared_area * squared_parent_area), 0)
    )
    section.resistance += 2 * resistance
    section.source = resistance * section.flow


@kernel
def update_circuit(sections: Records, lung_pressure: Lanes, sample_count: int) -> None:
    """Update the circuit elements for the next `sample_count` samples.

    Each pressure drop is ramped to its new value over those samples, because a step would be audible as buzz.
    """
    for index in range(1, len(sections)):
        section, parent = sections[index], sections[sections[index].parent]
        previous_drop = section.resistance * section.flow - section.source
        section.source = 0
        if section.kind == TUBE:
            _update_tube(section, parent, sample_count)
        else:
            _update_termination(section, parent)
        if PHARYNX_INDEX < index < LIPS_INDEX:
            _add_bernoulli_loss(section, parent)
        if index == LUNGS_INDEX:
            section.source = -lung_pressure
        section.source_slope = (section.source + previous_drop - section.resistance * section.flow) * (
            1 / sample_count
        )


@kernel
def factorise_circuit(sections: Records) -> None:
    """Compute each branch's admittance and each node's impedance, including the subtree beyond it."""
    for index in range(len(sections)):
        section = sections[index]
        section.impedance = section.compliance  # holds an admittance until the children have been added
        section.inflow = section.compliance * section.pressure - section.wall_flow
    for index in range(len(sections) - 1, 0, -1):
        section = sections[index]
        node_admittance, branch_impedance = section.impedance, section.inertance + section.resistance
        section.admittance, section.impedance = (
            node_admittance / (1 + node_admittance * branch_impedance),
            1 / node_admittance,
        )
        sections[section.parent].impedance += section.admittance


@kernel
def eliminate_branches(sections: Records, remaining_sample_count: int) -> None:
    """Compute, from the leaves to the roots, the flow that each branch draws at zero parent pressure.

    `remaining_sample_count` is the number of samples after this one until the next `update_circuit`.
    """
    child_flow: Lanes = 0.0
    for index in range(len(sections) - 1, 0, -1):
        section = sections[index]
        driving_pressure = (
            section.inertance * section.flow + section.source - remaining_sample_count * section.source_slope
        )
        driving_pressure, section.noise = driving_pressure + section.noise, 0
        section.inflow -= child_flow
        child_flow = section.free_flow = section.admittance * (
            driving_pressure - section.impedance * section.inflow
        )
        if section.parent != index - 1:
            sections[section.parent].inflow -= child_flow
            child_flow = 0.0


@kernel
def back_substitute_pressures(sections: Records) -> None:
    """Solve pressures and flows from the roots to the leaves. The roots' `free_flow` is the glottal flow."""
    mid_pressure: Lanes = 0.0
    for index in range(1, len(sections)):
        section = sections[index]
        if section.parent != index - 1:
            mid_pressure = sections[section.parent].mid_pressure
        mid_flow = section.admittance * mid_pressure + section.free_flow
        mid_pressure = section.impedance * (mid_flow + section.inflow)
        if section.is_junction:
            section.mid_pressure = mid_pressure
        section.flow += EXTRAPOLATION_FACTOR * (mid_flow - section.flow)
        section.pressure += EXTRAPOLATION_FACTOR * (mid_pressure - section.pressure)
        wall_flow_change = section.wall_mobility * (section.pressure - section.wall_spring_pressure)
        section.wall_flow = section.wall_damping * (section.wall_flow + wall_flow_change)
        section.inflow = section.compliance * section.pressure - section.wall_flow


def prewarp_cutoff(cutoff_hz: Lanes, period_s: float) -> Lanes:
    """Compute the `coefficient` of `apply_lowpass` for a filter that runs once every `period_s`."""
    return np.tan(np.pi * cutoff_hz * period_s)


@kernel
def apply_lowpass(
    value: Lanes, band_state: Lanes, low_state: Lanes, coefficient: Lanes, damping: float
) -> tuple[Lanes, Lanes, Lanes]:
    """Filter one `value` with a second-order state-variable low-pass, which is stable as its cutoff changes.

    `damping` is 1 / Q. Returns the output, the new `band_state` and the new `low_state`.
    """
    band_output = (band_state + coefficient * (value - low_state)) * (
        1 / (1 + coefficient * (coefficient + damping))
    )
    output = low_state + coefficient * band_output
    return output, 2 * band_output - band_state, 2 * output - low_state


@kernel
def interpolate_linear(start: Lanes, end: Lanes, weight: float) -> Lanes:
    return start + weight * (end - start)


# The glottis

FOLD_ANATOMY_NAMES = ("fold_length_cm", "fold_thickness_cm", "fold_rest_hz")
GLOTTIS_FIELDS = [
    *define_lane_fields(*FOLD_ANATOMY_NAMES),
    # `phase` and `phase_lag` are in cycles.
    *define_lane_fields("phase", "f0_hz", "phase_lag", "skewness", "lower_rest_cm", "upper_rest_cm"),
    *define_lane_fields("chink_area", "length", "half_thickness", "amplitude", "upper_area", "flow"),
    *define_lane_fields("band_state_1", "low_state_1", "band_state_2", "low_state_2"),
]
AMPLITUDE_CM_PER_ROOT_DPA = 0.0011  # of transglottal pressure (after Titze 1989)
# Two stages of a fourth-order Chebyshev low-pass at 25 Hz, which smooths the supraglottal pressure.
PRESSURE_COEFFICIENT_1, PRESSURE_DAMPING_1 = prewarp_cutoff(17.5, BLOCK_PERIOD_S), 1.67
PRESSURE_COEFFICIENT_2, PRESSURE_DAMPING_2 = prewarp_cutoff(23.9, BLOCK_PERIOD_S), 0.51
# Relative positions, from anterior to posterior, at which the glottal width is sampled.
EDGE_POSITIONS = tuple((index + 0.5) / 8 for index in range(8))
EDGE_MODE_SHAPE = tuple(float(np.sin(np.pi * position)) for position in EDGE_POSITIONS)


@kernel
def update_glottis_parameters(
    glottis: Record, start: Record, end: Record, weight: float, supraglottal_pressure: Lanes
) -> None:
    """Set the glottis for one block, interpolating by `weight` between the control states `start` and `end`.

    The vibration amplitude falls as `supraglottal_pressure` rises.
    """
    glottis.f0_hz = interpolate_linear(start.F0, end.F0, weight)
    glottis.skewness = interpolate_linear(start.PS, end.PS, weight)
    glottis.phase_lag = interpolate_linear(start.PL, end.PL, weight) / (2 * np.pi)
    glottis.lower_rest_cm = interpolate_linear(start.XB, end.XB, weight)
    glottis.upper_rest_cm = interpolate_linear(start.XT, end.XT, weight)
    glottis.chink_area = max(interpolate_linear(start.CA, end.CA, weight), CLOSED_AREA_CM2)
    stretch = np.sqrt(glottis.f0_hz / glottis.fold_rest_hz)
    glottis.length = glottis.fold_length_cm * stretch
    glottis.half_thickness = 0.5 * glottis.fold_thickness_cm / stretch

    smoothed_pressure, glottis.band_state_1, glottis.low_state_1 = apply_lowpass(
        supraglottal_pressure,
        glottis.band_state_1,
        glottis.low_state_1,
        PRESSURE_COEFFICIENT_1,
        PRESSURE_DAMPING_1,
    )
    smoothed_pressure, glottis.band_state_2, glottis.low_state_2 = apply_lowpass(
        smoothed_pressure,
        glottis.band_state_2,
        glottis.low_state_2,
        PRESSURE_COEFFICIENT_2,
        PRESSURE_DAMPING_2,
    )
    transglottal_pressure = max(interpolate_linear(start.PR, end.PR, weight) - smoothed_pressure, 0)
    glottis.amplitude = (
        AMPLITUDE_CM_PER_ROOT_DPA
        * np.sqrt(transglottal_pressure)
        / stretch
        * max(interpolate_linear(start.RA, end.RA, weight), 0)
    )


@kernel
def _compute_skewed_sine(phase: Lanes, skewness: Lanes) -> Lanes:
    """Compute sin(2 pi phase), warped so that the rising part takes (1 + skewness) / 2 of the period."""
    rise_fraction = 0.5 * (1 + skewness)
    phase_from_trough = phase + 0.5 * rise_fraction
    phase_from_trough -= np.floor(phase_from_trough)
    ramp = 2 * min(phase_from_trough / rise_fraction, (1 - phase_from_trough) / (1 - rise_fraction)) - 1
    return ramp * (1.5706268 + ramp * ramp * (-0.6432292 + ramp * ramp * 0.0726024))  # sin(ramp pi / 2)


@kernel
def _compute_edge_area(glottis: Record, rest_cm: Lanes, phase: Lanes) -> Lanes:
    """Compute the area between two edges that diverge posteriorly at rest and bow as they vibrate."""
    displacement = glottis.amplitude * _compute_skewed_sine(phase, glottis.skewness)
    half_width_sum: Lanes = 0.0
    for index in range(len(EDGE_POSITIONS)):
        half_width_sum += max(rest_cm * EDGE_POSITIONS[index] + displacement * EDGE_MODE_SHAPE[index], 0)
    return glottis.chink_area + glottis.length * half_width_sum * (2 / len(EDGE_POSITIONS))


@kernel
def solve_glottal_flow(glottis: Record, trachea: Record, pharynx: Record) -> None:
    """Advance one sample: find the flow that satisfies the two loads and the quadratic glottal loss."""
    lower_area = _compute_edge_area(glottis, glottis.lower_rest_cm, glottis.phase)
    upper_area = glottis.upper_area = _compute_edge_area(
        glottis, glottis.upper_rest_cm, glottis.phase - glottis.phase_lag
    )
    glottis.phase += glottis.f0_hz * SAMPLE_PERIOD_S
    glottis.phase -= np.floor(glottis.phase)

    half_thickness = glottis.half_thickness
    inertance = (
        AIR_DENSITY
        * INVERSE_TIME_STEP
        * half_thickness
        * (lower_area + upper_area)
        / (lower_area * upper_area)
    )
    resistance = compute_viscous_resistance(lower_area, half_thickness) + compute_viscous_resistance(
        upper_area, half_thickness
    )
    pharynx_load, trachea_load = 1 / pharynx.admittance, 1 / trachea.admittance
    linear_term = inertance + resistance + pharynx_load + trachea_load
    driving_pressure = (
        inertance * glottis.flow + pharynx_load * pharynx.free_flow - trachea_load * trachea.free_flow
    )
    min_area = min(lower_area, upper_area)
    kinetic_term = 2 * AIR_DENSITY * max(driving_pressure, 0) / (min_area * min_area)
    flow = 2 * driving_pressure / (linear_term + np.sqrt(linear_term * linear_term + kinetic_term))
    glottis.flow += EXTRAPOLATION_FACTOR * (flow - glottis.flow)
    pharynx.free_flow, trachea.free_flow = flow, -flow


# Turbulence

JET_COUNT = 3
GLOTTAL_JET, LINGUAL_JET, LABIAL_JET = range(JET_COUNT)
# A jet's parameters in one control state, and its running state.
JET_PARAMETER_FIELDS = [
    *define_lane_fields("gain", "coefficient"),
    ("constriction_index", "u1", (LANE_COUNT,)),
    ("obstacle_index", "u1", (LANE_COUNT,)),
]
JET_FIELDS = define_lane_fields(
    "area", "flow", "smoothed_flow", "root_amplitude", "band_state", "low_state", "noise"
)

MAX_INCISOR_DISTANCE_CM = 1.85  # a jet that starts further back hits the palate instead of the teeth
CONSTRICTION_TOLERANCE_CM2 = 0.2  # sections within this of the minimum area belong to the same constriction
FULL_NOISE_AREA_CM2, MAX_NOISE_AREA_CM2 = 0.15, 1.0  # noise tapers below the first, and ends at the second
FLOW_SMOOTHING = 1 - np.exp(-2 * np.pi * 400 * BLOCK_PERIOD_S)
NOISE_ATTACK = 1 - np.exp(-BLOCK_PERIOD_S / 0.003)  # a slow attack prevents frication as a closure forms
NOISE_RMS = 0.8 / np.sqrt(12)  # VocalTractLab splits a source between two sections, which loses a fifth
BUTTERWORTH_DAMPING = 2**0.5


def compute_jet_parameters(
    tubes: TubeGeometry, tongue_side_cm: Float32Array, aspiration_db: Float32Array
) -> Records:
    """Compute each jet's constriction, obstacle, gain and cutoff in each control state.

    Args:
        tubes: The geometry, with leading shape (states, lanes).
        tongue_side_cm: The control TS3 (states, lanes). Raised sides form a groove, which makes a sibilant.
        aspiration_db: The control AS (states, lanes).

    Returns:
        Records (states, jets) of `JET_PARAMETER_FIELDS`.
    """
    areas, behind_incisors_cm = tubes.area_cm2, tubes.behind_incisors_cm
    indices, is_tongue, is_lip = np.arange(TUBE_SECTION_COUNT), tubes.tongue_mask, tubes.lip_mask

    def take_section(values: Float32Array, index: NDArray[np.intp]) -> Float32Array:
        return np.take_along_axis(values, index[..., None], -1)[..., 0]

    tongue_index = np.where(is_tongue, areas, np.inf).argmin(-1)
    lip_index = np.where(is_lip, areas, np.inf).argmin(-1)
    tongue_area, lip_area = take_section(areas, tongue_index), take_section(areas, lip_index)
    is_wide = (areas >= tongue_area[..., None] + CONSTRICTION_TOLERANCE_CM2) | ~is_tongue
    is_last = indices == TUBE_SECTION_COUNT - 1
    outlet_index = (is_wide & (indices > tongue_index[..., None]) | is_last).argmax(-1)
    teeth_index = (behind_incisors_cm[..., :-1] > 0).sum(-1)
    hits_teeth = take_section(behind_incisors_cm, outlet_index) < MAX_INCISOR_DISTANCE_CM
    groove_depth = tongue_side_cm.clip(0, 1)
    incisor_area = take_section(areas, np.abs(behind_incisors_cm).argmin(-1))
    labiodental_weight = np.exp(-(incisor_area - 0.15).clip(0) / 0.1)
    has_labial_jet = is_lip[..., -1] & (~hits_teeth | (lip_area < tongue_area))

    parameters = allocate_aligned_records((len(areas), JET_COUNT), JET_PARAMETER_FIELDS)

    def set_jet(
        jet_index: int,
        constriction_index: NDArray[np.intp] | int,
        obstacle_index: NDArray[np.intp] | int,
        gain: ArrayLike,
        cutoff_hz: Float32Array | float,
    ) -> None:
        parameters["constriction_index"][:, jet_index] = PHARYNX_INDEX + constriction_index
        parameters["obstacle_index"][:, jet_index] = PHARYNX_INDEX + obstacle_index
        parameters["gain"][:, jet_index] = 1e-6 * NOISE_RMS * np.asarray(gain) * (1000 / cutoff_hz) ** 1.5
        parameters["coefficient"][:, jet_index] = prewarp_cutoff(cutoff_hz, SAMPLE_PERIOD_S)

    set_jet(GLOTTAL_JET, 0, 3, gain=10 ** (aspiration_db / 20), cutoff_hz=10_000)
    set_jet(
        LINGUAL_JET,
        tongue_index,
        np.where(hits_teeth, teeth_index, outlet_index),
        gain=np.where(hits_teeth, (0.8 + 0.2 * groove_depth) * (tongue_side_cm >= 0), 0.4),
        cutoff_hz=np.where(hits_teeth, 1500 + 3500 * groove_depth, 800),
    )
    set_jet(
        LABIAL_JET,
        lip_index,
        lip_index,
        gain=(0.5 + 1.5 * labiodental_weight) * has_labial_jet,
        cutoff_hz=500 + 7500 * labiodental_weight,
    )
    return parameters


@kernel
def read_constriction_state(jet: Record, parameters: Record, sections: Records) -> None:
    """Copy the constriction's area and flow to `jet`, lane by lane, because the section differs by lane."""
    for lane in range(LANE_COUNT):
        constriction = sections[parameters.constriction_index[lane]]
        jet.area[lane], jet.flow[lane] = constriction.area[lane], constriction.flow[lane]


@kernel
def update_noise_amplitude(jet: Record, parameters: Record) -> None:
    """Set the jet's noise amplitude for one block."""
    jet.smoothed_flow += FLOW_SMOOTHING * (jet.flow - jet.smoothed_flow)
    velocity = max(jet.smoothed_flow, 0) / jet.area
    taper = max(min(min(jet.area / FULL_NOISE_AREA_CM2, 1), 2 * (MAX_NOISE_AREA_CM2 - jet.area)), 0)
    target = np.sqrt(parameters.gain * taper * velocity * velocity * velocity * np.sqrt(jet.area))
    jet.root_amplitude = min(target, jet.root_amplitude + NOISE_ATTACK * (target - jet.root_amplitude))


@kernel
def compute_noise_sample(jet: Record, parameters: Record, white_noise: float) -> None:
    """Set `jet.noise` to the next sample of filtered and scaled `white_noise`."""
    noise, jet.band_state, jet.low_state = apply_lowpass(
        white_noise, jet.band_state, jet.low_state, parameters.coefficient, BUTTERWORTH_DAMPING
    )
    jet.noise = noise * jet.root_amplitude * jet.root_amplitude


@kernel
def inject_noise(jet: Record, parameters: Record, sections: Records) -> None:
    """Add the noise to the obstacle's branch, lane by lane. The next `eliminate_branches` consumes it."""
    for lane in range(LANE_COUNT):
        sections[parameters.obstacle_index[lane]].noise[lane] += jet.noise[lane]
