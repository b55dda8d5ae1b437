"""The trial counts and the expected duration of each group's session."""

from dataclasses import dataclass
from typing import NamedTuple

from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.study import Study, format_step

# Assumed durations. No timing of human listeners underlies them.
PAGE_DURATION_S = 20  # a page of instructions, the volume adjustment, or a break
QUESTION_DURATION_S = 10
ENTRY_STAGE_DURATIONS_S = {"consent": 60, "recording": 60, "antiphase": 60, "huggins": 60}
ESTIMATE_SEED = "estimate"


class TaskTrialCounts(NamedTuple):
    """One listener's trials in a task. If `is_upper_bound`, the task can end before `test_count` trials."""

    task_name: str
    practice_count: int
    test_count: int
    catch_count: int
    is_upper_bound: bool

    def format_test_count(self) -> str:
        """Return the count of test trials, marked if it is an upper bound."""
        return f"{'up to ' if self.is_upper_bound else ''}{self.test_count:,}"


@dataclass(frozen=True)
class SessionEstimate:
    """A group's trials in each of its tasks, and the expected duration of a listener's whole session."""

    group_name: str
    tasks: list[TaskTrialCounts]
    duration_s: float

    def format_duration(self) -> str:
        """Return the duration in whole minutes, as in "12 min"."""
        return f"{max(round(self.duration_s / 60), 1):,} min"


def estimate_sessions(study: Study) -> list[SessionEstimate]:
    """Count the trials of each group's first listener, and estimate the duration of their session.

    The estimate assumes one play per trial, and one attempt at each headphone screen.

    Args:
        study: The study.

    Returns:
        One estimate per group, in the order of the design.
    """
    return [_estimate_session(study, group_index) for group_index in range(len(study.design.groups))]


def _estimate_session(study: Study, group_index: int) -> SessionEstimate:
    settings, group = study.settings, study.design.groups[group_index]
    plan = plan_trials(settings, study.design, group, 0, ESTIMATE_SEED)
    duration_s: float = QUESTION_DURATION_S * len(settings.questionnaire.questions)
    duration_s += sum(ENTRY_STAGE_DURATIONS_S.get(stage, PAGE_DURATION_S) for stage in study.entry_stages)
    blocks = {
        step: study.build_block(step, ESTIMATE_SEED, group_index, plan)
        for step in study.list_trial_steps(group_index)
    }
    for block in blocks.values():
        trial_duration_s = settings.test.lead_in_ms / 1000 + block.task.estimate_trial_duration_s(block)
        duration_s += PAGE_DURATION_S + block.trial_count * trial_duration_s
    task_counts = []
    for task_name in group.tasks:
        practice_block = blocks.get(format_step("practice", task_name))
        block = blocks[format_step("test", task_name)]
        if settings.test.break_every:
            duration_s += PAGE_DURATION_S * ((block.trial_count - 1) // settings.test.break_every)
        catch_count = sum(study.design.items[index].role == "catch" for index in block.item_indices)
        practice_count = practice_block.trial_count if practice_block else 0
        test_count = block.trial_count - catch_count
        task_counts.append(
            TaskTrialCounts(task_name, practice_count, test_count, catch_count, block.task.is_adaptive)
        )
    return SessionEstimate(group.name, task_counts, duration_s)
