"""Measurements of the audio that `stimuli prepare` filters, vocodes, reverberates, codes and masks."""

import ctypes.util
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy import signal

from babblelab.app.cli import main
from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import measure_active_rms, to_decibels
from babblelab.stimuli.preparation import speech_codecs
from babblelab.stimuli.preparation.filters import Filter, apply_filter, apply_low_pass
from babblelab.stimuli.preparation.prepare import prepare
from babblelab.stimuli.preparation.settings import Preparation
from babblelab.stimuli.preparation.vocoder import apply_vocoder, compute_band_edges
from babblelab.stimuli.sets import read_set, write_manifest
from tests.stimuli.sounds import make_vowel, write_recordings

RATE_HZ = 16_000
TIME_S = np.arange(RATE_HZ) / RATE_HZ
TALKER_PITCHES_HZ = {"ann": 500, "bob": 900, "cy": 1300, "di": 1700}


def make_audio(samples, rate_hz=RATE_HZ):
    return Audio(np.asarray(samples, np.float32), rate_hz)


def make_tone(frequency_hz):
    return make_audio(0.1 * np.sin(2 * np.pi * frequency_hz * TIME_S))


def make_noise(rate_hz=RATE_HZ):
    return make_audio(np.random.default_rng(0).normal(0, 0.05, rate_hz), rate_hz)


def make_impulse(rate_hz):
    return make_audio(signal.unit_impulse(rate_hz, "mid"), rate_hz)


def compute_gains_db(impulse_response):
    """Return the gain at each whole number of Hz, for a response of one second."""
    return 20 * np.log10(np.abs(np.fft.rfft(impulse_response.samples)) + 1e-12)


def measure_band_db(audio, low_hz, high_hz):
    frequencies_hz, density = signal.welch(audio.samples, audio.rate_hz, nperseg=2048)
    return 10 * np.log10(density[(frequencies_hz >= low_hz) & (frequencies_hz <= high_hz)].mean())


def measure_lag_s(audio, reference):
    correlation = signal.correlate(audio.samples, reference.samples)
    return (correlation.argmax() - len(reference.samples) + 1) / audio.rate_hz


def prepare_clips(directory, out, **settings):
    stimuli = prepare(directory, out, Preparation(trim=False, **settings))
    return [(stimulus, read_audio(stimulus.path)) for stimulus in stimuli]


