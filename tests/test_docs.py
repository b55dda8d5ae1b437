"""The manual's links, commands and names exist, and the examples whose fence says `tested` run."""

import ast
import pkgutil
import re
import shlex
import shutil
from functools import cache
from itertools import pairwise
from pathlib import Path

import click
import pandas as pd
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from babblelab.app.cli import main
from babblelab.stimuli.tables import write_table

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
QUICK_OPTIONS = {"learn": "--tokens 1 --trials 0 --no-pictures", "recognise": "--model tiny"}


@cache
def parse_tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_links(page):
    """List the file and the anchor of each link or image inside the repository."""
    children = (child for token in parse_tokens(page) for child in token.children or ())
    targets = filter(None, (child.attrGet("href") or child.attrGet("src") for child in children))
    parts = (target.partition("#") for target in targets if "://" not in target)
    return [((page.parent / (file or page.name)).resolve(), anchor) for file, _, anchor in parts]


def list_anchors(page):
    headings = (
        text.content for opening, text in pairwise(parse_tokens(page)) if opening.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_fences(page, word=""):
    return [token for token in parse_tokens(page) if token.type == "fence" and word in token.info]


def parse_commands(fence):
    """Return the arguments of each call of babblelab."""
    calls = re.findall(r"(?:^|[ /])babblelab ([a-z][^&|\n]*)", fence.content.replace("\\\n", " "), re.M)
    return [shlex.split(call, comments=True) for call in calls] if fence.info[:2] in ("", "sh") else []


def parametrise_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@parametrise_pages(PAGES)
def test_links_have_existing_targets(page):
    for file, anchor in list_links(page):
        assert file.exists()
        assert not anchor or anchor in list_anchors(file)


def test_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in list_links(PAGES[0])}


@parametrise_pages(PAGES)
def test_commands_options_and_python_names_exist(page):
    for arguments in (
        call for fence in list_fences(page) for call in parse_commands(fence) if call[0] != "babblelab"
    ):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), name := arguments.pop(0))
            assert command, name
        options = {option for param in command.params for option in (*param.opts, *param.secondary_opts)}
        assert {word.partition("=")[0] for word in arguments if word.startswith("--")} <= {*options, "--help"}
    names = re.findall(r"`(babblelab\.(?!sqlite|service|env)\w[\w.]*)", page.read_text("utf-8"))
    for node in (node for fence in list_fences(page, "python") for node in ast.parse(fence.content).body):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    for name in names:
        pkgutil.resolve_name(name)


@pytest.mark.slow
@parametrise_pages([page for page in PAGES if list_fences(page, "tested")])
def test_examples_run_without_error(page, tmp_path, monkeypatch):
    """Run the examples in order, in a directory with the files that the manual assumes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    for name in ("BABBLELAB_HOME", "BABBLELAB_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    Path("natural").mkdir()
    for word in ("bad", "bead"):
        shutil.copy(ROOT / "tests/learner/formats/1/bud_1.wav", f"natural/{word}.wav")
    write_table("answers.xlsx", pd.DataFrame({"target": ["bad"], "response": ["bed"], "rt_ms": [812.5]}))
    notebook = {"__name__": "__main__"}
    for fence in list_fences(page, "tested"):
        language, _, *file = fence.info.split()
        if file:
            Path(*file).write_text(fence.content, encoding="utf-8")
        elif language == "python":
            exec(compile(fence.content, page.name, "exec"), notebook)
        for arguments in parse_commands(fence):
            line = [*arguments, *QUICK_OPTIONS.get(arguments[0], "").split()]
            result = CliRunner().invoke(main, line, catch_exceptions=False)
            assert result.exit_code == 0, result.output
