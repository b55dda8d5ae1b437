"""Synthesises VocalTractLab's own files: gestural scores (`.ges`) and tract sequences.

VocalTractLab substitutes a default for an unknown shape or an unreadable number without an error, so each
file is validated first. The synthesis runs in a subprocess, because invalid input can crash the library.
"""

import logging
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from babblelab.learner.controls import (
    SEQUENCE_STEP_SAMPLES,
    SYNTHESIS_RATE_HZ,
    TRACT_CONTROLS,
    Float32Array,
)
from babblelab.learner.gesture_file import MAX_DURATION_S, SPEAKER_FILE
from babblelab.learner.speakers.speaker import find_speaker
from babblelab.learner.speakers.speaker_formats import GLOTTIS_MODELS_XPATH, get_selected_glottis
from babblelab.learner.speakers.vtl_subprocess import format_vtl_failure, run_vtl_subprocess
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_file

logger = logging.getLogger(__name__)

type VtlFormat = Literal["gestural score", "tract sequence"]

MAX_FILE_SIZE_MB = 20  # a tract sequence of `MAX_DURATION_S` has up to 15 MB
SNIFFED_BYTE_COUNT = 1024
CONSONANT_TIERS = ("lip-gestures", "tongue-tip-gestures", "tongue-body-gestures")
NUMERIC_TIERS = ("velic-gestures", "f0-gestures", "lung-pressure-gestures")
CONTEXT_VOWELS = "aiu"  # a consonant has one tract shape for each, as in "ll-labial-closure(a)"
TUBE_SEQUENCE_MARKER = "area0 area1"  # in the header's comments


def detect_vtl_format(path: Path) -> VtlFormat | None:
    """Return the VocalTractLab format of a file from its first characters, or None if it has neither.

    Raises:
        InputError: The file is a segment sequence.
    """
    if not path.is_file():
        return None
    with path.open("rb") as file:
        prefix = file.read(SNIFFED_BYTE_COUNT).decode("utf-8-sig", "replace").lstrip()
    if prefix.startswith("name ="):
        raise InputError(
            f"{path} is a VocalTractLab segment sequence, which is not supported. "
            "Convert it to a gestural score in VocalTractLab."
        )
    if prefix.startswith("<") or path.suffix.lower() == ".ges":
        return "gestural score"
    return "tract sequence" if prefix.startswith("#") else None


def synthesise_vtl_file(path: Path, vtl_format: VtlFormat, speaker_name: Path | str | None) -> Float32Array:
    """Synthesise the waveform of a gestural score or a tract sequence.

    Args:
        path: The file.
        vtl_format: Its format.
        speaker_name: A speaker's name or file. None selects the speaker file beside `path`, or else "adult".

    Raises:
        InputError: The file or the speaker is invalid or unsupported, or they do not match.
    """
    check_file(path, vtl_format, MAX_FILE_SIZE_MB)
    speaker = find_speaker(speaker_name or _find_adjacent_speaker(path), allow_any_glottis=True)
    speaker_root = ElementTree.fromstring(speaker.xml)
    with tempfile.TemporaryDirectory() as directory:
        speaker_path, output_path = Path(directory, "input.speaker"), Path(directory, "output.npy")
        command: Literal["score", "states"]
        try:
            if vtl_format == "gestural score":
                command, input_path = "score", Path(directory, "input.ges")
                ElementTree.ElementTree(_read_score(path, speaker_root)).write(input_path, "unicode")
            else:
                command, input_path = "states", Path(directory, "input.npz")
                glottis_rows, tract_rows = _read_sequence(path, speaker_root)
                np.savez(input_path, tract=tract_rows, glottis=glottis_rows, step=SEQUENCE_STEP_SAMPLES)
            ElementTree.ElementTree(speaker_root).write(speaker_path, "unicode")
            logger.info("Synthesising the %s with the speaker %s.", vtl_format, speaker.name)
            run_vtl_subprocess(command, str(speaker_path), str(input_path), str(output_path))
        except (ValueError, ElementTree.ParseError, subprocess.CalledProcessError) as error:
            cause = format_vtl_failure(error) if isinstance(error, subprocess.CalledProcessError) else error
            raise InputError(
                f"{path} cannot be read as a VocalTractLab {vtl_format} "
                f"for the speaker {speaker.name}: {cause}."
            ) from error
        return np.asarray(np.load(output_path), np.float32)


def _find_adjacent_speaker(path: Path) -> Path | str:
    speaker_paths = sorted([*path.parent.glob("*.speaker"), *path.parent.glob(SPEAKER_FILE)])
    if len(speaker_paths) > 1:
        names = ", ".join(speaker_path.name for speaker_path in speaker_paths)
        raise InputError(
            f"There are several speaker files beside {path}: {names}. Select one with --speaker."
        )
    return speaker_paths[0] if speaker_paths else "adult"


