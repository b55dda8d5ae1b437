"""Validation of edited gesture files."""

import json
import shutil
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.learner.exports.exporting import export
from babblelab.learner.gesture_file import MAX_FILE_SIZE_MB, read_gesture
from babblelab.stimuli.errors import InputError
from tests.learner.example_sets import STORED_SET_DIRECTORY

REPLACEMENT_VALUES = [None, 0, -1, 1e308, float("nan"), "", "$^$", "AH1 QQ", [], {}, [{}] * 9, True]


@pytest.fixture
def gesture_path(tmp_path):
    return shutil.copytree(STORED_SET_DIRECTORY, tmp_path / "set") / "bud_1.gesture.json"


def list_key_paths(node):
    """Return the key path of each JSON value, visiting at most 9 keys per object and 1 item per array."""
    keys = list(node)[:9] if isinstance(node, dict) else [0] if isinstance(node, list) else []
    return [(key, *suffix) for key in keys for suffix in [(), *list_key_paths(node[key])]]


def test_read_gesture_any_replaced_value_is_usable_or_raises_input_error(gesture_path, tmp_path):
    text = gesture_path.read_text()
    key_paths = sorted(list_key_paths(json.loads(text)), key=len)

    @given(st.sampled_from(key_paths), st.sampled_from(REPLACEMENT_VALUES))
    def check_replacement(key_path, value):
        document = json.loads(text)
        reduce(getitem, key_path[:-1], document)[key_path[-1]] = value
        gesture_path.write_text(json.dumps(document))
        with suppress(InputError):
            assert np.isfinite(read_gesture(gesture_path).build_gestures().sample_controls()[0]).all()
            export(gesture_path.parent, tmp_path / "out")
            shutil.rmtree(tmp_path / "out")

    check_replacement()


def test_read_gesture_deeply_nested_oversized_or_newer_file_raises(gesture_path):
    text = gesture_path.read_text()
    for content, expected_message in (
        ("[" * 100_000, "not JSON"),
        (" " * MAX_FILE_SIZE_MB * 10**6 + text, "limit of 10 MB"),
        (text.replace('"format": 1', '"format": 2'), "Upgrade"),
    ):
        gesture_path.write_text(content)
        with pytest.raises(InputError, match=expected_message):
            read_gesture(gesture_path)
