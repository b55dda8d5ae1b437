"""People's counts of correct responses to each stimulus, from response tables or from manifest columns."""

import logging
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import CHOICE, HUMAN
from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.listening.recognise import RecognitionTrial
from babblelab.evaluation.reporting.loading import (
    RecordingCatalogue,
    ResponseSource,
    StimulusSource,
    load_report_responses,
)
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import find_column, to_numbers

logger = logging.getLogger(__name__)


def count_table_responses(
    trials: Sequence[RecognitionTrial],
    sets: Sequence[StimulusSource],
    sources: Sequence[ResponseSource],
    scoring: ScoringOptions,
    importing: ImportOptions | None,
) -> pd.DataFrame:
    """Return `correct` and `total` for each trial, from people's responses that are not excluded."""
    catalogue = RecordingCatalogue(sets, scoring.language)
    responses, _ = load_report_responses(sources, catalogue, [], scoring, importing, same_listeners=False)
    responses = responses[
        (responses["exclusion"] == "") & (responses["listener_kind"] == HUMAN) & (responses["task"] == CHOICE)
    ]
    if responses.empty:
        raise InputError(
            "The tables have no responses of people to the choice task. Machines and simulated listeners do "
            "not count. If a table has neither `task` nor `choices`, pass --value task=choice."
        )
    is_matched = responses["recording"] >= 0
    if not is_matched.all():
        logger.warning(
            f"Warning: {(~is_matched).sum():,} of {len(responses):,} responses match no single stimulus by "
            f"`stimulus`, `target` and `condition`, and are not used. The first is to "
            f"{responses.loc[~is_matched, 'stimulus'].iloc[0]!r}."
        )
    responses = responses[is_matched]
    paths = [str(catalogue.stimuli[index].path.resolve()) for index in responses["recording"]]
    counts = responses.groupby(np.array(paths, object)).agg(
        correct=("word_correct", "sum"),
        total=("word_correct", "size"),
        choice_count=("choice_count", "median"),
    )
    counts = counts.reindex([str(trial.stimulus.path.resolve()) for trial in trials]).reset_index(drop=True)
    for trial, choice_count in zip(trials, counts.pop("choice_count"), strict=True):
        if trial.closed_set and choice_count > 1 and choice_count != len(trial.closed_set.choices):
            raise InputError(
                f"{trial.stimulus.path}: people chose among {choice_count:g} alternatives, but it has "
                f"{len(trial.closed_set.choices)}. Give theirs with --choices, --choices-by or a "
                "`choices` column."
            )
    return counts.fillna(0).astype(float)


def read_manifest_counts(
    trials: Sequence[RecognitionTrial], correct_column: str, total_column: str
) -> pd.DataFrame:
    """Return `correct` and `total` for each trial. Both are 0 where both of its cells are empty."""
    columns = {"correct": correct_column, "total": total_column}
    tables = []
    for set_name, set_trials in groupby(trials, lambda trial: trial.set_name):
        stimuli = [trial.stimulus for trial in set_trials]
        manifest = pd.DataFrame([stimulus.extra for stimulus in stimuli], range(2, len(stimuli) + 2))
        source, counts = f"The manifest of {set_name}", pd.DataFrame(index=manifest.index)
        for key, name in columns.items():
            if not (column := find_column(manifest, name)):
                raise InputError(f"{source} has no column {name!r}.")
            counts[key] = to_numbers(manifest[column], source)
        counts[counts.isna().all(axis=1)] = 0.0
        is_valid = (counts % 1 == 0).all(axis=1) & counts["correct"].between(0, counts["total"])
        if not is_valid.all():
            raise InputError(
                f"{stimuli[is_valid.argmin()].path}: {correct_column} and {total_column} must be numbers of "
                "responses, and the first cannot exceed the second."
            )
        tables.append(counts)
    return pd.concat(tables, ignore_index=True)
