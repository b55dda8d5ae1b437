"""`babblelab stimuli`."""

from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any

import click

from babblelab.app.cli.options import (
    PATH,
    lexicon_option,
    out_option,
    seed_option,
    sets_argument,
)

PATTERN_HELP = 'The fields of the file names, such as "{speaker}_{condition}_{text}" or "{speaker}/{text}".'
PREVIEW_ROW_COUNT = 5

pattern_option = click.option("--pattern", help=f"{PATTERN_HELP} For sets with no manifest.")


@click.group(context_settings={"show_default": True})
def stimuli() -> None:
    """Check and prepare stimulus sets, or make one with a text-to-speech voice."""


@stimuli.command("manifest")
@click.argument("directory", type=PATH)
@click.option("--pattern", required=True, help=PATTERN_HELP)
def manifest_command(directory: Path, pattern: str) -> None:
    """Write a directory's manifest.csv from the fields in its file names."""
    from babblelab.stimuli.sets import MANIFEST, create_manifest

    stimulus_set = create_manifest(directory, pattern)
    for stimulus in stimulus_set.stimuli[:PREVIEW_ROW_COUNT]:
        cells = (f"{name}={cell!r}" for name, cell in stimulus.to_row().items() if cell and name != "file")
        click.echo(f"{stimulus.file}: {', '.join(cells)}")
    click.echo(f"Listed {_format_count(stimulus_set)} in {directory / MANIFEST}.")


@stimuli.command("check")
@sets_argument
@pattern_option
@lexicon_option
@click.option("--language", metavar="TAG", help="The language where the manifest has none.  [default: en]")
def check_command(
    sets: tuple[Path, ...], pattern: str | None, lexicon: Path | None, language: str | None
) -> None:
    """Find silence, clipping, truncation, duplicates and unknown words. Exits with 1 on an error."""
    from babblelab.stimuli.checking import check

    result = check(sets, lexicon, pattern=pattern, language=language)
    for finding in result.findings:
        severity = "error" if finding.is_error else "warning"
        click.echo(f"{finding.path}: {severity}: {finding.kind}: {finding.message}")
    click.echo(result.format_summary())
    if any(finding.is_error for finding in result.findings):
        raise SystemExit(1)


def _format_count(stimuli: Sized) -> str:
    return f"{len(stimuli):,} stimul{'us' if len(stimuli) == 1 else 'i'}"


def _make_list_option(option: str, name: str, metavar: str, help_text: str) -> Callable[[Any], Any]:
    return click.option(option, name, multiple=True, metavar=f"{metavar},...", help=help_text)


