"""The analysis of adaptive tracks on SNR: their reversals, speech reception thresholds (SRT) and slope."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    CellFormatter,
    FigureBlock,
    ReportBlock,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
)
from babblelab.evaluation.columns import factorise_columns, get_text_column, parse_float_column
from babblelab.evaluation.importing.responses import standardise_columns
from babblelab.evaluation.scoring.digits import count_correct_digits, parse_digits
from babblelab.evaluation.scoring.language import get_scored_languages
from babblelab.evaluation.statistics.clustering import MIN_CLUSTERS
from babblelab.evaluation.statistics.intervals import NORMAL_QUANTILE, ClusteredRateEstimator
from babblelab.evaluation.statistics.psychometric import FITTED
from babblelab.evaluation.statistics.tracks import find_reversals, fit_tracks
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    check_rows,
    count_responses,
    identify_items,
    parse_correct_column,
    parse_guess_rates,
    require_columns,
)
from babblelab.evaluation.tasks.means import create_row_axes
from babblelab.evaluation.tasks.thresholds import (
    MAX_COMPARED_THRESHOLDS,
    build_fit_table,
    build_interval_formatter,
    build_threshold_difference_table,
    format_status,
    list_fit_estimates,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORING_UNITS = ("words", "keywords", "whole")
MAX_SNR_DB = 200
MAX_EXTRAPOLATION_DB = 5.0  # beyond a track's range of SNRs
MIN_SLOPE_QUANTILE = 1.645  # in simulation, 1.96 gives up to 98% coverage, and no bound 92%
MAX_PLOTTED_CONDITIONS = 12
MAX_PLOTTED_TRACKS = 40  # per condition
MAX_DETAILED_TRACKS = 4  # up to this many tracks in a panel also show their scores
# The values of a track's `status`, besides `FITTED`.
BELOW_RANGE, ABOVE_RANGE = "SRT below the lowest SNR", "SRT above the highest SNR"
CONSTANT_SNR = "only one SNR"


class AdaptiveAnalysis(EstimationAnalysis):
    """The `threshold` of each condition, which is the mean SRT of its tracks, and its `slope`."""

    label = "adaptive tracks"
    needs_scores = True
    primary_measure = "threshold"

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """Return each trial's track, number, SNR and score. Without `trial`, rows are in order of trials."""
        table = standardise_columns(table, ("scoring", "next_snr_db", "online_score"))
        require_columns(table, ["snr_db"], source)
        snrs_db = parse_float_column(table, "snr_db", source)
        check_rows(snrs_db.abs() <= MAX_SNR_DB, table["snr_db"], source, "is not an SNR in dB.")
        key_names = ("listener_kind", "listener", "condition", "track", "trial_kind")
        keys = factorise_columns(*(get_text_column(table, name) for name in key_names))[0]
        trials = snrs_db.groupby(keys).cumcount() + 1.0
        if "trial" in table:
            trials = parse_float_column(table, "trial", source)
            check_rows(trials.notna(), table["trial"], source, "is not a number.")
            check_rows(
                ~pd.DataFrame({"key": keys, "trial": trials}).duplicated(),
                table["trial"],
                source,
                "occurs twice in one track. Pass --column track=NAME or --column listener=NAME to tell the "
                "tracks apart.",
            )
        successes, trial_counts = _score_trials(table, source)
        columns = {
            "source": pd.Series(source, table.index, "category"),
            "track": get_text_column(table, "track").astype(object),
            "trial": trials,
            "snr_db": snrs_db,
            "successes": successes,
            "trial_count": trial_counts,
            "guess_rate": parse_guess_rates(table).fillna(0.0),
            "item": identify_items(table),
        }
        columns |= {name: parse_float_column(table, name, source) for name in ("next_snr_db", "online_score")}
        return pd.DataFrame(columns)

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        """Return the `threshold` and the `slope` of each condition."""
        return list_fit_estimates(analyse_tracks(responses).conditions)

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        """Build the tables of conditions, differences, tracks and reversals, and the figures."""
        results = analyse_tracks(responses)
        conditions = results.conditions
        caption = (
            "The mean speech reception threshold (SRT) of each condition's tracks and their common slope, "
            "with 95% confidence intervals over listeners and items. The SRT is the 50% point of the "
            "logistic function, halfway between the guess rate and 100%."
        )
        blocks: list[ReportBlock] = [build_fit_table("adaptive-thresholds", caption, conditions, "dB")]
        if omitted_count := int(results.tracks["threshold"].isna().sum()):
            blocks.append(
                f"The means omit {format_count(omitted_count, 'track')} of {len(results.tracks):,} without "
                "an SRT. The table of tracks gives the reason."
            )
        scores = responses["successes"] / responses["trial_count"]
        if changed_count := int(((scores - responses["online_score"]).abs() > 1e-3).sum()):
            blocks.append(
                f"The score of {format_count(changed_count, 'response')} differs from the one that set the "
                "next SNR, because of spelling corrections or edited targets. The new score is used."
            )
        if conditions["threshold"].notna().any():
            caption = "The SRT of each track, and each condition's mean with its 95% confidence interval."
            blocks.append(FigureBlock("adaptive-thresholds", caption, partial(_draw_thresholds, results)))
        if conditions["threshold_low"].count() > 1 and len(conditions) <= MAX_COMPARED_THRESHOLDS:
            trials = results.trials
            differences = _build_estimator(trials, len(conditions)).estimate_differences(
                trials["threshold_value"].to_numpy(), trials["weight"].to_numpy()
            )
            names = conditions["condition"].tolist()
            blocks.append(build_threshold_difference_table("adaptive-differences", names, differences))
        caption = (
            f"Up to {MAX_PLOTTED_TRACKS} tracks of up to {MAX_PLOTTED_CONDITIONS} conditions. Circles are "
            "reversals, and the dashed line is the mean SRT. With few tracks, + and \u2212 mark trials "
            "with more and with less than half correct."
        )
        blocks.append(FigureBlock("adaptive-tracks", caption, partial(_draw_tracks, results)))
        return [*blocks, _build_track_table(results.tracks), _build_reversal_table(results.trials)]

    def describe_methods(self, responses: pd.DataFrame) -> str:
        """Define the SRT and name the estimators."""
        guessing = ", with the guess rate fixed at chance" if responses["guess_rate"].any() else ""
        return (
            "The speech reception threshold (SRT) of each adaptive track was the 50% point of a logistic "
            f"function fitted to all its trials by maximum likelihood{guessing}. The tracks of a condition "
            "shared a slope, which was estimated with their thresholds as normal random effects and with "
            "allowance for overdispersion. Mean SRTs and log slopes have t intervals on a variance that is "
            "cluster-robust by listener, item and talker."
        )


