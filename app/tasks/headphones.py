"""The two headphone screens, which are three-interval forced-choice tasks.

Antiphase (Woods, Siegel, Traer and McDermott, 2017): one of three tones is attenuated by 6 dB. Another is
inverted in one channel, so it cancels in the air and is the quietest over loudspeakers.

Huggins pitch (Milne et al., 2020): a band of noise that is inverted in one channel is heard as a tone only if
each ear receives its own channel.

Both have the RMS level of the study's speech, so that listeners need not adjust the volume afterwards. The
correct intervals derive from the listener's seed, which stays on the server. A screen has no items, so its
`block.item_indices` instead lists the positions of the trials that were interrupted and replaced.
"""

from abc import abstractmethod
from functools import lru_cache, partial
from typing import Annotated

import numpy as np
from pydantic import Field

from babblelab.app.config_files import ConfigTable, IntegerValue, MarkdownText
from babblelab.app.design import StudyDesign, hash_seed, shuffle_by_seed
from babblelab.app.sounds.wav import build_envelope, encode_pcm, encode_wav
from babblelab.app.tasks.base import History, ListeningTrial, Task, TrialBlock
from babblelab.app.translation.translator import N_

SCREEN_TRIAL_COUNT = 6
MAX_REPLACEMENT_COUNT = 2  # per attempt
PASS_MARKS = {"antiphase": 5, "huggins": 6}  # the minimum number of correct responses
# Translators: the position of a tone, a noise or a recording within a trial.
INTERVAL_LABELS = (N_("First"), N_("Second"), N_("Third"))
INTERVAL_S = 1.0

TONE_RATE_HZ = 22_050
TONE_FREQUENCY_HZ = 200.0
TONE_RAMP_S = 0.1
TONE_GAP_S = 0.5
TONE_ATTENUATION_DB = 6.0

NOISE_RATE_HZ = 44_100
NOISE_RAMP_S = 0.01
NOISE_GAP_S = 1.0
PITCH_FREQUENCY_HZ = 600.0
PITCH_HALF_BANDWIDTH = 0.06  # as a fraction of PITCH_FREQUENCY_HZ

ANTIPHASE_INSTRUCTIONS = N_("You will hear three tones, once only. Say which of them was the **quietest**.")
HUGGINS_INSTRUCTIONS = N_("""\
You will hear three bursts of noise, once only. One of them hides a **faint tone**. Say which.

In the example, the tone is in the second burst.
""")


class ScreenSettings(ConfigTable):
    """The keys of `[headphones]` that belong to the screens."""

    antiphase_text: MarkdownText = ANTIPHASE_INSTRUCTIONS
    huggins_text: MarkdownText = HUGGINS_INSTRUCTIONS
    antiphase_attempts: Annotated[IntegerValue, Field(ge=1, le=5)] = 1
    huggins_attempts: Annotated[IntegerValue, Field(ge=1, le=5)] = 2


class HeadphoneScreen(Task[ScreenSettings]):
    """A task that a listener must pass, with `pass_mark` correct responses, to be assigned to a group."""

    settings_table = "headphones"
    settings_class = ScreenSettings
    pass_mark: int

    @abstractmethod
    def get_attempt_count(self, settings: ScreenSettings) -> int:
        """Return the maximum number of attempts."""

    @abstractmethod
    def render_intervals(self, block: TrialBlock[ScreenSettings], position: int, order: list[int]) -> bytes:
        """Render a trial as one WAV file. `order` permutes the intervals, and `order[0]` is the target."""

    def count_trials(self, block: TrialBlock[ScreenSettings]) -> int:
        return SCREEN_TRIAL_COUNT

    def build_trial(
        self, block: TrialBlock[ScreenSettings], position: int, history: History
    ) -> ListeningTrial:
        order = shuffle_by_seed(range(3), block.seed, *_list_trial_labels(block, position))
        return ListeningTrial(
            sounds=[partial(self.render_intervals, block, position, order)],
            item_index=None,
            target=INTERVAL_LABELS[order[0]],
            choices=INTERVAL_LABELS,
            widget_data={"choice_labels": block.translator.translate_labels(INTERVAL_LABELS)}
            | ({"is_replaced": True} if position in block.item_indices else {}),
        )


