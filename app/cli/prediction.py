"""The commands `babblelab predict` and `calibrate`. Each imports its implementation when it runs."""

from pathlib import Path
from typing import Any

import click

from babblelab.app.cli.evaluation import IMPORT_OPTIONS, MODEL_HELP, RECOGNITION_OPTIONS, add_options
from babblelab.app.cli.options import FILE, PATH, raw_option, sets_argument


def _load_models(_context: click.Context, _parameter: click.Parameter, models: tuple[str, ...]) -> list[Any]:
    from babblelab.evaluation.listening.recogniser import load_script_recogniser

    return [load_script_recogniser(model) or model for model in models]


@click.command()
@sets_argument
@click.option("--out", required=True, type=PATH, help="The table of predictions to write.")
@click.option(
    "--task", default="choice", show_default=True, help="Only the closed-set task can be predicted."
)
@click.option("--calibration", type=FILE, help="A file from `calibrate`.  [default: an English rhyme test's]")
@click.option(
    "--model",
    multiple=True,
    callback=_load_models,
    help="A recogniser of the calibration, if it is your own (FILE.py:NAME) or has moved. Repeatable.",
)
@add_options(RECOGNITION_OPTIONS)
@click.option("--overwrite", is_flag=True, help="Replace an output file that holds other data.")
@raw_option
def predict(sets: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Predict the proportion of people who will choose correctly, by stimulus and by condition.

    The alternatives are those of `recognise --task choice`.
    """
    from babblelab.evaluation.prediction.run import get_conditions_path, predict, summarise_predictions

    predictions = predict(sets, out, **options)
    click.echo("Predicted accuracy of people, with 95% intervals:")
    for row in summarise_predictions(predictions).to_dict("records"):
        click.echo(f"  {row['condition']}: {row['p_correct']:.1%} ({row['low']:.1%} to {row['high']:.1%})")
    click.echo(predictions["validation"].iloc[0])
    click.echo(
        f"Wrote {len(predictions):,} predictions to {out}, and the conditions to {get_conditions_path(out)}."
    )


@click.command()
@sets_argument
@click.option("--out", required=True, type=PATH, help="The calibration to write, as a .json file.")
@click.option("--responses", type=FILE, multiple=True, help="People's responses to the sets. Repeatable.")
@click.option(
    "--counts",
    nargs=2,
    metavar="CORRECT TOTAL",
    help="Instead, the manifest columns with the numbers of correct responses and of all responses.",
)
@click.option("--model", multiple=True, callback=_load_models, help=f"{MODEL_HELP} Repeatable.")
@add_options(RECOGNITION_OPTIONS)
@add_options(IMPORT_OPTIONS)
@click.option("--overwrite", is_flag=True, help="Replace the output file.")
def calibrate(sets: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Fit the calibration of `predict` to your own listeners' closed-set responses."""
    from babblelab.evaluation.importing import ImportOptions
    from babblelab.evaluation.prediction.fitting import calibrate

    importing = ImportOptions(**{name: options.pop(name) for name in ("columns", "values", "only")})
    click.echo(calibrate(sets, out, importing=importing, **options).validation)
    click.echo(f"Wrote {out}. Pass it to `babblelab predict` as --calibration.")