def _parse_number(text: str, location: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{location}: {text!r} is not a finite number")
    return number


def _check_duration(duration_s: float) -> None:
    if not 0 < duration_s <= MAX_DURATION_S:
        raise ValueError(
            f"its duration is {duration_s:g} s; expected above 0 and at most {MAX_DURATION_S:g} s"
        )


def _list_shapes_by_tier(speaker_root: Element) -> dict[str, set[str]]:
    """List the valid values of each tier whose gestures name a shape of the speaker."""
    tract_shapes, glottis_shapes = (
        {shape.get("name", "") for shape in shapes}
        for shapes in (
            speaker_root.findall("vocal_tract_model/shapes/shape"),
            get_selected_glottis(speaker_root).findall("shapes/shape"),
        )
    )
    stems = {name.partition("(")[0] for name in tract_shapes}
    consonants = {
        stem for stem in stems if all(f"{stem}({vowel})" in tract_shapes for vowel in CONTEXT_VOWELS)
    }
    return {
        "vowel-gestures": tract_shapes,
        **dict.fromkeys(CONSONANT_TIERS, consonants),
        "glottal-shape-gestures": glottis_shapes,
    }


def _read_score(path: Path, speaker_root: Element) -> Element:
    """Parse a gestural score, and validate its tiers, numbers and shape names."""
    score = ElementTree.parse(path).getroot()
    if score.tag != "gestural_score":
        raise ValueError(f"the root element is <{score.tag}>; expected <gestural_score>")
    shapes_by_tier = _list_shapes_by_tier(speaker_root)
    tier_names = [*shapes_by_tier, *NUMERIC_TIERS]
    durations_s: dict[str, float] = {}
    for tier in score.findall("gesture_sequence"):
        name = tier.get("type", "")
        if name not in tier_names or name in durations_s:
            raise ValueError(
                f"the tier {name!r} is unknown or repeated. The tiers are {', '.join(tier_names)}"
            )
        durations_s[name] = sum(
            _validate_gesture(gesture, f"{name}, gesture {number}", shapes_by_tier.get(name))
            for number, gesture in enumerate(tier.findall("gesture"), 1)
        )
    _check_duration(max(durations_s.values(), default=0))
    return score


def _validate_gesture(gesture: Element, location: str, shapes: set[str] | None) -> float:
    """Return the duration in seconds of a valid gesture. `shapes` is None in a tier of numbers."""
    numbers = {
        attribute: _parse_number(gesture.get(attribute, ""), f"{location}, {attribute}")
        for attribute in ("slope", "duration_s", "time_constant_s", "neutral")
    }
    value = gesture.get("value", "")
    if shapes is None and not numbers["neutral"]:
        _parse_number(value, f"{location}, value")
    elif shapes is not None and value and not numbers["neutral"] and value not in shapes:
        raise ValueError(
            f"{location}: the speaker has no shape {value!r}. Select the score's speaker file with --speaker"
        )
    return numbers["duration_s"]


def _read_sequence(path: Path, speaker_root: Element) -> tuple[list[list[float]], list[list[float]]]:
    """Return a tract sequence's glottis and tract states, and select its glottis model in `speaker_root`."""
    text = path.read_text(encoding="utf-8-sig")
    if TUBE_SEQUENCE_MARKER in text:
        raise ValueError("it is a tube sequence, which is not supported. Export a tract sequence instead")
    lines = [
        (number, line)
        for number, line in enumerate(map(str.strip, text.splitlines()), 1)
        if line and not line.startswith("#")
    ]
    if len(lines) < 2 or not lines[1][1].isdecimal():
        raise ValueError("the comments must be followed by the glottis model and the number of states")
    (_, glottis_type), (_, state_count), *state_lines = lines
    glottis_control_count = len(_select_glottis(speaker_root, glottis_type).findall("control_params/param"))
    if len(state_lines) != 2 * int(state_count):
        raise ValueError(f"it declares {state_count} states of two lines, but has {len(state_lines)} lines")
    _check_duration((int(state_count) - 1) * SEQUENCE_STEP_SAMPLES / SYNTHESIS_RATE_HZ)
    return (
        [_parse_state(*line, glottis_control_count) for line in state_lines[::2]],
        [_parse_state(*line, len(TRACT_CONTROLS)) for line in state_lines[1::2]],
    )


def _select_glottis(speaker_root: Element, glottis_type: str) -> Element:
    models = {model.get("type", ""): model for model in speaker_root.findall(GLOTTIS_MODELS_XPATH)}
    if glottis_type not in models:
        raise ValueError(
            f"its glottis model {glottis_type!r} is not supported. "
            f"For this speaker, vocaltractlab-cython has {', '.join(map(repr, models))}"
        )
    for name, model in models.items():
        model.set("selected", str(int(name == glottis_type)))
    return models[glottis_type]


def _parse_state(line_number: int, line: str, control_count: int) -> list[float]:
    if len(cells := line.split()) != control_count:
        raise ValueError(f"line {line_number} has {len(cells)} values; expected {control_count}")
    return [_parse_number(cell, f"line {line_number}") for cell in cells]
