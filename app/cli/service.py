"""Commands of the listening service: `study`, `admin`, `serve` and `demo`.

Each command imports its library function when it runs, so that `--help` is fast.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

import click

from babblelab.app.cli.options import DIRECTORY, FILE, PATH, raw_option
from babblelab.stimuli.errors import InputError

if TYPE_CHECKING:
    from babblelab.app.home import Home
    from babblelab.app.studies.study import Study

DEFAULT_PORT = 8000

listener_argument = click.argument("identifier", metavar="WHO")
simulated_option = click.option(
    "--simulated",
    "kind",
    flag_value="simulated",
    default="human",
    help="Use the simulated listeners of a rehearsal instead of human listeners.",
)
url_option = click.option(
    "--url", default=f"http://127.0.0.1:{DEFAULT_PORT}", show_default=True, help="The server's base URL."
)


@click.group("study")
def study_group() -> None:
    """Create, monitor and export listening studies, which are stored in $BABBLELAB_HOME."""


@study_group.command()
@click.argument("study_path", metavar="FILE", type=PATH)
@click.option("--paused", is_flag=True, help="Admit no listeners until `study open`.")
def create(study_path: Path, paused: bool) -> None:
    """Create a study from a TOML file, with its own copy of the stimuli."""
    from babblelab.app.studies.create import create_study
    from babblelab.app.studies.validation import list_study_warnings

    study = create_study(_open_home(), study_path, paused=paused)
    settings, state = study.settings, "paused" if paused else "open"
    click.echo(f"Created {study.name!r}, {state}. Before the trials: {', '.join(study.entry_stages)}.")
    _print_sessions(study)
    click.echo(f"To check its stimuli: babblelab study show {study.name}")
    click.echo(
        f"Run `babblelab serve`; listeners enter at /s/{study.name}{settings.recruiter.build_link_query()}"
    )
    for warning in list_study_warnings(study):
        click.echo(f"Warning: {warning}", err=True)


@study_group.command()
@click.argument("name")
@click.argument("study_path", metavar="FILE", type=PATH)
@click.option("--keep-stimuli", is_flag=True, help="Use the stored stimuli even if the sets are beside FILE.")
@click.option("--rename", is_flag=True, help="Give the study the name in FILE, which changes its link.")
def update(name: str, study_path: Path, keep_stimuli: bool, rename: bool) -> None:
    """Change a study to match a TOML file. Once a listener has begun, only wording, codes and quotas can."""
    from babblelab.app.studies.revisions import describe_revision, list_revisions, update_study
    from babblelab.app.studies.validation import list_study_warnings

    home, old_study = _open_study(name)
    study = update_study(home, old_study, study_path, keep_stimuli=keep_stimuli, rename=rename)
    if study.revision == old_study.revision:
        click.echo(f"{study.name!r} already matches {study_path}. Nothing was changed.")
        return
    changes = describe_revision(list_revisions(home, study)[-1])
    click.echo(f"Stored revision {study.revision} of {study.name!r}. Changed: {changes}.")
    if study.base_revision == study.revision:
        click.echo("Any previews and simulated listeners of the former design were deleted.")
    for warning in list_study_warnings(study):
        click.echo(f"Warning: {warning}", err=True)


@study_group.command("copy")
@click.argument("name")
@click.argument("new_name", metavar="NEW")
def duplicate_study(name: str, new_name: str) -> None:
    """Create a paused study with the settings and stimuli of another, and no listeners."""
    from babblelab.app.studies.revisions import copy_study

    copy_name = copy_study(*_open_study(name), new_name).name
    click.echo(f"Created {copy_name!r}, paused. To get its study file: babblelab study file {copy_name}")


@study_group.command("file")
@click.argument("name")
@click.option("--revision", type=click.IntRange(1), help="The revision.  [default: the current one]")
@click.option("--out", "output_path", type=FILE, help="A new file to write.  [default: standard output]")
def write_study_file(name: str, revision: int | None, output_path: Path | None) -> None:
    """Write a study's settings as a TOML file that `study update` and `study create` accept."""
    from babblelab.app.studies.revisions import format_study_file
    from babblelab.app.studies.study import load_revision
    from babblelab.stimuli.files import write_file

    home, study = _open_study(name)
    if revision and revision > study.revision:
        raise click.ClickException(f"--revision is {revision}, but the latest is {study.revision}.")
    text = format_study_file(load_revision(home, study.id, revision) if revision else study)
    if output_path is None:
        click.echo(text, nl=False)
    elif output_path.exists():
        raise click.ClickException(f"{output_path} exists. Choose another file.")
    else:
        write_file(output_path, text.encode())
        click.echo(f"Wrote {output_path}.")


