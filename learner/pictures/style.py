"""The colours, line styles and titles that the learner's figures share."""

from collections.abc import Sequence

from babblelab.learner.controls import Float32Array
from babblelab.learner.gesture_file import GestureRecord

PRIMARY_COLOUR = "#22303c"
SECONDARY_COLOUR = "#9db4c4"
ACCENT_COLOUR = "#b5443c"
PITCH_COLOUR = "#0a6fd6"
FIGURE_DPI = 120
MAX_TITLE_LENGTH = 90
# Indices into the polylines of VocalTractLab's midsagittal outline.
TONGUE_LINE_INDEX = 6
TONGUE_SIDE_LINE_INDEX = 7
OUTLINE_X_LIMITS, OUTLINE_Y_LIMITS = (-150, 280), (-310, 70)

type TractOutline = Sequence[Float32Array]  # polylines, each of shape (points, 2)


def get_outline_style(line_index: int) -> tuple[str, str]:
    """Return the colour and the line style of one polyline of a midsagittal outline."""
    colour = ACCENT_COLOUR if line_index in (TONGUE_LINE_INDEX, TONGUE_SIDE_LINE_INDEX) else PRIMARY_COLOUR
    return colour, "--" if line_index == TONGUE_SIDE_LINE_INDEX else "-"


def format_title(record: GestureRecord, max_length: int = MAX_TITLE_LENGTH) -> str:
    """Return the title of a token's figures. That of connected speech is truncated to `max_length`."""
    if not record.words or len(record.title) <= max_length:
        return record.title
    return f"{record.title[:max_length].rsplit(' ', 1)[0]} \u2026"
