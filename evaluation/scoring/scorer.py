"""Word, syllable-part, phoneme and sentence scores for pairs of a target and a response.

Targets and responses are stored once and referred to by index, so that each distinct pair is scored once.
The report's permutation baselines reuse the public functions of this module.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz.distance import Indel, LCSseq, Levenshtein

from babblelab.evaluation.scoring.alignment import (
    MAX_UNSPLIT_PHONES,
    IntArray,
    PhoneAlignment,
    align_phones,
    expand_ranges,
)
from babblelab.evaluation.scoring.spelling import CorrectedWord
from babblelab.evaluation.scoring.syllables import create_transcriber, respell_pinyin
from babblelab.evaluation.scoring.tones import compute_tone_accuracy
from babblelab.evaluation.scoring.transcription import (
    PhoneticTranscription,
    count_keywords,
    join_transcriptions,
)
from babblelab.evaluation.scoring.vocabulary import (
    SYLLABLE_PARTS,
    ScoringTarget,
    TargetVocabulary,
    is_syllabic,
)

WORD_COUNT_COLUMNS = ["words_in_target", "words_correct", "wer", "cer"]
KEYWORD_COLUMNS = ["keywords_in_target", "keywords_correct"]
SENTENCE_COLUMNS = [*WORD_COUNT_COLUMNS, *KEYWORD_COLUMNS]
TONE_COLUMN = "tone_accuracy"
MAX_BLOCK_PHONES = 1_000_000  # target phones that are aligned in one call, which bounds memory


class ResponseScorer:
    """Scores any pairing of a table's distinct targets with its distinct corrected responses."""

    def __init__(
        self,
        targets: Sequence[ScoringTarget],
        responses: Sequence[Sequence[CorrectedWord]],
        vocabulary: TargetVocabulary,
    ) -> None:
        self._targets, self._responses = targets, responses
        self._transcriber, self._dialect = create_transcriber(vocabulary), vocabulary.dialect
        transcribe_word = cache(self._transcriber.transcribe_word)
        self._response_words = [tuple(map(transcribe_word, words)) for words in responses]
        self._corrected_texts = np.array(
            [" ".join([word.spelling for word in words]) for words in self._response_words], object
        )
        # A word in another script contributes no phones, but still makes the response incorrect.
        self._has_unpronounceable_word = np.array(
            [not all(word.code_variants[0] for word in words) for words in self._response_words]
        )
        texts = [*(target.text for target in targets), *self._corrected_texts]
        spelling_ids, _ = pd.factorize(np.array(texts, object))
        is_ascii = np.array(list(map(str.isascii, texts)))
        self._is_ascii_target, self._is_ascii_response = np.split(is_ascii, [len(targets)])
        self._target_spelling_ids, self._response_spelling_ids = np.split(spelling_ids, [len(targets)])

    def score_pairs(
        self, target_indices: IntArray, response_indices: IntArray, is_foil: NDArray[np.bool_]
    ) -> pd.DataFrame:
        """Return the score columns, with one row per pair of indices. A foil is one of a row's choices."""
        block_scores = [
            self._score_block(target_indices[block], response_indices[block], is_foil[block])
            for block in split_into_blocks(self._targets, target_indices)
        ]
        return pd.concat(block_scores, ignore_index=True)

    def _score_block(
        self, target_indices: IntArray, response_indices: IntArray, is_foil: NDArray[np.bool_]
    ) -> pd.DataFrame:
        has_target_spelling: NDArray[np.bool_] = (
            self._target_spelling_ids[target_indices] == self._response_spelling_ids[response_indices]
        )
        # A response is transcribed once, or once per target if its pronunciation depends on the target.
        # The context is 1 + the target's index in that case, and 0 otherwise.
        is_sentence = np.array([target.is_sentence for target in self._targets])[target_indices]
        has_tones = bool(self._dialect.inventory.tones)
        contexts = np.where(has_target_spelling | is_sentence | has_tones, target_indices + 1, 0)
        keys, transcription_indices = np.unique(
            contexts * len(self._responses) + response_indices, return_inverse=True
        )
        transcriptions = []
        for key in keys.tolist():
            context, response_index = divmod(key, len(self._responses))
            transcriptions.append(
                self._transcribe_for_target(context - 1, response_index)
                if context
                else join_transcriptions(self._response_words[response_index])
            )

        code_variants = [transcription.code_variants for transcription in transcriptions]
        variant_indices, alignment, pair_indices = _select_best_variants(
            self._targets, code_variants, target_indices, transcription_indices
        )
        scores = compute_phone_scores(self._targets, alignment).iloc[pair_indices].reset_index(drop=True)
        all_phone_texts = [text for transcription in transcriptions for text in transcription.phone_texts]
        scores.insert(0, "response_phones", np.array(all_phone_texts, object)[variant_indices])
        scores.insert(0, "response_words", self._corrected_texts[response_indices])
        is_incorrect = self._has_unpronounceable_word[response_indices] & ~has_target_spelling
        scores.loc[is_incorrect, "word_correct"] = 0.0
        texts, phone_texts = self._corrected_texts[response_indices], scores["response_phones"].to_numpy()
        may_be_distinct = scores["word_correct"].to_numpy() == 1
        if self._dialect.is_english:
            may_be_distinct &= ~(
                self._is_ascii_target[target_indices] & self._is_ascii_response[response_indices]
            )
        for row in np.flatnonzero(may_be_distinct).tolist():
            target = self._targets[target_indices[row]]
            is_incorrect[row] = self._transcriber.are_distinct(
                target.text, " ".join(target.phones), texts[row], phone_texts[row]
            )
        if not self._dialect.is_english:  # a test may contrast words that the lexicon takes for homophones
            is_incorrect |= is_foil & ~has_target_spelling
        scores.loc[is_incorrect, "word_correct"] = 0.0
        resolved_texts = np.array([transcription.spelling for transcription in transcriptions], object)
        resolved_texts = resolved_texts[transcription_indices]
        if self._dialect.inventory.tones:
            scores[TONE_COLUMN] = [
                compute_tone_accuracy(self._targets[index].phones, tuple(phones.split()))
                for index, phones in zip(target_indices.tolist(), phone_texts, strict=True)
            ]
            texts = np.array(list(map(respell_pinyin, texts, resolved_texts, strict=True)), object)
            scores["response_words"] = texts
        scores[SENTENCE_COLUMNS] = compute_sentence_columns(
            self._targets, target_indices, texts, resolved_texts, scores["word_correct"].to_numpy() == 1
        )
        return scores

    def _transcribe_for_target(self, target_index: int, response_index: int) -> PhoneticTranscription:
        """Transcribe a response, with the target's spelling and phones for the words that they share."""
        target = self._targets[target_index]
        if self._corrected_texts[response_index] != target.text:
            words = self._transcriber.resolve_homophones(target, self._response_words[response_index])
            if len(target.phone_codes) > MAX_UNSPLIT_PHONES:
                words = _select_pronunciations(words, target.phone_codes)
            transcription = join_transcriptions(words)
            if transcription.spelling != target.text or self._dialect.inventory.tones:
                return transcription
        return self._transcriber.build_transcription(target.text, [target.phones])


