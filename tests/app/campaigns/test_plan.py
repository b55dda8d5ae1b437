"""Reading campaign files, and applying the options of a run."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.app.campaigns.plan import plan_campaign
from babblelab.stimuli.errors import InputError

CAMPAIGN_TOML = """\
name = "Ages"
words = ["bad", "Deed"]
first_seed = 5
[defaults]
trials = 2000
objectives = ["closure"]
[conditions.adult]
[conditions.child]
speaker = "child-3y"
trials = 400
[speak.cvcv]
from = "child"
words = ["daddy"]
[natural]
woman = "recordings/woman"
"""
TOML_VALUES = [
    "1", "-1", "1.5", "nan", "true", '""', '"a"', '"~nobody/a"', "[]", "[1]", '[["a"]]', "{}", "{a = 1}",
    "2024-01-01",
]  # fmt: skip


def read_plan(directory, text=CAMPAIGN_TOML, **options):
    (directory / "campaign.toml").write_text(text, encoding="utf-8")
    return plan_campaign(directory / "campaign.toml", **options)


def test_plan_campaign_condition_values_override_defaults(tmp_path):
    plan = read_plan(tmp_path)
    assert (plan.seed_count, plan.recognition_tasks, plan.model) == (20, ["dictation"], "small")
    assert [
        (settings.condition, settings.seed, settings.speaker, settings.trials, settings.objectives)
        for settings in plan.conditions.values()
    ] == [("adult", 5, "adult", 2000, ("closure",)), ("child", 5, "child-3y", 400, ("closure",))]


def test_plan_campaign_sentences_and_voice_settings_are_accepted(tmp_path):
    text = CAMPAIGN_TOML.replace('"Deed"', '"Well, is it?"').replace(
        "trials = 400", 'rate = 0.8\npitch-hz = 300\nvoice_quality = "breathy"\nprosody = "rules"'
    )
    plan = read_plan(tmp_path, text, words="well is it")
    assert plan.words == ["Well, is it?"]
    assert plan.conditions["child"].voice_controls == {
        "rate": 0.8,
        "pitch_hz": 300,
        "voice_quality": "breathy",
    }


@pytest.mark.parametrize("value", ['"flat"', "1", "[]"])
def test_plan_campaign_unknown_prosody_names_key(tmp_path, value):
    with pytest.raises(InputError, match=r"conditions\.child\.prosody.*Choose from rules"):
        read_plan(tmp_path, CAMPAIGN_TOML.replace("trials = 400", f"prosody = {value}"))


def test_plan_campaign_objectives_as_text_are_parsed(tmp_path):
    plan = read_plan(tmp_path, CAMPAIGN_TOML.replace('["closure"]', '"none"'))
    assert plan.conditions["adult"].objectives == ()


def test_plan_campaign_resolves_relative_paths_but_not_names(tmp_path):
    (tmp_path / "words.txt").write_text("zog Z AA1 G\n")
    (tmp_path / "child-3y").mkdir()
    custom_table = '[conditions.custom]\nspeaker = "custom.speaker"\nfeedback = "mfcc"\ntemplates = "woman"\n'
    plan = read_plan(tmp_path, f'words_file = "words.txt"\n{CAMPAIGN_TOML}{custom_table}')
    assert str(plan.conditions["custom"].speaker) == str(tmp_path / "custom.speaker")
    assert str(plan.conditions["custom"].templates) == str(tmp_path / "woman")
    assert plan.conditions["child"].speaker == "child-3y"
    assert plan.words[-1] == ("zog", ("Z", "AA1", "G"))
    assert plan.natural_sets == {"woman": tmp_path / "recordings" / "woman"}


def test_plan_campaign_scale_seeds_and_engine_override_file(tmp_path):
    plan = read_plan(tmp_path, scale=0.05, seeds=3, engine="vtl")
    assert [(settings.trials, settings.engine) for settings in plan.conditions.values()] == [
        (100, "vtl"),
        (20, "vtl"),
    ]
    assert plan.seed_count == 3
    assert read_plan(tmp_path, scale=1e-9).conditions["adult"].trials == 1
    annealing_toml = CAMPAIGN_TOML.replace("trials = 2000", 'optimiser = "anneal"')
    assert read_plan(tmp_path, annealing_toml, scale=0.1).conditions["adult"].trials == 2200


@pytest.mark.parametrize(
    ("only", "expected_conditions", "expected_spoken_sets"),
    [
        (["adult"], ["adult"], []),
        ("adult", ["adult"], []),
        (["cvcv"], ["child"], ["cvcv"]),
        ("adult, child", ["adult", "child"], []),
    ],
)
def test_plan_campaign_only_selects_sets_and_their_sources(
    tmp_path, only, expected_conditions, expected_spoken_sets
):
    plan = read_plan(tmp_path, only=only)
    assert (list(plan.conditions), list(plan.spoken_sets)) == (expected_conditions, expected_spoken_sets)


@pytest.mark.parametrize(
    ("words", "expected_words", "expected_spoken_sets"),
    [
        ([" deed"], ["Deed"], []),
        (["deed"], ["Deed"], []),
        ("bad, daddy,", ["bad"], ["cvcv"]),
        ("", ["bad", "Deed"], ["cvcv"]),
    ],
)
def test_plan_campaign_words_filters_all_sets(tmp_path, words, expected_words, expected_spoken_sets):
    plan = read_plan(tmp_path, words=words)
    assert (plan.words, list(plan.spoken_sets)) == (expected_words, expected_spoken_sets)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"only": ["adlt"]}, "`adult`"),
        ({"words": ["bd"]}, "`bad`"),
        ({"scale": 0}, "scale"),
        ({"scale": 1e308}, "scale"),
        ({"seeds": 200_001}, "requests 1,000,005 tokens"),
    ],
)
def test_plan_campaign_invalid_option_raises(tmp_path, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_plan(tmp_path, **options)


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("first_seed", "frist_seed", "`frist_seed` is not a known key. Did you mean `first_seed`"),
        ("trials = 2000", "trails = 2000", "`defaults.trails` is not a known key. Did you mean `trials`"),
        ("trials = 400", "seed = 1", "`conditions.child.seed` is not a known key. Set `first_seed`"),
        ("trials = 400", "seeds = 1", "`conditions.child.seeds` is not a known key. Put it at the top"),
        (
            "trials = 400",
            'trials = "many"',
            "`conditions.child.trials` is 'many', but must be a whole number",
        ),
        ("trials = 2000", "trials = true", "`defaults.trials` cannot be true or false"),
        ("trials = 400", 'engine = "quick"', "[conditions.child]: There is no engine 'quick'"),
        ('from = "child"', 'from = "chld"', "`speak.cvcv.from` is 'chld', which is not a condition"),
        ('from = "child"', 'from = "child"\nseeds = 2', "`speak.cvcv.seeds` is not a known key"),
        ("conditions.adult", 'conditions."../adult"', "`../adult` is not a valid set name"),
        ("woman =", "Adult =", "`adult` names two sets"),
        ('["bad", "Deed"]', '"bad, deed"', "`words` is 'bad, deed', but must be a list"),
        ('["bad", "Deed"]', "[]", "there are no words"),
        ('"Ages"', "Ages", "line 1"),
        ("recordings/woman", "a\\u0000", "is not a path"),
    ],
)
def test_plan_campaign_invalid_file_names_error(tmp_path, old_text, new_text, expected_message):
    with pytest.raises(InputError, match=re.escape(expected_message)):
        read_plan(tmp_path, CAMPAIGN_TOML.replace(old_text, new_text))


def test_plan_campaign_any_value_is_accepted_or_raises_input_error(tmp_path):
    lines = CAMPAIGN_TOML.splitlines()
    assignment_indices = [index for index, line in enumerate(lines) if "=" in line]

    @given(st.sampled_from(assignment_indices), st.sampled_from(TOML_VALUES))
    def check_replacement(line_index, value):
        key = lines[line_index].split()[0]
        try:
            read_plan(
                tmp_path, "\n".join([*lines[:line_index], f"{key} = {value}", *lines[line_index + 1 :]])
            )
        except InputError as error:
            assert "campaign.toml" in str(error)

    check_replacement()
