"""A study and `recognise` offer the same alternatives for the same manifest and options."""

import pytest

from babblelab.app.home import Home
from babblelab.evaluation.listening.recognise import recognise
from babblelab.stimuli.sets import write_manifest
from tests.app.harness.materials import NO_SCREENING, create_tone_study, write_tone_set

CELLS = {"bad": "bad|mad", "bed": "", "bid": "Bid | lid", "bud": "bud|mud"}
LISTS = {"bad": "1", "bed": "1", "bid": "2", "bud": "2"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"choices": ["bad", "bed", "bid", "bud", "bod"]}, ["bad|bed|bid|bod|bud"] * 4),
        ({"choices_by": "list"}, ["bad|bed", "bad|bed", "bid|bud", "bid|bud"]),
        ({}, ["bad|mad", "bad|bed|bid|bud", "bid|lid", "bud|mud"]),
    ],
)
def test_alternatives_in_study_and_recognise_are_equal(options, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path / "cache"))
    directory = write_tone_set(tmp_path / "adult", list(CELLS))
    rows = [{"file": f"{w}_1.wav", "text": w, "choices": CELLS[w], "list": LISTS[w]} for w in CELLS]
    write_manifest(directory, rows)
    keys = "".join(f"test.{key} = {value!r}\n" for key, value in options.items())
    with Home(tmp_path / "home") as home:
        study = create_tone_study(
            home, tmp_path, f'stimuli = ["adult"]\ntasks = ["choice"]\n{NO_SCREENING}{keys}'
        )
    (group,) = study.design.groups
    items = [item for item in study.design.items if item.role == "test"]
    assert ["|".join(item.choices or group.words).lower() for item in items] == expected
    assert recognise(directory, model="tiny", task="choice", **options)["choices"].tolist() == expected
