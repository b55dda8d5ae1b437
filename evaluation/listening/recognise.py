"""Present stimulus sets to a speech recogniser, and write its responses as a response table.

The options, the output path, the model and every recording are checked before recognition starts. The table
is built and written with the manifests' cells as text, so that the file repeats them exactly; only the table
that `recognise` returns has them parsed as numbers.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import CHOICE, DICTATION, REQUIRED_COLUMNS, parse_numeric_columns
from babblelab.evaluation.listening.cache import compute_cache_key, open_cache
from babblelab.evaluation.listening.recogniser import (
    PRECISIONS,
    ChoiceScores,
    Clip,
    ClosedSet,
    RecogniserOptions,
    RecognitionResult,
    SpeechRecogniser,
    build_closed_sets,
    compute_clip_checksum,
    create_recogniser,
    get_stimulus_language,
    is_blank,
    read_clip,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.word_lists import read_words
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import Stimulus, StimulusSet, read_sets
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import read_table, write_table

type SetSource = StimulusSet | Path | str

PROBABILITY_COLUMNS = ("choice_probabilities", "target_probability")
# A manifest column with one of these names is copied with the prefix "manifest_".
RESERVED_COLUMNS = (
    *("listener", "listener_kind", "task", "stimulus", "set", "target", "target_phones", "response"),
    *("choices", "carrier", "rt_ms", "duration_ms", "audio_checksum", "model_checksum", "arithmetic"),
    *PROBABILITY_COLUMNS,
)
NULL_RESULT = RecognitionResult("")  # the result for a blank clip, which no recogniser is given


class RecognitionTrial(NamedTuple):
    """A stimulus, the name of its set, in the choice task its closed set, and the tag of its language."""

    stimulus: Stimulus
    set_name: str
    closed_set: ClosedSet | None
    language: str = DEFAULT_LANGUAGE

    @property
    def target(self) -> str:
        """The correct response: the stimulus's text, or in the choice task one of its alternatives."""
        if not self.closed_set:
            return self.stimulus.text
        return self.closed_set.strip_carrier(get_language(self.language).normalise_text(self.stimulus.text))


class ClipSummary(NamedTuple):
    """What is known of a trial's audio before recognition."""

    checksum: str
    duration_s: float
    is_blank: bool


def recognise(
    sets: Sequence[SetSource] | SetSource,
    out: Path | str | None = None,
    *,
    model: str | Path | SpeechRecogniser = "small",
    task: str = "dictation",
    choices: Sequence[str] | str | None = (),
    choices_file: Path | str | None = None,
    choices_by: str | None = None,
    language: str | None = None,
    arithmetic: str = "auto",
    device: str = "auto",
    cache: bool = True,
    overwrite: bool = False,
    raw: bool = False,
) -> pd.DataFrame:
    """Run a speech recogniser on every stimulus of one or more stimulus sets.

    In the choice task, the alternatives come from the first of these that is present: `choices` and
    `choices_file`, `choices_by`, the manifest's `choices` column, and the texts of the stimulus's set.

    Args:
        sets: A stimulus set or its directory, or a sequence of them.
        out: A .csv, .tsv, .xlsx or .json file to write the table to.
        model: A Whisper size or another registered model's name, the path of a local model, or an object
            that implements `SpeechRecogniser`.
        task: "dictation" or "choice".
        choices: The alternatives, as a sequence or as one string separated by commas or "|".
        choices_file: A word list whose words are added to `choices`.
        choices_by: A manifest column. The texts of stimuli with the same value in it form a closed set.
        language: The language of the stimuli that have none in their manifest. The default is English.
        arithmetic: The floating-point precision: "float32", "bfloat16", "float16", or "auto" for the fastest
            on the device. It does not apply if `model` is an object.
        device: A torch device, or "auto" to prefer a GPU. It does not apply if `model` is an object.
        cache: Whether to read and store results in the cache, which is keyed by audio and settings.
        overwrite: Whether to replace `out` even if it has rows that are not in the new table.
        raw: Do not escape spreadsheet formulas in `out`.

    Returns:
        The response table, with one row per stimulus. `loss`, `trials`, `seed`, `target_probability` and
        columns whose name ends in a unit, such as `duration_ms`, are numeric. All other columns are text.

    Raises:
        InputError: An option, a set, a recording or the model is invalid, `out` cannot be written, or it
            holds other responses and `overwrite` is false.
    """
    if arithmetic not in PRECISIONS:
        raise InputError(f"`arithmetic` must be one of {', '.join(PRECISIONS)}, not {arithmetic!r}.")
    trials = list_trials(sets, task, collect_choices(choices, choices_file, language), choices_by, language)
    output_path = Path(out) if out else None
    if output_path:
        check_output_path(output_path)
    recogniser = create_recogniser(model, RecogniserOptions(arithmetic, device, cache))
    table = run_trials(trials, recogniser, use_cache=cache, protected_path=None if overwrite else output_path)
    if output_path:
        write_table(output_path, table, raw=raw)
    return table.assign(**parse_numeric_columns(table))


