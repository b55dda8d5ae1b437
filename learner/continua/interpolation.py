"""Interpolation between two gestures of one speaker.

The targets of each tier are paired, and their values, onsets and time constants are interpolated. Between two
places of articulation, that would leave both articulators half open. The second articulator therefore
completes its closure before the first one gives way. Formants are not linear in the controls, so each step's
position on that path is chosen to give it an equal fraction of the change in formants.
"""

from typing import Literal

import numpy as np

from babblelab.learner.continua.constrictions import (
    Articulator,
    compute_arrival_times_s,
    compute_tubes,
    find_closure_edge_s,
    get_articulator,
    list_constrictions,
    restore_constrictions,
)
from babblelab.learner.continua.editing import edit_target, find_target_indices, list_segments, repeat_target
from babblelab.learner.continua.measurements import compute_phone_interval_s
from babblelab.learner.controls import Float64Array
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import GestureRecord, TargetRecord, TierRecord
from babblelab.learner.motor.segments import Manner, Segment
from babblelab.learner.physics.transmission_line import predict_vtl_formants_hz
from babblelab.learner.pictures.formants import NUCLEUS_FRACTIONS
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.phones import VOWELS, strip_stress

type TargetPair = tuple[TargetRecord, TargetRecord]

ARTICULATOR_CONTROLS: dict[Articulator, tuple[str, ...]] = {
    "lips": ("LD", "LP"),
    "tip": ("TTX", "TTY", "TBX", "TBY", "TS3"),
    "body": ("TCX", "TCY", "TS1", "TS2"),
}
# Costs in the alignment of targets. Targets with different labels are never paired.
GAP_COST, LABEL_COST, MAX_ONSET_COST_S = 0.6, 2.0, 0.3
TRANSITION_OFFSETS_S = np.array([0.015, 0.025, 0.035])  # from the edge of a closure into the vowel
BISECTION_COUNT = 6


def list_differing_positions(first: GestureRecord, second: GestureRecord) -> list[int]:
    """List the indices of the phones that differ. Raise `InputError` if the phones cannot be paired."""
    first_phones, second_phones = (strip_stress(tuple(record.phones.split())) for record in (first, second))
    if [phone in VOWELS for phone in first_phones] != [phone in VOWELS for phone in second_phones]:
        raise InputError(
            f"{first.text!r} ({first.phones}) and {second.text!r} ({second.phones}) cannot be interpolated. "
            "They must have the same number of phones, with vowels at the same positions."
        )
    return [index for index, phone in enumerate(first_phones) if phone != second_phones[index]]


