"""Selection of one response and one target per trial, in each platform's layouts."""

# ruff: noqa: E501

import csv
import io
import logging
import random
import re
import shlex

import pandas as pd
import pytest

from babblelab.evaluation.importing import ImportOptions, read_responses
from babblelab.evaluation.reporting import report
from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.stimuli.errors import InputError

TB1_HEADER = "Participant Private ID,Trial Number,Zone Type,Response,ANSWER"
TB2_HEADER = "Participant Private ID,Trial Number,Display,Response Type,Component Name,Object Name,Response,Spreadsheet: word"
TB2_TWO_TEXT_BOXES = f"""{TB2_HEADER}
7,1,main,response,Text Entry,first,moon,moon
7,1,main,response,Text Entry,second,noon,moon
7,2,main,timedOut,Time Limit,Screen,,fish
"""
WORDS = ("moon", "fish", "goat", "lamp", "seed", "rope")
PCIBEX_NAMES = (
    *(
        "Results reception time",
        "MD5 hash of participant's IP address",
        "Controller name",
        "Order number of item",
    ),
    *(
        "Inner element number",
        "Label",
        "Latin Square Group",
        "PennElementType",
        "PennElementName",
        "Parameter",
    ),
    *("Value", "EventTime", "Comments"),
)


def list_pairs(responses, *columns):
    return [tuple(row) for row in responses[["target", "response", *columns]].values]


