"""Loading stimulus sets as items: labels, carrier phrases, and practice and catch items."""

from collections import Counter

import pytest

from babblelab.stimuli.sets import write_manifest
from tests.app.harness.clients import read_export
from tests.app.harness.materials import WORDS, write_tone_set
from tests.app.harness.processes import with_database


@with_database("sqlite")
def test_load_materials_same_directory_name_keeps_sets_distinct(make_study, tmp_path):
    write_tone_set(tmp_path / "one/adult")
    write_tone_set(tmp_path / "two/adult")
    study = make_study(f'stimuli = ["{tmp_path}/one/adult", "two/adult/", "./natural"]\npractice = false')
    labels = {(item.set, item.condition) for item in study.design.items}
    assert labels == {(name, name) for name in ("one/adult", "two/adult", "natural")}


@with_database("sqlite")
@pytest.mark.parametrize("carrier", ["Say _ again.", "please select the word _"])
def test_load_materials_with_carrier_strips_it_from_targets(make_study, tmp_path, carrier):
    directory = write_tone_set(tmp_path / "phrases")
    write_manifest(
        directory, [{"file": f"{word}_1.wav", "text": carrier.replace("_", word)} for word in WORDS[:3]]
    )
    study = make_study(f'stimuli = "phrases"\ntasks = "choice"\ntest.carrier = "{carrier}"')
    assert study.design.groups[0].words == ["bead", "bed", "bid"]


@with_database("sqlite")
def test_load_materials_without_auxiliary_sets_uses_built_in_words_absent_from_test(
    home, make_study, visit_app, tmp_path
):
    write_tone_set(tmp_path / "custom")
    write_manifest(
        tmp_path / "custom", [{"file": "bead_1.wav", "text": "Window"}, {"file": "bid_1.wav", "text": "bid"}]
    )
    study = make_study('stimuli = ["custom"]\nheadphones = false\ncatch.trials = 2')
    visit_app().finish_study("something")
    rows = read_export(home, study, everything=True)
    assert Counter(row["trial_kind"] for row in rows) == {"practice": 5, "test": 2, "catch": 2}
    assert len({row["target"].lower() for row in rows}) == 9
    assert {row["trial_kind"] for row in read_export(home, study)} == {"test"}
