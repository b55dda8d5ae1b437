"""gunicorn behind a TLS proxy: `gunicorn --config deploy/gunicorn.conf.py`.

This extends the settings of `babblelab serve`. WEB_CONCURRENCY sets the number of workers, and
FORWARDED_ALLOW_IPS the proxies whose X-Forwarded-Proto header is trusted (default: loopback).
"""

import os
from pathlib import Path

from babblelab.app.web.gunicorn_settings import *  # noqa: F403

bind = os.environ.get("BABBLELAB_BIND", "127.0.0.1:8000")
umask = 0o077
graceful_timeout = 20  # lets an upload of a recording complete
if Path("/dev/shm").is_dir():
    worker_tmp_dir = "/dev/shm"  # so that a slow disk cannot delay the workers' heartbeat
