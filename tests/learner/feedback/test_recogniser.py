"""The phone recogniser's frame labels, and the size of the shipped models."""

import numpy as np

from babblelab.learner.feedback.networks import LABELS, SILENCE, build_frame_labels, get_state_index
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY


def test_build_frame_labels_repeated_phone_labels_adjacent_phones():
    states = [get_state_index(phone, substate) for phone in ("B", "AE", "AE") for substate in (0, 1, 1, 2)]
    labels = build_frame_labels(np.array([SILENCE, *states, SILENCE], np.int16))
    assert [[LABELS[label] for label in labels[frame, 1:]] for frame in (0, 1, 5, 9)] == [
        ["silence", "silence"],
        ["silence", "AE"],
        ["B", "AE"],
        ["AE", "silence"],
    ]


def test_shipped_models_total_size_is_below_25_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED_MODEL_DIRECTORY.iterdir()) < 25e6
