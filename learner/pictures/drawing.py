"""`draw`: writes the figures, formant table and animations of learned sets. See docs/pictures.md.

Two figures cover whole sets: the learning curves and the vowel space. Three cover the tokens of one word or
sentence: the midsagittal shapes, the area functions and the parameter spread. Those three emphasise the first
token, and show the others in the background.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from babblelab.learner.controls import TRACT_CONTROLS, TRACT_UNITS, Float32Array
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import BEST_TRIALS_SUFFIX, CURVE_SUFFIX, LearnedToken, read_learned_tokens
from babblelab.learner.pictures.formants import measure_vowels
from babblelab.learner.pictures.style import (
    ACCENT_COLOUR,
    FIGURE_DPI,
    PRIMARY_COLOUR,
    SECONDARY_COLOUR,
    TONGUE_LINE_INDEX,
    format_title,
)
from babblelab.learner.pictures.token_figures import (
    build_tract_figure,
    compute_area_vertices,
    configure_area_axes,
    configure_loss_axes,
    render_animation_frames,
)
from babblelab.learner.pictures.utterance_figures import (
    build_area_grid_figure,
    build_outline_grid_figure,
    select_phone_panels,
)
from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_output_directory
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import FileNameAllocator, create_set_directory
from babblelab.stimuli.tables import escape_formula, read_table, to_numbers, write_table
from babblelab.stimuli.text import normalise_text
from babblelab.stimuli.video import write_video

CURVE_POINT_COUNT = 400
VOWEL_SPACE_COLUMNS = ["f2_hz", "f1_hz"]
BEST_TRIALS_COLUMN_PATTERN = re.compile(rf"(\d+) (.+) ({'|'.join(TRACT_CONTROLS)})")
HISTOGRAM_BIN_COUNT = 24
HISTOGRAM_WIDTH, HISTOGRAM_HEIGHT = 0.84, 0.72  # as fractions of a grid cell

FIGURE_FORMATS = ("png", "svg", "pdf")
FRAMES_PER_S = 60
ANIMATION_PADDING_S = 0.3  # silence at each end, because the first movement starts before the audio


class TargetControl(NamedTuple):
    """One learned control of one tract target: a column of a best-trials file."""

    target_index: int
    label: str
    control: str


def build_learning_curves_figure(tokens_by_set: Mapping[str, Sequence[LearnedToken]]) -> Figure | None:
    """Plot the learning curves of each set, or return None if no token has one.

    Each set has its own panel, because different loss functions have different scales. So has the connected
    speech of a set that also has words, because its search differs.
    """
    panels: dict[str, list[LearnedToken]] = defaultdict(list)
    for set_name, set_tokens in tokens_by_set.items():
        tokens = [token for token in set_tokens if token.get_path(CURVE_SUFFIX).exists()]
        is_mixed = len({bool(token.record.words) for token in tokens}) > 1
        for token in tokens:
            kind = "connected speech" if token.record.words else "words"
            panels[f"{set_name}: {kind}" if is_mixed else set_name].append(token)
    if not panels:
        return None
    column_count = min(len(panels), 3)
    row_count = math.ceil(len(panels) / column_count)
    figure = Figure(figsize=(max(4.2 * column_count, 6), 3.2 * row_count + 0.4), layout="constrained")
    for panel_number, (set_name, tokens) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(row_count, column_count, panel_number)
        _plot_learning_curves(axes, tokens)
        axes.set_title(set_name, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _plot_learning_curves(axes: Axes, tokens: Sequence[LearnedToken]) -> None:
    """Draw each token's running minimum and their median, in which a finished search keeps its last value."""
    curves = [_read_running_minimum(token) for token in tokens]
    lengths = [len(curve) for curve in curves]
    trial_numbers = np.unique(
        np.r_[np.linspace(1, max(lengths), CURVE_POINT_COUNT).astype(int), lengths].clip(1)
    )
    losses = np.array([np.r_[np.nan, curve][trial_numbers.clip(max=len(curve))] for curve in curves])
    lines = [
        np.c_[trial_numbers, token_losses][trial_numbers <= length]
        for token_losses, length in zip(losses, lengths, strict=True)
    ]
    axes.add_collection(
        LineCollection(lines, color=SECONDARY_COLOUR, linewidth=0.7, label="each token's best so far")
    )
    axes.plot(trial_numbers, np.median(losses, 0), color=PRIMARY_COLOUR, label="median")
    final_losses = [token.loss for token in tokens]
    axes.plot(lengths, final_losses, ".", color=ACCENT_COLOUR, label="final")
    configure_loss_axes(axes, np.r_[losses.ravel(), final_losses])


