"""Where tasks run, what workers log, and how they terminate."""

import logging
import os
import subprocess
import sys
import time

import pytest
import torch

from babblelab.learner.runs.workers import run_in_workers, run_tasks


def test_run_tasks_few_tasks_run_in_process_on_one_thread_with_copies():
    def append_to_task(task):
        task.append(1)
        return os.getpid(), torch.get_num_threads(), len(task)

    thread_count = torch.get_num_threads()
    assert [result for _, result in run_tasks(append_to_task, [[]] * 2, 1)] == [(os.getpid(), 1, 1)] * 2
    assert torch.get_num_threads() == thread_count


@pytest.mark.slow
@pytest.mark.parametrize(
    "stop_statement", ["os.killpg(0, signal.SIGINT)", "os.kill(os.getpid(), signal.SIGKILL)"]
)
def test_run_in_workers_parent_stopped_leaves_no_orphan(stop_statement):
    script = "import os, signal, time; from babblelab.learner.runs.workers import run_in_workers\n"
    script += "signal.signal(signal.SIGINT, lambda *_: exit(3))\n"
    script += f"for _ in run_in_workers(time.sleep, [0, 600], 1): {stop_statement}"
    # The captured pipes close only when the worker has exited too.
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, start_new_session=True, timeout=60
    )
    assert process.returncode in (3, -9)
    assert b"KeyboardInterrupt" not in process.stderr


@pytest.mark.slow
def test_run_in_workers_memory_growth_does_not_restart_worker():
    def allocate_memory(size_mb):
        sys.retained_buffer = b"x" * (size_mb << 20)
        time.sleep(1.1)  # loky checks a worker's memory once per second
        return os.getpid()

    assert len({pid for _, pid in run_in_workers(allocate_memory, [0, 400, 0], 1)}) == 1


@pytest.mark.slow
def test_run_in_workers_logs_to_stderr_at_parent_level(caplog, capfd):
    def log_message(level):
        logging.getLogger("babblelab.learner").log(level, "message at level %d", level)

    with caplog.at_level(logging.INFO, "babblelab"):
        list(run_in_workers(log_message, [logging.DEBUG, logging.INFO], 1))
    assert capfd.readouterr().err.splitlines() == [f"message at level {logging.INFO}"]
