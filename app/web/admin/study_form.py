"""Admin views for creating, editing and copying a study, its revision history, and its study file.

All three forms are posted to one path, which is the only one that accepts a large body. A change of wording,
codes or quotas is stored at once. Anything that involves the stimuli is an import job. A failed job keeps
its form values and its upload, so that the form can be shown again and sent without a second upload.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user
from sqlalchemy import Row

from babblelab.app import job_queue
from babblelab.app.research.overview import list_studies
from babblelab.app.studies import revisions
from babblelab.app.studies.libraries import StoredLibrary
from babblelab.app.studies.settings import build_settings_model, parse_settings
from babblelab.app.studies.storage import StudyLockedError, check_study_names
from babblelab.app.studies.study import Study, load_revision
from babblelab.app.web.admin.form_controls import FormBinder, FormControl, describe_error, format_scalar
from babblelab.app.web.admin.form_fields import FormField, build_form_fields
from babblelab.app.web.context import get_home, get_study
from babblelab.stimuli.errors import InputError

# The other keys are in collapsed sections.
FIRST_KEYS = ("name", "title", "language", "page_language", "tasks", "listeners_per_group")
TRANSLATION_KEYS = ("messages", "catalogue")
ERROR_SOURCE = "The form"
CONFLICT_MESSAGE = (
    "Someone else has changed this study since you opened the form, so nothing was stored. "
    "Look at its revisions. Saving again replaces their changes with the values below."
)

blueprint = Blueprint("study_form", __name__)
blueprint.add_app_template_filter(format_scalar, "input_text")
blueprint.add_app_template_filter(revisions.describe_revision, "revision_changes")


@dataclass(frozen=True)
class StudyForm:
    """A form and its submitted `data`. `mode` is "new", or else "edit" or "copy" with the source `study`."""

    mode: str
    study: Study | None
    data: dict[str, list[str]]

    @property
    def uses_study_file(self) -> bool:
        """Whether the settings come from a study file in the zip."""
        return self.data.get("source") == ["file"]

    def build_base_values(self) -> dict[str, Any]:
        """Return the settings that the blank form shows."""
        if self.study is None:
            defaults = build_settings_model()(name="defaults", stimuli=["."])
            return revisions.dump_settings(defaults) | {"name": None, "stimuli": []}
        values = revisions.dump_settings(self.study.settings)
        if self.mode == "copy":
            existing_names = {summary.name for summary in list_studies(get_home())}
            values["linked_studies"] = [name for name in values["linked_studies"] if name in existing_names]
            values["name"] = f"{self.study.name[:55]}-copy"
        return values

    def bind_controls(self, *, is_locked: bool = False) -> FormControl:
        """Return the controls, with `data` in place of the base values."""
        base_values, root_field = self.build_base_values(), build_form_fields(build_settings_model())
        names = [*(summary.name for summary in list_studies(get_home())), *base_values["linked_studies"]]
        options = {name: name for name in names if not (self.mode == "edit" and name == base_values["name"])}
        children: list[FormField] = [
            replace(child, kind="choices", options=options) if child.key == "linked_studies" else child
            for child in root_field.children
        ]
        root_field = replace(root_field, children=tuple(children))
        return FormBinder(self.data, is_locked).bind_form(root_field, base_values)


@blueprint.get("/new")
@blueprint.get("/studies/<name>/edit", defaults={"mode": "edit"})
@blueprint.get("/studies/<name>/copy", defaults={"mode": "copy"})
def show_form(name: str | None = None, mode: str = "new") -> ResponseReturnValue:
    """Show a form. The `after` parameter names a failed import job, whose values and error it then has."""
    job_queue.delete_abandoned_imports(get_home())
    if not (job := _find_failed_import(request.args.get("after", ""))):
        return _render_form(_open_form(request.args.get("mode", mode), name or request.args.get("study"), {}))
    form = _open_form(job.options.get("mode", "new"), job.options.get("study"), job.options.get("form", {}))
    return _render_form(form, [job.result], job)


@blueprint.post("/new")
def submit_form() -> ResponseReturnValue:
    """Validate a form, and either store the revision or queue an import job."""
    home, archive = get_home(), request.files.get("archive")
    data = {name: texts for name, texts in request.form.lists() if name not in ("csrf_token", "upload")}
    form = _open_form(request.args.get("mode", "new"), request.args.get("study"), data)
    previous_job = _find_failed_import(request.form.get("upload", ""))
    save_upload: Callable[[Path], object] | None
    upload_name, save_upload = (archive.filename, archive.save) if archive else (None, None)
    reuses_upload = not archive and "upload" in request.form and "discard_upload" not in data
    if reuses_upload and previous_job and (path := job_queue.get_upload_path(home, previous_job.id)).exists():
        upload_name, save_upload = previous_job.options.get("upload_name"), path.replace
    options = {"mode": form.mode, "form": data, "upload_name": upload_name, "author": current_user.name}
    if form.study:
        options |= {"study": form.study.name, "revision": form.study.revision}
    values, errors = _read_values(form, has_upload=save_upload is not None)
    if reuses_upload and not save_upload:
        errors.insert(0, "Your earlier upload is no longer on the server. Choose the zip file again.")
    try:
        if not errors and not save_upload and (response := _store_revisable_changes(form, values)):
            return response
    except InputError as error:
        errors = [str(error)]
    if not errors:
        job_id = job_queue.submit_job(home, "import", None, options | {"settings": values}, save_upload)
    elif save_upload:
        job_id = job_queue.store_failed_import(home, options, save_upload, "\n  ".join(errors))
    if previous_job:
        with home.database.begin_transaction() as connection:
            job_queue.delete_job(home, connection, previous_job.id)
    job_queue.delete_abandoned_imports(home)
    if errors:
        return _render_form(form, errors, job_queue.find_job(home, job_id) if save_upload else None), 422
    return redirect(url_for("studies.show_job", job_id=job_id), 303)


@blueprint.get("/studies/<name>/revisions")
def show_revisions(name: str) -> ResponseReturnValue:
    """Show a study's revision history."""
    study = get_study(name)
    return render_template(
        "admin/revisions.html", study=study, rows=revisions.list_revisions(get_home(), study)
    )


