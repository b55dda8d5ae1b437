"""Log-mel features."""

import numpy as np
import torch

from babblelab.learner.controls import SYNTHESIS_RATE_HZ
from babblelab.learner.feedback.features import compute_log_mel
from babblelab.stimuli.audio import Audio, resample_audio


def test_compute_log_mel_different_rate_and_gain_gives_same_features():
    noise = Audio(np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32), 16_000)
    expected = compute_log_mel(torch.from_numpy(noise.samples), 16_000)
    actual = compute_log_mel(
        torch.from_numpy(resample_audio(noise, SYNTHESIS_RATE_HZ).samples * 0.01), SYNTHESIS_RATE_HZ
    )
    assert (expected - actual)[:, :-1].abs().mean() < 0.1
