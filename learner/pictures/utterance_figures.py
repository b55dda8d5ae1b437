"""Figures of connected speech, whose size is bounded whatever the length of the utterance.

A spectrogram is divided into pages at word boundaries. A grid of panels is drawn on one Axes, because dozens
would be slow.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from babblelab.learner.controls import Float32Array, Float64Array
from babblelab.learner.gesture_file import GestureRecord
from babblelab.learner.pictures.spans import PhoneSpan, compute_word_spans, find_tract_targets, phone_spans
from babblelab.learner.pictures.style import (
    OUTLINE_X_LIMITS,
    OUTLINE_Y_LIMITS,
    PITCH_COLOUR,
    PRIMARY_COLOUR,
    SECONDARY_COLOUR,
    TONGUE_LINE_INDEX,
    TractOutline,
    format_title,
    get_outline_style,
)
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.phones import strip_stress
from babblelab.stimuli.spectrogram import draw_spectrogram

FIGURE_WIDTH_IN = 12.0
PHONES_PER_ROW, MAX_ROW_COUNT = 36, 12
ROW_HEIGHT_IN, ROW_BOTTOM_IN, SPECTROGRAM_HEIGHT_IN = 2.4, 0.5, 1.45
SIDE_MARGIN_IN, TITLE_HEIGHT_IN = 0.7, 0.4
MAX_FREQUENCY_KHZ = 8
PITCH_STEP_S = 0.005
PITCH_MARGIN_RATIO = 1.15  # between the extremes of the contour and the limits of its axis
# The tiers above a spectrogram, as fractions of its height.
PHONE_TIER, WORD_TIER = (1.0, 1.13), (1.13, 1.28)

GRID_COLUMN_COUNT, MAX_PANEL_COUNT = 8, 40
PANEL_LABEL_HEIGHT_IN, GRID_TITLE_HEIGHT_IN, GRID_CAPTION_HEIGHT_IN = 0.25, 0.6, 0.3
PANEL_FRACTION = 0.9  # of the width of its grid cell
MAX_PANEL_WORD_LENGTH = 14
LARYNX_MARGIN = 45  # in the outline's units: a panel does not clip a lowered larynx


class AnnotatedSpectrogram:
    """The spectrogram of an utterance, with its words, its phones and its pitch contour.

    The contour is the gesture's F0 control during voiced phones, which the vocal folds follow.

    Attributes:
        page_edges_s: The start of each page, followed by the end of the audio. A page has about
            `phones_per_page` phones, unless that would need more than `max_page_count` pages.
    """

    def __init__(
        self, record: GestureRecord, audio: Audio, phones_per_page: int, max_page_count: float = math.inf
    ) -> None:
        self._audio = audio
        self._phones = phone_spans(record, audio.duration_s)
        self._words = compute_word_spans(record, audio.duration_s)
        self._times_s = np.arange(0, audio.duration_s, PITCH_STEP_S)
        self._pitch_hz = _compute_pitch_contour_hz(record, self._phones, self._times_s)
        page_count = int(min(math.ceil(len(self._phones) / phones_per_page), max_page_count))
        starts_s = np.array([0, *(word.start_s for word in self._words[1:])])
        even_edges_s = np.arange(page_count) * audio.duration_s / page_count
        nearest_indices = np.unique(np.abs(starts_s - even_edges_s[:, None]).argmin(1))
        self.page_edges_s: list[float] = [*starts_s[nearest_indices].tolist(), audio.duration_s]

    def plot_page(self, axes: Axes, page_index: int) -> None:
        """Draw one page on `axes`, and its labels above it. All pages have the same scales."""
        start_s, end_s = self.page_edges_s[page_index : page_index + 2]
        rate_hz = self._audio.rate_hz
        excerpt = Audio(self._audio.samples[round(start_s * rate_hz) : round(end_s * rate_hz)], rate_hz)
        draw_spectrogram(axes, excerpt, 1000 * MAX_FREQUENCY_KHZ)
        axes.images[-1].set_extent((start_s, end_s, 0, MAX_FREQUENCY_KHZ))
        axes.set_yticks(range(0, MAX_FREQUENCY_KHZ + 1, 2))
        for spans, tier, font_size in (self._phones, PHONE_TIER, 7), (self._words, WORD_TIER, 10):
            _plot_tier(axes, [span for span in spans if start_s <= span.start_s < end_s], tier, font_size)
        self._plot_pitch(axes, (start_s <= self._times_s) & (self._times_s < end_s))
        axes.set(xlim=(start_s, start_s + np.diff(self.page_edges_s).max()), ylim=(0, MAX_FREQUENCY_KHZ))

    def _plot_pitch(self, axes: Axes, is_on_page: np.ndarray) -> None:
        low_hz = np.nanmin(self._pitch_hz) / PITCH_MARGIN_RATIO
        khz_per_hz = MAX_FREQUENCY_KHZ / (np.nanmax(self._pitch_hz) * PITCH_MARGIN_RATIO - low_hz)
        heights_khz = (self._pitch_hz[is_on_page] - low_hz) * khz_per_hz
        for colour, width in ("white", 3.5), (PITCH_COLOUR, 1.8):
            axes.plot(self._times_s[is_on_page], heights_khz, color=colour, linewidth=width)
        pitch_axis = axes.secondary_yaxis(
            "right",
            functions=(
                lambda height_khz: np.asarray(height_khz) / khz_per_hz + low_hz,
                lambda pitch_hz: (np.asarray(pitch_hz) - low_hz) * khz_per_hz,
            ),
        )
        pitch_axis.set_ylabel("F0 (Hz)")
        pitch_axis.set_color(PITCH_COLOUR)


def _compute_pitch_contour_hz(
    record: GestureRecord, spans: Sequence[PhoneSpan], times_s: Float64Array
) -> Float64Array:
    """Return the F0 control at `times_s`, or NaN outside the voiced phones."""
    tier = next(tier for tier in record.build_gestures().tiers.values() if "F0" in tier.controls)
    pitch_hz = tier.compute_positions(times_s[None])[0, :, tier.controls.index("F0")].astype(float)
    is_voiced = np.zeros(len(times_s), bool)
    for span in (spans[segment.position] for segment in record.build_segments() if segment.voiced):
        is_voiced[slice(*np.searchsorted(times_s, [span.start_s, span.end_s]))] = True
    return np.where(is_voiced, pitch_hz, np.nan)


def _plot_tier(axes: Axes, spans: Sequence[PhoneSpan], tier: tuple[float, float], font_size: int) -> None:
    """Draw the boundaries and labels of `spans` between the two heights of `tier`."""
    transform = axes.get_xaxis_transform()
    edges_s = sorted({time_s for span in spans for time_s in (span.start_s, span.end_s)})
    axes.vlines(edges_s, *tier, color=SECONDARY_COLOUR, linewidth=0.8, transform=transform, clip_on=False)
    for span in spans:
        label = span.label.rstrip("012") if tier == PHONE_TIER else span.label
        position = (span.start_s + span.end_s) / 2, tier[0] + 0.3 * (tier[1] - tier[0])
        axes.text(*position, label, ha="center", size=font_size, transform=transform, parse_math=False)


def build_utterance_spectrogram_figure(record: GestureRecord, audio: Audio) -> Figure:
    """Plot the spectrogram of connected speech in up to `MAX_ROW_COUNT` rows."""
    spectrogram = AnnotatedSpectrogram(record, audio, PHONES_PER_ROW, MAX_ROW_COUNT)
    row_count = len(spectrogram.page_edges_s) - 1
    height_in = row_count * ROW_HEIGHT_IN + TITLE_HEIGHT_IN
    figure = _create_figure(format_title(record), height_in)
    left = SIDE_MARGIN_IN / FIGURE_WIDTH_IN
    for row_index in range(row_count):
        bottom_in = (row_count - 1 - row_index) * ROW_HEIGHT_IN + ROW_BOTTOM_IN
        rectangle = left, bottom_in / height_in, 1 - 2 * left, SPECTROGRAM_HEIGHT_IN / height_in
        spectrogram.plot_page(figure.add_axes(rectangle), row_index)
    return figure


class PhonePanels(NamedTuple):
    """The phones that a grid shows: the label and the tract target of each, and how they were selected."""

    labels: list[str]
    target_indices: list[int]
    caption: str


def select_phone_panels(record: GestureRecord) -> PhonePanels:
    """Select every phone or, if there are over `MAX_PANEL_COUNT`, one instance of each distinct phone."""
    phones, target_indices = record.phones.split(), find_tract_targets(record)
    words = [word.text[:MAX_PANEL_WORD_LENGTH] for word in record.words for _ in range(word.phone_count)]
    indices, caption = list(range(len(phones))), "Each phone at the closest approach to its target."
    if len(phones) > MAX_PANEL_COUNT:
        symbols, first_indices = strip_stress(phones), dict[str, int]()
        for index in sorted(indices, key=lambda index: phones[index].endswith("0")):
            first_indices.setdefault(symbols[index], index)
        indices = sorted(first_indices.values())
        caption = f"The first instance of each phone, stressed if possible: {len(indices)} of {len(phones)}."
    labels = [f"{phones[index]} in {words[index]}" for index in indices]
    return PhonePanels(labels, [target_indices[index] for index in indices], caption)


def build_outline_grid_figure(
    title: str, panels: PhonePanels, outlines_by_token: Sequence[Sequence[TractOutline]]
) -> Figure:
    """Plot the first token's midsagittal outline in each panel, over the tongues of the other tokens."""
    (left, right), (bottom, top) = OUTLINE_X_LIMITS, OUTLINE_Y_LIMITS
    bottom -= LARYNX_MARGIN
    grid = _PanelGrid(
        title, panels, (left, bottom), (right - left, top - bottom), (top - bottom) / (right - left)
    )
    first_outlines, *other_outlines = outlines_by_token
    for outlines in other_outlines:
        grid.plot_lines([outline[TONGUE_LINE_INDEX] for outline in outlines], SECONDARY_COLOUR)
    for line_index, lines in enumerate(zip(*first_outlines, strict=True)):
        grid.plot_lines(lines, *get_outline_style(line_index))
    return grid.figure


