"""Tables from `predict` in a report. They have their own section, and never enter a rate or a test."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from babblelab.evaluation.blocks import (
    ReportBlock,
    ReportSection,
    TableCell,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_percent,
)
from babblelab.evaluation.columns import CHOICE, DEFAULT_CONDITION
from babblelab.evaluation.importing import describe_source
from babblelab.evaluation.reporting.estimates import EstimationResults
from babblelab.evaluation.reporting.loading import ResponseSource
from babblelab.evaluation.statistics.predicted_rates import (
    PREDICTED,
    PREDICTION_COLUMNS,
    estimate_condition_rates,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import open_table
from babblelab.stimuli.tables import read_table, to_numbers

LABEL_COLUMNS = ("condition", "stimulus", "target")
MAX_VALUES = {"p_correct": 1.0, "item_dispersion": 1e4, "condition_sd": 100.0}


def is_prediction_table(source: ResponseSource) -> bool:
    """Check whether `source` has the columns that `predict` writes, reading only the start of a file."""
    if isinstance(source, pd.DataFrame):
        return set(PREDICTION_COLUMNS) <= set(source)
    try:
        open_table(Path(source), [PREDICTION_COLUMNS])
    except InputError:
        return False
    return True


def read_predictions(source: ResponseSource) -> pd.DataFrame:
    """Read a table for which `is_prediction_table` is true, with its numeric columns as floats."""
    label, columns = describe_source(source), [*LABEL_COLUMNS, *PREDICTION_COLUMNS]
    table = source if isinstance(source, pd.DataFrame) else read_table(source, columns)
    if missing_columns := [name for name in columns if name not in table]:
        raise InputError(f"{label} has predictions, but no column {missing_columns[0]!r}.")
    if table.empty:
        raise InputError(f"{label} has no predictions.")
    table = table[columns].astype(object).fillna("").astype(str)
    for name, max_value in MAX_VALUES.items():
        table[name] = to_numbers(table[name], label)
        if not (is_valid := table[name].between(0, max_value)).all():
            raise InputError(
                f"{label}, row {is_valid.idxmin()}: {name} is not between 0 and {max_value:g}. "
                "Keep predictions and responses in separate tables, and pass both."
            )
    return table.assign(condition=table["condition"].replace("", DEFAULT_CONDITION))


def add_prediction_results(
    results: EstimationResults, tables: Sequence[pd.DataFrame], rename: Mapping[str, str]
) -> None:
    """Add a section and rows of `estimates.csv` for each calibration in the tables of `read_predictions`."""
    predictions = pd.concat(tables, ignore_index=True).replace({"condition": dict(rename)})
    groups = predictions.groupby(["calibration", "validation"], sort=False)
    for (calibration, validation), stimuli in groups:
        rates = estimate_condition_rates(stimuli)
        suffix = f" ({calibration})" if groups.ngroups > 1 else ""
        results.estimate_tables.append(
            rates.rename(columns={"p_correct": "estimate", "stimuli": "n"}).assign(
                listener_kind=PREDICTED + suffix, task=CHOICE, measure="p_correct", listeners=0
            )
        )
        rate_columns = {
            "Condition": build_text_formatter("condition"),
            "Stimuli": build_number_formatter("stimuli"),
            "Predicted correct (%)": lambda row: TableCell(
                format_percent(row["p_correct"]),
                f"[{format_percent(row['low'])}, {format_percent(row['high'])}]",
            ),
        }
        stimulus_columns = {name.capitalize(): build_text_formatter(name) for name in LABEL_COLUMNS}
        blocks: list[ReportBlock] = [
            "These figures are predictions from speech recognisers, not responses of people. They enter no "
            "other rate or test in this report.",
            f"Calibration: {calibration}. {validation}",
            build_table_block(
                "predicted-conditions",
                "Predicted closed-set accuracy, with 95% intervals for a large panel on the same stimuli. "
                "The intervals assume speech and listeners like those of the calibration.",
                rates,
                rate_columns,
            ),
            build_table_block(
                "predicted-stimuli",
                "Predicted closed-set accuracy of each stimulus, lowest first.",
                stimuli[[*LABEL_COLUMNS, "p_correct"]].sort_values("p_correct", kind="stable"),
                stimulus_columns | {"Predicted correct (%)": build_percent_formatter("p_correct")},
                label_column_count=len(LABEL_COLUMNS),
                is_collapsed=True,
            ),
        ]
        results.sections.append(ReportSection(f"Predictions of people's accuracy{suffix}", blocks))
