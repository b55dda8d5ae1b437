"""Figures of a single token, and the axes that all figures share.

`learn` and `speak` write a learning curve, a spectrogram and the tract outlines for each token. Workers
import this module, so it avoids pandas and scipy. A `build_` function returns a new figure; a `plot_`
function draws on existing axes. `utterance_figures` has the layouts for connected speech.
"""

import io
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike, NDArray

from babblelab.learner.controls import Float32Array
from babblelab.learner.engines.engine import TubeGeometry
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import GestureRecord, LearnedToken
from babblelab.learner.pictures.spans import phone_spans
from babblelab.learner.pictures.style import (
    ACCENT_COLOUR,
    FIGURE_DPI,
    OUTLINE_X_LIMITS,
    OUTLINE_Y_LIMITS,
    PRIMARY_COLOUR,
    SECONDARY_COLOUR,
    TractOutline,
    format_title,
    get_outline_style,
)
from babblelab.learner.pictures.utterance_figures import (
    AnnotatedSpectrogram,
    build_outline_grid_figure,
    build_utterance_spectrogram_figure,
    select_phone_panels,
)
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.spectrogram import draw_spectrogram

MAX_CURVE_TITLE_LENGTH = 55
PHONES_PER_ANIMATION_PAGE = 26
# The rectangles of the outline, the area function and the spectrogram, as fractions of a video frame.
WORD_FRAME_LAYOUT = ((0.01, 0.04, 0.5, 0.86), (0.58, 0.62, 0.4, 0.29), (0.58, 0.1, 0.4, 0.35))
UTTERANCE_FRAME_LAYOUT = ((0.05, 0.42, 0.4, 0.51), (0.55, 0.55, 0.38, 0.35), (0.06, 0.09, 0.87, 0.24))


def encode_token_figures(
    record: GestureRecord, engine: VtlEngine, audio: Audio, losses: Sequence[float], final_loss: float
) -> dict[str, bytes]:
    """Return a token's PNG files by suffix. There is no learning curve if `losses` is empty."""
    title, tract_tier = format_title(record), record.build_gestures().tiers["tract"]
    shapes = tract_tier.compute_positions(tract_tier.compute_arrival_times_s())[0]
    if record.words:
        panels = select_phone_panels(record)
        outlines = [engine.compute_outline(shape) for shape in shapes[panels.target_indices]]
        figures = {
            "spectrogram": build_utterance_spectrogram_figure(record, audio),
            "tract": build_outline_grid_figure(title, panels, [outlines]),
        }
    else:
        outlines = [engine.compute_outline(shape) for shape in shapes]
        figures = {
            "spectrogram": build_spectrogram_figure(title, audio),
            "tract": build_tract_figure(title, tract_tier.labels, outlines),
        }
    if losses:
        curve_title = format_title(record, MAX_CURVE_TITLE_LENGTH)
        figures["curve"] = build_learning_curve_figure(curve_title, losses, final_loss)
    files = {}
    for name, figure in figures.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=FIGURE_DPI)
        files[f".{name}.png"] = buffer.getvalue()
    return files


def build_learning_curve_figure(title: str, losses: Sequence[float], final_loss: float) -> Figure:
    """Plot the loss of every trial, its running minimum, and the loss of the output audio."""
    figure = _create_figure(title)
    axes, trial_numbers = figure.subplots(), np.arange(1, len(losses) + 1)
    axes.plot(trial_numbers, losses, ".", color=SECONDARY_COLOUR, markersize=2, label="each trial")
    axes.plot(trial_numbers, np.minimum.accumulate(losses), color=PRIMARY_COLOUR, label="best so far")
    axes.plot(len(losses), final_loss, "o", color=ACCENT_COLOUR, label="final, on VocalTractLab")
    configure_loss_axes(axes, np.r_[losses, final_loss])
    axes.legend(loc="upper right", frameon=False)
    return figure


def build_spectrogram_figure(title: str, audio: Audio) -> Figure:
    """Plot the spectrogram of `audio`."""
    figure = _create_figure(title)
    draw_spectrogram(figure.subplots(), audio)
    return figure


def build_tract_figure(title: str, target_labels: Sequence[str], outlines: Sequence[TractOutline]) -> Figure:
    """Plot one midsagittal outline per target, side by side."""
    figure = _create_figure(title, 2.5 * len(target_labels) + 0.8, bottom_margin=0.1)
    panels = figure.subplots(1, len(target_labels), squeeze=False)[0]
    for axes, label, outline in zip(panels, target_labels, outlines, strict=True):
        plot_tract_outline(axes, outline)
        axes.set_title(label, y=-0.1, parse_math=False)
    return figure


