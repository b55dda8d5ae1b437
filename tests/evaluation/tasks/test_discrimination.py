"""Reports on identification, ABX, AX and oddity."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

from babblelab.app.cli import main
from babblelab.evaluation.blocks import FigureBlock, TableBlock
from babblelab.evaluation.planning import power
from babblelab.evaluation.reporting import report
from babblelab.evaluation.reporting.estimates import run_estimation_analyses
from babblelab.evaluation.reporting.figures import render_figure
from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import read_report_table


class Analysis:
    """The estimates and blocks of some tables, without drawing or writing a report."""

    def __init__(self, *tables, x=None, by=()):
        responses, _ = load_report_responses(
            tables, RecordingCatalogue([]), by, ScoringOptions(), same_listeners=True, x=x
        )
        results = run_estimation_analyses(responses, by, x or "")
        self.table = results.build_table()
        self.estimates = dict(zip(self.table["measure"], self.table["estimate"], strict=True))
        blocks = [block for section in results.sections for block in section.blocks]
        self.tables = {block.name: block.data for block in blocks if isinstance(block, TableBlock)}
        self.figures = [block for block in blocks if isinstance(block, FigureBlock)]
        self.text = " ".join(block for block in blocks if isinstance(block, str))


def build_identification_table(labels=("ba", "pa"), boundary=4.0, slope=1.2, listener_count=4, **columns):
    """Return responses whose proportions are within 0.005 of a logistic function of `step`."""
    listeners, steps, ranks = np.indices((listener_count, 7, 100)).reshape(3, -1)
    is_upper = (ranks + 0.5) / 100 < expit(slope * (steps + 1 - boundary))
    cells = {"listener": listeners, "step": steps + 1, "response": np.array(labels)[is_upper.astype(int)]}
    return pd.DataFrame(cells | {"task": "identification", "stimulus": steps} | columns)


def build_trial_table(task, *trials, **columns):
    """Return one row for each "TARGET>RESPONSE"."""
    return pd.DataFrame([trial.split(">") for trial in trials], columns=["target", "response"]).assign(
        task=task, **columns
    )


def run_report(path, output_directory, *options):
    result = CliRunner().invoke(main, ["report", str(path), "--out", str(output_directory), *options])
    assert result.exit_code == 0, result.output
    return pd.read_csv(output_directory / "estimates.csv")


@pytest.mark.slow
def test_report_continuum_vot_reproduces_pooled_boundaries(shared_data, tmp_path):
    options = "--value", "task=identification", "--column", "condition=b_mean", "--x", "vot"
    estimates = run_report(shared_data / "continuum_vot" / "trials.csv.gz", tmp_path, *options)
    boundaries = estimates[estimates["measure"] == "boundary"]
    assert boundaries["condition"].tolist() == [-10, 0, 10, 20, 30]
    assert boundaries["estimate"].tolist() == pytest.approx([18.39, 22.68, 28.53, 32.39, 36.26], abs=0.005)
    assert (
        boundaries["listeners"].sum() == len(read_report_table(tmp_path, "identification-listeners")) == 138
    )


@pytest.mark.slow
def test_report_abx_phase_reproduces_significant_listeners(shared_data, tmp_path):
    options = "--value", "task=abx", "--column", "condition=treatment"
    run_report(shared_data / "abx_phase" / "trials.csv", tmp_path, *options)
    counts = read_report_table(tmp_path, "abx-significance").set_index("condition")["significant_01"]
    assert counts.to_dict() == {
        "square_a": 9,
        "square_b": 9,
        "pnoise": 1,
        "castanets": 1,
        "hotelcalifornia": 0,
    }


@pytest.mark.parametrize("labels", [("ba", "pa"), ("sh", "s"), ("s", "S"), ("1", "0"), ("ma", "NA")])
def test_identification_any_labels_models_the_one_at_high_values(labels):
    analysis = Analysis(build_identification_table(labels), x="step")
    assert analysis.estimates == pytest.approx({"boundary": 4, "slope": 1.2}, abs=0.02)
    assert analysis.tables["identification-boundaries"]["upper_label"].tolist() == [labels[1]]


def test_identification_mixed_case_stray_and_missing_responses_keeps_boundary():
    table = build_identification_table()
    table.loc[::2, "response"] = table["response"].str.upper()
    table.loc[[50, 750], "response"] = "timeout", ""
    analysis = Analysis(table, x="step")
    assert analysis.estimates == pytest.approx({"boundary": 4, "slope": 1.2}, abs=0.02)
    assert "1 trial had no response" in analysis.text


def test_identification_reversed_level_of_by_has_negative_slope():
    tables = (
        build_identification_table(group="a"),
        build_identification_table(slope=-1.2, listener_count=1, group="b"),
    )
    slopes = (
        Analysis(*tables, x="step", by=["group"])
        .tables["identification-by-group"]
        .query("measure == 'slope'")
    )
    assert slopes["estimate"].tolist() == pytest.approx([1.2, -1.2], abs=0.02)


def test_identification_conditions_with_own_labels_have_own_boundaries():
    tables = [
        build_identification_table(labels, boundary, condition=labels[0])
        for labels, boundary in ((("b", "p"), 3), (("t", "d"), 5))
    ]
    assert Analysis(*tables, x="step").table["estimate"].tolist() == pytest.approx([3, 1.2, 5, 1.2], abs=0.03)


def test_identification_condition_per_step_is_pooled():
    table = build_identification_table()
    estimates = Analysis(table.assign(condition=table["step"]), x="step").table
    assert estimates["condition"].tolist() == ["all", "all"]
    assert estimates["estimate"][0] == pytest.approx(4, abs=0.01)


def test_identification_three_labels_gives_response_curves_and_two_boundaries():
    upper_half = build_identification_table(("p", "ph"))
    table = pd.concat(
        [build_identification_table(("b", "p")), upper_half.assign(step=upper_half["step"] + 7)]
    )
    analysis = Analysis(table, x="step")
    assert list(analysis.estimates) == ["boundary:b|p", "slope:b|p", "boundary:p|ph", "slope:p|ph"]
    assert [analysis.estimates[f"boundary:{pair}"] for pair in ("b|p", "p|ph")] == pytest.approx(
        [4, 11], abs=0.05
    )
    assert analysis.figures[0].name == "identification-labels-all"


def test_identification_without_x_gives_proportions_and_hint():
    analysis = Analysis(build_identification_table())
    assert analysis.estimates == pytest.approx({"proportion:ba": 0.5, "proportion:pa": 0.5})
    assert len(analysis.tables["identification-proportions"]) == 14
    assert "--x" in analysis.text


@pytest.mark.slow
def test_identification_with_word_targets_is_scored_as_dictation(tmp_path):
    table = build_trial_table("identification", "bad>bad", "bed>bid")
    assert score(table)["word_correct"].tolist() == [1, 0]
    report(table, tmp_path)
    assert pd.read_csv(tmp_path / "summary.csv")["word_accuracy"].tolist() == [0.5]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        *(("abx", options) for options in ("A B a b", "1 2 1.0 2.0", "0 1 0 1", "First Second A B")),
        ("ax", "Different Same DIFFERENT same"),
    ],
)
def test_discrimination_any_spelling_gives_same_rates(task, options):
    signal, noise, yes, no = options.split()
    trials = [f"{signal}>{yes}"] * 9 + [f"{signal}>{no}"] + [f"{noise}>{yes}"] * 3 + [f"{noise}>{no}"] * 7
    analysis = Analysis(build_trial_table(task, *trials, f"{noise}>"))
    row = analysis.tables[f"{task}-conditions"].iloc[0]
    assert row[["hit_rate", "false_alarm_rate", "n"]].tolist() == pytest.approx([0.9, 0.3, 20])
    assert analysis.estimates["proportion_correct"] == pytest.approx(0.8)
    assert analysis.estimates["bias"] == pytest.approx(-0.3786, abs=1e-4)


@pytest.mark.parametrize(("task", "correct_count"), [("abx", 7877), ("ax", 7330), ("oddity", 6048)])
def test_discrimination_with_only_correct_column_inverts_default_model(task, correct_count):
    table = pd.DataFrame({"task": task, "Correct": np.arange(10_000) < correct_count})
    estimates = Analysis(table).estimates
    assert estimates["d_prime"] == pytest.approx(2, abs=0.001)
    assert "bias" not in estimates


@pytest.mark.parametrize(
    ("trials", "undetermined"),
    [
        (["1>1", "2>2", "2>1"] * 3, ["d_prime_differencing"]),
        (["same>same"] * 5, ["d_prime", "d_prime_differencing"]),
    ],
)
def test_ax_with_numbered_options_or_one_target_omits_undetermined_measures(trials, undetermined):
    analysis = Analysis(build_trial_table("ax", *trials))
    assert [name for name, value in analysis.estimates.items() if np.isnan(value)] == undetermined
    assert "bias" not in analysis.estimates and "same and different" in analysis.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,target,response\nabx,A,A\nabx,B,C", "row 3: response 'C' is not one of the options A, B"),
        ("task,target,response\noddity,1,1\noddity,4,1", "row 3: target '4'"),
        ("task,target,response\nax,same,same\nax,,same", "row 3: target '' is missing"),
        ("task,target,response\nabx,lo,hi\nabx,hi,mid", "row 3: response 'mid' is not the target"),
        ("task,response\nabx,A", "no column 'target'"),
        ("task,correct\nabx,1\nabx,2", "row 3: correct '2' is not 1 or 0"),
        ("task,response,choices\nidentification,b,b|p\nidentification,d,b|p", "row 3: response 'd'"),
    ],
)
def test_report_invalid_row_names_file_and_row(tmp_path, text, message):
    (path := tmp_path / "trials.csv").write_text(text)
    with pytest.raises(InputError, match=f"trials.csv.*{message}"):
        Analysis(path)


@pytest.mark.parametrize(("task", "expected"), [("abx", 0.68), ("ax", 0.68), ("oddity", 0.5733)])
def test_haskins_prediction_uses_own_labels_or_else_pooled_ones(task, expected):
    labels = pd.DataFrame({"listener": list("aaaaaaaaaabb"), "step": [1] * 5 + [3] * 5 + [1, 3]})
    labels = labels.assign(task="identification", response=list("bbbbpbppppbb"))
    trials = pd.DataFrame(
        {"task": task, "correct": 1, "listener": ["a", "c"], "condition": ["own", "pooled"]}
    )
    points = Analysis(labels, trials.assign(pair_low=1, pair_high=3), x="step").tables[f"{task}-continuum"]
    guess_rate = 1 / 3 if task == "oddity" else 1 / 2
    assert points["predicted"].tolist() == pytest.approx(
        [expected, guess_rate + (1 - guess_rate) / 4], abs=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "rows", [["1>b"], ["1>b", "2>b", "3>b"], ["1>b", "1>p"], ["1>b", "2>b", "3>p", "4>p"] * 2]
)
def test_tiny_tables_give_figures_and_no_invented_slope(rows):
    labels = build_trial_table("identification", *rows, listener="L1").rename(columns={"target": "step"})
    trials = [build_trial_table(task, "1>1", pair_low=1, pair_high=2) for task in ("abx", "ax", "oddity")]
    analysis = Analysis(labels, *trials, x="step")
    assert np.isnan(analysis.estimates["slope"])
    assert analysis.estimates["boundary"] == pytest.approx(2.5 if len(rows) == 8 else np.nan, nan_ok=True)
    for figure in analysis.figures[: 3 if len(rows) == 1 else 1]:
        render_figure(figure.draw, ["svg"])


def test_identification_level_with_only_stray_labels_has_no_estimates():
    stray_rows = pd.DataFrame({"task": "identification", "step": [1], "response": "timeout", "group": "b"})
    analysis = Analysis(build_identification_table(group="a"), stray_rows, x="step", by=["group"])
    assert set(analysis.tables["identification-by-group"]["level"]) == {"a"}


@pytest.mark.parametrize("task", ["identification", "abx"])
def test_report_without_any_response_says_so(task):
    table = pd.DataFrame({"task": task, "target": "A", "response": ["", ""], "step": [1, 2]})
    assert "2 trials had no response" in Analysis(table, x="step").text


def test_power_plans_for_boundary_and_proportion_correct():
    labels = [
        build_identification_table(boundary=3 + rank / 2, listener_count=1, listener=f"L{rank}")
        for rank in range(4)
    ]
    trials = pd.DataFrame({"task": "abx", "listener": np.arange(40) % 5, "correct": np.arange(40) < 33})
    assert power(pd.concat(labels, ignore_index=True), x="step", precision=0.2)[
        "pilot_estimate"
    ].tolist() == pytest.approx([3.75], abs=0.02)
    assert power(trials)["difference"].tolist() == pytest.approx([33 / 40 - 0.5])
