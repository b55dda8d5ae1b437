"""Time `score` and `report` on small and large tables: `python -m benchmarks.scoring_speed [FILTER...]`.

The baseline is a typical laboratory script: pandas, `pronouncing` and difflib, row by row. It scores only
words and phonemes. On large tables it runs on the first 50,000 rows, and its time is extrapolated.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from babblelab.stimuli.lexicon import load_dictionary
from babblelab.stimuli.tables import write_table
from benchmarks.tables import measure_call

# The arguments of `simulate_responses` for each table.
TABLE_SHAPES = {
    "100 words": (100, 13, 100),
    "1,000,000 words, 13 targets": (1_000_000, 13, 500),
    "1,000,000 words, 2,000 targets": (1_000_000, 2000, 30_000),
    "100,000 sentences of 8 words": (100_000, 500, 5000, 8),
    "200 passages of 200 words": (200, 200, 5000, 200),
}
BASELINE_ROW_COUNT = 50_000
BASELINE_SCRIPT = """
def run_baseline(input_path, output_path, row_count):
    import difflib, pandas, pronouncing
    def look_up_phones(text):
        entries = [pronouncing.phones_for_word(word) for word in text.lower().split()]
        return [phone.rstrip("012") for variants in entries if variants for phone in variants[0].split()]
    def score_row(row):
        target, response = look_up_phones(row["target"]), look_up_phones(row["response"])
        blocks = difflib.SequenceMatcher(None, target, response).get_matching_blocks()
        return int(target == response), sum(block.size for block in blocks) / max(len(target), 1)
    table = pandas.read_csv(input_path, keep_default_na=False, nrows=row_count)
    table[["word", "phoneme"]] = table.apply(score_row, axis=1, result_type="expand")
    table.to_csv(output_path)
"""
COMMAND_SCRIPT = """
import contextlib, io
def run_command(arguments):
    from babblelab.app.cli import main
    with contextlib.redirect_stdout(io.StringIO()):
        main(arguments, standalone_mode=False)
"""


def simulate_responses(
    row_count: int, target_count: int, vocabulary_size: int, words_per_target: int = 1
) -> pd.DataFrame:
    """Simulate listeners who report half of the words correctly, and otherwise a random vocabulary word."""
    rng = np.random.default_rng(0)
    dictionary_words = np.array([word for word in load_dictionary() if word.isalpha()], object)
    vocabulary = rng.choice(dictionary_words, vocabulary_size, replace=False)
    target_indices = rng.integers(target_count, size=row_count)
    targets = vocabulary[rng.integers(vocabulary_size, size=(target_count, words_per_target))][target_indices]
    responses = np.where(rng.random(targets.shape) < 0.5, targets, rng.choice(vocabulary, targets.shape))
    listeners = np.arange(row_count) // 200
    return pd.DataFrame(
        {
            "listener": listeners,
            "listener_kind": "simulated",
            "condition": rng.choice(["adult", "child-1y", "child-3y", "natural"], row_count),
            "stimulus": [f"{index}.wav" for index in target_indices],
            "target": list(map(" ".join, targets)),
            "response": list(map(" ".join, responses)),
            "rt_ms": rng.gamma(8, 200, row_count).round(1),
            "duration_ms": rng.integers(400, 900, target_count)[target_indices],
            "excluded": np.where(listeners % 50 == 49, "inattentive", ""),
        }
    )


def measure_command(*arguments: object) -> tuple[float, float]:
    """Return a command's CPU seconds, including imports, and its peak memory in MB."""
    return measure_call(COMMAND_SCRIPT, f"run_command({list(map(str, arguments))})")


def estimate_baseline_s(input_path: Path, row_count: int) -> float:
    """Extrapolate the baseline's CPU seconds from its start-up time and its time on a sample."""
    paths = f"{str(input_path)!r}, {str(input_path.with_name('baseline.csv'))!r}"
    start_up_s, sample_s = (
        measure_call(BASELINE_SCRIPT, f"run_baseline({paths}, {sample_size})")[0]
        for sample_size in (100, BASELINE_ROW_COUNT)
    )
    return start_up_s + (sample_s - start_up_s) * row_count / BASELINE_ROW_COUNT


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    name_filters = sys.argv[1:]
    print("| Responses | `score` | Baseline script | Speed-up | `report` |\n|---|---|---|---|---|")
    for name, shape in TABLE_SHAPES.items():
        if name_filters and not any(name_filter in name for name_filter in name_filters):
            continue
        with tempfile.TemporaryDirectory() as directory:
            input_path = Path(directory, "responses.csv")
            write_table(input_path, simulate_responses(*shape))
            score_s, score_mb = measure_command("score", input_path, "--out", Path(directory, "scored.csv"))
            report_s, report_mb = measure_command("report", input_path, "--out", Path(directory, "report"))
            baseline_s = estimate_baseline_s(input_path, shape[0])
        print(
            f"| {name} | {score_s:.1f} s, {score_mb:,.0f} MB | {baseline_s:.1f} s "
            f"| {baseline_s / score_s:.1f} | {report_s:.1f} s, {report_mb:,.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
