"""A logistic mixed model with crossed random intercepts, fitted by GPBoost with the Laplace approximation.

Fixed factors use treatment coding, with the first level as the reference. Estimates are in log-odds.

The model has no standard errors, intervals or p-values. At the sizes of listening tests, Wald statistics from
the Laplace approximation give too many false positives and too narrow intervals, even when referred to the t
distribution. `intervals` provides the inference.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.statistics.comparisons import MIN_UNITS, UnsuitableDataError

logger = logging.getLogger(__name__)

MAX_TERMS = 50
MAX_RESPONSES = 200_000
MAX_CROSSED_LEVELS = 500  # fitting time is cubic in the level count of the smallest random factor
MAX_RANDOM_SD = 5.0  # in log-odds; above it the Laplace approximation diverges


@dataclass(frozen=True)
class MixedModelFit:
    """A fitted model.

    Attributes:
        terms: A row for each fixed effect, with the columns `term` and `estimate`.
        random_sds: The standard deviation of each random intercept, by factor name.
    """

    terms: pd.DataFrame
    random_sds: dict[str, float]


def build_random_factors(responses: pd.DataFrame, units: Sequence[str]) -> pd.DataFrame:
    """Build a random factor for each of `units` and, where identifiable, for that unit within condition.

    Each condition has its own recordings of a word, and its effect may vary among listeners and talkers.
    """
    factors = {unit: responses[unit] for unit in units}
    for unit in units:
        nested_levels, first_rows = factorise_columns(responses[unit], responses["condition"])
        if responses[unit].nunique() < len(first_rows) < len(responses):
            factors[f"{unit} within condition"] = pd.Series(nested_levels, responses.index)
    return pd.DataFrame(factors)


def fit_logistic_model(
    outcomes: pd.Series,
    fixed_factors: pd.DataFrame,
    random_factors: pd.DataFrame,
    trial_counts: pd.Series | None = None,
) -> MixedModelFit:
    """Fit the model.

    Args:
        outcomes: The proportion of each response's trials that are correct.
        fixed_factors: A column of levels for each fixed factor.
        random_factors: A column of levels for each random intercept.
        trial_counts: The number of trials in each response, such as the words of a sentence. By default 1.

    Raises:
        UnsuitableDataError: If GPBoost cannot be loaded, the data exceed a limit or cannot identify the
            model, or the fit diverges.
    """
    gpboost = _import_gpboost()
    _validate_model_data(outcomes, random_factors)
    predictors = _build_predictors(outcomes, fixed_factors)
    design_matrix = np.column_stack(list(predictors.values()))
    if np.linalg.matrix_rank(design_matrix.T @ design_matrix) < len(predictors):
        # One factor is nested in another, such as SNR in noise type, so their combinations form one factor.
        combined_levels = fixed_factors.astype(str).agg(", ".join, axis=1)
        combined_factor = combined_levels.to_frame(" and ".join(fixed_factors.columns))
        return fit_logistic_model(outcomes, combined_factor, random_factors, trial_counts)

    group_indices = np.column_stack([pd.factorize(levels)[0] for _, levels in random_factors.items()])
    is_binomial = trial_counts is not None and (trial_counts > 1).any()
    model = gpboost.GPModel(
        group_data=group_indices,
        likelihood="binomial_logit" if is_binomial else "bernoulli_logit",
        weights=np.asarray(trial_counts, float) if is_binomial else None,
        matrix_inversion_method="cholesky",  # the iterative solver is stochastic
    )
    model.fit(y=outcomes.to_numpy(float), X=design_matrix)
    variances = np.asarray(model.get_cov_pars(), float).ravel()
    if variances.sum() > MAX_RANDOM_SD**2:
        raise UnsuitableDataError("too many words or listeners are always correct or always incorrect")
    estimates = np.asarray(model.get_coef(), float).ravel()
    if not np.isfinite(estimates).all():
        raise UnsuitableDataError("the fit did not converge")
    terms = pd.DataFrame({"term": list(predictors), "estimate": estimates})
    random_sds = dict(zip(map(str, random_factors.columns), np.sqrt(variances).tolist(), strict=True))
    return MixedModelFit(terms, random_sds)


def _import_gpboost() -> ModuleType:
    try:
        import gpboost
    except (ImportError, OSError) as error:  # its shared library links to OpenMP, which no wheel bundles
        reason = (
            f"GPBoost cannot be loaded ({error}). It needs `pip install gpboost` and OpenMP: "
            "`apt-get install libgomp1` on Debian, or `brew install libomp` on macOS"
        )
        logger.warning("No logistic model: %s.", reason)
        raise UnsuitableDataError(reason) from error
    gpboost.register_logger(logging.getLogger("gpboost"))  # otherwise it prints advice on thread counts
    return gpboost


def _validate_model_data(outcomes: pd.Series, random_factors: pd.DataFrame) -> None:
    if len(outcomes) > MAX_RESPONSES:
        raise UnsuitableDataError(f"there are more than {MAX_RESPONSES:,} responses")
    level_counts = random_factors.nunique()
    if (level_counts.filter(["listener", "word", "talker"]) > MAX_CROSSED_LEVELS).sum() > 1:
        raise UnsuitableDataError(
            f"there are more than {MAX_CROSSED_LEVELS} each of two of listeners, words and talkers"
        )
    for name, level_count in level_counts.filter(["listener", "word"]).items():
        if level_count < MIN_UNITS:
            raise UnsuitableDataError(f"there are fewer than {MIN_UNITS} {name}s")
    if outcomes.mean() in (0, 1):
        raise UnsuitableDataError("the responses are all correct or all incorrect")


def _build_predictors(outcomes: pd.Series, fixed_factors: pd.DataFrame) -> dict[str, np.ndarray]:
    """Build the columns of the design matrix, by term name."""
    predictors = {"Intercept": np.ones(len(outcomes))}
    for name, levels in fixed_factors.items():
        rates = outcomes.groupby(levels, observed=True).mean()
        if len(predictors) + len(rates) > MAX_TERMS:
            raise UnsuitableDataError(f"it would have more than {MAX_TERMS} terms")
        if len(separated_levels := rates.index[rates.isin([0, 1])]):
            raise UnsuitableDataError(
                f"the responses are all correct or all incorrect where {name} is {separated_levels[0]}"
            )
        for level in rates.index[1:]:
            predictors[f"{name}: {level} against {rates.index[0]}"] = (levels == level).to_numpy(float)
    return predictors
