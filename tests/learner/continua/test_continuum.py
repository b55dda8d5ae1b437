"""Continua between two gestures and along VOT, duration and pitch, on VocalTractLab."""

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from babblelab.learner.continua.constrictions import compute_min_areas_cm2
from babblelab.learner.continua.continuum import continuum
from babblelab.learner.continua.editing import sample_tier, split_tier
from babblelab.learner.continua.interpolation import Interpolation
from babblelab.learner.continua.measurements import compute_median_pitch_hz, compute_phone_interval_s
from babblelab.learner.continua.scaling import set_phone_duration, set_pitch, set_total_duration
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.exports.exporting import export
from babblelab.learner.gesture_file import GestureRecord, build_tier_records, read_gesture
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.repertoire import find_repertoire, read_repertoire
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.pictures.spans import phone_spans
from babblelab.learner.rendering import render
from babblelab.learner.search.objectives import MAX_CLOSURE_CM2
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError

WORDS = {
    "buh": "B AH1", "duh": "D AH1", "puh": "P AH1", "bud": "B AH1 D", "chew": "CH UW1", "shoe": "SH UW1",
    "buddy": "B AH1 D IY0", "beach": "B IY1 CH",
}  # fmt: skip


@pytest.fixture(scope="module")
def engine():
    return VtlEngine(load_adult_speaker())


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """The gesture file of each of `WORDS`, from the repertoire and without audio."""
    directory, speaker = tmp_path_factory.mktemp("gestures"), load_adult_speaker()
    repertoire = read_repertoire(find_repertoire("repertoire", speaker))
    for text, phones in WORDS.items():
        plan = MotorPlan(build_segments(text, tuple(phones.split())), speaker)
        gestures, _ = plan.build_gestures(repertoire.build_search_space(plan).start[None])
        tiers, duration_s = build_tier_records(gestures), gestures.duration_s[0]
        record = GestureRecord(text=text, phones=phones, speaker="adult", duration_s=duration_s, tiers=tiers)
        (directory / f"{text}.gesture.json").write_text(record.model_dump_json())
    return {text: directory / f"{text}.gesture.json" for text in WORDS}


def measure_envelope_vot_ms(path):
    """Measure a positive VOT without the gesture: from the first sound to a rise of the first formant."""
    audio = read_audio(path)
    samples = np.abs(audio.samples) / np.abs(audio.samples).max()
    band = np.abs(sosfiltfilt(butter(2, [250, 1200], "band", fs=audio.rate_hz, output="sos"), audio.samples))
    return 1000 * (np.argmax(band > 0.15 * band.max()) - np.argmax(samples > 0.02)) / audio.rate_hz


@pytest.mark.slow
def test_continuum_vot_matches_request_and_resumes(paths, tmp_path):
    options = {"out": tmp_path / "set", "vot": "-30,0,40", "jobs": 1}
    steps = list(continuum(paths["buh"], **options))
    assert [float(step.extra["vot_ms"]) for step in steps] == pytest.approx([-30, 0, 40], abs=3)
    assert [measure_envelope_vot_ms(step.path) for step in steps[1:]] == pytest.approx([0, 40], abs=3)
    assert [(step.text, step.extra["step"]) for step in steps] == [("buh", "1"), ("buh", "2"), ("puh", "3")]
    assert {step.extra["choices"] for step in steps} == {"buh|puh"}
    assert len({step.extra["duration_ms"] for step in steps}) == 1
    rendered = render(tmp_path / "set" / steps[2].extra["gesture"])
    assert rendered.samples == pytest.approx(read_audio(steps[2].path).samples, abs=1e-4)
    assert len(export(tmp_path / "set", tmp_path / "exported")) == 3

    expected_bytes = steps[1].path.read_bytes()
    steps[1].path.unlink()
    continuum(paths["buh"], **options)
    assert steps[1].path.read_bytes() == expected_bytes
    with pytest.raises(InputError, match="other settings"):
        continuum(paths["buh"], **options | {"vot": "0,20"})


