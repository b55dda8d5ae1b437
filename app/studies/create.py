"""Creating a study. Nothing is stored until every setting and every audio file has been validated.

A study keeps its own copy of the audio: 16-bit WAV at one sample rate, without metadata.
"""

from pathlib import Path

import numpy as np

from babblelab.app.design import StudyDesign
from babblelab.app.home import Home
from babblelab.app.sounds.wav import read_samples
from babblelab.app.studies.checking import check_source_audio
from babblelab.app.studies.levelling import LevelMeasurement, compute_gains
from babblelab.app.studies.materials import StudyMaterials, load_materials
from babblelab.app.studies.settings import LevelMode, StudySettings, read_study_file
from babblelab.app.studies.storage import (
    StudyExistsError,
    check_study_names,
    create_audio_directory,
    insert_study,
)
from babblelab.app.studies.study import Study, find_study
from babblelab.app.tasks import TASKS
from babblelab.stimuli.audio import FULL_SCALE_16_BIT, Audio, read_audio, resample_audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import is_silent, measure_active_rms, measure_peak
from babblelab.stimuli.progress import track_progress

MAX_STIMULUS_DURATION_S = 120
MIN_RATE_HZ = 22_050  # the sample rate of the built-in words
MAX_RATE_HZ = 48_000  # the highest output rate of browsers


def create_study(home: Home, file: Path | str, *, paused: bool = False, exist_ok: bool = False) -> Study:
    """Store the study that a study file describes, with its own copy of the stimuli.

    Args:
        home: The data directory and database.
        file: The TOML study file. The stimulus sets that it names are relative to it.
        paused: Create the study paused instead of open.
        exist_ok: If a study with this name exists, return it unchanged.

    Returns:
        The stored study.

    Raises:
        InputError: A setting or a stimulus is invalid. Nothing was stored.
        StudyExistsError: The name is in use, and `exist_ok` is false.
    """
    path = Path(file)
    settings = read_study_file(path)
    try:
        materials = load_materials(settings, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    try:
        return store_study(home, settings, materials, paused=paused)
    except StudyExistsError:
        if not exist_ok:
            raise
        return find_study(home, settings.name)


def store_study(home: Home, settings: StudySettings, materials: StudyMaterials, *, paused: bool) -> Study:
    """Copy the audio and insert the study's rows. On failure, remove the copy."""
    check_study_names(home, settings)  # fail before the slow copy
    with create_audio_directory(home, settings.name) as audio_directory:
        design = copy_audio(materials, settings.levels, audio_directory)
        design = add_derived_items(settings, design, audio_directory)
        insert_study(home, settings, design, audio_directory, paused=paused)
    return find_study(home, settings.name)


def copy_audio(materials: StudyMaterials, level_mode: LevelMode, audio_directory: Path) -> StudyDesign:
    """Write each item to `audio_directory` as INDEX.wav, and return the design.

    Each file is decoded once, into a temporary file that is kept until the rate and the gains are known.
    """
    item_count, source_rates_hz = len(materials.items), []
    temporary_paths = [audio_directory / f"{index}.float32" for index in range(item_count)]
    for index, path in enumerate(track_progress(materials.audio_paths, "Reading stimuli", item_count)):
        audio = read_audio(path, max_duration_s=MAX_STIMULUS_DURATION_S)
        if is_silent(audio):
            raise InputError(f"{path} is silent. Remove it from its set, or replace it.")
        temporary_paths[index].write_bytes(audio.samples.tobytes())
        source_rates_hz.append(audio.rate_hz)
    rate_hz = min(max(MIN_RATE_HZ, *source_rates_hz), MAX_RATE_HZ)

    def read_resampled_audio(index: int) -> Audio:
        samples = np.fromfile(temporary_paths[index], np.float32)
        return resample_audio(Audio(samples, source_rates_hz[index]), rate_hz)

    clips = map(read_resampled_audio, track_progress(range(item_count), "Measuring stimuli", item_count))
    measurements = [LevelMeasurement(measure_active_rms(clip), measure_peak(clip)) for clip in clips]
    gains, level_rms = compute_gains(materials, measurements, level_mode)
    items = []
    for index, item in enumerate(track_progress(materials.items, "Copying stimuli", item_count)):
        samples = read_resampled_audio(index).samples * np.float32(gains[index])
        audio = _trim_trailing_zeros(Audio(samples, rate_hz))
        write_audio(audio_directory / f"{index}.wav", audio)
        temporary_paths[index].unlink()
        items.append(item.model_copy(update={"duration_ms": round(audio.duration_s * 1000, 1)}))
    check_source_audio(materials, audio_directory)
    return StudyDesign(items=items, groups=materials.groups, rate_hz=rate_hz, level_rms=level_rms)


def add_derived_items(settings: StudySettings, design: StudyDesign, audio_directory: Path) -> StudyDesign:
    """Write the audio that tasks derive from the levelled items, such as anchors, and append its items."""
    items = list(design.items)
    for task in (TASKS[task_name] for task_name in settings.tasks):
        for item, samples in task.derive_items(
            settings.get_task_settings(task),
            design,
            lambda index: read_samples(audio_directory / f"{index}.wav"),
        ):
            audio = _trim_trailing_zeros(Audio(samples, design.rate_hz))
            write_audio(audio_directory / f"{len(items)}.wav", audio)
            items.append(item.model_copy(update={"duration_ms": round(audio.duration_s * 1000, 1)}))
    return design.model_copy(update={"items": items})


def _trim_trailing_zeros(audio: Audio) -> Audio:
    """Remove trailing digital silence, because the browser takes the last non-zero sample as the offset."""
    last_index = np.flatnonzero(np.abs(audio.samples) >= 1 / FULL_SCALE_16_BIT)[-1]
    return Audio(audio.samples[: last_index + 1], audio.rate_hz)
