"""The labels of joined response tables: their display order, and listener IDs that occur in several."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from babblelab.evaluation.columns import DICTATION, HUMAN, SIMULATED, get_text_column
from babblelab.stimuli.errors import InputError

type SortKey = tuple[int, list[float | str]]

NUMBER_PATTERN = re.compile(r"(\d+(?:\.\d+)?)", re.ASCII)
QUIET_PATTERN = re.compile(r"(?<![a-z])(?:quiet|clean|clear|inf|no[ _-]?noise)(?![a-z])")
# The separators, sign and unit prefix between a label's stem and its number.
NUMBER_PREFIX_PATTERN = re.compile(r"[\W_]*(?:snr[\W_]*)?(?:(?:minus|plus|neg)[ _]?)?$")
MINUS_PATTERN = re.compile(r"(?:(?:^|[\W_]|snr)-|minus[ _]?|neg[ _]?)$")
# Phases of a study, which sort in temporal order.
PHASE_PATTERN = re.compile(r"(?<![a-z])(pre|post|before|after)(?=test|training|[^a-z]|$)")
PHASE_SORT_TEXTS = {"pre": "post\1", "post": "post\2", "before": "after\1", "after": "after\2"}

# IDs that a program generates, and that two studies therefore do not reuse for different people.
GENERATED_ID_PATTERN = re.compile(
    r"""
    L[2-9A-HJKMNP-TV-Z]{11}                              # the listening service
    | (?!.*000)A(?=.*\d)[0-9A-Z]{11,20}                  # Mechanical Turk
    | R_[0-9A-Za-z]{15}                                  # Qualtrics
    | (?!.*00)\d{7,}(?:\.0)?                             # Gorilla
    | .*(?i:[0-9a-f]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}).*   # Prolific, hashes and UUIDs
    | (?=[0-9A-Za-z]{8,}$)(?:.*?(?:\d[A-Za-z])){2}.*     # other random letters and digits
    | \S+@\S+\.\S+                                       # email addresses
    """,
    re.VERBOSE | re.ASCII,
)
MAX_LISTED_IDS = 8


def sort_names(labels: Iterable[str]) -> list[str]:
    """Sort human listeners and dictation first, and then naturally: L2 before L10."""
    return sorted(labels, key=lambda label: (label not in (HUMAN, DICTATION), _split_numbers(label.lower())))


def sort_levels(labels: Collection[str]) -> list[str]:
    """Sort conditions by the values of their numbers: snr-10, snr-5, snr+0, quiet; but run-2, run-10.

    A hyphen is a minus sign at the start, after a separator or "snr", before "dB", or where another label has
    a plus sign or no sign at that position. Quiet is an infinite SNR, and pre precedes post.
    """
    parts_by_label = {label: _split_numbers(_normalise_level(label)) for label in labels}
    prefixes = {str(text) for parts in parts_by_label.values() for text in parts[:-1:2]}
    stems = {NUMBER_PREFIX_PATTERN.sub("", prefix) for prefix in prefixes}
    snr_stems = {NUMBER_PREFIX_PATTERN.sub("", prefix) for prefix in prefixes if "snr" in prefix}

    def build_key(label: str) -> SortKey:
        parts = parts_by_label[label].copy()
        for index in range(1, len(parts), 2):
            prefix, suffix = str(parts[index - 1]), str(parts[index + 1])
            is_signed = re.match(r"[ _]?db", suffix) or {prefix[:-1], prefix[:-1] + "+"} & prefixes
            is_range = index > 1 and prefix == "-"
            if not is_range and (MINUS_PATTERN.search(prefix) or (prefix.endswith("-") and is_signed)):
                parts[index] = -float(parts[index])
            parts[index - 1] = NUMBER_PREFIX_PATTERN.sub("", prefix)
        if prefixes and (quiet := QUIET_PATTERN.search(text := str(parts[-1]))):
            stem = NUMBER_PREFIX_PATTERN.sub("", text[: quiet.start()])
            has_noisy_version = stem in stems
            return int(not stem and len(parts) == 1 and not has_noisy_version), [
                *parts[:-1],
                stem,
                math.inf,
                text[quiet.end() :],
            ]
        # Beside natural_snr-5, the condition natural has no noise.
        return 0, [*parts, math.inf, ""] if len(parts) == 1 and parts[0] in snr_stems else parts

    return sorted(labels, key=lambda label: (build_key(label), label))


def _normalise_level(label: str) -> str:
    text = label.lower().replace("\u2212", "-").replace("\u2013", "-")
    text = re.sub(r"(?<=\d),(?=\d{1,2}(?!\d))", ".", text)  # a decimal comma
    return PHASE_PATTERN.sub(lambda match: PHASE_SORT_TEXTS[match[1]], text)


def _split_numbers(text: str) -> list[float | str]:
    """Split `text` into alternating texts and unsigned numbers, starting and ending with a text."""
    return [float(part) if index % 2 else part for index, part in enumerate(NUMBER_PATTERN.split(text))]


def resolve_listener_ids(
    tables: Sequence[pd.DataFrame],
    table_labels: Sequence[str],
    same_listeners: bool | None,
    excluded_listeners: Collection[str] = (),
) -> list[pd.DataFrame]:
    """Decide whether the listener IDs that occur in several tables denote the same people.

    Machines are never ambiguous, and neither are IDs of different listener kinds.

    Args:
        tables: The response tables.
        table_labels: A distinct name for each table.
        same_listeners: True if a repeated ID is one person, and False if it is one person per table. None
            accepts only generated IDs, such as the listening service's codes.
        excluded_listeners: The IDs to exclude from the rates.

    Returns:
        The tables. If `same_listeners` is False, each repeated ID has its table's label, as in "3 (pilot)".

    Raises:
        InputError: If `same_listeners` is None and a repeated ID is ambiguous, or if it is False and a
            repeated ID is in `excluded_listeners`.
    """
    if same_listeners or len(tables) < 2:
        return list(tables)
    occurrences: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for index, table in enumerate(tables):
        kinds, listeners = (get_text_column(table, name) for name in ("listener_kind", "listener"))
        for kind, listener in pd.concat([kinds, listeners], axis=1).drop_duplicates().to_numpy().tolist():
            if listener and (kind := kind or HUMAN) in (HUMAN, SIMULATED):
                key = unicodedata.normalize("NFKC", str(listener)).lower()
                occurrences[kind, key].append((index, str(listener)))
    repeated = [pair for pairs in occurrences.values() if pairs[0][0] != pairs[-1][0] for pair in pairs]
    repeated_ids = {listener for _, listener in repeated}

    if same_listeners is None:
        if ambiguous_ids := sort_names(_find_ambiguous_ids(repeated_ids)):
            indices = sorted(
                {index for index, listener in repeated if listener in set(ambiguous_ids[:MAX_LISTED_IDS])}
            )
            raise InputError(
                _describe_ambiguous_ids(ambiguous_ids, [table_labels[index] for index in indices])
            )
        return list(tables)

    new_ids: list[dict[str, str]] = [{} for _ in tables]
    for index, listener in repeated:
        new_ids[index][listener] = f"{listener} ({table_labels[index]})"
        if listener in excluded_listeners:
            raise InputError(
                f"The listener ID {listener!r} denotes a different person in each table. Name the one to "
                f"exclude with its table, as in --exclude-listener '{new_ids[index][listener]}'."
            )
    return [
        table.assign(listener=table["listener"].map(ids).fillna(table["listener"])) if ids else table
        for table, ids in zip(tables, new_ids, strict=True)
    ]


def _find_ambiguous_ids(listeners: Collection[str]) -> list[str]:
    """Select the IDs that two studies could both assign.

    A random ID can look regular by chance, so the majority of the IDs of each length decides.
    """
    votes: Counter[int] = Counter()
    for listener in listeners:
        votes[len(listener)] += 1 if GENERATED_ID_PATTERN.fullmatch(listener) else -1
    return [listener for listener in listeners if votes[len(listener)] <= 0]


def _describe_ambiguous_ids(listeners: Sequence[str], table_labels: Sequence[str]) -> str:
    listed_ids = ", ".join(listeners[:MAX_LISTED_IDS])
    if len(listeners) > MAX_LISTED_IDS:
        listed_ids += f" and {len(listeners) - MAX_LISTED_IDS:,} more"
    return (
        f"The same listener IDs occur in more than one table ({', '.join(table_labels)}): {listed_ids}. "
        "Pass --same-listeners if each ID denotes the same person in all tables, or --different-listeners if "
        "each table has its own people. In Python, pass same_listeners=True or same_listeners=False."
    )
