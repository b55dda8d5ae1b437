"""Compatibility with a data directory, a backup and a PostgreSQL dump from tests/formats/93879f7."""

import csv
import json
import lzma
import tarfile
from contextlib import closing, nullcontext
from copy import deepcopy
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.app.home import Home
from babblelab.app.serving import running
from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.revisions import copy_study, format_study_file, update_study
from babblelab.app.studies.study import find_study
from babblelab.app.web.factory import create_app
from tests.app.harness.clients import ListenerClient, ResearcherClient
from tests.app.harness.materials import decode_wav

DATA_DIRECTORY = Path(__file__).parents[1] / "formats" / "93879f7" / "service"
EXPECTED = json.loads((DATA_DIRECTORY / "expected.json").read_bytes())
EXPORT_OPTIONS = {
    "responses.csv": [],
    "everything.csv": ["--all"],
    "listeners.csv": ["--what", "listeners"],
    "approvals.txt": ["--what", "approvals"],
    "bonuses.txt": ["--what", "bonuses", "--amount", "0.50", "--to", "screened_out", "--top-up"],
}
parametrize_sources = pytest.mark.parametrize(
    "stored_home",
    ["sqlite-in-place", "sqlite-backup", "postgresql-backup", "postgresql-dump"],
    indirect=True,
)


def run_command(home, *arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), env=home.build_environment())
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


def load_dump(database_url):
    """Execute the SQL dump, except for the meta-commands that only psql understands."""
    lines = lzma.decompress((DATA_DIRECTORY / "postgresql.sql.xz").read_bytes()).splitlines()
    with psycopg.connect(database_url) as connection:
        connection.execute(b"\n".join(line for line in lines if not line.startswith(b"\\")))


@pytest.fixture
def stored_home(request, tmp_path):
    """A writable copy of the stored home. The parameter is DATABASE-SOURCE."""
    database_kind, _, source = getattr(request, "param", "sqlite-in-place").partition("-")
    uses_postgres = database_kind == "postgresql"
    database = request.getfixturevalue("postgres").create_database() if uses_postgres else nullcontext()
    with database as database_url, Home(tmp_path / "home", database_url) as home:
        if source == "backup":
            backup_path = tmp_path / "backup.tar"
            backup_path.write_bytes(lzma.decompress((DATA_DIRECTORY / "backup.tar.xz").read_bytes()))
            run_command(home, "admin", "restore", backup_path)
        else:
            with tarfile.open(DATA_DIRECTORY / "home.tar.xz") as archive:
                archive.extractall(tmp_path / "home", filter="data")
        if source == "dump":
            (tmp_path / "home" / "babblelab.sqlite").unlink()
            load_dump(database_url)
        yield home