@blueprint.get("/studies/<name>/study.toml")
def send_study_file(name: str) -> Response:
    """Send the study file of the current revision, or of the one in the `revision` parameter."""
    study = get_study(name)
    file_name = f"{study.name}.toml"
    if (number := request.args.get("revision", study.revision, type=int)) != study.revision:
        if not 1 <= number < study.revision:
            abort(404)
        study, file_name = load_revision(get_home(), study.id, number), f"{study.name}-revision-{number}.toml"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(revisions.format_study_file(study), content_type="application/toml", headers=headers)


def _open_form(mode: str, study_name: str | None, data: dict[str, list[str]]) -> StudyForm:
    if mode not in ("edit", "copy"):
        return StudyForm("new", None, data)
    return StudyForm(mode, get_study(study_name or ""), data)


def _find_failed_import(job_id: str) -> Row | None:
    job = job_queue.find_job(get_home(), job_id) if job_id else None
    return job if job and (job.task, job.state) == ("import", "failed") else None


def _read_values(form: StudyForm, *, has_upload: bool) -> tuple[dict[str, Any] | None, list[str]]:
    """Return the settings, or None if the zip has them, and the errors that need no stimuli to detect."""
    errors = [] if has_upload or (form.study and not form.uses_study_file) else ["Choose a zip file."]
    if form.uses_study_file:
        return None, errors
    root = form.bind_controls()
    values, edited_study = root.value, form.study if form.mode == "edit" else None
    errors += [error for control in root.iterate_controls() for error in control.errors]
    if has_upload and form.study and values["stimuli"] == form.study.settings.stimuli:
        values["stimuli"] = []  # the new zip's directories replace them
    try:
        placeholder = {"stimuli": ["from the zip"]} if has_upload or not form.study else {}
        settings = parse_settings(values | placeholder, ERROR_SOURCE)
        check_study_names(get_home(), settings, edited_study)
    except InputError as error:
        errors.append(str(error))
    if edited_study and _has_newer_settings(edited_study):
        errors.append(CONFLICT_MESSAGE)
    return values, errors


def _has_newer_settings(study: Study) -> bool:
    """Return whether the settings of `study` differ from those of the revision that the form showed."""
    number = request.form.get("revision", study.revision, type=int)
    return (
        1 <= number < study.revision
        and load_revision(get_home(), study.id, number).settings != study.settings
    )


def _store_revisable_changes(form: StudyForm, values: dict[str, Any] | None) -> ResponseReturnValue | None:
    """Store an edit that does not involve the stimuli. For any other form, return None."""
    if form.mode != "edit" or not form.study or values is None:
        return None
    settings = parse_settings(values, ERROR_SOURCE)
    if locked_keys := revisions.list_locked_keys(form.study, settings):
        if revisions.is_study_locked(get_home(), form.study):
            raise StudyLockedError(form.study, locked_keys)
        return None
    study = revisions.revise_study(get_home(), form.study, settings, None, author=current_user.name)
    is_changed = study.revision > form.study.revision
    flash(f"Revision {study.revision} was saved." if is_changed else "Nothing was changed.")
    return redirect(url_for("studies.show_study", name=study.name), 303)


def _render_form(form: StudyForm, errors: list[str] | None = None, failed_job: Row | None = None) -> str:
    """Render `form` with each of `errors` in the summary and beside its control."""
    home = get_home()
    is_locked = bool(form.mode == "edit" and form.study and revisions.is_study_locked(home, form.study))
    root = form.bind_controls(is_locked=is_locked)
    submitted_root = form.bind_controls() if is_locked else root
    controls = {control.name: control for control in root.iterate_controls()}
    row_errors = {error: control.name for control in controls.values() for error in control.errors}
    has_upload = bool(failed_job and job_queue.get_upload_path(home, failed_job.id).exists())
    summary, archive_errors = [], []
    for line in (line for error in errors or () for line in error.split("\n  ")):
        message = line.removeprefix(f"{ERROR_SOURCE}: ")
        name, message = ("", message) if form.uses_study_file else describe_error(submitted_root, message)
        if name and name in controls:
            controls[name].errors.append(message)
        elif not (name := row_errors.get(message, "")) and (has_upload or not form.study) and not is_locked:
            name = "archive"
            archive_errors.append(message)
        summary.append((name, message))
    return render_template(
        "admin/study_form.html",
        form=form,
        study=form.study,
        root=root,
        first_keys=FIRST_KEYS,
        translation_keys=TRANSLATION_KEYS,
        is_locked=is_locked,
        stored_set_names=StoredLibrary(form.study).set_names if form.study else [],
        error_summary=summary,
        archive_errors=archive_errors,
        failed_job=failed_job,
        has_upload=has_upload and not is_locked,
    )
