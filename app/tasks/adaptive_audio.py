"""The audio of adaptive trials: the noise that a study stores, and each trial's mixture."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from babblelab.app.design import StudyDesign, StudyItem, hash_seed
from babblelab.app.sounds.mixing import mix_speech_with_noise
from babblelab.app.sounds.wav import MAX_PADDING_STEP_MS, read_samples
from babblelab.app.tasks.adaptive_planning import count_trial_items
from babblelab.app.tasks.adaptive_settings import GENERATED_NOISE_POOL, NOISE_POOL, AdaptiveSettings
from babblelab.app.tasks.base import TrialBlock
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError

MAX_SPEECH_ABOVE_CALIBRATION_DB = 6  # at `max_snr_db`, if the noise level is fixed
DURATION_MARGIN_MS = 1  # covers the rounding of `StudyItem.duration_ms`
MIN_NOISE_EXCESS_MS = 1000  # beyond a trial's duration, so that segments differ
MIN_SEGMENT_LEVEL = 0.02  # of a noise's RMS level
MAX_SPECTRUM_ITEM_COUNT = 1000
GENERATED_NOISE_RMS = 0.1

type ItemReader = Callable[[int], NDArray[np.float32]]


def compute_speech_duration_ms(settings: AdaptiveSettings, items: Sequence[StudyItem]) -> float:
    """Return the time that the speech of any trial with `items` fits into."""
    item_count = count_trial_items(settings, items[0])
    longest_ms = max(item.duration_ms for item in items) + DURATION_MARGIN_MS
    return item_count * longest_ms + (item_count - 1) * settings.digit_gap_ms


def select_noise(block: TrialBlock[AdaptiveSettings], condition: str, position: int) -> int:
    """Return the item index of a trial's noise: a random one, of the speech's condition if there are such."""
    items, indices = block.design.items, []
    for index in range(len(items) - 1, -1, -1):  # the test items come first, and may be many
        if items[index].role == "test" and not items[index].pool:
            break
        if items[index].pool in (NOISE_POOL, GENERATED_NOISE_POOL):
            indices.append(index)
    indices = [index for index in indices if items[index].condition == condition] or indices
    return indices[hash_seed(block.seed, block.step, "noise", position) % len(indices)]


def render_mixture(
    block: TrialBlock[AdaptiveSettings], item_indices: Sequence[int], snr_db: float, position: int
) -> bytes:
    """Mix a trial's speech with a random segment of noise.

    The duration is that of the block's longest speech. If typed speech lasts over `MAX_PADDING_STEP_MS`,
    durations are multiples of that instead, as the sizes of dictation's files are.
    """
    settings, items, rate_hz = block.settings, block.design.items, block.design.rate_hz
    speech_ms = compute_speech_duration_ms(settings, [items[index] for index in block.item_indices])
    first_item, clips = items[item_indices[0]], list(map(block.read_item_samples, item_indices))
    samples = clips[0]
    if len(clips) > 1:  # the digits start at regular intervals
        interval = int((speech_ms + settings.digit_gap_ms) / len(clips) * rate_hz / 1000)
        samples = np.concatenate(
            [*(np.pad(clip, (0, interval - len(clip))) for clip in clips[:-1]), clips[-1]]
        )
    elif settings.responses == "typed":
        step_count = math.ceil((first_item.duration_ms + DURATION_MARGIN_MS) / MAX_PADDING_STEP_MS)
        speech_ms = min(speech_ms, step_count * MAX_PADDING_STEP_MS)
    length = math.ceil((settings.noise_lead_ms + speech_ms + settings.noise_tail_ms) * rate_hz / 1000)
    noise_index = select_noise(block, first_item.condition, position)
    noise_length = int((items[noise_index].duration_ms - DURATION_MARGIN_MS) * rate_hz / 1000)
    start = hash_seed(block.seed, block.step, "segment", position) % (noise_length - length)
    noise = read_samples(block.audio_directory / f"{noise_index}.wav", start, length)
    if settings.fixed_level == "overall":
        noise_gain = 1 / math.sqrt(1 + 10 ** (snr_db / 10))
    else:
        noise_gain = min(1, 10 ** ((MAX_SPEECH_ABOVE_CALIBRATION_DB - settings.max_snr_db) / 20))
    onset_index = settings.noise_lead_ms * rate_hz // 1000
    return mix_speech_with_noise(
        Audio(samples, rate_hz), noise, onset_index, snr_db, noise_gain * block.design.level_rms
    )


def derive_noise(
    settings: AdaptiveSettings, design: StudyDesign, speech_indices: Sequence[int], read_item: ItemReader
) -> Iterator[tuple[StudyItem, NDArray[np.float32]]]:
    """Yield noise that suits the items `speech_indices`, or only validate the researcher's own."""
    from babblelab.stimuli.preparation.editing import generate_noise

    items = [design.items[index] for index in speech_indices]
    speech_ms = max(compute_speech_duration_ms(settings, [item]) for item in items)
    min_duration_ms = settings.noise_lead_ms + speech_ms + settings.noise_tail_ms + MIN_NOISE_EXCESS_MS
    if noise_indices := design.list_item_indices("support", NOISE_POOL):
        shortest_ms = min(item.duration_ms * count_trial_items(settings, item) for item in items)
        for index in noise_indices:
            window_length = max(round(shortest_ms * design.rate_hz / 1000), 1)
            _validate_noise(design.items[index], read_item(index), min_duration_ms, window_length)
        return
    sample_indices = speech_indices[:: math.ceil(len(speech_indices) / MAX_SPECTRUM_ITEM_COUNT)]
    speech = (Audio(read_item(index), design.rate_hz) for index in sample_indices)
    noise = generate_noise(settings.noise, speech, design.rate_hz, np.random.default_rng(0))
    repeat_count = math.ceil(2 * min_duration_ms / 1000 / noise.duration_s)  # the noise loops seamlessly
    item = StudyItem(role="support", set="generated", file=settings.noise, text="", pool=GENERATED_NOISE_POOL)
    yield item, np.tile(noise.samples * np.float32(GENERATED_NOISE_RMS), repeat_count)


def _validate_noise(
    item: StudyItem, samples: NDArray[np.float32], min_duration_ms: float, window_length: int
) -> None:
    """Check that the noise covers the longest trial, and has no silence as long as the shortest speech."""
    subject = f"`{NOISE_POOL}`: {item.set}/{item.file}"
    if item.duration_ms < min_duration_ms:
        raise InputError(
            f"{subject} lasts {item.duration_ms / 1000:.1f} s, but the trials need at least "
            f"{math.ceil(min_duration_ms / 100) / 10:.1f} s of noise. Use a longer recording."
        )
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    powers = (energy[window_length:] - energy[:-window_length]) / window_length
    if powers.min() < MIN_SEGMENT_LEVEL**2 * energy[-1] / len(samples):
        start_s = powers.argmin() / len(samples) * item.duration_ms / 1000
        raise InputError(f"{subject} has a silent segment near {start_s:.1f} s. Cut it out.")
