"""The registry of task analyses: what differs in a report between one listening task and another.

To add a task, write its analysis in a module of this package and list it in `TASK_ANALYSES`. A
`RecognitionAnalysis` gives rates of recognised words, and an `EstimationAnalysis` gives any other measures.
"""

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import ADAPTIVE, CHOICE, DICTATION, IDENTIFICATION, PRESCORED_SUFFIX
from babblelab.evaluation.tasks.adaptive import AdaptiveAnalysis
from babblelab.evaluation.tasks.analysis import Measure, RecognitionAnalysis
from babblelab.evaluation.tasks.choice import ChoiceAnalysis
from babblelab.evaluation.tasks.dictation import DictationAnalysis
from babblelab.evaluation.tasks.discrimination import AbxAnalysis, AxAnalysis, OddityAnalysis
from babblelab.evaluation.tasks.estimation import EstimationAnalysis
from babblelab.evaluation.tasks.identification import IdentificationAnalysis
from babblelab.evaluation.tasks.mushra import MushraAnalysis
from babblelab.evaluation.tasks.paired import ComparisonAnalysis, PreferenceAnalysis
from babblelab.evaluation.tasks.prescored import PrescoredAnalysis
from babblelab.evaluation.tasks.rating import RatingAnalysis

__all__ = [
    "TASK_ANALYSES",
    "EstimationAnalysis",
    "Measure",
    "RecognitionAnalysis",
    "fill_missing_tasks",
    "get_recognition_analysis",
    "get_task_label",
    "list_estimation_analyses",
]

# The keys are the values of a response table's `task` column.
TASK_ANALYSES: dict[str, RecognitionAnalysis | EstimationAnalysis] = {
    DICTATION: DictationAnalysis(),
    CHOICE: ChoiceAnalysis(),
    "rating": RatingAnalysis(),
    "comparison": ComparisonAnalysis(),
    "preference": PreferenceAnalysis(),
    "mushra": MushraAnalysis(),
    IDENTIFICATION: IdentificationAnalysis(),
    "abx": AbxAnalysis(),
    "ax": AxAnalysis(),
    "oddity": OddityAnalysis(),
    **{task + PRESCORED_SUFFIX: PrescoredAnalysis(task) for task in (DICTATION, CHOICE)},
    ADAPTIVE: AdaptiveAnalysis(),
}


def list_estimation_analyses() -> dict[str, EstimationAnalysis]:
    """Return the registered tasks that have an `EstimationAnalysis`, in display order."""
    return {
        task: analysis for task, analysis in TASK_ANALYSES.items() if isinstance(analysis, EstimationAnalysis)
    }


def get_recognition_analysis(task: str) -> RecognitionAnalysis:
    """Return the analysis of `task`. Imported tables may name any task; an unregistered one is dictation."""
    analysis = TASK_ANALYSES.get(task, TASK_ANALYSES[DICTATION])
    assert not isinstance(analysis, EstimationAnalysis)
    return analysis


def get_task_label(task: str) -> str:
    """Return the display label of `task`. An unregistered task keeps its name."""
    return TASK_ANALYSES[task].label if task in TASK_ANALYSES else task


def fill_missing_tasks(tasks: pd.Series, choices: pd.Series) -> pd.Series:
    """Fill the empty cells of `tasks`: with choice where the row lists `choices`, otherwise dictation."""
    return tasks.mask(tasks == "", np.where(choices == "", DICTATION, CHOICE))
