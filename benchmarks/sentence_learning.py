"""The word error rate (WER) and CPU cost of learned sentences: `python -m benchmarks.sentence_learning`.

Each judge transcribes every token. The WER is the total of the word errors over the total of the target
words. The cost is the CPU time of the whole `babblelab learn` command, including its workers, divided by the
duration of the audio that it creates.
"""

import random
import resource
import tempfile
from pathlib import Path

import click
import pandas as pd

from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.listening.recogniser import create_recogniser
from babblelab.evaluation.scoring import score
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.languages.word_lists import read_typed_words
from babblelab.stimuli.reference import reference
from babblelab.stimuli.sets import MANIFEST, read_set
from babblelab.stimuli.text import normalise_text
from benchmarks.learning import time_learn_command

SENTENCE_LISTS_DIRECTORY = Path(__file__).parent / "sentences"


def read_sentences(name: str, sample_size: int | None) -> list[str]:
    """Read a list by its name or its path. A larger sample includes every smaller one."""
    path = SENTENCE_LISTS_DIRECTORY / f"{name}.txt"
    sentences = [text for text, _ in read_typed_words(path if path.is_file() else name)]
    return random.Random(0).sample(sentences, len(sentences))[:sample_size]


def learn_sentences(sentences: list[str], directory: Path, learn_options: tuple[str, ...]) -> None:
    """Learn the tokens that `directory` lacks, and print their cost."""
    existing_paths = set(directory.glob("*.wav"))
    cpu_time_s = time_learn_command(*learn_options, "--out", directory, "--", *sentences)
    if speech_s := sum(read_audio(path).duration_s for path in set(directory.glob("*.wav")) - existing_paths):
        peak_memory_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(
            f"{cpu_time_s / speech_s:.1f} core-seconds per second of speech, over {speech_s:.1f} s. "
            f"Largest process: {peak_memory_gb:.2f} GB"
        )


def synthesise_reference(learned_directory: Path, parent_directory: Path) -> Path:
    """Return a set in which Piper says the learned set's sentences. An earlier run's is reused."""
    texts = sorted({stimulus.text for stimulus in read_set(learned_directory)})
    directory = parent_directory / f"piper-{len(texts)}"  # a resumed set only grows
    if not (directory / MANIFEST).exists():
        reference(texts, directory)
    return directory


def print_error_rates(judge_name: str, scored_responses: pd.DataFrame, show_errors: bool) -> None:
    """Print the WER of each condition, and the proportion of its tokens without any error."""
    for condition, rows in scored_responses.groupby("condition", sort=False):
        word_count = rows["words_in_target"].sum()
        error_count = (rows["wer"] * rows["words_in_target"]).sum(skipna=False)
        print(
            f"{judge_name:<20}{condition:<21}WER {error_count / word_count:6.1%} ({error_count:.0f} of "
            f"{word_count:.0f} words); {(rows['wer'] == 0).sum()} of {len(rows)} tokens correct"
        )
        for row in rows[rows["wer"] > 0].itertuples() if show_errors else ():
            print(f"  {normalise_text(row.target)!r} as {row.response!r}")


@click.command(context_settings={"show_default": True, "ignore_unknown_options": True})
@click.option("--sentences", "list_name", default="everyday", help="everyday, unpredictable, or a file.")
@click.option("--sample", "sample_size", type=click.IntRange(1), help="Sample this many, with a fixed seed.")
@click.option(
    "--model", "models", default=["small"], multiple=True, help="A Whisper model, or wav2vec2. Repeatable."
)
@click.option("--piper", is_flag=True, help="Also recognise the same sentences in Piper's voice.")
@click.option("--errors", "show_errors", is_flag=True, help="List the misrecognised sentences.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Keep the sets here, to resume. All tokens there are recognised, and only new ones are timed.",
)
@click.argument("learn_options", nargs=-1, type=click.UNPROCESSED)
def main(
    list_name: str,
    sample_size: int | None,
    models: tuple[str, ...],
    piper: bool,
    show_errors: bool,
    out: Path | None,
    learn_options: tuple[str, ...],
) -> None:
    """Learn and recognise sentences. Other options, such as --speaker, are passed to `babblelab learn`."""
    sentences = read_sentences(list_name, sample_size)
    judges = [create_recogniser(model) for model in models]  # an unavailable model fails before the learning
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = out or Path(temporary_directory)
        set_directories = [directory / "learned"]
        learn_sentences(sentences, set_directories[0], learn_options)
        if piper:
            set_directories.append(synthesise_reference(set_directories[0], directory))
        for judge in judges:
            print_error_rates(judge.name, score(recognise(set_directories, model=judge)), show_errors)


if __name__ == "__main__":
    main()
