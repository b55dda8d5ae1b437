"""Complete reports: their files, their LaTeX output, and the page in a browser."""

import csv
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from selenium.webdriver.common.by import By

from babblelab.app.cli import main
from babblelab.evaluation.reporting import report
from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set, write_manifest
from babblelab.stimuli.tables import write_table
from tests.app.harness.browsers import open_chromium
from tests.app.harness.processes import require_program
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.samples import WORDS, build_response_table, simulate_word_study

# Has characters that are special in spreadsheets, HTML, LaTeX and matplotlib.
MARKUP_LABEL = r"=1+1 <b>$\x{$ 50% a_b &#"


def write_tone_set(directory, words):
    """Write a stimulus set with a 0.5 s tone and a distinct loss for each of `words`."""
    tone = Audio(np.sin(np.arange(8000) / 5).astype(np.float32) / 2, 16000)
    for word in words:
        write_audio(directory / f"{word}.wav", tone)
    write_manifest(
        directory, [{"file": f"{word}.wav", "text": word, "loss": index} for index, word in enumerate(words)]
    )


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    """The directory of a report with every section, written by the command."""
    directory = tmp_path_factory.mktemp("report")
    write_tone_set(directory / "adult", WORDS)
    responses = pd.concat(
        [
            simulate_word_study(0.6, condition="adult"),
            simulate_word_study(0.8, seed=1, condition=MARKUP_LABEL),
        ],
        ignore_index=True,
    )
    responses = responses.assign(
        rt_ms=np.arange(len(responses)) * 10 + 470, duration_ms=500, half=responses.index % 2
    )
    responses.loc[responses["listener"] == "L7", ["response", "excluded"]] = ["blorf", "inattentive"]
    write_table(directory / "people.csv", responses)
    machine_responses = simulate_word_study(
        0.6, listener_count=1, seed=2, listener_kind="whisper-small", condition="adult"
    )
    write_table(directory / "machine.xlsx", machine_responses)
    arguments = [
        "report",
        directory / "people.csv",
        directory / "machine.xlsx",
        "--out",
        directory / "report",
    ]
    arguments += ["--set", directory / "adult", "--by", "Half", "--model", "--funnel", "Arrived=11"]
    result = CliRunner().invoke(main, [*map(str, arguments), "--title", MARKUP_LABEL], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return directory / "report"


@pytest.mark.slow
def test_report_summary_has_rates_within_intervals_for_each_group(report_directory):
    with (report_directory / "summary.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["condition"], row["task"], row["listener_kind"], row["n"]) for row in rows] == [
        (f"'{MARKUP_LABEL}", "dictation", "simulated", "91"),
        ("adult", "dictation", "simulated", "88"),
        ("adult", "dictation", "whisper-small", "13"),
    ]
    for row in rows:
        for name in ("word_accuracy", "phoneme_accuracy"):
            assert 0 < float(row[f"{name}_low"]) < float(row[name]) < float(row[f"{name}_high"]) < 1


@pytest.mark.slow
def test_report_with_exclusions_gives_counts_and_effect(report_directory):
    counts = read_report_table(report_directory, "exclusions").iloc[0]
    columns = ["read", "excluded_listeners_answers", "too_quick", "counted"]
    assert counts[columns].tolist() == [208, 26, 3, 179]
    rates = read_report_table(report_directory, "manual-exclusions").query("condition == 'adult'")
    assert rates[["manual_exclusions", "n"]].values.tolist() == [["applied", 88], ["not applied", 101]]
    assert rates["word_accuracy"].is_monotonic_decreasing


@pytest.mark.slow
def test_report_with_set_reads_losses_from_manifest(report_directory):
    correlations = read_report_table(report_directory, "loss-against-accuracy")
    assert correlations[["by", "n"]].values.tolist() == [["token", 13], ["word", 13]] * 2


@pytest.mark.slow
def test_report_markup_in_label_is_literal_in_svg(report_directory):
    texts = {
        path.name: "".join(ElementTree.parse(path).getroot().itertext())
        for path in report_directory.glob("figures/*")
    }
    assert MARKUP_LABEL in texts["rates.svg"]


@pytest.mark.slow
def test_report_markup_in_label_is_escaped_in_latex(report_directory):
    expected = r"=1+1 \textless{}b\textgreater{}\$\textbackslash{}x\{\$ 50\% a\_b \&\#"
    assert expected in (report_directory / "tables/rates.tex").read_text("utf-8")


@pytest.mark.slow
def test_report_latex_files_compile(report_directory, tmp_path):
    paths = [*report_directory.glob("tables/*.tex"), report_directory / "methods.tex"]
    body = "".join(rf"\input{{{path}}}\clearpage" for path in paths)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = [require_program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]


@pytest.mark.browser
def test_report_page_without_other_files_loads_in_browser(report_directory, tmp_path):
    shutil.copy(report_directory / "report.html", tmp_path)
    with open_chromium() as driver:
        driver.get((tmp_path / "report.html").as_uri())
        assert driver.find_element(By.TAG_NAME, "h1").text == MARKUP_LABEL
        assert [heading.text for heading in driver.find_elements(By.TAG_NAME, "h2")] == [
            "Main rates",
            "By Half",
            "Tests",
            "Logistic mixed model",
            "Words",
            "Confusions",
            "Upper bound on chance",
            "Listeners",
            "Reaction times",
            "Machine against simulated listeners",
            "Loss against accuracy",
            "Funnel and exclusions",
            "Spelling corrections",
            "Methods",
            "Stimuli",
        ]
        assert driver.execute_script("return [...document.images].every(image => image.naturalWidth > 0)")
        players = driver.find_elements(By.TAG_NAME, "audio")
        assert len(players) == 13
        driver.find_element(By.TAG_NAME, "h1").click()  # playback needs a user gesture
        play_script = "return arguments[0].play().then(() => arguments[0].duration)"
        assert driver.execute_script(play_script, players[0]) == 0.5
        assert driver.execute_script("return performance.getEntriesByType('resource')") == []
        assert driver.get_log("browser") == []  # a failed request would be logged


@pytest.mark.slow
def test_report_three_responses_states_omitted_analyses(tmp_path):
    table = build_response_table("bad>Bad.", "bead>B", "god>", listener_kind="whisper-small", loss=[1, 2, 3])
    html = report(table, tmp_path, model=True, figure_format="pdf").read_text("utf-8")
    assert "3 responses from whisper-small" in html
    assert "No correlation is given: fewer than 5 tokens" in html
    assert "no model, because there are fewer than 5 words" in html
    assert (tmp_path / "figures/rates.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.parametrize("convert_set", [str, Path, read_set])
def test_report_single_values_are_accepted_for_sequences(convert_set, tmp_path):
    write_tone_set(tmp_path / "adult", ["bad"])
    write_table(tmp_path / "responses.csv", build_response_table("bad>bed", stimulus="bad.wav", speaker="f1"))
    page = report(
        str(tmp_path / "responses.csv"),
        str(tmp_path / "out"),
        sets=convert_set(tmp_path / "adult"),
        by="speaker",
        funnel={"Arrived": 3},
    )
    assert page.read_text("utf-8").count("<audio") == 1
    assert read_report_table(page.parent, "rates-by-speaker")["speaker"].tolist() == ["f1"]
    assert read_report_table(page.parent, "funnel").values.tolist() == [["Arrived", 3]]


@pytest.mark.slow
def test_report_rerun_replaces_only_report_files(tmp_path):
    report(build_response_table("bad>bad", condition="first"), tmp_path)
    (tmp_path / "figures/unrelated.svg").write_text("unrelated")
    page = report(build_response_table("bad>bad", trial_kind="practice"), tmp_path)
    assert "every response is excluded" in page.read_text("utf-8")
    assert [path.name for path in tmp_path.glob("figures/*")] == ["unrelated.svg"]


def test_report_invalid_arguments_writes_nothing(tmp_path):
    path = tmp_path / "summary.csv"
    write_table(path, build_response_table("bad>bad"))
    with pytest.raises(InputError, match="not from an earlier report"):
        report(path, tmp_path)
    with pytest.raises(InputError, match="named twice"):
        report([path, path], tmp_path / "out")
    with pytest.raises(InputError, match="no column 'snr'"):
        report(path, tmp_path / "out", by=["snr"])
    assert list(tmp_path.iterdir()) == [path]
