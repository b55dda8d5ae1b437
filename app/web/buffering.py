"""An ASGI adapter for the Flask application, in which no thread waits for a client.

The event loop receives a request's whole body before a thread runs the application, and sends the response
after that thread has returned. A stalled client therefore costs a socket and a buffer. (The adapters of
asgiref and a2wsgi block a thread while they send, and either block one or accept any size while they
receive.)

Only the application knows whether a client may send a large body. It is therefore called without that body
first. If it starts to read, the call is abandoned, the body is spooled to disk, and the call is repeated.
"""

import asyncio
import io
import logging
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from flask import Flask, request

type Message = dict[str, Any]
type Receive = Callable[[], Awaitable[Message]]
type Send = Callable[[Message], Awaitable[None]]

logger = logging.getLogger(__name__)

MAX_MEMORY_BODY_BYTES = 65_536
RESPONSE_CHUNK_BYTES = 262_144
# A body must average this rate after the grace period. gunicorn's `timeout` limits a single pause.
MIN_BODY_BYTES_PER_S = 1000
BODY_GRACE_PERIOD_S = 60
DISCARD_TIMEOUT_S = 5


class _BodyRequired(BaseException):
    """The application accepts a body of `max_bytes`. Flask would handle a subclass of Exception."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes


class _DeferredInput(io.RawIOBase):
    """The input stream of a request whose body has not been received."""

    def readinto(self, _buffer: Any) -> int:
        raise _BodyRequired(request.max_content_length or sys.maxsize)


class _RequestBody:
    """A request's body. `size` is the number of bytes received, and `file` holds them."""

    def __init__(self, receive: Receive) -> None:
        self.file: IO[bytes] = io.BytesIO()
        self.size = 0
        self.is_complete = False
        self._receive = receive
        self._start_s = time.monotonic()

    async def receive_until(self, max_bytes: int) -> None:
        """Receive until the body ends or exceeds `max_bytes`. Raise TimeoutError if the client stops."""
        while not self.is_complete and self.size <= max_bytes:
            message = await self._receive()
            deadline_s = self._start_s + BODY_GRACE_PERIOD_S + self.size / MIN_BODY_BYTES_PER_S
            if message["type"] == "http.disconnect" or time.monotonic() > deadline_s:
                raise TimeoutError
            self.size += self.file.write(message["body"])
            self.is_complete = not message["more_body"]

    def move_to_disk(self, directory: Path) -> None:
        """Replace `file` with an unnamed temporary file in `directory`."""
        self.file.seek(0)
        content = self.file.read()
        self.file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115 - closed after the response
        self.file.write(content)

    async def discard_remainder(self) -> None:
        """Read on briefly: closing a socket with unread data resets it, and the client loses the response."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DISCARD_TIMEOUT_S):
                while (await self._receive()).get("more_body"):
                    pass


class _WsgiResponse:
    """One call of the application. `chunk` is the next part of the body, and the last if `is_complete`."""

    def __init__(self, app: Flask, environ: dict[str, Any]) -> None:
        self.is_complete = False
        self._iterable: Iterable[bytes] = app(environ, self._start_response)
        self._iterator: Iterator[bytes] = iter(self._iterable)
        self.read_chunk()

    def read_chunk(self) -> None:
        """Replace `chunk`. This may read a file, so it runs in a thread."""
        parts, size = [], 0
        for part in self._iterator:
            parts.append(part)
            if (size := size + len(part)) >= RESPONSE_CHUNK_BYTES > len(part):
                break
        else:
            self.is_complete = True
        self.chunk = b"".join(parts)

    def close(self) -> None:
        """Release the body's resources."""
        if close_iterable := getattr(self._iterable, "close", None):
            close_iterable()

    def _start_response(self, status: str, headers: list[tuple[str, str]], _error: Any = None) -> Any:
        self.status_code = int(status[:3])
        self.headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


class BufferingAdapter:
    """An ASGI application that runs `app` in `thread_count` threads, and spools to `spool_directory`."""

    def __init__(self, app: Flask, thread_count: int, spool_directory: Path) -> None:
        self._app = app
        self._executor = ThreadPoolExecutor(thread_count)
        self._spool_directory = spool_directory

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        """Handle one HTTP request."""
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        body = _RequestBody(receive)
        try:
            response = await self._run_application(_build_environ(scope), body)
        except TimeoutError:
            await _send_empty_response(send, 408)
        except OSError as error:
            logger.error("A request body could not be stored: %s", error.strerror)
            await _send_empty_response(send, 503)
        else:
            await self._send_response(send, response)
            if not body.is_complete:
                await body.discard_remainder()
        finally:
            with suppress(OSError):  # on a full disk, closing repeats the failed write
                body.file.close()

    async def _run_application(self, environ: dict[str, Any], body: _RequestBody) -> _WsgiResponse:
        declared_size = int(environ.get("CONTENT_LENGTH", 0))
        if declared_size <= MAX_MEMORY_BODY_BYTES:
            await body.receive_until(MAX_MEMORY_BODY_BYTES)
        if not body.is_complete:
            try:
                return await self._call_in_thread(environ, _DeferredInput(), declared_size or body.size)
            except _BodyRequired as requirement:
                max_bytes = requirement.max_bytes
            body.move_to_disk(self._spool_directory)
            await body.receive_until(max_bytes)  # if a chunked body exceeds it, the application returns 413
        body.file.seek(0)
        return await self._call_in_thread(environ, body.file, body.size)

    def _call_in_thread(self, environ: dict[str, Any], stream: object, size: int) -> Awaitable[_WsgiResponse]:
        environ = environ | {"wsgi.input": stream, "CONTENT_LENGTH": str(size)}
        return asyncio.get_running_loop().run_in_executor(self._executor, _WsgiResponse, self._app, environ)

    async def _send_response(self, send: Send, response: _WsgiResponse) -> None:
        try:
            await send(
                {"type": "http.response.start", "status": response.status_code, "headers": response.headers}
            )
            while not response.is_complete:
                await send({"type": "http.response.body", "body": response.chunk, "more_body": True})
                await asyncio.get_running_loop().run_in_executor(self._executor, response.read_chunk)
            await send({"type": "http.response.body", "body": response.chunk})
        finally:
            response.close()


async def _send_empty_response(send: Send, status_code: int) -> None:
    headers = [(b"content-length", b"0"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": status_code, "headers": headers})
    await send({"type": "http.response.body"})


def _build_environ(scope: Message) -> dict[str, Any]:
    """Convert an ASGI scope to a WSGI environment without an input stream or the client's address."""
    server_name, server_port = scope["server"] or ("localhost", 80)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode(errors="replace").decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": server_name,
        "SERVER_PORT": str(server_port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],  # gunicorn applies X-Forwarded-Proto from a trusted proxy
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for name, raw_value in scope["headers"]:
        key, value = name.decode("latin-1").upper().replace("-", "_"), raw_value.decode("latin-1")
        if key in ("CONTENT_TYPE", "CONTENT_LENGTH"):
            environ[key] = value
        elif (key := f"HTTP_{key}") in environ:
            environ[key] += f"; {value}" if key == "HTTP_COOKIE" else f",{value}"
        else:
            environ[key] = value
    environ.pop("HTTP_TRANSFER_ENCODING", None)  # the body has been decoded
    return environ
