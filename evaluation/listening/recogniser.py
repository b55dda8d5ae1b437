"""The `SpeechRecogniser` protocol, its inputs and results, and the registry of its implementations.

To add a family of models, write a class that implements the protocol and add it to `RECOGNISERS`. Creating a
recogniser must be cheap: it imports torch and loads its weights only when it is given a clip, so that a
fully cached run does neither.

A clip is mono float32 audio at 16 kHz. Alternatives come from `babblelab.stimuli.alternatives`, so that
people and recognisers get the same ones. This module separates them from their carrier phrase.
"""

import hashlib
import math
import re
import runpy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol, get_protocol_members, runtime_checkable

import numpy as np

from babblelab.stimuli.alternatives import find_own_alternatives, list_shared_alternatives
from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.protocol import Language
from babblelab.stimuli.levels import is_silent, measure_active_rms
from babblelab.stimuli.sets import Stimulus, StimulusSet

CLIP_RATE_HZ = 16_000
MAX_BACKGROUND_RMS = 10 ** (-50 / 20)
LEVEL_FRAME_SAMPLES = CLIP_RATE_HZ // 20  # 50 ms
MAX_STATIONARY_LEVEL_RATIO = 2.0  # 6 dB
MAX_CHOICES = 2_000
UNSPACED_LANGUAGE_CODES = ("zh", "yue", "hak", "ja", "th", "my")  # written without spaces between words

# The import path of each family's class, which is called as `cls(model, options)` and raises
# `UnknownModelError` for a model of another family. Later entries are tried first, because Whisper accepts
# any weights file.
RECOGNISERS = {
    "whisper": "babblelab.evaluation.listening.whisper.recogniser:WhisperRecogniser",
    "ctc": "babblelab.evaluation.listening.ctc.recogniser:CtcRecogniser",
}
PRECISIONS = ("auto", "float32", "bfloat16", "float16")


@dataclass(frozen=True, eq=False)
class Clip(Audio):
    """Audio for a recogniser, with the BCP 47 tag of the language that is spoken in it."""

    language: str = DEFAULT_LANGUAGE


def read_clip(path: Path, max_duration_s: float = math.inf, language: str = DEFAULT_LANGUAGE) -> Clip:
    """Read a recording at `CLIP_RATE_HZ`. Raise `InputError` if it is longer than `max_duration_s`."""
    return Clip(read_audio(path, CLIP_RATE_HZ, max_duration_s=max_duration_s).samples, CLIP_RATE_HZ, language)


def get_stimulus_language(stimulus: Stimulus, default_language: str | None = None) -> Language:
    """Return the language in the stimulus's manifest row, or else `default_language`, or else English."""
    try:
        return get_language(stimulus.language or default_language)
    except InputError as error:
        raise InputError(f"{stimulus.path}: {error}") from error


def get_word_separator(language: str) -> str:
    """Return the text between two words of `language`."""
    return "" if get_language(language).code in UNSPACED_LANGUAGE_CODES else " "


def compute_clip_checksum(clip: Audio) -> str:
    """Return the SHA-256 of the samples, in hexadecimal."""
    return hashlib.sha256(clip.samples.tobytes()).hexdigest()


def is_stationary(clip: Audio) -> bool:
    """Return whether the level is nearly constant across 50 ms frames, which is never true of a word."""
    frame_count = len(clip.samples) // LEVEL_FRAME_SAMPLES
    if frame_count < 4:
        return False
    levels = [frame.std() for frame in np.array_split(clip.samples, frame_count)]
    return bool(max(levels) < MAX_STATIONARY_LEVEL_RATIO * np.percentile(levels, 10))


def is_blank(clip: Audio) -> bool:
    """Return whether the clip is silence, or faint background noise that peak normalisation would amplify."""
    return is_silent(clip) or (measure_active_rms(clip) < MAX_BACKGROUND_RMS and is_stationary(clip))


@dataclass(frozen=True)
class ClosedSet:
    """The alternatives of one choice trial.

    Attributes:
        choices: The normalised alternatives, in alphabetical order.
        carrier_prefix: The words of the carrier phrase that precede the alternative, if any.
        carrier_suffix: The words of the carrier phrase that follow the alternative, if any.
        language: The BCP 47 tag of their language.
    """

    choices: tuple[str, ...]
    carrier_prefix: str = ""
    carrier_suffix: str = ""
    language: str = DEFAULT_LANGUAGE

    def add_carrier(self, choice: str) -> str:
        """Return `choice` embedded in the carrier phrase."""
        return (
            get_word_separator(self.language).join((self.carrier_prefix, choice, self.carrier_suffix)).strip()
        )

    def strip_carrier(self, text: str) -> str:
        """Return the normalised `text` without the carrier phrase."""
        return text.removeprefix(self.carrier_prefix).removesuffix(self.carrier_suffix).strip()


