"""Unknown motor parameter names are rejected, in memory and in gesture files."""

import json
from pathlib import Path

import pytest

from babblelab.learner.gesture_file import read_gesture
from babblelab.learner.motor.parameters import NamedParameters
from babblelab.stimuli.errors import InputError

GESTURE_PATH = Path(__file__).parents[2] / "formats" / "93879f7" / "learned" / "glad_1.gesture.json"


@pytest.mark.parametrize(("word", "phones"), [({"vowel jaw": 1.0}, []), ({}, [{}, {"vowel jaw": 1.0}])])
def test_named_parameters_unknown_name_raises(word, phones):
    with pytest.raises(InputError, match="unknown motor parameter 'vowel jaw'"):
        NamedParameters(word, phones)


@pytest.mark.parametrize(("position", "name"), [(None, "pressure eased"), (3, "end lag")])
def test_read_gesture_misspelt_parameter_error_names_file_and_parameter(position, name, tmp_path):
    gesture = json.loads(GESTURE_PATH.read_bytes())
    parameters = gesture["skill"]["word"] if position is None else gesture["skill"]["phones"][position]
    parameters[f"{name}x"] = parameters.pop(name)
    path = tmp_path / "edited.gesture.json"
    path.write_text(json.dumps(gesture))
    with pytest.raises(InputError, match=rf"edited\.gesture\.json.*unknown motor parameter '{name}x'"):
        read_gesture(path)


@pytest.mark.parametrize(("word", "phone"), [({"vowel JA": 1}, {}), ({}, {"pitch high": 1})])
def test_named_parameters_name_in_wrong_field_raises(word, phone):
    with pytest.raises(InputError, match="belongs in"):
        NamedParameters(word, [phone])
