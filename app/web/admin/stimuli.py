"""Admin views for checking a study before it opens: its stimuli, findings, trial counts and duration.

Checks and corrections need the audio libraries, so they run as background jobs, for which the pages poll.
"""

import time
from collections import Counter
from functools import lru_cache
from typing import Any

from flask import Blueprint, abort, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user
from sqlalchemy import Row

from babblelab.app.design import StudyItem
from babblelab.app.job_queue import PENDING_STATES, STIMULUS_TASK, find_job, list_study_jobs, submit_job
from babblelab.app.studies.duration import estimate_sessions
from babblelab.app.studies.findings import format_stimulus_name, read_findings
from babblelab.app.studies.revisions import MAX_TARGET_LENGTH, is_study_locked
from babblelab.app.studies.study import Study, read_study_state
from babblelab.app.studies.validation import list_study_warnings
from babblelab.app.web.context import get_home, get_study

PAGE_SIZE = 50
CHECK_RETRY_DELAY_S = 60
FILTER_PARAMETERS = ("search", "role", "finding", "start")

blueprint = Blueprint("stimuli", __name__)

# A revision is immutable, and these take time in proportion to its stimuli and groups.
_estimate_sessions = lru_cache(maxsize=2)(estimate_sessions)
_list_study_warnings = lru_cache(maxsize=2)(list_study_warnings)


@blueprint.get("/studies/<name>/stimuli")
def show_stimuli(name: str) -> ResponseReturnValue:
    """Show the sessions, the findings, and one page of the stimuli that match the query's filters."""
    study, filters = get_study(name), _get_filters()
    findings, items = read_findings(study.audio_directory), study.design.items
    is_checked = findings.audio and not findings.list_unchecked_items(study)
    item_findings = list(map(findings.list_item_findings, items))
    finding_kinds = [{finding.kind for finding in entries} for entries in item_findings]
    indices = [
        index for index, item in enumerate(items) if _matches_filters(item, finding_kinds[index], filters)
    ]
    last_offset = max(len(indices) - 1, 0) // PAGE_SIZE * PAGE_SIZE
    offset = min(max(request.args.get("start", 0, type=int), 0), last_offset)
    with get_home().database.open_connection() as connection:
        state = read_study_state(connection, study)
    return render_template(
        "admin/stimuli.html",
        study=study,
        state=state,
        warnings=_list_study_warnings(study),
        sessions=_estimate_sessions(study),
        findings=findings,
        check_job=None if is_checked else _ensure_check_job(study),
        finding_counts=Counter(kind for kinds in finding_kinds for kind in kinds),
        role_counts=Counter(item.role for item in items),
        rows=[(index, items[index], item_findings[index]) for index in indices[offset : offset + PAGE_SIZE]],
        filters=filters,
        offset=offset,
        total_count=len(indices),
        page_size=PAGE_SIZE,
    )


@blueprint.get("/studies/<name>/stimuli/<int:item_index>.wav")
def send_stimulus(name: str, item_index: int) -> ResponseReturnValue:
    """Send the study's copy of a stimulus, at the level at which listeners hear it."""
    study = get_study(name)
    _get_item_or_404(study, item_index)
    return send_file(study.audio_directory / f"{item_index}.wav", "audio/wav")


@blueprint.get("/studies/<name>/stimuli/<int:item_index>")
def show_target_form(name: str, item_index: int) -> ResponseReturnValue:
    """Show the form that corrects a target. The `job` parameter names a correction that was submitted."""
    study, job = get_study(name), find_job(get_home(), request.args.get("job", ""))
    if job and (job.study_id != study.id or "correction" not in job.options):
        abort(404)
    if "job" in request.args and (job is None or job.state == "done"):
        if job:
            flash(f"The target of {job.options['stimulus']} was saved.")
        return redirect(url_for(".show_stimuli", name=name, **_get_filters(), _anchor=f"item-{item_index}"))
    item = _get_item_or_404(study, item_index)
    return render_template(
        "admin/target.html",
        study=study,
        item=item,
        item_index=item_index,
        stimulus_name=format_stimulus_name(item),
        values=job.options["correction"] if job else item,
        job=job,
        is_locked=is_study_locked(get_home(), study),
        max_length=MAX_TARGET_LENGTH,
        filters=_get_filters(),
    )


@blueprint.post("/studies/<name>/stimuli/<int:item_index>")
def submit_correction(name: str, item_index: int) -> ResponseReturnValue:
    """Queue the correction of a target."""
    correction = {key: request.form[key] for key in ("text", "phones")}
    correction_options = correction | {"item_index": item_index, "author": current_user.name}
    job_id = _submit_stimulus_job(
        get_study(name), stimulus=request.form["stimulus"], correction=correction_options
    )
    url = url_for(".show_target_form", name=name, item_index=item_index, job=job_id, **_get_filters())
    return redirect(url, 303)


def _get_filters() -> dict[str, Any]:
    return {key: value for key in FILTER_PARAMETERS if (value := request.args.get(key, "").strip())}


def _matches_filters(item: StudyItem, finding_kinds: set[str], filters: dict[str, str]) -> bool:
    if filters.get("role", item.role) != item.role:
        return False
    if (kind := filters.get("finding")) and not (finding_kinds if kind == "any" else kind in finding_kinds):
        return False
    if "search" not in filters:
        return True
    labels = "\n".join((format_stimulus_name(item), item.text, item.condition, item.speaker))
    return filters["search"].casefold() in labels.casefold()


def _get_item_or_404(study: Study, item_index: int) -> StudyItem:
    if item_index >= len(study.design.items):
        abort(404)
    return study.design.items[item_index]


def _ensure_check_job(study: Study) -> Row | None:
    """Return the pending or recently failed job that checks `study`, or else queue one."""
    for job in list_study_jobs(get_home(), study.id):
        if job.task == STIMULUS_TASK and "correction" not in job.options:
            has_just_failed = job.state == "failed" and job.created_at > time.time() - CHECK_RETRY_DELAY_S
            if job.state in PENDING_STATES or has_just_failed:
                return job
    return find_job(get_home(), _submit_stimulus_job(study))


def _submit_stimulus_job(study: Study, **options: object) -> str:
    # The job concerns no kind of listener, so an exclusion does not delete it.
    return submit_job(get_home(), STIMULUS_TASK, study.id, {"study": study.name, "kind": None} | options)