@study_group.command("catalogue")
@click.argument("language")
@click.option("--out", "output_path", required=True, type=FILE, help="A new .po file to write.")
def write_message_catalogue(language: str, output_path: Path) -> None:
    """Write the messages of the listener's pages as a gettext catalogue to translate into LANGUAGE."""
    from babblelab.app.translation.catalogues import write_catalogue

    write_catalogue(language, output_path)
    click.echo(f"Wrote {output_path}. Edit each msgstr, and name the file in the study file's `catalogue`.")


@study_group.command("revisions")
@click.argument("name")
def print_revisions(name: str) -> None:
    """List a study's revisions, with the number of human listeners who began with each."""
    from datetime import UTC, datetime

    from babblelab.app.studies.revisions import describe_revision, list_revisions

    rows = [
        (
            row.number,
            f"{datetime.fromtimestamp(row.created_at, UTC):%Y-%m-%d %H:%M}",
            row.author,
            row.listener_count,
            describe_revision(row),
        )
        for row in list_revisions(*_open_study(name))
    ]
    _print_table([("revision", "time (UTC)", "author", "listeners", "changes"), *rows])


@study_group.command("show")
@click.argument("name")
def print_design(name: str) -> None:
    """Show each group's trial counts and expected duration, and the findings of `stimuli check`."""
    from babblelab.app.studies.checking import check_study
    from babblelab.app.studies.findings import format_stimulus_name
    from babblelab.app.studies.validation import list_study_warnings

    _, study = _open_study(name)
    _print_sessions(study)
    findings = check_study(study)
    lines = [
        f"{'Error' if finding.is_error else 'Warning'}: {format_stimulus_name(item)}: {finding.message}"
        for item in study.design.items
        for finding in findings.list_item_findings(item)
    ]
    unlisted_files = findings.audio.unlisted_files if findings.audio else []
    lines += [f"Warning: {file}: the manifest does not list this file." for file in unlisted_files]
    lines += [f"Warning: {warning}" for warning in list_study_warnings(study)]
    click.echo("\n".join(dict.fromkeys(lines)) or "The check of the stimuli found nothing.")


@study_group.command("list")
def print_studies() -> None:
    """List the studies."""
    from babblelab.app.research.overview import list_studies

    home = _open_home()
    if _has_database(home) and (summaries := list_studies(home)):
        _print_table([("study", "state", "counted", "quota"), *map(astuple, summaries)])
    else:
        click.echo(f"There are no studies in {home.directory}.")


@study_group.command("status")
@click.argument("name")
@simulated_option
def print_status(name: str, kind: str) -> None:
    """Show the recruitment funnel and the listener counts of each group."""
    from babblelab.app.research.overview import study_status

    status = study_status(*_open_study(name), kind)
    click.echo(f"{name} is {status.state}. Its {kind} listeners:\n")
    _print_table(status.funnel)
    click.echo(f"Not counted: {status.describe_uncounted() or 'none'}.\n")
    header = ("group", "quota", "counted", "listening", "abandoned", "excluded", "surplus")
    _print_table([header, *map(astuple, status.groups)])


@study_group.command("open")
@click.argument("name")
def open_study(name: str) -> None:
    """Admit listeners."""
    _change_state(name, "open")


@study_group.command()
@click.argument("name")
def pause(name: str) -> None:
    """Stop admitting new listeners. Those who have started can continue."""
    _change_state(name, "paused")


