import pytest
import torch

from babblelab.learner.inversion.fitting import fit
from babblelab.learner.inversion.muscles.anatomy import MUSCLES
from babblelab.learner.inversion.muscles.body import soft_body
from babblelab.learner.inversion.muscles.motion import move
from babblelab.learner.inversion.muscles.tract import MuscleTract, compute_body_airway
from babblelab.learner.inversion.tract import Airway, Piece
from tests.learner.inversion.muscles.activations import create_activation
from tests.learner.inversion.vowels import FORMANT_TOLERANCE, measure_f1_f2_hz, synthesise_vtl_vowels


def compute_steady_airway(*muscles):
    """Return the last frame of the airway while `muscles` are fully active."""
    airway = compute_body_airway(soft_body(), *move(soft_body(), create_activation(*muscles), 0.01), 17.0)
    return Airway(airway.area_cm2[-1], airway.length_cm[-1])


@pytest.mark.parametrize(
    ("muscles", "sections"),
    [
        (("orbicularis oris", "masseter"), slice(30, 32)),
        (("anterior transversus", "masseter"), slice(25, 29)),
        (("styloglossus", "palatoglossus"), slice(12, 20)),
    ],
    ids=["bilabial", "alveolar", "velar"],
)
def test_body_airway_stop_activation_closes_at_place_of_articulation(muscles, sections):
    assert compute_steady_airway().area_cm2.min() > 1
    assert compute_steady_airway(*muscles).area_cm2[sections].min() < 0.1


def test_body_airway_larynx_raising_and_lip_protrusion_change_length():
    rest_cm = compute_steady_airway().length_cm
    assert compute_steady_airway("thyrohyoid").length_cm + 0.3 < rest_cm
    assert rest_cm < compute_steady_airway("incisivus").length_cm - 0.3


def test_muscle_tract_area_gradient_reaches_every_group():
    tract = MuscleTract(Piece(10, 100, 17.0), torch.Generator())
    tract().area_cm2.log().sum().backward()
    gradient_norms = tract.trajectory.knots[0].grad[0].abs().sum(1)
    groups = {group for group, norm in zip(MUSCLES.values(), gradient_norms, strict=True) if norm > 0.1}
    assert groups == {"jaw", "cheeks", "tongue", "lips", "velum", "glottis"}


def test_muscle_tract_fitted_vowels_match_formants_and_have_distinct_images():
    images = []
    for _, audio, ceiling_hz in synthesise_vtl_vowels(2):
        inversion = fit(audio, "muscles", 60)
        expected_hz = measure_f1_f2_hz(audio, ceiling_hz)
        actual_hz = measure_f1_f2_hz(inversion.audio, ceiling_hz)
        assert actual_hz == pytest.approx(expected_hz, rel=FORMANT_TOLERANCE)
        assert 0 <= inversion.arrays["activation"].min() < inversion.arrays["activation"].max() <= 1
        images.append(next(MuscleTract.pictures(inversion.arrays)))
    assert images[0].shape == (360, 360, 3)
    assert (images[0] != images[1]).mean() > 0.03
