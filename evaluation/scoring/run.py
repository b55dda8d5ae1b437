"""Score a response table: read it, mark exclusions, add the score columns and write the result.

Every row is scored and written, including excluded ones. Raw responses and the researcher's edits are never
overwritten. The output file repeats the input's cells exactly; only the returned table has them parsed as
numbers.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import (
    SCORE_COLUMNS,
    UNSCORED_TASKS,
    factorise_columns,
    get_text_column,
    parse_flag_column,
    parse_float_column,
    parse_numeric_columns,
)
from babblelab.evaluation.importing.responses import (
    ImportOptions,
    ResponseSource,
    describe_source,
    read_responses,
    rename_word_identification,
)
from babblelab.evaluation.scoring.alignment import IntArray
from babblelab.evaluation.scoring.dialect import check_merges, create_dialect
from babblelab.evaluation.scoring.language import (
    QUALITY_COLUMN,
    add_language_columns,
    check_targets_are_english,
    resolve_languages,
    warn_if_targets_are_english,
)
from babblelab.evaluation.scoring.pairing import ReadingInventory, resolve_choices
from babblelab.evaluation.scoring.scorer import (
    KEYWORD_COLUMNS,
    SENTENCE_COLUMNS,
    TONE_COLUMN,
    ResponseScorer,
)
from babblelab.evaluation.scoring.spelling import (
    MISSPELLINGS_PATH,
    CorrectedWord,
    ReviewEdit,
    SpellingCorrector,
    build_review_table,
    check_edits_preserved,
    merge_review_tables,
    read_misspellings,
    read_review_edits,
)
from babblelab.evaluation.scoring.vocabulary import (
    ScoringTarget,
    TargetVocabulary,
    parse_target,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.word_lists import LexiconSource, load_lexicons
from babblelab.stimuli.table_parsing import open_table
from babblelab.stimuli.tables import find_column, write_spreadsheet, write_table

MAX_RESPONSE_CHARACTERS = 5000
INTEGER_SCORE_COLUMNS = (
    *("word_correct", "onset_correct", "vowel_correct", "coda_correct"),
    *("words_in_target", "words_correct", *KEYWORD_COLUMNS),
)
ADDED_COLUMNS = (
    "target_words",
    "response_words",
    "response_phones",
    *SCORE_COLUMNS,
    TONE_COLUMN,
    *SENTENCE_COLUMNS,
    "exclusion",
    "merges",
    QUALITY_COLUMN,
)
# Values of the `exclusion` column.
PRACTICE, CATCH, EXCLUDED_LISTENER, TOO_QUICK = "practice", "catch", "excluded listener", "too quick"


@dataclass(frozen=True)
class ScoringOptions:
    """The researcher's settings for the scorer.

    Args:
        review: An edited review table, whose edits override the scorer's corrections.
        lexicon: A word list with phones (ARPAbet in English, otherwise IPA), or a `Lexicon`.
        misspellings: A table with the columns `typed` and `word`, which replaces the built-in one.
        merges: One or several vowel mergers: "cot-caught", "pin-pen", "foot-strut", "mary-marry-merry", or
            phones as in "IH=AH". Other languages have their own, such as "seseo".
        exclude_listeners: The ID of a listener whose responses are marked as excluded, or several IDs.
        language: The language of the targets, which overrides the `language` column. It is a tag or a
            name, as for `get_language`. One of the two is required if most targets are not English words.
    """

    review: Path | str | None = None
    lexicon: LexiconSource = None
    misspellings: Path | str | None = None
    merges: Sequence[str] = ()
    exclude_listeners: Sequence[str] = ()
    language: str | None = None

    def __post_init__(self) -> None:
        for name in ("merges", "exclude_listeners"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))


def score(
    responses: ResponseSource,
    out: Path | str | None = None,
    *,
    scoring: ScoringOptions | None = None,
    importing: ImportOptions | None = None,
    raw: bool = False,
) -> pd.DataFrame:
    """Score responses by word, phoneme, onset, vowel and coda.

    Args:
        responses: A response table, or an experiment platform's export, as a DataFrame or a file.
        out: A .csv, .tsv, .xlsx or .json file to write the scored table to. The review table is written
            next to it, with the suffix ".review.csv".
        scoring: Review edits, additional words, mergers, excluded listeners and the language.
        importing: Column names, constant values and row filters for a table in another format.
        raw: Do not escape spreadsheet formulas in `out`.

    Returns:
        The table with the score columns added. The scores, `loss`, `trials`, `seed` and columns whose name
        ends in a unit, such as `rt_ms`, are numeric. A file's other columns are text.

    Raises:
        InputError: The table or an option is invalid, or writing would overwrite raw responses, edits in
            the review table, or any file that is not a scored table.
    """
    return score_with_review(responses, out, scoring=scoring, importing=importing, raw=raw)[0]


def score_with_review(
    responses: ResponseSource,
    out: Path | str | None = None,
    *,
    scoring: ScoringOptions | None = None,
    importing: ImportOptions | None = None,
    raw: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score responses as `score` does, and also return the review table.

    Args:
        responses: A response table, or an experiment platform's export, as a DataFrame or a file.
        out: A file to write the scored table to.
        scoring: The scorer's settings.
        importing: How to interpret a table in another format.
        raw: Do not escape spreadsheet formulas in `out`.

    Returns:
        The scored table, and the review table, which has one row per corrected, guessed or edited word.

    Raises:
        InputError: As in `score`.
    """
    scoring = scoring or ScoringOptions()
    if out is not None:
        _check_output_replaceable(Path(out), responses)
        check_edits_preserved(get_review_path(out), scoring.review)
    table = rename_word_identification(read_responses(responses, importing))
    check_listeners_exist(scoring.exclude_listeners, [table])
    numeric_columns = parse_numeric_columns(table)
    scored_table, review_table = score_table(
        table.assign(**numeric_columns), scoring, describe_source(responses)
    )
    if out is not None:
        write_table(out, scored_table.assign(**{name: table[name] for name in numeric_columns}), raw=raw)
        if len(review_table) or get_review_path(out).exists():
            write_spreadsheet(get_review_path(out), review_table)
    return scored_table, review_table


