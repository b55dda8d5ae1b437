"""Standard Mandarin, in simplified or traditional characters or in pinyin. Each syllable is scored as a word.

A character's reading comes from pypinyin's phrases, so that 行 is háng in 银行 and xíng in 行走.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

from babblelab.stimuli.espeak import phonemise_word
from babblelab.stimuli.languages.base import MAX_CACHED_WORDS, IpaLanguage, IpaLexicon
from babblelab.stimuli.languages.numbers import NumberFormat
from babblelab.stimuli.languages.pinyin import (
    TONES,
    MandarinInventory,
    fill_neutral_tones,
    spell_pinyin,
    split_at_tones,
    split_syllables,
    transcribe_syllable,
)
from babblelab.stimuli.languages.protocol import PronunciationLexicon, Token
from babblelab.stimuli.phones import Phones, Pronunciation

HAN = "[\u3400-\u9fff\U00020000-\U0003ffff]"
# A digit after Latin letters is a tone, unless it starts a longer number.
PINYIN_RUN = r"(?:[a-z\u00e0-\u024f\u0300-\u036f]+(?:[0-5](?!\d))?(?:'(?=\w))?)+"
MIN_READING_FRACTION = 0.1  # of the dictionary's phrases with a character; rarer readings need their phrase
# The citation tone of a character, and its tone before each tone that changes it.
TONE_CHANGES = {"一": ("1", {"1": "4", "2": "4", "3": "4", "4": "2", "5": "2"}), "不": ("4", {"4": "2"})}
NUMBER_FORMAT = NumberFormat(
    locales=("zh",),
    decimal_words="点",
    time_formats="{hour}点{minute}|{hour}点{minute}分",
    percent_formats="百分之{number}",
    symbols={"&": "和", "°": "度", "-": "负|零下", "¥": "元|块", "$": "美元", "€": "欧元", "£": "英镑"},
    variants=(("一 ", "幺 "), ("(?<= )一$", "幺")),
)


class Mandarin(IpaLanguage):
    """Mandarin. Its words are simplified characters, and pinyin syllables such as "ma1"."""

    tag, name, voice = "zh", "Mandarin", "cmn"
    ipa = MandarinInventory()
    number_format = NUMBER_FORMAT
    methods = (
        "Responses could be simplified or traditional characters, or pinyin, and digits matched their number "
        "words. Each syllable was scored as a word. Characters were read in context with pypinyin. A "
        "syllable was correct if its phones and its tone were, where a tone could be that of the dictionary "
        "or that after sandhi. Pinyin without any tones was scored on its phones alone. Phoneme accuracy "
        "does not include tones."
    )

    def normalise_text(self, text: str) -> str:
        return re.sub(f"(?<={HAN}) (?={HAN})", "", super().normalise_text(text))

    def clean_text(self, text: str) -> str:
        # A full-width comma separates clauses, and never groups of digits.
        text = super().clean_text(text.replace("\uff0c", ";").replace("\u3007", "零"))
        text = re.sub("(?<=[nl])u:", "ü", text.replace("\u0251", "a").replace("\u0261", "g"))
        return text if text.isascii() else _load_converter().convert(text)

    def split_word(self, word: str) -> list[str]:
        return (not is_character(word) and split_syllables(word)) or [word]

    def create_lexicon(self, additions: Mapping[str, str] | None = None) -> PronunciationLexicon:
        return MandarinLexicon(self, additions)

    def is_compound(self, closed_form: str, parts: Sequence[str], lexicon: PronunciationLexicon) -> bool:
        return False  # xian is not xi'an

    def is_word(self, word: str) -> bool:
        return bool(self.predict_variants(word))

    def is_read_by_voice(self, text: str) -> bool:
        return bool(re.fullmatch(r"[^a-z]*[.,;][^a-z]*", self.clean_text(text)))  # punctuated characters

    def transcribe_for_voice(self, phones: Phones, espeak_ipa: str) -> str:
        # eSpeak reads fewer heteronyms correctly than the lexicon, and does not take its IPA.
        return unicodedata.normalize("NFD", phonemise_word(spell_pinyin(phones), "cmn-latn-pinyin"))

    def _get_word_pattern(self) -> str:
        return f"{HAN}|{PINYIN_RUN}|{super()._get_word_pattern()}"

    def _generate_tokens(self, text: str) -> Iterator[Token]:
        tokens = list(super()._generate_tokens(text))
        indices = [
            index
            for index, token in enumerate(tokens)
            if token[0][0] < "\u3400" and transcribe_syllable(token[0])
        ]
        for index, syllable in zip(
            indices, fill_neutral_tones([list(tokens[index]) for index in indices]), strict=True
        ):
            tokens[index] = (syllable,)
        return iter(tokens)

    def _predict_variants(self, word: str) -> tuple[Phones, ...]:
        syllables = _list_common_readings(word) if is_character(word) else [word]
        return tuple(filter(None, map(transcribe_syllable, syllables)))


class MandarinLexicon(IpaLexicon):
    """Mandarin's lexicon, which reads a phrase as a whole. `additions` gives pinyin or IPA by word."""

    def pronounce(self, word: str) -> Pronunciation:
        words = self.language.parse_text(word).text.split()
        if " ".join(words) in self._additions:
            return Pronunciation(self._additions[" ".join(words)], "user")
        syllables = self.list_variants_in_context(words)
        phones = [
            variants[0] if variants else self.list_variants(spelling)[0]  # which raises the error
            for spelling, variants in zip(words or [word], syllables or [()], strict=True)
        ]
        return Pronunciation(tuple(phone for syllable in phones for phone in syllable), "dictionary")

    def list_variants_in_context(self, words: Sequence[str]) -> list[tuple[Phones, ...]]:
        """List the pronunciations of each word of a phrase, the likeliest first and without sandhi."""
        variants = [
            tuple(filter(None, map(transcribe_syllable, readings)))
            for is_han, run in groupby(words, is_character)
            for readings in (_read_characters("".join(run)) if is_han else zip(run, strict=True))
        ]
        text = f" {' '.join(words)} "
        for phrase in sorted(filter(text.__contains__, self._additions), key=len):
            phones, length = self._additions[phrase], len(phrase.split())
            syllables = split_at_tones(phones)
            if len(syllables) != length:
                syllables = [phones, *[()] * (length - 1)]
            for match in re.finditer(f"(?= {re.escape(phrase)} )", text):
                start = text.count(" ", 0, match.start())
                variants[start : start + length] = zip(syllables, strict=True)
        return variants

    def list_accepted_tones(self, words: Sequence[str], syllables: Sequence[Phones], index: int) -> set[str]:
        """Return the tone of `syllables[index]` in the dictionary and after sandhi. `words` spells them."""
        tone = syllables[index][-1]
        next_tone = "".join(syllables[index + 1][-1:]) if index + 1 < len(syllables) else ""
        tones = {tone}
        if tone == next_tone == TONES["3"]:
            tones.add(TONES["2"])
        if words[index] in TONE_CHANGES and not self.has_addition(words[index]):
            citation_tone, changes = TONE_CHANGES[words[index]]
            tones |= {
                TONES[citation_tone],
                *(TONES[new] for old, new in changes.items() if TONES[old] == next_tone),
            }
        return tones


