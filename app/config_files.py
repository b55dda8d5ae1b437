"""Reading and validating the TOML files that users write: study files and campaign files.

The field types accept every unambiguous variation: letter case, hyphens for underscores, and a single value
for a list. Validation errors name the key, state the problem and suggest a correction.
"""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import ErrorDetails

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_file

MAX_FILE_MB = 1
MAX_ENTRY_COUNT = 1000  # per list or table
MAX_SUGGESTION_COUNT = 25
MAX_SUGGESTED_TABLE_COUNT = 5  # a key that more tables have is suggested only in the first
LIST_INDEX_PATTERN = re.compile(r"\[\d+\]")
# Keyed by the prefix of pydantic's error type.
EXPECTED_VALUE_DESCRIPTIONS = {
    "int": "a whole number, such as 3",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "string_type": 'text in quotes, such as "words"',
    "string_pattern": "letters, digits, dots and hyphens only",
    "list": 'a list, such as ["a", "b"]; a list of tables has double brackets, as in [[{key}]]',
    "dict": "a table, which starts with the line [{key}]",
    "model": "a table, which starts with the line [{key}]",
}


def read_utf8_file(path: Path, description: str) -> str:
    """Read a text file of at most `MAX_FILE_MB`. `description` names it in error messages."""
    check_file(path, description, MAX_FILE_MB)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path, kind: str) -> dict[str, Any]:
    """Parse a TOML file. `kind` names the file in error messages: "study" or "campaign"."""
    text = read_utf8_file(path, f"{kind} file")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = _format_syntax_hint(text, str(error))
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError, ValueError:
        raise InputError(
            f"{path} is not a {kind} file: its brackets are nested too deeply, or a number is too long."
        ) from None


def _format_syntax_hint(text: str, message: str) -> str:
    """Quote the line of `text` that tomllib's `message` refers to, with the most likely correction."""
    line_number = message.rpartition("at line ")[2].partition(",")[0]
    if line_number.isdigit():
        line = text.split("\n")[int(line_number) - 1]
    else:
        line = text.rstrip().rpartition("\n")[2]
    if any(quote in line for quote in "\u201c\u201d\u2018\u2019"):
        hint = 'Use straight quotes (") instead of curly ones.'
    elif "\u00a0" in line:
        hint = "This line contains a no-break space, as text copied from a web page can. Retype its spaces."
    elif line.startswith("```"):
        hint = "Remove the ``` lines that were copied with the text."
    elif "\\" in line:
        hint = "Write paths with / instead of \\."
    elif "overwrite" in message or "twice" in message:
        hint = "Define each key and each table once."
    else:
        hint = (
            'Write key = value, with text in "quotes", lists in [brackets], and true or false in lower case.'
        )
    return f"\n  {line.strip()[:200]}\n  {hint}"


