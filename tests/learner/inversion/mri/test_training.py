import json

import pytest
import torch
from click.testing import CliRunner

from babblelab.app.cli.learning import mri
from babblelab.learner.inversion.mri.tract import SUBJECTS, MriTract
from babblelab.learner.inversion.mri.training import train_mri
from babblelab.learner.inversion.tract import Piece
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import compute_checksum
from tests.learner.inversion.mri.scans import write_scan


@pytest.fixture
def scan_directory(tmp_path):
    directory = tmp_path / "scans"
    directory.mkdir()
    for subject in SUBJECTS:
        write_scan(directory / f"{subject}_video.mp4")
    return directory


@pytest.mark.slow
def test_train_mri_command_valid_scans_writes_usable_model(scan_directory, tmp_path, monkeypatch):
    model_path = tmp_path / "model.safetensors"

    result = CliRunner().invoke(mri, [str(scan_directory), "--out", str(model_path), "--steps", "40"])

    assert json.loads(result.stdout)["sub006"]["variance_redrawn"] > 0.2
    assert model_path.stat().st_size < 3e6
    monkeypatch.setenv("BABBLELAB_MRI_MODEL", str(model_path))
    assert MriTract.models() == {"mri": compute_checksum(model_path)}
    assert MriTract(Piece(5, 100, 16.0), torch.Generator())().area_cm2.isfinite().all()
    with pytest.raises(InputError, match="already exists"):
        train_mri(scan_directory, model_path)


@pytest.mark.parametrize(
    ("corrupt_scan", "expected_message"),
    [
        (lambda path: path.unlink(), "no video named sub006"),
        (lambda path: path.write_bytes(b""), "sub006_video.mp4: cannot read"),
        (lambda path: write_scan(path, size_px=96), "96 x 96 pixels"),
        (lambda path: write_scan(path, brightness=0), "blank"),
        (lambda path: write_scan(path, frame_count=3), "only 3 frames"),
    ],
    ids=["missing", "empty", "wrong size", "blank", "too short"],
)
def test_train_mri_invalid_scan_fails_before_writing(
    scan_directory, tmp_path, corrupt_scan, expected_message
):
    corrupt_scan(scan_directory / "sub006_video.mp4")
    with pytest.raises(InputError, match=expected_message):
        train_mri(scan_directory, tmp_path / "model.safetensors")
    assert list(tmp_path.iterdir()) == [scan_directory]
