"""Gestures as tiers of timed targets, and the control trajectories that target approximation gives them.

In target approximation, a fifth-order system, 1 / (1 + s tau)^5, follows a sequence of static targets. Within
one target b, y(t) = b + P(t) exp(-t / tau), where P is a quartic (Birkholz, Kröger and Neuschaefer-Rube
2011). The position and its first four derivatives carry over to the next target. Because
P(t) = (y(t) - b) exp(t / tau), the coefficients of P are a product of two Taylor series.

Everything is batched over candidates. Time 0 is the start of the audio; a movement may begin before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb, factorial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from babblelab.learner.controls import (
    GLOTTIS_CONTROLS,
    STATE_PERIOD_S,
    TRACT_CONTROLS,
    Float32Array,
    Float64Array,
)

type BatchValue = Float64Array | float  # an array (batch,), or one value for the whole batch
type ControlValues = dict[str, BatchValue]

SYSTEM_ORDER = 5
SETTLING_TIME_S = 0.3  # after which a tier has reached its last target

_POWERS = np.arange(SYSTEM_ORDER)
_POWER_DIFFERENCES = np.abs(_POWERS[:, None] - _POWERS)
_INVERSE_FACTORIALS = np.tril([[1 / factorial(power) for power in row] for row in _POWER_DIFFERENCES])
_BINOMIALS = np.array([[comb(column, row) for column in range(SYSTEM_ORDER)] for row in range(SYSTEM_ORDER)])


def approximate_targets(
    start: Float64Array,
    targets: Float64Array,
    onset_s: Float64Array,
    tau_s: Float64Array,
    times_s: Float64Array,
) -> Float64Array:
    """Evaluate the target approximation model.

    Args:
        start: The initial position (controls,), at rest.
        targets: The targets (batch, targets, controls).
        onset_s: The non-decreasing onset of each target (batch, targets).
        tau_s: The time constant of each target (batch, targets).
        times_s: The times to evaluate (batch, times).

    Returns:
        The positions (batch, times, controls).
    """
    return _evaluate_polynomials(
        _fit_polynomials(start, targets, onset_s, tau_s), targets, onset_s, tau_s, times_s
    )


def _fit_polynomials(
    start: Float64Array, targets: Float64Array, onset_s: Float64Array, tau_s: Float64Array
) -> Float64Array:
    """Return the coefficients (batch, targets, order, controls) of each target's polynomial."""
    batch_size, target_count, control_count = targets.shape
    rates, durations_s = 1 / tau_s, np.diff(onset_s, append=onset_s[:, -1:])
    series_to_polynomial = _build_exponential_matrices(rates)
    time_shift = (
        _BINOMIALS
        * durations_s[..., None, None] ** _POWER_DIFFERENCES
        * np.exp(-rates * durations_s)[..., None, None]
    )
    polynomial_to_next_series = _build_exponential_matrices(-rates) @ time_shift

    series = np.zeros((batch_size, SYSTEM_ORDER, control_count))  # of y, about the current target's onset
    series[:, 0] = start
    polynomials = np.empty((batch_size, target_count, SYSTEM_ORDER, control_count))
    for index in range(target_count):
        series[:, 0] -= targets[:, index]
        polynomials[:, index] = series_to_polynomial[:, index] @ series
        series = polynomial_to_next_series[:, index] @ polynomials[:, index]
        series[:, 0] += targets[:, index]
    return polynomials


def _evaluate_polynomials(
    polynomials: Float64Array,
    targets: Float64Array,
    onset_s: Float64Array,
    tau_s: Float64Array,
    times_s: Float64Array,
) -> Float64Array:
    rows, rates = np.arange(len(targets))[:, None], 1 / tau_s
    target_indices = (times_s[..., None] >= onset_s[:, None, 1:]).sum(-1)
    elapsed_s = (times_s - onset_s[rows, target_indices]).clip(0)
    monomials = np.vander(elapsed_s.ravel(), SYSTEM_ORDER, increasing=True)
    monomials = monomials.reshape(*elapsed_s.shape, 1, SYSTEM_ORDER)
    decay = np.exp(-elapsed_s * rates[rows, target_indices])[..., None]
    return targets[rows, target_indices] + (monomials @ polynomials[rows, target_indices])[:, :, 0] * decay


def _build_exponential_matrices(rates: Float64Array) -> Float64Array:
    """Build the matrices (..., order, order) that multiply a Taylor series by exp(rate t)."""
    return _INVERSE_FACTORIALS * rates[..., None, None] ** _POWER_DIFFERENCES


class TimedTarget(NamedTuple):
    """One target of a tier, before it is packed into arrays by `build_tier`."""

    label: str
    onset_s: BatchValue
    tau_s: BatchValue
    values: Mapping[str, BatchValue]