def _read_running_minimum(token: LearnedToken) -> NDArray[np.float64]:
    path = token.get_path(CURVE_SUFFIX)
    return np.fmin.accumulate(to_numbers(read_table(path, ["loss"])["loss"], path).to_numpy())


def build_vowel_space_figure(vowels: pd.DataFrame) -> Figure:
    """Plot F1 against F2 from the table of `measure_vowels`, with both axes reversed as in a vowel chart.

    Each row is a point, joined to its vowel's label at the median. Each set's medians have a convex hull.
    """
    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    colour_map = colormaps["tab10" if vowels["set"].nunique() <= 10 else "tab20"]
    handles, labels = [], []
    for set_index, (set_name, rows) in enumerate(vowels.groupby("set", sort=False)):
        measured_rows, colour = rows.dropna(subset=VOWEL_SPACE_COLUMNS), colour_map(set_index % colour_map.N)
        handles += axes.plot(*measured_rows[VOWEL_SPACE_COLUMNS].to_numpy().T, ".", color=colour, alpha=0.5)
        labels.append(f"{set_name} ({len(measured_rows)} of {len(rows)})")
        _plot_vowel_medians(axes, measured_rows, colour)
    axes.set(xlabel="F2 (Hz)", ylabel="F1 (Hz)")
    axes.invert_xaxis()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    title = "Vowels measured" if vowels.duplicated(["set", "file"]).any() else "Tokens measured"
    legend = figure.legend(handles, labels, loc="outside right upper", title=title, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _plot_vowel_medians(axes: Axes, rows: pd.DataFrame, colour: tuple[float, float, float, float]) -> None:
    medians = rows.groupby("vowel")[VOWEL_SPACE_COLUMNS].median()
    endpoints = np.array([medians.loc[rows["vowel"]], rows[VOWEL_SPACE_COLUMNS]])  # (2, tokens, F2 and F1)
    axes.plot(endpoints[..., 0], endpoints[..., 1], color=colour, alpha=0.25, linewidth=0.6)
    for vowel, (f2_hz, f1_hz) in medians.iterrows():
        axes.text(f2_hz, f1_hz, str(vowel), color=colour, weight="bold", ha="center", va="center")
    try:
        hull_vertices = medians.to_numpy()[ConvexHull(medians).vertices]
    except QhullError, ValueError:  # fewer than three vowels have no hull
        return
    axes.fill(*hull_vertices.T, fill=False, edgecolor=colour, linewidth=0.8, linestyle="--")


def build_shapes_figure(tokens: Sequence[LearnedToken]) -> Figure:
    """Plot the midsagittal outline at the closest approach to each target, or to a sentence's phones."""
    panels = select_phone_panels(tokens[0].record) if tokens[0].record.words else None
    target_indices = panels.target_indices if panels else slice(None)
    first_outlines, *other_outlines = (
        [
            VtlEngine(token.speaker).compute_outline(shape)
            for shape in token.compute_tract_shapes()[target_indices]
        ]
        for token in tokens
    )
    if panels:
        return build_outline_grid_figure(
            _format_word_title(tokens), panels, [first_outlines, *other_outlines]
        )
    figure = build_tract_figure(_format_word_title(tokens), tokens[0].target_labels, first_outlines)
    for target_index, axes in enumerate(figure.axes):
        _plot_background_lines(
            axes, [outlines[target_index][TONGUE_LINE_INDEX] for outlines in other_outlines]
        )
    return figure


def build_areas_figure(tokens: Sequence[LearnedToken]) -> Figure:
    """Plot the area function at the closest approach to each target, or to a sentence's phones."""
    if tokens[0].record.words:
        panels = select_phone_panels(tokens[0].record)
        lines_by_token = []
        for token in tokens:
            tubes = VtlEngine(token.speaker).compute_tubes(
                token.compute_tract_shapes()[panels.target_indices]
            )
            lines_by_token.append(
                [compute_area_vertices(tubes[index]) for index in range(len(panels.labels))]
            )
        return build_area_grid_figure(_format_word_title(tokens), panels, lines_by_token)
    labels = tokens[0].target_labels
    figure = Figure(figsize=(2.5 * len(labels) + 0.8, 2.9))
    figure.subplots_adjust(left=0.65 / figure.get_figwidth(), right=0.99, bottom=0.18, top=0.78, wspace=0.08)
    figure.suptitle(_format_word_title(tokens), parse_math=False)
    tube_batches = [VtlEngine(token.speaker).compute_tubes(token.compute_tract_shapes()) for token in tokens]
    for target_index, axes in enumerate(figure.subplots(1, len(labels), squeeze=False)[0]):
        first_line, *other_lines = (compute_area_vertices(tubes[target_index]) for tubes in tube_batches)
        _plot_background_lines(axes, other_lines)
        axes.plot(*first_line.T, color=PRIMARY_COLOUR)
        configure_area_axes(axes, tube_batches)
        axes.set_title(labels[target_index], parse_math=False)
        axes.label_outer()
    return figure


def _format_word_title(tokens: Sequence[LearnedToken]) -> str:
    first_token, *other_tokens = tokens
    suffix = f"  {first_token.stem}, over {len(other_tokens)} more" if other_tokens else ""
    separator = "\n" if suffix and first_token.record.words else ""
    return format_title(first_token.record) + separator + suffix


def _plot_background_lines(axes: Axes, lines: Sequence[Float32Array]) -> None:
    axes.add_collection(LineCollection(lines, color=SECONDARY_COLOUR, linewidth=0.7, zorder=1), autolim=False)


def build_spread_figure(tokens: Sequence[LearnedToken]) -> Figure | None:
    """Plot the distribution of each learned control over the best trials, as in Fig. 10 of Xu et al. (2024).

    Rows are targets and columns are controls, each over the speaker's range. The histograms show the first
    token's best trials, and the marks below them show every token's final target. The grid is drawn on one
    Axes, because sixty would be slow. Return None if the first token has no best-trials file.
    """
    first_token = tokens[0]
    if not first_token.get_path(BEST_TRIALS_SUFFIX).exists():
        return None
    best_trials, speaker = _read_best_trials(first_token), first_token.speaker
    targets = sorted({(key.target_index, key.label) for key in best_trials})
    controls = [control for control in TRACT_CONTROLS if any(key.control == control for key in best_trials)]
    width_in, height_in = max(0.85 * len(controls) + 1.1, 7), 0.7 * len(targets) + 1.3
    figure = Figure(figsize=(width_in, height_in))
    axes = figure.add_axes((1 / width_in, 0.65 / height_in, 1 - 1.1 / width_in, 1 - 1.3 / height_in))

    tick_labels = []
    for column_index, control in enumerate(controls):
        column = {key: values for key, values in best_trials.items() if key.control == control}
        lower_bound = min(
            speaker.low[TRACT_CONTROLS.index(control)], *(values.min() for values in column.values())
        )
        upper_bound = max(
            speaker.high[TRACT_CONTROLS.index(control)], *(values.max() for values in column.values())
        )
        tick_labels.append(f"{control}\n{lower_bound:.2g} to {upper_bound:.2g}\n{TRACT_UNITS[control]}")
        for key, trial_values in column.items():
            trial_fractions, final_fractions = (
                (values - lower_bound) / (upper_bound - lower_bound)
                for values in (trial_values, _get_final_values(tokens, key))
            )
            row_index = targets.index((key.target_index, key.label))
            _plot_histogram(axes, column_index, -row_index, trial_fractions, final_fractions)

    axes.set_xticks(np.arange(len(controls)) + HISTOGRAM_WIDTH / 2, tick_labels, fontsize=8)
    row_labels = [label for _, label in targets]
    axes.set_yticks(HISTOGRAM_HEIGHT / 2 - np.arange(len(targets)), row_labels, parse_math=False)
    axes.set(xlim=(-0.1, len(controls)), ylim=(0.8 - len(targets), 0.85))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    trial_count = max(map(len, best_trials.values()))
    caption = f"The {trial_count} best trials of {first_token.stem}. Red marks: each token's final target."
    figure.suptitle(f"{first_token.record.title}\n{caption}", parse_math=False, fontsize=11)
    return figure


def _read_best_trials(token: LearnedToken) -> dict[TargetControl, NDArray[np.float64]]:
    path = token.get_path(BEST_TRIALS_SUFFIX)
    table = read_table(path, ["loss"])
    best_trials = {}
    for column in table.columns:
        if match := BEST_TRIALS_COLUMN_PATTERN.fullmatch(column):
            key = TargetControl(int(match[1]), match[2], match[3])
            best_trials[key] = to_numbers(table[column], path).dropna().to_numpy()
    if not best_trials or not all(map(len, best_trials.values())):
        raise InputError(f"{path} needs values in columns named by a target and a control, such as '0 B LD'.")
    return best_trials


def _get_final_values(tokens: Sequence[LearnedToken], key: TargetControl) -> NDArray[np.float64]:
    """Return the value of a control in the gesture of each token that has the target."""
    tiers = (token.record.tiers["tract"] for token in tokens)
    return np.array(
        [
            tier.targets[key.target_index].target[key.control]
            for tier in tiers
            if key.target_index < len(tier.targets)
        ]
    )


def _plot_histogram(
    axes: Axes, x: int, y: int, trial_fractions: NDArray[np.float64], final_fractions: NDArray[np.float64]
) -> None:
    """Draw the grid cell with its lower left corner at (`x`, `y`). Values are fractions of the range."""
    counts, edges = np.histogram(trial_fractions, HISTOGRAM_BIN_COUNT, (0, 1))
    heights = HISTOGRAM_HEIGHT * counts / counts.max()
    axes.stairs(y + heights, x + HISTOGRAM_WIDTH * edges, baseline=y, fill=True, color=PRIMARY_COLOUR)
    axes.plot([x, x + HISTOGRAM_WIDTH], [y, y], color=SECONDARY_COLOUR, linewidth=0.8)
    mark_positions = x + HISTOGRAM_WIDTH * final_fractions.clip(0, 1)
    axes.plot(mark_positions, np.full(len(mark_positions), y - 0.08), "|", color=ACCENT_COLOUR)


def draw(
    sets: Sequence[Path | str] | Path | str,
    out: Path | str,
    *,
    animate: Collection[str] | str = (),
    figure_format: str = "png",
) -> list[Path]:
    """Draw the learning curves, vowel space, tract shapes, area functions and parameter spread of sets.

    Args:
        sets: One or more directories of sets created by `learn` or `speak`.
        out: A new or empty output directory.
        animate: One or more tokens to animate, in every set that has them. A file stem ("bad_2") selects that
            token, and a word ("bad") or a sentence selects its token with the lowest loss.
        figure_format: "png", "svg" or "pdf".

    Returns:
        The paths of the files written, sorted.

    Raises:
        InputError: A token has no valid gesture file, a name in `animate` matches no token, `figure_format`
            is unknown, or `out` is not empty. No files are left behind.
    """
    if figure_format not in FIGURE_FORMATS:
        raise InputError(f"figure_format must be one of {', '.join(FIGURE_FORMATS)}, not {figure_format!r}.")
    output_directory = Path(out)
    check_output_directory(output_directory)
    tokens_by_set = _read_tokens_by_set([sets] if isinstance(sets, str | Path) else sets)
    word_groups = [
        (set_name, stem, word_tokens)
        for set_name, tokens in tokens_by_set.items()
        for stem, word_tokens in _group_by_word(tokens)
    ]
    animations = _select_animations(tokens_by_set, [animate] if isinstance(animate, str) else animate)

    with create_set_directory(output_directory) as directory:

        def save_figure(figure: Figure | None, name: str) -> None:
            if figure:
                figure.savefig(directory / f"{name}.{figure_format}", dpi=FIGURE_DPI)

        vowels = measure_vowels(tokens_by_set)
        write_table(directory / "formants.csv", vowels.astype(object).map(escape_formula))
        save_figure(build_vowel_space_figure(vowels), "vowel-space")
        save_figure(build_learning_curves_figure(tokens_by_set), "learning-curves")
        for set_name, stem, word_tokens in track_progress(word_groups, "Words", len(word_groups)):
            (directory / set_name).mkdir(exist_ok=True)
            save_figure(build_shapes_figure(word_tokens), f"{set_name}/{stem}.shapes")
            save_figure(build_areas_figure(word_tokens), f"{set_name}/{stem}.areas")
            save_figure(build_spread_figure(word_tokens), f"{set_name}/{stem}.spread")
        for relative_path, token in track_progress(animations.items(), "Animations", len(animations)):
            _write_animation(token, directory / relative_path)
    return sorted(path for path in output_directory.rglob("[!.]*") if path.is_file())


def _read_tokens_by_set(directories: Sequence[Path | str]) -> dict[str, list[LearnedToken]]:
    """Read each distinct set, keyed by its directory's name. Duplicate names get a numeric suffix."""
    if not directories:
        raise InputError("sets is empty. Pass at least one learned set.")
    file_names = FileNameAllocator()
    distinct_directories = {Path(directory).resolve(): directory for directory in directories}
    return {
        Path(file_names.allocate_name(resolved_path.name)).stem: read_learned_tokens(directory)
        for resolved_path, directory in distinct_directories.items()
    }


def _group_by_word(tokens: Sequence[LearnedToken]) -> Iterator[tuple[str, list[LearnedToken]]]:
    """Yield a file stem for each word, and the word's tokens in ascending order of loss."""
    file_names, groups = FileNameAllocator(), defaultdict(list)
    for token in tokens:
        focus = str(token.record.learning.get("focus", ""))
        groups[token.record.text, focus, *token.target_labels].append(token)
    for (text, *_), word_tokens in groups.items():
        yield Path(file_names.allocate_name(text)).stem, sorted(word_tokens, key=lambda token: token.loss)


def _select_animations(
    tokens_by_set: Mapping[str, Sequence[LearnedToken]], names: Collection[str]
) -> dict[str, LearnedToken]:
    """Return the tokens that `names` select, keyed by the relative paths of their MP4 files."""
    animations: dict[str, LearnedToken] = {}
    for name in names:
        key, spelling = name.strip().lower().removesuffix(".wav"), normalise_text(name)
        selected_tokens = {}
        for set_name, tokens in tokens_by_set.items():
            matches = [token for token in tokens if key in (token.stem.lower(), token.record.text.lower())]
            matches = matches or [token for token in tokens if normalise_text(token.record.text) == spelling]
            if matches:
                best_token = min(matches, key=lambda token: token.loss)
                selected_tokens[f"{set_name}/{best_token.stem}.mp4"] = best_token
        if not selected_tokens:
            example = next(iter(tokens_by_set.values()))[0].stem
            raise InputError(f"No set has a word or token {name!r} to animate. Use a name such as {example}.")
        animations |= selected_tokens
    return animations


def _write_animation(token: LearnedToken, path: Path) -> None:
    """Write an MP4 file of the token's articulation with its audio, in real time."""
    audio = read_audio(token.stimulus.path)
    padded_audio = Audio(np.pad(audio.samples, round(ANIMATION_PADDING_S * audio.rate_hz)), audio.rate_hz)
    times_s = np.arange(-ANIMATION_PADDING_S, audio.duration_s + ANIMATION_PADDING_S, 1 / FRAMES_PER_S)
    write_video(path, render_animation_frames(token, audio, times_s), FRAMES_PER_S, padded_audio)
