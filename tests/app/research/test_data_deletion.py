"""Deleting a participant's data, or a whole study."""

import pytest

from babblelab.app.research import lifecycle, review
from babblelab.app.research.overview import list_studies
from babblelab.stimuli.errors import InputError
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

GENERIC_RECRUITER = f'{NO_SCREENING}recruiter.kind = "generic"\n'


def test_participant_deletion_leaves_only_keyed_hash(home, make_study, visit_app):
    study = make_study(
        f'{GENERIC_RECRUITER}listeners_per_group = 1\nquestionnaire.questions = [{{id = "a", text = "A?"}}]'
    )
    (listener := visit_app("/s/words?id=secretworker").give_consent()).submit_form(**{"q-a": "secretreply"})
    listener.finish_study("secretanswer")
    assert review.forget_person(home, study, "SecretWorker") == []
    with home.database.open_connection() as connection:
        row = connection.exec_driver_sql("SELECT * FROM listeners").one()._asdict()
        assert connection.exec_driver_sql("SELECT * FROM answers").all() == []
    assert {name for name, value in row.items() if value} == {
        "id",
        "study_id",
        "code",
        "kind",
        "person",
        "status",
    }
    database_bytes = b"".join(file.read_bytes() for file in home.directory.glob("babblelab.sqlite*"))
    assert (
        b"secret" not in database_bytes
        and listener.code.encode() not in database_bytes + row["code"].encode()
    )
    assert "already taken part" in visit_app("/s/words?id=secretworker").text
    assert visit_app("/s/words?id=another").current_step == "consent"


@with_database("sqlite")
def test_participant_deletion_with_other_studies_returns_their_names(home, make_study, visit_app):
    study, _ = make_study(GENERIC_RECRUITER), make_study(GENERIC_RECRUITER, "other")
    for name in ("words", "other"):
        visit_app(f"/s/{name}?id=worker")
    assert review.forget_person(home, study, "worker") == ["other"]


@pytest.mark.slow
def test_delete_study_with_human_data_requires_with_data(home, make_study, visit_app):
    study, listener = make_study(), visit_app().finish_study()
    with pytest.raises(InputError, match="--with-data"):
        lifecycle.delete_study(home, study)
    lifecycle.delete_study(home, study, with_data=True)
    assert list_studies(home) == [] and not study.audio_directory.exists()
    make_study('title = "Second thoughts"')
    assert "Second thoughts" in listener.follow_link().text and listener.current_step == "consent"
