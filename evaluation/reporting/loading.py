"""Loading a report's inputs: reading and scoring response tables, and matching responses to recordings.

The tables may come from different studies. They are joined into one frame whose label columns are
categorical, with one spelling per label and categories in display order, and whose other columns are numeric.
A column that the user reports by is stored with `BY_PREFIX`, so that it cannot collide with a built-in one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from babblelab.evaluation.columns import (
    BLANK_LABEL,
    CHOICE,
    DEFAULT_CONDITION,
    DICTATION,
    ESTIMATION_COLUMNS,
    HUMAN,
    PAIR_COLUMNS,
    PRESCORED_SUFFIX,
    REQUIRED_COLUMNS,
    SCORE_COLUMNS,
    factorise_columns,
    get_text_column,
    map_distinct,
    parse_float_column,
    unify_spellings,
)
from babblelab.evaluation.importing import ImportOptions, describe_source, read_responses
from babblelab.evaluation.importing.responses import rename_word_identification, standardise_columns
from babblelab.evaluation.reporting.labels import resolve_listener_ids, sort_levels, sort_names
from babblelab.evaluation.scoring.language import QUALITY_COLUMN, get_scored_languages
from babblelab.evaluation.scoring.run import (
    EXCLUDED_LISTENER,
    ScoringOptions,
    check_listeners_exist,
    find_exclusions,
    find_premature_responses,
    is_scored,
    score_table,
)
from babblelab.evaluation.scoring.scorer import SENTENCE_COLUMNS, TONE_COLUMN
from babblelab.evaluation.tasks import EstimationAnalysis, fill_missing_tasks, list_estimation_analyses
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS
from babblelab.evaluation.tasks.estimation import count_choices
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.english.readings import get_default_reading
from babblelab.stimuli.sets import Stimulus, StimulusSet, read_sets
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import find_column, to_numbers
from babblelab.stimuli.text import normalise_text

type ResponseSource = pd.DataFrame | Path | str
type StimulusSource = StimulusSet | Path | str

BY_PREFIX = "by:"
SOURCE_COLUMN = "table"  # the value of `by` that groups responses by their source table
TALKER_COLUMNS = ("speaker", "talker")  # the first that a table has names its talkers
SCORED_TEXT_COLUMNS = (
    "target",
    "target_words",
    "target_phones",
    "keywords",
    "response_words",
    "response_phones",
    "choices",
    "merges",
)
RHYME_COLUMNS = ("feature", "state")  # the feature that a rhyme test's pair contrasts, and its value
NUMERIC_COLUMNS = ("rt_ms", "imported_rt_ms", "duration_ms", "loss")
MAX_LISTED_CONDITIONS = 60
QUIET_LABELS = ("inf", "infinity", "quiet", "clean", "clear")


class RecordingCatalogue:
    """The stimuli of all of a report's sets, in one sequence. `language` is as for `read_set`.

    Attributes:
        stimuli: The stimuli. A response's `recording` is an index into this list, or -1.
        losses: The learner's loss for each stimulus; NaN where its manifest has none.
    """

    def __init__(self, sets: Sequence[StimulusSource], language: str | None = None) -> None:
        self.stimuli: list[Stimulus] = []
        self.losses: list[float] = []
        self._directories: list[str] = []
        stimulus_sets = [
            *read_sets(
                (source for source in sets if not isinstance(source, StimulusSet)), language=language
            ).values(),
            *(source for source in sets if isinstance(source, StimulusSet)),
        ]
        for stimulus_set in stimulus_sets:
            self.stimuli += stimulus_set
            self.losses += _parse_losses(stimulus_set)
            self._directories += [stimulus_set.folder.resolve().as_posix()] * len(stimulus_set)
        self._distinct_directories = set(self._directories)
        self._indices_by_name: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, stimulus in enumerate(self.stimuli):
            self._indices_by_name[_extract_stem(stimulus.file), normalise_text(stimulus.text)].append(index)

    def match_responses(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add `recording`, and fill empty phones, conditions, talkers and languages from the manifests."""
        if not self.stimuli:
            return table.assign(recording=-1)
        key_columns = [get_text_column(table, name) for name in ("stimulus", "target", "set", "condition")]
        key_indices, first_rows = factorise_columns(*key_columns)
        keys = zip(*(column.iloc[first_rows] for column in key_columns), strict=True)
        recordings = np.array([self._find_recording(*map(str, key)) for key in keys])[key_indices]
        manifest_columns = {
            "target_phones": [" ".join(stimulus.phones or ()) for stimulus in self.stimuli],
            "condition": [stimulus.condition for stimulus in self.stimuli],
            _find_talker_column(table): [stimulus.speaker for stimulus in self.stimuli],
        }
        if any(languages := [stimulus.language for stimulus in self.stimuli]):
            manifest_columns["language"] = languages
        filled_columns = {}
        for name, values in manifest_columns.items():
            column = get_text_column(table, name)
            filled_columns[name] = column.mask(column == "", np.array([*values, ""], object)[recordings])
        return table.assign(recording=recordings, **filled_columns)

    def _find_recording(self, stimulus: str, target: str, set_name: str, condition: str) -> int:
        """Return the index of the only recording that is consistent with a response row, or -1."""
        path = "/" + stimulus.replace("\\", "/")
        candidates = self._indices_by_name.get((_extract_stem(stimulus), normalise_text(target)), [])

        def matches_set(index: int) -> bool:
            return _has_path_suffix(self._directories[index], set_name)

        def matches_condition(index: int) -> bool:
            directory = self._directories[index]
            return condition == self.stimuli[index].condition or _has_path_suffix(directory, condition)

        def matches_directory_and_file(index: int) -> bool:
            directory_name = PurePosixPath(self._directories[index]).name
            return _has_path_suffix(path, f"{directory_name}/{self.stimuli[index].file}")

        def matches_file(index: int) -> bool:
            return _has_path_suffix(path, self.stimuli[index].file)

        if any(_has_path_suffix(directory, set_name) for directory in self._distinct_directories):
            candidates = list(filter(matches_set, candidates))
        elif condition and (set_name or len(candidates) < 2):
            # The row may belong to a set that was not passed to the report but has the same file names.
            candidates = list(filter(matches_condition, candidates))
        for predicate in (matches_directory_and_file, matches_condition, matches_file):
            candidates = list(filter(predicate, candidates)) or candidates
        return candidates[0] if len(candidates) == 1 else -1