def build_area_grid_figure(
    title: str, panels: PhonePanels, lines_by_token: Sequence[Sequence[Float32Array]]
) -> Figure:
    """Plot the first token's area function in each panel, over those of the other tokens."""
    length_cm, area_cm2 = np.ceil(np.max(lines_by_token, (0, 1, 2))).tolist()
    scales = f"Axes: 0 to {length_cm:g} cm from the glottis, and 0 to {area_cm2:g} cm²."
    panels = panels._replace(caption=f"{panels.caption} {scales}")
    grid = _PanelGrid(title, panels, (0, 0), (length_cm, area_cm2), 0.7)
    axis_lines = [np.array([(0, area_cm2), (0, 0), (length_cm, 0)], np.float32)] * len(panels.labels)
    for lines in (axis_lines, *lines_by_token[1:]):
        grid.plot_lines(lines, SECONDARY_COLOUR)
    grid.plot_lines(lines_by_token[0], PRIMARY_COLOUR)
    return grid.figure


class _PanelGrid:
    """A figure of labelled panels, each of which shows the data rectangle at `origin` with `size`."""

    def __init__(
        self,
        title: str,
        panels: PhonePanels,
        origin: tuple[float, float],
        size: tuple[float, float],
        aspect_ratio: float,
    ) -> None:
        cell_width_in = FIGURE_WIDTH_IN / GRID_COLUMN_COUNT
        panel_size_in = PANEL_FRACTION * cell_width_in * np.array([1, aspect_ratio])
        cell_height_in = panel_size_in[1] + PANEL_LABEL_HEIGHT_IN
        rows, columns = np.divmod(np.arange(len(panels.labels)), GRID_COLUMN_COUNT)
        height_in = (rows[-1] + 1) * cell_height_in + GRID_TITLE_HEIGHT_IN + GRID_CAPTION_HEIGHT_IN
        self.figure = _create_figure(title, height_in)
        self._axes = axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, FIGURE_WIDTH_IN), ylim=(0, height_in))
        axes.set_axis_off()
        self._origin, self._scale = np.array(origin), panel_size_in / size
        self._corners_in = np.c_[
            (columns + (1 - PANEL_FRACTION) / 2) * cell_width_in,
            (rows[-1] - rows) * cell_height_in + PANEL_LABEL_HEIGHT_IN + GRID_CAPTION_HEIGHT_IN,
        ]
        for (x_in, y_in), label in zip(self._corners_in, panels.labels, strict=True):
            axes.text(x_in + panel_size_in[0] / 2, y_in - 0.15, label, ha="center", size=9, parse_math=False)
        axes.text(FIGURE_WIDTH_IN / 2, 0.1, panels.caption, ha="center", size=9)

    def plot_lines(self, lines: Sequence[Float32Array], colour: str, line_style: str = "-") -> None:
        """Draw one polyline (points, 2) in each panel."""
        segments = [
            corner_in + (points - self._origin) * self._scale
            for corner_in, points in zip(self._corners_in, lines, strict=True)
        ]
        collection = LineCollection(segments, color=colour, linestyle=line_style, linewidth=0.8)
        self._axes.add_collection(collection, autolim=False)


def _create_figure(title: str, height_in: float) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH_IN, height_in))
    figure.suptitle(title, y=1 - 0.1 / height_in, parse_math=False)
    return figure