def format_csv(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def build_screens(*screens):
    return [
        {"trial_type": plugin, "trial_index": index, "time_elapsed": 900 * index} | fields
        for index, (plugin, fields) in enumerate(screens)
    ]


def play_audio(stem, **fields):
    return "audio-keyboard-response", {"stimulus": f"audio/{stem}.wav", "response": None} | fields


def type_text(text, **fields):
    return "survey-text", {"response": {"Q0": text}} | fields


def build_pcibex_results(*trials, received_at=100):
    """Each trial is a label, a word, and the element type, name, parameter and value of each event."""
    lines = [
        "#",
        "# USER AGENT: Mozilla/5.0 (X11; Linux; x86_64; rv:88.0) (KHTML, like Gecko)",
        "# Columns below this comment are as follows:",
    ]
    lines += [f"# {number}. {name}." for number, name in enumerate(PCIBEX_NAMES, 1)]
    lines += [
        f"{received_at},ab12,PennController,0,0,consent,NULL,TextInput,age,Final,31,5,NULL",
        "# 13. word.",
        "# 14. Comments.",
    ]
    for item, (label, word, *events) in enumerate(trials, 1):
        for event in (f"PennController,{item},_Trial_,Start", *events, f"PennController,{item},_Trial_,End"):
            lines.append(f"{received_at},ab12,PennController,{item},0,{label},NULL,{event},5,{word},NULL")
    return "\n".join(lines) + "\n"


def build_qualtrics_export(names, *rows, texts=None, has_import_ids=True):
    """Each row holds the cells of `Status`, `Finished` and `names`. Names that start with Q or heard are questions."""
    names = ["StartDate", "ResponseId", "Status", "Finished", *names]
    import_ids = [
        f"QID{index}_TEXT" if name.startswith(("Q", "heard")) else name for index, name in enumerate(names)
    ]
    headers = [names, ["Start Date", "Response ID", "Response Type", "Finished", *(texts or names[4:])]]
    headers += [[f'{{"ImportId":"{name}"}}' for name in import_ids]] * has_import_ids
    return format_csv([*headers, *(["2026-03-01", f"R_{index}", *row] for index, row in enumerate(rows))])


# Gorilla


@pytest.mark.slow
@pytest.mark.parametrize(
    ("zone_type", "value"),
    [
        ("response_rating_scale_likert", "4"),
        ("response_slider_endValue", "73"),
        ("response_button_text", "Continue"),
        ("response_button_text", "very sure"),
        ("response_text_entry", "moon"),
        ("response_keyboard_single", "space"),
    ],
)
def test_gorilla_second_input_is_not_scored(importer, zone_type, value):
    text = f"{TB1_HEADER}\n7,1,response_text_entry,moon,moon\n7,1,{zone_type},{value},moon\n7,2,response_text_entry,dish,fish\n"
    assert list_pairs(importer(text), "task") == [
        ("moon", "moon", "dictation"),
        ("fish", "dish", "dictation"),
    ]


def test_gorilla_rating_with_own_trial_number_is_not_a_timeout(importer):
    text = f"{TB1_HEADER}\n7,1,response_text_entry,moon,moon\n7,2,response_slider_endValue,30,moon\n"
    assert list_pairs(importer(text)) == [("moon", "moon")]


def test_gorilla_two_text_boxes_raises_with_working_options(importer):
    with pytest.raises(InputError, match="row 2: the trial has several responses") as error:
        importer(TB2_TWO_TEXT_BOXES)
    options = [shlex.split(option)[0] for option in re.findall(r"--only (.*)  \(", str(error.value))]
    assert [importer(TB2_TWO_TEXT_BOXES, only=option)["response"].tolist() for option in options] == [
        ["moon", ""],
        ["noon", ""],
    ]


@pytest.mark.parametrize(
    ("option", "expected"),
    [("Object Name=second", ["noon", ""]), ("word=fish", [""]), ("Trial Number=2", [""])],
)
def test_gorilla_only_option_keeps_timeouts(importer, option, expected):
    assert (
        importer(TB2_TWO_TEXT_BOXES + "7,2,main,response,Text Entry,first,,fish\n", only=option)[
            "response"
        ].tolist()
        == expected
    )


def test_gorilla_only_option_selects_rating(importer):
    text = f"{TB2_HEADER}\n7,1,main,response,Text Entry,heard,moon,moon\n7,1,main,response,Slider,effort,30,moon\n"
    assert list_pairs(importer(text, only="Object Name=effort")) == [("moon", "30")]


def test_gorilla_display_without_input_is_not_a_timeout(importer):
    text = f"{TB2_HEADER}\n7,1,exposure,timedOut,Time Limit,Screen,,goat\n7,1,main,response,Text Entry,a,moon,moon\n7,2,main,timedOut,Time Limit,Screen,,fish\n"
    assert list_pairs(importer(text)) == [("moon", "moon"), ("fish", "")]


@pytest.mark.parametrize(("name", "cells"), [("Attempt", "121"), ("Correct", "011")])
def test_gorilla_retry_keeps_first_attempt(importer, name, cells):
    rows = [
        "7,1,response_button_text,noon,moon",
        "7,1,response_button_text,moon,moon",
        "7,2,response_button_text,fish,fish",
    ]
    text = "\n".join([f"{TB1_HEADER},{name}", *map(",".join, zip(rows, cells, strict=True))])
    assert list_pairs(importer(text)) == [("moon", "noon"), ("fish", "fish")]


def test_gorilla_mapped_column_prefers_spreadsheet(importer):
    text = (
        "Participant Private ID,Response Type,Response,Correct,Spreadsheet: correct\n7,response,moon,1,moon\n"
    )
    assert list_pairs(importer(text, columns="target=correct")) == [("moon", "moon")]


def test_gorilla_conflicting_target_columns_raises(importer):
    text = f"{TB1_HEADER},sentence\n7,1,response_text_entry,moon,moon,look at the moon\n"
    with pytest.raises(InputError, match=r"(?s)--column 'target=ANSWER'.*--column 'target=sentence'"):
        importer(text)
    assert importer(text, columns="target=sentence")["target"].item() == "look at the moon"


@pytest.mark.parametrize(
    ("names", "cells", "expected"),
    [
        ("masker,audio", ("a.wav,01.wav", "b.wav,02.wav"), ["01.wav", "02.wav"]),
        ("first,second", ("hum.wav,01.wav", "hum.wav,02.wav"), ["01.wav", "02.wav"]),
        ("first,second", ("noon.wav,m1_moon.wav", "fish_2.wav,dish.wav"), ["m1_moon.wav", "fish_2.wav"]),
        ("first,second", ("01.wav,02.wav", "03.wav,04.wav"), ["", ""]),
    ],
)
def test_gorilla_several_audio_columns_gives_target_file_or_none(importer, names, cells, expected):
    text = f"{TB1_HEADER},{names}\n7,1,response_text_entry,moon,moon,{cells[0]}\n7,2,response_text_entry,fish,fish,{cells[1]}\n"
    assert importer(text)["stimulus"].tolist() == expected


@pytest.mark.parametrize(
    ("names", "cells", "expected"),
    [
        (
            "Button1,Button2,Button3",
            ("moon,noon,soon", "dish,fish,wish"),
            ["moon|noon|soon", "dish|fish|wish"],
        ),
        ("foil,talker", ("noon,ann", "dish,bob"), ["noon|moon", "dish|fish"]),
        ("option1,option2", ("a,b", "a,b"), ["", ""]),
    ],
)
def test_gorilla_button_columns_fill_choices_or_warn(importer, caplog, names, cells, expected):
    text = f"{TB1_HEADER},{names}\n7,1,response_button_text,noon,moon,{cells[0]}\n7,2,response_button_text,fish,fish,{cells[1]}\n"
    assert importer(text)["choices"].tolist() == expected
    assert ("does not give the choices" in caplog.text) == (expected == ["", ""])


def test_gorilla_unconventional_button_columns_fill_choices(importer):
    rows = [
        "7,1,response_button_text,noon,moon,moon,noon",
        "7,2,response_button_text,fish,fish,dish,fish",
        "7,3,response_button_text,goat,goat,goat,coat",
    ]
    assert importer("\n".join([f"{TB1_HEADER},top,bottom", *rows]))["choices"].tolist() == [
        "moon|noon",
        "dish|fish",
        "goat|coat",
    ]


@pytest.mark.parametrize("suffix", ["", ".png"])
def test_gorilla_button_labels_give_words(importer, suffix):
    text = f"{TB1_HEADER}\n7,1,response_button_text,next{suffix},nest{suffix}\n7,2,response_button_text,play{suffix},play{suffix}\n"
    assert list_pairs(importer(text)) == [("nest", "next"), ("play", "play")]


def test_gorilla_buttons_for_another_question_raises(importer):
    rows = [
        f"7,{index},response_button_text,{('male', 'female')[index % 2]},{word}"
        for index, word in enumerate(WORDS)
    ]
    with pytest.raises(InputError, match="no response in 'response_button_text'"):
        importer("\n".join([TB1_HEADER, *rows]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, "test")
            for name in (
                "Post-training test",
                "pretraining",
                "after_practice",
                "Practice and main task",
                "Straining",
            )
        ),
        *((name, "practice") for name in ("Training", "practiceTrials", "Practice test", "warm-up 2")),
        ("Headphone check", "catch"),
    ],
)
def test_gorilla_task_name_gives_trial_kind(importer, name, expected):
    text = f"{TB1_HEADER},Task Name\n7,1,response_text_entry,moon,moon,{name}\n7,1,response_text_entry,fish,fish,Words\n"
    assert importer(text)["trial_kind"].tolist() == [expected, "test"]


