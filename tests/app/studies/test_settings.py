"""Parsing study files, and the reference that documents them."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.app.config_files import iterate_keys
from babblelab.app.studies.settings import StudySettings, parse_settings, read_study_file
from babblelab.stimuli.errors import InputError
from tests.app.harness.materials import WORDS

CANONICAL_TEXT = 'name = "words"\nstimuli = ["adult"]\ntasks = ["choice"]\n[test]\nmax_plays = 2\n'
TOML_VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(["id", "text", "a"]), children)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CANONICAL_TEXT,
        CANONICAL_TEXT.replace("\n", "\r\n"),
        'Name = "Words"\nSTIMULI = "adult"\nTasks = "Choice"\n\n[Test]\nMax-Plays = "2"\n',
    ],
)
def test_read_study_file_equivalent_spellings_give_equal_settings(tmp_path, text):
    (tmp_path / "canonical.toml").write_text(CANONICAL_TEXT)
    (tmp_path / "variant.toml").write_bytes(text.encode())
    assert read_study_file(tmp_path / "variant.toml") == read_study_file(tmp_path / "canonical.toml")


def test_default_texts_contain_no_word_from_published_studies():
    default_json = StudySettings(name="default", stimuli=["."]).model_dump_json().lower()
    assert not set(re.findall("[a-z]+", default_json)) & set(WORDS)


@given(
    st.lists(
        st.tuples(st.sampled_from(list(iterate_keys(StudySettings))), TOML_VALUES), min_size=1, max_size=8
    )
)
def test_parse_settings_arbitrary_value_round_trips_or_names_key(changes):
    for key, value in changes:
        for part in reversed(key.split(".")):
            value = {part: value}
        try:
            settings = parse_settings({"name": "words", "stimuli": ["a"]} | value, "file")
        except InputError as error:
            assert "`" in str(error)
        else:
            assert type(settings).model_validate(settings.model_dump(mode="json")) == settings


def test_study_file_reference_documents_every_key():
    reference = (Path(__file__).parents[3] / "docs/study-file.md").read_text()
    names = {key.rpartition(".")[2] for key in iterate_keys(StudySettings)}
    assert {name for name in names if not re.search(rf"[`\[.]{name}[`\].]", reference)} == set()
