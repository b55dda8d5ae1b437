"""Predicted against achieved power in simulated studies: `python -m benchmarks.calibration_power`.

Each simulated pilot gives a number of listeners for a power of 80%. Studies of that size are then simulated,
and tested as a report tests them. It prints the table of docs/power.md.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from babblelab.evaluation.statistics.intervals import SIGNIFICANCE_LEVEL, ClusteredRateEstimator
from babblelab.evaluation.statistics.planning import (
    PilotSample,
    VarianceComponents,
    compute_power,
    estimate_components,
    find_listener_count,
)

TARGET_POWER = 0.8
PILOT_COUNT = 200
STUDIES_PER_PILOT = 5
MAX_SIMULATED_LISTENERS = 1000


@dataclass(frozen=True)
class PowerDesign:
    """Two conditions, with normal listener and item effects that differ by condition."""

    effect: float
    is_binary: bool = False
    is_paired: bool = True
    has_random_items: bool = False
    item_count: int = 30
    pilot_listener_count: int = 30
    item_factor: int = 1  # the study has this many times the pilot's items

    def simulate_sample(self, listener_count: int, rng: np.random.Generator) -> PilotSample:
        levels, listeners, items = np.indices((2, listener_count, self.item_count)).reshape(3, -1)
        listeners = listeners if self.is_paired else listeners + listener_count * levels
        item_effects = rng.normal(0, 0.15, (2, self.item_count)) + rng.normal(0, 0.4, self.item_count)
        if not self.has_random_items:
            item_effects = np.tile(np.linspace(-0.6, 0.6, self.item_count), (2, 1))
        listener_effects = rng.normal(0, 0.25, (2, 2 * listener_count)) + rng.normal(
            0, 0.4, 2 * listener_count
        )
        latent = self.effect * levels + listener_effects[levels, listeners] + item_effects[levels, items]
        if self.is_binary:
            values = (rng.random(len(latent)) < expit(0.8 + latent)).astype(float)
        else:
            values = np.clip(np.rint(3 + latent + rng.normal(0, 0.7, len(latent))), 1, 5)
        return PilotSample(levels, listeners, items, np.zeros_like(items), values, np.ones(len(values)))

    def compute_difference(self) -> float:
        """Return the true difference between the conditions' means, from common random numbers."""
        samples = (
            replace(self, effect=effect, item_count=300).simulate_sample(1000, np.random.default_rng(0))
            for effect in (0, self.effect)
        )
        return np.diff([sample.values[sample.levels == 1].mean() for sample in samples]).item()

    def predict_power(self, components: VarianceComponents, difference: float, listener_count: int) -> float:
        error = components.predict_error(listener_count, self.item_factor, self.has_random_items)
        return compute_power(difference, *error, SIGNIFICANCE_LEVEL)

    def is_significant(self, sample: PilotSample) -> bool:
        items = sample.items if self.has_random_items else np.zeros_like(sample.items)
        estimator = ClusteredRateEstimator(sample.levels, sample.listeners, items, level_count=2)
        return bool(
            estimator.estimate_differences(sample.values).compute_p_values()[0, 0, 1] < SIGNIFICANCE_LEVEL
        )


DESIGNS = {
    "Ratings, same listeners": PowerDesign(0.18),
    "Ratings, same listeners, pilot of 12": PowerDesign(0.18, pilot_listener_count=12),
    "Ratings, same listeners, small study": PowerDesign(0.4),
    "Ratings, different listeners": PowerDesign(0.3, is_paired=False),
    "Ratings, new items": PowerDesign(0.25, has_random_items=True),
    "Ratings, new items, twice as many": PowerDesign(0.2, has_random_items=True, item_factor=2),
    "Words, same listeners": PowerDesign(0.3, is_binary=True),
    "Words, different listeners": PowerDesign(0.4, is_binary=True, is_paired=False),
    "Words, new items": PowerDesign(0.4, is_binary=True, has_random_items=True),
}


def measure_power(
    design: PowerDesign, pilot_count: int, rng: np.random.Generator
) -> tuple[float, float, float]:
    """Return the median recommended number of listeners, and the mean predicted and achieved power."""
    difference = design.compute_difference()
    study_design = replace(design, item_count=design.item_count * design.item_factor)
    counts, predictions, outcomes = [], [], []
    for _ in range(pilot_count):
        components = estimate_components(design.simulate_sample(design.pilot_listener_count, rng))
        predict_power = partial(design.predict_power, components, difference)
        count = find_listener_count(predict_power, TARGET_POWER)
        counts.append(count := min(count or MAX_SIMULATED_LISTENERS, MAX_SIMULATED_LISTENERS))
        predictions.append(predict_power(count))
        outcomes += [
            design.is_significant(study_design.simulate_sample(count, rng)) for _ in range(STUDIES_PER_PILOT)
        ]
    return float(np.median(counts)), float(np.mean(predictions)), float(np.mean(outcomes))


def main() -> None:
    print("| Design | Listeners | Predicted power (%) | Achieved power (%) |\n|---|---|---|---|")
    for name, design in DESIGNS.items():
        count, predicted, achieved = measure_power(design, PILOT_COUNT, np.random.default_rng(0))
        print(f"| {name} | {count:.0f} | {100 * predicted:.1f} | {100 * achieved:.1f} |", flush=True)


if __name__ == "__main__":
    main()
