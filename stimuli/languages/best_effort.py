"""Any other language that eSpeak knows. Its pronunciations are unchecked, so they decide no word score."""

# ruff: noqa: RUF001

import re

from babel import Locale, localedata

from babblelab.stimuli.espeak import EspeakVoice
from babblelab.stimuli.languages.base import IpaLanguage
from babblelab.stimuli.languages.ipa import IpaInventory
from babblelab.stimuli.languages.numbers import NumberFormat

AFFRICATES = "tʃ dʒ ts dz tɕ dʑ"
# Ideographs and kana, which are written without spaces, so that each is scored as a word.
UNSPACED_CHARACTER = re.compile("([\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff])")
OPTIONAL_MARKS = re.compile(
    "[\u0591-\u05c7\u0640\u064b-\u0652]"
)  # Hebrew and Arabic vowel points, and tatweel
DOTLESS_I_LANGUAGES = ("tr", "az", "crh")
RULE_LOCALES = {"nb": "no"}


class BestEffortLanguage(IpaLanguage):
    """The language of an eSpeak voice, with CLDR's text direction and numbers where CLDR has them."""

    is_best_effort = True
    script = ""
    ipa = IpaInventory(AFFRICATES)

    def __init__(self, voice: EspeakVoice) -> None:
        from unicode_rbnf import RbnfEngine

        self.tag, self.name, self.voice = voice.identifier, voice.name, voice.identifier
        code = self.tag.partition("-")[0]
        locale = Locale(code if localedata.exists(code) else "en")
        self.direction = "rtl" if locale.text_direction == "rtl" and "Latn" not in self.tag else "ltr"
        has_decimal_comma = locale.number_symbols["latn"]["decimal"] == ","
        rule_locales = {RULE_LOCALES.get(code, code)}.intersection(RbnfEngine.get_supported_languages())
        self.number_format = NumberFormat(
            tuple(rule_locales), ". " if has_decimal_comma else ",", "," if has_decimal_comma else "."
        )
        self.methods = (
            "Case and punctuation were ignored, and words were compared by their spelling, so a homophone "
            f"was incorrect. Phones came from the {self.name} rules of eSpeak NG, which were not checked: "
            "the phoneme scores are best-effort."
        )
        super().__init__()

    def clean_text(self, text: str) -> str:
        if self.code in DOTLESS_I_LANGUAGES:
            text = text.replace("I\u0307", "i").replace("İ", "i").replace("I", "ı")
        return OPTIONAL_MARKS.sub("", super().clean_text(text.replace("\u05be", " ")))

    def split_word(self, word: str) -> list[str]:
        return list(filter(None, UNSPACED_CHARACTER.split(word)))
