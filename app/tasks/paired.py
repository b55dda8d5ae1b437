"""The paired tasks, which play two conditions of one item: comparison category rating, and preference.

A block's `item_indices` hold two indices per trial, in playback order. A stored response is the chosen
button's untranslated label, which refers to that order. An export converts it to the pair's fixed order
(A, B).
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Annotated, Self

from pydantic import Field, model_validator

from babblelab.app.config_files import Label, Labels, MarkdownText, suggest_closest
from babblelab.app.design import StudyItem, shuffle_by_seed
from babblelab.app.tasks.base import (
    ExportRow,
    History,
    ListeningTrial,
    PlanRequest,
    Task,
    TaskSettings,
    TrialBlock,
)
from babblelab.app.tasks.judgements import DEFAULT_GAP_MS, GapMs, list_trial_sounds, simulate_quality
from babblelab.app.tasks.matching import ITEM_COLUMN, assign_items, group_by_item
from babblelab.app.translation.translator import N_, N_plural
from babblelab.stimuli.errors import InputError

type Pair[T] = tuple[T, T]

PAIR_SEPARATOR = " vs "
INTERVAL_LABELS = (N_("First"), N_("Second"))
NO_PREFERENCE = N_("No preference")
CCR_LABELS = [
    N_("Much worse"),
    N_("Worse"),
    N_("Slightly worse"),
    N_("About the same"),
    N_("Slightly better"),
    N_("Better"),
    N_("Much better"),
]
CCR_LIMIT = 3
SIMULATED_CCR_STEP = 0.25  # the difference in simulated quality per point
SIMULATED_TIE_THRESHOLD = 0.06


class PairedSettings(TaskSettings):
    """The keys that comparison and preference have in common."""

    text: MarkdownText
    prompt: Label
    baseline: Label | None = Field(
        default=None, description="The condition that every other is compared with. By default, all pairs."
    )
    pairs: Labels = Field(default=[], description='The only pairs to present, as in "new vs old".')
    gap_ms: GapMs = Field(default=DEFAULT_GAP_MS, description="The silence between the two recordings.")

    @model_validator(mode="after")
    def _validate_pairs(self) -> Self:
        if self.baseline and self.pairs:
            raise ValueError("has both `baseline` and `pairs`. Remove one")
        pairs = [frozenset(pair.split(PAIR_SEPARATOR)) for pair in self.pairs]
        for index, text in enumerate(self.pairs):
            if len(pairs[index]) != 2 or text.count(PAIR_SEPARATOR) != 1:
                raise ValueError(f'has {text!r} in `pairs`. Name two conditions, as in "new vs old"')
            if pairs[index] in pairs[:index]:
                raise ValueError(
                    f"has {text!r} in `pairs` in both orders. Remove one: both orders are played"
                )
        return self

    def is_in_order(self, a: str, b: str) -> bool:
        """Return whether the conditions `a` and `b` are a pair's A and B, and not its B and A."""
        if self.pairs:
            return f"{b}{PAIR_SEPARATOR}{a}" in self.pairs
        return (a != self.baseline, a.casefold(), a) < (b != self.baseline, b.casefold(), b)


class ComparisonSettings(PairedSettings):
    """The `[comparison]` table."""

    text: MarkdownText = Field(
        default=N_("You will hear two recordings. Rate the **second** in comparison with the **first**."),
        description="The instructions.",
    )
    prompt: Label = Field(
        default=N_("Compared with the first, the quality of the second is:"), description="The question."
    )
    labels: Annotated[Labels, Field(min_length=7, max_length=7)] = Field(
        default=CCR_LABELS, description="The labels of the seven points, from -3 to 3."
    )


class PreferenceSettings(PairedSettings):
    """The `[preference]` table."""

    text: MarkdownText = Field(
        default=N_("You will hear two recordings. Choose the one that you prefer."),
        description="The instructions.",
    )
    prompt: Label = Field(default=N_("Which recording do you prefer?"), description="The question.")
    no_preference: bool = Field(default=False, description='Whether to offer the answer "No preference".')


@dataclass(frozen=True, kw_only=True)
class PairedTrial(ListeningTrial):
    """A trial with the indices of its two recordings, in playback order."""

    played_indices: Sequence[int]


