"""Look-up and editing of the targets of a gesture record. Records are copied, never modified."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from babblelab.learner.controls import Float32Array
from babblelab.learner.gesture_file import GestureRecord, TargetRecord, TierRecord
from babblelab.learner.motor.segments import Segment, build_segments
from babblelab.stimuli.errors import InputError


def list_segments(record: GestureRecord) -> tuple[Segment, ...]:
    """Return the segments of a gesture's phones."""
    return build_segments(record.text, tuple(record.phones.split()))


def find_target_indices(record: GestureRecord, tier_name: str) -> dict[Segment, int]:
    """Return the index of each segment's first target in a tier. Raise `InputError` if one has none."""
    targets, indices = enumerate(record.tiers[tier_name].targets), {}
    for segment in list_segments(record):
        index = next((index for index, target in targets if target.label == segment.phone), None)
        if index is None:
            raise InputError(f"The gesture of {record.text!r} has no {tier_name} target for {segment.phone}.")
        indices[segment] = index
    return indices


def sample_tier(
    record: GestureRecord, tier_name: str, controls: Sequence[str], times_s: ArrayLike
) -> Float32Array:
    """Return the values (times, controls) of a tier's `controls` at `times_s`."""
    tier = record.build_gestures().tiers[tier_name]
    positions = tier.compute_positions(np.asarray(times_s, float)[None])[0]
    return positions[:, [tier.controls.index(control) for control in controls]]


def edit_target(
    target: TargetRecord, values: dict[str, float] | None = None, **fields: str | float
) -> TargetRecord:
    """Return a copy of `target` with other control `values` and other `fields`."""
    return target.model_copy(update={**fields, "target": target.target | (values or {})})


def replace_targets(record: GestureRecord, tier_name: str, targets: Sequence[TargetRecord]) -> GestureRecord:
    """Return a copy of `record` in which a tier has `targets`."""
    tier = TierRecord(start=record.tiers[tier_name].start, targets=list(targets))
    return record.model_copy(update={"tiers": record.tiers | {tier_name: tier}})


def repeat_target(tier: TierRecord, index: int, onset_s: float) -> TargetRecord:
    """Repeat the target at `index`, or the start for -1, which leaves the trajectory unchanged."""
    target = tier.targets[max(index, 0)]
    values = tier.start if index < 0 else {}
    return edit_target(target, values, label=f"{target.label} hold", onset_s=onset_s)


def split_tier(tier: TierRecord, time_s: float) -> TierRecord:
    """Return a tier with the same trajectory, and with a target that starts at `time_s`."""
    index = bisect_right([target.onset_s for target in tier.targets], time_s)
    targets = [*tier.targets[:index], repeat_target(tier, index - 1, time_s), *tier.targets[index:]]
    return TierRecord(start=tier.start, targets=targets)


def warp_time(record: GestureRecord, warp: Callable[[float], float], tau_ratio: float = 1) -> GestureRecord:
    """Map every onset and the duration through the monotonic `warp`, and scale the time constants."""
    for name, tier in record.tiers.items():
        targets = [
            edit_target(
                target, onset_s=warp(target.onset_s), tau_s=min(max(target.tau_s * tau_ratio, 0.001), 1)
            )
            for target in tier.targets
        ]
        record = replace_targets(record, name, targets)
    return record.model_copy(update={"duration_s": warp(record.duration_s)})
