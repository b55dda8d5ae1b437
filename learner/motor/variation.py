"""Token-to-token variation: random offsets of vowel formants, durations, pitch and voice quality.

The standard deviations are those of one speaker who repeats a word; see docs/learning.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from babblelab.learner.controls import Float64Array
from babblelab.learner.motor.gestures import Tier

# Standard deviations of natural logarithms, which approximate coefficients of variation.
FORMANT_STDS = (0.05, 0.035, 0.02)  # of F1, F2 and F3
TEMPO_STD = 0.08  # common to all phones of a token
PHONE_DURATION_STD = 0.08
PITCH_LEVEL_STD = 0.045
PITCH_RANGE_STD = 0.25  # of the range in semitones
BREATHINESS_STD = 0.2  # a fraction of the offset from modal to breathy voice
MAX_DEVIATION_STDS = 2.5  # limits outliers, which would be heard as other phones


@dataclass(frozen=True)
class TokenVariation:
    """The offsets of one word or phrase of one token.

    Attributes:
        formant_ratios: The factors (phones, 3) on F1, F2 and F3. Only those of vowels are used.
        duration_ratios: The factor (phones,) on each phone's duration.
        pitch_level_ratio: The factor on the pitch.
        pitch_range_ratio: The factor on each pitch target's interval from the nominal pitch, in semitones.
        breathiness: The offset of the vocal folds, as a fraction of that from modal to breathy voice.
    """

    formant_ratios: Float64Array
    duration_ratios: Float64Array
    pitch_level_ratio: float
    pitch_range_ratio: float
    breathiness: float

    def scale_pitch_tier(self, tier: Tier, pitch_hz: float) -> Tier:
        """Apply the pitch level and range to a tier whose nominal pitch is `pitch_hz`."""
        intervals = (tier.targets / pitch_hz) ** self.pitch_range_ratio
        return replace(
            tier,
            start=self.pitch_level_ratio * tier.start,
            targets=self.pitch_level_ratio * pitch_hz * intervals,
        )


def draw_variations(
    phone_counts: Sequence[int], scale: float, rng: np.random.Generator
) -> list[TokenVariation]:
    """Draw the offsets of one token. Its phrases share the tempo, the pitch and the voice quality.

    Args:
        phone_counts: The number of phones in each phrase.
        scale: The factor on every standard deviation.
        rng: The source of the offsets.

    Returns:
        The offsets of each phrase.
    """

    def draw_deviations(*shape: int) -> Float64Array:
        return scale * rng.standard_normal(shape).clip(-MAX_DEVIATION_STDS, MAX_DEVIATION_STDS)

    token_stds = (TEMPO_STD, PITCH_LEVEL_STD, PITCH_RANGE_STD, BREATHINESS_STD)
    tempo, pitch_level, pitch_range, breathiness = draw_deviations(len(token_stds)) * token_stds
    return [
        TokenVariation(
            formant_ratios=np.exp(draw_deviations(phone_count, len(FORMANT_STDS)) * FORMANT_STDS),
            duration_ratios=np.exp(tempo + PHONE_DURATION_STD * draw_deviations(phone_count)),
            pitch_level_ratio=np.exp(pitch_level),
            pitch_range_ratio=np.exp(pitch_range),
            breathiness=breathiness,
        )
        for phone_count in phone_counts
    ]
