"""The `predict` function, which `babblelab predict` calls."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from babblelab.evaluation.columns import CHOICE, parse_numeric_columns
from babblelab.evaluation.listening.recognise import (
    SetSource,
    build_trial_row,
    check_output_path,
    collect_choices,
    list_trials,
)
from babblelab.evaluation.listening.recogniser import RecogniserOptions
from babblelab.evaluation.prediction.calibration import (
    DEFAULT_CALIBRATION_PATH,
    ModelSource,
    compute_probabilities,
    create_calibrated_recognisers,
    list_models,
    read_calibration,
)
from babblelab.evaluation.prediction.evidence import collect_evidence
from babblelab.evaluation.statistics.predicted_rates import (
    PREDICTED,
    PREDICTION_COLUMNS,
    estimate_condition_rates,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import read_table, write_table

DECIMALS = 4
CONDITION_COLUMNS = ("condition", "p_correct", "low", "high", "stimuli")


def predict(
    sets: Sequence[SetSource] | SetSource,
    out: Path | str | None = None,
    *,
    task: str = "choice",
    calibration: Path | str | None = None,
    model: ModelSource | Sequence[ModelSource] = (),
    choices: Sequence[str] | str | None = (),
    choices_file: Path | str | None = None,
    choices_by: str | None = None,
    language: str | None = None,
    device: str = "auto",
    cache: bool = True,
    overwrite: bool = False,
    raw: bool = False,
) -> pd.DataFrame:
    """Predict the proportion of people who will respond correctly to each stimulus.

    Args:
        sets: A stimulus set or its directory, or a sequence of them.
        out: A .csv, .tsv, .xlsx or .json file to write the table to. The result of `summarise_predictions`
            is written next to it, with ".conditions" before the suffix.
        task: "choice", which is the only task that can be predicted.
        calibration: A file from `calibrate`. The default was fitted to an English rhyme test.
        model: One or more of the calibration's recognisers, as for `recognise`. It is needed only for a
            Python object, or for a model that has moved.
        choices: The alternatives, as for `recognise`.
        choices_file: A word list whose words are added to `choices`.
        choices_by: A manifest column. The texts of stimuli with the same value in it form a closed set.
        language: The language of the stimuli that have none in their manifest. The default is English.
        device: A torch device, or "auto" to prefer a GPU.
        cache: Whether to read and store the recognisers' scores in the cache that `recognise` uses.
        overwrite: Whether to replace output files that hold anything but predictions.
        raw: Do not escape spreadsheet formulas in the output files.

    Returns:
        One row per stimulus, with its prediction in `p_correct`.

    Raises:
        InputError: An option, a set, a recording or the calibration is invalid, or an output file cannot be
            written or holds other data.
    """
    if task != CHOICE:
        raise InputError(
            f"`task` must be {CHOICE!r}, not {task!r}: predictions have been validated only for closed sets."
        )
    fitted = read_calibration(calibration)
    trials = list_trials(sets, task, collect_choices(choices, choices_file, language), choices_by, language)
    if out:
        _check_replaceable(Path(out), PREDICTION_COLUMNS, overwrite)
        _check_replaceable(get_conditions_path(out), CONDITION_COLUMNS, overwrite)
    options = RecogniserOptions(device=device, use_cache=cache)
    recognisers = create_calibrated_recognisers(fitted, list_models(model), options)
    evidence = collect_evidence(trials, recognisers, cache)

    table = pd.DataFrame(map(build_trial_row, trials)).fillna("").drop(columns=["response", "target_phones"])
    reserved_keys = set(map(normalise_column_name, PREDICTION_COLUMNS))
    table = table.rename(
        columns=lambda name: f"manifest_{name}" if normalise_column_name(name) in reserved_keys else name
    )
    probabilities = compute_probabilities(pd.Series(fitted.coefficients), evidence)
    table.insert(0, "listener_kind", PREDICTED)
    table.insert(list(table).index("target") + 1, "p_correct", probabilities.round(DECIMALS))
    table = table.assign(
        calibration=Path(calibration or DEFAULT_CALIBRATION_PATH).stem,
        **fitted.model_dump(include={"item_dispersion", "condition_sd", "validation"}),
    )
    if out:
        write_table(out, table, raw=raw)
        write_table(get_conditions_path(out), summarise_predictions(table), raw=raw)
    return table.assign(**parse_numeric_columns(table))


def summarise_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    """Give each condition's predicted rate, with a 95% interval for a large panel on the same stimuli.

    Args:
        predictions: The result of `predict`, or some of its rows.

    Returns:
        The columns `condition`, `p_correct`, `low`, `high` and `stimuli`, which is their number.
    """
    return estimate_condition_rates(predictions).round(DECIMALS)


def get_conditions_path(output_path: Path | str) -> Path:
    """Return the path of the table of conditions that accompanies the predictions at `output_path`."""
    return Path(output_path).with_suffix(f".conditions{Path(output_path).suffix}")


def _check_replaceable(path: Path, columns: Sequence[str], overwrite: bool) -> None:
    check_output_path(path)
    if overwrite or not path.exists() or not path.stat().st_size:
        return
    try:
        read_table(path, columns)
    except InputError as error:
        raise InputError(
            f"{path} already holds data that are not predictions. Choose another file, or pass --overwrite."
        ) from error
