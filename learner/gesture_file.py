"""Gesture files (`*.gesture.json`), and reading the tokens of a learned set back from them.

A gesture file holds named articulatory targets with their units and timing: enough to render the token's
audio again. Time 0 is the start of the audio. The field names of the records are the JSON keys, which
docs/learning.md documents.
"""

import json
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from babblelab.learner.controls import GLOTTIS_UNITS, TRACT_CONTROLS, TRACT_UNITS, Float32Array, Float64Array
from babblelab.learner.motor.gestures import Gestures, Tier
from babblelab.learner.motor.parameters import NamedParameters
from babblelab.learner.motor.segments import Segment, build_phrase_segments, build_segments
from babblelab.learner.motor.utterance import SpokenWord
from babblelab.learner.speakers.speaker import Speaker, find_speaker, load_adult_speaker
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_file
from babblelab.stimuli.sets import Stimulus, read_set

CONTROL_UNITS = TRACT_UNITS | GLOTTIS_UNITS
MAX_DURATION_S = 120.0
MAX_FILE_SIZE_MB = 10

SPEAKER_FILE = "speaker.xml"  # stored with the gestures, so that later versions render them identically
AUDIO_SUFFIX = ".wav"
GESTURE_SUFFIX = ".gesture.json"
CURVE_SUFFIX = ".curve.csv"
BEST_TRIALS_SUFFIX = ".best.csv"

type ControlValues = dict[str, Annotated[float, Field(ge=-1e5, le=1e5)]]  # far beyond any control's range


