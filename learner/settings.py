"""The settings of a learning run.

Every method of Xu et al. (2024) and van Niekerk et al. (2023) is a combination of these settings; see
docs/methods.md. The field names are also command-line options, campaign keys and keys of `learning.json`.
This module imports nothing heavy, because the command line reads it to build `--help`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from babblelab.stimuli.errors import InputError

MAX_TRIALS = 1_000_000
RANGES = {"rate": (0.5, 1.5), "pitch_hz": (60, 400), "variation": (0, 2)}
CHOICES = {
    "engine": ("fast", "vtl"),
    "feedback": ("recogniser", "mfcc", "logmel"),
    "loss": ("surprisal", "euclidean"),
    "goal": ("ideal", "percept"),
    "features": ("xu", "van-niekerk"),
    "pitch": ("usual", "fitted"),
    "motor": ("graded", "xu", "van-niekerk"),
    "optimiser": ("cma", "anneal", "tpe"),
    "voice_quality": ("modal", "breathy", "pressed"),
}
# A candidate that violates a constraint is not synthesised. A penalty is added to its loss.
CONSTRAINTS = ("voicing", "open-tract", "closure", "visual", "closed-sections", "place")
PENALTIES = ("precise", "single", "coarticulation", "effort", "formants")
OBJECTIVES = (*CONSTRAINTS, *PENALTIES)
DEFAULT_OBJECTIVES = ("open-tract", "closure", "place", "effort")
VALUES_REQUIRING_TEMPLATES = (
    ("feedback", "mfcc"),
    ("feedback", "logmel"),
    ("goal", "percept"),
    ("pitch", "fitted"),
)

# Maps waveforms (clips, samples), their sample rate in Hz and the word's phones to losses, of shape (clips,)
# or (clips, phones).
type LossFunction = Callable[[Any, int, tuple[str, ...]], Any]


@dataclass(frozen=True)
class Settings:
    """Everything that determines a token, apart from its word. See docs/methods.md.

    A field that is None takes a default that depends on the other fields. The default method is the
    feedback "recogniser" with the shipped model and the surprisal loss, the motor model "graded" and the
    optimiser "cma", without templates.

    Args:
        seed: The seed of the first token. Token n uses `seed + n - 1`.
        trials: The number of candidates synthesised per token and pass. None depends on the word's length,
            `start` and `optimiser`.
        speaker: "adult", "woman", "child-3y", "child-1y", a sex and an age ("female-20y"), or a file.
        engine: The synthesiser used during the search: "fast" or "vtl".
        condition: The name of the set in reports. It also enters the random seed. With None, reports use the
            name of the output directory.
        recogniser: A model from `babblelab train recogniser`. None selects the shipped model.
        tract_model: A model from `babblelab train tract`. None selects the speaker's default model.
        start: The initial parameters: "neutral", "repertoire", or a file from `babblelab train repertoire`.
            None means "repertoire" for the default method, and otherwise "neutral".
        feedback: "recogniser", "mfcc", "logmel", or a `LossFunction`.
        loss: The recogniser's loss: "surprisal" or "euclidean". None means "surprisal" where it applies.
        goal: The recogniser's target: "ideal" or "percept". None means "percept" if there are templates.
        templates: A stimulus set with a recording of each word.
        features: The paper whose configuration "mfcc" and "logmel" use: "xu" or "van-niekerk".
        pitch: "usual" for the default falling contour, or "fitted" to the template.
        motor: The motor model: "graded", "xu" or "van-niekerk".
        objectives: Names from `OBJECTIVES`, as a sequence or as comma-separated text; "none" disables them
            all. They are stored as a tuple. None selects the method's defaults.
        open_cm2: The smallest cross-sectional area that counts as open. None selects the speaker's value.
        articulatory_weight: The weight of the penalties "precise", "single" and "coarticulation".
        passes: 1, or 2 to learn the consonants a second time. None means 2 with "coarticulation", else 1.
        optimiser: "cma", "anneal" or "tpe".
        pictures: Whether to write PNG figures for each token.
        rate: The speaking rate, from 0.5 to 1.5 times the normal one.
        pitch_hz: The pitch around which the voice moves, from 60 to 400 Hz. None selects the speaker's.
        voice_quality: "modal", "breathy" or "pressed".
        variation: The scale of each token's random offsets of vowel formants, durations, pitch and voice
            quality, from 0 to 2. 1 is the variability of a natural speaker.
        prosody: The source of the durations, pauses, pitch and pressure of connected speech: "rules", or a
            `ProsodyModel`.

    Raises:
        InputError: A value is unknown or out of range, or two values conflict.
    """

    seed: int = 0
    trials: int | None = None
    speaker: str | Path = "adult"
    engine: str = "fast"
    condition: str | None = None
    recogniser: Path | str | None = None
    tract_model: Path | str | None = None
    start: Path | str | None = None
    feedback: str | LossFunction = "recogniser"
    loss: str | None = None
    goal: str | None = None
    templates: Path | str | None = None
    features: str = "xu"
    pitch: str = "usual"
    motor: str = "graded"
    objectives: Sequence[str] | str | None = None
    open_cm2: float | None = None
    articulatory_weight: float = 0.2
    passes: int | None = None
    optimiser: str = "cma"
    pictures: bool = True
    rate: float = 1.0
    pitch_hz: float | None = None
    voice_quality: str = "modal"
    prosody: Any = "rules"
    variation: float = 0.0

    def __post_init__(self) -> None:
        if self.objectives is not None:
            object.__setattr__(self, "objectives", _parse_objectives(self.objectives))
        self._validate_values()
        self._validate_combination()

    @property
    def uses_template_percept(self) -> bool:
        """Whether the recogniser's goal is its percept of a template."""
        return self.feedback == "recogniser" and self.templates is not None and self.goal != "ideal"

    @property
    def resolved_start(self) -> Path | str:
        """`start` or its default. Only the default method uses the shipped repertoire, which it learned."""
        return self.start or ("repertoire" if self._is_default_method else "neutral")

    @property
    def resolved_objectives(self) -> set[str]:
        """`objectives` or their default. Other methods omit "formants", which would do part of their work."""
        if self.objectives is not None:
            return set(self.objectives)
        return {*DEFAULT_OBJECTIVES, "formants"} if self._is_default_method else set(DEFAULT_OBJECTIVES)

    @property
    def pass_count(self) -> int:
        """`passes` or its default."""
        return self.passes or (2 if "coarticulation" in self.resolved_objectives else 1)

    @property
    def voice_controls(self) -> dict[str, Any]:
        """The settings that are also fields of a `MotorModel`."""
        return {"rate": self.rate, "pitch_hz": self.pitch_hz, "voice_quality": self.voice_quality}

    @property
    def supports_connected_speech(self) -> bool:
        """Whether the method can learn more than a word in isolation. Those of the papers cannot."""
        return (self.motor, self.optimiser, self.templates, self.pass_count) == ("graded", "cma", None, 1)

    @property
    def _is_default_method(self) -> bool:
        return (
            (self.feedback, self.motor, self.optimiser) == ("recogniser", "graded", "cma")
            and self.recogniser is None
            and self.templates is None
            and self.loss != "euclidean"
        )

    def _validate_values(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if value not in (*choices, getattr(Settings, name)) and not callable(value):
                raise InputError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
        if self.trials is not None and not 0 <= self.trials <= MAX_TRIALS:
            raise InputError(f"trials must be from 0 to {MAX_TRIALS:,}, not {self.trials:,}.")
        for name in ("seed", "open_cm2", "articulatory_weight"):
            if not (getattr(self, name) or 0) >= 0:  # also rejects NaN
                raise InputError(f"{name} must not be negative, but is {getattr(self, name)}.")
        for name, (low, high) in RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value}.")
        if self.passes not in (None, 1, 2):
            raise InputError(f"A search has 1 or 2 passes, not passes={self.passes}.")

    def _validate_combination(self) -> None:
        for name, value in VALUES_REQUIRING_TEMPLATES:
            if getattr(self, name) == value and self.templates is None:
                raise InputError(f"The {name} {value!r} needs recordings. Set templates to a stimulus set.")
        if self.feedback != "recogniser" and (self.loss or self.goal or self.recogniser):
            raise InputError("loss, goal and recogniser apply to the feedback 'recogniser' only.")
        if self.loss == "surprisal" and self.uses_template_percept:
            raise InputError(
                "Matching a template's percept requires the loss 'euclidean'. "
                "To use the loss 'surprisal', set goal to 'ideal'."
            )
        if self.templates is not None and self.rate != 1:
            raise InputError(f"The templates set the timing, so rate cannot be {self.rate}.")
        if self.variation and (self.templates is not None or self.motor == "van-niekerk"):
            raise InputError(
                f"Templates and the motor model 'van-niekerk' fix the timing, so variation cannot be "
                f"{self.variation}."
            )
        if self.motor == "van-niekerk" and self.voice_quality != "modal":
            raise InputError(f"The motor model 'van-niekerk' has no voice_quality {self.voice_quality!r}.")
        if self.motor != "graded" and self.start not in (None, "neutral"):
            raise InputError(
                f"The motor model {self.motor!r} starts from neutral, so start cannot be {str(self.start)!r}."
            )


def _parse_objectives(objectives: Sequence[str] | str) -> tuple[str, ...]:
    """Return validated names. Commas or spaces separate them; letter case and "none" are ignored."""
    text = objectives if isinstance(objectives, str) else " ".join(map(str, objectives))
    names = tuple(name for name in text.lower().replace(",", " ").split() if name != "none")
    for name in names:
        if name not in OBJECTIVES:
            raise InputError(f"There is no objective {name!r}. Choose from {', '.join(OBJECTIVES)}.")
    return names