@pytest.mark.slow
def test_continuum_short_vot_before_high_vowel_is_not_prevoicing(paths, tmp_path):
    (step,) = continuum(paths["beach"], out=tmp_path / "set", vot=[15])
    assert (float(step.extra["vot_ms"]), step.extra["choices"]) == (pytest.approx(15, abs=3), "beach|peach")


@pytest.mark.slow
@pytest.mark.parametrize("texts", [("buh", "duh"), ("buh", "puh")])
def test_interpolation_between_stops_keeps_closure(paths, engine, texts):
    first, second = (read_gesture(paths[text]) for text in texts)
    interpolation = Interpolation(first, second)
    assert (interpolation.build_step(0, engine), interpolation.build_step(1, engine)) == (first, second)
    for weight in (0.3, 0.5, 0.7):
        step = interpolation.build_step(weight, engine)
        assert compute_min_areas_cm2(step, engine, [0.04, 0.08]).max() <= MAX_CLOSURE_CM2


def test_interpolation_different_target_counts_has_phones_of_nearer_endpoint(paths, engine):
    interpolation = Interpolation(read_gesture(paths["chew"]), read_gesture(paths["shoe"]))
    labels = [phone_spans(interpolation.build_step(weight, engine))[0].label for weight in (0.25, 0.75)]
    assert labels == ["CH", "SH"]


@pytest.mark.parametrize("time_s", [-0.3, 0.1, 0.4])
def test_split_tier_any_time_keeps_trajectory(paths, time_s):
    record, times_s = read_gesture(paths["bud"]), np.arange(0, 0.6, 0.01)
    split = record.model_copy(update={"tiers": {"pitch": split_tier(record.tiers["pitch"], time_s)}})
    expected_hz = sample_tier(record, "pitch", ["F0"], times_s)
    assert sample_tier(split, "pitch", ["F0"], times_s) == pytest.approx(expected_hz)


@pytest.mark.parametrize(("position", "duration_s"), [(1, 0.15), (1, 0.4), (2, 0.2)])
def test_set_phone_duration_changes_only_that_phone(paths, engine, position, duration_s):
    record = read_gesture(paths["bud"])
    step = set_phone_duration(record, position, duration_s, engine)
    start_s, end_s = compute_phone_interval_s(step, position)
    assert end_s - start_s == pytest.approx(duration_s, abs=0.002)
    assert phone_spans(step)[0] == phone_spans(record)[0]


def test_scaling_pitch_and_total_duration_match_request(paths):
    record = read_gesture(paths["bud"])
    assert compute_median_pitch_hz(set_pitch(record, 150)) == pytest.approx(150, abs=0.01)
    assert set_total_duration(record, 0.4).duration_s == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["buh"], {}, "either a second gesture"),
        (["buh", "duh"], {"vot": "0,10"}, "either a second gesture"),
        (["buh"], {"vot": "0,10", "steps": 3}, "--steps applies"),
        (["buh", "duh"], {"steps": 1}, "from 2 to 200"),
        (["buh", "bud"], {}, "same number of phones"),
        (["buh", "buh"], {}, "identical"),
        (["buh"], {"vot": "0,ten"}, "numbers separated by commas"),
        (["buh"], {"vot": "0,nan"}, "from -200 to 200"),
        (["buh"], {"vot": "0,20,10"}, "strictly increase"),
        (["buh"], {"vot": "0.01,0.02"}, "milliseconds"),
        (["buddy"], {"vot": "0,10"}, r"1 \(B\), 3 \(D\)"),
        (["buddy"], {"vot": "0,200", "phone": 1}, "leaves no voicing"),
        (["shoe"], {"vot": "0,10"}, "has no stop"),
        (["bud"], {"duration": "10", "phone": "AH"}, "nearest possible duration"),
        (["bud"], {"duration": "20"}, "must be from"),
        (["bud"], {"pitch": "50"}, "must be from"),
        (["bud"], {"pitch": "100", "labels": "bud"}, "two different texts"),
    ],
)
def test_continuum_invalid_request_raises_before_writing(paths, tmp_path, texts, options, message):
    with pytest.raises(InputError, match=message):
        continuum(*(paths[text] for text in texts), out=tmp_path / "set", **options)
    assert not (tmp_path / "set").exists()
