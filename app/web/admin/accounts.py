"""Admin views for accounts: changing one's password, and inviting and removing colleagues.

Each action that grants or removes an account's access requires the researcher's current password, so that an
unattended browser cannot be used to take over the service.
"""

import time

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from babblelab.app.research import accounts
from babblelab.app.web.admin.auth import read_new_password, start_session
from babblelab.app.web.context import get_home
from babblelab.stimuli.errors import InputError

blueprint = Blueprint("accounts", __name__)


@blueprint.get("/accounts")
def show_accounts() -> ResponseReturnValue:
    """Show the accounts and the pending invitations, with their forms."""
    return _render_accounts()


@blueprint.post("/accounts")
def change_accounts() -> ResponseReturnValue:
    """Perform the form's `action`. All forms share the page's URL, so that a login can return to it."""
    actions = {
        "password": _change_password,
        "invite": _invite_colleague,
        "revoke": _revoke_invitation,
        "remove": _remove_account,
    }
    try:
        return actions.get(request.form["action"], show_accounts)()
    except accounts.LoginThrottledError as error:
        return _render_accounts(error_message=str(error)), 429
    except InputError as error:
        return _render_accounts(error_message=str(error)), 422


def _change_password() -> ResponseReturnValue:
    name, current_password = current_user.name, request.form["current_password"]
    session_key = accounts.change_own_password(get_home(), name, current_password, read_new_password())
    response = start_session(session_key, name, url_for(".show_accounts"))
    flash("Your password was changed. Your other sessions have ended, and your invitations were revoked.")
    return response


def _invite_colleague() -> ResponseReturnValue:
    accounts.confirm_password(get_home(), current_user.name, request.form["current_password"])
    token = accounts.create_invitation(get_home(), request.form["invitee"], current_user.name)
    return _render_accounts(invitation_url=url_for("auth.accept_invitation", key=token, _external=True))


def _revoke_invitation() -> ResponseReturnValue:
    accounts.revoke_invitation(get_home(), name := request.form["account"])
    flash(f"The invitation for {name} was revoked.")
    return redirect(url_for(".show_accounts"), 303)


def _remove_account() -> ResponseReturnValue:
    accounts.confirm_password(get_home(), current_user.name, request.form["current_password"])
    accounts.remove_account(get_home(), name := request.form["account"], requester_name=current_user.name)
    flash(f"The account {name} was removed, and its sessions have ended.")
    return redirect(url_for(".show_accounts"), 303)


def _render_accounts(*, error_message: str = "", invitation_url: str = "") -> str:
    return render_template(
        "admin/accounts.html",
        account_names=accounts.list_accounts(get_home()),
        invitations=accounts.list_invitations(get_home()),
        invitation_lifetime_days=accounts.INVITATION_LIFETIME_DAYS,
        now_s=time.time(),
        error_message=error_message,
        invitation_url=invitation_url,
    )
