"""`export`: writes a learned set as VocalTractLab tract sequences and Praat TextGrids.

A tract sequence is a text file with the state of the glottis and of the tract every 110 samples. Every tier
of a TextGrid covers the whole audio; a pause is an empty interval.
"""

import re
import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from praatio.textgrid import IntervalTier, Textgrid

from babblelab.learner.controls import (
    GLOTTIS_CONTROLS,
    SAMPLES_PER_STATE,
    SEQUENCE_STEP_SAMPLES,
    TRACT_CONTROLS,
)
from babblelab.learner.gesture_file import GestureRecord, LearnedToken, TierRecord, read_learned_tokens
from babblelab.learner.motor.gestures import Gestures
from babblelab.learner.pictures.spans import compute_word_spans, phone_spans
from babblelab.learner.speakers.speaker import Speaker
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.files import check_output_directory
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import (
    FileNameAllocator,
    StimulusSet,
    create_set_directory,
    read_set,
    write_manifest,
)

# VocalTractLab skips exactly six comment lines.
SEQUENCE_HEADER = f"""\
# A tract sequence for VocalTractLab, from babblelab. Load the speaker file beside it first.
# Below these comments: the model of the vocal folds, and the number of states.
# Then two lines for each state, every {SEQUENCE_STEP_SAMPLES} samples at 44100 Hz:
# {" ".join(GLOTTIS_CONTROLS)}
# {" ".join(TRACT_CONTROLS)}
#
Geometric glottis
"""


def export(source: Path | str, out: Path | str) -> StimulusSet:
    """Write each token's audio, tract sequence and TextGrid, and the speaker file, as a new stimulus set.

    Args:
        source: The directory of a set created by `learn` or `speak`.
        out: A new or empty output directory.

    Returns:
        The set in `out`. Its manifest has the columns `tract_sequence`, `textgrid` and `speaker_file`.

    Raises:
        InputError: A token has no valid gesture file, or `out` is not empty.
    """
    check_output_directory(Path(out))
    tokens, file_names = read_learned_tokens(source), FileNameAllocator()
    speakers = dict.fromkeys(token.speaker for token in tokens)
    speaker_files = {
        speaker: f"{Path(file_names.allocate_name(speaker.name)).stem}.speaker" for speaker in speakers
    }
    with create_set_directory(Path(out)) as directory:
        for speaker, file_name in speaker_files.items():
            (directory / file_name).write_text(_format_speaker_file(speaker), encoding="utf-8")
        rows = [
            _export_token(token, directory) | {"speaker_file": speaker_files[token.speaker]}
            for token in track_progress(tokens, "Tokens", len(tokens))
        ]
        write_manifest(directory, rows)
    return read_set(out)


def _export_token(token: LearnedToken, directory: Path) -> dict[str, str]:
    """Write a token's files to `directory`, and return its manifest row."""
    audio_path = token.stimulus.path
    sequence_path, textgrid_path = directory / f"{token.stem}.txt", directory / f"{token.stem}.TextGrid"
    shutil.copyfile(audio_path, directory / audio_path.name)
    sequence_path.write_text(_format_tract_sequence(token.record.build_gestures()), encoding="utf-8")
    _write_textgrid(textgrid_path, token.record, read_audio(audio_path).duration_s)
    row = {column: cell for column, cell in token.stimulus.to_row().items() if column != "gesture"}
    return row | {
        "file": audio_path.name,
        "tract_sequence": sequence_path.name,
        "textgrid": textgrid_path.name,
    }


def _format_speaker_file(speaker: Speaker) -> str:
    """Enable the automatic tongue root, as during learning. VocalTractLab then ignores TRX and TRY."""
    return re.sub(r"""automatic_calc\s*=\s*["']0["']""", 'automatic_calc="1"', speaker.xml)


def _format_tract_sequence(gestures: Gestures) -> str:
    """Format a batch of size 1, interpolating linearly between the states used to render its audio."""
    tract, glottis = (states[0] for states in gestures.sample_controls())
    input_positions = np.arange(len(tract)) * SAMPLES_PER_STATE
    output_positions = np.arange(0, input_positions[-1] + 1, SEQUENCE_STEP_SAMPLES)
    glottis_rows, tract_rows = (
        np.transpose([np.interp(output_positions, input_positions, trajectory) for trajectory in states.T])
        for states in (glottis, tract)
    )
    lines = (
        " ".join(f"{value:.7g}" for value in row)
        for state in zip(glottis_rows, tract_rows, strict=True)
        for row in state
    )
    return f"{SEQUENCE_HEADER}{len(output_positions)}\n" + "".join(f"{line}\n" for line in lines)


def _write_textgrid(path: Path, record: GestureRecord, duration_s: float) -> None:
    """Write the acoustic tiers `words` and `phones`, then the target onsets of each tier of the gesture."""
    spans = {"words": compute_word_spans(record, duration_s), "phones": phone_spans(record, duration_s)}
    tiers = {name: [(span.start_s, span.end_s, span.label) for span in spans[name]] for name in spans}
    for name, tier in record.tiers.items():
        tiers[f"{name} targets"] = list(_iterate_target_intervals(tier, duration_s))
    textgrid = Textgrid(0, duration_s)
    for name, intervals in tiers.items():
        textgrid.addTier(IntervalTier(name, intervals, 0, duration_s))
    textgrid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def _iterate_target_intervals(tier: TierRecord, duration_s: float) -> Iterator[tuple[float, float, str]]:
    """Yield `(start_s, end_s, label)` for each target, clipped to the audio. Empty intervals are omitted."""
    onsets_s = [min(max(round(target.onset_s, 4), 0.0), duration_s) for target in tier.targets]
    for target, (start_s, end_s) in zip(tier.targets, pairwise([*onsets_s, duration_s]), strict=True):
        if end_s > start_s:
            yield start_s, end_s, target.label
