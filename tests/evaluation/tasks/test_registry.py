"""The registry of task analyses, exercised with a task that only these tests define."""

import pandas as pd
import pytest

from babblelab.evaluation.blocks import ReportSection
from babblelab.evaluation.reporting import report
from babblelab.evaluation.tasks import TASK_ANALYSES, Measure, get_recognition_analysis, get_task_label
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.samples import build_response_table


class DetectionAnalysis:
    """Yes/no detection: one measure, two alternatives and one section of its own."""

    label = "yes/no detection"
    measures = (Measure("proportion_correct", "Correct", is_primary=True),)

    def list_alternatives(self, responses):
        return pd.Series("yes|no", responses.index)

    def compute_measures(self, scores):
        return pd.DataFrame({"proportion_correct": scores["word_correct"]})

    def build_sections(self, responses):
        yes_rate = (responses["response_words"] == "yes").mean()
        return [ReportSection("Response bias", [f"{yes_rate:.0%} of the responses were yes."])]


@pytest.fixture
def detection_table(monkeypatch):
    """Responses of five listeners to the registered task, with only signal trials in one condition."""
    monkeypatch.setitem(TASK_ANALYSES, "detection", DetectionAnalysis())
    return build_response_table(
        *["yes>yes", "no>no", "no>yes", "yes>yes"] * 5,
        task="detection",
        condition=["mixed", "mixed", "mixed", "signal"] * 5,
        listener=[f"L{index // 4}" for index in range(20)],
    )


def test_report_registered_task_uses_its_measures_alternatives_and_sections(detection_table, tmp_path):
    html = report(detection_table, tmp_path, model=True).read_text("utf-8")
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary["proportion_correct"].tolist() == pytest.approx([2 / 3, 1])
    # A single target cannot be permuted, so the second chance level comes from the two alternatives.
    assert summary["proportion_correct_floor"].tolist() == pytest.approx([4 / 9, 1 / 2])
    assert read_report_table(tmp_path, "tests-by-condition")["measure"].tolist() == ["Correct"]
    assert "People, yes/no detection" in html
    assert "75% of the responses were yes." in html
    assert "phoneme" not in html.lower()


@pytest.mark.slow
def test_report_registered_task_beside_dictation_is_omitted_from_word_sections(detection_table, tmp_path):
    report([detection_table, build_response_table("bad>bad", "bed>bid", "yes>yes")], tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary["task"].tolist() == ["dictation", "detection", "detection"]
    assert summary["phoneme_accuracy"].notna().tolist() == [True, False, False]
    assert summary["proportion_correct"].notna().tolist() == [False, True, True]
    assert set(read_report_table(tmp_path, "phone-confusions")["task"]) == {"dictation"}


def test_get_task_analysis_unregistered_task_returns_dictation_under_own_label():
    assert get_recognition_analysis("naming") is TASK_ANALYSES["dictation"]
    assert get_task_label("naming") == "naming"