@study_group.command()
@click.argument("name")
def close(name: str) -> None:
    """Stop assigning listeners to groups. Those already assigned can finish."""
    _change_state(name, "closed")


@study_group.command()
@click.argument("name")
@click.option(
    "--with-data", is_flag=True, help="Even if human listeners have started: permanently delete their data."
)
def delete(name: str, with_data: bool) -> None:
    """Delete a study and its copy of the stimuli."""
    from babblelab.app.research.lifecycle import delete_study

    delete_study(*_open_study(name), with_data=with_data)
    click.echo(f"Deleted {name!r}.")


@study_group.command()
@click.argument("name")
@url_option
def preview(name: str, url: str) -> None:
    """Print a preview link, valid for a week. Previews are never counted."""
    from babblelab.app.tickets import ticket_path

    home, study = _open_study(name)
    click.echo(url.rstrip("/") + ticket_path(home, "preview", study.name))


@study_group.command("rehearse")
@click.argument("name")
@url_option
@click.option(
    "--listeners",
    "listener_count",
    type=click.IntRange(1),
    help="Number of simulated listeners.  [default: the study's quota]",
)
@click.option(
    "--pace",
    "pace_s",
    default=0.0,
    type=click.FloatRange(0, 600),
    help="Seconds per response.  [default: no delay]",
)
@click.option(
    "--arrive-over",
    "arrive_over_s",
    default=0.0,
    type=click.FloatRange(0, 86_400),
    help="Seconds over which arrivals are spread.  [default: all at once]",
)
@click.option(
    "--accuracy",
    default=0.7,
    type=click.FloatRange(0, 1),
    show_default=True,
    help="Probability of a correct response.",
)
@click.option("--seed", default=0, help="The random seed.")
def rehearse_study(
    name: str,
    url: str,
    listener_count: int | None,
    pace_s: float,
    arrive_over_s: float,
    accuracy: float,
    seed: int,
) -> None:
    """Run simulated listeners against a running server. They are counted apart from human listeners."""
    from babblelab.app.rehearsal.rehearse import rehearse

    result = rehearse(
        *_open_study(name),
        url,
        listeners=listener_count,
        pace_s=pace_s,
        arrive_over_s=arrive_over_s,
        accuracy=accuracy,
        seed=seed,
    )
    click.echo(result.summary())
    if result.errors:
        raise click.ClickException(
            f"{len(result.errors)} simulated listener(s) failed. First error: {result.errors[0]}"
        )
    click.echo(f"To see them, add --simulated: babblelab study status {name} --simulated")


@study_group.command()
@click.argument("name")
@click.option(
    "--out",
    "output_path",
    required=True,
    type=FILE,
    help="Output file; a table is .csv, .tsv, .xlsx or .json.",
)
@click.option(
    "--what",
    "export_type",
    default="responses",
    show_default=True,
    type=click.Choice(["responses", "listeners", "approvals", "bonuses"]),
    help="The table or list to export.",
)
@click.option(
    "--all", "include_all_rows", is_flag=True, help="Include practice, catch trials and uncounted listeners."
)
@click.option("--spreadsheet", is_flag=True, help="Add the byte order mark that Excel needs to read accents.")
@raw_option
@click.option("--amount", default="", help="The bonus amount, such as 1.50.")
@click.option(
    "--to",
    "recipient_status",
    default="done",
    show_default=True,
    type=click.Choice(["done", "screened_out", "full"]),
    help="The exit status of the listeners to pay.",
)
@click.option("--top-up", is_flag=True, help="List screen-outs although Prolific pays them automatically.")
@click.option(
    "--batch",
    metavar="new|all|NUMBER",
    help="After a first bonus list: those in no earlier list, everyone, or an earlier batch again.",
)
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier export of this study.")
@simulated_option
def export(
    name: str,
    output_path: Path,
    export_type: str,
    include_all_rows: bool,
    spreadsheet: bool,
    raw: bool,
    amount: str,
    recipient_status: str,
    top_up: bool,
    batch: str | None,
    overwrite: bool,
    kind: str,
) -> None:
    """Export responses, listeners, or Prolific's approval or bonus list."""
    from babblelab.app.research.exports import export_listeners, export_payments, export_responses
    from babblelab.app.research.overview import study_status
    from babblelab.app.research.payments import describe_payment

    home, study = _open_study(name)
    payment_description = ""
    if export_type == "responses":
        row_count = export_responses(
            home,
            study,
            output_path,
            kind=kind,
            everything=include_all_rows,
            spreadsheet=spreadsheet,
            raw=raw,
            overwrite=overwrite,
        )
    elif export_type == "listeners":
        row_count = export_listeners(
            home, study, output_path, kind=kind, spreadsheet=spreadsheet, raw=raw, overwrite=overwrite
        )
    elif kind == "simulated":
        raise click.UsageError(f"Simulated listeners are not paid. Omit --simulated to export {export_type}.")
    else:
        bonus = amount if export_type == "bonuses" else None
        row_count = export_payments(
            home,
            study,
            output_path,
            bonus=bonus,
            status=recipient_status,
            top_up=top_up,
            batch=batch,
            overwrite=overwrite,
        )
        payment_description = f" {describe_payment(row_count, recipient_status, bonus)}"
    click.echo(f"Wrote {row_count:,} {export_type} to {output_path}.{payment_description}")
    if export_type != "responses" or include_all_rows:
        return
    if uncounted_summary := study_status(home, study, kind).describe_uncounted(include_deleted=False):
        click.echo(f"Listeners omitted: {uncounted_summary}. --all includes their responses.")


