"""`campaign`: turns a campaign file into learned sets, Whisper's responses and a report.

A run validates everything and estimates its cost before it writes to the output directory. It then learns the
conditions, creates the spoken sets from them, and evaluates every set that the directory contains.
"""

import json
import logging
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from babblelab.app.campaigns.directory import (
    SETS_DIRECTORY,
    check_campaign_directory,
    find_learned_sets,
    move_to_superseded,
    open_campaign_directory,
)
from babblelab.app.campaigns.plan import CampaignPlan, plan_campaign
from babblelab.evaluation.listening.recogniser import create_recogniser
from babblelab.learner.cost import estimate_cpu_time_s
from babblelab.learner.learned_sets import METADATA_FILE, LearnedSetWriter, TokenBatch, open_learned_set
from babblelab.learner.learning import prepare_learning_batch
from babblelab.learner.runs.directory import merge_run_metadata
from babblelab.learner.runs.workers import resolve_worker_count
from babblelab.learner.settings import Settings
from babblelab.learner.speaking import prepare_speaking_batch
from babblelab.learner.token_tasks import TokenTask, build_token_tasks, log_task_phones
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.phones import strip_stress
from babblelab.stimuli.sets import MANIFEST, read_set
from babblelab.stimuli.tables import read_table

logger = logging.getLogger(__name__)

WHISPER_SMALL_CLIP_S = 4.5  # core-seconds on a CPU without bfloat16; see docs/whisper.md


@dataclass(frozen=True)
class SetCost:
    """The work that remains for one set."""

    name: str
    token_count: int
    pending_count: int
    cpu_time_s: float  # of the pending tokens, to within a factor of about two


@dataclass(frozen=True)
class CampaignCost:
    """The estimated cost of a run. `str()` formats it as a table.

    Attributes:
        name: The name of the campaign.
        sets: The cost of each set that the run creates.
        local_worker_count: None for an external cluster, whose size may change.
        model: The Whisper model.
        clip_count: The number of clips to recognise: 0 if the run has no report.
        recognition_task_count: The number of times that each clip is recognised.
    """

    name: str
    sets: Sequence[SetCost]
    local_worker_count: int | None
    model: str
    clip_count: int
    recognition_task_count: int

    @property
    def total(self) -> SetCost:
        """The sum over `sets`."""
        return SetCost(
            "Total",
            sum(cost.token_count for cost in self.sets),
            sum(cost.pending_count for cost in self.sets),
            sum(cost.cpu_time_s for cost in self.sets),
        )

    def __str__(self) -> str:
        total = self.total
        name_width = max(len(cost.name) for cost in (*self.sets, total))
        lines = [self.name, f"  {'':<{name_width}}  {'Tokens':>8}  {'Pending':>8}  {'Core time':>12}"]
        for cost in (*self.sets, total):
            counts = f"{cost.token_count:>8,}  {cost.pending_count:>8,}"
            lines.append(f"  {cost.name:<{name_width}}  {counts}  {_format_duration(cost.cpu_time_s):>12}")
        if total.pending_count and self.local_worker_count:
            tokens_per_worker = math.ceil(total.pending_count / self.local_worker_count)
            wall_time = _format_duration(total.cpu_time_s / total.pending_count * tokens_per_worker)
            workers = f"{self.local_worker_count} worker{'' if self.local_worker_count == 1 else 's'}"
            lines.append(f"About {wall_time} on {workers} as fast as this machine.")
        if self.clip_count:
            sentence = f"Whisper {self.model} then recognises {self.clip_count:,} clips on this machine"
            if self.model == "small":
                cpu_time_s = self.clip_count * self.recognition_task_count * WHISPER_SMALL_CLIP_S
                sentence += f": at most about {_format_duration(cpu_time_s)} of core time"
            lines.append(f"{sentence}.")
        return "\n".join(lines)


