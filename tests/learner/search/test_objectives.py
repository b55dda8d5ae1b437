"""The articulatory objectives, on uniform tubes with constrictions."""

import numpy as np
import pytest

from babblelab.learner.engines.engine import TUBE_SECTION_COUNT, TubeGeometry
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.physics.constants import CLOSED_AREA_CM2
from babblelab.learner.physics.transmission_line import VTL_FORMANT_RATIOS, predict_vtl_formants_hz
from babblelab.learner.search.objectives import CONSTRAINTS, PENALTIES, TargetShapes

LIPS, TIP, DORSUM = 38, 33, 22  # section indices; the incisors are after section 36


def build_tubes(*constricted_sections, area_cm2=CLOSED_AREA_CM2):
    """Build a 16 cm tube of 3 cm², which narrows to `area_cm2` in `constricted_sections`."""
    areas_cm2 = np.full((1, TUBE_SECTION_COUNT), 3, np.float32)
    areas_cm2[0, list(constricted_sections)] = area_cm2
    return TubeGeometry(areas_cm2, np.full_like(areas_cm2, 0.4), *np.float32([[14.4], [35], [37]]))


@pytest.mark.parametrize(
    ("objective_name", "syllable", "valid_tubes", "invalid_tubes"),
    [
        ("voicing", "AA", build_tubes(), build_tubes(*range(20, 30))),
        ("open-tract", "AA", build_tubes(DORSUM, area_cm2=0.3), build_tubes(DORSUM, area_cm2=0.2)),
        ("closure", "B AA", build_tubes(DORSUM), build_tubes(LIPS, area_cm2=0.01)),
        ("visual", "B AA", build_tubes(LIPS), build_tubes(LIPS, DORSUM)),
        ("visual", "D AA", build_tubes(DORSUM), build_tubes(TIP, LIPS)),
        ("closed-sections", "D AA", build_tubes(TIP, TIP - 1), build_tubes(TIP, TIP - 1, TIP - 2)),
        ("closed-sections", "D IY", build_tubes(*range(26, 34)), build_tubes(*range(25, 34))),
        ("closed-sections", "B UW", build_tubes(LIPS, area_cm2=0.1), build_tubes(LIPS, area_cm2=0.2)),
        ("place", "D AA", build_tubes(TIP), build_tubes(DORSUM)),
        ("place", "G AA", build_tubes(DORSUM), build_tubes(DORSUM, LIPS)),
        (
            "precise",
            "D AA",
            build_tubes(TIP, TIP - 1, DORSUM, DORSUM - 1),
            build_tubes(TIP, TIP - 1, TIP - 2),
        ),
        ("single", "D AA", build_tubes(*range(26, 34)), build_tubes(TIP, DORSUM)),
    ],
)
def test_objective_is_zero_only_for_valid_shape(objective_name, syllable, valid_tubes, invalid_tubes):
    phones, objective = tuple(syllable.split()), (CONSTRAINTS | PENALTIES)[objective_name]
    segment = build_segments(syllable, phones)[0]
    assert objective(TargetShapes(segment, phones[-1], valid_tubes, speaker_size=1, min_open_cm2=0.25)) == 0
    assert objective(TargetShapes(segment, phones[-1], invalid_tubes, speaker_size=1, min_open_cm2=0.25)) > 0


def test_formants_uniform_tube_match_quarter_wave_resonator():
    expected_hz = 35_000 / (4 * 16) * np.array([1, 3, 5])
    assert predict_vtl_formants_hz(build_tubes())[0] / VTL_FORMANT_RATIOS == pytest.approx(
        expected_hz, rel=0.12
    )