@study_group.command()
@click.argument("name")
@click.option("--out", "output_directory", required=True, type=DIRECTORY, help="The output directory.")
@click.option("--linked", is_flag=True, help="Include the linked studies, with rates and tests by study.")
@simulated_option
def report(name: str, output_directory: Path, linked: bool, kind: str) -> None:
    """Write the report on the counted listeners, with the funnel and the stimuli."""
    from babblelab.app.research.overview import list_linked_studies
    from babblelab.app.research.report import make_joint_report
    from babblelab.app.studies.study import find_study

    home, study = _open_study(name)
    linked_names = list_linked_studies(home, study)
    if linked and len(linked_names) == 1:
        raise click.ClickException(f"No study is linked with {study.name!r}. Omit --linked.")
    studies = [find_study(home, linked_name) for linked_name in linked_names] if linked else [study]
    click.echo(make_joint_report(home, studies, output_directory, kind=kind))
    if len(linked_names) > len(studies):
        click.echo(f"For one report on {', '.join(linked_names)}, add --linked.", err=True)


@study_group.command("listeners")
@click.argument("name")
@simulated_option
def print_listeners(name: str, kind: str) -> None:
    """List listeners with their headphone screen scores and flags, but not their accuracy."""
    from babblelab.app.research.review import list_listeners

    home, study = _open_study(name)
    rows = [
        (
            listener.code,
            None if listener.group is None else study.design.groups[listener.group].name,
            listener.standing,
            ", ".join(f"{step}: {score}" for step, score in (listener.screens or {}).items()),
            ", ".join(listener.flags or ()),
            listener.decision,
            listener.reason,
        )
        for listener in list_listeners(home, study, kind)
    ]
    _print_table([("listener", "group", "standing", "screens", "flags", "decision", "reason"), *rows])


@study_group.command("links")
@click.argument("name")
@click.argument("recruiter_ids", metavar="ID...", nargs=-1, required=True)
@url_option
def print_personal_links(name: str, recruiter_ids: tuple[str, ...], url: str) -> None:
    """Print each participant ID and its personal link, separated by a tab."""
    from babblelab.app.session.invitations import build_personal_links

    for recruiter_id, link in build_personal_links(*_open_study(name), recruiter_ids, url).items():
        click.echo(f"{recruiter_id}\t{link}")


