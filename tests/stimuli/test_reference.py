import numpy as np
import pytest
from huggingface_hub import constants

from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.checking import check
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.models import fetch_model_file
from babblelab.stimuli.phones import to_ipa
from babblelab.stimuli.reference import reference

WORDS = ["Bad", ("bad", ("SH", "IY1")), "The boat is on the lake."]


@pytest.fixture(scope="module")
def reference_set(tmp_path_factory):
    return reference(WORDS, tmp_path_factory.mktemp("spoken"), tokens=2)


def measure_high_frequency_fraction(stimulus):
    audio = read_audio(stimulus.path)
    power = np.abs(np.fft.rfft(audio.samples, audio.rate_hz)) ** 2
    return power[2000:].sum() / power.sum()


@pytest.mark.slow
def test_reference_set_has_labels_and_no_findings(reference_set):
    labels = {(stimulus.condition, stimulus.speaker, stimulus.extra["origin"]) for stimulus in reference_set}
    assert labels == {("synthetic_reference", "en_US-john-medium", "text-to-speech")}
    assert [stimulus.phones for stimulus in reference_set.stimuli[::2]] == [
        ("B", "AE1", "D"),
        ("SH", "IY1"),
        None,
    ]
    result = check([reference_set.folder])
    assert result.findings == []
    assert 0.3 < min(result.durations_s[:4]) < max(result.durations_s[:4]) < 0.9 < min(result.durations_s[4:])


@pytest.mark.slow
def test_reference_explicit_phones_override_spelling(reference_set):
    assert measure_high_frequency_fraction(reference_set.stimuli[2]) > 2 * measure_high_frequency_fraction(
        reference_set.stimuli[0]
    )


@pytest.mark.slow
def test_reference_same_seed_gives_same_audio(reference_set, tmp_path):
    (repeated_stimulus,) = reference(WORDS[:1], tmp_path)
    assert read_audio(repeated_stimulus.path).samples == pytest.approx(
        read_audio(reference_set.stimuli[0].path).samples, abs=1e-3
    )


@pytest.mark.slow
def test_reference_sentence_with_comma_is_distinct_and_longer(tmp_path):
    plain, punctuated = reference(["no not now", "No, *not*, now."], tmp_path)
    assert (plain.text, punctuated.text) == ("no not now", "No, not, now.")
    assert read_audio(punctuated.path).duration_s > read_audio(plain.path).duration_s + 0.1


def test_to_ipa_uses_symbols_of_dialect():
    assert to_ipa(("B", "AA", "D", "IY")) == "b\u02c8\u0251\u02d0di\u02d0"
    assert to_ipa(("B", "AA1", "D", "IY0"), british=True) == "b\u02c8ɒdi"


@pytest.mark.parametrize(
    ("words", "voice", "message"),
    [
        (["猫"], "en_US-john-medium", "cannot be guessed"),
        ([], "", "Ask for"),
        (["bad"], "john", "neither the name"),
    ],
)
def test_reference_invalid_request_writes_nothing(tmp_path, words, voice, message):
    with pytest.raises(InputError, match=message):
        reference(words, tmp_path / "out", voice=voice)
    assert not (tmp_path / "out").exists()


def test_fetch_model_file_offline_names_download_command(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"hf download rhasspy/piper-voices a.onnx.*into {tmp_path}"):
        fetch_model_file("rhasspy/piper-voices", "a.onnx")


@pytest.mark.slow
def test_fetch_model_file_cached_does_not_download(reference_set, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert fetch_model_file("rhasspy/piper-voices", "en/en_US/john/medium/en_US-john-medium.onnx").is_file()


def test_reference_lower_case_abbreviation_raises(tmp_path):
    with pytest.raises(InputError, match="'ba' would be pronounced letter by letter"):
        reference(["da", "ba"], tmp_path / "out")
