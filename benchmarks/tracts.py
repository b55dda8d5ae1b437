"""Accuracy of the `muscles` and `mri` tracts: `python -m benchmarks.tracts vowels|sentences`.

The tracts were tuned on VocalTractLab's a, i, u, e, O and o, on five natural vowels that this benchmark does
not use, and on `TUNING_SENTENCES`.
"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch

from babblelab.learner.inversion.fitting import fit
from babblelab.stimuli.audio import Audio, read_audio, write_audio
from babblelab.stimuli.sets import read_set
from benchmarks.inversion_words import DATA_DIRECTORY, WER_COLUMNS, report_word_errors
from tests.learner.inversion.vowels import (
    CLIP_S,
    FORMANT_TOLERANCE,
    VowelClip,
    measure_f1_f2_hz,
    synthesise_vtl_vowels,
)

TUNING_SENTENCES = ("1089-134686-0030.flac", "1995-1837-0005.flac")

type FormantErrors = dict[str, dict[str, np.ndarray]]  # the relative errors of F1 and F2, by tract and vowel

tracts_option = click.option("--tract", "tracts", multiple=True, default=("muscles", "mri"))


def read_natural_vowels(vowel_count: int, seed: int = 0) -> Iterator[VowelClip]:
    """Yield the loudest part of each /hVd/ word, alternating between men and women."""
    directory = DATA_DIRECTORY / "hillenbrand"
    tokens = pd.read_csv(directory / "manifest.csv").sample(frac=1, random_state=seed)
    for index, text in enumerate(sorted(set(tokens["text"]))[:vowel_count]):
        group, ceiling_hz = (("man", 5000), ("woman", 5500))[index % 2]
        file_name = tokens[(tokens["text"] == text) & (tokens["condition"] == group)]["file"].iloc[0]
        word = read_audio(directory / file_name)
        clip_size, cumulative_energy = round(CLIP_S * word.rate_hz), np.cumsum(word.samples**2)
        start = (cumulative_energy[clip_size:] - cumulative_energy[:-clip_size]).argmax()
        audio = Audio(word.samples[start : start + clip_size], word.rate_hz)
        yield VowelClip(f"{text} ({group})", audio, ceiling_hz)


def print_formant_errors(title: str, errors: FormantErrors) -> None:
    print(f"\n{title}: errors of F1 and F2 (%)")
    print(pd.DataFrame(errors).map(lambda pair: f"{100 * pair[0]:+.0f} {100 * pair[1]:+.0f}").to_string())
    for tract, errors_by_vowel in errors.items():
        absolute_errors = np.abs(list(errors_by_vowel.values()))
        accurate_count = (absolute_errors.max(1) <= FORMANT_TOLERANCE).sum()
        print(
            f"{tract}: {accurate_count} of {len(absolute_errors)} within {FORMANT_TOLERANCE:.0%}; "
            f"mean {np.round(100 * absolute_errors.mean(0), 1)}; maximum {100 * absolute_errors.max():.1f}"
        )


@click.group()
def main() -> None:
    torch.set_num_threads(1)


@main.command()
@tracts_option
@click.option("--count", default=12, type=click.IntRange(1, 12), help="The number of vowels of each kind.")
def vowels(tracts: tuple[str, ...], count: int) -> None:
    """Measure the errors of F1 and F2 in fitted vowels."""
    for title, clips in (
        ("VocalTractLab's vowels", synthesise_vtl_vowels(count)),
        ("Natural vowels", read_natural_vowels(count)),
    ):
        errors: FormantErrors = {tract: {} for tract in tracts}
        for name, audio, ceiling_hz in clips:
            expected_hz = measure_f1_f2_hz(audio, ceiling_hz)
            label = f"{name}, {expected_hz[0]:.0f} and {expected_hz[1]:.0f} Hz"
            for tract in tracts:
                errors[tract][label] = measure_f1_f2_hz(fit(audio, tract).audio, ceiling_hz) / expected_hz - 1
        print_formant_errors(title, errors)


@main.command()
@tracts_option
@click.option("--count", default=10, type=click.IntRange(1), help="The number of sentences.")
def sentences(tracts: tuple[str, ...], count: int) -> None:
    """Measure fitting time, STOI and the reference judge's WER, on sentences sampled evenly from the set."""
    candidates = [
        stimulus
        for stimulus in read_set(DATA_DIRECTORY / "sentences")
        if stimulus.path.name not in TUNING_SENTENCES
    ]
    originals = candidates[:: max(len(candidates) // count, 1)][:count]
    recordings = [read_audio(original.path) for original in originals]
    audio_s = sum(recording.duration_s for recording in recordings)
    print(f"| Tract | {WER_COLUMNS} |")
    for tract in tracts:
        times_s = []
        with tempfile.TemporaryDirectory() as directory:
            resyntheses = [
                replace(original, path=Path(directory, original.path.name)) for original in originals
            ]
            for recording, resynthesis in zip(recordings, resyntheses, strict=True):
                start_s = time.process_time()
                write_audio(resynthesis.path, fit(recording, tract).audio)
                times_s.append(time.process_time() - start_s)
            report_word_errors(tract, originals, resyntheses, Path(directory), "small")
        print(f"{sum(times_s):.0f} s of CPU time for {audio_s:.1f} s; slowest sentence {max(times_s):.0f} s")


if __name__ == "__main__":
    main()
