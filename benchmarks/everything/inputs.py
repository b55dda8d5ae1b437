"""The inputs of the benchmarked commands, each created on first use. No code was tuned to them."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

import babblelab.app
from babblelab.app.home import Home
from babblelab.app.store.backup import back_up
from babblelab.stimuli.audio import Audio, read_audio, write_audio
from babblelab.stimuli.sets import read_set, write_manifest
from babblelab.stimuli.tables import write_table
from benchmarks.everything.service import populate_data_directory
from benchmarks.scoring_speed import simulate_responses

WORDS = ["ball", "bear", "bit", "boat"]
MONOSYLLABLES = (Path(__file__).parents[1] / "words" / "monosyllables.txt").read_text().split()[:13]
SPEECH_DIRECTORY = Path(babblelab.app.__file__).parent / "sounds" / "words"


def ensure_input(path: Path) -> Path:
    """Create the input `path` unless it exists. Its directory's name, "small" or "large", sets its size."""
    if not path.exists():
        INPUT_WRITERS[path.name](path, path.parent.name == "large")
    return path


def write_learned_set(path: Path, is_large: bool) -> None:
    """Learn the small set, or write the large one as ten copies of each of its tokens."""
    if not is_large:
        from babblelab.learner.learning import learn
        from babblelab.learner.settings import Settings

        learn(WORDS, path, Settings(trials=16, pictures=False), jobs=1)
        return
    shutil.copytree(ensure_input(path.parents[1] / "small" / path.name), path)
    rows = [stimulus.to_row() for stimulus in read_set(path)]
    for token in range(2, 11):
        for file in path.glob("*_1.*"):
            shutil.copy(file, path / file.name.replace("_1.", f"_{token}."))
        rows += [{key: cell.replace("_1.", f"_{token}.") for key, cell in row.items()} for row in rows[:4]]
    write_manifest(path, rows)


def write_gesture_file(path: Path, is_large: bool) -> None:
    record = json.loads(
        (ensure_input(path.parents[1] / "small" / "learned") / "ball_1.gesture.json").read_text()
    )
    path.write_text(json.dumps(record | {"duration_s": 6 if is_large else 0.6}))


def write_speech_set(path: Path, is_large: bool) -> None:
    """Write words from a text-to-speech voice, each with independent low-level noise."""
    rng, words = np.random.default_rng(0), read_set(SPEECH_DIRECTORY).stimuli
    for index, word in enumerate(words * 2 if is_large else words[:1]):
        audio = read_audio(word.path)
        noise = rng.normal(0, 1e-3, len(audio.samples)).astype(np.float32)
        write_audio(path / f"{word.text}_{index}.wav", Audio(audio.samples + noise, audio.rate_hz))


def write_continuous_speech(path: Path, is_large: bool) -> None:
    samples = np.concatenate([read_audio(word.path, 16_000).samples for word in read_set(SPEECH_DIRECTORY)])
    write_audio(path, Audio(np.resize(samples, 400_000 if is_large else 9600), 16_000))


def write_noise_set(path: Path, is_large: bool) -> None:
    path.mkdir()
    rng = np.random.default_rng(0)
    for index in range(2040 if is_large else 1):
        samples = np.hanning(length := rng.integers(22_000, 36_000)) * rng.normal(0, 0.1, length)
        audio = Audio(samples.astype(np.float32), 44_100)
        write_audio(path / f"{MONOSYLLABLES[index % 13]}_{index}.wav", audio, atomic=False)


def write_mri_scans(path: Path, is_large: bool) -> None:
    from babblelab.learner.inversion.mri.tract import SUBJECTS
    from tests.learner.inversion.mri.scans import write_scan

    path.mkdir()
    for subject in SUBJECTS:
        write_scan(path / f"{subject}.mp4")


def write_campaign_file(path: Path, is_large: bool) -> None:
    settings = f"words = {MONOSYLLABLES}\nseeds = 200" if is_large else 'words = ["ball"]\nseeds = 1'
    path.write_text(
        f'name = "Ages"\n{settings}\n[conditions.adult]\n[conditions.child]\nspeaker = "child-3y"\n'
    )


def write_study_file(path: Path, is_large: bool) -> None:
    path.write_text(
        f'name = "new"\nstimuli = ["{ensure_input(path.with_name("noises")).name}"]\ntasks = ["dictation"]'
    )


def write_backup(path: Path, is_large: bool) -> None:
    with Home(ensure_input(path.with_name("home"))) as home:
        back_up(home, path)


INPUT_WRITERS: dict[str, Callable[[Path, bool], object]] = {
    "words.txt": lambda path, is_large: path.write_text("\n".join(WORDS if is_large else WORDS[:1])),
    "one.toml": lambda path, _: path.write_text(
        'name = "One"\nwords = ["ball"]\nseeds = 1\n[conditions.adult]\ntrials = 16\npictures = false'
    ),
    "responses.csv": lambda path, is_large: write_table(
        path, simulate_responses(122_400 if is_large else 100, 17, 2000)
    ),
    "corpus": lambda path, _: shutil.copytree(SPEECH_DIRECTORY, path),
    "home": lambda path, is_large: populate_data_directory(path, 600 if is_large else 2),
    "learned": write_learned_set,
    "gesture.json": write_gesture_file,
    "speech": write_speech_set,
    "speech.wav": write_continuous_speech,
    "noises": write_noise_set,
    "scans": write_mri_scans,
    "ages.toml": write_campaign_file,
    "study.toml": write_study_file,
    "backup.tar": write_backup,
}
