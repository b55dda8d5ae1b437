"""Looking up the translation of a message, and marking messages for extraction.

A message is its English text, with placeholders such as `{count}`. Placeholders are replaced by name, never
through `str.format`, so a researcher's translation cannot reach an attribute. This module does not import
Babel, which a worker that serves only English studies never loads.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape

SOURCE_LANGUAGE = "en"
PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")
PLURAL_PERIOD = 100  # plural rules repeat above 100


def N_(message: str) -> str:
    """Mark `message` for extraction, and return it. It is translated where it is displayed."""
    return message


def N_plural(singular: str, plural: str) -> tuple[str, str]:
    """Mark a message with plural forms for extraction, and return the first two arguments of `ngettext`."""
    return singular, plural


@dataclass(frozen=True, eq=False)
class Translator:
    """The messages of one study's pages. The defaults give English.

    Attributes:
        language: The BCP 47 tag of the pages.
        direction: The writing direction.
        translations: The plural forms, or the only form, of each message. Keys have no outer white space.
        script_messages: The messages that the page's scripts use.
        plural_indices: The index of the plural form for each count in the first two `PLURAL_PERIOD`s.
        decimal_symbol: The decimal separator.
    """

    language: str = SOURCE_LANGUAGE
    direction: Literal["ltr", "rtl"] = "ltr"
    translations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    script_messages: frozenset[str] = frozenset()
    plural_indices: Sequence[int] = ()
    decimal_symbol: str = "."

    def gettext(self, message: str, /, **values: object) -> str:
        """Translate `message` and fill its placeholders. A researcher's own text is returned unchanged.

        The result is plain text, unless a value is `Markup`, in which case everything else is escaped.
        """
        forms = self.translations.get(message.strip())
        return self._fill_placeholders(forms[0] if forms else message, values)

    def ngettext(self, singular: str, plural: str, count: int) -> str:
        """Translate the form of a message that suits `count`, which also fills `{count}`."""
        text = singular if count == 1 else plural
        if forms := self.translations.get(singular):
            index = self.plural_indices[min(count, PLURAL_PERIOD + count % PLURAL_PERIOD)]
            text = forms[index] if index < len(forms) else forms[0]
        return self._fill_placeholders(text, {"count": count})

    def translate_labels(self, labels: Sequence[str]) -> Sequence[str]:
        """Translate the labels of a scale, unless it has any of a researcher's own."""
        is_source_language = self.language.partition("-")[0] == SOURCE_LANGUAGE  # it has only overrides
        if is_source_language or all(label in self.translations for label in labels):
            return [self.gettext(label) for label in labels]
        return labels

    @cached_property
    def script_catalogue(self) -> Markup:
        """The JSON that messages.js reads, which is safe inside a script element."""
        translations = {key: forms for key, forms in self.translations.items() if key in self.script_messages}
        content = {"translations": translations, "pluralIndices": self.plural_indices}
        return htmlsafe_json_dumps(content, ensure_ascii=False, separators=(",", ":"))

    def _fill_placeholders(self, text: str, values: Mapping[str, object]) -> str:
        if not values:
            return text
        texts = {name: self._format_value(value) for name, value in values.items()}
        if is_markup := any(isinstance(value, Markup) for value in values.values()):
            text, texts = escape(text), {name: escape(value) for name, value in texts.items()}
        text = PLACEHOLDER_PATTERN.sub(lambda match: texts.get(match[1], match[0]), text)
        return Markup(text) if is_markup else text

    def _format_value(self, value: object) -> str:
        if isinstance(value, float):
            return f"{value:g}".replace(".", self.decimal_symbol)
        return value if isinstance(value, str) else str(value)


ENGLISH = Translator()
