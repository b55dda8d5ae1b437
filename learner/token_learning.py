"""Learns one token, from its initial parameters to its files. This is the code that a worker runs.

The files are encoded in memory, so a worker needs no access to the output directory.
"""

import io
import logging
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from babblelab.learner.bundle import Learner
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.feedback.losses import Feedback, build_feedback
from babblelab.learner.feedback.networks import SyllableEncoder
from babblelab.learner.gesture_file import (
    AUDIO_SUFFIX,
    BEST_TRIALS_SUFFIX,
    CURVE_SUFFIX,
    GESTURE_SUFFIX,
    GestureRecord,
    WordRecord,
    build_tier_records,
)
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.motor.utterance import FOCUS_MARK
from babblelab.learner.rendering import normalise_peak
from babblelab.learner.search.constraints import ConstraintEvaluator
from babblelab.learner.search.loop import (
    EvaluatedCandidate,
    SearchPass,
    create_parameter_blocks,
    select_best_candidate,
)
from babblelab.learner.search.vowel_offsets import offset_vowel_targets
from babblelab.learner.token_tasks import TokenTask
from babblelab.learner.utterance_learning import evaluate_utterance, search_phrases
from babblelab.stimuli.audio import encode_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.phones import VOWELS

logger = logging.getLogger(__name__)

PROGRESS_INTERVAL_S = 60
PROBE_COUNT = 32  # random search points used to detect which controls are learned


def learn_token(learner: Learner, task: TokenTask) -> dict[str, bytes]:
    """Run the search, re-rank its best candidates on VocalTractLab, and return the files by suffix."""
    vtl_engine = VtlEngine(learner.speaker)
    if task.phrases:
        points, losses = search_phrases(learner, task)
        return encode_token_files(task, vtl_engine, evaluate_utterance(learner, task, points), losses)
    search_passes = run_search_passes(learner, task)
    _, feedback = build_search_problem(learner, task)
    candidate = select_best_candidate(search_passes[-1], vtl_engine, feedback)
    losses = [loss for search_pass in search_passes for loss in search_pass.losses]
    files = encode_token_files(task, vtl_engine, candidate, losses)
    if search_passes[-1].losses:
        files[BEST_TRIALS_SUFFIX] = encode_best_trials(search_passes[-1])
    return files


def check_task_supported(learner: Learner, task: TokenTask) -> None:
    """Raise `InputError` if the motor model or the perception model cannot handle the task's phones."""
    if not task.phrases:
        build_search_problem(learner, task)
    elif isinstance(learner.perception_model, SyllableEncoder):
        raise InputError(f"A syllable encoder cannot give feedback on {task.text!r}. Use a phone recogniser.")


def build_search_problem(
    learner: Learner, task: TokenTask, rng: np.random.Generator | None = None
) -> tuple[MotorPlan, Feedback]:
    """Return the motor plan and the auditory feedback for a word.

    With `rng`, the feedback is a faster, stochastic approximation. Without it, it is deterministic.
    """
    settings, template = task.settings, learner.templates.get(task.text)
    template_prosody = (template.durations_s, template.contour) if template else ()
    (variation,) = task.draw_variations()
    motor_model = MotorModel(settings.motor, *template_prosody)
    motor_model = replace(motor_model, variation=variation, **settings.voice_controls)
    plan = MotorPlan(build_segments(task.text, task.phones), learner.speaker, motor_model)
    phones = task.phones[: plan.phone_count]
    return plan, build_feedback(
        settings, learner.perception_model, phones, template, plan.feedback_duration_s, rng
    )