def build_closed_sets(
    stimuli: StimulusSet,
    choices: Sequence[str] = (),
    choices_by: str | None = None,
    default_language: str | None = None,
) -> list[ClosedSet]:
    """Return the closed set of each stimulus, by the rules of `babblelab.stimuli.alternatives`."""
    rows = [stimulus.to_row() | {"file": str(stimulus.path)} for stimulus in stimuli]
    languages = [get_stimulus_language(stimulus, default_language) for stimulus in stimuli]
    shared_choices = {}
    for language in set(languages):
        texts = (
            row["text"] for row, other in zip(rows, languages, strict=True) if other.code == language.code
        )
        alternatives = list_shared_alternatives(texts, choices, language)
        shared_choices[language] = _normalise_choices(alternatives, language)
    own_alternatives = find_own_alternatives(rows, choices, choices_by, default_language)
    closed_sets = []
    for stimulus, language, alternatives in zip(stimuli, languages, own_alternatives, strict=True):
        try:
            stimulus_choices = _normalise_choices(alternatives, language) or shared_choices[language]
            text = language.normalise_text(stimulus.text)
            closed_sets.append(_build_closed_set(text, stimulus_choices, language.tag))
        except InputError as error:
            raise InputError(f"{stimulus.path}: {error}") from error
    return closed_sets


def _build_closed_set(text: str, choices: tuple[str, ...], language: str) -> ClosedSet:
    if len(choices) < 2:
        raise InputError(
            f"its only choice is {' '.join(choices)!r}, but the choice task needs at least two alternatives. "
            "Pass --choices, or add a `choices` column with '|' between the alternatives."
        )
    if len(choices) > MAX_CHOICES:
        raise InputError(f"it has {len(choices):,} choices, and the limit is {MAX_CHOICES:,}.")
    if text in choices:
        return _extract_carrier(choices, language)
    separator = get_word_separator(language)
    delimited_choices = (f"{separator}{choice}{separator}" for choice in choices)
    matches = [
        choice for choice in delimited_choices for _ in re.finditer(f"(?={re.escape(choice)})", f" {text} ")
    ]
    if len(matches) != 1:
        cause = "contains more than one of" if matches else "is not among"
        raise InputError(
            f"its text, {text!r}, {cause} its choices ({'|'.join(choices)[:200]}). "
            "One choice must be the whole text, or exactly one must occur in it."
        )
    prefix, _, suffix = f" {text} ".partition(matches[0])
    return ClosedSet(choices, prefix.strip(), suffix.strip(), language)


@lru_cache(maxsize=256)
def _extract_carrier(choices: tuple[str, ...], language: str) -> ClosedSet:
    """Reduce phrases that differ in a single word to those words and a carrier phrase."""
    phrases = [choice.split() for choice in choices]
    shared_positions = takewhile(lambda words: len(set(words)) == 1, zip(*phrases, strict=False))
    prefix = [words[0] for words in shared_positions]
    word_index = len(prefix)
    suffix = phrases[0][word_index + 1 :]
    is_shared = all(len(words) > word_index and words[word_index + 1 :] == suffix for words in phrases)
    if is_shared and get_word_separator(language):
        keywords = tuple(sorted(words[word_index] for words in phrases))
        return ClosedSet(keywords, " ".join(prefix), " ".join(suffix), language)
    return ClosedSet(choices, language=language)


def _normalise_choices(texts: Iterable[str], language: Language) -> tuple[str, ...]:
    return tuple(sorted(set(map(language.normalise_text, texts)) - {""}))


class UnknownModelError(InputError):
    """A model name or path is not recognised. The message says which ones are."""


@dataclass(frozen=True)
class RecogniserOptions:
    """The options that `recognise` passes to a registered recogniser.

    Attributes:
        precision: One of `PRECISIONS`; "auto" is the fastest on the device.
        device: A torch device, or "auto" to prefer a GPU.
        use_cache: Whether the recogniser may use the cache on disk, for example for checksums.
    """

    precision: str = "auto"
    device: str = "auto"
    use_cache: bool = True


