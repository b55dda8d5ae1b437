"""Resuming the training loop from a checkpoint."""

from itertools import islice

import torch

from babblelab.learner.training.trainer import Trainer


def train_linear_model(checkpoint_path, max_steps):
    """Run at most `max_steps` of 30 steps, and return the index of the first step and the final weights."""
    torch.manual_seed(0)
    model = torch.nn.Linear(3, 1)
    trainer = Trainer(model, 30, 0, 0.01, "Training", checkpoint_path)
    steps = []
    for step in islice(trainer, max_steps):
        trainer.update_weights(model(torch.randn(4, 3, generator=trainer.generator)).square().mean())
        steps.append(step)
    return steps[0], model.weight.tolist()


def test_trainer_after_interruption_resumes_with_identical_result(tmp_path, monkeypatch):
    monkeypatch.setattr("babblelab.learner.training.trainer.CHECKPOINT_INTERVAL_S", 0)
    _, expected_weights = train_linear_model(tmp_path / "uninterrupted", 30)
    train_linear_model(tmp_path / "interrupted", 11)
    assert train_linear_model(tmp_path / "interrupted", 30) == (10, expected_weights)
