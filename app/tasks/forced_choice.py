"""What identification and discrimination share: response keys, repeated blocks and dithered audio."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from babblelab.app.config_files import IntegerValue, Label, Labels
from babblelab.app.design import hash_seed, select_slot_range, shuffle_by_seed
from babblelab.app.sounds.wav import MAX_PADDING_STEP_MS, encode_pcm, encode_wav
from babblelab.app.tasks.base import PlanRequest, PlayCount, TaskSettings, TrialBlock

QUANTISATION_STEP = 1 / 32767


def _validate_keys(keys: list[str]) -> list[str]:
    keys = [key.lower() for key in keys]
    if invalid_keys := [key for key in keys if len(key) != 1]:
        raise ValueError(f'has {invalid_keys[0]!r}, but a key is one character, as in keys = ["f", "j"]')
    if len(set(keys)) < len(keys):
        raise ValueError("lists a key twice. Remove one")
    return keys


ResponseKeys = Annotated[Labels, AfterValidator(_validate_keys)]
RepetitionCount = Annotated[IntegerValue, Field(ge=1, le=1000)]


class ForcedChoiceSettings(TaskSettings):
    """The keys that identification and discrimination have in common."""

    max_plays: PlayCount | None = Field(default=1, description="Plays per trial.")
    continuum: Label | None = Field(
        default=None,
        description="The manifest column with each stimulus's position on the continuum. By default `step`, "
        "or the only numeric column.",
    )
    repetitions: RepetitionCount = Field(
        default=1, description="The number of blocks, each with every trial once in a new random order."
    )
    keys: ResponseKeys = Field(
        default=[], description="The keyboard key of each response button, from the left, such as f and j."
    )


def interleave_evenly[T](sequences: Iterable[Sequence[T]]) -> list[T]:
    """Merge `sequences` so that every contiguous range has each in proportion to its length."""
    ranked_values = [
        ((rank + 0.5) / len(sequence), value) for sequence in sequences for rank, value in enumerate(sequence)
    ]
    return [value for _, value in sorted(ranked_values, key=lambda pair: pair[0])]


def plan_blocks[T](cycle: Sequence[T], request: PlanRequest[Any]) -> list[T]:
    """Return the listener's range of the repeated `cycle`, shuffled within each pass through it."""
    trial_count = request.trial_count or len(cycle) * request.settings.repetitions
    blocks = batched(select_slot_range(cycle, trial_count, request.slot), len(cycle), strict=False)
    return [
        block[index]
        for block_index, block in enumerate(blocks)
        for index in shuffle_by_seed(range(len(block)), request.seed, request.task_name, block_index)
    ]


def render_intervals(
    block: TrialBlock[Any],
    position: int,
    item_indices: Sequence[int],
    max_duration_ms: float,
    isi_ms: int = 0,
    rove_db: float = 0.0,
) -> bytes:
    """Join a trial's intervals into one WAV file, in which no two intervals have the same samples.

    Each interval gets its own triangular dither of one quantisation step (-96 dBFS), and an attenuation of up
    to `rove_db`. Both are seeded, so that downloading a trial again gives the same file. The gaps are digital
    silence, from which the page finds the intervals. The size depends on `max_duration_ms`, which no interval
    may exceed, and not on the intervals.
    """
    rng, rate_hz = np.random.default_rng(hash_seed(block.seed, block.step, position)), block.design.rate_hz
    step_ms = min(block.max_duration_ms + 1, MAX_PADDING_STEP_MS)
    max_length = math.ceil(math.ceil((max_duration_ms + 0.1) / step_ms) * step_ms * rate_hz / 1000)
    gap_length = round(isi_ms * rate_hz / 1000)
    output = np.zeros(len(item_indices) * (max_length + gap_length) - gap_length, np.float32)
    start = 0
    for item_index in item_indices:
        samples = block.read_item_samples(item_index) * 10 ** (-rng.uniform(0, rove_db) / 20)
        dither = np.subtract(*rng.random((2, len(samples)), np.float32)) * QUANTISATION_STEP
        output[start : start + len(samples)] = samples + dither
        start += len(samples) + gap_length
    return encode_wav(encode_pcm(output.clip(-1, 1)), rate_hz, 1)
