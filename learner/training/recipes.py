"""`train recogniser` and `train tract`: the training recipes, with the defaults of the shipped models.

A GPU is used if one is available. An interrupted run resumes when it is repeated with the same arguments.
"""

import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from babblelab.learner.alignment import Recording, list_recordings
from babblelab.learner.engines.geometry import GeometryNetwork, load_geometry_network
from babblelab.learner.feedback.networks import INVENTORIES, PhoneRecogniser, SyllableEncoder
from babblelab.learner.speakers.speaker import Speaker, find_speaker
from babblelab.learner.training.recogniser import (
    build_frame_dataset,
    evaluate_encoder,
    evaluate_recogniser,
    extract_syllable_arrays,
    extract_utterance_arrays,
    fit_encoder,
    fit_member,
    unpack_syllables,
    unpack_utterances,
)
from babblelab.learner.training.tract import (
    BATCH_SIZE,
    FINE_TUNING_BATCH_SIZE,
    evaluate_geometry,
    fit_geometry,
    sample_tract_examples,
)
from babblelab.learner.training.trainer import CheckpointDirectory, Trainer
from babblelab.learner.weights import save_model
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import compute_checksum, list_paths
from babblelab.stimuli.models import find_device

TRACT_MODEL_SIZES = {"width": 256, "depth": 3}
RECORDINGS_PER_TASK = 50
SHAPES_PER_TASK = 2000
MAX_HELD_OUT_SHAPES = 10_000
WEIGHT_DECAY = 0.01
RECOGNISER_WEIGHT_DECAY = 0.05

type Corpora = Path | str | Sequence[Path | str]


def is_held_out(speaker: str) -> bool:
    """Select one speaker in ten by name, so that the split is independent of the rest of the corpus."""
    return zlib.crc32(speaker.encode()) % 10 == 0


def _name_corpora(corpora: Corpora) -> dict[str, Path]:
    """Name each directory by the shortest suffix of its path that no other has. Reject a repeated one."""
    directories = list_paths(corpora)
    path_parts = [directory.resolve().parts for directory in directories]
    named_directories = {}
    for directory, parts in zip(directories, path_parts, strict=True):
        if path_parts.count(parts) > 1:
            raise InputError(f"The corpus {directory} is listed twice. List it once.")
        depth = 1
        while sum(other_parts[-depth:] == parts[-depth:] for other_parts in path_parts) > 1:
            depth += 1
        named_directories[Path(*parts[-depth:]).as_posix()] = directory
    return named_directories


def _split_into_tasks(recordings: Sequence[Recording]) -> list[Sequence[Recording]]:
    starts = range(0, len(recordings), RECORDINGS_PER_TASK)
    return [recordings[start : start + RECORDINGS_PER_TASK] for start in starts]


