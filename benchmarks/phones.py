"""Whisper's accuracy for each phone: `python -m benchmarks.phones SET...`.

The sets are those that `python -m benchmarks.learning --out DIRECTORY` writes.
"""

import tempfile
from pathlib import Path

import click
import pandas as pd

from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.reporting.run import report


@click.command()
@click.argument("sets", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(sets: tuple[Path, ...]) -> None:
    """Print a Markdown table of each phone's correct responses and confusions in SETS."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        report_directory = Path(temporary_directory) / "report"
        report(recognise(sets).assign(condition="all"), report_directory)
        confusions = pd.read_csv(report_directory / "tables" / "phone-confusions.csv")
    print("| Phone | Correct | Total | Confusions |")
    for phone, rows in confusions.groupby("said"):
        counts = rows.groupby("heard")["count"].sum().sort_values(ascending=False)
        errors = ", ".join(f"{response} {count}" for response, count in counts.items() if response != phone)
        print(f"| {phone} | {counts.get(phone, 0)} | {counts.sum()} | {errors} |")


if __name__ == "__main__":
    main()