def _select_pronunciations(
    words: Sequence[PhoneticTranscription], target_codes: bytes
) -> list[PhoneticTranscription]:
    """Keep one pronunciation of each word in turn: the one that brings the response closest to the target."""
    codes = [word.code_variants[0] for word in words]
    selected_words = list(words)
    for index, word in enumerate(words):
        if len(word.code_variants) > 1:
            prefix, suffix = b"".join(codes[:index]), b"".join(codes[index + 1 :])
            distances = [
                Indel.distance(target_codes, prefix + variant + suffix) for variant in word.code_variants
            ]
            best = distances.index(min(distances))
            codes[index] = word.code_variants[best]
            selected_words[index] = PhoneticTranscription(
                word.spelling, (codes[index],), (word.phone_texts[best],)
            )
    return selected_words


def _select_best_variants(
    targets: Sequence[ScoringTarget],
    response_variants: Sequence[tuple[bytes, ...]],
    target_indices: IntArray,
    response_indices: IntArray,
) -> tuple[IntArray, PhoneAlignment, IntArray]:
    """Align every pronunciation of each response, and select the one with the most correct slots.

    Returns:
        Each selected pronunciation's index in the flattened `response_variants`, the alignment of all
        pronunciations, and each selected pronunciation's pair index in that alignment.
    """
    variant_counts = np.fromiter(map(len, response_variants), np.int64, len(response_variants))
    variant_starts = np.cumsum(variant_counts) - variant_counts
    candidate_counts = variant_counts[response_indices]
    pair_indices, variant_indices = expand_ranges(variant_starts[response_indices], candidate_counts)
    alignment = align_phones(
        [target.phone_codes for target in targets],
        list(chain.from_iterable(response_variants)),
        target_indices[pair_indices],
        variant_indices,
    )
    correct_counts = np.bincount(alignment.pair_indices, alignment.is_correct, len(pair_indices))
    ranking = np.lexsort((-alignment.pair_scores, -correct_counts, pair_indices))
    best_candidates = ranking[np.cumsum(candidate_counts) - candidate_counts]
    return variant_indices[best_candidates], alignment, best_candidates


