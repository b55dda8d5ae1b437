"""Learning connected speech: searching each phrase, and joining the phrases into one gesture.

Phrases are independent, so time and memory grow in proportion to the length of the utterance.
"""

import logging
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from babblelab.learner.bundle import Learner
from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float64Array
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.feedback.losses import build_feedback
from babblelab.learner.motor.gestures import concatenate_gestures
from babblelab.learner.motor.parameters import NamedParameters
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.prosody import Phrase
from babblelab.learner.motor.segments import build_phrase_segments
from babblelab.learner.motor.variation import TokenVariation
from babblelab.learner.search.constraints import ConstraintEvaluator
from babblelab.learner.search.loop import EvaluatedCandidate
from babblelab.learner.search.phrases import PhraseSearch
from babblelab.learner.search.vowel_offsets import offset_vowel_targets
from babblelab.learner.settings import Settings
from babblelab.learner.token_tasks import TokenTask

logger = logging.getLogger(__name__)

TRAILING_SILENCE_S = 0.07  # the end of a phrase's gesture, which counts towards the pause after it
MIN_LOGGED_PHRASE_COUNT = 3


def build_phrase_plan(
    learner: Learner, settings: Settings, phrase: Phrase, variation: TokenVariation | None = None
) -> MotorPlan:
    """Return the motor plan of one phrase."""
    motor_model = MotorModel(prosody=phrase.prosody, variation=variation, **settings.voice_controls)
    return MotorPlan(build_phrase_segments(phrase.words), learner.speaker, motor_model)


def create_phrase_search(
    learner: Learner, settings: Settings, plan: MotorPlan, rng: np.random.Generator
) -> PhraseSearch:
    """Create the search over one phrase, which starts from the learner's repertoire."""
    engine = learner.create_engine(rng)
    evaluator = ConstraintEvaluator(
        plan, settings.resolved_objectives, settings.open_cm2, settings.articulatory_weight
    )
    feedback = build_feedback(settings, learner.perception_model, tuple(plan.phones), rng=rng, member_count=1)
    space = offset_vowel_targets(plan, learner.repertoire.build_search_space(plan), engine)
    return PhraseSearch(evaluator, engine, feedback, space, rng)


def search_phrases(learner: Learner, task: TokenTask) -> tuple[list[Float64Array], list[float]]:
    """Return the best point of each of the task's phrases, and each trial's mean loss over the phrases."""
    rng, points, losses = task.create_rng(), [], []
    for number, (phrase, variation) in enumerate(zip(task.phrases, task.draw_variations(), strict=True), 1):
        plan = build_phrase_plan(learner, task.settings, phrase, variation)
        search = create_phrase_search(learner, task.settings, plan, rng)
        search.run_trials(task.trial_count)
        points.append(search.point)
        losses.append(search.losses)
        if task.trial_count and len(task.phrases) >= MIN_LOGGED_PHRASE_COUNT:
            logger.info("%s: %d of %d phrases", task.stem, number, len(task.phrases))
    phone_counts = [len(phrase.phones) for phrase in task.phrases]
    return points, (phone_counts @ np.array(losses) / len(task.phones)).tolist()


def evaluate_utterance(
    learner: Learner, task: TokenTask, points: Sequence[Float64Array]
) -> EvaluatedCandidate:
    """Synthesise the task's phrases at `points` as one gesture on VocalTractLab, and score the result."""
    settings, phrases = task.settings, task.phrases
    plans = [
        build_phrase_plan(learner, settings, phrase, variation)
        for phrase, variation in zip(phrases, task.draw_variations(), strict=True)
    ]
    parts = [plan.build_gestures(point[None])[0] for plan, point in zip(plans, points, strict=True)]
    durations_s = [float(part.duration_s[0]) for part in parts]
    gaps_s = [max(phrase.prosody.pauses_s[-1] / settings.rate - TRAILING_SILENCE_S, 0) for phrase in phrases]
    starts_s = [0.0, *accumulate(np.add(durations_s, gaps_s)[:-1])]
    gesture = concatenate_gestures(parts, starts_s)
    waveforms = VtlEngine(learner.speaker).synthesise_waveforms(*gesture.sample_controls())

    loss = 0.0
    for phrase, start_s, duration_s in zip(phrases, starts_s, durations_s, strict=True):
        samples = waveforms[
            :, round(start_s * SYNTHESIS_RATE_HZ) : round((start_s + duration_s) * SYNTHESIS_RATE_HZ)
        ]
        feedback = build_feedback(settings, learner.perception_model, phrase.phones)
        loss += float(feedback(samples).sum()) * len(phrase.phones) / len(task.phones)
    named_parts = [plan.build_named_parameters(point) for plan, point in zip(plans, points, strict=True)]
    parameters = NamedParameters(
        named_parts[0].word, [phone for part in named_parts for phone in part.phones]
    )
    return EvaluatedCandidate(parameters, gesture, waveforms[0], loss)