def _find_talker_column(table: pd.DataFrame) -> str:
    return next(filter(None, (find_column(table, name) for name in TALKER_COLUMNS)), TALKER_COLUMNS[0])


def _has_path_suffix(path: str, suffix: str) -> bool:
    """Check whether `path` ends with the components of `suffix`, such as "adult" or "acoustic/adult"."""
    return path.endswith(f"/{suffix}")


def _extract_stem(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/")).stem.lower()


def _parse_losses(stimulus_set: StimulusSet) -> list[float]:
    cells = [
        next((cell for name, cell in stimulus.extra.items() if normalise_column_name(name) == "loss"), "")
        for stimulus in stimulus_set
    ]
    column = pd.Series(cells, range(2, len(cells) + 2), name="loss")  # indexed by manifest row, for errors
    return to_numbers(column, f"The manifest of {stimulus_set.folder}").tolist()


def load_report_responses(
    sources: Sequence[ResponseSource],
    catalogue: RecordingCatalogue,
    by: Sequence[str],
    scoring: ScoringOptions,
    importing: ImportOptions | None = None,
    rename: Mapping[str, str] | None = None,
    same_listeners: bool | None = None,
    x: str | None = None,
) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """Read the tables, score the raw ones, and join them.

    Returns:
        Every row of every table, including excluded rows, and the review table of each raw table. A column
        that only some tasks have is empty in the rows of the others.

    Raises:
        InputError: If a table is invalid or repeated, the tables were scored with incompatible options,
            `by` or `rename` names something that no table has, or listener IDs are ambiguous.
    """
    tables = _read_sources(sources, importing, by)
    if not x:
        tables = list(map(rename_word_identification, tables))
    if rename:
        tables = _rename_conditions(tables, rename)
    tables = resolve_listener_ids(
        tables, _build_source_labels(sources), same_listeners, scoring.exclude_listeners
    )
    check_listeners_exist(scoring.exclude_listeners, tables)
    for name in (*by, *filter(None, [x])):
        if not any(_find_by_column(table, name) for table in tables):
            raise InputError(
                f"There is no column {name!r} to report by. The columns are: {', '.join(tables[0].columns)}."
            )

    frames: list[pd.DataFrame] = []
    reviews: list[pd.DataFrame] = []
    for label in map(describe_source, sources):
        table = catalogue.match_responses(tables.pop(0))  # popping frees each raw table after its use
        for analysis, rows in _split_by_analysis(table):
            if analysis is None or (analysis.needs_scores and set(REQUIRED_COLUMNS) <= set(rows)):
                rows = _ensure_scores(rows, scoring, label, reviews)
            if analysis is None:
                own_columns = _convert_scores(rows, label)
            else:
                rows, own_columns = _parse_own_columns(rows, analysis, label)
            common_columns = _convert_common_columns(rows, by, x, scoring.exclude_listeners, label)
            frames.append(pd.concat([common_columns, own_columns], axis=1))
    names = dict.fromkeys(name for frame in frames for name in frame)
    responses = pd.DataFrame({name: _concatenate_columns(name, frames) for name in names}, copy=False)
    if "merges" in responses and responses.loc[responses["word_correct"].notna(), "merges"].nunique() > 1:
        raise InputError(
            "The tables were scored with different --merge options. Score them with the same ones."
        )
    manifest_losses = np.array([*catalogue.losses, np.nan])[responses["recording"]]
    responses["loss"] = responses["loss"].fillna(pd.Series(manifest_losses))
    return responses, reviews


def _split_by_analysis(table: pd.DataFrame) -> Iterator[tuple[EstimationAnalysis | None, pd.DataFrame]]:
    """Yield the rows of each `EstimationAnalysis`, after those of all recognition tasks, under None."""
    analyses, tasks = list_estimation_analyses(), get_text_column(table, "task")
    if "response" not in table:
        tasks = fill_missing_tasks(tasks, get_text_column(table, "choices"))
        tasks = tasks.mask(tasks.isin([DICTATION, CHOICE]), tasks + PRESCORED_SUFFIX)
        table = table.assign(task=tasks)
    if not (is_estimated := tasks.isin(list(analyses))).all():
        yield None, table[~is_estimated] if is_estimated.any() else table
    for task in tasks[is_estimated].unique():
        yield analyses[task], table[tasks == task]


def _parse_own_columns(
    table: pd.DataFrame, analysis: EstimationAnalysis, source_label: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `table` with the analysis's `condition` and `item`, and the analysis's other columns."""
    table = standardise_columns(table, ESTIMATION_COLUMNS)
    columns = analysis.parse_responses(table, source_label)
    table = table.assign(**{name: columns.pop(name) for name in ("condition", "item") if name in columns})
    items = get_text_column(table, "item")
    columns["item"] = _convert_to_categorical(items.mask(items == "", get_text_column(table, "stimulus")))
    return table, columns


def _ensure_scores(
    table: pd.DataFrame, scoring: ScoringOptions, source_label: str, reviews: list[pd.DataFrame]
) -> pd.DataFrame:
    """Score `table` unless it is scored, and append its review table to `reviews`."""
    if not is_scored(table):
        table, review = score_table(table, scoring, source_label)
        reviews.append(review)
    elif replace(scoring, exclude_listeners=(), language=None) != ScoringOptions() or (
        scoring.language
        and (get_scored_languages(table, source_label) != get_language(scoring.language).tag).any()
    ):
        raise InputError(
            f"{source_label} is already scored. To use other scoring options, pass the raw responses."
        )
    return table


def _read_sources(
    sources: Sequence[ResponseSource], importing: ImportOptions | None, by: Sequence[str]
) -> list[pd.DataFrame]:
    """Read each table, adding `SOURCE_COLUMN` if `by` names it and no table has such a column."""
    paths = [Path(source).resolve() for source in sources if not isinstance(source, pd.DataFrame)]
    if len(set(paths)) < len(paths):
        raise InputError(
            f"{max(paths, key=paths.count)} is named twice, which would count its responses twice."
        )
    try:
        tables = [read_responses(source, importing, allow_prescored=True) for source in sources]
    except InputError as error:
        if len(sources) == 1 or not (importing and (importing.columns or importing.only)):
            raise
        raise InputError(
            f"{error} --column and --only apply to every table. To apply them to one table, pass them to "
            "`babblelab score` with that table, and report on the scored table."
        ) from error
    if SOURCE_COLUMN in map(normalise_column_name, by) and not any(
        find_column(table, SOURCE_COLUMN) for table in tables
    ):
        labels = _build_source_labels(sources)
        tables = [table.assign(**{SOURCE_COLUMN: label}) for table, label in zip(tables, labels, strict=True)]
    return tables


def _build_source_labels(sources: Sequence[ResponseSource]) -> list[str]:
    """Label each table with its file stem, plus its position where the stem is missing or repeated."""
    stems = ["" if isinstance(source, pd.DataFrame) else Path(source).stem for source in sources]
    return [
        stem if stem and stems.count(stem) == 1 else f"{stem} {position}".strip()
        for position, stem in enumerate(stems, 1)
    ]


def _rename_conditions(tables: list[pd.DataFrame], rename: Mapping[str, str]) -> list[pd.DataFrame]:
    """Apply `rename` to each table. Without a condition column, its condition is `DEFAULT_CONDITION`."""
    columns = [table.get("condition", pd.Series(DEFAULT_CONDITION, table.index)) for table in tables]
    pair_columns = [table[name] for table in tables for name in _find_pair_columns(table)]
    conditions = sorted({str(label) for column in (*columns, *pair_columns) for label in column.unique()})
    if unknown_conditions := [condition for condition in rename if condition not in conditions]:
        raise InputError(
            f"There is no condition {unknown_conditions[0]!r} to rename. "
            f"The conditions are: {', '.join(conditions[:MAX_LISTED_CONDITIONS])}."
        )
    tables = [_rename_paired_conditions(table, rename) for table in tables]
    return [
        table.assign(condition=column.replace(dict(rename))) if column.isin(list(rename)).any() else table
        for table, column in zip(tables, columns, strict=True)
    ]


def _find_pair_columns(table: pd.DataFrame) -> list[str]:
    return [column for name in PAIR_COLUMNS if (column := find_column(table, name))]


def _rename_paired_conditions(table: pd.DataFrame, rename: Mapping[str, str]) -> pd.DataFrame:
    """Apply `rename` to the two conditions of a paired task, and to a response that names one of them."""
    columns = {name: table[name].replace(dict(rename)) for name in _find_pair_columns(table)}
    if (is_preference := get_text_column(table, "task") == "preference").any():
        columns["response"] = table["response"].mask(is_preference, table["response"].replace(dict(rename)))
    return table.assign(**columns)


def _find_by_column(table: pd.DataFrame, name: str) -> str | None:
    return find_column(table, name) or ("target" if normalise_column_name(name) == "word" else None)


def _convert_common_columns(
    table: pd.DataFrame,
    by: Sequence[str],
    x: str | None,
    excluded_listeners: Sequence[str],
    source_label: str,
) -> pd.DataFrame:
    """Convert the columns that every task has from text to categories and floats."""
    labels = {name: get_text_column(table, name) for name in ("listener", "stimulus", "set")}
    conditions = get_text_column(table, "condition")
    exclusion_reasons = find_exclusions(table, excluded_listeners, source_label)
    if is_scored(table):
        exclusion_reasons = exclusion_reasons.mask(table["exclusion"] == EXCLUDED_LISTENER, EXCLUDED_LISTENER)
    labels |= {
        "listener_kind": get_text_column(table, "listener_kind").replace("", HUMAN),
        "task": fill_missing_tasks(get_text_column(table, "task"), get_text_column(table, "choices")),
        "condition": conditions.replace("", BLANK_LABEL if (conditions != "").any() else DEFAULT_CONDITION),
        "talker": get_text_column(table, _find_talker_column(table)),
        "exclusion": exclusion_reasons,
    }
    labels |= {BY_PREFIX + name: get_text_column(table, _find_by_column(table, name) or "") for name in by}
    columns = {name: _convert_to_categorical(column) for name, column in labels.items()}
    columns |= {name: parse_float_column(table, name, source_label) for name in NUMERIC_COLUMNS}
    x_column = get_text_column(table, (x and find_column(table, x)) or "")
    columns["x"] = to_numbers(x_column.mask(x_column.isin(_list_quiet_labels(x_column)), None), source_label)
    columns["confidence"] = pd.Series(np.nan, table.index)
    with suppress(InputError):  # a user's column of that name may hold labels
        columns["confidence"] = parse_float_column(table, "confidence", source_label)
    columns["is_premature"] = find_premature_responses(pd.DataFrame(columns, copy=False), source_label)
    columns["recording"] = table["recording"]
    return pd.DataFrame(columns)


def _list_quiet_labels(column: pd.Series) -> list[object]:
    """List the values of `column` that mean "without noise", and are thus no point of a function."""
    return [value for value in column.unique() if str(value).lower().lstrip("+") in QUIET_LABELS]


def _convert_scores(table: pd.DataFrame, source_label: str) -> pd.DataFrame:
    """Convert the columns of a recognition task from a scored table's text to categories and floats."""
    labels = {name: get_text_column(table, name) for name in SCORED_TEXT_COLUMNS}
    labels |= {name: get_text_column(table, find_column(table, name) or name) for name in RHYME_COLUMNS}
    tags = labels["language"] = get_scored_languages(table, source_label)
    labels["word"] = pd.Series("", table.index, dtype=object)
    for language in map(get_language, tags.unique()):
        read_text = get_default_reading if language.tag == DEFAULT_LANGUAGE else language.normalise_text
        is_selected = tags == language.tag
        labels["word"].loc[is_selected] = map_distinct(table.loc[is_selected, "target"], read_text)
    columns = {name: _convert_to_categorical(column) for name, column in labels.items()}
    columns |= {
        name: parse_float_column(table, name, source_label) for name in (*SCORE_COLUMNS, *SENTENCE_COLUMNS)
    }
    if QUALITY_COLUMN in table and TONE_COLUMN in table:
        columns[TONE_COLUMN] = parse_float_column(table, TONE_COLUMN, source_label)
    choices = columns["choices"].cat
    counts = list(map(count_choices, choices.categories))
    columns["choice_count"] = pd.Series(np.array(counts, np.float32)[choices.codes], table.index)
    for name in ("word_correct", "phoneme_accuracy"):
        if not (is_valid := columns[name].between(0, 1)).all():
            raise InputError(
                f"{source_label}, row {is_valid.idxmin()}: {name} is not between 0 and 1. "
                "Score the responses again."
            )
    return pd.DataFrame(columns)


def _convert_to_categorical(column: pd.Series) -> pd.Series:
    """Convert any column to categories of text, with "" for missing values."""
    value_indices, values = pd.factorize(column, use_na_sentinel=False)
    texts = np.array(["" if pd.isna(value) else str(value) for value in values.tolist()], object)
    label_indices, labels = pd.factorize(texts)
    categorical = pd.Categorical.from_codes(label_indices[value_indices], pd.Index(labels, object))
    return pd.Series(categorical, column.index)


def _concatenate_columns(name: str, frames: list[pd.DataFrame]) -> pd.Series:
    """Concatenate the column `name` of `frames`, unifying and sorting the labels that form groups."""
    is_categorical = all(
        isinstance(frame[name].dtype, pd.CategoricalDtype) for frame in frames if name in frame
    )
    if not is_categorical:
        return pd.concat(
            [frame.get(name, pd.Series(np.nan, frame.index)) for frame in frames], ignore_index=True
        )
    columns = [
        frame[name] if name in frame else _convert_to_categorical(get_text_column(frame, name))
        for frame in frames
    ]
    # An analysis may return categories of another dtype.
    columns = [column.cat.rename_categories(column.cat.categories.astype(object)) for column in columns]
    column = pd.Series(union_categoricals(columns))
    is_grouping_column = name in (*GROUP_COLUMNS, *RHYME_COLUMNS, "listener", "talker") or name.startswith(
        BY_PREFIX
    )
    if is_grouping_column:
        column = _convert_to_categorical(unify_spellings(column))
    if is_grouping_column or name in ("word", "item"):
        is_factor = name == "condition" or name.startswith(BY_PREFIX)
        categories = (sort_levels if is_factor else sort_names)(column.cat.categories.tolist())
        return column.cat.reorder_categories(pd.Index(categories, object))
    return column
