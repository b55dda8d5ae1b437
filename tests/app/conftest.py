"""Fixtures for the listening service. A test that uses `home` runs on both SQLite and PostgreSQL."""

from contextlib import ExitStack, closing, nullcontext
from functools import partial

import pytest

from babblelab.app.home import Home
from babblelab.app.serving import running
from babblelab.app.web.factory import create_app
from tests.app.harness import materials
from tests.app.harness.browsers import open_chromium, run_fast_server
from tests.app.harness.clients import ListenerClient, ResearcherClient
from tests.app.harness.processes import run_postgres_cluster


@pytest.fixture(scope="session")
def postgres():
    with run_postgres_cluster(durable=False) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def home(request, tmp_path):
    """An empty data directory and database."""
    database = (
        request.getfixturevalue("postgres").create_database()
        if request.param == "postgresql"
        else nullcontext()
    )
    with database as database_url, Home(tmp_path / "home", database_url) as empty_home:
        yield empty_home


@pytest.fixture
def make_study(home, tmp_path):
    """A function that creates a study in `home` from TOML text."""
    return partial(materials.create_tone_study, home, tmp_path)


@pytest.fixture
def app(home):
    return create_app(home)


@pytest.fixture
def visit_app(app):
    """A function that opens a path of the in-process application in a new listener client."""
    return lambda path="/s/words": ListenerClient(app).follow_link(path)


@pytest.fixture
def researcher(app):
    """A client that is logged in to the admin pages."""
    return ResearcherClient.create_logged_in(app)


@pytest.fixture(scope="module")
def driver():
    """Chromium, shared by the tests of a module."""
    with open_chromium() as chromium_driver:
        yield chromium_driver


@pytest.fixture
def fast_server(home):
    """A gunicorn server for browsers, with short headphone screens and an immediate shutdown."""
    with run_fast_server(home) as gunicorn:
        yield gunicorn


@pytest.fixture
def server(request, home, tmp_path):
    """A gunicorn server that logs to `tmp_path / "server.log"`. A test with a `driver` gets `fast_server`."""
    if "driver" in request.fixturenames:
        yield request.getfixturevalue("fast_server")
        return
    with (tmp_path / "server.log").open("w") as log_file, running(home, workers=2, log=log_file) as gunicorn:
        yield gunicorn


@pytest.fixture
def visit_server(server):
    """A function that opens a path of `server` in a new listener client."""
    with ExitStack() as stack:
        yield lambda path="/s/words": stack.enter_context(closing(ListenerClient(server.url))).follow_link(
            path
        )