def render_animation_frames(
    token: LearnedToken, audio: Audio, times_s: NDArray[np.float64]
) -> Iterator[NDArray[np.uint8]]:
    """Yield an RGB frame per time: the tract outline, its area function, and a cursor on the spectrogram.

    The animated artists are blitted onto a static background. The spectrogram of connected speech shows a
    few words at a time, and the background is drawn again for each such page.
    """
    record, shapes, engine = token.record, token.compute_tract_shapes(times_s), VtlEngine(token.speaker)
    tubes = engine.compute_tubes(shapes)

    figure = Figure(figsize=(9.6, 5.4), dpi=100)
    canvas = FigureCanvasAgg(figure)
    figure.suptitle(format_title(record), parse_math=False)
    outline_axes, area_axes, spectrogram_axes = map(
        figure.add_axes, UTTERANCE_FRAME_LAYOUT if record.words else WORD_FRAME_LAYOUT
    )
    outline_lines = plot_tract_outline(outline_axes, engine.compute_outline(shapes[0]))
    (area_line,) = area_axes.plot([], [], color=PRIMARY_COLOUR, animated=True)
    configure_area_axes(area_axes, [tubes])
    for line in outline_lines:
        line.set_animated(True)
    spectrogram = AnnotatedSpectrogram(record, audio, PHONES_PER_ANIMATION_PAGE) if record.words else None
    page_starts_s = spectrogram.page_edges_s[1:-1] if spectrogram else []
    frames_by_page = np.split(np.arange(len(times_s)), np.searchsorted(times_s, page_starts_s))

    for page_index, frame_indices in enumerate(frames_by_page):
        spectrogram_axes.clear()
        if spectrogram:
            spectrogram.plot_page(spectrogram_axes, page_index)
        else:
            _plot_word_spectrogram(spectrogram_axes, record, audio)
        cursor = spectrogram_axes.axvline(spectrogram_axes.get_xlim()[0], color=ACCENT_COLOUR, animated=True)
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        for frame_index in frame_indices:
            for line, points in zip(outline_lines, engine.compute_outline(shapes[frame_index]), strict=True):
                line.set_data(*points.T)
            area_line.set_data(*compute_area_vertices(tubes[frame_index]).T)
            cursor.set_xdata([times_s[frame_index]] * 2)
            canvas.restore_region(background)
            for artist in (*outline_lines, area_line, cursor):
                figure.draw_artist(artist)
            yield np.array(canvas.buffer_rgba())[..., :3]


def _plot_word_spectrogram(axes: Axes, record: GestureRecord, audio: Audio) -> None:
    draw_spectrogram(axes, audio)
    for span in phone_spans(record, audio.duration_s):
        centre_s = (span.start_s + span.end_s) / 2
        axes.text(centre_s, 1.03, span.label, ha="center", transform=axes.get_xaxis_transform())


def plot_tract_outline(axes: Axes, outline: TractOutline) -> list[Line2D]:
    """Draw a midsagittal outline, with the side of the tongue dashed, and return its lines."""
    lines = []
    for index, points in enumerate(outline):
        colour, line_style = get_outline_style(index)
        lines += axes.plot(*points.T, line_style, color=colour, linewidth=1.1)
    axes.set(xlim=OUTLINE_X_LIMITS, ylim=OUTLINE_Y_LIMITS, aspect="equal")
    axes.set_axis_off()
    return lines


def compute_area_vertices(tubes: TubeGeometry) -> Float32Array:
    """Return the vertices (points, 2) of the step plot of one area function, in cm and cm²."""
    edges_cm = np.r_[0, tubes.length_cm.cumsum()]
    return np.c_[edges_cm.repeat(2)[1:-1], tubes.area_cm2.repeat(2)]


def configure_area_axes(axes: Axes, tube_batches: Sequence[TubeGeometry]) -> None:
    """Label `axes` for area functions, with limits that fit all of `tube_batches`."""
    max_length_cm = max(float(tubes.length_cm.sum(-1).max()) for tubes in tube_batches)
    max_area_cm2 = max(float(tubes.area_cm2.max()) for tubes in tube_batches)
    axes.set(xlim=(0, max_length_cm * 1.02), ylim=(0, max_area_cm2 * 1.05))
    axes.set(xlabel="From the glottis (cm)", ylabel="Area (cm²)")
    axes.spines[["top", "right"]].set_visible(False)


def configure_loss_axes(axes: Axes, losses: ArrayLike) -> None:
    """Label `axes` for a learning curve, and choose a scale that suits `losses`.

    A narrow range is linear. A wide one is logarithmic, or symmetric-logarithmic if a loss is not positive.
    """
    values = np.asarray(losses, float)
    values = values[np.isfinite(values)]
    magnitudes = np.abs(values[values != 0])
    decades = np.log10(magnitudes.max() / magnitudes.min()) if len(magnitudes) else 0
    if decades > 0.7 and values.min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    elif decades > 0.7 and magnitudes.max() > 10 * np.median(magnitudes):
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(np.percentile(magnitudes, 10))))
    axes.set(xlabel="Trial", ylabel="Loss")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)


def _create_figure(title: str, width_in: float = 6.0, bottom_margin: float = 0.15) -> Figure:
    figure = Figure(figsize=(width_in, 3.2))
    figure.subplots_adjust(
        left=0.8 / width_in, right=1 - 0.15 / width_in, bottom=bottom_margin, top=0.88, wspace=0
    )
    figure.suptitle(title, parse_math=False)
    return figure
