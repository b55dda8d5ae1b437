"""Writing a report's directory: the HTML page, and each table and figure as separate files.

The page embeds its styles, images and audio, and runs no script. The LaTeX tables need the packages booktabs,
graphicx and longtable. A listing file records what a report wrote, and only listed files are ever replaced or
removed.
"""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from babblelab.evaluation.blocks import FigureBlock, GalleryBlock, ReportBlock, ReportSection, TableBlock
from babblelab.evaluation.reporting.figures import render_figure
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.tables import write_spreadsheet, write_table

PAGE_FILE = "report.html"
SUMMARY_FILE = "summary.csv"
ESTIMATES_FILE = "estimates.csv"
REVIEW_FILE = "review.csv"
LISTING_FILE = ".report-files"
REPORT_FILE_PATTERN = re.compile(r"((tables|figures)/)?[a-z0-9-]+\.[a-z]+")
MAX_SLUG_LENGTH = 80
PIXELS_PER_POINT = 1.72

MAX_LATEX_FLOAT_LINES = 44
LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\, a bracket or an asterisk would be parsed as its argument
    "]": "{]}",
    "*": "{*}",
    "\u2013": "--",
    "\u2212": "$-$",
    "\u03c1": r"$\rho$",
    "χ": r"$\chi$",
    "²": "$^2$",
}


class ReportWriter:
    """Collects a report's files in memory and then writes them together.

    Args:
        output_directory: The report's directory, which need not exist.
        figure_formats: The file suffixes of each figure. They must include "svg", which the page embeds.

    Raises:
        InputError: If `output_directory` is a file, or has a page or summary that no report wrote.
    """

    def __init__(self, output_directory: Path, figure_formats: Sequence[str]) -> None:
        self._directory = output_directory
        self._figure_formats = figure_formats
        self._file_writers: dict[str, Callable[[Path], None]] = {}
        self._slug_counts: Counter[tuple[str, str]] = Counter()
        self._block_counts: Counter[type] = Counter()
        listing_path = output_directory / LISTING_FILE
        listed_files = listing_path.read_text("utf-8").split() if listing_path.is_file() else []
        self._previous_files = set(filter(REPORT_FILE_PATTERN.fullmatch, listed_files))
        self._check_replaceable([PAGE_FILE, SUMMARY_FILE])

    def add_summary(self, name: str, summary: pd.DataFrame) -> None:
        """Add `SUMMARY_FILE` or `ESTIMATES_FILE`. Programs read them, so they have no byte-order mark."""
        self._file_writers[name] = lambda path: write_table(path, summary)

    def add_review(self, review: pd.DataFrame) -> None:
        """Add `review.csv`, unless `review` is empty."""
        if len(review):
            self._add_spreadsheet(REVIEW_FILE, review)

    def add_page(self, title: str, subtitle: str, sections: Sequence[ReportSection]) -> None:
        """Add the page, and the files of each of its tables and figures."""
        contexts: list[dict[str, Any]] = [
            {"title": section.title, "anchor": self._reserve_slug("anchors", section.title), "entries": []}
            for section in sections
        ]
        blocks = [
            (context, block)
            for context, section in zip(contexts, sections, strict=True)
            for block in section.blocks
        ]
        for context, block in track_progress(blocks, "Drawing", len(blocks)):
            context["entries"].append(self._add_block(block))
        for section in sections:
            if section.latex_file:
                paragraphs = (escape_latex(block) for block in section.blocks if isinstance(block, str))
                self._add_file(section.latex_file, ("\n\n".join(paragraphs) + "\n").encode())
        self._add_file(PAGE_FILE, _render_html(title, subtitle, contexts).encode(errors="replace"))

    def write_files(self) -> Path:
        """Write all files, remove the previous report's obsolete ones, and return the path of the page.

        The listing is written first and the page last, so that an interrupted run can be repeated.
        `review.csv` is never removed, since it may hold the user's edits.

        Raises:
            InputError: If a file would replace one that no report wrote.
        """
        files = set(self._file_writers)
        self._check_replaceable(self._file_writers)
        self._write_listing(files | self._previous_files)
        for name in sorted(self._file_writers, key=lambda name: name == PAGE_FILE):
            self._file_writers[name](self._directory / name)
        for name in self._previous_files - files - {REVIEW_FILE}:
            (self._directory / name).unlink(missing_ok=True)
        self._write_listing(files | (self._previous_files & {REVIEW_FILE}))
        return self._directory / PAGE_FILE

    def _add_block(self, block: ReportBlock) -> dict[str, Any]:
        """Add the files of `block`, and return its template context."""
        self._block_counts[type(block)] += 1
        context = {"block": block, "number": self._block_counts[type(block)]}
        match block:
            case TableBlock():
                return context | self._add_table(block)
            case FigureBlock():
                return context | self._add_figure(block)
            case GalleryBlock():
                return context | {"type": "Gallery"}
        return context | {"type": "Paragraph"}

    def _add_table(self, table: TableBlock) -> dict[str, Any]:
        slug = self._reserve_slug("tables", table.name)
        self._add_spreadsheet(f"tables/{slug}.csv", table.data)
        self._add_file(f"tables/{slug}.tex", format_latex_table(table, slug).encode(errors="replace"))
        return {"type": "Table", "files": f"tables/{slug}.csv, .tex"}

    def _add_figure(self, figure: FigureBlock) -> dict[str, Any]:
        slug = self._reserve_slug("figures", figure.name)
        images = render_figure(figure.draw, self._figure_formats)
        for suffix, content in images.items():
            self._add_file(f"figures/{slug}.{suffix}", content)
        width_pt = float(re.findall(rb'width="([\d.]+)pt"', images["svg"][:1000])[0])
        return {
            "type": "Figure",
            "files": f"figures/{slug}.{', .'.join(self._figure_formats)}",
            "url": encode_data_url("image/svg+xml", images["svg"]),
            "width_px": round(PIXELS_PER_POINT * width_pt),
        }

    def _reserve_slug(self, namespace: str, text: str) -> str:
        """Convert `text` to a name that is valid on every file system and unique in `namespace`."""
        slug = re.sub(r"[^a-z0-9]+", "-", text.lower())[:MAX_SLUG_LENGTH].strip("-")
        self._slug_counts[namespace, slug] += 1
        count = self._slug_counts[namespace, slug]
        return slug if count == 1 else f"{slug}--{count}"

    def _add_file(self, name: str, content: bytes) -> None:
        self._file_writers[name] = lambda path: write_file(path, content)

    def _add_spreadsheet(self, name: str, frame: pd.DataFrame) -> None:
        self._file_writers[name] = lambda path: write_spreadsheet(path, frame)

    def _write_listing(self, names: set[str]) -> None:
        write_file(self._directory / LISTING_FILE, "\n".join([*sorted(names), ""]).encode())

    def _check_replaceable(self, names: Iterable[str]) -> None:
        if self._directory.exists() and not self._directory.is_dir():
            raise InputError(f"{self._directory} is a file, but --out must be a directory.")
        for name in names:
            if (path := self._directory / name).exists() and name not in self._previous_files:
                raise InputError(f"{path} is not from an earlier report. Move it, or choose another --out.")