@stimuli.command("prepare")
@sets_argument
@out_option
@pattern_option
@click.option(
    "--textgrid",
    type=click.Choice(["split", "crop"]),
    help="Cut by each recording's TextGrid: a stimulus for each labelled interval, or one that spans them.",
)
@click.option("--tier", help="The TextGrid's tier.  [default: the only one, or 'words']")
@click.option("--label", "labels", multiple=True, help="Use only the intervals with this label. Repeatable.")
@click.option("--trim/--no-trim", default=True, help="Remove the silence at both ends.")
@click.option("--trim-margin", "trim_margin_s", default=0.05, help="Seconds of silence that trimming leaves.")
@click.option("--rate", "rate_hz", type=int, help="Sampling rate in Hz.  [default: the highest in the sets]")
@click.option("--equalise/--no-equalise", default=True, help="Give all speech the same level.")
@click.option("--level", "level_db", default=-26.0, help="That level, in dB relative to full scale.")
@click.option(
    "--reverb",
    "impulse_responses",
    multiple=True,
    metavar="FILE",
    help="Convolve with this impulse response, or none. Repeatable.",
)
@click.option(
    "--snr",
    "snrs_db",
    multiple=True,
    metavar="DB,...",
    help="Mix with noise at each of these SNRs, as in --snr -5,0,5,quiet.",
)
@click.option(
    "--noise", default="speech", help="speech (speech-shaped), white, pink, babble, or an audio file."
)
@click.option("--noise-margin", "noise_margin_s", default=0.3, help="Seconds of noise around the speech.")
@_make_list_option("--talkers", "talker_counts", "N", "Talkers in the babble.  [default: 8]")
@click.option("--babble-set", type=PATH, help="Make babble from these recordings.  [default: the sets' own]")
@_make_list_option("--low-pass", "low_pass_hz", "HZ", "Low-pass filters, as in --low-pass 500,1000,none.")
@_make_list_option("--high-pass", "high_pass_hz", "HZ", "High-pass filters.")
@_make_list_option("--band-pass", "band_pass_hz", "HZ-HZ", "Band-pass filters, as in --band-pass 300-3400.")
@_make_list_option("--band-stop", "band_stop_hz", "HZ-HZ", "Band-stop filters.")
@click.option("--slope", "slope_db_per_octave", default=96.0, help="The filters' slope in dB per octave.")
@click.option(
    "--restore-level/--no-restore-level",
    default=True,
    help="Give filtered speech its level before the filter.",
)
@_make_list_option(
    "--codec",
    "codecs",
    "NAME[:KBPS]",
    "g711-ulaw, g711-alaw, g722, gsm, amr-nb, amr-wb or opus, as in --codec gsm,opus:12,none.",
)
@_make_list_option(
    "--vocoder", "vocoder_channels", "N", "Noise vocoders' channels, as in --vocoder 4,8,none."
)
@_make_list_option("--envelope", "envelopes_hz", "HZ", "Cut-offs of the vocoder's envelopes.  [default: 160]")
@click.option(
    "--vocoder-range",
    "vocoder_range_hz",
    metavar="HZ-HZ",
    help="The band that its channels divide.  [default: 100-8000]",
)
@seed_option
@click.option("--condition", help="A name for the condition.  [default: each recording keeps its own]")
def prepare_command(
    sets: tuple[Path, ...], out: Path, pattern: str | None, equalise: bool, level_db: float, **settings: Any
) -> None:
    """Cut, trim, resample, equalise and degrade recordings, into a new set.

    The degradations run in this order: reverberation, noise, filter, codec, vocoder. Every combination of
    their values is a condition, and the value none skips a step.
    """
    from babblelab.stimuli.preparation.prepare import prepare
    from babblelab.stimuli.preparation.settings import Preparation
    from babblelab.stimuli.sets import read_provenance

    preparation = Preparation(level_db=level_db if equalise else None, **settings)
    stimulus_set = prepare(sets, out, preparation, pattern=pattern)
    click.echo(f"Wrote {_format_count(stimulus_set)} to {out}.")
    click.echo(f"Conditions: {', '.join(dict.fromkeys(stimulus.condition for stimulus in stimulus_set))}")
    if attenuation_db := read_provenance(out)["turned_down_db"]:
        click.echo(f"All were attenuated by {attenuation_db:.1f} dB, so that none clips.")


@stimuli.command("reference")
@click.argument("words", metavar="[WORD]...", nargs=-1)
@out_option
@click.option("--words-file", type=PATH, help="A word list.")
@click.option("--voice", help="A Piper voice's name, or its .onnx file.  [default: by language]")
@click.option("--language", metavar="TAG", help="The language, such as de or German.  [default: en]")
@click.option("--tokens", default=1, type=click.IntRange(1), help="Tokens of each word.")
@seed_option
@lexicon_option
def reference_command(
    words: tuple[str, ...],
    out: Path,
    words_file: Path | None,
    voice: str | None,
    language: str | None,
    tokens: int,
    seed: int,
    lexicon: Path | None,
) -> None:
    """Make synthetic reference speech with an open text-to-speech voice."""
    from babblelab.stimuli.languages.word_lists import read_typed_words
    from babblelab.stimuli.reference import get_reference_language, reference

    if not words and not words_file:
        raise click.UsageError("Name some words, or give --words-file.")
    entries = [
        *words,
        *(read_typed_words(words_file, get_reference_language(language, voice)) if words_file else ()),
    ]
    stimulus_set = reference(
        entries, out, voice=voice, tokens=tokens, seed=seed, lexicon=lexicon, language=language
    )
    click.echo(f"Wrote {_format_count(stimulus_set)} of synthetic reference speech to {out}.")
