"""Arguments and options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)

sets_argument = click.argument("sets", metavar="SET...", nargs=-1, required=True, type=PATH)
out_option = click.option("--out", required=True, type=PATH, help="A new or empty directory for the set.")
lexicon_option = click.option(
    "--lexicon", type=PATH, help="A file of words and their phones: ARPAbet in English, else IPA."
)
seed_option = click.option("--seed", default=0, type=click.IntRange(0, 2**31 - 1), help="The random seed.")
raw_option = click.option(
    "--raw", is_flag=True, help="Do not escape formulas in CSV or TSV. The file is unsafe in a spreadsheet."
)
jobs_option = click.option("--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")
speaker_option = click.option(
    "--speaker",
    default="adult",
    help="adult, woman, child-3y, child-1y, a sex and an age (female-20y), or a file.",
)
