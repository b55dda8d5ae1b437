"""Connected speech in TextGrids, figures, animations, `render`, `speak` and cost estimates."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from praatio import textgrid

from babblelab.learner.cost import estimate_cpu_time_s
from babblelab.learner.donors import DonorIndex
from babblelab.learner.exports.exporting import export
from babblelab.learner.gesture_file import (
    GestureRecord,
    WordRecord,
    build_tier_records,
    read_gesture,
    read_learned_tokens,
)
from babblelab.learner.motor.gestures import concatenate_gestures
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.pictures.drawing import draw
from babblelab.learner.pictures.spans import compute_word_spans, phone_spans
from babblelab.learner.pictures.token_figures import encode_token_figures, render_animation_frames
from babblelab.learner.rendering import render
from babblelab.learner.settings import Settings
from babblelab.learner.speaking import speak
from babblelab.learner.token_tasks import build_token_tasks
from babblelab.learner.utterance_learning import build_phrase_plan
from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from tests.learner.example_sets import EXAMPLE_SENTENCE, STORED_SET_DIRECTORY, learn_sentence_set, run_command

LONG_TEXT = "Such cheap water, at ten, is some more fun today. " * 10  # 100 words, flaps, repeated phones


@pytest.fixture
def sentence_set(tmp_path_factory):
    return learn_sentence_set(tmp_path_factory.getbasetemp())


@pytest.fixture
def token(sentence_set):
    return read_learned_tokens(sentence_set)[0]


def build_plans(learner, text, **settings):
    (task,) = build_token_tasks([text], 1, Settings(**settings), Lexicon())
    return task, [build_phrase_plan(learner, task.settings, phrase) for phrase in task.phrases]


def build_record(learner, text, **settings):
    """Return the gesture of `text` at the repertoire's priors, without synthesising it."""
    task, plans = build_plans(learner, text, **settings)
    parts = [
        plan.build_gestures(learner.repertoire.build_search_space(plan).start[None])[0] for plan in plans
    ]
    gestures = concatenate_gestures(parts, np.cumsum([0, *(part.duration_s[0] + 0.2 for part in parts[:-1])]))
    words = [
        WordRecord(text=word.text, phone_count=len(word.phones), ends_phrase=word is phrase.words[-1])
        for phrase in task.phrases
        for word in phrase.words
    ]
    return GestureRecord(
        text=text,
        phones=" ".join(task.phones),
        speaker="adult",
        duration_s=gestures.duration_s[0],
        tiers=build_tier_records(gestures),
        words=words,
        skill=DonorIndex([], learner.speaker, learner.repertoire).build_parameters(plans, text, 1),
    )


@pytest.mark.slow
def test_export_sentence_has_word_intervals_and_silent_pause(sentence_set, tmp_path):
    (stimulus,) = export(sentence_set, tmp_path)
    grid = textgrid.openTextgrid(str(tmp_path / stimulus.extra["textgrid"]), includeEmptyIntervals=False)
    words, phones = grid.getTier("words").entries, grid.getTier("phones").entries
    assert [word.label for word in words] == ["bad", "dog", "eat", "it"]
    assert tuple(phone.label for phone in phones) == stimulus.phones
    assert (words[0].end, words[1].end) == (phones[3].start, phones[5].end)
    audio = read_audio(stimulus.path)

    def measure_rms(start_s, end_s):
        return audio.samples[round(start_s * audio.rate_hz) : round(end_s * audio.rate_hz)].std()

    assert words[2].start - words[1].end > 0.1
    assert measure_rms(words[1].end, words[2].start) < 0.02 * measure_rms(words[2].start, words[2].end)


@pytest.mark.slow
def test_render_sentence_reproduces_audio(token, tmp_path):
    render(token.get_path(".gesture.json"), tmp_path / "rendered.wav")
    assert (tmp_path / "rendered.wav").read_bytes() == token.stimulus.path.read_bytes()


