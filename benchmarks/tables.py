"""Reading tables and the lexicon, against the libraries' own calls: `python -m benchmarks.tables`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from babblelab.stimuli.lexicon import load_dictionary
from babblelab.stimuli.tables import write_table

PANDAS_SETUP = "import pandas as pd"
READER_SETUP = f"{PANDAS_SETUP}; from babblelab.stimuli.tables import read_table"
MEASUREMENT_SCRIPT = """
import re, time
{setup}
start = time.process_time()
result = {call}
print(time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure_call(setup: str, call: str) -> tuple[float, float]:
    """Return the CPU seconds of `call` in a new process, and its peak memory in MB (on Linux)."""
    output = subprocess.check_output(
        [sys.executable, "-Wignore", "-c", MEASUREMENT_SCRIPT.format(setup=setup, call=call)]
    )
    seconds, kilobytes = map(float, output.split())
    return seconds, kilobytes / 1024


def generate_responses(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    words = np.array(list(load_dictionary())[::25], dtype=object)
    targets = rng.choice(words[::10], row_count)
    return pd.DataFrame(
        {
            "listener": np.arange(row_count) // 200,
            "task": "dictation",
            "condition": rng.choice(["adult", "child", "natural"], row_count),
            "stimulus": targets + ".wav",
            "target": targets,
            "response": rng.choice(words, row_count),
            "rt_ms": rng.gamma(8, 200, row_count).round(1),
            "duration_ms": rng.integers(400, 900, row_count),
        }
    )


def print_comparison(
    job: str, cost: tuple[float, float], baseline: str, baseline_cost: tuple[float, float]
) -> None:
    figures = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (cost, baseline_cost)]
    print(f"| {job} | {figures[0]} | `{baseline}` | {figures[1]} | {baseline_cost[0] / cost[0]:.1f} |")


def main() -> None:
    print("| Job | babblelab | Baseline | Baseline cost | Speed-up |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for row_count, suffix, reader in ((1_000_000, "csv", "read_csv"), (20_000, "xlsx", "read_excel")):
            path = str(Path(directory, f"responses.{suffix}"))
            write_table(path, generate_responses(row_count))
            cost = measure_call(READER_SETUP, f"read_table({path!r}, ['target', 'response'])")
            baseline_cost = measure_call(
                PANDAS_SETUP, f"pd.{reader}({path!r}, dtype=str, keep_default_na=False)"
            )
            print_comparison(f"{row_count:,} rows, {suffix}", cost, f"pandas.{reader}", baseline_cost)
    cost = measure_call("from babblelab.stimuli.lexicon import Lexicon", "Lexicon().pronounce('good')")
    baseline_cost = measure_call("", "__import__('pronouncing').phones_for_word('good')")
    print_comparison("First dictionary look-up", cost, "pronouncing.phones_for_word", baseline_cost)


if __name__ == "__main__":
    main()
