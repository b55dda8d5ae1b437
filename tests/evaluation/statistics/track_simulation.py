"""Simulated adaptive tracks, and the accuracy of the estimates from them.

The tracks follow the task's step rule with its default settings, and the report's estimator analyses them.
Listeners' SRTs have a mean of -7 dB and an SD of 1.5 dB. Items differ in difficulty with an SD of 1 dB, and
are drawn anew for each study. The true slope is that of a listener's function, averaged over items.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from babblelab.app.design import StudyItem
from babblelab.app.tasks.adaptive_settings import AdaptiveSettings
from babblelab.app.tasks.staircases import TrackState
from babblelab.evaluation.statistics.psychometric import PsychometricFit
from babblelab.evaluation.tasks.adaptive import analyse_tracks

MEAN_SRT_DB, LISTENER_SD_DB, ITEM_SD_DB = -7.0, 1.5, 1.0


@dataclass(frozen=True)
class Design:
    """A simulated experiment with one track per listener. `slope` is that of one item, in logits per dB."""

    name: str
    listener_count: int
    trial_count: int
    word_count: int = 1
    slope: float = 0.65
    choice_count: int = 0


DESIGNS = (
    Design("20 sentences of 5 words, 8 listeners", 8, 20, 5),
    Design("20 sentences of 5 words, 24 listeners", 24, 20, 5),
    Design("20 sentences of 8 words, shallow, 12 listeners", 12, 20, 8, 0.4),
    Design("24 triplets, 1-down 1-up, 16 listeners", 16, 24, slope=0.8),
    Design("40 four-way choices, 2-down 1-up, 16 listeners", 16, 40, slope=0.5, choice_count=4),
)


def simulate_tracks(design: Design, study_count: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Return responses in which each study is a condition, and the true SRT of each track."""
    generator, shape = np.random.default_rng(seed), (study_count, design.listener_count, design.trial_count)
    settings = AdaptiveSettings(responses="choice" if design.choice_count else "typed")
    rule = settings.build_step_rule(
        [StudyItem(role="test", set="", file="", text=" ".join("a" * design.word_count))]
    )
    guess_rate = 1 / design.choice_count if design.choice_count else 0.0
    srts_db = generator.normal(MEAN_SRT_DB, LISTENER_SD_DB, shape[:2])
    items = generator.permuted(np.broadcast_to(np.arange(design.trial_count), shape), axis=2)
    difficulties_db = generator.normal(0, ITEM_SD_DB, (study_count, 1, design.trial_count))
    thresholds_db = srts_db[..., None] + np.take_along_axis(difficulties_db, items, axis=2)
    states, (snrs_db, successes) = [TrackState(settings.start_snr_db)] * srts_db.size, np.zeros((2, *shape))
    for trial in range(design.trial_count):
        snrs_db[..., trial] = np.reshape([state.snr_db for state in states], shape[:2])
        logistic = expit(design.slope * (snrs_db[..., trial] - thresholds_db[..., trial]))
        successes[..., trial] = generator.binomial(
            design.word_count, guess_rate + (1 - guess_rate) * logistic
        )
        scores = (successes[..., trial] / design.word_count).ravel().tolist()
        states = list(map(rule.advance_track, states, scores, strict=True))
    studies, listeners, trials = np.indices(shape).reshape(3, -1)
    labels = {"condition": studies, "listener": listeners, "item": items.ravel()}
    responses = pd.DataFrame(labels).assign(source="", track="", talker="").astype("category")
    return responses.assign(
        trial=trials + 1.0,
        snr_db=snrs_db.ravel(),
        next_snr_db=np.nan,
        successes=successes.ravel(),
        trial_count=float(design.word_count),
        guess_rate=guess_rate,
    ), srts_db.ravel()


def compute_true_slope(design: Design) -> float:
    """Fit a logistic function to the mean of the items' functions, within 1.5 logits of the SRT."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    x = np.linspace(-1.5, 1.5, 21) / design.slope
    means = expit(design.slope * (x[:, None] - ITEM_SD_DB * nodes)) @ weights / weights.sum()
    return float(PsychometricFit(np.zeros(len(x), int), x, 1000 * means, 1000.0).build_table()["slope"][0])


def measure_design(design: Design, study_count: int) -> dict[str, float]:
    """Measure the errors of single tracks in dB, and the slope's bias and each coverage in percent."""
    responses, srts_db = simulate_tracks(design, study_count)
    results, true_slope = analyse_tracks(responses), compute_true_slope(design)
    mean_srt_db = MEAN_SRT_DB if design.listener_count > 1 else srts_db
    errors_db = results.tracks["threshold"] - srts_db

    def measure_coverage(table: pd.DataFrame, name: str, truth: float | np.ndarray) -> float:
        is_covered = (table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])
        return 100 * is_covered[table[f"{name}_low"].notna()].mean()

    return {
        "track bias": errors_db.mean(),
        "track SD": errors_db.std(),
        "slope bias %": 100 * (results.conditions["slope"].median() / true_slope - 1),
        "track coverage": measure_coverage(results.tracks, "threshold", srts_db),
        "mean coverage": measure_coverage(results.conditions, "threshold", mean_srt_db),
        "slope coverage": measure_coverage(results.conditions, "slope", true_slope),
        "no slope %": 100 * results.conditions["slope"].isna().mean(),
    }