@study_group.command("recording")
@click.argument("name")
@listener_argument
@click.option("--out", "output_path", required=True, type=FILE, help="The WAV file to write.")
def save_recording(name: str, identifier: str, output_path: Path) -> None:
    """Save the read-aloud recording of WHO, a listener's code or recruiter id."""
    from babblelab.app.research.review import recording_of
    from babblelab.stimuli.files import write_file

    wav_bytes = recording_of(*_open_study(name), identifier)
    if output_path.exists() and output_path.read_bytes() != wav_bytes:
        raise click.ClickException(f"{output_path} exists and has different contents. Choose another file.")
    write_file(output_path, wav_bytes, private=True)
    click.echo(f"Wrote {output_path}.")


@study_group.command()
@click.argument("name")
@listener_argument
@click.option("--reason", default="", help="A note to store with the decision.")
def keep(name: str, identifier: str, reason: str) -> None:
    """Mark WHO as reviewed and kept, which reverses an exclusion."""
    from babblelab.app.research import review

    standing = review.keep(*_open_study(name), identifier, reason)
    click.echo(review.describe_kept_listener(identifier, standing))


@study_group.command()
@click.argument("name")
@listener_argument
@click.option("--reason", required=True, help="The reason for the exclusion.")
def exclude(name: str, identifier: str, reason: str) -> None:
    """Exclude WHO from the results, and release their quota slot."""
    from babblelab.app.research import review

    review.exclude(*_open_study(name), identifier, reason)
    click.echo(f"Excluded {identifier}. Your existing exports and reports still include them.")


@study_group.command()
@click.argument("name")
@listener_argument
@click.confirmation_option(prompt="Permanently delete their responses, recording and recruiter id?")
def forget(name: str, identifier: str) -> None:
    """Delete the data of WHO, except a keyed hash that prevents repeat participation."""
    from babblelab.app.research.review import forget_person

    other_study_names = forget_person(*_open_study(name), identifier)
    click.echo(f"Deleted the data of {identifier}. Your existing exports and backups still contain them.")
    if other_study_names:
        click.echo(f"This person also has data in: {', '.join(other_study_names)}.")


@click.group("admin")
def admin_group() -> None:
    """Manage researcher accounts, and back up or restore the service's data."""


@admin_group.command()
@click.argument("name")
def add(name: str) -> None:
    """Create an account for /admin. Prompts for the password."""
    from babblelab.app.research.accounts import add_account

    add_account(_open_home(), name, _prompt_for_password())
    click.echo(f"{name} can now log in at /admin.")


@admin_group.command("password")
@click.argument("name")
def change_password(name: str) -> None:
    """Set a new password, which ends all of the account's sessions."""
    from babblelab.app.research.accounts import set_password

    set_password(_open_home(), name, _prompt_for_password())
    click.echo(f"Changed the password of {name}.")


