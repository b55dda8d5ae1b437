"""Balanced item subsets, trial order and task order."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.app.design import ListenerGroup, StudyDesign, StudyItem, shuffle_by_seed
from babblelab.app.studies.counterbalancing import build_balanced_cycle, plan_trials
from babblelab.app.studies.settings import StudySettings
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, WORDS
from tests.app.harness.processes import with_database

ITEMS = [
    StudyItem(role="test", set=condition, file=f"{word}{token}", text=word, condition=condition)
    for condition in "abc"
    for word in WORDS[:6]
    for token in range(2)
]
GROUP = ListenerGroup(
    name="", levels={}, tasks=["dictation"], cycle=build_balanced_cycle(ITEMS, range(36)), words=[]
)
DESIGN = StudyDesign(
    items=[*ITEMS, StudyItem(role="catch", set="", file="", text="")], groups=[GROUP], rate_hz=1, level_rms=1
)


def plan_test_items(trial_count, slot, seed, catch_count=0, **test_keys):
    settings = StudySettings(
        name="a", stimuli=["a"], test={"trials": trial_count, **test_keys}, catch={"trials": catch_count}
    )
    return plan_trials(settings, DESIGN, GROUP, slot, seed)["test-dictation"]


@given(st.integers(1, 36), st.integers(1, 20))
def test_plan_trials_successive_slots_balance_items_and_conditions(trial_count, listener_count):
    subsets = [plan_test_items(trial_count, slot, str(slot)) for slot in range(listener_count)]
    presentation_counts = Counter(dict.fromkeys(range(36), 0)) + Counter(
        item for subset in subsets for item in subset
    )
    assert max(presentation_counts.values()) - min(presentation_counts[item] for item in range(36)) <= 1
    for subset in subsets:
        conditions = Counter(ITEMS[item].condition for item in subset)
        assert len(set(subset)) == trial_count
        assert max(conditions.values()) - min(conditions[name] for name in "abc") <= 1


@pytest.mark.parametrize(("trial_count", "listener_count"), [(None, 6), (4, 9)])
def test_plan_trials_each_text_once_forms_latin_square(trial_count, listener_count):
    subsets = [
        plan_test_items(trial_count, slot, str(slot), each_text_once=True) for slot in range(listener_count)
    ]
    assert sorted(item for subset in subsets for item in subset) == list(range(36))
    for subset in subsets:
        assert len({ITEMS[item].text for item in subset}) == len(subset) == (trial_count or 6)
        assert trial_count or sorted(ITEMS[item].condition for item in subset) == list("aabbcc")


def test_plan_trials_same_seed_gives_same_order():
    assert plan_test_items(36, 0, "one") == plan_test_items(36, 0, "one") != plan_test_items(36, 0, "two")
    assert shuffle_by_seed("abcdef", "seed") == shuffle_by_seed("fedcba", "seed") == list("aedcfb")


@given(st.text())
def test_plan_trials_with_catch_trials_puts_one_in_each_segment(seed):
    positions = [
        index for index, item in enumerate(plan_test_items(36, 0, seed, catch_count=4)) if item == 36
    ]
    segments = [(position - catch_index - 1) // 9 for catch_index, position in enumerate(positions)]
    assert segments == [0, 1, 2, 3]


@with_database("sqlite")
def test_list_design_cells_within_listeners_puts_dictation_first(home, make_study, visit_app):
    study = make_study(f'{NO_SCREENING}tasks = ["choice", "dictation"]\ntask_design = "within"')
    visit_app().finish_study()
    assert [row["task"] for row in read_export(home, study)] == ["dictation"] * 6 + ["choice"] * 6
