"""Arrival, pace and storage limits, personal links and allowed ids."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from babblelab.app.cli import main
from babblelab.app.database.schema import listeners, recordings
from babblelab.app.research import review
from babblelab.app.research.overview import study_status
from babblelab.app.session import limits
from babblelab.app.session.invitations import build_personal_links
from babblelab.app.session.participant import PACE_FLAG
from babblelab.app.sounds.wav import render_calibration_noise
from babblelab.app.tickets import ticket_path
from babblelab.stimuli.errors import InputError
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database

GENERIC_STUDY = f'{NO_SCREENING}recruiter.kind = "generic"\n'
FORM_HEADERS = {"Content-Type": "application/x-www-form-urlencoded"}
RECORDING = render_calibration_noise(0.05, 10)  # 0.44 MB


def backdate_listeners(home, seconds, *column_names):
    with home.database.begin_transaction() as connection:
        connection.execute(
            listeners.update().values({name: listeners.c[name] - seconds for name in column_names})
        )


def get_standings(home, study):
    return {row.recruiter_id: row.standing for row in review.list_listeners(home, study)}


def list_recorded_ids(home):
    with home.database.open_connection() as connection:
        return set(connection.scalars(select(listeners.c.recruiter_id).join(recordings)))


@pytest.mark.slow
def test_arrival_limit_across_workers_refuses_only_new_humans(home, make_study, visit_server):
    study = make_study(f"{GENERIC_STUDY}limits.arrivals_per_minute = 10\nlimits.arrivals_per_hour = 11")
    enrolled = visit_server("/s/words?id=first")
    with ThreadPoolExecutor(8) as executor:
        visitors = list(executor.map(visit_server, [f"/s/words?id=P{index}" for index in range(24)]))
    refused = [visitor for visitor in visitors if visitor.replies[-1].status == 429]
    assert len(refused) == 15
    assert "Try again" in refused[0].text and not refused[0].cookies
    assert refused[0].replies[-1].get_header_values("retry-after") == ["60"]
    assert refused[0].request("POST", "/s/words/next", b"id=late", FORM_HEADERS).status == 429
    assert enrolled.follow_link("/s/words?id=first").finish_study().current_step == "done"
    assert visit_server(ticket_path(home, "preview", "words")).current_step == "consent"
    backdate_listeners(home, 61, "arrived_at")
    assert visit_server("/s/words?id=late").current_step == "consent"
    assert visit_server("/s/words?id=later").replies[-1].status == 429
    assert study_status(home, study).funnel[0][1] == 11


def test_instant_finisher_is_flagged_and_keeps_slot_until_excluded(home, make_study, visit_app, tmp_path):
    write_tone_set(tmp_path / "long", duration_s=4)
    study = make_study(f'stimuli = "long"\n{GENERIC_STUDY}listeners_per_group = 1\nlimits.check_pace = true')
    visit_app("/s/words?id=script").finish_study("x")
    assert visit_app("/s/words?id=real").current_step == "full"
    review.exclude(home, study, "script", "impossible pace")
    listener = visit_app("/s/words?id=real").give_consent()
    backdate_listeners(home, 20, "arrived_at", "consented_at")
    listener.finish_study()  # the responses arrive together, as they would after an outage
    assert get_standings(home, study) == {"script": "excluded", "real": "counted"}
    rows = review.list_listeners(home, study)
    assert [row.recruiter_id for row in rows if PACE_FLAG in (row.flags or ())] == ["script"]


@with_database("sqlite")
@pytest.mark.parametrize(
    ("settings", "step"), [("volume = false", "antiphase-1"), (NO_SCREENING, "test-dictation")]
)
def test_block_faster_than_its_audio_raises_pace_flag(home, make_study, visit_app, tmp_path, settings, step):
    write_tone_set(tmp_path / "long", duration_s=4)
    study = make_study(f'stimuli = "long"\n{settings}\nlimits.check_pace = true')
    listener = visit_app()
    backdate_listeners(home, 20, "arrived_at")
    listener.give_consent().complete_block()
    assert review.get_listener_details(home, study, listener.code)[1][PACE_FLAG].startswith(step)


def test_recordings_at_limit_replace_only_those_of_departed_listeners(home, make_study, visit_app):
    make_study("recording = true\nlimits.check_pace = false\nlimits.unfinished_recordings_mb = 1")
    clients = {name: visit_app(f"/s/words?id={name}").give_consent() for name in ("a", "b", "c", "d")}
    assert [client.post("recording", RECORDING).status for client in clients.values()] == [200, 200, 429, 429]
    clients["a"].follow_link("/s/words?id=a").give_consent().complete_block()  # assigns a slot
    assert clients["c"].post("recording", RECORDING).status == 200
    with home.database.begin_transaction() as connection:
        update = listeners.update().where(listeners.c.recruiter_id.in_(["a", "b"]))
        connection.execute(update.values(seen_at=time.time() - 3600))
    assert clients["d"].post("recording", RECORDING).status == 200
    assert list_recorded_ids(home) == {"a", "c", "d"}


def test_recordings_with_pace_flag_have_separate_limit(home, make_study, visit_app, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FLAGGED_RECORDINGS_MB", 1)
    make_study(f"{GENERIC_STUDY}recording = true\nlimits.check_pace = true")
    listener = visit_app("/s/words?id=real").give_consent()
    backdate_listeners(home, 30, "arrived_at", "consented_at")
    for index in range(4):
        visit_app(f"/s/words?id=script{index}").give_consent().post("recording", RECORDING)
    assert listener.post("recording", RECORDING).status == 200
    assert list_recorded_ids(home) == {"script0", "script1", "real"}


@with_database("sqlite")
def test_personal_links_admit_and_resume_only_their_owner(home, make_study, visit_app, researcher):
    study = make_study(f"{GENERIC_STUDY}recruiter.personal_links = true")
    make_study(f"{GENERIC_STUDY}recruiter.personal_links = true", "other")
    links = build_personal_links(home, study, ["P01", "a+b@lab.org"], "")
    owner = visit_app(links["P01"]).give_consent()
    assert visit_app(links["P01"]).code == owner.code != visit_app(links["a+b@lab.org"]).code
    assert owner.current_step == "test-dictation"
    forged_links = [
        links["P01"].replace("P01", "P02"),
        links["P01"].replace("words", "other"),
        links["P01"][:-1],
    ]
    for link in ["/s/words?id=P01", "/s/words", "/s/words?id=P01&invitation=%C3%A9", *forged_links]:
        stranger = visit_app(link)
        assert (
            stranger.replies[-1].status == 400 and "personal link" in stranger.text and not stranger.cookies
        )
    assert stranger.request("POST", "/s/words/next", b"id=P01&resume=", FORM_HEADERS).status == 400

    assert "Create personal links" in researcher.get("/admin/studies/words").text
    page = researcher.post("/admin/studies/words/links", ids="P01\r\n\r\nP02\r\n").text
    assert links["P01"].replace("&", "&amp;") in page and len(re.findall("invitation=", page)) == 2
    assert researcher.post("/admin/studies/words/links", ids="<b>").status_code == 422
    result = CliRunner().invoke(
        main, ["study", "links", "words", "P01", "--url", "https://lab.org/"], env=home.build_environment()
    )
    assert result.output == f"P01\thttps://lab.org{links['P01']}\n"
    for recruiter_ids, message in (
        (["P1", "p1"], "twice"),
        (["PARTICIPANT"], "placeholder"),
        ([], "at least"),
    ):
        with pytest.raises(InputError, match=message):
            build_personal_links(home, study, recruiter_ids, "")


@with_database("sqlite")
def test_allowed_ids_refuse_other_ids_by_link_and_form(home, make_study, visit_app):
    study = make_study(f'{GENERIC_STUDY}recruiter.allowed_ids = ["P01", "P02"]')
    assert visit_app("/s/words?id=p01").current_step == "consent"
    stranger = visit_app("/s/words?id=P03")
    assert (
        stranger.replies[-1].status == 403
        and "not on this study" in stranger.text
        and "P02" not in stranger.text
    )
    assert stranger.request("POST", "/s/words/next", b"id=P03", FORM_HEADERS).status == 403
    assert list(get_standings(home, study)) == ["p01"]
    for key in ("personal_links = true", 'allowed_ids = ["P01"]'):
        with pytest.raises(InputError, match="requires kind"):
            make_study(f"recruiter.{key}", "plain")