@pytest.mark.parametrize("name", ["Training test", "Auditory training study"])
def test_gorilla_ambiguous_task_name_raises(importer, name):
    text = f"{TB1_HEADER},Task Name\n7,1,response_text_entry,moon,moon,{name}\n"
    with pytest.raises(InputError, match=f"'{name}' is practice or a test"):
        importer(text)
    assert importer(text, values="trial_kind=test")["trial_kind"].item() == "test"


def test_read_responses_export_logs_summary(importer, caplog):
    caplog.set_level(logging.INFO, "babblelab")
    importer(TB2_TWO_TEXT_BOXES, only="response_field=first")
    for line in (
        "(Gorilla)",
        "trials: 2; listeners: 1",
        "response: 'Text Entry/first'",
        "target: column 'word'",
        "skipped row 3: the field 'Text Entry/second'",
    ):
        assert line in caplog.text


# jsPsych


@pytest.mark.parametrize(
    "build_fields",
    [
        lambda text: {"response": text},
        lambda text: {"response": [text]},
        lambda text: {"response": {"sure": "3", "typed": text, "comments": "none at all"}},
        lambda text: {"response": [{"name": "age", "value": "30"}, {"name": "typed", "value": text}]},
        lambda text: {"responses": f'{{"Q0":"{text}"}}'},
    ],
)
def test_jspsych_custom_plugin_and_form_fields_give_typed_word(importer, build_fields):
    screens = [
        play_audio("moon"),
        ("lab-entry", build_fields("moon")),
        play_audio("fish"),
        ("lab-entry", build_fields("dish")),
    ]
    assert list_pairs(importer(build_screens(*screens, type_text("thanks")), "a.json")) == [
        ("moon", "moon"),
        ("fish", "dish"),
    ]


