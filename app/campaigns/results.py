"""The last stage of a campaign: recognises every set with Whisper, and writes the report and mean losses."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from babblelab.app.campaigns.directory import (
    LOSSES_FILE,
    REPORT_DIRECTORY,
    RESPONSES_FILE,
    SETS_DIRECTORY,
    find_learned_sets,
    move_to_superseded,
)
from babblelab.app.campaigns.plan import CampaignPlan
from babblelab.evaluation.listening.recognise import (
    check_responses_preserved,
    list_trials,
    run_trials,
)
from babblelab.evaluation.listening.recogniser import create_recogniser
from babblelab.evaluation.reporting import report
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set
from babblelab.stimuli.tables import to_numbers, write_table

LOSS_COLUMNS = ["condition", "words", "tokens", "loss", "loss_low", "loss_high"]


def write_results(plan: CampaignPlan, output_directory: Path) -> Path:
    """Evaluate every set in `output_directory` and the plan's natural sets. Return the report's HTML page."""
    learned_sets = find_learned_sets(output_directory)
    if duplicate_names := sorted(learned_sets.keys() & plan.natural_sets.keys()):
        raise InputError(
            f"`natural.{duplicate_names[0]}` has the name of a set in {output_directory / SETS_DIRECTORY}. "
            "Rename it."
        )
    sets = learned_sets | plan.natural_sets
    if len({directory.resolve() for directory in sets.values()}) < len(sets):
        raise InputError("Two of the campaign's sets are the same directory. Remove one.")
    mean_losses = compute_mean_losses(learned_sets).round(5)
    write_table(output_directory / LOSSES_FILE, mean_losses)

    responses, responses_path = _recognise_sets(sets, plan), output_directory / RESPONSES_FILE
    try:
        check_responses_preserved(responses_path, responses, ignored_columns=("arithmetic",))
    except InputError:
        move_to_superseded(output_directory, responses_path, "has responses that this run does not reproduce")
    write_table(responses_path, responses)
    return report(
        responses_path, output_directory / REPORT_DIRECTORY, sets=list(sets.values()), title=plan.name
    )


def compute_mean_losses(sets: Mapping[str, Path]) -> pd.DataFrame:
    """Return a table of `LOSS_COLUMNS`: each set's mean loss, with Student's 95% confidence interval.

    The observations are the means of the words or, if the set has only one word, its tokens.
    """
    rows = []
    for name, directory in sets.items():
        stimuli = read_set(directory).stimuli
        row_numbers = range(2, len(stimuli) + 2)  # in the manifest, for error messages
        cells = pd.Series([stimulus.extra.get("loss", "") for stimulus in stimuli], row_numbers, name="loss")
        losses = to_numbers(cells, f"The manifest of {directory}")
        word_means = losses.groupby(np.array([stimulus.text for stimulus in stimuli])).mean().dropna()
        observations = word_means if len(word_means) > 1 else losses.dropna()
        if len(observations):
            mean, margin = observations.mean(), stdtrit(len(observations) - 1, 0.975) * observations.sem()
            rows.append((name, len(word_means), losses.count(), mean, mean - margin, mean + margin))
    return pd.DataFrame(rows, columns=LOSS_COLUMNS)


def _recognise_sets(sets: Mapping[str, Path], plan: CampaignPlan) -> pd.DataFrame:
    """Return Whisper's responses. The condition is the set's name, or NAME/CONDITION if it has several."""
    labels = []
    for name, directory in sets.items():
        conditions = [stimulus.condition for stimulus in read_set(directory)]
        has_one_condition = len(set(conditions)) == 1
        labels += [name if has_one_condition else f"{name}/{condition}" for condition in conditions]
    directories = [directory.resolve() for directory in sets.values()]
    tables = [
        run_trials(list_trials(directories, task), create_recogniser(plan.model)).assign(condition=labels)
        for task in plan.recognition_tasks
    ]
    return pd.concat(tables, ignore_index=True).fillna("")
