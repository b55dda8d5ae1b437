"""The optimisers, on analytic loss functions."""

import numpy as np
import pytest
from hyperopt import Trials, base, fmin, hp, tpe
from scipy.stats import ks_2samp

from babblelab.learner.motor.repertoire import SearchSpace
from babblelab.learner.search.optimisers import AnnealingOptimiser, CmaOptimiser
from babblelab.learner.search.parzen import TpeOptimiser


def build_space(dimension_count):
    """Build a space that starts at 0, with a standard deviation of 1 and bounds of ±3."""
    return SearchSpace(*(np.full(dimension_count, value) for value in (0.0, 1.0, -3.0, 3.0)))


@pytest.mark.parametrize("optimiser_class", [CmaOptimiser, AnnealingOptimiser, TpeOptimiser])
def test_optimiser_quadratic_loss_finds_minimum(optimiser_class):
    trial_count, minimum = 1600, [2, -1, 0, 1]
    optimiser = optimiser_class(build_space(4), trial_count, np.random.default_rng(0))
    for completed_count in range(0, trial_count, optimiser.population_size):
        points = optimiser.sample_points(1)
        optimiser.report_losses(points, np.square(points - minimum).sum(-1), completed_count / trial_count)
    assert optimiser.estimate_optimum() == pytest.approx(minimum, abs=0.25)


def test_annealing_worse_point_is_accepted_with_metropolis_probability():
    loss_increase, temperature = 0.5, 0.5
    acceptances = []
    for seed in range(200):
        optimiser = AnnealingOptimiser(build_space(1), 22_000, np.random.default_rng(seed))
        optimiser.report_losses(np.full((30, 1), -2.0), np.zeros(30), 0)
        losses = np.repeat([np.inf, loss_increase, np.inf], 10)  # each chain has one acceptable step of three
        progress = (1 - temperature) * optimiser.EXPLORATION_FRACTION
        optimiser.report_losses(np.full((30, 1), 2.0), losses, progress)
        acceptances.append(optimiser.sample_points(1) > 0)
    assert np.mean(acceptances) == pytest.approx(np.exp(-loss_increase / temperature), abs=0.03)


def test_tpe_startup_trials_begin_at_start_and_are_uniform():
    optimiser = TpeOptimiser(build_space(2), 1000, np.random.default_rng(0))
    assert not optimiser.sample_points(1)[0].any()
    stds = []
    for _ in range(8):
        points = optimiser.sample_points(1)
        optimiser.report_losses(points, np.square(points - 2).sum(-1), 0)
        stds.append(optimiser.sample_points(40).std())
    assert stds[:3] == pytest.approx([3**0.5] * 3, abs=0.1)
    assert stds[-1] < 1


@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning:hyperopt")
def test_tpe_same_history_matches_hyperopt_suggest():
    def compute_loss(value):
        return (value - 1) ** 2

    space, trials, rng = hp.uniform("x", -3, 3), Trials(), np.random.default_rng(0)
    fmin(compute_loss, space, tpe.rand.suggest, 60, trials=trials, rstate=rng, verbose=False)
    domain = base.Domain(compute_loss, space)
    expected = [tpe.suggest([60], domain, trials, seed)[0]["misc"]["vals"]["x"][0] for seed in range(200)]

    optimiser = TpeOptimiser(build_space(1), 0, np.random.default_rng(0))
    optimiser.report_losses(np.array(trials.vals["x"])[:, None], np.array(trials.losses()), 0)
    actual = optimiser.sample_points(12)[:, 0]
    assert np.mean(actual) == pytest.approx(np.mean(expected), abs=0.05)
    assert ks_2samp(actual, expected).statistic < 0.2
