"""The rating task: scales, references, traps, gold clips and exports."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research.report import make_report
from babblelab.app.research.review import get_listener_details
from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.create import create_study
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import read_export
from tests.app.harness.judgements import (
    SYSTEMS,
    identify_trial_systems,
    write_check_sets,
    write_system_set,
    write_systems,
)
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

pytestmark = with_database("sqlite")

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples" / "studies"
CHECKS = 'traps = "traps"\ngold = "gold"\n'
CUSTOM_SCALE = (
    '[[rating.custom_scales]]\nname = "accent"\nprompt = "How strong is the accent?"\n'
    'labels = ["None", "Very strong"]\nmin = 0\nmax = 10\n'
)


@pytest.fixture
def make_rating_study(make_study, tmp_path):
    """A function that creates a study of three systems and four items from the keys of `[rating]`."""
    header = write_systems(tmp_path)
    write_check_sets(tmp_path)
    return lambda keys="": make_study(f'{header}tasks = "rating"\n[rating]\n{keys}')


def rate_by_system(listener, ratings):
    """Give each system its response in `ratings`, and return the systems of each trial."""
    listener.give_consent().begin_block()
    trials = []
    while "over" not in listener.progress:
        trials.append(identify_trial_systems(listener))
        listener.answer_trial(ratings[trials[-1][-1]])
    return trials


def plan_items(study, slot=0, step="test-rating"):
    plan = plan_trials(study.settings, study.design, study.design.groups[0], slot, f"seed {slot}")
    return [study.design.items[index] for index in plan[step]]


def test_export_several_scales_has_row_per_scale(home, make_rating_study, visit_app):
    study = make_rating_study(f'scales = "Naturalness"\n{CUSTOM_SCALE}')
    rate_by_system(visit_app(), {"natural": "5|0", "proposed": "4|3", "baseline": "2|10"})
    rows = read_export(home, study)
    cells = Counter(
        tuple(row[name] for name in ("condition", "scale", "response", "scale_max")) for row in rows
    )
    assert cells == {
        (system, scale, rating, maximum): 4
        for scale, maximum, ratings in (("naturalness", "5", "542"), ("accent", "10", ("0", "3", "10")))
        for system, rating in zip(SYSTEMS, ratings, strict=True)
    }
    assert all(row["stimulus"] == f"{row['item']}.wav" for row in rows)


@pytest.mark.parametrize("response", ["0", "6", "3.0", "03", "", "3|3", "Good"])
def test_answer_off_the_scale_is_rejected(make_rating_study, visit_app, response):
    make_rating_study()
    listener = visit_app().give_consent().begin_block()
    assert listener.post("answer", listener.trial_key | {"plays": 1, "response": response}).status == 422


def test_trials_of_checks_and_systems_look_alike(make_rating_study, visit_app):
    make_rating_study(f'{CHECKS}reference = "natural"')
    listener, states, sounds = visit_app().give_consent().begin_block(), set(), []
    while "over" not in listener.progress:
        states.add(json.dumps(listener.progress | {"position": None}))
        sounds += [listener.fetch_sound(listener.progress["position"], index) for index in range(2)]
        listener.answer_trial("3")
    assert len(states) == len(set(map(len, sounds))) == 1
    assert len(set(sounds)) == len(sounds) == 2 * (12 + 4)


@pytest.mark.parametrize(
    ("ratings", "expected_flags"),
    [
        ("54224", set()),
        ("54214", {"failed catch", "failed trap"}),
        ("54223", {"failed catch", "failed gold"}),
        ("33325", {"low variance", "one answer"}),
    ],
)
def test_flags_mark_listener_without_excluding(home, make_rating_study, visit_app, ratings, expected_flags):
    study, listener = make_rating_study(CHECKS), visit_app()
    rate_by_system(listener, dict(zip([*SYSTEMS, "traps", "gold"], ratings, strict=True)))
    row, flags = get_listener_details(home, study, listener.code)
    assert set(flags) == set(row.flags or ()) == expected_flags
    assert len(read_export(home, study)) == 12


def test_plan_subset_balances_stimuli_and_spreads_checks(make_rating_study):
    study = make_rating_study(f"{CHECKS}trials = 6\ntrials_per_check = 3")
    plans = [plan_items(study, slot) for slot in range(4)]
    for items in plans:
        for segment in (items[:5], items[5:]):
            assert Counter(item.pool for item in segment) == {"": 3, "rating.traps": 1, "rating.gold": 1}
        assert Counter(item.condition for item in items if not item.pool) == dict.fromkeys(SYSTEMS, 2)
    counts = Counter((item.set, item.file) for items in plans for item in items if not item.pool)
    assert list(counts.values()) == [2] * 12


def test_reference_by_item_precedes_its_stimulus(home, make_rating_study, visit_app):
    study = make_rating_study('scales = "similarity"\nreference = "natural"')
    trials = rate_by_system(visit_app(), dict.fromkeys(SYSTEMS, "4"))
    assert Counter(map(tuple, trials)) == {("natural", system): 4 for system in SYSTEMS}
    assert all(row["reference"] == f"natural/{row['stimulus']}" for row in read_export(home, study))


def test_reference_by_speaker_is_another_utterance(make_study, tmp_path):
    for name in ("natural", "proposed"):
        write_system_set(tmp_path, name, speaker=["ann", "ann", "bob", "bob"])
    keys = 'reference = "natural"\nreference_by = "speaker"'
    items = plan_items(make_study(f'stimuli = "proposed"\n{NO_SCREENING}tasks = "rating"\n[rating]\n{keys}'))
    for reference, stimulus in zip(items[::2], items[1::2], strict=True):
        assert reference.speaker == stimulus.speaker and reference.file != stimulus.file


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('scales = "natural"', "Did you mean `naturalness`"),
        ('scales = "similarity"', "needs `reference` for the scale similarity"),
        ('reference = "traps"', "no recordings that match natural/utt_002.wav"),
        ('reference = ["natural", "proposed"]', "has 2 recordings that match"),
        ('reference = "natural"\nreference_by = "speaker"', "Fill in the column `speaker`"),
        ('gold = "training"', "training/utt_000.wav has no expected rating"),
        (f'traps = "traps"\n{CUSTOM_SCALE}', "is 'Poor', but the scale accent has the points 0 to 10"),
        (CUSTOM_SCALE.replace('"None",', '"None", "Slight",'), "has 3 `labels` for 11 points"),
        (CUSTOM_SCALE * 2, "two scales with the name 'accent'"),
    ],
)
def test_create_study_invalid_rating_keys_raises_input_error(make_rating_study, keys, message):
    with pytest.raises(InputError, match=message):
        make_rating_study(keys)


def test_create_study_tasks_with_overlapping_sets_share_items(make_study, tmp_path):
    header = write_systems(tmp_path)
    study = make_study(f'{header}tasks = ["preference", "rating"]\npreference.stimuli = {SYSTEMS[1:]}')
    assert len({item.extra["item"] for item in study.design.items}) == 4


def test_example_rating_study_practises_on_training_clips(home, tmp_path):
    write_systems(tmp_path, item_count=10)
    write_check_sets(tmp_path)
    study = create_study(home, shutil.copy(EXAMPLES_DIRECTORY / "rating.toml", tmp_path))
    assert [item.set for item in plan_items(study, step="practice-rating")] == ["training"] * 5
    assert len(plan_items(study)) == 36


@pytest.mark.slow
def test_rehearsal_of_chained_tasks_reports_simulated_ranking(home, make_study, server, tmp_path):
    header = write_systems(tmp_path).replace("practice = false\n", "")
    write_check_sets(tmp_path)
    tasks = 'tasks = ["rating", "comparison", "preference"]\ntask_design = "within"\n'
    study = make_study(f"{header}{tasks}preference.no_preference = true\n[rating]\n{CHECKS}")
    assert rehearse(home, study, server.url, listeners=4).exits == {"done": 4}
    make_report(home, study, tmp_path / "report", kind="simulated")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").set_index(["measure", "condition"])
    for measure in ("mos", "strength"):
        assert estimates.loc[measure, "estimate"].nlargest().index.tolist() == SYSTEMS
    assert estimates.loc[("cmos", "natural vs baseline"), "estimate"] > 1
    assert estimates.loc[("cmos", "proposed vs natural"), "estimate"] < 0