def split_into_blocks(targets: Sequence[ScoringTarget], target_indices: IntArray) -> list[IntArray]:
    """Split the positions in `target_indices` into consecutive blocks of about `MAX_BLOCK_PHONES` phones."""
    phone_totals = np.cumsum(np.array([len(target.phone_codes) for target in targets])[target_indices])
    boundaries = np.flatnonzero(np.diff(phone_totals // MAX_BLOCK_PHONES)) + 1
    return np.split(np.arange(len(target_indices)), boundaries)


def compute_phone_scores(
    targets: Sequence[ScoringTarget], alignment: PhoneAlignment, slot_mask: NDArray[np.bool_] | None = None
) -> pd.DataFrame:
    """Return the word, onset, vowel, coda and phoneme scores of each aligned pair.

    If `slot_mask` is given, only its slots count towards phoneme accuracy and the syllable parts.
    """
    pair_count, column_count = len(alignment.pair_scores), len(SYLLABLE_PARTS) + 1
    part_codes = np.frombuffer(b"".join(target.part_codes for target in targets), np.uint8)[
        alignment.slot_indices
    ]
    bins = alignment.pair_indices * column_count + part_codes

    def count_by_part(mask: NDArray[np.bool_] | None) -> np.ndarray:
        return np.bincount(bins, mask, pair_count * column_count).reshape(pair_count, column_count)

    is_error = ~alignment.is_correct
    slot_counts = count_by_part(slot_mask)
    error_counts = count_by_part(is_error if slot_mask is None else is_error & slot_mask)
    scores = {"word_correct": (np.bincount(alignment.pair_indices, is_error, pair_count) == 0).astype(float)}
    for code, part in enumerate(SYLLABLE_PARTS, 1):
        scores[f"{part}_correct"] = np.where(slot_counts[:, code] > 0, error_counts[:, code] == 0, np.nan)
    slot_totals = slot_counts.sum(axis=1)
    correct_totals = slot_totals - error_counts.sum(axis=1)
    scores["phoneme_accuracy"] = correct_totals / np.where(slot_totals, slot_totals, np.nan)
    return pd.DataFrame(scores)


def compute_sentence_columns(
    targets: Sequence[ScoringTarget],
    target_indices: IntArray,
    responses: NDArray[np.object_],
    resolved_responses: NDArray[np.object_],
    is_correct: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """Compute `SENTENCE_COLUMNS` for each pair. A single word has only those of its keywords.

    In a language other than English, it also has `cer`. In Mandarin, that counts a syllable as a character.

    Args:
        targets: The distinct targets.
        target_indices: Each pair's index into `targets`.
        responses: Each pair's response text, which determines the error rates.
        resolved_responses: `responses` with homophones replaced by the target's words, which determines the
            counts of correct words and keywords.
        is_correct: Each pair's `word_correct`. A response that sounds like the whole target has every word.
    """
    values = np.full((len(target_indices), len(SENTENCE_COLUMNS)), np.nan)
    cer_index = SENTENCE_COLUMNS.index("cer")
    has_scores = np.array(
        [target.is_sentence or bool(target.keywords) or not target.dialect.is_english for target in targets]
    )
    for row in np.flatnonzero(has_scores[target_indices]).tolist():
        target = targets[target_indices[row]]
        resolved_words = (target.text if is_correct[row] else resolved_responses[row]).split()
        if target.is_sentence:
            target_words = target.text.split()
            values[row, :cer_index] = (
                len(target_words),
                LCSseq.similarity(target_words, resolved_words),
                Levenshtein.distance(target_words, responses[row].split()) / len(target_words),
            )
        if target.is_sentence or not target.dialect.is_english:
            texts = (target.text, responses[row])
            is_unspaced = is_syllabic(target.text, target.dialect.language)
            expected, typed = (text.split() for text in texts) if is_unspaced else texts
            values[row, cer_index] = Levenshtein.distance(expected, typed) / len(expected)
        if keywords := target.keywords:
            correct_count = len(keywords) if is_correct[row] else count_keywords(keywords, resolved_words)
            values[row, len(WORD_COUNT_COLUMNS) :] = len(keywords), correct_count
    return values