def _score_trials(table: pd.DataFrame, source: str) -> tuple[pd.Series, pd.Series]:
    """Return the number of correct units in each trial, and the number of units. `correct` has precedence."""
    ones = pd.Series(1.0, table.index)
    if "correct" in table and (table["correct"] != "").any():
        return parse_correct_column(table, source), ones
    require_columns(table, ["target", "response"], source)
    units = get_text_column(table, "scoring").str.lower()
    check_rows(units.isin(["", *SCORING_UNITS]), units, source, f"is not one of {', '.join(SCORING_UNITS)}.")
    tags = get_scored_languages(table, source)
    is_digits = all(len(parse_digits(*pair)) > 1 for pair in zip(table["target"], tags, strict=True))
    successes, counts = parse_float_column(table, "word_correct", source), ones
    is_whole = (units == "whole") | (get_text_column(table, "choices") != "") | (is_digits & (units == ""))
    if is_digits:
        pairs = zip(table["target"], table["response"], tags, strict=True)
        digit_counts = pd.DataFrame([count_correct_digits(*pair) for pair in pairs], table.index, dtype=float)
        is_correct = (digit_counts[0] == digit_counts[1]).astype(float)
        return digit_counts[0].mask(is_whole, is_correct), digit_counts[1].mask(is_whole, 1.0)
    for name, is_allowed in (("words", ~is_whole), ("keywords", ~is_whole & (units != "words"))):
        unit_counts = parse_float_column(table, f"{name}_in_target", source)
        is_used = is_allowed & unit_counts.notna()
        successes = successes.mask(is_used, parse_float_column(table, f"{name}_correct", source))
        counts = counts.mask(is_used, unit_counts)
    return successes, counts


