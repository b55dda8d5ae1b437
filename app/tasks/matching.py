"""Matching the recordings of one utterance across conditions, for tasks that compare or rate systems.

The recordings that match are called an *item*, and share the cell `item` of `StudyItem.extra`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

from babblelab.app.design import StudyItem
from babblelab.stimuli.errors import InputError

ITEM_COLUMN = "item"


def _get_stem(file: str) -> str:
    return PurePosixPath(file).stem


def _join_labels(item: StudyItem, *labels: str) -> str:
    return " ".join(filter(None, (item.normalised_text, *labels))) if item.text else ""


# Each gives a recording's item, or "". Among those that match equally many recordings, the first is used.
_KEY_FUNCTIONS: tuple[Callable[[StudyItem], str], ...] = (
    lambda item: _get_stem(item.file),
    lambda item: _get_stem(item.extra.get("source") or item.file),  # the input of `stimuli prepare`
    lambda item: _join_labels(item, item.speaker, item.token),
    lambda item: _join_labels(item, item.token),
    _join_labels,
    lambda item: item.file,
)


def assign_items(items: list[StudyItem]) -> list[StudyItem]:
    """Set each recording's `item`, from its manifest or else from its file name, source or text.

    A rule qualifies if it gives different items to the recordings of each condition, and one text to each
    item, and agrees with any `item` that an earlier task set. The one with the fewest items is used.

    Raises:
        InputError: Only some recordings have an `item` in their manifests.
    """
    unlabelled_items = [item for item in items if not item.extra.get(ITEM_COLUMN)]
    if not unlabelled_items:
        return items
    candidates = [keys for get_key in _KEY_FUNCTIONS if _is_valid(items, keys := list(map(get_key, items)))]
    if len(unlabelled_items) < len(items) and not candidates:
        item = unlabelled_items[0]
        raise InputError(
            f"{item.set}/{item.file} has no `{ITEM_COLUMN}`, but other stimuli do. Fill in that manifest "
            "column for all stimuli, or for none."
        )
    fallback_keys = [f"{item.set}/{item.file}" for item in items]
    keys = min(candidates, key=lambda keys: len(set(keys)), default=fallback_keys)
    return [
        item.model_copy(update={"extra": item.extra | {ITEM_COLUMN: key}})
        for item, key in zip(items, keys, strict=True)
    ]


def _is_valid(items: Sequence[StudyItem], keys: list[str]) -> bool:
    pairs = list(zip(keys, items, strict=True))
    text_counts = Counter(key for key, _ in {(key, item.normalised_text) for key, item in pairs if item.text})
    is_distinct = len({(key, item.condition) for key, item in pairs}) == len(items)
    keeps_labels = all(item.extra.get(ITEM_COLUMN) in (None, "", key) for key, item in pairs)
    return all(keys) and is_distinct and keeps_labels and max(text_counts.values(), default=1) == 1


def list_utterance_keys(item: StudyItem) -> list[tuple[str, str]]:
    """Return the kind and value of each key by which a recording in another set may match, best first."""
    keys = {
        ITEM_COLUMN: item.extra.get(ITEM_COLUMN, ""),
        "stem": _get_stem(item.file),
        "source": _get_stem(item.extra.get("source") or item.file),
        "text": item.normalised_text,
    }
    return [(kind, value) for kind, value in keys.items() if value]


def group_by_item(items: Sequence[StudyItem], item_indices: Iterable[int]) -> dict[str, dict[str, int]]:
    """Map each item, and then each of its conditions, to the index of its recording, in order of index.

    Raises:
        InputError: Two recordings have the same item and condition.
    """
    recordings: dict[str, dict[str, int]] = defaultdict(dict)
    for index in sorted(item_indices):
        item = items[index]
        key = item.extra[ITEM_COLUMN]
        if (other := items[recordings[key].setdefault(item.condition, index)]) is not item:
            raise InputError(
                f"{other.set}/{other.file} and {item.set}/{item.file} both have the item {key!r} and the "
                f"condition {item.condition!r}. Give them different values of `{ITEM_COLUMN}`."
            )
    return dict(recordings)
