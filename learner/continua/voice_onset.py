"""Sets the voice onset time (VOT) of a stop by the timing of the larynx.

Voicing starts abruptly, so that its first pulse is unambiguous. The phase of VocalTractLab's glottis is the
integral of F0, whether or not the folds vibrate, so adduction alone would give only multiples of the period.
A small change of F0 well before the release therefore moves a pulse to the requested time.
"""

from bisect import bisect_right

import numpy as np

from babblelab.learner.continua.editing import (
    edit_target,
    find_target_indices,
    list_segments,
    replace_targets,
    sample_tier,
    split_tier,
    warp_time,
)
from babblelab.learner.continua.measurements import (
    BURST_DELAY_S,
    StopTiming,
    compute_vot_window_end_s,
    find_stop_timing,
    get_next_segment,
    measure_vot_s,
)
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import GestureRecord
from babblelab.learner.motor.segments import Manner, Segment
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.stimuli.errors import InputError

MAX_ERROR_S, TOLERANCE_S = 0.003, 0.001
MAX_ITERATIONS = 6
ABRUPT_TAU_S, CLOSURE_TAU_S = 0.001, 0.003
MIN_VOICED_S = 0.035  # an abrupt movement must have settled before a slower one inherits its derivatives
MIN_SILENCE_S = 0.045  # between a closure that follows a sound and the voice onset or release

# The adult's settings. During a voiceless closure, the chink lets the oral pressure rise. A short VOT needs a
# lower oral pressure, without which the first cycles would be weak.
CLOSURE_CHINK_KNOTS = ((0.0, 0.025, 0.04), (0.01, 0.03, 0.08))  # VOT in s, and the area in cm2
CLOSED_GAP_CM, SEALED_GAP_CM = -0.002, -0.02
ASPIRATION = {"XB": 0.05, "XT": 0.05, "CA": 0.05}
PREVOICING = {"XB": 0.005, "XT": 0.01, "CA": 0.003}
# A VOT in this range leaves no time for a burst: the first pulse starts the sound.
SIMULTANEOUS_RANGE_S = (-0.0025, 0.0025)
# From the burst's usual time to that pulse. It grows until the tract is open enough for a strong pulse.
SIMULTANEOUS_DELAY_S, DELAY_INCREMENT_S = 0.0087, 0.0015
SIMULTANEOUS_LEAD_S = 0.006

# The glottal phase at the voice onset, in cycles, and the time by which the folds start to move before it.
CLOSING_PHASE, OPENING_PHASE = 0.48, 0.1
# Vibration starts before adduction, which would otherwise make a weaker pulse half a cycle early.
VIBRATION_LEAD_S, ADDUCTION_LEAD_S, PREVOICING_LEAD_S = 0.006, 0.0045, 0.008
PHASE_SHIFT_DURATION_S, PHASE_SHIFT_SETTLING_TAUS = 0.2, 10


def prepare_closure(
    record: GestureRecord, stop: Segment, vots_s: list[float], engine: VtlEngine
) -> tuple[GestureRecord, StopTiming]:
    """Lengthen the closure of `stop` to fit all `vots_s`, so that every step has the same duration.

    Raises:
        InputError: The stop has no closure, or the following phone is too short for a VOT.
    """
    timing = _require_stop_timing(record, stop, engine)
    ready_s = max(
        timing.closure_s + (MIN_SILENCE_S if stop.position else 0),
        *(
            target.onset_s + 8 * target.tau_s
            for target in record.tiers["lungs"].targets
            if target.label == "rise" and target.onset_s < timing.release_s
        ),
        0,
    )
    successor = get_next_segment(record, stop)
    if (extension_s := ready_s - timing.release_s - min(*vots_s, 0)) > 0:
        cut_s = record.tiers["tract"].targets[find_target_indices(record, "tract")[successor]].onset_s
        record = warp_time(record, lambda time_s: time_s + extension_s * (time_s >= cut_s))
        timing = StopTiming(timing.closure_s, _require_stop_timing(record, stop, engine).release_s)
    if successor.manner is Manner.APPROXIMANT and successor != list_segments(record)[-1]:
        successor = get_next_segment(record, successor)  # aspiration may last through an approximant
    later_targets = record.tiers["folds"].targets[find_target_indices(record, "folds")[successor] + 1 :]
    end_s = later_targets[0].onset_s if later_targets else record.duration_s
    if max(vots_s) > (max_vot_s := end_s - timing.release_s - MIN_VOICED_S):
        raise InputError(
            f"A VOT of {1000 * max(vots_s):g} ms leaves no voicing in the {successor.phone} of "
            f"{record.text!r}. The maximum is {np.floor(1000 * max_vot_s):g} ms, unless --duration first "
            "lengthens that phone."
        )
    return record, timing


