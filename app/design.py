"""A study's stored design (its items and groups), and the seeded randomisation that orders them.

The models' field names are the keys of the JSON in the `studies.design` column, so they must not change.
Randomisation uses SHA-256 instead of a library's generator, so that a seed gives the same order in every
version. The labels that callers pass are hash inputs, and must not change either.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

from babblelab.app.texts import normalise_in_language, split_words
from babblelab.stimuli.languages import DEFAULT_LANGUAGE

type ItemRole = Literal["test", "practice", "catch", "support"]  # a support item, such as noise, is no trial


class StudyItem(BaseModel, frozen=True):
    """A stimulus of a study. Its audio file is named after its index in `StudyDesign.items`."""

    role: ItemRole
    set: str
    file: str
    text: str
    phones: str = ""
    condition: str = ""
    speaker: str = ""
    token: str = ""
    extra: dict[str, str] = {}  # the manifest's other columns, and the levels of within-listener factors
    choices: list[str] = []  # if empty, `ListenerGroup.words` applies
    duration_ms: float = 0.0
    pool: str = ""  # set if only one task uses the item and it is in no cycle, as in "rating.gold"
    source_target: tuple[str, str] | None = None  # the manifest's text and phones, if they were corrected
    language: str = DEFAULT_LANGUAGE  # the BCP 47 tag of `text`

    @property
    def normalised_text(self) -> str:
        """The spelling by which the item's text is compared."""
        return self.normalise_text(self.text)

    @property
    def words(self) -> list[str]:
        """The words of the item's text."""
        return split_words(self.text, self.language)

    def normalise_text(self, text: str) -> str:
        """Normalise a response or an alternative in the item's language."""
        return normalise_in_language(text, self.language)


class ListenerGroup(BaseModel, frozen=True):
    """One cell of the between-listener design."""

    name: str
    levels: dict[str, str]  # factor -> level
    tasks: list[str]
    cycle: list[int]  # indices of its test items, ordered so that every contiguous range is balanced
    words: list[str]  # the alternatives shared by items that have no `choices`
    task_cycles: dict[str, list[int]] = {}  # replaces `cycle` for each task that names its own sets
    labels: list[str] = []  # the response labels of identification

    def get_cycle(self, task_name: str) -> list[int]:
        """Return the indices of the test items of one of `tasks`."""
        return self.task_cycles.get(task_name, self.cycle)


class StudyDesign(BaseModel, frozen=True):
    """A study's items and groups, with the sample rate and RMS level of all its audio."""

    format: Literal[1] = 1
    items: list[StudyItem]
    groups: list[ListenerGroup]
    rate_hz: int
    level_rms: float

    def list_item_indices(self, role: ItemRole, pool: str = "") -> list[int]:
        """Return the indices of the items that have `role` and `pool`."""
        return [index for index, item in enumerate(self.items) if item.role == role and item.pool == pool]


def hash_seed(seed: str, *labels: object) -> int:
    """Return a 64-bit integer that depends only on `seed` and `labels`."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, (seed, *labels))).encode()).digest()[:8])


def shuffle_by_seed[T](values: Iterable[T], seed: str, *labels: object) -> list[T]:
    """Return distinct `values` in a pseudorandom order that is independent of their input order."""
    return sorted(values, key=lambda value: hash_seed(seed, *labels, value))


def select_slot_range[T](cycle: Sequence[T], count: int | None, slot: int) -> list[T]:
    """Return the `count` elements of `cycle` (by default all) that follow those of the previous slot."""
    count = count or len(cycle)
    return [cycle[offset % len(cycle)] for offset in range(slot * count, (slot + 1) * count)]
