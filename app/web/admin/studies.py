"""Admin views for studies: the list, the status page, exports and reports.

Imports, exports and reports run as background jobs. A view submits the job and redirects to the job's page,
which polls until the job has ended.
"""

from datetime import UTC, datetime
from typing import Any

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Row

from babblelab.app.job_queue import find_job, list_study_jobs, submit_job
from babblelab.app.research import lifecycle
from babblelab.app.research.overview import list_linked_studies, list_studies, study_status
from babblelab.app.research.payments import RECIPIENT_LABELS, is_paid_automatically, list_bonus_batches
from babblelab.app.store.purging import PurgeIncompleteError
from babblelab.app.studies.study import Study
from babblelab.app.studies.validation import list_study_warnings
from babblelab.app.tickets import ticket_path
from babblelab.app.web.context import get_home, get_study
from babblelab.stimuli.errors import InputError

JOB_TITLES = {
    "report": "Report",
    "responses": "Responses",
    "everything": "All trials of all listeners",
    "listeners": "Listeners",
    "approvals": "Approval list",
    "bonuses": "Bonus list",
    "import": "Saving the study",
}
# A report contains text typed by listeners, so it is sandboxed: a unique origin, no scripts, no requests.
JOB_OUTPUT_SECURITY_POLICY = (
    "sandbox allow-downloads; default-src 'none'; style-src 'unsafe-inline'; "
    "img-src data:; media-src data:; font-src data:; frame-ancestors 'none'"
)

blueprint = Blueprint("studies", __name__)


def get_requested_kind() -> str:
    """Return the kind of listener that the request's `kind` parameter selects."""
    return "simulated" if request.values.get("kind") == "simulated" else "human"


@blueprint.app_template_filter("timestamp")
def format_timestamp(time_s: float | None) -> str:
    """Format a Unix time in UTC, to the minute."""
    return "" if time_s is None else f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M} UTC"


@blueprint.app_template_filter("job_title")
def get_job_title(task: str) -> str:
    """Return the display name of a job's task."""
    return JOB_TITLES[task]


# Monitoring and state


@blueprint.get("/", strict_slashes=False)
def show_studies() -> ResponseReturnValue:
    """Show the list of studies."""
    return render_template("admin/studies.html", studies=list_studies(get_home()))


@blueprint.get("/studies/<name>")
def show_study(name: str) -> ResponseReturnValue:
    """Show a study's link, counts, exports and settings."""
    study, kind = get_study(name), get_requested_kind()
    return render_template(
        "admin/study.html",
        **_build_counts_context(study, kind),
        kind=kind,
        listener_url=f"{request.host_url}s/{study.name}{study.settings.recruiter.build_link_query()}",
        simulated_count=study_status(get_home(), study, "simulated").standing_counts.total(),
        jobs=[job for job in list_study_jobs(get_home(), study.id) if job.options["kind"] == kind],
        linked_study_names=list_linked_studies(get_home(), study),
        bonus_batches=list_bonus_batches(study),
        has_paid_screen_outs=is_paid_automatically(study, "screened_out"),
        warnings=list_study_warnings(study),
    )


@blueprint.get("/studies/<name>/counts")
def show_counts(name: str) -> ResponseReturnValue:
    """Render the funnel and group counts as the fragment that the study page polls."""
    context = _build_counts_context(get_study(name), get_requested_kind())
    return render_template("admin/counts.html", **context)


@blueprint.get("/studies/<name>/preview")
def preview_study(name: str) -> ResponseReturnValue:
    """Redirect to a signed preview link. With the `group` parameter, it starts at that group's trials."""
    group_index = request.args.get("group", type=int)
    path = ticket_path(get_home(), "preview", get_study(name).name)
    return redirect(path if group_index is None else f"{path}&group={group_index}")


@blueprint.post("/studies/<name>/state")
def change_state(name: str) -> ResponseReturnValue:
    """Open, pause or close a study."""
    if (state := request.form["state"]) not in lifecycle.STUDY_STATES:
        abort(400)
    lifecycle.set_state(get_home(), get_study(name), state)
    return redirect(url_for(".show_study", name=name), 303)


@blueprint.post("/studies/<name>/delete")
def delete_study(name: str) -> ResponseReturnValue:
    """Delete a study, unless human listeners have started it."""
    study = get_study(name)
    try:
        lifecycle.delete_study(get_home(), study)
    except PurgeIncompleteError as error:
        flash(str(error), "error")
        return redirect(url_for(".show_studies"), 303)
    except InputError as error:
        flash(str(error), "error")
        return redirect(url_for(".show_study", name=name), 303)
    flash(f"The study {study.name} was deleted.")
    return redirect(url_for(".show_studies"), 303)


def _build_counts_context(study: Study, kind: str) -> dict[str, Any]:
    status = study_status(get_home(), study, kind)
    return {"study": study, "status": status, "uncounted_summary": status.describe_uncounted()}


# Exports, reports and their jobs


@blueprint.post("/studies/<name>/jobs")
def request_job(name: str) -> ResponseReturnValue:
    """Queue an export or a report."""
    study, task = get_study(name), request.form["task"]
    status = request.form.get("status", "done")
    if task not in JOB_TITLES or task == "import" or status not in RECIPIENT_LABELS:
        abort(400)
    options = {
        "study": study.name,
        "kind": get_requested_kind(),
        "format": request.form.get("format", "csv"),
        "status": status,
        "amount": request.form.get("amount", "") if task == "bonuses" else "",
        "top_up": "top_up" in request.form,
        "batch": request.form.get("batch") if task == "bonuses" else None,
    }
    if task == "report" and "linked" in request.form:
        options["linked_studies"] = list_linked_studies(get_home(), study)
    return redirect(url_for(".show_job", job_id=submit_job(get_home(), task, study.id, options)), 303)


@blueprint.get("/jobs/<job_id>")
def show_job(job_id: str) -> ResponseReturnValue:
    """Show a job's state, or redirect to the study or report that it has produced, or to a failed form."""
    job = _get_job_or_410(job_id)
    if job.state == "done" and job.task == "import":
        if job.options.get("mode") != "edit":
            return redirect(url_for("stimuli.show_stimuli", name=job.result))
        flash(f"The study was saved. It is at revision {get_study(job.result).revision}.")
        return redirect(url_for(".show_study", name=job.result))
    if job.state == "failed" and job.task == "import":
        return redirect(url_for("study_form.show_form", after=job_id))
    if job.state == "done" and job.task == "report":
        return redirect(url_for(".send_job_output", job_id=job_id))
    return render_template("admin/job.html", job=job)


@blueprint.get("/jobs/<job_id>/file")
def send_job_output(job_id: str) -> Response:
    """Send an export as a download, or a report as a page or, with the `zip` parameter, as an archive."""
    job = _get_job_or_410(job_id)
    if job.state != "done" or job.task == "import":
        abort(404)
    is_report = job.task == "report"
    is_page = is_report and "zip" not in request.args
    file_name = f"{job.options['study']}-report.zip" if is_report and not is_page else job.result
    response = send_file(get_home().jobs_directory / job.id / file_name, as_attachment=not is_page)
    response.headers["Cache-Control"] = "no-store"
    response.headers["Content-Security-Policy"] = JOB_OUTPUT_SECURITY_POLICY
    return response


def _get_job_or_410(job_id: str) -> Row:
    if (job := find_job(get_home(), job_id)) is None:
        abort(410, "This file was replaced, or deleted because its data changed. Please request it again.")
    return job
