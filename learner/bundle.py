"""The bundle of loaded models that a run uses: speaker, perception model, tract model, priors and templates.

This module only finds and loads files. `babblelab.learner.training.provisioning` builds on it, and trains a
tract model when none exists for the speaker.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from babblelab.learner.engines.engine import Engine
from babblelab.learner.engines.fast import FastEngine
from babblelab.learner.engines.geometry import GeometryNetwork, load_geometry_network
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.feedback.losses import DEFAULT_RECOGNISER_PATH, PerceptionModel, load_perception_model
from babblelab.learner.motor.repertoire import (
    Repertoire,
    add_default_contexts,
    find_repertoire,
    read_repertoire,
)
from babblelab.learner.settings import Settings
from babblelab.learner.speakers.speaker import Speaker, find_speaker
from babblelab.learner.templates import Template, read_templates
from babblelab.learner.token_tasks import TokenTask
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY, read_model_report
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import compute_checksum


@dataclass(frozen=True)
class Learner:
    """Everything that is needed to learn a token. It refers to no file, so it can be sent to any worker.

    Attributes:
        speaker: The simulated speaker.
        perception_model: The recogniser or encoder; None unless the feedback is "recogniser".
        geometry: The fast engine's tract model. If it is None, VocalTractLab synthesises every trial.
        repertoire: The initial search distribution of each phone.
        templates: The templates, by word.
        checksums: The checksum of each model file, or None for a model that is not used.
    """

    speaker: Speaker
    perception_model: PerceptionModel | None
    geometry: GeometryNetwork | None = None
    repertoire: Repertoire = field(default_factory=Repertoire)
    templates: Mapping[str, Template] = field(default_factory=dict)
    checksums: Mapping[str, str | None] = field(default_factory=dict)

    def create_engine(self, rng: np.random.Generator) -> Engine:
        """Create the engine on which a search runs."""
        return FastEngine(self.speaker, self.geometry, rng) if self.geometry else VtlEngine(self.speaker)


def load_learner(settings: Settings, tasks: Sequence[TokenTask] = ()) -> Learner:
    """Load what `settings` specifies for the words of `tasks`, except the tract model.

    Raises:
        InputError: The speaker, a model or a template is missing or invalid.
    """
    speaker = find_speaker(settings.speaker)
    uses_recogniser = settings.feedback == "recogniser"
    recogniser_path = Path(settings.recogniser or DEFAULT_RECOGNISER_PATH) if uses_recogniser else None
    perception_model = load_perception_model(recogniser_path) if recogniser_path else None
    repertoire_path = find_repertoire(settings.resolved_start, speaker)
    repertoire = add_default_contexts(read_repertoire(repertoire_path)) if repertoire_path else Repertoire()
    templates = read_templates(settings, {task.text: task.phones for task in tasks})
    paths = {"recogniser": recogniser_path, "tract_model": None, "repertoire": repertoire_path}
    checksums = {name: compute_checksum(path) if path else None for name, path in paths.items()}
    return Learner(speaker, perception_model, None, repertoire, templates, checksums)


def attach_tract_model(learner: Learner, path: Path) -> Learner:
    """Return a copy of `learner` that runs the fast engine with the tract model at `path`."""
    checksums = {**learner.checksums, "tract_model": compute_checksum(path)}
    return replace(learner, geometry=load_geometry_network(path), checksums=checksums)


def find_tract_model(speaker: Speaker, custom_path: Path | None = None) -> Path | None:
    """Return `custom_path` if it is given, or else the shipped tract model of `speaker`, if there is one.

    Raises:
        InputError: `custom_path` is not a tract model for `speaker`.
    """
    if custom_path is not None:
        load_geometry_network(custom_path)  # validates the file before its header is read
        if read_model_report(custom_path)["speaker"] != speaker.checksum:
            raise InputError(f"{custom_path} was trained for another speaker, not for {speaker.name}.")
        return custom_path
    shipped_paths = sorted(SHIPPED_MODEL_DIRECTORY.glob("tract-*.safetensors"))
    return next(
        (path for path in shipped_paths if read_model_report(path)["speaker"] == speaker.checksum), None
    )