class _StrictRecord(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class TargetRecord(_StrictRecord):
    """One target, approached from `onset_s` with the time constant `tau_s`."""

    label: str
    onset_s: float = Field(ge=-MAX_DURATION_S, le=MAX_DURATION_S)
    tau_s: float = Field(ge=0.001, le=1)
    target: ControlValues


class TierRecord(_StrictRecord):
    """The initial values and successive targets of a group of controls."""

    start: ControlValues
    targets: list[TargetRecord] = Field(min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _validate_targets(self) -> Self:
        for previous, current in pairwise([self.targets[0], *self.targets]):
            if current.target.keys() != self.start.keys():
                raise ValueError(f"the target {current.label!r} must have the same controls as 'start'")
            if current.onset_s < previous.onset_s:
                raise ValueError(f"the target {current.label!r} starts before the previous target")
        return self


class WordRecord(_StrictRecord):
    """One word of connected speech, which has the next `phone_count` phones of its gesture."""

    text: str
    phone_count: int = Field(ge=1)
    ends_phrase: bool = False


class GestureRecord(_StrictRecord):
    """The contents of a gesture file."""

    format: Literal[1] = 1
    text: str
    phones: str
    speaker: str
    duration_s: float = Field(gt=0, le=MAX_DURATION_S)
    units: dict[str, str] = CONTROL_UNITS
    tiers: dict[str, TierRecord]
    skill: NamedParameters = NamedParameters(
        {}, []
    )  # the search parameters, which `speak` reuses; `render` reads only `tiers`
    words: list[WordRecord] = Field(default=[], exclude_if=lambda words: not words)  # none for one word alone
    learning: dict[str, str | int | float] = {}  # the token's manifest cells: seed, trials, loss...

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if sorted(name for tier in self.tiers.values() for name in tier.start) != sorted(CONTROL_UNITS):
            raise ValueError(
                f"the tiers must contain each of these controls once: {', '.join(CONTROL_UNITS)}"
            )
        if len(self.skill.phones) > len(self.phones.split()):
            raise ValueError("'skill' has more phones than 'phones'")
        if self.words and sum(word.phone_count for word in self.words) != len(self.phones.split()):
            raise ValueError("the values of 'phone_count' in 'words' must add up to the number of 'phones'")
        if isinstance(self.learning.get("loss"), str):
            raise ValueError("'learning.loss' must be a number")
        return self

    @property
    def title(self) -> str:
        """The title of the token's figures."""
        return self.text if len(self.words) > 1 else f"{self.text}  /{self.phones}/"

    def list_phrases(self) -> list[list[SpokenWord]]:
        """Return the words of each phrase, with their phones. A word in isolation has no phrases."""
        phones = iter(self.phones.split())
        phrases: list[list[SpokenWord]] = [[]]
        for word in self.words:
            phrases[-1].append(SpokenWord(word.text, tuple(islice(phones, word.phone_count))))
            if word.ends_phrase:
                phrases.append([])
        return [words for words in phrases if words]

    def build_segments(self) -> list[Segment]:
        """Return the segments of the whole gesture. Their positions are indices into `phones`."""
        segments: list[Segment] = []
        for words in self.list_phrases():
            offset = segments[-1].position + 1 if segments else 0
            segments += [
                replace(segment, position=offset + segment.position)
                for segment in build_phrase_segments(words)
            ]
        return segments or list(build_segments(self.text, tuple(self.phones.split())))

    def build_gestures(self) -> Gestures:
        """Convert the tiers to a batch of size 1."""
        tiers = {
            name: Tier(
                controls=tuple(tier.start),
                labels=tuple(record.label for record in tier.targets),
                start=np.array(list(tier.start.values())),
                targets=np.array([[[record.target[key] for key in tier.start] for record in tier.targets]]),
                onset_s=np.array([[record.onset_s for record in tier.targets]]),
                tau_s=np.array([[record.tau_s for record in tier.targets]]),
            )
            for name, tier in self.tiers.items()
        }
        return Gestures(tiers, np.array([self.duration_s]))


@dataclass(frozen=True)
class LearnedToken:
    """A stimulus from `learn` or `speak`, with its gesture and its speaker."""

    stimulus: Stimulus
    record: GestureRecord
    speaker: Speaker

    @property
    def stem(self) -> str:
        return self.stimulus.path.stem

    @property
    def loss(self) -> float:
        """The loss of the token's audio, or infinity if none is recorded."""
        return float(self.record.learning.get("loss", "inf"))

    @property
    def target_labels(self) -> list[str]:
        """The labels of the targets in the tract tier."""
        return [target.label for target in self.record.tiers["tract"].targets]

    def compute_tract_shapes(self, times_s: Float64Array | None = None) -> Float32Array:
        """Return the tract controls (times, controls) in VocalTractLab's order.

        `times_s` defaults to the time of closest approach to each target.
        """
        gestures = self.record.build_gestures()
        tier = gestures.tiers["tract"]
        shapes = tier.compute_positions(
            gestures.compute_arrival_times_s() if times_s is None else times_s[None]
        )[0]
        return shapes[:, [tier.controls.index(name) for name in TRACT_CONTROLS]]

    def get_path(self, suffix: str) -> Path:
        """Return the path of the token's file with `suffix`, which may not exist."""
        return self.stimulus.path.with_name(self.stem + suffix)


def build_tier_records(gestures: Gestures) -> dict[str, TierRecord]:
    """Convert a batch of size 1 to tier records."""
    records = {}
    for name, tier in gestures.tiers.items():
        targets = [
            TargetRecord(
                label=label,
                onset_s=onset_s,
                tau_s=tau_s,
                target=dict(zip(tier.controls, values, strict=True)),
            )
            for label, onset_s, tau_s, values in zip(
                tier.labels, tier.onset_s[0], tier.tau_s[0], tier.targets[0], strict=True
            )
        ]
        records[name] = TierRecord(start=dict(zip(tier.controls, tier.start, strict=True)), targets=targets)
    return records


def read_gesture(path: Path | str) -> GestureRecord:
    """Read and validate a gesture file. Raise `InputError` with the location of the first invalid value."""
    path = Path(path)
    check_file(path, "gesture file", MAX_FILE_SIZE_MB)
    try:
        return GestureRecord.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        details = error.errors()[0]
        if details["loc"] == ("format",):
            raise InputError(
                f"{path} has the unsupported format {details['input']!r}. Upgrade babblelab."
            ) from error
        location = ".".join(map(str, details["loc"])) or "the top level"
        raise InputError(f"{path} is not a valid gesture: at {location}: {details['msg']}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error


def load_gesture_speaker(gesture_path: Path) -> Speaker:
    """Load the speaker file in the gesture's directory or, if there is none, the speaker that it names."""
    name, speaker_path = read_gesture(gesture_path).speaker, gesture_path.with_name(SPEAKER_FILE)
    if not speaker_path.exists():
        return find_speaker(name)
    # Any speaker file but the default one must first be validated in a subprocess, which is slow.
    default_xml = load_adult_speaker().xml.encode()
    is_default = speaker_path.stat().st_size == len(default_xml) and speaker_path.read_bytes() == default_xml
    return replace(load_adult_speaker() if is_default else find_speaker(speaker_path), name=name)


def read_learned_tokens(directory: Path | str) -> list[LearnedToken]:
    """Read every token of a set created by `learn` or `speak`."""
    tokens: dict[str, LearnedToken] = {}
    speakers: dict[Path | str, Speaker] = {}  # cached, because loading one may start a subprocess
    for stimulus in read_set(directory):
        if not stimulus.extra.get("gesture"):
            raise InputError(f"{stimulus.path} has no gesture. Use a set created by `learn` or `speak`.")
        path = Path(directory, stimulus.extra["gesture"])
        record = read_gesture(path)
        if "tract" not in record.tiers or record.tiers["tract"].start.keys() != set(TRACT_CONTROLS):
            raise InputError(
                f"{path} needs a tier named 'tract', with the controls {', '.join(TRACT_CONTROLS)}."
            )
        speaker_key = path.parent if path.with_name(SPEAKER_FILE).exists() else record.speaker
        if speaker_key not in speakers:
            speakers[speaker_key] = load_gesture_speaker(path)
        token = LearnedToken(stimulus, record, speakers[speaker_key])
        if tokens.setdefault(token.stem.casefold(), token) is not token:
            raise InputError(f"{directory} lists two tokens named {token.stem}. Rename one.")
    return list(tokens.values())
