"""`stimuli prepare`: making one set that is ready for listeners from sets of recordings."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from babblelab.stimuli.audio import Audio, read_audio, resample_audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import Paths, list_paths
from babblelab.stimuli.levels import MAX_PEAK, is_silent, set_level, to_decibels
from babblelab.stimuli.preparation.conditions import Version, VersionGenerator
from babblelab.stimuli.preparation.editing import cut_interval, trim_silence
from babblelab.stimuli.preparation.settings import Preparation
from babblelab.stimuli.preparation.spool import Clip, ClipSpool
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import (
    FileNameAllocator,
    Stimulus,
    StimulusSet,
    create_set_directory,
    read_set,
    read_sets,
    write_manifest,
    write_provenance,
)
from babblelab.stimuli.textgrids import read_intervals

MAX_TEXTGRID_OVERRUN_S = 0.02  # rounding can make a TextGrid longer than its recording


def prepare(
    sets: Paths, out: Path | str, settings: Preparation | None = None, *, pattern: str | None = None
) -> StimulusSet:
    """Write a cut, trimmed, resampled, equalised and degraded copy of stimulus sets.

    If any stimulus would clip, all are attenuated by the same amount, so levels stay equal and SNRs exact.

    Args:
        sets: The directory of one stimulus set, or of several.
        out: A new or empty directory.
        settings: The processing steps. By default, recordings are trimmed and equalised.
        pattern: The fields of the file names in a set with no manifest, as for `create_manifest`.

    Returns:
        The new set.

    Raises:
        InputError: A recording, TextGrid, noise file or impulse response is invalid or silent, a frequency
            exceeds the Nyquist frequency, babble has too few talkers, a codec is not installed, or `out` is
            not empty.
    """
    settings, directories = settings or Preparation(), list_paths(sets)
    source_sets = read_sets(directories, needs_text=settings.textgrid != "split", pattern=pattern)
    recordings = [stimulus for stimuli in source_sets.values() for stimulus in stimuli]
    if not recordings:
        raise InputError("Name at least one stimulus set to prepare.")
    generator = VersionGenerator(settings, recordings)
    with create_set_directory(Path(out)) as directory, tempfile.TemporaryFile(dir=directory) as file:
        clips = ClipSpool(file)
        for recording in track_progress(recordings, "Reading", len(recordings)):
            for stimulus, audio in _cut_recording(recording, settings):
                clips.add_clip(stimulus, _normalise_clip(stimulus, audio, settings))
        suffixes = [""] * len(clips)
        if version_count := len(clips) * settings.count_versions():
            versions, clips = generator.generate_versions(clips, ClipSpool(file)), ClipSpool(file)
            suffixes = _spool_versions(versions, version_count, clips)

        gain = MAX_PEAK / max(clips.measure_peak(), MAX_PEAK)
        file_names, rows = FileNameAllocator(), []
        for (stimulus, audio), suffix in track_progress(
            zip(clips, suffixes, strict=True), "Writing", len(clips)
        ):
            prefix = f"{stimulus.path.parent.resolve().name}_" if len(directories) > 1 else ""
            name = file_names.allocate_name(prefix + stimulus.file, suffix)
            write_audio(
                directory / name, Audio(audio.samples * np.float32(gain), audio.rate_hz), atomic=False
            )
            rows.append(stimulus.to_row() | {"file": name, "source": stimulus.path.as_posix()})
        write_manifest(directory, rows)
        details = {
            "sets": directories,
            "pattern": pattern,
            "settings": asdict(settings) | {"snrs_db": [f"{snr_db:g}" for snr_db in settings.snrs_db]},
            "turned_down_db": round(to_decibels(1 / gain), 2),
        }
        write_provenance(directory, "stimuli prepare", details)
    return read_set(out)


def _spool_versions(versions: Iterable[Version], version_count: int, spool: ClipSpool) -> list[str]:
    """Buffer the versions, because the final gain depends on all of them, and return their suffixes."""
    suffixes = []
    for version in track_progress(versions, "Processing", version_count):
        source = version.source
        stimulus = replace(
            source, condition=source.condition + version.suffix, extra=source.extra | version.cells
        )
        spool.add_clip(stimulus, version.audio)
        suffixes.append(version.suffix)
    return suffixes


def _cut_recording(recording: Stimulus, settings: Preparation) -> Iterator[Clip]:
    """Yield the recording's clips. Each one's `file` is the stem of its output file."""
    audio = read_audio(recording.path)
    recording = replace(
        recording, file=recording.path.stem, condition=settings.condition or recording.condition
    )
    if not settings.textgrid:
        yield recording, audio
        return
    intervals = read_intervals(recording.path, settings.tier, settings.labels)
    if intervals[-1].end_s > audio.duration_s + MAX_TEXTGRID_OVERRUN_S:
        raise InputError(
            f"{recording.path} lasts {audio.duration_s:.2f} s, but its TextGrid's interval "
            f"{intervals[-1].label!r} ends at {intervals[-1].end_s:.2f} s."
        )
    if settings.textgrid == "crop":
        yield recording, cut_interval(audio, intervals[0].start_s, intervals[-1].end_s)
        return
    for start_s, end_s, label in intervals:
        extra = recording.extra | {"source_start_s": f"{start_s:.3f}", "source_end_s": f"{end_s:.3f}"}
        stimulus = replace(recording, file=label, text=label, phones=None, token="", extra=extra)
        yield stimulus, cut_interval(audio, start_s, end_s)


def _normalise_clip(stimulus: Stimulus, audio: Audio, settings: Preparation) -> Audio:
    if is_silent(audio):
        raise InputError(f"{stimulus.path}: {stimulus.text!r} is silent. Remove it from the set.")
    audio = trim_silence(audio, settings.trim_margin_s) if settings.trim else audio
    audio = resample_audio(audio, settings.rate_hz or audio.rate_hz)
    return audio if settings.level_db is None else set_level(audio, 10 ** (settings.level_db / 20))
