"""The included responses with their measures and chance levels, and tables of rates by any columns.

A *group* is one listener kind, task and condition. Each task's `RecognitionAnalysis` supplies its
alternatives and measures; this module applies them and estimates the rates.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    MISSING_VALUE,
    CellFormatter,
    TableCell,
    format_listener_kind,
    format_percent,
)
from babblelab.evaluation.columns import DEFAULT_CONDITION, HUMAN, SCORE_COLUMNS, SIMULATED, factorise_columns
from babblelab.evaluation.reporting.loading import BY_PREFIX, RHYME_COLUMNS
from babblelab.evaluation.reporting.rescoring import ItemInventory, compute_permutation_baseline
from babblelab.evaluation.scoring.alignment import IntArray
from babblelab.evaluation.scoring.scorer import SENTENCE_COLUMNS, TONE_COLUMN
from babblelab.evaluation.statistics.clustering import FloatArray
from babblelab.evaluation.statistics.intervals import ClusteredRateEstimator
from babblelab.evaluation.tasks import get_recognition_analysis, get_task_label
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS, PHONEME_ACCURACY, Measure, RecognitionAnalysis
from babblelab.evaluation.tasks.estimation import count_responses, identify_listeners

TASK_COLUMNS = ["listener_kind", "task"]
MAX_STRATA = 40  # within which one factor is compared
MAX_COMPARED_LEVELS = 200  # the covariance matrix is quadratic in the level count
RETAINED_COLUMNS = (
    *GROUP_COLUMNS,
    "listener",
    "talker",
    "stimulus",
    "recording",
    "word",
    "response_words",
    "rt_ms",
    "imported_rt_ms",
    "loss",
    "x",
    "choice_count",
    *RHYME_COLUMNS,
)
# The suffixes of a measure's columns in a table of rates: estimate, interval limits and chance level.
RATE_SUFFIXES = ("", "_low", "_high", "_floor")
# Phoneme accuracy on the positions that no set of alternatives fixes, for comparing open and closed sets.
SHARED_POSITION_ACCURACY = Measure(
    "same_slots_accuracy", "Phoneme, same slots", trial_count_column="position_count", is_primary=True
)


class ReportResults:
    """The measures of the responses that enter a report's rates.

    Args:
        responses: The included rows from `load_report_responses`. There must be at least one.

    Attributes:
        responses: `RETAINED_COLUMNS`, the `by` columns, a column for each measure, the weight columns,
            `has_fixed_positions`, and `token`, which identifies the recording.
        inventory: The distinct targets, responses and sets of alternatives.
        measures: The measures that have at least one value.
        group_indices: For each response, the row of its group in `summary`.
    """

    def __init__(self, responses: pd.DataFrame) -> None:
        responses = responses.reset_index(drop=True)
        self._analyses, self._analysis_indices = _index_analyses(responses["task"])
        labels = responses[[*GROUP_COLUMNS, "listener", "word", "response_words", "choices", "language"]]
        alternatives = (analysis.list_alternatives(rows) for analysis, rows in self.split_by_analysis(labels))
        self.inventory = ItemInventory(responses, (column for column in alternatives if column is not None))
        columns = [name for name in responses if name in RETAINED_COLUMNS or name.startswith(BY_PREFIX)]
        self.responses = pd.concat([responses[columns], self._measure_responses(responses)], axis=1)
        self.responses["token"] = _identify_tokens(responses)
        measures = dict.fromkeys(measure for analysis in self._analyses for measure in analysis.measures)
        self.measures = [measure for measure in measures if self.responses[measure.name].notna().any()]
        self.group_indices = responses.groupby(GROUP_COLUMNS, observed=True).ngroup().to_numpy()
        self._chance_by_response, self._chance_by_target = compute_permutation_baseline(
            self.inventory, np.arange(len(responses)), self.group_indices, self._measure_permuted_pairs
        )
        if PHONEME_ACCURACY in self.measures:
            self._add_shared_position_accuracy()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The rates of each group."""
        return self.compute_rates(GROUP_COLUMNS)

    @cached_property
    def talker_counts(self) -> pd.Series:
        """The number of talkers of each group. Responses that name no talker count as one."""
        return self.responses.groupby(GROUP_COLUMNS, observed=True)["talker"].nunique()

    @property
    def primary_measures(self) -> list[Measure]:
        """The primary ones among `measures`."""
        return [measure for measure in self.measures if measure.is_primary]

    def compute_rates(self, by: Sequence[str], measures: Sequence[Measure] | None = None) -> pd.DataFrame:
        """Compute a row of rates for each combination of the `by` columns.

        Returns:
            The `by` columns, the counts `n`, `listeners` and `words`, and a column for each measure (by
            default all) and each of `RATE_SUFFIXES`.
        """
        responses = self.responses
        rates, group_indices = count_responses(responses, by)
        rates["words"] = responses["word"].groupby(group_indices).nunique().to_numpy()
        estimator = build_level_estimator(responses, group_indices)
        chance = self._chance_by_target if "word" in by or "token" in by else self._chance_by_response
        for measure in measures or self.measures:
            name = measure.name
            values, weights = get_measure_arrays(responses, measure)
            trial_counts = (
                responses[measure.trial_count_column].to_numpy() if measure.trial_count_column else None
            )
            estimates = estimator.estimate_rates(
                values, weights, trial_counts, is_proportion=measure.is_accuracy
            )
            rates[[name, f"{name}_low", f"{name}_high"]] = estimates.to_numpy()
            chance_levels = chance[name].to_numpy(float) if name in chance else np.nan
            rates[f"{name}_floor"] = estimator.compute_means(
                np.where(np.isnan(values), np.nan, chance_levels), weights
            )
        return rates

    def split_by_analysis(
        self, frame: pd.DataFrame, rows: IntArray | None = None
    ) -> Iterator[tuple[RecognitionAnalysis, pd.DataFrame]]:
        """Yield each analysis with its part of `frame`.

        `rows` gives the response that determines the task of each row of `frame`. By default, `frame` has
        one row per response.
        """
        analysis_indices = self._analysis_indices if rows is None else self._analysis_indices[rows]
        for index, analysis in enumerate(self._analyses):
            is_selected = analysis_indices == index
            if is_selected.any():
                yield analysis, frame if is_selected.all() else frame[is_selected]

    def _compute_task_measures(self, scores: pd.DataFrame, rows: IntArray | None = None) -> pd.DataFrame:
        frames = [analysis.compute_measures(part) for analysis, part in self.split_by_analysis(scores, rows)]
        return frames[0] if len(frames) == 1 else pd.concat(frames).sort_index()

    def _measure_responses(self, responses: pd.DataFrame) -> pd.DataFrame:
        """Compute each response's measures and weights, excluding the positions that its alternatives fix."""
        inventory = self.inventory
        scores = responses[responses.columns.intersection([*SCORE_COLUMNS, *SENTENCE_COLUMNS, TONE_COLUMN])]
        masks, mask_indices = inventory.compute_position_masks(
            inventory.target_indices, inventory.set_indices
        )
        has_fixed_positions = np.array([0 in mask for mask in masks])[mask_indices]
        if has_fixed_positions.any():
            rows = np.flatnonzero(has_fixed_positions)
            masked_scores = inventory.rescore_pairs(
                inventory.target_indices[rows], inventory.response_indices[rows], masks, mask_indices[rows]
            )
            phone_columns = [name for name in SCORE_COLUMNS if name != "word_correct"]
            scores = scores.astype(float)
            scores.loc[has_fixed_positions, phone_columns] = masked_scores[phone_columns].to_numpy()
        character_counts = np.array([target.character_count for target in inventory.targets], float)
        return self._compute_task_measures(scores).assign(
            has_fixed_positions=has_fixed_positions,
            position_count=np.array(list(map(sum, masks)), float)[mask_indices],
            word_count=responses["words_in_target"].fillna(1.0),
            character_count=character_counts[inventory.target_indices],
        )

    def _measure_permuted_pairs(
        self, target_indices: IntArray, response_indices: IntArray, rows: IntArray
    ) -> pd.DataFrame:
        inventory = self.inventory
        masks, mask_indices = inventory.compute_position_masks(target_indices, inventory.set_indices[rows])
        scores = inventory.rescore_pairs(target_indices, response_indices, masks, mask_indices)
        return self._compute_task_measures(scores, rows)

    def _add_shared_position_accuracy(self) -> None:
        """Add `SHARED_POSITION_ACCURACY` for the targets of both an open-set and a closed-set task."""
        responses, inventory, name = self.responses, self.inventory, SHARED_POSITION_ACCURACY.name
        has_phonemes = responses[PHONEME_ACCURACY.name].notna()
        task_types = pd.DataFrame(
            {
                "closed": has_phonemes & inventory.is_closed_set,
                "open": has_phonemes & ~inventory.is_closed_set,
            }
        )
        keys = [responses["listener_kind"], responses["condition"], inventory.target_indices]
        rows = np.flatnonzero(has_phonemes & task_types.groupby(keys).transform("any").all(axis=1))
        if not len(rows):
            return
        masks = inventory.compute_shared_position_masks()

        def measure_pairs(
            target_indices: IntArray, response_indices: IntArray, _rows: IntArray
        ) -> pd.DataFrame:
            scores = inventory.rescore_pairs(target_indices, response_indices, masks, target_indices)
            return pd.DataFrame({name: scores["phoneme_accuracy"]})

        accuracies = measure_pairs(inventory.target_indices[rows], inventory.response_indices[rows], rows)
        responses[name] = accuracies[name].set_axis(rows)
        by_response, by_target = compute_permutation_baseline(
            inventory, rows, self.group_indices[rows], measure_pairs
        )
        self._chance_by_response[name] = by_response.set_axis(rows).get(name, np.nan)
        self._chance_by_target[name] = by_target.set_axis(rows).get(name, np.nan)


