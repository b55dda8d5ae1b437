"""The Waitress server, for platforms without gunicorn (Windows).

Waitress buffers requests and responses in its event loop, so a stalled client occupies no thread.

Usage: python -m babblelab.app.web.waitress_server HOST PORT
"""

import logging
import os
import sys
from contextlib import closing

import waitress

from babblelab.app.database.connections import POOL_SIZE
from babblelab.app.web.admin.auth import MAX_UPLOAD_BYTES
from babblelab.app.web.buffering import MAX_MEMORY_BODY_BYTES
from babblelab.app.web.factory import create_app
from babblelab.app.web.startup import prepare_server

MAX_CONNECTIONS = 500  # on Windows, select() watches at most 512 sockets
IDLE_TIMEOUT_S = 30  # short, so that stalled and idle connections soon stop counting towards that limit
CLEANUP_INTERVAL_S = 5


def run_server(host: str, port: int) -> None:
    """Serve the data directory that the environment specifies, until interrupted."""
    logging.basicConfig(level=logging.ERROR)
    with closing(prepare_server(logging.getLogger())):
        waitress.serve(
            create_app(),
            host=host,
            port=port,
            threads=POOL_SIZE,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=IDLE_TIMEOUT_S,
            cleanup_interval=CLEANUP_INTERVAL_S,
            inbuf_overflow=MAX_MEMORY_BODY_BYTES,
            outbuf_high_watermark=sys.maxsize,  # above it, a thread would wait for the client to read
            max_request_body_size=MAX_UPLOAD_BYTES,
            trusted_proxy=os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1"),
            trusted_proxy_headers={"x-forwarded-proto"},
        )


if __name__ == "__main__":
    run_server(sys.argv[1], int(sys.argv[2]))
