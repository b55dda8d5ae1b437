"""The animation of an inversion: the area function above the spectrogram of the resynthesis.

Matplotlib draws the static axes once per page, and Pillow draws the moving parts on each frame.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from babblelab.learner.inversion.fitting import Inversion
from babblelab.learner.inversion.tract import FrameArrays, Tract
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.spectrogram import draw_spectrogram
from babblelab.stimuli.video import write_video

FRAMES_PER_S = 25
PAGE_DURATION_S = 8
WIDTH_PX, HEIGHT_PX, DPI = 560, 360, 80
MAX_RADIUS_CM, AREA_TICKS_CM2 = 2.6, (1, 4, 9, 16)
SILENCE_RGB, VOICE_RGB, NOISE_RGB = np.array([(225, 228, 232), (86, 180, 233), (230, 159, 0)])
OUTLINE_RGB, CURSOR_RGB = (40, 40, 40), (213, 60, 0)
DYNAMIC_RANGE_DB = 45  # this far below the loudest frame, the tube has the colour of silence


def write_tract_animation(path: Path, inversion: Inversion, tract_class: type[Tract]) -> None:
    """Write the animation as a video, with the resynthesis as its audio track."""
    write_video(path, _generate_frames(inversion, tract_class), FRAMES_PER_S, inversion.audio)


class _AnimationPage:
    """The static background for `PAGE_DURATION_S` of audio from `start_s` on."""

    def __init__(self, audio: Audio, start_s: int, max_length_cm: float) -> None:
        self._start_s = start_s
        figure = Figure((WIDTH_PX / DPI, HEIGHT_PX / DPI), DPI)

        self._tube_axes = axes = figure.add_axes((0.1, 0.5, 0.87, 0.43))
        tick_radii_cm = np.sqrt(np.array(AREA_TICKS_CM2) / np.pi)
        tick_labels = [str(area_cm2) for area_cm2 in (*AREA_TICKS_CM2, 0, *AREA_TICKS_CM2)]
        axes.set(xlim=(0, 1.02 * max_length_cm), ylim=(-MAX_RADIUS_CM, MAX_RADIUS_CM), ylabel="Area (cm²)")
        axes.set_yticks([*-tick_radii_cm, 0, *tick_radii_cm], tick_labels)
        axes.set_xlabel("Distance from the glottis (cm)", labelpad=2)
        axes.set_title("The airway as a round tube. Blue: voice. Orange: noise.", size=10)

        self._spectrogram_axes = axes = figure.add_axes((0.1, 0.12, 0.87, 0.25))
        samples = audio.samples[start_s * audio.rate_hz :][: PAGE_DURATION_S * audio.rate_hz]
        draw_spectrogram(axes, Audio(samples, audio.rate_hz))
        axes.xaxis.set_major_formatter(lambda time_s, _: f"{start_s + time_s:g}")

        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        self._background = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def draw_frame(
        self, time_s: float, area_cm2: NDArray[np.float32], length_cm: float, tube_rgb: np.ndarray
    ) -> Image.Image:
        """Draw the tube and the time cursor on a copy of the background."""
        x_cm = np.linspace(0, length_cm, len(area_cm2) + 1).repeat(2)[1:-1]
        radius_cm = np.sqrt(area_cm2 / np.pi).clip(max=MAX_RADIUS_CM).repeat(2)
        outline_px = self._tube_axes.transData.transform(
            np.column_stack([[*x_cm, *x_cm[::-1]], [*radius_cm, *-radius_cm[::-1]]])
        )
        cursor_px = self._spectrogram_axes.get_xaxis_transform().transform(
            [(time_s - self._start_s, y) for y in (0, 1)]
        )
        image = self._background.copy()
        canvas = ImageDraw.Draw(image)
        canvas.polygon([(x, HEIGHT_PX - y) for x, y in outline_px], tuple(tube_rgb.astype(int)), OUTLINE_RGB)
        canvas.line([(x, HEIGHT_PX - y) for x, y in cursor_px], CURSOR_RGB, 2)
        return image


def _generate_frames(inversion: Inversion, tract_class: type[Tract]) -> Iterator[NDArray[np.uint8]]:
    times_s = np.arange(np.ceil(inversion.audio.duration_s * FRAMES_PER_S - 1e-6)) / FRAMES_PER_S
    frame_indices = np.rint(times_s * inversion.clock.frames_per_s).astype(int)
    arrays = {name: values[frame_indices] for name, values in inversion.arrays.items()}
    tube_colours, anatomy_images = _compute_tube_colours(arrays), tract_class.pictures(arrays)
    for index, time_s in enumerate(times_s):
        if index % (PAGE_DURATION_S * FRAMES_PER_S) == 0:
            page = _AnimationPage(inversion.audio, index // FRAMES_PER_S, float(arrays["length_cm"].max()))
        image = page.draw_frame(
            time_s, arrays["area_cm2"][index], arrays["length_cm"][index], tube_colours[index]
        )
        if anatomy_images is None:
            yield np.asarray(image)
        else:
            anatomy = next(anatomy_images)
            size_px = HEIGHT_PX * anatomy.shape[1] // anatomy.shape[0], HEIGHT_PX
            yield np.hstack([np.asarray(Image.fromarray(anatomy).resize(size_px)), np.asarray(image)])


def _compute_tube_colours(arrays: FrameArrays) -> NDArray[np.float64]:
    """Compute RGB colours, (frames, 3). Hue shows the ratio of voice to noise, and saturation the level."""
    powers = np.column_stack([arrays["voice_rms"], arrays["noise_rms"]]).astype(float) ** 2 + 1e-30
    total_power = powers.sum(1, keepdims=True)
    saturation = (1 + 10 * np.log10(total_power / total_power.max()) / DYNAMIC_RANGE_DB).clip(0)
    return SILENCE_RGB + saturation * (powers / total_power @ [VOICE_RGB, NOISE_RGB] - SILENCE_RGB)
