"""Maximum-likelihood fits of logistic psychometric functions, for many groups of responses at once.

The function is p(x) = guess + (1 - guess - lapse) / (1 + exp(-slope (x - threshold))). Its threshold is thus
halfway between the asymptotes, and its slope is in logits per unit of x. A fit pools its group's responses.
Its intervals come from each response's influence on the estimates (the sandwich estimator), which
`clustering` sums over listeners, items and talkers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtrit, xlogy

from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.statistics.clustering import (
    VARIANCE_TOLERANCE,
    ClusteredCovariance,
    CovarianceEstimator,
    FloatArray,
    IndexArray,
)
from babblelab.evaluation.statistics.intervals import (
    MAX_DF,
    NORMAL_QUANTILE,
    SIGNIFICANCE_LEVEL,
    LevelDifferences,
    list_random_factors,
)

# The values of a fit's `status`. They are worded for display.
FITTED = "fitted"
EXTRAPOLATED = "extrapolated"  # the threshold is outside the range of x
SEPARATED = "step function"  # the slope is infinite, and the threshold is the location of the step
FLAT = "no significant slope"  # there is no threshold
OUT_OF_RANGE = "threshold out of range"  # at floor or ceiling, or beyond `MAX_EXTRAPOLATION`
TOO_FEW_LEVELS = "too few levels"

MAX_ASYMPTOTE_RATE = 0.1  # the upper bound of a fitted guess or lapse rate
INITIAL_ASYMPTOTE_RATE = 0.02
MAX_EXTRAPOLATION = 0.5  # as a proportion of the range of x
SATURATED_LOGIT = 8.0
MAX_ITERATIONS = 200
MAX_STEP_HALVINGS = 12
LIKELIHOOD_TOLERANCE = 1e-9
RIDGE = 1e-12
MIN_PROBABILITY = 1e-15
INTERCEPT, SLOPE, GUESS, LAPSE = range(4)  # parameter indices


@dataclass(frozen=True)
class _Cells:
    """The totals of the responses that share a group, a standardised x and a fixed guess rate."""

    groups: IndexArray
    z: FloatArray
    guess_rates: FloatArray
    successes: FloatArray
    trial_counts: FloatArray
    group_count: int

    def select_groups(self, is_selected: NDArray[np.bool_]) -> _Cells:
        """Return the cells of the selected groups, which are renumbered from 0."""
        mask = is_selected[self.groups]
        return _Cells(
            (is_selected.cumsum() - 1)[self.groups[mask]],
            self.z[mask],
            self.guess_rates[mask],
            self.successes[mask],
            self.trial_counts[mask],
            int(is_selected.sum()),
        )

    def sum_by_group(self, values: NDArray) -> FloatArray:
        return np.bincount(self.groups, values, self.group_count).astype(float)

    def compute_logits(self, parameters: FloatArray) -> FloatArray:
        return parameters[self.groups, INTERCEPT] + parameters[self.groups, SLOPE] * self.z

    def compute_probabilities(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute each cell's probability of success, and the logistic function before scaling."""
        logistic = expit(self.compute_logits(parameters))
        lower = self.guess_rates + parameters[self.groups, GUESS]
        probabilities = lower + (1 - lower - parameters[self.groups, LAPSE]) * logistic
        return probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY), logistic

    def compute_log_likelihoods(self, probabilities: FloatArray) -> FloatArray:
        failures = self.trial_counts - self.successes
        return self.sum_by_group(xlogy(self.successes, probabilities) + xlogy(failures, 1 - probabilities))

    def compute_gradients(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute each cell's probability, and its gradient of shape (cells, parameters)."""
        probabilities, logistic = self.compute_probabilities(parameters)
        span = 1 - self.guess_rates - parameters[self.groups, GUESS] - parameters[self.groups, LAPSE]
        derivative = span * logistic * (1 - logistic)
        return probabilities, np.stack([derivative, derivative * self.z, 1 - logistic, -logistic], axis=1)

    def compute_scoring_terms(
        self, parameters: FloatArray, is_fitted: NDArray[np.bool_]
    ) -> tuple[FloatArray, FloatArray]:
        """Compute the score, and the inverse Fisher information of the parameters that can move."""
        probabilities, gradients = self.compute_gradients(parameters)
        precisions = 1 / (probabilities * (1 - probabilities))
        residuals = (self.successes - self.trial_counts * probabilities) * precisions
        scores, information = np.zeros(parameters.shape), np.zeros((self.group_count, 4, 4))
        for row in (indices := np.flatnonzero(is_fitted)):
            scores[:, row] = self.sum_by_group(residuals * gradients[:, row])
            weighted_gradient = self.trial_counts * precisions * gradients[:, row]
            for column in indices[indices <= row]:
                products = self.sum_by_group(weighted_gradient * gradients[:, column])
                information[:, row, column] = information[:, column, row] = products
        is_free = np.tile(is_fitted, (self.group_count, 1))
        rates, rate_scores = parameters[:, GUESS:], scores[:, GUESS:]
        is_free[:, GUESS:] &= np.where(rate_scores > 0, rates < MAX_ASYMPTOTE_RATE, rates > 0)
        is_free_pair = is_free[:, :, None] & is_free[:, None, :]
        diagonal = np.where(is_free, RIDGE * (1 + np.diagonal(information, axis1=1, axis2=2)), 1)
        inverse = np.linalg.inv(information * is_free_pair + diagonal[:, :, None] * np.eye(4))
        return scores, inverse * is_free_pair


def _maximise_likelihoods(cells: _Cells, parameters: FloatArray, is_fitted: NDArray[np.bool_]) -> None:
    """Update `parameters` in place by Fisher scoring with step halving, until every group has converged."""
    active = np.arange(cells.group_count)
    log_likelihoods = cells.compute_log_likelihoods(cells.compute_probabilities(parameters)[0])
    for _ in range(MAX_ITERATIONS):
        current = parameters[active]
        scores, inverse = cells.compute_scoring_terms(current, is_fitted)
        steps = np.einsum("gij,gj->gi", inverse, scores)
        # A long step could end on a plateau of the likelihood, where the function is saturated.
        max_lengths = 2 + abs(current[:, :GUESS]).max(axis=1)
        steps /= np.maximum(abs(steps[:, :GUESS]).max(axis=1) / max_lengths, 1)[:, None]
        gains, pending, pending_cells = np.zeros(len(active)), np.arange(len(active)), cells
        for halvings in range(MAX_STEP_HALVINGS):
            candidates = current[pending] + steps[pending] / 2**halvings
            candidates[:, GUESS:] = np.where(
                is_fitted[GUESS:], candidates[:, GUESS:].clip(0, MAX_ASYMPTOTE_RATE), candidates[:, GUESS:]
            )
            probabilities = pending_cells.compute_probabilities(candidates)[0]
            changes = pending_cells.compute_log_likelihoods(probabilities) - log_likelihoods[active[pending]]
            is_accepted = changes > -LIKELIHOOD_TOLERANCE
            parameters[active[pending[is_accepted]]] = candidates[is_accepted]
            gains[pending[is_accepted]] = changes[is_accepted]
            if is_accepted.all():
                break
            pending, pending_cells = pending[~is_accepted], pending_cells.select_groups(~is_accepted)
        log_likelihoods[active] += gains
        if not (is_active := gains > LIKELIHOOD_TOLERANCE).any():
            return
        active, cells = active[is_active], cells.select_groups(is_active)


class PsychometricFit:
    """The fitted function of each group of responses.

    Args:
        groups: The group index of each response, counted from 0.
        x: The finite stimulus value of each response.
        successes: The number of successes in each response, such as 0 or 1, or its words correct.
        trial_counts: The number of Bernoulli trials in each response.
        guess_rate: The lower asymptote, for all responses or each. None fits it, up to `MAX_ASYMPTOTE_RATE`.
        lapse_rate: 1 minus the upper asymptote. It may differ by group. None fits it likewise. A group
            with no more levels of x than parameters has a rate of 0 in place of a fitted one.
        listeners: An integer that identifies each response's listener. By default responses are independent.
        items: The same for items. Omit it if the items are the levels of x, as on a continuum.
        talkers: The talker index of each response, counted from 0.
    """

    def __init__(
        self,
        groups: IndexArray,
        x: FloatArray,
        successes: FloatArray,
        trial_counts: FloatArray | float = 1.0,
        *,
        guess_rate: FloatArray | float | None = 0.0,
        lapse_rate: FloatArray | float | None = 0.0,
        listeners: IndexArray | None = None,
        items: IndexArray | None = None,
        talkers: IndexArray | None = None,
    ) -> None:
        self._groups, self._successes = groups, successes
        self._trial_counts = np.broadcast_to(trial_counts, len(groups))
        self._group_count = group_count = int(groups.max(initial=-1)) + 1
        constant = np.zeros(len(groups), np.int64)
        self._factors = list_random_factors(
            constant if listeners is None else listeners, constant if items is None else items, talkers
        )
        self._is_clustered = listeners is not None or items is not None

        guess_rates = np.broadcast_to(0.0 if guess_rate is None else guess_rate, len(groups))
        self._response_cells, first_rows = factorise_columns(groups, x, guess_rates)
        cell_groups, cell_x = groups[first_rows], x[first_rows]
        self._x_min, self._x_max = _find_ranges(cell_groups, cell_x, group_count)
        # x is standardised to z in [-1, 1], so that the tolerances do not depend on its unit.
        self._centres = (self._x_min + self._x_max) / 2
        self._scales = np.where(self._x_max > self._x_min, (self._x_max - self._x_min) / 2, 1)
        self._cells = cells = _Cells(
            cell_groups,
            (cell_x - self._centres[cell_groups]) / self._scales[cell_groups],
            guess_rates[first_rows],
            np.bincount(self._response_cells, successes),
            np.bincount(self._response_cells, self._trial_counts),
            group_count,
        )
        self._is_first_of_level = np.zeros(len(cell_x), bool)
        self._is_first_of_level[factorise_columns(cell_groups, cell_x)[1]] = True
        self._level_counts = cells.sum_by_group(self._is_first_of_level)

        is_fitted = np.array([True, True, guess_rate is None, lapse_rate is None])
        is_curve_parameter = np.arange(4) < GUESS
        has_fitted_rates = (self._level_counts > is_fitted.sum()) & is_fitted[GUESS:].any()
        self._parameters = parameters = np.zeros((group_count, 4))
        parameters[:, LAPSE] = 0.0 if lapse_rate is None else lapse_rate
        parameters[:, GUESS:] += INITIAL_ASYMPTOTE_RATE * np.outer(has_fitted_rates, is_fitted[GUESS:])
        with np.errstate(invalid="ignore"):
            trial_totals = cells.sum_by_group(cells.trial_counts)
            self._mean_guess_rates = cells.sum_by_group(cells.guess_rates * cells.trial_counts) / trial_totals
            self._mean_rates = cells.sum_by_group(cells.successes) / trial_totals
            corrected_rates = (self._mean_rates - self._mean_guess_rates) / (1 - self._mean_guess_rates)
        parameters[:, INTERCEPT] = logit(np.nan_to_num(corrected_rates).clip(0.1, 0.9))
        # The asymptotes are not identifiable at the initial slope of 0, so they are fitted in a second stage.
        _maximise_likelihoods(cells, parameters, is_curve_parameter)
        self._inverse_information = cells.compute_scoring_terms(parameters, is_curve_parameter)[1]
        if has_fitted_rates.any():
            subset, subset_parameters = cells.select_groups(has_fitted_rates), parameters[has_fitted_rates]
            _maximise_likelihoods(subset, subset_parameters, is_fitted)
            parameters[has_fitted_rates] = subset_parameters
            inverse = subset.compute_scoring_terms(subset_parameters, is_fitted)[1]
            self._inverse_information[has_fitted_rates] = inverse

    def build_table(self) -> pd.DataFrame:
        """Return a row per group.

        The columns are `threshold` and `slope`, each also with `_low` and `_high` (the 95% interval) and
        `_se`; `guess_rate`, `lapse_rate`, `x_min`, `x_max` and `status`. Whatever the data do not determine
        is NaN, and `status` says why. A group with too few clusters gets the binomial model's intervals.
        """
        status, thresholds, slopes = self._estimates
        columns: dict[str, FloatArray] = {}
        for name, values in (("threshold", thresholds), ("slope", slopes)):
            variance, covariance = self._estimate_variances(name, level_count=1)
            df = np.full(self._group_count, MAX_DF)
            if covariance is not None:
                robust_variance, robust_df = (array.ravel() for array in covariance.compute_mean_variances())
                is_robust = ~np.isnan(robust_df) & (robust_variance > VARIANCE_TOLERANCE)
                variance, df = np.where(is_robust, [robust_variance, robust_df], [variance, df])
            se = np.sqrt(np.where(np.isnan(values) | (status == SEPARATED), np.nan, variance))
            margin = se * stdtrit(df, 1 - SIGNIFICANCE_LEVEL / 2)
            limits = {f"{name}_low": values - margin, f"{name}_high": values + margin}
            columns |= {name: values, **limits, f"{name}_se": se}
        return pd.DataFrame(columns).assign(
            guess_rate=self._mean_guess_rates + self._parameters[:, GUESS],
            lapse_rate=self._parameters[:, LAPSE],
            x_min=self._x_min,
            x_max=self._x_max,
            status=status,
        )

    def compare_thresholds(self) -> LevelDifferences:
        """Estimate the differences between all groups' thresholds, as one stratum. It needs clusters."""
        status, thresholds, _ = self._estimates
        covariance = self._estimate_variances("threshold", self._group_count)[1]
        assert covariance is not None
        variance, df = covariance.compute_difference_variances()
        is_regular = np.isin(status, (FITTED, EXTRAPOLATED))
        is_valid = (variance > VARIANCE_TOLERANCE) & ~np.isnan(df) & np.outer(is_regular, is_regular)
        return LevelDifferences(thresholds[None], np.sqrt(np.where(is_valid, variance, np.nan)), df)

    @cached_property
    def _estimates(self) -> tuple[NDArray[np.str_], FloatArray, FloatArray]:
        """The status, threshold and slope of each group."""
        cells, parameters = self._cells, self._parameters
        logits = cells.compute_logits(parameters)
        is_transition = abs(logits) < SATURATED_LOGIT
        transition_counts = cells.sum_by_group(is_transition & self._is_first_of_level)
        is_saturated = transition_counts < 2
        rising_logits = logits * np.sign(parameters[cells.groups, SLOPE])
        step_start, step_end = (
            _find_ranges(cells.groups[mask], cells.z[mask], cells.group_count)[index]
            for mask, index in ((rising_logits <= -SATURATED_LOGIT, 1), (rising_logits >= SATURATED_LOGIT, 0))
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            z = -parameters[:, INTERCEPT] / parameters[:, SLOPE]
        z = np.where(transition_counts == 0, (step_start + step_end) / 2, z)
        likelihood_ratios = 2 * (
            cells.compute_log_likelihoods(cells.compute_probabilities(parameters)[0])
            - cells.compute_log_likelihoods(self._mean_rates[cells.groups].clip(0, 1))
        )
        status = np.select(
            [
                self._level_counts < 2,
                is_saturated & np.isnan(step_start + step_end),
                likelihood_ratios < NORMAL_QUANTILE**2,
                is_saturated,
                abs(z) > 1 + 2 * MAX_EXTRAPOLATION,
                abs(z) > 1,
            ],
            [TOO_FEW_LEVELS, OUT_OF_RANGE, FLAT, SEPARATED, OUT_OF_RANGE, EXTRAPOLATED],
            FITTED,
        )
        has_threshold = np.isin(status, (FITTED, EXTRAPOLATED, SEPARATED))
        return (
            status,
            np.where(has_threshold, self._centres + self._scales * z, np.nan),
            np.where(is_saturated, np.nan, parameters[:, SLOPE] / self._scales),
        )

    def _estimate_variances(
        self, name: str, level_count: int
    ) -> tuple[FloatArray, ClusteredCovariance | None]:
        """Estimate the variance of "threshold" or "slope" under the binomial model, and with any clusters."""
        cells, (intercepts, slopes) = self._cells, self._parameters[:, :GUESS].T
        derivatives = np.zeros(self._parameters.shape)
        if name == "slope":
            derivatives[:, SLOPE] = 1 / self._scales
        else:
            slopes = np.where(np.isnan(self._estimates[1]), 1, slopes)
            derivatives[:, INTERCEPT] = -self._scales / slopes
            derivatives[:, SLOPE] = self._scales * intercepts / slopes**2
        directions = np.einsum("gij,gj->gi", self._inverse_information, np.nan_to_num(derivatives))
        probabilities, gradients = cells.compute_gradients(self._parameters)
        trial_variances = probabilities * (1 - probabilities)
        # The change in the estimate per additional success in each cell.
        sensitivities = (gradients * directions[cells.groups]).sum(axis=1) / trial_variances
        variance_terms = sensitivities**2 * trial_variances
        variances = cells.sum_by_group(variance_terms * cells.trial_counts)
        if not self._is_clustered:
            return variances, None
        rows = self._response_cells
        influences = sensitivities[rows] * (self._successes - self._trial_counts * probabilities[rows])
        with np.errstate(invalid="ignore"):
            weights = np.nan_to_num(variance_terms[rows] * self._trial_counts / variances[self._groups])
        shape = (self._group_count // level_count, level_count)
        estimator = CovarianceEstimator(self._groups, shape, self._factors)
        return variances, estimator.estimate_covariance(influences, weights)


def _find_ranges(groups: IndexArray, values: FloatArray, group_count: int) -> tuple[FloatArray, FloatArray]:
    """Find each group's minimum and maximum, which are NaN if it has no values."""
    minima, maxima = np.full((2, group_count), np.nan)
    np.fmin.at(minima, groups, values)
    np.fmax.at(maxima, groups, values)
    return minima, maxima


def compute_curve(fit: pd.Series, x: FloatArray) -> FloatArray:
    """Evaluate a row of `PsychometricFit.build_table` at `x`. It is NaN without a threshold and a slope."""
    span = 1 - fit["guess_rate"] - fit["lapse_rate"]
    return fit["guess_rate"] + span * expit(fit["slope"] * (x - fit["threshold"]))
