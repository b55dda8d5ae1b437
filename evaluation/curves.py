"""The figure of psychometric functions, which several tasks share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from babblelab.evaluation.plotting import COLOURS, MARKERS, MAX_WIDTH_IN, format_label
from babblelab.evaluation.statistics.psychometric import compute_curve

MAX_CURVES = 36
MAX_INDIVIDUAL_CURVES = 100
CURVE_POINT_COUNT = 120


@dataclass(frozen=True)
class Curve:
    """The data and the fitted function of one condition.

    Attributes:
        label: Its name in the legend.
        points: A row per level, in ascending order, with the columns `x`, `estimate`, `low` and `high`.
        fit: A row of `PsychometricFit.build_table`. Without a fitted function, lines join the points.
        individual_fits: Rows of that table to draw as faint lines, such as one per listener.
    """

    label: str
    points: pd.DataFrame
    fit: pd.Series | None = None
    individual_fits: pd.DataFrame | None = None


def draw_curves(
    figure: Figure, curves: Sequence[Curve], x_label: str, y_label: str, *, is_proportion: bool = True
) -> None:
    """Size `figure` and draw the first `MAX_CURVES` curves, in as many panels as the colours require."""
    curves = curves[:MAX_CURVES]
    panel_count = math.ceil(len(curves) / len(COLOURS))
    column_count = min(panel_count, 2)
    row_count = math.ceil(panel_count / column_count)
    figure.set_size_inches(min(MAX_WIDTH_IN, 4.4 * column_count), 3.1 * row_count)
    panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel()
    for axes in panels[panel_count:]:
        axes.remove()
    for index, axes in enumerate(panels[:panel_count]):
        panel_curves = curves[index * len(COLOURS) : (index + 1) * len(COLOURS)]
        plot_curves(axes, panel_curves, is_proportion=is_proportion)
        axes.set(xlabel=format_label(x_label, 60), ylabel=format_label(y_label, 60))
        if len(curves) > 1:
            axes.legend(
                axes.containers,
                [format_label(curve.label, 24) for curve in panel_curves],
                loc="lower left",
                bbox_to_anchor=(0, 1.01),
                ncols=2 if max(len(curve.label) for curve in panel_curves) > 12 else 3,
                borderaxespad=0,
            )


def plot_curves(axes: Axes, curves: Sequence[Curve], *, is_proportion: bool = True) -> None:
    """Plot the points, functions and thresholds, with their intervals. Proportions become percentages."""
    factor = 100 if is_proportion else 1
    for index, curve in enumerate(curves):
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        x, fit = curve.points["x"].to_numpy(float), curve.fit
        y, low, high = (factor * curve.points[name].to_numpy(float) for name in ("estimate", "low", "high"))
        grid = np.linspace(x.min(), x.max(), CURVE_POINT_COUNT)
        if curve.individual_fits is not None:
            individual_fits = curve.individual_fits.dropna(subset=["threshold", "slope"])
            for _, row in individual_fits.head(MAX_INDIVIDUAL_CURVES).iterrows():
                axes.plot(grid, factor * compute_curve(row, grid), color=colour, linewidth=0.4, alpha=0.2)
        errors = np.maximum([y - low, high - y], 0)
        style = {"color": colour, "marker": marker, "markersize": 3.5, "elinewidth": 0.8, "zorder": 3}
        axes.errorbar(x, y, errors, linestyle="none", label=format_label(curve.label), **style)  # type: ignore[arg-type]
        if fit is None or fit[["threshold", "slope"]].isna().any():
            axes.plot(x, y, color=colour, linewidth=0.8, linestyle="-" if fit is None else ":")
            continue
        grid = np.linspace(min(x.min(), fit["threshold"]), max(x.max(), fit["threshold"]), CURVE_POINT_COUNT)
        axes.plot(grid, factor * compute_curve(fit, grid), color=colour, linewidth=1.3)
        midpoint = factor * (1 + fit["guess_rate"] - fit["lapse_rate"]) / 2
        axes.vlines(fit["threshold"], 0, midpoint, colour, linewidth=0.6, linestyle="--")
        limits = np.clip(fit[["threshold_low", "threshold_high"]].to_numpy(float), grid[0], grid[-1])
        axes.plot(limits, [midpoint] * 2, color=colour, linewidth=3, alpha=0.35, solid_capstyle="butt")
    if is_proportion:
        axes.set(ylim=(-2, 102), yticks=range(0, 101, 25))
    axes.grid(axis="y")