def train_recogniser(
    corpora: Corpora,
    out: Path | str,
    *,
    members: int = 6,
    width: int = 192,
    steps: int = 3000,
    clips: int = 384,
    seed: int = 0,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Train the phone recogniser on transcribed speech.

    Args:
        corpora: One or more stimulus sets or LibriSpeech directories.
        out: A new file for the model.
        members: The number of networks in the ensemble.
        width: The number of channels in each layer.
        steps: The number of training steps for each member.
        clips: The batch size.
        seed: The random seed.
        jobs: The number of worker processes for forced alignment; by default, one per core.

    Returns:
        The report that is also stored in the model. Its key "held_out" has the frame accuracy on the
        held-out speakers of each corpus, by directory name. Parent names distinguish equal ones.

    Raises:
        InputError: `out` exists, a corpus is unreadable, no training data remains, or pocketsphinx is not
            installed.
    """
    directories = _name_corpora(corpora)
    corpus_recordings = [list_recordings(directory) for directory in directories.values()]
    settings = (corpus_recordings, members, width, steps, clips, seed)
    with CheckpointDirectory(Path(out), settings) as checkpoints:
        device = find_device()
        training_datasets, test_sets = [], {}
        for name, recordings in zip(directories, corpus_recordings, strict=True):
            tasks = _split_into_tasks(recordings)
            results = checkpoints.run_tasks(extract_utterance_arrays, tasks, jobs, f"Aligning {name}")
            utterances = [utterance for arrays in results for utterance in unpack_utterances(arrays)]
            test_sets[name] = [utterance for utterance in utterances if is_held_out(utterance.speaker)]
            if training_set := [utterance for utterance in utterances if not is_held_out(utterance.speaker)]:
                training_datasets.append(build_frame_dataset(training_set, device))
        if not training_datasets:
            raise InputError(
                "No training data remains: every recording fails to align or has a held-out speaker."
            )

        with torch.random.fork_rng():
            torch.manual_seed(seed)
            recogniser = PhoneRecogniser(members, width).to(device)
            for index, member in enumerate(recogniser.members):
                description, path = f"Training member {index + 1}", checkpoints.get_path(f"member-{index}")
                trainer = Trainer(member, steps, seed + index, RECOGNISER_WEIGHT_DECAY, description, path)
                fit_member(member, training_datasets, trainer, clips)

        accuracies = {
            name: evaluate_recogniser(recogniser, test_set)
            for name, test_set in test_sets.items()
            if test_set
        }
        report = {"held_out": accuracies, "steps": steps, "clips": clips}
        save_model(recogniser, Path(out), {"members": members, "width": width}, report)
    return report


def train_encoder(
    corpora: Corpora,
    out: Path | str,
    paper: str,
    *,
    width: int = 256,
    steps: int = 3000,
    clips: int = 384,
    seed: int = 0,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Train the syllable encoder of one of the two papers on transcribed speech.

    Args:
        corpora: One or more stimulus sets or LibriSpeech directories.
        out: A new file for the model.
        paper: "xu" or "van-niekerk".
        width: The number of units in each convolutional and recurrent layer.
        steps: The number of training steps.
        clips: The batch size.
        seed: The random seed.
        jobs: The number of worker processes for forced alignment; by default, one per core.

    Returns:
        The report that is also stored in the model. Its key "held_out" has the accuracy for onsets, vowels
        and codas on the held-out speakers.

    Raises:
        InputError: `paper` is unknown, `out` exists, a corpus is unreadable, no training data remains, or
            pocketsphinx is not installed.
    """
    if paper not in INVENTORIES:
        raise InputError(f"There is no encoder {paper!r}. Choose from {', '.join(INVENTORIES)}.")
    directories = _name_corpora(corpora).values()
    recordings = [recording for directory in directories for recording in list_recordings(directory)]
    sizes = {"outputs": len(INVENTORIES[paper].slots), "width": width}
    settings = (recordings, sizes, steps, clips, seed)
    with CheckpointDirectory(Path(out), settings) as checkpoints, torch.random.fork_rng():
        torch.manual_seed(seed)
        encoder = SyllableEncoder(**sizes).to(find_device())
        tasks = _split_into_tasks(recordings)
        results = checkpoints.run_tasks(partial(extract_syllable_arrays, paper), tasks, jobs, "Aligning")
        syllables = [syllable for arrays in results for syllable in unpack_syllables(encoder, arrays)]
        training_set = [syllable for syllable in syllables if not is_held_out(syllable.speaker)]
        test_set = [syllable for syllable in syllables if is_held_out(syllable.speaker)]
        if not training_set:
            raise InputError(f"The training data has no syllable that encoder {paper!r} can represent.")

        trainer = Trainer(encoder, steps, seed, WEIGHT_DECAY, "Training", checkpoints.get_path("encoder"))
        fit_encoder(encoder, training_set, trainer, clips)

        report = {
            "held_out": evaluate_encoder(encoder, test_set) if test_set else {},
            "training_syllables": len(training_set),
            "steps": steps,
            "clips": clips,
        }
        save_model(encoder, Path(out), sizes, report)
    return report


def train_tract(
    out: Path | str,
    speaker: Speaker | Path | str = "adult",
    *,
    start: Path | str | None = None,
    shapes: int = 216_000,
    steps: int = 24_000,
    seed: int = 0,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Train the fast engine's tract model on shapes that are sampled from VocalTractLab.

    Args:
        out: A new file for the model.
        speaker: A speaker, a speaker's name or a speaker file.
        start: The tract model of a similar speaker, to fine-tune. It needs about a tenth of the shapes.
        shapes: The number of shapes to sample. A tenth of them, and at most 10,000, are held out.
        steps: The number of training steps.
        seed: The random seed.
        jobs: The number of worker processes for sampling; by default, one per core.

    Returns:
        The report that is also stored in the model, with its agreement with VocalTractLab on the held-out
        shapes.

    Raises:
        InputError: `out` exists, or `speaker` or `start` is unknown or invalid.
    """
    speaker = speaker if isinstance(speaker, Speaker) else find_speaker(speaker)
    initial_network = load_geometry_network(Path(start)) if start else None
    provenance = {"start": compute_checksum(Path(start))} if start else {}
    with CheckpointDirectory(Path(out), (speaker, shapes, steps, seed, *provenance.values())) as checkpoints:
        tasks = [
            (speaker, (seed, offset), min(SHAPES_PER_TASK, shapes - offset))
            for offset in range(0, shapes, SHAPES_PER_TASK)
        ]
        results = checkpoints.run_tasks(sample_tract_examples, tasks, jobs, "Sampling shapes")
        device = find_device()
        examples = [
            torch.from_numpy(np.concatenate(arrays)).to(device) for arrays in zip(*results, strict=True)
        ]
        test_count = min(MAX_HELD_OUT_SHAPES, shapes // 10)

        with torch.random.fork_rng():
            torch.manual_seed(seed)
            network = GeometryNetwork(**TRACT_MODEL_SIZES).to(device)
        if initial_network:
            network.load_state_dict(initial_network.state_dict())
        batch_size = FINE_TUNING_BATCH_SIZE if start else BATCH_SIZE
        trainer = Trainer(network, steps, seed, WEIGHT_DECAY, "Training", checkpoints.get_path("network"))
        fit_geometry(network, [tensor[test_count:] for tensor in examples], trainer, batch_size)

        report = {
            **evaluate_geometry(network, [tensor[:test_count] for tensor in examples]),
            "speaker": speaker.checksum,
            **provenance,
            "training_shapes": shapes - test_count,
            "steps": steps,
        }
        save_model(network, Path(out), TRACT_MODEL_SIZES, report)
    return report
