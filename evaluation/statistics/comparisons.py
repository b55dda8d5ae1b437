"""Two-sided hypothesis tests and rank correlation on unit means.

A unit is a listener or a word; single responses are not independent and are never tested. A sample is a
Series of means indexed by unit, and samples that have the same units are paired.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

MIN_UNITS = 5
TIE_DECIMALS = 12  # means that differ only by rounding error must tie in a rank test
MAX_EXACT_SIGNED_RANK_UNITS = 50
MAX_EXACT_CORRELATION_UNITS = 8


@dataclass(frozen=True)
class HypothesisTestResult:
    """The result of one test. The field names are the columns of the report's tables of tests."""

    test: str
    symbol: str  # of the statistic
    statistic: float
    p: float
    n: str  # "12" for paired samples, "12 + 14" for independent ones
    df: float = np.nan
    d: float = np.nan  # Cohen's d
    difference: float = np.nan  # the first mean minus the second


class UnsuitableDataError(Exception):
    """The data do not support a test or a model.

    The message gives the reason as a clause. It may contain the placeholder `{units}`.
    """

    def format_reason(self, unit: str) -> str:
        """Return the message with the plural of `unit` in place of `{units}`."""
        return str(self).format(units=f"{unit}s")


def compare_two_samples(first: pd.Series, second: pd.Series) -> list[HypothesisTestResult]:
    """Run a t test and Wilcoxon's test, paired or independent according to the units.

    Cohen's d uses the pooled SD in both designs. The t test is omitted where its variance is zero.

    Raises:
        UnsuitableDataError: If there are too few units, or their means do not vary.
    """
    from scipy import stats

    (a, b), is_paired = _select_units([first, second])
    n = str(len(a)) if is_paired else f"{len(a)} + {len(b)}"
    difference = float(a.mean() - b.mean())
    pooled_variance = ((len(a) - 1) * a.var(ddof=1) + (len(b) - 1) * b.var(ddof=1)) / (len(a) + len(b) - 2)
    d = difference / np.sqrt(pooled_variance) if np.ptp(a) or np.ptp(b) else np.nan
    results = []
    if is_paired:
        differences = np.round(a - b, TIE_DECIMALS)
        if not differences.any():
            raise UnsuitableDataError("the {units} have the same scores in both groups")
        if np.ptp(differences):
            t = stats.ttest_1samp(differences, 0)
            results.append(
                HypothesisTestResult("Paired t", "t", t.statistic, t.pvalue, n, t.df, d, difference)
            )
        v, p = _run_signed_rank_test(differences[differences != 0])
        return [*results, HypothesisTestResult("Wilcoxon signed-rank", "V", v, p, n, difference=difference)]

    if np.isfinite(d):
        moments = (a.mean(), a.std(ddof=1), len(a), b.mean(), b.std(ddof=1), len(b))
        t = stats.ttest_ind_from_stats(*moments, equal_var=False)
        squared_errors = np.array([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)])
        df = squared_errors.sum() ** 2 / (squared_errors**2 / [len(a) - 1, len(b) - 1]).sum()
        results.append(HypothesisTestResult("Welch's t", "t", t.statistic, t.pvalue, n, df, d, difference))
    w, p = stats.mannwhitneyu(a, b)
    return [*results, HypothesisTestResult("Wilcoxon rank-sum", "W", w, p, n, difference=difference)]


def run_omnibus_test(samples: Sequence[pd.Series]) -> HypothesisTestResult:
    """Compare three or more samples: by Friedman's test if they are paired, otherwise by Kruskal-Wallis.

    Raises:
        UnsuitableDataError: If there are too few units, or their means do not vary.
    """
    from scipy import stats

    groups, is_paired = _select_units(samples)
    df = len(groups) - 1
    if not is_paired:
        h, p = stats.kruskal(*groups)
        n = " + ".join(str(len(group)) for group in groups)
        return HypothesisTestResult("Kruskal-Wallis", "H", h, p, n, df)
    if not np.ptp(groups, axis=0).any():
        raise UnsuitableDataError("the {units} have the same scores in all groups")
    chi_squared, p = stats.friedmanchisquare(*groups)
    return HypothesisTestResult("Friedman", "χ²", chi_squared, p, str(len(groups[0])), df)


