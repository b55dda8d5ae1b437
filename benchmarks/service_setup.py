"""Set-up shared by the service benchmarks: durable databases, and a study the size of Xu et al. (2024)."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from babblelab.app.home import Home
from babblelab.app.rehearsal.rehearse import AcknowledgedResponse
from babblelab.app.studies.study import Study
from tests.app.harness import materials
from tests.app.harness.processes import run_postgres_cluster

BACKENDS = ("sqlite", "postgresql")
LISTENER_COUNT = 500
PEAK_LISTENER_COUNT = 2000
RESPONSE_INTERVAL_S = 3.0
SET_NAMES = ["adult", "natural", "child-3y", "child-1y"]


def build_argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Build the command line that the load and kill benchmarks share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("backends", nargs="*", choices=BACKENDS)
    parser.add_argument("--listeners", type=int, default=PEAK_LISTENER_COUNT)
    return parser


def iterate_homes(backends: Sequence[str] | None = None) -> Iterator[tuple[str, Home]]:
    """Yield (backend name, empty home) for `backends` (default: the command line's), or for both."""
    for backend in (sys.argv[1:] if backends is None else backends) or BACKENDS:
        with tempfile.TemporaryDirectory() as directory:
            if backend == "sqlite":
                with Home(f"{directory}/home") as home:
                    yield backend, home
            else:
                with (
                    run_postgres_cluster(durable=True) as cluster,
                    cluster.create_database() as database_url,
                    Home(f"{directory}/home", database_url) as home,
                ):
                    yield backend, home


def create_xu_study(
    home: Home, name: str, extra_settings: str = "", listeners_per_group: int = LISTENER_COUNT // 2
) -> Study:
    """Create a dictation and choice study with 4 sets x 17 words x 3 tokens of 0.66 s at 44.1 kHz."""
    directory = home.directory.parent
    for set_name in SET_NAMES:
        if not (directory / set_name).exists():
            materials.write_tone_set(
                directory / set_name, materials.WORDS, 3, rate_hz=44_100, duration_s=0.66
            )
    settings = f'stimuli = {SET_NAMES}\ntasks = ["dictation", "choice"]\n'
    settings += f"listeners_per_group = {listeners_per_group}\n{extra_settings}"
    return materials.create_tone_study(home, directory, settings, name)


def compute_latency_ms(receipts: Sequence[AcknowledgedResponse], percentile: float) -> float:
    """Compute a percentile of the time from sending a response to its acknowledgement."""
    return float(np.percentile([1000 * receipt.latency_s for receipt in receipts], percentile))


def read_cpu_time_s(pid: int) -> float:
    """Read the user and system CPU time of a process. Linux only."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def read_peak_memory_mb(pid: int) -> float:
    """Read the peak resident set size of a process. Linux only."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