def collect_choices(
    choices: Sequence[str] | str | None, choices_file: Path | str | None, language: str | None = None
) -> list[str]:
    """Return the alternatives that the options `choices` and `choices_file` of `recognise` give."""
    if choices and isinstance(choices, str):
        choices = choices.split("|" if "|" in choices else ",")
    file_words = [word for word, _ in read_words(choices_file, language)] if choices_file else []
    return [*(choices or ()), *file_words]


def _validate_options(task: str, choices: Sequence[str], choices_by: str | None) -> None:
    if task not in (DICTATION, CHOICE):
        raise InputError(f"`task` must be {DICTATION!r} or {CHOICE!r}, not {task!r}.")
    if task != CHOICE and (choices or choices_by):
        raise InputError(f"Choices were given, but `task` is {task!r}. Add --task choice.")
    if choices and choices_by:
        raise InputError("Give either a list of choices or --choices-by, not both.")


def list_trials(
    sets: Sequence[SetSource] | SetSource,
    task: str,
    choices: Sequence[str] = (),
    choices_by: str | None = None,
    language: str | None = None,
) -> list[RecognitionTrial]:
    """Read the manifests of `sets`, and return one trial per stimulus. The options are as for `recognise`."""
    _validate_options(task, choices, choices_by)
    get_language(language)
    sources = [sets] if isinstance(sets, StimulusSet | Path | str) else sets
    if not sources:
        raise InputError("`sets` is empty. Give at least one stimulus set.")
    directories = (source.folder if isinstance(source, StimulusSet) else source for source in sources)
    trials = []
    for set_name, stimuli in read_sets(directories, language=language).items():
        closed_sets = (
            build_closed_sets(stimuli, choices, choices_by, language)
            if task == CHOICE
            else [None] * len(stimuli)
        )
        for stimulus, closed_set in zip(stimuli, closed_sets, strict=True):
            tag = get_stimulus_language(stimulus, language).tag
            trials.append(RecognitionTrial(stimulus, set_name, closed_set, tag))
    return trials


