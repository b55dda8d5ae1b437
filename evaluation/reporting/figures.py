"""The report's figure types, drawn with matplotlib at no more than the width of a journal page.

Each `draw_*` function sets the size of an empty figure and fills it. `render_figure` applies the common style
and returns the image files, which are byte-identical on every run.
"""

import io
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from babblelab.evaluation.plotting import COLOURS, MARKERS, MAX_WIDTH_IN, format_label, lay_out_rows
from babblelab.evaluation.reporting.results import RATE_SUFFIXES
from babblelab.evaluation.tasks.analysis import Measure

MAX_LISTENER_POINTS = 300
MAX_SCATTER_POINTS = 2000
MAX_ANNOTATED_POINTS = 20
MIN_CONFUSION_PERCENT = 0.5

CHANCE_COLOUR = "#DDE1E6"
RC_PARAMS: dict[Any, Any] = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 8,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "text.parse_math": False,  # a $ in a label is literal
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "babblelab",
    "pdf.fonttype": 42,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E8EAED",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    **{f"{axis}tick.major.{key}": value for axis in "xy" for key, value in (("size", 2.5), ("width", 0.6))},
}
CJK_FONT = "Noto Sans CJK SC"
RC_PARAMS_LOCK = threading.Lock()  # matplotlib's settings are global, and the service is multithreaded


def render_figure(draw: Callable[[Figure], None], formats: Sequence[str]) -> dict[str, bytes]:
    """Call `draw` on a new figure, and return the file content for each of `formats`."""
    with RC_PARAMS_LOCK:
        images, has_missing_glyphs = _render_with_style(draw, formats, {})
        if has_missing_glyphs:
            style = {"font.family": ["DejaVu Sans", _load_cjk_font()], "svg.fonttype": "path"}
            outlined_images, has_missing_glyphs = _render_with_style(draw, formats, style)
            # For a script that neither font has, SVG text leaves the glyphs to the viewer's fonts.
            images = outlined_images | (
                {"svg": images["svg"]} if has_missing_glyphs and "svg" in images else {}
            )
    return images


def _render_with_style(
    draw: Callable[[Figure], None], formats: Sequence[str], style: dict[Any, Any]
) -> tuple[dict[str, bytes], bool]:
    """Return the file content for each of `formats`, and whether the fonts lack a glyph."""
    images = {}
    with mpl.rc_context(RC_PARAMS | style), warnings.catch_warnings(record=True) as records:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure = Figure(layout="constrained")
        draw(figure)
        for suffix in formats:
            buffer = io.BytesIO()
            date_key = "Date" if suffix == "svg" else "CreationDate"
            figure.savefig(buffer, format=suffix, metadata={date_key: None})
            images[suffix] = buffer.getvalue()
    other_records = [record for record in records if not str(record.message).startswith("Glyph")]
    for record in other_records:
        warnings.warn(record.message, stacklevel=3)
    return images, len(other_records) < len(records)


@cache
def _load_cjk_font() -> str:
    """Register the font for Chinese, Japanese and Korean with matplotlib, and return its family."""
    from noto_cjk_sans_otc import FONT_PATH

    manager = font_manager.fontManager
    manager.addfont(str(FONT_PATH))
    # The font has one weight. Without a bold entry, matplotlib logs a warning for each heading.
    manager.ttflist += [replace(entry, weight=700) for entry in manager.ttflist if entry.name == CJK_FONT]
    return CJK_FONT


def draw_rates(
    figure: Figure,
    rates: pd.DataFrame,
    measures: Sequence[Measure],
    headings: Sequence[str],
    label_column: str,
) -> None:
    """Draw a panel per measure, with each row's rate and interval over a bar up to its chance level."""
    panels = figure.subplots(1, len(measures), squeeze=False)[0]
    y, colours = lay_out_rows(figure, panels, headings, rates[label_column], row_height_in=0.2)
    for axes, measure in zip(panels, measures, strict=True):
        rate, low, high, chance_level = (100 * rates[measure.name + suffix] for suffix in RATE_SUFFIXES)
        axes.hlines(y, 0, chance_level, CHANCE_COLOUR, linewidth=8)
        axes.hlines(y, low, high, colours, linewidth=1.2)
        axes.scatter(rate, y, 16, colours, zorder=3, clip_on=False)
        _set_percent_axis(axes, f"{measure.label} (%)")


