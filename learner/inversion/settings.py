"""The settings of an inversion. The command line imports this module, so it imports no heavy library."""

from dataclasses import dataclass

from babblelab.stimuli.errors import InputError

# The registry of tracts: each name, and the import path of its `Tract` subclass.
TRACTS = {
    "field": "babblelab.learner.inversion.tube_tracts:FieldTract",
    "sections": "babblelab.learner.inversion.tube_tracts:SectionsTract",
    "muscles": "babblelab.learner.inversion.muscles.tract:MuscleTract",
    "mri": "babblelab.learner.inversion.mri.tract:MriTract",
}
MAX_STEPS = 100_000
MIN_LENGTH_CM, MAX_LENGTH_CM = 6, 21
MAX_SEED = 2**62 - 1


@dataclass(frozen=True)
class Settings:
    """The settings of `invert`. The field names are also keys of `inversion.json`.

    Args:
        tract: The tract to fit: `field`, `sections`, `muscles` or `mri`.
        steps: The number of Adam steps per chunk. The default depends on the tract.
        length_cm: The length of the vocal tract. By default it is estimated from each recording.
        rate_hz: The sample rate of the simulator and of its output.
        window_ms: The simulator's window. The default is twice the hop.
        hop_ms: The interval between frames. The default depends on the tract.
        seed: The seed of the noise and of the tract's initial parameters.
        condition: The resyntheses' condition in the manifest. The default is each original's condition,
            followed by the name of the tract.
        animation: Whether to write an animation of each recording.
    """

    tract: str = "field"
    steps: int | None = None
    length_cm: float | None = None
    rate_hz: int = 16_000
    window_ms: float | None = None
    hop_ms: float | None = None
    seed: int = 0
    condition: str | None = None
    animation: bool = True


def validate_fit_options(steps: int | None, length_cm: float | None, seed: int) -> None:
    """Raise `InputError` if an option is out of range."""
    if steps is not None and not 1 <= steps <= MAX_STEPS:
        raise InputError(f"steps must be from 1 to {MAX_STEPS:,}, not {steps:,}.")
    if length_cm is not None and not MIN_LENGTH_CM <= length_cm <= MAX_LENGTH_CM:
        raise InputError(f"length_cm must be from {MIN_LENGTH_CM} to {MAX_LENGTH_CM}, not {length_cm:g}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed must be from 0 to {MAX_SEED}, not {seed}.")
