"""Inversion of many recordings into a stimulus set of resyntheses, in parallel and resumably.

Each recording's audio is written after its other files, so a recording is complete if its audio exists.
"""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from babblelab.learner.inversion.fitting import fit
from babblelab.learner.inversion.measurements import MAX_DURATION_S
from babblelab.learner.inversion.output.tract_file import read_tract, write_tract
from babblelab.learner.inversion.settings import Settings, validate_fit_options
from babblelab.learner.inversion.simulator.synthesis import Clock
from babblelab.learner.inversion.tract import Tract, load_tract_class
from babblelab.learner.runs.directory import IncrementalManifest, open_run_directory
from babblelab.learner.runs.workers import resolve_worker_count, run_tasks
from babblelab.stimuli.audio import read_audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.file_names import find_coded_stems
from babblelab.stimuli.files import compute_checksum
from babblelab.stimuli.models import find_device
from babblelab.stimuli.progress import LOG_INTERVAL_S, track_progress
from babblelab.stimuli.sets import FileNameAllocator, Stimulus, StimulusSet, read_set

logger = logging.getLogger(__name__)

METADATA_FILE_NAME, METADATA_FORMAT = "inversion.json", 1


def invert(
    sources: Path | str | Iterable[Path | str],
    out: Path | str,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    device: str = "cpu",
) -> StimulusSet:
    """Fit a vocal tract to each recording, and write the resyntheses as a stimulus set.

    A second call with the same settings fits only the recordings that `out` lacks.

    Args:
        sources: A stimulus set or an audio file, or several of either.
        out: The output directory: a new one, or that of a run to resume.
        settings: The settings. The default is `Settings()`.
        jobs: The number of worker processes. The default is one per core, or a single one with a GPU.
        device: The torch device: `cpu`, `cuda` or `cuda:N`.

    Returns:
        The stimulus set in `out`.

    Raises:
        InputError: If an argument is invalid, if `out` belongs to a different run, or if some recordings
            cannot be inverted. In the last case the others are completed first, and the message lists the
            failures.
    """
    settings, output_directory, torch_device = settings or Settings(), Path(out), find_device(device)
    validate_fit_options(settings.steps, settings.length_cm, settings.seed)
    process_count = resolve_worker_count(1 if jobs is None and torch_device.type != "cpu" else jobs)
    tract_class, originals = load_tract_class(settings.tract), list_originals(sources)
    hop_ms = tract_class.hop_ms if settings.hop_ms is None else settings.hop_ms
    clock = Clock(settings.rate_hz, 2 * hop_ms if settings.window_ms is None else settings.window_ms, hop_ms)
    metadata = _build_metadata(settings, clock, tract_class, torch_device)

    failures = []
    with open_run_directory(output_directory / METADATA_FILE_NAME, metadata):
        manifest = _open_manifest(output_directory, originals, settings)
        worker = InversionWorker(settings, clock, torch_device)
        try:
            with closing(run_tasks(worker, manifest.pending_items, process_count)) as results:
                for task, failure in track_progress(results, "Recordings", len(manifest.pending_items)):
                    if failure:
                        failures.append(failure)
                    else:
                        manifest.add_item(task)
        finally:
            manifest.write_rows()
    if failures:
        raise InputError(_format_failures(failures, len(originals), output_directory))
    return read_set(output_directory, needs_text=False)


def list_originals(sources: Path | str | Iterable[Path | str]) -> list[Stimulus]:
    """List the recordings in the stimulus sets and audio files of `sources`.

    An audio file takes its metadata from its directory, if that is a stimulus set. A recording without a text
    takes its file name as its text, unless that name holds codes, as `P01_bad.wav` does.
    """

    @cache
    def read_stimuli_by_path(directory: Path) -> dict[Path, Stimulus]:
        with suppress(InputError, OSError):  # the directory need not be a stimulus set
            return {stimulus.path: stimulus for stimulus in read_set(directory, needs_text=False)}
        return {}

    paths = [Path(sources)] if isinstance(sources, str | Path) else map(Path, sources)
    # Duplicates are identified by `abspath`, which unlike `Path.resolve` does not follow symbolic links.
    unique_paths = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100
    originals: list[Stimulus] = []
    for absolute_path, path in unique_paths.items():
        if absolute_path.is_file():
            default = Stimulus(path, absolute_path.name, "", condition=absolute_path.parent.name)
            originals.append(read_stimuli_by_path(path.parent).get(path, default))
        else:
            originals += read_set(path, needs_text=False)
    if not originals:
        raise InputError("sources is empty. Specify at least one stimulus set or audio file.")
    coded_stems = set(find_coded_stems([original.path.stem for original in originals]))
    return [
        original
        if original.text or original.path.stem in coded_stems
        else replace(original, text=original.path.stem)
        for original in originals
    ]


