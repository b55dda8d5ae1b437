"""The commands that create and inspect stimulus sets on a simulated vocal tract, and train its models."""

import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from babblelab.app.cli.options import (
    PATH,
    jobs_option,
    lexicon_option,
    out_option,
    seed_option,
    sets_argument,
    speaker_option,
)
from babblelab.learner.inversion.settings import TRACTS
from babblelab.learner.inversion.settings import Settings as InversionSettings
from babblelab.learner.settings import CHOICES, OBJECTIVES, Settings

resumable_out_option = click.option(
    "--out", required=True, type=PATH, help="A new directory, or that of a run to resume."
)

model_output_option = click.option("--out", required=True, type=PATH, help="A new file for the model.")


def _build_choice_option(name: str, help_text: str) -> Any:
    """Return the option for an enumerated field of `Settings`."""
    return click.option(
        f"--{name.replace('_', '-')}",
        type=click.Choice(CHOICES[name]),
        default=getattr(Settings, name),
        help=help_text,
    )


def _check_language(_context: click.Context, _parameter: click.Parameter, name: str | None) -> None:
    if name:
        from babblelab.stimuli.languages import require_english

        require_english(name, "the text")


def _add_word_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments and options that `learn` and `speak` share."""
    for decorator in (
        jobs_option,
        lexicon_option,
        click.option(
            "--language",
            metavar="TAG",
            expose_value=False,
            callback=_check_language,
            help="Only English (en).",
        ),
        click.option("--tokens", default=1, type=click.IntRange(1), help="Tokens per word."),
        click.option(
            "--words-file", type=PATH, help="One word or sentence per line. A word may have phones."
        ),
        resumable_out_option,
        click.argument("words", metavar="WORD...", nargs=-1),
    ):
        command = decorator(command)
    return command


def _echo_count(directory: Path, count: int, singular: str = "token", plural: str = "tokens") -> None:
    click.echo(f"{directory} contains {count} {singular if count == 1 else plural}.")


@click.command(context_settings={"show_default": True})
@_add_word_options
@seed_option
@click.option(
    "--trials", type=int, help="Trials per token.  [default: 450 per phone of a word; 320 per phrase]"
)
@speaker_option
@click.option("--rate", default=Settings.rate, help="The speaking rate, from 0.5 to 1.5.")
@click.option(
    "--pitch-hz", type=float, help="The pitch around which the voice moves.  [default: the speaker's]"
)
@_build_choice_option("voice_quality", "The phonation of vowels and sonorants.")
@click.option(
    "--variation", default=Settings.variation, help="Token-to-token variability, from 0 to 2. 1 is natural."
)
@click.option("--prosody", default=Settings.prosody, help="The prosody model of connected speech.")
@_build_choice_option("engine", "The synthesiser used during the search.")
@click.option("--condition", help="The set's name in reports.  [default: the directory's name]")
@click.option("--start", help="repertoire, neutral or a file.  [default: repertoire for the default method]")
@click.option("--pictures/--no-pictures", default=True, help="Write three figures per token.")
@_build_choice_option("feedback", "The auditory feedback.")
@click.option("--templates", type=PATH, help="A set with a recording of each word, which sets its timing.")
@_build_choice_option("goal", "The recogniser's target.  [default: percept if there are templates]")
@_build_choice_option("loss", "The recogniser's loss.  [default: surprisal where it applies]")
@_build_choice_option("features", "The paper whose configuration mfcc and logmel use.")
@_build_choice_option("pitch", "The default falling contour, or one fitted to the template.")
@_build_choice_option("motor", "The motor model: how consonants and vowels are coarticulated.")
@click.option("--objectives", help=f"Comma-separated: any of {', '.join(OBJECTIVES)}; or none.")
@click.option(
    "--open-cm2", type=float, help="The smallest area that counts as open.  [default: the speaker's]"
)
@click.option(
    "--articulatory-weight",
    default=Settings.articulatory_weight,
    help="The weight of the penalties precise, single and coarticulation.",
)
@click.option("--passes", type=int, help="2 learns the consonants again.  [default: 2 with coarticulation]")
@_build_choice_option("optimiser", "The search algorithm.")
@click.option("--recogniser", type=PATH, help="A model from `babblelab train recogniser`.")
@click.option("--tract-model", type=PATH, help="A model from `babblelab train tract`.")
def learn(out: Path, **options: Any) -> None:
    """Learn words or sentences by trial and error on a simulated vocal tract.

    Put a sentence in quotes. Its punctuation sets the pauses and the intonation, and *asterisks* mark focus.
    """
    settings = Settings(**{field.name: options.pop(field.name) for field in fields(Settings)})
    from babblelab.learner import learning

    _echo_count(out, len(learning.learn(out=out, settings=settings, **options)))


@click.command(context_settings={"show_default": True})
@_add_word_options
@click.option("--from", "source", required=True, type=PATH, help="A set created by `learn`.")
@click.option("--rate", type=float, help="The speaking rate, from 0.5 to 1.5.  [default: the set's]")
@click.option("--pitch-hz", type=float, help="The pitch around which the voice moves.  [default: the set's]")
@click.option(
    "--voice-quality",
    type=click.Choice(CHOICES["voice_quality"]),
    help="The phonation of vowels and sonorants.  [default: the set's]",
)
def speak(out: Path, **options: Any) -> None:
    """Synthesise new words or sentences from the phones of a learned set, without a search."""
    from babblelab.learner import speaking

    _echo_count(out, len(speaking.speak(out=out, **options)))


@click.command()
@click.argument("gesture", metavar="A.gesture.json", type=PATH)
@click.argument("second_gesture", metavar="[B.gesture.json]", type=PATH, required=False)
@resumable_out_option
@click.option("--steps", type=int, help="The number of steps from A to B, including both.  [default: 7]")
@click.option("--vot", metavar="MS,MS,...", help="Voice onset times. A negative one is prevoicing.")
@click.option("--duration", metavar="MS,MS,...", help="Durations of --phone, or else of the whole audio.")
@click.option("--pitch", metavar="HZ,HZ,...", help="Median fundamental frequencies.")
@click.option("--phone", help="The phone to vary: its ARPAbet symbol, or its number from 1.")
@click.option("--labels", metavar="A,B", help="The texts of the two ends; for --vot, the voiced one first.")
@jobs_option
def continuum(out: Path, **options: Any) -> None:
    """Interpolate two gestures, or vary one gesture's VOT, duration or pitch."""
    from babblelab.learner.continua import continuum as continua

    _echo_count(out, len(continua.continuum(out=out, **options)), "step", "steps")


