"""Spanish. Stress is contrastive, b and v are one phoneme, and so are ll and y (yeísmo)."""

# ruff: noqa: RUF001

import re
from collections.abc import Mapping
from dataclasses import replace

from babblelab.stimuli.languages.base import IpaLanguage
from babblelab.stimuli.languages.ipa import IpaInventory
from babblelab.stimuli.languages.numbers import NumberFormat

SEGMENTS = "p b t d k ɡ tʃ f θ s ʝ x m n ɲ l ɾ r j w i e a o u"
REWRITES = [
    ("[ːʲ\u031e\u032a]", ""),
    ("[βv]", "b"),
    ("ð", "d"),
    ("ɣ", "ɡ"),
    ("ɟʝ|[ʎɟ]|^(?P<stress>ˈ?)j(?=ˈ?[aeou])", r"\g<stress>ʝ"),
    ("[ŋɱ]|m(?=f)", "n"),
    ("n(?=[bp])", "m"),
    ("z", "s"),
    ("χ", "x"),
    ("ɛ", "e"),
    ("ɔ", "o"),
    ("ɪ\u032f?|i\u032f|(?<=[aeo])i", "j"),
    ("ʊ\u032f?|u\u032f|(?<=[aeo])u", "w"),
]
NUMBER_FORMAT = NumberFormat(
    locales=("es",),
    group_separators=". ",
    decimal_separators=",",
    decimal_words="coma|punto|con",
    ordinal_suffix=r"\.?(?:[oa]s?|er|(?:er|[rdtmvn])[oa])\b|\.°",
    time_formats="{hour} {minute}|{hour} y {minute}",
    percent_formats="{number} por ciento",
    symbols={"&": "y|con", "%": "por ciento", "°": "grados|grado", "-": "menos", "€": "euros|euro",
             "$": "dólares|dólar|pesos|peso", "£": "libras|libra", "¥": "yenes", "¢": "céntimos|centavos"},
    units={"m": "metros|metro", "cm": "centímetros|centímetro", "g": "gramos|gramo", "l": "litros|litro",
           "h": "horas|hora", "min": "minutos|minuto"},
    variants=(("decimoprimer", "undécim"), ("undécim(?=$)", "undécimo"), ("decimosegund", "duodécim")),
)  # fmt: skip
# The word list has only lemmas. These are the regular endings of verbs, after the stem.
VERB_ENDINGS = {
    "ar": "o as a amos áis an é aste ó asteis aron aba abas ábamos aban e es emos en ando ado ada ados adas",
    "er": "o es e emos éis en í iste ió imos ieron ía ías íamos ían a as amos an iendo ido ida idos idas",
    "ir": "o es e ís en í iste ió imos ieron ía ías íamos ían a as amos an iendo ido ida idos idas",
}
ACCENTED_PLURAL = re.compile("[aeiou][^aeiou]+enes$")  # that of joven is jóvenes
INFINITIVE_SUFFIX = re.compile(
    "(?<=[aei]r)(?:é|ás|á|emos|án|ía[sn]?|íamos|[mts]e|l[aeo]s?)$|(?<=ar)(?:[ae][sn]?)$"
)


class Spanish(IpaLanguage):
    """The Spanish of Spain, in which casa is not caza. Accents may be omitted, but not the tilde of ñ."""

    tag, name, voice, word_list = "es", "Spanish", "es", "es"
    ipa = IpaInventory(SEGMENTS, REWRITES, {"seseo": ("θ", "s")}, has_contrastive_stress=True)
    number_format = NUMBER_FORMAT
    abbreviations: Mapping[str, str] = {
        "sr": "señor", "sra": "señora", "srta": "señorita", "dr": "doctor", "dra": "doctora", "ud": "usted",
        "uds": "ustedes", "etc": "etcétera", "km": "kilómetros|kilómetro", "kg": "kilos|kilo|kilogramos",
    }  # fmt: skip
    plain_spellings: Mapping[str, str] = dict(zip("áéíóúü", "aeiouu", strict=True))
    methods = (
        "Case and punctuation were ignored, digits matched their number words, and an accent could be "
        "omitted unless that spelled another word. Phones came from the Spanish rules of eSpeak NG, without "
        "allophones and with ll and y as one phoneme. A word with the wrong stress was incorrect."
    )

    def is_word(self, word: str) -> bool:
        counts = self.load_word_counts()
        lemmas = [word, word.removesuffix("s"), INFINITIVE_SUFFIX.sub("", word), re.sub("as?$", "o", word)]
        if len(word) > 4 and not ACCENTED_PLURAL.search(word):
            lemmas.append(word.removesuffix("es"))
        lemmas += [
            stem + infinitive
            for infinitive, endings in VERB_ENDINGS.items()
            for ending in endings.split()
            if word.endswith(ending) and len(word) > len(ending) + 1
            for stem in _list_stems(word.removesuffix(ending))
        ]
        return any(lemma in counts for lemma in lemmas)


class LatinAmericanSpanish(Spanish):
    """The Spanish of the Americas, in which casa and caza are homophones (seseo)."""

    tag, name = "es-419", "Latin American Spanish"
    ipa = IpaInventory(SEGMENTS.replace("θ ", ""), [*REWRITES, ("s?θ", "s")], {"seseo": ("θ", "s")}, True)
    # The separators differ between countries.
    number_format = replace(NUMBER_FORMAT, group_separators="., ", decimal_separators=".,")
    methods = f"{Spanish.methods} The letters z and c were pronounced as s (seseo)."


def _list_stems(stem: str) -> tuple[str, ...]:
    """List the stems of the infinitives that a verb's stem may belong to, such as ven for vien."""
    return stem, re.sub("ie(?=[^aeiou]+$)", "e", stem), re.sub("ue(?=[^aeiou]+$)", "o", stem)