def normalise_key(key: str) -> str:
    """Return the canonical spelling of a key: `Max-Plays` becomes `max_plays`."""
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def _convert_to_lowercase(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _validate_unique_list(value: Any) -> Any:
    """Wrap a single string in a list, and reject a list that is too long or contains duplicates."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        if len(value) > MAX_ENTRY_COUNT:
            raise ValueError(f"has more than {MAX_ENTRY_COUNT:,} entries")
        if duplicates := [entry for index, entry in enumerate(value) if entry in value[:index]]:
            raise ValueError(f"lists {duplicates[0]!r} twice. Remove one")
    return value


def _validate_slug(value: Any) -> Any:
    value = _convert_to_lowercase(value)
    if isinstance(value, str):
        ascii_text = unicodedata.normalize("NFKD", value).encode("ascii", "ignore").decode()
        slug = re.sub(r"[^a-z0-9_-]+", "-", ascii_text).strip("-_")[:60] or "words"
        if slug != value:
            raise ValueError(f'takes 1 to 60 of the letters a to z, digits and hyphens. Try "{slug}"')
    return value


Lowercase = BeforeValidator(_convert_to_lowercase)
UniqueList = BeforeValidator(_validate_unique_list)
IntegerValue = Annotated[int, BeforeValidator(_reject_boolean)]
FloatValue = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_reject_boolean)]
Slug = Annotated[str, BeforeValidator(_validate_slug)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Labels = Annotated[list[Label], UniqueList]
MarkdownText = Annotated[str, StringConstraints(max_length=100_000)]


class ConfigTable(BaseModel):
    """Base class for a TOML table. If it has an `enabled` key, a boolean may replace the whole table."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, data: Any) -> Any:
        if isinstance(data, bool) and "enabled" in cls.model_fields:
            return {"enabled": data}
        if not isinstance(data, dict):
            return data
        _validate_unique_list([normalise_key(key) for key in data])
        return {normalise_key(key): value for key, value in data.items()}


def suggest_closest(value: str, options: Iterable[str]) -> str:
    """Return a sentence that suggests the option most similar to `value`, or else lists the options."""
    options_by_key = {option.casefold(): option for option in options}
    if matches := difflib.get_close_matches(value.casefold(), options_by_key, n=1):
        return f"Did you mean `{options_by_key[matches[0]]}`?"
    if not options_by_key:
        return "There are none yet."
    return f"Choose from: {', '.join(list(options_by_key.values())[:MAX_SUGGESTION_COUNT])}."


def iterate_keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """Yield every dotted key that `model` accepts."""
    for name, field in model.model_fields.items():
        yield prefix + name
        for annotation in (field.annotation, *get_args(field.annotation)):
            if isinstance(annotation, type) and issubclass(annotation, BaseModel):
                yield from iterate_keys(annotation, f"{prefix}{name}.")


def format_key(path: Iterable[str | int]) -> str:
    """Format the path of a value, as in `questionnaire.questions[1].text`. List indices become 1-based."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path)[1:]


def format_validation_error(error: ErrorDetails, model: type[BaseModel]) -> str:
    """Format one of pydantic's errors for `model` as a sentence. List indices are 1-based."""
    key = format_key(error["loc"])
    error_type, value = error["type"], error["input"]
    if error_type == "extra_forbidden":
        return f"`{key}` is not a known key. {_suggest_key(LIST_INDEX_PATTERN.sub('', key), model)}"
    if error_type == "missing":
        return f'`{key}` is missing. Add a line {error["loc"][-1]} = "...".'
    if error_type == "value_error":
        message = f"`{key}` {error['ctx']['error']}" if key else str(error["ctx"]["error"])
        return message if message.endswith((".", "?")) else f"{message}."
    if error_type == "literal_error":
        options = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        return f"`{key}` cannot be {format_value(value)}. {suggest_closest(str(value), options)}"
    if error_type == "string_too_short":
        return f"`{key}` is empty. Give it a value."
    if error_type == "too_short":
        return f"`{key}` has too few entries. Give at least {error['ctx']['min_length']}."
    for prefix, description in EXPECTED_VALUE_DESCRIPTIONS.items():
        if error_type.startswith(prefix):
            return f"`{key}` is {format_value(value)}, but must be {description.format(key=key)}."
    return f"`{key}` is {format_value(value)}, but {error['msg'].partition(' ')[2]}."


def format_value(value: Any) -> str:
    """Format a rejected value for an error message, in at most 60 characters."""
    text = "a table" if isinstance(value, dict) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _suggest_key(key: str, model: type[BaseModel]) -> str:
    """Suggest a key of the same table, unless a key of another table is a closer match."""
    table, _, name = key.rpartition(".")
    known_keys = [known_key.rpartition(".")[::2] for known_key in iterate_keys(model)]
    known_names = [known_name for _, known_name in known_keys]
    sibling_names = [known_name for parent, known_name in known_keys if parent == table]
    for cutoff in (1.0, 0.8):
        if difflib.get_close_matches(name, sibling_names, cutoff=cutoff):
            break
        if matches := difflib.get_close_matches(name, known_names, n=1, cutoff=cutoff):
            tables = [parent for parent, known_name in known_keys if known_name == matches[0]]
            tables = tables[:1] if len(tables) > MAX_SUGGESTED_TABLE_COUNT else sorted(tables)
            location = f"under [{'] or ['.join(tables)}]" if tables[0] else "at the top, above every [table]"
            return f"Did you mean `{matches[0]}`, {location}?"
    return suggest_closest(name, sibling_names)
