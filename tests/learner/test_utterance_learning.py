"""Connected speech and the voice's controls, measured in the audio."""

from dataclasses import replace

import numpy as np
import pytest

from babblelab.learner.gesture_file import read_gesture
from babblelab.learner.learning import learn
from babblelab.learner.motor.repertoire import Repertoire
from babblelab.learner.rendering import normalise_peak, render
from babblelab.learner.settings import Settings
from babblelab.learner.token_learning import build_search_problem
from babblelab.learner.token_tasks import build_token_tasks
from babblelab.learner.utterance_learning import build_phrase_plan, create_phrase_search
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.pitch import track_pitch


def build_task(text, **settings):
    return build_token_tasks([text], 1, Settings(**settings), Lexicon())[0]


@pytest.fixture
def synthesise_text(learner, fast_engine):
    """A function that synthesises a word or one phrase at the repertoire's values."""

    def synthesise(text, **settings):
        task = build_task(text, **settings)
        if task.phrases:
            plan = build_phrase_plan(learner, task.settings, *task.phrases)
        else:
            plan, _ = build_search_problem(learner, task)
        gestures, _ = plan.build_gestures(learner.repertoire.build_search_space(plan).start[None])
        return normalise_peak(fast_engine.synthesise_waveforms(*gestures.sample_controls())[0])

    return synthesise


def measure_pitch_hz(audio):
    pitch_hz, is_voiced = track_pitch(audio, int(100 * audio.duration_s), 100)
    return pitch_hz[is_voiced]


def measure_high_band_ratio_db(audio):
    power = np.abs(np.fft.rfft(audio.samples)) ** 2
    frequencies_hz = np.fft.rfftfreq(len(audio.samples), 1 / audio.rate_hz)
    return 10 * np.log10(power[frequencies_hz > 400].sum() / power[frequencies_hz < 180].sum())


@pytest.mark.parametrize(
    ("entry", "expected_text", "expected_phrase_count"),
    [
        ("Bad.", "bad", 0),
        ("bad?", "bad?", 1),
        ("information", "information", 1),
        ("The cat sat down", "the cat sat down", 1),
        ("Yes,  it is.", "Yes, it is.", 2),
        (("ice cream", "AY1 S K R IY2 M"), "ice cream", 0),
    ],
)
def test_build_token_tasks_entry_selects_citation_form_or_phrases(
    entry, expected_text, expected_phrase_count
):
    task = build_task(entry)
    assert (task.text, len(task.phrases)) == (expected_text, expected_phrase_count)


def test_build_token_tasks_same_words_with_other_prosody_get_distinct_files():
    texts = ["It is red.", "It is red?", "It *is* red."]
    assert len({task.stem for task in build_token_tasks(texts, 1, Settings(), Lexicon())}) == 3


def test_build_token_tasks_sentence_with_a_method_of_the_papers_is_refused():
    with pytest.raises(InputError, match="needs the motor model 'graded'"):
        build_task("the cat sat down", optimiser="anneal")


@pytest.mark.slow
def test_synthesis_question_rises_and_statement_falls(synthesise_text):
    question_hz, statement_hz = (measure_pitch_hz(synthesise_text(f"You are alone{mark}")) for mark in "?.")
    assert np.median(question_hz[-12:]) > 1.35 * np.median(question_hz[:30])
    assert np.median(statement_hz[-12:]) < 0.9 * np.median(statement_hz[:30])


@pytest.mark.slow
@pytest.mark.parametrize("text", ["mine", "I am here"])
def test_synthesis_rate_pitch_and_voice_quality_take_effect(synthesise_text, text):
    normal_audio = synthesise_text(text)
    assert synthesise_text(text, rate=0.5).duration_s > 1.6 * normal_audio.duration_s
    raised_hz, normal_hz = (
        np.median(measure_pitch_hz(audio)) for audio in (synthesise_text(text, pitch_hz=150), normal_audio)
    )
    assert raised_hz / normal_hz == pytest.approx(150 / 115, rel=0.05)
    ratios_db = [
        measure_high_band_ratio_db(synthesise_text(text, voice_quality=quality))
        for quality in ("breathy", "modal", "pressed")
    ]
    assert (np.diff(ratios_db) > 1).all()


@pytest.mark.slow
def test_phrase_search_without_context_offsets_lowers_the_loss(learner):
    task = build_task("we know")
    untrained_learner = replace(learner, repertoire=Repertoire(entries=learner.repertoire.entries))
    plan = build_phrase_plan(learner, task.settings, *task.phrases)
    search = create_phrase_search(untrained_learner, task.settings, plan, np.random.default_rng(0))
    search.run_trials(192)
    assert np.mean(search.losses[-64:]) < 0.9 * np.mean(search.losses[:32])


@pytest.mark.slow
def test_learn_two_phrases_pause_and_render_identically(tmp_path):
    (stimulus,) = learn("No, *you* go.", tmp_path / "set", Settings(trials=16, pictures=False), jobs=1)
    assert (stimulus.text, stimulus.extra["focus"], stimulus.extra["trials"]) == ("No, you go.", "you", "16")
    gesture_path = tmp_path / "set" / stimulus.extra["gesture"]
    words = read_gesture(gesture_path).words
    assert [(word.text, word.ends_phrase) for word in words] == [("no", True), ("you", False), ("go", True)]
    render(gesture_path, tmp_path / "rendered.wav")
    samples = read_audio(stimulus.path).samples
    assert np.array_equal(read_audio(tmp_path / "rendered.wav").samples, samples)
    is_silent = np.abs(samples[: len(samples) // 441 * 441]).reshape(-1, 441).max(1) < 0.005
    assert 15 <= is_silent[20:-30].sum() <= 45  # frames of 10 ms
