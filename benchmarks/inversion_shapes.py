"""Recovery of area functions and formants: `python -m benchmarks.inversion_shapes [--every N]`.

The simulator, and then VocalTractLab, synthesises each of Story's measured area functions. The fit receives
only the audio. The first line of output compares the simulator's formants with VocalTractLab's, on
VocalTractLab's own vowels.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import vocaltractlab_cython as vtl

from babblelab.learner.controls import SYNTHESIS_RATE_HZ
from babblelab.learner.engines.engine import TUBE_SECTION_COUNT as VTL_SECTION_COUNT
from babblelab.learner.inversion.fitting import fit
from babblelab.learner.inversion.tract import SECTION_COUNT
from babblelab.learner.inversion.tube_tracts import build_tube_airway
from babblelab.learner.physics.transmission_line import compute_formants_hz, resample_sections
from babblelab.stimuli.audio import Audio
from tests.learner.inversion.vowels import SIMULATED_VOWEL_S, simulate_vowel
from tests.learner.physics.area_functions import compute_vtl_formant_errors

STORY_PATH = Path(__file__).parents[2] / "shared" / "data" / "geometry" / "story_area_functions.json"
ONSET_S = 0.08
VTL_OTHER_ARTICULATOR = 4  # neither the tongue nor a lip, so VocalTractLab generates no frication


class MeasuredVowel(NamedTuple):
    area_cm2: np.ndarray
    length_cm: float
    pitch_hz: float


def read_story_vowels() -> list[MeasuredVowel]:
    vowels = []
    for speaker, shapes in json.loads(STORY_PATH.read_text()).items():
        pitch_hz = 200 if "female" in speaker else 110
        for shape in shapes.values():
            area_cm2 = np.array(shape["area_cm2_glottis_to_lips"])
            vowels.append(MeasuredVowel(area_cm2, len(area_cm2) * shape["section_length_cm"], pitch_hz))
    return vowels


def synthesise_with_vtl(area_cm2: np.ndarray, length_cm: float, pitch_hz: float) -> Audio:
    """Synthesise a static area function with VocalTractLab. The pitch falls by 20% of `pitch_hz`."""
    sections_cm = np.full(VTL_SECTION_COUNT, length_cm / VTL_SECTION_COUNT)
    areas_cm2 = resample_sections(area_cm2, 1.0, VTL_SECTION_COUNT)
    articulators = np.full(VTL_SECTION_COUNT, VTL_OTHER_ARTICULATOR, np.int32)
    glottis = vtl.get_shape("modal", "glottis")
    vtl.synthesis_reset()
    vtl.set_fossa_dims(2.5, 1.5)
    for duration_s, pitch_factor, lung_pressure_dpa in (
        (0, 1.1, 0),
        (ONSET_S / 2, 1.1, 8000),
        (ONSET_S / 2, 1.1, 8000),
        (SIMULATED_VOWEL_S, 0.9, 8000),  # only this segment is returned
    ):
        glottis[:2] = pitch_factor * pitch_hz, lung_pressure_dpa
        samples = vtl.synthesis_add_tube(
            round(duration_s * SYNTHESIS_RATE_HZ),
            sections_cm,
            areas_cm2,
            articulators,
            length_cm - 1,
            0,
            0,
            glottis,
        )
    return Audio(samples.astype(np.float32), SYNTHESIS_RATE_HZ)


def recover_shape(tract: str, audio: Audio) -> tuple[np.ndarray, float]:
    """Return the median fitted areas and length. The tract "rest" is a baseline that is not fitted."""
    if tract == "rest":
        return build_tube_airway(torch.zeros(SECTION_COUNT), torch.zeros(()), 17.0).area_cm2.numpy(), 17.0
    arrays = fit(audio, tract).arrays
    return np.median(arrays["area_cm2"][10:-10], 0), float(np.median(arrays["length_cm"][10:-10]))


def score_shape(area_cm2: np.ndarray, length_cm: float, vowel: MeasuredVowel) -> list[float]:
    """Return the values of the table's columns for one recovered shape."""
    expected_cm2 = resample_sections(vowel.area_cm2, 1.0, SECTION_COUNT)
    expected_hz = compute_formants_hz(
        resample_sections(vowel.area_cm2, 1.0, 4 * SECTION_COUNT), vowel.length_cm
    )
    formant_errors_percent = 100 * np.abs(compute_formants_hz(area_cm2, length_cm) / expected_hz - 1)
    return [
        np.corrcoef(np.log(area_cm2), np.log(expected_cm2))[0, 1],
        np.abs(area_cm2 - expected_cm2).mean(),
        100 * abs(length_cm / vowel.length_cm - 1),
        *formant_errors_percent,
        formant_errors_percent[:2].max() < 10,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth vowel")
    vowel_stride = parser.parse_args().every
    torch.set_num_threads(1)
    max_errors_percent = (100 * np.abs(compute_vtl_formant_errors()).max(0)).round(1)
    print("Maximum error of F1, F2 and F3 on VocalTractLab's vowels (%):", max_errors_percent)

    vowels = read_story_vowels()[::vowel_stride]
    print(f"Means over {len(vowels)} vowels. Area errors are in cm², and the other errors in %.")
    print("| Synthesiser | Tract | r of log areas | Area | Length | F1 | F2 | F3 | F1 and F2 within 10% |")
    for synthesiser, synthesise_vowel, tracts in (
        ("Simulator", simulate_vowel, ("rest", "field", "sections")),
        ("VocalTractLab", synthesise_with_vtl, ("field", "sections")),
    ):
        cases = [(synthesise_vowel(*vowel), vowel) for vowel in vowels]
        for tract in tracts:
            scores = np.array([score_shape(*recover_shape(tract, audio), vowel) for audio, vowel in cases])
            means = scores[:, :-1].mean(0)
            cells = " | ".join(f"{mean:.{2 if column < 2 else 1}f}" for column, mean in enumerate(means))
            print(f"| {synthesiser} | {tract} | {cells} | {scores[:, -1].sum():.0f} |", flush=True)


if __name__ == "__main__":
    main()
