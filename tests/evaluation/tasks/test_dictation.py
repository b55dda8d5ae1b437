"""The analysis of dictation."""

import numpy as np
import pandas as pd
import pytest

from babblelab.evaluation.tasks.dictation import DictationAnalysis
from tests.evaluation.reporting.helpers import compute_results
from tests.evaluation.samples import WORDS


def test_build_sections_equally_frequent_responses_bounds_chance_by_their_count():
    other_responses = ["cat", "dog", "hat", "sun", "pin", "map", "top", "run", "sit", ""]
    table = pd.DataFrame({"target": np.resize(WORDS, 46), "response": (WORDS + other_responses) * 2})
    (section,) = DictationAnalysis().build_sections(compute_results(table).responses)
    assert section.blocks[0].data["upper_bound"].item() == pytest.approx(1 / 23)
