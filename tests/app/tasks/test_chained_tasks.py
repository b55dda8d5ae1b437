"""One study with every kind of task, from its rehearsal to its report and its power."""

import random

import pandas as pd
import pytest

import babblelab
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import choose_foil
from tests.app.harness.materials import WORDS, write_tone_set
from tests.app.harness.processes import with_database

STUDY = f"""stimuli = ["first", "second"]
tasks = {list(TASKS)}
task_design = "counterbalanced"
listeners_per_group = 1
volume = false
headphones = false
practice = false
test.trials = 4
mushra = {{reference = "first", anchors = "none"}}
identification = {{labels = ["low", "high"], stimuli = "first"}}
"""


def test_choose_foil_skips_items_without_text():
    assert {choose_foil(["", "bed", "bad"], "bed", random.Random(seed)) for seed in range(20)} == {"bad"}


@pytest.mark.slow
@with_database("sqlite")
def test_report_and_power_read_an_export_with_every_task(home, make_study, server, tmp_path):
    for name, level in (("first", 0.3), ("second", 0.1)):
        write_tone_set(tmp_path / name, WORDS[:5], level=level)
    study = make_study(STUDY)
    assert babblelab.rehearse(home, study, server.url, listeners=4).exits == {"done": 4}
    path = tmp_path / "responses.csv"
    babblelab.export_responses(home, study, path, kind="simulated")
    babblelab.report(path, tmp_path / "report")
    tables = (pd.read_csv(tmp_path / "report" / name) for name in ("summary.csv", "estimates.csv"))
    assert set(pd.concat(tables)["task"]) >= set(TASKS) - {"identification"}  # which has no continuum here
    assert {"dictation", "rating", "abx"} <= set(babblelab.power(path)["task"])
