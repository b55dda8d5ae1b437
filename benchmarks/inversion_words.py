"""Word error rate after inversion: `python -m benchmarks.inversion_words DIRECTORY [--words 2000]`.

The test set starts with the sentences in ../shared/data, and continues with long LibriSpeech utterances,
taken from each speaker in turn. An interrupted run is resumed from DIRECTORY.
"""

import random
import resource
from itertools import accumulate, zip_longest
from pathlib import Path

import click
import numpy as np
from pystoi import stoi

from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.scoring.run import score
from babblelab.learner.inversion.inverting import invert
from babblelab.learner.inversion.settings import Settings
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.sets import Stimulus, read_set, write_manifest

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
STOI_RATE_HZ, BOOTSTRAP_RESAMPLES = 16_000, 10_000
WER_COLUMNS = "Whisper | Clips | Words | WER, originals | WER, resyntheses | Difference (95% CI) | STOI"


def select_stimuli(min_word_count: int) -> list[Stimulus]:
    """Select the shortest prefix of the test set that has at least `min_word_count` words."""
    utterances = [
        stimulus
        for stimulus in read_set(DATA_DIRECTORY / "librispeech", needs_text=False)
        if 28 <= len(stimulus.text.split()) <= 45
    ]
    utterances_by_speaker: dict[str, list[Stimulus]] = {}
    for stimulus in random.Random(0).sample(utterances, len(utterances)):
        utterances_by_speaker.setdefault(stimulus.speaker, []).append(stimulus)
    stimuli = list(read_set(DATA_DIRECTORY / "sentences"))
    stimuli += [
        stimulus for row in zip_longest(*utterances_by_speaker.values()) for stimulus in row if stimulus
    ]
    word_offsets = accumulate((len(stimulus.text.split()) for stimulus in stimuli), initial=0)
    return [
        stimulus for stimulus, offset in zip(stimuli, word_offsets, strict=False) if offset < min_word_count
    ]


def count_word_errors(stimuli: list[Stimulus], directory: Path, model: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of words and the number of word errors of each stimulus."""
    write_manifest(
        directory, [{"file": stimulus.path.resolve(), "text": stimulus.text} for stimulus in stimuli]
    )
    scores = score(recognise(directory, model=model))
    word_counts = scores["words_in_target"].to_numpy(float)
    return word_counts, scores["wer"].to_numpy(float) * word_counts


def compute_stoi(original: Stimulus, resynthesis: Stimulus) -> float:
    reference, samples = (
        read_audio(stimulus.path, STOI_RATE_HZ).samples for stimulus in (original, resynthesis)
    )
    return stoi(reference[: len(samples)], samples[: len(reference)], STOI_RATE_HZ)


def report_word_errors(
    label: str, originals: list[Stimulus], resyntheses: list[Stimulus], directory: Path, model: str
) -> None:
    """Print one table row: `label`, then `WER_COLUMNS`."""
    word_counts, original_errors = count_word_errors(originals, directory / "recognition", model)
    _, resynthesis_errors = count_word_errors(resyntheses, directory / "recognition", model)
    differences, clip_count = resynthesis_errors - original_errors, len(word_counts)
    indices = np.random.default_rng(0).integers(clip_count, size=(BOOTSTRAP_RESAMPLES, clip_count))
    low, high = 100 * np.quantile(differences[indices].sum(1) / word_counts[indices].sum(1), [0.025, 0.975])
    original_wer, resynthesis_wer, wer_difference = (
        100 * errors.sum() / word_counts.sum()
        for errors in (original_errors, resynthesis_errors, differences)
    )
    mean_stoi = np.mean(list(map(compute_stoi, originals, resyntheses, strict=True)))
    print(
        f"| {label} | {model} | {clip_count} | {word_counts.sum():,.0f} | {original_wer:.1f}% "
        f"| {resynthesis_wer:.1f}% | {wer_difference:+.1f} ({low:+.1f} to {high:+.1f}) | {mean_stoi:.3f} |",
        flush=True,
    )


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--words", default=2000, help="The minimum number of words in the test set.")
@click.option(
    "--turbo", default=10, help="The number of final utterances that Whisper turbo also transcribes."
)
@click.option("--tract", default="field")
@click.option("--jobs", type=int)
def main(directory: Path, words: int, turbo: int, tract: str, jobs: int | None) -> None:
    originals = select_stimuli(words)
    rows = [original.to_row() | {"file": original.path.resolve()} for original in originals]
    write_manifest(directory / "originals", rows)
    resyntheses = list(invert(directory / "originals", directory / tract, Settings(tract), jobs=jobs))
    audio_s = sum(read_audio(resynthesis.path).duration_s for resynthesis in resyntheses)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{audio_s:.0f} s of audio; the workers used {usage.ru_utime + usage.ru_stime:.0f} s of CPU time")

    print(f"| Speech | {WER_COLUMNS} |")
    sentence_count = len(read_set(DATA_DIRECTORY / "sentences"))
    subsets = {
        "All": slice(None),
        "Sentences": slice(sentence_count),
        "Long utterances": slice(sentence_count, None),
    }
    for label, subset in subsets.items():
        if originals[subset]:
            report_word_errors(label, originals[subset], resyntheses[subset], directory, "small")
    if turbo:
        for model in ("small", "turbo"):
            report_word_errors(f"Last {turbo}", originals[-turbo:], resyntheses[-turbo:], directory, model)


if __name__ == "__main__":
    main()
