"""The commands `babblelab recognise`, `score`, `report` and `power`.

Each command imports its implementation when it runs, so that `--help` loads neither pandas nor torch.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from babblelab.app.cli.options import DIRECTORY, FILE, PATH, raw_option, sets_argument
from babblelab.stimuli.errors import InputError

MODEL_HELP = (
    "A Whisper size, wav2vec2, the Hugging Face ID of a CTC model, a local file or directory, "
    "or FILE.py:NAME for your own recogniser."
)
RECOGNITION_OPTIONS = (
    click.option("--choices", metavar="A,B,...", help="The alternatives, separated by commas or '|'."),
    click.option("--choices-file", type=PATH, help="A word list with the alternatives."),
    click.option(
        "--choices-by",
        metavar="COLUMN",
        help="Use as alternatives the texts that have the same value in this manifest column.",
    ),
    click.option(
        "--language", metavar="TAG", help="The language where the manifest has none.  [default: en]"
    ),
    click.option(
        "--device", default="auto", show_default=True, help="cpu, cuda, cuda:1...; auto prefers a GPU."
    ),
    click.option(
        "--cache/--no-cache", default=True, help="Cache responses, so that a rerun recomputes nothing."
    ),
)


def add_options(options: Sequence[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    """Return a decorator that adds `options` to a command, in order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


@click.command()
@sets_argument
@click.option("--out", required=True, type=PATH, help="The response table to write.")
@click.option("--model", default="small", show_default=True, help=MODEL_HELP)
@click.option("--task", type=click.Choice(["dictation", "choice"]), default="dictation", show_default=True)
@add_options(RECOGNITION_OPTIONS)
@click.option(
    "--arithmetic",
    type=click.Choice(["auto", "float32", "bfloat16", "float16"]),
    default="auto",
    show_default=True,
    help="The floating-point precision; auto is the fastest on the device. "
    "Dictation decodes ambiguous clips again in float32.",
)
@click.option("--overwrite", is_flag=True, help="Replace an output file that holds other responses.")
@raw_option
def recognise(sets: tuple[Path, ...], out: Path, model: str, **options: Any) -> None:
    """Run a speech recogniser on stimulus sets, and write a response table.

    Unless an option gives the alternatives, the choice task uses the manifest's choices column, or else
    every text in the clip's set.
    """
    from babblelab.evaluation.listening.recognise import recognise
    from babblelab.evaluation.listening.recogniser import load_script_recogniser

    table = recognise(sets, out, model=load_script_recogniser(model) or model, **options)
    click.echo(f"Wrote {len(table):,} responses of {table['listener'].iloc[0]} to {out}.")


def _parse_assignment_option(
    _context: click.Context, parameter: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, str]:
    from babblelab.evaluation.importing.responses import parse_assignments

    try:
        return parse_assignments(assignments, str(parameter.metavar))
    except InputError as error:
        raise click.BadParameter(str(error)) from error


def _build_assignment_option(flag: str, name: str, metavar: str, help_text: str) -> Callable[[Any], Any]:
    return click.option(
        flag, name, multiple=True, metavar=metavar, callback=_parse_assignment_option, help=help_text
    )


IMPORT_OPTIONS = (
    _build_assignment_option(
        "--column", "columns", "NAME=COLUMN", "Map a standard column, as in target=Target_word. Repeatable."
    ),
    _build_assignment_option(
        "--value", "values", "COLUMN=VALUE", "Set a column in every row, as in task=choice. Repeatable."
    ),
    _build_assignment_option(
        "--only", "only", "COLUMN=VALUE", "Read only the rows with this value. Repeatable."
    ),
)
SCORING_OPTIONS = (
    *IMPORT_OPTIONS,
    click.option(
        "--rt-from-onset",
        is_flag=True,
        help="Imported reaction times are measured from stimulus onset: exclude those below duration_ms.",
    ),
    click.option(
        "--language",
        metavar="CODE",
        help="The targets' language, such as de or German.  [default: the column `language`, or else en]",
    ),
    click.option("--review", type=FILE, help="A review table with your edits of the spelling corrections."),
    click.option(
        "--lexicon",
        type=FILE,
        help="A file of additional words and their phones: ARPAbet, or IPA in another language.",
    ),
    click.option("--misspellings", type=FILE, help="A table (typed, word) that replaces the built-in one."),
    click.option(
        "--merge",
        "merges",
        multiple=True,
        help="Vowels that the listeners' dialect merges: cot-caught, pin-pen, foot-strut, mary-marry-merry, "
        "or phones as in IH=AH. Other languages have their own, such as seseo. Repeatable.",
    ),
    click.option(
        "--exclude-listener",
        "exclude_listeners",
        multiple=True,
        metavar="ID",
        help="Exclude this listener from the rates. Repeatable.",
    ),
)


same_listeners_option = click.option(
    "--same-listeners/--different-listeners",
    default=None,
    help="Whether a listener ID that occurs in several tables denotes the same person in all of them.",
)


