"""Users' word lists and lexicon files in any language. `stimuli.lexicon` defines their layout.

A file with a header may have a `language` column. Elsewhere, a row is in the language of the command.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.base import IpaLexicon
from babblelab.stimuli.languages.protocol import Language, PronunciationLexicon
from babblelab.stimuli.lexicon import Lexicon, WordListRow, read_entries, read_lexicon_rows, read_plain_lines
from babblelab.stimuli.phones import Phones

type LexiconSource = PronunciationLexicon | Path | str | None

BRACKETED_ENTRY = re.compile(r"(.+?)[\s,;]+([/[].+[/\]])")
UNBRACKETED_ENTRY = re.compile(r"([^\s,;]+)[\s,;]+(.*[^.?!])")
IPA_ONLY_LETTER = re.compile("[\u0250-\u02bb\u02d0\u02e5-\u02e9ŋ]")


def read_words(path: Path | str, language: Language | str | None = None) -> list[tuple[str, Phones | None]]:
    """Read a word list.

    Args:
        path: A text file, a workbook or a JSON file.
        language: The language of its words. The default is English.

    Returns:
        Each distinct normalised word or sentence in the file's order, with its phones if the file gives them.

    Raises:
        InputError: The file has no words, a row is not a word, a word with valid phones or a sentence, or a
            row is in another language.
    """
    normalise_text = get_language(language).normalise_text
    entries = read_typed_words(path, language)
    return list(dict.fromkeys((normalise_text(word), phones) for word, phones in entries))


def read_typed_words(
    path: Path | str, language: Language | str | None = None
) -> list[tuple[str, Phones | None]]:
    """Read a word list like `read_words`, but keep each spelling as it was typed."""
    language = get_language(language)
    words: dict[tuple[str, Phones | None], None] = {}
    rows = _read_transcribed_lines(Path(path), language) or list(read_entries(Path(path)))
    for row, row_language, phones in _parse_rows(path, rows, language):
        if row_language.code != language.code:
            raise InputError(
                f"{path}, row {row.number}: {row.word!r} is in {row_language.name}, but only {language.name} "
                "can be used here."
            )
        words[row.word.strip(), phones or None] = None
    return list(words)


def load_lexicon(source: LexiconSource) -> Lexicon:
    """Return `source` if it is a lexicon, or else CMUdict with the additions in that file, if any."""
    return cast("Lexicon", load_lexicons(source, [get_language()])[DEFAULT_LANGUAGE])


def load_lexicons(source: LexiconSource, languages: Sequence[Language]) -> dict[str, PronunciationLexicon]:
    """Return the lexicon of each of `languages` by its tag, with the additions in `source`.

    Args:
        source: A lexicon, which is used for its own language, or a file of words with their phones.
        languages: The languages in use. If there are several, a row without a language is English.

    Raises:
        InputError: The file is invalid, or `source` is a lexicon of another language.
    """
    lexicons = {language.tag: language.create_lexicon() for language in languages}
    if isinstance(source, Path | str):
        if source:
            additions = read_additions(source, languages[0] if len(languages) == 1 else get_language())
            lexicons = {
                language.tag: language.create_lexicon(additions.get(language.code)) for language in languages
            }
    elif source is not None:
        language = source.language if isinstance(source, IpaLexicon) else get_language()
        if language.tag not in lexicons:
            raise InputError(f"The lexicon is in {language.name}, but the words are in {languages[0].name}.")
        lexicons[language.tag] = source
    return lexicons


def read_additions(path: Path | str, default_language: Language) -> dict[str, dict[str, str]]:
    """Return the phones of each normalised word, by language code."""
    read_rows = read_entries if default_language.tag == DEFAULT_LANGUAGE else read_lexicon_rows
    additions: dict[str, dict[str, str]] = {}
    for row, language, phones in _parse_rows(path, list(read_rows(Path(path))), default_language):
        word, text = language.normalise_text(row.word), " ".join(phones)
        if not phones:
            example = "'bod B AA1 D'" if language.tag == DEFAULT_LANGUAGE else "'bola b o l a', in IPA"
            raise InputError(f"{path}: {word!r} has no phones. Write them after it, as in {example}.")
        if additions.setdefault(language.code, {}).setdefault(word, text) != text:
            raise InputError(f"{path}: {word!r} has two pronunciations. Keep one.")
    return additions


def _read_transcribed_lines(path: Path, language: Language) -> list[WordListRow]:
    """Return a row for each line of a list without a header, or none unless some line has IPA or pinyin."""
    if language.tag == DEFAULT_LANGUAGE:
        return []
    rows = [WordListRow(number, *_split_line(line, language)) for number, line in read_plain_lines(path)]
    return rows if any(row.phones for row in rows) else []


def _split_line(line: str, language: Language) -> tuple[str, str]:
    """Return the text of `line` and its phones, or "" if what follows its first word may be more words."""
    if match := BRACKETED_ENTRY.fullmatch(line):
        return match[1], match[2]
    if match := UNBRACKETED_ENTRY.fullmatch(line):
        word, text = match.groups()
        is_pinyin = language.inventory.tones and word[0] >= "\u3400" > max(text)
        is_spaced = len(word) > 1 and re.fullmatch(r"(?:\w ){2,}\w", text)
        if is_pinyin or is_spaced or IPA_ONLY_LETTER.search(text):
            return word, text
    return line, ""


def _parse_rows(
    path: Path | str, rows: Sequence[WordListRow], default_language: Language
) -> Iterator[tuple[WordListRow, Language, Phones]]:
    if not rows:
        raise InputError(f"{path} holds no words.")
    for row in rows:
        try:
            language = get_language(row.language or default_language)
            if not language.normalise_text(row.word):
                raise InputError(
                    f"{row.word!r} is not a word." if row.word.strip() else "the word is missing."
                )
            yield row, language, language.inventory.parse_phones(row.phones)
        except InputError as error:
            raise InputError(f"{path}, row {row.number}: {error}") from error
