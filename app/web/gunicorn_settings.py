"""gunicorn configuration: `gunicorn --config python:babblelab.app.web.gunicorn_settings`."""

import ctypes
import gc
import os
from typing import Any

from babblelab.app.web.startup import prepare_server

_M_ARENA_MAX = -8  # from malloc.h

wsgi_app = "babblelab.app.web.factory:create_app()"
raw_env = ["OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"]
preload_app = True  # workers share the imported code in memory, and start without delay
worker_class = "babblelab.app.web.gunicorn_worker.BufferingWorker"
workers = int(os.environ.get("WEB_CONCURRENCY") or min(os.cpu_count() or 2, 4))
keepalive = 75  # also the time allowed for a request's headers
timeout = 60  # also the longest pause in sending a body or reading a response
graceful_timeout = 5
accesslog = None  # it would record IP addresses and recruiter ids
loglevel = "warning"
control_socket_disable = True


def on_starting(server: Any) -> None:
    """Prepare the master process, before any worker is forked."""
    server.serving_lock = prepare_server(server.log.error_log)
    # glibc gives each thread its own heap, which keeps the peak of that thread's audio buffers.
    if set_malloc_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_malloc_option(_M_ARENA_MAX, 1)
    gc.freeze()  # keeps the garbage collector from copying shared pages, and shortens its pauses