@click.command()
@click.argument("gesture", type=PATH)
@click.option("--out", required=True, type=PATH, help="A new audio file.")
@click.option(
    "--speaker", help="The speaker of a score or tract sequence.  [default: the file beside it, or adult]"
)
def render(gesture: Path, out: Path, speaker: str | None) -> None:
    """Synthesise a gesture file, or a VocalTractLab .ges score or tract sequence."""
    from babblelab.learner import rendering

    rendering.render(gesture, out, speaker=speaker)


@click.command(context_settings={"show_default": True})
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
@click.option("--from", "corpus", required=True, type=PATH, help="Transcribed speech: a set, or LibriSpeech.")
@out_option
@click.option("--tokens", default=20, type=click.IntRange(1), help="The maximum number of tokens per word.")
@seed_option
def excerpt(words: tuple[str, ...], **options: Any) -> None:
    """Extract natural tokens of words from continuous speech."""
    from babblelab.learner import excerpts
    from babblelab.stimuli.text import normalise_text

    texts = [stimulus.text for stimulus in excerpts.excerpt(words, **options)]
    click.echo(", ".join(f"{word}: {texts.count(normalise_text(word))}" for word in words))


@click.command(context_settings={"show_default": True})
@sets_argument
@click.option("--out", required=True, type=PATH, help="A new or empty directory for the figures.")
@click.option(
    "--animate", metavar="TOKEN", multiple=True, help="Animate a token (bad_2) or word. Repeatable."
)
@click.option(
    "--format",
    "figure_format",
    default="png",
    type=click.Choice(["png", "svg", "pdf"]),
    help="The figure format.",
)
def draw(out: Path, **options: Any) -> None:
    """Plot learned sets: learning curves, vowel space, tract shapes and animations."""
    from babblelab.learner.pictures import drawing

    _echo_count(out, len(drawing.draw(out=out, **options)), "file", "files")


@click.command()
@click.argument("source", metavar="SET", type=PATH)
@out_option
def export(source: Path, out: Path) -> None:
    """Write a learned set as VocalTractLab tract sequences and Praat TextGrids."""
    from babblelab.learner.exports import exporting

    _echo_count(out, len(exporting.export(source, out)))


@click.command(context_settings={"show_default": True})
@click.argument("sources", metavar="SET|AUDIO...", nargs=-1, required=True, type=PATH)
@resumable_out_option
@click.option(
    "--tract", default=InversionSettings.tract, type=click.Choice(list(TRACTS)), help="The tract model."
)
@click.option("--steps", type=int, help="Adam steps per chunk.  [default: set by the tract model]")
@click.option("--length-cm", type=float, help="The length of the speaker's tract.  [default: estimated]")
@click.option("--rate-hz", default=InversionSettings.rate_hz, help="The simulator's sample rate.")
@click.option("--window-ms", type=float, help="The duration of a static tube shape.  [default: two hops]")
@click.option("--hop-ms", type=float, help="The interval between shapes.  [default: set by the tract model]")
@click.option(
    "--condition", help="The set's name in reports.  [default: the original's, plus the tract model]"
)
@click.option("--animation/--no-animation", default=True, help="Write a video with audio for each recording.")
@click.option(
    "--device", default="cpu", help="cpu, cuda or cuda:N. A GPU is only slightly faster than one core."
)
@seed_option
@jobs_option
def invert(sources: tuple[Path, ...], out: Path, jobs: int | None, device: str, **settings: Any) -> None:
    """Estimate vocal tract movements from recordings, and resynthesise them."""
    from babblelab.learner.inversion import inverting

    resyntheses = inverting.invert(sources, out, InversionSettings(**settings), jobs=jobs, device=device)
    _echo_count(out, len(resyntheses), "resynthesis", "resyntheses")


