"""Consonants' constrictions on VocalTractLab's geometry: their timing, verification and restoration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from babblelab.learner.continua.editing import edit_target, find_target_indices, replace_targets, sample_tier
from babblelab.learner.controls import STATE_PERIOD_S, TRACT_CONTROLS, Float32Array, Float64Array
from babblelab.learner.engines.engine import TubeGeometry
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import GestureRecord
from babblelab.learner.motor.segments import VELAR, Manner, PlaceOfArticulation, Segment
from babblelab.learner.search.constraints import MIN_CLOSURE_S
from babblelab.learner.search.objectives import FIRST_CONSTRAINED_SECTION, MAX_CLOSURE_CM2
from babblelab.stimuli.errors import InputError

type Articulator = Literal["lips", "tip", "body"]

# The direction in which each control narrows an articulator's constriction.
CLOSING_DIRECTIONS: dict[Articulator, dict[str, float]] = {
    "lips": {"LD": -1},
    "tip": {"TTY": 1, "TBY": 0.5},
    "body": {"TCY": 1},
}
CORRECTIONS_CM = 0.02 * np.arange(1, 12) ** 1.8  # tried in turn, up to 1.5 cm for an adult
FRICATIVE_AREA_RATIO = 1.3  # by which a fricative's area may lie outside its references' range
MAX_EDGE_DISTANCE_S = 0.15  # from the closest approach to the start or the release of a closure


@dataclass(frozen=True)
class Constriction:
    """The minimum area that a step must have at `times_s`, and the target that can correct it."""

    segment: Segment
    target_index: int
    times_s: Float64Array
    min_cm2: float
    max_cm2: float


def get_articulator(place: PlaceOfArticulation) -> Articulator:
    """Return the active articulator of a place of articulation."""
    return "lips" if place.is_labial else "body" if place == VELAR else "tip"


def compute_tubes(record: GestureRecord, engine: VtlEngine, times_s: ArrayLike) -> TubeGeometry:
    """Compute VocalTractLab's geometry (times, sections) at `times_s`."""
    return engine.compute_tubes(sample_tier(record, "tract", TRACT_CONTROLS, times_s))


def compute_min_areas_cm2(record: GestureRecord, engine: VtlEngine, times_s: ArrayLike) -> Float32Array:
    """Compute the minimum area above the larynx at each of `times_s`."""
    return compute_tubes(record, engine, times_s).area_cm2[:, FIRST_CONSTRAINED_SECTION:].min(-1)


def compute_arrival_times_s(record: GestureRecord) -> dict[Segment, float]:
    """Compute the time of the closest approach to each segment's tract target."""
    times_s = record.build_gestures().compute_arrival_times_s()[0]
    return {segment: float(times_s[index]) for segment, index in find_target_indices(record, "tract").items()}


def find_closure_edge_s(
    record: GestureRecord, engine: VtlEngine, closed_s: float, direction: Literal[-1, 1]
) -> float | None:
    """Return the last closed state after `closed_s` or, with `direction` -1, the first one before it.

    VocalTractLab interpolates the areas between states, so a release starts at the last closed state. The
    result is None if the tract is open at `closed_s`, or stays closed for `MAX_EDGE_DISTANCE_S`.
    """
    first_index = round(closed_s / STATE_PERIOD_S)

    def is_closed(offset: int) -> bool:
        time_s = (first_index + direction * offset) * STATE_PERIOD_S
        return bool(compute_min_areas_cm2(record, engine, [time_s])[0] <= MAX_CLOSURE_CM2)

    stride = 4  # short enough not to skip a vowel
    offsets = range(0, round(MAX_EDGE_DISTANCE_S / STATE_PERIOD_S) + stride, stride)
    open_offset = next((offset for offset in offsets if not is_closed(offset)), 0)
    if not open_offset:
        return None
    closed_offset = next(offset for offset in range(open_offset - 1, -1, -1) if is_closed(offset))
    return (first_index + direction * closed_offset) * STATE_PERIOD_S