def campaign(
    file: Path | str,
    out: Path | str,
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
    scale: float = 1.0,
    seeds: int | None = None,
    only: Collection[str] | str = (),
    words: Collection[str] | str = (),
    engine: str | None = None,
    report: bool = True,
) -> Path | CampaignCost | None:
    """Learn the words of a campaign file in each of its conditions, recognise them, and write a report.

    The estimated cost is logged at level INFO before the work starts. Calling it again creates only the
    tokens that are missing from `out`, and reports on every set there.

    Args:
        file: The campaign file, in TOML.
        out: The output directory: new, or from an earlier run to resume.
        scheduler: The address of a Dask scheduler. None starts local workers.
        jobs: The number of local workers. None uses every core.
        dry_run: Whether to stop after validation and return the cost.
        scale: A factor for the `trials` of every condition.
        seeds: The number of tokens of each word. None keeps the file's value.
        only: The names of the sets to create, as a collection or as comma-separated text. A spoken set also
            selects its source condition. Empty selects all.
        words: A subset of the file's words, as a collection or as comma-separated text. Empty selects all.
        engine: "fast" or "vtl", for every condition. None keeps the file's values.
        report: Whether to recognise the sets and write the report.

    Returns:
        The path of the report's HTML page, or None if `report` is false. A dry run returns the cost instead.

    Raises:
        InputError: The file or an option is invalid, `out` is locked or conflicts with the campaign, the
            scheduler is unreachable, or a token failed. Completed tokens are kept.
    """
    if scheduler and jobs:
        raise InputError("--jobs is the number of local workers, so it cannot be combined with --scheduler.")
    plan = plan_campaign(Path(file), scale=scale, seeds=seeds, only=only, words=words, engine=engine)
    output_directory, process_count = Path(out), resolve_worker_count(jobs)
    check_campaign_directory(output_directory)
    batches = {name: _prepare_condition_batch(plan, name, output_directory, jobs) for name in plan.conditions}
    set_costs = _estimate_set_costs(plan, output_directory, batches)
    _log_phones(plan)
    cost = CampaignCost(
        name=plan.name,
        sets=set_costs,
        local_worker_count=None if scheduler else process_count,
        model=plan.model,
        clip_count=_count_clips(plan, set_costs) if report else 0,
        recognition_task_count=len(plan.recognition_tasks),
    )
    if dry_run:
        return cost
    logger.info("%s", cost)
    if report:
        create_recogniser(plan.model)  # an unavailable model should fail before the learning, not after it

    process_count = min(process_count, max(cost.total.pending_count, 1))
    with open_campaign_directory(output_directory):
        _create_sets(plan, output_directory, batches.values(), scheduler, process_count)
        if not report:
            return None
        from babblelab.app.campaigns.results import write_results  # loads slowly

        return write_results(plan, output_directory)


def _log_phones(plan: CampaignPlan) -> None:
    """Log the phones of each word once, whatever the number of sets that contain it."""
    word_lists = [
        plan.words if plan.conditions else (),
        *(spoken.words for spoken in plan.spoken_sets.values()),
    ]
    log_task_phones(
        task
        for words in word_lists
        if words
        for task in build_token_tasks(words, 1, Settings(), plan.lexicon)
    )


def _create_sets(
    plan: CampaignPlan,
    output_directory: Path,
    condition_batches: Iterable[TokenBatch],
    scheduler: str | None,
    process_count: int,
) -> None:
    """Create the learned sets, then the spoken sets. Connect to a cluster only if a token is pending."""
    from babblelab.app.campaigns.cluster import (
        connect_to_cluster,
        run_batches_on_cluster,
    )  # Dask loads slowly

    with ExitStack() as connection:
        get_client = cache(lambda: connection.enter_context(connect_to_cluster(scheduler, process_count)))

        def run_batches(batches: Iterable[TokenBatch]) -> None:
            with ExitStack() as locks:
                open_batches = [(batch, locks.enter_context(open_learned_set(batch))) for batch in batches]
                if any(writer.pending_tasks for _, writer in open_batches):
                    run_batches_on_cluster(get_client(), open_batches)

        run_batches(condition_batches)
        spoken_batches = [_prepare_spoken_batch(plan, name, output_directory) for name in plan.spoken_sets]
        for batch in filter(_is_stale, spoken_batches):
            reason = "was created from gestures that its source no longer matches"
            move_to_superseded(output_directory, batch.output_directory, reason)
        run_batches(spoken_batches)


def _prepare_condition_batch(
    plan: CampaignPlan, name: str, output_directory: Path, jobs: int | None
) -> TokenBatch:
    try:
        return prepare_learning_batch(
            plan.words,
            output_directory / SETS_DIRECTORY / name,
            plan.conditions[name],
            token_count=plan.seed_count,
            jobs=jobs,
            lexicon=plan.lexicon,
        )
    except InputError as error:
        raise InputError(f"Condition {name}: {error}") from error


