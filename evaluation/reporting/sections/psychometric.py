"""The sections of `report --x`: psychometric functions of scored tasks, and mean ratings against x.

Each task's responses are first reduced to the columns `condition`, `listener_kind`, `listener`, `item`,
`talker`, `x`, `score` and the `by` columns. A scored task also has `trial_count` and `guess_rate`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    FigureBlock,
    ReportBlock,
    ReportSection,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_listener_kind,
)
from babblelab.evaluation.columns import CHOICE, get_text_column, map_distinct
from babblelab.evaluation.curves import MAX_CURVES, Curve, draw_curves
from babblelab.evaluation.reporting.estimates import EstimationResults, split_by_task
from babblelab.evaluation.reporting.loading import BY_PREFIX
from babblelab.evaluation.reporting.results import TASK_COLUMNS, ReportResults
from babblelab.evaluation.reporting.series import assign_series
from babblelab.evaluation.statistics.psychometric import MAX_ASYMPTOTE_RATE, PsychometricFit
from babblelab.evaluation.tasks import get_task_label, list_estimation_analyses
from babblelab.evaluation.tasks.analysis import WORD_ACCURACY
from babblelab.evaluation.tasks.dictation import KEYWORD_ACCURACY
from babblelab.evaluation.tasks.estimation import (
    build_estimate_formatter,
    build_estimator,
    count_responses,
    identify_listeners,
)
from babblelab.evaluation.tasks.thresholds import (
    MAX_COMPARED_THRESHOLDS,
    build_fit_table,
    build_threshold_difference_table,
    list_fit_estimates,
)

RATING_TASKS = ("rating", "mushra")
MAX_PLOTTED_LEVELS = 16  # more values of x are plotted in quantile bins
BIN_COUNT = 10
MAX_LISTED_CONDITIONS = 12
DECIBEL_NAME = re.compile(r"snr|(?<![a-z])db(?![a-z])", re.IGNORECASE)
THRESHOLD_DEFINITION = (
    "The threshold is the 50% point of the logistic function, halfway between the guess rate and 1 minus "
    "the lapse rate."
)


@dataclass(frozen=True)
class _TaskScores:
    """The responses of one listener kind to one task. `label` names their score, as in "Words correct"."""

    listener_kind: str
    task: str
    label: str
    responses: pd.DataFrame

    @property
    def is_proportion(self) -> bool:
        return "guess_rate" in self.responses

    def format_name(self, stem: str) -> str:
        """Return the file name of a table or figure."""
        return f"{stem}-{self.listener_kind}-{self.task}"


def add_psychometric_sections(
    estimation: EstimationResults,
    results: ReportResults | None,
    other_responses: pd.DataFrame,
    x_name: str,
    by_columns: Sequence[str],
) -> None:
    """Add to `estimation` a section, estimates and methods for each task that has values of x.

    Args:
        estimation: The results to extend.
        results: The responses to dictation and choice, if there are any.
        other_responses: The included responses to all other tasks.
        x_name: The user's name for the column `x`.
        by_columns: The columns for whose levels the functions are also fitted.
    """
    for scores in (*_list_recognition_scores(results), *_list_estimation_scores(other_responses)):
        if (has_x := scores.responses["x"].notna()).any():
            responses, blocks = _merge_conditions(scores.responses[has_x], x_name)
            if not has_x.all():
                count = format_count(int((~has_x).sum()), "response")
                blocks.append(
                    f"This section omits {count} without a finite {x_name}, such as those in quiet."
                )
            scores = replace(scores, responses=responses)
            if not scores.is_proportion:
                blocks += _build_curve_blocks(scores, x_name)
            elif responses["guess_rate"].isna().any():
                blocks.append(
                    "No function was fitted, because the guess rate is unknown. Pass the alternatives, as "
                    "in --value 'choices=bad|bed'."
                )
            else:
                blocks += _fit_functions(estimation, scores, x_name, by_columns)
            title = (
                f"{format_listener_kind(scores.listener_kind)}, {get_task_label(scores.task)}, by {x_name}"
            )
            estimation.sections.append(ReportSection(title, blocks))


def _list_recognition_scores(results: ReportResults | None) -> Iterator[_TaskScores]:
    """Yield the keywords correct if every response has keywords, and otherwise the words correct."""
    if results is None or WORD_ACCURACY not in results.measures:
        return
    for (listener_kind, task), rows in results.responses.groupby(TASK_COLUMNS, observed=True):
        has_keywords = KEYWORD_ACCURACY.name in rows and rows[KEYWORD_ACCURACY.name].notna().all()
        measure = KEYWORD_ACCURACY if has_keywords else WORD_ACCURACY
        choice_counts = rows["choice_count"].astype(float)
        # Without `choices`, a closed set is taken to be all of the task's targets, as for the chance level.
        default_count = rows["word"].nunique() if task == CHOICE else 0
        choice_counts = choice_counts.mask(choice_counts == 0, default_count)
        rows = rows.assign(
            item=rows["word" if rows["word"].nunique() > 1 else "token"].astype("category"),
            score=rows[measure.name],
            trial_count=rows[measure.trial_count_column],
            guess_rate=(1 / choice_counts.where(choice_counts > 1)).fillna(0.0),
        )
        label = f"{measure.label}s correct"
        yield _TaskScores(str(listener_kind), str(task), label, rows.dropna(subset="score"))


def _list_estimation_scores(responses: pd.DataFrame) -> Iterator[_TaskScores]:
    analyses = list_estimation_analyses()
    for listener_kind, responses_by_task in split_by_task(responses):
        for task, rows in responses_by_task.items():
            analysis = analyses[task]
            guess_rate = getattr(analysis, "guess_rate", None)
            if task in RATING_TASKS:
                rows = analysis.screen_listeners(rows)[0]
                yield _TaskScores(
                    listener_kind, task, "Mean rating", rows.assign(score=rows[analysis.value_column])
                )
            elif guess_rate is not None and "identification" not in responses_by_task:
                # Beside identification, x is a continuum, where discrimination has a peak and no threshold.
                rows = analysis.screen_listeners(rows)[0].dropna(subset="correct")
                guess_rates = rows.get("guess_rate", pd.Series(np.nan, rows.index)).fillna(guess_rate)
                rows = rows.assign(score=rows["correct"], trial_count=1.0, guess_rate=guess_rates)
                yield _TaskScores(listener_kind, task, "Correct", rows)


def _merge_conditions(responses: pd.DataFrame, x_name: str) -> tuple[pd.DataFrame, list[ReportBlock]]:
    """Replace each condition with its series, and describe the series that join several conditions."""
    series = assign_series(responses["condition"], responses["x"], x_name)
    labels = map_distinct(responses["condition"], series.get)
    categories = list(dict.fromkeys(series.values()))
    if responses.get("has_several_scales", pd.Series([False])).any():
        labels = labels + " (" + get_text_column(responses, "scale").astype(object) + ")"
        categories = sorted(labels.unique())
    notes: list[ReportBlock] = []
    for label, names in pd.Series(list(series)).groupby(list(series.values()), sort=False):
        if len(names) > 1 and len(notes) < MAX_LISTED_CONDITIONS:
            listed_names = ", ".join(names.head(MAX_LISTED_CONDITIONS))
            ending = ", and more." if len(names) > MAX_LISTED_CONDITIONS else "."
            notes.append(f"The curve “{label}” joins the conditions {listed_names}{ending}")
    return responses.assign(condition=pd.Categorical(labels, categories)), notes


def _fit_groups(
    responses: pd.DataFrame, by: Sequence[str], lapse_rates: pd.Series | None = None
) -> tuple[pd.DataFrame, PsychometricFit]:
    """Fit a function for each combination of `by`. `lapse_rates` fixes that rate for each condition."""
    counts, group_indices = count_responses(responses, by)
    trial_counts, guess_rates = (responses[name].to_numpy(float) for name in ("trial_count", "guess_rate"))
    lapse_rate = None if guess_rates.any() else 0.0
    # Items that merely name the levels of x are no random factor.
    item_count = responses["item"].nunique()
    has_items = not item_count == responses["x"].nunique() == len(responses[["item", "x"]].drop_duplicates())
    fit = PsychometricFit(
        group_indices,
        responses["x"].to_numpy(float),
        responses["score"].to_numpy(float) * trial_counts,
        trial_counts,
        guess_rate=guess_rates,
        lapse_rate=lapse_rate if lapse_rates is None else lapse_rates[counts["condition"]].to_numpy(),
        listeners=identify_listeners(responses),
        items=responses["item"].cat.codes.to_numpy() if has_items else None,
        talkers=responses["talker"].cat.codes.to_numpy(),
    )
    return counts.join(fit.build_table()), fit


def _fit_functions(
    estimation: EstimationResults, scores: _TaskScores, x_name: str, by_columns: Sequence[str]
) -> list[ReportBlock]:
    """Add the estimates and methods of `scores` to `estimation`, and return the tables and the figure."""
    responses, unit = scores.responses, "dB" if DECIBEL_NAME.search(x_name) else "unit"
    fits, fit = _fit_groups(responses, ["condition"])
    estimates = list_fit_estimates(fits).assign(listener_kind=scores.listener_kind, task=scores.task)
    estimation.estimate_tables.append(estimates)
    estimation.methods.append(_describe_methods(scores, x_name))
    caption = (
        f"{scores.label} as a function of {x_name}, pooled over listeners, with 95% confidence intervals "
        f"over listeners and items. {THRESHOLD_DEFINITION} The slope in percent is that at the threshold."
    )
    tables = [build_fit_table(scores.format_name("psychometric-fits"), caption, fits, unit)]
    if 1 < len(fits) <= MAX_COMPARED_THRESHOLDS and fits["threshold_low"].count() > 1:
        name, conditions = scores.format_name("threshold-differences"), fits["condition"].tolist()
        tables.append(build_threshold_difference_table(name, conditions, fit.compare_thresholds()))
    for column in by_columns:
        if (responses[BY_PREFIX + column] != "").any():
            level_fits = _fit_groups(responses, ["condition", BY_PREFIX + column])[0]
            level_fits = level_fits.rename(columns={BY_PREFIX + column: "level"})
            name, caption = scores.format_name(f"psychometric-fits-by-{column}"), f"The same, by {column}."
            tables.append(build_fit_table(name, caption, level_fits, unit, ["condition", "level"]))
    listener_fits = None
    if fits["listeners"].max() > 1:
        lapse_rates = fits.set_index("condition")["lapse_rate"]
        named_responses = responses[responses["listener"] != ""]
        listener_fits = _fit_groups(named_responses, ["condition", "listener"], lapse_rates)[0]
        name = scores.format_name("thresholds-by-listener")
        caption = (
            "Each listener's threshold and slope, with the lapse rate of the pooled function. If listeners' "
            "thresholds differ, their functions are steeper than the pooled one."
        )
        tables.append(build_fit_table(name, caption, listener_fits, unit, ["condition", "listener"]))
    figure, point_table = _build_curve_blocks(scores, x_name, fits, listener_fits)
    return [figure, *tables, point_table]


def _estimate_points(scores: _TaskScores) -> pd.DataFrame:
    """Estimate the mean score at each value of x, or in each quantile bin if there are many values."""
    responses = scores.responses
    groups = responses.groupby("condition", observed=True)["x"]
    bins = np.ceil(BIN_COUNT * groups.rank(pct=True))
    responses = responses.assign(
        level=bins.where(groups.transform("nunique") > MAX_PLOTTED_LEVELS, responses["x"])
    )
    points, group_indices = count_responses(responses, ["condition", "level"])
    estimator, values = build_estimator(responses, group_indices), responses["score"].to_numpy(float)
    if scores.is_proportion:
        trial_counts = responses["trial_count"].to_numpy(float)
        means = estimator.estimate_rates(values, trial_counts, trial_counts).rename(
            columns={"rate": "estimate"}
        )
    else:
        means = estimator.estimate_means(values)
    points["level"] = responses["x"].groupby(group_indices).mean()
    return points.rename(columns={"level": "x"}).join(means[["estimate", "low", "high"]])


def _build_curve_blocks(
    scores: _TaskScores,
    x_name: str,
    fits: pd.DataFrame | None = None,
    listener_fits: pd.DataFrame | None = None,
) -> list[ReportBlock]:
    """Build the figure and the table of the mean scores. The figure also shows any fitted functions."""
    points = _estimate_points(scores)
    groups = points.groupby("condition", observed=True)
    individual_fits = listener_fits if groups.ngroups == 1 else None
    curves = [
        Curve(str(condition), rows, None if fits is None else fits.iloc[index], individual_fits)
        for index, (condition, rows) in zip(range(MAX_CURVES), groups, strict=False)
    ]
    y_label = f"{scores.label} (%)" if scores.is_proportion else scores.label
    caption = figure_caption = f"{y_label} by {x_name}, with 95% confidence intervals."
    if fits is not None:
        figure_caption += " Curves are fitted functions, and horizontal bars are the thresholds' intervals."
    if individual_fits is not None:
        figure_caption += " Faint curves are single listeners."
    if groups.ngroups > MAX_CURVES:
        figure_caption += f" The first {MAX_CURVES} of {groups.ngroups:,} curves are shown."
    x_label = "SNR (dB)" if x_name.lower() in ("snr", "snr_db") else x_name
    draw = partial(
        draw_curves, curves=curves, x_label=x_label, y_label=y_label, is_proportion=scores.is_proportion
    )
    columns = {
        "Condition": build_text_formatter("condition"),
        "Value": lambda row: f"{row['x']:.4g}".replace("-", "\u2212"),
        y_label: build_estimate_formatter(1, 100) if scores.is_proportion else build_estimate_formatter(),
        "Responses": build_number_formatter("n"),
        "Listeners": build_number_formatter("listeners"),
    }
    name = scores.format_name("psychometric-points")
    return [
        FigureBlock(scores.format_name("psychometric-functions"), figure_caption, draw),
        build_table_block(name, caption, points, columns, is_collapsed=fits is not None),
    ]


def _describe_methods(scores: _TaskScores, x_name: str) -> str:
    asymptotes = "no guess or lapse rate"
    if scores.responses["guess_rate"].any():
        asymptotes = (
            "the guess rate fixed at chance and, given over three levels, a lapse rate of up to "
            f"{MAX_ASYMPTOTE_RATE:.0%}"
        )
    return (
        f"For {get_task_label(scores.task)}, logistic functions of {x_name} were fitted to the pooled "
        f"responses by maximum likelihood, with {asymptotes}. {THRESHOLD_DEFINITION} Thresholds and slopes "
        "have t intervals on a sandwich variance that is cluster-robust by listener, item and talker."
    )
