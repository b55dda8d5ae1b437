"""The admin page that creates personal links."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from babblelab.app.session.invitations import build_personal_links
from babblelab.app.web.context import get_home, get_study
from babblelab.stimuli.errors import InputError

blueprint = Blueprint("links", __name__)


@blueprint.route("/studies/<name>/links", methods=["GET", "POST"])
def show_personal_links(name: str) -> ResponseReturnValue:
    """Show the form for participant ids and, once it is submitted, their links."""
    study, links, error_message = get_study(name), {}, ""
    id_text = request.form.get("ids", "\n".join(study.settings.recruiter.allowed_ids))
    if request.method == "POST":
        recruiter_ids = filter(None, map(str.strip, id_text.splitlines()))
        try:
            links = build_personal_links(get_home(), study, recruiter_ids, request.host_url)
        except InputError as error:
            error_message = str(error)
    page = render_template(
        "admin/links.html", study=study, id_text=id_text, links=links, error_message=error_message
    )
    return page, 422 if error_message else 200
