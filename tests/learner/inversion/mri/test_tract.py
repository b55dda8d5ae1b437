import pytest
import torch

from babblelab.learner.inversion.fitting import fit
from babblelab.learner.inversion.midsagittal import convert_width_to_area
from babblelab.learner.inversion.mri.tract import (
    CONTACT_GAP_CM,
    IMAGE_SIZE_PX,
    LATERAL_SCALES,
    PIXEL_CM,
    AirwayReader,
    MriSubject,
    MriTract,
    get_model_path,
    load_subject_models,
)
from babblelab.learner.inversion.tract import SECTION_COUNT, Piece
from tests.learner.inversion.vowels import FORMANT_TOLERANCE, measure_f1_f2_hz, synthesise_vtl_vowels

PHARYNGEAL_SECTIONS, PALATAL_SECTIONS = slice(6, 12), slice(20, 26)


@pytest.mark.parametrize("width_px", [3, 6, 9])
def test_airway_reader_straight_channel_returns_its_width(width_px):
    reader = AirwayReader(MriSubject((0, 0), ((10, 20, 10, 32), (50, 20, 50, 32))))
    image = torch.full((IMAGE_SIZE_PX, IMAGE_SIZE_PX), 0.7)
    image[22 : 22 + width_px] = 0
    brightness = image.view(1, -1)[:, reader.pixel_indices]
    reader.calibrate_brightness(brightness)

    expected_cm = [width_px * PIXEL_CM - CONTACT_GAP_CM] * SECTION_COUNT
    assert reader.length_cm == pytest.approx(40 * PIXEL_CM)
    assert reader(brightness)[0].tolist() == pytest.approx(expected_cm, abs=0.07)


def test_airway_reader_latent_gradient_matches_finite_differences():
    generator, reader, schwa_latent = load_subject_models(get_model_path())[1]
    latent = schwa_latent.clone().requires_grad_()
    reader(generator(latent, reader.pixel_indices)).sum().backward()

    offsets = 0.01 * torch.eye(generator.latent_size)
    upper_cm, lower_cm = (
        reader(generator(schwa_latent + sign * offsets, reader.pixel_indices)).sum(1) for sign in (1, -1)
    )
    assert latent.grad.abs().max() > 1
    assert latent.grad[0].tolist() == pytest.approx(((upper_cm - lower_cm) / 0.02).tolist(), abs=0.03)


@pytest.mark.parametrize(("length_cm", "expected_subject"), [(13.0, 0), (17.5, 1)])
def test_mri_tract_initial_state_is_open_airway_of_nearest_subject(length_cm, expected_subject):
    tract = MriTract(Piece(5, 100, length_cm), torch.Generator())
    assert tract.pose()["subject"].tolist() == [expected_subject] * 5
    assert tract().area_cm2.min() > 0.1
    assert tract().length_cm.tolist() == [length_cm] * 5


@pytest.mark.slow
def test_mri_tract_fitted_vowels_match_formants_and_images_match_areas():
    reader = load_subject_models(get_model_path())[1].reader
    widths_cm = {}
    for vowel, audio, ceiling_hz in synthesise_vtl_vowels(2):
        inversion = fit(audio, "mri", 80, length_cm=reader.length_cm)
        expected_hz = measure_f1_f2_hz(audio, ceiling_hz)
        actual_hz = measure_f1_f2_hz(inversion.audio, ceiling_hz)
        assert actual_hz == pytest.approx(expected_hz, rel=FORMANT_TOLERANCE)

        image = list(MriTract.pictures(inversion.arrays))[10][2::5, 2::5, 0] / 255
        widths_cm[vowel] = reader(torch.tensor(image).float().reshape(1, -1)[:, reader.pixel_indices])[0]
        image_area_cm2 = convert_width_to_area(widths_cm[vowel], torch.tensor(LATERAL_SCALES)).numpy()
        assert image_area_cm2 == pytest.approx(inversion.arrays["area_cm2"][10], rel=0.1, abs=0.05)

    difference_cm = widths_cm["a"] - widths_cm["i"]
    assert difference_cm[PHARYNGEAL_SECTIONS].mean() < -0.5
    assert difference_cm[PALATAL_SECTIONS].mean() > 0.5
