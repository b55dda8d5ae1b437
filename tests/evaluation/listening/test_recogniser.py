"""The `SpeechRecogniser` protocol and registry, tested with a recogniser that identifies pure tones."""

import math

import numpy as np
import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.listening.recogniser import (
    RECOGNISERS,
    ChoiceScores,
    RecognitionResult,
    SpeechRecogniser,
    UnknownModelError,
    create_recogniser,
)
from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import write_manifest
from babblelab.stimuli.tables import read_table

TONE_FREQUENCIES_HZ = {"low": 200, "middle": 800, "high": 3200}
RATE_HZ = 16_000


class ToneRecogniser:
    """Responds with the name of the tone nearest to a clip's spectral peak."""

    name = "tones"
    weights_checksum = "0123abcd"
    max_choice_duration_s = 1.0

    def __init__(self, model="tones", options=None):
        if model != "tones":
            raise UnknownModelError(f"There is no tone model {model!r}.")
        self.cache_identity = ("tones", 1)
        self.clip_count = 0

    def transcribe_clips(self, clips):
        words = list(TONE_FREQUENCIES_HZ)
        for clip in clips:
            yield RecognitionResult(words[np.argmax(self.score_words(clip, words))], "float64")

    def score_choices(self, clip, closed_set):
        return ChoiceScores(self.score_words(clip, closed_set.choices), "float64")

    def score_words(self, clip, words):
        self.clip_count += 1
        peak_hz = np.abs(np.fft.rfft(clip.samples)).argmax() / clip.duration_s
        return [-abs(peak_hz - TONE_FREQUENCIES_HZ[word]) for word in words]


def write_tone(path, frequency_hz, duration_s=0.5):
    time_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    write_audio(path, Audio((0.5 * np.sin(2 * np.pi * frequency_hz * time_s)).astype(np.float32), RATE_HZ))


@pytest.fixture
def tone_directory(tmp_path):
    """A set in which "high" is correct, "low" is really a middle tone, and "middle" is silent."""
    directory = tmp_path / "tones"
    directory.mkdir()
    for word, frequency_hz in {"high": 3200, "low": 800, "middle": 0}.items():
        write_tone(directory / f"{word}.wav", frequency_hz)
    return directory


@pytest.fixture
def tone_registration(monkeypatch):
    monkeypatch.setitem(RECOGNISERS, "tones", f"{__name__}:ToneRecogniser")


@pytest.mark.parametrize("task", ["dictation", "choice"])
def test_recognise_custom_object_fills_response_table(tone_directory, task):
    recogniser = ToneRecogniser()
    responses = recognise(tone_directory, model=recogniser, task=task)
    assert responses["response"].tolist() == ["high", "middle", ""]
    assert responses["arithmetic"].tolist() == ["float64", "float64", ""]
    provenance = responses[["listener", "listener_kind", "model_checksum", "task"]]
    assert provenance.values.tolist() == [["tones", "tones", "0123abcd", task]] * 3
    assert recogniser.clip_count == 2


def test_recognise_custom_object_caches_by_identity(tone_directory):
    recogniser = ToneRecogniser()
    recognise(tone_directory, model=recogniser)
    assert recognise(tone_directory, model=recogniser)["response"].tolist() == ["high", "middle", ""]
    assert recogniser.clip_count == 2
    recogniser.cache_identity = ("tones", 2)
    recognise(tone_directory, model=recogniser)
    assert recogniser.clip_count == 4


def test_recognise_clip_over_recogniser_limit_raises_before_recognition(tone_directory):
    write_tone(tone_directory / "middle.wav", 800, duration_s=2)
    recogniser = ToneRecogniser()
    with pytest.raises(InputError, match=r"middle\.wav.*limit of 1 s"):
        recognise(tone_directory, model=recogniser, task="choice")
    assert recogniser.clip_count == 0


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (ChoiceScores([0.0]), "returned 1 scores for 3 choices"),
        (ChoiceScores([0.0, math.nan, 1.0]), "No score may be NaN"),
        (ChoiceScores([-math.inf] * 3), "the highest must be finite"),
        ([0.0, 1.0, 2.0], "returned a list"),
    ],
)
def test_recognise_invalid_scores_raises(tone_directory, scores, message):
    recogniser = ToneRecogniser()
    recogniser.score_choices = lambda clip, closed_set: scores
    with pytest.raises(InputError, match=message):
        recognise(tone_directory, model=recogniser, task="choice")


