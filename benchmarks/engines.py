"""Compare the speed and the losses of the fast engine and VocalTractLab: `python -m benchmarks.engines`.

Both engines synthesise the same candidates for "bad", taken from early in a search and given a duration of
0.66 s. Both times include the geometry.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import spearmanr

from babblelab.learner.controls import Float32Array
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.feedback.losses import Feedback
from babblelab.learner.search.loop import SearchPass
from babblelab.learner.search.optimisers import CmaOptimiser
from babblelab.learner.settings import Settings
from babblelab.learner.token_learning import build_search_problem, run_search_passes
from babblelab.learner.token_tasks import build_token_tasks
from babblelab.learner.training.provisioning import prepare_learner
from babblelab.stimuli.lexicon import Lexicon

POPULATION_SIZE = CmaOptimiser.population_size
WORD_DURATION_S = 0.66
REPEAT_COUNT = 20


def measure_cpu_s(function: Callable[[], object]) -> float:
    """Measure the process CPU time of one call of `function`."""
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


def _run_partial_search(trial_count: int) -> tuple[SearchPass, Feedback]:
    """Return the search after `trial_count` trials, and the feedback of the full ensemble."""
    settings = Settings(trials=trial_count, start="neutral")
    learner, (task,) = prepare_learner(settings), build_token_tasks(["bad"], 1, settings, Lexicon())
    return run_search_passes(learner, task)[0], build_search_problem(learner, task)[1]


def build_trial_controls(candidate_count: int) -> tuple[Float32Array, Float32Array]:
    """Build the tract and glottis states of `candidate_count` candidates, proposed after 320 trials."""
    search, _ = _run_partial_search(320)
    gestures, _ = search.plan.build_gestures(search.propose_population().points[:candidate_count])
    return replace(gestures, duration_s=np.full(candidate_count, WORD_DURATION_S)).sample_controls()


def main() -> None:
    torch.set_num_threads(1)
    search, feedback = _run_partial_search(0)
    controls = build_trial_controls(POPULATION_SIZE)
    fast_engine, vtl_engine = search.engine, VtlEngine(search.plan.speaker)

    vtl_outputs = []
    vtl_total_s = measure_cpu_s(lambda: vtl_outputs.append(vtl_engine.synthesise_waveforms(*controls)))
    fast_total_s = measure_cpu_s(
        lambda: [fast_engine.synthesise_waveforms(*controls) for _ in range(REPEAT_COUNT)]
    )
    vtl_s, fast_s = vtl_total_s / POPULATION_SIZE, fast_total_s / POPULATION_SIZE / REPEAT_COUNT
    vtl_losses = feedback(vtl_outputs[0]).sum(-1)
    fast_losses = feedback(fast_engine.synthesise_waveforms(*controls)).sum(-1)

    print(f"Time per trial: VocalTractLab {1e3 * vtl_s:.0f} ms, fast engine {1e3 * fast_s:.2f} ms")
    print(f"The fast engine is {vtl_s / fast_s:.0f} times as fast")
    print(f"Spearman's rho between their losses: {spearmanr(vtl_losses, fast_losses).statistic:.3f}")


if __name__ == "__main__":
    main()
