"""Clients that stall at each stage of a request to a server that the test has started."""

import socket
import ssl
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from urllib.parse import urlsplit

STALL_COUNT = 200
LOGIN_HEAD = (
    "POST /admin/login HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/x-www-form-urlencoded\r\n"
)
STALLED_REQUESTS = {
    "silent": "",
    "headers": LOGIN_HEAD + "X-Unfinished: ",
    "small body": LOGIN_HEAD + "Content-Length: 1000\r\n\r\nname=",
    "large body": LOGIN_HEAD + "Content-Length: 400000\r\n\r\n" + "x" * 70_000,
    "oversized body": LOGIN_HEAD + "Content-Length: 900000000\r\n\r\nname=",
    "chunked body": LOGIN_HEAD + "Transfer-Encoding: chunked\r\n\r\nfff\r\nname=",
}


def build_unread_requests(listener):
    """Build pipelined requests for more audio than the kernel buffers. `listener` is at the volume step."""
    path, cookie = f"{listener.page['address']}/sound/huggins-1/sample", listener.cookies["listener"]
    return f"GET {path} HTTP/1.1\r\nHost: {{host}}\r\nCookie: listener={cookie}\r\n\r\n" * 6


def open_connection(url, request):
    """Connect to `url` with a minimal receive buffer, and send `request`."""
    url_parts, connection = urlsplit(url), socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", url_parts.port))
    if url_parts.scheme == "https":
        connection = ssl.create_default_context().wrap_socket(connection, server_hostname=url_parts.hostname)
    connection.sendall(request.format(host=url_parts.netloc).encode())
    return connection


@contextmanager
def stall_connections(url, unread_requests):
    """Hold `STALL_COUNT` connections of all kinds, and yield a function that trickles a byte into each."""
    requests = islice(cycle([*STALLED_REQUESTS.values(), unread_requests]), STALL_COUNT)
    with ExitStack() as stack:
        connections = [stack.enter_context(open_connection(url, request)) for request in requests]

        def trickle_byte():
            for connection in connections[::2]:
                with suppress(OSError):
                    connection.send(b"x")

        yield trickle_byte