def _build_scoring_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Convert the values of `SCORING_OPTIONS` to the keyword arguments `importing` and `scoring`."""
    from babblelab.evaluation.importing import ImportOptions
    from babblelab.evaluation.scoring import ScoringOptions

    import_options = {name: options.pop(name) for name in ("columns", "values", "only", "rt_from_onset")}
    return {"importing": ImportOptions(**import_options), "scoring": ScoringOptions(**options)}


@click.command()
@click.argument("responses", type=FILE)
@click.option("--out", type=FILE, required=True, help="The scored table: .csv, .tsv, .xlsx or .json.")
@raw_option
@add_options(SCORING_OPTIONS)
def score(responses: Path, out: Path, raw: bool, **options: Any) -> None:
    """Score responses by word, phoneme, onset, vowel and coda.

    RESPONSES is a CSV, TSV, xlsx or JSON table with the columns target and response, or an export from
    Gorilla, jsPsych, PsychoPy, PCIbex or Qualtrics.
    """
    from babblelab.evaluation.scoring.run import get_review_path, score_with_review

    scored_table, review_table = score_with_review(
        responses, out, raw=raw, **_build_scoring_arguments(options)
    )
    click.echo(f"Scored {len(scored_table):,} responses: {out}")
    for reason, count in scored_table["exclusion"].value_counts().drop("", errors="ignore").items():
        click.echo(f"  {count:,} excluded from the rates: {reason}")
    if len(review_table):
        click.echo(f"Corrections and guesses to review ({len(review_table):,}): {get_review_path(out)}")


@click.command()
@click.argument("responses", type=FILE, nargs=-1, required=True)
@click.option(
    "--out", type=DIRECTORY, required=True, help="The directory for report.html, tables and figures."
)
@click.option(
    "--set",
    "sets",
    type=DIRECTORY,
    multiple=True,
    help="A stimulus set that was presented: adds players, spectrograms and the learner's loss. Repeatable.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Also give rates and tests by this column, or by 'table' to compare the files. Repeatable.",
)
@click.option("--x", metavar="COLUMN", help="Fit psychometric functions of this numeric column.")
@_build_assignment_option("--rename", "rename", "OLD=NEW", "Rename a condition. Repeatable.")
@same_listeners_option
@click.option("--model", is_flag=True, help="Fit a logistic model with listener, word and talker effects.")
@_build_assignment_option(
    "--funnel", "funnel", "STEP=COUNT", "A recruitment step, as in Arrived=110. Repeatable."
)
@click.option("--figures", type=click.Choice(["svg", "pdf"]), default="svg", show_default=True)
@click.option("--title", help="The title of the page.")
@add_options(SCORING_OPTIONS)
def report(
    responses: tuple[Path, ...],
    out: Path,
    sets: tuple[Path, ...],
    by: tuple[str, ...],
    x: str | None,
    rename: dict[str, str],
    same_listeners: bool | None,
    model: bool,
    funnel: dict[str, str],
    figures: str,
    title: str | None,
    **options: Any,
) -> None:
    """Write the results of any listening task as one HTML page, with tables and figures.

    RESPONSES are response tables, raw or scored, from people or machines, and tables from `predict`.
    """
    from babblelab.evaluation.reporting import report

    if invalid_counts := [count for count in funnel.values() if not count.isdecimal()]:
        raise click.BadParameter(f"{invalid_counts[0]!r} is not a count.", param_hint="--funnel")
    page_path = report(
        responses,
        out,
        sets=sets,
        by=by,
        x=x,
        rename=rename,
        same_listeners=same_listeners,
        model=model,
        funnel=[(step, int(count)) for step, count in funnel.items()],
        figure_format=figures,
        title=title,
        **_build_scoring_arguments(options),
    )
    click.echo(f"Wrote {page_path}")


@click.command()
@click.argument("responses", type=FILE, nargs=-1, required=True)
@click.option(
    "--difference",
    type=float,
    help="The smallest difference to detect; a rate is 0 to 1. By default, the pilot's.",
)
@click.option("--precision", type=float, help="Plan for this half-width of the confidence interval instead.")
@click.option("--power", type=float, default=0.8, show_default=True, help="The probability of detection.")
@click.option(
    "--alpha",
    type=float,
    default=0.05,
    show_default=True,
    help="The significance level, divided among all pairs.",
)
@click.option(
    "--compare", nargs=2, metavar="A B", help="Plan for the difference of these two conditions only."
)
@click.option("--listeners", type=int, help="Give the power and precision at this number of listeners.")
@click.option("--items", type=int, help="The study's items per condition. By default, the pilot's.")
@click.option("--measure", help="A measure, such as phoneme_accuracy. By default, the task's main one.")
@click.option("--x", metavar="COLUMN", help="The numeric column of an identification task.")
@click.option("--out", type=FILE, help="Also write the result as a table.")
@same_listeners_option
@add_options(SCORING_OPTIONS)
def power(
    responses: tuple[Path, ...], out: Path | None, compare: tuple[str, str] | None, **options: Any
) -> None:
    """Estimate how many listeners a study needs, from the response tables of its pilot."""
    from babblelab.evaluation.planning import format_plan, power

    names = (
        "difference",
        "precision",
        "power",
        "alpha",
        "listeners",
        "items",
        "measure",
        "x",
        "same_listeners",
    )
    goal = {name: options.pop(name) for name in names}
    table = power(responses, out, compare=compare or (), **goal, **_build_scoring_arguments(options))
    click.echo(format_plan(table))
