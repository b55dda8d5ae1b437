"""The time and memory of a report on the VCC2020 ratings: `python -m benchmarks.rating_report [FILE]`."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEFAULT_PATH = Path(__file__).parents[2] / "shared" / "data" / "mos_vcc2020" / "ratings.csv.gz"
OPTIONS = "--value task=rating --column response=rating --column condition=system --only valid=1 --by panel"


def main() -> None:
    path = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_PATH
    with tempfile.TemporaryDirectory() as output_directory:
        command = [sys.executable, "-m", "babblelab.app", "report", path, "--out", output_directory]
        start_s = time.perf_counter()
        subprocess.run([*command, *OPTIONS.split()], check=True, stdout=subprocess.DEVNULL)
        elapsed_s = time.perf_counter() - start_s
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_mb = usage.ru_maxrss / 1024 ** (2 if sys.platform == "darwin" else 1)
    print(f"{usage.ru_utime + usage.ru_stime:.1f} s CPU, {elapsed_s:.1f} s elapsed, {peak_mb:.0f} MB peak")


if __name__ == "__main__":
    main()