def _prepare_spoken_batch(plan: CampaignPlan, name: str, output_directory: Path) -> TokenBatch:
    """Prepare the spoken set `name`. Its source set must already exist."""
    spoken_set, sets_directory = plan.spoken_sets[name], output_directory / SETS_DIRECTORY
    return prepare_speaking_batch(
        spoken_set.words,
        sets_directory / spoken_set.source_name,
        sets_directory / name,
        token_count=plan.seed_count,
        lexicon=plan.lexicon,
        condition=name,
    )


def _is_stale(spoken_batch: TokenBatch) -> bool:
    """Return whether the spoken set exists but was created from other gestures, as after its source grew."""
    try:
        stored_metadata = json.loads((spoken_batch.output_directory / METADATA_FILE).read_bytes())
        stored_start = stored_metadata["settings"]["start"]
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return False
    return (
        str(stored_start).startswith("gestures")
        and stored_start != spoken_batch.metadata["settings"]["start"]
    )


def _estimate_set_costs(
    plan: CampaignPlan, output_directory: Path, condition_batches: Mapping[str, TokenBatch]
) -> list[SetCost]:
    """Return the cost of each condition and each spoken set, without writing anything."""
    costs = {}
    for name, batch in condition_batches.items():
        costs[name] = _estimate_set_cost(name, batch.tasks, _find_pending_tasks(batch))
    for name, spoken_set in plan.spoken_sets.items():
        source_name = spoken_set.source_name
        tasks = pending_tasks = _build_spoken_tasks(
            plan, name, output_directory, condition_batches.get(source_name)
        )
        source_will_grow = source_name in costs and costs[source_name].pending_count > 0
        if source_name in find_learned_sets(output_directory) and not source_will_grow:
            batch = _prepare_spoken_batch(plan, name, output_directory)
            pending_tasks = tasks if _is_stale(batch) else _find_pending_tasks(batch)
        costs[name] = _estimate_set_cost(name, tasks, pending_tasks)
    return list(costs.values())


def _estimate_set_cost(name: str, tasks: Sequence[TokenTask], pending_tasks: Sequence[TokenTask]) -> SetCost:
    return SetCost(name, len(tasks), len(pending_tasks), estimate_cpu_time_s(pending_tasks))


def _find_pending_tasks(batch: TokenBatch) -> list[TokenTask]:
    """Return the tasks whose tokens are missing. Raise `InputError` if the existing set cannot be resumed."""
    merge_run_metadata(batch.output_directory / METADATA_FILE, batch.metadata)
    return LearnedSetWriter(batch).pending_tasks


def _build_spoken_tasks(
    plan: CampaignPlan, name: str, output_directory: Path, source_batch: TokenBatch | None
) -> list[TokenTask]:
    """Return the tasks of a spoken set. Raise `InputError` now if its source will lack a word's phone."""
    spoken_set = plan.spoken_sets[name]
    pronunciations = {task.phones for task in source_batch.tasks} if source_batch else set()
    manifest_path = output_directory / SETS_DIRECTORY / spoken_set.source_name / MANIFEST
    if manifest_path.exists():  # read as a table, because `read_set` rejects a deleted audio file
        pronunciations |= {
            tuple(phones.split()) for phones in read_table(manifest_path, ["phones"])["phones"]
        }
    source_phones = {phone for phones in pronunciations for phone in strip_stress(phones)}
    source = plan.conditions.get(spoken_set.source_name, Settings())
    settings = Settings(trials=0, motor=source.motor, **source.voice_controls)
    try:
        tasks = build_token_tasks(spoken_set.words, plan.seed_count, settings, plan.lexicon)
    except InputError as error:
        raise InputError(f"[speak.{name}]: {error}") from error
    for task in tasks:
        for phone in () if task.phrases else strip_stress(task.phones):
            if phone not in source_phones:
                raise InputError(
                    f"[speak.{name}]: {task.text!r} needs {phone}, "
                    f"which no word of {spoken_set.source_name} has."
                )
    return tasks


def _count_clips(plan: CampaignPlan, set_costs: Sequence[SetCost]) -> int:
    """Count the clips to recognise. Reading the natural sets here also validates them before the learning."""
    natural_count = sum(len(read_set(directory)) for directory in plan.natural_sets.values())
    return sum(cost.token_count for cost in set_costs) + natural_count


def _format_duration(duration_s: float) -> str:
    for unit, unit_s in (("days", 86_400), ("hours", 3600), ("min", 60)):
        if duration_s >= 2 * unit_s:
            return f"{duration_s / unit_s:,.1f} {unit}"
    return f"{duration_s:.0f} s"
