"""The articulatory objectives of Xu et al. (2024, section 2.1.3.3) and van Niekerk et al. (2023, A.2).

An objective maps a batch of tract shapes to values that are zero where it is met. Violations of area limits
are graded, in the square root of the area, so that they lead the search towards a closure. Thresholds that a
paper omits are taken from its authors' software.

The objective `formants`: distances from the formants of clear speech, computed without synthesis.

The recogniser must accept any voice, so it lets one speaker's vowels drift to values that are correct for
another: without this objective, an adult male /ih/ ends at the same speaker's /uw/. The recogniser also
constrains a stop's formant transitions only weakly. Goals are given for an adult male, and scale with the
speaker's size. The woman and the children have their own, which are not a uniform scaling of men's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from babblelab.learner.controls import Float32Array, Float64Array
from babblelab.learner.engines.engine import TUBE_SECTION_COUNT, Engine, TubeGeometry
from babblelab.learner.motor.gestures import Tier
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.segments import (
    ALVEOLAR,
    BILABIAL,
    DIPHTHONGS,
    VELAR,
    Manner,
    PlaceOfArticulation,
    Segment,
)
from babblelab.learner.physics.constants import CLOSED_AREA_CM2
from babblelab.learner.physics.transmission_line import compute_peak_gain, predict_vtl_formants_hz

FIRST_CONSTRAINED_SECTION = 6  # the larynx tube below it is narrow in every phone
MAX_CLOSURE_CM2 = 2 * CLOSED_AREA_CM2
MIN_CLEARANCE_CM2 = 0.1
MIN_FRICATIVE_CM2, MAX_FRICATIVE_CM2 = 0.05, 0.3
MASKED_AREA_CM2 = 20.0  # replaces the area of a section that an objective ignores
TONGUE_TIP_ZONE_CM, TONGUE_TIP_AREA_FACTOR = 1.2, 2.6  # no vowel is constricted at the tongue tip
CONSTRICTION_MARGIN_CM = 1.5  # the tract may be narrow within this distance of a constriction's zone
MIN_PEAK_GAIN = 2.0
PRECISE_CONSTRICTION_CM = 1.0

# Xu et al.'s limits: the number of closed sections in an alveolar, by the following vowel, and the lip area
# that counts as a closure before /u/.
XU_MAX_ALVEOLAR_SECTIONS = {"IY": 8, "IH": 5}
XU_DEFAULT_MAX_ALVEOLAR_SECTIONS = 2
XU_ROUNDED_CLOSURE_CM2 = 0.15

# Mean F1, F2 and F3 of the men in Hillenbrand, Getty, Clark and Wheeler (1995), Table V.
VOWEL_FORMANTS_HZ = {
    "IY": (342, 2322, 3000), "IH": (427, 2034, 2684), "EY": (476, 2089, 2691), "EH": (580, 1799, 2605),
    "AE": (588, 1952, 2601), "AA": (768, 1333, 2522), "AO": (652, 997, 2538), "OW": (497, 910, 2459),
    "UH": (469, 1122, 2434), "UW": (378, 997, 2343), "AH": (623, 1200, 2550), "ER": (474, 1379, 1710),
}  # fmt: skip
# Those speakers were from Michigan, where these two vowels have shifted. The goals are retracted towards the
# men of Peterson and Barney (1952). /aa/ is also raised slightly, because it is heard as /ae/ when most open.
VOWEL_FORMANTS_HZ |= {"AE": (615, 1800, 2550), "AA": (685, 1180, 2467)}
# The women of the same table. Their /ae/ and /aa/ are moved in about the same proportions as the men's, from
# (669, 2349, 2972) and (936, 1551, 2815).
WOMAN_VOWEL_FORMANTS_HZ = {
    "IY": (437, 2761, 3372), "IH": (483, 2365, 3053), "EY": (536, 2530, 3047), "EH": (731, 2058, 2979),
    "AE": (775, 2110, 2930), "AA": (835, 1360, 2780), "AO": (781, 1136, 2824), "OW": (555, 1035, 2828),
    "UH": (519, 1225, 2827), "UW": (459, 1105, 2735), "AH": (753, 1426, 2933), "ER": (523, 1588, 1929),
}  # fmt: skip
# The children of Peterson and Barney (1952), whose back vowels are less far above the men's than their front
# vowels are. A uniform scaling of the men's /aa/ is heard as /ae/ or /ah/.
CHILD_VOWEL_FORMANTS_HZ = {
    "IY": (370, 3200, 3730), "IH": (530, 2730, 3600), "EH": (690, 2610, 3570), "AE": (1010, 2320, 3320),
    "AA": (1030, 1370, 3170), "AO": (680, 1060, 3180), "UH": (560, 1410, 3310), "UW": (430, 1170, 3260),
    "AH": (850, 1590, 3360), "ER": (560, 1820, 2160),
}  # fmt: skip
CHILD_GOAL_SIZE = 0.74  # the relative tract size of those children, from their F3
MAX_CHILD_SIZE = 0.8
# The mean ratio of the woman's goals to the men's, for F1, F2 and F3. It scales the stop loci.
WOMAN_FORMANT_RATIOS = np.mean(
    [np.divide(goal_hz, VOWEL_FORMANTS_HZ[vowel]) for vowel, goal_hz in WOMAN_VOWEL_FORMANTS_HZ.items()], 0
)
RELATIVE_STDS = (0.065, 0.075, 0.08)  # of F1, F2 and F3 among the men, as fractions of the mean
TOLERANCE_STDS = 0.5

# Stop loci, after Delattre, Liberman and Cooper (1955) and Sussman, McCaffrey and Matthews (1991). Each place
# has values of the vowel's F2, followed by the corresponding F2 and F3 at the edge of the closure.
LOCI_HZ = {
    BILABIAL: ((900, 2300), (850, 1900), (2250, 2450)),
    ALVEOLAR: ((900, 2300), (1600, 1950), (2550, 2800)),
    VELAR: ((900, 1250, 1800, 2300), (1250, 1750, 2250, 2350), (2200, 2250, 2600, 2950)),
}
CLOSURE_EDGE_CM2 = 0.2  # an adult male's constriction when voicing becomes, or ceases to be, audible
LOCUS_WEIGHT = 0.5
MAX_LOCUS_ERROR = 25

# Times after the onset of a movement, in time constants.
TRANSITION_TAUS = np.arange(2.5, 7.5, 0.75)  # the span in which a closure is formed or released
VOWEL_ONSET_TAUS = 4.5  # the acoustic onset of a vowel
NUCLEUS_FRACTION = 0.35  # of the vowel's nominal duration, from its acoustic onset to its nucleus


@dataclass(frozen=True)
class TargetShapes:
    """A batch of tract shapes, each at the time of its closest approach to the same target.

    Attributes:
        segment: The segment of the target, or None for the release of a coda.
        next_vowel: The label of the next vowel target, or "" if there is none.
        tubes: The area functions (batch, sections).
        speaker_size: The scale of the speaker's tract.
        min_open_cm2: The smallest area that counts as open.
    """

    segment: Segment | None
    next_vowel: str
    tubes: TubeGeometry
    speaker_size: float
    min_open_cm2: float

    @cached_property
    def area_cm2(self) -> Float32Array:
        """The areas (batch, sections), with the larynx tube masked."""
        is_larynx = np.arange(TUBE_SECTION_COUNT) < FIRST_CONSTRAINED_SECTION
        return np.where(is_larynx, np.float32(MASKED_AREA_CM2), self.tubes.area_cm2)

    @property
    def is_vocalic(self) -> bool:
        return self.segment is None or self.segment.manner is Manner.VOWEL

    @property
    def occlusive(self) -> Segment | None:
        """The segment if it has an oral closure, or else None."""
        return self.segment if self.segment and self.segment.has_closure else None


type Objective = Callable[[TargetShapes], Float32Array | float]


def _compute_area_deficit(area_cm2: Float32Array, min_cm2: float) -> Float32Array:
    return (min_cm2**0.5 - np.sqrt(area_cm2)).clip(0)


def _compute_area_excess(area_cm2: Float32Array, max_cm2: float) -> Float32Array:
    return (np.sqrt(area_cm2) - max_cm2**0.5).clip(0)


def _compute_closure_length_excess(area_cm2: Float32Array, max_sections: int) -> Float32Array:
    """Penalise closed sections other than the `max_sections` narrowest."""
    return 10 * _compute_area_deficit(np.sort(area_cm2, -1)[:, max_sections:], MAX_CLOSURE_CM2).sum(-1)


def compute_voicing_violation(shapes: TargetShapes) -> Float32Array | float:
    """Require the transfer function of a vowel to peak above `MIN_PEAK_GAIN`."""
    return (1 - compute_peak_gain(shapes.tubes) / MIN_PEAK_GAIN).clip(0) if shapes.is_vocalic else 0


def compute_open_tract_violation(shapes: TargetShapes) -> Float32Array | float:
    """Require a minimum area throughout the tract in vowels, approximants and fricatives."""
    if shapes.segment is None or shapes.is_vocalic:
        return _compute_area_deficit(shapes.area_cm2, shapes.min_open_cm2).sum(-1)
    if shapes.segment.place.zone_cm is None:
        return _compute_area_deficit(shapes.area_cm2, MIN_CLEARANCE_CM2).sum(-1)
    return 0 if shapes.occlusive else _compute_area_deficit(shapes.area_cm2, MIN_FRICATIVE_CM2).sum(-1)


def compute_closure_violation(shapes: TargetShapes) -> Float32Array | float:
    """Require a closure in an occlusive and a constriction in a fricative, anywhere in the tract."""
    if shapes.segment is None or shapes.segment.place.zone_cm is None:
        return 0
    max_cm2 = MAX_CLOSURE_CM2 if shapes.occlusive else MAX_FRICATIVE_CM2
    return _compute_area_excess(shapes.area_cm2.min(-1), max_cm2)


def compute_visual_violation(shapes: TargetShapes) -> Float32Array | float:
    """Require a bilabial to close only in front of the tongue, and other occlusives to stay open there."""
    if not shapes.occlusive:
        return 0
    is_anterior = np.arange(TUBE_SECTION_COUNT) >= shapes.tubes.tongue_end[:, None] - 0.5
    in_closure_region = is_anterior == shapes.occlusive.place.is_labial
    closure_cm2 = np.where(in_closure_region, shapes.area_cm2, MASKED_AREA_CM2).min(-1)
    opening_cm2 = np.where(in_closure_region, MASKED_AREA_CM2, shapes.area_cm2).min(-1)
    closure_violation = _compute_area_excess(closure_cm2, MAX_CLOSURE_CM2)
    return closure_violation + _compute_area_deficit(opening_cm2, shapes.min_open_cm2)


def compute_closed_sections_violation(shapes: TargetShapes) -> Float32Array | float:
    """Require at least one closed section, and at most Xu et al.'s limit for the place and the vowel."""
    if not shapes.occlusive:
        return 0
    place, vowel = shapes.occlusive.place, shapes.next_vowel
    if place == ALVEOLAR:
        max_sections = XU_MAX_ALVEOLAR_SECTIONS.get(vowel, XU_DEFAULT_MAX_ALVEOLAR_SECTIONS)
    else:
        max_sections = place.max_closed_sections
    max_cm2 = XU_ROUNDED_CLOSURE_CM2 if (place, vowel) == (BILABIAL, "UW") else MAX_CLOSURE_CM2
    closure_violation = _compute_area_excess(shapes.area_cm2.min(-1), max_cm2)
    return closure_violation + _compute_closure_length_excess(shapes.area_cm2, max_sections)


