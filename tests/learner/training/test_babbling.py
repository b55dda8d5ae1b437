"""Training a repertoire by babbling."""

import pytest

from babblelab.learner.training.babbling import train_repertoire
from babblelab.stimuli.errors import InputError


@pytest.mark.slow
def test_train_repertoire_short_run_provides_search_start(search_runner, tmp_path):
    path = tmp_path / "repertoire.json"
    repertoire = train_repertoire(path, rounds=1, syllables=8, words=3, phrases=2)
    assert any(context.endswith(" stressed") for context in repertoire.contexts)
    assert any(context.endswith(" pause") for context in repertoire.word_contexts)
    assert sum(name.endswith(" coda") for name in repertoire.entries) == 8
    (search,) = search_runner("oh", 0, start=path)
    start = dict(zip(search.plan.parameter_names, search.estimate_optimum()[0], strict=True))
    assert start["vowel TCX"] == pytest.approx(repertoire.entries["OW"]["vowel TCX"][0], abs=0.2)
    assert start["vowel TCX"] < -0.2


def test_train_repertoire_existing_output_raises_before_loading_speaker(tmp_path):
    (tmp_path / "repertoire.json").touch()
    with pytest.raises(InputError, match="already exists"):
        train_repertoire(tmp_path / "repertoire.json", tmp_path / "missing.speaker")
