"""Multiple choice: listeners select what they heard from a closed set of alternatives.

`babblelab.stimuli.alternatives` defines the alternatives, so that they are the same for people and for ASR.
Their display order depends on the listener and on the list, and never on the target.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Annotated, Literal

from pydantic import Field

from babblelab.app.config_files import ConfigTable, Label, Labels, Lowercase, MarkdownText
from babblelab.app.design import ListenerGroup, StudyItem, shuffle_by_seed
from babblelab.app.tasks.base import History, ListeningTrial, Task, TrialBlock
from babblelab.app.texts import normalise_in_language
from babblelab.app.translation.translator import N_
from babblelab.stimuli.alternatives import (
    find_own_alternatives,
    list_shared_alternatives,
    parse_choices_cell,
    sort_distinct_texts,
)
from babblelab.stimuli.errors import InputError

DEFAULT_INSTRUCTIONS = N_(
    "Listen to each recording and choose what you heard. If you are unsure, choose the closest."
)
MAX_CHOICE_COUNT = 60


class ChoiceSettings(ConfigTable):
    """The keys of `[test]` that belong to multiple choice."""

    choice_text: MarkdownText = Field(default=DEFAULT_INSTRUCTIONS, title="Instructions for multiple choice")
    choices: Labels = Field(default=[], title="Choices", description="By default, the group's words.")
    choices_by: Label | None = Field(
        default=None,
        title="Manifest column that groups choices",
        description="Stimuli with the same value are each other's alternatives.",
    )
    choice_order: Annotated[Literal["shuffled", "alphabetical"], Lowercase] = Field(
        default="shuffled", title="Order of the choices"
    )


class ChoiceTask(Task[ChoiceSettings]):
    """Closed-set identification of one stimulus per trial."""

    settings_table = "test"
    settings_class = ChoiceSettings
    needs_text = True
    uses_shared_items = True

    def get_instructions(self, settings: ChoiceSettings) -> str:
        return settings.choice_text

    def build_trial(
        self, block: TrialBlock[ChoiceSettings], position: int, history: History
    ) -> ListeningTrial:
        item_index = block.item_indices[position]
        item = block.design.items[item_index]
        return ListeningTrial(
            sounds=[partial(block.read_item_audio, item_index)],
            item_index=item_index,
            target=item.text,
            choices=_order_choices(block, item.choices),
            language=item.language,
        )

    def build_export_columns(
        self, block: TrialBlock[ChoiceSettings], history: History
    ) -> dict[str, list[str]]:
        items = block.design.items
        choice_lists = [tuple(items[index].choices) for index, _ in history if index is not None]
        cells = {choices: "|".join(_order_choices(block, choices)) for choices in set(choice_lists)}
        return {"choices": [cells[choices] for choices in choice_lists]}

    def prepare_test_items(self, settings: ChoiceSettings, items: list[StudyItem]) -> list[StudyItem]:
        """Set the `choices` of items whose manifest lists them, or that `choices_by` groups."""
        rows = [_build_manifest_row(item) for item in items]
        choice_lists = find_own_alternatives(rows, settings.choices, settings.choices_by)
        prepared_items = []
        for item, choices in zip(items, choice_lists, strict=True):
            if choices:
                _validate_choices(choices, [item], f"The choices for {item.set}/{item.file}")
            prepared_items.append(item.model_copy(update={"choices": choices}))
        return prepared_items

    def prepare_group(
        self, settings: ChoiceSettings, group: ListenerGroup, items: list[StudyItem]
    ) -> ListenerGroup:
        """Set the group's `words` if any of its items has no `choices`."""
        items_without_choices = [item for item in items if not item.choices]
        if not items_without_choices:
            return group
        words = list_shared_alternatives((item.text for item in items), settings.choices, items[0].language)
        _validate_choices(words, items_without_choices, f"`test.choices`: the words for {group.name!r}")
        return group.model_copy(update={"words": words})

    def prepare_auxiliary_items(
        self, settings: ChoiceSettings, items: list[StudyItem], groups: list[ListenerGroup]
    ) -> list[StudyItem]:
        """Set the `choices` of items whose text is missing from the `words` of any group."""
        texts = sort_distinct_texts((item.text for item in items), items[0].language)
        prepared_items = []
        for item in items:
            choices = []
            if not all(item.normalised_text in map(item.normalise_text, group.words) for group in groups):
                choices = parse_choices_cell(_build_manifest_row(item)) or texts
                _validate_choices(choices, [item], f"`{item.role}.stimuli`: the choices")
            prepared_items.append(item.model_copy(update={"choices": choices}))
        return prepared_items


def _order_choices(block: TrialBlock[ChoiceSettings], item_choices: Sequence[str]) -> Sequence[str]:
    """Return `item_choices`, or the group's words if it is empty, in this listener's display order."""
    assert block.group_index is not None
    choices = item_choices or block.design.groups[block.group_index].words
    if block.settings.choice_order == "alphabetical":
        return choices
    return _shuffle_choices(block.seed, tuple(choices))


@lru_cache(maxsize=2048)
def _shuffle_choices(seed: str, choices: tuple[str, ...]) -> list[str]:
    return shuffle_by_seed(choices, seed, "choices")


def _validate_choices(choices: list[str], items: list[StudyItem], subject: str) -> None:
    """Check that `choices` can be displayed and include the text of every item. `subject` opens a message."""
    if not 2 <= len(choices) <= MAX_CHOICE_COUNT:
        raise InputError(
            f"{subject} number {len(choices)}, but multiple choice requires 2 to {MAX_CHOICE_COUNT}. "
            "Set `test.choices` or `test.choices_by`, or add a `choices` column to the manifest."
        )
    if invalid_choices := [choice for choice in choices if "|" in choice]:
        raise InputError(f"{subject} include {invalid_choices[0]!r}, but | separates choices. Remove it.")
    spellings = {
        language: {normalise_in_language(choice, language) for choice in choices}
        for language in {item.language for item in items}
    }
    if missing_texts := [item.text for item in items if item.normalised_text not in spellings[item.language]]:
        raise InputError(f"{subject} do not include the target {missing_texts[0]!r}. Add it.")


def _build_manifest_row(item: StudyItem) -> dict[str, str]:
    cells = item.model_dump(include={"text", "phones", "condition", "speaker", "token", "language"})
    # The first matching column is read, so the item's language precedes a manifest's `Language`.
    return {"file": f"{item.set}/{item.file}"} | cells | item.extra | {"language": item.language}
