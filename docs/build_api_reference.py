"""Writes api.md from the signatures and docstrings of the names that `import babblelab` exposes."""

import inspect
import re
from annotationlib import Format
from pathlib import Path
from typing import Any

import babblelab

PAGE_PATH = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

Every name here is an attribute of `babblelab`, and is imported on first use.
[The Python interface](python.md) has an example, and each command's function.
`make docs` generates this page from the docstrings.
"""
SECTION_HEADING = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def format_section(match: re.Match[str]) -> str:
    """Convert a Google-style section to a Markdown list."""
    entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=    \S)", match[2]))
    if match[1] in ("Returns", "Yields"):
        return f"**{match[1]}:** {' '.join(entries)}\n"
    return f"**{match[1]}:**\n\n" + "".join(
        re.sub(r"^([^:]+):", r"- `\1`:", entry) + "\n" for entry in entries
    )


def format_entry(name: str, value: Any) -> str:
    text = f"## {name}\n\n"
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        signature = inspect.signature(value, annotation_format=Format.STRING)
        text += f"```text\n{name}{signature.format(max_width=100, quote_annotation_strings=False)}\n```\n\n"
    text = re.sub(r"<function .*>", "...", text)  # a default function's repr has its memory address
    docstring = SECTION_HEADING.sub(format_section, inspect.getdoc(value) or "").strip()
    return f"{text}{docstring}\n\nDefined in `{value.__module__}`.\n"


def build_page() -> str:
    entries = (
        format_entry(name, getattr(babblelab, name)) for name in sorted(babblelab.__all__, key=str.lower)
    )
    return "\n".join([INTRODUCTION, *entries])


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page(), encoding="utf-8")