@dataclass(frozen=True)
class TrackResults:
    """A row for each trial, in the order of the tracks; for each track; and for each condition."""

    trials: pd.DataFrame
    tracks: pd.DataFrame
    conditions: pd.DataFrame


def analyse_tracks(responses: pd.DataFrame) -> TrackResults:
    """Find the reversals and the SRT of each track, and estimate each condition's mean SRT and slope."""
    conditions, condition_indices = count_responses(responses, ["condition"])
    keys = ["condition", "listener", "source", "track"]
    trials = responses.assign(
        condition_index=condition_indices, track_index=responses.groupby(keys, observed=True).ngroup()
    ).sort_values(["track_index", "trial"], ignore_index=True)
    track_indices = trials["track_index"].to_numpy()
    snrs_db, next_snrs_db = (trials[name].to_numpy(float) for name in ("snr_db", "next_snr_db"))
    trials["reversal"] = find_reversals(track_indices, snrs_db, next_snrs_db)
    tracks = _summarise_tracks(trials)
    slopes, log_slope_errors = _fit_conditions(trials, tracks, len(conditions)).T

    estimator, weights = _build_estimator(trials), trials["weight"].to_numpy()
    thresholds = estimator.estimate_means(trials["threshold_value"].to_numpy(), weights)
    log_slopes = estimator.estimate_means(trials["log_slope_value"].to_numpy())
    groups = tracks.groupby("condition_index")
    has_interval = thresholds["se"] > 1e-6
    conditions = conditions.assign(
        tracks=groups["threshold"].count(),
        threshold=groups["threshold"].mean(),
        threshold_sd=groups["threshold"].std(),
        slope=slopes,
        guess_rate=trials.groupby("condition_index")["guess_rate"].mean(),
        lapse_rate=0.0,
    )
    # Clusters may agree by chance, so the model's standard error bounds the slope's interval from below.
    quantiles = np.where(conditions["tracks"] < MIN_CLUSTERS, NORMAL_QUANTILE, MIN_SLOPE_QUANTILE)
    log_margins = np.fmax(log_slopes["high"] - log_slopes["estimate"], quantiles * log_slope_errors)
    for limit, sign in (("low", -1), ("high", 1)):
        margins = (thresholds[limit] - thresholds["estimate"]).where(has_interval)
        conditions[f"threshold_{limit}"] = (conditions["threshold"] + margins).mask(
            conditions["tracks"] == 1, groups[f"threshold_{limit}"].mean()
        )
        conditions[f"slope_{limit}"] = slopes * np.exp(sign * log_margins)
    conditions["status"] = np.select(
        [conditions["threshold"].isna(), conditions["slope"].isna()],
        [groups["status"].first(), "slope not determined; SRT assumes at least 15%/dB"],
        FITTED,
    )
    return TrackResults(trials, tracks, conditions)


def _summarise_tracks(trials: pd.DataFrame) -> pd.DataFrame:
    """Describe each track. Its mean reversal omits the first of an odd number, to balance the extremes."""
    groups = trials.assign(guesses=trials["guess_rate"] * trials["trial_count"]).groupby("track_index")
    tracks = groups[["condition_index", "condition", "listener", "track"]].first()
    totals = groups[["successes", "trial_count", "guesses", "reversal"]].sum()
    reversals = trials[trials["reversal"]]
    reversal_groups = reversals.groupby("track_index")
    is_counted = reversal_groups.cumcount() >= reversal_groups["snr_db"].transform("size") % 2
    trial_labels = reversals["trial"].map("{:.10g}".format).astype(object)
    return tracks.assign(
        n=groups.size(),
        reversals=totals["reversal"],
        reversal_trials=trial_labels.groupby(reversals["track_index"])
        .agg(" ".join)
        .reindex(tracks.index, fill_value=""),
        mean_reversal_db=reversals[is_counted].groupby("track_index")["snr_db"].mean(),
        min_snr_db=groups["snr_db"].min(),
        max_snr_db=groups["snr_db"].max(),
        status=np.select(
            [totals["successes"] >= totals["trial_count"], totals["successes"] <= totals["guesses"]],
            [BELOW_RANGE, ABOVE_RANGE],
            FITTED,
        ),
    )


