"""Dictation: listeners type what they heard, or mark the stimulus as unintelligible."""

import random
from functools import partial

from pydantic import Field

from babblelab.app.config_files import ConfigTable, MarkdownText
from babblelab.app.tasks.base import (
    History,
    InvalidResponseError,
    ListeningTrial,
    Task,
    TrialBlock,
    choose_foil,
    should_simulate_error,
)
from babblelab.app.texts import is_english
from babblelab.app.translation.translator import N_

DEFAULT_INSTRUCTIONS = N_("""\
Listen to each recording and type what you heard. If you are unsure, type your best guess. If you cannot \
make anything out, choose *Unintelligible*.
""")
SIMULATED_FOIL_COUNT = 10


class DictationSettings(ConfigTable):
    """The keys of `[test]` that belong to dictation."""

    dictation_text: MarkdownText = Field(default=DEFAULT_INSTRUCTIONS, title="Instructions for dictation")


class DictationTask(Task[DictationSettings]):
    """Open-set transcription of one stimulus per trial."""

    settings_table = "test"
    settings_class = DictationSettings
    widget = "text"
    is_open_set = True
    needs_text = True
    uses_shared_items = True

    def get_instructions(self, settings: DictationSettings) -> str:
        return settings.dictation_text

    def build_trial(
        self, block: TrialBlock[DictationSettings], position: int, history: History
    ) -> ListeningTrial:
        item_index = block.item_indices[position]
        item = block.design.items[item_index]
        return ListeningTrial(
            sounds=[partial(block.read_item_audio, item_index)],
            item_index=item_index,
            target=item.text,
            language=item.language,
        )

    def compute_outcome(
        self, block: TrialBlock[DictationSettings], trial: ListeningTrial, response: str
    ) -> dict[str, bool] | None:
        """Outside English, let a catch trial accept what the scorer does, such as a homophone or pinyin."""
        assert trial.item_index is not None
        item = block.design.items[trial.item_index]
        if item.role != "catch" or is_english(item.language) or self.is_correct(trial, response):
            return None
        from babblelab.evaluation.scoring.online import count_correct_words  # it loads the language's data

        return {
            "is_correct": count_correct_words(item.text, item.phones, "", response, item.language).is_correct
        }

    def validate_response(self, trial: ListeningTrial, response: str, is_unintelligible: bool) -> None:
        if not response.strip() and not is_unintelligible:
            raise InvalidResponseError(f"response {response!r} is blank, but unintelligible is false")

    def simulate_response(
        self, block: TrialBlock[DictationSettings], trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        if should_simulate_error(block, trial, accuracy, rng):
            items = rng.choices(block.design.items, k=SIMULATED_FOIL_COUNT)
            return choose_foil((item.text for item in items), trial.target, rng)
        return trial.target
