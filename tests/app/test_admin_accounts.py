"""Password changes, invitations and account removal on the admin pages."""

import re
from functools import partial

import pytest

from babblelab.app.research import accounts
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import PASSWORD, ResearcherClient
from tests.app.harness.processes import with_database

NEW_PASSWORD_FIELDS = {"password": "another long one", "password_confirmation": "another long one"}


@pytest.fixture
def post_action(researcher):
    return partial(researcher.post, "/admin/accounts", current_password=PASSWORD)


def is_logged_in(client):
    return "Log out" in client.get("/admin").text


@pytest.mark.slow
@with_database("sqlite")
def test_change_password_keeps_this_session_and_ends_others(app, home, researcher, post_action):
    other_client = ResearcherClient(app)
    other_client.log_in()
    token = accounts.create_invitation(home, "ana", "lab")
    mismatch = post_action(action="password", **NEW_PASSWORD_FIELDS | {"password": "a different one"})
    assert (mismatch.status_code, is_logged_in(other_client)) == (422, True)
    assert "was changed" in post_action(action="password", **NEW_PASSWORD_FIELDS).text
    assert (is_logged_in(researcher), is_logged_in(other_client)) == (True, False)
    assert accounts.find_invitation(home, token) is None
    assert other_client.log_in().status_code == 401
    assert other_client.log_in(password=NEW_PASSWORD_FIELDS["password"]).status_code == 200


@pytest.mark.slow
@with_database("sqlite")
def test_account_actions_with_wrong_password_change_nothing_and_are_throttled(home, post_action):
    accounts.add_account(home, "ana", PASSWORD)
    fields = NEW_PASSWORD_FIELDS | {"invitee": "bo", "account": "ana"}
    for action in ("password", "invite", "remove", "password", "invite"):
        assert post_action(action=action, current_password="wrong", **fields).status_code == 422
    assert post_action(action="password", **fields).status_code == 429
    assert (accounts.list_accounts(home), accounts.list_invitations(home)) == (["ana", "lab"], [])
    assert accounts.authenticate_account(home, "lab", PASSWORD)


@pytest.mark.slow
def test_invitation_link_works_once_even_after_account_removal(app, home, post_action):
    link = re.search(r"/admin/invitation\?key=[\w-]+", post_action(action="invite", invitee=" Ana").text)[0]
    colleague = ResearcherClient(app)
    assert accounts.list_accounts(home) == ["lab"]
    assert colleague.post(link, link, password="short", password_confirmation="short").status_code == 422
    assert "Log out ana" in colleague.post(link, link, name="other", **NEW_PASSWORD_FIELDS).text
    accounts.create_invitation(home, "bo", "ana")
    assert "your own account" in post_action(action="remove", account="lab").text
    assert "was removed" in post_action(action="remove", account="ana").text
    assert not is_logged_in(colleague)
    assert "has been used" in colleague.post(link, "/admin/login", **NEW_PASSWORD_FIELDS).text
    assert (accounts.list_accounts(home), accounts.list_invitations(home)) == (["lab"], [])


@with_database("sqlite")
def test_invitation_replaced_revoked_or_expired_is_rejected(home, monkeypatch):
    accounts.add_account(home, "lab", PASSWORD)
    tokens = [accounts.create_invitation(home, name, "lab") for name in ("ana", "ana", "bo")]
    assert accounts.find_invitation(home, tokens[1]).name == "ana"
    assert accounts.authenticate_account(home, "ana", "") is None
    accounts.revoke_invitation(home, "ana")
    monkeypatch.setattr(accounts, "INVITATION_LIFETIME_DAYS", -1)
    tokens[2] = accounts.create_invitation(home, "cy", "lab")
    for token in tokens:
        with pytest.raises(InputError, match="Ask for a new one"):
            accounts.accept_invitation(home, token, PASSWORD)
    with pytest.raises(InputError, match="already an account"):
        accounts.create_invitation(home, "LAB", "lab")
    with pytest.raises(InputError, match="no pending invitation"):
        accounts.revoke_invitation(home, "lab")
    with pytest.raises(InputError, match="no account 'removed'"):
        accounts.remove_account(home, "lab", requester_name="removed")


@pytest.mark.slow
@with_database("sqlite")
def test_login_returns_to_requested_page_only_if_local(app, home):
    accounts.add_account(home, "lab", PASSWORD)

    def log_in_at(login_url):
        client = ResearcherClient(app)
        return client.post(login_url, login_url, name="lab", password=PASSWORD).history[0].location

    path = "/admin/accounts?find=a%26b&kind=simulated"
    assert log_in_at(app.test_client().get(path).location) == path
    form_response = app.test_client().post("/admin/new", headers={"Referer": f"http://localhost{path}"})
    assert log_in_at(form_response.location) == path
    for target in ("https://example.invalid/admin", "//example.invalid", "/admin%0d%0aA:b", "/admin/%5Cx"):
        assert log_in_at(f"/admin/login?next={target}") == "/admin/"
