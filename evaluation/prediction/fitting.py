"""The `calibrate` function: a penalised logistic regression of people's responses on the evidence.

Its errors are measured by cross-validation, in which no stimulus is predicted from a fit to its word pair or
to its talker.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from babblelab.evaluation.blocks import format_count, join_phrases
from babblelab.evaluation.columns import CHOICE
from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.listening.recognise import RecognitionTrial, SetSource, collect_choices, list_trials
from babblelab.evaluation.listening.recogniser import RecogniserOptions, create_recogniser
from babblelab.evaluation.prediction.calibration import (
    INTERCEPT,
    Calibration,
    ModelSource,
    compute_probabilities,
    list_models,
    read_calibration,
    write_calibration,
)
from babblelab.evaluation.prediction.evidence import (
    CONTRAST_PREFIX,
    OTHER_CONTRAST,
    Evidence,
    collect_evidence,
)
from babblelab.evaluation.prediction.observations import count_table_responses, read_manifest_counts
from babblelab.evaluation.reporting.loading import TALKER_COLUMNS, ResponseSource
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.evaluation.statistics.predicted_rates import MIN_PROBABILITY
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.sets import StimulusSet
from babblelab.stimuli.table_parsing import normalise_column_name

FOLD_COUNT = 6  # of word pairs, and of talkers
MIN_STIMULI = 20
RESPONSE_CORRELATION = 0.2  # between the residuals of two listeners on one stimulus
# The precisions of the normal priors on the coefficients.
INTERCEPT_PENALTY, DEFAULT_PENALTY, CONTRAST_PENALTY = 0.1, 1.0, 5.0
MIN_CONDITION_SD = 0.3  # in logits; one study's few conditions cannot show how far another's may deviate
MIN_ITEM_DISPERSION = 0.05


def calibrate(
    sets: Sequence[SetSource] | SetSource,
    out: Path | str,
    *,
    responses: ResponseSource | Iterable[ResponseSource] = (),
    counts: tuple[str, str] | None = None,
    model: ModelSource | Sequence[ModelSource] = (),
    choices: Sequence[str] | str | None = (),
    choices_file: Path | str | None = None,
    choices_by: str | None = None,
    language: str | None = None,
    device: str = "auto",
    cache: bool = True,
    overwrite: bool = False,
    importing: ImportOptions | None = None,
) -> Calibration:
    """Fit the calibration of `predict` to people's closed-set responses, and cross-validate it.

    With the default models, the coefficients are shrunk towards those of the default calibration.

    Args:
        sets: The stimulus sets that people heard, or their directories.
        out: The JSON file to write, for the argument `calibration` of `predict`.
        responses: One or more response tables, raw or scored, each a path or a DataFrame.
        counts: Instead of `responses`, the manifest columns with the numbers of correct and of all responses.
        model: One or more recognisers, as for `recognise`. The default is those of the default calibration.
        choices: The alternatives, as for `recognise`.
        choices_file: A word list whose words are added to `choices`.
        choices_by: A manifest column. The texts of stimuli with the same value in it form a closed set.
        language: The language of the stimuli that have none in their manifest. The default is English.
        device: A torch device, or "auto" to prefer a GPU.
        cache: Whether to read and store the recognisers' scores in the cache that `recognise` uses.
        overwrite: Whether to replace `out` if it exists.
        importing: Options for reading `responses`.

    Returns:
        The calibration. Its `validation` describes the data and the held-out errors.

    Raises:
        InputError: An option, a set or a table is invalid, there are too few responses, or `out` exists.
    """
    sources = [responses] if isinstance(responses, pd.DataFrame | Path | str) else list(responses)
    if bool(sources) == bool(counts):
        raise InputError("Give people's results with either --responses or --counts.")
    output_path = Path(out)
    if output_path.suffix.lower() != ".json" or output_path.is_dir():
        raise InputError(f"{output_path}: name a .json file to write.")
    if output_path.exists() and not overwrite:
        raise InputError(f"{output_path} already exists. Choose another file, or pass --overwrite.")
    sets = [sets] if isinstance(sets, StimulusSet | Path | str) else sets
    trials = list_trials(sets, CHOICE, collect_choices(choices, choices_file, language), choices_by, language)
    if counts:
        observed = read_manifest_counts(trials, *counts)
    else:
        observed = count_table_responses(trials, sets, sources, ScoringOptions(language=language), importing)
    trials = [trial for trial, total in zip(trials, observed["total"], strict=True) if total]
    if len(trials) < MIN_STIMULI:
        raise InputError(
            f"A calibration needs people's responses to {MIN_STIMULI} stimuli, but has {len(trials)}."
        )
    observed = label_observations(trials, observed[observed["total"] > 0])

    default = read_calibration()
    models = list_models(model) or list(default.models.values())
    options = RecogniserOptions(device=device, use_cache=cache)
    recognisers = [create_recogniser(source, options) for source in models]
    names = {
        recogniser.name: _describe_model(source)
        for recogniser, source in zip(recognisers, models, strict=True)
    }
    if len(names) < len(models):
        raise InputError("Two of the models have the same name.")
    prior = default.coefficients if names.keys() == default.models.keys() else {}
    calibration, _ = fit_calibration(collect_evidence(trials, recognisers, cache), observed, names, prior)
    write_calibration(output_path, calibration)
    return calibration


def _describe_model(source: ModelSource) -> str:
    """Return what recreates a recogniser from any working directory, or "" for a Python object."""
    if not isinstance(source, str | Path):
        return ""
    path = Path(source).expanduser()
    return str(path.absolute()) if path.exists() and path.name != source else str(source)


def label_observations(trials: Sequence[RecognitionTrial], counts: pd.DataFrame) -> pd.DataFrame:
    """Add each trial's `condition`, `language`, `talker` and `word_group` to its `correct` and `total`.

    A word group is a closed set, such as a pair. If there are too few of those for the folds, it is a target.
    """
    closed_sets = ["|".join(trial.closed_set.choices if trial.closed_set else ()) for trial in trials]
    talkers = [
        trial.stimulus.speaker
        or next(
            (
                cell
                for name, cell in trial.stimulus.extra.items()
                if normalise_column_name(name) in TALKER_COLUMNS
            ),
            "",
        )
        for trial in trials
    ]
    return counts.reset_index(drop=True).assign(
        condition=[trial.stimulus.condition for trial in trials],
        language=[get_language(trial.language).name for trial in trials],
        talker=talkers,
        word_group=closed_sets if len(set(closed_sets)) >= FOLD_COUNT else [trial.target for trial in trials],
    )


def fit_calibration(
    evidence: Evidence, observed: pd.DataFrame, models: Mapping[str, str], prior: Mapping[str, float]
) -> tuple[Calibration, NDArray[np.float64]]:
    """Return the calibration for the result of `label_observations`, and the held-out predictions."""
    if observed["word_group"].nunique() < 2:
        raise InputError("Every stimulus has the same text, so a calibration cannot be cross-validated.")
    held_out = cross_validate(evidence, observed, prior).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    rates = observed["correct"] / observed["total"]
    sampling_variances = (rates * (1 - rates) / (observed["total"] - 1)).fillna(0.0)
    dispersion = ((rates - held_out) ** 2 - sampling_variances).sum() / (held_out * (1 - held_out)).sum()
    totals = (
        observed.assign(predicted=held_out * observed["total"]).groupby("condition").sum(numeric_only=True)
    )
    condition_errors = logit((totals["correct"] + 0.5) / (totals["total"] + 1)) - logit(
        totals["predicted"] / totals["total"]
    )
    calibration = Calibration(
        models=dict(models),
        coefficients=fit_coefficients(evidence, observed, prior).round(4).to_dict(),
        item_dispersion=round(max(dispersion, MIN_ITEM_DISPERSION), 3),
        condition_sd=round(max(np.sqrt((condition_errors**2).mean()), MIN_CONDITION_SD), 3),
        validation=_describe_validation(observed, held_out),
    )
    return calibration, held_out


def fit_coefficients(evidence: Evidence, observed: pd.DataFrame, prior: Mapping[str, float]) -> pd.Series:
    """Return the most probable coefficients. Those that `prior` lacks have a prior mean of 0."""
    names = sorted({INTERCEPT, *evidence.features, *prior})
    features = evidence.features.assign(**{INTERCEPT: 1.0}).reindex(columns=names, fill_value=0.0)
    design, prior_means = features.to_numpy(), np.array([prior.get(name, 0.0) for name in names])
    is_contrast = features.columns.str.startswith(CONTRAST_PREFIX)
    penalties = np.select(
        [is_contrast, features.columns == INTERCEPT], [CONTRAST_PENALTY, INTERCEPT_PENALTY], DEFAULT_PENALTY
    )
    totals = observed["total"].to_numpy()
    rates = observed["correct"].to_numpy() / totals
    weights = evidence.audibilities * totals / (1 + RESPONSE_CORRELATION * (totals - 1))

    def compute_loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, deviations = design @ values, values - prior_means
        loss = weights @ (np.logaddexp(0, logits) - rates * logits) + penalties @ deviations**2 / 2
        return loss, design.T @ (weights * (expit(logits) - rates)) + penalties * deviations

    coefficients = pd.Series(minimize(compute_loss, prior_means, jac=True, method="L-BFGS-B").x, names)
    if OTHER_CONTRAST not in prior and not evidence.features.get(OTHER_CONTRAST, pd.Series()).any():
        # Without data on other contrasts, they are taken to be as hard as the average consonant contrast.
        coefficients[OTHER_CONTRAST] = design[:, is_contrast].mean(0) @ coefficients[is_contrast]
    return coefficients


def cross_validate(
    evidence: Evidence, observed: pd.DataFrame, prior: Mapping[str, float]
) -> NDArray[np.float64]:
    """Predict each stimulus from a fit without its fold of word groups and, if several, of talkers."""
    word_folds, talker_folds = (
        pd.factorize(observed[name], sort=True)[0] % FOLD_COUNT for name in ("word_group", "talker")
    )
    predictions = np.zeros(len(observed))
    for word_fold, talker_fold in product(np.unique(word_folds), np.unique(talker_folds)):
        is_test = (word_folds == word_fold) & (talker_folds == talker_fold)
        is_training = (word_folds != word_fold) & ((talker_folds != talker_fold) | (not talker_folds.any()))
        if is_test.any():
            coefficients = fit_coefficients(evidence.select_rows(is_training), observed[is_training], prior)
            predictions[is_test] = compute_probabilities(coefficients, evidence.select_rows(is_test))
    return predictions


def _describe_validation(observed: pd.DataFrame, held_out: NDArray[np.float64]) -> str:
    rates = observed["correct"] / observed["total"]
    has_variance = rates.nunique() > 1 and np.ptp(held_out) > 0
    correlation = (
        f"r = {np.corrcoef(rates, held_out)[0, 1]:.2f}" if has_variance else "no defined correlation"
    )
    return (
        f"Fitted to {observed['total'].sum():,.0f} closed-set responses of people to {len(observed):,} "
        f"{join_phrases(observed['language'].unique())} stimuli in "
        f"{format_count(observed['condition'].nunique(), 'condition')}. In cross-validation with other words"
        f"{' and talkers' if observed['talker'].nunique() > 1 else ''}, it had {correlation} with people by "
        f"stimulus, and predicted {held_out.mean():.1%} correct where people had {rates.mean():.1%}."
    )
