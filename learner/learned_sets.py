"""Writing a learned set: the batch of token tasks, the run's metadata, and the output directory.

`learn`, `speak` and campaigns each prepare a `TokenBatch`. Workers return a token's files as bytes, and only
the parent process writes them. The audio file is written last, so a token that has one is complete.
"""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any, Protocol

import cloudpickle

from babblelab.learner.gesture_file import AUDIO_SUFFIX, GESTURE_SUFFIX, SPEAKER_FILE, read_gesture
from babblelab.learner.runs.directory import IncrementalManifest, RunMetadata, open_run_directory
from babblelab.learner.runs.workers import resolve_worker_count, run_tasks
from babblelab.learner.settings import LossFunction, Settings
from babblelab.learner.speakers.speaker import Speaker
from babblelab.learner.token_tasks import TokenTask
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file
from babblelab.stimuli.phones import Phones
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import StimulusSet, read_set

if TYPE_CHECKING:
    from babblelab.learner.bundle import Learner  # imports torch

METADATA_FILE = "learning.json"
# The settings that the metadata stores unchanged. It stores the others after resolving their defaults.
VERBATIM_SETTINGS = (
    "engine",
    "seed",
    "condition",
    "loss",
    "features",
    "pitch",
    "motor",
    "open_cm2",
    "articulatory_weight",
)
VOICE_SETTINGS = ("rate", "pitch_hz", "voice_quality", "prosody", "variation")  # a default is stored as None
VOLATILE_ATTRIBUTES = ("_cloudpickle_submodules", "__firstlineno__")

type TokenFiles = Mapping[str, bytes]  # file contents by suffix


