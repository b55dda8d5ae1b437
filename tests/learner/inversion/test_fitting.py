from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from babblelab.learner.inversion.fitting import fit, split_into_chunks
from babblelab.learner.inversion.tube_tracts import SECTION_POSITIONS, FieldTract, build_tube_airway
from babblelab.learner.physics.transmission_line import compute_formants_hz
from babblelab.stimuli.audio import Audio, resample_audio
from babblelab.stimuli.errors import InputError
from tests.learner.inversion.vowels import score_sung_note, simulate_vowel
from tests.stimuli.singing import sing_vowel

NOISE = np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)
VOWEL = sing_vowel("a", np.full(4000, 200.0))
EDGE_CASE_AUDIO = {
    "8 kHz": resample_audio(VOWEL, 8000),
    "11 kHz": resample_audio(VOWEL, 11_025),
    "96 kHz": resample_audio(VOWEL, 96_000),
    "clipped": Audio((20 * VOWEL.samples).clip(-1, 1), 16_000),
    "noise": Audio(NOISE, 16_000),
    "quiet with DC offset": Audio(1e-4 * VOWEL.samples + 0.01, 16_000),
    "zero-padded": Audio(np.pad(VOWEL.samples, 2000), 16_000),
    "minimum duration": Audio(VOWEL.samples[:801], 16_000),
    "sine": Audio(np.sin(np.arange(4000, dtype=np.float32) / 5), 16_000),
}


@pytest.fixture(autouse=True)
def single_thread():
    torch.set_num_threads(1)


class ShortChunkTract(FieldTract):
    piece_s = 0.64


@pytest.mark.slow
@pytest.mark.parametrize(("tract", "frontness"), [("field", 1), ("field", -1), ("sections", -1)])
def test_fit_simulated_vowel_recovers_formants(tract, frontness):
    deviation = frontness * torch.cos(torch.pi * SECTION_POSITIONS) * (SECTION_POSITIONS > 0.15)
    area_cm2 = build_tube_airway(deviation, torch.zeros(()), 17).area_cm2

    arrays = fit(simulate_vowel(area_cm2.numpy(), 17.0, 110), tract, 80).arrays

    formants_hz = np.median(compute_formants_hz(arrays["area_cm2"], arrays["length_cm"]), 0)
    assert formants_hz == pytest.approx(compute_formants_hz(area_cm2, 17.0), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vowel", "start_hz", "end_hz", "duration_s"), [("i", 800, 800, 0.25), ("a", 300, 800, 0.5)]
)
def test_fit_high_note_or_glide_preserves_pitch_and_vowel(vowel, start_hz, end_hz, duration_s):
    score = score_sung_note(vowel, start_hz, end_hz, duration_s)
    assert score.max_pitch_error_cents < 25
    assert score.is_vowel_preserved


@given(st.integers(2, 5000), st.floats(0.1, 10))
def test_split_into_chunks_any_length_covers_frames_with_bounded_chunks(frame_count, piece_s):
    chunks = list(split_into_chunks(np.random.default_rng(frame_count).random(frame_count), 100, piece_s))
    min_length, max_length = min(frame_count, 24), max(100 * piece_s + 1, 64)
    assert (chunks[0].start, chunks[-1].stop) == (0, frame_count)
    assert all(chunk.stop - next_chunk.start == 16 for chunk, next_chunk in pairwise(chunks))
    assert all(min_length <= chunk.stop - chunk.start <= max_length for chunk in chunks)


@pytest.mark.slow
def test_fit_multiple_chunks_is_continuous_and_resumes_from_checkpoints(tmp_path):
    note, progress_s = sing_vowel("e", np.full(16_000, 200.0)), []

    inversion = fit(note, ShortChunkTract, 50, checkpoints=tmp_path, progress=progress_s.append)

    assert len(progress_s) > 1
    assert progress_s[-1] == 1
    periods = inversion.audio.samples.reshape(-1, 80)[10:-10]
    assert np.ptp(20 * np.log10(periods.std(1))) < 2
    assert min(np.corrcoef(period, next_period)[0, 1] for period, next_period in pairwise(periods)) > 0.97

    resumed_inversion = fit(note, ShortChunkTract, 50, checkpoints=tmp_path)
    assert np.array_equal(resumed_inversion.audio.samples, inversion.audio.samples)
    single_step_inversion = fit(note, ShortChunkTract, 1, checkpoints=tmp_path)
    assert np.array_equal(single_step_inversion.arrays["area_cm2"][:20], inversion.arrays["area_cm2"][:20])


@pytest.mark.slow
@pytest.mark.parametrize("audio", EDGE_CASE_AUDIO.values(), ids=EDGE_CASE_AUDIO)
def test_fit_edge_case_audio_preserves_duration_and_level(audio):
    inversion = fit(audio, steps=25)
    assert inversion.audio.rate_hz == 16_000
    assert inversion.audio.duration_s == pytest.approx(audio.duration_s, abs=1e-4)
    assert 0.5 < inversion.audio.samples.std() / audio.samples.std() < 2
    assert all(np.isfinite(values).all() for values in inversion.arrays.values())


@pytest.mark.parametrize(
    ("audio", "expected_message"),
    [
        (Audio(0 * NOISE, 16_000), "silent"),
        (Audio(0 * NOISE + 0.3, 44_100), "silent"),
        (Audio(NOISE[:0], 16_000), "lasts 0.000 s"),
        (Audio(NOISE * np.nan, 16_000), "NaN"),
        (Audio(NOISE, 1000), "too low"),
    ],
)
def test_fit_invalid_audio_raises_input_error(audio, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fit(audio)