def _fit_conditions(trials: pd.DataFrame, tracks: pd.DataFrame, condition_count: int) -> np.ndarray:
    """Add the SRTs to `tracks` and the pseudo-values to `trials`. Return each `slope` and `log_slope_se`."""
    slopes, (thresholds, margins) = np.full((condition_count, 2), np.nan), np.full((2, len(tracks)), np.nan)
    threshold_values, log_slope_values = np.full((2, len(trials)), np.nan)
    track_indices = trials["track_index"].to_numpy()
    is_fitted = (tracks["status"] == FITTED).to_numpy()
    for condition_index, rows in trials[is_fitted[track_indices]].groupby("condition_index"):
        indices, local_indices = np.unique(rows["track_index"], return_inverse=True)
        names = ("snr_db", "successes", "trial_count", "guess_rate")
        fit = fit_tracks(local_indices, *(rows[name].to_numpy(float) for name in names))
        slopes[condition_index] = fit.slope, fit.log_slope_se
        thresholds[indices], margins[indices] = fit.thresholds, fit.margins
        threshold_values[rows.index], log_slope_values[rows.index] = (
            fit.threshold_values,
            fit.log_slope_values,
        )
    tracks["status"] = np.select(
        [
            is_fitted & np.isnan(thresholds),
            thresholds < tracks["min_snr_db"] - MAX_EXTRAPOLATION_DB,
            thresholds > tracks["max_snr_db"] + MAX_EXTRAPOLATION_DB,
        ],
        [CONSTANT_SNR, BELOW_RANGE, ABOVE_RANGE],
        tracks["status"],
    )
    tracks["threshold"] = thresholds = np.where(tracks["status"] == FITTED, thresholds, np.nan)
    tracks["threshold_low"] = thresholds - margins
    tracks["threshold_high"] = thresholds + margins
    trials["threshold_value"] = np.where(np.isnan(thresholds)[track_indices], np.nan, threshold_values)
    trials["log_slope_value"] = log_slope_values
    trials["weight"] = 1 / tracks["n"].to_numpy()[track_indices]
    return slopes


def _build_estimator(trials: pd.DataFrame, level_count: int = 1) -> ClusteredRateEstimator:
    """Build the estimator in which a track without a listener, and a trial without an item, has its own."""
    listeners = np.where(trials["listener"] == "", -1 - trials["track_index"], trials["listener"].cat.codes)
    items = np.where(trials["item"] == "", -1 - trials.index, trials["item"].cat.codes)
    groups, talkers = trials["condition_index"].to_numpy(), trials["talker"].cat.codes.to_numpy()
    return ClusteredRateEstimator(groups, listeners, items, talkers, level_count)


def _build_track_table(tracks: pd.DataFrame) -> TableBlock:
    columns: dict[str, CellFormatter] = {
        **{name.capitalize(): build_text_formatter(name) for name in ("condition", "listener", "track")},
        "SRT (dB)": build_interval_formatter("threshold"),
        "Mean reversal (dB)": build_number_formatter("mean_reversal_db", 2),
        "Trials": build_number_formatter("n"),
        "Reversals": build_number_formatter("reversals"),
    }
    if (tracks["status"] != FITTED).any():
        columns["Note"] = format_status
    caption = (
        "Each track's SRT, with its 95% confidence interval. The mean reversal estimates the point that the "
        "track converges on, which for 2-down 1-up is 70.7% correct. It omits the first of an odd number."
    )
    return build_table_block(
        "adaptive-tracks", caption, tracks.drop(columns="condition_index"), columns, label_column_count=3
    )