@admin_group.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove an account."""
    from babblelab.app.research.accounts import remove_account

    remove_account(_open_home(), name)
    click.echo(f"Removed {name}.")


@admin_group.command("list")
def print_accounts() -> None:
    """List the accounts."""
    from babblelab.app.research.accounts import list_accounts

    click.echo("\n".join(list_accounts(_open_home())) or "There are no accounts.")


@admin_group.command("backup")
@click.argument("output_path", metavar="OUT", type=PATH)
def write_backup(output_path: Path) -> None:
    """Write the database, key and stimuli to one tar file. If OUT is a directory, the file is timestamped.

    The server may be running. The file contains personal data: keep it private.
    """
    from babblelab.app.store.backup import back_up

    click.echo(f"Wrote {back_up(_open_home(), output_path)}.")


@admin_group.command("purge")
def purge_data() -> None:
    """Complete a deletion that was interrupted, or that a reader of the database blocked."""
    from babblelab.app.store.purging import purge_deleted_data

    home = _open_home()
    if not _has_database(home):
        raise click.ClickException(f"{home.directory} has no data. Is BABBLELAB_HOME set correctly?")
    purge_deleted_data(home)
    click.echo(f"Purged the deleted data from {home.directory}.")


@admin_group.command("restore")
@click.argument("backup_path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore_backup(backup_path: Path) -> None:
    """Restore a backup into an empty $BABBLELAB_HOME, on SQLite or PostgreSQL."""
    from babblelab.app.store.backup import restore

    home = _open_home()
    restore(home, backup_path)
    click.echo(f"Restored {backup_path} into {home.directory}.")


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to bind. For public access, use a TLS reverse proxy.",
)
@click.option(
    "--port",
    default=DEFAULT_PORT,
    type=click.IntRange(0, 65535),
    show_default=True,
    help="The port to bind, or 0 for any free port.",
)
@click.option(
    "--workers",
    "worker_count",
    type=click.IntRange(1, 64),
    help="Number of worker processes.  [default: one per core, up to 4]",
)
def serve(host: str, port: int, worker_count: int | None) -> None:
    """Serve the studies: listeners enter at /s/NAME, researchers at /admin."""
    from babblelab.app import serving

    serving.serve(_open_home(), host, port, workers=worker_count)


@click.command("demo")
@click.argument("directory", metavar="[DIR]", default="babblelab-demo", type=PATH)
@click.option("--no-serve", is_flag=True, help="Stop before serving the study.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The port to bind.  [default: 8000, or any free port]"
)
def demo_command(directory: Path, no_serve: bool, port: int | None) -> None:
    """Run the whole pipeline on a few words: learn, recognise, report, and serve a listening test."""
    from babblelab.app import serving
    from babblelab.app.demo import demo
    from babblelab.app.home import Home

    data_directory = demo(directory)
    if no_serve:
        click.echo(f"   To serve it: BABBLELAB_HOME={shlex.quote(str(data_directory))} babblelab serve")
        return
    click.echo("   Ctrl-C stops the server.")
    try:
        serving.serve(Home(data_directory), port=DEFAULT_PORT if port is None else port)
    except InputError:
        if port is not None:
            raise
        serving.serve(Home(data_directory), port=0)


def _open_home() -> Home:
    """Open the `Home` that the environment specifies, until the current command ends."""
    from babblelab.app.home import Home

    context = click.get_current_context()
    home = context.with_resource(Home.from_environment())
    context.with_resource(_translate_database_errors(home))
    return home


@contextmanager
def _translate_database_errors(home: Home) -> Iterator[None]:
    """Report operational errors, such as a full disk or a lost connection, without a traceback."""
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except OperationalError as error:
        raise click.ClickException(f"The database of {home.directory} failed: {error.orig}") from error


def _has_database(home: Home) -> bool:
    """Return whether `home` has a database to read. Opening a missing one would create it."""
    return bool(home.database_url) or home.key_path.exists()


def _open_study(name: str) -> tuple[Home, Study]:
    from babblelab.app.studies.study import find_study

    home = _open_home()
    if not _has_database(home):
        raise click.ClickException(
            f"There are no studies in {home.directory}. Is BABBLELAB_HOME set correctly?"
        )
    return home, find_study(home, name)


def _change_state(name: str, state: str) -> None:
    from babblelab.app.research.lifecycle import set_state

    set_state(*_open_study(name), state)
    click.echo(f"{name} is {state}.")


def _prompt_for_password() -> str:
    return click.prompt("Password", hide_input=True, confirmation_prompt=True)


def _print_sessions(study: Study) -> None:
    """Print one listener's trials in each group and task, and each group's expected duration."""
    from babblelab.app.studies.duration import estimate_sessions

    rows: list[Sequence[object]] = [
        ("group", "listeners", "task", "stimuli", "practice", "test", "catch", "duration")
    ]
    for group, estimate in zip(study.design.groups, estimate_sessions(study), strict=True):
        for index, task in enumerate(estimate.tasks):
            group_cells = ("", "") if index else (group.name, study.settings.listeners_per_group)
            stimulus_count = len(group.get_cycle(task.task_name))
            counts = (stimulus_count, task.practice_count, task.format_test_count(), task.catch_count)
            rows.append((*group_cells, task.task_name, *counts, "" if index else estimate.format_duration()))
    _print_table(rows)


def _print_table(rows: Iterable[Sequence[object]]) -> None:
    text_rows = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*text_rows, strict=True)]
    for row in text_rows:
        click.echo("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())