def compute_rank_correlation(x: pd.Series, y: pd.Series) -> HypothesisTestResult:
    """Compute Spearman's correlation over the units that have both values.

    Raises:
        UnsuitableDataError: If there are too few units, or `x` or `y` is constant.
    """
    from scipy import stats

    pairs = pd.concat([x, y], axis=1, join="inner").dropna().to_numpy(float).round(TIE_DECIMALS)
    if len(pairs) < MIN_UNITS:
        raise UnsuitableDataError(f"fewer than {MIN_UNITS} {{units}}")
    if not np.ptp(pairs, axis=0).all():
        raise UnsuitableDataError("one of the two measures is the same for all {units}")
    rho, p = stats.spearmanr(pairs)
    if len(pairs) <= MAX_EXACT_CORRELATION_UNITS:
        # SciPy's t approximation gives p = 0 for five units in the same order.
        centred_ranks = stats.rankdata(pairs, axis=0) - (len(pairs) + 1) / 2
        p = stats.permutation_test(
            (centred_ranks[:, 0],),
            lambda ranks, axis: ranks @ centred_ranks[:, 1],
            permutation_type="pairings",
            n_resamples=np.inf,
        ).pvalue
    return HypothesisTestResult("Spearman", "\u03c1", rho, p, str(len(pairs)))


def apply_bonferroni_correction(p: float, comparison_count: int) -> float:
    """Correct the p-value of one test in a family of `comparison_count` tests."""
    return min(p * comparison_count, 1.0)


def _select_units(samples: Sequence[pd.Series]) -> tuple[list[np.ndarray], bool]:
    """Select the units common to all samples or those unique to one, whichever gives the larger groups.

    Returns:
        The values of each sample, and whether they are paired.
    """
    samples = [sample.dropna().round(TIE_DECIMALS) for sample in samples]
    common_units = reduce(pd.Index.intersection, (sample.index for sample in samples))
    all_units = pd.concat(samples).index
    repeated_units = all_units[all_units.duplicated()]
    independent_samples = [sample[~sample.index.isin(repeated_units)] for sample in samples]
    is_paired = len(common_units) >= min(map(len, independent_samples))
    selected_samples = [sample[common_units] for sample in samples] if is_paired else independent_samples
    groups = [sample.to_numpy() for sample in selected_samples]
    if min(map(len, groups)) < MIN_UNITS:
        raise UnsuitableDataError(f"fewer than {MIN_UNITS} {{units}} to compare")
    if not np.ptp(np.concatenate(groups)):
        raise UnsuitableDataError("all {units} have the same score")
    return groups, is_paired


def _run_signed_rank_test(differences: np.ndarray) -> tuple[float, float]:
    """Return V, the sum of the positive ranks as R reports it, and its two-sided p-value."""
    from scipy import stats

    ranks = stats.rankdata(np.abs(differences))
    v = float(ranks[differences > 0].sum())
    if len(differences) > MAX_EXACT_SIGNED_RANK_UNITS:
        return v, stats.wilcoxon(differences, correction=True).pvalue
    # Rates often tie, and SciPy then enumerates the sign assignments, which takes a second per test.
    # Convolution gives the same exact null distribution. Ranks are doubled to make mid-ranks integers.
    probabilities = np.zeros(round(2 * ranks.sum()) + 1)
    probabilities[0] = 1.0
    for doubled_rank in np.rint(2 * ranks).astype(int):
        probabilities = (probabilities + np.roll(probabilities, doubled_rank)) / 2
    doubled_v = round(2 * v)
    return v, min(1.0, 2 * min(probabilities[: doubled_v + 1].sum(), probabilities[doubled_v:].sum()))
