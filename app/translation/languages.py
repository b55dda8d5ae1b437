"""The language tags of stimuli and pages, and which of them have a shipped catalogue."""

import re
from functools import cache
from pathlib import Path

from babblelab.app.translation.translator import SOURCE_LANGUAGE
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language

LOCALE_DIRECTORY = Path(__file__).with_name("locales")
TAG_PATTERN = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?(?:-[a-z0-9]{1,8})*")
TRADITIONAL_CHINESE_PATTERN = re.compile(r"zh-(?:Hant|TW|HK|MO)\b")


def parse_language_tag(text: str) -> str | None:
    """Return the language, script and region of a BCP 47 tag in their usual case, or None if it is no tag."""
    if not (match := TAG_PATTERN.fullmatch(text.strip().lower().replace("_", "-"))):
        return None
    language, script, region = match.groups("")
    return "-".join(filter(None, (language, script.title(), region.upper())))


def resolve_language_tag(name: str) -> str:
    """Return the tag of a language that can be scored, with any script or region that `name` gives.

    Raises:
        InputError: The language is unknown. The message lists the known ones.
    """
    language, tag = get_language(name), parse_language_tag(name)
    return tag if tag and tag.partition("-")[0] == language.code else language.tag


def resolve_page_language(name: str) -> str:
    """Return the tag of a page language. Any well-formed tag is accepted, since it needs only a catalogue."""
    try:
        return resolve_language_tag(name)
    except InputError:
        if tag := parse_language_tag(name):
            return tag
        raise


@cache
def list_shipped_languages() -> list[str]:
    """Return the languages whose pages need no catalogue from the researcher."""
    return sorted([SOURCE_LANGUAGE, *(path.stem for path in LOCALE_DIRECTORY.glob("*.po"))])


def find_shipped_language(tag: str) -> str | None:
    """Return the shipped language that serves `tag`, such as `de` for `de-AT`. `zh` is Simplified Chinese."""
    language = tag.partition("-")[0]
    is_shipped = language in list_shipped_languages() and not TRADITIONAL_CHINESE_PATTERN.match(tag)
    return language if is_shipped else None