def _build_reversal_table(trials: pd.DataFrame) -> TableBlock:
    data = trials.loc[trials["reversal"], ["condition", "listener", "track", "trial", "snr_db"]]
    if (data["trial"] % 1 == 0).all():
        data = data.astype({"trial": int})
    columns = {
        **{name.capitalize(): build_text_formatter(name) for name in ("condition", "listener", "track")},
        "Trial": build_number_formatter("trial"),
        "SNR (dB)": build_number_formatter("snr_db", 2),
    }
    caption = (
        "Reversals: the trials after which the SNR changes in the opposite direction to its last change."
    )
    return build_table_block(
        "adaptive-reversals", caption, data, columns, label_column_count=3, is_collapsed=True
    )


def _draw_thresholds(results: TrackResults, figure: Figure) -> None:
    from babblelab.evaluation.plotting import COLOURS, MAX_FIGURE_ROWS, format_label  # imports matplotlib

    conditions = results.conditions.head(MAX_FIGURE_ROWS)
    tracks = results.tracks[results.tracks["condition_index"] < len(conditions)]
    axes, y = create_row_axes(figure, list(map(format_label, conditions["condition"]))), conditions.index
    figure.set_figheight(min(0.7 + 0.4 * len(conditions), 9.0))
    offsets = np.random.default_rng(0).uniform(0.12, 0.38, len(tracks))
    axes.scatter(
        tracks["threshold"], tracks["condition_index"] + offsets, 7, COLOURS[5], linewidths=0, alpha=0.8
    )
    axes.hlines(y, conditions["threshold_low"], conditions["threshold_high"], COLOURS[0], linewidth=1.4)
    axes.scatter(conditions["threshold"], y, 22, COLOURS[0], zorder=3)
    axes.set_xlabel("SRT (dB SNR)")
    axes.grid(axis="x")


def _draw_tracks(results: TrackResults, figure: Figure) -> None:
    from babblelab.evaluation.plotting import COLOURS, MAX_WIDTH_IN, format_label  # imports matplotlib

    conditions = results.conditions.head(MAX_PLOTTED_CONDITIONS)
    column_count = min(len(conditions), 2 if len(conditions) <= 4 else 3)
    row_count = math.ceil(len(conditions) / column_count)
    figure.set_size_inches(min(MAX_WIDTH_IN, 4.6 * column_count), 0.3 + 2.2 * row_count)
    panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False)
    for axes in panels.flat[len(conditions) :]:
        axes.remove()
    for axes, (index, condition) in zip(panels.flat, conditions.iterrows(), strict=False):
        groups = results.trials[results.trials["condition_index"] == index].groupby("track_index")
        is_detailed = groups.ngroups <= MAX_DETAILED_TRACKS
        for number, (_, rows) in zip(range(MAX_PLOTTED_TRACKS), groups, strict=False):
            colour, alpha = (COLOURS[number], 1.0) if is_detailed else (COLOURS[0], 0.35)
            x, y, is_reversal = rows["trial"], rows["snr_db"], rows["reversal"]
            axes.plot(x, y, color=colour, linewidth=0.6, alpha=0.6 * alpha + 0.1)
            axes.scatter(
                x[is_reversal],
                y[is_reversal],
                55 if is_detailed else 7,
                "none",
                edgecolors=colour,
                linewidths=0.6,
                alpha=alpha,
            )
            if is_detailed:
                excess = rows["successes"] - rows["trial_count"] / 2
                for marker, is_marked in (("+", excess > 0), ("_", excess < 0)):
                    axes.scatter(x[is_marked], y[is_marked], 18, colour, marker=marker, linewidths=1.1)
        if pd.notna(condition["threshold"]):
            axes.axhline(condition["threshold"], color="black", linewidth=0.8, linestyle="--")
        axes.set(xlabel="Trial", title=format_label(condition["condition"]) if len(conditions) > 1 else "")
        axes.locator_params(axis="x", integer=True)
        axes.grid(axis="y")
    for axes in panels[:, 0]:
        axes.set_ylabel("SNR (dB)")