@dataclass(frozen=True)
class InversionTask:
    """One recording, and the paths of its results."""

    original: Stimulus
    audio_path: Path

    @property
    def tract_path(self) -> Path:
        return self.audio_path.with_suffix(".tract.nc")

    @property
    def animation_path(self) -> Path:
        return self.audio_path.with_suffix(".mp4")


@dataclass(frozen=True)
class InversionWorker:
    """A picklable callable that inverts one recording."""

    settings: Settings
    clock: Clock
    device: torch.device

    def __call__(self, task: InversionTask) -> str | None:
        """Read and fit the recording, and write its files. Return an error message if that is impossible."""
        path, settings, last_log_s = task.original.path, self.settings, time.monotonic()
        try:
            audio, checksum = read_audio(path, max_duration_s=MAX_DURATION_S), compute_checksum(path)
        except (InputError, OSError) as error:
            return str(error)

        def log_progress(fitted_s: float) -> None:
            nonlocal last_log_s
            if time.monotonic() - last_log_s > LOG_INTERVAL_S and fitted_s < audio.duration_s:
                logger.info("%s: %.0f of %.0f s", path.name, fitted_s, audio.duration_s)
                last_log_s = time.monotonic()

        tract_class = load_tract_class(settings.tract)
        checkpoint_directory = self._build_checkpoint_path(task, checksum, tract_class)
        try:
            inversion = fit(
                audio,
                tract_class,
                settings.steps,
                clock=self.clock,
                length_cm=settings.length_cm,
                seed=settings.seed,
                device=self.device,
                checkpoints=checkpoint_directory,
                progress=log_progress,
            )
        except InputError as error:
            return f"{path}: {error}"

        write_tract(task.tract_path, inversion, tract_class, checksum)
        if settings.animation:
            # Imported here because matplotlib is slow to load.
            from babblelab.learner.inversion.output.animation import write_tract_animation

            write_tract_animation(task.animation_path, inversion, tract_class)
        write_audio(task.audio_path, inversion.audio)
        shutil.rmtree(checkpoint_directory, ignore_errors=True)
        return None

    def _build_checkpoint_path(self, task: InversionTask, checksum: str, tract_class: type[Tract]) -> Path:
        """Build the path of a directory that is unique to the recording, settings, models and version."""
        model_checksums = tract_class.models()
        key = task.audio_path.name, checksum, self.settings, model_checksums, version("babblelab")
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return task.audio_path.with_name(f".pieces-{digest[:16]}")


def _build_metadata(
    settings: Settings, clock: Clock, tract_class: type[Tract], device: torch.device
) -> dict[str, Any]:
    return {
        "format": METADATA_FORMAT,
        "settings": asdict(settings) | asdict(clock) | {"steps": settings.steps or tract_class.steps},
        "models": {"babblelab": version("babblelab"), **tract_class.models()},
        "versions": {name: version(name) for name in ("numpy", "scipy", "numba", "torch")},
        "device": device.type,
    }


def _open_manifest(
    directory: Path, originals: Sequence[Stimulus], settings: Settings
) -> IncrementalManifest[InversionTask]:
    file_names = FileNameAllocator()
    tasks = [
        InversionTask(original, directory / file_names.allocate_name(original.path.stem))
        for original in originals
    ]
    tasks_by_file = {task.audio_path.name: task for task in tasks}
    return IncrementalManifest(directory, tasks_by_file, partial(_build_manifest_row, settings))


def _build_manifest_row(settings: Settings, task: InversionTask) -> dict[str, Any]:
    original = task.original
    tract = read_tract(task.tract_path) if task.tract_path.exists() else None
    if tract is None or tract.original_sha256 != compute_checksum(original.path):
        raise InputError(
            f"{task.audio_path} exists, but was not made from {original.path}. Choose a new output directory."
        )
    return original.to_row() | {
        "file": task.audio_path.name,
        "condition": settings.condition or f"{original.condition}-{settings.tract}",
        "original": original.file,
        "tract": settings.tract,
        "tract_length_cm": round(float(tract.arrays["length_cm"].mean()), 1),
        "loss": round(tract.loss, 3),
        "areas": task.tract_path.name,
        "animation": task.animation_path.name if settings.animation else "",
    }


def _format_failures(failures: list[str], recording_count: int, output_directory: Path) -> str:
    if recording_count == 1:
        return failures[0]
    heading = f"{len(failures)} of {recording_count} recordings could not be inverted."
    if len(failures) < recording_count:
        heading += f" The others are in {output_directory}."
    return "\n".join([heading, *sorted(failures)])