@pytest.mark.slow
def test_long_utterance_has_ordered_spans_and_bounded_figures(learner, vtl_engine, tmp_path):
    path = tmp_path / "long.gesture.json"
    path.write_text(build_record(learner, LONG_TEXT, rate=0.8).model_dump_json(indent=1))
    record = read_gesture(path)
    spans, words = phone_spans(record), compute_word_spans(record)
    assert [span.label for span in spans] == record.phones.split()
    assert all(0.015 < span.end_s - span.start_s < 0.8 for span in spans)
    has_pause = [after.start_s > word.end_s for word, after in zip(words, words[1:], strict=False)]  # noqa: RUF007
    assert has_pause == [word.ends_phrase for word in record.words[:-1]]

    audio = Audio(np.zeros(round(16_000 * record.duration_s), np.float32), 16_000)
    for content in encode_token_figures(record, vtl_engine, audio, [2, 1], 1).values():
        assert max(Image.open(io.BytesIO(content)).size) < 3600
    stored_token = replace(read_learned_tokens(STORED_SET_DIRECTORY)[0], record=record)
    first_frame, second_frame = render_animation_frames(stored_token, audio, np.array([0.5, 5]))
    assert (first_frame[300:360] != second_frame[300:360]).any()  # the labels of another page


@pytest.mark.slow
def test_draw_sentence_measures_each_stressed_vowel(sentence_set, tmp_path):
    paths = draw(sentence_set, tmp_path)
    assert [path.suffixes[-2] for path in paths if path.parent != tmp_path] == [".areas", ".shapes"]
    assert pd.read_csv(tmp_path / "formants.csv")["vowel"].tolist()[:3] == ["AE", "AO", "IY"]


@pytest.mark.slow
def test_speak_learned_sentence_reproduces_gesture_and_voice(sentence_set, token, tmp_path):
    speak(EXAMPLE_SENTENCE, sentence_set, tmp_path, jobs=1)
    controls = read_learned_tokens(tmp_path)[0].record.build_gestures().sample_controls()
    for values, expected_values in zip(
        controls, token.record.build_gestures().sample_controls(), strict=True
    ):
        np.testing.assert_allclose(values, expected_values, rtol=0.01, atol=0.5)
    with pytest.raises(InputError, match=r"rate was 1\.2"):
        speak(EXAMPLE_SENTENCE, sentence_set, tmp_path, rate=1.0)


@pytest.mark.slow
def test_speak_sentence_from_words_applies_options_and_names_missing_phones(tmp_path, caplog):
    source = shutil.copytree(STORED_SET_DIRECTORY, tmp_path / "source")
    (tmp_path / "list.txt").write_text("Up, bud?\n")
    options = ["--words-file", tmp_path / "list.txt", "--pitch-hz", 200, "--rate", 1.5, "--jobs", 1]
    result = run_command("speak", "--from", source, *options, "--out", tmp_path / "out")
    assert "shipped repertoire: P." in result.output + caplog.text
    record = read_learned_tokens(tmp_path / "out")[0].record
    assert (record.text, record.tiers["pitch"].start["F0"]) == ("Up, bud?", 200)
    (source / "learning.json").write_text(json.dumps({"settings": {"rate": "fast"}}))
    with pytest.raises(InputError, match="not the metadata"):
        speak("bud", source, tmp_path / "other")


def test_donor_index_other_context_transfers_only_shape_deviations(learner):
    donor, word_donor = (
        build_record(learner, "a bad dog"),
        read_gesture(STORED_SET_DIRECTORY / "bud_1.gesture.json"),
    )
    donor.skill.phones[2]["vowel JA"] += 0.5
    donor.skill.phones[2]["vowel tau"] += 0.5

    def build_parameters(donors, plans):
        return DonorIndex(donors, learner.speaker, learner.repertoire).build_parameters(plans, "", 1).phones

    word_plans = [MotorPlan(build_segments("dab", ("D", "AE1", "B")), learner.speaker)]
    for plans, expected_tau_offset in (
        (word_plans, 0),
        (build_plans(learner, "dab it")[1], 0),
        (build_plans(learner, "bad boy")[1], 0.5),
    ):
        vowel, prior = build_parameters([donor], plans)[1], build_parameters([], plans)[1]
        assert vowel["vowel JA"] - prior["vowel JA"] == pytest.approx(0.5)
        assert vowel["vowel tau"] - prior["vowel tau"] == pytest.approx(expected_tau_offset)
    assert (
        build_parameters([donor, word_donor], word_plans)[0] == build_parameters([word_donor], word_plans)[0]
    )


def test_estimate_cpu_time_sentence_grows_with_duration(learner):
    costs_s = [
        estimate_cpu_time_s(
            [build_plans(learner, "The dog sat down. " * count, rate=rate, pictures=False)[0]]
        )
        for count, rate in ((1, 1), (4, 1), (1, 0.5))
    ]
    assert np.divide(costs_s, costs_s[0]) == pytest.approx([1, 4, 2], rel=0.15)
