"""Listener isolation, escaping, request limits, and the data that must never be stored or logged."""

import socket
from urllib.parse import urlsplit

import pytest

from babblelab.app.rehearsal.rehearse import RehearsalError
from babblelab.app.tickets import ticket_path
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import wait_until, with_database


@with_database("sqlite")
def test_listener_request_with_mismatched_credentials_is_rejected(home, make_study, visit_app):
    study, other_study = make_study(), make_study(name="other")
    victim, attacker = visit_app().give_consent().begin_block(), visit_app().give_consent().begin_block()
    payload = victim.trial_key | {"plays": 1, "response": "forged"}
    attacker_cookie = attacker.cookies["listener"]

    attacker.cookies["listener"] = attacker_cookie.replace(attacker.code, victim.code)
    assert attacker.post("answer", payload).status == 403
    assert attacker.request("GET", "/s/words/sound/test-dictation/0").status == 403

    attacker.cookies["listener"] = victim.cookies["listener"]  # a valid cookie without its CSRF token
    assert attacker.post("answer", payload).status == 403

    attacker.cookies["listener"] = attacker_cookie
    for base_path, expected_status in (("/s/other", 404), ("/preview/words", 403)):
        attacker.page["address"] = base_path
        assert attacker.post("answer", payload).status == expected_status
    assert read_export(home, study, everything=True) == read_export(home, other_study, everything=True) == []

    for purpose in ("preview", "rehearsal"):
        retargeted_link = ticket_path(home, purpose, "other").replace("/other", "/words")
        assert visit_app(retargeted_link).replies[-1].status == 403


@with_database("sqlite")
def test_pages_with_script_in_user_text_escape_it_and_set_security_headers(make_study, visit_app, researcher):
    script_tag = "<script>alert(1)</script>"
    make_study(
        f'{NO_SCREENING}title = "{script_tag}"\n'
        f'consent.text = "**Hi** {script_tag} [x](javascript:alert(1))"\n'
        f'questionnaire.questions = [{{id = "a", text = "{script_tag}"}}]'
    )
    listener = visit_app()
    assert "<strong>Hi</strong>" in listener.text
    assert 'href="javascript' not in listener.text
    listener.give_consent().submit_form(**{"q-a": script_tag})
    review_page = researcher.get(f"/admin/studies/words/listeners/{listener.code}")
    assert review_page.text.count("&lt;script&gt;") == 2
    for reply in listener.replies:
        assert script_tag.encode() not in reply.body
        assert reply.get_header_values("content-security-policy")[0].startswith(
            "default-src 'none'; script-src 'self';"
        )
        assert reply.get_header_values("cache-control") == ["no-store"]


@with_database("sqlite")
def test_listener_request_over_size_limit_returns_413(make_study, visit_app):
    make_study(f"{NO_SCREENING}recording = true")
    listener = visit_app().give_consent()
    assert listener.post("recording", bytes(2_300_000)).status == 413
    assert listener.post("answer", {"response": "x" * 600_000}).status == 413


@pytest.mark.slow
def test_request_with_nul_character_returns_client_error(make_study, visit_app, researcher):
    make_study()
    assert visit_app("/s/wo%00rds").replies[-1].status == 404
    assert researcher.log_in(name="a\0b").status_code == 401


@pytest.mark.slow
@with_database("sqlite")
def test_server_after_malformed_request_keeps_no_ip_address_or_query(
    home, make_study, server, visit_server, tmp_path
):
    make_study(f'{NO_SCREENING}recruiter.kind = "generic"')
    visit_server("/s/words?id=worker7").finish_study()
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
        connection.sendall(b"GET /s/words?id=worker7 NONSENSE\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
    with home.database.begin_transaction() as connection:
        connection.exec_driver_sql("ALTER TABLE studies RENAME TO missing")  # makes the server log an error
    with pytest.raises(RehearsalError, match="answered 503"):
        visit_server("/s/words?id=worker7")
    log_text = wait_until((tmp_path / "server.log").read_text)
    assert "Storage failed" in log_text
    assert "worker7" not in log_text
    assert "127.0.0.1" not in log_text
    assert not any(b"127.0.0.1" in path.read_bytes() for path in home.directory.glob("babblelab.sqlite*"))
