"""Admin views for reviewing listeners. Review is blind: these pages show no test responses or accuracy."""

import io
from collections.abc import Callable
from typing import NamedTuple

from flask import Blueprint, abort, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Row

from babblelab.app.research import review
from babblelab.app.store.purging import PurgeIncompleteError
from babblelab.app.studies.study import parse_step
from babblelab.app.tasks.headphones import PASS_MARKS, SCREEN_TRIAL_COUNT
from babblelab.app.web.admin.studies import get_requested_kind
from babblelab.app.web.context import get_home, get_study
from babblelab.stimuli.errors import InputError


class ListenerFilter(NamedTuple):
    """A tab of the listener list."""

    label: str
    predicate: Callable[[Row], bool]


PAGE_SIZE = 200
# Keyed by the value of the `view` query parameter.
FILTERS = {
    "placed": ListenerFilter("Assigned", lambda row: row.group is not None),
    "to review": ListenerFilter("To review", lambda row: row.status == "done" and not row.decision),
    "flagged": ListenerFilter("Flagged", lambda row: bool(row.flags)),
    "everyone": ListenerFilter("All", lambda row: True),
}
DEFAULT_FILTER_NAME = "placed"

blueprint = Blueprint("listeners", __name__)


@blueprint.get("/studies/<name>/listeners")
def show_listeners(name: str) -> ResponseReturnValue:
    """Show one page of a study's listeners, or redirect to the one that the `find` parameter identifies."""
    study, kind = get_study(name), get_requested_kind()
    if identifier := request.args.get("find", "").strip():
        try:
            listener, _ = review.get_listener_details(get_home(), study, identifier)
        except InputError as error:
            flash(str(error), "error")
        else:
            return redirect(url_for(".show_listener", name=name, code=listener.code))
    if (filter_name := request.args.get("view", "")) not in FILTERS:
        filter_name = DEFAULT_FILTER_NAME
    listeners = list(filter(FILTERS[filter_name].predicate, review.list_listeners(get_home(), study, kind)))
    offset = max(request.args.get("start", 0, type=int), 0)
    return render_template(
        "admin/listeners.html",
        study=study,
        kind=kind,
        filters=FILTERS,
        current_filter_name=filter_name,
        listeners=listeners[offset : offset + PAGE_SIZE],
        offset=offset,
        total_count=len(listeners),
        page_size=PAGE_SIZE,
    )


@blueprint.get("/studies/<name>/listeners/<code>")
def show_listener(name: str, code: str) -> ResponseReturnValue:
    """Show a listener's screening results and flags, with the review and deletion forms."""
    study = get_study(name)
    listener, flags = review.get_listener_details(get_home(), study, code)
    screen_results = [
        _describe_screen_attempt(step, correct_count)
        for step, correct_count in (listener.screens or {}).items()
    ]
    return render_template(
        "admin/listener.html",
        study=study,
        listener=listener,
        flags=flags,
        screen_results=screen_results,
        kept_description=review.describe_kept_listener(listener.code, listener.standing),
    )


@blueprint.get("/studies/<name>/listeners/<code>/recording.wav")
def send_recording(name: str, code: str) -> ResponseReturnValue:
    """Send a listener's read-aloud recording."""
    response = send_file(io.BytesIO(review.recording_of(get_home(), get_study(name), code)), "audio/wav")
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.post("/studies/<name>/listeners/<code>/decision")
def record_decision(name: str, code: str) -> ResponseReturnValue:
    """Keep or exclude a listener, and redirect to the next one to review."""
    study, kind = get_study(name), get_requested_kind()
    decision, reason = request.form["decision"], request.form.get("reason", "")
    if decision not in ("keep", "exclude"):
        abort(400)
    try:
        if decision == "keep":
            message = review.describe_kept_listener(code, review.keep(get_home(), study, code, reason))
        else:
            review.exclude(get_home(), study, code, reason)
            message = f"{code} was excluded. Any stored reports and tables were deleted: generate them again."
    except InputError as error:
        flash(str(error), "error")
        return redirect(url_for(".show_listener", name=name, code=code), 303)
    flash(message)
    listeners = review.list_listeners(get_home(), study, kind)
    if next_listener := next(filter(FILTERS["to review"].predicate, listeners), None):
        return redirect(url_for(".show_listener", name=name, code=next_listener.code), 303)
    return redirect(url_for(".show_listeners", name=name, kind=kind), 303)


@blueprint.post("/studies/<name>/listeners/<code>/delete")
def delete_listener_data(name: str, code: str) -> ResponseReturnValue:
    """Delete a participant's data from the study, if the confirmation box is checked."""
    if "confirmed" not in request.form:
        flash("Tick the box to confirm the deletion.", "error")
        return redirect(url_for(".show_listener", name=name, code=code), 303)
    try:
        other_study_names = review.forget_person(get_home(), get_study(name), code)
    except PurgeIncompleteError as error:
        flash(str(error), "error")
        return redirect(url_for(".show_listeners", name=name), 303)
    if other_study_names:
        flash(f"This person also has data in: {', '.join(other_study_names)}.", "error")
    flash(f"The data of {code} were deleted, with this study's stored exports and reports.")
    return redirect(url_for(".show_listeners", name=name), 303)


def _describe_screen_attempt(step: str, correct_count: int) -> tuple[str, str]:
    """Return the label and the outcome of a headphone screen attempt, such as the step "huggins-2"."""
    screen_name, _, attempt_number = parse_step(step)
    outcome = "passed" if correct_count >= PASS_MARKS[screen_name] else "failed"
    return (
        f"{screen_name.capitalize()} screen, attempt {attempt_number}",
        f"{correct_count} of {SCREEN_TRIAL_COUNT}: {outcome}",
    )
