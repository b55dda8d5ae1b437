"""Sets, gestures, models and tract files written by release 93879f7 open whole. See 93879f7/README.md."""

import csv
import hashlib
import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from babblelab.learner.engines.geometry import load_geometry_network
from babblelab.learner.exports.exporting import export
from babblelab.learner.feedback.losses import load_perception_model
from babblelab.learner.gesture_file import read_gesture
from babblelab.learner.inversion.inverting import invert
from babblelab.learner.inversion.mri.tract import build_generators
from babblelab.learner.inversion.output.tract_file import read_tract
from babblelab.learner.inversion.settings import TRACTS
from babblelab.learner.inversion.settings import Settings as InversionSettings
from babblelab.learner.learning import learn
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.repertoire import read_repertoire
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.pictures.drawing import draw
from babblelab.learner.rendering import render
from babblelab.learner.settings import Settings
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.learner.speaking import speak
from babblelab.learner.training.provisioning import ensure_tract_model
from babblelab.learner.weights import load_model
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set

DATA_DIRECTORY = Path(__file__).parent / "93879f7"
MODEL_DIRECTORY = DATA_DIRECTORY / "models"
TOKENS = ["learned/glad_1", "learned/body_1", "xu/bad_1", "van-niekerk/bad_1"]
TRACT_KINDS = ["field", "sections", "muscles", "mri"]


def read_json(path):
    return json.loads(path.read_bytes())


def read_arrays(path):
    with np.load(path) as archive:
        return dict(archive)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != ".lock"}


def assert_same_audio(samples, expected_path):
    expected, _ = soundfile.read(expected_path)
    assert len(samples) == len(expected)
    assert np.corrcoef(samples, expected)[0, 1] > 0.99


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def assert_only_versions_differ(error, record):
    """A new package version may prevent resuming and ship another repertoire. No other key may change."""
    versions = {"babblelab", "vocaltractlab-cython"}
    assert any(f"{name} was " in str(error) for name in versions), error
    assert "was None" not in str(error)
    for key in (record["settings"] | record["models"]).keys() - versions - {"repertoire"}:
        assert f" {key} was " not in str(error)


@pytest.fixture(scope="module")
def model_arrays():
    """Seeded inputs, and the release's output for each model."""
    return read_arrays(MODEL_DIRECTORY / "expected.npz")


def test_stored_files_in_repository_match_checksums():
    lines = (DATA_DIRECTORY / "SHA256SUMS").read_text().splitlines()
    for expected, name in map(str.split, lines):
        assert hashlib.sha256((DATA_DIRECTORY / name).read_bytes()).hexdigest() == expected, name


