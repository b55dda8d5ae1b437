"""External processes for the service's tests and benchmarks. Each is private and bound to loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

IS_ROOT = os.geteuid() == 0


def require_program(*names):
    """Return the path of the first of `names` that is installed. If none is, skip the test, or fail in CI."""
    postgres_directories = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    search_path = os.pathsep.join([os.environ["PATH"], *postgres_directories])
    for name in names:
        if path := shutil.which(name, path=search_path):
            return path
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"requires {names[0]}")


def wait_until(condition, timeout_s=120):
    """Poll `condition()` until it is truthy, and return its value."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"condition not met within {timeout_s} s"
        time.sleep(0.03)
    return value


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        return server_socket.getsockname()[1]


def list_worker_pids(master_process):
    result = subprocess.run(["pgrep", "-P", str(master_process.pid)], capture_output=True)
    return [int(pid) for pid in result.stdout.split()]


def with_database(backend):
    """Run a test only on `backend`, "sqlite" or "postgresql", instead of on both."""
    return pytest.mark.parametrize("home", [backend], indirect=True)


class PostgresCluster:
    """Superuser access to a running PostgreSQL server."""

    def __init__(self, port):
        self.url = f"postgresql://postgres@127.0.0.1:{port}"

    def execute_sql(self, statement):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def create_database(self):
        """Create an empty database, yield its URL, and drop it."""
        name = f"d{uuid.uuid4().hex}"
        self.execute_sql(f"CREATE DATABASE {name}")
        yield f"{self.url}/{name}"
        self.execute_sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def run_postgres_cluster(*, durable):
    """Run a temporary PostgreSQL server. `durable` enables fsync, which only benchmarks need."""
    bin_directory, port = Path(require_program("initdb")).resolve().parent, find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        if IS_ROOT:  # PostgreSQL does not run as root
            shutil.chown(directory, "postgres")
        run_options = {
            "user": "postgres" if IS_ROOT else None,
            "cwd": directory,
            "stdout": subprocess.DEVNULL,
        }
        init_command = [bin_directory / "initdb", "-D", "data", "-U", "postgres", "-A", "trust"]
        init_command += ["-E", "UTF8", "--no-locale", "--no-sync"]
        server_command = [bin_directory / "postgres", "-D", "data", "-p", str(port), "-k", directory]
        server_command += ["-h", "127.0.0.1", "-c", f"fsync={durable}"]
        probe_command = [bin_directory / "pg_isready", "-h", directory, "-p", str(port)]
        subprocess.run(init_command, check=True, **run_options)
        with subprocess.Popen(server_command, stderr=subprocess.DEVNULL, **run_options) as server:
            try:
                wait_until(lambda: subprocess.run(probe_command, **run_options).returncode == 0)
                yield PostgresCluster(port)
            finally:
                server.send_signal(signal.SIGQUIT)
