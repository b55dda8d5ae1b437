"""Which participant a link, a tab or a recovered event belongs to, when people share a browser."""

import json
import re
from copy import copy

import pytest

from babblelab.app.research import lifecycle, review
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

GENERIC = f'{NO_SCREENING}recruiter.kind = "generic"'
PROLIFIC = f'{NO_SCREENING}recruiter.kind = "prolific"\nexits.done.code = "DONE1"'
FORM_HEADERS = {"Content-Type": "application/x-www-form-urlencoded"}


def submit_next_participant(listener, form="", study_name="words"):
    page = listener.request("GET", f"/s/{study_name}/next").body.decode()
    csrf_token = "".join(re.findall(r'name="csrf_token" value="(\w+)"', page))
    body = f"csrf_token={csrf_token}&{form}".encode()
    reply = listener.request("POST", f"/s/{study_name}/next", body, FORM_HEADERS)
    return listener.follow_link(reply.get_header_values("location")[0]) if reply.status == 303 else listener


def read_outbox_token(listener):
    listener.follow_link(listener.page["address"])
    return re.search(r'data-outbox-token="([^"]+)"', listener.text)[1]


def recover_event(listener, token, event, event_type="answer"):
    headers = {"Content-Type": "application/json", "X-Outbox-Token": token}
    reply = listener.request("POST", f"/s/words/recover/{event_type}", json.dumps(event).encode(), headers)
    assert reply.status == 200
    return json.loads(reply.body)["stored"]


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize("settings", [NO_SCREENING, GENERIC])
def test_show_step_different_id_needs_consent_and_own_link_resumes(home, make_study, visit_app, settings):
    study = make_study(settings)
    browser = visit_app("/s/words?id=P01").give_consent().begin_block()
    first_code = browser.code
    assert browser.follow_link("/s/words?ID=P02").current_step == "consent"
    assert browser.code != first_code and "P02" in browser.text
    assert browser.follow_link("/s/words?id=p01").finish_study().code == first_code
    rows = read_export(home, study, "listeners")
    assert [(row["recruiter_id"], row["flags"]) for row in rows] == [("P01", ""), ("P02", "")]
    assert "P01" not in "".join(browser.cookies.values()) + browser.page["address"]


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize("settings", [NO_SCREENING, GENERIC])
def test_show_step_missing_or_placeholder_id_resumes_and_enrols_nobody(home, make_study, visit_app, settings):
    study = make_study(settings)
    browser = visit_app("/s/words?id=P01").give_consent()
    session_path = browser.page["address"]
    placeholders = ["PARTICIPANT", "participant_id", "{{id}}", "%25ID%25", "[id]", "undefined", "XXXX", "ID"]
    queries = ["", "?id=", "?idd=P02", "?P02", "?id=P01&id=P02", *(f"?id={text}" for text in placeholders)]
    for link in [*(f"/s/words{query}" for query in queries), f"{session_path}?idd=P02"]:
        assert browser.open_page(link).status == 400, link
        assert browser.page == {} and "P01" not in browser.text
    assert browser.follow_link(session_path).current_step == "test-dictation"
    assert len(review.list_listeners(home, study)) == 1


@with_database("sqlite")
def test_show_step_plain_link_resumes_unless_it_has_unknown_parameter(make_study, visit_app):
    make_study()
    browser = visit_app("/s/words?fbclid=1").give_consent()
    for link in ("/s/words", "/s/words?fbclid=2&utm_source=mail"):
        assert browser.follow_link(link).page["step"] == "test-dictation"
    assert browser.open_page("/s/words?participant=P02").status == 400
    assert "carry on" in browser.text


@with_database("sqlite")
def test_session_path_after_cookie_changes_rejects_pages_forms_and_sounds(home, make_study, visit_app):
    study = make_study(GENERIC)
    old_tab = visit_app("/s/words?id=P03").give_consent().begin_block()
    copy(old_tab).follow_link("/s/words?id=P04").give_consent().begin_block()  # shares the cookies
    assert old_tab.request("GET", f"{old_tab.page['address']}/sound/test-dictation/0").status == 403
    assert old_tab.post("answer", old_tab.trial_key | {"plays": 1, "response": "x"}).status == 403
    assert old_tab.submit_form().status == 400
    assert "is not open in this browser" in old_tab.text and "P04" not in old_tab.text
    assert read_export(home, study, everything=True) == []


