"""Durability over 20 SIGKILLs under load, and group balance when 200 listeners arrive simultaneously.

Usage: python -m benchmarks.service_kill [sqlite] [postgresql] [--listeners N]
"""

from babblelab.app.home import Home
from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research.overview import study_status
from babblelab.app.serving import running
from benchmarks.service_setup import (
    RESPONSE_INTERVAL_S,
    build_argument_parser,
    create_xu_study,
    iterate_homes,
)
from tests.app.harness.load import count_lost_and_duplicated, kill_server_under_load
from tests.app.harness.materials import NO_SCREENING

KILL_COUNT = 20
ARRIVAL_PERIOD_S = 9
BURST_SIZE = 200


def measure_durability(backend: str, home: Home, listener_count: int) -> None:
    outcome = kill_server_under_load(
        home,
        create_xu_study(home, "kill", NO_SCREENING, listeners_per_group=listener_count),
        kill_count=KILL_COUNT,
        responses_between_kills=listener_count,
        listeners=listener_count,
        pace_s=RESPONSE_INTERVAL_S,
        arrive_over_s=ARRIVAL_PERIOD_S,
    )
    lost_count, duplicate_count = count_lost_and_duplicated(home, outcome)
    print(
        f"{backend}: {KILL_COUNT} kills, {len(outcome.acknowledged_responses):,} responses acknowledged, "
        f"{sum(outcome.retry_counts):,} requests retried, {lost_count} lost, {duplicate_count} duplicated"
    )


def measure_group_balance(backend: str, home: Home) -> None:
    with running(home, workers=2) as server:
        for quota in (150, 75):
            study = create_xu_study(home, f"burst-{quota}", f"{NO_SCREENING}test.trials = 1", quota)
            exit_counts = rehearse(home, study, server.url, listeners=BURST_SIZE).exits
            group_sizes = [group.counted for group in study_status(home, study, "simulated").groups]
            print(
                f"{backend}: {BURST_SIZE} simultaneous arrivals, quota {quota} per group: "
                f"{group_sizes}, {exit_counts['full']} rejected"
            )


def main() -> None:
    arguments = build_argument_parser(__doc__).parse_args()
    for backend, home in iterate_homes(arguments.backends):
        measure_durability(backend, home, arguments.listeners)
        measure_group_balance(backend, home)


if __name__ == "__main__":
    main()
