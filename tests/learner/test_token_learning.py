"""The tables that a token's search produces."""

import numpy as np
import pytest

from babblelab.learner.token_learning import encode_best_trials


@pytest.mark.slow
def test_encode_best_trials_control_at_bound_keeps_its_column(search_runner):
    (search_pass,) = search_runner("bad", 32)
    expected_header = encode_best_trials(search_pass).splitlines()[0]
    search_pass.best_points = np.full_like(search_pass.best_points, 100)
    header, *rows = encode_best_trials(search_pass).splitlines()
    assert header == expected_header
    assert b"0 B LD" in header
    assert len({row.partition(b",")[2] for row in rows}) == 1
