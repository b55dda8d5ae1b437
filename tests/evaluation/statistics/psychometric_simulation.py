"""Simulated experiments with constant stimuli, and the coverage of their psychometric fits.

Listeners differ in threshold (SD 1.5 dB) and slope (SD 15%), and items in difficulty (SD 1.5 dB). Each
listener hears each item once, at a level that rotates over listeners. The truth is the function that is
fitted to the whole population.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from babblelab.evaluation.statistics.psychometric import PsychometricFit

THRESHOLD_DB, SLOPE = -5.0, 0.5
LISTENER_SD_DB, ITEM_SD_DB, LOG_SLOPE_SD = 1.5, 1.5, 0.15
POPULATION_SIZE = 400_000


@dataclass(frozen=True)
class Design:
    """A simulated experiment with constant stimuli."""

    name: str
    listener_count: int
    item_count: int
    levels_db: tuple[int, ...]
    word_count: int = 1
    guess_rate: float = 0.0
    lapse_rate: float = 0.0

    def compute_probabilities(self, x: np.ndarray, thresholds: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Compute the probability of a correct word."""
        return self.guess_rate + (1 - self.guess_rate - self.lapse_rate) * expit(slopes * (x - thresholds))


WIDE_LEVELS_DB = (-14, -10, -6, -2, 2, 6, 10)
DESIGNS = (
    Design("words, 8 listeners x 40", 8, 40, (-11, -7, -3, 1)),
    Design("words, 24 listeners x 60", 24, 60, (-11, -7, -3, 1)),
    Design("5 keywords, 12 listeners x 40", 12, 40, (-8, -6, -4, -2), 5),
    Design("4 alternatives, 3% lapses, 14 listeners x 70", 14, 70, WIDE_LEVELS_DB, 1, 0.25, 0.03),
    Design("2 alternatives, 2% lapses, 21 listeners x 105", 21, 105, WIDE_LEVELS_DB, 1, 0.5, 0.02),
)


def measure_coverage(design: Design, study_count: int) -> dict[str, float]:
    """Measure the percentage of studies whose intervals cover the true threshold and the true slope."""
    generator, levels = np.random.default_rng(0), np.array(design.levels_db, float)
    options = {"guess_rate": design.guess_rate, "lapse_rate": None if design.guess_rate else 0.0}
    population_means = design.compute_probabilities(
        levels[:, None],
        generator.normal(THRESHOLD_DB, np.hypot(LISTENER_SD_DB, ITEM_SD_DB), POPULATION_SIZE),
        SLOPE * generator.lognormal(0, LOG_SLOPE_SD, POPULATION_SIZE),
    ).mean(axis=1)
    truth = PsychometricFit(
        np.zeros(len(levels), int), levels, 1e6 * population_means, 1e6, **options
    ).build_table()

    studies, listeners, items = np.indices((study_count, design.listener_count, design.item_count))
    x = levels[(listeners + items) % len(levels)]
    thresholds = generator.normal(THRESHOLD_DB, LISTENER_SD_DB, (study_count, design.listener_count, 1))
    difficulties = generator.normal(0, ITEM_SD_DB, (study_count, 1, design.item_count))
    slopes = SLOPE * generator.lognormal(0, LOG_SLOPE_SD, thresholds.shape)
    successes = generator.binomial(
        design.word_count, design.compute_probabilities(x, thresholds + difficulties, slopes)
    )
    fits = PsychometricFit(
        studies.ravel(),
        x.ravel(),
        successes.ravel().astype(float),
        float(design.word_count),
        listeners=listeners.ravel(),
        items=items.ravel(),
        **options,
    ).build_table()
    return {
        name: 100
        * ((fits[f"{name}_low"] <= truth[name][0]) & (truth[name][0] <= fits[f"{name}_high"])).mean()
        for name in ("threshold", "slope")
    }
