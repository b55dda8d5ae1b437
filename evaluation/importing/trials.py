"""Selecting one response and one target for each trial of an export.

A field is ruled out only by what it is: a rating, a button that continues, a question on a few screens. If a
trial still has several fields, or no trial has any, the import stops and lists them.
"""

import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import (
    CHOICE,
    DICTATION,
    PRACTICE,
    TRUE_FLAGS,
    factorise_columns,
    get_text_column,
    map_distinct,
)
from babblelab.evaluation.importing.events import (
    CLOSED_SET_KINDS,
    FIELD_COLUMN,
    INDEX,
    KEY,
    LABEL,
    NAVIGATION,
    NAVIGATION_PATTERN,
    OTHER,
    RATING,
    SPREADSHEET_PREFIX,
    TEXT,
    TIMEOUT,
    EventLog,
    ImportRequest,
    describe_columns,
    get_policy,
    get_populated_column,
    map_to_mask,
    match_value,
    parse_labels,
    resolve_column,
)
from babblelab.evaluation.importing.targets import (
    CODE_PATTERN,
    decode_response,
    find_stimuli,
    find_targets,
    infer_choices,
    infer_code_labels,
    infer_trial_kind,
    join_labels,
    make_comparison_key,
    make_comparison_keys,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import find_column

logger = logging.getLogger(__name__)

RESPONSE_KINDS = (TEXT, *CLOSED_SET_KINDS)
NUMBER_PATTERN = re.compile(r"\s*-?[\d.,]*\s*")
RATING_FIELD_PATTERN = re.compile(r"confiden|certain|rating|effort|difficult|comment|feedback", re.IGNORECASE)
IMAGE_SUFFIX_PATTERN = re.compile(r"\.(png|jpe?g|gif|svg|webp)(?=$|\|)", re.IGNORECASE)
MIN_UNMATCHED_CHOICES = 5  # so many choices without any target among them are answers to another question
MAX_LISTED_FIELDS = 20
FILTERED = "not selected by --only or --column"
RETRY = "a further attempt at a trial"
NO_RESPONSE = "no response (a stimulus, an instruction or another event)"


class TrialImporter:
    """The conversion of one export's events to a response table.

    Attributes:
        pending_filters: The `--only` options that refer to columns of the result, and are not yet applied.
        notes: Lines that describe the fields used and the rows skipped.
    """

    def __init__(self, log: EventLog, request: ImportRequest) -> None:
        self.pending_filters: dict[str, str] = {}
        self.notes: list[str] = []
        self._log, self._request = log, request
        self._cells = log.cells.reset_index(drop=True)
        self._events = log.events.reset_index(drop=True).assign(
            row=log.cells.index,
            choices=get_text_column(self._cells, "choices"),
            keys=get_populated_column(self._cells, ["keys"]),
            is_selected=True,
        )
        self._events = self._events.astype({"kind": object, "value": object, "field": object})
        self._skipped_rows: dict[str, list[pd.Series]] = defaultdict(list)
        self._field_filters: list[str] = []
        self._is_field_explicit = False

    def import_trials(self) -> pd.DataFrame:
        """Return one row per trial, indexed by the row number of its response.

        Raises:
            InputError: The response, the target or the phase of a trial is missing or ambiguous.
        """
        for reason in set(self._events["skip_reason"].unique()) - {""}:
            self._skip(self._events["skip_reason"] == reason, reason)
        self._apply_filters()
        self._apply_response_column()
        if not self._is_field_explicit:
            self._skip(self._events["kind"] == OTHER, NO_RESPONSE)
        if self._events.empty:
            raise self._make_no_response_error()
        targets, correct_codes, origin = find_targets(self._get_cells(), self._events, self._request)
        if "target" in self._request.columns:
            origin = f"column {self._request.columns['target']!r}"
        self._events = self._events.assign(target=targets, correct_code=correct_codes)
        self._skip(targets == "", "no target")
        if self._events.empty:
            raise InputError(f"{self._request.source}: no response has a target in {origin}.")
        self._decode_responses()
        self._classify_events()
        self._skip_retries()
        responses = self._select_responses()
        self._check_labels(responses)
        trials = self._skip_repeated_trials(self._add_timeouts(responses))
        self.notes = [
            f"response: {_format_values(responses['field'].unique())}",
            f"target: {origin}",
            *self._log.notes,
            *self._describe_omissions(trials),
        ]
        return self._build_table(trials)

    def _get_cells(self) -> pd.DataFrame:
        return self._cells.loc[self._events.index]

    def _skip(self, mask: pd.Series, reason: str) -> None:
        self._skipped_rows[reason].append(self._events["row"][mask])
        self._events = self._events[~mask].copy()

    def _apply_filters(self) -> None:
        field_keys = set(map(normalise_column_name, self._log.field_columns))
        for name, value in self._request.only.items():
            cells = self._get_cells()
            bare_name = re.sub(rf"(?i)^{SPREADSHEET_PREFIX}", "", name)
            column = (
                find_column(cells, f"{SPREADSHEET_PREFIX} {name}") if not find_column(cells, name) else name
            )
            names = (column or bare_name, f"original_{name}")
            masks = [match_value(cells[found], value) for n in names if (found := find_column(cells, n))]
            mask = next((mask for mask in masks if mask.any()), None)
            if normalise_column_name(name) == normalise_column_name(FIELD_COLUMN):
                self._field_filters.append(value)
                self._is_field_explicit = True
            elif mask is None or normalise_column_name(name) == "response":
                self.pending_filters[bare_name.strip()] = value
            elif normalise_column_name(name) in field_keys:
                self._events["is_selected"] &= mask
                self._is_field_explicit = True
            else:
                self._skip(~mask, FILTERED)

    def _apply_response_column(self) -> None:
        """Apply `--column response=NAME`, where NAME is a field or any column."""
        name, events = self._request.columns.get("response"), self._events
        if not name or normalise_column_name(name) in map(normalise_column_name, self._log.value_columns):
            return
        self._is_field_explicit = True
        is_column = bool(find_column(self._cells, name))
        if match_value(events["field"], name).any() or (not is_column and _match_field(events, name).any()):
            self._field_filters.append(name)
            return
        values = self._get_cells()[resolve_column(self._cells, name, self._request.source)]
        is_closed = events["kind"].isin(CLOSED_SET_KINDS)
        is_closed &= ~map_to_mask(events["value"], NAVIGATION_PATTERN.fullmatch)
        is_code = map_to_mask(values, CODE_PATTERN.fullmatch)
        kinds = np.select(
            [values == "", is_closed & is_code, is_closed], [TIMEOUT, events["kind"], LABEL], TEXT
        )
        # The column may repeat its value in every row of a trial. The row of an input then gives the task.
        ranks = np.select([events["kind"] == TEXT, is_closed], [0, 1], 2)
        self._events = events.assign(value=values, field=name, kind=kinds.astype(object))
        ranked = self._events.iloc[np.argsort(ranks, kind="stable")]
        is_repeat = ranked.duplicated(["trial", "value", "is_selected"]).reindex(events.index)
        self._skip(is_repeat & (values != ""), NO_RESPONSE)

    def _decode_responses(self) -> None:
        """Replace button indices and keys by their labels, where the export or an option gives them."""
        events = self._events
        coded = events[events["kind"].isin((INDEX, KEY)) | (events["keys"] != "") & (events["kind"] == LABEL)]
        coded = coded[(coded["kind"] == INDEX) | (coded["keys"] != "")]
        labels = pd.Series(
            list(map(decode_response, coded["value"], coded["choices"], coded["keys"], strict=True)),
            coded.index,
            object,
        ).dropna()
        events.loc[labels.index, "value"] = labels
        events.loc[labels.index, "kind"] = LABEL
        is_coded = events["kind"].isin((INDEX, KEY)) & (events["correct_code"] != "")
        for field in events["field"][is_coded].unique():
            rows = events[(events["field"] == field) & (is_coded | (events["kind"] == TIMEOUT))]
            trials = events[events["correct_code"] != ""].drop_duplicates("trial")
            words = infer_code_labels(self._cells.loc[trials.index], trials["target"], trials["correct_code"])
            rows = rows[rows["trial"].isin(trials["trial"])]
            codes = rows["value"].str.casefold()
            if (
                words.columns.empty
                or not codes.isin(["", *words.columns]).all()
                or (trials["target"] == trials["correct_code"]).all()
            ):
                continue
            words = words.set_axis(trials["trial"]).loc[rows["trial"]].set_axis(rows.index)
            events.loc[rows.index, "choices"] = join_labels(words)
            for code in words:
                indices = rows.index[codes == code]
                events.loc[indices, "value"] = words[code][indices]
                events.loc[indices, "kind"] = LABEL

    def _classify_events(self) -> None:
        """Mark navigation and ratings by their labels and values, and note which values are targets."""
        events = self._events
        targets, values = make_comparison_keys(events["target"]), make_comparison_keys(events["value"])
        vocabulary = set(targets.unique())
        is_number = map_to_mask(events["value"], NUMBER_PATTERN.fullmatch)
        is_target = values.isin(vocabulary)
        offers_target = map_to_mask(
            events["choices"],
            lambda cell: vocabulary.intersection(map(make_comparison_key, parse_labels(cell))),
        )
        kinds = events["kind"]
        is_closed = kinds.isin((LABEL, KEY))
        is_navigation = is_closed & map_to_mask(events["value"], NAVIGATION_PATTERN.fullmatch)
        is_navigation &= ~is_target & ~offers_target & (events["value"] != "")
        # "next" is a foil for "nest" if it is the trial's only input, on buttons that offer targets.
        is_word_field = is_target.groupby([events["field"], events["section"]]).transform("any")
        is_navigation &= ~is_word_field | events.duplicated("trial", keep=False)
        is_other_question = (kinds == LABEL) & (events["choices"] != "") & ~offers_target & ~is_target
        is_word_scale = (kinds == RATING) & (is_target & ~is_number).groupby(events["field"]).transform("any")
        is_numeric_field = (is_number.groupby(events["field"]).transform("all")) & (values != "").groupby(
            events["field"]
        ).transform("any")
        has_numeric_targets = map_to_mask(targets, _is_numeral).groupby(events["field"]).transform("any")
        is_typed_rating = (kinds == TEXT) & is_numeric_field & ~has_numeric_targets
        events["kind"] = np.select(
            [is_navigation, is_other_question | is_typed_rating, is_word_scale],
            [NAVIGATION, RATING, LABEL],
            kinds,
        )
        events["is_target"] = is_target | offers_target & (kinds == LABEL)
        is_sentence = (kinds == TEXT) & ~is_target & map_to_mask(targets, lambda target: " " in target)
        events.loc[is_sentence, "is_target"] = np.array(
            list(map(_shares_words, targets[is_sentence], values[is_sentence], strict=True)), bool
        )

    def _skip_retries(self) -> None:
        """Keep a field's first attempt in each trial. Any other repetition becomes a field of its own."""
        inputs = self._events[self._events["kind"].isin(RESPONSE_KINDS)]
        cells, keys = self._cells.loc[inputs.index], [inputs["trial"], inputs["field"]]
        attempts = pd.to_numeric(get_populated_column(cells, ["Attempt"]), errors="coerce").fillna(np.inf)
        is_retry = attempts > attempts.groupby(keys).transform("min")
        is_incorrect = get_populated_column(cells, ["Correct"]).str.lower().isin(("0", "false"))
        is_retry |= (
            np.isinf(attempts) & is_incorrect.groupby(keys).shift(fill_value=False) & (inputs["kind"] != TEXT)
        )
        is_retry |= np.isinf(attempts) & inputs.duplicated(["trial", "field", "value"])
        self._skip(is_retry.reindex(self._events.index, fill_value=False), RETRY)
        inputs = inputs[~is_retry]
        counts = inputs.groupby(["trial", "field"]).cumcount() + 1
        counts = counts[counts > 1]
        self._events.loc[counts.index, "field"] = [
            f"{field}#{count}" for field, count in zip(inputs["field"][counts.index], counts, strict=True)
        ]

    def _select_responses(self) -> pd.DataFrame:
        events = self._events
        for name in self._field_filters:
            events["is_selected"] &= _match_field(events, name)
        inputs = events[events["is_selected"] & (events["kind"] != TIMEOUT)]
        responses = inputs[inputs["kind"].isin(RESPONSE_KINDS)]
        if responses.empty and self._is_field_explicit:
            responses = inputs[inputs["kind"] != OTHER] if (inputs["kind"] != OTHER).any() else inputs
        if responses.empty:
            raise self._make_no_response_error()
        responses = responses[~responses["field"].isin(_find_secondary_fields(responses))]
        if (is_ambiguous := responses.duplicated("trial", keep=False)).any():
            raise InputError(
                f"{self._request.source}, row {responses['row'][is_ambiguous.idxmax()]}: the trial has "
                f"several responses. Select the field to score:{_list_field_options(responses[is_ambiguous])}"
            )
        return responses

    def _make_no_response_error(self) -> InputError:
        inputs = self._events[~self._events["kind"].isin((TIMEOUT, OTHER))]
        options = f" Or select one of these fields:{_list_field_options(inputs)}" if len(inputs) else ""
        return InputError(
            f"{self._request.source}: no row{' that matches --only' if self._request.only else ''} is a "
            "typed or selected word. Name the column that holds the responses, as in "
            "--column response=Answer. "
            f"{describe_columns(self._cells)}{options}"
        )

    def _check_labels(self, responses: pd.DataFrame) -> None:
        """Reject closed-set responses that cannot be compared with the targets."""
        for field, rows in responses[responses["kind"].isin(CLOSED_SET_KINDS)].groupby("field"):
            rows = rows[rows["value"] != ""]
            indices = rows[(rows["kind"] == INDEX) & (rows["target"] != rows["correct_code"])]
            if len(indices):
                raise InputError(
                    f"{self._request.source}, row {indices['row'].iloc[0]}: the response is a button index, "
                    "but the row does not give the button's label. Name the columns that hold the labels "
                    "(--column choices=NAME, or --column 'choices=LEFT|RIGHT'), or list them in order "
                    f"(--value 'choices=bad|bed|bid').{_list_other_fields(responses, field)}"
                )
            are_codes = (rows["kind"] == KEY).all() or all(
                map(CODE_PATTERN.fullmatch, rows["value"].unique())
            )
            is_other_question = len(rows) >= MIN_UNMATCHED_CHOICES and not self._is_field_explicit
            if len(rows) and not rows["is_target"].any() and (are_codes or is_other_question):
                raise InputError(
                    f"{self._request.source}, row {rows['row'].iloc[0]}: no response in {field!r} "
                    f"({_format_values(rows['value'].unique())}) is a target "
                    f"({_format_values(rows['target'].unique())}). Name the column that holds the selected "
                    "word (--column response=NAME), or give the word for each response, as in --value "
                    "'keys=f|j' with --value 'choices=bad|bed' or --column 'choices=LEFT|RIGHT'."
                    f"{_list_other_fields(responses, field)}"
                )

    def _add_timeouts(self, responses: pd.DataFrame) -> pd.DataFrame:
        """Add an empty response for each trial that ended without one, in a section that records them."""
        responses = responses.assign(
            task=np.where(responses["kind"].isin(CLOSED_SET_KINDS), CHOICE, DICTATION)
        )
        others = self._events.drop(responses.index)
        is_end = others["kind"].isin((TIMEOUT, NAVIGATION)) & ~others["trial"].isin(responses["trial"])
        is_end &= others["section"].isin(responses["section"])
        # A trial that was answered in a field that an option deselected belongs to another task.
        is_deselected = others["kind"].isin(RESPONSE_KINDS) & ~others["is_selected"]
        is_end &= (others["kind"] == TIMEOUT) | ~others["trial"].isin(others["trial"][is_deselected])
        is_end &= (others["kind"] == TIMEOUT) | ~others["is_inherited"]
        timeouts = others[is_end].drop_duplicates("trial").assign(value="", rt_ms="", kind=TIMEOUT, field="")
        trials = pd.concat([responses, timeouts]).sort_index()
        trials["task"] = trials.groupby("section")["task"].ffill().groupby(trials["section"]).bfill()
        return trials

    def _skip_repeated_trials(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Handle a design that presents a trial again after an error, and does not number the attempts."""
        policy = get_policy(self._request, "repeats", ("skip", "keep"))
        stimuli = get_text_column(self._cells, "stimulus")[trials.index]
        items = pd.Series(factorise_columns(trials["target"], stimuli, trials["section"])[0], trials.index)
        is_error = make_comparison_keys(trials["value"]) != make_comparison_keys(trials["target"])
        listeners = trials["listener"]
        is_repeat = items == items.groupby(listeners).shift()
        is_retry = is_repeat & is_error.groupby(listeners).shift(fill_value=False)
        if policy == "skip":
            self._skip(self._events["trial"].isin(trials["trial"][is_retry]), RETRY)
            return trials[~is_retry]
        retry_count, error_count = is_retry.sum(), (is_error & ~is_repeat).sum()
        if policy is None and items.nunique() > 1 and is_repeat.sum() == retry_count >= max(error_count, 1):
            raise InputError(
                f"{self._request.source}, row {trials['row'][is_retry.idxmax()]}: a trial is repeated after "
                "each error, and never otherwise. To score first attempts only, pass --value repeats=skip. "
                "To score every repetition, pass --value repeats=keep."
            )
        return trials

    def _describe_omissions(self, trials: pd.DataFrame) -> Iterable[str]:
        is_unread = ~self._events["trial"].isin(trials["trial"])
        if unread_count := self._events["trial"][is_unread].nunique():
            first_row = self._events["row"][is_unread].iloc[0]
            yield f"unscored trials without a response field: {unread_count:,}, from row {first_row}"
        if empty_count := (trials["value"] == "").sum():
            yield f"trials with an empty response or a timeout, scored as incorrect: {empty_count:,}"
        self._events = self._events.drop(trials.index)
        inputs = self._events[self._events["kind"].isin((*RESPONSE_KINDS, RATING))]
        for field in inputs["field"].unique()[:MAX_LISTED_FIELDS]:
            mask = (self._events["field"] == field) & self._events.index.isin(inputs.index)
            self._skip(mask, f"the field {field!r}, which is not the response")
            if inputs["row"][inputs["field"] == field].isin(trials["row"]).all():
                yield f"ignored the field {field!r}"
        self._skip(self._events["kind"] == NAVIGATION, "a button or key that replays or continues")
        self._skipped_rows[NO_RESPONSE].append(self._events["row"])
        described_rows = set(trials["row"])
        for reason, parts in self._skipped_rows.items():
            rows = [row for row in pd.concat(parts).unique() if row not in described_rows]
            described_rows.update(rows)
            if rows:
                count = f"{len(rows):,} rows, from row" if len(rows) > 1 else "row"
                yield f"skipped {count} {rows[0]}: {reason}"

    def _build_table(self, trials: pd.DataFrame) -> pd.DataFrame:
        cells, request = self._cells.loc[trials.index], self._request
        tasks = get_text_column(cells, "task")
        tasks = tasks.mask(tasks == "", trials["task"])
        columns = {
            "listener": trials["listener"],
            "task": tasks,
            "target": trials["target"],
            "response": trials["value"],
            FIELD_COLUMN: trials["field"],
            "choices": self._find_choices(cells, trials),
            "trial_kind": self._find_trial_kinds(cells, trials),
            "imported_rt_ms": cells.get("imported_rt_ms", trials["rt_ms"]),
        }
        for name in ("target", "response", "choices"):  # a picture stands for the word in its file name
            columns[name] = map_distinct(columns[name], lambda cell: IMAGE_SUFFIX_PATTERN.sub("", cell))
        if not request.is_explicit("stimulus"):
            columns["stimulus"] = find_stimuli(cells, trials["target"], request.source)
        if (
            not request.is_explicit("task")
            and "task" in cells
            and not cells["task"].isin(("", CHOICE, DICTATION)).all()
        ):
            columns |= {"original_task": cells["task"], "task": trials["task"]}
        for name in ("target", "response"):
            if name in cells and (cells[name] != columns[name]).any() and f"original_{name}" not in cells:
                columns[f"original_{name}"] = cells[name]
        rows = trials["row"]
        if not rows.is_unique:  # a row of a wide export holds several trials
            rows = rows.astype(str) + ", trial " + (rows.groupby(rows).cumcount() + 1).astype(str)
        return cells.assign(**columns).set_axis(pd.Index(rows.to_numpy()))

    def _find_choices(self, cells: pd.DataFrame, trials: pd.DataFrame) -> pd.Series:
        choices = map_distinct(trials["choices"], lambda cell: "|".join(parse_labels(cell)))
        if self._request.is_explicit("choices"):
            return choices
        # The `choices` of a keyboard trial are its keys, which are not alternatives to a word.
        has_target = [
            make_comparison_key(target) in map(make_comparison_key, cell.split("|")) if cell else False
            for target, cell in zip(trials["target"], choices, strict=True)
        ]
        is_task_choice = trials["task"] == CHOICE
        choices = choices.where(is_task_choice & np.array(has_target), "")
        for _, rows in trials[(choices == "") & is_task_choice].groupby("section"):
            choices.loc[rows.index] = infer_choices(cells.loc[rows.index], rows)
        return choices

    def _find_trial_kinds(self, cells: pd.DataFrame, trials: pd.DataFrame) -> pd.Series:
        given_kinds = get_text_column(cells, "trial_kind")
        if self._request.is_explicit("trial_kind"):
            return given_kinds
        phases = [phase.to_numpy(object)[trials.index] for phase in self._log.phases]
        codes, first_rows = factorise_columns(np.zeros(len(trials)), *phases)
        names = [tuple(phase[index] for phase in phases) for index in first_rows]
        kinds = pd.Series(np.array(list(map(infer_trial_kind, names)), object)[codes], trials.index, object)
        flags = get_populated_column(cells, ["practice", "is_practice"]).str.lower()
        kinds = given_kinds.mask(given_kinds == "", kinds.mask(flags.isin(TRUE_FLAGS), PRACTICE))
        is_only_training = (kinds == PRACTICE).all() and all(
            "training" in " ".join(row).lower() for row in names
        )
        if kinds.isna().any() or is_only_training:
            index = int(np.argmax(kinds.isna()))
            raise InputError(
                f"{self._request.source}, row {trials['row'].iloc[index]}: cannot determine whether "
                f"{_format_values(filter(None, names[codes[index]]))} is practice or a test. Pass --value "
                "trial_kind=test, with --only to leave out any practice, or pass --column trial_kind=NAME."
            )
        return kinds


def _match_field(events: pd.DataFrame, name: str) -> pd.Series:
    """Return True for the field `name`. Its last component suffices: "Q0" matches "survey-text.Q0"."""
    key = name.casefold()
    if (is_exact := match_value(events["field"], name)).any():
        return is_exact
    return map_to_mask(events["field"], lambda field: field.casefold().endswith((f".{key}", f"/{key}")))


def _is_numeral(target: str) -> bool:
    numerals = r"zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred"
    return bool(re.fullmatch(rf"((\d+|{numerals})\b ?)+", target))


def _shares_words(target: str, response: str) -> bool:
    words = set(target.split())
    return 2 * len(words.intersection(response.split())) >= len(words)


@dataclass(frozen=True)
class _FieldSummary:
    """What all of a field's events have in common."""

    event_count: int
    has_target: bool  # some value is a target
    is_text: bool

    is_constant: bool
    is_numeric: bool  # or empty
    is_inherited: bool
    has_rating_name: bool

    def is_secondary_to(self, other: _FieldSummary) -> bool:
        """Return whether, in a trial with both fields, this one is evidently not the response."""
        if other.has_rating_name:
            return False
        if self.has_target:
            return self.has_rating_name and self.is_numeric
        is_occasional = self.is_inherited and 2 * self.event_count <= other.event_count
        if other.has_target:
            return not self.is_text or self.is_numeric or self.has_rating_name or is_occasional
        # An unlabelled button that is always the one pressed only continues.
        return other.is_text and (is_occasional or (self.is_constant and not self.is_text))


def _summarise_field(name: str, events: pd.DataFrame) -> _FieldSummary:
    values = events["value"].unique()
    return _FieldSummary(
        event_count=len(events),
        has_target=events["is_target"].any(),
        is_text=(events["kind"] == TEXT).all(),
        is_constant=len(values) == 1 < len(events),
        is_numeric=all(map(NUMBER_PATTERN.fullmatch, values)),
        is_inherited=events["is_inherited"].all(),
        has_rating_name=bool(RATING_FIELD_PATTERN.search(name)),
    )


def _find_secondary_fields(responses: pd.DataFrame) -> set[str]:
    """Return the fields that compete with another field, and are evidently not the response."""
    fields_by_trial = defaultdict(list)
    contested = responses[responses.duplicated("trial", keep=False)]
    for trial, name in zip(contested["trial"], contested["field"], strict=True):
        fields_by_trial[trial].append(name)
    summaries = {
        str(name): _summarise_field(str(name), events) for name, events in responses.groupby("field")
    }
    pairs = {pair for names in set(map(tuple, fields_by_trial.values())) for pair in permutations(names, 2)}
    # A closing comment has no competitor in its trial if that trial timed out.
    is_last = responses["trial"] == responses.groupby("listener")["trial"].transform("last")
    is_closing = (is_last & responses["is_inherited"]).groupby(responses["field"]).all()
    pairs.update(product(is_closing.index[is_closing], is_closing.index[~is_closing]))
    return {
        name
        for name, other in pairs
        if summaries[name].is_secondary_to(summaries[other])
        and not summaries[other].is_secondary_to(summaries[name])
    }


def _format_values(values: Iterable[str], max_count: int = 4) -> str:
    texts = [repr(value[:60]) for value in values]
    return ", ".join(texts[:max_count]) + (", ..." if len(texts) > max_count else "")


def _list_field_options(events: pd.DataFrame) -> str:
    groups = list(events.groupby("field", sort=False)["value"])[:MAX_LISTED_FIELDS]
    return "".join(
        f"\n  --only {shlex.quote(f'{FIELD_COLUMN}={field}')}  ({_format_values(values.unique())})"
        for field, values in groups
    )


def _list_other_fields(responses: pd.DataFrame, field: object) -> str:
    others = responses[responses["field"] != field]
    return f" Or score another field:{_list_field_options(others)}" if len(others) else ""
