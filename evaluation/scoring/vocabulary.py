"""The targets and choices of a response table, and their pronunciations in the listeners' dialect.

Phones are compared without stress and tones, and after any mergers have been applied.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from babblelab.evaluation.scoring.dialect import Dialect
from babblelab.evaluation.scoring.matching import ReadingMatcher
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.english.variants import strip_accents
from babblelab.stimuli.languages.ipa import UNKNOWN_PHONE
from babblelab.stimuli.languages.protocol import Language, PronunciationLexicon, WrittenText
from babblelab.stimuli.lexicon import Lexicon, load_dictionary
from babblelab.stimuli.phones import Phones, strip_stress

MAX_TARGET_CHARACTERS = 2000
KEYWORD_SEPARATOR = re.compile(r"[|;]|(?<![0-9]),|,(?![0-9]{3})")  # not the comma of 1,000
OTHER_KEYWORD_SEPARATOR = re.compile(r"[|;\u3001\uff0c\uff1b]|(?<![0-9]),|,(?![0-9])")  # nor that of 1,5
SYLLABLE_PARTS = ("onset", "vowel", "coda")
OPEN_SYLLABLES = re.compile(r"[aeiou]?([^aeiou\W][aeiou])+")  # CV, VCV, CVCV and so on


def _has_letter_name_phones(lexicon: Lexicon, word: str) -> bool:
    return lexicon.is_spelled_out(word) and lexicon.pronounce(word) == lexicon.pronounce(word, spell_out=True)


class TargetSource(NamedTuple):
    """A target as a table gives it."""

    written: WrittenText
    is_sentence: bool
    phones: Phones  # empty if the table gives none
    keywords: tuple[WrittenText, ...]


def is_syllabic(text: str, language: Language) -> bool:
    """Return whether the words of a normalised text are syllables, which are written without spaces."""
    return bool(language.inventory.tones) or "\u3040" <= text[0] <= "\u9fff"  # kana and ideographs


def parse_target(
    raw_text: str, phones_cell: str = "", keywords_cell: str = "", language: Language | None = None
) -> TargetSource:
    """Parse a row's `target`, `target_phones` and `keywords`, raising `InputError` if one is invalid."""
    if len(raw_text) > MAX_TARGET_CHARACTERS:
        raise InputError(f"the target is longer than the limit of {MAX_TARGET_CHARACTERS:,} characters.")
    language = get_language(language)
    written = language.parse_text(raw_text)
    if not written.text:
        raise InputError(f"the target {raw_text!r} has no words." if raw_text else "the target is empty.")
    is_sentence = sum(any(map(str.isalnum, word)) for word in raw_text.split()) > 1
    if is_syllabic(written.text, language):
        is_sentence = " " in written.text
    labels = (KEYWORD_SEPARATOR if language.code == "en" else OTHER_KEYWORD_SEPARATOR).split(keywords_cell)
    keywords = map(language.parse_text, labels if len(labels) > 1 else keywords_cell.split())
    return TargetSource(
        written,
        is_sentence,
        language.inventory.parse_phones(phones_cell),
        tuple(word for word in keywords if word.text),
    )


@dataclass(frozen=True)
class ScoringTarget:
    """The reference that a response is scored against."""

    text: str  # one of the readings of `source`
    phones: Phones  # with stress, where it is known
    phone_codes: bytes  # phone codes, after the dialect's mergers
    is_sentence: bool
    keywords: tuple[str, ...]  # spelled as in `text`
    source: TargetSource
    dialect: Dialect

    @property
    def character_count(self) -> int:
        """The denominator of the character error rate."""
        return len(self.text.split() if is_syllabic(self.text, self.dialect.language) else self.text)

    @cached_property
    def part_codes(self) -> bytes:
        """For each slot, 1 + the index of its part in `SYLLABLE_PARTS`, or 0 if it belongs to none.

        The onset precedes the first vowel, the coda follows the last, and the vowel is the stressed one.
        """
        inventory = self.dialect.inventory
        segments = inventory.list_segments(self.phones)
        vowel_indices = [index for index, segment in enumerate(segments) if inventory.is_vowel(segment)]
        if self.is_sentence or not vowel_indices:
            return bytes(len(segments))
        first_vowel, last_vowel = vowel_indices[0], vowel_indices[-1]
        stressed_vowel = next(
            (index for index in vowel_indices if inventory.is_stressed(self.phones[index])), first_vowel
        )
        return bytes(
            1 if index < first_vowel else 2 if index == stressed_vowel else 3 if index > last_vowel else 0
            for index in range(len(segments))
        )


