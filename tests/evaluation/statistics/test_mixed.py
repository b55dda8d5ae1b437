"""The logistic mixed model."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from babblelab.evaluation.statistics.comparisons import UnsuitableDataError
from babblelab.evaluation.statistics.mixed import fit_logistic_model

FIT_SCRIPT = """
import pandas as pd
from babblelab.evaluation.statistics.mixed import fit_logistic_model

rows = pd.DataFrame({"word": [*range(6)] * 5, "is_correct": [0, 1, 1, 0, 1] * 6})
fit_logistic_model(rows["is_correct"], rows[[]], rows[["word"]])
"""


def test_fit_logistic_model_simulated_data_recovers_effects():
    rng = np.random.default_rng(0)
    listeners, words, conditions = (axis.ravel() for axis in np.indices((50, 40, 2)))
    log_odds = 0.5 + 0.8 * conditions + rng.normal(0, 0.6, 50)[listeners] + rng.normal(0, 1.2, 40)[words]
    outcomes = pd.Series(rng.random(len(log_odds)) < expit(log_odds), dtype=float)
    fit = fit_logistic_model(
        outcomes,
        pd.DataFrame({"condition": conditions}),
        pd.DataFrame({"listener": listeners, "word": words}),
    )
    assert fit.terms["estimate"][1] == pytest.approx(0.8, abs=0.16)
    assert list(fit.terms) == ["term", "estimate"]
    assert fit.random_sds == pytest.approx({"listener": 0.6, "word": 1.2}, rel=0.25)


def test_fit_logistic_model_nested_factors_combines_them():
    rng = np.random.default_rng(0)
    words, levels = (axis.ravel() for axis in np.indices((30, 3)))
    fixed_factors = pd.DataFrame(
        {"noise": np.array(["no", "yes", "yes"])[levels], "snr": np.array(["-", "0", "5"])[levels]}
    )
    outcomes = pd.Series(rng.random(90) < 0.5, dtype=float)
    fit = fit_logistic_model(outcomes, fixed_factors, pd.DataFrame({"word": words}))
    assert fit.terms["term"].tolist()[1:] == [f"noise and snr: yes, {snr} against no, -" for snr in "05"]


def test_fit_logistic_model_mostly_constant_words_raises():
    # Only two words differ between the conditions, which is not evidence: a sign test gives p = .5.
    outcomes = pd.Series([1, 1] * 8 + [0, 0] * 3 + [0, 1] * 2, dtype=float)
    words, conditions = (axis.ravel() for axis in np.indices((13, 2)))
    with pytest.raises(UnsuitableDataError, match="always correct or always incorrect"):
        fit_logistic_model(outcomes, pd.DataFrame({"condition": conditions}), pd.DataFrame({"word": words}))


@pytest.mark.slow
def test_fit_logistic_model_first_call_in_process_prints_nothing():
    assert subprocess.check_output([sys.executable, "-c", FIT_SCRIPT], stderr=subprocess.STDOUT) == b""
