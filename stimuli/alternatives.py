"""The alternatives of a closed-set trial, which are the same for people and for machines.

The first rule that applies to a stimulus gives its alternatives:

1. `choices`, an explicit list.
2. `choices_by`, a manifest column: the texts of the stimuli that have the same value in it.
3. The stimulus's cell in the manifest's `choices` column.
4. The texts of all stimuli in its pool, which is a study's group or a recognised set.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.protocol import Language
from babblelab.stimuli.table_parsing import normalise_column_name

type ManifestRow = Mapping[str, str]


def find_own_alternatives(
    rows: Sequence[ManifestRow],
    choices: Sequence[str] = (),
    choices_by: str | None = None,
    language: Language | str | None = None,
) -> list[list[str]]:
    """Return each row's alternatives by rule 2 or 3, or an empty list where rule 1 or 4 applies.

    `language` is that of the rows that have no `language` cell.
    """
    if choices and choices_by:
        raise InputError("Both `choices` and `choices_by` are set. Give only one of them.")
    if choices:
        return [[] for _ in rows]
    if not choices_by:
        return [parse_choices_cell(row, language) for row in rows]
    values, texts_by_value = [_get_cell(row, choices_by) for row in rows], defaultdict(list)
    for row, value in zip(rows, values, strict=True):
        if not value:
            raise InputError(
                f"`choices_by`: {row['file']} has no {choices_by!r} in its manifest, "
                f"whose columns are {', '.join(row)}."
            )
        texts_by_value[value].append(row["text"])
    languages = {
        value: _get_cell(row, "language") or language for row, value in zip(rows, values, strict=True)
    }
    alternatives = {
        value: sort_distinct_texts(texts, languages[value]) for value, texts in texts_by_value.items()
    }
    return [alternatives[value] for value in values]


def list_shared_alternatives(
    pool_texts: Iterable[str], choices: Sequence[str] = (), language: Language | str | None = None
) -> list[str]:
    """Return the alternatives by rule 1 or 4."""
    return sort_distinct_texts(choices or pool_texts, language)


def parse_choices_cell(row: ManifestRow, language: Language | str | None = None) -> list[str]:
    """Return the alternatives that the row's `choices` cell lists, separated by `|`."""
    return sort_distinct_texts(_get_cell(row, "choices").split("|"), _get_cell(row, "language") or language)


def sort_distinct_texts(texts: Iterable[str], language: Language | str | None = None) -> list[str]:
    """Return one spelling per normalised text, sorted so that the order does not reveal the target."""
    normalise_text = get_language(language).normalise_text
    spellings = {normalise_text(text): text.strip() for text in sorted(set(texts))}
    return [spellings[key] for key in sorted(spellings) if key]


def _get_cell(row: ManifestRow, column: str) -> str:
    key = normalise_column_name(column)
    return next((cell for name, cell in row.items() if normalise_column_name(name) == key), "")