@click.command()
@click.argument("file", metavar="FILE.toml", type=PATH)
@resumable_out_option
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler.  [default: local workers]")
@click.option("--jobs", type=click.IntRange(1), help="The number of local workers.  [default: one per core]")
@click.option("--dry-run", is_flag=True, help="Validate everything, print the estimated cost, and stop.")
@click.option("--scale", default=1.0, help="Multiply every condition's trials by this factor, such as 0.05.")
@click.option("--seeds", type=click.IntRange(1), help="Override the file's number of seeds.")
@click.option("--only", metavar="NAME", multiple=True, help="Run only this condition. Repeatable.")
@click.option("--words", metavar="A,B,...", default="", help="Run only these of the file's words.")
@click.option("--engine", type=click.Choice(CHOICES["engine"]), help="Override every condition's engine.")
@click.option(
    "--report/--no-report", default=True, help="Recognise the sets with Whisper, and write a report."
)
def campaign(**options: Any) -> None:
    """Learn words x conditions x seeds on many workers, then recognise and report."""
    from babblelab.app.campaigns import run

    match run.campaign(**options):
        case Path() as report_page:
            click.echo(f"Report: {report_page.resolve().as_uri()}")
        case run.CampaignCost() as cost:
            click.echo(cost)


@click.group(context_settings={"show_default": True})
def train() -> None:
    """Train models. The defaults are those of the shipped models."""


@train.command()
@click.argument("corpora", metavar="SET_OR_LIBRISPEECH...", nargs=-1, required=True, type=PATH)
@model_output_option
@click.option(
    "--encoder", type=click.Choice(["xu", "van-niekerk"]), help="Train this paper's syllable encoder instead."
)
@click.option("--members", type=click.IntRange(1, 16), help="Networks in the ensemble.  [default: 6]")
@click.option(
    "--width", type=click.IntRange(8, 2048), help="Units per layer.  [default: 192; 256 for an encoder]"
)
@click.option("--steps", default=3000, type=click.IntRange(20), help="Training steps per network.")
@click.option("--clips", default=384, type=click.IntRange(2), help="Clips per batch.")
@seed_option
@jobs_option
def recogniser(corpora: tuple[Path, ...], out: Path, encoder: str | None, **options: Any) -> None:
    """Train the learner's phone recogniser on transcribed speech."""
    if encoder and options["members"] is not None:
        raise click.UsageError("--members cannot be combined with --encoder, which trains a single network.")
    from babblelab.learner.training.recipes import train_encoder, train_recogniser

    options = {name: value for name, value in options.items() if value is not None}
    if encoder:
        report = train_encoder(corpora, out, encoder, **options)
    else:
        report = train_recogniser(corpora, out, **options)
    click.echo(json.dumps(report, indent=2))


@train.command()
@model_output_option
@speaker_option
@click.option("--start", type=PATH, help="A similar speaker's model to fine-tune.  [default: random weights]")
@click.option(
    "--shapes", default=216_000, type=click.IntRange(100, 10**7), help="Shapes to sample from VocalTractLab."
)
@click.option("--steps", default=24_000, type=click.IntRange(20), help="Training steps.")
@seed_option
@jobs_option
def tract(out: Path, **options: Any) -> None:
    """Train the fast engine's model of VocalTractLab's geometry."""
    from babblelab.learner.training.recipes import train_tract

    click.echo(json.dumps(train_tract(out, **options), indent=2))


@train.command()
@model_output_option
@speaker_option
@click.option("--start", type=PATH, help="The initial repertoire.  [default: derived from phonetic features]")
@click.option("--rounds", default=2, type=click.IntRange(0), help="Rounds of babbling syllables.")
@click.option("--syllables", default=1150, type=click.IntRange(1), help="Syllables per round.")
@click.option(
    "--phrases", type=click.IntRange(0), help="Phrases, for connected speech.  [default: one per syllable]"
)
@seed_option
def repertoire(out: Path, **options: Any) -> None:
    """Learn each phone's initial parameters by babbling."""
    from babblelab.learner.training.babbling import train_repertoire

    click.echo(json.dumps(train_repertoire(out, **options).learning, indent=2))


@train.command()
@click.argument("videos", type=PATH)
@click.option("--out", required=True, type=PATH, help="A new file for the model (.safetensors).")
@click.option(
    "--steps", default=4000, type=click.IntRange(20), help="Training steps for each of the two speakers."
)
@seed_option
def mri(videos: Path, out: Path, **options: Any) -> None:
    """Train the mri tract's GAN on a directory of real-time MRI videos."""
    from babblelab.learner.inversion.mri.training import train_mri

    click.echo(json.dumps(train_mri(videos, out, **options), indent=2))