class PairedTask[SettingsT: PairedSettings](Task[SettingsT]):
    """The design, playback and export that both paired tasks have."""

    widget = "paired"
    trial_count_message = N_plural("There is {count} pair.", "There are {count} pairs.")
    export_columns = (ITEM_COLUMN, "condition_a", "condition_b", "stimulus_a", "stimulus_b", "order")

    def list_choices(self, settings: SettingsT) -> Sequence[str]:
        """Return the button labels in display order."""
        raise NotImplementedError

    def choose_response(self, settings: SettingsT, difference: float) -> str:
        """Return a simulated listener's choice, given the second recording's quality minus the first's."""
        raise NotImplementedError

    def convert_response(self, settings: SettingsT, response: str, conditions: Pair[str]) -> str:
        """Return the exported form of `response`, given the conditions in playback order."""
        raise NotImplementedError

    def get_instructions(self, settings: SettingsT) -> str:
        """Return the study's text."""
        return settings.text

    def get_prompt(self, settings: SettingsT) -> str:
        """Return the study's question."""
        return settings.prompt

    def plan_test(self, request: PlanRequest[SettingsT]) -> list[int]:
        """Return the slot's range of the balanced sequence of trials, shuffled."""
        sequence = TrialSequence(request.settings, request.design.items, request.cycle)
        count = request.trial_count or (sequence.item_count if request.each_text_once else sequence.length)
        offsets = range(request.slot * count, (request.slot + 1) * count)
        return sequence.list_item_indices(shuffle_by_seed(offsets, request.seed, request.task_name))

    def plan_practice(self, request: PlanRequest[SettingsT]) -> list[int]:
        """Return the first trials of the sequence, which differ in pair and in item."""
        sequence = TrialSequence(request.settings, request.design.items, request.cycle)
        offsets = range(min(request.practice_count, sequence.length))
        return sequence.list_item_indices(shuffle_by_seed(offsets, request.seed, "practice"))

    def count_trials(self, block: TrialBlock[SettingsT]) -> int:
        """Return the number of pairs."""
        return len(block.item_indices) // 2

    def estimate_trial_duration_s(self, block: TrialBlock[SettingsT]) -> float:
        """Add the gap."""
        return super().estimate_trial_duration_s(block) + block.settings.gap_ms / 1000

    def build_trial(self, block: TrialBlock[SettingsT], position: int, history: History) -> PairedTrial:
        """Return the trial, whose stored item is the recording of condition B."""
        played_indices = block.item_indices[2 * position : 2 * position + 2]
        choices, translate_labels = self.list_choices(block.settings), block.translator.translate_labels
        return PairedTrial(
            sounds=list_trial_sounds(block, position, played_indices),
            item_index=_sort_recordings(block, played_indices)[1],
            choices=choices,
            widget_data={
                "gap_ms": block.settings.gap_ms,
                "interval_labels": translate_labels(INTERVAL_LABELS),
                "choice_labels": translate_labels(choices),
            },
            played_indices=played_indices,
        )

    def simulate_response(
        self, block: TrialBlock[SettingsT], trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        """Compare the simulated qualities of the two recordings."""
        assert isinstance(trial, PairedTrial)
        first, second = (
            simulate_quality(block, block.design.items[index], accuracy, rng)
            for index in trial.played_indices
        )
        return self.choose_response(block.settings, second - first)

    def list_export_rows(self, block: TrialBlock[SettingsT], history: History) -> Sequence[ExportRow]:
        """Return one row per trial, with a response that does not depend on the playback order."""
        rows, trials = [], batched(block.item_indices, 2, strict=True)
        for position, (response, played_indices) in enumerate(zip(history, trials, strict=False)):
            first, second = (block.design.items[index].condition for index in played_indices)
            text = self.convert_response(block.settings, response.text, (first, second))
            rows.append(ExportRow(position, _sort_recordings(block, played_indices)[1], text))
        return rows

    def build_export_columns(
        self, block: TrialBlock[SettingsT], history: History
    ) -> Mapping[str, Sequence[object]]:
        """Return each trial's item, pair and playback order. `speaker` is empty if the two differ in it."""
        trials = list(batched(block.item_indices[: 2 * len(history)], 2, strict=True))
        index_pairs = [_sort_recordings(block, played_indices) for played_indices in trials]
        pairs = [(block.design.items[a], block.design.items[b]) for a, b in index_pairs]
        return {
            ITEM_COLUMN: [b.extra[ITEM_COLUMN] for _, b in pairs],
            "condition": [f"{b.condition}{PAIR_SEPARATOR}{a.condition}" for a, b in pairs],
            "condition_a": [a.condition for a, _ in pairs],
            "condition_b": [b.condition for _, b in pairs],
            "stimulus_a": [f"{a.set}/{a.file}" for a, _ in pairs],
            "stimulus_b": [f"{b.set}/{b.file}" for _, b in pairs],
            "speaker": [b.speaker if a.speaker == b.speaker else "" for a, b in pairs],
            "order": [
                "AB" if pair == trial else "BA" for pair, trial in zip(index_pairs, trials, strict=True)
            ],
        }

    def prepare_test_items(self, settings: SettingsT, items: list[StudyItem]) -> list[StudyItem]:
        """Set each recording's `item`."""
        return assign_items(items)

    def count_available_trials(
        self, settings: SettingsT, items: list[StudyItem], each_text_once: bool
    ) -> int:
        """Check that the group's recordings form complete items, and count the trials."""
        try:
            sequence = TrialSequence(settings, items, range(len(items)))
        except InputError as error:
            raise InputError(f"`{self.settings_table}`: {error}") from None
        if not each_text_once:
            return sequence.length
        texts = {items[min(indices.values())].normalised_text for indices in sequence.recordings}
        if len(texts) < sequence.item_count:
            raise InputError("`test.each_text_once` needs a different text for each item. Remove the key.")
        return sequence.item_count


class ComparisonTask(PairedTask[ComparisonSettings]):
    """Listeners rate the second of two recordings relative to the first, from -3 to 3 (CCR)."""

    settings_table = "comparison"
    settings_class = ComparisonSettings

    def list_choices(self, settings: ComparisonSettings) -> Sequence[str]:
        """Return the labels from the highest."""
        return settings.labels[::-1]

    def choose_response(self, settings: ComparisonSettings, difference: float) -> str:
        """Round the difference to a point of the scale."""
        rating = min(max(round(difference / SIMULATED_CCR_STEP), -CCR_LIMIT), CCR_LIMIT)
        return settings.labels[rating + CCR_LIMIT]

    def convert_response(self, settings: ComparisonSettings, response: str, conditions: Pair[str]) -> str:
        """Return the rating of B relative to A."""
        rating = settings.labels.index(response) - CCR_LIMIT
        return str(rating if settings.is_in_order(*conditions) else -rating)


class PreferenceTask(PairedTask[PreferenceSettings]):
    """Listeners choose the better of two recordings (an AB test)."""

    settings_table = "preference"
    settings_class = PreferenceSettings

    def list_choices(self, settings: PreferenceSettings) -> Sequence[str]:
        """Return the two intervals, and "No preference" if it is offered."""
        return [*INTERVAL_LABELS, NO_PREFERENCE] if settings.no_preference else INTERVAL_LABELS

    def choose_response(self, settings: PreferenceSettings, difference: float) -> str:
        """Choose the better recording, unless the difference is small."""
        is_tie = settings.no_preference and abs(difference) < SIMULATED_TIE_THRESHOLD
        return NO_PREFERENCE if is_tie else INTERVAL_LABELS[difference > 0]

    def convert_response(self, settings: PreferenceSettings, response: str, conditions: Pair[str]) -> str:
        """Return the preferred condition, or an empty string for neither."""
        return "" if response == NO_PREFERENCE else conditions[INTERVAL_LABELS.index(response)]


class TrialSequence:
    """The endless sequence of trials from which consecutive slots take consecutive ranges.

    Each pass of `length` trials has every pair on every item once, and reverses the playback orders of the
    previous pass. Items and pairs both rotate, so any range is balanced over each, and a pair's playback
    order alternates.

    Raises:
        InputError: The settings name an unknown condition, or an item lacks a compared condition.
    """

    def __init__(
        self, settings: PairedSettings, items: Sequence[StudyItem], item_indices: Sequence[int]
    ) -> None:
        self.pairs = _list_pairs(settings, sorted({items[index].condition for index in item_indices}))
        conditions = {condition for pair in self.pairs for condition in pair}
        recordings = group_by_item(
            items, (index for index in item_indices if items[index].condition in conditions)
        )
        for indices in recordings.values():
            if missing_conditions := conditions - indices.keys():
                item = items[min(indices.values())]
                raise InputError(
                    f"{item.set}/{item.file} has no counterpart in the condition "
                    f"{min(missing_conditions)!r}. Give the recordings of one utterance the same file name, "
                    f"or the same `{ITEM_COLUMN}` in their manifests."
                )
        self.recordings = [recordings[key] for key in shuffle_by_seed(recordings, "items")]
        self.item_count, self.length = len(recordings), len(recordings) * len(self.pairs)

    def list_item_indices(self, offsets: Sequence[int]) -> list[int]:
        """Return the two indices, in playback order, of the trial at each of `offsets`."""
        pair_count, item_indices = len(self.pairs), []
        period = math.lcm(pair_count, self.item_count)  # after which the same combinations would recur
        for offset in offsets:
            pass_index, step = divmod(offset, self.length)
            pair_index = (step + step // period) % pair_count
            is_reversed = (pass_index + step // pair_count + pair_index) % 2
            conditions = self.pairs[pair_index][:: -1 if is_reversed else 1]
            item_indices += [self.recordings[step % self.item_count][condition] for condition in conditions]
        return item_indices


def _list_pairs(settings: PairedSettings, conditions: list[str]) -> list[Sequence[str]]:
    """Return the compared pairs, in an order in which every range uses the conditions about equally."""
    if len(conditions) < 2:
        raise InputError(f"every stimulus has the condition {conditions[0]!r}. Name a set for each system.")
    pairs: list[Sequence[str]] = [pair.split(PAIR_SEPARATOR) for pair in settings.pairs]
    if settings.baseline:
        pairs = [(settings.baseline, condition) for condition in conditions if condition != settings.baseline]
    for name in (name for pair in pairs for name in pair if name not in conditions):
        raise InputError(f"there is no condition {name!r} to compare. {suggest_closest(name, conditions)}")
    count = len(conditions)
    return pairs or [
        (conditions[index], conditions[(index + distance) % count])
        for distance in range(1, count // 2 + 1)
        for index in range(distance if 2 * distance == count else count)
    ]


def _sort_recordings[SettingsT: PairedSettings](
    block: TrialBlock[SettingsT], played_indices: Sequence[int]
) -> Pair[int]:
    """Return the indices of a trial's recordings in the order (A, B)."""
    first, second = played_indices
    is_in_order = block.settings.is_in_order(
        *(block.design.items[index].condition for index in played_indices)
    )
    return (first, second) if is_in_order else (second, first)
