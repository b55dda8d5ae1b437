import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from babblelab.app.cli import COMMANDS

ROOT = Path(__file__).parents[2]
PACKAGES = ("api", "stimuli", "learner", "evaluation", "app")


def test_help_lists_every_command_and_imports_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "babblelab.app", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not modules & {"numpy", "pandas", "torch", "flask", "sqlalchemy", "pydantic"}


@pytest.mark.slow
def test_wheel_contains_every_package_file(tmp_path):
    source = tmp_path / "source"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {
        f"babblelab/{path.relative_to(source).as_posix().removeprefix('api/')}"
        for path in source.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected - set(wheel.namelist()) == set()


@pytest.mark.slow
def test_command_interrupted_in_finaliser_aborts_without_traceback():
    script = """
import signal, time, weakref
import babblelab.stimuli.checking
from babblelab.app.cli import main

def check(*arguments, **options):
    weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
    for _ in range(3000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
babblelab.stimuli.checking.check = check
main(["stimuli", "check", "."])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (1, "Aborted!")
