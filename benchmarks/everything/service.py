"""A study of the size of Xu et al. (2024) with finished listeners, and the CPU time of its pages.

Usage: `python -m benchmarks.everything.service DATA_DIRECTORY`. It prints JSON: the milliseconds of each
route, and the peak memory in MB.
"""

import json
import os
import re
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

import flask
from sqlalchemy import literal, select

from babblelab.app.database.schema import answers, listeners, recordings
from babblelab.app.home import Home
from babblelab.app.research.accounts import add_account
from babblelab.app.web.factory import create_app
from benchmarks.everything.probe import read_peak_memory_mb
from benchmarks.service_setup import create_xu_study
from tests.app.harness.clients import PASSWORD, ListenerClient, ResearcherClient
from tests.app.harness.materials import encode_test_wav

STUDY_URL = "/admin/studies/xu"
ADMIN_URLS = (
    "/admin/",
    "/admin/new",
    STUDY_URL,
    f"{STUDY_URL}/counts",
    f"{STUDY_URL}/listeners",
    f"{STUDY_URL}/listeners/P1",
)


def populate_data_directory(directory: Path, listener_count: int) -> None:
    """Run one listener through each group, and copy their rows up to `listener_count`, coded P1, P2..."""
    with Home(directory) as home:
        create_xu_study(home, "xu", "practice = false", listeners_per_group=listener_count // 2 + 10)
        add_account(home, "lab", PASSWORD)
        app = create_app(home)
        for _ in range(2):
            ListenerClient(app).follow_link("/s/xu").finish_study()
        with home.database.begin_transaction() as connection:
            source_rows = connection.execute(select(listeners)).mappings().all()
            for index in range(2, listener_count):
                source_row = source_rows[index % 2]
                identifiers = {"id": index + 1, "code": f"P{index + 1}", "person": index}
                connection.execute(listeners.insert(), {**source_row, **identifiers})
                query = select(literal(index + 1), *list(answers.c)[1:])
                query = query.where(answers.c.listener_id == source_row["id"])
                connection.execute(answers.insert().from_select(list(answers.c), query))
            connection.execute(listeners.update().where(listeners.c.id == 1), {"code": "P1"})
            connection.execute(
                recordings.insert(), {"listener_id": 1, "wav": encode_test_wav([0.0] * 80_000)}
            )


def time_routes(home: Home) -> dict[str, float]:
    """Measure each route's median CPU milliseconds within Flask, for one listener and one researcher."""
    app = create_app(home)
    times_by_route_s = defaultdict(list)

    def start_timer(_: flask.Flask) -> None:
        flask.g.start_s = time.thread_time()

    def stop_timer(_: flask.Flask, response: flask.Response) -> None:
        route = re.sub("<any.*?>", "s", f"{flask.request.method} {flask.request.url_rule}")
        times_by_route_s[route].append(time.thread_time() - flask.g.start_s)

    with flask.request_started.connected_to(start_timer), flask.request_finished.connected_to(stop_timer):
        ListenerClient(app).follow_link("/s/xu").finish_study()
        researcher = ResearcherClient(app)
        researcher.log_in()
        for url in ADMIN_URLS * 5:
            assert researcher.get(url).status_code == 200, url
    return {route: 1000 * statistics.median(times_s) for route, times_s in times_by_route_s.items()}


if __name__ == "__main__":
    with Home(sys.argv[1]) as home:
        print(json.dumps([time_routes(home), read_peak_memory_mb(os.getpid())]))
