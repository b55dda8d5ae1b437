"""Runs token tasks on a Dask cluster: the user's, or a local one started for the run.

Models are sent to the workers and files are returned as bytes, so the workers need no shared file system.
"""

import logging
import os
import pickle
import signal
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from operator import attrgetter

import dask
from dask.task_spec import Task
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed

from babblelab.app.campaigns.worker import get_package_versions, run_token_task
from babblelab.learner.learned_sets import LearnedSetWriter, TokenBatch
from babblelab.learner.runs.workers import WORKER_ENVIRONMENT, get_log_level
from babblelab.learner.token_tasks import TokenTask
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.progress import track_progress

logger = logging.getLogger(__name__)

CLIENT_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1GB"}  # the graph contains the models
LOCAL_CLUSTER_CONFIG = {
    "distributed.nanny.pre-spawn-environ": WORKER_ENVIRONMENT,
    "distributed.worker.multiprocessing-method": "loky",  # which does not re-import the user's script
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def connect_to_cluster(scheduler: str | None, local_worker_count: int) -> Iterator[Client]:
    """Yield a client of `scheduler` or, if it is None, of a local cluster that ends with the block."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(CLIENT_CONFIG))
        for logger_name in ("distributed", "tornado.application"):
            stack.enter_context(_silence_logger(logger_name))
        address = scheduler or stack.enter_context(_start_local_cluster(local_worker_count))
        try:
            client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        stack.enter_context(client)
        if scheduler:
            logger.info(_describe_workers(client))
        yield client


def run_batches_on_cluster(client: Client, batches: Sequence[tuple[TokenBatch, LearnedSetWriter]]) -> None:
    """Create the pending tokens of each batch, and write each one as it arrives.

    A failed token does not stop the others. Failures raise one `InputError` after all tasks have finished.
    """
    pending_futures = {
        future: (writer, task)
        for batch, writer in batches
        for future, task in _submit_tasks(client, batch, writer.pending_tasks)
    }
    failures: list[tuple[str, BaseException]] = []
    for future in track_progress(
        as_completed(pending_futures, loop=client.loop), "Tokens", len(pending_futures)
    ):
        writer, task = pending_futures.pop(future)
        try:
            files = future.result()
        except CancelledError as error:
            raise InputError(
                "The connection to the scheduler was lost. Run again to create the missing tokens."
            ) from error
        except Exception as error:
            cause = "its worker died repeatedly" if isinstance(error, KilledWorker) else repr(error)
            logger.error("%s failed: %s", writer.directory / task.stem, cause)
            failures.append((f"{writer.directory / task.stem}: {cause}", error))
        else:
            writer.write_token(task, files)
        future.release()
    if failures:
        first_description, first_error = failures[0]
        raise InputError(
            f"{len(failures):,} of the tokens failed, so there is no report. "
            f"The first was {first_description}. The others were saved; run again to create the missing ones."
        ) from first_error


def _submit_tasks(
    client: Client, batch: TokenBatch, tasks: Sequence[TokenTask]
) -> list[tuple[Future, TokenTask]]:
    """Submit `tasks`, with priority for low token numbers, so that an interrupted campaign is balanced."""
    if not tasks:
        return []
    batch_id, versions, log_level = uuid.uuid4().hex, get_package_versions(), get_log_level()
    # The models are sent once, as a task: if a worker dies, Dask recomputes tasks but loses scattered data.
    function_future = client.submit(bytes, pickle.dumps(batch.create_token), key=f"learner-{batch_id}")
    futures: list[tuple[Future, TokenTask]] = []
    get_token_number = attrgetter("token_number")
    for token_number, group in groupby(sorted(tasks, key=get_token_number), get_token_number):
        tasks_by_key = {(f"token-{batch_id}", task.stem): task for task in group}
        # A data producer is queued on the scheduler for any free worker, not on the worker with the models.
        graph = {
            key: Task(
                key,
                run_token_task,
                function_future,
                pickle.dumps(task),
                versions,
                log_level,
                _data_producer=True,
            )
            for key, task in tasks_by_key.items()
        }
        group_futures = client.get(graph, list(graph), sync=False, priority=-token_number)
        futures += zip(group_futures, tasks_by_key.values(), strict=True)
    return futures


def _describe_workers(client: Client) -> str:
    thread_counts = client.nthreads()
    if not thread_counts:
        return "The scheduler has no workers yet. The campaign waits for them."
    description = f"The scheduler has {len(thread_counts)} worker{'' if len(thread_counts) == 1 else 's'}."
    if max(thread_counts.values()) > 1:
        description += " Each runs one token at a time, so start them with --nthreads 1."
    return description


@contextmanager
def _silence_logger(name: str) -> Iterator[None]:
    """Discard a logger's records.

    Dask logs tracebacks of handled errors, which would also reach the root handler that VocalTractLab adds.
    """
    target_logger = logging.getLogger(name)
    previous_state = target_logger.handlers, target_logger.propagate
    target_logger.handlers, target_logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        target_logger.handlers, target_logger.propagate = previous_state


@contextmanager
def _start_local_cluster(process_count: int) -> Iterator[LocalCluster]:
    """Start single-threaded workers on loopback, with TLS, because a scheduler runs any code it is sent."""
    previous_environment = {name: os.environ.get(name) for name in (*WORKER_ENVIRONMENT, "PYTHONHASHSEED")}
    try:
        with (
            dask.config.set(LOCAL_CLUSTER_CONFIG),
            LocalCluster(
                n_workers=process_count,
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or an idle server binds port 8787
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            ) as cluster,
        ):
            try:
                yield cluster
            finally:
                _terminate_workers(cluster)
    finally:
        # Dask passes variables to its workers by setting them in this process.
        for name, value in previous_environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _terminate_workers(cluster: LocalCluster) -> None:
    """Stop the workers without restarts. Dask would wait for their tasks, and cannot kill loky processes."""
    for nanny in list(cluster.workers.values()):
        nanny.close_gracefully()
        if pid := nanny.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
