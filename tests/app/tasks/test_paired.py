"""The comparison and preference tasks: the balance of their designs, and their exports."""

import json
import shutil
from collections import Counter
from itertools import batched
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.app.design import StudyItem
from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.create import create_study
from babblelab.app.tasks.paired import CCR_LABELS, PreferenceSettings, TrialSequence
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import read_export
from tests.app.harness.judgements import SYSTEMS, identify_trial_systems, write_system_set, write_systems
from tests.app.harness.processes import with_database

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples" / "studies"


def compute_spread(counts):
    return max(counts.values()) - min(counts.values())


def answer_by_rank(listener, choose_response):
    """Respond to the first system's rank minus the second's, and return the systems of each trial."""
    listener.give_consent().begin_block()
    trials = []
    while "over" not in listener.progress:
        trials.append(identify_trial_systems(listener))
        first_rank, second_rank = map(SYSTEMS.index, trials[-1])
        listener.answer_trial(choose_response(first_rank - second_rank))
    return trials


@given(st.integers(2, 7), st.integers(1, 9), st.integers(1, 60), st.integers(0, 9))
def test_trial_sequence_any_size_balances_pairs_items_and_orders(system_count, item_count, trial_count, slot):
    items = [
        StudyItem(role="test", set="", file="", text="", condition=str(system), extra={"item": str(item)})
        for system in range(system_count)
        for item in range(item_count)
    ]
    sequence = TrialSequence(PreferenceSettings(), items, range(len(items)))

    def list_trials(offsets):
        pairs = batched((items[index] for index in sequence.list_item_indices(offsets)), 2, strict=True)
        return [(a.condition, b.condition, a.extra["item"], b.extra["item"]) for a, b in pairs]

    two_passes = list_trials(range(2 * sequence.length))
    assert len(set(two_passes)) == len(two_passes) == system_count * (system_count - 1) * item_count
    assert all(a != b and a_item == b_item for a, b, a_item, b_item in two_passes)
    trial_count = min(trial_count, sequence.length)
    trials = list_trials(range(slot * trial_count, (slot + 1) * trial_count))
    assert compute_spread(Counter(trial[2] for trial in trials)) <= 1
    assert compute_spread(Counter(frozenset(trial[:2]) for trial in trials)) <= 2
    orders = Counter(trial[:2] for trial in trials)
    assert all(abs(count - orders[b, a]) <= 2 for (a, b), count in orders.items())


@with_database("sqlite")
@pytest.mark.parametrize(
    ("keys", "expected_ratings"),
    [
        ("", {"natural vs baseline": "2", "proposed vs baseline": "1", "proposed vs natural": "-1"}),
        ('baseline = "natural"', {"baseline vs natural": "-2", "proposed vs natural": "-1"}),
        ('pairs = "natural vs proposed"', {"natural vs proposed": "1"}),
    ],
)
def test_export_comparison_in_either_order_rates_b_relative_to_a(
    home, make_study, visit_app, tmp_path, keys, expected_ratings
):
    study = make_study(f'{write_systems(tmp_path)}tasks = "comparison"\n[comparison]\n{keys}')
    trials = answer_by_rank(visit_app(), lambda difference: CCR_LABELS[3 + difference])
    rows = read_export(home, study)
    assert Counter((row["condition"], row["response"], row["order"]) for row in rows) == {
        (*rating, order): 2 for rating in expected_ratings.items() for order in ("AB", "BA")
    }
    for row, systems in zip(rows, trials, strict=True):
        assert [row[f"condition_{side.lower()}"] for side in row["order"]] == systems
        assert row["stimulus_a"] == f"{row['condition_a']}/{row['item']}.wav"


@with_database("sqlite")
def test_export_preference_names_preferred_condition_or_nothing(home, make_study, visit_app, tmp_path):
    study = make_study(f'{write_systems(tmp_path)}tasks = "preference"\npreference.no_preference = true')
    answer_by_rank(
        visit_app(), lambda difference: {2: "Second", -2: "First"}.get(difference, "No preference")
    )
    assert {(row["condition"], row["response"]) for row in read_export(home, study)} == {
        ("natural vs baseline", "natural"),
        ("proposed vs baseline", ""),
        ("proposed vs natural", ""),
    }


@with_database("sqlite")
def test_preference_trials_reveal_no_condition(make_study, visit_app, tmp_path):
    make_study(f'{write_systems(tmp_path)}tasks = "preference"\npreference.baseline = "natural"')
    listener, states, sounds = visit_app().give_consent().begin_block(), set(), []
    assert (
        listener.post("answer", listener.trial_key | {"plays": 1, "response": "No preference"}).status == 422
    )
    while "over" not in listener.progress:
        states.add(json.dumps(listener.progress | {"position": None}))
        sounds += [listener.fetch_sound(listener.progress["position"], index) for index in range(2)]
        listener.answer_trial("First")
    assert len(states) == len(set(map(len, sounds))) == 1
    assert len(set(sounds)) == len(sounds) == 16


@with_database("sqlite")
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('baseline = "basline"', "Did you mean `baseline`"),
        ('pairs = "natural, proposed"', "Name two conditions"),
        ('pairs = ["natural vs proposed", "proposed vs natural"]', "in both orders"),
        ('stimuli = "natural"', "every stimulus has the condition 'natural'"),
        ('stimuli = ["natural", "old"]', "natural/utt_003.wav has no counterpart in the condition 'old'"),
        ("trials = 13", "more than the 12 possible trials"),
    ],
)
def test_create_study_invalid_pairs_raises_input_error(make_study, tmp_path, keys, message):
    write_system_set(tmp_path, "old", 3)
    with pytest.raises(InputError, match=message):
        make_study(f'{write_systems(tmp_path)}tasks = "preference"\n[preference]\n{keys}')


@with_database("sqlite")
@pytest.mark.parametrize(("task_name", "trial_count"), [("comparison", 20), ("preference", 24)])
def test_example_paired_study_plans_its_trials(home, tmp_path, task_name, trial_count):
    write_systems(tmp_path, item_count=10)
    study = create_study(home, shutil.copy(EXAMPLES_DIRECTORY / f"{task_name}.toml", tmp_path))
    plan = plan_trials(study.settings, study.design, study.design.groups[0], 0, "seed")
    assert [study.build_block(step, "seed", 0, plan).trial_count for step in plan] == [3, trial_count]
