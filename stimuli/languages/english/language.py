"""General American English, with CMUdict's pronunciations in ARPAbet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import ascii_lowercase

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.english.readings import parse_text
from babblelab.stimuli.languages.english.variants import (
    CONTRACTIONS_BY_LETTERS,
    compute_spelling_key,
    expand_contraction,
    load_american_spellings,
)
from babblelab.stimuli.languages.protocol import PhoneInventory, PronunciationLexicon, TextDirection
from babblelab.stimuli.lexicon import Lexicon, load_dictionary
from babblelab.stimuli.phones import CONSONANT_FEATURES, PHONES, VOWELS, Phones, parse_phones, strip_stress
from babblelab.stimuli.text import normalise_text


class ArpabetInventory:
    """The `PhoneInventory` of CMUdict."""

    notation = "ARPAbet"
    segments: Phones = tuple(sorted(PHONES, key=VOWELS.__contains__))
    tones: Mapping[str, str] = {}
    has_contrastive_stress = False
    named_merges: Mapping[str, tuple[str, str]] = {
        "cot-caught": (r"AO(?! R)", "AA"),  # "card" and "cord" remain distinct
        "pin-pen": (r"EH(?= [MN])", "IH"),
        "foot-strut": (r"AH", "UH"),
        "mary-marry-merry": (r"(AE|EY)(?= R)", "EH"),
    }
    parse_phones = staticmethod(parse_phones)
    list_segments = staticmethod(strip_stress)

    def format_phones(self, phones: Iterable[str]) -> str:
        return " ".join(phones).replace("0", "").replace("1", "").replace("2", "")

    def is_vowel(self, segment: str) -> bool:
        return segment in VOWELS

    def is_stressed(self, phone: str) -> bool:
        return phone.endswith("1")

    def get_features(self, segment: str) -> Mapping[str, str]:
        return {
            feature: values[segment] for feature, values in CONSONANT_FEATURES.items() if segment in values
        }


class English:
    """The default `Language`, and the only one that the learner speaks."""

    tag = code = "en"
    name = "English"
    direction: TextDirection = "ltr"
    is_best_effort = False
    inventory: PhoneInventory = ArpabetInventory()
    methods = (
        "Responses were normalised and transcribed with the CMU Pronouncing Dictionary. Common misspellings "
        "were corrected, and other non-words were transcribed by grapheme-to-phoneme conversion, without "
        "reference to the target."
    )
    normalise_text = staticmethod(normalise_text)
    parse_text = staticmethod(parse_text)
    compute_spelling_key = staticmethod(compute_spelling_key)
    expand_contraction = staticmethod(expand_contraction)

    def create_lexicon(self, additions: Mapping[str, str] | None = None) -> PronunciationLexicon:
        return Lexicon(additions)

    def is_compound(self, closed_form: str, parts: Sequence[str], lexicon: PronunciationLexicon) -> bool:
        """Check that `closed_form` is not a word with another pronunciation, as notable is for "not able"."""
        if closed_form not in lexicon:
            return True
        try:
            part_variants = [lexicon.list_variants(part) for part in parts]
        except InputError:
            return False
        return any(_is_pronounced_as(phones, part_variants) for phones in lexicon.list_variants(closed_form))

    def correct_spelling(
        self, word: str, vocabulary: Iterable[str], lexicon: PronunciationLexicon
    ) -> tuple[str, str] | None:
        if not word.isascii():
            return None
        if spelling := CONTRACTIONS_BY_LETTERS.get(word) or load_american_spellings().get(word):
            return spelling, "other spelling"
        phones = strip_stress(lexicon.pronounce(word).phones)
        # Insertions and deletions are not tried: they would turn most short non-words into surnames in
        # CMUdict ("dod" into "Dodd").
        for candidates in (_generate_substitutions(word), _generate_transpositions(word)):
            homophones = {
                candidate
                for candidate in filter(load_dictionary().__contains__, candidates)
                if phones in map(strip_stress, lexicon.list_variants(candidate))
            }
            if len(homophones) == 1:
                return homophones.pop(), "same phones"
        return None


def _is_pronounced_as(phones: Phones, part_variants: Sequence[Sequence[Phones]]) -> bool:
    """Check whether `phones` joins the parts, allowing reduced vowels and an elided final consonant."""
    if not part_variants:
        return not phones
    for part in part_variants[0]:
        may_elide = len(part_variants) > 1 and len(part) > 2 and part[-1][:2] not in VOWELS
        for prefix in (part, part[:-1]) if may_elide else (part,):
            is_prefix = len(prefix) <= len(phones) and all(
                phone[:2] == expected[:2] or (phone.endswith("0") and expected[:2] in VOWELS)
                for phone, expected in zip(phones, prefix, strict=False)
            )
            if is_prefix and _is_pronounced_as(phones[len(prefix) :], part_variants[1:]):
                return True
    return False


def _generate_substitutions(word: str) -> Iterator[str]:
    for index in range(len(word)):
        for letter in ascii_lowercase:
            yield word[:index] + letter + word[index + 1 :]


def _generate_transpositions(word: str) -> Iterator[str]:
    for index in range(len(word) - 1):
        yield word[:index] + word[index + 1] + word[index] + word[index + 2 :]
