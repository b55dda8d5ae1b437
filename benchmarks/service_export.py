"""Time and memory to export 1,000,000 responses, and the export's effect on concurrent listeners.

Usage: python -m benchmarks.service_export [sqlite] [postgresql]

The baseline reads the joined tables into pandas and writes them to CSV.
"""

import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import false, literal, select, true

from babblelab.app.database.schema import answers, listeners
from babblelab.app.home import Home
from babblelab.app.job_queue import PENDING_STATES, find_job
from babblelab.app.rehearsal.rehearse import StudyClient
from babblelab.app.research.accounts import add_account
from babblelab.app.serving import running
from babblelab.app.studies.study import Study
from benchmarks.service_setup import (
    LISTENER_COUNT,
    RESPONSE_INTERVAL_S,
    compute_latency_ms,
    create_xu_study,
    iterate_homes,
)
from tests.app.harness.clients import PASSWORD
from tests.app.harness.load import generate_load, wait_for_responses
from tests.app.harness.materials import NO_SCREENING

FINISHED_LISTENER_COUNT = 5000
TRIAL_COUNT = 200
PRINT_USAGE_SCRIPT = """
import re, time
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
EXPORT_SCRIPT = """
import sys
from babblelab.app.cli import main
main(["study", "export", "large", "--out", sys.argv[1]], standalone_mode=False)
"""
PANDAS_SCRIPT = """
import sys, pandas as pd
from babblelab.app.home import Home
from babblelab.app.studies.study import find_study
home = Home.from_environment()
items = pd.DataFrame([item.model_dump() for item in find_study(home, "large").design.items])
query = 'SELECT l.code, l.kind, l."group", a.* FROM answers a JOIN listeners l ON l.id = a.listener_id'
pd.read_sql(query, home.database.engine).join(items, on="item").to_csv(sys.argv[1], index=False)
"""


def insert_finished_listeners(home: Home, study: Study) -> None:
    """Insert listeners and responses with SQL, because submitting them over HTTP would take over an hour."""
    constants = {"study_id": study.id, "kind": "human", "status": "done", "step": "test", "holds_place": True}
    with home.database.begin_transaction() as connection:
        for index in range(FINISHED_LISTENER_COUNT):
            row = {"code": f"L{index}", "person": str(index), "seed": str(index), "group": index % 2}
            connection.execute(listeners.insert(), row | constants)
        for position in range(TRIAL_COUNT):
            item_index = (listeners.c.id + position) % TRIAL_COUNT
            onset_ms = listeners.c.id * 1.37 + position
            for group_index, step in enumerate(("test-dictation", "test-choice")):
                columns = {
                    "listener_id": listeners.c.id,
                    "step": literal(step),
                    "position": literal(position),
                    "item": item_index,
                    "response": literal("bead"),
                    "unintelligible": false(),
                    "plays": literal(1),
                    "onset_ms": onset_ms,
                    "offset_ms": onset_ms + 660,
                    "first_key_ms": onset_ms + 901.3 + item_index * 3.1,
                    "submit_ms": onset_ms * 1.5 + 1600,
                    "pasted": false(),
                    "left_page": true(),
                    "answered_at": literal(0.0),
                }
                query = select(*columns.values()).where(listeners.c.group == group_index)
                connection.execute(answers.insert().from_select(list(columns), query))


def measure_script(home: Home, script: str, output_path: Path) -> tuple[float, float, float]:
    """Run `script` in a new Python process, and return its wall time (s), CPU time (s) and peak RSS (MB)."""
    command = [sys.executable, "-c", script + PRINT_USAGE_SCRIPT, output_path]
    start_s = time.perf_counter()
    output = subprocess.check_output(command, env=home.build_environment())
    cpu_s, peak_kb = map(float, output.split()[-2:])
    return time.perf_counter() - start_s, cpu_s, peak_kb / 1024


def request_export(url: str, study: Study) -> str:
    """Log in to the admin pages, request a response export, and return the job's id."""
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    with closing(StudyClient(url)) as client:
        for form_path, action_path, fields in (
            ("/admin/login", "/admin/login", {"name": "lab", "password": PASSWORD}),
            ("/admin", f"/admin/studies/{study.name}/jobs", {"task": "responses"}),
        ):
            token = re.findall(r'"csrf_token" value="(.+?)"', client.open_page(form_path).body.decode())[0]
            body = urlencode(fields | {"csrf_token": token}).encode()
            reply = client.request("POST", action_path, body, headers)
    return reply.get_header_values("location")[0].rpartition("/")[2]


def measure_export_under_load(home: Home, large_study: Study) -> tuple[float, float, float]:
    """Return an export job's duration (s), and the listeners' p95 latency (ms) before and during it."""
    add_account(home, "lab", PASSWORD)
    study = create_xu_study(home, "live", NO_SCREENING)
    options = {
        "listeners": LISTENER_COUNT,
        "pace_s": RESPONSE_INTERVAL_S,
        "arrive_over_s": 2 * RESPONSE_INTERVAL_S,
    }
    with running(home, workers=2) as server, generate_load(home, study, server.url, **options) as outcome:
        wait_for_responses(outcome, 2 * LISTENER_COUNT)  # warm-up
        baseline_start_index = len(outcome.acknowledged_responses)
        wait_for_responses(outcome, 3 * LISTENER_COUNT)
        start_s, export_start_index = time.perf_counter(), len(outcome.acknowledged_responses)
        job_id = request_export(server.url, large_study)
        while (job := find_job(home, job_id)) and job.state in PENDING_STATES:
            time.sleep(0.2)
        assert job and job.state == "done"
        duration_s = time.perf_counter() - start_s
        baseline_receipts = outcome.acknowledged_responses[baseline_start_index:export_start_index]
        export_receipts = outcome.acknowledged_responses[export_start_index:]
    return duration_s, compute_latency_ms(baseline_receipts, 95), compute_latency_ms(export_receipts, 95)


def main() -> None:
    for backend, home in iterate_homes():
        large_study = create_xu_study(home, "large", NO_SCREENING, FINISHED_LISTENER_COUNT // 2)
        insert_finished_listeners(home, large_study)
        output_path = home.directory / "out.csv"
        export_s, export_cpu_s, export_mb = measure_script(home, EXPORT_SCRIPT, output_path)
        with output_path.open("rb") as file:
            row_count = sum(1 for _ in file) - 1
        pandas_s, pandas_cpu_s, pandas_mb = measure_script(home, PANDAS_SCRIPT, output_path)
        print(
            f"{backend}: {row_count:,} rows in {export_s:.1f} s ({export_cpu_s:.1f} s of CPU) "
            f"and {export_mb:.0f} MB; pandas takes {pandas_s / export_s:.1f} x the time, "
            f"{pandas_cpu_s / export_cpu_s:.1f} x the CPU and {pandas_mb / export_mb:.1f} x the memory",
            flush=True,
        )
        job_s, p95_before_ms, p95_during_ms = measure_export_under_load(home, large_study)
        print(
            f"{backend}: as a job with {LISTENER_COUNT} concurrent listeners, {job_s:.1f} s; "
            f"p95 latency {p95_before_ms:.1f} ms before, {p95_during_ms:.1f} ms during",
            flush=True,
        )


if __name__ == "__main__":
    main()
