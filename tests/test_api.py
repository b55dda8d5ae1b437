"""The root package, its reference page and the example notebook."""

import inspect
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import babblelab

ROOT = Path(__file__).parents[1]


def test_import_loads_no_subpackage():
    script = "import babblelab, sys; assert 'learn' in dir(babblelab); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "torch", "babblelab.learner", "babblelab.app"}.intersection(modules)


@pytest.mark.parametrize("name", babblelab.__all__)
def test_public_name_documents_every_parameter(name):
    value = getattr(babblelab, name)
    docstring = inspect.getdoc(value)
    if value is not babblelab.InputError:
        signature = inspect.signature(value, annotation_format=inspect.Format.STRING)
        assert [parameter for parameter in signature.parameters if f"    {parameter}:" not in docstring] == []
    assert docstring


def test_api_reference_matches_docstrings():
    generator = runpy.run_path(str(ROOT / "docs/build_api_reference.py"))
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == generator["build_page"](), "run `make docs`"


@pytest.mark.slow
def test_example_notebook_runs_to_report(tmp_path, monkeypatch):
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path / "cache"))
    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert (tmp_path / "report/summary.csv").read_text(encoding="utf-8-sig").count("whisper-tiny") == 2