@pytest.mark.parametrize("name", ["learned", "xu", "van-niekerk", *(f"inverted/{k}" for k in TRACT_KINDS)])
def test_manifest_from_release_keeps_every_cell(name):
    with (DATA_DIRECTORY / name / "manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        expected_rows = list(csv.DictReader(file))
    for stimulus, expected in zip(read_set(DATA_DIRECTORY / name), expected_rows, strict=True):
        assert stimulus.to_row().items() >= expected.items()


@pytest.mark.parametrize("token", TOKENS)
def test_gesture_after_round_trip_keeps_every_field(token):
    path = DATA_DIRECTORY / f"{token}.gesture.json"
    assert read_gesture(path).model_dump(mode="json", by_alias=True) == read_json(path)


@pytest.mark.slow
@pytest.mark.parametrize("token", TOKENS)
def test_gesture_when_rendered_matches_stored_audio(token):
    audio = render(DATA_DIRECTORY / f"{token}.gesture.json")
    assert_same_audio(audio.samples, DATA_DIRECTORY / f"{token}.wav")


@pytest.mark.parametrize("token", TOKENS)
def test_skill_through_motor_plan_keeps_every_value(token):
    """`Plan.point` treats an unknown value name as neutral, so only a round trip detects a renamed one."""
    record = read_gesture(DATA_DIRECTORY / f"{token}.gesture.json")
    segments = build_segments(record.text, tuple(record.phones.split()))
    plan = MotorPlan(segments, load_adult_speaker(), MotorModel(record.skill.motor))
    assert plan.build_named_parameters(plan.build_point(record.skill)) == record.skill


@pytest.mark.slow
def test_speak_from_stored_set_matches_release_targets(tmp_path):
    """The stored set supplies the parameters and targets, and the current motor model supplies the timing."""
    speak(["lad"], DATA_DIRECTORY / "learned", tmp_path / "spoken", jobs=1)
    actual, expected = (
        read_json(directory / "spoken" / "lad_1.gesture.json") for directory in (tmp_path, DATA_DIRECTORY)
    )
    assert actual["skill"] == expected["skill"]
    for name, tier in expected["tiers"].items():
        for target, expected_target in zip(actual["tiers"][name]["targets"], tier["targets"], strict=True):
            assert target["label"] == expected_target["label"]
            assert target["target"] == pytest.approx(expected_target["target"], abs=1e-4)


@pytest.mark.slow
def test_draw_from_stored_set_includes_curves_and_spread(tmp_path):
    names = {path.name for path in draw([DATA_DIRECTORY / "learned"], tmp_path / "pictures")}
    assert names >= {"learning-curves.png", "vowel-space.png", "formants.csv"}
    for word in ("glad", "body"):
        assert names >= {f"{word}.shapes.png", f"{word}.areas.png", f"{word}.spread.png"}


def test_export_from_stored_set_matches_release_output(tmp_path):
    output_directory, expected_directory = tmp_path / "exported", DATA_DIRECTORY / "exported"
    export(DATA_DIRECTORY / "learned", output_directory)
    for name in ("manifest.csv", "glad_1.TextGrid", "body_1.TextGrid"):
        assert (output_directory / name).read_text() == (expected_directory / name).read_text()
    sequences = []
    for directory in (output_directory, expected_directory):
        lines = [line for line in (directory / "glad_1.txt").read_text().splitlines() if line[:1] != "#"]
        sequences.append(np.array(" ".join(lines[1:]).split(), float))  # lines[0] names the glottis model
    np.testing.assert_allclose(*sequences, rtol=1e-4, atol=1e-3)


@pytest.mark.slow
def test_learn_with_new_word_on_stored_set_loses_nothing(tmp_path):
    directory = shutil.copytree(DATA_DIRECTORY / "learned", tmp_path / "learned")
    before = read_files(directory)
    try:
        learned = learn(["glad", "body", "bee"], directory, Settings(trials=16, pictures=False), jobs=1)
    except InputError as error:
        assert_only_versions_differ(error, json.loads(before["learning.json"]))
    else:
        assert [stimulus.text for stimulus in learned] == ["glad", "body", "bee"]
        assert (directory / "manifest.csv").read_bytes().startswith(before.pop("manifest.csv"))
    assert read_files(directory).items() >= before.items()


def test_repertoire_after_round_trip_keeps_every_field():
    path = MODEL_DIRECTORY / "repertoire.json"
    assert read_repertoire(path).model_dump(mode="json", by_alias=True) == read_json(path)


def test_repertoire_values_from_release_all_reach_search_space():
    path = MODEL_DIRECTORY / "repertoire.json"
    repertoire = read_repertoire(path)
    for entry, expected in read_json(path)["entries"].items():
        phone, _, role = entry.partition(" ")
        if entry == "voice":
            phones, position = ("B", "AA1", "D"), None
        else:
            phones, position = {
                "onset": ((phone, "AA1", "D"), 0),
                "": (("B", f"{phone}1", "D"), 1),
                "coda": (("B", "AA1", phone), 2),
            }[role]
        plan = MotorPlan(build_segments("", phones), load_adult_speaker())
        space = repertoire.build_search_space(plan)
        actual = {
            name: [space.start[index], space.spread[index]]
            for index, name in enumerate(plan.parameter_names)
            if plan.parameter_positions[index] == position
        }
        assert {name: actual.get(name) for name in expected} == expected, entry


def test_recogniser_on_seeded_input_matches_release_output(model_arrays):
    percept = load_perception_model(MODEL_DIRECTORY / "recogniser.safetensors")(
        torch.from_numpy(model_arrays["levels"])
    )
    assert_close(
        torch.cat([percept.state, percept.previous_phone, percept.next_phone], -1), model_arrays["recogniser"]
    )


@pytest.mark.parametrize("name", ["encoder-xu", "encoder-van-niekerk"])
def test_syllable_encoder_on_seeded_input_matches_release_output(model_arrays, name):
    encoder = load_perception_model(MODEL_DIRECTORY / f"{name}.safetensors")
    assert_close(encoder.compute_embeddings(model_arrays["sounds"]), model_arrays[name])


def test_tract_model_on_seeded_input_matches_release_output(model_arrays):
    network = load_geometry_network(
        ensure_tract_model(load_adult_speaker(), MODEL_DIRECTORY / "tract.safetensors", 1)
    )
    assert_close(torch.column_stack(network(torch.from_numpy(model_arrays["shapes"]))), model_arrays["tract"])


@pytest.mark.parametrize("subject", ["sub001", "sub006"])
def test_mri_model_on_seeded_input_matches_release_output(model_arrays, subject):
    model = load_model(build_generators, MODEL_DIRECTORY / "mri.safetensors", "babblelab train mri")
    assert_close(model[subject](torch.from_numpy(model_arrays["latents"])), model_arrays[f"mri-{subject}"])


@pytest.mark.parametrize("kind", TRACT_KINDS)
def test_tract_file_from_release_keeps_every_array_and_attribute(kind):
    directory = DATA_DIRECTORY / "inverted"
    tract = read_tract(directory / kind / "ah.tract.nc")
    np.testing.assert_equal(dict(tract.arrays), read_arrays(directory / f"{kind}-expected.npz"))
    assert read_json(directory / f"{kind}-expected.json") == {
        "seed": tract.seed,
        "loss": tract.loss,
        "original_sha256": tract.original_sha256,
        "rate_hz": tract.clock.rate_hz,
        "window_ms": tract.clock.window_ms,
        "hop_ms": tract.clock.hop_ms,
    }


@pytest.mark.parametrize("kind", TRACT_KINDS)
def test_tract_file_when_rendered_matches_release_audio(kind):
    directory = DATA_DIRECTORY / "inverted"
    audio = read_tract(directory / kind / "ah.tract.nc").render()
    assert_same_audio(audio.samples, directory / f"{kind}-expected.wav")


@pytest.mark.parametrize("kind", TRACT_KINDS)
def test_pose_variables_of_each_tract_keep_stored_names(kind):
    arrays = read_tract(DATA_DIRECTORY / "inverted" / kind / "ah.tract.nc").arrays
    tract_class = pkgutil.resolve_name(TRACTS[kind])
    assert tract_class.pose_axes.keys() <= arrays.keys()


@pytest.mark.slow
@pytest.mark.parametrize("kind", TRACT_KINDS)
def test_invert_repeated_on_stored_set_loses_nothing(kind, tmp_path):
    directory = shutil.copytree(DATA_DIRECTORY / "inverted" / kind, tmp_path / kind)
    before = read_files(directory)
    settings = InversionSettings(tract=kind, steps=3, length_cm=17.0, animation=False)
    try:
        invert([DATA_DIRECTORY / "recordings"], directory, settings, jobs=1)
    except InputError as error:
        assert_only_versions_differ(error, json.loads(before["inversion.json"]))
    assert read_files(directory) == before