@pytest.mark.parametrize("options", [{"columns": "response=second"}, {"only": "response_field=second"}])
def test_jspsych_two_form_fields_require_option(importer, options):
    records = build_screens(
        play_audio("01", word="moon"), ("survey-text", {"response": {"first": "noon", "second": "moon"}})
    )
    with pytest.raises(InputError, match=r"--only response_field=survey-text\.second"):
        importer(records, "a.json")
    assert list_pairs(importer(records, "a.json", **options)) == [("moon", "moon")]


def build_key_trials(**columns):
    rows = pd.DataFrame(
        {"word": ["moon", "noon", "moon", "noon"], "response": ["f", "j", "j", None]} | columns
    )
    return build_screens(
        *(play_audio(f"0{index}", **row) for index, row in enumerate(rows.to_dict("records")))
    )


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({}, {"values": {"keys": "f|j", "choices": "moon|noon"}}),
        ({"correct_response": list("fjfj")}, {}),
        ({"heard": ["moon", "noon", "noon", None]}, {"columns": "response=heard"}),
        ({"a": "moon", "b": "noon"}, {"columns": "choices=a|b", "values": "keys=f|j"}),
    ],
)
def test_jspsych_keyboard_trials_give_words(importer, columns, options):
    responses = importer(build_key_trials(**columns), "a.json", **options)
    assert list_pairs(responses) == [("moon", "moon"), ("noon", "noon"), ("moon", "noon"), ("noon", "")]
    assert set(responses["task"]) == {"choice"}


def test_jspsych_keys_without_words_raises(importer):
    with pytest.raises(InputError, match=r"keys=f\|j"):
        importer(build_key_trials(), "a.json")


@pytest.mark.parametrize("extra_names", [("choices",), ("word",), ("choices", "word")])
def test_jspsych_correct_index_is_not_the_target(importer, extra_names):
    trials = [
        {"stimulus": f"{index}.wav", "response": response, "correct_response": index}
        | {name: {"choices": ["moon", "noon"], "word": word}[name] for name in extra_names}
        for index, word, response in [(0, "moon", 0), (1, "noon", 0)]
    ]
    responses = importer(build_screens(*(("audio-button-response", trial) for trial in trials)), "a.json")
    assert list_pairs(responses, "choices") == [("moon", "moon", "moon|noon"), ("noon", "moon", "moon|noon")]


def test_jspsych_trials_repeated_after_errors_require_option(importer):
    attempts = [("moon", "noon"), ("moon", "moon"), ("fish", "fish")]
    records = build_screens(
        *(screen for word, text in attempts for screen in (play_audio(word), type_text(text)))
    )
    with pytest.raises(InputError, match="repeats=skip"):
        importer(records, "a.json")
    assert list_pairs(importer(records, "a.json", values="repeats=skip")) == [attempts[0], attempts[2]]
    assert list_pairs(importer(records, "a.json", values="repeats=keep")) == attempts


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 40))
def test_jspsych_random_timeline_gives_exactly_the_responses(importer, seed):
    rng = random.Random(seed)
    is_choice, has_fixation, has_cue, has_replay, has_target_everywhere = (
        rng.random() < 0.5 for _ in range(5)
    )
    ratings = [
        ("html-slider-response", {"response": 40}),
        ("survey-likert", {"response": {"Q0": 2}}),
        ("html-button-response", {"response": 1, "choices": ["unsure", "sure"]}),
        ("html-keyboard-response", {"response": " "}),
        type_text("4"),
    ]
    ratings = rng.sample(ratings, rng.randrange(3))
    records, expected = [], []
    for listener in ("a", "b"):
        screens = [("instructions", {}), type_text("thirty")]
        for index, word in enumerate(rng.sample(WORDS, 4)):
            response = rng.choice([word, "cup", ""]) if index else word
            trial = [("html-keyboard-response", {"stimulus": "+", "response": None})] * has_fixation
            trial += [play_audio("beep")] * has_cue + [play_audio(f"{listener}{index}", word=word)]
            replay = {
                "stimulus": f"audio/{listener}{index}.wav",
                "response": 0,
                "choices": ["Play again", "Next"],
            }
            trial += [("audio-button-response", replay)] * has_replay
            choice = {"response": {word: 1, "cup": 0}.get(response), "choices": ["cup", word]}
            trial += [("html-button-response", choice) if is_choice else type_text(response), *ratings]
            screens += [
                (plugin, fields | ({"word": word} if has_target_everywhere else {}))
                for plugin, fields in trial
            ]
            expected.append((word, response, listener, f"audio/{listener}{index}.wav"))
        records += [
            record | {"subject": listener} for record in build_screens(*screens, type_text("no problems"))
        ]
    assert list_pairs(importer(records, "a.json"), "listener", "stimulus") == expected


