"""Reading the Praat TextGrid that accompanies a recording."""

import logging
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from babblelab.stimuli.errors import InputError

logger = logging.getLogger(__name__)

TEXTGRID_SUFFIXES = (".TextGrid", ".textgrid", ".Textgrid", ".TEXTGRID")
# The labels that forced aligners give to pauses.
PAUSE_LABELS = frozenset({"", "sil", "sp", "pau", "<sil>", "<eps>", "<p:>", "silent", "#", "_", "h#", "!sil"})
# What aligners and transcribers write for noise, laughter or a comment: <unk>, {NS}, [noise], (laughs),
# ++cough++, *breath*, &=laughs and spn. A marker is delimited by spaces or punctuation.
MARKER = re.compile(
    r"(?<!\S)(?:<[^<>]*>|\{[^{}]*\}|\[[^\[\]]*\]|\(+[^()]*\)+|\++\w+\++|\*+\w+\*+|&=\S+"
    r"|spn|nsn|sil|sp|unk|xxx|vocnoise|spoken_noise)(?=[.,;:?!]*(?:\s|$))",
    re.IGNORECASE,
)
UNKNOWN_WORD = re.compile(r"\W*(?:unk|unknown|oov|spn|xxx|unintelligible|inaudible)\W*", re.IGNORECASE)
NO_TIERS, HEADER_BYTES = re.compile(rb'"TextGrid"[^"]*<absent>', re.IGNORECASE), 1000
LISTED_INTERVAL = re.compile(r"^(-?\d[\d.e+-]*)\t(.*?)\t(-?\d[\d.e+-]*)$", re.MULTILINE | re.DOTALL)
TIME_DECIMALS = 17
PUNCTUATION = " .,;:?!-_*#\u2026"


class TextGridInterval(NamedTuple):
    start_s: float
    end_s: float
    label: str

    @property
    def is_pause(self) -> bool:
        """Whether the label marks a pause or another interval without speech."""
        return self.label.casefold() in PAUSE_LABELS or not MARKER.sub("", self.label).strip()


def find_textgrid(recording: Path) -> Path | None:
    """Return the TextGrid that has the same directory and stem as `recording`, if there is one."""
    return next(filter(Path.is_file, map(recording.with_suffix, TEXTGRID_SUFFIXES)), None)


def read_tiers(path: Path) -> dict[str, list[TextGridInterval]]:
    """Return the labelled intervals of each interval tier, by tier name."""
    import parselmouth
    from parselmouth.praat import call

    with path.open("rb") as file:
        if NO_TIERS.search(file.read(HEADER_BYTES).replace(b"\0", b"")):
            return {}  # Praat 6.1 reads such a file, and then crashes on any query
    try:
        with warnings.catch_warnings(action="ignore", category=parselmouth.PraatWarning):
            # Praat's default for files that are not Unicode depends on the platform.
            call("Text reading preferences", "try UTF-8, then Windows Latin-1")
            grid = parselmouth.read(str(path.absolute()))
    except (parselmouth.PraatError, parselmouth.PraatFatal) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{path} cannot be read as a TextGrid. Praat reports: {cause}") from error
    if not isinstance(grid, parselmouth.TextGrid):
        raise InputError(f"{path} cannot be read as a TextGrid: it holds a {grid.class_name} object.")
    call(grid, "Convert to Unicode")  # from backslash trigraphs
    tiers: dict[str, list[TextGridInterval]] = {}
    for tier_number in range(1, call(grid, "Get number of tiers") + 1):
        if call(grid, "Is interval tier", tier_number):
            name = call(grid, "Get tier name", tier_number)
            while name in tiers:
                name = f"{name}_2"
            tiers[name] = _read_tier(grid, tier_number)
    return tiers


def _read_tier(grid: Any, tier_number: int) -> list[TextGridInterval]:
    """List the tier in one call, which is 80 times faster than a query for each interval."""
    from parselmouth.praat import call

    tier = call(grid, "Extract one tier", tier_number)
    # The flags select line numbers, tier names and empty intervals.
    listing = call(tier, "List", False, TIME_DECIMALS, False, False)
    return [
        TextGridInterval(float(start), float(end), label.strip())
        for start, label, end in LISTED_INTERVAL.findall(listing)
        if label.strip()
    ]


def read_intervals(
    recording: Path, tier: str | None = None, labels: Collection[str] = ()
) -> list[TextGridInterval]:
    """Return the intervals of a recording's TextGrid with one of `labels`; by default, those of speech."""
    if not (path := find_textgrid(recording)):
        raise InputError(f"{recording} has no {recording.stem}.TextGrid beside it.")
    tiers, keys = read_tiers(path), {label.casefold() for label in labels}
    tier_name = _select_tier(path, list(tiers), tier)
    if keys:
        intervals = [interval for interval in tiers[tier_name] if interval.label.casefold() in keys]
    else:
        intervals = _select_speech(path, tiers[tier_name])
    if not intervals:
        description = f"labelled {' or '.join(map(repr, labels))}" if labels else "with a label of speech"
        raise InputError(f"{path}: the tier {tier_name!r} has no interval {description}.")
    return intervals


def _select_speech(path: Path, intervals: list[TextGridInterval]) -> list[TextGridInterval]:
    """Remove the markers from each label, and drop the intervals that then have no complete text."""
    selected = []
    skipped_labels: dict[str, None] = {}
    for interval in intervals:
        if interval.label.casefold() in PAUSE_LABELS:
            continue
        text = " ".join(MARKER.sub("", interval.label).split())
        if text.strip(PUNCTUATION) and not any(map(UNKNOWN_WORD.fullmatch, MARKER.findall(interval.label))):
            selected.append(interval._replace(label=text))
        else:
            skipped_labels[interval.label] = None
    if skipped_labels:
        logger.warning(
            "%s: skipped the intervals labelled %s, which mark non-speech or an unknown word. "
            "To keep one, name it with --label.",
            path,
            ", ".join(map(repr, list(skipped_labels)[:10])),
        )
    return selected


def _select_tier(path: Path, tier_names: list[str], requested_name: str | None) -> str:
    if requested_name is None and len(tier_names) == 1:
        return tier_names[0]
    keys = (requested_name.casefold(),) if requested_name else ("words", "word")
    for name in tier_names:
        if name.casefold() in keys:
            return name
    names = ", ".join(map(repr, tier_names)) or "none"
    raise InputError(f"{path}: name one of its interval tiers with --tier. It has: {names}.")
