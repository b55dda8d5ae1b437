"""From a table's rows to the distinct pairs of a target's reading and a response's reading."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from babblelab.evaluation.columns import factorise_columns, get_text_column, map_distinct
from babblelab.evaluation.scoring.alignment import IntArray
from babblelab.evaluation.scoring.spelling import SpellingCorrector
from babblelab.evaluation.scoring.vocabulary import ScoringTarget, TargetVocabulary
from babblelab.stimuli.languages.protocol import Language, WrittenText


class ReadingInventory:
    """The distinct targets and responses of a table, and the other readings that their pairs select.

    Args:
        targets: The distinct targets, in their default readings.
        responses: The distinct responses, before spelling correction.
        vocabulary: The vocabulary that built `targets`.
        corrector: The spelling corrector.

    Attributes:
        targets: The given targets, followed by their other readings that have been selected.
        responses: The corrected words of the given responses, followed by their selected readings.
    """

    def __init__(
        self,
        targets: Sequence[ScoringTarget],
        responses: Sequence[WrittenText],
        vocabulary: TargetVocabulary,
        corrector: SpellingCorrector,
    ) -> None:
        self._vocabulary, self._corrector = vocabulary, corrector
        self.targets = list(targets)
        self.responses = [corrector.correct_response(response.text) for response in responses]
        self._written_responses = list(
            map(corrector.correct_readings, responses, self.responses, strict=True)
        )
        self._register_target = cache(self._append_target)
        self._register_response = cache(self._append_response)

    def select_readings(
        self, target_indices: IntArray, response_indices: IntArray, is_literal: NDArray[np.bool_]
    ) -> tuple[IntArray, IntArray]:
        """Return the indices of each pair's best readings. Pairs with `is_literal` keep their defaults."""
        written_targets = [target.source.written for target in self.targets]
        # Two plain words need no matching unless they are spellings of one word.
        texts = [*written_targets, *self._written_responses]
        language = self._vocabulary.dialect.language
        key_ids = pd.factorize(np.array([_get_single_word_key(text, language) for text in texts], object))[0]
        target_keys, response_keys = key_ids[target_indices], key_ids[len(self.targets) + response_indices]
        needs_matching = (target_keys < 0) | (response_keys < 0) | (target_keys == response_keys)
        pairs = np.flatnonzero(needs_matching & ~is_literal)
        selected_targets, selected_responses = target_indices.copy(), response_indices.copy()
        for pair, target_index, response_index in zip(
            pairs.tolist(), target_indices[pairs].tolist(), response_indices[pairs].tolist(), strict=True
        ):
            target, response = written_targets[target_index], self._written_responses[response_index]
            target_text, response_text = self._vocabulary.matcher.select_readings(target, response)
            if target_text != target.text:
                selected_targets[pair] = self._register_target(target_index, target_text)
            if response_text != response.text:
                selected_responses[pair] = self._register_response(response_index, response_text)
        return selected_targets, selected_responses

    def _append_target(self, target_index: int, reading: str) -> int:
        self.targets.append(self._vocabulary.build_target(self.targets[target_index].source, reading))
        return len(self.targets) - 1

    def _append_response(self, response_index: int, reading: str) -> int:
        self.responses.append(self._corrector.look_up_reading(self.responses[response_index], reading))
        return len(self.responses) - 1


def _get_single_word_key(written: WrittenText, language: Language) -> str | None:
    is_plain_word = not (written.tokens or " " in written.text or language.expand_contraction(written.text))
    return language.compute_spelling_key(written.text) if is_plain_word else None


def resolve_choices(table: pd.DataFrame, language: Language) -> tuple[pd.Series, NDArray[np.bool_]]:
    """Interpret the responses that are one of their row's `choices`.

    Returns:
        The responses, with the target in place of a choice that is its `normalise_text` form, as a speech
        recogniser's choices are. And whether each response is a foil, which no reading may make correct.
    """
    responses, choices = table["response"], get_text_column(table, "choices")
    is_foil = np.zeros(len(table), bool)
    if not (has_choices := choices != "").any():
        return responses, is_foil
    is_plain = [
        map_distinct(table[name], lambda cell: cell.isascii() and cell.isalpha()).astype(bool)
        for name in ("target", "response")
    ]
    rows = np.flatnonzero(has_choices & ~(is_plain[0] & is_plain[1] & (language.code == "en")))
    if not len(rows):
        return responses, is_foil
    columns = [column.iloc[rows] for column in (table["target"], responses, choices)]
    triple_indices, first_rows = factorise_columns(*columns)
    read_label = cache(lambda label: language.parse_text(label).text)
    outcomes = []
    for target, response, cell in zip(*(column.iloc[first_rows] for column in columns), strict=True):
        labels = set(map(read_label, cell.split("|")))
        is_selected, has_target = read_label(response) in labels, read_label(target) in labels
        is_normalised_target = is_selected and not has_target and response == language.normalise_text(target)
        outcomes.append((is_normalised_target, is_selected and has_target))
    is_target = np.zeros(len(table), bool)
    is_target[rows], is_foil[rows] = np.array(outcomes)[triple_indices].T
    return responses.mask(is_target, table["target"]), is_foil
