"""The fast engine: a batched approximation of VocalTractLab, with learned geometry and the same physics.

`geometry` predicts the tube sections. This module runs the time-domain simulation, in which the glottis and
the turbulence of `sources` drive the tree of sections in `airways`, and computes the radiated sound.
`LANE_COUNT` candidates are simulated at once, one in each SIMD lane. Units are CGS (cm, g, s).
"""

import numpy as np
import torch
from numpy.typing import NDArray

from babblelab.learner.controls import GLOTTIS_CONTROLS, SAMPLES_PER_STATE, TRACT_CONTROLS, Float32Array
from babblelab.learner.engines import aeroacoustics
from babblelab.learner.engines.aeroacoustics import (
    LIPS_INDEX,
    NOSE_INDEX,
    NOSTRILS_INDEX,
    PHARYNX_INDEX,
    SAMPLES_PER_BLOCK,
    TRACHEA_INDEX,
    VELUM_SECTION_COUNT,
    apply_lowpass,
    interpolate_linear,
    prewarp_cutoff,
)
from babblelab.learner.engines.engine import TUBE_SECTION_COUNT, TubeGeometry
from babblelab.learner.engines.geometry import GeometryNetwork
from babblelab.learner.physics.constants import CLOSED_AREA_CM2, SAMPLE_PERIOD_S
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
from babblelab.learner.speakers.speaker import FixedAnatomy, Speaker

BLOCKS_PER_STATE = SAMPLES_PER_STATE // SAMPLES_PER_BLOCK
NASOPHARYNX_AREA_CM2 = aeroacoustics.NOSE_AREAS_CM2[VELUM_SECTION_COUNT]
# The maximum change per sample in the fourth root of an area. A faster closure would click.
MAX_CLOSING_RATE, MAX_OPENING_RATE = 0.001, 0.002
# The circuit is updated once per block, and more often while a constriction in this range of areas opens or
# closes. There the updates are audible, unless their rate exceeds the highest frequency of the feedback.
TRANSITION_AREAS_CM2 = (1e-3, 0.2)
TRANSITION_UPDATE_INTERVAL = 5  # samples

RADIATION_FIELDS = define_lane_fields(
    "pressure", "flow", "band_state_1", "low_state_1", "band_state_2", "low_state_2"
)
# Radiation through the skin carries the voice bar of a stop. It has two resonances, as in VocalTractLab.
SKIN_COEFFICIENT_1, SKIN_DAMPING_1 = prewarp_cutoff(42.2, SAMPLE_PERIOD_S), 0.986
SKIN_COEFFICIENT_2, SKIN_DAMPING_2 = prewarp_cutoff(180.8, SAMPLE_PERIOD_S), 0.276
SKIN_GAIN = 1.96e-4 / SAMPLE_PERIOD_S
OUTPUT_GAIN = 1e-7 / SAMPLE_PERIOD_S


class FastEngine:
    """The `Engine` that the search uses by default.

    Args:
        speaker: Supplies the fixed anatomy.
        geometry: A network trained for `speaker`.
        rng: Supplies new turbulence noise for each batch, so that a search cannot overfit one noise sample.
    """

    def __init__(self, speaker: Speaker, geometry: GeometryNetwork, rng: np.random.Generator) -> None:
        self._anatomy = speaker.anatomy
        self._geometry = geometry
        self._rng = rng

    def compute_tubes(self, tract: Float32Array) -> TubeGeometry:
        """Predict the tube geometry of each shape in `tract` (..., tract controls)."""
        root_area, *other_fields = self._geometry(torch.from_numpy(tract))
        area_cm2 = root_area.clamp_min_(CLOSED_AREA_CM2**0.5).square_()
        return TubeGeometry(area_cm2.numpy(), *(field.numpy() for field in other_fields))

    def synthesise_waveforms(self, tract: Float32Array, glottis: Float32Array) -> Float32Array:
        """Synthesise waveforms (candidates, samples) from controls (candidates, states, controls)."""
        return simulate_acoustics(self._anatomy, self.compute_tubes(tract), tract, glottis, self._rng)


