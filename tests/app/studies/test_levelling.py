"""The levels at which a study plays prepared sets and other recordings."""

import numpy as np
import pytest

from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import measure_active_rms, measure_peak, to_decibels
from babblelab.stimuli.preparation.prepare import prepare
from babblelab.stimuli.preparation.settings import Preparation
from babblelab.stimuli.sets import read_provenance, read_set, write_manifest
from tests.app.harness.materials import NO_SCREENING, decode_wav, get_frequency_hz, write_tone_set
from tests.app.harness.processes import with_database


@pytest.fixture
def prepare_set(tmp_path):
    """A function that prepares tones of the word "bead" as the set `name`."""
    source = write_tone_set(tmp_path / "source", ["bead"], duration_s=2)

    def prepare_tones(name, **settings):
        noise = "white" if "snrs_db" in settings else "speech"
        return prepare(source, tmp_path / name, Preparation(condition=name, noise=noise, **settings))

    return prepare_tones


def measure_tone_db(wav_bytes):
    """Return the RMS level of the tone of "bead" between 0.4 and 1.9 s, which excludes nearly all noise."""
    (samples,), rate_hz = decode_wav(wav_bytes)
    indices = np.arange(round(0.4 * rate_hz), round(1.9 * rate_hz))
    carrier = np.exp(2j * np.pi * get_frequency_hz("bead") * indices / rate_hz)
    return to_decibels(np.sqrt(2) * abs(np.mean(samples[indices] * carrier)))


def measure_study_tones_db(study):
    paths = (study.audio_directory / f"{index}.wav" for index in study.design.list_item_indices("test"))
    return np.array([measure_tone_db(path.read_bytes()) for path in paths])


@pytest.mark.slow
def test_served_mixtures_at_several_snrs_have_one_speech_level(make_study, prepare_set, visit_server):
    prepare_set("noisy", snrs_db="-15,0,quiet")
    make_study(f'stimuli = ["noisy", "source"]\n{NO_SCREENING}')
    listener = visit_server().give_consent().begin_block()
    levels_db = []
    for position in range(4):
        levels_db.append(measure_tone_db(listener.fetch_sound(position)))
        listener.answer_trial("bead")
    assert np.ptp(levels_db) < 1


def test_create_study_degraded_mixtures_have_one_speech_level(make_study, prepare_set):
    prepare_set("coded", snrs_db="-10,quiet", low_pass_hz="2000,none", codecs="g722,none")
    assert np.ptp(measure_study_tones_db(make_study('stimuli = ["coded"]'))) < 0.7


def test_create_study_sets_attenuated_differently_have_one_speech_level(make_study, prepare_set, tmp_path):
    prepare_set("hard", snrs_db="-10", level_db=-12)
    prepare_set("easy", snrs_db="20", level_db=-12)
    assert read_provenance(tmp_path / "hard")["turned_down_db"] > 6
    study = make_study('stimuli = ["hard", "easy"]')
    levels_db = measure_study_tones_db(study)
    assert np.ptp(levels_db) < 0.5
    practice_audio = read_audio(
        study.audio_directory / f"{study.design.list_item_indices('practice')[0]}.wav"
    )
    for rms in (study.design.level_rms, measure_active_rms(practice_audio)):
        assert to_decibels(rms) == pytest.approx(levels_db[1], abs=0.2)


@pytest.mark.parametrize(("mode", "expected_db"), [("auto", 12), ("keep", 12), ("equalise", 0)])
def test_create_study_sets_prepared_at_two_levels_follow_mode(make_study, prepare_set, mode, expected_db):
    prepare_set("soft", level_db=-32)
    prepare_set("loud", level_db=-20)
    soft_db, loud_db = measure_study_tones_db(make_study(f'stimuli = ["soft", "loud"]\nlevels = "{mode}"'))
    assert loud_db - soft_db == pytest.approx(expected_db, abs=0.1)


@with_database("sqlite")
@pytest.mark.parametrize(
    ("names", "mode", "expected_db"),
    [(["soft", "loud"], "auto", 0), (["soft", "loud"], "keep", 20), (["both"], "auto", 20)],
)
def test_create_study_unequalised_recordings_follow_mode(make_study, tmp_path, names, mode, expected_db):
    sources = [
        write_tone_set(tmp_path / name, ["bead"], level=level, duration_s=2)
        for name, level in (("soft", 0.05), ("loud", 0.5))
    ]
    prepare(sources, tmp_path / "both", Preparation(level_db=None))
    soft_db, loud_db = measure_study_tones_db(make_study(f'stimuli = {names}\nlevels = "{mode}"'))
    assert loud_db - soft_db == pytest.approx(expected_db, abs=0.1)


@with_database("sqlite")
@pytest.mark.slow
@pytest.mark.parametrize("provenance", [None, "{", "[]", '{"made_by": "another tool"}'])
def test_create_study_mixtures_without_provenance_keep_levels(make_study, prepare_set, tmp_path, provenance):
    prepare_set("noisy", snrs_db="-10,quiet")
    (tmp_path / "noisy/provenance.json").unlink()
    if provenance:
        (tmp_path / "noisy/provenance.json").write_text(provenance)
    assert np.ptp(measure_study_tones_db(make_study('stimuli = ["noisy"]'))) < 0.5


@with_database("sqlite")
def test_create_study_row_added_to_prepared_set_is_equalised(make_study, prepare_set, tmp_path):
    rows = [stimulus.to_row() for stimulus in prepare_set("clean")]
    read_set(tmp_path / "source")[0].path.copy(tmp_path / "clean/added.wav")
    write_manifest(tmp_path / "clean", [*rows, {"file": "added.wav", "text": "bead"}])
    assert np.ptp(measure_study_tones_db(make_study('stimuli = ["clean"]'))) < 0.1


@with_database("sqlite")
def test_create_study_very_low_snr_neither_clips_nor_exceeds_calibration_limit(make_study, prepare_set):
    prepare_set("noisy", snrs_db="-35,quiet")
    study = make_study('stimuli = ["noisy"]')
    audio = read_audio(study.audio_directory / "0.wav")
    assert measure_peak(audio) < 0.96
    assert to_decibels(measure_active_rms(audio) / study.design.level_rms) == pytest.approx(20, abs=0.1)


@with_database("sqlite")
def test_create_study_level_range_too_wide_raises(make_study, tmp_path):
    write_tone_set(tmp_path / "soft", ["bead"], level=0.0003)
    write_tone_set(tmp_path / "loud", level=0.9)
    with pytest.raises(InputError, match=r"soft.bead_1\.wav would be silent"):
        make_study('stimuli = ["soft", "loud"]\nlevels = "keep"')
