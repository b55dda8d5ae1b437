"""Loading a learner's models."""

from babblelab.learner.bundle import find_tract_model, load_learner
from babblelab.learner.settings import Settings


def test_load_learner_speaker_without_tract_model_does_not_train(tmp_path, monkeypatch):
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path))
    learner = load_learner(Settings(speaker="female-20y"))
    assert find_tract_model(learner.speaker) is None
    assert learner.geometry is None
    assert not list(tmp_path.rglob("*.safetensors"))
