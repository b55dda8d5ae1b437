"""Process set-up for both WSGI servers: migration, job recovery, the serving lock and log redaction.

gunicorn imports this module before it applies the thread limits in its settings, so it must not import numpy.
"""

import logging
import re
import sys

from filelock import ReadWriteLock

from babblelab.app.home import Home
from babblelab.app.job_queue import resume_jobs
from babblelab.app.resource_limits import raise_open_file_limit
from babblelab.stimuli.errors import InputError

QUERY_PATTERN = re.compile(r"\?\S+")
IPV4_PATTERN = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b")
IPV6_PATTERN = re.compile(
    r"(?<![\w:])(?=[0-9a-f:]*(?:::|(?::[0-9a-f]+){7}))[0-9a-f:]{3,}(?![\w:])", re.IGNORECASE
)
INVALID_REQUEST_PREFIX = "Invalid request"  # gunicorn follows it with the client's address and request


class RedactingFormatter(logging.Formatter):
    """Removes IP addresses and query strings, which contain recruiter ids, from log lines."""

    def format(self, record: logging.LogRecord) -> str:
        head, prefix, _ = super().format(record).partition(INVALID_REQUEST_PREFIX)
        line = QUERY_PATTERN.sub("?[query]", head + prefix)
        return IPV6_PATTERN.sub("[address]", IPV4_PATTERN.sub("[address]", line))


def enable_log_redaction(logger: logging.Logger) -> None:
    """Set `RedactingFormatter` on the current handlers of `logger`."""
    for handler in logger.handlers:
        handler.setFormatter(RedactingFormatter("[%(asctime)s] %(levelname)s %(message)s"))


def prepare_server(error_logger: logging.Logger) -> ReadWriteLock:
    """Migrate the database, resume pending jobs and acquire the serving lock.

    Call it once, before accepting requests, and keep a reference to the returned lock while serving.
    """
    raise_open_file_limit()
    enable_log_redaction(error_logger)
    with Home.from_environment() as home:
        try:
            resume_jobs(home)  # the first use of the database migrates it
        except InputError as error:
            sys.exit(f"Error: {error}")
        serving_lock = home.open_serving_lock()
    serving_lock.acquire_read()
    return serving_lock
