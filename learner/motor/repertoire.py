"""Repertoires: the initial mean and standard deviation of each phone's motor parameters.

A repertoire has an entry for each vowel ("AE"), for each consonant in a role ("D onset", "D coda"), and for
the parameters of the whole word ("voice"). It stores nothing for a syllable or a word. Values are in steps
from neutral.

A phone's means also have an offset for each of its contexts, such as "T before labial". A context spans at
most two phones. Connected speech and isolated words have separate offsets.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from babblelab.learner.controls import Float64Array
from babblelab.learner.motor.parameters import (
    LARYNGEAL_SUFFIXES,
    WORD_PARAMETER_NAMES,
    UnknownParameterError,
    validate_parameter_names,
)
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.segments import Manner, Segment, build_segments
from babblelab.learner.speakers.speaker import Speaker, load_adult_speaker
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_file
from babblelab.stimuli.phones import CONSONANTS, VOWELS

type ParameterPriors = dict[str, tuple[float, PositiveFloat]]  # mean and standard deviation by name
type ContextOffsets = dict[str, dict[str, float]]  # by context, and then by parameter name

WORD_ENTRY_NAME = "voice"
ADULT_REPERTOIRE_PATH = SHIPPED_MODEL_DIRECTORY / "repertoire-adult.json"
NEUTRAL_PRIOR = (0, 1)
CONTEXT_DEPENDENT_SUFFIXES = (*LARYNGEAL_SUFFIXES, " tau", " duration")
MAX_REPERTOIRE_FILE_MB = 10
WOMAN_REPERTOIRE_PATH = SHIPPED_MODEL_DIRECTORY / "repertoire-woman.json"
PHONE_CLASSES = {
    phone: name
    for name, phones in {
        "high front": "IY IH EY Y",
        "low front": "EH AE",
        "central": "AH",
        "low back": "AA AY AW",
        "round": "AO OW OY UH UW W",
        "rhotic": "ER R",
        "lateral": "L",
        "labial": "P B M F V",
        "alveolar": "T D N TH DH",
        "sibilant": "S Z SH ZH CH JH",
        "velar": "K G NG",
        "glottal": "HH",
    }.items()
    for phone in phones.split()
}


@dataclass(frozen=True)
class SearchSpace:
    """The initial distribution and the bounds of a search. Each array is (dimensions,), in steps.

    Attributes:
        start: The initial mean.
        spread: The initial standard deviation.
        low: The lower bounds.
        high: The upper bounds.
    """

    start: Float64Array
    spread: Float64Array
    low: Float64Array
    high: Float64Array

    def __getitem__(self, columns: NDArray[np.intp]) -> SearchSpace:
        return SearchSpace(*(values[columns] for values in vars(self).values()))


def get_entry_name(plan: MotorPlan, position: int | None) -> str:
    """Return the entry name of the phone at `position`, or of the whole word if `position` is None."""
    if position is None:
        return WORD_ENTRY_NAME
    return f"{plan.phones[position]} {plan.roles[position]}".removesuffix(" vowel")


def list_contexts(plan: MotorPlan) -> list[tuple[str, ...]]:
    """List the names of the contexts of each phone, from the most general one."""
    segments = list({segment.position: segment for segment in plan.segments}.values())
    vowel_classes = [PHONE_CLASSES[segment.phone] for segment in segments if segment.manner is Manner.VOWEL]
    contexts = []
    for previous, segment, following in zip([None, *segments], segments, [*segments[1:], None], strict=False):
        phone, role = segment.phone, "flap" if segment.is_flap else plan.roles[segment.position]
        if role == "vowel":
            role = "stressed" if segment.stressed else "unstressed"
            phone = "AX" if (phone, role) == ("AH", "unstressed") else phone
            del vowel_classes[0]
        kind, previous_kind, next_kind = map(_describe_source, (segment, previous, following))
        previous_class, next_class = (
            PHONE_CLASSES[other.phone] if other else "pause" for other in (previous, following)
        )
        names = [
            f"{kind} after {previous_kind}",
            f"{kind} before {next_kind}",
            f"{phone} {role}",
            f"{phone} after {previous_class}",
            f"{phone} before {next_class}",
        ]
        if (
            following
            and segment.manner is not Manner.VOWEL
            and following.manner is not Manner.VOWEL
            and vowel_classes
        ):
            names.append(f"{phone} towards {vowel_classes[0]}")  # that vowel supplies the other controls
        contexts.append(tuple(names))
    return contexts


def _describe_source(segment: Segment | None) -> str:
    return f"{'voiced' if segment.voiced else 'voiceless'} {segment.manner.value}" if segment else "pause"


class Repertoire(BaseModel):
    """The contents of a repertoire file. With no entries, every search starts from neutral.

    Attributes:
        format: The version of the file format.
        learning: The speaker, its relative size and the final loss of the training run.
        entries: The parameter priors by entry name. Every parameter name must be among `PARAMETER_NAMES`.
        contexts: The offsets of parameters in connected speech, by the names that `list_contexts` gives.
        word_contexts: The same for isolated words.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    learning: dict[str, str | int | float] = {}
    entries: dict[str, ParameterPriors] = {}
    contexts: ContextOffsets = Field(default={}, exclude_if=lambda contexts: not contexts)
    word_contexts: ContextOffsets = Field(default={}, exclude_if=lambda contexts: not contexts)

    @model_validator(mode="after")
    def _validate_entries(self) -> Self:
        offsets = (*self.contexts.values(), *self.word_contexts.values())
        validate_parameter_names(chain(*self.entries.values(), *offsets))
        return self

    def get_context_offsets(self, plan: MotorPlan) -> ContextOffsets:
        """Return the offsets that apply to `plan`: those of connected speech, or of isolated words."""
        return self.contexts if plan.motor_model.prosody else self.word_contexts

    def build_search_space(self, plan: MotorPlan) -> SearchSpace:
        """Build the search space of `plan`. A parameter without a prior starts from neutral."""
        priors = {position: self._select_priors(plan, position) for position in set(plan.parameter_positions)}
        rows = [
            priors[position].get(name, NEUTRAL_PRIOR)
            for name, position in zip(plan.parameter_names, plan.parameter_positions, strict=True)
        ]
        means, stds = np.array(rows, float).T
        if contexts := self.get_context_offsets(plan):
            offsets = [[contexts.get(name, {}) for name in names] for names in list_contexts(plan)]
            means += [
                0 if position is None else sum(values.get(name, 0) for values in offsets[position])
                for name, position in zip(plan.parameter_names, plan.parameter_positions, strict=True)
            ]
        return SearchSpace(means, stds, *plan.bounds)

    def _select_priors(self, plan: MotorPlan, position: int | None) -> Mapping[str, tuple[float, float]]:
        """Select the priors of one phone.

        Consonants were trained at the edge of a word. Elsewhere, or in another role, only their tract shape
        is reused.
        """
        entry_name = get_entry_name(plan, position)
        if position is None or plan.roles[position] == "vowel":
            is_schwa = any(
                segment.position == position and segment.phone == "AH" and not segment.stressed
                for segment in plan.segments
            )
            return {} if is_schwa else self.entries.get(entry_name, {})  # schwa is the neutral posture
        phone = plan.phones[position]
        candidate_names = (entry_name, f"{phone} coda", f"{phone} onset")
        selected_name = next((name for name in candidate_names if name in self.entries), "")
        is_at_edge = position == (0 if plan.roles[position] == "onset" else plan.phone_count - 1)
        is_training_context = is_at_edge and selected_name == entry_name
        return {
            name: prior
            for name, prior in self.entries.get(selected_name, {}).items()
            if is_training_context or not name.endswith(CONTEXT_DEPENDENT_SUFFIXES)
        }


