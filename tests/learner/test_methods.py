"""End-to-end tests of the methods in docs/methods.md, and of settings that conflict."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.learner.controls import SYNTHESIS_RATE_HZ
from babblelab.learner.feedback.networks import PhoneRecogniser
from babblelab.learner.gesture_file import read_gesture
from babblelab.learner.learning import learn
from babblelab.learner.settings import Settings
from babblelab.stimuli.errors import InputError


@pytest.mark.slow
@pytest.mark.usefixtures("align_extra")
def test_search_mfcc_feedback_lowers_loss_without_recogniser(search_runner, tts_set, monkeypatch):
    monkeypatch.setattr(PhoneRecogniser, "__init__", None)
    (search,) = search_runner("bad", 320, feedback="mfcc", templates=tts_set.folder, start=None)
    assert np.median(search.losses[-32:]) < np.median(search.losses[:32])
    assert "formants" not in search.evaluator.objectives


@pytest.mark.slow
def test_learn_command_xu_method_applies_and_records_settings(annotated_set_factory, tmp_path):
    template_directory, output_directory = annotated_set_factory(0.01, 0.1, 0.25, 0.3), tmp_path / "set"
    options = ["--feedback", "logmel", "--templates", template_directory, "--pitch", "fitted"]
    options += ["--optimiser", "anneal", "--motor", "xu", "--objectives", "Open-tract, closed-sections"]
    arguments = ["learn", "bad", *options, "--trials", 20, "--no-pictures", "--out", output_directory]
    assert CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).exit_code == 0

    metadata = json.loads((output_directory / "learning.json").read_text())
    assert metadata["settings"]["start"] == "neutral"
    assert metadata["settings"]["objectives"] == ["closed-sections", "open-tract"]
    assert metadata["models"]["recogniser"] is None
    tiers = read_gesture(output_directory / "bad_1.gesture.json").tiers
    assert [target.onset_s for target in tiers["tract"].targets[1:]] == pytest.approx([0.06, 0.21, 0.26])
    assert {target.label for target in tiers["pitch"].targets} == {"fitted"}
    assert not list(output_directory.glob("*.png"))


@pytest.mark.slow
def test_learn_custom_loss_decreases_and_cannot_change_on_resume(tmp_path):
    def measure_duration(waveforms, rate_hz, phones):
        assert (rate_hz, phones) == (SYNTHESIS_RATE_HZ, ("AA1",))
        return (np.abs(waveforms) > 0.1 * np.abs(waveforms).max(1, keepdims=True)).sum(1) / rate_hz

    learn("ah", tmp_path, Settings(feedback=measure_duration, trials=320, pictures=False))
    losses = np.loadtxt(tmp_path / "ah_1.curve.csv", delimiter=",", skiprows=1)[:, 1]
    assert losses[-32:].mean() < 0.9 * losses[:32].mean()

    code = measure_duration.__code__
    measure_duration.__code__ = code.replace(co_consts=(*code.co_consts, "edited"))
    with pytest.raises(InputError, match="feedback was measure_duration"):
        learn("ah", tmp_path, Settings(feedback=measure_duration, trials=320, pictures=False))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"feedback": "mfcc"}, "needs recordings"),
        ({"pitch": "fitted"}, "needs recordings"),
        ({"feedback": "mfcc", "templates": ".", "loss": "euclidean"}, "'recogniser' only"),
        ({"templates": ".", "loss": "surprisal"}, "loss 'euclidean'"),
        ({"motor": "xu", "start": "repertoire"}, "starts from neutral"),
        ({"motor": "van-niekerk"}, "cannot say SH IH P"),
        ({"optimiser": "adam"}, "no optimiser 'adam'"),
        ({"objectives": ["closed"]}, "no objective 'closed'"),
        ({"passes": 3}, "1 or 2 passes"),
        ({"start": __file__}, "not a repertoire"),
    ],
)
def test_learn_invalid_settings_raises_before_writing(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        learn("ship", tmp_path / "set", Settings(**overrides))
    assert not (tmp_path / "set").exists()


def test_learn_oversized_repertoire_raises_before_reading(tmp_path):
    with (tmp_path / "start.json").open("wb") as file:
        file.truncate(10**8)
    with pytest.raises(InputError, match="too large for a repertoire"):
        learn("bad", tmp_path / "out", Settings(start=tmp_path / "start.json"))
