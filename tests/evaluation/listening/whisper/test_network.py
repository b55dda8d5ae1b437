"""Checkpoint loading, and the equivalence of the reordered forward pass with openai-whisper's."""

from dataclasses import asdict

import numpy as np
import pytest
import torch
import whisper

from babblelab.evaluation.listening.whisper.network import WhisperNetwork, load_whisper
from babblelab.evaluation.listening.whisper.recogniser import find_checkpoint
from babblelab.stimuli.errors import InputError


@pytest.mark.slow
@pytest.mark.parametrize("sample_count", [0, 8_100, 479_000])
def test_encode_spectrograms_any_length_matches_whisper_encoder(transcriber, sample_count):
    noise = np.random.default_rng(0).normal(0, 0.1, sample_count).astype(np.float32)
    log_mels = whisper.log_mel_spectrogram(whisper.pad_or_trim(noise))[None]
    expected = transcriber.model.encoder(log_mels)
    actual = transcriber.float32_network.encode_spectrograms(log_mels)
    torch.testing.assert_close(actual, expected, atol=5e-3, rtol=1e-3)


@pytest.mark.slow
def test_encode_spectrograms_bfloat16_is_close_to_float32(transcriber, clips):
    bfloat16_network = WhisperNetwork(transcriber.model, torch.bfloat16)
    actual = transcriber.encode_clips(bfloat16_network, [clips["water"]]).float()
    expected = transcriber.encode_clips(transcriber.float32_network, [clips["water"]])
    assert (actual - expected).norm() < 0.05 * expected.norm()


@pytest.mark.slow
def test_load_whisper_openai_checkpoint_restores_weights(transcriber, tmp_path):
    expected = transcriber.model
    weights = {name: tensor.half() for name, tensor in expected.state_dict().items()}
    torch.save({"dims": asdict(expected.dims), "model_state_dict": weights}, tmp_path / "custom.pt")
    checkpoint = find_checkpoint(str(tmp_path / "custom.pt"))
    model = load_whisper(checkpoint.path)
    assert (checkpoint.name, model.dims) == ("whisper-custom", expected.dims)
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=1e-3, rtol=1e-3)


def test_find_checkpoint_hugging_face_directory_takes_directory_name(tmp_path):
    (tmp_path / "tuned").mkdir()
    (tmp_path / "tuned" / "model.safetensors").symlink_to(find_checkpoint("openai/whisper-tiny").path)
    assert find_checkpoint(tmp_path / "tuned").name == "whisper-tuned"


@pytest.mark.parametrize("file_name", ["model.pt", "model.safetensors"])
@pytest.mark.parametrize("content", [b"", b"not a model at all", b"PK\x03\x04 truncated"])
def test_load_whisper_corrupt_file_raises(tmp_path, file_name, content):
    (tmp_path / file_name).write_bytes(content)
    with pytest.raises(InputError, match=f"{file_name} is not a Whisper checkpoint"):
        load_whisper(tmp_path / file_name)
