"""The `study`, `admin` and `serve` commands."""

import os
import pty
import re
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.app.research.accounts import authenticate_account
from babblelab.app.serving import bind_socket
from tests.app.harness.clients import PASSWORD, ListenerClient
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database

pytestmark = with_database("sqlite")


@pytest.fixture
def run_command(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_cli(arguments, *, expect_failure=False, stdin=None):
        result = CliRunner().invoke(
            main, arguments, input=stdin, env=home.build_environment(), catch_exceptions=False
        )
        assert bool(result.exit_code) == expect_failure, result.output
        return result.output

    return invoke_cli


@pytest.mark.slow
def test_study_commands_from_creation_to_deletion_succeed(run_command, server, visit_server, tmp_path):
    write_tone_set(tmp_path / "adult")
    (tmp_path / "study.toml").write_text(f'name = "words"\nstimuli = ["adult"]\n{NO_SCREENING}')
    assert "/s/words" in run_command("study create study.toml --paused")
    assert "Did you mean `words`?" in run_command("study status word", expect_failure=True)
    assert "3 done" in run_command(f"study rehearse words --url {server.url} --listeners 3")
    assert "Wrote 9 responses" in run_command("study export words --simulated --out responses.csv")
    assert visit_server(run_command("study preview words --url ''").strip()).current_step == "consent"

    run_command("study open words")
    code = visit_server().finish_study().code
    visit_server().give_consent()
    assert re.search(r"words +open +1 +30", run_command("study list"))
    assert re.search(r"Arrived +2\n", run_command("study status words"))
    output = run_command("study export words --out responses.csv")
    assert "Wrote 3 responses to responses.csv.\nListeners omitted: 1 unfinished" in output

    run_command(f"study exclude words {code} --reason accent")
    assert "accent" in run_command("study listeners words")
    assert "counted" in run_command(f"study keep words {code}")
    assert "Wrote 1 bonuses" in run_command("study export words --what bonuses --amount 2 --out bonuses.txt")

    run_command(f"study forget words {code}", expect_failure=True, stdin="n\n")
    run_command(f"study forget words {code} --yes")
    assert "Wrote 1 listeners" in run_command("study export words --what listeners --out listeners.csv")
    assert "babblelab-" in run_command("admin backup .")
    run_command("study close words")
    run_command("study delete words --with-data")
    assert "no studies" in run_command("study list")


def test_study_status_with_missing_home_fails_without_creating_it(run_command, home):
    assert "Is BABBLELAB_HOME set" in run_command("study status words", expect_failure=True)
    assert not home.directory.exists()


def test_study_list_with_invalid_database_url_fails_without_password(run_command, home):
    home.database_url = "mysql://user:secret@127.0.0.1/lab"
    output = run_command("study list", expect_failure=True)
    assert "must look like postgresql://" in output
    assert "secret" not in output


def test_admin_commands_from_add_to_remove_update_credentials(run_command, home):
    run_command("admin add Lab", stdin=f"{PASSWORD}\n" * 2)
    assert "10 to" in run_command("admin password lab", expect_failure=True, stdin="short\n" * 2)
    assert authenticate_account(home, "lab", PASSWORD)
    assert run_command("admin list") == "lab\n"
    run_command("admin remove lab")
    assert not authenticate_account(home, "lab", PASSWORD)


def test_serve_with_port_in_use_reports_error(run_command):
    with bind_socket("127.0.0.1", 0) as server_socket:
        port = server_socket.getsockname()[1]
        assert "already in use" in run_command(f"serve --port {port}", expect_failure=True)


@pytest.mark.slow
def test_serve_in_terminal_prints_working_links(home, make_study):
    make_study()
    parent_fd, child_fd = pty.openpty()
    command = [sys.executable, "-m", "babblelab.app", "serve", "--port", "0", "--workers", "1"]
    with (
        subprocess.Popen(command, env=home.build_environment(), stdout=child_fd) as server,
        os.fdopen(parent_fd) as terminal,
    ):
        try:
            os.close(child_fd)
            listener_url, admin_url = (terminal.readline().split()[1] for _ in range(2))
            with closing(ListenerClient(listener_url)) as client:
                assert client.follow_link(urlsplit(listener_url).path).current_step == "consent"
                admin_path = admin_url[admin_url.index("/admin") :]
                assert "Create the first account" in client.follow_link(admin_path).text
        finally:
            server.terminate()
