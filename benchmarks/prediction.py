"""Fit and validate the default calibration of `predict`: `python -m benchmarks.prediction [PART...]`.

The recognisers' results are cached, so only the first run of a part is slow. G.711 and AMR-NB need SoX.
"""

import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import pandas as pd

from babblelab import predict, read_audio, read_table, recognise, score, summarise_predictions, write_audio
from babblelab.evaluation.listening.recognise import list_trials
from babblelab.evaluation.listening.recogniser import create_recogniser
from babblelab.evaluation.prediction.calibration import DEFAULT_CALIBRATION_PATH, write_calibration
from babblelab.evaluation.prediction.evidence import collect_evidence
from babblelab.evaluation.prediction.fitting import fit_calibration, label_observations
from babblelab.evaluation.prediction.observations import read_manifest_counts
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.preparation.speech_codecs import apply_codec
from babblelab.stimuli.sets import write_manifest
from benchmarks.recognise import measure_job

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
MODEL = "small"
PARTS = ("calibration", "transfer", "confusions", "cost")
# The sizes of the seeded samples, unless --full is given. English through AMR-NB is always complete.
SAMPLE_SIZES = {"en": 64, "de": 40, "es": 40, "fr": 40, "hillenbrand": 72, "confusions_in_noise": 48}
COST_CLIP_COUNT = 16
SOX_FORMATS = {"pcmu": ("ul", []), "nb_amr_5900": ("amr-nb", ["-C", "2"])}
CALIBRATION_LIMITS = (
    "The data are Lechler and Wojcicki's (2024) Diagnostic Rhyme Test: natural words in quiet, through "
    "telephone codecs. It has not been validated on synthetic speech, sentences or speech in noise."
)


def sample_manifest(directory: Path, size: int | None) -> pd.DataFrame:
    """Return the first `size` rows of a fixed permutation of the manifest."""
    manifest = read_table(directory / "manifest.csv", ["file"])
    return manifest.iloc[np.random.default_rng(0).permutation(len(manifest))[:size]]


def encode_file(source: Path, destination: Path, codec: str) -> None:
    """Write the recording as it is after the codec of the manifest's column `right_<codec>`."""
    if codec == "wb":
        source.copy(destination)
    elif codec == "wb_amr_12650":
        write_audio(destination, apply_codec(read_audio(source), "amr-wb", 12.65))
    else:
        file_type, options = SOX_FORMATS[codec]
        coded_format = ["-t", file_type, "-r", "8000", "-c", "1"]
        coded = subprocess.check_output(["sox", "-D", "-V1", source, *coded_format, *options, "-"])
        command = ["sox", "-D", "-V1", *coded_format, "-", "-b", "16", destination, "rate", "16000"]
        subprocess.run(command, input=coded, check=True)


def build_rhyme_set(root: Path, language: str, codec: str, size: int | None) -> Path:
    """Write a set of one language and codec, with people's results in `correct` and `total`."""
    source, directory = DATA_DIRECTORY / "drt" / language, Path(tempfile.mkdtemp(dir=root))
    manifest = sample_manifest(source, size)
    for file in manifest["file"]:
        encode_file(source / file, directory / file, codec)
    rows = manifest[["file", "text", "choices", "talker"]].assign(
        language=language, condition=codec, correct=manifest[f"right_{codec}"], total=manifest[f"n_{codec}"]
    )
    write_manifest(directory, rows.to_dict("records"))
    return directory


def build_linked_set(root: Path, source: Path, rows: pd.DataFrame) -> Path:
    """Write a set whose manifest refers to files in `source`."""
    directory = Path(tempfile.mkdtemp(dir=root))
    rows = rows.assign(file=[str(source.resolve() / file) for file in rows["file"]])
    write_manifest(directory, rows.to_dict("records"))
    return directory


def build_vowel_set(root: Path, size: int | None) -> Path:
    """Write a set of Hillenbrand's vowels, with people's results in `correct` and `total`."""
    source = DATA_DIRECTORY / "hillenbrand"
    rows = sample_manifest(source, size)[["file", "text"]]
    votes = (
        pd.read_csv(source / "listener_votes.csv", index_col="file").drop(columns="text").loc[rows["file"]]
    )
    rows = rows.assign(
        choices="|".join(votes),
        correct=[votes.at[file, text] for file, text in rows.itertuples(index=False)],
        total=votes.sum(axis=1).to_numpy(),
    )
    return build_linked_set(root, source, rows)


def print_agreement(label: str, predictions: pd.DataFrame) -> None:
    """Print both means, and Pearson's r by item with a 95% bootstrap interval over the items."""
    predicted = predictions["p_correct"].to_numpy()
    observed = (predictions["correct"].astype(float) / predictions["total"].astype(float)).to_numpy()
    samples = np.random.default_rng(0).integers(len(observed), size=(1000, len(observed)))
    correlations = [
        np.corrcoef(predicted[rows], observed[rows])[0, 1] for rows in samples if np.ptp(observed[rows])
    ]
    low, high = np.percentile(correlations, [2.5, 97.5])
    (rate,) = summarise_predictions(predictions.assign(condition="")).itertuples()
    print(
        f"{label:28} n {len(observed):4}  people {observed.mean():.1%}  predicted {rate.p_correct:.2%} "
        f"({rate.low:.1%} to {rate.high:.1%})  r {np.corrcoef(predicted, observed)[0, 1]:.2f} "
        f"({low:.2f} to {high:.2f})"
    )


