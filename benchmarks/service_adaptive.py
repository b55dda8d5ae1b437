"""The delay until the next sound, with 500 concurrent simulated listeners on adaptive tracks.

Usage: python -m benchmarks.service_adaptive [sqlite] [postgresql] [--listeners N] [--rate-hz N]

Each listener has two interleaved tracks of 20 typed sentences, which last 2 to 3 s, and responds every 3 s,
which is several times faster than a person. The server scores each response and mixes the next sound, which
cannot be prefetched. The output is that of `benchmarks.service_load`.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from babblelab.app.home import Home
from babblelab.app.studies.create import create_study
from babblelab.app.studies.study import Study
from babblelab.stimuli.audio import Audio, write_audio
from benchmarks.service_load import add_period_arguments, measure_load
from benchmarks.service_setup import LISTENER_COUNT, build_argument_parser, iterate_homes

SET_NAMES = ["natural", "synthetic"]
WORD_LISTS = (
    ("Peter", "Lucy", "Alan"),
    ("bought",),
    ("2", "twelve"),
    ("cheap", "green"),
    ("desks", "toys", "spoons", "rings"),
)


def create_sentence_study(home: Home, arguments: argparse.Namespace) -> Study:
    """Create a study whose sentences are modulated noise, since their content does not affect the cost."""
    directory, generator = Path(home.directory).parent, np.random.default_rng(0)
    texts = list(map(" ".join, product(*WORD_LISTS)))
    manifest = pd.DataFrame({"file": [f"{index}.wav" for index in range(len(texts))], "text": texts})
    for name in SET_NAMES:
        (directory / name).mkdir()
        manifest.to_csv(directory / name / "manifest.csv", index=False)
        for file in manifest["file"]:
            time_s = np.arange(generator.uniform(2, 3) * arguments.rate_hz) / arguments.rate_hz
            samples = generator.normal(0, 0.1, len(time_s)) * np.sin(4 * np.pi * time_s)
            write_audio(directory / name / file, Audio(samples.astype(np.float32), arguments.rate_hz))
    path = directory / "adaptive.toml"
    path.write_text(
        f'name = "load"\nstimuli = {SET_NAMES}\ntasks = "adaptive"\n'
        f"listeners_per_group = {arguments.listeners}\n"
    )
    return create_study(home, path)


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.set_defaults(listeners=LISTENER_COUNT)
    parser.add_argument("--rate-hz", type=int, default=44_100, help="the sample rate of the stimuli")
    add_period_arguments(parser)
    arguments = parser.parse_args()
    for backend, home in iterate_homes(arguments.backends):
        print(f"{backend}, {arguments.listeners} listeners, {arguments.rate_hz} Hz")
        measure_load(home, create_sentence_study(home, arguments), arguments)


if __name__ == "__main__":
    main()
