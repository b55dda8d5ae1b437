"""Preparation of a learner, including the training of a speaker's tract model on first use.

Tract models are shipped for the three speakers of the papers. Any other speaker's is trained once and cached.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from babblelab.learner.bundle import Learner, attach_tract_model, find_tract_model, load_learner
from babblelab.learner.settings import Settings
from babblelab.learner.speakers.speaker import Speaker
from babblelab.learner.token_tasks import TokenTask
from babblelab.stimuli.files import get_cache_directory

logger = logging.getLogger(__name__)

FIRST_USE_TRAINING_OPTIONS = {"shapes": 60_000, "steps": 6000}  # takes a few minutes


def ensure_tract_model(speaker: Speaker, custom_path: Path | None, worker_count: int | None) -> Path:
    """Return the path of the custom, shipped or cached model for `speaker`, training it if necessary."""
    if path := find_tract_model(speaker, custom_path):
        return path
    cache_path = get_cache_directory() / "tracts" / f"{speaker.checksum}.safetensors"
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_path.with_suffix(".lock")):
        if not cache_path.exists():
            from babblelab.learner.training.recipes import train_tract  # most runs need no training code

            logger.info("Training the fast engine's tract model for %s. This is done once.", speaker.name)
            train_tract(cache_path, speaker, start=None, jobs=worker_count, **FIRST_USE_TRAINING_OPTIONS)
    return cache_path


def prepare_learner(
    settings: Settings, tasks: Sequence[TokenTask] = (), worker_count: int | None = None
) -> Learner:
    """Load everything that `settings` specifies for the words of `tasks`.

    The tract model comes last, so that any other invalid input is reported before training starts.

    Raises:
        InputError: The speaker, a model or a template is missing or invalid.
    """
    learner = load_learner(settings, tasks)
    if settings.engine != "fast":
        return learner
    custom_path = None if settings.tract_model is None else Path(settings.tract_model)
    return attach_tract_model(learner, ensure_tract_model(learner.speaker, custom_path, worker_count))
