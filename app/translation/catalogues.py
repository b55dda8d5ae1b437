"""Reading, combining, validating and writing gettext catalogues.

A study's messages come from the shipped catalogue of its language, then from its own catalogue, and then from
its `[messages]` table. Each source replaces the entries of the previous ones. Only `validate_translations` is
strict, so that a stored study still opens when a later version has other messages.
"""

import gettext
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.messages import Catalog, Message
from babel.messages.pofile import PoFileError, PoFileParser, write_po
from babel.numbers import get_decimal_symbol

from babblelab.app.config_files import format_value, suggest_closest
from babblelab.app.translation.languages import (
    LOCALE_DIRECTORY,
    find_shipped_language,
    list_shipped_languages,
    resolve_page_language,
)
from babblelab.app.translation.translator import (
    PLACEHOLDER_PATTERN,
    PLURAL_PERIOD,
    SOURCE_LANGUAGE,
    Translator,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file

type Translations = Mapping[str, Sequence[str]]

TEMPLATE_PATH = LOCALE_DIRECTORY / "messages.pot"
MAX_PLURAL_FORM_COUNT = 6
MAX_LISTED_MESSAGE_COUNT = 5
LINE_WIDTH = 110
# Babel drops the first and last character of a string without checking that they are quotes.
LINE_PATTERN = re.compile(r'(?:#.*|(?:(?:msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?) +)?".*")?')
BRACES_PATTERN = re.compile(r"\{([^{}]*)\}")
TEMPLATE_HEADER = """\
# The messages of babblelab's listener pages. Write each translation in its msgstr.
# Keep every {placeholder} as it is. **Bold** and *italic* are Markdown."""


class _BoundedCatalog(Catalog):
    """A catalogue that checks its header's `nplurals`, because the parser allocates that many strings."""

    @property
    def num_plurals(self) -> int:
        if not 1 <= (count := super().num_plurals) <= MAX_PLURAL_FORM_COUNT:
            raise ValueError(f"nplurals is {count}, but must be from 1 to {MAX_PLURAL_FORM_COUNT}")
        return count


class SourceMessages:
    """The messages of the shipped template.

    Attributes:
        placeholders: The names of each message's placeholders.
        plural_messages: The singular of each message that has plural forms.
        script_messages: The messages that JavaScript uses.
    """

    def __init__(self) -> None:
        self.placeholders: dict[str, set[str]] = {}
        plural_messages, script_messages = set(), set()
        for message in _list_entries(_read_shipped_file(TEMPLATE_PATH)):
            key = _get_key(message)
            self.placeholders[key] = set(PLACEHOLDER_PATTERN.findall(" ".join(_list_forms(message.id))))
            if message.pluralizable:
                plural_messages.add(key)
            if any(path.endswith(".js") for path, _ in message.locations):
                script_messages.add(key)
        self.plural_messages, self.script_messages = frozenset(plural_messages), frozenset(script_messages)
        self._keys_by_spelling = {_normalise_spelling(key): key for key in self.placeholders}

    def find_key(self, text: str) -> str | None:
        """Return the message that `text` names, whatever its white space and its style of ellipsis."""
        return self._keys_by_spelling.get(_normalise_spelling(text))


load_source_messages = cache(SourceMessages)


def build_translator(
    language: str, catalogue_text: str = "", overrides: Translations | None = None
) -> Translator:
    """Combine the shipped catalogue of the tag `language` with a study's catalogue and overrides."""
    source, locale = load_source_messages(), _find_locale(language)
    shipped_translations, plural_indices = _load_shipped_translations(find_shipped_language(language))
    translations = dict(shipped_translations)
    if catalogue_text:
        catalogue = parse_catalogue(catalogue_text, language)
        translations |= _list_translations(catalogue)
        plural_indices = plural_indices or _compute_plural_indices(catalogue)
    translations |= {source.find_key(text) or text: forms for text, forms in (overrides or {}).items()}
    return Translator(
        language=language,
        direction="rtl" if locale and locale.text_direction == "rtl" else "ltr",
        translations=translations,
        script_messages=source.script_messages,
        plural_indices=plural_indices,
        decimal_symbol=get_decimal_symbol(locale) if locale else ".",
    )


def validate_translations(language: str, catalogue_text: str, overrides: Translations) -> None:
    """Check that every message can be shown in `language`. An InputError names the first invalid entry."""
    if not (find_shipped_language(language) or catalogue_text):
        raise InputError(
            f"`catalogue` is missing: the pages exist in {', '.join(list_shipped_languages())}, but not in "
            f"{language!r}. Set `page_language` to one of those, or translate the file that `babblelab study "
            f"catalogue {language} --out {language}.po` writes and give it as the study's `catalogue`."
        )
    translator = build_translator(language, catalogue_text, overrides)
    form_count = max(translator.plural_indices) + 1
    if catalogue_text:
        catalogue = parse_catalogue(catalogue_text, language)
        if not find_shipped_language(language):
            form_count = catalogue.num_plurals  # its rule may have a form for millions
        if (own_language := _get_language(catalogue)) not in ("", language.partition("-")[0]):
            raise InputError(
                f"`catalogue` is for the language {own_language!r}, but the pages are in {language!r}. "
                "Correct `page_language`, or the catalogue's header."
            )
        for message in filter(_is_translated, _list_entries(catalogue)):
            location = f"`catalogue`, line {message.lineno}"
            _validate_entry(location, _get_key(message), _list_forms(message.string), form_count)
    for text, forms in overrides.items():
        _validate_entry("`messages`", load_source_messages().find_key(text) or text, forms, form_count)
    if find_shipped_language(language) != SOURCE_LANGUAGE and (keys := list_missing_messages(translator)):
        raise InputError(
            f"`catalogue` lacks the translation of {len(keys)} message(s), or marks it as fuzzy, including "
            f"{', '.join(map(format_value, keys[:MAX_LISTED_MESSAGE_COUNT]))}. Fill in each msgstr. "
            "To keep a message in English, copy its msgid."
        )


def list_missing_messages(translator: Translator) -> list[str]:
    """Return the messages that `translator` has no translation of."""
    return [key for key in load_source_messages().placeholders if key not in translator.translations]


def parse_catalogue(text: str, language: str | None = None) -> Catalog:
    """Parse the text of a .po file. Without a plural rule in its header, that of `language` applies."""
    lines = text.split("\n")
    for line_number, line in enumerate(lines, 1):
        if not LINE_PATTERN.fullmatch(line.strip()):
            raise InputError(
                f"`catalogue`, line {line_number}: {format_value(line.strip())} is not a line of a .po file. "
                'Write each text in straight quotes, as in msgstr "text".'
            )
    catalogue = _BoundedCatalog(locale=_find_locale(language) if language else None)
    try:
        PoFileParser(catalogue, ignore_obsolete=True, abort_invalid=True).parse(lines)
        _ = catalogue.num_plurals  # validates it, even if no entry has plural forms
    except PoFileError as error:
        reason = str(error).rpartition(" on ")[0]
        raise InputError(f"`catalogue`, line {error.lineno + 1}: {reason}.") from None
    except ValueError as error:
        raise InputError(f"`catalogue` has an invalid header: {error}.") from None
    return catalogue


def write_catalogue(language: str, out: Path | str) -> None:
    """Write the messages of the listener's pages as a gettext catalogue to translate or to correct.

    Args:
        language: The language's name or BCP 47 tag, such as `it` or `pt-BR`. If its catalogue is shipped,
            the file has those translations. Otherwise they are empty.
        out: The .po file to create.

    Raises:
        InputError: `language` is neither a tag nor a known name, or `out` exists.
    """
    tag = resolve_page_language(language)
    if (path := Path(out)).exists():
        raise InputError(f"{path} exists. Choose another file.")
    if (shipped_language := find_shipped_language(tag)) not in (None, SOURCE_LANGUAGE):
        write_file(path, (LOCALE_DIRECTORY / f"{shipped_language}.po").read_bytes())
        return
    catalogue = create_catalogue(tag, TEMPLATE_HEADER)
    for message in _list_entries(_read_shipped_file(TEMPLATE_PATH)):
        message.string = ("",) * catalogue.num_plurals if message.pluralizable else ""
        catalogue[message.id] = message
    write_file(path, format_catalogue(catalogue))


def create_catalogue(language: str | None, header_comment: str) -> Catalog:
    """Return an empty catalogue with the plural rule of `language`, or a template if that is None."""
    return Catalog(
        locale=language and language.replace("-", "_"),
        header_comment=header_comment,
        project="babblelab",
        version=version("babblelab"),
        msgid_bugs_address="the project's issue tracker",
        fuzzy=False,
    )


def format_catalogue(catalogue: Catalog) -> bytes:
    """Return a .po file. It has no line numbers, so that it changes only if a message does."""
    buffer = io.BytesIO()
    write_po(buffer, catalogue, width=LINE_WIDTH, include_lineno=False, ignore_obsolete=True)
    return buffer.getvalue().rstrip() + b"\n"


def _validate_entry(location: str, key: str, forms: Sequence[str], form_count: int) -> None:
    source = load_source_messages()
    if (expected_names := source.placeholders.get(key)) is None:
        suggestion = suggest_closest(key, source.placeholders)
        advice = suggestion if suggestion.startswith("Did") else "`babblelab study catalogue` lists them."
        raise InputError(f"{location}: {format_value(key)} is not an English message of the pages. {advice}")
    subject, is_plural = f"{location}: the translation of {format_value(key)}", key in source.plural_messages
    if len(forms) not in (1, expected_count := form_count if is_plural else 1):
        raise InputError(f"{subject} has {len(forms)} plural forms, but needs {expected_count}.")
    names = {name for form in forms for name in BRACES_PATTERN.findall(form)}  # "one" may replace {count}
    if unknown_names := names - expected_names:
        raise InputError(f"{subject} has {{{min(unknown_names)}}}, which is not one of its placeholders.")
    if missing_names := expected_names - names:
        raise InputError(f"{subject} lacks the placeholder {{{min(missing_names)}}}. Add it.")


@cache
def _load_shipped_translations(language: str | None) -> tuple[Translations, Sequence[int]]:
    """Return the translations and the plural indices of a shipped language. Both are empty for None."""
    if language is None:
        return {}, ()
    if language == SOURCE_LANGUAGE:
        return {}, _compute_plural_indices(Catalog(SOURCE_LANGUAGE))
    catalogue = _read_shipped_file(LOCALE_DIRECTORY / f"{language}.po")
    return _list_translations(catalogue), _compute_plural_indices(catalogue)


def _read_shipped_file(path: Path) -> Catalog:
    return parse_catalogue(path.read_text(encoding="utf-8"))


def _compute_plural_indices(catalogue: Catalog) -> list[int]:
    with suppress(ValueError, ArithmeticError):
        indices = list(map(gettext.c2py(catalogue.plural_expr), range(2 * PLURAL_PERIOD)))
        if min(indices) >= 0 and max(indices) < catalogue.num_plurals:
            return indices
    raise InputError(
        f"`catalogue` has an invalid Plural-Forms header: {format_value(catalogue.plural_forms)}."
    )


def _find_locale(tag: str) -> Locale | None:
    """Return the CLDR data of `tag`, or else of its longest prefix that has any."""
    try:
        return Locale.parse(tag, sep="-")
    except UnknownLocaleError:
        return _find_locale(tag.rpartition("-")[0]) if "-" in tag else None


def _get_language(catalogue: Catalog) -> str:
    return (catalogue.locale_identifier or "").partition("_")[0].lower()


def _list_entries(catalogue: Catalog) -> list[Message]:
    return [message for message in catalogue if message.id]  # the header has an empty id


def _list_translations(catalogue: Catalog) -> dict[str, list[str]]:
    messages = filter(_is_translated, _list_entries(catalogue))
    return {_get_key(message): _list_forms(message.string) for message in messages}


def _is_translated(message: Message) -> bool:
    return not message.fuzzy and all(_list_forms(message.string))


def _get_key(message: Message) -> str:
    return _list_forms(message.id)[0]


def _list_forms(text: str | Sequence[str] | None) -> list[str]:
    return [form.strip() for form in ([text or ""] if isinstance(text, str | None) else text)]


def _normalise_spelling(text: str) -> str:
    return "".join(text.replace("...", "…").replace("\u2019", "'").split())
