"""Estimates the CPU time of token tasks.

VocalTractLab is timed briefly on this machine. Every other cost is a measured ratio to that time.
"""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np

from babblelab.learner.controls import STATE_PERIOD_S
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.search.loop import count_final_candidates
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.learner.token_tasks import TokenTask

TIMED_DURATION_S = 40 * STATE_PERIOD_S
BASE_DURATION_S = 0.25
DURATION_PER_PHONE_S = 0.14
UTTERANCE_PICTURES_COST_S = 0.6  # the duration of audio whose synthesis costs as much
# By optimiser: a trial on the fast engine, with search and feedback, relative to a VocalTractLab synthesis.
FAST_TRIAL_COSTS = {"cma": 1 / 190, "anneal": 1 / 120, "tpe": 1 / 90}


def estimate_cpu_time_s(tasks: Sequence[TokenTask]) -> float:
    """Return the core-seconds that `tasks` need, to within a factor of about two."""
    total_s = 0.0
    for task in tasks:
        settings = task.settings
        # Costs are in units of one VocalTractLab synthesis of the token.
        trial_cost = 1 if settings.engine == "vtl" else FAST_TRIAL_COSTS[settings.optimiser]
        search_cost = task.trial_count * settings.pass_count * trial_cost
        if task.phrases:  # each has its own trials, and only the result is synthesised on VocalTractLab
            token_cost = search_cost + 1
            speech_s = sum(sum(phrase.prosody.durations_s) for phrase in task.phrases)
            total_s += UTTERANCE_PICTURES_COST_S * settings.pictures
        else:
            token_cost = search_cost + count_final_candidates(task.trial_count) + settings.pictures
            speech_s = DURATION_PER_PHONE_S * len(task.phones)
        total_s += token_cost * (BASE_DURATION_S * max(len(task.phrases), 1) + speech_s / settings.rate)
    return total_s * _measure_real_time_factor() if tasks else 0.0


@cache
def _measure_real_time_factor() -> float:
    """Return VocalTractLab's core-seconds per second of audio."""
    plan, engine = (
        MotorPlan(build_segments("ah", ("AA1",)), load_adult_speaker()),
        VtlEngine(load_adult_speaker()),
    )
    tract, glottis = plan.build_gestures(np.zeros((1, len(plan.parameter_names))))[0].sample_controls(
        TIMED_DURATION_S
    )
    engine.compute_tubes(tract[:, 0])  # loads the speaker outside the timed section
    start_time_s = time.process_time()
    engine.synthesise_waveforms(tract, glottis)
    return (time.process_time() - start_time_s) / TIMED_DURATION_S
