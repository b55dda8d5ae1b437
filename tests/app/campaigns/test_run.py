"""Running campaigns.

The `cluster_run` fixture runs one campaign on a real Dask scheduler with two workers, and kills one of them.
Most tests start from its output.
"""

import logging
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client

from babblelab.app.campaigns.cluster import run_batches_on_cluster
from babblelab.app.campaigns.directory import open_campaign_directory
from babblelab.app.campaigns.run import campaign
from babblelab.app.campaigns.worker import get_package_versions, run_token_task
from babblelab.app.cli import main
from babblelab.learner.feedback.losses import DEFAULT_RECOGNISER_PATH
from babblelab.learner.learned_sets import open_learned_set
from babblelab.learner.learning import prepare_learning_batch
from babblelab.learner.runs.workers import WORKER_ENVIRONMENT
from babblelab.learner.settings import Settings
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set

CAMPAIGN_TOML = """\
name = "Two conditions"
words = ["bad", "deed"]
seeds = 2
model = "tiny"
[defaults]
trials = 32
start = "neutral"
pictures = false
recogniser = "recogniser.safetensors"
[conditions.baseline]
[conditions.short]
trials = 16
[speak.cvcv]
from = "baseline"
words = ["daddy"]
"""


class ClusterRun(NamedTuple):
    output_directory: Path
    client: Client  # of the scheduler, which has one surviving worker


@contextmanager
def start_dask_process(directory, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
    with subprocess.Popen(command, cwd=directory, env=os.environ | WORKER_ENVIRONMENT) as process:
        try:
            yield process
        finally:
            process.kill()


def start_gated_worker(directory, trigger_file):
    """Start a worker that imports the learner at once, and joins the cluster when `trigger_file` exists."""
    preload_script = "import os, time, babblelab.learner.learning\n"
    preload_script += f"while not os.path.exists({trigger_file!r}): time.sleep(0.02)"
    return start_dask_process(
        directory, "worker", "--nthreads", "1", "--no-nanny", "--preload", preload_script
    )


def wait_until(predicate, campaign_future=None, timeout_s=600):
    """Poll `predicate`. Fail if the campaign ends or the timeout expires first."""
    deadline_s = time.monotonic() + timeout_s
    while not predicate():
        assert not (campaign_future and campaign_future.done()), campaign_future.result()
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def write_campaign_file(directory, text=CAMPAIGN_TOML):
    shutil.copy(DEFAULT_RECOGNISER_PATH, directory / "recogniser.safetensors")
    (directory / "campaign.toml").write_text(text)
    return directory / "campaign.toml"


def read_files(directory):
    return {
        path.relative_to(directory): path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()
    }


@pytest.fixture(scope="module")
def cluster_run(tmp_path_factory):
    client_directory, node_directory = tmp_path_factory.mktemp("client"), tmp_path_factory.mktemp("node")
    scheduler_file, output_directory = node_directory / "scheduler.json", client_directory / "out"
    with ThreadPoolExecutor(1) as executor, ExitStack() as stack:
        stack.enter_context(start_dask_process(node_directory, "scheduler", "--port", "0"))
        first_worker = stack.enter_context(start_gated_worker(node_directory, "first"))
        stack.enter_context(start_gated_worker(node_directory, "second"))
        wait_until(scheduler_file.exists)
        client = stack.enter_context(Client(scheduler_file=scheduler_file, set_as_default=False))
        campaign_future = executor.submit(
            campaign,
            write_campaign_file(client_directory),
            output_directory,
            scheduler=client.scheduler.address,
            seeds=1,
            report=False,
        )
        wait_until(
            lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)), campaign_future
        )
        (client_directory / "recogniser.safetensors").unlink()  # simulates workers on another machine

        # The first worker is killed during a token, while it has the only copy of the models.
        (node_directory / "first").touch()
        wait_until(lambda: list(output_directory.glob("sets/*/*.wav")), campaign_future)
        (node_directory / "second").touch()
        assert not campaign_future.done()
        first_worker.kill()
        campaign_future.result()
        yield ClusterRun(output_directory, client)


@pytest.fixture
def output_directory(cluster_run, tmp_path):
    return shutil.copytree(cluster_run.output_directory, tmp_path / "out")


@pytest.mark.slow
def test_campaign_on_cluster_with_killed_worker_creates_all_tokens(output_directory):
    sets_directory = output_directory / "sets"
    files_by_set = {
        path.name: [stimulus.file for stimulus in read_set(path)] for path in sets_directory.iterdir()
    }
    learned_files = ["bad_1.wav", "deed_1.wav"]
    assert files_by_set == {"baseline": learned_files, "short": learned_files, "cvcv": ["daddy_1.wav"]}
    assert [stimulus.extra["trials"] for stimulus in read_set(sets_directory / "short")] == ["16", "16"]


