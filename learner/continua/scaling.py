"""Sets the duration of a gesture or of one of its phones, and its pitch."""

import numpy as np

from babblelab.learner.continua.constrictions import (
    compute_arrival_times_s,
    list_constrictions,
    restore_constrictions,
)
from babblelab.learner.continua.editing import edit_target, find_target_indices, sample_tier, warp_time
from babblelab.learner.continua.measurements import (
    PITCH_RANGE_HZ,
    compute_median_pitch_hz,
    compute_phone_interval_s,
)
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import MAX_DURATION_S, GestureRecord, TierRecord
from babblelab.stimuli.errors import InputError

DURATION_RATIO_RANGE = (0.25, 4.0)
MIN_INTERVAL_S = 0.03  # between the onset of a phone's movements and that of the next phone's
MAX_ITERATIONS, TOLERANCE_S = 8, 0.001


def set_total_duration(record: GestureRecord, duration_s: float) -> GestureRecord:
    """Scale all onsets and time constants, so that the tract passes through the same shapes."""
    low, high = DURATION_RATIO_RANGE
    max_s = min(high * record.duration_s, MAX_DURATION_S)
    if not low * record.duration_s <= duration_s <= max_s:
        raise InputError(
            f"The duration of {record.text!r} must be from {np.ceil(1000 * low * record.duration_s):g} to "
            f"{np.floor(1000 * max_s):g} ms, not {1000 * duration_s:g}. Add --phone to vary one phone."
        )
    ratio = duration_s / record.duration_s
    return warp_time(record, lambda time_s: ratio * time_s, ratio)


def set_phone_duration(
    record: GestureRecord, position: int, duration_s: float, engine: VtlEngine
) -> GestureRecord:
    """Stretch the interval between a phone's movements and the next phone's. Transitions keep their speed."""
    onsets_s: dict[int, list[float]] = {}
    for name in ("tract", "folds"):
        for segment, index in find_target_indices(record, name).items():
            onsets_s.setdefault(segment.position, []).append(record.tiers[name].targets[index].onset_s)
    start_s = max(*onsets_s[position], 0)
    final_onsets_s = [
        target.onset_s
        for tier in record.tiers.values()
        for target in tier.targets
        if target.label in ("release", "end", "stop") and target.onset_s > start_s
    ]
    end_s = min(*onsets_s.get(position + 1, []), *final_onsets_s, record.duration_s, MAX_DURATION_S)
    end_s = max(end_s, start_s + 1e-4)

    candidate, extension_s = record, 0.0
    for _ in range(MAX_ITERATIONS):
        first_s, last_s = compute_phone_interval_s(candidate, position)
        if abs(error_s := last_s - first_s - duration_s) <= TOLERANCE_S:
            constrictions = list_constrictions(
                candidate, [record], engine, compute_arrival_times_s(candidate)
            )
            return restore_constrictions(candidate, constrictions, engine)
        extension_s = max(extension_s - error_s, min(MIN_INTERVAL_S - (end_s - start_s), 0))
        candidate = _extend_interval(record, start_s, end_s, extension_s)
    raise InputError(
        f"The {record.phones.split()[position]} of {record.text!r} cannot last {1000 * duration_s:g} ms. "
        f"The nearest possible duration is {1000 * (duration_s + error_s):.0f} ms."
    )


def _extend_interval(
    record: GestureRecord, start_s: float, end_s: float, extension_s: float
) -> GestureRecord:
    return warp_time(
        record, lambda time_s: time_s + float(np.interp(time_s, [start_s, end_s], [0, extension_s]))
    )


def set_pitch(record: GestureRecord, pitch_hz: float) -> GestureRecord:
    """Transpose the pitch contour, so that its median over the vowels is `pitch_hz`."""
    tier, median_hz = record.tiers["pitch"], compute_median_pitch_hz(record)
    contour_hz = sample_tier(record, "pitch", ["F0"], np.arange(0, record.duration_s, 0.005))
    low_hz, high_hz = median_hz * np.array(PITCH_RANGE_HZ) / [contour_hz.min(), contour_hz.max()]
    if not low_hz <= pitch_hz <= high_hz:
        raise InputError(
            f"The pitch of {record.text!r} must be from {np.ceil(low_hz):g} to {np.floor(high_hz):g} Hz, "
            f"not {pitch_hz:g}."
        )
    ratio = pitch_hz / median_hz
    targets = [edit_target(target, {"F0": ratio * target.target["F0"]}) for target in tier.targets]
    tier = TierRecord(start=tier.start | {"F0": ratio * tier.start["F0"]}, targets=targets)
    return record.model_copy(update={"tiers": record.tiers | {"pitch": tier}})