def simulate_acoustics(
    anatomy: FixedAnatomy,
    tubes: TubeGeometry,
    tract: Float32Array,
    glottis: Float32Array,
    rng: np.random.Generator,
) -> Float32Array:
    """Simulate a batch of candidates whose tube geometry is given.

    Args:
        anatomy: The dimensions that no control changes.
        tubes: The geometry, with leading shape (candidates, states).
        tract: Tract states (candidates, states, tract controls). Only VO and TS3 are read.
        glottis: Glottis states (candidates, states, glottis controls).
        rng: Supplies the turbulence noise, which is the same for all candidates.

    Returns:
        Waveforms (candidates, samples).
    """
    candidate_count, state_count, _ = tract.shape
    sample_count = (state_count - 1) * SAMPLES_PER_STATE
    white_noise = rng.standard_normal((sample_count, aeroacoustics.JET_COUNT), np.float32)
    waveforms = np.empty((candidate_count, sample_count), np.float32)
    for start in range(0, candidate_count, LANE_COUNT):
        # Unused lanes repeat the last candidate.
        indices = np.arange(start, start + LANE_COUNT).clip(max=candidate_count - 1)
        samples = _simulate_lanes(
            anatomy,
            tubes[indices].map_arrays(lambda array: array.swapaxes(0, 1)),
            tract[indices].swapaxes(0, 1),
            glottis[indices].swapaxes(0, 1),
            white_noise,
        )
        waveforms[start : start + LANE_COUNT] = samples.T[: candidate_count - start]
    return waveforms


def _simulate_lanes(
    anatomy: FixedAnatomy,
    tubes: TubeGeometry,
    tract: Float32Array,
    glottis: Float32Array,
    white_noise: Float32Array,
) -> Float32Array:
    """Compute the waveforms (samples, lanes) of inputs with leading shape (states, lanes)."""
    control_names = (*GLOTTIS_CONTROLS, "VO")
    controls = allocate_aligned_records(len(tract), define_lane_fields(*control_names))
    for name, values in zip(control_names, (*glottis.T, tract.T[TRACT_CONTROLS.index("VO")]), strict=True):
        controls[name] = values.T
    shapes = allocate_aligned_records((len(tract), TUBE_SECTION_COUNT), define_lane_fields("area", "length"))
    shapes["area"], shapes["length"] = tubes.area_cm2.swapaxes(1, 2), tubes.length_cm.swapaxes(1, 2)
    tongue_side_cm = tract[..., TRACT_CONTROLS.index("TS3")]
    jet_parameters = aeroacoustics.compute_jet_parameters(tubes, tongue_side_cm, controls["AS"])

    sections = aeroacoustics.build_airways(anatomy, include_nose=bool((controls["VO"] > 0).any()))
    sections["area_fourth_root"][PHARYNX_INDEX:LIPS_INDEX] = shapes["area"][0] ** 0.25
    sections["area"][PHARYNX_INDEX:LIPS_INDEX] = shapes["area"][0]
    jets = allocate_aligned_records(aeroacoustics.JET_COUNT, aeroacoustics.JET_FIELDS)
    glottis_state = allocate_aligned_records(1, aeroacoustics.GLOTTIS_FIELDS)
    for name in aeroacoustics.FOLD_ANATOMY_NAMES:
        glottis_state[name] = getattr(anatomy, name)
    output = allocate_aligned_records(len(white_noise), define_lane_fields("value"))
    _run_simulation(
        (sections, jets, glottis_state, allocate_aligned_records(1, RADIATION_FIELDS)),
        (jet_parameters, shapes, controls),
        white_noise,
        _find_transitions(shapes["area"]),
        output,
    )
    return output["value"]


def _find_transitions(areas_cm2: Float32Array) -> NDArray[np.bool_]:
    """Mark the intervals between states in which a constriction opens or closes in any lane.

    `areas_cm2` is (states, sections, lanes), and the result is (states - 1,).
    """
    min_areas = areas_cm2.min(1)
    larger_areas = np.maximum(min_areas[1:], min_areas[:-1])
    smaller_areas = np.minimum(min_areas[1:], min_areas[:-1])
    is_in_range = (larger_areas > TRANSITION_AREAS_CM2[0]) & (smaller_areas < TRANSITION_AREAS_CM2[1])
    return (is_in_range & (larger_areas > 1.05 * smaller_areas)).any(-1)


@kernel
def _update_tract_shape(
    sections: Records, start: Records, end: Records, weight: float, sample_count: int
) -> None:
    """Interpolate by `weight` between two shapes, limited to the movement possible in `sample_count`."""
    for index in range(TUBE_SECTION_COUNT):
        section = sections[PHARYNX_INDEX + index]
        root = np.sqrt(np.sqrt(interpolate_linear(start[index].area, end[index].area, weight)))
        root = max(root, section.area_fourth_root - sample_count * MAX_CLOSING_RATE)
        root = min(root, section.area_fourth_root + sample_count * MAX_OPENING_RATE)
        section.area_fourth_root, section.area = root, (root * root) * (root * root)
        section.length = interpolate_linear(start[index].length, end[index].length, weight)


