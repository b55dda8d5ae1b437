"""The fast engine, checked against acoustic theory and against VocalTractLab."""

import numpy as np
import pytest
import torch
import vocaltractlab_cython as api
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from babblelab.learner.controls import GLOTTIS_CONTROLS, SYNTHESIS_RATE_HZ, TRACT_CONTROLS
from babblelab.learner.engines.engine import TUBE_SECTION_COUNT, TubeGeometry
from babblelab.learner.engines.fast import simulate_acoustics
from babblelab.learner.engines.vtl import VtlEngine, activate_speaker
from babblelab.learner.feedback.features import compute_log_mel
from babblelab.learner.feedback.losses import RecogniserFeedback
from babblelab.learner.motor.phonation import MODAL_VOICE
from babblelab.learner.physics.constants import SOUND_SPEED


def build_static_controls(shape, state_count=60, **glottis_overrides):
    """Build controls that hold `shape` at a low F0, whose dense harmonics sample the resonances."""
    setting = MODAL_VOICE | {"F0": 50, "PR": 8000, "FL": 0, "AS": -40} | glottis_overrides
    glottis = [setting[name] for name in GLOTTIS_CONTROLS]
    return tuple(np.tile(np.array(state, np.float32), (1, state_count, 1)) for state in (shape, glottis))


