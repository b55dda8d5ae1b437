"""Templates: phone durations from TextGrids and from forced alignment, and fitted pitch."""

import numpy as np
import pytest

from babblelab.learner.learning import learn
from babblelab.learner.motor.gestures import approximate_targets
from babblelab.learner.motor.phonation import PITCH_TAU_S, fit_pitch_contour
from babblelab.learner.settings import Settings
from babblelab.learner.templates import read_templates
from babblelab.stimuli.errors import InputError

WORDS = {"bad": ("B", "AE1", "D"), "good": ("G", "UH1", "D")}


@pytest.mark.parametrize(
    ("encoding", "file_format"), [("utf-8", "long_textgrid"), ("utf-16", "short_textgrid")]
)
def test_read_templates_with_textgrid_uses_its_durations(encoding, file_format, annotated_set_factory):
    directory = annotated_set_factory(0.01, 0.1, 0.25, 0.3, 0.33, encoding=encoding, file_format=file_format)
    template = read_templates(Settings(templates=directory), WORDS)["bad"]
    assert template.durations_s == pytest.approx([0.06, 0.15, 0.05])


@pytest.mark.parametrize(
    ("boundaries_s", "message"),
    [((0, 0.1, 0.2), "each of B AE1 D"), ((0, 0.1, 0.2, 8), "within the recording")],
)
def test_read_templates_invalid_textgrid_error_names_file(boundaries_s, message, annotated_set_factory):
    with pytest.raises(InputError, match=rf"TextGrid.*{message}"):
        read_templates(Settings(templates=annotated_set_factory(*boundaries_s)), WORDS)


@pytest.mark.usefixtures("align_extra")
def test_read_templates_without_textgrid_uses_forced_alignment(tts_set):
    onset_s, vowel_s, coda_s = read_templates(Settings(templates=tts_set.folder), WORDS)["bad"].durations_s
    assert 0.1 < vowel_s < 0.5
    assert max(onset_s, coda_s) < vowel_s


def test_learn_missing_template_error_names_word(tts_set, tmp_path):
    with pytest.raises(InputError, match="no recording of 'dad'"):
        learn(["bad", "dad"], tmp_path / "set", Settings(feedback="mfcc", templates=tts_set.folder))


def test_fit_contour_synthetic_pitch_recovers_targets():
    times_s, onsets_s = np.arange(0.05, 0.5, 0.01), np.array([-0.5, 0.1, 0.25])
    targets_hz, taus_s = np.array([200.0, 240.0, 170.0]), np.full((1, 3), PITCH_TAU_S)
    trajectory = approximate_targets(
        targets_hz[:1], targets_hz[None, :, None], onsets_s[None], taus_s, times_s[None]
    )
    pitch_hz = trajectory[0, :, 0]
    contour = fit_pitch_contour(times_s, pitch_hz, onsets_s[1:])
    assert contour.ratios * np.median(pitch_hz) == pytest.approx(targets_hz, abs=3)