@pytest.mark.parametrize("results", [["high", "low"], [RecognitionResult("high")]])
def test_recognise_invalid_or_missing_transcription_raises(tone_directory, results):
    recogniser = ToneRecogniser()
    recogniser.transcribe_clips = lambda clips: results
    with pytest.raises(InputError, match="must yield one RecognitionResult"):
        recognise(tone_directory, model=recogniser)


def test_recognise_choice_gives_softmax_of_scores_also_from_cache(tone_directory, tmp_path):
    recogniser = ToneRecogniser()
    recogniser.score_choices = lambda clip, closed_set: ChoiceScores([-900 + math.log(3), -900, -math.inf])
    for _ in range(2):
        responses = recognise(tone_directory, tmp_path / "responses.csv", model=recogniser, task="choice")
        assert responses["choice_probabilities"].tolist() == ["0.75|0.25|0", "0.75|0.25|0", ""]
        np.testing.assert_array_equal(responses["target_probability"], [0.75, 0.25, np.nan])
        recogniser.score_choices = lambda clip, closed_set: pytest.fail("the cache was not used")


def test_recognise_language_column_precedes_option_and_is_part_of_cache_key(tone_directory):
    rows = [{"file": "high.wav", "text": "hoch", "Language": "German"}, {"file": "low.wav", "text": "bas"}]
    write_manifest(tone_directory, rows)
    recogniser = ToneRecogniser()
    recogniser.transcribe_clips = lambda clips: (RecognitionResult(clip.language) for clip in clips)
    responses = recognise(tone_directory, model=recogniser, language="fr")
    assert responses[["response", "language"]].values.tolist() == [["de", "German"], ["fr", "fr"]]
    assert recognise(tone_directory, model=recogniser)["response"].tolist() == ["de", "en"]
    with pytest.raises(InputError, match="'Elvish' is not known"):
        recognise(tone_directory, model=recogniser, language="Elvish")


def test_recognise_command_script_model_uses_its_class(tone_directory, tmp_path):
    output_path = tmp_path / "responses.csv"
    arguments = ["recognise", str(tone_directory), "--out", str(output_path), "--model"]
    assert "does not define 'Absent'" in CliRunner().invoke(main, [*arguments, f"{__file__}:Absent"]).output
    assert CliRunner().invoke(main, [*arguments, f"{__file__}:ToneRecogniser"]).exit_code == 0
    assert read_table(output_path)["response"].tolist() == ["high", "middle", ""]


@pytest.mark.usefixtures("tone_registration")
def test_recognise_command_registered_family_is_selected_by_name(tone_directory, tmp_path):
    output_path = tmp_path / "responses.csv"
    arguments = ["recognise", str(tone_directory), "--model", "tones", "--out", str(output_path)]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert read_table(output_path)["response"].tolist() == ["high", "middle", ""]


@pytest.mark.usefixtures("tone_registration")
def test_create_recogniser_model_of_earlier_family_falls_through():
    recogniser = create_recogniser("tiny")
    assert isinstance(recogniser, SpeechRecogniser)
    assert recogniser.name == "whisper-tiny"


@pytest.mark.usefixtures("tone_registration")
def test_create_recogniser_unknown_model_reports_every_family():
    with pytest.raises(InputError, match=r"no tone model 'absent'.*no Whisper model 'absent'"):
        create_recogniser("absent")


def test_create_recogniser_incomplete_object_names_missing_members():
    recogniser = ToneRecogniser()
    del recogniser.cache_identity
    with pytest.raises(InputError, match=r"'ToneRecogniser' lacks cache_identity\."):
        create_recogniser(recogniser)
