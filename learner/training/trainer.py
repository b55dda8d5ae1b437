"""The training loop and the checkpoint directory that let an interrupted training run resume."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from babblelab.learner.runs.workers import run_tasks
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_atomically
from babblelab.stimuli.progress import track_progress

CHECKPOINT_INTERVAL_S = 60
MAX_LEARNING_RATE = 4e-3
WARMUP_FRACTION = 0.08
MAX_GRADIENT_NORM = 1.0

type Arrays = Sequence[np.ndarray]


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def check_output_file(path: Path) -> None:
    """Raise `InputError` if the output file `path` already exists."""
    if path.exists():
        raise InputError(f"{path} already exists. Specify a new output file.")


class CheckpointDirectory:
    """A context manager for the intermediate results of a run, in a directory beside `output_path`.

    The directory is deleted when the run succeeds. Its name includes a hash of `repr(settings)`, so only a
    run with the same settings resumes from it.

    Raises:
        InputError: `output_path` already exists.
    """

    def __init__(self, output_path: Path, settings: object) -> None:
        check_output_file(output_path)
        self._directory = output_path.with_name(f"{output_path.name}.unfinished-{_hash_repr(settings)}")

    def __enter__(self) -> Self:
        self._directory.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type is None or not any(self._directory.iterdir()):
            shutil.rmtree(self._directory)

    def get_path(self, name: str) -> Path:
        """Return the path of the checkpoint file `name`."""
        return self._directory / name

    def _get_result_path(self, task: object) -> Path:
        return self.get_path(f"{_hash_repr(task)}.npz")

    def run_tasks[Task](
        self,
        function: Callable[[Task], Arrays],
        tasks: Sequence[Task],
        worker_count: int | None,
        description: str,
    ) -> list[Arrays]:
        """Return `function(task)` for each task in order, computing on workers those not already stored."""
        pending_tasks = [task for task in tasks if not self._get_result_path(task).exists()]
        completions = run_tasks(function, pending_tasks, worker_count)
        for task, arrays in track_progress(completions, description, len(pending_tasks)):
            with write_atomically(self._get_result_path(task)) as temporary_path:
                np.savez(temporary_path, *arrays)
        results: list[Arrays] = []
        for task in tasks:
            with np.load(self._get_result_path(task)) as archive:
                results.append(list(archive.values()))
        return results


class Trainer:
    """AdamW with a one-cycle learning rate schedule. Iterate over it, and pass it one loss in each step.

    The state is saved to `checkpoint_path` periodically, and restored from that file if it exists.

    Attributes:
        generator: The random generator for sampling batches, whose state is part of the checkpoint.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        step_count: int,
        seed: int,
        weight_decay: float,
        description: str,
        checkpoint_path: Path,
    ) -> None:
        self._model = model
        self._step_count = step_count
        self._description = description
        self._checkpoint_path = checkpoint_path
        self._optimiser = torch.optim.AdamW(model.parameters(), weight_decay=weight_decay, fused=True)
        self._scheduler = torch.optim.lr_scheduler.OneCycleLR(
            self._optimiser, MAX_LEARNING_RATE, step_count, pct_start=WARMUP_FRACTION
        )
        self._components: tuple[Any, ...] = (model, self._optimiser, self._scheduler)
        self.generator = torch.Generator(next(model.parameters()).device).manual_seed(seed)

    def _load_checkpoint(self) -> None:
        generator_state, *states = torch.load(self._checkpoint_path, weights_only=True)
        self.generator.set_state(generator_state)
        for component, state in zip(self._components, states, strict=True):
            component.load_state_dict(state)

    def _save_checkpoint(self) -> None:
        states = [component.state_dict() for component in self._components]
        with write_atomically(self._checkpoint_path) as temporary_path, temporary_path.open("wb") as file:
            torch.save([self.generator.get_state(), *states], file)

    def __iter__(self) -> Iterator[int]:
        """Yield the index of each remaining step."""
        if self._checkpoint_path.exists():
            self._load_checkpoint()
        remaining_steps = range(self._scheduler.last_epoch, self._step_count)
        last_save_s = time.monotonic()
        for step in track_progress(remaining_steps, self._description, len(remaining_steps)):
            yield step
            if time.monotonic() - last_save_s > CHECKPOINT_INTERVAL_S or step + 1 == self._step_count:
                self._save_checkpoint()
                last_save_s = time.monotonic()

    def update_weights(self, loss: torch.Tensor) -> None:
        """Backpropagate `loss`, and advance the optimiser and the schedule by one step."""
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), MAX_GRADIENT_NORM)
        self._optimiser.step()
        self._scheduler.step()