def find_repertoire(start: Path | str, speaker: Speaker) -> Path | None:
    """Resolve the value of `--start`.

    Args:
        start: "neutral", "repertoire", or the path of a repertoire file.
        speaker: For "repertoire", selects the shipped file whose speaker is nearest in size. Values are
            relative to neutral, so they transfer between speakers. The woman's was learned for her own
            formant goals and schwa, and is selected only for her.

    Returns:
        The repertoire's path, or None for "neutral".

    Raises:
        InputError: `start` is a path that does not exist.
    """
    if start == "neutral":
        return None
    if start != "repertoire":
        if not Path(start).exists():
            raise InputError(
                f"start={str(start)!r} does not exist. Use neutral, repertoire or a repertoire file's path."
            )
        return Path(start)
    if speaker.is_woman:
        return WOMAN_REPERTOIRE_PATH
    paths = sorted(set(SHIPPED_MODEL_DIRECTORY.glob("repertoire-*.json")) - {WOMAN_REPERTOIRE_PATH})
    return min(paths, key=lambda path: abs(float(read_repertoire(path).learning["size"]) - speaker.size))


def add_default_contexts(repertoire: Repertoire) -> Repertoire:
    """Give a repertoire with entries but no contexts the adult's, which transfer between speakers."""
    if repertoire.contexts or not repertoire.entries:
        return repertoire
    return repertoire.model_copy(update={"contexts": read_repertoire(ADULT_REPERTOIRE_PATH).contexts})


