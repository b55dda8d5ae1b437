"""The languages of a study: that of each stimulus, and that of the listener's pages."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from babblelab.app.design import StudyItem
from babblelab.app.studies.settings import StudySettings
from babblelab.app.texts import is_english
from babblelab.app.translation.languages import resolve_language_tag
from babblelab.app.translation.translator import Translator
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE

LANGUAGE_COLUMN = "language"

_resolve_cell = lru_cache(maxsize=256)(resolve_language_tag)


def get_manifest_language(item: StudyItem) -> str:
    """Return the item's cell in the manifest column `language`, or an empty string."""
    return next((cell for name, cell in item.extra.items() if name.strip().lower() == LANGUAGE_COLUMN), "")


def assign_languages(
    settings: StudySettings, items: Sequence[StudyItem], default_language: str = ""
) -> list[StudyItem]:
    """Give each item the study's `language`, or else its own, which a library has set to the manifest's cell.

    An item with neither gets `default_language`, or else the language of the other items, or else English.
    """
    tags = [settings.language or _resolve_item_language(item) for item in items]
    if not default_language and not all(tags):
        default_language = find_common_language(filter(None, tags)) if any(tags) else DEFAULT_LANGUAGE
    if not default_language and not all(tags):
        item = items[tags.index("")]
        raise InputError(
            f"{item.set}/{item.file} has no `language` in its manifest, and the other stimuli are in "
            "several languages. Fill in that column."
        )
    return [
        item.model_copy(update={"language": tag or default_language})
        for item, tag in zip(items, tags, strict=True)
    ]


def find_common_language(tags: Iterable[str]) -> str:
    """Return the only one of `tags`, or the first subtag that all share, or else an empty string."""
    distinct_tags = set(tags)
    if len(distinct_tags) > 1:
        distinct_tags = {tag.partition("-")[0] for tag in distinct_tags}
    return distinct_tags.pop() if len(distinct_tags) == 1 else ""


def find_stimulus_language(items: Iterable[StudyItem]) -> str:
    """Return the language of the test items, or an empty string if they have several."""
    return find_common_language(item.language for item in items if item.role == "test")


def load_translator(settings: StudySettings, stimulus_language: str) -> Translator:
    """Return the messages of a study's pages. Babel is imported only if they are not the English ones."""
    language = settings.page_language or stimulus_language
    if not _needs_catalogue(settings, language):
        return Translator(language)
    from babblelab.app.translation.catalogues import build_translator

    return build_translator(language, settings.catalogue, settings.messages)


def check_page_language(settings: StudySettings, items: Sequence[StudyItem]) -> None:
    """Check that the pages have one language, and a valid translation of every message into it."""
    if not (language := settings.page_language or find_stimulus_language(items)):
        tags = ", ".join(sorted({item.language for item in items if item.role == "test"}))
        raise InputError(f"`page_language` is missing, and the stimuli are in several languages ({tags}).")
    if _needs_catalogue(settings, language):
        from babblelab.app.translation.catalogues import validate_translations

        validate_translations(language, settings.catalogue, settings.messages)


def _needs_catalogue(settings: StudySettings, language: str) -> bool:
    return bool(settings.catalogue or settings.messages) or not is_english(language)


def _resolve_item_language(item: StudyItem) -> str:
    try:
        return item.language and _resolve_cell(item.language)
    except InputError as error:
        raise InputError(f"{item.set}/{item.file}, manifest column `{LANGUAGE_COLUMN}`: {error}") from None