def compute_place_violation(shapes: TargetShapes) -> Float32Array | float:
    """Require the correct articulator to constrict the correct zone, and the tract to be clear elsewhere.

    This objective is in neither paper.
    """
    segment, tubes, area_cm2 = shapes.segment, shapes.tubes, shapes.area_cm2
    behind_incisors_cm = tubes.behind_incisors_cm / shapes.speaker_size
    if segment is None or shapes.is_vocalic:
        is_tongue_tip = tubes.tongue_mask & (behind_incisors_cm < TONGUE_TIP_ZONE_CM)
        min_tip_cm2 = TONGUE_TIP_AREA_FACTOR * shapes.min_open_cm2
        return (_compute_area_deficit(area_cm2, min_tip_cm2) * is_tongue_tip).sum(-1)
    if segment.place.zone_cm is None:
        return 0
    front_cm, back_cm = segment.place.zone_cm
    zone_distance_cm = np.maximum(front_cm - behind_incisors_cm, behind_incisors_cm - back_cm)
    on_articulator = tubes.lip_mask if segment.place.is_labial else tubes.tongue_mask
    constriction_cm2 = np.where(on_articulator & (zone_distance_cm <= 0), area_cm2, MASKED_AREA_CM2).min(-1)
    is_outside_margin = zone_distance_cm > CONSTRICTION_MARGIN_CM
    clearance_violation = (_compute_area_deficit(area_cm2, MIN_CLEARANCE_CM2) * is_outside_margin).sum(-1)
    if not shapes.occlusive:
        return clearance_violation + _compute_area_excess(constriction_cm2, MAX_FRICATIVE_CM2)
    return (
        clearance_violation
        + _compute_area_excess(constriction_cm2, MAX_CLOSURE_CM2)
        + _compute_closure_length_excess(area_cm2, segment.place.max_closed_sections)
    )


