"""Motor parameters: their stored names, and the decoding of search points into values with units.

The motor model requests each free parameter from a `ParameterDecoder` where it needs the value, and so
defines the dimensions of the search space. The origin is the neutral posture with nominal timing. One unit,
called a step, is a typical change of that parameter.

A parameter is identified by its name and its position: the index of the phone that it belongs to, or None for
the whole word.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from babblelab.learner.controls import Float64Array
from babblelab.learner.motor.gestures import BatchValue
from babblelab.stimuli.errors import InputError

type ParameterRanges = dict[tuple[int | None, str], tuple[float, float]]  # keyed by position and name

# Every name that any motor model uses in any context. Gesture files and repertoires store these names, so
# none may be renamed or removed. A new parameter must be added here.
PARAMETER_NAMES = frozenset({"fall", "pressure"}) | {
    f"{prefix} {suffix}"
    for prefix, suffixes in {
        "vowel": "duration tau lag CA RA HX HY JX JA LP LD VS VO TCX TCY TTX TTY TBX TBY TS1 TS2 TS3",
        "vowel glide": "onset JA LP LD TCX TCY TTY TBY",
        "stop": "duration tau lag gap CA RA AS HX HY JX JA LP LD VS TCX TCY TTX TTY TBX TBY TS1 TS2 TS3",
        "nasal": "duration tau lag JX JA LP LD VO TCX TCY TTX TTY TBX TBY TS2 TS3",
        "fricative": "duration tau lag gap CA RA AS JX JA LP LD TCX TCY TTX TTY TBX TBY TS3",
        "approximant": "duration tau lag JA LP LD TCX TCY TTX TTY TBX TBY TS1 TS2 TS3",
        "release": "tau JA LD TCX TCY TTX TTY TBX TBY",
        "end": "lag gap CA RA",
        "voice": "gap CA PL PS AS",
        "pressure": "onset eased coda stop",
        "pitch": "high low",
        "tract": "tau",
        "folds": "tau",
    }.items()
    for suffix in suffixes.split()
}
WORD_PARAMETER_NAMES = frozenset({"fall", "pressure", "pressure eased"}) | {
    name for name in PARAMETER_NAMES if name.startswith(("voice ", "pitch ", "tract ", "folds "))
}
LARYNGEAL_SUFFIXES = (" gap", " CA", " RA", " lag", " AS")


class UnknownParameterError(InputError, ValueError):
    """A name is unknown, or is in the wrong scope. As a `ValueError`, it also fails pydantic's validation."""


def validate_parameter_names(names: Iterable[str]) -> None:
    """Raise `UnknownParameterError` for the first of `names` that no motor model defines."""
    for name in names:
        if name not in PARAMETER_NAMES:
            raise UnknownParameterError(f"unknown motor parameter {name!r}; correct its name or remove it")


@dataclass(frozen=True)
class NamedParameters:
    """A search point by name, in steps from neutral, so that other words can reuse its phones.

    A gesture file stores it under the key `skill`, with these field names.

    Attributes:
        word: The parameters of the whole word.
        phones: The parameters of each phone.
        motor: The name of the motor model.

    Raises:
        UnknownParameterError: A parameter name is not among `PARAMETER_NAMES`, or is in the wrong field.
    """

    word: dict[str, float]
    phones: list[dict[str, float]]
    motor: str = "graded"

    def __post_init__(self) -> None:
        for parameters in (self.word, *self.phones):
            validate_parameter_names(parameters)
        if misplaced_names := self.word.keys() - WORD_PARAMETER_NAMES:
            raise UnknownParameterError(f"{min(misplaced_names)!r} belongs in 'phones', not in 'word'")
        if misplaced_names := {name for phone in self.phones for name in phone} & WORD_PARAMETER_NAMES:
            raise UnknownParameterError(f"{min(misplaced_names)!r} belongs in 'word', not in 'phones'")


class ParameterDecoder:
    """Decodes successive columns of a batch of search points, and records what each column means.

    Args:
        points: The search points (batch, dimensions).
        fixed_pattern: A regular expression. Parameters whose names match keep their nominal values and
            consume no column.
        range_overrides: Ranges that replace those requested by the caller. Each is four steps wide, with the
            nominal value at its centre.

    Attributes:
        current_position: The position of the parameters decoded next. The caller sets it.
        names: The name of each decoded column.
        positions: The position of each decoded column.
        bounds: The lower and upper bound of each decoded column, in steps.
        bound_violations: The signed distance (batch,) of each decoded column beyond its bounds, in steps.
    """

    def __init__(
        self, points: Float64Array, fixed_pattern: str | None, range_overrides: ParameterRanges
    ) -> None:
        self.batch_size = len(points)
        self.current_position: int | None = None
        self.names: list[str] = []
        self.positions: list[int | None] = []
        self.bounds: list[tuple[BatchValue, BatchValue]] = []
        self.bound_violations: list[Float64Array] = []
        self._columns = iter(points.T)
        self._fixed_pattern = fixed_pattern
        self._range_overrides = range_overrides

    def decode_linear(
        self, name: str, nominal: BatchValue, step: float, low: BatchValue, high: BatchValue
    ) -> Float64Array:
        """Decode the next column as `nominal + step * column`, clipped to [`low`, `high`]."""
        if limits := self._range_overrides.get((self.current_position, name)):
            (low, high), nominal, step = limits, sum(limits) / 2, (limits[1] - limits[0]) / 4
        if self._fixed_pattern and re.search(self._fixed_pattern, name):
            return np.full(self.batch_size, np.minimum(np.maximum(nominal, low), high))
        self.names.append(name)
        self.bounds.append(((low - nominal) / step, (high - nominal) / step))
        self.positions.append(self.current_position)
        unclipped_values = nominal + step * next(self._columns)
        values = np.minimum(np.maximum(unclipped_values, low), high)
        self.bound_violations.append((unclipped_values - values) / step)
        return values

    def decode_logarithmic(self, name: str, nominal: float, max_ratio: float) -> Float64Array:
        """Decode the next column on a log scale from `nominal / max_ratio` to `nominal * max_ratio`.

        A parameter with a range override is decoded linearly within that range.
        """
        values = self.decode_linear(name, 0, 0.5, -1, 1)
        if (self.current_position, name) in self._range_overrides:
            return values
        return nominal * max_ratio**values