def run_trials(
    trials: Sequence[RecognitionTrial],
    recogniser: SpeechRecogniser,
    *,
    use_cache: bool = True,
    protected_path: Path | None = None,
) -> pd.DataFrame:
    """Collect a response to each trial of one task.

    Args:
        trials: The result of `list_trials`.
        recogniser: The listener.
        use_cache: Whether to read and store results in the cache.
        protected_path: A file that the table will replace. It is checked with `check_responses_preserved`,
            as far as possible before recognition starts.

    Returns:
        The response table as it is written to a file: the manifests' cells are text.
    """
    weights_checksum = recogniser.weights_checksum
    summaries = summarise_clips(trials, recogniser.max_choice_duration_s)
    rows = [
        {"listener": recogniser.name, "listener_kind": recogniser.name}
        | build_trial_row(trial)
        | {
            "duration_ms": round(summary.duration_s * 1000),
            "audio_checksum": summary.checksum[:16],
            "arithmetic": "",
            "model_checksum": weights_checksum,
        }
        for trial, summary in zip(trials, summaries, strict=True)
    ]
    table = pd.DataFrame(rows).fillna("")
    if any(trial.closed_set for trial in trials):
        table[list(PROBABILITY_COLUMNS)] = ""
    arithmetic_columns = ("arithmetic", *PROBABILITY_COLUMNS)
    if protected_path:
        check_responses_preserved(protected_path, table, ignored_columns=("response", *arithmetic_columns))

    results = collect_results(trials, summaries, recogniser, use_cache)
    table["response"] = [result.text for result in results]
    table["arithmetic"] = [result.precision for result in results]
    if any(trial.closed_set for trial in trials):
        table[list(PROBABILITY_COLUMNS)] = list(map(_format_probabilities, trials, results, strict=True))
    if protected_path:
        check_responses_preserved(protected_path, table, ignored_columns=arithmetic_columns)
    return table


def summarise_clips(trials: Sequence[RecognitionTrial], max_choice_duration_s: float) -> list[ClipSummary]:
    """Open every recording, raising `InputError` for one that is unreadable or too long for its task."""
    summaries = []
    for trial in track_progress(trials, "Reading audio", len(trials)):
        clip = read_clip(trial.stimulus.path, max_choice_duration_s if trial.closed_set else math.inf)
        summaries.append(ClipSummary(compute_clip_checksum(clip), clip.duration_s, is_blank(clip)))
    return summaries


def collect_results(
    trials: Sequence[RecognitionTrial],
    summaries: Sequence[ClipSummary],
    recogniser: SpeechRecogniser,
    use_cache: bool = True,
) -> list[RecognitionResult]:
    """Return the result of each trial of one task, from the cache or else from `recogniser`."""
    cache_keys = [
        compute_cache_key(recogniser, summary.checksum, trial.closed_set, trial.language)
        for trial, summary in zip(trials, summaries, strict=True)
    ]
    audible_trials = {
        key: trial
        for key, trial, summary in zip(cache_keys, trials, summaries, strict=True)
        if not summary.is_blank
    }
    with open_cache(use_cache) as cache:
        pending_keys = [key for key in audible_trials if cache.get_result(key) is None]
        if pending_keys:
            new_results = _generate_results([audible_trials[key] for key in pending_keys], recogniser)
            progress = track_progress(new_results, f"Recognising with {recogniser.name}", len(pending_keys))
            for key, result in zip(pending_keys, progress, strict=True):
                cache.store_result(key, result)
        return [cache.get_result(key) or NULL_RESULT for key in cache_keys]


def _generate_results(
    trials: Sequence[RecognitionTrial], recogniser: SpeechRecogniser
) -> Iterator[RecognitionResult]:
    """Yield the result of each trial. The audio is read again, so that only a batch is in memory."""
    clips = (read_clip(trial.stimulus.path, language=trial.language) for trial in trials)
    if closed_sets := [trial.closed_set for trial in trials if trial.closed_set]:
        for clip, closed_set in zip(clips, closed_sets, strict=True):
            yield _choose_alternative(recogniser, clip, closed_set)
        return
    results = iter(recogniser.transcribe_clips(clips))
    for trial in trials:
        result = next(results, None)
        if not isinstance(result, RecognitionResult) or not isinstance(result.text, str):
            raise InputError(
                f"`transcribe_clips` of {recogniser.name!r} gave {result!r} for {trial.stimulus.path}. "
                "It must yield one RecognitionResult with a text per clip."
            )
        yield result


