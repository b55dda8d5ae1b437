"""The playback level of each stimulus in a study.

A recording is either equalised, or keeps its level relative to the other kept recordings. Equalising a
mixture of speech and noise would make the level of its speech depend on its SNR.
"""

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from babblelab.app.design import StudyItem
from babblelab.app.studies.materials import BUILT_IN_WORDS_DIRECTORY, StudyMaterials
from babblelab.app.studies.settings import LevelMode
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import DEFAULT_RMS, MAX_PEAK, SILENT_RMS
from babblelab.stimuli.sets import read_provenance

MIXTURE_COLUMNS = ("source", "snr_db", "noise")  # identify a prepared mixture whose provenance file is absent
MAX_LEVEL_ABOVE_CALIBRATION_DB = 20  # listeners set their volume by the calibration noise


class LevelMeasurement(NamedTuple):
    """The active RMS level and the peak of a recording, with full scale at 1."""

    active_rms: float
    peak: float


class _KeptLevel(NamedTuple):
    """The gain that puts a recording on the scale of all kept recordings, and its speech level after it."""

    gain: float
    speech_rms: float


class _PreparationSettings(BaseModel):
    level_db: Annotated[float, Field(ge=-200, le=0)] | None


class _PreparationRecord(BaseModel):
    """The keys of `provenance.json` that describe the level of a prepared set."""

    made_by: Literal["stimuli prepare"]
    settings: _PreparationSettings
    turned_down_db: Annotated[float, Field(ge=0, le=200)]


def compute_gains(
    materials: StudyMaterials, measurements: Sequence[LevelMeasurement], mode: LevelMode
) -> tuple[list[float], float]:
    """Compute the gain of each item.

    Kept recordings share one gain, which brings their median speech level to that of the equalised ones.
    That level is `DEFAULT_RMS`, or the highest level below it at which no item clips.

    Args:
        materials: The items and their audio files.
        measurements: The level of each item's audio.
        mode: The study's `levels` setting.

    Returns:
        The linear gain of each item, and the RMS level of the calibration noise and the headphone screens.

    Raises:
        InputError: The levels span so wide a range that an item would be silent.
    """
    read_record = cache(_read_preparation_record)
    kept_levels = [
        _find_kept_level(item, measurement, read_record(path.parent), mode)
        if mode != "equalise" and path.parent != BUILT_IN_WORDS_DIRECTORY
        else None
        for item, path, measurement in zip(materials.items, materials.audio_paths, measurements, strict=True)
    ]
    test_levels = [
        level.speech_rms
        for item, level in zip(materials.items, kept_levels, strict=True)
        if level and item.role == "test"
    ]
    reference_rms = statistics.median_high(
        test_levels or [level.speech_rms for level in kept_levels if level] or [1.0]
    )
    unit_gains = [  # for a speech level of 1
        level.gain / reference_rms if level else 1 / max(measurement.active_rms, SILENT_RMS)
        for level, measurement in zip(kept_levels, measurements, strict=True)
    ]
    max_peak = max(gain * peak for gain, (_, peak) in zip(unit_gains, measurements, strict=True))
    speech_rms = min(DEFAULT_RMS, MAX_PEAK / max_peak)
    gains = [speech_rms * gain for gain in unit_gains]
    output_levels = [gain * rms for gain, (rms, _) in zip(gains, measurements, strict=True)]
    if (min_rms := min(output_levels)) < SILENT_RMS:
        raise InputError(
            f"{materials.audio_paths[output_levels.index(min_rms)]} would be silent at the gain that keeps "
            'the loudest stimulus from clipping. Reduce the range of levels, or set `levels = "equalise"`.'
        )
    return gains, max(speech_rms, max(output_levels) / _to_amplitude(MAX_LEVEL_ABOVE_CALIBRATION_DB))


def _read_preparation_record(directory: Path) -> _PreparationRecord | None:
    """Return None unless `directory` has a provenance file that `stimuli prepare` wrote."""
    with suppress(FileNotFoundError, ValueError):
        return _PreparationRecord.model_validate(read_provenance(directory))
    return None


def _find_kept_level(
    item: StudyItem, measurement: LevelMeasurement, record: _PreparationRecord | None, mode: LevelMode
) -> _KeptLevel | None:
    """Return None if the item is to be equalised."""
    speech_rms = _estimate_speech_rms(item, measurement.active_rms)
    if record is None or item.extra.get("source") == "":  # a row added after preparation has no source
        is_kept = mode == "keep" or all(map(item.extra.get, MIXTURE_COLUMNS))
        return _KeptLevel(1.0, speech_rms) if is_kept else None
    if record.settings.level_db is not None:
        speech_rms = _to_amplitude(record.settings.level_db - record.turned_down_db)
    # `prepare` attenuates each set by its own amount to prevent clipping, which would confound the sets.
    gain = 1.0 if mode == "keep" else _to_amplitude(record.turned_down_db)
    return _KeptLevel(gain, gain * speech_rms)


def _estimate_speech_rms(item: StudyItem, active_rms: float) -> float:
    """Subtract from `active_rms` the noise power that the manifest's `snr_db` implies, if it has one."""
    with suppress(ValueError, OverflowError):
        if (
            speech_rms := active_rms / math.hypot(1, _to_amplitude(-float(item.extra.get("snr_db", ""))))
        ) > 0:
            return speech_rms
    return active_rms


def _to_amplitude(level_db: float) -> float:
    return 10 ** (level_db / 20)
