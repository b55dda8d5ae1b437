"""The order of conditions, and listener IDs that occur in several tables."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.evaluation.reporting.labels import resolve_listener_ids, sort_levels
from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.samples import build_response_table, simulate_word_study


@pytest.mark.parametrize(
    "expected",
    [
        ["-10", "-5", "-2.5", "+0", "+5", "10", "quiet"],
        ["\u221210 dB", "\u22125 dB", "0 dB", "Clean"],
        ["SNR -10", "SNR -5", "SNR 5", "Quiet"],
        ["natural_snr-10", "natural_snr-5", "natural_snr+0", "natural_quiet", "tts_snr-5", "tts_quiet"],
        ["natural_snr-5", "natural_snr+5", "natural", "tts"],
        ["babble-6dB", "babble-3dB", "ssn_-6", "ssn_-3", "quiet"],
        ["noise-10", "noise-5", "noise+5"],
        ["minus10", "minus5", "0", "plus5"],
        ["-2,5", "-2,25", "1,5"],
        ["run-1", "run-2", "run-10"],
        ["v1-2", "v1-10", "v2"],
        ["adult", "clear", "plain"],
        ["pretest", "posttest"],
        ["before", "after"],
    ],
)
def test_sort_levels_shuffled_labels_sorts_by_value(expected):
    assert sort_levels(expected[::-1]) == expected
    assert sort_levels(np.random.default_rng(0).permutation(expected).tolist()) == expected


def build_tables(listeners, listener_kinds=("", "human")):
    return [
        build_response_table(*["bad>bad"] * len(listeners), listener=listeners, listener_kind=kind)
        for kind in listener_kinds
    ]


@pytest.mark.parametrize("listener", ["1", "P01", "participant_0001", "anna", "2026001", "exp1sub01", "S1A"])
def test_resolve_listener_ids_reusable_id_raises(listener):
    with pytest.raises(InputError, match=rf"\(old, new\): {listener}\. Pass --same-listeners"):
        resolve_listener_ids(build_tables([listener]), ["old", "new"], None)


@pytest.mark.parametrize(
    "tables",
    [
        build_tables(["LBNYXZAWHWKM"]),
        build_tables(["5f8d04b7c3e21a0009b6d7e4"]),
        build_tables(["A3KQ7ZP1XW9TLM"]),
        build_tables(["8317462"]),
        build_tables(["k3x9q1mz7p", "7hd2s8vb4n", "qwmzrtplk5"]),
        build_tables([""]),
        build_tables(["whisper-small"], ["whisper-small"] * 2),
        build_tables(["1"], ["human", "simulated"]),
    ],
)
def test_resolve_listener_ids_unambiguous_ids_keeps_tables(tables):
    pd.testing.assert_frame_equal(pd.concat(resolve_listener_ids(tables, "ab", None)), pd.concat(tables))


def test_resolve_listener_ids_different_case_raises():
    with pytest.raises(InputError, match="--different-listeners"):
        resolve_listener_ids([*build_tables(["p1"], [""]), *build_tables(["P1"], [""])], "ab", None)


def load_with_exclusion(listener):
    scoring = ScoringOptions(exclude_listeners=[listener])
    return load_report_responses(
        build_tables(["7"]), RecordingCatalogue([]), [], scoring, same_listeners=False
    )[0]


def test_load_responses_different_listeners_excludes_one_person():
    assert (load_with_exclusion("7 (2)")["exclusion"] != "").tolist() == [False, True]
    with pytest.raises(InputError, match=r"--exclude-listener '7 \(1\)'"):
        load_with_exclusion("7")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "expected_count", "expected_test"),
    [("--same-listeners", 8, "Paired t"), ("--different-listeners", 16, "Welch's t")],
)
def test_report_command_listener_option_selects_design(option, expected_count, expected_test, tmp_path):
    paths = [tmp_path / "pilot.csv", tmp_path / "main.csv"]
    for seed, path in enumerate(paths):
        simulate_word_study(seed=seed).to_csv(path, index=False)
    arguments = ["report", *map(str, paths), "--by", "table", "--out", str(tmp_path / "report")]
    assert option in CliRunner().invoke(main, arguments).output
    assert CliRunner().invoke(main, [*arguments, option], catch_exceptions=False).exit_code == 0
    assert pd.read_csv(tmp_path / "report/summary.csv")["listeners"].tolist() == [expected_count]
    assert read_report_table(tmp_path / "report", "tests-by-table")["test"][0] == expected_test
