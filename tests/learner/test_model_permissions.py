"""The file mode of saved models."""

import torch

from babblelab.learner.weights import save_model


def test_save_model_new_file_has_default_permissions(tmp_path):
    save_model(torch.nn.Linear(1, 1), tmp_path / "model.safetensors", {}, {})
    (tmp_path / "reference").touch()
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "reference").stat().st_mode
