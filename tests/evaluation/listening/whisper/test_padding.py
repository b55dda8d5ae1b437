"""The encoder that merges Whisper's padding."""

import pytest
import torch

from babblelab.evaluation.listening.whisper.dictation import WhisperTranscriber, synthesise_schwa
from babblelab.evaluation.listening.whisper.padding import REPRESENTATIVE_COUNT, group_positions
from babblelab.evaluation.listening.whisper.recogniser import find_checkpoint


def test_group_positions_computed_position_represents_itself():
    points = torch.randn(200, 8, generator=torch.Generator().manual_seed(0))
    positions, sources = group_positions(torch.cdist(points, points), 48)
    assert len(positions.unique()) == 48 + REPRESENTATIVE_COUNT
    assert torch.equal(positions[sources][positions], positions)
    assert sources[48:].min() >= 48


@pytest.mark.slow
def test_encode_clips_merged_padding_is_close_to_exact(transcriber, clips):
    inputs = [synthesise_schwa(), clips["yellow"], clips["please select the word window"]]
    merged = transcriber.encode_clips(transcriber.fast_network, inputs).float()
    exact = transcriber.encode_clips(transcriber.float32_network, inputs)
    similarities = torch.cosine_similarity(merged, exact, -1)
    assert similarities[0].mean() > 0.999
    assert similarities[:, :30].mean() > 0.99
    assert similarities.mean() > 0.97


@pytest.mark.slow
def test_describe_arithmetic_explicit_precision_does_not_merge(transcriber, clips):
    exact_transcriber = WhisperTranscriber(find_checkpoint("tiny").path, "float32", "cpu")
    assert exact_transcriber.describe_arithmetic(clips["yellow"]) == "float32"
    assert transcriber.describe_arithmetic(clips["yellow"]).endswith("-merged")