def draw_word_rates(figure: Figure, rates: pd.DataFrame, measures: Sequence[Measure]) -> None:
    """Draw a panel per measure, with a column per word and a colour per condition."""
    word_indices, words = pd.factorize(rates["word"], sort=True)
    condition_indices, conditions = pd.factorize(rates["condition"], sort=True)
    figure.set_size_inches(min(MAX_WIDTH_IN, 2.4 + 0.3 * len(rates)), 0.7 + 1.25 * len(measures))
    panels = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0]
    spacing = min(0.7 / len(conditions), 0.22)
    x = word_indices + (condition_indices - (len(conditions) - 1) / 2) * spacing
    for axes, measure in zip(panels, measures, strict=True):
        rate, low, high, chance_level = (100 * rates[measure.name + suffix] for suffix in RATE_SUFFIXES)
        axes.bar(x, chance_level.fillna(0), 0.85 * spacing, color=CHANCE_COLOUR)
        for index in range(len(conditions)):
            rows, colour = condition_indices == index, COLOURS[index]
            axes.vlines(x[rows], low[rows], high[rows], colour, linewidth=0.9)
            axes.scatter(x[rows], rate[rows], 12, colour, marker=MARKERS[index], zorder=3, clip_on=False)
        axes.set(
            ylim=(0, 100), xlim=(-0.6, len(words) - 0.4), yticks=[0, 50, 100], ylabel=f"{measure.label} (%)"
        )
        axes.grid(axis="y")
    is_crowded = sum(map(len, words)) > 70 or max(map(len, words)) > 8
    word_labels = [format_label(word, 16) for word in words]
    panels[-1].set_xticks(range(len(words)), word_labels, rotation=90 * is_crowded)
    if len(conditions) > 1:
        handles = [
            Line2D([], [], c=COLOURS[index], marker=MARKERS[index], ms=3.5, ls="")
            for index in range(len(conditions))
        ]
        labels = map(format_label, conditions)
        figure.legend(handles, labels, loc="outside upper right", ncols=3, handletextpad=0.1)


def draw_listener_distributions(
    figure: Figure, samples: Sequence[pd.DataFrame], headings: Sequence[str], labels: Sequence[str]
) -> None:
    """Draw a panel per column of `samples`, with a box plot per sample and a point per listener."""
    panels = figure.subplots(1, samples[0].shape[1], squeeze=False)[0]
    y, colours = lay_out_rows(figure, panels, headings, labels, row_height_in=0.3)
    rng = np.random.default_rng(0)
    for axes, column in zip(panels, samples[0].columns, strict=True):
        percentages = [100 * sample[column].dropna().to_numpy() for sample in samples]
        line_styles = {
            f"{element}props": {"linewidth": 0.7, "color": "0.25"} for element in ("box", "whisker", "median")
        }
        style = {"showfliers": False, "showcaps": False, "manage_ticks": False, **line_styles}
        axes.boxplot(percentages, positions=y, widths=0.66, orientation="horizontal", **style)
        for row, colour, values in zip(y, colours, percentages, strict=True):
            points = rng.permutation(values)[:MAX_LISTENER_POINTS]
            jitter = rng.uniform(-0.24, 0.24, len(points))
            axes.scatter(points, row + jitter, 9, colour, alpha=0.55, linewidths=0, clip_on=False)
        _set_percent_axis(axes, f"{column} (%)")


def draw_reaction_times(
    figure: Figure, samples_s: Sequence[np.ndarray], headings: Sequence[str], labels: Sequence[str]
) -> None:
    """Draw a histogram per sample, with a line at its median."""
    axes = figure.subplots()
    y, colours = lay_out_rows(figure, [axes], headings, labels, row_height_in=0.36)
    all_times_s = np.concatenate(samples_s)
    edges_s = np.linspace(min(all_times_s.min(), 0), max(np.quantile(all_times_s, 0.99) * 1.02, 0.1), 61)
    for row, colour, times_s in zip(y, colours, samples_s, strict=True):
        counts = np.histogram(times_s, edges_s)[0]
        baseline = row + 0.45
        tops = baseline - 0.85 * counts / counts.max(initial=1)
        axes.stairs(tops, edges_s, baseline=baseline, fill=True, color=colour, alpha=0.6)
        axes.vlines(np.median(times_s), baseline - 0.9, baseline, "0.15", linewidth=0.9)
    axes.set(xlabel="Reaction time (s)", xlim=edges_s[[0, -1]])
    axes.grid(axis="x")


