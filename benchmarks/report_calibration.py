"""Interval coverage and false positive rates in simulated studies: `python -m benchmarks.report_calibration`.

It prints the calibration tables of docs/reports.md. `TalkerDesign` generates the studies with several
talkers, and `tests.evaluation.statistics.simulation` those with one.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit

from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.statistics.clustering import FloatArray, IndexArray
from babblelab.evaluation.statistics.intervals import SIGNIFICANCE_LEVEL, ClusteredRateEstimator
from tests.evaluation.statistics.simulation import (
    SimulatedDesign,
    estimate_coverage,
    estimate_false_positive_rates,
)

STUDY_COUNT = 3000
DETAIL_STUDY_COUNT = 200  # of those, for the intervals of single talkers, listeners and items
BATCH_RESPONSES = 40_000
INSERTION_RATE = 0.03  # inserted words per target word, which let the WER exceed 1

CROSSED_DESIGN = SimulatedDesign(word_sd=0.8, token_sd=0.6)
INTERVAL_DESIGNS = {
    "Listener effects": SimulatedDesign(),
    "Listener effects, one token per word": SimulatedDesign(tokens_per_word=1),
    "Small listener effects": SimulatedDesign(listener_sd=0.3),
    "Listener and word effects": SimulatedDesign(word_sd=0.8),
    "Listener, word and token effects": CROSSED_DESIGN,
    "The same, phoneme accuracy": replace(CROSSED_DESIGN, trials_per_response=3),
    "The same, near ceiling": replace(CROSSED_DESIGN, log_odds=3.0),
    "The same, 60 words, each listener hears a third": replace(
        CROSSED_DESIGN, word_count=60, presented_fraction=1 / 3
    ),
    "One machine, word and token effects": replace(CROSSED_DESIGN, listener_count=1, listener_sd=0),
}


@dataclass(frozen=True)
class TalkerDesign:
    """A study in which listeners, items and talkers are drawn anew, and differ in each condition.

    A person hears each item once per condition, from talkers in rotation. A machine (`listener_count` 1)
    hears every recording. Each random effect is normal in the log-odds of a correct word.
    """

    talker_count: int  # in each condition
    is_nested: bool = False  # whether each condition has its own talkers
    listener_count: int = 16
    item_count: int = 24
    words_per_item: int = 1
    condition_count: int = 2
    log_odds: float = 0.5  # of the first condition
    effect: float = 0.8  # the last condition's increase in log-odds, in the studies that have one
    talker_sd: float = 0.7
    talker_in_condition_sd: float = 0.5
    has_own_listeners: bool = False  # whether each condition has its own listeners
    has_own_items: bool = False  # whether each talker has their own items
    is_unbalanced: bool = False  # whether half of the talkers have twice as many responses as the others

    def build_responses(self, study_count: int) -> dict[str, IndexArray]:
        """Build the study, condition, listener, item and talker of each response."""
        is_machine = self.listener_count == 1
        presentation_count = self.talker_count if is_machine else self.listener_count
        shape = (study_count, self.condition_count, presentation_count, self.item_count)
        studies, conditions, presentations, items = (axis.ravel() for axis in np.indices(shape))
        rotation_length = self.talker_count * 3 // 2 if self.is_unbalanced else self.talker_count
        rotation = (items + presentations * (not self.has_own_items)) % rotation_length
        talkers = rotation % self.talker_count + self.is_nested * conditions * self.talker_count
        listeners = (presentations + self.has_own_listeners * conditions * presentation_count) * (
            not is_machine
        )
        return {
            "study": studies,
            "condition": conditions,
            "listener": listeners,
            "item": items,
            "talker": talkers,
        }

    def list_effects(self) -> dict[tuple[str, ...], float]:
        """Map the columns that identify each random effect to its standard deviation."""
        effects = {
            ("talker",): self.talker_sd,
            ("talker", "condition"): self.talker_in_condition_sd,
            ("item",): 0.7,
            ("item", "condition"): 0.3,
            ("item", "talker", "condition"): 0.5,
        }
        if self.listener_count > 1:
            effects |= {("listener",): 0.6, ("listener", "condition"): 0.2, ("listener", "talker"): 0.2}
        return effects


class TalkerSimulation:
    """Batches of `study_count` studies of `design`, analysed by the estimator that the report uses."""

    def __init__(self, design: TalkerDesign, study_count: int) -> None:
        self._design = design
        self._responses = design.build_responses(study_count)
        self._effect_indices = {
            names: factorise_columns(*(self._responses[name] for name in ("study", *names)))[0]
            for names in design.list_effects()
        }
        self._estimators: dict[tuple[tuple[str, ...], int], tuple[ClusteredRateEstimator, IndexArray]] = {}

    def evaluate_batch(
        self, rng: np.random.Generator, *, is_null: bool, include_details: bool
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name of each statistic, and whether each interval covers or each test rejects."""
        design, level_count = self._design, self._design.condition_count
        effect = 0.0 if is_null else design.effect
        fixed_log_odds = design.log_odds + effect * self._responses["condition"] / (level_count - 1)
        effects = {
            names: rng.normal(0, sd, self._effect_indices[names].max() + 1)[self._effect_indices[names]]
            for names, sd in design.list_effects().items()
        }
        probabilities = expit(fixed_log_odds + sum(effects.values()))
        scores = rng.binomial(design.words_per_item, probabilities) / design.words_per_item
        trial_counts = np.full(len(scores), float(design.words_per_item))

        def compute_true_rates(by: tuple[str, ...], rows: IndexArray) -> FloatArray:
            """Integrate over the effects that vary within a condition and one level of each of `by`."""
            constant_names = {
                "condition",
                *by,
                *(["talker"] if design.has_own_items and "item" in by else []),
            }
            known = [names for names in effects if set(names) <= constant_names]
            sd = np.linalg.norm([sd for names, sd in design.list_effects().items() if names not in known])
            nodes, weights = np.polynomial.hermite_e.hermegauss(16)
            log_odds = fixed_log_odds[rows] + sum(effects[names][rows] for names in known)
            return expit(log_odds[:, None] + sd * nodes) @ weights / weights.sum()

        groupings = {"Rate": (), "By talker": ("talker",), "By item": ("item",), "By listener": ("listener",)}
        for name, by in groupings.items():
            if by and (not include_details or (name == "By listener" and design.listener_count == 1)):
                continue
            estimator, rows = self._get_estimator(by)
            rates = estimator.estimate_rates(scores, trial_counts=trial_counts)
            true_rates = compute_true_rates(by, rows)
            if rates["low"].isna().all():
                continue
            yield name, ((rates["low"] <= true_rates) & (true_rates <= rates["high"])).to_numpy()
            if not by and design.words_per_item > 1:
                insertions = rng.poisson(INSERTION_RATE * trial_counts) / trial_counts
                rates = estimator.estimate_rates(1 - scores + insertions, is_proportion=False)
                true_rates = 1 - true_rates + INSERTION_RATE
                yield "WER", ((rates["low"] <= true_rates) & (true_rates <= rates["high"])).to_numpy()

        first, second = np.triu_indices(level_count, 1)
        for by in [()] if design.is_nested or not include_details else [(), ("talker",)]:
            estimator, rows = self._get_estimator(by, level_count)
            estimates = estimator.estimate_differences(scores)
            true_rates = compute_true_rates(by, rows).reshape(-1, level_count)
            errors = abs(
                estimates.differences[:, first, second] - true_rates[:, first] + true_rates[:, second]
            )
            margins = estimates.compute_margins()[:, first, second]
            yield "Talker's change" if by else "Difference", (errors <= margins)[~np.isnan(margins)]
            if by:
                continue
            p_values = estimates.compute_p_values()[:, first, second]
            if is_null:
                yield "t test", p_values < SIGNIFICANCE_LEVEL
            if level_count > 2:
                margins = estimates.compute_margins(is_simultaneous=True)[:, first, second]
                yield "Simultaneous", ~(errors > margins).any(axis=1)
            if level_count > 2 and is_null:
                corrected_p_values = estimates.compute_corrected_p_values()
                yield "Minimum corrected p", (corrected_p_values < SIGNIFICANCE_LEVEL).any(axis=(1, 2))

    def _get_estimator(
        self, by: tuple[str, ...], level_count: int = 1
    ) -> tuple[ClusteredRateEstimator, IndexArray]:
        """Return the estimator for each study, level of `by` and condition, and a response of each group."""
        if (by, level_count) not in self._estimators:
            responses = self._responses
            groups = factorise_columns(*(responses[name] for name in ("study", *by)))[0]
            groups = groups * self._design.condition_count + responses["condition"]
            _, rows, groups = np.unique(groups, return_index=True, return_inverse=True)
            # As in the report, the items of a single word are its recordings.
            items = responses["talker" if "item" in by else "item"]
            estimator = ClusteredRateEstimator(
                groups, responses["listener"], items, responses["talker"], level_count
            )
            self._estimators[by, level_count] = estimator, rows
        return self._estimators[by, level_count]