@dataclass(frozen=True)
class Tier:
    """A group of controls whose targets have the same timing.

    Attributes:
        controls: The control names.
        labels: The label of each target.
        start: The initial position (controls,).
        targets: The target values (batch, targets, controls).
        onset_s: The onset of each target (batch, targets).
        tau_s: The time constant of each target (batch, targets).
    """

    controls: tuple[str, ...]
    labels: tuple[str, ...]
    start: Float64Array
    targets: Float64Array
    onset_s: Float64Array
    tau_s: Float64Array

    def compute_positions(self, times_s: Float64Array) -> Float32Array:
        """Compute the positions (batch, times, controls) at `times_s` (batch, times)."""
        positions = _evaluate_polynomials(self._polynomials, self.targets, self.onset_s, self.tau_s, times_s)
        return positions.astype(np.float32)

    @cached_property
    def _polynomials(self) -> Float64Array:
        return _fit_polynomials(self.start, self.targets, self.onset_s, self.tau_s)

    def compute_arrival_times_s(self) -> Float64Array:
        """Compute when each target is most nearly reached (batch, targets): just after the next onset."""
        return np.c_[self.onset_s[:, 1:] + 1.5 * self.tau_s[:, 1:], self.onset_s[:, -1] + SETTLING_TIME_S]


def build_tier(start: Mapping[str, float], targets: Sequence[TimedTarget], batch_size: int) -> Tier:
    """Pack `targets` into a tier with the controls of `start`, delaying any onset that is out of order."""
    values = np.empty((batch_size, len(targets), len(start)))
    onset_s, tau_s = np.empty((2, batch_size, len(targets)))
    for target_index, target in enumerate(targets):
        onset_s[:, target_index], tau_s[:, target_index] = target.onset_s, target.tau_s
        for control_index, control in enumerate(start):
            values[:, target_index, control_index] = target.values[control]
    return Tier(
        controls=tuple(start),
        labels=tuple(target.label for target in targets),
        start=np.array(list(start.values())),
        targets=values,
        onset_s=np.maximum.accumulate(onset_s, 1),
        tau_s=tau_s,
    )


@dataclass(frozen=True)
class Gestures:
    """A batch of candidate gestures for one word.

    Attributes:
        tiers: The tier "tract" has the `TRACT_CONTROLS`; the other tiers partition the `GLOTTIS_CONTROLS`.
        duration_s: The duration of each candidate (batch,).
    """

    tiers: Mapping[str, Tier]
    duration_s: Float64Array

    def __len__(self) -> int:
        return len(self.duration_s)

    def __getitem__(self, indices: NDArray[np.intp] | list[int]) -> Gestures:
        tiers = {
            name: replace(
                tier, targets=tier.targets[indices], onset_s=tier.onset_s[indices], tau_s=tier.tau_s[indices]
            )
            for name, tier in self.tiers.items()
        }
        return Gestures(tiers, self.duration_s[indices])

    def compute_arrival_times_s(self) -> Float64Array:
        """Compute when each tract target is most nearly reached (batch, targets)."""
        return self.tiers["tract"].compute_arrival_times_s()

    def sample_controls(self, until_s: float | None = None) -> tuple[Float32Array, Float32Array]:
        """Sample the trajectories every `STATE_PERIOD_S`.

        Args:
            until_s: The end time. The default is the longest duration in the batch.

        Returns:
            The tract states and the glottis states, each (batch, states, controls).
        """
        state_count = np.ceil((until_s or self.duration_s.max()) / STATE_PERIOD_S) + 1
        times_s = np.tile(np.arange(state_count) * STATE_PERIOD_S, (len(self), 1))
        names = [name for tier in self.tiers.values() for name in tier.controls]
        values = np.concatenate([tier.compute_positions(times_s) for tier in self.tiers.values()], -1)
        tract, glottis = (
            values[..., [names.index(name) for name in group]] for group in (TRACT_CONTROLS, GLOTTIS_CONTROLS)
        )
        return tract, glottis


def concatenate_gestures(parts: Sequence[Gestures], starts_s: Sequence[float]) -> Gestures:
    """Join batches of one size into gestures in which each part begins at its time in `starts_s`."""
    tiers = {}
    for name, first_tier in parts[0].tiers.items():
        part_tiers = [part.tiers[name] for part in parts]
        onsets_s = [tier.onset_s + start_s for tier, start_s in zip(part_tiers, starts_s, strict=True)]
        tiers[name] = replace(
            first_tier,
            labels=tuple(label for tier in part_tiers for label in tier.labels),
            targets=np.concatenate([tier.targets for tier in part_tiers], 1),
            onset_s=np.maximum.accumulate(np.concatenate(onsets_s, 1), 1),
            tau_s=np.concatenate([tier.tau_s for tier in part_tiers], 1),
        )
    return Gestures(tiers, starts_s[-1] + parts[-1].duration_s)