@pytest.mark.slow
def test_campaign_resumed_on_local_workers_extends_and_reports_all_sets(
    output_directory, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)  # as if the root had a handler
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path / "cache"))
    sets_directory = output_directory / "sets"
    (tmp_path / "recordings").mkdir()
    shutil.copy(sets_directory / "short" / "bad_1.wav", tmp_path / "recordings" / "bad.wav")
    campaign_path = write_campaign_file(tmp_path, f'{CAMPAIGN_TOML}[natural]\nwoman = "recordings"\n')
    initial_files, initial_environment = read_files(sets_directory), dict(os.environ)
    (sets_directory / "baseline" / "bad_1.wav").unlink()
    (output_directory / "responses.csv").write_text("target,response\nbad,an earlier response\n")
    modification_time_ns = (sets_directory / "baseline" / "deed_1.wav").stat().st_mtime_ns

    report_page = campaign(campaign_path, output_directory, jobs=1, only=["cvcv"], words=["bad", "daddy"])

    assert not [record for record in caplog.records if record.name.startswith("distributed.")]
    final_files = read_files(sets_directory)
    for path, content in initial_files.items():
        if path.suffix == ".wav" and "cvcv" not in path.parts:
            assert final_files[path] == content
    assert (sets_directory / "baseline" / "deed_1.wav").stat().st_mtime_ns == modification_time_ns
    assert all(os.environ.get(name) == initial_environment.get(name) for name in WORKER_ENVIRONMENT)
    expected_counts = {"cvcv": 2, "short": 2, "baseline": 3}
    losses = pd.read_csv(output_directory / "losses.csv", index_col="condition")
    assert losses["tokens"].to_dict() == expected_counts
    summary = pd.read_csv(report_page.with_name("summary.csv"), index_col="condition")
    assert summary["n"].to_dict() == expected_counts | {"woman": 1}
    assert (output_directory / "superseded" / "1" / "cvcv" / "daddy_1.wav").exists()
    assert "an earlier response" in (output_directory / "superseded" / "1" / "responses.csv").read_text()


def test_campaign_dry_run_counts_copied_set_as_complete_and_writes_nothing(cluster_run, tmp_path):
    new_directory = tmp_path / "new"
    shutil.copytree(cluster_run.output_directory / "sets" / "baseline", new_directory / "sets" / "baseline")
    arguments = ["campaign", str(write_campaign_file(tmp_path)), "--out", str(new_directory), "--dry-run"]
    initial_files = read_files(new_directory)
    lines = CliRunner().invoke(main, [*arguments, "--seeds", "1"], catch_exceptions=False).stdout.splitlines()
    rows = [line.split() for line in lines[2:5]]
    assert [row[:3] for row in rows] == [["baseline", "2", "0"], ["short", "2", "2"], ["cvcv", "1", "1"]]
    assert float(rows[0][3]) == 0 < float(rows[1][3])
    assert "trials was 32, is now 16" in CliRunner().invoke(main, [*arguments, "--scale", "0.5"]).output
    assert read_files(new_directory) == initial_files


def test_campaign_dry_run_with_text_arguments_returns_cost_without_printing(tmp_path, capsys):
    campaign_path, output_path = str(write_campaign_file(tmp_path)), str(tmp_path / "out")
    cost = campaign(campaign_path, output_path, dry_run=True, only="cvcv", words="bad,deed,daddy")
    assert [(set_cost.name, set_cost.pending_count) for set_cost in cost.sets] == [
        ("baseline", 4),
        ("cvcv", 2),
    ]
    assert cost.total.cpu_time_s > 0
    assert "Whisper tiny then recognises 6 clips" in str(cost)
    assert capsys.readouterr() == ("", "")


def test_run_batches_on_cluster_failed_token_does_not_stop_others(cluster_run, tmp_path):
    baseline_directory = cluster_run.output_directory / "sets" / "baseline"
    files = {
        suffix: (baseline_directory / f"deed_1{suffix}").read_bytes() for suffix in (".wav", ".gesture.json")
    }
    batch = prepare_learning_batch(["bad", "deed"], tmp_path / "set", Settings(start="neutral"))
    batch = replace(batch, create_token=partial(dict.__getitem__, {batch.tasks[1]: files}))
    with (
        open_learned_set(batch) as writer,
        pytest.raises(InputError, match=r"1 of the tokens failed.*bad_1: KeyError"),
    ):
        run_batches_on_cluster(cluster_run.client, [(batch, writer)])
    assert [stimulus.text for stimulus in read_set(tmp_path / "set")] == ["deed"]


def test_run_token_task_version_mismatch_raises():
    with pytest.raises(InputError, match="Install the same"):
        run_token_task(b"", b"", get_package_versions() | {"babblelab": "0"})


@pytest.mark.slow
def test_campaign_invalid_input_raises_before_learning(tmp_path):
    output_directory = tmp_path / "out"
    with pytest.raises(InputError, match=r"'doggy' needs A[AO], which no word of baseline has"):
        campaign(write_campaign_file(tmp_path, CAMPAIGN_TOML.replace("daddy", "doggy")), output_directory)
    with pytest.raises(InputError, match="missing does not exist"):
        campaign(
            write_campaign_file(tmp_path, f'{CAMPAIGN_TOML}[natural]\nwoman = "missing"\n'), output_directory
        )
    assert not output_directory.exists()
    with open_campaign_directory(output_directory), pytest.raises(InputError, match="Another run"):
        campaign(write_campaign_file(tmp_path), output_directory)
    (tmp_path / "responses.csv").write_text("responses of human listeners")
    with pytest.raises(InputError, match="is not from a campaign"):
        campaign(write_campaign_file(tmp_path), tmp_path)


@pytest.mark.slow
def test_campaign_dry_run_logs_each_word_once_and_rejects_abbreviation(tmp_path, caplog):
    path, text = (
        tmp_path / "campaign.toml",
        CAMPAIGN_TOML.replace('recogniser = "recogniser.safetensors"', ""),
    )
    path.write_text(text)
    with caplog.at_level(logging.INFO, "babblelab"):
        campaign(path, tmp_path / "out", dry_run=True)
    assert [message.split(":")[0] for message in caplog.messages] == ["bad", "deed", "daddy"]
    path.write_text(text.replace("daddy", "ba"))
    with pytest.raises(InputError, match="'ba' would be pronounced letter by letter"):
        campaign(path, tmp_path / "out", dry_run=True)
