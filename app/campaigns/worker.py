"""The function that a Dask worker runs.

The scheduler imports this module too. Arguments therefore arrive pickled and the learner is imported on first
use, so that the scheduler loads nothing heavy.
"""

import logging
import pickle
import threading
from collections.abc import Mapping
from importlib.metadata import version

from babblelab.stimuli.errors import InputError

VTL_LOCK = threading.Lock()  # VocalTractLab's state is global to the process


def get_package_versions() -> dict[str, str]:
    """Return the versions that must be the same for every token of a set."""
    return {name: version(name) for name in ("babblelab", "vocaltractlab-cython")}


def run_token_task(
    pickled_function: bytes,
    pickled_task: bytes,
    expected_versions: Mapping[str, str],
    log_level: int = logging.WARNING,
) -> dict[str, bytes]:
    """Return a token's files by suffix. The result does not depend on the worker's number of threads."""
    worker_versions = get_package_versions()
    if worker_versions != expected_versions:
        raise InputError(
            f"A worker has {worker_versions}, but the campaign has {expected_versions}. "
            "Install the same versions."
        )
    import torch

    from babblelab.learner.runs.workers import configure_worker_logging

    with VTL_LOCK:
        configure_worker_logging(log_level)
        torch.set_num_threads(1)
        return dict(pickle.loads(pickled_function)(pickle.loads(pickled_task)))