def _require_stop_timing(record: GestureRecord, stop: Segment, engine: VtlEngine) -> StopTiming:
    if (timing := find_stop_timing(record, stop, engine)) is None:
        raise InputError(
            f"The {stop.phone} of {record.text!r} has no complete closure and release, so it has no VOT."
        )
    return timing


def set_vot(
    record: GestureRecord, stop: Segment, timing: StopTiming, vot_s: float, engine: VtlEngine
) -> GestureRecord:
    """Adjust the laryngeal timing until the VOT in VocalTractLab's audio is `vot_s`.

    `record` and `timing` come from `prepare_closure`. Raise `InputError` if the error exceeds `MAX_ERROR_S`.
    """
    fold_scale = engine.speaker.anatomy.fold_length_cm / load_adult_speaker().anatomy.fold_length_cm
    is_simultaneous = SIMULTANEOUS_RANGE_S[0] < vot_s < SIMULTANEOUS_RANGE_S[1]
    phase = OPENING_PHASE if vot_s <= SIMULTANEOUS_RANGE_S[0] else CLOSING_PHASE
    offset_s, attempts = (SIMULTANEOUS_DELAY_S - vot_s) * is_simultaneous, []
    for iteration in range(MAX_ITERATIONS):
        onset_s = timing.release_s + BURST_DELAY_S + vot_s + offset_s
        candidate = _set_folds(record, stop, timing, vot_s, onset_s, fold_scale)
        candidate = _set_phase(candidate, timing, onset_s, phase)
        controls = candidate.build_gestures().sample_controls(
            compute_vot_window_end_s(candidate, stop, timing)
        )
        error_s = measure_vot_s(engine.synthesise_waveforms(*controls)[0], candidate, stop, timing) - vot_s
        attempts.append((abs(error_s), candidate))
        if abs(error_s) <= (SIMULTANEOUS_RANGE_S[1] if is_simultaneous else TOLERANCE_S):
            break
        if is_simultaneous:
            offset_s += DELAY_INCREMENT_S
        else:  # the measurement jumps by a period where a pulse appears, so corrections are limited
            offset_s -= float(np.clip(error_s, -MAX_ERROR_S, MAX_ERROR_S)) * 0.85**iteration
    error_s, candidate = min(attempts, key=lambda attempt: attempt[0])
    if error_s > MAX_ERROR_S:
        raise InputError(
            f"The {stop.phone} of {record.text!r} cannot have a VOT of {1000 * vot_s:g} ms: the smallest "
            f"error is {1000 * error_s:.1f} ms. Use another value or token."
        )
    return candidate


