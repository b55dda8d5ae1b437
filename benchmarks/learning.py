"""The intelligibility and CPU cost of learned words: `python -m benchmarks.learning`.

Each judge transcribes every token. The cost per word is the CPU time of the whole `babblelab learn`
command, including its workers, divided by the number of tokens. The baseline is the procedure of Xu et al.
(2024), 22,000 trials of a 0.66 s word, extrapolated from trials that VocalTractLab synthesises in this run.
"""

import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import pandas as pd

from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.listening.recogniser import create_recogniser
from babblelab.evaluation.scoring import score
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.learner.speaking import speak
from babblelab.stimuli.reference import reference
from benchmarks.engines import build_trial_controls, measure_cpu_s
from benchmarks.vowels import HILLENBRAND_DIRECTORY, compute_formant_z_scores

WORD_LISTS_DIRECTORY = Path(__file__).parent / "words"
NATURAL_WORDS_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "natural_words"
CVCV_WORDS = ("body", "buddy", "Debbie", "daddy")
BASELINE_TRIAL_COUNT = 22_000
TIMED_TRIAL_COUNT = 6


def add_judge_options[Command: Callable[..., None]](command: Command) -> Command:
    """Add the options `--model` and `--piper` to a click command."""
    command = click.option("--piper", is_flag=True, help="Also recognise the texts in Piper's voice.")(
        command
    )
    return click.option(
        "--model", "models", default=["small"], multiple=True, help="A Whisper size, or wav2vec2. Repeatable."
    )(command)


def time_learn_command(*arguments: object) -> float:
    """Run `babblelab learn`, and return its CPU time in seconds, including that of its workers."""
    start_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "babblelab.app", "learn", *map(str, arguments)], check=True)
    end_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return end_usage.ru_utime + end_usage.ru_stime - start_usage.ru_utime - start_usage.ru_stime


def count_tokens(directory: Path) -> int:
    return len(list(directory.glob("*.wav")))


def print_accuracy(scored_responses: pd.DataFrame) -> None:
    """Print the phoneme accuracy, word accuracy and errors of each condition."""
    print(f"{'Speech':<16}{'Tokens':>7}{'Phonemes':>10}{'Words':>7}  Errors")
    for condition, rows in scored_responses.groupby("condition", sort=False):
        error_rows = rows[rows["word_correct"] == 0]
        errors = ", ".join(f"{row.target} as {row.response!r}" for row in error_rows.itertuples())
        accuracies = f"{rows['phoneme_accuracy'].mean():>10.1%}{rows['word_correct'].mean():>7.0%}"
        print(f"{condition:<16}{len(rows):>7}{accuracies}  {errors}")


def print_cost(token_cpu_time_s: float) -> None:
    """Print the cost per word and the peak memory, and time the baseline for comparison."""
    peak_memory_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    controls = build_trial_controls(TIMED_TRIAL_COUNT)
    trial_cpu_time_s = (
        measure_cpu_s(lambda: VtlEngine(load_adult_speaker()).synthesise_waveforms(*controls))
        / TIMED_TRIAL_COUNT
    )
    baseline_s = trial_cpu_time_s * BASELINE_TRIAL_COUNT
    print(f"Per word: {token_cpu_time_s:.1f} core-seconds. Largest process: {peak_memory_gb:.2f} GB")
    print(
        f"Xu's procedure: {baseline_s:,.0f} core-seconds, {baseline_s / token_cpu_time_s:.0f} times as many"
    )


@click.command(context_settings={"show_default": True, "ignore_unknown_options": True})
@click.option(
    "--words",
    "word_list_name",
    default="papers",
    type=click.Choice(sorted(path.stem for path in WORD_LISTS_DIRECTORY.iterdir())),
    help="The word list.",
)
@click.option("--tokens", default=3, help="Tokens per word.")
@click.option("--sample", "sample_size", type=int, help="Learn this many words, sampled with a fixed seed.")
@add_judge_options
@click.option("--natural/--no-natural", default=True, help="Also recognise recordings of the papers' words.")
@click.option("--cvcv", is_flag=True, help="Also recognise the papers' four CVCV words, from `speak`.")
@click.option("--out", type=click.Path(path_type=Path), help="Keep the tokens here. Only new ones are timed.")
@click.argument("learn_options", nargs=-1, type=click.UNPROCESSED)
def main(
    word_list_name: str,
    tokens: int,
    sample_size: int | None,
    models: tuple[str, ...],
    piper: bool,
    natural: bool,
    cvcv: bool,
    out: Path | None,
    learn_options: tuple[str, ...],
) -> None:
    """Learn and recognise a word list. Other options, such as --speaker, are passed to `babblelab learn`."""
    words = (WORD_LISTS_DIRECTORY / f"{word_list_name}.txt").read_text().split()
    if sample_size:
        words = random.Random(0).sample(words, sample_size)
    judges = [create_recogniser(model) for model in models]  # an unavailable model fails before the learning
    with tempfile.TemporaryDirectory() as temporary_directory:
        learned_directory = out or Path(temporary_directory, "learned")
        initial_token_count = count_tokens(learned_directory)
        cpu_time_s = time_learn_command(
            *words, "--tokens", tokens, *learn_options, "--out", learned_directory
        )
        if new_token_count := count_tokens(learned_directory) - initial_token_count:
            print_cost(cpu_time_s / new_token_count)

        set_directories = [learned_directory]
        if cvcv:
            spoken_directory = Path(temporary_directory, "cvcv")
            speak(CVCV_WORDS, learned_directory, spoken_directory, tokens=tokens, jobs=1)
            set_directories.append(spoken_directory)
        if natural and word_list_name == "papers":
            set_directories += sorted(NATURAL_WORDS_DIRECTORY.glob("*/"))
        if piper:
            set_directories.append(Path(temporary_directory, "piper"))
            reference(words, set_directories[-1])
        for judge in judges:
            print(judge.name)
            print_accuracy(score(recognise(set_directories, model=judge)))

        if HILLENBRAND_DIRECTORY.exists() and "--speaker" not in learn_options:
            is_in_range = (compute_formant_z_scores(learned_directory).abs() <= 2).all(axis=1)
            print(f"F1 and F2 within 2 SD of Hillenbrand's men: {is_in_range.sum()} of {len(is_in_range)}")


if __name__ == "__main__":
    main()
