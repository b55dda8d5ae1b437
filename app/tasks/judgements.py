"""What ratings and paired comparisons share: a trial's sounds, and the opinions of simulated listeners."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from babblelab.app.config_files import IntegerValue
from babblelab.app.design import StudyItem
from babblelab.app.tasks.base import TrialBlock
from babblelab.app.tasks.forced_choice import render_intervals

DEFAULT_GAP_MS = 500
MAX_SOUND_COUNT = 2  # per trial
# Simulated quality is a fraction of a scale.
BEST_QUALITY, WORST_QUALITY = 0.85, 0.25
RECORDING_SD = 0.06
MIN_NOISE_SD, MAX_NOISE_SD = 0.05, 0.5  # at an accuracy of 1 and of 0

GapMs = Annotated[IntegerValue, Field(ge=0, le=5000)]


def list_trial_sounds(
    block: TrialBlock[Any], position: int, item_indices: Sequence[int]
) -> list[Callable[[], bytes]]:
    """Return a sound for each item, with its own dither, so that a repeated recording has other bytes."""
    return [
        partial(render_intervals, block, dither_index, [index], block.design.items[index].duration_ms)
        for dither_index, index in enumerate(item_indices, MAX_SOUND_COUNT * position)
    ]


def simulate_quality(block: TrialBlock[Any], item: StudyItem, accuracy: float, rng: random.Random) -> float:
    """Draw an opinion of `item`. Its mean falls from the study's first condition to its last."""
    conditions = list(dict.fromkeys(other.condition for other in block.design.items if other.role == "test"))
    fraction = conditions.index(item.condition) / max(len(conditions) - 1, 1) if item.role == "test" else 0.5
    mean = BEST_QUALITY + fraction * (WORST_QUALITY - BEST_QUALITY)
    mean += random.Random(f"{item.set}/{item.file}").gauss(0, RECORDING_SD)
    return rng.gauss(mean, MAX_NOISE_SD + accuracy * (MIN_NOISE_SD - MAX_NOISE_SD))
