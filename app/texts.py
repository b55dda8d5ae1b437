"""The words of targets and responses in a stimulus's language, for callers that have only its stored tag."""

from functools import cache, lru_cache

from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language

load_language = cache(get_language)


def is_english(language: str) -> bool:
    """Return whether the tag `language` is that of English, in any region."""
    return language.partition("-")[0] == DEFAULT_LANGUAGE


def normalise_in_language(text: str, language: str) -> str:
    """Return the spelling by which `text` is compared with other texts."""
    return load_language(language).normalise_text(text)


def split_words(text: str, language: str) -> list[str]:
    """Split `text` into words. Other languages need their parser, because some have no spaces."""
    return (text if is_english(language) else _parse_text(text, language)).split()


@lru_cache(maxsize=4096)
def _parse_text(text: str, language: str) -> str:
    return load_language(language).parse_text(text).text
