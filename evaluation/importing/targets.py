"""Finding what an export's trials presented: the target, the stimulus, the alternatives and the phase."""

import logging
import re
from collections import Counter
from pathlib import PurePosixPath

import pandas as pd

from babblelab.evaluation.columns import CATCH, PRACTICE, TEST, get_text_column, map_distinct
from babblelab.evaluation.importing.events import (
    CLOSED_SET_KINDS,
    INDEX,
    KEY,
    NULL_CELLS,
    TARGET_COLUMNS,
    ImportRequest,
    describe_columns,
    find_audio_files,
    list_columns,
    map_to_mask,
    parse_labels,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.file_names import NUMBERED_STEM
from babblelab.stimuli.lexicon import Lexicon

logger = logging.getLogger(__name__)

CODE_PATTERN = re.compile(r"\w|\d\d|(arrow)?(left|right|up|down)|num_\d", re.IGNORECASE)  # an index or a key
MASKER_PATTERN = re.compile(
    r"mask|noise|babble|background|foil|distract|competitor|prime|beep|feedback", re.IGNORECASE
)
FOIL_COLUMN_PATTERN = re.compile(r"foil|distract|competitor", re.IGNORECASE)
OPTION_COLUMN_PATTERN = re.compile(
    r"(opt(ion)?|choice|button|btn|alt(ernative)?|resp(onse)?|word|answer|label)[ _]?(\d+|[a-f]|left|right)"
    r"|(left|right)([ _]?(word|option|choice|button|label|text))?",
    re.IGNORECASE,
)
NEGATED_PHASE_PATTERN = re.compile(
    r"\b(pre|post|before|after|no|non|without) ?(practi[cs]e|training)|(practi[cs]e|training) (and|plus) \w+"
    r"|\w+ (and|plus|with) (practi[cs]e|training)"
)
PRACTICE_PATTERN = re.compile(r"practi[cs]e|\bprac\b|warm ?up|familiari[sz]ation")
CATCH_PATTERN = re.compile(r"\bcatch\b|(attention|headphones?) ?(check|screen)|sound ?check")
TEST_PATTERN = re.compile(r"\b(pre|post)?test|\bmain\b")


def make_comparison_keys(column: pd.Series) -> pd.Series:
    """Return the cells without case and punctuation, for comparing responses, labels and targets."""
    return map_distinct(column, make_comparison_key)


def make_comparison_key(text: str) -> str:
    """Return `text` without case and punctuation."""
    return " ".join(re.findall(r"\w+", text.casefold()))


def find_targets(
    cells: pd.DataFrame, events: pd.DataFrame, request: ImportRequest
) -> tuple[pd.Series, pd.Series, str]:
    """Find each event's target.

    Returns:
        The targets, the correct key or button index where a column gives it, and the targets' origin.

    Raises:
        InputError: Several columns could hold the target and they differ, or none does.
    """
    columns = [column.mask(column.isin(NULL_CELLS), "") for column in list_columns(cells, TARGET_COLUMNS)]
    is_explicit = request.is_explicit("target")
    columns = [
        column
        for column in columns
        if (column != "").any()
        and ((is_explicit and column.name == "target") or not map_to_mask(column, find_audio_files).any())
    ]
    code_columns = [column for column in columns if _holds_codes(column, events)]
    codes = code_columns[0] if code_columns else get_text_column(cells, "")
    word_columns = [column for column in columns if not any(column is other for other in code_columns)]
    if is_explicit or any(column.name == "target" for column in word_columns):
        word_columns = [column for column in word_columns if column.name == "target"]
    if word_columns:
        origin = " and ".join(f"column {column.name!r}" for column in word_columns)
        return _merge_target_columns(word_columns, events, request.source), codes, origin
    labels = pd.Series(
        list(map(decode_response, codes, events["choices"], events["keys"], strict=True)), cells.index
    )
    if (labels := labels.where(events["kind"].isin((INDEX, KEY)))).notna().any():
        targets = labels.groupby(events["trial"]).transform("first").fillna("")
        return targets, codes, f"the alternative that column {codes.name!r} selects"
    if is_explicit or (codes.name == "target" and not (events["kind"] == INDEX).any()):
        return codes, codes, "column 'target'"
    if (targets := _extract_targets_from_files(cells, events)) is not None:
        return targets, codes, "the names of the audio files"
    advice = ""
    if code_columns:
        advice = (
            f"{codes.name!r} holds keys or button indices: give their labels, as in "
            "--value 'choices=bad|bed' (and --value 'keys=f|j'), or score the codes themselves with "
            f"--column 'target={codes.name}'. "
        )
    raise InputError(
        f"{request.source}: cannot determine the target word of each trial. Name the column that holds it, "
        f"as in --column target=Word. {advice}{describe_columns(cells)}"
    )


def _holds_codes(column: pd.Series, events: pd.DataFrame) -> bool:
    """Return whether `column` gives the correct key or button index, and not a word."""
    values = set(column[column != ""].str.casefold())
    is_index = (events["kind"] == INDEX) & (column != "")
    if is_index.any() and all(value.isdecimal() and len(value) < 3 for value in values):
        is_label = (
            cell in parse_labels(choices)
            for cell, choices in zip(column[is_index], events["choices"][is_index], strict=True)
        )
        has_typed_match = ((events["value"] == column) & ~is_index & (column != "")).any()
        return not (all(is_label) or has_typed_match)
    keys = set(events["value"][events["kind"] == KEY].str.casefold())
    return bool(keys & values) and all(map(CODE_PATTERN.fullmatch, values))


def _merge_target_columns(columns: list[pd.Series], events: pd.DataFrame, source: str) -> pd.Series:
    targets = columns[0]
    for column in columns[1:]:
        is_conflict = (
            (targets != "") & (column != "") & (make_comparison_keys(targets) != make_comparison_keys(column))
        )
        if is_conflict.any():
            index = is_conflict.idxmax()
            options = "".join(f"\n  --column 'target={other.name}'  ({other[index]!r})" for other in columns)
            raise InputError(
                f"{source}, row {events['row'][index]}: several columns could hold the target. "
                f"Select one:{options}"
            )
        targets = targets.mask(targets == "", column)
    return targets


def _list_stimulus_files(cells: pd.DataFrame) -> list[list[str]]:
    """Return each row's audio files, without those in columns that are named as maskers or foils."""
    columns = [
        files
        for name in cells
        if name != "response" and not MASKER_PATTERN.search(name)
        if (files := map_distinct(cells[name], find_audio_files)).astype(bool).any()
    ]
    rows = zip(*columns, strict=True) if columns else [()] * len(cells)
    return [list(dict.fromkeys(file for files in row for file in files)) for row in rows]


def _extract_stem(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/").partition("?")[0]).stem


def _extract_targets_from_files(cells: pd.DataFrame, events: pd.DataFrame) -> pd.Series | None:
    """Return the words in file names such as bad_2.wav, or None unless each trial has one dictionary word."""
    file_lists = _list_stimulus_files(cells)
    constant_files = (
        set.intersection(*(set(files) for files in file_lists if files)) if any(file_lists) else set()
    )
    stems = [[_extract_stem(file) for file in files if file not in constant_files] for files in file_lists]
    words = [
        {match[1] if (match := NUMBERED_STEM.fullmatch(stem)) else stem for stem in row} for row in stems
    ]
    vocabulary, lexicon = set().union(*words), Lexicon()
    if (
        len(vocabulary) < 2
        or any(len(row) > 1 for row in words)
        or not all(word in lexicon for word in vocabulary)
    ):
        return None
    return pd.Series([min(row, default="") for row in words], events.index)


def find_stimuli(cells: pd.DataFrame, targets: pd.Series, source: str) -> pd.Series:
    """Return each trial's audio file, or "" where it has several and none is identifiably the target's."""
    file_lists = _list_stimulus_files(cells)
    if not any(file_lists):
        return get_text_column(cells, "stimulus")
    # A file that accompanies every one of several targets is a masker or a cue.
    target_counts = Counter(
        file
        for file, _ in {
            (file, target) for files, target in zip(file_lists, targets, strict=True) for file in files
        }
    )
    target_count = targets.nunique()
    stimuli = []
    for files, target, cell in zip(file_lists, targets, get_text_column(cells, "stimulus"), strict=True):
        if target_count > 1 and (len(files) > 1 or len(target_counts) == 1):
            files = [file for file in files if target_counts[file] < target_count]
        if len(files) > 1:
            words = target.casefold()
            files = (
                [file for file in files if words in re.findall(r"[^\W\d_]+", _extract_stem(file).casefold())]
                or [file for file in files if file == cell]
                or [file for file in files if not MASKER_PATTERN.search(file)]
            )
        stimuli.append(files[0] if len(files) == 1 else "")
    if unknown_count := sum(
        bool(files) and not stimulus for files, stimulus in zip(file_lists, stimuli, strict=True)
    ):
        logger.warning(
            f"{source}: the stimulus of {unknown_count:,} trials is left empty, because none of their "
            "audio files is identifiably the target's. Name its column with --column stimulus=NAME."
        )
    return pd.Series(stimuli, cells.index)


def decode_response(code: str, choices: str, keys: str) -> str | None:
    """Return the label that a key in `keys`, or else a button index, selects from `choices`, or None."""
    if not choices:
        return None
    labels = parse_labels(choices)
    codes = [key.casefold() for key in parse_labels(keys)] or list(map(str, range(len(labels))))
    return dict(zip(codes, labels, strict=False)).get(code.casefold())


def infer_code_labels(cells: pd.DataFrame, targets: pd.Series, correct_codes: pd.Series) -> pd.DataFrame:
    """Infer the word that each key or button stands for, from the trials in which it is the correct one.

    Returns:
        A column of words for each code, or no columns unless every code has one word or one column of words.
    """
    codes = correct_codes.str.casefold()
    masks = {code: codes == code for code in sorted(set(codes) - {""})}
    matches = {name: is_match for name in cells if not (is_match := cells[name] == targets).all()}
    names = {
        code: [name for name, is_match in matches.items() if (is_match == mask)[codes != ""].all()]
        for code, mask in masks.items()
    }
    if len(masks) > 1 and all(len(candidates) == 1 for candidates in names.values()):
        return pd.DataFrame({code: cells[candidates[0]] for code, candidates in names.items()})
    words = {code: targets[mask].unique() for code, mask in masks.items()}
    if len(masks) > 1 and targets[codes != ""].nunique() == sum(map(len, words.values())) == len(masks):
        return pd.DataFrame({code: candidates[0] for code, candidates in words.items()}, cells.index)
    return pd.DataFrame(index=cells.index)


def infer_choices(cells: pd.DataFrame, events: pd.DataFrame) -> pd.Series:
    """Return the alternatives from columns such as `option1` and `option2`, or "" where there are none.

    The columns are accepted only if they include every trial's target and response.
    """
    targets, responses = make_comparison_keys(events["target"]), make_comparison_keys(events["value"])
    keys = {}
    for name in cells:
        is_named = OPTION_COLUMN_PATTERN.fullmatch(name) or FOIL_COLUMN_PATTERN.search(name)
        if is_named or (cells[name] == events["target"]).any():
            column = make_comparison_keys(cells[name])
            is_copy = (column == targets).all() or (column == responses).all()
            is_word = not map_to_mask(cells[name], find_audio_files).any()
            if name != "response" and is_word and (is_named or not is_copy):
                keys[name] = column
    stems = {re.sub(r"\d+", "", name) for name in keys}
    siblings = [name for name in cells if re.search(r"\d", name) and re.sub(r"\d+", "", name) in stems]
    options = cells[[name for name in cells if name in keys or name in siblings]]
    if any(map(FOIL_COLUMN_PATTERN.search, keys)):
        options = options.assign(target=events["target"])
    if options.columns.empty:
        return get_text_column(cells, "")
    option_keys = options.apply(make_comparison_keys)
    has_options = (option_keys != "").sum(axis=1) > 1
    is_consistent = option_keys.eq(targets, axis=0).any(axis=1) & (
        option_keys.eq(responses, axis=0).any(axis=1)
        | ~events["kind"].isin(CLOSED_SET_KINDS)
        | (responses == "")
    )
    return join_labels(options).where(has_options & is_consistent[has_options].all(), "")


def join_labels(columns: pd.DataFrame) -> pd.Series:
    """Join each row's distinct, non-empty cells by "|"."""
    rows = columns.itertuples(index=False, name=None)
    return pd.Series(
        ["|".join(dict.fromkeys(filter(None, row))) for row in rows], columns.index, dtype=object
    )


def infer_trial_kind(phases: tuple[str, ...]) -> str | None:
    """Classify a trial by the names of its phases, the most specific first. Return None if ambiguous.

    "Training" is ambiguous beside "test", because a training study tests its listeners too.
    """
    is_test = False
    for phase in phases:
        words = re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", phase.replace("&", " and ")).lower()
        words = NEGATED_PHASE_PATTERN.sub("", " ".join(words.split()))
        is_test |= bool(TEST_PATTERN.search(words))
        if PRACTICE_PATTERN.search(words):
            return PRACTICE
        if CATCH_PATTERN.search(words):
            return CATCH
        if re.search(r"\btraining", words):
            return None if is_test else PRACTICE
    return TEST
