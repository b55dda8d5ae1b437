"""Scoring of one response while its listener waits, from the same steps as the scorer of tables.

It does not import pandas. In English it does not load eSpeak either, so it gives no credit for a non-word
that merely sounds like the target, unless that is a listed misspelling.
"""

import threading
from functools import cache, lru_cache
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from babblelab.evaluation.scoring.dialect import Dialect
from babblelab.evaluation.scoring.spelling import SpellingCorrector, read_misspellings
from babblelab.evaluation.scoring.syllables import create_transcriber
from babblelab.evaluation.scoring.transcription import count_keywords, join_transcriptions
from babblelab.evaluation.scoring.vocabulary import TargetVocabulary, parse_target
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.lexicon import Lexicon, load_dictionary
from babblelab.stimuli.phones import Pronunciation

_load_misspellings = cache(read_misspellings)
_LOAD_LOCK = threading.Lock()  # without it, each of a worker's threads would load its own dictionary at first


class WordCounts(NamedTuple):
    """The scores of one response. `keyword_count` is 0 if the target has no keywords."""

    is_correct: bool
    words_correct: int
    word_count: int
    keywords_correct: int
    keyword_count: int


class _DictionaryLexicon(Lexicon):
    """CMUdict alone, in which any other word has no phones."""

    def pronounce(self, word: str, *, spell_out: bool = False) -> Pronunciation:
        return super().pronounce(word, spell_out=spell_out) if word in self else Pronunciation((), "guessed")


@lru_cache(maxsize=4096)
def count_correct_words(
    target_text: str, phones: str, keywords: str, response_text: str, language: str = DEFAULT_LANGUAGE
) -> WordCounts:
    """Score a response against the cells `target`, `target_phones`, `keywords` and `language` of its row.

    Raises:
        InputError: The language is unknown, or the target has no words or lacks one of the keywords.
    """
    dialect = Dialect(language=get_language(language))
    if dialect.is_english:
        with _LOAD_LOCK:
            load_dictionary()
    lexicon = _DictionaryLexicon() if dialect.is_english else dialect.language.create_lexicon()
    source = parse_target(target_text, phones, keywords, dialect.language)
    vocabulary = TargetVocabulary(lexicon, dialect)
    vocabulary.add_target(source)
    misspellings = _load_misspellings() if dialect.is_english else {}
    corrector = SpellingCorrector(lexicon, vocabulary.pronunciations, misspellings, {}, dialect.language)
    response = dialect.language.parse_text(response_text)
    words = corrector.correct_response(response.text)
    target_reading, reading = vocabulary.matcher.select_readings(
        source.written, corrector.correct_readings(response, words)
    )
    target, transcriber = vocabulary.build_target(source, target_reading), create_transcriber(vocabulary)
    transcriptions = list(map(transcriber.transcribe_word, corrector.look_up_reading(words, reading)))
    resolved_response = join_transcriptions(transcriber.resolve_homophones(target, transcriptions))
    target_words = target.text.split()
    is_correct = resolved_response.spelling == target.text or (
        target.phone_codes in resolved_response.code_variants
        and all(word.code_variants[0] for word in transcriptions)
        and (not dialect.is_english or bool(source.phones) or all(word in lexicon for word in target_words))
        and not transcriber.are_distinct(
            target.text, " ".join(target.phones), reading, resolved_response.phone_texts[0]
        )
    )
    response_words = target_words if is_correct else resolved_response.spelling.split()
    word_counts = LCSseq.similarity(target_words, response_words), len(target_words)
    return WordCounts(
        is_correct,
        *(word_counts if target.is_sentence else (int(is_correct), 1)),
        len(target.keywords) if is_correct else count_keywords(target.keywords, response_words),
        len(target.keywords),
    )
