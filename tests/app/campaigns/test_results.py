"""The table of mean losses."""

import pytest

from babblelab.app.campaigns.results import compute_mean_losses
from babblelab.stimuli.sets import write_manifest


def test_compute_mean_losses_several_words_uses_word_means_as_observations(tmp_path):
    losses_by_word = {"bad": [-1, 1], "bed": [1, 1], "bid": [1, 3]}
    rows = [
        {"file": f"{word}_{index}.wav", "text": word, "loss": loss}
        for word, losses in losses_by_word.items()
        for index, loss in enumerate(losses)
    ]
    for row in rows:
        (tmp_path / row["file"]).touch()
    write_manifest(tmp_path, rows)
    margin = 4.3027 / 3**0.5  # Student's t for 2 degrees of freedom, times the standard error
    expected = [3, 6, 1, 1 - margin, 1 + margin]
    assert compute_mean_losses({"a": tmp_path}).iloc[0, 1:].tolist() == pytest.approx(expected, 1e-4)