def build_level_estimator(
    responses: pd.DataFrame, group_indices: IntArray, level_count: int = 1
) -> ClusteredRateEstimator:
    """Build the estimator that clusters some rows of `ReportResults.responses` by listener, item and talker.

    `group_indices` and `level_count` are as for `ClusteredRateEstimator`.
    """
    words = responses["word"].cat.codes.to_numpy()
    # The tokens of a word are correlated, so words are the items; in a group of one word, tokens are.
    word_counts = np.bincount(group_indices[factorise_columns(group_indices, words)[1]])
    items = np.where(word_counts[group_indices] > 1, words, -1 - responses["token"].to_numpy())
    talkers = responses["talker"].cat.codes.to_numpy()
    return ClusteredRateEstimator(group_indices, identify_listeners(responses), items, talkers, level_count)


def get_measure_arrays(responses: pd.DataFrame, measure: Measure) -> tuple[FloatArray, FloatArray | None]:
    """Return the values of `measure`, and their weights if it has any."""
    weights = responses[measure.weight_column].to_numpy() if measure.weight_column else None
    return responses[measure.name].to_numpy(), weights


def _index_analyses(tasks: pd.Series) -> tuple[list[RecognitionAnalysis], IntArray]:
    """Return the distinct analyses of `tasks` in display order, and each row's index into them."""
    task_indices, names = pd.factorize(tasks, sort=True)
    task_analyses = [get_recognition_analysis(name) for name in names]
    analyses = list(dict.fromkeys(task_analyses))
    return analyses, np.array(list(map(analyses.index, task_analyses)))[task_indices]


