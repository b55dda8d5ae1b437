"""Response latency with 2,000 concurrent simulated listeners, each responding every 3 s.

Usage: python -m benchmarks.service_load [sqlite] [postgresql] [--listeners N] [--study FILE]

The listeners arrive over 60 s and go through every step of a study with default settings, or of the study
file, which must have enough slots and trials. They load each sound and replay one in five. "next sound" is
the time from sending a response until the sounds that the page then requests have arrived. The baseline is
one durable commit to the same database, without load or HTTP. CPU times are per response, with its sounds.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np

from babblelab.app.database.schema import login_attempts
from babblelab.app.home import Home
from babblelab.app.serving import running
from babblelab.app.studies.create import create_study
from babblelab.app.studies.study import Study
from benchmarks.service_setup import (
    RESPONSE_INTERVAL_S,
    build_argument_parser,
    compute_latency_ms,
    create_xu_study,
    iterate_homes,
    read_cpu_time_s,
    read_peak_memory_mb,
)
from tests.app.harness.load import generate_load
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import list_worker_pids


def measure_commit_ms(home: Home) -> float:
    """Measure the median duration of a durable single-row transaction."""
    durations_ms = []
    for _ in range(100):
        start_s = time.perf_counter()
        with home.database.begin_transaction() as connection:
            connection.execute(login_attempts.insert(), {"bucket": "", "attempted_at": 0})
        durations_ms.append(1000 * (time.perf_counter() - start_s))
    return median(durations_ms)


def measure_load(home: Home, study: Study, arguments: argparse.Namespace) -> None:
    """Run the listeners, and print the figures of the whole run and of its final period."""
    options = {"pace_s": arguments.interval_s, "arrive_over_s": arguments.arrival_s}
    with (
        running(home, workers=2) as server,
        generate_load(home, study, server.url, listeners=arguments.listeners, **options) as outcome,
    ):
        start_s = time.perf_counter()
        time.sleep(arguments.arrival_s + arguments.settle_s)
        steady_start_s, pids = time.perf_counter(), list_worker_pids(server.process)
        worker_start_s, client_start_s = sum(map(read_cpu_time_s, pids)), time.process_time()
        time.sleep(arguments.steady_s)
        end_s = time.perf_counter()
        worker_cpu_s = sum(map(read_cpu_time_s, pids)) - worker_start_s
        client_cpu_s = time.process_time() - client_start_s
        memory_mb = max(map(read_peak_memory_mb, pids))
    if not outcome.acknowledged_responses:
        raise SystemExit(f"No response was acknowledged: {outcome.errors[:1]}")
    print("  period  responses/s  median ms  p95 ms  p99 ms  next sound p95 ms")
    for period, period_start_s in (("all", start_s), ("test", steady_start_s)):
        receipts = [item for item in outcome.acknowledged_responses if period_start_s < item.sent_s < end_s]
        delays_s = [
            delay_s for sent_s, delay_s in outcome.next_sound_delays if period_start_s < sent_s < end_s
        ]
        p50_ms, p95_ms, p99_ms = (compute_latency_ms(receipts, percentile) for percentile in (50, 95, 99))
        print(
            f"  {period:6}{len(receipts) / (end_s - period_start_s):13.0f}"
            f"{p50_ms:11.1f}{p95_ms:8.1f}{p99_ms:8.1f}{1000 * np.percentile(delays_s, 95):19.1f}"
        )
    print(
        f"  {sum(outcome.retry_counts) + len(outcome.errors)} errors, {memory_mb:.0f} MB a worker, "
        f"{outcome.exits['unfinished']} still listening; CPU ms in the test: "
        f"workers {1000 * worker_cpu_s / len(receipts):.2f}, "
        f"listeners {1000 * client_cpu_s / len(receipts):.2f}",
        *outcome.errors[:1],
        flush=True,
    )


def add_period_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the durations that `measure_load` needs."""
    parser.add_argument("--interval-s", type=float, default=RESPONSE_INTERVAL_S, help="between responses")
    parser.add_argument("--arrival-s", type=float, default=60, help="the period of the arrivals")
    parser.add_argument("--settle-s", type=float, default=35, help="time for the screen and the practice")
    parser.add_argument("--steady-s", type=float, default=30, help="the final period, reported as `test`")


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("--study", type=Path, help="a study file to use instead of the default study")
    parser.add_argument("--no-screening", action="store_true", help="go from consent to the test")
    add_period_arguments(parser)
    arguments = parser.parse_args()
    for backend, home in iterate_homes(arguments.backends):
        if arguments.study:
            study = create_study(home, arguments.study)
        else:
            settings = NO_SCREENING if arguments.no_screening else ""
            study = create_xu_study(home, "load", settings, listeners_per_group=-(-arguments.listeners // 2))
        print(f"{backend}, {arguments.listeners} listeners, bare commit {measure_commit_ms(home):.2f} ms")
        measure_load(home, study, arguments)


if __name__ == "__main__":
    main()
