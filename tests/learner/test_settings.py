"""Parsing the learner's `Settings` from the text forms that the command line accepts."""

import pytest

from babblelab.learner.settings import Settings
from babblelab.stimuli.errors import InputError


@pytest.mark.parametrize(
    ("objectives", "expected"),
    [
        ("none", ()),
        ([], ()),
        ("voicing", ("voicing",)),
        ("voicing,closure", ("voicing", "closure")),
        (" Voicing, closure ", ("voicing", "closure")),
        (["voicing", "closure"], ("voicing", "closure")),
    ],
)
def test_settings_objectives_as_text_or_sequence_become_tuple(objectives, expected):
    settings = Settings(objectives=objectives)
    assert settings.objectives == expected
    assert settings.resolved_objectives == set(expected)


def test_settings_without_objectives_uses_defaults():
    assert Settings().resolved_objectives == {"open-tract", "closure", "place", "effort", "formants"}


def test_settings_unknown_objective_in_text_raises():
    with pytest.raises(InputError, match="no objective 'closed'"):
        Settings(objectives="voicing,closed")
