import subprocess
import sys
from urllib.request import urlopen

import pandas as pd
import pytest

from babblelab.app.demo import WORDS, demo
from babblelab.stimuli.errors import InputError


@pytest.mark.slow
def test_demo_learns_intelligible_words_serves_them_and_resumes(tmp_path):
    command = [sys.executable, "-m", "babblelab.app", "demo", str(tmp_path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[1] for line in process.stdout if line.startswith("Listeners:"))
            assert address.startswith("http://127.0.0.1:")
            with urlopen(address.removesuffix("/s/demo") + "/healthz", timeout=60) as reply:
                assert reply.status == 200
        finally:
            process.terminate()
    summary = pd.read_csv(tmp_path / "report" / "summary.csv")
    assert summary["n"].tolist() == [len(WORDS)]
    assert summary["phoneme_accuracy"][0] >= 0.75

    responses = (tmp_path / "responses.csv").read_bytes()
    assert demo(tmp_path) == tmp_path / "service"
    assert (tmp_path / "responses.csv").read_bytes() == responses


def test_demo_in_nonempty_directory_changes_nothing(tmp_path):
    (tmp_path / "study.toml").write_text('name = "mine"')
    with pytest.raises(InputError, match="holds other work"):
        demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['name = "mine"']
