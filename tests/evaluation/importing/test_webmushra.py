"""Reading files in the layouts that webMUSHRA's `service/write.php` writes."""

import pandas as pd
import pytest

from babblelab.evaluation.importing import ImportOptions, read_responses
from babblelab.evaluation.reporting import report
from babblelab.stimuli.errors import InputError

MUSHRA_HEADER = "trial_id,rating_stimulus,rating_score,rating_time,rating_comment"
PAIRS = """\
session_test_id,trial_id,choice_reference,choice_non_reference,choice_answer,choice_time,choice_comment
t,p1,reference,C1,correct,900,
t,p1,reference,C2,incorrect,900,
t,p2,reference,C1,undecided,900,
t,p2,reference,C2,unknown,900,
t,p1,reference,C2,correct,900,
"""


@pytest.fixture
def read_text(tmp_path):
    def read_results(text, **options):
        (tmp_path / "results.csv").write_text(text)
        return read_responses(tmp_path / "results.csv", ImportOptions(**options))

    return read_results


def format_session(fields, reference_rating=100):
    """Return one session's rows. It misses the reference in training, which must not exclude it."""
    return "".join(
        f"t,{fields}{page},{stimulus},{rating},5000,\n"
        for page, reference in (("Training_1", 10), ("speech", reference_rating), ("music", 100))
        for stimulus, rating in (("C1", 70), ("reference", reference), ("anchor35", 20), ("anchor70", 40))
    )


@pytest.mark.slow
def test_report_mushra_file_screens_sessions_without_options(tmp_path):
    sessions = [
        format_session(f"a@example.org,student,u{index},", 100 if index else 50) for index in range(4)
    ]
    header = f"session_test_id,email,role,session_uuid,{MUSHRA_HEADER}\n"
    (tmp_path / "mushra.csv").write_text(header + "".join(sessions))
    page = report(tmp_path / "mushra.csv", tmp_path / "report", rename={"anchor70": "7 kHz"}).read_text()
    assert "excluded 1 of 4 listeners (u0)" in page and "7 kHz as the mid anchor" in page
    means = pd.read_csv(tmp_path / "report" / "estimates.csv").query("measure == 'mushra'")
    assert sorted(means["estimate"]) == [20, 40, 70, 100] and set(means["n"]) == {6}


@pytest.mark.parametrize(
    ("names", "answers", "expected_listeners"),
    [
        ("", ["", "", ""], ["S1", "S2", "S3"]),
        ("age,", ["30,", "30,", "41,"], ["S1", "S2", "S3"]),
        ("email,", ["a@example.org,", "b@example.org,", "a@example.org,"], ["S1", "S2", "S1"]),
    ],
)
def test_read_responses_without_uuid_separates_sessions(read_text, names, answers, expected_listeners):
    table = read_text(f"session_test_id,{names}{MUSHRA_HEADER}\n" + "".join(map(format_session, answers)))
    assert table["listener"].tolist() == [listener for listener in expected_listeners for _ in range(12)]


def test_read_responses_options_override_listener_and_training(read_text):
    text = f"session_test_id,code,{MUSHRA_HEADER}\n{format_session('P7,')}"
    table = read_text(text, columns="listener=code", values="trial_kind=test")
    assert set(zip(table["listener"], table["trial_kind"], strict=True)) == {("P7", "test")}


def test_read_responses_paired_comparison_gives_abx_or_preference(read_text):
    assert read_text(PAIRS)[["listener", "task", "condition", "correct"]].to_numpy().tolist() == [
        ["S1", "abx", "C1", "1"],
        ["S1", "abx", "C2", "0"],
        ["S2", "abx", "C2", "1"],
    ]
    table = read_text(PAIRS, values="task=preference")
    assert table["response"].tolist() == ["reference", "C2", "", "reference"]
    assert table["condition_b"].tolist() == ["C1", "C2", "C1", "C2"]
    with pytest.raises(InputError, match="row 3: choice_answer 'maybe'"):
        read_text(PAIRS.replace("incorrect", "maybe"))


@pytest.mark.parametrize(
    ("text", "expected_ratings"),
    [
        ('stimuli_rating,stimuli,rating_time\nt,p," 4 ",C1,900\nt,p,"  ",C2,900', [("C1", "4")]),
        ("stimuli_rating1,stimuli_rating2,stimuli,rating_time\nt,p,4,2,C1,900", [("C1", "4"), ("C1", "2")]),
        (
            "rating_reference,rating_non_reference,rating_reference_score,rating_non_reference_score,"
            "rating_time,choice_comment\nt,p,reference,C1,5,3.4,900,",
            [("reference", "5"), ("C1", "3.4")],
        ),
    ],
)
def test_read_responses_likert_and_bs1116_give_ratings(read_text, text, expected_ratings):
    table = read_text(f"session_test_id,trial_id,{text}\n")
    assert list(zip(table["condition"], table["response"], strict=True)) == expected_ratings
    assert set(table["task"]) == {"rating"} and table.index.is_unique


def test_read_responses_spatial_file_is_rejected(read_text):
    with pytest.raises(InputError, match="result files that can be read"):
        read_text("session_test_id,trial_id,name,stimulus,position_x\nt,p,n,C1,0\n")
