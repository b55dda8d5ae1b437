"""The spellings under which a recogniser may write an alternative of a closed set.

A listener who selects a word on a screen need not spell it, whereas a recogniser writes "hade" for "hayed"
and "bood" for "booed". An alternative's probability is therefore summed over spellings with the same phones.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

from babblelab.evaluation.listening.recogniser import ClosedSet
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.lexicon import load_dictionary
from babblelab.stimuli.phones import VOWELS, Phones, strip_stress
from babblelab.stimuli.text import normalise_text

MAX_NUMERAL = 100

# Regular English spellings of each phone. "_" stands for the consonants that follow the vowel.
# fmt: off
VOWEL_SPELLINGS = {
    "AA": "o_ a_", "AE": "a_", "AH": "u_", "AO": "aw_ au_ o_", "AW": "ow_ ou_", "AY": "i_e y_", "EH": "e_",
    "ER": "er_ ur_", "EY": "a_e ai_ ay_", "IH": "i_", "IY": "ee_ ea_", "OW": "o_e oa_", "OY": "oi_ oy_",
    "UH": "oo_", "UW": "oo_ u_e",
}
CONSONANT_SPELLINGS = {"HH": "h", "JH": "j", "DH": "th", "K": "c k"}
# For other languages, patterns and their replacements, separated by |. Only homophones are kept.
RESPELLINGS = {
    "de": {
        "ie": "i", "i(?!e)": "ie", "h": "", r"([flmnprst])\1": r"\1", "([flmnprst])$": r"\1\1", "b$": "p",
        "d$": "t", "g$": "k", "v": "f", "ä": "e", "ch": "k",
    },
    "es": {"b": "v", "v": "b", "y": "ll", "ll": "y", "^h": "", "^hi": "y", "j": "g", "g": "j", "z": "s"},
    "fr": {
        r"(?<=\w\w)(es?|ent)$": "e|es|ent", "(?<!e)[dstx]?$": "|s|t", "[êè]": "ai", "ai": "è", "â": "a",
        "î": "i", "ô": "o", "û": "u", "[ae]n": "an|en", r"([lmnprt])\1": r"\1",
    },
}
# fmt: on


def list_choice_spellings(
    closed_set: ClosedSet, choice: str, is_common: Callable[[str], bool] = str.isalpha
) -> list[str]:
    """Return `choice`, then its equivalent spellings that are not themselves alternatives."""
    if closed_set.language == DEFAULT_LANGUAGE:
        spellings = list_equivalent_spellings(choice, is_common)
    elif get_language(closed_set.language).code == "zh":
        spellings = _list_mandarin_spellings(choice)
    else:
        spellings = _list_respellings(choice, closed_set.language)
    return [choice, *(spelling for spelling in spellings if spelling not in closed_set.choices)]


def list_equivalent_spellings(word: str, is_common: Callable[[str], bool]) -> list[str]:
    """Return the other spellings of a normalised word: common homophones, regular spellings and numerals."""
    if " " in word or not (phones := _look_up_phones(word)):
        return []
    homophones = filter(is_common, _build_homophone_index()[" ".join(phones)])
    candidates = {*homophones, *_generate_regular_spellings(phones)} - {word}
    spellings = sorted(
        candidate for candidate in candidates if "." not in candidate and _look_up_phones(candidate) == phones
    )
    numerals = [str(value) for value, name in enumerate(_list_number_names()) if name in (word, *spellings)]
    return spellings + numerals


def _list_respellings(word: str, language: str) -> list[str]:
    """Return the homophones of `word`, among real words, that differ from it by one of `RESPELLINGS`."""
    rules = RESPELLINGS.get(get_language(language).code, {}) if " " not in word else {}
    candidates = {
        word[: match.start()] + match.expand(replacement) + word[match.end() :]
        for pattern, replacements in rules.items()
        for match in re.finditer(pattern, word)
        for replacement in replacements.split("|")
    }
    if not candidates or not (phones := _look_up_phones(word, language)):
        return []
    real_words = filter(get_language(language).create_lexicon().__contains__, candidates - {word})
    return sorted(candidate for candidate in real_words if _look_up_phones(candidate, language) == phones)


def _list_mandarin_spellings(word: str) -> list[str]:
    """Return the common characters that sound like a monosyllable, or a longer word's traditional form."""
    if not word.isascii() and len(get_language("zh").parse_text(word).text.split()) > 1:
        return sorted({_load_traditional_converter().convert(word)} - {word})
    characters = _build_character_index().get(_look_up_phones(word, "zh"), [])
    if not characters and re.search("[a-z]", word):
        raise InputError(
            f"Write the choice {word!r} in characters, as recognisers do. Pinyin is accepted only for one "
            "syllable with its tone."
        )
    return sorted({*characters, *map(_load_traditional_converter().convert, [word, *characters])} - {word})


@cache
def _load_traditional_converter() -> Any:
    from opencc import OpenCC

    return OpenCC("s2t")


@cache
def _build_character_index() -> dict[Phones, list[str]]:
    """Group the 3,755 most frequent characters, which are level 1 of GB 2312, by their usual reading."""
    characters_by_phones = defaultdict(list)
    for code in product(range(0xB0, 0xD8), range(0xA1, 0xFF)):
        character = bytes(code).decode("gb2312", "replace")
        if phones := _look_up_phones(character, "zh"):
            characters_by_phones[phones].append(character)
    return characters_by_phones


def _generate_regular_spellings(phones: Phones) -> list[str]:
    """Return candidate spellings of a monosyllable. Some may have a different pronunciation."""
    vowel_indices = [index for index, phone in enumerate(phones) if phone in VOWELS]
    if len(vowel_indices) != 1:
        return []
    (vowel_index,) = vowel_indices
    graphemes = [CONSONANT_SPELLINGS.get(phone, phone.lower()).split() for phone in phones]
    onsets, codas = product(*graphemes[:vowel_index]), product(*graphemes[vowel_index + 1 :])
    vowels = VOWEL_SPELLINGS[phones[vowel_index]].split()
    return [
        "".join(onset) + vowel.replace("_", "".join(coda))
        for onset, vowel, coda in product(onsets, vowels, codas)
    ]


@cache
def _look_up_phones(word: str, language: str = DEFAULT_LANGUAGE) -> Phones:
    try:
        phones = get_language(language).create_lexicon().pronounce(word).phones
    except InputError:
        return ()  # the alternative is still scored, in its original spelling
    return strip_stress(phones) if language == DEFAULT_LANGUAGE else phones


@cache
def _build_homophone_index() -> defaultdict[str, list[str]]:
    """Group the dictionary's words by their first pronunciation, without stress."""
    stress_remover = str.maketrans("", "", "012")
    words_by_phones = defaultdict(list)
    for word, pronunciations in load_dictionary().items():
        words_by_phones[pronunciations.partition("|")[0].translate(stress_remover)].append(word)
    return words_by_phones


@cache
def _list_number_names() -> list[str]:
    return [normalise_text(str(value)) for value in range(MAX_NUMERAL + 1)]
