"""The layout of a campaign's output directory. It is locked during a run, and replaced results are kept."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from babblelab.learner.runs.directory import lock_directory
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file
from babblelab.stimuli.sets import MANIFEST

logger = logging.getLogger(__name__)

SETS_DIRECTORY = "sets"
REPORT_DIRECTORY = "report"
SUPERSEDED_DIRECTORY = "superseded"
RESPONSES_FILE = "responses.csv"
LOSSES_FILE = "losses.csv"
MARKER_FILE = "campaign.json"


def check_campaign_directory(directory: Path) -> None:
    """Raise `InputError` if a campaign would overwrite unrelated files. Logs and copied sets are allowed."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. The output of a campaign must be a directory.")
    for name in (RESPONSES_FILE, LOSSES_FILE, REPORT_DIRECTORY):
        if (directory / name).exists() and not (directory / MARKER_FILE).exists():
            raise InputError(f"{directory / name} is not from a campaign. Move it, or use another directory.")


@contextmanager
def open_campaign_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`, and mark it as the output of a campaign."""
    with lock_directory(directory):
        if not (directory / MARKER_FILE).exists():
            write_file(directory / MARKER_FILE, b'{"format": 1}\n')
        yield


def find_learned_sets(directory: Path) -> dict[str, Path]:
    """Return every set with at least one token, by name, whichever run or campaign created it."""
    set_directories = (path.parent for path in sorted((directory / SETS_DIRECTORY).glob(f"*/{MANIFEST}")))
    return {path.name: path for path in set_directories if not path.name.startswith(".")}


def move_to_superseded(directory: Path, path: Path, reason: str) -> None:
    """Move the file or set at `path` to the first free `superseded/N/`, and log `reason`."""
    candidates = (directory / SUPERSEDED_DIRECTORY / str(index) / path.name for index in itertools.count(1))
    destination = next(candidate for candidate in candidates if not candidate.exists())
    destination.parent.mkdir(parents=True, exist_ok=True)
    path.rename(destination)
    logger.warning("%s %s, and was moved to %s.", path, reason, destination)
