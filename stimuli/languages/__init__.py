"""The registry of languages, which resolves a user's tag or name to a `Language`.

Importing it loads no dictionary, and neither eSpeak nor a number speller. Each loads on first use.
"""

import re
import unicodedata
from functools import cache
from pkgutil import resolve_name

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.espeak import EspeakVoice, list_voices
from babblelab.stimuli.languages.protocol import Language

DEFAULT_LANGUAGE = "en"
# Each fully supported language's BCP 47 tag, and the import path of its class.
LANGUAGES = {
    "en": "babblelab.stimuli.languages.english.language:English",
    "de": "babblelab.stimuli.languages.german:German",
    "es": "babblelab.stimuli.languages.spanish:Spanish",
    "es-419": "babblelab.stimuli.languages.spanish:LatinAmericanSpanish",
    "fr": "babblelab.stimuli.languages.french:French",
    "zh": "babblelab.stimuli.languages.mandarin:Mandarin",
}
LATIN_AMERICAN_TAGS = """
    es-ar es-bo es-cl es-co es-cr es-cu es-do es-ec es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-py es-sv
    es-us es-uy es-ve
"""
# Tags that truncation would resolve to another language or dialect, and names that CLDR lacks.
ALIASES = {
    "cmn": "zh", "mandarin": "zh", "mandarin-chinese": "zh", "putonghua": "zh", "普通话": "zh", "汉语": "zh",
    "zh-yue": "yue", "zh-hak": "hak", "no": "nb", "norwegian": "nb", "castilian": "es", "castellano": "es",
    "farsi": "fa", "latin-american-spanish": "es-419",
    **dict.fromkeys(LATIN_AMERICAN_TAGS.split(), "es-419"),
}  # fmt: skip
MAX_NAME_CHARACTERS = 80


def get_language(name: Language | str | None = None) -> Language:
    """Return the language with a given tag or name.

    Args:
        name: A BCP 47 tag ("de", "de-AT", "cmn"), an ISO 639 code ("deu"), or an English or native name
            ("German", "Deutsch"), in any letter case. None and "" give English, and a language gives itself.

    Returns:
        The same object for every name of one language. A language that is not in `LANGUAGES` has
        `is_best_effort`.

    Raises:
        InputError: Neither the registry nor eSpeak has the language. The message lists those that they have.
    """
    if name is not None and not isinstance(name, str):
        return name
    key = _fold_name((name or "")[:MAX_NAME_CHARACTERS]) or DEFAULT_LANGUAGE
    if language := _find_by_tag(key) or _find_by_name(key):
        return language
    full_languages = ", ".join(f"{tag} ({get_language(tag).name})" for tag in LANGUAGES)
    other_tags = ", ".join(voice.identifier for voice in _index_voices().values())
    raise InputError(
        f"The language {(name or '')[:MAX_NAME_CHARACTERS]!r} is not known. Give one of {full_languages}; "
        f"or, with best-effort phonemes, one of {other_tags}."
    )


def require_english(name: str | None, subject: str) -> None:
    """Raise `InputError` if `name`, the language of `subject`, is one that the learner does not speak."""
    if (language := get_language(name)).tag != DEFAULT_LANGUAGE:
        raise InputError(
            f"The learner speaks only English, but {subject} is in {language.name}. For other languages, use "
            "recordings, `babblelab stimuli reference` or `babblelab invert`."
        )


def list_languages() -> list[Language]:
    """List the fully supported languages, and then the others that eSpeak knows."""
    return [*map(get_language, LANGUAGES), *map(_load_espeak_language, _index_voices().values())]


def _fold_name(name: str) -> str:
    """Return `name` in lower case, without accents, and with one hyphen between its words."""
    letters = (
        char for char in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(char)
    )
    return "-".join(re.findall(r"[^\s_(),-]+", "".join(letters)))


def _find_by_tag(key: str) -> Language | None:
    """Look up `key`, dropping its last subtag until it is known (RFC 4647)."""
    registry = {tag.lower(): path for tag, path in LANGUAGES.items()}
    while key:
        tag = ALIASES.get(key, key)
        if tag in registry:
            return _load_language(registry[tag])
        if len(tag.partition("-")[0]) <= 3 and tag in _index_voices():
            return _load_espeak_language(_index_voices()[tag])
        key = key.rpartition("-")[0]
    return None


def _find_by_name(key: str) -> Language | None:
    from babel import Locale, localedata
    from babel.core import get_global

    first_subtag, separator, other_subtags = key.partition("-")
    if code := get_global("language_aliases").get(first_subtag):
        return _find_by_tag(_fold_name(code) + separator + other_subtags)
    tags_by_name = {_fold_name(voice.name): voice.identifier for voice in _index_voices().values()}
    tags_by_name |= {_fold_name(name): code for code, name in Locale("en").languages.items()}
    if tag := tags_by_name.get(key) or tags_by_name.get(first_subtag):  # "German (Austria)"
        return _find_by_tag(_fold_name(tag))
    for tag in filter(localedata.exists, (*LANGUAGES, *_index_voices())):
        if _fold_name(Locale(tag).language_name or "") == key:
            return _find_by_tag(tag)
    return None


def _index_voices() -> dict[str, EspeakVoice]:
    """Return eSpeak's voices by lower-case tag, without those of the registered languages."""
    voices = {voice.identifier.lower(): voice for voice in list_voices()}
    codes = {tag: tag.partition("-")[0] for tag in voices}
    return {tag: voices[tag] for tag, code in codes.items() if ALIASES.get(code, code) not in LANGUAGES}


@cache
def _load_language(import_path: str) -> Language:
    return resolve_name(import_path)()


@cache
def _load_espeak_language(voice: EspeakVoice) -> Language:
    from babblelab.stimuli.languages.best_effort import BestEffortLanguage

    return BestEffortLanguage(voice)
