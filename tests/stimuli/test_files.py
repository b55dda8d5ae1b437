import os
import resource
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from safetensors.numpy import save_file

from babblelab.stimuli.audio import write_audio
from babblelab.stimuli.files import write_atomically
from tests.stimuli.sounds import make_vowel


@contextmanager
def limit_file_size(max_bytes):
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


def test_write_audio_on_full_disk_names_file_and_keeps_old_one(tmp_path):
    (path := tmp_path / "bad.wav").write_text("old")
    with pytest.raises(OSError, match=r"too large: .*bad\.wav"), limit_file_size(1000):
        write_audio(path, make_vowel())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_write_atomically_keeps_default_or_existing_permissions(tmp_path):
    (plain_file := tmp_path / "usual").touch()
    for mode in (plain_file.stat().st_mode, 0o100640):
        with write_atomically(path := tmp_path / "model.safetensors") as temporary_path:
            save_file({}, temporary_path)
        assert path.stat().st_mode == mode
        path.chmod(0o640)


@pytest.mark.slow
def test_fetch_model_file_with_huge_timeout_reports_connection_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"http://localhost:{probe.getsockname()[1]}"
    variables = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": str(10**9)}
    script = "from babblelab.stimuli.models import fetch_model_file; fetch_model_file('lab/model', 'weights')"
    result = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True)
    assert b"could not be downloaded" in result.stderr and b"OverflowError" not in result.stderr