class TokenDescription(Protocol):
    """What the writer of a set reads from a task: the name of the token's files, its text and its phones."""

    @property
    def stem(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def phones(self) -> Phones: ...


@dataclass(frozen=True)
class TokenBatch[Task: TokenDescription = TokenTask]:
    """A validated description of a set to create."""

    output_directory: Path
    metadata: RunMetadata
    speaker: Speaker
    tasks: Sequence[Task]
    create_token: Callable[[Task], TokenFiles]  # picklable, and runs in any process on any machine


class LearnedSetWriter[Task: TokenDescription = TokenTask]:
    """Adds tokens to the output directory of a batch. Constructing it only reads the directory."""

    def __init__(self, batch: TokenBatch[Task]) -> None:
        self.directory = batch.output_directory
        tasks_by_file = {task.stem + AUDIO_SUFFIX: task for task in batch.tasks}
        self.manifest: IncrementalManifest[Task] = IncrementalManifest(
            self.directory, tasks_by_file, self._build_row
        )
        self.pending_tasks: list[Task] = self.manifest.pending_items

    def write_token(self, task: Task, files: TokenFiles) -> None:
        """Write a token's files, the audio last, and add it to the manifest."""
        for suffix in sorted(files, key=lambda suffix: suffix == AUDIO_SUFFIX):
            write_file(self.directory / (task.stem + suffix), files[suffix])
        self.manifest.add_item(task)

    def _build_row(self, task: Task) -> dict[str, Any]:
        audio_path = self.directory / (task.stem + AUDIO_SUFFIX)
        gesture_path = self.directory / (task.stem + GESTURE_SUFFIX)
        if not gesture_path.exists():
            raise InputError(f"{audio_path} has no gesture file, so it is not a learned token. Move it.")
        record, expected_phones = read_gesture(gesture_path), " ".join(task.phones)
        if record.phones != expected_phones:
            raise InputError(
                f"{gesture_path} pronounces {task.text!r} as {record.phones}, not as {expected_phones}."
            )
        return record.learning | {
            "file": audio_path.name,
            "text": record.text,
            "phones": record.phones,
            "speaker": record.speaker,
            "gesture": gesture_path.name,
        }


@contextmanager
def open_learned_set[Task: TokenDescription](batch: TokenBatch[Task]) -> Iterator[LearnedSetWriter[Task]]:
    """Lock the batch's output directory and yield its writer. The metadata must match any earlier run's."""
    with open_run_directory(batch.output_directory / METADATA_FILE, batch.metadata):
        write_file(batch.output_directory / SPEAKER_FILE, batch.speaker.xml.encode())
        writer = LearnedSetWriter(batch)
        writer.manifest.write_rows()
        try:
            yield writer
        finally:
            writer.manifest.write_rows()


def run_batch[Task: TokenDescription](batch: TokenBatch[Task], jobs: int | None) -> StimulusSet:
    """Create the tokens that are missing from the batch's output directory, on `jobs` local workers."""
    process_count = resolve_worker_count(jobs)
    with (
        open_learned_set(batch) as writer,
        closing(run_tasks(batch.create_token, writer.pending_tasks, process_count)) as results,
    ):
        for task, files in track_progress(results, "Tokens", len(writer.pending_tasks)):
            writer.write_token(task, files)
    return read_set(batch.output_directory)


def build_run_metadata(settings: Settings, learner: Learner) -> dict[str, Any]:
    """Return the contents of `learning.json`: resolved settings, model checksums and package versions.

    Every section except "versions" must match for a later run to resume the set.
    """
    feedback = settings.feedback
    return {
        "format": 1,
        "settings": {
            "speaker": learner.speaker.name,
            "start": "neutral" if settings.resolved_start == "neutral" else "repertoire",
            "feedback": feedback if isinstance(feedback, str) else compute_loss_fingerprint(feedback),
            "goal": "percept"
            if settings.uses_template_percept
            else "ideal"
            if feedback == "recogniser"
            else None,
            "templates": settings.templates is not None,
            "optimiser": settings.optimiser,
            "objectives": sorted(settings.resolved_objectives),
            "passes": settings.pass_count,
            "trials": "default" if settings.trials is None else settings.trials,
            **{name: getattr(settings, name) for name in VERBATIM_SETTINGS},
            **dict.fromkeys(VOICE_SETTINGS),
            **{
                name: value if isinstance(value, str | float | int) else compute_loss_fingerprint(value)
                for name in VOICE_SETTINGS
                if (value := getattr(settings, name)) != getattr(Settings, name)
            },
        },
        "models": {
            "speaker_file": learner.speaker.checksum,
            **learner.checksums,
            **{name: version(name) for name in ("babblelab", "vocaltractlab-cython")},
        },
        "templates": {word: template.checksum for word, template in learner.templates.items()},
        "versions": {name: version(name) for name in ("numpy", "numba", "torch", "cmaes", "hyperopt")},
    }


def compute_loss_fingerprint(loss: LossFunction) -> str:
    """Return the name of `loss` and a digest of its code and captured values, so that edits are detected."""
    name, buffer = getattr(loss, "__name__", type(loss).__name__), io.BytesIO()
    try:
        _FingerprintPickler(buffer).dump((getattr(loss, "__code__", None), loss))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The loss {name} cannot be sent to a worker: {error}. "
            "Open files and sessions inside the function."
        ) from error
    return f"{name} {hashlib.sha256(buffer.getvalue()).hexdigest()[:12]}"


class _FingerprintPickler(cloudpickle.Pickler):
    """Omits what changes whenever a notebook cell is run again: file names, line numbers and class IDs."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            # The iteration order of a frozenset differs between processes.
            constants = [
                sorted(map(repr, constant)) if type(constant) is frozenset else constant
                for constant in obj.co_consts
            ]
            return list, ([obj.co_code, obj.co_names, constants],)
        reduction = super().reducer_override(obj)
        # Only functions and classes that are pickled by value, such as a notebook's, have a state element.
        if reduction is NotImplemented or len(reduction) < 3:
            return reduction
        state = [item for part in reduction[2] for item in part.items() if item[0] not in VOLATILE_ATTRIBUTES]
        return list, (), None, iter([getattr(obj, "__code__", None), state])