class AntiphaseScreen(HeadphoneScreen):
    """The screen of Woods et al. (2017)."""

    prompt = N_("Which tone was the quietest?")
    pass_mark = PASS_MARKS["antiphase"]

    def get_instructions(self, settings: ScreenSettings) -> str:
        return settings.antiphase_text

    def get_attempt_count(self, settings: ScreenSettings) -> int:
        return settings.antiphase_attempts

    def render_intervals(self, block: TrialBlock[ScreenSettings], position: int, order: list[int]) -> bytes:
        return render_antiphase_tones(tuple(order), block.design.level_rms)


class HugginsScreen(HeadphoneScreen):
    """The screen of Milne et al. (2020)."""

    prompt = N_("Which noise hid the tone?")
    pass_mark = PASS_MARKS["huggins"]

    def get_instructions(self, settings: ScreenSettings) -> str:
        return settings.huggins_text

    def get_attempt_count(self, settings: ScreenSettings) -> int:
        return settings.huggins_attempts

    def render_intervals(self, block: TrialBlock[ScreenSettings], position: int, order: list[int]) -> bytes:
        noise_seed = hash_seed(block.seed, *_list_trial_labels(block, position), "noise")
        return render_huggins_noises(order[0], block.design.level_rms, noise_seed)

    def render_example(self, design: StudyDesign) -> bytes:
        return render_huggins_noises(1, design.level_rms, seed=0)


@lru_cache(maxsize=18)
def render_antiphase_tones(order: tuple[int, ...], level_rms: float) -> bytes:
    """Render three tones. `order` holds the interval indices of the attenuated, inverted and standard one."""
    time_s = np.arange(round(INTERVAL_S * TONE_RATE_HZ)) / TONE_RATE_HZ
    tone = np.sqrt(2) * level_rms * np.sin(2 * np.pi * TONE_FREQUENCY_HZ * time_s)
    tone *= build_envelope(INTERVAL_S, TONE_RAMP_S, TONE_RATE_HZ)
    attenuation = 10 ** (-TONE_ATTENUATION_DB / 20)
    channel_gains = dict(zip(order, [(attenuation, attenuation), (1.0, -1.0), (1.0, 1.0)], strict=True))
    intervals = [encode_pcm(*(gain * tone for gain in channel_gains[index])) for index in range(3)]
    return _join_intervals(intervals, TONE_GAP_S, TONE_RATE_HZ)


def render_huggins_noises(target_index: int, level_rms: float, seed: int) -> bytes:
    """Render three independent white noises, with the pitch in interval `target_index` (0 to 2)."""
    envelope = build_envelope(INTERVAL_S, NOISE_RAMP_S, NOISE_RATE_HZ)
    low_bin, high_bin = (
        round(PITCH_FREQUENCY_HZ * (1 + sign * PITCH_HALF_BANDWIDTH) * INTERVAL_S) for sign in (-1, 1)
    )
    rng, intervals = np.random.default_rng(seed), []
    for index in range(3):
        left = right = level_rms * rng.standard_normal(len(envelope), np.float32)
        if index == target_index:
            spectrum = np.fft.rfft(left)
            spectrum[low_bin : high_bin + 1] *= -1
            right = np.fft.irfft(spectrum, len(left))
        intervals.append(encode_pcm(left * envelope, right * envelope))
    return _join_intervals(intervals, NOISE_GAP_S, NOISE_RATE_HZ)


def _list_trial_labels(block: TrialBlock[ScreenSettings], position: int) -> list[object]:
    """Return the hash inputs of a trial. Each replacement of an interrupted trial adds one."""
    return [block.step, position, *["replaced"] * block.item_indices.count(position)]


def _join_intervals(intervals: list[bytes], gap_s: float, rate_hz: int) -> bytes:
    """Join stereo 16-bit PCM `intervals` into a WAV file, with `gap_s` of silence between them."""
    return encode_wav(bytes(4 * round(gap_s * rate_hz)).join(intervals), rate_hz, 2)
