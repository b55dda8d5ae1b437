"""Scoring any target against any response of a report, and the permutation baseline that is built on that.

The scorer's columns do not suffice for two purposes:

- In a closed-set task, a phone position is *fixed* if it is correct for every alternative, like the D of bad,
  bed and bid. Fixed positions are not scored. A *position mask* has a byte for each phone of a target: 1 if
  the position is scored and 0 if it is fixed.
- A rate's chance level is the mean score of the same responses against permuted targets. Targets are permuted
  within a *stratum*: one listener kind, task, condition, language and set of alternatives. The mean over all
  permutations is exact for small vocabularies, and is estimated from seeded permutations otherwise.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import factorise_columns, get_text_column
from babblelab.evaluation.scoring.alignment import IntArray, align_phones, expand_ranges
from babblelab.evaluation.scoring.dialect import Dialect, create_dialect
from babblelab.evaluation.scoring.scorer import (
    SENTENCE_COLUMNS,
    TONE_COLUMN,
    compute_phone_scores,
    compute_sentence_columns,
    split_into_blocks,
)
from babblelab.evaluation.scoring.spelling import UNINTELLIGIBLE
from babblelab.evaluation.scoring.syllables import create_transcriber
from babblelab.evaluation.scoring.tones import compute_tone_accuracy
from babblelab.evaluation.scoring.vocabulary import ScoringTarget, TargetVocabulary, parse_target
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language

# Takes the target index, the response index and a row of the same stratum for each pair; returns measures.
type PairScorer = Callable[[IntArray, IntArray, IntArray], pd.DataFrame]

MAX_PHONE_COMPARISONS = 8_000_000  # for one baseline; exceeded only if a single permutation needs more


class ItemInventory:
    """The distinct targets, responses and sets of alternatives of a report.

    Args:
        responses: The scored rows, with a RangeIndex.
        alternatives: For each closed-set task, the "|"-separated alternatives of its rows.

    Attributes:
        merges: The dialect merges with which the rows were scored.
        dialects: The dialect of each language. Phone codes are comparable only within one.
        targets: The distinct targets, followed by the alternatives that are never a target.
        response_texts: The text of each distinct response.
        response_phones, response_codes: The phones and the phone codes of each distinct response.
        alternative_sets: Each distinct set, as indices into `targets`. Set 0 is empty, for open-set tasks.
        language_indices, target_indices, response_indices, set_indices: Each row's index into those lists.
        is_closed_set: Whether each row belongs to a closed-set task.
    """

    def __init__(self, responses: pd.DataFrame, alternatives: Iterable[pd.Series]) -> None:
        self.merges = [merge for merge in responses["merges"].iloc[0].split("|") if merge]
        self.language_indices, tags = pd.factorize(responses["language"], sort=True)
        self.dialects = [create_dialect(self.merges, get_language(tag)) for tag in tags]
        self._vocabularies = {
            dialect.language.tag: TargetVocabulary(dialect.language.create_lexicon(), dialect)
            for dialect in self.dialects
        }
        self._transcribers = {
            tag: create_transcriber(vocabulary) for tag, vocabulary in self._vocabularies.items()
        }

        names = ("target_phones", "keywords", "target_words", "language")
        columns = [get_text_column(responses, name) for name in names]
        self.target_indices, first_rows = factorise_columns(responses["word"], *columns)
        rows = list(
            zip(*(column.iloc[first_rows] for column in (responses["target"], *columns)), strict=True)
        )
        self.targets = [self._build_target(tag, text, *cells) for text, *cells, tag in rows]
        # A speech recogniser's alternatives are in the form that `normalise_text` gives.
        self._target_indices_by_text = {
            (tag, get_language(tag).normalise_text(text)): index for index, (text, *_, tag) in enumerate(rows)
        }
        self._target_indices_by_text |= {
            (target.dialect.language.tag, target.source.written.text): index
            for index, target in enumerate(self.targets)
        }

        self.response_indices, first_rows = factorise_columns(
            responses["response_words"], responses["response_phones"], self.language_indices
        )
        self.response_texts: list[str] = responses["response_words"].iloc[first_rows].tolist()
        dialects = [self.dialects[index] for index in self.language_indices[first_rows].tolist()]
        self.response_phones = [
            dialect.inventory.parse_phones(text)
            for dialect, text in zip(dialects, responses["response_phones"].iloc[first_rows], strict=True)
        ]
        self.response_codes = list(map(Dialect.encode_phones, dialects, self.response_phones, strict=True))

        self.set_indices = np.zeros(len(responses), np.int64)
        self.is_closed_set = np.zeros(len(responses), bool)
        indices_by_set: dict[frozenset[int], int] = {frozenset(): 0}
        for column in alternatives:
            row_tags = responses.loc[column.index, "language"]
            cell_indices, first_rows = factorise_columns(column, row_tags)
            cell_sets = (
                frozenset(self._register_alternative(tag, label) for label in cell.split("|")) - {-1}
                for cell, tag in zip(column.iloc[first_rows], row_tags.iloc[first_rows], strict=True)
            )
            set_indices = [indices_by_set.setdefault(members, len(indices_by_set)) for members in cell_sets]
            self.set_indices[column.index] = np.array(set_indices)[cell_indices]
            self.is_closed_set[column.index] = True
        self.alternative_sets = [np.array(sorted(members), np.int64) for members in indices_by_set]
        self.target_codes = [target.phone_codes for target in self.targets]

    def compute_position_masks(
        self, target_indices: IntArray, set_indices: IntArray
    ) -> tuple[list[bytes], IntArray]:
        """Return the position masks of the distinct (target, set) pairs, and each pair's index into them."""
        mask_indices, first_rows = factorise_columns(target_indices, set_indices)
        return self._compute_masks(target_indices[first_rows], set_indices[first_rows]), mask_indices

    def compute_shared_position_masks(self) -> list[bytes]:
        """Compute for each target the mask of the positions that none of its sets of alternatives fixes."""
        has_alternatives = self.set_indices > 0
        shared_masks = [b"\1" * len(codes) for codes in self.target_codes]
        if has_alternatives.any():
            target_indices, set_indices = (
                self.target_indices[has_alternatives],
                self.set_indices[has_alternatives],
            )
            first_rows = factorise_columns(target_indices, set_indices)[1]
            masks = self._compute_masks(target_indices[first_rows], set_indices[first_rows])
            for index, mask in zip(target_indices[first_rows].tolist(), masks, strict=True):
                shared_masks[index] = bytes(map(min, mask, shared_masks[index], strict=True))
        return shared_masks

    def rescore_pairs(
        self,
        target_indices: IntArray,
        response_indices: IntArray,
        masks: Sequence[bytes],
        mask_indices: IntArray,
    ) -> pd.DataFrame:
        """Compute the scorer's columns for each pair, over the positions in `masks[mask_indices]`."""
        pair_indices, first_rows = factorise_columns(target_indices, response_indices, mask_indices)
        batch_scores = []
        for batch in split_into_blocks(self.targets, target_indices[first_rows]):
            rows = first_rows[batch]
            batch_masks = [masks[index] for index in mask_indices[rows].tolist()]
            batch_scores.append(
                self._rescore_batch(target_indices[rows], response_indices[rows], batch_masks)
            )
        return pd.concat(batch_scores).iloc[pair_indices].reset_index(drop=True)

    def _rescore_batch(
        self, target_indices: IntArray, response_indices: IntArray, masks: list[bytes]
    ) -> pd.DataFrame:
        alignment = align_phones(self.target_codes, self.response_codes, target_indices, response_indices)
        scores = compute_phone_scores(self.targets, alignment, np.frombuffer(b"".join(masks), bool))
        if not all(dialect.is_english for dialect in self.dialects):
            self._compare_stress_and_tones(scores, target_indices, response_indices)
        responses = np.array([self.response_texts[index] for index in response_indices.tolist()], object)
        scores[SENTENCE_COLUMNS] = compute_sentence_columns(
            self.targets, target_indices, responses, responses, scores["word_correct"].to_numpy() == 1
        )
        return scores

    def _compute_masks(self, target_indices: IntArray, set_indices: IntArray) -> list[bytes]:
        """Compute each pair's position mask. If the alternatives fix every position, all are scored."""
        phone_codes = [self.target_codes[index] for index in target_indices.tolist()]
        lengths = np.array(list(map(len, phone_codes)))
        position_pairs = np.repeat(np.arange(len(phone_codes)), lengths)
        members, starts, sizes = self.flatten_sets(set_indices)
        is_scored_position = (sizes == 0)[position_pairs]
        # The first few alternatives of a large set resolve most positions, so the batches double in size.
        compared_count = 0
        while True:
            has_fixed_position = np.bincount(position_pairs, ~is_scored_position) > 0
            pending_pairs = np.flatnonzero(has_fixed_position & (sizes > compared_count))
            if not len(pending_pairs):
                break
            batch_size = compared_count + 1
            counts = np.minimum(sizes[pending_pairs] - compared_count, batch_size)
            pending_indices, member_indices = expand_ranges(starts[pending_pairs] + compared_count, counts)
            alignment = align_phones(
                phone_codes, self.target_codes, pending_pairs[pending_indices], members[member_indices]
            )
            is_scored_position[alignment.slot_indices[~alignment.is_correct]] = True
            compared_count += batch_size
        is_fully_fixed = np.bincount(position_pairs, is_scored_position) == 0
        flat_mask = (is_scored_position | is_fully_fixed[position_pairs]).tobytes()
        ends = np.cumsum(lengths).tolist()
        return [flat_mask[end - len(codes) : end] for end, codes in zip(ends, phone_codes, strict=True)]

    def flatten_sets(self, set_indices: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return the members of all sets in one array, and the start and size of each of `set_indices`."""
        sizes = np.array(list(map(len, self.alternative_sets)))
        starts = np.cumsum(sizes) - sizes
        return np.concatenate(self.alternative_sets), starts[set_indices], sizes[set_indices]

    def _compare_stress_and_tones(
        self, scores: pd.DataFrame, target_indices: IntArray, response_indices: IntArray
    ) -> None:
        """Add the tone scores, and make a word incorrect where more than its segments distinguishes it."""
        is_correct, tone_accuracies = scores["word_correct"].to_numpy(copy=True), np.full(len(scores), np.nan)
        for row, (target_index, index) in enumerate(zip(target_indices, response_indices, strict=True)):
            target, phones = self.targets[target_index], self.response_phones[index]
            if is_correct[row] and not target.dialect.is_english:
                is_correct[row] = not self._transcribers[target.dialect.language.tag].are_distinct(
                    target.text, " ".join(target.phones), self.response_texts[index], " ".join(phones)
                )
            if target.dialect.inventory.tones:
                tone_accuracies[row] = compute_tone_accuracy(target.phones, phones)
        scores["word_correct"], scores[TONE_COLUMN] = is_correct, tone_accuracies

    def _build_target(
        self, tag: str, text: str, phones: str = "", keywords: str = "", reading: str = ""
    ) -> ScoringTarget:
        vocabulary = self._vocabularies[tag]
        return vocabulary.build_target(
            parse_target(text, phones, keywords, vocabulary.dialect.language), reading
        )

    def _register_alternative(self, tag: str, label: str) -> int:
        """Return the index of `label` in `targets`, appending it if new; -1 if it is not a word, like "?"."""
        indices = self._target_indices_by_text
        if (tag, label) not in indices:
            text = self._vocabularies[tag].dialect.language.parse_text(label).text
            if (tag, text) not in indices:
                indices[tag, text] = -1 if text == UNINTELLIGIBLE else self._append_foil(tag, label)
            indices[tag, label] = indices[tag, text]
        return indices[tag, label]

    def _append_foil(self, tag: str, label: str) -> int:
        try:
            self.targets.append(self._build_target(tag, label))
        except InputError:
            return -1
        return len(self.targets) - 1


def compute_permutation_baseline(
    inventory: ItemInventory, rows: IntArray, group_indices: IntArray, scorer: PairScorer
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compute the chance level of each measure for each of `rows`.

    Args:
        inventory: The report's items.
        rows: The indices of the rows to permute.
        group_indices: For each of `rows`, the index of its listener kind, task and condition.
        scorer: Computes the measures of the permuted pairs.

    Returns:
        The mean of each row's response over permuted targets, and the mean of each row's target over
        permuted responses. Both are NaN where a stratum has only one target.
    """
    observed_pairs = pd.DataFrame(
        {
            "group": group_indices,
            "target": inventory.target_indices[rows],
            "response": inventory.response_indices[rows],
        }
    )
    observed_pairs["stratum"], first_rows = factorise_columns(
        group_indices, inventory.set_indices[rows], inventory.language_indices[rows]
    )
    stratum_rows = rows[first_rows]
    substitutes = _list_substitute_targets(
        inventory, observed_pairs, group_indices[first_rows], inventory.set_indices[stratum_rows]
    )
    has_substitutes = observed_pairs["stratum"].isin(substitutes["stratum"])
    null_pairs = pd.concat(
        [
            substitutes.merge(_count_by_stratum(observed_pairs[has_substitutes], "response")),
            *_generate_permuted_pairs(inventory, observed_pairs[~has_substitutes]),
        ],
        ignore_index=True,
    )
    if null_pairs.empty:
        return pd.DataFrame(index=observed_pairs.index), pd.DataFrame(index=observed_pairs.index)
    strata, targets, responses, weights = (
        null_pairs[name].to_numpy() for name in ("stratum", "target", "response", "weight")
    )
    null_scores = scorer(targets, responses, stratum_rows[strata]).dropna(axis=1, how="all")

    def compute_means(key: str) -> pd.DataFrame:
        """Average `null_scores` by stratum and `key`, and look up the mean of each observed pair."""
        key_indices = factorise_columns(
            np.append(strata, observed_pairs["stratum"]), np.append(null_pairs[key], observed_pairs[key])
        )[0]
        null_keys, observed_keys = np.split(key_indices, [len(null_pairs)])
        key_count = key_indices.max() + 1
        columns = {}
        for name, values in null_scores.items():
            total_weights = np.bincount(null_keys, weights * values.notna(), key_count)
            totals = np.bincount(null_keys, weights * values.fillna(0.0), key_count)
            means = totals / np.where(total_weights, total_weights, np.nan)
            columns[name] = means.astype(np.float32)[observed_keys]
        return pd.DataFrame(columns, copy=False)

    response_means = compute_means("response")
    return response_means, compute_means("target").mask(has_substitutes, response_means, axis=0)


def _count_by_stratum(pairs: pd.DataFrame, key: str) -> pd.DataFrame:
    return pairs.groupby(["stratum", key]).size().reset_index(name="weight")


def _list_substitute_targets(
    inventory: ItemInventory, pairs: pd.DataFrame, stratum_groups: IntArray, stratum_sets: IntArray
) -> pd.DataFrame:
    """List the targets to draw from in strata that are too small to permute, as with random foils.

    They are the alternatives that are targets somewhere in the group. If fewer than two are, all the
    alternatives are used.
    """
    target_words = pd.factorize(np.array([target.text for target in inventory.targets], object))[0]
    members, starts, sizes = inventory.flatten_sets(stratum_sets)
    strata, member_indices = expand_ranges(starts, sizes)
    alternatives = members[member_indices]
    observed_words = target_words[pairs["target"]]
    is_target = np.isin(
        stratum_groups[strata] * len(target_words) + target_words[alternatives],
        pairs["group"] * len(target_words) + observed_words,
    )
    possible_counts = np.bincount(strata, is_target, len(stratum_sets))
    observed_counts = pd.Series(observed_words).groupby(pairs["stratum"]).nunique().to_numpy()
    is_substitute = np.where(
        possible_counts[strata] < 2,
        sizes[strata] > 1,
        is_target & (observed_counts < possible_counts)[strata],
    )
    return pd.DataFrame({"stratum": strata[is_substitute], "target": alternatives[is_substitute]})


def _generate_permuted_pairs(inventory: ItemInventory, pairs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield frames of weighted (target, response) pairs from the same stratum."""
    pairs = pairs[pairs.groupby("stratum")["target"].transform("nunique") > 1]
    target_counts, response_counts = _count_by_stratum(pairs, "target"), _count_by_stratum(pairs, "response")
    mean_phone_count = float(np.mean(list(map(len, inventory.target_codes))))
    max_pair_count = int(MAX_PHONE_COMPARISONS / max(mean_phone_count, 4) ** 2)
    exact_pair_count = np.bincount(target_counts["stratum"]) @ np.bincount(response_counts["stratum"])
    if exact_pair_count <= max(max_pair_count, len(pairs)):
        all_pairs = target_counts.merge(response_counts, on="stratum")
        weights = all_pairs["weight_x"] * all_pairs["weight_y"]
        yield all_pairs[["stratum", "target", "response"]].assign(weight=weights)
        return

    # Sorting by text makes the result independent of the order of the table's rows.
    texts = {"target": [target.text for target in inventory.targets], "response": inventory.response_texts}
    ranks = [np.argsort(np.argsort(np.array(texts[key], object)))[pairs[key]] for key in texts]
    pairs = pairs.iloc[np.lexsort((*ranks, pairs["stratum"], pairs["group"]))]
    stratum_ranks = factorise_columns(pairs["stratum"])[0]
    rng = np.random.default_rng(0)
    for _ in range(max(max_pair_count // len(pairs), 1)):
        permutation = np.lexsort((rng.random(len(pairs)), stratum_ranks))
        yield pairs[["stratum", "response"]].assign(target=pairs["target"].to_numpy()[permutation], weight=1)