class Interpolation:
    """The gestures between `first`, at weight 0, and `second`, at weight 1."""

    def __init__(self, first: GestureRecord, second: GestureRecord) -> None:
        self.endpoints = first, second
        self.positions = list_differing_positions(first, second)
        self._pairs = {name: _align_targets(first, second, name) for name in first.tiers}
        # The articulators of each consonant whose place changes, by the index of its pair of tract targets.
        self._articulators: dict[int, tuple[Articulator, Articulator]] = {}
        second_segments = _map_first_segments(second)
        first_indices = find_target_indices(first, "tract")
        for position, segment in _map_first_segments(first).items():
            places = segment.place, second_segments[position].place
            articulators = get_articulator(places[0]), get_articulator(places[1])
            if all(place.zone_cm for place in places) and articulators[0] != articulators[1]:
                target = first.tiers["tract"].targets[first_indices[segment]]
                index = next(index for index, pair in enumerate(self._pairs["tract"]) if pair[0] is target)
                self._articulators[index] = articulators

    def build_step(self, weight: float, engine: VtlEngine) -> GestureRecord:
        """Build the gesture at `weight`, with the nearer endpoint's phones and the constrictions of both."""
        if weight in (0, 1):
            return self.endpoints[int(weight)]
        record = self._blend_records(weight, self._solve_path_weight(weight, engine))
        constrictions = list_constrictions(
            record, self.endpoints, engine, self._blend_arrival_times_s(record, weight)
        )
        return restore_constrictions(record, constrictions, engine)

    def _blend_arrival_times_s(self, record: GestureRecord, weight: float) -> dict[Segment, float]:
        """Interpolate the endpoints' times, because a repeated target would make `record`'s too early."""
        first_s, second_s = (
            {
                (segment.position, segment.has_closure): time_s
                for segment, time_s in compute_arrival_times_s(end).items()
            }
            for end in self.endpoints
        )
        times_s = compute_arrival_times_s(record)
        for segment in times_s:
            if (key := (segment.position, segment.has_closure)) in first_s.keys() & second_s.keys():
                times_s[segment] = _blend_values(first_s[key], second_s[key], weight)
        return times_s

    def _solve_path_weight(self, weight: float, engine: VtlEngine) -> float:
        """Find the position on the articulatory path at which the formants have changed by `weight`."""
        if len(self.positions) != 1:
            return weight
        first, second = (
            self._predict_log_formants(record, end, engine) for end, record in enumerate(self.endpoints)
        )
        if first is None or second is None or first.shape != second.shape or np.allclose(first, second):
            return weight
        low, high, errors = 0.0, 1.0, {}
        for _ in range(BISECTION_COUNT):
            path_weight = (low + high) / 2
            formants = self._predict_log_formants(self._blend_records(weight, path_weight), weight, engine)
            if formants is None or formants.shape != first.shape:
                break
            error = (
                np.vdot(formants - first, second - first) / np.vdot(second - first, second - first) - weight
            )
            errors[path_weight] = abs(error)
            low, high = (path_weight, high) if error < 0 else (low, path_weight)
        return min(errors, key=errors.__getitem__, default=weight)

    def _predict_log_formants(
        self, record: GestureRecord, weight: float, engine: VtlEngine
    ) -> Float64Array | None:
        """Predict the formants of the vowel that differs, or F2 and F3 beside the closure that moves."""
        segments = _map_first_segments(record)
        segment = segments[self.positions[0]]
        arrival_s = self._blend_arrival_times_s(record, weight)[segment]
        if segment.manner is Manner.VOWEL:
            times_s = np.interp(NUCLEUS_FRACTIONS, (0, 1), compute_phone_interval_s(record, segment.position))
            return np.log(predict_vtl_formants_hz(compute_tubes(record, engine, times_s)), dtype=float)
        if not (self._articulators and segment.has_closure):
            return None
        successor = segments.get(segment.position + 1)
        direction: Literal[-1, 1] = 1 if successor and successor.place.zone_cm is None else -1
        if (edge_s := find_closure_edge_s(record, engine, arrival_s, direction)) is None:
            return None
        tubes = compute_tubes(record, engine, edge_s + direction * TRANSITION_OFFSETS_S)
        return np.log(predict_vtl_formants_hz(tubes)[:, 1:], dtype=float)

    def _blend_records(self, weight: float, path_weight: float) -> GestureRecord:
        """Interpolate the contrasting tract shapes by `path_weight`, and all else by `weight`."""
        first, second = self.endpoints
        tiers = {}
        for name, pairs in self._pairs.items():
            targets = []
            for index, pair in enumerate(pairs):
                weights = dict.fromkeys(pair[0].target, weight)
                if name == "tract" and index in self._articulators:
                    weights |= _compute_control_weights(pair, *self._articulators[index], path_weight)
                elif name == "tract" and not self._articulators:
                    weights = dict.fromkeys(weights, path_weight)
                targets.append(_blend_targets(pair, weight, weights))
            start = {
                control: _blend_values(value, second.tiers[name].start[control], weight)
                for control, value in first.tiers[name].start.items()
            }
            tiers[name] = TierRecord(start=start, targets=targets)
        duration_s = _blend_values(first.duration_s, second.duration_s, weight)
        return self.endpoints[weight > 0.5].model_copy(update={"tiers": tiers, "duration_s": duration_s})


def _map_first_segments(record: GestureRecord) -> dict[int, Segment]:
    """Return the first segment of each phone, by position."""
    return {segment.position: segment for segment in reversed(list_segments(record))}


def _blend_values(first: float, second: float, weight: float) -> float:
    return first + weight * (second - first)


