"""Load generation and crash injection for a server that the test or benchmark has started."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from sqlalchemy import select

from babblelab.app.database.schema import answers, listeners
from babblelab.app.serving import bind_socket, running
from babblelab.stimuli.errors import InputError
from tests.app.harness.load_client import LoadResult, run_listeners
from tests.app.harness.processes import find_free_port, wait_until


@contextmanager
def generate_load(home, study, url, **rehearsal_options):
    """Run simulated listeners in the background until the block ends, and yield their live outcome."""
    outcome = LoadResult()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(asyncio.run, run_listeners(home, study, url, outcome, **rehearsal_options))
        try:
            yield outcome
        finally:
            outcome.stop_event.set()
            future.result()


def wait_for_responses(outcome, response_count):
    """Wait until the server has acknowledged `response_count` more responses."""
    target_count = len(outcome.acknowledged_responses) + response_count
    wait_until(lambda: len(outcome.acknowledged_responses) >= target_count or outcome.errors)
    assert not outcome.errors


def kill_server_under_load(home, study, *, kill_count, responses_between_kills, **rehearsal_options):
    """Repeatedly SIGKILL and restart the master and its workers during a rehearsal; return its outcome."""
    port = find_free_port()
    with ExitStack() as server_stack:
        server = server_stack.enter_context(running(home, port, workers=2))
        with generate_load(home, study, server.url, **rehearsal_options) as outcome:
            for _ in range(kill_count):
                wait_for_responses(outcome, responses_between_kills)
                os.killpg(server.process.pid, signal.SIGKILL)
                server_stack.close()
                wait_until(lambda: _is_port_free(port))
                server = server_stack.enter_context(running(home, port, workers=2))
            wait_for_responses(outcome, responses_between_kills)
    return outcome


def count_lost_and_duplicated(home, outcome):
    """Count the acknowledged responses that are missing or altered, and the trials stored more than once."""
    columns = listeners.c.code, answers.c.step, answers.c.position, answers.c.response, answers.c.item
    with home.database.open_connection() as connection:
        rows = connection.execute(select(*columns).join_from(answers, listeners)).all()
    acknowledged_responses = {
        (receipt.listener, receipt.step, receipt.position, receipt.response)
        for receipt in outcome.acknowledged_responses
    }
    stored_responses = {(row.code, row.step, row.position, row.response) for row in rows}
    trial_keys = [(row.code, row.step, row.position if row.item is None else row.item) for row in rows]
    return len(acknowledged_responses - stored_responses), len(trial_keys) - len(set(trial_keys))


def _is_port_free(port):
    try:
        bind_socket("127.0.0.1", port).close()
    except InputError:
        return False
    return True