def compute_precision_penalty(shapes: TargetShapes) -> Float32Array | float:
    """Return the longest constriction as a fraction of the tract, or 0 below `PRECISE_CONSTRICTION_CM`."""
    if not shapes.occlusive:
        return 0
    is_narrow, length_cm = shapes.area_cm2 < MIN_CLEARANCE_CM2, shapes.tubes.length_cm
    cumulative_cm = (length_cm * is_narrow).cumsum(-1)
    constriction_cm = (cumulative_cm - np.maximum.accumulate(cumulative_cm * ~is_narrow, -1)).max(-1)
    return constriction_cm * (constriction_cm >= PRECISE_CONSTRICTION_CM) / length_cm.sum(-1)


def compute_multiple_constriction_penalty(shapes: TargetShapes) -> Float32Array | float:
    """Return 1 for more than one constriction. Van Niekerk et al. print the two cases swapped."""
    if not shapes.occlusive:
        return 0
    is_narrow = shapes.area_cm2 < shapes.min_open_cm2
    constriction_counts = (is_narrow[:, 1:] & ~is_narrow[:, :-1]).sum(-1)
    return (constriction_counts > 1).astype(np.float32)


# The keys are values of `Settings.objectives`. A constraint must be met; a penalty is added to the loss.
CONSTRAINTS: dict[str, Objective] = {
    "voicing": compute_voicing_violation,
    "open-tract": compute_open_tract_violation,
    "closure": compute_closure_violation,
    "visual": compute_visual_violation,
    "closed-sections": compute_closed_sections_violation,
    "place": compute_place_violation,
}
PENALTIES: dict[str, Objective] = {
    "precise": compute_precision_penalty,
    "single": compute_multiple_constriction_penalty,
}