def _identify_tokens(responses: pd.DataFrame) -> IntArray:
    """Assign one integer to all responses to the same recording, using labels where none was matched."""
    is_unmatched = responses["recording"] < 0
    complete_names = [name for name in ("set", "talker") if (responses[name] != "").all()]
    names = ["condition", "word", "stimulus", *complete_names]
    label_codes = (responses[name].cat.codes * is_unmatched for name in names)
    return factorise_columns(responses["recording"], *label_codes)[0]


def is_machine(listener_kind: str) -> bool:
    """Check whether `listener_kind` is an ASR model.

    A model is a single deterministic listener, so its units of analysis are words and not listeners.
    """
    return listener_kind not in (HUMAN, SIMULATED)


def format_group(listener_kind: str, task: str, condition: str = DEFAULT_CONDITION) -> str:
    """Format a label such as "People, dictation, adult"."""
    labels = [format_listener_kind(listener_kind), get_task_label(task)]
    return ", ".join(labels if condition == DEFAULT_CONDITION else [*labels, condition])


def format_task_heading(row: pd.Series) -> str:
    """Format the listener kind and task of `row`."""
    return format_group(row["listener_kind"], row["task"])


def format_condition_heading(row: pd.Series) -> str:
    """Format the listener kind, task and condition of `row`."""
    return format_group(row["listener_kind"], row["task"], row["condition"])


def build_rate_formatter(measure: Measure) -> CellFormatter:
    """Build a formatter that displays `measure` with its interval and chance level."""

    def format_rate(row: pd.Series) -> TableCell:
        rate, low, high, chance_level = (row[measure.name + suffix] for suffix in RATE_SUFFIXES)
        if pd.isna(rate):
            return TableCell(MISSING_VALUE)
        interval = "no interval" if pd.isna(low) else f"[{format_percent(low)}, {format_percent(high)}]"
        return TableCell(format_percent(rate), interval, f"chance {format_percent(chance_level)}")

    return format_rate
