"""The `ProsodyModel` protocol, and the division of an utterance into phrases."""

import math
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol, runtime_checkable

from babblelab.learner.motor.utterance import SpokenWord, Utterance
from babblelab.stimuli.errors import InputError

# The values of `Settings.prosody`, with the import path of each class.
PROSODY_MODELS = {"rules": "babblelab.learner.motor.prosody_rules:RuleProsody"}

# The range of each of a prosody's sequences.
VALUE_RANGES = {"durations_s": (0.02, 2.0), "pressures": (0.2, 2.0), "pauses_s": (0.0, 10.0)}
MAX_SEMITONES = 18


class PitchTarget(NamedTuple):
    """A pitch, relative to the speaker's, that is approached from `fraction` of the way through a phone."""

    phone_index: int
    fraction: float
    semitones: float


@dataclass(frozen=True)
class Prosody:
    """The timing, pitch and loudness of an utterance. Phone indices refer to `Utterance.phones`.

    Attributes:
        durations_s: The nominal duration of each phone. A vowel's includes any aspiration before it.
        pauses_s: The silence after each word, or 0 for none. A pause ends a phrase.
        pitch_targets: The pitch targets, in order.
        pressures: The lung pressure of each phone, relative to the speaker's.
    """

    durations_s: Sequence[float]
    pauses_s: Sequence[float]
    pitch_targets: Sequence[PitchTarget]
    pressures: Sequence[float]


@runtime_checkable
class ProsodyModel(Protocol):
    """A source of durations, pauses, pitch and pressure. It is pickled and sent to the workers."""

    def plan_prosody(self, utterance: Utterance) -> Prosody:
        """Return the prosody of `utterance` at a normal speaking rate."""


@dataclass(frozen=True)
class Phrase:
    """The words between two pauses. Its `prosody` counts phones from the first of them."""

    words: tuple[SpokenWord, ...]
    prosody: Prosody

    @property
    def phones(self) -> tuple[str, ...]:
        """The phones of all words."""
        return Utterance(self.words).phones


def plan_phrases(utterance: Utterance, model: ProsodyModel | str) -> list[Phrase]:
    """Apply a prosody model, or the registered one of that name, and divide the result at its pauses.

    Raises:
        InputError: The model is unknown, or returned too few or too many values, or one out of range.
    """
    if isinstance(model, str) and model in PROSODY_MODELS:
        model = pkgutil.resolve_name(PROSODY_MODELS[model])()
    if not isinstance(model, ProsodyModel):
        raise InputError(
            f"prosody is {model!r}, but must be a ProsodyModel or one of {', '.join(PROSODY_MODELS)}."
        )
    words, prosody = utterance.words, model.plan_prosody(utterance)
    _validate_prosody(prosody, utterance)
    phone_offsets = [0, *accumulate(len(word.phones) for word in words)]
    word_offsets = [
        0,
        *(index for index, pause_s in enumerate(prosody.pauses_s[:-1], 1) if pause_s),
        len(words),
    ]
    phrases = []
    for first_word, end_word in pairwise(word_offsets):
        start, end = phone_offsets[first_word], phone_offsets[end_word]
        targets = [
            PitchTarget(index - start, fraction, semitones)
            for index, fraction, semitones in prosody.pitch_targets
            if start <= index < end
        ]
        part = Prosody(
            prosody.durations_s[start:end],
            prosody.pauses_s[first_word:end_word],
            targets,
            prosody.pressures[start:end],
        )
        phrases.append(Phrase(words[first_word:end_word], part))
    return phrases


def _validate_prosody(prosody: Prosody, utterance: Utterance) -> None:
    phone_count = len(utterance.phones)
    for name, (low, high) in VALUE_RANGES.items():
        values, count = getattr(prosody, name), len(utterance.words) if name == "pauses_s" else phone_count
        if len(values) != count or not all(low <= value <= high for value in values):
            raise InputError(f"The prosody model's {name} must be {count} values from {low:g} to {high:g}.")
    for target in prosody.pitch_targets:
        phone_index, fraction, semitones = target
        if not (
            0 <= phone_index < phone_count and math.isfinite(fraction) and abs(semitones) <= MAX_SEMITONES
        ):
            raise InputError(
                f"The prosody model's {target} needs a phone_index below {phone_count}, and at most "
                f"{MAX_SEMITONES} semitones."
            )
