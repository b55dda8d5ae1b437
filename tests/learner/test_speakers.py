"""Built-in, scaled and user-supplied speakers, and their models for the fast engine."""

import pytest

from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.learning import learn
from babblelab.learner.rendering import render
from babblelab.learner.settings import Settings
from babblelab.learner.speakers.speaker import find_speaker, load_adult_speaker
from babblelab.learner.training import provisioning
from babblelab.learner.training.provisioning import prepare_learner
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import compute_checksum


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "length_cm", "pitch_hz"),
    [("adult", 16.9, 115), ("woman", 14.5, 206), ("child-3y", 11.3, 273), ("Child-1Y", 10.6, 311)],
)
def test_speaker_built_in_name_has_expected_length_pitch_and_shipped_model(name, length_cm, pitch_hz):
    learner = prepare_learner(Settings(speaker=name))
    speaker = learner.speaker
    model_path = SHIPPED_MODEL_DIRECTORY / f"tract-{name.lower()}.safetensors"
    assert VtlEngine(speaker).compute_tubes(speaker.neutral).length_cm.sum() == pytest.approx(
        length_cm, abs=0.1
    )
    assert speaker.pitch_hz == pytest.approx(pitch_hz, abs=1)
    assert learner.checksums["tract_model"] == compute_checksum(model_path)


@pytest.mark.slow
def test_render_child_gesture_reproduces_learned_audio(tmp_path):
    (stimulus,) = learn("bad", tmp_path, Settings(trials=32, speaker="child-1y"))
    assert stimulus.speaker == "child-1y"
    audio = render(tmp_path / "bad_1.gesture.json")
    assert audio.samples == pytest.approx(read_audio(stimulus.path).samples, abs=1e-4)


@pytest.mark.slow
def test_tract_model_custom_speaker_is_trained_once_and_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path))
    monkeypatch.setattr(provisioning, "FIRST_USE_TRAINING_OPTIONS", {"shapes": 200, "steps": 20})
    (tmp_path / "custom.speaker").write_text(find_speaker("female-20y").xml)
    settings = Settings(speaker=tmp_path / "custom.speaker")
    learner = prepare_learner(settings)
    (model_path,) = tmp_path.rglob("*.safetensors")
    mtime_ns = model_path.stat().st_mtime_ns
    assert learner.checksums["tract_model"] == compute_checksum(model_path)
    assert learner.speaker.name == "custom"
    assert prepare_learner(settings).checksums == learner.checksums
    assert model_path.stat().st_mtime_ns == mtime_ns
    with pytest.raises(InputError, match="trained for another speaker"):
        prepare_learner(Settings(tract_model=model_path))


@pytest.mark.parametrize(
    "xml",
    [
        "",
        "<speaker/>",
        load_adult_speaker().xml[:5000],
        load_adult_speaker().xml.replace("palate>", "roof>"),
    ],
    ids=["empty", "no anatomy", "truncated", "no palate"],
)
def test_find_speaker_invalid_file_raises_without_crashing(xml, tmp_path):
    (tmp_path / "invalid.speaker").write_text(xml)
    with pytest.raises(InputError, match=r"invalid\.speaker is not a speaker file"):
        find_speaker(tmp_path / "invalid.speaker")


@pytest.mark.slow
def test_find_speaker_copy_of_womans_file_keeps_her_goals_and_schwa(tmp_path):
    woman = find_speaker("woman")
    (tmp_path / "speaker.xml").write_text(woman.xml)
    copy = find_speaker(tmp_path / "speaker.xml")
    assert copy.is_woman
    assert copy.checksum == woman.checksum


def test_find_speaker_age_under_12_months_raises():
    with pytest.raises(InputError, match="start at 12 months"):
        find_speaker("male-6m")


def test_find_speaker_file_without_units_is_converted(tmp_path):
    (tmp_path / "old.speaker").write_text(load_adult_speaker().xml.replace(' unit="cm"', ""))
    assert find_speaker(tmp_path / "old.speaker").anatomy == load_adult_speaker().anatomy
