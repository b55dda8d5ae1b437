"""Starting the listening service.

The server is gunicorn or, where gunicorn cannot run (Windows), Waitress. It always runs in a new interpreter,
so that it inherits none of the caller's imports.
"""

import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import IO, NoReturn

from babblelab.app.home import Home
from babblelab.app.research.accounts import list_accounts
from babblelab.app.research.overview import list_studies
from babblelab.app.studies.study import find_study
from babblelab.app.tickets import ticket_path
from babblelab.stimuli.errors import InputError

DEFAULT_GUNICORN_CONFIG = "python:babblelab.app.web.gunicorn_settings"
LOOPBACK_HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    """A running server.

    Attributes:
        url: The base URL, without a trailing slash.
        process: The server process. Under gunicorn it is the master, which leads its own process group.
    """

    url: str
    process: subprocess.Popen


def serve(home: Home, host: str = LOOPBACK_HOST, port: int = 8000, *, workers: int | None = None) -> NoReturn:
    """Print the service's URLs, then replace this process with the server.

    Waitress runs as a child process instead, and this process exits with its status.

    Args:
        home: The data directory and database to serve.
        host: The address to bind.
        port: The port to bind, or 0 for any free port.
        workers: The number of gunicorn workers. By default, one per core, up to 4.

    Raises:
        InputError: If the port cannot be bound or the database cannot be opened.
    """
    server_socket = bind_socket(host, port)
    url = _build_url(host, server_socket)
    print(format_startup_message(home, url, show_secrets=sys.stdout.isatty()), flush=True)  # noqa: T201
    home.close()
    if not _is_gunicorn_supported():
        with _start_waitress(home, host, server_socket) as process, suppress(KeyboardInterrupt):
            process.wait()  # Ctrl-C also reaches the child
        sys.exit(process.wait())
    server_socket.set_inheritable(True)
    command = _build_gunicorn_command(server_socket, DEFAULT_GUNICORN_CONFIG, workers)
    os.execve(sys.executable, command, home.build_environment())


@contextmanager
def running(
    home: Home,
    port: int = 0,
    *,
    workers: int | None = None,
    settings: Path | str = DEFAULT_GUNICORN_CONFIG,
    log: IO | None = None,
) -> Iterator[Server]:
    """Run the service on the loopback interface, in a child process, for the duration of a `with` block.

    Args:
        home: The data directory and database to serve.
        port: The port to bind, or 0 for any free port.
        workers: The number of gunicorn workers. By default, one per core, up to 4.
        settings: The value of gunicorn's `--config` option.
        log: An open file for the server's output. By default, the output of this process.

    Yields:
        The server, once it responds to requests.

    Raises:
        InputError: If the port cannot be bound, the database cannot be opened, or the server exits at
            start-up.
    """
    home.database  # noqa: B018 - an invalid database URL raises here, instead of in the server's log
    with bind_socket(LOOPBACK_HOST, port) as server_socket:
        url, port = _build_url(LOOPBACK_HOST, server_socket), server_socket.getsockname()[1]
        if _is_gunicorn_supported():
            process = subprocess.Popen(
                _build_gunicorn_command(server_socket, str(settings), workers),
                env=home.build_environment(),
                pass_fds=[server_socket.fileno()],
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        else:
            process = _start_waitress(home, LOOPBACK_HOST, server_socket, log)
    try:
        _wait_until_ready(process, port)
        yield Server(url, process)
    finally:
        process.terminate()
        process.wait()


def format_startup_message(home: Home, url: str, *, show_secrets: bool) -> str:
    """Format the URLs of the open studies and of the admin pages.

    With `show_secrets`, the message includes the signed link that creates the first account. Set it only for
    a terminal, so that the link never enters a log.
    """
    open_studies = [find_study(home, study.name) for study in list_studies(home) if study.state == "open"]
    lines = [
        f"Listeners:  personal links, from `babblelab study links {study.name} ID...`"
        if study.settings.recruiter.personal_links
        else f"Listeners:  {url}/s/{study.name}{study.settings.recruiter.build_link_query()}"
        for study in open_studies
    ] or ["No study is open yet."]
    if list_accounts(home):
        lines.append(f"Researcher: {url}/admin")
    elif show_secrets:
        lines.append(f"Researcher: {url}{ticket_path(home, 'welcome')}")
        lines.append("            (this link creates the first account, and expires in an hour)")
    else:
        command = f"BABBLELAB_HOME={shlex.quote(str(home.directory))} babblelab admin add NAME"
        lines.append(f"Researcher: {url}/admin")
        lines.append(f"            (create an account first: {command})")
    return "\n".join(lines)


def bind_socket(host: str, port: int) -> socket.socket:
    """Create a listening TCP socket, or raise `InputError` with the cause."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(f"Cannot serve on {host}, port {port}: {cause}. Try another --port.") from None


def _is_gunicorn_supported() -> bool:
    try:
        import gunicorn.util  # noqa: F401 - imports the POSIX-only modules fcntl and pwd
    except ImportError:
        return False
    return True


def _build_gunicorn_command(server_socket: socket.socket, config: str, worker_count: int | None) -> list[str]:
    options = ["--config", config, "--bind", f"fd://{server_socket.fileno()}"]
    if worker_count:
        options += ["--workers", str(worker_count)]
    return [sys.executable, "-P", "-m", "gunicorn", *options]


def _start_waitress(
    home: Home, host: str, server_socket: socket.socket, log_file: IO | None = None
) -> subprocess.Popen:
    """Close `server_socket` and let the child bind its port, because Windows cannot pass a descriptor."""
    port = server_socket.getsockname()[1]
    server_socket.close()
    command = [sys.executable, "-P", "-m", "babblelab.app.web.waitress_server", host, str(port)]
    return subprocess.Popen(command, env=home.build_environment(), stdout=log_file, stderr=log_file)


def _wait_until_ready(process: subprocess.Popen, port: int) -> None:
    while process.poll() is None:
        with (
            closing(HTTPConnection(LOOPBACK_HOST, port, timeout=120)) as connection,
            suppress(ConnectionError),
        ):
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            return
        time.sleep(0.05)
    raise InputError(f"The server exited with status {process.returncode} at start-up. See its log.")


def _build_url(host: str, server_socket: socket.socket) -> str:
    """Build the base URL, with a wildcard address replaced by the loopback address."""
    url_host = {"0.0.0.0": LOOPBACK_HOST, "::": "::1"}.get(host, host)
    if ":" in url_host:
        url_host = f"[{url_host}]"
    return f"http://{url_host}:{server_socket.getsockname()[1]}"