def _blend_targets(pair: TargetPair, weight: float, control_weights: dict[str, float]) -> TargetRecord:
    first, second = pair
    return edit_target(
        pair[weight > 0.5],
        {
            name: _blend_values(first.target[name], second.target[name], value)
            for name, value in control_weights.items()
        },
        onset_s=_blend_values(first.onset_s, second.onset_s, weight),
        tau_s=_blend_values(first.tau_s, second.tau_s, weight),
    )


def _compute_control_weights(
    pair: TargetPair, old_articulator: Articulator, new_articulator: Articulator, path_weight: float
) -> dict[str, float]:
    """Move the new articulator in the first half of the path, and the old one in the second."""
    early, late = min(2 * path_weight, 1), max(2 * path_weight - 1, 0)
    # Against the lips, the whole tongue is one articulator. The jaw is high while both are closed.
    tongue_weight = early if old_articulator == "lips" else late if new_articulator == "lips" else None
    weights = {
        control: early
        if articulator == new_articulator
        else late
        if articulator == old_articulator
        else tongue_weight
        for articulator, controls in ARTICULATOR_CONTROLS.items()
        for control in controls
    }
    weights["JA"] = early if pair[1].target["JA"] > pair[0].target["JA"] else late
    return {control: path_weight if value is None else value for control, value in weights.items()}


def _align_targets(first: GestureRecord, second: GestureRecord, name: str) -> list[TargetPair]:
    """Pair the targets of a tier by edit distance. A target without a partner is paired with a repetition."""
    tiers = first.tiers[name], second.tiers[name]
    first_keys, second_keys = (_list_alignment_keys(record, name) for record in (first, second))
    first_s, second_s = (np.array([target.onset_s for target in tier.targets]) for tier in tiers)
    match_costs = np.abs(first_s[:, None] * second.duration_s / first.duration_s - second_s).clip(
        max=MAX_ONSET_COST_S
    )
    match_costs += LABEL_COST * (np.array(first_keys)[:, None] != np.array(second_keys))
    gap_costs = GAP_COST * np.arange(len(second_s) + 1)
    costs = [gap_costs]
    for row_costs in match_costs:
        row = np.minimum(costs[-1] + GAP_COST, np.r_[np.inf, costs[-1][:-1] + row_costs])
        costs.append(np.minimum.accumulate(row - gap_costs) + gap_costs)

    steps, row_index, column_index = [], len(first_s), len(second_s)
    while row_index or column_index:
        options = {(1, 0): costs[row_index - 1][column_index] + GAP_COST} if row_index else {}
        if column_index:
            options[0, 1] = costs[row_index][column_index - 1] + GAP_COST
        if row_index and column_index:
            options[1, 1] = (
                costs[row_index - 1][column_index - 1] + match_costs[row_index - 1, column_index - 1]
            )
        steps.append(min(options, key=options.__getitem__))
        row_index, column_index = row_index - steps[-1][0], column_index - steps[-1][1]

    columns: tuple[list[TargetRecord], list[TargetRecord]] = [], []
    indices, lag_s = [-1, -1], 0.0  # of the second gesture behind the first, at the last matched pair
    for step in reversed(steps):
        indices = [index + increment for index, increment in zip(indices, step, strict=True)]
        for side, (tier, column) in enumerate(zip(tiers, columns, strict=True)):
            if step[side]:
                column.append(tier.targets[indices[side]])
                continue
            onset_s = tiers[1 - side].targets[indices[1 - side]].onset_s + (lag_s if side else -lag_s)
            limits_s = [target.onset_s for target in tier.targets[indices[side] + 1 :][:1]]
            onset_s = min([max([onset_s, *(target.onset_s for target in column[-1:])]), *limits_s])
            column.append(repeat_target(tier, indices[side], onset_s))
        if all(step):
            lag_s = columns[1][-1].onset_s - columns[0][-1].onset_s
    return list(zip(*columns, strict=True))


def _list_alignment_keys(record: GestureRecord, name: str) -> list[str]:
    """Return a key per target that is equal for corresponding targets: a phone's index, or else the label."""
    keys = [target.label.split()[-1] if target.label.strip() else "" for target in record.tiers[name].targets]
    if name in ("tract", "folds"):
        for segment, index in find_target_indices(record, name).items():
            keys[index] = f"phone {segment.position}"
    return keys
