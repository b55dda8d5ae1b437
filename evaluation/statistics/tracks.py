"""Reversals, thresholds and the slope of adaptive tracks.

Each track has its own threshold, and the tracks of one condition share a slope. A threshold is the maximum-
likelihood estimate at that slope. Fitting the slope jointly with all thresholds would overestimate it, since
a track's levels depend on its own errors. So the thresholds are integrated out under a normal distribution,
with the likelihood scaled by the dispersion, because the words of a sentence are not independent.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax, stdtrit, xlogy

from babblelab.evaluation.statistics.clustering import FloatArray, IndexArray
from babblelab.evaluation.statistics.intervals import NORMAL_QUANTILE, SIGNIFICANCE_LEVEL

ASSUMED_SLOPE = 0.6  # 15% per dB. Slopes are in logits per dB.
MIN_SLOPE, MAX_SLOPE = 0.02, 6.0
MAX_LOG_SLOPE_STEP = 0.4
LOG_SLOPE_SHIFT = 0.02  # for a numerical derivative
MAX_LOGIT_STEP = 1.5
MAX_ITERATIONS = 100
TOLERANCE = 1e-4
MIN_TRACKS_FOR_VARIANCE = 3
DIFFUSE_VARIANCE_DB2 = 400.0  # of the prior of a threshold; it only keeps the estimate finite
MIN_VARIANCE_DB2 = 1e-3
MIN_DF = 2.0
MIN_DISPERSION = 0.05
MIN_PROBABILITY = 1e-12
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


def find_reversals(tracks: IndexArray, levels: FloatArray, next_levels: FloatArray) -> NDArray[np.bool_]:
    """Mark each trial after which the level changes in the opposite direction to its last change.

    The trials of a track must be in order. `next_levels` may be NaN, and is used only in the last trials.
    """
    following_levels = pd.Series(levels).groupby(tracks).shift(-1).fillna(pd.Series(next_levels))
    directions = pd.Series(np.sign(following_levels - levels)).replace(0, np.nan)
    previous_directions = directions.groupby(tracks).ffill().groupby(tracks).shift()
    return (directions * previous_directions < 0).to_numpy()


@dataclass(frozen=True)
class TrackFit:
    """The fit of one condition's tracks.

    Attributes:
        thresholds: The 50% point of each track, in dB. If `slope` is NaN, it assumes a slope of at least
            `ASSUMED_SLOPE`, has no margin, and is NaN for a track with only one level.
        margins: The half-width of the 95% interval of each threshold.
        slope: The common slope in logits per dB. It is NaN if it is infinite or not significantly positive.
        log_slope_se: The standard error of its logarithm, if listeners and items share that slope.
        threshold_values: For each trial, a pseudo-value: its track's threshold plus its own influence on it.
            Their clustered variance is that of the mean threshold.
        log_slope_values: Likewise for the logarithm of `slope`, which is their mean.
    """

    thresholds: FloatArray
    margins: FloatArray
    slope: float
    log_slope_se: float
    threshold_values: FloatArray
    log_slope_values: FloatArray


class _TrackModel:
    """The trials of one condition. Arrays of thresholds and logits may have a leading axis of nodes."""

    def __init__(
        self,
        tracks: IndexArray,
        levels: FloatArray,
        successes: FloatArray,
        trial_counts: FloatArray,
        guess_rates: FloatArray,
    ) -> None:
        self.tracks, self.levels = tracks, levels
        self._successes, self._trial_counts, self._guess_rates = successes, trial_counts, guess_rates
        self.track_lengths = np.bincount(tracks)
        self._starts = self.track_lengths.cumsum() - self.track_lengths
        self.mean_levels = self.sum_by_track(levels) / self.track_lengths
        self._is_binary = (trial_counts == 1).all() and np.isin(successes, (0, 1)).all()

    def sum_by_track(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self._starts, axis=-1)

    def _compute_probabilities(self, thresholds: FloatArray, slope: float) -> tuple[FloatArray, FloatArray]:
        logistic = expit(slope * (self.levels - thresholds[..., self.tracks]))
        logistic = logistic.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        return self._guess_rates + (1 - self._guess_rates) * logistic, logistic

    def compute_scores(self, thresholds: FloatArray, slope: float) -> tuple[FloatArray, FloatArray]:
        """Compute each trial's score and Fisher information with respect to its logit."""
        probabilities, logistic = self._compute_probabilities(thresholds, slope)
        ratios, expected_counts = logistic / probabilities, self._trial_counts * probabilities
        information = expected_counts * (1 - probabilities) * ratios**2
        return (self._successes - expected_counts) * ratios, information

    def update_thresholds(
        self, thresholds: FloatArray, slope: float
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Fit `thresholds` in place. Return the results of `compute_scores`, and each track's precision."""
        for iteration in range(MAX_ITERATIONS):
            scores, information = self.compute_scores(thresholds, slope)
            precisions = slope**2 * self.sum_by_track(information) + 1 / DIFFUSE_VARIANCE_DB2
            gradients = (self.mean_levels - thresholds) / DIFFUSE_VARIANCE_DB2
            gradients -= slope * self.sum_by_track(scores)
            max_step = MAX_LOGIT_STEP / slope / (1 + iteration // 5)  # shrinks to end any oscillation
            steps = (gradients / precisions).clip(-max_step, max_step)
            thresholds += steps
            if abs(steps).max() < TOLERANCE:
                break
        return scores, information, precisions

    def compute_log_likelihoods(self, thresholds: FloatArray, slope: float) -> FloatArray:
        probabilities, failures = (
            self._compute_probabilities(thresholds, slope)[0],
            self._trial_counts - self._successes,
        )
        return self.sum_by_track(xlogy(self._successes, probabilities) + xlogy(failures, 1 - probabilities))

    def estimate_dispersion(self, scores: FloatArray, information: FloatArray) -> float:
        """Estimate the ratio of the scores' variance to the binomial one, which is 1 for binary trials."""
        leverages = information / self.sum_by_track(information)[self.tracks]
        expected_sum = (information * (1 - leverages)).sum()
        if self._is_binary or expected_sum < TOLERANCE:
            return 1.0
        return max(float((scores**2).sum() / expected_sum), MIN_DISPERSION)

    def compute_slope_terms(
        self, thresholds: FloatArray, variances: FloatArray, slope: float, dispersion: float
    ) -> tuple[FloatArray, float]:
        """Compute each trial's share of the marginal score of the log slope, and the marginal information."""
        precisions = 1 / (variances + np.median(variances))
        prior_mean, prior_variance = np.average(thresholds, weights=precisions), DIFFUSE_VARIANCE_DB2
        if (track_count := len(thresholds)) >= MIN_TRACKS_FOR_VARIANCE:
            squares = (thresholds - prior_mean) ** 2 * track_count / (track_count - 1)
            prior_variance = max(np.average(squares - variances, weights=precisions**2), MIN_VARIANCE_DB2)
        posterior_variances = 1 / (1 / variances + 1 / prior_variance)
        modes = posterior_variances * (thresholds / variances + prior_mean / prior_variance)
        # Adaptive Gauss-Hermite quadrature over each track's threshold.
        nodes = modes + NODES[:, None] * np.sqrt(posterior_variances)
        log_densities = self.compute_log_likelihoods(nodes, slope) / dispersion
        log_densities -= (nodes - prior_mean) ** 2 / (2 * prior_variance)
        weights = softmax(log_densities + (np.log(NODE_WEIGHTS) + NODES**2 / 2)[:, None], axis=0)
        node_scores = self.compute_scores(nodes, slope)[0] * slope * (self.levels - nodes[:, self.tracks])
        track_scores = (weights * self.sum_by_track(node_scores)).sum(axis=0)

        scores, information = self.compute_scores(modes, slope)
        logits = slope * (self.levels - modes[self.tracks])
        derivatives = slope * self.sum_by_track(information * logits)  # of the score, by the threshold
        # Each track also moves the score through the prior's mean. These terms sum to zero.
        mean_influences = precisions * (thresholds - prior_mean) / precisions.sum()
        track_scores += mean_influences * (derivatives * posterior_variances).sum() / prior_variance
        centres = derivatives * slope * posterior_variances / dispersion
        centred_logits = logits - centres[self.tracks]
        trial_scores = scores * centred_logits
        trial_scores += ((track_scores - self.sum_by_track(trial_scores)) / self.track_lengths)[self.tracks]
        return trial_scores, max(float((information * logits * centred_logits).sum()), MIN_PROBABILITY)


def fit_tracks(
    tracks: IndexArray,
    levels: FloatArray,
    successes: FloatArray,
    trial_counts: FloatArray,
    guess_rates: FloatArray,
) -> TrackFit:
    """Fit the tracks of one condition. Each must have a failure, and more successes than by guessing.

    Args:
        tracks: The track index of each trial, in ascending order from 0 without gaps.
        levels: The SNR of each trial, in dB.
        successes: The number of correct words, keywords or responses in each trial.
        trial_counts: The number of those that were scored.
        guess_rates: The lower asymptote in each trial.

    Returns:
        The thresholds, the slope and their pseudo-values.
    """
    model = _TrackModel(tracks, levels, successes, trial_counts, guess_rates)
    thresholds, slope = model.mean_levels.copy(), ASSUMED_SLOPE
    for iteration in range(MAX_ITERATIONS):
        scores, information, precisions = model.update_thresholds(thresholds, slope)
        dispersion = model.estimate_dispersion(scores, information)
        slope_scores, slope_information = model.compute_slope_terms(
            thresholds, dispersion / precisions, slope, dispersion
        )
        log_step = np.clip(slope_scores.sum() / slope_information, -MAX_LOG_SLOPE_STEP, MAX_LOG_SLOPE_STEP)
        damping = 1 if iteration < MAX_ITERATIONS // 4 else 0.5  # ends any oscillation
        next_slope = float(np.clip(slope * np.exp(damping * log_step), MIN_SLOPE, MAX_SLOPE))
        if abs(next_slope / slope - 1) < TOLERANCE:
            break
        slope = next_slope

    lengths = model.track_lengths[tracks]
    if not MIN_SLOPE < slope < MAX_SLOPE or slope_information < NORMAL_QUANTILE**2 * dispersion:
        slope = max(slope, ASSUMED_SLOPE)
        model.update_thresholds(thresholds, slope)
        has_range = model.sum_by_track(abs(levels - model.mean_levels[tracks])) > TOLERANCE
        thresholds = np.where(has_range, thresholds, np.nan)
        missing_margins, missing_values = np.full(len(thresholds), np.nan), np.full(len(tracks), np.nan)
        return TrackFit(thresholds, missing_margins, np.nan, np.nan, thresholds[tracks], missing_values)
    # The thresholds' variance and the dispersion also move with the slope, which the information ignores.
    shifted_thresholds, shifted_slope = thresholds.copy(), slope * np.exp(-LOG_SLOPE_SHIFT)
    *shifted_terms, shifted_precisions = model.update_thresholds(shifted_thresholds, shifted_slope)
    shifted_dispersion = model.estimate_dispersion(*shifted_terms)
    shifted_scores = model.compute_slope_terms(
        shifted_thresholds, shifted_dispersion / shifted_precisions, shifted_slope, shifted_dispersion
    )[0]
    derivative = float(shifted_scores.sum() - slope_scores.sum()) / LOG_SLOPE_SHIFT
    derivative = max(derivative, slope_information / 4)
    slope_influences = (slope_scores - slope_scores.mean()) / derivative
    # The derivative of each threshold by the log slope, which is large if the track aims far from 50%.
    extrapolations = slope**2 * model.sum_by_track(information * (levels - thresholds[tracks])) / precisions
    influences = extrapolations.sum() * slope_influences - slope * scores / precisions[tracks]
    # A standard error is inversely proportional to the slope, whose variance gives its degrees of freedom.
    log_slope_variance = dispersion * slope_information / derivative**2
    t = stdtrit(max(1 / (2 * log_slope_variance), MIN_DF), 1 - SIGNIFICANCE_LEVEL / 2)
    return TrackFit(
        thresholds,
        t * np.sqrt(dispersion / precisions + extrapolations**2 * log_slope_variance),
        slope,
        float(np.sqrt(log_slope_variance)),
        thresholds[tracks] + lengths * influences,
        np.log(slope) + len(tracks) * slope_influences,
    )