class TargetVocabulary:
    """The words of a table's targets and choices.

    `edited_phones` holds the pronunciations that the researcher entered in the review table.

    Attributes:
        pronunciations: For each normalised word or phrase, the pronunciations that the table gives, if any.
        matcher: The matcher of readings for this lexicon.
    """

    def __init__(
        self,
        lexicon: PronunciationLexicon,
        dialect: Dialect,
        edited_phones: Mapping[str, Phones] | None = None,
    ) -> None:
        self.lexicon, self.dialect, self._edited_phones = lexicon, dialect, edited_phones or {}
        self.pronunciations: dict[str, list[Phones]] = defaultdict(list)
        self.matcher = ReadingMatcher(lexicon, dialect.language)

    def add_target(self, source: TargetSource) -> None:
        """Add a target's words, and its pronunciation if the table gives one."""
        text = source.written.text
        for word in text.split():
            self.pronunciations.setdefault(word, [])
        if source.phones and source.phones not in self.pronunciations[text]:
            self.pronunciations[text].append(source.phones)

    def reject_letter_names(self, raw_target: str) -> None:
        """Reject a lower-case syllable such as "aba" whose only known phones are the names of its letters."""
        if (
            OPEN_SYLLABLES.fullmatch(raw_target)
            and not (self.pronunciations.get(raw_target) or raw_target in self._edited_phones)
            and isinstance(self.lexicon, Lexicon)
            and _has_letter_name_phones(self.lexicon, raw_target)
        ):
            raise InputError(
                f"the target {raw_target!r} would be scored as the names of its letters. Give its phones in "
                "target_phones or with --lexicon, or write it in capitals if it is an abbreviation."
            )

    def add_choices(self, cells: Iterable[str]) -> None:
        """Add the words in the cells of the `choices` column."""
        for choice in {choice for cell in cells for choice in cell.split("|")}:
            for word in self.dialect.language.parse_text(choice).text.split():
                self.pronunciations.setdefault(word, [])

    def has_phones(self, text: str) -> bool:
        """Check whether `text` has phones without G2P. Those of schon do not count for schön."""
        if self.pronunciations.get(text) or text in self._edited_phones:
            return True
        return text in self.lexicon and (text.isascii() or strip_accents(text) not in load_dictionary())

    def build_target(self, source: TargetSource, reading: str = "") -> ScoringTarget:
        """Build a target with one pronunciation: its own, else the table's, else the citation form.

        `reading` is one of the readings of `source`, by default the first.
        """
        text = reading or source.written.text
        table_phones = source.phones or next(iter(self.pronunciations.get(source.written.text, ())), ())
        phones = self._restore_stress(text, table_phones or self.get_target_phones(text))
        keywords = tuple(self._spell_keyword(keyword, source.written, text) for keyword in source.keywords)
        return ScoringTarget(
            text,
            phones,
            self.dialect.encode_phones(phones),
            source.is_sentence,
            keywords,
            source,
            self.dialect,
        )

    def _spell_keyword(self, keyword: WrittenText, target: WrittenText, reading: str) -> str:
        """Return `keyword` as it is spelled in `reading`, or else in another reading of `target`."""
        if f" {keyword.text} " in f" {reading} ":
            return keyword.text
        for candidate in (WrittenText(reading), target):
            target_text, keyword_text = self.matcher.select_readings(candidate, keyword)
            if set(keyword_text.split()) <= set(target_text.split()):
                return keyword_text
        raise InputError(
            f"the keyword {keyword.text!r} is not in the target {target.text[:80]!r}. `keywords` lists words "
            "of the target, separated by spaces or '|'."
        )

    def get_target_phones(self, text: str) -> Phones:
        """Return the pronunciation that normalised `text` has as a target."""
        if table_pronunciations := self.pronunciations.get(text):
            return table_pronunciations[0]
        if text in self._edited_phones:
            return self._edited_phones[text]
        if " " in text and not self.dialect.inventory.tones and text not in self.lexicon:
            return tuple(phone for word in text.split() for phone in self.get_target_phones(word))
        try:
            return self.lexicon.pronounce(text).phones
        except InputError:
            if self.dialect.language.is_best_effort:  # the word scores need no phones
                return (UNKNOWN_PHONE,)
            raise

    def _restore_stress(self, text: str, phones: Phones) -> Phones:
        """Add stress to a word's unstressed `phones`, if the lexicon has the same pronunciation."""
        if " " in text or not self.dialect.is_english or any(phone[-1].isdigit() for phone in phones):
            return phones
        try:
            variants = self.lexicon.list_variants(text)
        except InputError:
            return phones
        return next((variant for variant in variants if strip_stress(variant) == phones), phones)