def draw_funnel(figure: Figure, steps: Sequence[tuple[str, int]]) -> None:
    """Draw a bar per step, labelled with its count."""
    figure.set_size_inches(5.0, 0.3 + 0.26 * len(steps))
    axes = figure.subplots()
    counts = [count for _, count in steps]
    bars = axes.barh(range(len(steps)), counts, 0.68, color=COLOURS[0])
    axes.bar_label(bars, [f"{count:,}" for count in counts], padding=3)
    axes.set_yticks(range(len(steps)), [format_label(step, 44) for step, _ in steps])
    axes.set(xticks=[], xlim=(0, 1.12 * max(*counts, 1)), ylim=(len(steps) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)


def draw_confusion_matrix(figure: Figure, counts: pd.DataFrame) -> None:
    """Draw `counts` as row percentages. Cells below `MIN_CONFUSION_PERCENT` are left blank."""
    percentages = 100 * counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    targets = [format_label(target, 16) for target in counts.index]
    responses = [format_label(response, 16) for response in counts.columns]
    left_in, top_in = (0.32 + 0.062 * max(map(len, labels)) for labels in (targets, responses))
    cell_in = min(0.26, (MAX_WIDTH_IN - left_in - 0.1) / len(responses))
    width_in, height_in = left_in + cell_in * len(responses) + 0.1, top_in + cell_in * len(targets) + 0.1
    # The layout is explicit, because fitting hundreds of labels automatically would double the time.
    figure.set_layout_engine(None)  # with "none", the figure would still be drawn twice
    figure.set_size_inches(width_in, height_in)
    axes = figure.add_axes(
        (left_in / width_in, 0.1 / height_in, 1 - (left_in + 0.1) / width_in, 1 - (top_in + 0.1) / height_in)
    )
    axes.set(xlim=(0, len(responses)), ylim=(len(targets), 0), xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="0.6")
    axes.hlines(range(1, len(targets)), 0, len(responses), "#ECEEF1", linewidth=0.5)
    axes.vlines(range(1, len(responses)), 0, len(targets), "#ECEEF1", linewidth=0.5)
    axes.pcolor(np.ma.masked_less(percentages, MIN_CONFUSION_PERCENT), cmap="Blues", vmin=-6, vmax=108)

    font_size = min(7.0, 40 * cell_in)
    for (y, x), percentage in np.ndenumerate(percentages):
        if percentage >= MIN_CONFUSION_PERCENT:
            text = f"{percentage + 1e-9:.0f}"  # the offset rounds halves up
            colour = "white" if percentage > 55 else "0.12"
            axes.text(
                x + 0.5, y + 0.5, text, size=font_size - 0.5, c=colour, ha="center", va="center_baseline"
            )
    label_style: dict[str, Any] = {"size": font_size + 0.5, "va": "center_baseline"}
    for y, target in enumerate(targets):
        axes.text(-0.2, y + 0.5, target, ha="right", **label_style)
    has_symbols = all(len(target) <= 3 for target in targets) and not "".join(targets).isascii()
    for x, response in enumerate(responses):
        if has_symbols and len(response) <= (
            1 if max(response) >= "\u3040" else 3
        ):  # a rotated IPA symbol reads as another one
            axes.text(x + 0.5, -0.5, response, ha="center", **label_style)
        else:
            axes.text(x + 0.5, -0.2, response, rotation=90, rotation_mode="anchor", **label_style)
    bounds = axes.get_position()
    title_style: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold"}
    figure.text(0.1 / width_in, (bounds.y0 + bounds.y1) / 2, "Target", rotation=90, **title_style)
    figure.text((bounds.x0 + bounds.x1) / 2, 1 - 0.1 / height_in, "Response", **title_style)


def draw_scatter_plots(
    figure: Figure,
    points_by_title: Mapping[str, pd.DataFrame],
    x_label: str,
    y_label: str,
    has_diagonal: bool,
) -> None:
    """Draw a panel per frame of points, whose columns are `x`, `y` (a percentage), `condition` and `name`."""
    figure.set_size_inches(min(MAX_WIDTH_IN, 3.5 * len(points_by_title)), 3.1)
    panels = figure.subplots(1, len(points_by_title), squeeze=False)[0]
    conditions = list(
        dict.fromkeys(condition for points in points_by_title.values() for condition in points["condition"])
    )
    handles = {}
    for axes, (title, points) in zip(panels, points_by_title.items(), strict=True):
        if len(points) > MAX_SCATTER_POINTS:
            points = points.sample(MAX_SCATTER_POINTS, random_state=0)
        for condition, series in points.groupby("condition", observed=True):
            index = conditions.index(condition) if len(conditions) <= len(COLOURS) else 0
            style = {"marker": MARKERS[index], "alpha": 0.7, "linewidths": 0, "clip_on": False}
            handles[format_label(condition)] = axes.scatter(
                series["x"], series["y"], 18, COLOURS[index], **style
            )
        if len(points) <= MAX_ANNOTATED_POINTS:
            _annotate_points(axes, points)
        if has_diagonal:
            axes.plot([0, 100], [0, 100], color="0.7", linewidth=0.6, linestyle="--", zorder=0)
            axes.set_xlim(-3, 108)
        axes.set(
            title=title, xlabel=format_label(x_label, 60), ylabel=format_label(y_label, 56), ylim=(-3, 106)
        )
        axes.grid()
    if 1 < len(conditions) <= len(COLOURS):
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, handletextpad=0.1)


def _annotate_points(axes: Axes, points: pd.DataFrame) -> None:
    for position, names in points.groupby(["x", "y"])["name"]:
        if any(names) and " " not in "".join(names):  # sentences would overlap
            text = format_label(", ".join(names), 20)
            axes.annotate(text, position, (3, 3), textcoords="offset points", size=6.5, in_layout=False)


def _set_percent_axis(axes: Axes, label: str) -> None:
    axes.set(xlim=(0, 100), xticks=[0, 50, 100], xlabel=label)
    axes.grid(axis="x")
