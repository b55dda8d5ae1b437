"""`power`, against textbook formulas and simulated listeners."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import babblelab
from babblelab.app.cli import main
from babblelab.evaluation.planning import format_plan
from babblelab.stimuli.errors import InputError
from tests.evaluation.samples import simulate_word_study


def simulate_ratings(listener_count=40, effects=(0, 0.15), item_sd=0.0, *, is_paired=True):
    rng = np.random.default_rng(0)
    levels, listeners, items = np.indices((len(effects), listener_count, 20)).reshape(3, -1)
    latent = np.take(effects, levels) + rng.normal(0, 0.3, (len(effects), listener_count))[levels, listeners]
    latent += rng.normal(0, item_sd, (len(effects), 20))[levels, items] + rng.normal(0, 0.5, len(levels))
    return pd.DataFrame(
        {
            "task": "rating",
            "listener": listeners if is_paired else listeners + listener_count * levels,
            "item": items,
            "condition": np.take(list("abc"), levels),
            "response": np.clip(np.rint(3 + latent), 1, 5),
        }
    )


def compute_t_power(effect_size, count, df):
    return stats.nct.sf(stats.t.isf(0.025, df), df, effect_size * np.sqrt(count))


def test_power_same_listeners_matches_paired_t_test():
    table = simulate_ratings()
    means = table.pivot_table("response", "listener", "condition")
    (plan,) = babblelab.power(table, difference=0.2).itertuples()
    effect_size = 0.2 / (means["b"] - means["a"]).std()
    assert plan.same_listeners
    assert compute_t_power(effect_size, plan.listeners, plan.listeners - 1) == pytest.approx(0.81, abs=0.015)


def test_power_different_listeners_matches_independent_t_test():
    table = simulate_ratings(is_paired=False)
    variances = table.groupby(["condition", "listener"])["response"].mean().groupby("condition").var()
    (plan,) = babblelab.power(table, difference=0.2, listeners=30).itertuples()
    assert not plan.same_listeners
    assert plan.power == pytest.approx(compute_t_power(0.2 / variances.sum() ** 0.5, 30, 58), abs=0.01)


def test_power_precision_matches_interval_of_listener_means():
    table = simulate_word_study(listener_count=30)
    sd = (table["target"] == table["response"]).groupby(table["listener"]).mean().std()
    (plan,) = babblelab.power(table, precision=0.02).itertuples()
    assert plan.measure == "word_accuracy"
    assert plan.listeners == pytest.approx((1.96 * sd / 0.02) ** 2, rel=0.05)


def test_power_variable_items_need_more_items_instead_of_listeners():
    table = simulate_ratings(item_sd=0.4)
    plan = babblelab.power(table, difference=0.2)
    assert plan["listeners_new_items"].isna().all()
    assert "no number of listeners suffices" in format_plan(plan)
    assert babblelab.power(table, difference=0.2, items=200)["listeners_new_items"].item() < 100


def test_power_three_conditions_corrects_alpha_unless_one_pair_is_planned():
    table = simulate_ratings(effects=(0, 0.2, 0.4))
    all_pairs = babblelab.power(table, difference=0.2).set_index(["condition", "versus"])
    (planned,) = babblelab.power(table, difference=0.2, compare=["b", "a"]).itertuples()
    assert all_pairs["alpha"].tolist() == pytest.approx([0.05 / 3] * 3)
    assert planned.alpha == 0.05
    assert planned.listeners < all_pairs.loc[("b", "a"), "listeners"]


def test_power_identification_uses_each_listeners_boundary():
    rng = np.random.default_rng(0)
    listeners, steps, _ = np.indices((12, 7, 20)).reshape(3, -1)
    is_voiceless = 10 * steps + rng.logistic(0, 4, len(steps)) > 30 + np.linspace(-9, 9, 12)[listeners]
    columns = {"task": "identification", "listener": listeners, "vot": 10 * steps}
    table = pd.DataFrame(columns | {"response": np.where(is_voiceless, "p", "b")})
    (plan,) = babblelab.power(table, precision=2, x="vot").itertuples()
    assert (plan.measure, plan.pilot_estimate) == ("boundary", pytest.approx(30, abs=1))
    assert plan.listeners == pytest.approx((1.96 * 6.3 / 2) ** 2, rel=0.25)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (simulate_ratings(effects=[0]), {}, "has one condition"),
        (simulate_ratings(listener_count=2), {}, "at least 3 listeners"),
        (simulate_ratings().drop(columns="listener"), {}, "no `listener`"),
        (simulate_ratings().assign(listener_kind="whisper-small"), {}, "no included responses of people"),
        (simulate_ratings(), {"compare": ["a", "z"]}, "The conditions are: a, b"),
        (simulate_ratings(listener_count=3), {"measure": "wer"}, "no values of the measure 'wer'"),
        (simulate_ratings(), {"power": 80}, "0 < alpha < power < 1"),
        (simulate_ratings(), {"precision": 0}, "precision is 0"),
    ],
)
def test_power_unusable_pilot_or_option_names_the_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        babblelab.power(table, **options)


def test_power_command_prints_plan_and_never_replaces_responses(tmp_path):
    pilot_path, plan_path = tmp_path / "pilot.csv", tmp_path / "plan.csv"
    simulate_ratings().to_csv(pilot_path, index=False)
    for _ in range(2):
        result = CliRunner().invoke(main, ["power", str(pilot_path), "--out", str(plan_path)])
        assert f"For these items: {pd.read_csv(plan_path)['listeners'].item()} listeners" in result.output
    result = CliRunner().invoke(main, ["power", str(pilot_path), "--out", str(pilot_path)])
    assert "is not a result of `power`" in result.output