@dataclass(frozen=True)
class RecognitionResult:
    """A recogniser's response to one clip.

    Attributes:
        text: The raw text, or "" for a null response.
        precision: The floating-point type that produced it, for the `arithmetic` column.
        scores: In the choice task, the `ChoiceScores.values` that `text` was chosen by.
        non_word_scores: In the choice task, the `ChoiceScores.non_word_values`.
    """

    text: str
    precision: str = ""
    scores: tuple[float, ...] = ()
    non_word_scores: tuple[float, ...] = ()


@dataclass(frozen=True)
class ChoiceScores:
    """A recogniser's evidence for each alternative of a closed set.

    Attributes:
        values: One score per alternative, in the order of `ClosedSet.choices`: its log likelihood in nats,
            up to an additive constant. The highest is chosen, and the first of those in a tie. Their softmax
            gives the alternatives' probabilities.
        precision: The floating-point type that produced them, for the `arithmetic` column.
        non_word_values: Optionally, the `values` of audio that holds no word. `predict` subtracts them.
    """

    values: Sequence[float]
    precision: str = ""
    non_word_values: Sequence[float] = ()


@runtime_checkable
class SpeechRecogniser(Protocol):
    """An automatic speech recogniser that acts as a listener.

    Clips are mono float32 at 16 kHz, at their recorded level, and never silent. The result for a clip must
    not depend on other clips, because results are cached clip by clip. Plain attributes may implement the
    properties. A recogniser raises `InputError` for a clip whose `language` it does not support.
    """

    @property
    def name(self) -> str:
        """The value of the `listener` and `listener_kind` columns, such as "whisper-small"."""

    @property
    def weights_checksum(self) -> str:
        """The value of the `model_checksum` column: the SHA-256 of the weights, or "" if there are none."""

    @property
    def cache_identity(self) -> tuple[str | int | float, ...]:
        """Everything besides the trial that determines a result: code version, weights and settings.

        Recognisers with equal identities share their cached results.
        """

    @property
    def max_choice_duration_s(self) -> float:
        """The duration of the longest clip that `score_choices` accepts; `math.inf` for no limit."""

    def transcribe_clips(self, clips: Iterable[Clip]) -> Iterator[RecognitionResult]:
        """Yield a transcription of each clip, in order.

        `clips` reads the audio on demand, and each result is cached as soon as it is yielded.
        """

    def score_choices(self, clip: Clip, closed_set: ClosedSet) -> ChoiceScores:
        """Score each alternative of `closed_set` as the content of `clip`, assuming equal priors."""


def load_script_recogniser(model: str) -> SpeechRecogniser | None:
    """Run the script in a `model` of the form "FILE.py:NAME", and return its recogniser; otherwise None.

    NAME is a recogniser, or a class that takes no arguments. Only a command's own option is passed here,
    so that a name in a campaign or calibration file never runs a script.
    """
    if not (match := re.fullmatch(r"(.+\.py):(\w+)", model)):
        return None
    path, name = Path(match[1]).expanduser(), match[2]
    if not path.is_file():
        raise InputError(f"The script {path} does not exist.")
    if (recogniser := runpy.run_path(str(path)).get(name)) is None:
        raise InputError(f"{path} does not define {name!r}.")
    return create_recogniser(recogniser() if isinstance(recogniser, type) else recogniser)


def create_recogniser(
    model: str | Path | SpeechRecogniser, options: RecogniserOptions | None = None
) -> SpeechRecogniser:
    """Return the recogniser for a model, downloading the weights if necessary but not loading them.

    Args:
        model: A model name, the path of a local model, or a recogniser, which is returned unchanged.
        options: The options for a model that is given by name or path.

    Returns:
        The recogniser of the last registered family that accepts `model`.

    Raises:
        InputError: No family accepts `model`, or it is an object that does not implement the protocol.
    """
    if isinstance(model, type):
        raise InputError(f"`model` is the class {model.__name__!r}. Pass an instance: {model.__name__}().")
    if isinstance(model, SpeechRecogniser):
        return model
    if not isinstance(model, str | Path):
        missing_members = sorted(get_protocol_members(SpeechRecogniser).difference(dir(model)))
        raise InputError(
            f"`model` must be a name, a path or a SpeechRecogniser, but {type(model).__name__!r} lacks "
            f"{', '.join(missing_members)}."
        )
    messages = []
    for import_path in reversed(RECOGNISERS.values()):
        try:
            return resolve_name(import_path)(model, options or RecogniserOptions())
        except UnknownModelError as error:
            messages.append(str(error))
    raise UnknownModelError(" ".join(messages))
