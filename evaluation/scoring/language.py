"""The language of each row of a table, and the check that targets without one are English."""

import logging
from collections.abc import Iterable
from contextlib import suppress

import pandas as pd

from babblelab.evaluation.columns import get_text_column, map_distinct
from babblelab.evaluation.scoring.vocabulary import TargetVocabulary
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.english.variants import CONTRACTIONS_BY_LETTERS, compute_spelling_key
from babblelab.stimuli.lexicon import load_dictionary

QUALITY_COLUMN = "phoneme_scoring"  # only in a table that has a language other than English
FULL, BEST_EFFORT = "full", "best-effort"  # its values
MIN_UNKNOWN_FRACTION = 0.1  # of the distinct words; with fewer outside CMUdict, the targets are English
MIN_FOREIGN_TARGETS = 2  # a single one may be a name or a typing error
MIN_WORD_COUNT = 500  # in the frequency list's corpus, which has stray foreign words below this count
MAX_LISTED_TARGETS = 3
MIN_ENGLISH_WORDS = 5  # fewer may be words of both languages

logger = logging.getLogger(__name__)


def resolve_languages(table: pd.DataFrame, language: str | None, source: str) -> pd.Series:
    """Return the tag of `language`, or else of each row's `language` cell, or "" where neither is given.

    Raises:
        InputError: A language is unknown.
    """
    if language:
        return pd.Series(get_language(language).tag, table.index, dtype=object)
    cells = get_text_column(table, "language").fillna("")

    def resolve_tag(cell: str) -> str:
        try:
            return cell and get_language(cell).tag
        except InputError as error:
            raise InputError(
                f"{source}, row {(cells == cell).idxmax()}: {error} If this column does not give the "
                "language of the targets, pass --language."
            ) from error

    return map_distinct(cells, resolve_tag)


def get_scored_languages(table: pd.DataFrame, source: str) -> pd.Series:
    """Return the tag in which each row of a scored table was scored. Only `QUALITY_COLUMN` shows another."""
    language = None if QUALITY_COLUMN in table else DEFAULT_LANGUAGE
    return resolve_languages(table, language, source).replace("", DEFAULT_LANGUAGE)


def add_language_columns(table: pd.DataFrame, tags: pd.Series) -> pd.DataFrame:
    """Record each row's language and the quality of its phones. A column that disagrees is renamed."""
    cells = get_text_column(table, "language").fillna("")
    is_consistent = False
    with suppress(InputError):  # the column may have another meaning, which --language overrides
        is_consistent = ((cells == "") | (resolve_languages(table, None, "") == tags)).all()
    if not is_consistent:
        table = table.rename(columns={"language": "original_language"})
    qualities = map_distinct(tags, lambda tag: BEST_EFFORT if get_language(tag).is_best_effort else FULL)
    return table.assign(
        language=cells.where(is_consistent & (cells != ""), tags), **{QUALITY_COLUMN: qualities}
    )


def check_targets_are_english(
    texts: pd.Series, is_declared: Iterable[bool], vocabulary: TargetVocabulary, source: str
) -> None:
    """Raise `InputError` if most targets have no phones and do not look English.

    A target is foreign if more than a third of its words are rare or absent in English. CMUdict
    alone cannot decide that, because it lists many foreign words as surnames (Haus, Wasser).

    Args:
        texts: The default reading of each distinct target, indexed by its first row.
        is_declared: Whether each target is declared to be English.
        vocabulary: The table's targets, with any phones that the table gives.
        source: The table's name in the error message.
    """
    rows = {
        text: row_number
        for (row_number, text), is_english in zip(texts.items(), is_declared, strict=True)
        if not (is_english or vocabulary.pronunciations.get(text))
    }
    words = {word for text in rows for word in text.split()}
    unknown_words = {word for word in words if _is_unknown(word, vocabulary)}
    if len(unknown_words) <= MIN_UNKNOWN_FRACTION * len(words):
        return
    foreign_words = unknown_words | _find_rare_words(word for word in words if word in load_dictionary())
    foreign_rows = {
        text: row_number
        for text, row_number in rows.items()
        if 3 * sum(word in foreign_words for word in text.split()) > len(text.split())
        and not (" " in text and vocabulary.has_phones(text))
    }
    if len(foreign_rows) >= MIN_FOREIGN_TARGETS and 2 * len(foreign_rows) > texts.nunique():
        examples = [f"{text[:40]!r} (row {row})" for text, row in foreign_rows.items()][:MAX_LISTED_TARGETS]
        raise InputError(
            f"{source}: most targets are not English words and have no phones, such as "
            f"{', '.join(examples)}. "
            "Give their language with --language or a `language` column, such as de, es, fr or zh. For "
            "English non-words, give en, or their ARPAbet in `target_phones`."
        )


def warn_if_targets_are_english(texts: Iterable[str], language_name: str, source: str) -> None:
    """Warn if `texts` are all common English, since the `language` column may then describe the listeners."""
    words = {word for text in texts for word in text.split()}
    if len(words) < MIN_ENGLISH_WORDS or not all(map(str.isascii, words)):
        return
    if words <= load_dictionary().keys() and not _find_rare_words(words):
        logger.warning(
            f"{source}: the column `language` gives {language_name} for targets that are all English words. "
            "If it does not give the language of the targets, pass --language en."
        )


def _is_unknown(word: str, vocabulary: TargetVocabulary) -> bool:
    key = compute_spelling_key(word)
    return not (key in load_dictionary() or key in CONTRACTIONS_BY_LETTERS or vocabulary.has_phones(word))


def _find_rare_words(words: Iterable[str]) -> set[str]:
    from spellchecker import SpellChecker

    counts = SpellChecker(language="en")
    return {word for word in words if max(counts[word], counts[compute_spelling_key(word)]) < MIN_WORD_COUNT}