# PsychoPy

PSYCHOPY_TYPED = """\
start.keys,word,prac_box.text,box.text,sure.response,next.keys,pracLoop.thisN,main.thisN,participant,expName
space,,,,,,,,s1,words
,goat,goat,,,return,0,,s1,words
,moon,,moon,4,return,,0,s1,words
,fish,,,1,return,,1,s1,words
,,,,,,,,s1,words
"""


def test_psychopy_text_boxes_give_one_row_per_loop_iteration(importer):
    expected = [
        ("goat", "goat", "practice", "s1"),
        ("moon", "moon", "test", "s1"),
        ("fish", "", "test", "s1"),
    ]
    assert list_pairs(importer(PSYCHOPY_TYPED), "trial_kind", "listener") == expected
    assert (
        list_pairs(importer(PSYCHOPY_TYPED, columns="response=box.text"), "trial_kind", "listener")
        == expected[1:]
    )


def test_psychopy_mapped_column_with_return_key_is_dictation(importer):
    text = "word,typed,key.keys,trials.thisN\n,,space,\nmoon,moon,return,0\nfish,,return,1\n"
    responses = importer(text, columns="response=typed")
    assert list_pairs(responses, "task") == [("moon", "moon", "dictation"), ("fish", "", "dictation")]


def test_psychopy_keys_take_words_from_columns(importer):
    text = """\
word,left_word,right_word,corrAns,key.keys,key.rt,trials.thisN
moon,moon,noon,left,left,0.5,0
fish,dish,fish,right,['left'],[0.75],1
goat,goat,coat,left,None,,2
"""
    assert list_pairs(importer(text), "choices", "imported_rt_ms") == [
        ("moon", "moon", "moon|noon", "500.0"),
        ("fish", "dish", "dish|fish", "750.0"),
        ("goat", "", "goat|coat", ""),
    ]


# PCIbex


def test_pcibex_text_input_gives_final_text_per_session(importer):
    trials = [
        ("practice", "goat", "TextInput,box,Final,goat"),
        (
            "main",
            "moon",
            "Audio,moon.mp3,play,0",
            "TextInput,box,EnterReturn,mo",
            "TextInput,box,Final,moon%2C yes",
            "TextInput,box,First,m",
            "Scale,sure,Choice,3",
        ),
        ("main", "fish", "Timer,limit,End,End"),
    ]
    responses = importer(build_pcibex_results(*trials) + build_pcibex_results(*trials, received_at=200))
    expected = [
        ("goat", "goat", "practice", ""),
        ("moon", "moon, yes", "test", "moon.mp3"),
        ("fish", "", "test", ""),
    ]
    assert list_pairs(responses, "trial_kind", "stimulus") == expected * 2
    assert responses["listener"].nunique() == 2


def test_pcibex_selector_with_element_names_raises(importer):
    text = build_pcibex_results(("main", "moon", "Selector,response,Selection,target"))
    with pytest.raises(InputError, match=r"no response in 'Selector\.response'"):
        importer(text)


def test_pcibex_row_shorter_than_comments_raises(importer):
    with pytest.raises(InputError, match="row 17: there are 12 cells"):
        importer(build_pcibex_results().replace("ab12,PennController,", "ab12,"))


# Qualtrics


