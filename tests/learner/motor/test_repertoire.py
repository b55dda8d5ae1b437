"""Validation of repertoire files, and the search space that a repertoire gives."""

import json

import pytest

from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.repertoire import Repertoire, find_repertoire, read_repertoire
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.speakers.speaker import find_speaker, load_adult_speaker
from babblelab.stimuli.errors import InputError


@pytest.mark.parametrize("speaker_name", ["adult", "woman", "child-3y"])
def test_read_repertoire_shipped_file_loads(speaker_name):
    repertoire = read_repertoire(find_repertoire("repertoire", find_speaker(speaker_name)))
    assert repertoire.learning["speaker"] == speaker_name


def test_find_repertoire_other_speaker_of_womans_size_selects_adults():
    assert find_repertoire("repertoire", find_speaker("female-14y")).name == "repertoire-adult.json"


def test_read_repertoire_unknown_parameter_error_names_file_and_parameter(tmp_path):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps({"entries": {"AA": {"vowel JA": [1, 1], "vowel jaw": [1, 1]}}}))
    with pytest.raises(InputError, match=r"edited\.json.*unknown motor parameter 'vowel jaw'"):
        read_repertoire(path)


def test_search_space_partial_repertoire_leaves_other_parameters_neutral():
    plan = MotorPlan(build_segments("baa", ("B", "AA1")), load_adult_speaker())
    # An onset with no entry falls back on its coda's, whose release parameters do not apply to it.
    space = Repertoire(entries={"B coda": {"stop LD": (-2, 0.5), "release JA": (1, 0.5)}}).build_search_space(
        plan
    )
    priors = dict(zip(plan.parameter_names, zip(space.start, space.spread, strict=True), strict=True))
    assert {name: prior for name, prior in priors.items() if prior != (0, 1)} == {"stop LD": (-2, 0.5)}


@pytest.mark.parametrize("speaker_name", ["adult", "woman", "child-3y"])
def test_read_repertoire_copy_of_shipped_file_passes_entry_checks(speaker_name, tmp_path):
    shipped_path = find_repertoire("repertoire", find_speaker(speaker_name))
    assert read_repertoire(shipped_path.copy_into(tmp_path)) == read_repertoire(shipped_path)


@pytest.mark.parametrize("entry_name", ["D onsett", "D", "d onset", "AE1", "AE onset", "Voice", ""])
def test_read_repertoire_unknown_entry_error_names_entry(entry_name, tmp_path):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps({"entries": {entry_name: {}}}))
    with pytest.raises(InputError, match=rf"edited\.json.*unknown entry '{entry_name}'"):
        read_repertoire(path)


@pytest.mark.parametrize(
    ("entry_name", "parameter_name"),
    [
        ("voice", "vowel JA"),
        ("AE", "pitch high"),
        ("AE", "stop LD"),
        ("M onset", "stop LD"),
        ("P coda", "stop TTY"),
        ("D onset", "release JA"),
        ("D medial", "stop duration"),
    ],
)
def test_read_repertoire_parameter_in_wrong_entry_error_names_both(entry_name, parameter_name, tmp_path):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps({"entries": {entry_name: {parameter_name: [1, 1]}}}))
    with pytest.raises(InputError, match=f"'{parameter_name}' has no effect in the entry '{entry_name}'"):
        read_repertoire(path)


def test_search_space_isolated_word_has_only_word_offsets():
    plan = MotorPlan(build_segments("ask", ("AE1", "S", "K")), load_adult_speaker())
    repertoire = Repertoire(
        entries={"S coda": {"fricative JA": (1, 0.5)}},
        contexts={"S coda": {"fricative JA": 10}},
        word_contexts={"S coda": {"fricative JA": 0.5}, "S before velar": {"fricative JA": 0.25}},
    )
    start = dict(zip(plan.parameter_names, repertoire.build_search_space(plan).start, strict=True))
    assert {name: mean for name, mean in start.items() if mean} == {"fricative JA": 1.75}