def run_search_passes(learner: Learner, task: TokenTask) -> list[SearchPass]:
    """Run each pass of a token's search to completion, and return the passes.

    A second pass fixes the vowels of the first and learns the consonants again. Only the last pass applies
    the coarticulation objective, which would otherwise pull a vowel towards its consonant (van Niekerk et
    al. 2023).
    """
    settings, rng = task.settings, task.create_rng()
    plan, feedback = build_search_problem(learner, task, rng)
    engine = learner.create_engine(rng)
    search_space = offset_vowel_targets(plan, learner.repertoire.build_search_space(plan), engine)
    last_log_time_s = time.monotonic()
    search_passes: list[SearchPass] = []
    for pass_number in range(1, settings.pass_count + 1):
        objectives = settings.resolved_objectives
        if pass_number < settings.pass_count:
            objectives = objectives - {"coarticulation"}
        constraints = ConstraintEvaluator(plan, objectives, settings.open_cm2, settings.articulatory_weight)
        if search_passes:
            free_indices = np.flatnonzero(plan.consonant_mask)
            search_space = replace(search_space, start=search_passes[0].estimate_optimum()[0])
        else:
            free_indices = np.arange(len(plan.parameter_names))
        if not len(free_indices):
            break
        blocks = create_parameter_blocks(
            settings.optimiser, plan, search_space, free_indices, task.trial_count, rng
        )
        search_pass = SearchPass(plan, engine, feedback, constraints, blocks, search_space)
        search_passes.append(search_pass)
        for completed_count in search_pass.run_trials(task.trial_count):
            if time.monotonic() - last_log_time_s > PROGRESS_INTERVAL_S:
                logger.info("%s: %s of %s trials", task.stem, f"{completed_count:,}", f"{task.trial_count:,}")
                last_log_time_s = time.monotonic()
    return search_passes


def encode_token_files(
    task: TokenTask,
    vtl_engine: VtlEngine,
    candidate: EvaluatedCandidate,
    losses: Sequence[float] = (),
) -> dict[str, bytes]:
    """Return a token's files by suffix. A token without a search has no learning curve."""
    words = [
        WordRecord(text=word.text, phone_count=len(word.phones), ends_phrase=index == len(phrase.words))
        for phrase in task.phrases
        for index, word in enumerate(phrase.words, 1)
    ]
    focus = " ".join(word.text for phrase in task.phrases for word in phrase.words if word.is_focused)
    gestures = candidate.gesture
    condition = {"condition": task.settings.condition} if task.settings.condition else {}
    record = GestureRecord(
        text=task.text.replace(FOCUS_MARK, ""),
        phones=" ".join(task.phones),
        speaker=vtl_engine.speaker.name,
        duration_s=gestures.duration_s[0],
        tiers=build_tier_records(gestures),
        skill=candidate.parameters,
        words=words,
        learning={
            **condition,
            **({"focus": focus} if focus else {}),
            "token": task.token_number,
            "seed": task.seed,
            "phones_source": task.phones_source,
            "trials": len(losses),
            "loss": round(candidate.loss, 4),
        },
    )
    audio = normalise_peak(candidate.waveform)
    files = {
        AUDIO_SUFFIX: encode_audio(audio, "WAV"),
        GESTURE_SUFFIX: record.model_dump_json(indent=1).encode(),
    }
    if losses:
        rows = "".join(f"{trial},{loss:.5g}\n" for trial, loss in enumerate(losses, 1))
        files[CURVE_SUFFIX] = f"trial,loss\n{rows}".encode()
    if task.settings.pictures:
        from babblelab.learner.pictures.token_figures import encode_token_figures  # matplotlib loads slowly

        files |= encode_token_figures(record, vtl_engine, audio, losses, candidate.loss)
    return files


def encode_best_trials(search_pass: SearchPass) -> bytes:
    """Return a CSV table of the best trials' losses and learned tract targets (Xu et al. 2024, Fig. 10).

    A column is named by the target's index, its label and the control, as in "0 B LD".
    """
    plan = search_pass.plan
    # A control is learned if it varies over random points. The best trials may all have it at a bound.
    probe_points = np.random.default_rng(0).normal(0, 3, (PROBE_COUNT, len(plan.parameter_names)))
    probe_tier = plan.build_gestures(probe_points)[0].tiers["tract"]
    best_tier = plan.build_gestures(search_pass.best_points)[0].tiers["tract"]
    labels = best_tier.labels

    # A value that several targets share gets one column. Vowels are visited first, so a control that a
    # consonant inherits from its vowel is attributed to the vowel.
    columns: dict[bytes, tuple[int, int]] = {}
    for target_index in sorted(
        range(len(labels)), key=lambda index: labels[index] not in (*VOWELS, "release")
    ):
        for control_index, values in enumerate(probe_tier.targets[:, target_index].T):
            if np.ptp(values):
                columns.setdefault(values.tobytes(), (target_index, control_index))

    table = {"loss": search_pass.best_losses}
    for target_index, control_index in sorted(columns.values()):
        name = f"{target_index} {labels[target_index]} {best_tier.controls[control_index]}"
        table[name] = best_tier.targets[:, target_index, control_index]
    buffer = io.BytesIO()
    np.savetxt(buffer, np.transpose(list(table.values())), "%.4g", ",", header=",".join(table), comments="")
    return buffer.getvalue()
