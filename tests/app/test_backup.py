"""Backup and restore, across database backends and schema revisions."""

from pathlib import Path

import pytest

from babblelab.app.home import Home
from babblelab.app.store.backup import back_up, restore
from babblelab.app.studies.study import find_study
from babblelab.app.web.factory import create_app
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import ListenerClient, ResearcherClient, read_export
from tests.app.harness.load import generate_load, wait_for_responses
from tests.app.harness.materials import NO_SCREENING, WORDS, write_tone_set
from tests.app.harness.processes import with_database

# Written by version 0.1. Keep it, and add a backup for each new schema revision.
REVISION_0001_BACKUP = Path(__file__).with_name("formats") / "0001.tar.xz"
TAR_BLOCK_BYTES = 512


def test_restore_of_revision_0001_preserves_responses_listeners_and_accounts(home):
    restore(home, REVISION_0001_BACKUP)
    study, app = find_study(home, "words"), create_app(home)
    assert [(row["target"], row["response"], row["choices"]) for row in read_export(home, study)] == [
        ("bed", "bed", "bead|bed|bid"),
        ("bid", "bed", "bead|bed|bid"),
        ("bead", "bed", "bead|bed|bid"),
    ]
    standings = [row["standing"] for row in read_export(home, study, "listeners")]
    assert standings == ["counted", "excluded", "unfinished"]
    assert ListenerClient(app).follow_link("/s/words?id=unfinished").begin_block().progress["position"] == 1
    assert ListenerClient(app).follow_link("/s/words?id=unfinished").finish_study().current_step == "done"
    assert ListenerClient(app).follow_link("/s/words?id=deleted").current_step == "deleted"
    assert ListenerClient(app).follow_link("/s/words?id=newcomer").current_step == "consent"
    assert "Log out" in ResearcherClient(app).log_in().text


@pytest.mark.slow
def test_back_up_under_load_restores_to_other_backend(
    home, make_study, server, visit_server, postgres, tmp_path
):
    write_tone_set(tmp_path / "long", WORDS, 4)
    study = make_study(f'stimuli = "long"\n{NO_SCREENING}')
    listener = visit_server().give_consent().begin_block()
    listener.answer_trial()
    with generate_load(home, study, server.url, listeners=5, pace_s=0.05) as outcome:
        wait_for_responses(outcome, 10)
        acknowledged_count = len(outcome.acknowledged_responses)
        backup_path = back_up(home, tmp_path)
    assert not outcome.errors
    assert backup_path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="A server is using"):
        restore(home, backup_path)

    with (
        postgres.create_database() as postgres_url,
        Home(tmp_path / "new", None if home.database_url else postgres_url) as new_home,
    ):
        restore(new_home, backup_path)
        with pytest.raises(InputError, match="never overwrites"):
            restore(new_home, backup_path)
        with new_home.database.open_connection() as connection:
            position_sum = connection.exec_driver_sql("SELECT sum(position) FROM listeners").scalar()
            response_count = connection.exec_driver_sql("SELECT count(*) FROM answers").scalar()
        assert response_count == position_sum > acknowledged_count
        resumed_listener = ListenerClient(create_app(new_home))
        resumed_listener.cookies = listener.cookies
        assert len(resumed_listener.follow_link().complete_block()) == 67
        assert ListenerClient(create_app(new_home)).follow_link().current_step == "consent"


@with_database("sqlite")
@pytest.mark.parametrize("fraction", [0.0, 0.5, 0.9])
def test_restore_of_truncated_backup_raises_and_restores_nothing(home, make_study, tmp_path, fraction):
    make_study("")
    content = back_up(home, str(tmp_path / "complete.tar")).read_bytes()
    truncated_size = round(len(content) * fraction) // TAR_BLOCK_BYTES * TAR_BLOCK_BYTES
    (tmp_path / "truncated.tar").write_bytes(content[:truncated_size])
    with Home(tmp_path / "new") as new_home, pytest.raises(InputError, match=r"truncated\.tar is"):
        restore(new_home, str(tmp_path / "truncated.tar"))
    assert not new_home.key_path.exists()
