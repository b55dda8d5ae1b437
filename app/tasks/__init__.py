"""The registry of listening tasks. `base.Task` is the protocol that each one implements."""

from typing import Any

from babblelab.app.tasks.adaptive import AdaptiveTask
from babblelab.app.tasks.base import Task
from babblelab.app.tasks.choice import ChoiceTask
from babblelab.app.tasks.dictation import DictationTask
from babblelab.app.tasks.discrimination import AbxTask, AxTask, OddityTask
from babblelab.app.tasks.headphones import AntiphaseScreen, HeadphoneScreen, HugginsScreen
from babblelab.app.tasks.identification import IdentificationTask
from babblelab.app.tasks.mushra import MushraTask
from babblelab.app.tasks.paired import ComparisonTask, PreferenceTask
from babblelab.app.tasks.rating import RatingTask

# The values of `tasks` in a study file. Names are stored in steps and URLs: use lowercase letters and digits.
TASKS: dict[str, Task[Any]] = {
    "dictation": DictationTask(),
    "choice": ChoiceTask(),
    "rating": RatingTask(),
    "comparison": ComparisonTask(),
    "preference": PreferenceTask(),
    "mushra": MushraTask(),
    "identification": IdentificationTask(),
    "abx": AbxTask(),
    "ax": AxTask(),
    "oddity": OddityTask(),
    "adaptive": AdaptiveTask(),
}

# The values of `headphones.screens`.
HEADPHONE_SCREENS: dict[str, HeadphoneScreen] = {"antiphase": AntiphaseScreen(), "huggins": HugginsScreen()}
