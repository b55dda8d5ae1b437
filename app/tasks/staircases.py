"""The step rules of adaptive tracks: transformed up-down (Levitt, 1971) and Brand and Kollmeier (2002)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# Brand and Kollmeier's step is scaled by max(MIN_RATE, INITIAL_RATE * RATE_DECAY ** -reversals).
INITIAL_RATE, RATE_DECAY, MIN_RATE = 1.5, 1.41, 0.1
MAX_DECAY_REVERSALS = 20  # MIN_RATE applies long before
SNR_DECIMALS = 2


class TrackState(NamedTuple):
    """A track before one of its trials.

    Attributes:
        snr_db: The SNR of that trial.
        trial_count: The number of earlier trials.
        direction: The sign of the last change of SNR, or 0 before the first.
        reversal_count: The number of times that this sign has changed.
        correct_count: The number of correct trials since the last step of an up-down track.
    """

    snr_db: float
    trial_count: int = 0
    direction: int = 0
    reversal_count: int = 0
    correct_count: int = 0


@dataclass(frozen=True)
class StepRule:
    """The parameters of a track, which are the keys of `[adaptive]` with the same names."""

    procedure: Literal["up-down", "brand-kollmeier"]
    down: int
    initial_step_db: float
    final_step_db: float
    initial_reversals: int
    target_proportion: float
    slope_per_db: float
    min_snr_db: float
    max_snr_db: float

    def advance_track(self, state: TrackState, score: float) -> TrackState:
        """Return the state after a trial with the proportion correct `score`.

        A step that reverses the direction already has the size that follows that reversal. A step that a
        limit cancels is no change of direction.
        """
        correct_count = 0
        if self.procedure == "brand-kollmeier":
            error = self.target_proportion - score
        elif score < self.target_proportion:
            error = 1
        else:
            correct_count = (state.correct_count + 1) % self.down
            error = 0 if correct_count else -1
        reversal_count = state.reversal_count + (error * state.direction < 0)
        if self.procedure == "brand-kollmeier":
            rate = INITIAL_RATE * RATE_DECAY ** -min(reversal_count, MAX_DECAY_REVERSALS)
            gain_db = max(MIN_RATE, rate) / self.slope_per_db
        else:
            gain_db = self.initial_step_db if reversal_count < self.initial_reversals else self.final_step_db
        snr_db = min(
            max(round(state.snr_db + gain_db * error, SNR_DECIMALS), self.min_snr_db), self.max_snr_db
        )
        if snr_db == state.snr_db:
            return state._replace(trial_count=state.trial_count + 1, correct_count=correct_count)
        return TrackState(snr_db + 0.0, state.trial_count + 1, 1 if error > 0 else -1, reversal_count)