def get_review_path(output_path: Path | str) -> Path:
    """Return the path of the review table that accompanies the scored table at `output_path`."""
    return Path(output_path).with_suffix(".review.csv")


def _check_output_replaceable(path: Path, responses: ResponseSource) -> None:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not isinstance(responses, pd.DataFrame) and Path(responses).exists() and path.samefile(responses):
        raise InputError(f"{path} is the input table, which is never overwritten. Give another --out.")
    try:
        open_table(path, [("response_phones", "phoneme_accuracy")])
    except InputError as error:
        raise InputError(
            f"{path} exists and is not a scored table. Give another --out, or remove it."
        ) from error


def is_scored(table: pd.DataFrame) -> bool:
    """Return whether `table` has all the columns that the scorer adds."""
    required_columns = {"target_phones", "response_words", "response_phones", "exclusion", *SCORE_COLUMNS}
    return required_columns <= set(table.columns)


def score_table(
    table: pd.DataFrame, options: ScoringOptions, source: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score a table from `read_responses`, and return it with its review table. Errors cite `source`."""
    if (is_unscored := get_text_column(table, "task").isin(UNSCORED_TASKS)).any():
        return _score_mixed_table(table, is_unscored, options, source)
    if (is_too_long := table["response"].str.len() > MAX_RESPONSE_CHARACTERS).any():
        raise InputError(
            f"{source}, row {is_too_long.idxmax()}: the response is longer than the limit of "
            f"{MAX_RESPONSE_CHARACTERS:,} characters. Shorten it in a copy of the table."
        )
    exclusions = find_exclusions(table, options.exclude_listeners, source)
    declared_tags = resolve_languages(table, options.language, source)
    tags = declared_tags.replace("", DEFAULT_LANGUAGE)
    languages = list(map(get_language, tags.unique()))
    check_merges(options.merges, languages)
    lexicons = load_lexicons(options.lexicon, languages)
    sole_tag = languages[0].tag if len(languages) == 1 else None
    edits = read_review_edits(options.review, sole_tag) if options.review else {}
    score_frames, review_tables = [], []
    for language in languages:
        rows = table if sole_tag else table[tags == language.tag]
        vocabulary = TargetVocabulary(
            lexicons[language.tag],
            create_dialect(options.merges, language),
            {word: edit.phones for word, edit in edits.get(language.tag, {}).items() if edit.phones},
        )
        misspellings_path = options.misspellings or (
            MISSPELLINGS_PATH if vocabulary.dialect.is_english else None
        )
        misspellings = read_misspellings(misspellings_path, language) if misspellings_path else {}
        target_indices, targets = _build_targets(rows, vocabulary, declared_tags[rows.index] != "", source)
        if not (options.language or vocabulary.dialect.is_english):
            warn_if_targets_are_english((target.text for target in targets), language.name, source)
        scores, review_table = _score_rows(
            rows, target_indices, targets, vocabulary, misspellings, edits.get(language.tag, {})
        )
        score_frames.append(scores)
        review_tables.append(review_table)

    scores = score_frames[0] if sole_tag else pd.concat(score_frames).reindex(table.index)
    scored_table = _clear_added_columns(table)
    scored_table["target_phones"] = scores["target_phones"]
    if sole_tag != DEFAULT_LANGUAGE:
        scored_table = add_language_columns(scored_table, tags)
    scores = scores[[name for name in ADDED_COLUMNS if name in scores]]
    scored_table = pd.concat([scored_table, scores, exclusions], axis=1)
    if options.merges:
        scored_table["merges"] = "|".join(options.merges)
    return scored_table, review_tables[0] if sole_tag else merge_review_tables(review_tables)


def _score_rows(
    table: pd.DataFrame,
    target_indices: IntArray,
    targets: list[ScoringTarget],
    vocabulary: TargetVocabulary,
    misspellings: Mapping[str, str],
    edits: Mapping[str, ReviewEdit],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `target_phones` and the score columns of rows in one language, and their review table."""
    dialect = vocabulary.dialect
    corrector = SpellingCorrector(
        vocabulary.lexicon, vocabulary.pronunciations, misspellings, edits, dialect.language
    )
    response_cells, is_foil = resolve_choices(table, dialect.language)
    response_indices, cells = pd.factorize(
        response_cells.mask(parse_flag_column(table, "unintelligible"), "")
    )
    responses = list(map(dialect.language.parse_text, cells.tolist()))
    inventory = ReadingInventory(targets, responses, vocabulary, corrector)
    pair_indices, first_rows = factorise_columns(target_indices, response_indices, is_foil)
    pair_targets, pair_responses = inventory.select_readings(
        target_indices[first_rows], response_indices[first_rows], is_foil[first_rows]
    )
    scorer = ResponseScorer(inventory.targets, inventory.responses, vocabulary)
    scores = scorer.score_pairs(pair_targets, pair_responses, is_foil[first_rows])
    scores = scores.drop(columns=[name for name in SENTENCE_COLUMNS if scores[name].isna().all()])
    scores = scores.astype({name: "Int16" for name in INTEGER_SCORE_COLUMNS if name in scores})
    if any(target.source.written.tokens for target in targets):
        readings = np.array([target.text for target in inventory.targets], object)
        scores.insert(0, "target_words", readings[pair_targets])

    phones_cells = get_text_column(table, "target_phones")
    default_phones = np.array(
        [dialect.inventory.format_phones(target.phones) for target in inventory.targets], object
    )
    row_scores = scores.iloc[pair_indices].set_axis(table.index)
    row_scores["target_phones"] = np.where(
        phones_cells == "", default_phones[pair_targets][pair_indices], phones_cells
    )

    review_words, response_counts = corrector.collect_corrections(
        (response.text for response in responses), np.bincount(response_indices).tolist()
    )
    review_words |= _find_guessed_targets(targets, corrector)
    review_words |= {typed_word: corrector.correct_word(typed_word) for typed_word in edits}
    return row_scores, build_review_table(review_words, response_counts, edits, dialect.language)


def _score_mixed_table(
    table: pd.DataFrame, is_unscored: pd.Series, options: ScoringOptions, source: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score the rows that are not `is_unscored`. The others keep their positions, and have no scores."""
    if is_unscored.all():
        raise InputError(
            f"{source} has only responses to the task {table['task'].iloc[0]!r}, which are not words to "
            "score. Pass it to `babblelab report`."
        )
    scored_rows, review_table = score_table(table[~is_unscored], options, source)
    other_rows = _clear_added_columns(table[is_unscored])
    other_rows["exclusion"] = find_exclusions(other_rows, options.exclude_listeners, source)
    return pd.concat([scored_rows, other_rows]).reindex(table.index), review_table


def _build_targets(
    table: pd.DataFrame, vocabulary: TargetVocabulary, is_declared: pd.Series, source: str
) -> tuple[IntArray, list[ScoringTarget]]:
    """Add the table's targets and choices to `vocabulary`. Return each row's index, and the targets."""
    keyword_cells = get_text_column(table, find_column(table, "keywords") or "keywords").fillna("")
    columns = (table["target"], get_text_column(table, "target_phones"), keyword_cells)
    target_indices, first_rows = factorise_columns(*columns)
    row_numbers = table.index[first_rows]
    rows = zip(*(map(str, column.iloc[first_rows].tolist()) for column in columns), strict=True)
    parse_cells = partial(parse_target, language=vocabulary.dialect.language)
    sources = _map_rows(lambda cells: parse_cells(*cells), rows, row_numbers, source)
    for target_source in sources:
        vocabulary.add_target(target_source)
    _map_rows(vocabulary.reject_letter_names, map(str, table["target"].iloc[first_rows]), row_numbers, source)
    vocabulary.add_choices(get_text_column(table, "choices").unique())
    texts = pd.Series([target_source.written.text for target_source in sources], row_numbers, object)
    check_targets_are_english(texts, is_declared.iloc[first_rows], vocabulary, source)
    return target_indices, _map_rows(vocabulary.build_target, sources, row_numbers, source)


def _map_rows[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], row_numbers: pd.Index, source: str
) -> list[Result]:
    """Call `function` with each item, adding its row number to any `InputError`."""
    results = []
    for row_number, item in zip(row_numbers, items, strict=True):
        try:
            results.append(function(item))
        except InputError as error:
            raise InputError(f"{source}, row {row_number}: {error}") from error
    return results


def _find_guessed_targets(
    targets: Iterable[ScoringTarget], corrector: SpellingCorrector
) -> dict[str, CorrectedWord]:
    spellings = {word for target in targets if not target.source.phones for word in target.text.split()}
    return {
        spelling: CorrectedWord(spelling, word.variants, "guessed target")
        for spelling in spellings
        if (word := corrector.correct_word(spelling)).correction_type == "guessed"
    }


def _clear_added_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drop previous scores, or rename a user's columns that have the names of score columns."""
    conflicting_names = [name for name in ADDED_COLUMNS if name in table]
    if is_scored(table):
        return table.drop(columns=conflicting_names)
    return table.rename(columns={name: f"original_{name}" for name in conflicting_names})


def find_exclusions(table: pd.DataFrame, excluded_listeners: Collection[str], source: str) -> pd.Series:
    """Return the first reason to exclude each row from the recognition rates, or "" if there is none."""
    trial_kinds = get_text_column(table, "trial_kind")
    is_listed = get_text_column(table, "listener").isin(excluded_listeners)
    masks = {
        PRACTICE: trial_kinds == PRACTICE,
        CATCH: trial_kinds == CATCH,
        EXCLUDED_LISTENER: parse_flag_column(table, "excluded") | is_listed,
        TOO_QUICK: find_premature_responses(table, source),
    }
    reason_codes = np.select(list(masks.values()), range(1, len(masks) + 1))
    reasons = np.array(["", *masks], object)[reason_codes]
    return pd.Series(reasons, table.index, dtype=object, name="exclusion")


def find_premature_responses(table: pd.DataFrame, source: str) -> pd.Series:
    """Return True where `rt_ms` is less than `duration_ms`. `imported_rt_ms` has no known time origin."""
    return parse_float_column(table, "rt_ms", source) < parse_float_column(table, "duration_ms", source)


def check_listeners_exist(listeners: Collection[str], tables: Iterable[pd.DataFrame]) -> None:
    """Raise `InputError` if a listener is in none of `tables`: a mistyped ID would exclude nobody."""
    if not listeners:
        return
    table_listeners = (get_text_column(table, "listener").unique() for table in tables)
    if unknown_listeners := set(listeners).difference(*table_listeners):
        raise InputError(f"There is no listener {min(unknown_listeners)!r} to exclude.")