def _compute_squared_deviations(
    formants_hz: Float32Array | Float64Array, goals_hz: ArrayLike, relative_stds: ArrayLike
) -> Float32Array:
    """Square each formant's distance from its goal, in standard deviations beyond `TOLERANCE_STDS`."""
    deviations = np.abs(np.log(formants_hz / np.asarray(goals_hz)) / relative_stds)
    return np.square((deviations - TOLERANCE_STDS).clip(0))


def compute_vowel_error(
    vowel: str, tubes: TubeGeometry, speaker_size: float, goal_ratios: ArrayLike = 1, is_woman: bool = False
) -> Float32Array | float:
    """Compute the error (batch,) of the formants of `tubes`, or return 0 if `vowel` has no goal.

    `goal_ratios` multiplies the goals of F1, F2 and F3. The woman's goals do not scale with `speaker_size`.
    """
    if vowel not in VOWEL_FORMANTS_HZ:
        return 0
    if is_woman:
        goals_hz, scale = WOMAN_VOWEL_FORMANTS_HZ, 1.0
    elif speaker_size < MAX_CHILD_SIZE and vowel in CHILD_VOWEL_FORMANTS_HZ:
        goals_hz, scale = CHILD_VOWEL_FORMANTS_HZ, speaker_size / CHILD_GOAL_SIZE
    else:
        goals_hz, scale = VOWEL_FORMANTS_HZ, speaker_size
    formants_hz, goal_hz = predict_vtl_formants_hz(tubes) * scale, np.multiply(goals_hz[vowel], goal_ratios)
    return _compute_squared_deviations(formants_hz, goal_hz, RELATIVE_STDS).sum(-1)


