"""The listeners' dialect: a language with its mergers, which maps phones to the codes that are aligned."""

import re
from collections.abc import Iterable, Sequence

from babblelab.evaluation.scoring.alignment import IPA_CONSONANT_CODES, IPA_VOWEL_CODES, PHONE_CODES
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.protocol import Language, PhoneInventory
from babblelab.stimuli.phones import Phones

STRESSED_PHONE_CODES = {
    phone + stress: code for phone, code in PHONE_CODES.items() for stress in ("", "0", "1", "2")
}


class Dialect:
    """A language and a set of mergers.

    Args:
        merges: Each is a key of the inventory's `named_merges`, or phones joined by "=" ("IH=AH").
        language: The language; English by default.

    Attributes:
        codes: The code of each segment. An IPA segment gets the next free code of its class when it is first
            encoded, so codes are comparable only within one `Dialect`.
    """

    def __init__(self, merges: Sequence[str] = (), language: Language | None = None) -> None:
        self.language = get_language(language)
        self.inventory = self.language.inventory
        self.is_english = self.language.code == "en"
        self.codes: dict[str, int] = PHONE_CODES if self.is_english else {}
        self._rules = [_parse_merge(merge, self.inventory) for merge in merges]
        self._free_codes = {False: iter(IPA_CONSONANT_CODES), True: iter(IPA_VOWEL_CODES)}

    def encode_phones(self, phones: Iterable[str]) -> bytes:
        """Apply the mergers, and return the codes of the segments."""
        if self._rules:
            text = " ".join(self.inventory.list_segments(phones))
            for pattern, replacement in self._rules:
                text = pattern.sub(replacement, text)
            phones = text.split()
        if self.is_english:
            return bytes(map(STRESSED_PHONE_CODES.__getitem__, phones))
        segments = self.inventory.list_segments(phones)
        return bytes([self.codes.get(segment) or self._allocate_code(segment) for segment in segments])

    def has_stress_mismatch(self, first_phones: Phones, second_phones: Phones) -> bool:
        """Check whether stress distinguishes two pronunciations. An unmarked word may have any stress."""
        if not self.inventory.has_contrastive_stress:
            return False
        first, second = (
            {index for index, phone in enumerate(phones) if self.inventory.is_stressed(phone)}
            for phones in (first_phones, second_phones)
        )
        return not (first <= second or second <= first)

    def _allocate_code(self, segment: str) -> int:
        if not (code := next(self._free_codes[self.inventory.is_vowel(segment)], 0)):
            raise InputError(
                f"The phones in {self.language.name} exceed the limit of {len(IPA_CONSONANT_CODES)} distinct "
                f"consonants and {len(IPA_VOWEL_CODES)} vowels, at {segment!r}. Use a broader transcription."
            )
        self.codes[segment] = code
        return code


def create_dialect(merges: Sequence[str], language: Language) -> Dialect:
    """Return the dialect with those of `merges` that are valid in `language`."""
    return Dialect([merge for merge in merges if _is_valid_merge(merge, language)], language)


def check_merges(merges: Sequence[str], languages: Sequence[Language]) -> None:
    """Raise `InputError` if one of `merges` is valid in none of `languages`."""
    for merge in merges:
        if not any(_is_valid_merge(merge, language) for language in languages):
            _parse_merge(merge, languages[0].inventory)


def _is_valid_merge(merge: str, language: Language) -> bool:
    try:
        _parse_merge(merge, language.inventory)
    except InputError:
        return False
    return True


def _parse_merge(merge: str, inventory: PhoneInventory) -> tuple[re.Pattern[str], str]:
    if merge.lower() in inventory.named_merges:
        pattern, replacement = inventory.named_merges[merge.lower()]
        return re.compile(pattern), replacement
    try:
        parts = [inventory.list_segments(inventory.parse_phones(part)) for part in merge.split("=")]
    except InputError:
        parts = []
    if len(parts) < 2 or any(len(part) != 1 for part in parts):
        names = f"one of {', '.join(inventory.named_merges)}, or " if inventory.named_merges else ""
        example = "IH=AH" if inventory.notation == "ARPAbet" else "n=ŋ"
        raise InputError(
            f"{merge!r} is not a merge. Give {names}{inventory.notation} phones as in {example}."
        )
    return re.compile(rf"(?<!\S)({'|'.join(re.escape(part[0]) for part in parts[1:])})(?!\S)"), parts[0][0]
