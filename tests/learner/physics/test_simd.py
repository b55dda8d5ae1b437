"""Invalidation of the on-disk cache of compiled kernels."""

import importlib
import sys

import pytest

PACKAGE_NAME = "example_kernels"
SOURCES = {
    "__init__.py": "",
    "constants.py": "GAIN = 2\n",
    "unrelated.py": "OFFSET = 0\n",
    "inner.py": """
from babblelab.learner.physics.simd import kernel
from .constants import GAIN

@kernel
def apply_gain(value):
    return GAIN * value
""",
    "outer.py": """
from babblelab.learner.physics.simd import cached_kernel
from example_kernels import inner

@cached_kernel
def compute_output(value):
    return inner.apply_gain(value)
""",
}


def unload_package():
    for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE_NAME]:
        del sys.modules[name]


def run_reimported_kernel():
    """Return the kernel's output for the input 10, and whether it was loaded from the cache."""
    unload_package()
    dispatcher = importlib.import_module(f"{PACKAGE_NAME}.outer").compute_output
    return dispatcher(10), bool(dispatcher.stats.cache_hits)


@pytest.fixture
def package_directory(tmp_path, monkeypatch):
    directory = tmp_path / PACKAGE_NAME
    directory.mkdir()
    for name, source in SOURCES.items():
        (directory / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    # Python's bytecode cache would miss an edit that keeps a file's size and mtime in seconds.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield directory
    unload_package()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old_text", "new_text", "expected_output", "expected_cache_hit"),
    [
        ("inner.py", "GAIN * value", "GAIN + value", 12, False),
        ("constants.py", "2", "3", 30, False),
        ("unrelated.py", "0", "1", 20, True),
    ],
    ids=["inlined kernel", "indirectly imported constant", "module not imported"],
)
def test_cached_kernel_after_edit_recompiles_only_for_dependency(
    package_directory, name, old_text, new_text, expected_output, expected_cache_hit
):
    assert run_reimported_kernel() == (20, False)
    (package_directory / name).write_text(SOURCES[name].replace(old_text, new_text))
    assert run_reimported_kernel() == (expected_output, expected_cache_hit)
    assert run_reimported_kernel() == (expected_output, True)