def measure_talker_design(
    design: TalkerDesign, study_count: int, rng: np.random.Generator
) -> dict[str, float]:
    """Measure each interval's coverage and each test's false positives. Half of the studies are null."""
    batch_size = min(BATCH_RESPONSES // len(design.build_responses(1)["study"]), study_count // 2)
    simulation = TalkerSimulation(design, batch_size)
    outcomes = defaultdict(list)
    for start, is_null in product(range(0, study_count // 2, batch_size), (True, False)):
        include_details = design.condition_count == 2 and 2 * start < DETAIL_STUDY_COUNT
        for name, values in simulation.evaluate_batch(rng, is_null=is_null, include_details=include_details):
            outcomes[name].append(values.ravel())
    return {name: float(np.concatenate(values).mean()) for name, values in outcomes.items()}


def list_talker_designs() -> Iterator[tuple[str, TalkerDesign]]:
    """Yield the label and the design of each row of the table of two conditions."""
    for is_nested, (listeners, listener_count), (items, word_count), talker_count in product(
        (False, True), (("people", 16), ("machine", 1)), (("words", 1), ("sentences", 7)), (4, 8, 24)
    ):
        label = f"{talker_count} {'nested' if is_nested else 'crossed'}, {listeners}, {items}"
        yield label, TalkerDesign(talker_count, is_nested, listener_count, words_per_item=word_count)
    for talker_count in (4, 12):
        design = TalkerDesign(talker_count)
        label = f"{talker_count} crossed, people, words"
        yield f"{label}, similar talkers", replace(design, talker_sd=0.2, talker_in_condition_sd=0.1)
        yield f"{label}, near ceiling", replace(design, log_odds=2.5)
        yield f"{label}, unbalanced", replace(design, is_unbalanced=True)
        yield f"{label}, listeners nested in conditions", replace(design, has_own_listeners=True)
    yield (
        "6 crossed, people, sentences nested in talkers",
        TalkerDesign(6, has_own_items=True, words_per_item=7),
    )


def list_ranking_designs() -> Iterator[tuple[str, TalkerDesign]]:
    """Yield the label and the design of each row of the table of more than two conditions."""
    for condition_count, is_nested, talker_count in product((3, 10), (False, True), (4, 12)):
        is_machine = condition_count > 3
        label = (
            f"{condition_count} conditions, {talker_count} {'nested' if is_nested else 'crossed'}, "
            f"{'machine' if is_machine else 'people'}"
        )
        yield (
            label,
            TalkerDesign(talker_count, is_nested, 1 if is_machine else 16, condition_count=condition_count),
        )


def print_talker_table(designs: Iterator[tuple[str, TalkerDesign]], columns: list[str]) -> None:
    print(f"| Talkers | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for label, design in designs:
        rates = measure_talker_design(design, STUDY_COUNT, np.random.default_rng(list(label.encode())))
        cells = (f"{100 * rates[name]:.1f}" if name in rates else "" for name in columns)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
    print()


def main() -> None:
    columns = [
        "Rate",
        "WER",
        "Difference",
        "Talker's change",
        "By talker",
        "By listener",
        "By item",
        "t test",
    ]
    print_talker_table(list_talker_designs(), columns)
    columns = ["Difference", "Simultaneous", "t test", "Minimum corrected p"]
    print_talker_table(list_ranking_designs(), columns)

    rng = np.random.default_rng(1)
    print("| Design | True rate | Coverage in 4,000 studies |\n|---|---|---|")
    for name, design in INTERVAL_DESIGNS.items():
        coverage = np.mean([estimate_coverage(design, 500, rng) for _ in range(8)])
        print(f"| {name} | {design.compute_true_rate():.0%} | {coverage:.1%} |", flush=True)
    print("\n| Test | False positives in 2,000 studies |\n|---|---|")
    for name, rate in estimate_false_positive_rates(2000, rng).items():
        print(f"| {name} | {rate:.1%} |", flush=True)


if __name__ == "__main__":
    main()
