"""Identification: listeners label each stimulus, usually of a continuum, and no label is correct.

A plan starts with the rotation of the listener's labels. Each further entry is the item of one trial.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from babblelab.app.config_files import Label, Labels, Lowercase, MarkdownText
from babblelab.app.design import ListenerGroup, StudyItem, select_slot_range, shuffle_by_seed
from babblelab.app.tasks.base import (
    RESPONSE_DURATION_S,
    History,
    ListeningTrial,
    PlanRequest,
    PracticeCount,
    Task,
    TrialBlock,
)
from babblelab.app.tasks.continuum import assign_continuum, get_continuum_value, spans_steps
from babblelab.app.tasks.forced_choice import (
    ForcedChoiceSettings,
    RepetitionCount,
    interleave_evenly,
    plan_blocks,
    render_intervals,
)
from babblelab.app.translation.translator import N_, N_plural
from babblelab.stimuli.errors import InputError

MAX_LABEL_COUNT = 20
# The simulated listener's boundary shifts and noise, as proportions of the continuum's range.
SIMULATED_LISTENER_SD = 0.05
SIMULATED_CONDITION_SD = 0.05
SIMULATED_NOISE_SCALE = 0.35  # times the error rate


class IdentificationSettings(ForcedChoiceSettings):
    """The `[identification]` table."""

    text: MarkdownText = Field(
        default=N_(
            "Listen to each sound and choose what you heard. There are no right or wrong answers. "
            "If you are unsure, choose the closest."
        ),
        description="The instructions.",
    )
    prompt: Label = Field(default=N_("What did you hear?"), description="The question above the labels.")
    labels: Labels = Field(
        default=[], description="The response labels, from the left. By default, the texts of the stimuli."
    )
    label_order: Annotated[Literal["fixed", "counterbalanced"], Lowercase] = Field(
        default="fixed",
        description="Counterbalancing rotates the labels across listeners. Keys stay with their positions.",
    )
    repetitions: RepetitionCount = Field(
        default=5, description="The number of blocks, each with every stimulus once in a new random order."
    )
    practice_trials: PracticeCount = Field(
        default=4, description="Practice trials on the continuum's endpoints, if practice is enabled."
    )


class IdentificationTask(Task[IdentificationSettings]):
    """Labelling of one stimulus per trial."""

    settings_table = "identification"
    settings_class = IdentificationSettings
    trial_count_message = N_plural("There is {count} sound.", "There are {count} sounds.")

    def get_instructions(self, settings: IdentificationSettings) -> str:
        return settings.text

    def get_prompt(self, settings: IdentificationSettings) -> str:
        return settings.prompt

    def plan_test(self, request: PlanRequest[IdentificationSettings]) -> list[int]:
        steps_by_condition = _group_by_step(request.design.items, request.cycle)
        cycle = interleave_evenly(
            interleave_evenly(steps[value] for value in shuffle_by_seed(steps, "steps", condition))
            for condition, steps in steps_by_condition.items()
        )
        return [_get_rotation(request), *plan_blocks(cycle, request)]

    def plan_practice(self, request: PlanRequest[IdentificationSettings]) -> list[int]:
        """Alternate between the two endpoints of each condition, and shuffle the result."""
        endpoints = []
        for steps in _group_by_step(request.design.items, request.cycle).values():
            if values := [value for value in steps if value is not None]:
                endpoints += [steps[min(values)][0], steps[max(values)][0]]
        indices = select_slot_range(endpoints or request.cycle, request.practice_count, slot=0)
        order = shuffle_by_seed(range(len(indices)), request.seed, "practice")
        return [_get_rotation(request), *(indices[index] for index in order)]

    def count_trials(self, block: TrialBlock[IdentificationSettings]) -> int:
        return len(block.item_indices) - 1

    def estimate_trial_duration_s(self, block: TrialBlock[IdentificationSettings]) -> float:
        durations_ms = [block.design.items[index].duration_ms for index in block.item_indices[1:]]
        return sum(durations_ms) / len(durations_ms) / 1000 + RESPONSE_DURATION_S

    def build_trial(
        self, block: TrialBlock[IdentificationSettings], position: int, history: History
    ) -> ListeningTrial:
        item_index = block.item_indices[position + 1]
        duration_ms = block.design.items[item_index].duration_ms
        return ListeningTrial(
            sounds=[partial(render_intervals, block, position, [item_index], duration_ms)],
            item_index=item_index,
            choices=_order_labels(block),
            widget_data={"keys": block.settings.keys},
        )

    def simulate_response(
        self,
        block: TrialBlock[IdentificationSettings],
        trial: ListeningTrial,
        accuracy: float,
        rng: random.Random,
    ) -> str:
        """Divide the continuum equally among the labels, and add logistic noise that `accuracy` reduces."""
        assert trial.item_index is not None
        items = block.design.items
        item, labels = items[trial.item_index], _get_labels(block)
        values = {get_continuum_value(items[index]) for index in set(block.item_indices[1:])}
        known_values = [value for value in values if value is not None]
        if (value := get_continuum_value(item)) is None or len(known_values) < 2:
            percept = random.Random(item.file).random()
        else:
            percept = (value - min(known_values)) / (max(known_values) - min(known_values))
        percept += random.Random(block.seed).gauss(0, SIMULATED_LISTENER_SD)
        percept += random.Random(item.condition).gauss(0, SIMULATED_CONDITION_SD)
        quantile = rng.uniform(1e-9, 1 - 1e-9)
        percept += SIMULATED_NOISE_SCALE * (1 - accuracy) * math.log(quantile / (1 - quantile))
        return labels[min(max(int(percept * len(labels)), 0), len(labels) - 1)]

    def build_export_columns(
        self, block: TrialBlock[IdentificationSettings], history: History
    ) -> dict[str, list[str]]:
        cells = {"target": "", "target_phones": "", "choices": "|".join(_order_labels(block))}
        return {name: [cell] * len(history) for name, cell in cells.items()}

    def prepare_test_items(self, settings: IdentificationSettings, items: list[StudyItem]) -> list[StudyItem]:
        return assign_continuum(items, settings.continuum, "identification.continuum")

    def count_available_trials(
        self, settings: IdentificationSettings, items: list[StudyItem], each_text_once: bool
    ) -> int:
        return len(items) * settings.repetitions

    def prepare_group(
        self, settings: IdentificationSettings, group: ListenerGroup, items: list[StudyItem]
    ) -> ListenerGroup:
        """Set the group's `labels`. Default labels are in the order of the continuum."""
        ordered_items = sorted(items, key=lambda item: get_continuum_value(item) or 0)
        labels = settings.labels or list(dict.fromkeys(item.text for item in ordered_items if item.text))
        if not 2 <= len(labels) <= MAX_LABEL_COUNT:
            source = "`identification.labels` has" if settings.labels else "The stimuli's texts give"
            raise InputError(
                f"{source} {len(labels)} labels, but identification requires 2 to {MAX_LABEL_COUNT}. "
                'Set them under [identification], as in labels = ["ba", "pa"].'
            )
        if invalid_labels := [label for label in labels if "|" in label]:
            raise InputError(
                f"The label {invalid_labels[0]!r} contains |, which separates labels. Remove it."
            )
        if settings.keys and len(settings.keys) != len(labels):
            raise InputError(
                f"`identification.keys` needs one key for each of the {len(labels)} labels "
                f"({', '.join(labels)}), but has {len(settings.keys)}."
            )
        return group.model_copy(update={"labels": labels})


def _group_by_step(
    items: Sequence[StudyItem], item_indices: Sequence[int]
) -> dict[str, dict[float | None, list[int]]]:
    """Map each condition, and then each value on the continuum, to the indices of its items."""
    steps_by_condition: dict[str, dict[float | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    has_conditions = spans_steps([items[index] for index in item_indices], lambda item: item.condition)
    for index in item_indices:
        condition = items[index].condition if has_conditions else ""
        steps_by_condition[condition][get_continuum_value(items[index])].append(index)
    return steps_by_condition


def _get_rotation(request: PlanRequest[IdentificationSettings]) -> int:
    return request.slot if request.settings.label_order == "counterbalanced" else 0


def _get_labels(block: TrialBlock[IdentificationSettings]) -> list[str]:
    assert block.group_index is not None
    return block.design.groups[block.group_index].labels


def _order_labels(block: TrialBlock[IdentificationSettings]) -> list[str]:
    """Return the labels in this listener's display order."""
    labels = _get_labels(block)
    rotation = block.item_indices[0] % len(labels)
    return labels[rotation:] + labels[:rotation]
