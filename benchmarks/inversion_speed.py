"""Speed and memory use of inversion: `python -m benchmarks.inversion_speed [--minutes 10]`.

Times are CPU time on one thread, per second of audio. The baseline is the same equations in plain torch.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch

from babblelab.learner.inversion.fitting import ChunkOptimiser, fit
from babblelab.learner.inversion.measurements import measure_recording
from babblelab.learner.inversion.output.animation import write_tract_animation
from babblelab.learner.inversion.simulator.synthesis import Clock, Simulator
from babblelab.learner.inversion.tract import Piece
from babblelab.learner.inversion.tube_tracts import FieldTract
from babblelab.learner.runs.workers import run_in_workers
from babblelab.stimuli.audio import Audio, read_audio, write_audio
from babblelab.stimuli.sets import read_set
from benchmarks.engines import measure_cpu_s
from benchmarks.inversion_words import DATA_DIRECTORY

SENTENCE_PATH = DATA_DIRECTORY / "sentences" / "libritts-r-gt1.flac"
MEMORY_TEST_RATE_HZ = 48_000


def measure_operations_ms(audio: Audio, clock: Clock, *, plain: bool) -> dict[str, float]:
    """Measure the median time of synthesis, and of both kinds of optimisation step."""
    recording = measure_recording(audio, clock, 0)
    frame_count = len(recording.rms)
    tract = FieldTract(Piece(frame_count, clock.frames_per_s, 17.0), torch.Generator())
    optimiser = ChunkOptimiser(recording, slice(0, frame_count), tract, {}, torch.device("cpu"))
    optimiser.simulator = Simulator(clock, plain=plain)
    with torch.no_grad():
        controls = tract(), optimiser.source_parameters()
    operations = {
        "Synthesis": lambda: optimiser.simulator(*controls),
        "Step on the waveform": lambda: optimiser.take_step(use_waveform=True),
        "Step on the expected spectrum": lambda: optimiser.take_step(use_waveform=False),
    }
    repeat_count = 3 if plain else 15
    return {
        name: 1e3 * np.median([measure_cpu_s(operation) for _ in range(repeat_count)]) / audio.duration_s
        for name, operation in operations.items()
    }


def report_speed(clock: Clock) -> None:
    audio = read_audio(SENTENCE_PATH, clock.rate_hz)
    numba_ms = measure_operations_ms(audio, clock, plain=False)
    torch_ms = measure_operations_ms(audio, clock, plain=True)
    print(f"{clock}, on {audio.duration_s:.1f} s")
    print("| Operation | Numba (ms) | Plain torch (ms) | Speed-up |")
    for name, time_ms in numba_ms.items():
        print(f"| {name} | {time_ms:.1f} | {torch_ms[name]:.0f} | {torch_ms[name] / time_ms:.0f} |")
    report_fit_speed(audio, clock)
    report_fit_speed(replace(audio, samples=audio.samples[clock.rate_hz // 2 : clock.rate_hz]), clock)


def report_fit_speed(audio: Audio, clock: Clock) -> None:
    inversions = []
    fit_s = measure_cpu_s(lambda: inversions.append(fit(audio, clock=clock))) / audio.duration_s
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "animation.mp4"
        animation_s = (
            measure_cpu_s(lambda: write_tract_animation(path, inversions[0], FieldTract)) / audio.duration_s
        )
    print(f"On {audio.duration_s:.1f} s: fit {fit_s:.2f} s, animation {animation_s:.2f} s", flush=True)


def report_memory(minutes: float, steps: int) -> None:
    """Invert one long file of concatenated sentences, with its animation."""
    sentences = read_set(DATA_DIRECTORY / "sentences")
    speech = np.concatenate(
        [read_audio(sentence.path, MEMORY_TEST_RATE_HZ).samples for sentence in sentences]
    )
    sample_count = round(minutes * 60 * MEMORY_TEST_RATE_HZ)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "long.wav"
        write_audio(path, Audio(np.resize(speech, sample_count), MEMORY_TEST_RATE_HZ))
        print(f"{minutes:g} minutes, {steps} steps per chunk:", measure_command(path, f"--steps={steps}"))


def measure_command(audio_path: Path, *options: str) -> str:
    """Measure the CPU time and peak memory of `babblelab invert`, including start-up and animation.

    A single recording is fitted in the command's own process, so there are no workers to account for.
    """
    with tempfile.TemporaryDirectory() as output_directory:
        command = [sys.executable, "-m", "babblelab.app", "invert", str(audio_path)]
        process_id = os.posix_spawn(
            sys.executable, [*command, "--out", output_directory, *options], os.environ
        )
        _, status, usage = os.wait4(process_id, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB"


@click.command()
@click.option("--minutes", default=10.0, help="Duration of the memory test's audio; 0 skips the test.")
@click.option("--steps", default=4, help="Steps per chunk in the memory test. They do not affect memory use.")
def main(minutes: float, steps: int) -> None:
    print("The command on one sentence:", measure_command(SENTENCE_PATH), flush=True)
    if minutes:
        report_memory(minutes, steps)
    list(run_in_workers(report_speed, [Clock(16_000, 10, 5), Clock(44_100, 40, 10)], 1))


if __name__ == "__main__":
    main()
