"""The estimates and tables of thresholds and slopes, for adaptive tracks and for `report --x`.

A table of fits has the columns `condition`, `n` and `listeners`, and those of `PsychometricFit.build_table`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    CellFormatter,
    TableBlock,
    TableCell,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_p_value,
)
from babblelab.evaluation.statistics.intervals import LevelDifferences
from babblelab.evaluation.statistics.psychometric import FITTED
from babblelab.evaluation.tasks.estimation import build_estimate_formatter

MAX_COMPARED_THRESHOLDS = 100  # the pairs grow quadratically


def list_fit_estimates(fits: pd.DataFrame) -> pd.DataFrame:
    """Convert a table of fits to the rows `threshold` and `slope` of `estimates.csv`."""
    tables = (
        fits.assign(measure=name, estimate=fits[name], low=fits[f"{name}_low"], high=fits[f"{name}_high"])
        for name in ("threshold", "slope")
    )
    return pd.concat(tables).sort_index(kind="stable")


def build_interval_formatter(name: str, decimals: int = 2) -> CellFormatter:
    """Build a formatter of the column `name` with its limits, the columns NAME_low and NAME_high."""
    format_estimate = build_estimate_formatter(decimals)
    return lambda row: format_estimate(
        pd.Series({"estimate": row[name], "low": row[f"{name}_low"], "high": row[f"{name}_high"]})
    )


def format_status(row: pd.Series) -> TableCell:
    """Format the `status` of a fit, which is blank if the fit is regular."""
    return TableCell("" if row["status"] == FITTED else row["status"])


def count_decimals(magnitude: float, digit_count: int = 3) -> int:
    """Return the number of decimals that shows `digit_count` digits of a number of this `magnitude`."""
    if not np.isfinite(magnitude) or not magnitude:
        return 2
    return int(np.clip(digit_count - 1 - np.floor(np.log10(abs(magnitude))), 0, 8))


def build_fit_table(
    name: str, caption: str, fits: pd.DataFrame, unit: str, label_columns: Sequence[str] = ("condition",)
) -> TableBlock:
    """Build a table of fits, with each slope also in percentage points per `unit` at the threshold."""
    spans = 1 - fits["guess_rate"] - fits["lapse_rate"]
    fits = fits.assign(
        **{f"percent_slope{suffix}": 25 * spans * fits[f"slope{suffix}"] for suffix in ("", "_low", "_high")}
    )
    is_db, median_slope = unit == "dB", fits["slope"].dropna().abs().median()
    threshold_decimals = 2 if is_db else count_decimals((fits["x_max"] - fits["x_min"]).max())
    columns = {column.capitalize(): build_text_formatter(column) for column in label_columns}
    columns |= {
        "Threshold (dB)" if is_db else "Threshold": build_interval_formatter("threshold", threshold_decimals),
        f"Slope (logits/{unit})": build_interval_formatter("slope", count_decimals(median_slope)),
        f"Slope (%/{unit})": build_interval_formatter(
            "percent_slope", count_decimals(25 * median_slope, 2) + 1
        ),
    }
    for header, column in (("Guess (%)", "guess_rate"), ("Lapse (%)", "lapse_rate")):
        if fits[column].any():
            columns[header] = build_percent_formatter(column)
    columns["Responses"] = build_number_formatter("n")
    if "listener" not in label_columns:
        columns["Listeners"] = build_number_formatter("listeners")
    if (fits["status"] != FITTED).any():
        columns["Note"] = format_status
    is_collapsed = "listener" in label_columns
    return build_table_block(
        name, caption, fits, columns, label_column_count=len(label_columns), is_collapsed=is_collapsed
    )


def build_threshold_difference_table(
    name: str, conditions: Sequence[str], differences: LevelDifferences
) -> TableBlock:
    """Build the table of the differences between the thresholds of all pairs of `conditions`."""
    first, second = np.triu_indices(len(conditions), 1)
    values, margins = (
        differences.differences[0, first, second],
        differences.compute_margins()[0, first, second],
    )
    pairs = {
        "first": np.array(conditions, object)[first],
        "second": np.array(conditions, object)[second],
        "estimate": values,
        "low": values - margins,
        "high": values + margins,
        "p": differences.compute_p_values()[0, first, second],
        "p_bonferroni": differences.compute_corrected_p_values()[0, first, second],
    }
    columns: dict[str, CellFormatter] = {
        "First": build_text_formatter("first"),
        "Second": build_text_formatter("second"),
        "First minus second": build_estimate_formatter(),
        "p": lambda row: format_p_value(row["p"]),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = (
        "Differences between thresholds, with 95% confidence intervals over listeners and items. The "
        "correction is Bonferroni's, for all pairs."
    )
    return build_table_block(name, caption, pd.DataFrame(pairs), columns, label_column_count=2)
