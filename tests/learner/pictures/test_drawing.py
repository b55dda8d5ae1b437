"""`draw`, and the figures that it writes."""

import shutil

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from babblelab.learner.gesture_file import read_learned_tokens
from babblelab.learner.pictures.drawing import build_learning_curves_figure, build_spread_figure, draw
from babblelab.learner.pictures.token_figures import build_learning_curve_figure
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from tests.learner.example_sets import STORED_SET_DIRECTORY, run_command


@pytest.fixture
def set_directory(tmp_path):
    directory = shutil.copytree(STORED_SET_DIRECTORY, tmp_path / "my set")
    (directory / "bud_1.curve.csv").write_text("trial,loss\n1,9\n2,3\n3,5\n4,1\n")
    (directory / "bud_1.best.csv").write_text("loss,0 B LD,2 AH glide JA\n1,-0.5,-3\n3,-0.5,-6\n5,-0.5,-6\n")
    return directory


@pytest.mark.slow
def test_draw_with_animate_writes_all_figures_and_video_with_audio(set_directory, tmp_path):
    output_directory = tmp_path / "figures"
    result = run_command("draw", set_directory, "--out", output_directory, "--animate", "Bud")
    assert result.exit_code == 0, result.output
    for name in (
        "learning-curves",
        "vowel-space",
        "my_set/bud.shapes",
        "my_set/bud.areas",
        "my_set/bud.spread",
    ):
        with Image.open(output_directory / f"{name}.png") as image:
            assert 0.002 < (np.array(image.convert("L")) < 128).mean() < 0.2
    vowel = pd.read_csv(output_directory / "formants.csv").iloc[0]
    assert vowel["vowel"] == "AH"
    assert 450 < vowel["f1_hz"] < 750 < 1000 < vowel["f2_hz"] < 1500

    video_path = output_directory / "my_set" / "bud_1.mp4"
    with av.open(video_path) as container:
        tract_images = [
            frame.to_ndarray(format="gray")[:, :480].astype(int) for frame in container.decode(video=0)
        ]
    assert (np.abs(tract_images[0] - tract_images[len(tract_images) // 2]) > 100).sum() > 500
    expected_samples = read_audio(set_directory / "bud_1.wav").samples
    video_samples = read_audio(video_path).samples[round(0.3 * 44_100) :][: len(expected_samples)]
    assert np.corrcoef(video_samples, expected_samples)[0, 1] > 0.95


@pytest.mark.slow
def test_draw_invalid_input_raises_and_leaves_no_output(set_directory, tmp_path):
    output_directory = tmp_path / "out"
    with pytest.raises(InputError, match="holds other work"):
        draw(set_directory, set_directory)
    for animate in (["bad"], "bad"):
        with pytest.raises(InputError, match="'bad' to animate"):
            draw(str(set_directory), str(output_directory), animate=animate)
    (set_directory / "bud_1.best.csv").write_text("loss,other\n1,2\n")
    with pytest.raises(InputError, match=r"bud_1\.best\.csv needs"):
        draw(set_directory, output_directory)
    (set_directory / "manifest.csv").unlink()
    with pytest.raises(InputError, match=r"bud_1\.wav has no gesture"):
        draw(set_directory, output_directory)
    assert not output_directory.exists()


def test_learning_curves_figure_with_curve_file_shows_running_minimum(set_directory):
    figure = build_learning_curves_figure({"set": read_learned_tokens(set_directory)})
    assert figure.axes[0].lines[0].get_ydata().tolist() == [9, 3, 3, 1]


def test_learning_curves_figure_without_curve_file_is_none():
    assert build_learning_curves_figure({"spoken": read_learned_tokens(STORED_SET_DIRECTORY)}) is None


def test_spread_figure_histogram_heights_match_trial_counts(set_directory):
    axes = build_spread_figure(read_learned_tokens(set_directory)).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["B", "AH glide"]
    jaw_histogram = axes.patches[0].get_data()
    heights = jaw_histogram.values - jaw_histogram.baseline
    assert heights[heights > 0] / heights.max() == pytest.approx([1, 0.5])


@pytest.mark.parametrize(
    "losses",
    [[1e3, 1, 1e-4], [1e3, 0.1, 1e-3, 0], [50, 1, -0.2], [0, 0], [-3, -4], [1.32, 1.21], [np.inf, 9, 1]],
)
def test_learning_curve_figure_any_range_shows_all_losses_with_few_ticks(losses):
    figure = build_learning_curve_figure("word", losses, losses[-1])
    figure.draw_without_rendering()
    lower_limit, upper_limit = figure.axes[0].get_ylim()
    assert all(lower_limit <= loss <= upper_limit for loss in losses if np.isfinite(loss))
    assert 2 <= sum(lower_limit <= tick <= upper_limit for tick in figure.axes[0].get_yticks()) <= 12