@pytest.mark.parametrize("has_import_ids", [True, False])
def test_qualtrics_numbered_columns_give_one_row_per_question(importer, tmp_path, has_import_ids):
    text = build_qualtrics_export(
        ["Q1", "Q1_sure", "Q2", "Q2_sure", "Q9", "word1", "word2", "language"],
        ["0", "1", "moon", "3", "", "1", "fun", "moon", "fish", "en"],
        ["0", "1", "fish", "3", "moon", "2", "", "fish", "moon", "de"],
        ["Survey Preview", "1", "asdf", "3", "asdf", "2", "", "fish", "moon", "de"],
        ["0", "0", "dish", "3", "", "", "", "fish", "moon", "fr"],
        has_import_ids=has_import_ids,
    )
    expected = [
        ("moon", "moon", "R_0"),
        ("fish", "", "R_0"),
        ("fish", "fish", "R_1"),
        ("moon", "moon", "R_1"),
        ("fish", "dish", "R_3"),
    ]
    assert list_pairs(importer(text), "listener") == expected
    scores = score(
        tmp_path / "export.csv", scoring=ScoringOptions(language="en")
    )  # the column is the listener's
    assert scores["word_correct"].tolist() == [1, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("names", "texts", "options"),
    [
        (["heard_moon", "heard_fish"], None, {"columns": "response=heard_*", "values": "target=*"}),
        (["Q4", "Q7"], None, {"values": ["target_Q4=moon", "target_Q7=fish"]}),
        (["Q4", "Q7"], ["moon.wav - What did you hear?", "fish.wav - What did you hear?"], {}),
    ],
)
def test_qualtrics_targets_from_options_or_question_texts(importer, names, texts, options):
    text = build_qualtrics_export(names, ["0", "1", "moon", "dish"], texts=texts)
    assert list_pairs(importer(text, **options)) == [("moon", "moon"), ("fish", "dish")]


def test_qualtrics_wildcards_pair_columns(importer):
    text = build_qualtrics_export(
        ["Qa", "Qb", "item_a", "item_b"], ["0", "1", "moon", "dish", "moon", "fish"]
    )
    with pytest.raises(InputError, match="which target belongs to which question"):
        importer(text)
    assert list_pairs(importer(text, columns=["response=Q*", "target=item_*"])) == [
        ("moon", "moon"),
        ("fish", "dish"),
    ]


def test_qualtrics_offset_question_numbers_raises(importer):
    text = build_qualtrics_export(
        ["Q1", "Q2", "Q3", "word1", "word2"], ["0", "1", "I agree", "moon", "fish", "moon", "fish"]
    )
    with pytest.raises(InputError, match="which target belongs to which question"):
        importer(text)


def test_qualtrics_counterbalanced_lists_require_option(importer):
    rows = [["0", "1", "moon", "", "moon", "fish"], ["0", "1", "", "fish", "moon", "fish"]]
    text = build_qualtrics_export(["Q1", "Q2", "word1", "word2"], *rows)
    with pytest.raises(InputError, match="unanswered=skip"):
        importer(text)
    assert list_pairs(importer(text, values="unanswered=skip")) == [("moon", "moon"), ("fish", "fish")]
    assert len(importer(text, values="unanswered=incorrect")) == 4
    assert list_pairs(importer(text.replace("1,moon,,", "1,-99,,"))) == [("moon", ""), ("fish", "fish")]


@pytest.mark.slow
def test_report_wide_export_counts_every_question(tmp_path):
    rows = [["0", "1", "moon", "dish", "moon", "fish"]] * 3
    (tmp_path / "a.csv").write_text(build_qualtrics_export(["Q1", "Q2", "word1", "word2"], *rows))
    report(tmp_path / "a.csv", tmp_path / "report")
    assert pd.read_csv(next((tmp_path / "report").rglob("summary.csv")))["n"].tolist() == [6]


def test_qualtrics_dataframe_skips_header_rows():
    frame = pd.read_csv(io.StringIO(build_qualtrics_export(["Q1", "item"], ["0", "1", "moon", "moon"])))
    frame.insert(0, "notes", "")
    assert list_pairs(read_responses(frame, ImportOptions(["target=item", "response=Q1"]))) == [
        ("moon", "moon")
    ]