@kernel
def _update_velum(sections: Records, port_area_cm2: Lanes) -> None:
    for index in range(VELUM_SECTION_COUNT if len(sections) > NOSE_INDEX else 0):
        weight = (index / VELUM_SECTION_COUNT) ** 2
        sections[NOSE_INDEX + index].area = interpolate_linear(
            max(port_area_cm2, CLOSED_AREA_CM2), NASOPHARYNX_AREA_CM2, weight
        )


@kernel
def _compute_radiated_sample(radiation: Record, sections: Records) -> Lanes:
    """Differentiate the flow that leaves the lips, the nostrils and the skin over the larynx."""
    pressure = sections[PHARYNX_INDEX].pressure
    flow = SKIN_GAIN * (pressure - radiation.pressure)
    flow, radiation.band_state_1, radiation.low_state_1 = apply_lowpass(
        flow, radiation.band_state_1, radiation.low_state_1, SKIN_COEFFICIENT_1, SKIN_DAMPING_1
    )
    flow, radiation.band_state_2, radiation.low_state_2 = apply_lowpass(
        flow, radiation.band_state_2, radiation.low_state_2, SKIN_COEFFICIENT_2, SKIN_DAMPING_2
    )
    flow += sections[LIPS_INDEX].flow
    if len(sections) > NOSTRILS_INDEX:
        flow += sections[NOSTRILS_INDEX].flow
    sample = OUTPUT_GAIN * (flow - radiation.flow)
    radiation.pressure, radiation.flow = pressure, flow
    return sample


@cached_kernel
def _run_simulation(
    components: tuple[Records, ...],
    trajectories: tuple[Records, ...],
    white_noise: Float32Array,
    is_transition: Records,
    output: Records,
) -> None:
    """Advance the simulation through all control states, writing each sample to `output`.

    `components` holds the running state of the sections, jets, glottis and radiation. `trajectories` holds
    the jet parameters, tube shapes and controls of each control state. A name that ends in `_by_lane` is a
    scalar view of the same memory as the vector view without that suffix.
    """
    sections_by_lane, jets_by_lane, jet_parameters_by_lane = components[0], components[1], trajectories[0]
    sections, jets = view_as_vectors(sections_by_lane), view_as_vectors(jets_by_lane)
    jet_parameters = view_as_vectors(jet_parameters_by_lane)
    glottis, radiation = view_as_vectors(components[2])[0], view_as_vectors(components[3])[0]
    shapes, controls = view_as_vectors(trajectories[1]), view_as_vectors(trajectories[2])
    samples = view_as_vectors(output)
    for block in range(len(samples) // SAMPLES_PER_BLOCK):
        state, weight = block // BLOCKS_PER_STATE + 1, (block % BLOCKS_PER_STATE + 0.5) / BLOCKS_PER_STATE
        start, end = controls[state - 1], controls[state]
        update_interval = TRANSITION_UPDATE_INTERVAL if is_transition[state - 1] else SAMPLES_PER_BLOCK
        _update_velum(sections, interpolate_linear(start.VO, end.VO, weight))
        aeroacoustics.update_glottis_parameters(glottis, start, end, weight, sections[PHARYNX_INDEX].pressure)
        for jet in range(len(jets)):
            if jet == aeroacoustics.GLOTTAL_JET:
                jets[jet].area, jets[jet].flow = glottis.upper_area + CLOSED_AREA_CM2, glottis.flow
            else:
                aeroacoustics.read_constriction_state(
                    jets_by_lane[jet], jet_parameters_by_lane[state, jet], sections_by_lane
                )
            aeroacoustics.update_noise_amplitude(jets[jet], jet_parameters[state, jet])

        for step in range(SAMPLES_PER_BLOCK):
            sample_index = block * SAMPLES_PER_BLOCK + step
            if step % update_interval == 0:
                weight = (sample_index % SAMPLES_PER_STATE + update_interval) / SAMPLES_PER_STATE
                _update_tract_shape(sections, shapes[state - 1], shapes[state], weight, update_interval)
                lung_pressure = interpolate_linear(start.PR, end.PR, weight)
                aeroacoustics.update_circuit(sections, lung_pressure, update_interval)
                aeroacoustics.factorise_circuit(sections)
            aeroacoustics.eliminate_branches(sections, update_interval - 1 - step % update_interval)
            aeroacoustics.solve_glottal_flow(glottis, sections[TRACHEA_INDEX], sections[PHARYNX_INDEX])
            for jet in range(len(jets)):
                aeroacoustics.compute_noise_sample(
                    jets[jet], jet_parameters[state, jet], white_noise[sample_index, jet]
                )
                aeroacoustics.inject_noise(
                    jets_by_lane[jet], jet_parameters_by_lane[state, jet], sections_by_lane
                )
            aeroacoustics.back_substitute_pressures(sections)
            samples[sample_index].value = _compute_radiated_sample(radiation, sections)