def run_prepare(*arguments):
    return CliRunner().invoke(main, ["stimuli", "prepare", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def words(tmp_path):
    return write_recordings(tmp_path / "words", bad=make_vowel(110), bed=make_vowel(170, 0.05))


@pytest.fixture
def talkers(tmp_path):
    """A set in which each talker's recording is a tone of its own frequency."""
    tones = {name: make_tone(pitch_hz) for name, pitch_hz in TALKER_PITCHES_HZ.items()}
    return write_recordings(tmp_path / "talkers", **tones)


@pytest.mark.parametrize(("cutoff_hz", "rate_hz"), [(3500, 48_000), (7000, 44_100), (7000, 16_000)])
def test_apply_low_pass_meets_mushra_mask_without_delay(cutoff_hz, rate_hz):
    response = apply_low_pass(make_impulse(rate_hz), cutoff_hz)
    gains_db = compute_gains_db(response)
    assert np.abs(gains_db[: cutoff_hz + 1]).max() < 0.01
    assert gains_db[cutoff_hz * 8 // 7 :].max() < -70
    assert response.samples.argmax() == rate_hz // 2


@pytest.mark.parametrize(
    ("band", "expected_db"),
    [
        (Filter("low-pass", (1000,), 96), {500: 0, 1000: -3, 2000: -96}),
        (Filter("low-pass", (500,), 18), {500: -3, 2000: -36, 4000: -54}),
        (Filter("high-pass", (2000,), 24), {500: -48, 1000: -24, 2000: -3, 7000: 0}),
        (Filter("band-pass", (1000, 2000), 24), {500: -43.4, 1000: -3, 1414: 0, 2000: -3, 4000: -43.4}),
        (Filter("band-stop", (1000, 2000), 24), {0: 0, 1000: -3, 1281: -44.2, 2000: -3, 7000: 0}),
    ],
)
def test_apply_filter_has_stated_attenuation_without_delay(band, expected_db):
    response = apply_filter(make_impulse(RATE_HZ), band)
    assert compute_gains_db(response)[list(expected_db)] == pytest.approx(list(expected_db.values()), abs=0.3)
    assert response.samples.argmax() == RATE_HZ // 2


def test_prepare_filter_restores_level_unless_disabled(tmp_path):
    directory = write_recordings(tmp_path / "set", hiss=make_noise())
    for restore_level, expected_db in ((True, -26), (False, -32)):
        (_, filtered), (_, unfiltered) = prepare_clips(
            directory, tmp_path / str(restore_level), low_pass_hz="2000,none", restore_level=restore_level
        )
        assert to_decibels(measure_active_rms(filtered)) == pytest.approx(expected_db, abs=0.3)
        assert to_decibels(measure_active_rms(unfiltered)) == pytest.approx(-26, abs=0.05)
        assert measure_band_db(filtered, 4000, 8000) < measure_band_db(filtered, 0, 1500) - 60


def test_prepare_filter_that_removes_all_speech_raises(tmp_path, out):
    directory = write_recordings(
        tmp_path / "set", hum=make_audio(make_tone(200).samples * np.hanning(RATE_HZ))
    )
    with pytest.raises(InputError, match=r"hum\.wav.*highpass6000.*leaves no speech"):
        prepare_clips(directory, out, high_pass_hz=6000)


def test_prepare_filtered_mixture_keeps_speech_level_at_every_snr(words, out):
    clips = prepare_clips(words, out, snrs_db="quiet,-5,10", high_pass_hz=400, noise="white")
    (_, clean), *mixtures = clips[:3]
    for _, mixture in mixtures:
        assert mixture.samples @ clean.samples / (clean.samples @ clean.samples) == pytest.approx(1, abs=0.06)


def test_compute_band_edges_spans_equal_cochlear_distances():
    edges_hz = compute_band_edges(8, 100, 8000)
    positions = np.log10(edges_hz / 165.4 + 0.88) / 2.1
    assert edges_hz[[0, -1]] == pytest.approx([100, 8000])
    assert np.ptp(np.diff(positions)) < 1e-9


def test_apply_vocoder_keeps_each_band_envelope_and_removes_fine_structure():
    envelopes = {250: 1 + np.sin(2 * np.pi * 3 * TIME_S), 5000: 1 + np.sin(2 * np.pi * 5 * TIME_S)}
    audio = make_audio(sum(make_tone(hz).samples * envelope for hz, envelope in envelopes.items()))
    vocoded = apply_vocoder(audio, compute_band_edges(4, 100, 8000), 160, np.random.default_rng(0))
    for band_hz, envelope in zip([(100, 450), (3300, 7900)], envelopes.values(), strict=True):
        band = signal.sosfiltfilt(
            signal.butter(4, band_hz, "band", fs=RATE_HZ, output="sos"), vocoded.samples
        )
        assert np.corrcoef(band.reshape(40, -1).std(axis=1), envelope[200::400])[0, 1] > 0.9
    assert measure_band_db(vocoded, 1000, 1500) < measure_band_db(vocoded, 150, 400) - 30
    assert abs(np.corrcoef(vocoded.samples, audio.samples)[0, 1]) < 0.15
    assert vocoded.samples.std() == pytest.approx(audio.samples.std(), rel=0.02)


@pytest.mark.parametrize(("envelope_hz", "expected_depth"), [(16, 0), (160, 1)])
def test_apply_vocoder_envelope_cutoff_limits_modulation(envelope_hz, expected_depth):
    modulator = np.cos(2 * np.pi * 64 * TIME_S)
    audio = make_audio(make_tone(3100).samples * (1 + modulator))
    vocoded = apply_vocoder(audio, compute_band_edges(1, 100, 8000), envelope_hz, np.random.default_rng(0))
    magnitude = np.abs(vocoded.samples)
    assert 2 * (magnitude * modulator).mean() / magnitude.mean() == pytest.approx(expected_depth, abs=0.08)


def test_prepare_reverberation_keeps_decay_time_alignment_and_level(tmp_path, out, caplog):
    time_s = np.arange(48_000) / 48_000
    response = np.random.default_rng(1).normal(0, 0.01, len(time_s)) * 10 ** (-3 * time_s / 0.6)
    response[0], response[960] = 0.6, 0.9  # the reflection at 20 ms is stronger than the direct path
    delayed = np.pad(response, (1500, 0))
    soundfile.write(tmp_path / "hall.wav", np.stack([delayed, -delayed], axis=1), 48_000, "FLOAT")
    burst = make_audio(np.pad(make_noise().samples[:800], (800, 0)))
    (stimulus, reverberant), (_, dry) = prepare_clips(
        write_recordings(tmp_path / "set", burst=burst), out, impulse_responses=[tmp_path / "hall.wav", None]
    )
    assert (stimulus.condition, stimulus.extra["reverberation"]) == ("set_reverb-hall", "hall")
    assert "only the first is used" in caplog.text
    assert measure_lag_s(make_audio(reverberant.samples[:1100]), dry) == 0
    assert reverberant.duration_s > dry.duration_s + 0.6
    assert measure_active_rms(reverberant) == pytest.approx(measure_active_rms(dry), rel=0.01)
    decay_db = 10 * np.log10(np.cumsum(reverberant.samples[:2000:-1] ** 2)[::-1] + 1e-20)
    start, end = (np.argmax(decay_db < decay_db[0] - drop_db) for drop_db in (5, 35))
    assert 2 * (end - start) / RATE_HZ == pytest.approx(0.6, rel=0.08)


@pytest.mark.parametrize(
    ("codec", "pass_hz", "stop_hz"),
    [
        *((codec, 2500, 4200) for codec in ("g711-ulaw", "g711-alaw", "gsm", "amr-nb", "amr-nb:4.75")),
        *((codec, 6000, 8400) for codec in ("g722", "amr-wb", "amr-wb:6.6")),
        ("opus:6", 2500, 5000),
        ("opus:64", 15_000, 21_500),
    ],
)
def test_prepare_codec_has_its_bandwidth_and_no_delay(tmp_path, out, codec, pass_hz, stop_hz):
    if codec.startswith("amr") and not ctypes.util.find_library("vo-amrwbenc"):
        pytest.skip("the AMR libraries are not installed")
    pulses = np.random.default_rng(1).normal(0, 0.01, 24_000)  # ADPCM cannot follow pulses out of silence
    pulses[np.cumsum(np.random.default_rng(0).integers(300, 420, 55))] = 0.2
    source = make_audio(signal.lfilter([1], [1, -0.8], pulses), 48_000)
    directory = write_recordings(tmp_path / "set", buzz=source)
    (_, coded), (_, uncoded) = prepare_clips(directory, out, codecs=[codec, None], level_db=-36)

    def measure_gain_db(low_hz, high_hz):
        return measure_band_db(coded, low_hz, high_hz) - measure_band_db(uncoded, low_hz, high_hz)

    assert len(coded.samples) == len(uncoded.samples)
    assert abs(measure_lag_s(coded, uncoded)) <= 0.0001
    assert abs(measure_gain_db(pass_hz - 500, pass_hz) - measure_gain_db(500, 1000)) < 8
    assert measure_gain_db(stop_hz, stop_hz + 2000) < -25
    if codec.startswith("g711"):
        assert measure_gain_db(110, 160) < measure_gain_db(500, 1000) - 30
    assert to_decibels(measure_active_rms(coded)) == pytest.approx(-36, abs=0.3)


@pytest.mark.parametrize("name", ["g711-ulaw", "g711-alaw"])
def test_apply_codec_g711_above_full_scale_has_only_quantisation_noise(name):
    audio = make_audio(20 * make_tone(510).samples, 8000)
    error = speech_codecs.apply_codec(audio, name, 64).samples - audio.samples
    assert to_decibels(audio.samples.std() / error.std()) == pytest.approx(38, abs=2)


def test_prepare_amr_without_library_names_the_package(words, out, monkeypatch):
    speech_codecs._bind_coder.cache_clear()
    monkeypatch.setattr(ctypes.util, "find_library", lambda _name: None)
    with pytest.raises(InputError, match="apt install libopencore-amrnb0"):
        prepare(words, out, Preparation(codecs="amr-nb"))


def list_audible_talkers(samples):
    levels_db = {
        name: measure_band_db(make_audio(samples), hz - 20, hz + 20) for name, hz in TALKER_PITCHES_HZ.items()
    }
    loudest_db = max(levels_db.values())
    assert all(not 1 < loudest_db - level_db < 35 for level_db in levels_db.values()), levels_db
    return {name for name, level_db in levels_db.items() if level_db > loudest_db - 1}


def test_prepare_babble_has_exact_snr_and_omits_target_and_its_copy(talkers, tmp_path, out):
    copy_directory = tmp_path / "corpus"
    for name in TALKER_PITCHES_HZ:
        (copy_directory / name / "chapter").mkdir(parents=True)
        shutil.copy(talkers / f"{name}.wav", copy_directory / name / "chapter" / "1.wav")
    clips = prepare_clips(talkers, out, babble_set=copy_directory, talker_counts="1,3", snrs_db="quiet,-5")
    assert [stimulus.condition for stimulus, _ in clips[:3]] == [
        "talkers_quiet",
        "talkers_babble1_snr-5",
        "talkers_babble3_snr-5",
    ]
    for index in range(0, len(clips), 3):
        (_, clean), *mixtures = clips[index : index + 3]
        for stimulus, mixture in mixtures:
            babble = (mixture.samples - clean.samples)[4800:-4800]
            assert to_decibels(measure_active_rms(clean) / babble.std()) == pytest.approx(-5, abs=0.05)
            audible_talkers = list_audible_talkers(babble)
            assert len(audible_talkers) == int(stimulus.extra["babble_talkers"])
            assert stimulus.text not in audible_talkers


def test_prepare_babble_omits_target_speaker_and_text_while_enough_talkers_remain(talkers, tmp_path, caplog):
    labels = {"ann": ("cat", "s1"), "bob": ("dog", "s1"), "cy": ("cat", "s2"), "di": ("hen", "s3")}
    rows = [
        {"file": f"{name}.wav", "text": text, "speaker": speaker} for name, (text, speaker) in labels.items()
    ]
    write_manifest(talkers, rows)
    for talker_count, expected in ((1, {"di"}), (2, {"bob", "di"})):
        assert not caplog.text
        (_, clean), (_, mixture), *_ = prepare_clips(
            talkers,
            tmp_path / str(talker_count),
            noise="babble",
            talker_counts=talker_count,
            snrs_db="quiet,0",
        )
        assert list_audible_talkers(mixture.samples - clean.samples) == expected
    assert caplog.text.count("few talkers") == 1


def test_prepare_command_crosses_all_steps_and_depends_only_on_seed(words, talkers, tmp_path):
    soundfile.write(tmp_path / "room.wav", [0, 1, 0, 0.5], RATE_HZ, "FLOAT")
    options = ["--reverb", tmp_path / "room.wav", "--babble-set", talkers, "--talkers", 2, "--snr", "0,quiet"]
    options += [
        "--band-pass",
        "200-3000",
        "--codec",
        "opus:12",
        "--vocoder",
        "4,none",
        "--envelope",
        "16,160",
    ]
    for name, seed in ("a1", "b1", "c2"):
        assert run_prepare(words, "--out", tmp_path / name, "--seed", seed, *options).exit_code == 0
    stimuli = read_set(tmp_path / "a")
    assert len(stimuli) == 2 * len({stimulus.condition for stimulus in stimuli}) == 12
    label = "reverb-room_babble2_snr+0_bandpass200-3000_opus-12_vocoder4_env16"
    assert (stimuli[1].file, stimuli[1].condition) == (f"bad_{label}.wav", f"words_{label}")
    expected_cells = {"reverberation": "room", "snr_db": "0", "noise": "babble", "babble_talkers": "2"}
    expected_cells |= {"filter": "band-pass", "cutoff_hz": "200", "upper_cutoff_hz": "3000", "codec": "opus"}
    expected_cells |= {"bit_rate_kbps": "12", "vocoder_channels": "4", "envelope_hz": "16"}
    assert expected_cells.items() <= stimuli[1].extra.items()
    first, repeated, reseeded = ((tmp_path / name / stimuli[1].file).read_bytes() for name in "abc")
    assert first == repeated != reseeded


def test_preparation_with_parsed_values_equals_text_and_survives_replace():
    settings = Preparation(
        low_pass_hz="500,none", band_stop_hz="1000-2000", codecs="GSM", vocoder_channels="4"
    )
    assert settings == Preparation(
        low_pass_hz=[500, None], band_stop_hz=[(1000, 2000)], codecs=["gsm:13"], vocoder_channels=4
    )
    assert replace(settings) == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--low-pass 9000", "audio sampled at 16000 Hz ends at 8000 Hz"),
        ("--low-pass nan", "--low-pass must be between"),
        ("--low-pass 500,500", "has the value 500 twice"),
        ("--band-pass 300", "is not a list such as 300-3400"),
        ("--band-stop 2000-1000", "the second edge must be"),
        ("--slope 24", "need a filter"),
        ("--vocoder 2.5", "is not a list such as 4,8"),
        ("--vocoder 0", "--vocoder must be between 1 and 64"),
        ("--envelope 50", "need a number of channels"),
        ("--codec mp3", "is not one of: g711-ulaw"),
        ("--codec amr-nb:9", "the bit rates of amr-nb are 4.75"),
        ("--codec opus:16000", "6 to 256 kbit/s"),
        ("--reverb missing.wav", "there is no such audio file"),
        ("--talkers 4 --snr 0", "need --noise babble"),
        ("--noise babble", "needs at least one SNR"),
        ("--noise babble --snr 0", "--talkers is 8, but without"),
    ],
)
def test_prepare_invalid_degradation_names_cause_and_writes_nothing(words, out, options, message):
    result = run_prepare(words, "--out", out, *options.split())
    assert (result.exit_code, out.exists()) == (1, False)
    assert message in result.output