def list_constrictions(
    record: GestureRecord,
    references: Sequence[GestureRecord],
    engine: VtlEngine,
    arrival_times_s: dict[Segment, float],
) -> list[Constriction]:
    """List the closures and fricative constrictions of `record` that all `references` have too."""
    reference_times_s = [
        {
            (segment.position, segment.manner): time_s
            for segment, time_s in compute_arrival_times_s(reference).items()
        }
        for reference in references
    ]
    constrictions = []
    for segment, target_index in find_target_indices(record, "tract").items():
        keys = [
            next(
                (key for key in times_s if key[0] == segment.position and _is_same_degree(key[1], segment)),
                None,
            )
            for times_s in reference_times_s
        ]
        if segment.place.zone_cm is None or None in keys:
            continue
        offsets_s = np.array([0, -MIN_CLOSURE_S] if segment.has_closure else [0])
        areas_cm2 = np.array(
            [
                compute_min_areas_cm2(reference, engine, times_s[key] + offsets_s)
                for reference, times_s, key in zip(references, reference_times_s, keys, strict=True)
                if key
            ]
        )
        if segment.has_closure:
            offsets_s, limits_cm2 = offsets_s[(areas_cm2 <= MAX_CLOSURE_CM2).all(0)], (0.0, MAX_CLOSURE_CM2)
        else:
            low_cm2, high_cm2 = float(areas_cm2.min()), float(areas_cm2.max())
            limits_cm2 = low_cm2 / FRICATIVE_AREA_RATIO, high_cm2 * FRICATIVE_AREA_RATIO
        if len(offsets_s):
            constrictions.append(
                Constriction(segment, target_index, arrival_times_s[segment] + offsets_s, *limits_cm2)
            )
    return constrictions


def _is_same_degree(manner: Manner, segment: Segment) -> bool:
    return manner is segment.manner or (segment.has_closure and manner in (Manner.STOP, Manner.NASAL))


def restore_constrictions(
    record: GestureRecord, constrictions: Sequence[Constriction], engine: VtlEngine
) -> GestureRecord:
    """Move the targets of the `constrictions` that `record` lacks. Raise `InputError` on failure."""
    for constriction in constrictions:
        record = _restore_constriction(record, constriction, engine)
    for constriction in constrictions:  # a correction may affect the preceding consonant too
        if _compare_area(record, constriction, engine):
            raise InputError(
                f"The constriction of {constriction.segment.phone} in {record.text!r} cannot be kept in "
                "every step. Use a narrower range, or other tokens."
            )
    return record


def _compare_area(record: GestureRecord, constriction: Constriction, engine: VtlEngine) -> int:
    """Return 1 if the constriction is too wide, -1 if it is too narrow, and 0 otherwise."""
    areas_cm2 = compute_min_areas_cm2(record, engine, constriction.times_s)
    return int(areas_cm2.max() > constriction.max_cm2) - int(areas_cm2.min() < constriction.min_cm2)


def _restore_constriction(
    record: GestureRecord, constriction: Constriction, engine: VtlEngine
) -> GestureRecord:
    """Return `record` with the smallest correction that restores `constriction`, if there is one."""
    if not (sign := _compare_area(record, constriction, engine)):
        return record
    targets, index = record.tiers["tract"].targets, constriction.target_index
    directions = CLOSING_DIRECTIONS[get_articulator(constriction.segment.place)]
    # A closure can also be restored by a faster movement, where the control is already at its limit.
    tau_ratios = (1, 0.8, 0.6) if constriction.segment.has_closure else (1,)
    for tau_ratio in tau_ratios:
        for correction_cm in sign * engine.speaker.size * CORRECTIONS_CM:
            values = {
                name: targets[index].target[name] + correction_cm * step for name, step in directions.items()
            }
            target = edit_target(targets[index], values, tau_s=max(targets[index].tau_s * tau_ratio, 0.001))
            candidate = replace_targets(record, "tract", [*targets[:index], target, *targets[index + 1 :]])
            if not _compare_area(candidate, constriction, engine):
                return candidate
    return record