def measure_formants_hz(waveform, estimates_hz):
    """Average the harmonics near each of `estimates_hz`, weighted by their squared power."""
    emphasised_waveform = np.diff(waveform[SYNTHESIS_RATE_HZ // 10 :], 2)
    frequencies_hz, power = signal.periodogram(emphasised_waveform, SYNTHESIS_RATE_HZ, "hann")
    bands = [
        np.abs(frequencies_hz - estimate_hz) < max(0.12 * estimate_hz, 120) for estimate_hz in estimates_hz
    ]
    return np.array([np.average(frequencies_hz, weights=power**2 * band) for band in bands])


def test_simulate_acoustics_uniform_tube_resonates_at_odd_quarter_wavelengths(learner):
    tract, glottis = build_static_controls(learner.speaker.neutral, CA=0)
    area_cm2, length_cm = 3.0, 17.0
    state_shape = tract.shape[:2]
    section_shape = (*state_shape, TUBE_SECTION_COUNT)
    tubes = TubeGeometry(
        area_cm2=np.full(section_shape, area_cm2, np.float32),
        length_cm=np.full(section_shape, length_cm / TUBE_SECTION_COUNT, np.float32),
        incisors_cm=np.full(state_shape, 16, np.float32),
        tongue_end=np.full(state_shape, 36, np.float32),
        lip_start=np.full(state_shape, 38, np.float32),
    )
    (waveform,) = simulate_acoustics(learner.speaker.anatomy, tubes, tract, glottis, np.random.default_rng(0))
    effective_length_cm = length_cm + 8 * np.sqrt(area_cm2 / np.pi) / (3 * np.pi)
    expected_hz = np.array([1, 3, 5]) * SOUND_SPEED / (4 * effective_length_cm)
    # Yielding walls raise the first resonance, and the piriform fossa lowers the third.
    assert measure_formants_hz(waveform, expected_hz) == pytest.approx(expected_hz, rel=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("vowel", ["i", "E", "a", "O", "u"])
def test_fast_engine_preset_vowel_matches_vtl_formants(vowel, fast_engine, vtl_engine):
    activate_speaker(vtl_engine.speaker)  # for the direct API calls
    shape = api.get_shape(vowel, "tract")
    magnitudes = api.tract_state_to_transfer_function(shape)["magnitude_spectrum"][:800]
    estimates_hz = signal.find_peaks(magnitudes)[0][:3] * SYNTHESIS_RATE_HZ / 8192
    tract, glottis = build_static_controls(shape)
    expected_hz = measure_formants_hz(vtl_engine.synthesise_waveforms(tract, glottis)[0], estimates_hz)

    rng = np.random.default_rng(0)
    (vtl_geometry_waveform,) = simulate_acoustics(
        vtl_engine.speaker.anatomy, vtl_engine.compute_tubes(tract), tract, glottis, rng
    )
    assert measure_formants_hz(vtl_geometry_waveform, estimates_hz) == pytest.approx(expected_hz, rel=0.025)

    # The learned geometry is least accurate for /u/, which has three controls at the limits of their ranges.
    tolerance = 0.08 if vowel == "u" else 0.04
    (waveform,) = fast_engine.synthesise_waveforms(tract, glottis)
    assert measure_formants_hz(waveform, estimates_hz) == pytest.approx(expected_hz, rel=tolerance)


@pytest.mark.slow
def test_fast_engine_random_shapes_match_vtl_areas_and_closures(fast_engine, vtl_engine):
    speaker = vtl_engine.speaker
    shapes = np.random.default_rng(7).normal(
        speaker.neutral, 0.15 * (speaker.high - speaker.low), (300, len(TRACT_CONTROLS))
    )
    shapes = shapes.clip(speaker.low, speaker.high).astype(np.float32)
    actual, expected = fast_engine.compute_tubes(shapes), vtl_engine.compute_tubes(shapes)
    is_closed = expected.area_cm2.min(-1) < 0.01
    assert 0.1 < is_closed.mean() < 0.9
    assert ((actual.area_cm2.min(-1) < 0.01) == is_closed).mean() > 0.96
    assert np.median(np.abs(actual.area_cm2 / expected.area_cm2 - 1)) < 0.025
    assert (actual.lip_mask == expected.lip_mask).mean() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arpabet", "speaker"), [("G AA1 D", "adult"), ("S AH1 N", "adult"), ("B AE1 D", "child-3y")]
)
def test_fast_engine_search_candidates_match_vtl_ranking_and_spectra(
    arpabet, speaker, search_runner, recogniser
):
    (search,) = search_runner(("word", arpabet), 160, speaker=speaker)
    feedback = RecogniserFeedback(recogniser, tuple(arpabet.split()))
    controls = search.plan.build_gestures(search.propose_population().points[:24])[0].sample_controls()
    batches = [
        engine.synthesise_waveforms(*controls) for engine in (search.engine, VtlEngine(search.plan.speaker))
    ]
    assert stats.spearmanr(*(feedback(waveforms).sum(-1) for waveforms in batches)).statistic > 0.8
    actual, expected = (
        compute_log_mel(torch.from_numpy(waveforms), SYNTHESIS_RATE_HZ).clamp_min(-16)
        for waveforms in batches
    )
    mean_error_db = 10 / np.log(10) * (actual - expected).abs().mean()
    assert mean_error_db < 2.5


@pytest.mark.slow
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), arpabet=st.sampled_from(["M AY1 S", "K R AW1 CH", "V IY1 G"]))
def test_fast_engine_extreme_gestures_give_bounded_output(seed, arpabet, search_runner):
    (search,) = search_runner(("word", arpabet), 0)
    points = np.random.default_rng(seed).normal(0, 3, (16, len(search.plan.parameter_names)))
    assert (
        np.abs(
            search.engine.synthesise_waveforms(*search.plan.build_gestures(points)[0].sample_controls())
        ).max()
        < 2
    )


def test_fast_engine_zero_lung_pressure_gives_silence(fast_engine, learner):
    assert not fast_engine.synthesise_waveforms(*build_static_controls(learner.speaker.neutral, PR=0)).any()


def test_fast_engine_batched_candidates_match_separate_synthesis(fast_engine, learner):
    candidates = [
        build_static_controls(learner.speaker.neutral, 20, F0=100 + 5 * index, AS=-200) for index in range(19)
    ]
    waveforms = fast_engine.synthesise_waveforms(
        *(np.concatenate(states) for states in zip(*candidates, strict=True))
    )
    for index in (0, 7, 18):
        assert waveforms[index] == pytest.approx(
            fast_engine.synthesise_waveforms(*candidates[index])[0], abs=2e-3
        )
