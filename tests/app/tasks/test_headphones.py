"""The headphone screens: their audio, measured against the published specifications, and their scoring."""

import numpy as np
import pytest
from scipy.signal import hilbert, welch

from babblelab.app.tasks.headphones import render_antiphase_tones, render_huggins_noises
from babblelab.stimuli.levels import to_decibels
from tests.app.harness.materials import decode_wav, identify_sound
from tests.app.harness.processes import with_database

LEVEL_RMS = 0.05


def split_intervals(wav_bytes, gap_s):
    samples, rate_hz = decode_wav(wav_bytes)
    period = round((1 + gap_s) * rate_hz)
    assert samples.shape == (2, 2 * period + rate_hz)
    assert not samples[:, rate_hz:period].any()
    assert not samples[:, period + rate_hz : 2 * period].any()
    return [samples[:, index * period : index * period + rate_hz] for index in range(3)], rate_hz


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize(
    ("screen_names", "error_counts", "expected_step"),
    [
        (["antiphase"], [1], "test-dictation"),
        (["antiphase"], [2], "screened_out"),
        (["huggins"], [0], "test-dictation"),
        (["huggins"], [1, 0], "test-dictation"),
        (["huggins"], [1, 1], "screened_out"),
        (["huggins", "antiphase"], [0, 2], "screened_out"),
        (["huggins", "antiphase"], [0, 0], "test-dictation"),
    ],
)
def test_headphone_screen_error_counts_decide_outcome(
    make_study, visit_app, screen_names, error_counts, expected_step
):
    make_study(f"volume = false\npractice = false\nheadphones.screens = {screen_names}")
    listener = visit_app().give_consent()
    for error_count in error_counts:
        listener.follow_link().begin_block()
        assert listener.report_plays(2).status == 422
        for trial in range(6):
            listener.answer_trial(headphones=trial >= error_count)
    assert listener.current_step == expected_step


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_render_antiphase_tones_each_order_matches_woods_2017(order):
    tones, rate_hz = split_intervals(render_antiphase_tones(order, LEVEL_RMS), 0.5)
    attenuated, inverted, standard = (tones[index] for index in order)
    assert [np.abs(np.fft.rfft(tone[0])).argmax() for tone in tones] == [200] * 3
    assert to_decibels(attenuated.std() / standard.std()) == pytest.approx(-6, abs=0.02)
    assert np.array_equal(inverted, standard * [[1], [-1]])
    assert np.array_equal(standard[0], standard[1]) and np.array_equal(attenuated[0], attenuated[1])
    envelope = np.abs(hilbert(standard[0])) / (LEVEL_RMS * np.sqrt(2))
    envelope_samples = [
        envelope[round(time_ms * rate_hz / 1000)] for time_ms in (1, 50, 100, 500, 900, 950, 999)
    ]
    assert envelope_samples == pytest.approx([0, 0.5, 1, 1, 1, 0.5, 0], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("target", range(3))
def test_render_huggins_noises_each_target_matches_milne_2020(target):
    noises, rate_hz = split_intervals(render_huggins_noises(target, LEVEL_RMS, seed=target), 1.0)
    assert [np.array_equal(*noise) for noise in noises] == [index != target for index in range(3)]
    left, right = np.fft.rfft(noises[target] * np.hanning(rate_hz))
    shifted_hz = np.flatnonzero(np.abs(np.angle(left * right.conj()))[20:20_000] > np.pi / 2) + 20
    assert (shifted_hz.min(), shifted_hz.max()) == pytest.approx((564, 636), abs=2)
    assert np.abs(np.angle(left * right.conj()))[570:630].min() > np.radians(175)
    for channel in np.concatenate(noises):  # each channel alone is white noise at the level of the speech
        bands = welch(channel, nperseg=32)[1][1:-1]
        assert to_decibels(channel.std() / LEVEL_RMS) == pytest.approx(0, abs=0.2)
        assert 10 * np.log10(bands[1:].max() / bands[1:].min()) < 1
    assert abs(np.corrcoef(noises[0][0], noises[1][0])[0, 1]) < 0.03


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize("screen", ["antiphase", "huggins"])
def test_headphone_screen_http_metadata_does_not_reveal_target(make_study, visit_app, screen):
    make_study(f'volume = false\nheadphones.screens = "{screen}"')
    blocks = [visit_app().give_consent().collect_sounds("First") for _ in range(4)]
    target_sequences = {tuple(identify_sound(reply.body) for reply in block) for block in blocks}
    assert len(target_sequences) > 1
    sounds = [reply for block in blocks for reply in block]
    assert len({(tuple(reply.headers), reply.body[:44]) for reply in sounds}) == 1
    if screen == "huggins":
        assert len({reply.body[5000:5100] for reply in sounds}) == 24  # every trial has independent noise