def is_character(word: str) -> bool:
    """Return whether `word` is a Chinese character."""
    return bool(re.fullmatch(HAN, word))


@cache
def _load_converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


@lru_cache(maxsize=MAX_CACHED_WORDS)
def _read_characters(text: str) -> list[tuple[str, ...]]:
    """Return each character's readings: that of its phrase in the dictionary, or else its common ones."""
    from pypinyin.constants import PHRASES_DICT
    from pypinyin.seg.simpleseg import seg

    readings: list[tuple[str, ...]] = []
    for phrase in seg(text):
        if phrase in PHRASES_DICT:
            readings += [tuple(map(_convert_reading, options)) for options in PHRASES_DICT[phrase]]
        else:
            readings += map(_list_common_readings, phrase)
    return readings


@cache
def _convert_reading(reading: str) -> str:
    from pypinyin.contrib.tone_convert import to_tone3

    return to_tone3(reading, v_to_u=True, neutral_tone_with_five=True)


@cache
def _list_common_readings(character: str) -> tuple[str, ...]:
    from pypinyin.constants import PINYIN_DICT

    default_reading, *other_readings = PINYIN_DICT.get(ord(character), "").split(",")
    counts = _count_phrase_readings()[character] if other_readings else Counter()
    min_count = max(MIN_READING_FRACTION * counts.total(), 2)
    readings = [default_reading, *(reading for reading in other_readings if counts[reading] >= min_count)]
    return tuple(map(_convert_reading, filter(None, readings)))


@cache
def _count_phrase_readings() -> dict[str, Counter[str]]:
    from pypinyin.constants import PHRASES_DICT

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for phrase, readings in PHRASES_DICT.items():
        for character, options in zip(phrase, readings, strict=False):
            counts[character][options[0]] += 1
    return counts
