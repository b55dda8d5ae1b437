"""The predicted rate of each condition, with an interval for the rate of a large panel on the same stimuli.

A prediction has two errors: one of its own, and one that it shares with the rest of its condition. The tokens
of a word tend to have the same error, so the first is averaged over distinct targets, not over stimuli.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from babblelab.evaluation.statistics.intervals import NORMAL_QUANTILE

PREDICTED = "predicted"  # the value of `listener_kind`
# The columns that identify a table of predictions, and that its intervals are computed from.
PREDICTION_COLUMNS = ("p_correct", "calibration", "item_dispersion", "condition_sd", "validation")
MIN_PROBABILITY = 1e-4


def estimate_condition_rates(predictions: pd.DataFrame) -> pd.DataFrame:
    """Summarise the predictions of one calibration, whose numeric columns are floats.

    Returns:
        One row per condition, with `condition`, `p_correct`, the 95% limits `low` and `high`, and `stimuli`.
    """
    rows = []
    for condition, stimuli in predictions.groupby("condition", sort=False):
        probabilities = stimuli["p_correct"].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        item_sds = np.sqrt(stimuli["item_dispersion"] * probabilities * (1 - probabilities))
        item_variance = (item_sds.groupby(stimuli["target"]).sum() ** 2).sum() / len(stimuli) ** 2
        rate = probabilities.mean()
        logit_sd = np.sqrt(item_variance / (rate * (1 - rate)) ** 2 + stimuli["condition_sd"].max() ** 2)
        low, high = expit(logit(rate) + NORMAL_QUANTILE * logit_sd * np.array([-1, 1]))
        rows.append((condition, stimuli["p_correct"].mean(), low, high, len(stimuli)))
    return pd.DataFrame(rows, columns=["condition", "p_correct", "low", "high", "stimuli"])
