"""Parallel execution of tasks in worker processes.

VocalTractLab has global state and holds the GIL, so parallel work needs processes. Every task runs on one
thread, which makes its result independent of the number of workers.
"""

import logging
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from copy import deepcopy
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import loky
from threadpoolctl import threadpool_limits

from babblelab.stimuli.errors import InputError

WORKER_ENVIRONMENT = {
    **dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
    ),
    # Retaining freed memory is faster than requesting it from the operating system for every batch.
    **dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_TOP_PAD_"), str(64 << 20)),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    # By default torch caches 1,024 compiled kernels, one per batch shape, and every word has new shapes.
    **dict.fromkeys(("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), "32"),
    # loky treats 300 MB of growth as a leak and restarts the worker, but a long task can need that much.
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(1 << 30),
}
MAX_IN_PROCESS_TASKS = 4  # up to this count, a single worker does not recover its start-up time


def resolve_worker_count(jobs: int | None) -> int:
    """Return `jobs`, or the number of cores if it is None."""
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    return int(jobs or loky.cpu_count())


def run_tasks[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int | None
) -> Generator[tuple[Task, Result]]:
    """Yield `(task, function(task))` in order of completion, using `jobs` workers (None: one per core).

    A few tasks for a single worker run in the calling process instead, with the same results.
    """
    process_count = min(resolve_worker_count(jobs), len(tasks))
    if process_count > 1 or len(tasks) > MAX_IN_PROCESS_TASKS:
        yield from run_in_workers(function, tasks, process_count)
    else:
        for task in tasks:
            yield task, _run_in_process(function, task)


def run_in_workers[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], process_count: int
) -> Generator[tuple[Task, Result]]:
    """Yield `(task, function(task))` from new worker processes, which end when the generator closes."""
    worker_end, parent_end = Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        process_count,
        initializer=_initialise_worker,
        initargs=(worker_end, get_log_level()),
        env=WORKER_ENVIRONMENT,
    )
    try:
        pending_tasks = {executor.submit(function, task): task for task in tasks}
        for future in as_completed(pending_tasks):
            yield pending_tasks.pop(future), future.result()
    except loky.BrokenProcessPool as error:
        raise InputError(
            "A worker was killed, possibly for lack of memory. Run again with fewer --jobs."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)
        worker_end.close()
        parent_end.close()


def get_log_level() -> int:
    """Return the effective level of the package's logger, to be passed to `configure_worker_logging`."""
    return logging.getLogger("babblelab").getEffectiveLevel()


def configure_worker_logging(log_level: int) -> None:
    """Send the package's log records to standard error. Workers do not inherit their parent's handlers."""
    package_logger = logging.getLogger("babblelab")
    package_logger.setLevel(log_level)
    if not package_logger.handlers:
        package_logger.addHandler(logging.StreamHandler())
        package_logger.propagate = False  # importing VocalTractLab adds a handler to the root logger


def _initialise_worker(parent_pipe: Connection, log_level: int) -> None:
    """Leave Ctrl-C to the parent, and exit when the parent does, so that killing it leaves no orphans."""

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()  # nothing is ever sent, so this blocks until the parent's end closes
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    configure_worker_logging(log_level)


def _run_in_process[Task, Result](function: Callable[[Task], Result], task: Task) -> Result:
    """Run a task as a worker would: on one thread, and on copies, so that it cannot affect later tasks."""
    import torch

    function, task = deepcopy((function, task))
    thread_count = torch.get_num_threads()
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            return function(task)
    finally:
        torch.set_num_threads(thread_count)
