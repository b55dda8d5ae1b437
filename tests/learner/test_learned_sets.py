"""The fingerprint of a user's loss function in the run metadata."""

import pytest

from babblelab.learner.learned_sets import compute_loss_fingerprint
from babblelab.stimuli.errors import InputError

NOTEBOOK_CELL = """
import numpy as np
WEIGHT = 2
class Loss:
    def __call__(self, waveforms, rate_hz, phones):
        return [WEIGHT * np.abs(waveform).mean() for waveform in waveforms]
def compute_loss(waveforms, rate_hz, phones):
    return Loss()(waveforms, rate_hz, phones) * (phones[0] in {"B", "D", "G"})
"""


def compute_cell_fingerprint(source, file_name="cell-1"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file_name, "exec"), namespace)
    return compute_loss_fingerprint(namespace["compute_loss"])


def test_loss_fingerprint_after_notebook_restart_is_unchanged():
    assert compute_cell_fingerprint(NOTEBOOK_CELL) == compute_cell_fingerprint(
        f"\n\n{NOTEBOOK_CELL}", "cell-2"
    )


def test_loss_fingerprint_after_edit_changes():
    edits = [("= 2", "= 3"), ("mean", "max"), ('"G"', '"K"')]
    sources = [NOTEBOOK_CELL, *(NOTEBOOK_CELL.replace(*edit) for edit in edits)]
    assert len({compute_cell_fingerprint(source) for source in sources}) == 4


def test_loss_fingerprint_unpicklable_value_raises():
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        compute_cell_fingerprint(NOTEBOOK_CELL.replace("= 2", "= __import__('threading').Lock()"))