def print_choice_accuracy(directory: Path) -> None:
    """Print the accuracy of the recogniser's own choices."""
    responses = recognise(directory, model=MODEL, task="choice")
    language = get_language(responses["language"].iloc[0] if "language" in responses else None)
    is_correct = responses["target"].map(language.normalise_text) == responses["response"]
    print(f"{'':28} Whisper's choice: {is_correct.sum()} of {len(is_correct)}, {is_correct.mean():.1%}")


def run_calibration(root: Path, sizes: dict[str, int], should_write: bool) -> None:
    """Fit to the four English conditions, and print the cross-validated agreement."""
    codecs = ("wb", "wb_amr_12650", "pcmu", "nb_amr_5900")
    sets = [
        build_rhyme_set(root, "en", codec, None if "nb" in codec else sizes.get("en")) for codec in codecs
    ]
    trials, recogniser = list_trials(sets, "choice"), create_recogniser(MODEL)
    observed = label_observations(trials, read_manifest_counts(trials, "correct", "total"))
    evidence = collect_evidence(trials, [recogniser])
    calibration, held_out = fit_calibration(evidence, observed, {recogniser.name: MODEL}, {})
    predictions = observed.assign(
        p_correct=held_out,
        target=[trial.target for trial in trials],
        file=[trial.stimulus.file for trial in trials],
        **calibration.model_dump(include={"item_dispersion", "condition_sd"}),
    )
    narrowband = predictions[predictions["condition"] == "nb_amr_5900"]
    print_agreement("en nb_amr_5900, all", narrowband)
    pairs = np.random.default_rng(1).permutation(sorted(set(narrowband["word_group"])))
    is_development = narrowband["word_group"].isin(pairs[: len(pairs) * 2 // 3])
    print_agreement("  pairs not used in design", narrowband[~is_development])
    shared_files = predictions.loc[predictions["condition"] == "wb", "file"]
    for codec in codecs:
        print_agreement(
            f"en {codec}",
            predictions[(predictions["condition"] == codec) & predictions["file"].isin(shared_files)],
        )
    print_choice_accuracy(sets[0])
    print(calibration.validation)
    if should_write:
        validation = f"{calibration.validation} {CALIBRATION_LIMITS}"
        write_calibration(DEFAULT_CALIBRATION_PATH, calibration.model_copy(update={"validation": validation}))


def run_transfer(root: Path, sizes: dict[str, int]) -> None:
    """Apply the default calibration to other languages and to vowels."""
    sets = {
        f"{language} {codec}": build_rhyme_set(root, language, codec, sizes.get(language))
        for language in ("de", "es", "fr")
        for codec in ("wb", "pcmu")
    }
    for label, directory in (sets | {"hillenbrand": build_vowel_set(root, sizes.get("hillenbrand"))}).items():
        print_agreement(label, predict(directory))
        print_choice_accuracy(directory)


def run_confusions(root: Path, sizes: dict[str, int]) -> None:
    """Print how often each model's dictation is the target, and how often the listeners' commonest error."""
    source = DATA_DIRECTORY / "confusions_in_noise"
    manifest = sample_manifest(source, sizes.get(source.name))
    counts = manifest[["right", "n_confusion", "n"]].astype(int).sum()
    rates = counts / counts["n"]
    print(f"people: correct {rates['right']:.1%}, error {rates['n_confusion']:.1%}")
    directory = build_linked_set(root, source, manifest[["file", "text", "confusion"]])
    for model in ("tiny", "base", "small", "wav2vec2"):
        responses = recognise(directory, model=model)
        correct_count, error_count = (
            score(responses[["response"]].assign(target=responses[name], language="en"))["word_correct"].sum()
            for name in ("target", "confusion")
        )
        print(f"{model}: correct {correct_count}, error {error_count}, of {len(responses)}")


def run_job(directory: Path, command: str) -> list[str]:
    """Run `predict` or `recognise --task choice` without the cache."""
    function = predict if command == "predict" else recognise
    return function(directory, task="choice", cache=False)["stimulus"].tolist()


def run_cost(root: Path) -> None:
    """Print the CPU time and peak memory of each command, in a new process."""
    directory = build_rhyme_set(root, "en", "wb", COST_CLIP_COUNT)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for command in ("recognise", "predict"):
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            _, cpu_s, memory_gb = executor.submit(measure_job, partial(run_job, directory, command)).result()
        print(f"{command}: {cpu_s:.1f} s, {memory_gb:.2f} GB for {COST_CLIP_COUNT} clips")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--full", is_flag=True, help="Use every recording in place of the samples.")
@click.option("--write", "should_write", is_flag=True, help="Replace the default calibration.")
def main(parts: tuple[str, ...], full: bool, should_write: bool) -> None:
    sizes = {} if full else SAMPLE_SIZES
    with tempfile.TemporaryDirectory() as temporary_path:
        root = Path(temporary_path)
        jobs = {
            "calibration": partial(run_calibration, root, sizes, should_write),
            "transfer": partial(run_transfer, root, sizes),
            "confusions": partial(run_confusions, root, sizes),
            "cost": partial(run_cost, root),
        }
        for part in parts or PARTS:
            jobs[part]()


if __name__ == "__main__":
    main()
