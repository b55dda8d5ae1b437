"""jsPsych's exports, which have one row per screen.

A trial usually spans several rows, such as a fixation cross, the audio, a form and a rating, and no column
links them. They are grouped by their order, targets and audio files.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import factorise_columns, get_text_column, map_distinct
from babblelab.evaluation.importing.events import (
    INDEX,
    KEY,
    LABEL,
    LISTENER_COLUMNS,
    NAVIGATION_PATTERN,
    OTHER,
    PHASE_COLUMNS,
    RATING,
    TARGET_COLUMNS,
    TEXT,
    TIMEOUT,
    EventLog,
    ImportRequest,
    Platform,
    build_events,
    fill_listeners,
    find_audio_files,
    get_populated_column,
    list_columns,
    map_to_mask,
    parse_json_or_text,
    parse_labels,
)
from babblelab.stimuli.tables import find_column

type Input = tuple[str, str, str]  # the field, kind and value

VALUE_COLUMNS = ("response", "responses", "button_pressed", "key_press")  # the last three before version 6.3
SCREEN_COLUMNS = (*VALUE_COLUMNS, "rt", "choices", "keys", "stimulus")  # never copied to a trial's other rows
# The first pattern that a plugin's name contains gives its kind. Any other plugin records text.
KINDS_BY_PATTERN = {
    r"^(instructions|preload|fullscreen|call-function|browser-check|pipe)$|-(audio|video)-response": OTHER,
    r"slider|likert|rating": RATING,
    r"multi-choice|multi-select": LABEL,
    r"button": INDEX,
    r"keyboard|^categorize|^same-different": KEY,
}


def _is_export(table: pd.DataFrame) -> bool:
    if not (find_column(table, "trial_index") and find_column(table, "trial_type")):
        return False
    # A laboratory's own table may have both columns, but neither jsPsych's others nor its plugins' names.
    plugins = get_populated_column(table, ["trial_type"])
    return bool(
        list_columns(table, ("time_elapsed", "internal_node_id", "plugin_version"))
        or map_to_mask(plugins, lambda cell: re.search("-response|survey-", str(cell))).any()
    )


def _list_events(table: pd.DataFrame, request: ImportRequest) -> EventLog:
    row_numbers = table.index
    table = table.reset_index(drop=True)
    table = table.mask(table.isin(("null", "undefined", "NA")), "")
    trial_indices = pd.to_numeric(get_populated_column(table, ["trial_index"]), errors="coerce")
    sessions = (trial_indices.ffill().diff() < 0).cumsum()
    listeners = fill_listeners(get_populated_column(table, LISTENER_COLUMNS), sessions, request.source)
    plugins = get_populated_column(table, ["trial_type"]).str.lower()
    choices = get_text_column(table, "choices")
    inputs = [
        list(_parse_inputs(*cells)) for cells in zip(plugins, _merge_values(table), choices, strict=True)
    ]
    has_response = np.array(list(map(_has_response, inputs, choices, strict=True)), bool)
    if response_column := find_column(table, request.columns.get("response", "response")):
        has_response |= (table[response_column] != "").to_numpy() & (response_column not in VALUE_COLUMNS)
    stimuli = map_distinct(get_text_column(table, "stimulus"), lambda cell: "\n".join(find_audio_files(cell)))
    screens = pd.DataFrame(
        {
            "session": factorise_columns(sessions, listeners)[0],
            "plugin": plugins,
            "stimulus": stimuli,
            "target": get_populated_column(table, TARGET_COLUMNS),
            "attempt": pd.to_numeric(get_populated_column(table, ["attempt"]), errors="coerce"),
            "has_response": has_response,
            "accepts_response": plugins.isin(plugins[has_response & (stimuli != "")]),
        }
    )
    trials = _assign_trials(screens)
    tags = get_text_column(table, "task")
    tags = tags.mask(tags == "").groupby(plugins).ffill().fillna("")
    positions = np.repeat(np.arange(len(table)), list(map(len, inputs)))
    fields, kinds, values = zip(*(item for items in inputs for item in items), strict=True)
    events = build_events(
        listener=listeners.iloc[positions],
        trial=trials[positions],
        section=factorise_columns(plugins, tags)[0][positions],
        field=np.array(fields, object),
        kind=np.array(kinds, object),
        value=np.array(values, object),
        rt_ms=get_populated_column(table, ["rt"]).iloc[positions],
        is_inherited=(stimuli == "").iloc[positions],
    )
    cells = _share_trial_cells(table, trials, stimuli, {*SCREEN_COLUMNS, response_column or ""})
    if "task" not in request.columns:
        # jsPsych's tutorial uses `task` for another purpose: to tag rows as "response" or "fixation".
        cells = cells.rename(columns={"task": "original_task"})
    cells = cells.set_axis(row_numbers).iloc[positions]
    phases = list_columns(cells, ("original_task", *PHASE_COLUMNS))
    return EventLog(cells, events, phases, VALUE_COLUMNS, ["trial_type"])


def _merge_values(table: pd.DataFrame) -> pd.Series:
    values = get_text_column(table, "")
    for name in VALUE_COLUMNS:
        column = get_populated_column(table, [name])
        values = values.mask(
            values == "", map_distinct(column, _decode_key) if name == "key_press" else column
        )
    return values


def _decode_key(cell: str) -> str:
    """Convert a JavaScript key code of a letter, a digit or the space bar to its character."""
    is_character = cell.isdecimal() and (int(cell) == 32 or 48 <= int(cell) <= 90)
    return chr(int(cell)).lower() if is_character else cell


def _parse_inputs(plugin: str, cell: str, choices: str) -> Iterator[Input]:
    """Yield each input of one screen. A form has one per field."""
    kind = next((kind for pattern, kind in KINDS_BY_PATTERN.items() if re.search(pattern, plugin)), TEXT)
    form = parse_json_or_text(cell)
    if isinstance(form, list):  # `dataAsArray` gives names and values; the cloze plugin gives only values
        form = {
            item.get("name", index) if isinstance(item, dict) else index: (
                item.get("value") if isinstance(item, dict) else item
            )
            for index, item in enumerate(form)
        }
    if isinstance(form, dict) and form:
        for name, value in form.items():
            items = value if isinstance(value, list) else [] if value is None else [value]
            yield f"{plugin}.{name}", kind, " ".join(map(str, items))
    elif kind == OTHER or not cell or form == {}:
        yield plugin, OTHER if kind == OTHER else TIMEOUT, ""
    elif kind == INDEX or (kind == TEXT and len(parse_labels(choices)) > 1):
        index_text = cell.strip().removesuffix(".0")
        yield (plugin, INDEX, index_text) if index_text.isdecimal() else (plugin, LABEL, cell)
    else:
        yield plugin, kind, cell


def _has_response(inputs: list[Input], choices: str) -> bool:
    """Return whether a screen recorded anything but a request to replay or continue."""
    _, kind, value = inputs[0]
    if kind in (INDEX, KEY):
        labels = (parse_labels(choices) if kind == INDEX else []) or [value]
        return not all(map(NAVIGATION_PATTERN.fullmatch, labels))
    return kind not in (OTHER, TIMEOUT)


@dataclass
class _TrialState:
    session: int
    target: str = ""
    stimulus: str = ""
    attempt: float = np.nan
    has_response: bool = False
    has_timed_out: bool = False


def _assign_trials(screens: pd.DataFrame) -> np.ndarray:
    """Number the trials. One starts at another target, or at audio that follows a response or a timeout."""
    trial_starts = []
    trial = _TrialState(-1)
    response_plugins: set[str] = set()
    for session, plugin, stimulus, target, attempt, has_response, accepts_response in screens.itertuples(
        index=False, name=None
    ):
        is_same_target = bool(target) and target == trial.target
        if session != trial.session or (target and trial.target and not is_same_target):
            is_start = True
        elif attempt > trial.attempt:
            is_start = False
        elif stimulus and trial.stimulus:
            # Another file with the same target is a cue or a masker, so the first did not time out.
            is_second_sound = is_same_target and stimulus != trial.stimulus
            is_start = trial.has_response or (
                trial.has_timed_out and accepts_response and not is_second_sound
            )
        elif stimulus:
            is_start = not is_same_target and (trial.has_response or not trial.target)
        else:
            is_start = (
                bool(target) and not trial.stimulus and (plugin in response_plugins or not trial.target)
            )
        if is_start:
            trial, response_plugins = _TrialState(session), set()
        trial_starts.append(is_start)
        trial.target = trial.target or target
        trial.attempt = trial.attempt if np.isnan(attempt) else attempt
        if stimulus:
            trial.stimulus, trial.has_response = stimulus, False
            trial.has_timed_out = accepts_response and not has_response
        if has_response:
            trial.has_response = True
            response_plugins.add(plugin)
    return np.cumsum(trial_starts)


def _share_trial_cells(
    table: pd.DataFrame, trials: np.ndarray, stimuli: pd.Series, screen_columns: set[str]
) -> pd.DataFrame:
    """Fill empty cells from the trial's other rows, and list all of its audio files in `stimulus`."""
    shared = table[[name for name in table if name not in screen_columns]]
    shared = shared.mask(shared == "").groupby(trials).ffill().groupby(trials).bfill().fillna("")
    files: dict[int, str] = {}
    for trial, stimulus in zip(trials.tolist(), stimuli, strict=True):
        if stimulus:
            files[trial] = f"{files[trial]}\n{stimulus}" if trial in files else stimulus
    own_stimuli = get_text_column(table, "stimulus")
    trial_stimuli = pd.Series(trials).map(files).astype(object).fillna(own_stimuli)
    return table.assign(**{**dict(shared.items()), "stimulus": trial_stimuli})


JSPSYCH = Platform("jsPsych", [("trial_type", "trial_index")], _is_export, _list_events)
