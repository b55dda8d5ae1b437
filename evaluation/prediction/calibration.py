"""A calibration: the logistic model from evidence to people's accuracy, and its JSON file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy.special import expit

from babblelab.evaluation.listening.recogniser import RecogniserOptions, SpeechRecogniser, create_recogniser
from babblelab.evaluation.prediction.evidence import MARGIN_PREFIX, Evidence
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_file, write_file

DEFAULT_CALIBRATION_PATH = Path(__file__).with_name("rhyme-test.json")
INTERCEPT = "intercept"
MAX_FILE_SIZE_MB = 1

type ModelSource = str | Path | SpeechRecogniser


class Calibration(BaseModel):
    """The contents of a calibration file. The field names are stored keys.

    Attributes:
        format: The version of the file's format.
        models: For each recogniser's listener name, its `--model`; "" for a Python object.
        coefficients: The weight of each feature, and of `INTERCEPT`, in logits.
        item_dispersion: The mean squared error of a held-out stimulus's prediction p, over p (1 - p).
        condition_sd: The standard deviation of the error that a condition's stimuli share, in logits.
        validation: What the calibration was fitted to and how well it predicted, as sentences for reports.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    format: Literal[1] = 1
    models: dict[str, str] = Field(min_length=1)
    coefficients: dict[str, float]
    item_dispersion: float = Field(ge=0)
    condition_sd: float = Field(ge=0)
    validation: str = Field(min_length=1)


def read_calibration(path: Path | str | None = None) -> Calibration:
    """Read a calibration file; by default, the one in the package."""
    path = Path(path or DEFAULT_CALIBRATION_PATH)
    check_file(path, "calibration file", MAX_FILE_SIZE_MB)
    try:
        calibration = Calibration.model_validate(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        details = error.errors()[0] if isinstance(error, ValidationError) else None
        cause = f"{'.'.join(map(str, details['loc']))}: {details['msg']}" if details else "it is not JSON"
        raise InputError(f"{path} is not a file from `babblelab calibrate` ({cause}).") from error
    for name in (INTERCEPT, *(MARGIN_PREFIX + model for model in calibration.models)):
        if name not in calibration.coefficients:
            raise InputError(f"{path} has no coefficient {name!r}. Run `babblelab calibrate` again.")
    return calibration


def write_calibration(path: Path, calibration: Calibration) -> None:
    """Write `calibration` as JSON."""
    write_file(path, f"{calibration.model_dump_json(indent=2)}\n".encode())


def list_models(models: ModelSource | Sequence[ModelSource]) -> list[ModelSource]:
    """Return one model or several as a list."""
    return list(models) if isinstance(models, Sequence) and not isinstance(models, str) else [models]


def create_calibrated_recognisers(
    calibration: Calibration, models: Sequence[ModelSource], options: RecogniserOptions
) -> list[SpeechRecogniser]:
    """Return the recognisers of `calibration`, taking each from `models` if one of them has its name."""
    recognisers = {
        recogniser.name: recogniser for recogniser in (create_recogniser(model, options) for model in models)
    }
    if unknown_names := recognisers.keys() - calibration.models.keys():
        raise InputError(
            f"The calibration was fitted for {', '.join(calibration.models)}, not for {min(unknown_names)}. "
            "Omit --model, or fit a calibration for this model with `babblelab calibrate`."
        )
    for name, model in calibration.models.items():
        if name not in recognisers and not model:
            raise InputError(f"The calibration uses your own recogniser {name!r}. Pass it as --model.")
        recognisers[name] = recognisers.get(name) or create_recogniser(model, options)
        if recognisers[name].name != name:
            raise InputError(f"The calibration's model {model!r} is {recognisers[name].name}, not {name}.")
    return [recognisers[name] for name in calibration.models]


def compute_probabilities(coefficients: pd.Series, evidence: Evidence) -> NDArray[np.float64]:
    """Return the proportion of people who are predicted to respond correctly to each stimulus."""
    features = evidence.features.assign(**{INTERCEPT: 1.0}).reindex(
        columns=coefficients.index, fill_value=0.0
    )
    audible_rates = expit(features.to_numpy() @ coefficients.to_numpy())
    return evidence.audibilities * audible_rates + (1 - evidence.audibilities) * evidence.chance_levels
