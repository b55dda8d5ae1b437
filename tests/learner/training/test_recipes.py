"""Short training runs of the recogniser, the syllable encoders and the tract model."""

import shutil

import pytest

from babblelab.learner.alignment import list_recordings
from babblelab.learner.feedback.losses import load_perception_model
from babblelab.learner.feedback.networks import INVENTORIES, LABELS, STATES_PER_PHONE
from babblelab.learner.training.recipes import is_held_out, train_encoder, train_recogniser, train_tract
from babblelab.learner.training.recogniser import extract_utterance_arrays, unpack_utterances
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY
from babblelab.stimuli.audio import read_audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import compute_checksum
from tests.learner.example_sets import run_command


@pytest.fixture(scope="module")
def librispeech_directory(tts_set, tmp_path_factory):
    """The words of `tts_set` in LibriSpeech's layout, for one training speaker and one held-out speaker."""
    root = tmp_path_factory.mktemp("LibriSpeech")
    for is_test_speaker in (False, True):
        speaker = next(name for name in map(str, range(100)) if is_held_out(name) == is_test_speaker)
        chapter_directory, lines = root / "dev" / speaker / "1", []
        for index, stimulus in enumerate(tts_set):
            write_audio(chapter_directory / f"{speaker}-1-{index}.flac", read_audio(stimulus.path, 16_000))
            lines.append(f"{speaker}-1-{index} {stimulus.text.upper()}\n")
        (chapter_directory / f"{speaker}-1.trans.txt").write_text("".join(lines))
    return root


@pytest.mark.usefixtures("align_extra")
def test_extract_utterance_arrays_single_word_labels_phones_in_order(tts_set):
    (utterance,) = unpack_utterances(extract_utterance_arrays(list_recordings(tts_set.folder)[1:2]))
    labels = dict.fromkeys(LABELS[state // STATES_PER_PHONE] for state in utterance.states)
    assert list(labels) == ["silence", "SH", "IH", "P"]
    assert len(utterance.log_mel) == len(utterance.states)


@pytest.mark.slow
@pytest.mark.usefixtures("align_extra")
def test_train_recogniser_set_and_librispeech_writes_model_once(tts_set, librispeech_directory, tmp_path):
    model_path, corpora = tmp_path / "recogniser.safetensors", [tts_set.folder, librispeech_directory]
    report = train_recogniser(corpora, model_path, members=1, steps=60, clips=8, jobs=1)
    results = report["held_out"][librispeech_directory.name]
    assert results["speakers"] == 1
    assert results["speech_frame_accuracy"] > 0.4
    assert len(load_perception_model(model_path).members) == 1
    assert list(tmp_path.iterdir()) == [model_path]
    with pytest.raises(InputError, match="already exists"):
        train_recogniser([tts_set.folder], model_path)


@pytest.mark.usefixtures("align_extra")
def test_train_recogniser_unreadable_recording_error_names_file(tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"bad\.wav"):
        train_recogniser(str(tmp_path), tmp_path / "recogniser.safetensors", jobs=1)


@pytest.mark.slow
@pytest.mark.parametrize(("paper", "output_count"), [("xu", 34), ("van-niekerk", 18)])
@pytest.mark.usefixtures("align_extra")
def test_train_encoder_either_paper_gives_usable_feedback(
    paper, output_count, librispeech_directory, search_runner, tmp_path
):
    model_path = tmp_path / "encoder.safetensors"
    report = train_encoder([librispeech_directory], model_path, paper, width=48, steps=150, clips=8, jobs=1)
    assert report["held_out"]["onset"] == report["held_out"]["vowel"] == 1
    assert len(INVENTORIES[paper].encode_syllable(("B", "AE1"))) == output_count
    (search,) = search_runner("bad", 32, recogniser=model_path, motor=paper)
    assert 0 < min(search.losses) < max(search.losses) < output_count
    with pytest.raises(InputError, match="cannot encode SH IH1 P"):
        search_runner("ship", 32, recogniser=model_path)


@pytest.mark.slow
def test_train_tract_short_run_approximates_geometry(tmp_path):
    report = train_tract(tmp_path / "tract.safetensors", shapes=800, steps=100)
    assert report["shapes"] == 80
    assert report["median_area_error"] < 0.3


@pytest.mark.slow
def test_train_tract_start_model_needs_few_shapes_and_steps(tmp_path):
    start_path = SHIPPED_MODEL_DIRECTORY / "tract-adult.safetensors"
    report = train_tract(
        tmp_path / "tract.safetensors", "woman", start=start_path, shapes=300, steps=40, jobs=1
    )
    assert report["median_area_error"] < 0.15
    assert report["start"] == compute_checksum(start_path)


@pytest.mark.slow
@pytest.mark.usefixtures("align_extra")
def test_train_recogniser_corpora_with_same_name_reports_each(librispeech_directory, tmp_path):
    corpora = [shutil.copytree(librispeech_directory, tmp_path / name / "speech") for name in ("us", "uk")]
    report = train_recogniser(
        corpora, tmp_path / "model.safetensors", members=1, width=8, steps=20, clips=2, jobs=1
    )
    assert list(report["held_out"]) == ["us/speech", "uk/speech"]


def test_train_recogniser_repeated_corpus_raises(tmp_path):
    with pytest.raises(InputError, match="listed twice"):
        train_recogniser([tmp_path, tmp_path / "."], tmp_path / "model.safetensors")


def test_train_command_members_with_encoder_is_rejected(tmp_path):
    result = run_command(
        "train", "recogniser", tmp_path, "--encoder", "xu", "--members", 6, "--out", tmp_path / "m"
    )
    assert (result.exit_code, "--members cannot be combined" in result.output) == (2, True)