def _set_folds(
    record: GestureRecord, stop: Segment, timing: StopTiming, vot_s: float, onset_s: float, fold_scale: float
) -> GestureRecord:
    """Replace the vocal fold targets from the closure to the vowel, so that voicing starts at `onset_s`."""
    targets, indices = record.tiers["folds"].targets, find_target_indices(record, "folds")
    stop_index, vowel_index = indices[stop], indices[get_next_segment(record, stop)]
    vowel = edit_target(targets[vowel_index], tau_s=ABRUPT_TAU_S)
    closure_s = (
        timing.closure_s - 3 * CLOSURE_TAU_S if stop.position else min(targets[stop_index].onset_s, -0.1)
    )
    closure = edit_target(vowel, {"RA": 0}, label=stop.phone, onset_s=closure_s, tau_s=CLOSURE_TAU_S)

    def scale_setting(setting: dict[str, float]) -> dict[str, float]:
        return {control: fold_scale * value for control, value in setting.items()}

    sealed_closure = edit_target(closure, {"XB": SEALED_GAP_CM, "XT": SEALED_GAP_CM, "CA": 0})
    if vot_s <= SIMULTANEOUS_RANGE_S[0]:
        voicing_s = onset_s - PREVOICING_LEAD_S
        new_targets = [
            sealed_closure,
            edit_target(vowel, scale_setting(PREVOICING), label="prevoicing", onset_s=voicing_s),
            edit_target(vowel, onset_s=max(timing.release_s, voicing_s)),
        ]
    elif vot_s < SIMULTANEOUS_RANGE_S[1]:
        new_targets = [sealed_closure, edit_target(vowel, onset_s=onset_s - SIMULTANEOUS_LEAD_S)]
    else:
        chink_cm2 = fold_scale * float(np.interp(vot_s, *CLOSURE_CHINK_KNOTS))
        voicing_s = onset_s - VIBRATION_LEAD_S
        aspiration = edit_target(
            vowel,
            scale_setting(ASPIRATION) | {"RA": 0, "AS": 0},
            label="aspiration",
            onset_s=min(timing.release_s - ABRUPT_TAU_S, voicing_s),
        )
        new_targets = [
            edit_target(closure, {"XB": CLOSED_GAP_CM, "XT": CLOSED_GAP_CM, "CA": chink_cm2, "AS": 0}),
            aspiration,
            edit_target(aspiration, {"RA": vowel.target["RA"]}, label="vibration", onset_s=voicing_s),
            edit_target(vowel, onset_s=onset_s - ADDUCTION_LEAD_S),
        ]
    earlier_targets = [
        edit_target(target, onset_s=min(target.onset_s, closure_s)) for target in targets[:stop_index]
    ]
    settled_s = new_targets[-1].onset_s + MIN_VOICED_S
    later_targets = [
        edit_target(target, onset_s=max(target.onset_s, settled_s)) for target in targets[vowel_index + 1 :]
    ]
    return replace_targets(record, "folds", [*earlier_targets, *new_targets, *later_targets])


def _set_phase(record: GestureRecord, timing: StopTiming, time_s: float, phase: float) -> GestureRecord:
    """Add an offset to the earlier F0 targets, such that the glottis has `phase` (cycles) at `time_s`."""
    tier = record.tiers["pitch"]
    index = bisect_right([target.onset_s for target in tier.targets], timing.closure_s)
    end_s = timing.release_s - PHASE_SHIFT_SETTLING_TAUS * tier.targets[max(index - 1, 0)].tau_s
    start_s = end_s - PHASE_SHIFT_DURATION_S
    targets = split_tier(split_tier(tier, start_s), end_s).targets
    times_s = np.linspace(0, time_s, round(time_s * 2000) + 2)

    def add_offset(offset_hz: float) -> GestureRecord:
        offset_targets = [
            edit_target(target, {"F0": target.target["F0"] + offset_hz * (start_s <= target.onset_s < end_s)})
            for target in targets
        ]
        return replace_targets(record, "pitch", offset_targets)

    # The trajectory is linear in its targets.
    base_cycles, raised_cycles = (
        float(
            np.trapezoid(
                sample_tier(add_offset(offset_hz), "pitch", ["F0"], times_s)[:, 0].astype(float), times_s
            )
        )
        for offset_hz in (0, 10)
    )
    shift_cycles = (phase - base_cycles + 0.5) % 1 - 0.5
    return add_offset(10 * shift_cycles / (raised_cycles - base_cycles))