@with_database("sqlite")
def test_switch_participant_plain_link_starts_new_person_in_every_study(make_study, visit_app):
    make_study(name="words")
    make_study(name="other")
    browser = visit_app("/s/other").give_consent()
    other_cookie = browser.cookies["listener"]
    first_code = browser.follow_link().finish_study().code
    assert browser.request("POST", "/s/words/next", b"", FORM_HEADERS).status == 403
    assert submit_next_participant(browser).current_step == "consent" and browser.code != first_code
    browser.cookies["listener"] = other_cookie
    assert browser.follow_link("/s/other").current_step == "consent"


@with_database("sqlite")
def test_switch_participant_enrolled_id_requires_confirmation(make_study, visit_app):
    make_study(GENERIC)
    browser = visit_app("/s/words?id=P01").give_consent()
    assert submit_next_participant(browser, "id=P02").current_step == "consent"
    assert "has already begun" in submit_next_participant(browser, "id=P01").text
    assert browser.current_step == "consent"
    assert submit_next_participant(browser, "id=P01&resume=").current_step == "test-dictation"


@with_database("sqlite")
def test_switch_participant_prolific_closes_session_and_ignores_typed_id(home, make_study, visit_app):
    study = make_study(PROLIFIC)
    browser = visit_app("/s/words?PROLIFIC_PID=abc")
    session_path = browser.page["address"]
    assert "own Prolific account" in submit_next_participant(browser, "id=typed").text
    assert browser.open_page(session_path).status == 400
    assert len(review.list_listeners(home, study)) == 1


@with_database("sqlite")
@pytest.mark.parametrize("state", ["paused", "closed"])
def test_show_step_study_not_open_tells_prolific_participant_to_return(home, make_study, visit_app, state):
    lifecycle.set_state(home, make_study(PROLIFIC), state)
    assert "return your submission" in visit_app("/s/words?PROLIFIC_PID=abc").text


@with_database("sqlite")
def test_show_step_uppercase_study_name_redirects_before_enrolling(home, make_study, visit_app):
    study = make_study(GENERIC)
    reply = visit_app("/healthz").request("GET", "/s/Words?id=P01")
    assert reply.get_header_values("location") == ["/s/words?id=P01"]
    assert review.list_listeners(home, study) == []


@pytest.mark.slow
def test_recover_event_from_superseded_tab_is_stored_once_for_its_owner(home, make_study, visit_app):
    study = make_study(GENERIC)
    browser = visit_app("/s/words?id=P01").give_consent().begin_block()
    token, owner_code = read_outbox_token(browser), browser.code
    event = browser.trial_key | {"plays": 1, "response": "first"}
    other_browser = visit_app("/s/words?id=P01").begin_block()
    browser.follow_link("/s/words?id=P02").give_consent().begin_block()
    recover_event(browser, token, event | {"plays": 2}, "play")
    assert [recover_event(browser, token, event) for _ in range(2)] == [True, True]
    assert not recover_event(browser, token, event | {"response": "second"})
    assert other_browser.post("answer", event | other_browser.trial_key).status == 409
    rows = read_export(home, study, everything=True)
    assert [(row["listener"], row["response"], row["plays"]) for row in rows] == [(owner_code, "first", "2")]


def test_recover_event_invalid_token_or_event_stores_nothing(home, make_study, visit_app):
    study = make_study()
    listener, other_listener = (visit_app().give_consent().begin_block() for _ in range(2))
    token, other_token = read_outbox_token(listener), read_outbox_token(other_listener)
    event = listener.trial_key | {"plays": 1, "response": "x"}
    for invalid_token in ("", "9" * 30 + ".0", f"{other_token.partition('.')[0]}.{token.partition('.')[2]}"):
        assert not recover_event(listener, invalid_token, event)
    for changed_fields in ({"position": 1}, {"position": -1}, {"plays": 9}, {"step": "consent"}):
        assert not recover_event(listener, token, event | changed_fields)
    review.forget_person(home, study, listener.code)
    assert not recover_event(listener, token, event)
    assert read_export(home, study, everything=True) == []


@with_database("sqlite")
def test_begin_block_interrupted_screen_trial_can_be_played(make_study, visit_app):
    make_study("volume = false")
    listener = visit_app().give_consent().begin_block()
    listener.report_plays(1)
    assert listener.begin_block().progress["plays"] == 0
