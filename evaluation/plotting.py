"""The sizes, colours and row layout that all of a report's figures share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import blended_transform_factory

MAX_WIDTH_IN = 7.0
MAX_FIGURE_ROWS = 60
MAX_LABEL_LENGTH = 34

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # the Okabe-Ito palette
MARKERS = "osD^vP"


def lay_out_rows(
    figure: Figure,
    panels: Sequence[Axes],
    headings: Sequence[str],
    labels: Sequence[str],
    row_height_in: float,
) -> tuple[np.ndarray, list[str]]:
    """Size the figure and write the row labels under bold headings. Return each row's y and colour."""
    heading_rows: dict[int, str] = {}
    y: list[int] = []
    previous_heading = None
    for heading in headings:
        if heading != previous_heading:
            heading_rows[len(y) + len(heading_rows)] = heading
        y.append(len(y) + len(heading_rows))
        previous_heading = heading
    row_count = len(y) + len(heading_rows)
    figure.set_size_inches(min(MAX_WIDTH_IN, 3.0 + 2.0 * len(panels)), 0.5 + row_height_in * row_count)
    for axes in panels:
        axes.set(yticks=[], ylim=(row_count - 0.4, -0.4))
    panels[0].set_yticks(y, [format_label(label) for label in labels])
    panels[0].tick_params(axis="y", length=0, pad=6)
    # Each heading spans all panels, on a white band that separates the groups.
    transform = blended_transform_factory(figure.transFigure, panels[0].transData)
    for row, heading in heading_rows.items():
        figure.add_artist(
            Rectangle((0, row - 0.5), 1, 1, color="white", transform=transform, in_layout=False)
        )
        text = format_label(heading, 70)
        figure.text(0.006, row + 0.1, text, weight="bold", va="center", transform=transform, in_layout=False)
    distinct_labels = list(dict.fromkeys(labels))
    has_enough_colours = len(distinct_labels) <= len(COLOURS)
    colours = [COLOURS[distinct_labels.index(label) if has_enough_colours else 0] for label in labels]
    return np.array(y), colours


def format_label(value: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Truncate user-supplied text for an axis, and replace the characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in str(value))
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
