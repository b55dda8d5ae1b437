"""Logins, sessions, throttling and CSRF protection of the admin pages."""

import re
from urllib.parse import urlsplit

import pytest

from babblelab.app.research import accounts
from babblelab.app.serving import format_startup_message
from babblelab.app.tickets import ticket_path
from tests.app.harness.clients import PASSWORD, ResearcherClient
from tests.app.harness.processes import with_database


def is_logged_in(client):
    return "Log out" in client.get("/admin").text


@with_database("sqlite")
def test_admin_routes_without_login_or_csrf_token_are_rejected(app, make_study, researcher):
    make_study()
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/admin")]
    assert len(rules) > 15
    for rule in rules:
        path = re.sub(
            "<.*?>", "words", re.sub("<int:.*?>", "0", re.sub(r"<any\((\w+).*?>", r"\1", rule.rule))
        )
        for method in rule.methods & {"GET", "POST"}:
            if rule.endpoint != "auth.log_in":
                assert app.test_client().open(path, method=method).status_code in (302, 400), rule
            if method == "POST":
                assert "CSRF" in researcher.browser.post(path, data={"state": "closed"}).text, rule


def test_first_account_link_from_terminal_creates_only_one_account(app, home):
    owner, other_client = ResearcherClient(app), ResearcherClient(app)
    assert "no account yet" in other_client.get("/admin").text
    for invalid_query in ("", "?key=guess", "?" + urlsplit(ticket_path(home, "preview")).query):
        assert other_client.get(f"/admin/welcome{invalid_query}").status_code == 403
    assert "key=" not in format_startup_message(home, "", show_secrets=False)

    link = re.search(r"/admin\S+", format_startup_message(home, "", show_secrets=True))[0]
    fields = {"name": "Lab", "password": PASSWORD, "password_confirmation": PASSWORD}
    short_password_fields = fields | {"password": "short", "password_confirmation": "short"}
    assert owner.post(link, link, **short_password_fields).status_code == 422
    owner.post(link, link, **fields)
    other_client.post(link, link, **fields | {"name": "other"})
    assert is_logged_in(owner)
    assert not is_logged_in(other_client)
    assert accounts.list_accounts(home) == ["lab"]
    with home.database.open_connection() as connection:
        assert connection.exec_driver_sql("SELECT password_hash FROM accounts").scalar().startswith("scrypt:")


@pytest.mark.slow
def test_login_after_five_failures_is_throttled_except_for_known_browser(app, researcher):
    new_client = ResearcherClient(app)
    status_codes = [new_client.log_in(password=f"guess {index}").status_code for index in range(6)]
    assert status_codes == [401] * 5 + [429]
    assert new_client.log_in().status_code == 429
    researcher.post("/admin/logout")
    assert researcher.log_in().status_code == 200
    assert is_logged_in(researcher)


@with_database("sqlite")
def test_session_after_logout_or_password_change_is_invalid(app, home, researcher):
    session_cookie = researcher.browser.get_cookie("researcher", path="/admin").value
    second_client = ResearcherClient(app)
    second_client.browser.set_cookie("researcher", session_cookie)
    assert is_logged_in(second_client)
    researcher.post("/admin/logout")
    assert not is_logged_in(second_client)
    researcher.log_in()
    accounts.set_password(home, "lab", "another long one")
    assert not is_logged_in(researcher)