def compute_locus_error(
    place: PlaceOfArticulation, transition: TubeGeometry, speaker_size: float, is_woman: bool = False
) -> Float32Array:
    """Compute the error (batch,) of F2 and F3 at the edge of a closure.

    `transition` (batch, times) leads from the closure to the vowel's target, forwards or backwards in time.
    """
    edge_cm2 = CLOSURE_EDGE_CM2 * speaker_size**2
    vowel_knots_hz, *loci_hz = LOCI_HZ[place]
    edge_indices = (transition.area_cm2.min(-1) > edge_cm2 / 2).argmax(-1)
    edge = transition[np.arange(len(edge_indices)), edge_indices]
    scale = 1 / WOMAN_FORMANT_RATIOS if is_woman else speaker_size  # to an adult male's formants
    edge_hz = scale * predict_vtl_formants_hz(replace(edge, area_cm2=edge.area_cm2.clip(edge_cm2)))
    vowel_f2_hz = (scale * predict_vtl_formants_hz(transition[:, -1]))[:, 1]
    goals_hz = np.transpose([np.interp(vowel_f2_hz, vowel_knots_hz, locus_hz) for locus_hz in loci_hz])
    errors = _compute_squared_deviations(edge_hz[:, 1:], goals_hz, RELATIVE_STDS[1:]).sum(-1)
    return LOCUS_WEIGHT * errors.clip(max=MAX_LOCUS_ERROR)


def _select_goal_vowel(plan: MotorPlan, target_index: int) -> str | None:
    """Return the vowel whose goals apply to a target, if it is the first target of a stressed vowel.

    Most vowels have no goal before /r/, which colours them. There, /ao/ is as high as the start of /ow/.
    """
    previous_segment, segment, *next_segments = (None, *plan.target_segments, None, None)[target_index:][:4]
    if not segment or not segment.stressed or segment == previous_segment:
        return None
    if any(next_segment and next_segment.phone == "R" for next_segment in next_segments):
        return "OW" if segment.phone == "AO" else None
    return segment.phone


def _compute_nucleus_time_s(plan: MotorPlan, tract: Tier, target_index: int, vowel: Segment) -> Float64Array:
    """Compute a time (batch,) in `vowel` that is fixed, so that an early glide cannot evade the goal."""
    nominal_duration_s = plan.motor_model.compute_segment_duration_s(
        plan.segments, plan.segments.index(vowel)
    )
    onset_s = tract.onset_s[:, target_index] + VOWEL_ONSET_TAUS * tract.tau_s[:, target_index]
    return onset_s + NUCLEUS_FRACTION * nominal_duration_s


def compute_formant_errors(plan: MotorPlan, tract: Tier, engine: Engine) -> Float64Array:
    """Compute the errors (batch, phones) of stressed vowels, and of transitions between stops and vowels."""
    errors = np.zeros((len(tract.targets), plan.phone_count))
    reached_s, speaker_size = tract.compute_arrival_times_s(), plan.speaker.size
    is_woman, variation = plan.speaker.is_woman, plan.motor_model.variation

    for index, segment in enumerate(plan.target_segments):
        if segment and (goal_vowel := _select_goal_vowel(plan, index)):
            times_s = [reached_s[:, index]]
            if segment.phone not in DIPHTHONGS:
                times_s.append(_compute_nucleus_time_s(plan, tract, index, segment))
            nuclei = [
                engine.compute_tubes(tract.compute_positions(time_s[:, None])[:, 0]) for time_s in times_s
            ]
            goal_ratios = variation.formant_ratios[segment.position] if variation else 1
            vowel_errors = [
                compute_vowel_error(goal_vowel, tubes, speaker_size, goal_ratios, is_woman)
                for tubes in nuclei
            ]
            errors[:, segment.position] += sum(vowel_errors) / len(vowel_errors)

    for index, (first, second) in enumerate(pairwise(plan.target_segments), 1):
        transition_s = tract.onset_s[:, [index]] + TRANSITION_TAUS * tract.tau_s[:, [index]]
        for stop, vowel, vowel_index, direction in (
            (first, second, index, 1),
            (second, first, index - 1, -1),
        ):
            if stop and stop.has_closure and stop.place in LOCI_HZ and vowel and vowel.manner is Manner.VOWEL:
                shapes = tract.compute_positions(
                    np.c_[transition_s[:, ::direction], reached_s[:, vowel_index]]
                )
                errors[:, stop.position] += compute_locus_error(
                    stop.place, engine.compute_tubes(shapes), speaker_size, is_woman
                )
    return errors
