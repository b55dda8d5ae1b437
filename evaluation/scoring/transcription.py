"""The words of a response as phones, and their matching with the target's words, without pandas."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from babblelab.evaluation.scoring.spelling import CorrectedWord
from babblelab.evaluation.scoring.vocabulary import ScoringTarget, TargetVocabulary
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.english.variants import has_accent_mismatch
from babblelab.stimuli.phones import Phones

MAX_RESPONSE_VARIANTS = 16  # pronunciations that are tried for a response of several words


class PhoneticTranscription(NamedTuple):
    """A word or a whole response, with each of its pronunciations as phone codes and as text."""

    spelling: str
    code_variants: tuple[bytes, ...]
    phone_texts: tuple[str, ...]


class WordTranscriber:
    """Transcribes words in one dialect, and finds the homophones of the words of `vocabulary`."""

    def __init__(self, vocabulary: TargetVocabulary) -> None:
        self._vocabulary, self._dialect = vocabulary, vocabulary.dialect
        self._get_sentence_words = cache(self._index_sentence_words)
        self._get_target_word = cache(self._transcribe_target_word)

    def build_transcription(self, spelling: str, variants: Sequence[Phones]) -> PhoneticTranscription:
        """Transcribe the pronunciations of a word or phrase, without those that the dialect merges."""
        format_phones = self._dialect.inventory.format_phones
        texts_by_codes = {self._dialect.encode_phones(phones): format_phones(phones) for phones in variants}
        return PhoneticTranscription(spelling, tuple(texts_by_codes), tuple(texts_by_codes.values()))

    def transcribe_word(self, word: CorrectedWord) -> PhoneticTranscription:
        """Transcribe a word of a response."""
        return self.build_transcription(word.spelling, word.variants)

    def resolve_homophones(
        self, target: ScoringTarget, words: Sequence[PhoneticTranscription]
    ) -> list[PhoneticTranscription]:
        """Return `words`, each replaced by any word of `target` with the same spelling or phones."""
        find_word = self._get_sentence_words(target.text).get
        resolved_words = [
            find_word(word.spelling) or next(filter(None, map(find_word, word.code_variants)), word)
            for word in words
        ]
        is_ascii = target.text.isascii() and "".join([word.spelling for word in words]).isascii()
        if is_ascii and self._dialect.is_english:
            return resolved_words
        return [
            word
            if self.are_distinct(match.spelling, match.phone_texts[0], word.spelling, word.phone_texts[0])
            else match
            for word, match in zip(words, resolved_words, strict=True)
        ]

    def are_distinct(
        self, target_text: str, target_phones: str, response_text: str, response_phones: str
    ) -> bool:
        """Check whether a target and a response that have the same segments are not homophones."""
        if self._dialect.is_english:  # its lexicon ignores accents, as in schön and schon
            return has_accent_mismatch(target_text, response_text)
        return target_text != response_text and (
            self._dialect.language.is_best_effort
            or self._dialect.has_stress_mismatch(tuple(target_phones.split()), tuple(response_phones.split()))
        )

    def _transcribe_target_word(self, spelling: str) -> PhoneticTranscription:
        return self.build_transcription(spelling, [self._vocabulary.get_target_phones(spelling)])

    def _index_sentence_words(self, target_text: str) -> dict[str | bytes, PhoneticTranscription]:
        """Return the words of a target sentence, keyed both by spelling and by any phone codes."""
        words: dict[str | bytes, PhoneticTranscription] = {}
        for spelling in target_text.split():
            try:
                word = self._get_target_word(spelling)
            except InputError:  # the table gives phones only for the whole sentence
                continue
            words[spelling] = words[word.code_variants[0] or spelling] = word
        return words


def join_transcriptions(words: Sequence[PhoneticTranscription]) -> PhoneticTranscription:
    """Join words into a phrase, which has up to `MAX_RESPONSE_VARIANTS` pronunciations."""
    if len(words) == 1:
        return words[0]
    spellings, code_variants, phone_texts = zip(*words, strict=True) if words else ((), (), ())
    code_sequences = islice(product(*code_variants), MAX_RESPONSE_VARIANTS)
    text_sequences = islice(product(*phone_texts), MAX_RESPONSE_VARIANTS)
    return PhoneticTranscription(
        " ".join(spellings),
        tuple(map(b"".join, code_sequences)),
        tuple(" ".join(filter(None, sequence)) for sequence in text_sequences),
    )


def count_keywords(keywords: Sequence[str], response_words: Sequence[str]) -> int:
    """Count the keywords that are in the response, in any order. Each response word counts once."""
    unused_words = Counter(response_words)
    correct_count = 0
    for keyword in keywords:
        keyword_words = Counter(keyword.split())
        if all(unused_words[word] >= count for word, count in keyword_words.items()):
            unused_words.subtract(keyword_words)
            correct_count += 1
    return correct_count
