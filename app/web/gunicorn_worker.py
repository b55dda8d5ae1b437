"""gunicorn's asyncio worker, extended to serve the Flask application and to close stalled connections.

gunicorn's threaded worker reads and writes in its threads, so a few stalled clients occupy them all. Its
asyncio worker has no timeout for a connection's first request or for a response that is not read, and waits
for idle connections when it stops.
"""

import asyncio
import math
import os
import time
from contextlib import suppress
from functools import partial
from typing import Any

from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers.gasgi import ASGIWorker

from babblelab.app.web.buffering import BufferingAdapter, Message, Receive, Send

ACCEPT_BATCH_SIZE = 4  # with more, one worker would accept a whole burst of connections
THREAD_COUNT = 24  # most wait for a commit, and on SQLite more of them then share one
HEARTBEAT_INTERVAL_S = 1.0
STOP_POLL_INTERVAL_S = 0.02


class _Connection(ASGIProtocol):
    """A client's connection, which records when it last made progress."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.app = self._handle_request
        self._request_count = 0  # in progress
        self._unsent_bytes = 0
        self._progress_s = time.monotonic()
        self.worker.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.worker.connections.discard(self)
        super().connection_lost(error)

    def resume_writing(self) -> None:
        self._progress_s = time.monotonic()
        super().resume_writing()

    def close_if_stalled(self, now_s: float, idle_timeout_s: float) -> None:
        """Close the connection if it has sent no complete request head, or has stopped reading."""
        unsent_bytes = self.transport.get_write_buffer_size()
        if unsent_bytes != self._unsent_bytes:
            self._unsent_bytes, self._progress_s = unsent_bytes, now_s
        timeout_s = self.cfg.timeout if unsent_bytes else math.inf if self._request_count else idle_timeout_s
        if now_s - self._progress_s >= timeout_s:
            self.transport.abort()

    async def _handle_request(self, scope: Message, receive: Receive, send: Send) -> None:
        self._request_count += 1
        try:
            await self.worker.asgi(scope, receive, send)
        finally:
            self._request_count -= 1
            self._progress_s = time.monotonic()


class BufferingWorker(ASGIWorker):
    """The value of gunicorn's `worker_class`."""

    alive: bool

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.connections: set[_Connection] = set()
        self._stop_event = asyncio.Event()

    def load_wsgi(self) -> None:
        """Load the Flask application, and adapt it to ASGI."""
        app = self.app.wsgi()
        self.asgi = BufferingAdapter(app, THREAD_COUNT, app.extensions["home"].directory)

    def handle_exit_signal(self) -> None:
        """Stop after the requests in progress."""
        super().handle_exit_signal()
        self._stop_event.set()

    def handle_quit_signal(self) -> None:
        """Stop at once."""
        super().handle_quit_signal()
        self._stop_event.set()

    async def _serve(self) -> None:
        create_server = partial(
            self.loop.create_server, partial(_Connection, self), ssl=self._get_ssl_context()
        )
        for listener in self.sockets:
            server = await create_server(sock=listener.sock, backlog=ACCEPT_BATCH_SIZE)
            self.servers.append(server)
            listener.sock.listen(self.cfg.backlog)  # asyncio uses one number for the batch and the queue
        while self.alive and self.ppid == os.getppid():
            self.notify()
            self._close_stalled_connections(self.cfg.keepalive)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop_event.wait(), HEARTBEAT_INTERVAL_S)
        self.alive = False
        for server in self.servers:
            server.close()
        deadline_s = time.monotonic() + self.cfg.graceful_timeout
        while self.connections and not self._quick_shutdown and time.monotonic() < deadline_s:
            self._close_stalled_connections(idle_timeout_s=0)
            await asyncio.sleep(STOP_POLL_INTERVAL_S)

    def _close_stalled_connections(self, idle_timeout_s: float) -> None:
        now_s = time.monotonic()
        for connection in list(self.connections):
            connection.close_if_stalled(now_s, idle_timeout_s)
