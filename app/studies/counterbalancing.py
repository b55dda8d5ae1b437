"""Assigning items to listeners: the cells of the design, balanced subsets, and the order of trials.

A group has `listeners_per_group` slots. The slot determines which items a listener hears, and the listener's
seed determines their order.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from babblelab.app.design import (
    ListenerGroup,
    StudyDesign,
    StudyItem,
    hash_seed,
    select_slot_range,
    shuffle_by_seed,
)
from babblelab.app.studies.settings import StudySettings
from babblelab.app.studies.study import count_practice_trials, format_step
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import PlanRequest


class DesignCell(NamedTuple):
    """The factor levels, tasks and stimulus sets of one group."""

    levels: dict[str, str]
    task_names: list[str]
    set_names: list[str]


def list_task_orders(settings: StudySettings) -> list[list[str]]:
    """Return the sequence of tasks of each group that has the same factor levels."""
    if settings.task_design == "between":
        return [[name] for name in settings.tasks]
    # Open-set tasks come first, because the alternatives or sounds of another task would reveal their words.
    open_set_names = [name for name in settings.tasks if TASKS[name].is_open_set]
    other_names = [name for name in settings.tasks if name not in open_set_names]
    if settings.task_design == "within":
        return [open_set_names + other_names]
    order_count = math.lcm(len(open_set_names) or 1, len(other_names) or 1)
    return [
        _rotate_list(open_set_names, step) + _rotate_list(other_names, step) for step in range(order_count)
    ]


def _rotate_list(names: list[str], step: int) -> list[str]:
    return [names[(index + step) % len(names)] for index in range(len(names))]


def list_design_cells(settings: StudySettings) -> list[DesignCell]:
    """Cross the between-listener factors with the tasks. A set that a factor omits is in all its levels."""
    task_lists = list_task_orders(settings)
    cells = []
    for level_names in itertools.product(*settings.between.values()):
        levels = dict(zip(settings.between, level_names, strict=True))
        set_names = settings.test_sets
        for factor, level in levels.items():
            sets_by_level = settings.between[factor]
            other_sets = set().union(*sets_by_level.values()) - set(sets_by_level[level])
            set_names = [name for name in set_names if name not in other_sets]
        cells += [DesignCell(levels, task_names, set_names) for task_names in task_lists]
    return cells


def build_balanced_cycle(items: Sequence[StudyItem], item_indices: Iterable[int]) -> list[int]:
    """Order `item_indices` so that conditions are evenly spaced and each cycles through all its texts."""
    conditions: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in item_indices:
        conditions[items[index].condition][items[index].text].append(index)
    sort_keys: dict[int, float] = {}
    for condition_index, indices_by_text in enumerate(conditions.values()):
        texts = shuffle_by_seed(indices_by_text, "words")
        # Each condition starts at a different text, so that adjacent items differ in text.
        offset = condition_index * len(texts) // len(conditions)
        sequence = _interleave_lists(indices_by_text[text] for text in texts[offset:] + texts[:offset])
        sort_keys |= {index: (rank + 0.5) / len(sequence) for rank, index in enumerate(sequence)}
    return sorted(sort_keys, key=sort_keys.__getitem__)


def group_items_by_text(items: Sequence[StudyItem], item_indices: Iterable[int]) -> list[list[int]]:
    """Return the item indices of each distinct text, with its conditions interleaved."""
    texts: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in sorted(item_indices):
        texts[items[index].normalised_text][items[index].condition].append(index)
    return [
        _interleave_lists(texts[text][condition] for condition in sorted(texts[text]))
        for text in shuffle_by_seed(texts, "words")
    ]


def select_slot_items(
    settings: StudySettings, design: StudyDesign, group: ListenerGroup, task_name: str, slot: int
) -> list[int]:
    """Return the indices of the test items of one slot in `group`, for a task with one item per trial.

    Consecutive slots take consecutive ranges of the group's cycle, so in a full group the items' presentation
    counts differ by at most 1. With `each_text_once`, slots take ranges of the texts instead, and each pass
    through the texts advances every text to its next recording, as in a Latin square.
    """
    cycle, trial_count = group.get_cycle(task_name), settings.get_trial_count(task_name)
    if not settings.test.each_text_once:
        return select_slot_range(cycle, trial_count, slot)
    indices_by_text = group_items_by_text(design.items, cycle)
    trial_count = trial_count or len(indices_by_text)
    item_indices = []
    for offset in range(slot * trial_count, (slot + 1) * trial_count):
        pass_index, text_index = divmod(offset, len(indices_by_text))
        recordings = indices_by_text[text_index]
        item_indices.append(recordings[(pass_index + text_index) % len(recordings)])
    return item_indices


def plan_trials(
    settings: StudySettings, design: StudyDesign, group: ListenerGroup, slot: int, seed: str
) -> dict[str, list[int]]:
    """Return a listener's item indices for each practice and test step, in presentation order."""
    plan = {}
    for task_name in group.tasks:
        task = TASKS[task_name]
        request = PlanRequest(
            task_name=task_name,
            settings=settings.get_task_settings(task),
            design=design,
            cycle=group.get_cycle(task_name),
            slot_items=select_slot_items(settings, design, group, task_name, slot),
            trial_count=settings.get_trial_count(task_name),
            each_text_once=settings.test.each_text_once,
            practice_count=count_practice_trials(settings, design, task_name),
            slot=slot,
            seed=seed,
        )
        if request.practice_count:
            plan[format_step("practice", task_name)] = task.plan_practice(request)
        test_indices = task.plan_test(request)
        test_count, catch_count = len(test_indices), settings.catch.trials if task.uses_shared_items else 0
        catch_indices = itertools.cycle(shuffle_by_seed(design.list_item_indices("catch"), seed, task_name))
        for segment in reversed(range(catch_count)):  # one catch trial in each of these equal segments
            start, end = (test_count * boundary // catch_count for boundary in (segment, segment + 1))
            offset = hash_seed(seed, task_name, "catch", segment) % max(end - start, 1)
            test_indices.insert(start + 1 + offset, next(catch_indices))
        plan[format_step("test", task_name)] = test_indices
    return plan


def _interleave_lists(index_lists: Iterable[list[int]]) -> list[int]:
    """Return the first element of every list, then the second of every list, and so on."""
    return [
        index for indices in itertools.zip_longest(*index_lists) for index in indices if index is not None
    ]