def _choose_alternative(recogniser: SpeechRecogniser, clip: Clip, closed_set: ClosedSet) -> RecognitionResult:
    scores = recogniser.score_choices(clip, closed_set)
    source = f"`score_choices` of {recogniser.name!r}"
    if not isinstance(scores, ChoiceScores):
        raise InputError(f"{source} returned a {type(scores).__name__}. It must return ChoiceScores.")
    values, non_word_values = tuple(map(float, scores.values)), tuple(map(float, scores.non_word_values))
    if len(values) != len(closed_set.choices):
        raise InputError(
            f"{source} returned {len(values)} scores for {len(closed_set.choices)} choices. "
            "It must return one score per choice."
        )
    if not np.isfinite(np.max(values)):
        raise InputError(
            f"{source} returned {values[:10]}. No score may be NaN, and the highest must be finite."
        )
    if non_word_values and (len(non_word_values) != len(values) or not np.isfinite(non_word_values).all()):
        raise InputError(f"{source} must return one finite item of `non_word_values` per choice, or none.")
    return RecognitionResult(
        closed_set.choices[int(np.argmax(values))], scores.precision, values, non_word_values
    )


def _format_probabilities(trial: RecognitionTrial, result: RecognitionResult) -> tuple[str, str]:
    """Return the cells of `PROBABILITY_COLUMNS`, which are empty for a null response."""
    if not trial.closed_set or not result.scores:
        return "", ""
    weights = np.exp(np.subtract(result.scores, max(result.scores)))
    cells = [f"{probability:.6g}" for probability in weights / weights.sum()]
    return "|".join(cells), cells[trial.closed_set.choices.index(trial.target)]


def build_trial_row(trial: RecognitionTrial) -> dict[str, str]:
    """Return the trial's row of the response table, with no listener and an empty response."""
    stimulus, set_name, closed_set, language = trial
    row = {
        "task": CHOICE if closed_set else DICTATION,
        "condition": stimulus.condition,
        "stimulus": stimulus.file,
        "target": stimulus.text,
        "response": "",
        "target_phones": " ".join(stimulus.phones or ()),
        "set": set_name,
        "speaker": stimulus.speaker,
        "token": stimulus.token,
    }
    if closed_set:
        row["choices"] = "|".join(closed_set.choices)
    if closed_set and (closed_set.carrier_prefix or closed_set.carrier_suffix):
        row |= {"target": trial.target, "target_phones": "", "carrier": closed_set.add_carrier("_")}
    reserved_keys = set(map(normalise_column_name, RESERVED_COLUMNS))
    row |= {
        f"manifest_{name}" if normalise_column_name(name) in reserved_keys else name: cell
        for name, cell in stimulus.extra.items()
        if normalise_column_name(name) != "language"
    }
    if stimulus.language or language != DEFAULT_LANGUAGE:
        row["language"] = stimulus.language or language
    return row


def check_output_path(path: Path) -> None:
    """Raise `InputError` unless a table can be written to `path`."""
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name a file to write, such as {path / 'responses.csv'}.")
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".json"):
        raise InputError(f"{path}: name a .csv, .tsv, .xlsx or .json file to write.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=path.parent).cleanup()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror} ({path.parent}).") from error


def check_responses_preserved(path: Path, table: pd.DataFrame, ignored_columns: Collection[str] = ()) -> None:
    """Raise `InputError` if replacing the file at `path` with `table` would lose any of its rows.

    The columns in `ignored_columns` are not compared.
    """
    if not path.exists() or not path.stat().st_size:
        return

    def build_error(contents: str) -> InputError:
        return InputError(
            f"{path} already holds {contents}. Choose another file, or pass --overwrite to replace it."
        )

    try:
        existing_table = read_table(path, REQUIRED_COLUMNS)
    except InputError as error:
        raise build_error("data that is not a response table") from error
    if missing_columns := [name for name in existing_table.columns if name not in table.columns]:
        raise build_error(f"other responses, with a column {missing_columns[0]!r}")
    columns = [name for name in existing_table.columns if name not in ignored_columns]
    new_rows = set(table[columns].astype(str).itertuples(index=False, name=None))
    for row_number, *cells in existing_table[columns].itertuples(name=None):
        if tuple(cells) not in new_rows:
            raise build_error(f"other responses (row {row_number} is not part of this run)")