def encode_data_url(media_type: str, content: bytes) -> str:
    """Encode `content` as a base64 data URL."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _render_html(title: str, subtitle: str, sections: Sequence[dict[str, Any]]) -> str:
    environment = Environment(
        loader=PackageLoader("babblelab.evaluation.reporting", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(title=title, subtitle=subtitle, sections=sections)


def escape_latex(text: str) -> str:
    """Escape `text` so that LaTeX typesets it literally."""
    return re.sub(r"[\x00-\x20\x7f]+", " ", text).translate(str.maketrans(LATEX_ESCAPES))


def format_latex_table(table: TableBlock, label: str) -> str:
    """Format `table` as a float that shrinks to the line width, or as a longtable if it exceeds a page."""
    numeric_column_count = len(table.header) - table.label_column_count
    column_spec = "@{}" + "l" * table.label_column_count + "r" * numeric_column_count + "@{}"
    head = [r"\toprule", " & ".join(map(escape_latex, table.header)) + r" \\", r"\midrule"]
    body = _format_latex_rows(table)
    caption = rf"\caption{{{escape_latex(table.caption)}}}\label{{tab:{label}}}"
    if len(body) > MAX_LATEX_FLOAT_LINES:
        lines = [
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{column_spec}}}",
            caption + r" \\",
            *head,
            r"\endfirsthead",
            *head,
            r"\endhead",
            *body,
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    else:
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\small",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{column_spec}}}",
            *head,
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx,longtable}", *lines, ""])


def _format_latex_rows(table: TableBlock) -> list[str]:
    """Format each row as up to three lines: its values, intervals and chance levels."""
    lines = []
    for row in table.rows:
        if isinstance(row, str):
            heading = rf"\textit{{{escape_latex(row)}}}"
            lines.append(rf"\addlinespace\multicolumn{{{len(table.header)}}}{{@{{}}l}}{{{heading}}} \\")
            continue
        for font_size, texts in zip(
            ("", r"\scriptsize ", r"\scriptsize "), zip(*row, strict=True), strict=True
        ):
            if any(texts):
                lines.append(
                    " & ".join(font_size + escape_latex(text) if text else "" for text in texts) + r" \\"
                )
    return lines