def read_repertoire(path: Path) -> Repertoire:
    """Read a repertoire file.

    Raises:
        InputError: The file is missing, too large or malformed, or has an entry or a parameter that no
            motor model reads.
    """
    check_file(path, "repertoire", MAX_REPERTOIRE_FILE_MB)
    try:
        repertoire = Repertoire.model_validate_json(path.read_bytes())
    except ValidationError as error:
        cause = error.errors()[0].get("ctx", {}).get("error")
        if isinstance(cause, UnknownParameterError):
            raise InputError(f"{path} is not a valid repertoire: {cause}.") from error
        raise InputError(f"{path} is not a repertoire created by `babblelab train repertoire`.") from error
    if path.parent != SHIPPED_MODEL_DIRECTORY:  # the check builds over 100 motor plans
        for entry_name, priors in repertoire.entries.items():
            _check_entry(path, entry_name, priors)
    return repertoire


def _check_entry(path: Path, entry_name: str, priors: ParameterPriors) -> None:
    prefix = f"{path} is not a valid repertoire:"
    if not (valid_names := _list_entry_parameters(entry_name)):
        raise InputError(
            f"{prefix} unknown entry {entry_name!r}. An entry is {WORD_ENTRY_NAME!r}, a vowel without stress "
            "('AE'), or a consonant and its role ('D onset', 'D medial', 'D coda')."
        )
    if misplaced_names := priors.keys() - valid_names:
        raise InputError(
            f"{prefix} the parameter {min(misplaced_names)!r} has no effect in the entry {entry_name!r}, "
            f"whose parameters are: {', '.join(sorted(valid_names))}."
        )


def _list_entry_parameters(entry_name: str) -> set[str]:
    """List the parameters that any motor model reads from an entry. An unknown entry has none."""
    if entry_name == WORD_ENTRY_NAME:
        return set(WORD_PARAMETER_NAMES)
    phone, _, role = entry_name.partition(" ")
    contexts = {"onset": (phone, "AA"), "medial": ("AA", phone, "AA"), "coda": ("AA", phone)}
    if entry_name in VOWELS:
        example_words = [(phone,), ("B", phone)]
    elif phone in CONSONANTS and role in contexts:
        example_words = [contexts[role]]
    else:
        return set()
    names: set[str] = set()
    for phones, motor in product(example_words, ("graded", "van-niekerk")):  # "xu" has a subset of "graded"
        with suppress(InputError):  # "van-niekerk" supports few syllables
            plan = MotorPlan(build_segments("", phones), load_adult_speaker(), MotorModel(motor))
            names.update(
                name
                for name, position in zip(plan.parameter_names, plan.parameter_positions, strict=True)
                if get_entry_name(plan, position) == entry_name
            )
    return {name for name in names if role != "medial" or not name.endswith(CONTEXT_DEPENDENT_SUFFIXES)}
