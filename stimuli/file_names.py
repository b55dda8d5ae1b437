"""Texts and labels from the names of audio files: plain names such as `bad_2`, or a pattern's fields."""

import re
from collections import Counter
from collections.abc import Sequence

from babblelab.stimuli.errors import InputError

AUDIO_SUFFIX = re.compile(
    r"\.(wave?|flac|og[ga]|opus|mp[34]|m4[av]|aac|aif[fc]?|au|caf|sph|w64|wma|webm|mov|mk[av]|avi|3gp|amr)",
    re.IGNORECASE,
)
NUMBERED_STEM = re.compile(r"(.+?)(?:[ _-]+|\s*\(|(?<=[a-zA-Z]))(\d+)\)?")  # bad_2, bad2, Bad (2)
EXAMPLE_PATTERN = "{speaker}_{condition}_{text}"
PATTERN_FIELD = re.compile(r"(\{[^{}]*\}|\*)")
FIELD_SEPARATOR = re.compile(r"([ _.-]+)")
NUMBER = re.compile(r"0|[1-9]\d*")
# In a stem without its token: a digit, a second suffix, a one-letter field, or a file manager's copy.
CODE = re.compile(r"\d|\w\.\w\w|__|(?:^|_)[b-hj-z]_|_[b-hj-z]$| - copy$", re.IGNORECASE)
SERIAL_STEM = re.compile(r"[a-z]\d+|[a-z][_-]0\d+", re.IGNORECASE)  # s01, P7
SERIAL_PREFIX = re.compile(
    r"\d+|(new )?(audio|clip|file|item|list|participant|rec|recording|sample|sent|sentence|sound|speaker|spk"
    r"|stim|stimulus|subject|take|talker|token|track|trial|untitled|utt|utterance|voice|word)"
)
CARRIER_WORDS = frozenset({"a", "an", "the", "i", "he", "she", "it", "we", "is", "to", "say", "again"})
MAX_LABEL_FIELDS = 3  # a name with more words than this, and no code, is a sentence


def parse_stem(stem: str) -> tuple[str, str]:
    """Return the text and the token of a plain name: "Ice_cream_2" gives ("ice cream", "2")."""
    text, token = _split_token(stem)
    return _format_text(text), token


def find_coded_stems(stems: Sequence[str]) -> list[str]:
    """Return the stems of one directory that hold more than a text and a token, or that may hold no text."""
    bases = [_split_token(stem)[0] for stem in stems]
    are_numbered = all(base != stem or stem.isdigit() for base, stem in zip(bases, stems, strict=True))
    if are_numbered and all(SERIAL_PREFIX.fullmatch(_format_text(base)) for base in bases):
        return list(stems)
    if _has_label_field(bases):
        return list(stems)
    return [
        stem
        for stem, base in zip(stems, bases, strict=True)
        if SERIAL_STEM.fullmatch(stem) or (CODE.search(base) and not NUMBER.fullmatch(base))
    ]


def suggest_pattern(stems: Sequence[str]) -> str | None:
    """Return a pattern that fits the first stem, or None if none of its fields can be a text."""
    parts = FIELD_SEPARATOR.split(stems[0])
    fields = parts[::2]
    rows = [row for stem in stems if len(row := FIELD_SEPARATOR.split(stem)[::2]) == len(fields)]
    word_indices = [index for index, field in enumerate(fields) if field.replace("'", "").isalpha()]
    if not word_indices or SERIAL_PREFIX.fullmatch(parse_stem(stems[0])[0]):
        return None
    text_index = max(reversed(word_indices), key=lambda index: len({row[index] for row in rows}))
    label_names = ["speaker", "condition"]
    for index, field in enumerate(fields):
        if index == text_index:
            name = "text"
        elif field.isdigit():
            name = "item" if index < text_index else "token"
        else:
            name = label_names.pop(0) if label_names else ""
        parts[2 * index] = f"{{{name}}}" if name and f"{{{name}}}" not in parts else "*"
    return "".join(parts)


class NamePattern:
    """A template for the paths of a set's files, such as `{speaker}/{condition}_{text}`.

    Each field names a manifest column, and `*` matches a field that is discarded. Only `{text}` can contain
    the separators beside it, so a path has one interpretation.

    Attributes:
        depth: The number of directories in a matching path.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        template = re.sub(rf"{AUDIO_SUFFIX.pattern}$", "", pattern.replace("\\", "/"), flags=re.IGNORECASE)
        parts = PATTERN_FIELD.split(template.removeprefix("./"))
        literals, self._names = parts[::2], [part.strip("{}* ").lower() for part in parts[1::2]]
        if cause := _find_pattern_error(literals, self._names):
            raise InputError(f"The pattern {pattern!r} {cause}. An example is '{EXAMPLE_PATTERN}'.")
        self.depth = "".join(literals).count("/")
        expression = re.escape(literals[0])
        for name, before, after in zip(self._names, literals, literals[1:], strict=False):
            separators = "" if name == "text" else re.sub(r"[^\W_]", "", before[-1:] + after[:1])
            expression += f"([^/{re.escape(separators)}]+){re.escape(after)}"
        self._expression = re.compile(expression, re.IGNORECASE)

    def parse_path(self, file: str) -> dict[str, str]:
        """Return the cells of `file`, a relative path. Without a `{token}` field, the text may end in one."""
        if not (match := self._expression.fullmatch(file.rpartition(".")[0])):
            raise InputError(f"{file!r} does not match the pattern {self._pattern!r}.")
        cells = {name: value for name, value in zip(self._names, match.groups(), strict=True) if name}
        text, token = (cells["text"], cells["token"]) if "token" in cells else _split_token(cells["text"])
        if not (text := _format_text(text)):
            raise InputError(f"{file!r} has an empty text under the pattern {self._pattern!r}.")
        return cells | {"text": text, "token": token}


def _find_pattern_error(literals: Sequence[str], names: Sequence[str]) -> str | None:
    if any("{" in literal or "}" in literal for literal in literals):
        return "has an unmatched brace"
    if "text" not in names:
        return "has no {text} field"
    if not all(literals[1:-1]):
        return "needs a separator between each two fields"
    for name, use_count in Counter(filter(None, names)).items():
        if use_count > 1:
            return f"has the field {{{name}}} {use_count} times"
        if name in ("file", "phones") or not name.isidentifier():
            return f"cannot have a field named {{{name}}}"
    return None


def _split_token(stem: str) -> tuple[str, str]:
    match = NUMBERED_STEM.fullmatch(stem)
    return (match[1], match[2]) if match else (stem, "1")


def _format_text(name: str) -> str:
    return name.replace("_", " ").strip().lower()


def _has_label_field(bases: Sequence[str]) -> bool:
    """Detect names such as `anna_bad` and `anna_bed`, in which one field's values recur across the texts."""
    rows = {tuple(re.split(r"[_-]+", base.lower())) for base in bases}
    field_counts = set(map(len, rows))
    if len(field_counts) != 1 or not 2 <= field_counts.pop() <= MAX_LABEL_FIELDS:
        return False
    columns = map(set, zip(*rows, strict=True))
    return any(2 * len(values) <= len(rows) and not values <= CARRIER_WORDS for values in columns)