def read_rows(path):
    """Return a table's rows without the column `revision`, which the release lacked and which must be 1."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    if rows and rows[0][-1] == "revision":
        assert [row.pop() for row in rows] == ["revision", *["1"] * (len(rows) - 1)]
    return rows


def restore_browser(target, name):
    """Return a client with the cookies, CSRF token and trial state of a page that the release served."""
    target = create_app(target) if isinstance(target, Home) else target  # or else a server's URL
    listener, state = ListenerClient(target), deepcopy(EXPECTED["browsers"][name])
    listener.cookies, listener.page, listener.progress = state["cookies"], state["page"], state["progress"]
    return listener


def assert_remaining_trials(listener, name):
    for trial in EXPECTED["remaining_trials"][name]:
        progress = dict(listener.progress)
        assert progress.pop("choice_labels", None) in (None, progress.get("choices"))  # the release had none
        assert progress == trial["progress"]
        samples, _ = decode_wav(listener.fetch_sound(trial["progress"]["position"]))
        assert samples[0, 1000:1016] == pytest.approx(trial["samples"], abs=1e-4)
        assert listener.answer_trial() == trial["response"]
    assert "over" in listener.progress


def select_stored_keys(actual, stored):
    """Drop from `actual`, at any depth, the dictionary keys that `stored` lacks: new keys are compatible."""
    if isinstance(actual, dict) and isinstance(stored, dict):
        return {key: select_stored_keys(actual[key], stored[key]) for key in actual if key in stored}
    if isinstance(actual, list) and isinstance(stored, list):
        return [select_stored_keys(*pair) for pair in zip(actual, stored, strict=True)]
    return actual


@pytest.mark.slow
@parametrize_sources
def test_exports_from_stored_home_equal_release_exports(stored_home, tmp_path):
    for study_name in EXPECTED["studies"]:
        for suffix, options in EXPORT_OPTIONS.items():
            path = tmp_path / f"{study_name}-{suffix}"
            run_command(stored_home, "study", "export", study_name, "--out", path, "--raw", *options)
            assert read_rows(path) == read_rows(DATA_DIRECTORY / "exports" / path.name), path.name
    run_command(stored_home, "study", "recording", "words", "finished0", "--out", tmp_path / "recording.wav")
    assert (tmp_path / "recording.wav").read_bytes() == (DATA_DIRECTORY / "recording.wav").read_bytes()


@pytest.mark.parametrize("study_name", EXPECTED["studies"])
def test_study_json_after_round_trip_keeps_every_key(stored_home, study_name):
    study, stored = find_study(stored_home, study_name), EXPECTED["studies"][study_name]
    actual = {
        "settings": study.settings.model_dump(mode="json", by_alias=True),
        "design": study.design.model_dump(mode="json", by_alias=True),
    }
    assert select_stored_keys(actual, stored) == stored


def test_trial_plan_from_stored_seed_equals_stored_plan(stored_home):
    for row in EXPECTED["plans"]:
        study = find_study(stored_home, row["study"])
        group = study.design.groups[row["group"]]
        assert plan_trials(study.settings, study.design, group, row["slot"], row["seed"]) == row["plan"]


@pytest.mark.slow
@parametrize_sources
def test_listener_stored_mid_test_gets_same_trials_and_finishes(stored_home, tmp_path):
    listener = restore_browser(stored_home, "mid-test")
    assert_remaining_trials(listener, "mid-test")
    assert b"DONE42" in listener.open_page("/s/words").body
    path = tmp_path / "words-responses-after-resuming.csv"
    run_command(stored_home, "study", "export", "words", "--out", path, "--raw")
    assert read_rows(path) == read_rows(DATA_DIRECTORY / "exports" / path.name)


@pytest.mark.slow
@parametrize_sources
def test_listener_stored_mid_test_finishes_on_gunicorn_after_migration_and_revision(stored_home, tmp_path):
    with (
        running(stored_home, workers=1) as server,
        closing(restore_browser(server.url, "mid-test")) as listener,
    ):
        study = find_study(stored_home, "words")
        (tmp_path / "words.toml").write_text(format_study_file(study).replace("DONE42", "DONE43"))
        assert update_study(stored_home, study, tmp_path / "words.toml").revision == 2
        assert_remaining_trials(listener, "mid-test")
        assert b"DONE43" in listener.open_page("/s/words").body
        assert listener.cookies["listener"].startswith(f"{study.id}.")
    path = tmp_path / "words-responses-after-resuming.csv"
    run_command(stored_home, "study", "export", "words", "--raw", "--out", path)
    assert read_rows(path) == read_rows(DATA_DIRECTORY / "exports" / path.name)


def test_copy_of_stored_study_can_change_design_without_originals(stored_home, tmp_path):
    for study_name in EXPECTED["studies"]:
        copy = copy_study(stored_home, find_study(stored_home, study_name), f"{study_name}-2")
        (tmp_path / "copy.toml").write_text(
            format_study_file(copy).replace("lead_in_ms = ", "lead_in_ms = 1 # ")
        )
        study = update_study(stored_home, copy, tmp_path / "copy.toml")
        assert (study.base_revision, study.design) == (2, copy.design)


def test_listener_stored_mid_headphone_screen_gets_same_sounds(stored_home):
    assert_remaining_trials(restore_browser(stored_home, "mid-screen"), "mid-screen")


def test_listener_cookie_signed_by_release_is_accepted(stored_home):
    assert restore_browser(stored_home, "finished").follow_link("/s/words").page["status"] == "done"


def test_browser_cookie_without_listener_cookie_identifies_stored_listener(stored_home):
    listener = restore_browser(stored_home, "plain")
    expected_cookie = listener.cookies.pop("listener")
    assert listener.follow_link("/s/plain").cookies["listener"] == expected_cookie


@pytest.mark.parametrize(
    ("link", "expected_status"),
    [
        ("/s/words?PROLIFIC_PID=finished0", "done"),
        ("/s/words?PROLIFIC_PID=deleted", "deleted"),
        ("/s/words?PROLIFIC_PID=underage", "screened_out"),
        ("/s/words?PROLIFIC_PID=rhymer1", "repeat"),
    ],
)
def test_recruiter_id_in_new_browser_matches_stored_hash(stored_home, link, expected_status):
    assert ListenerClient(create_app(stored_home)).follow_link(link).page["status"] == expected_status


@pytest.mark.slow
@parametrize_sources
def test_researcher_with_stored_password_logs_in(stored_home):
    researcher = ResearcherClient(create_app(stored_home))
    assert researcher.log_in("lab", "not the stored password").status_code == 401
    response = researcher.log_in("lab", EXPECTED["password"])
    assert response.status_code == 200
    assert all(study_name in response.text for study_name in EXPECTED["studies"])
