"""Time `recognise` against a loop over `whisper.transcribe`: `python -m benchmarks.recognise [SET...]`.

Each job runs in a new process, so its CPU time includes the imports and the loading of the model.
"""

import os
import random
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click

from babblelab.stimuli.sets import read_set, write_manifest
from babblelab.stimuli.text import normalise_text

NATURAL_WORDS_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "natural_words"


def run_baseline(directory: Path, model: str) -> list[str]:
    """Transcribe each stimulus with `whisper.transcribe`."""
    import whisper

    from babblelab.evaluation.listening.recogniser import read_clip
    from babblelab.evaluation.listening.whisper.dictation import preprocess_clip
    from babblelab.evaluation.listening.whisper.network import load_whisper
    from babblelab.evaluation.listening.whisper.recogniser import find_checkpoint

    whisper_model = load_whisper(find_checkpoint(model).path)
    clips = (read_clip(stimulus.path) for stimulus in read_set(directory))
    windows = (whisper.pad_or_trim(preprocess_clip(clip)) for clip in clips)
    return [
        whisper.transcribe(whisper_model, window, language="en", temperature=0.0, fp16=False)["text"]
        for window in windows
    ]


def run_recognise(directory: Path, model: str, task: str) -> list[str]:
    """Return the responses of `recognise`."""
    from babblelab.evaluation.listening.recognise import recognise

    return recognise(directory, model=model, task=task)["response"].tolist()


def measure_job(job: Callable[[], list[str]]) -> tuple[list[str], float, float]:
    """Run `job`, and return its responses with the process's CPU seconds and peak memory in GB."""
    return job(), time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@click.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--clips", "clip_count", default=18, help="The number of clips to sample from the sets.")
@click.option("--model", default="small")
def main(sets: tuple[Path, ...], clip_count: int, model: str) -> None:
    set_directories = sets or sorted(NATURAL_WORDS_DIRECTORY.glob("*/"))
    stimuli = [stimulus for directory in set_directories for stimulus in read_set(directory)]
    sample = random.Random(0).sample(stimuli, min(clip_count, len(stimuli)))
    choice_count = len({stimulus.text for stimulus in sample})
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        write_manifest(
            directory, [{"file": stimulus.path.resolve(), "text": stimulus.text} for stimulus in sample]
        )
        os.environ["BABBLELAB_CACHE"] = temporary_path
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        jobs = {
            "Loop over `whisper.transcribe`": partial(run_baseline, directory, model),
            "Dictation": partial(run_recognise, directory, model, "dictation"),
            f"Choice among {choice_count}": partial(run_recognise, directory, model, "choice"),
            "Dictation again, cached": partial(run_recognise, directory, model, "dictation"),
        }
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            responses, cpu_times_s, peaks_gb = zip(*pool.map(measure_job, jobs.values()), strict=True)
    baseline_s, dictation_s, choice_s, _ = cpu_times_s
    print(f"| {len(sample)} clips, {model} | CPU time | Speed-up | Peak memory |\n|---|---|---|---|")
    for name, cpu_s, peak_gb in zip(jobs, cpu_times_s, peaks_gb, strict=True):
        print(f"| {name} | {cpu_s:.1f} s | {baseline_s / cpu_s:.1f} | {peak_gb:.1f} GB |")
    mismatches = [
        pair for pair in zip(*responses[:2], strict=True) if len(set(map(normalise_text, pair))) > 1
    ]
    print(f"\nChoice time / dictation time: {choice_s / dictation_s:.2f}")
    print(f"Same words as the loop: {len(sample) - len(mismatches)} of {len(sample)}.", *mismatches)


if __name__ == "__main__":
    main()
