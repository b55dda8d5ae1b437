"""The `Task` protocol, and the values that the service exchanges with a task.

A task is stateless. Each trial is a pure function of the block, the position and the earlier responses, so
any worker can rebuild it after a reload or a restart, and an export can rebuild it later. For randomness,
pass `block.seed` to `babblelab.app.design.hash_seed` or `shuffle_by_seed`.
"""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from babblelab.app.config_files import ConfigTable, IntegerValue, Labels
from babblelab.app.design import ItemRole, ListenerGroup, StudyDesign, StudyItem, shuffle_by_seed
from babblelab.app.sounds.wav import read_padded_wav, read_samples
from babblelab.app.texts import normalise_in_language
from babblelab.app.translation.translator import ENGLISH, N_, N_plural, Translator
from babblelab.stimuli.languages import DEFAULT_LANGUAGE

PREFETCH_TRIAL_COUNT = 3
MAX_TRIAL_COUNT = 5000
RESPONSE_DURATION_S = 2.0  # assumed in a study's expected duration

TrialCount = Annotated[IntegerValue, Field(ge=1, le=MAX_TRIAL_COUNT)]
PlayCount = Annotated[IntegerValue, Field(ge=1, le=100)]
PracticeCount = Annotated[IntegerValue, Field(ge=0, le=100)]


class TaskSettings(ConfigTable):
    """The keys of every task that has its own table in a study file. A subclass may change their defaults."""

    stimuli: Labels = Field(default=[], description="The sets for this task. By default, the study's.")
    trials: TrialCount | None = Field(default=None, description="Trials per listener. By default, all.")
    max_plays: PlayCount | None = Field(default=None, description="Plays per trial. By default, the test's.")
    practice_trials: PracticeCount = Field(default=3, description="Practice trials, if practice is enabled.")


class InvalidResponseError(Exception):
    """The request is one that the listener's page never sends. Nothing was stored."""


class PastResponse(NamedTuple):
    """A stored response, with the `item_index` of its trial."""

    item_index: int | None
    text: str


class ScoredResponse(PastResponse):
    """A response with the result of `Task.compute_outcome`, which is an attribute and not an element."""

    outcome: Mapping[str, Any]


def build_past_response(item_index: int | None, text: str, outcome: Mapping[str, Any] | None) -> PastResponse:
    """Build an element of a history from the columns of a stored response."""
    if outcome is None:
        return PastResponse(item_index, text)
    response = ScoredResponse(item_index, text)
    response.outcome = outcome
    return response


type History = Sequence[PastResponse]


class ExportRow(NamedTuple):
    """A row of the response table: its trial's position, the item that it describes, and its response."""

    position: int
    item_index: int
    response: str


class AuxiliarySets(NamedTuple):
    """Stimulus sets that only one task uses, such as gold clips or noise."""

    role: ItemRole
    names: Sequence[str]
    needs_text: bool = False


@dataclass(frozen=True)
class PlanRequest[SettingsT: ConfigTable]:
    """What a task needs to plan one listener's trials.

    Attributes:
        task_name: The task's registered name, which labels its randomisation.
        settings: The task's table of the study file.
        design: The study's items and groups.
        cycle: The task's test items in this listener's group. Every contiguous range is balanced.
        slot_items: The listener's share of `cycle`, if each trial presents one item.
        trial_count: The number of test trials that the study file asks for, or None for all.
        each_text_once: Whether a text may occur in only one trial.
        practice_count: The number of practice trials.
        slot: The listener's slot in the group. Consecutive slots should complement each other.
        seed: The listener's seed.
    """

    task_name: str
    settings: SettingsT
    design: StudyDesign
    cycle: Sequence[int]
    slot_items: Sequence[int]
    trial_count: int | None
    each_text_once: bool
    practice_count: int
    slot: int
    seed: str


@dataclass(frozen=True)
class ListeningTrial:
    """One trial. The browser receives only `choices`, `widget_data` and the audio.

    Attributes:
        sounds: One function per sound, in playback order, which returns a 16-bit WAV file. It is called only
            when the browser requests that sound.
        item_index: The item that is stored with the response. It is None only in a headphone screen.
        target: The correct response, or an empty string if there is none.
        choices: The response alternatives in display order, or None if the response set is open.
        widget_data: Further JSON values for the widget. `gap_ms` sets the silence between the sounds.
            `choice_labels` has the translations of `choices`, unless those are words that listeners hear.
        language: The tag of the language in which a response is compared with `target`.
    """

    sounds: Sequence[Callable[[], bytes]]
    item_index: int | None
    target: str = ""
    choices: Sequence[str] | None = None
    widget_data: Mapping[str, Any] = field(default_factory=dict)
    language: str = DEFAULT_LANGUAGE


@dataclass(frozen=True)
class TrialBlock[SettingsT: ConfigTable]:
    """One listener's trials in one step: the practice or test of a task, or one attempt at a screen.

    Attributes:
        task: The task that defines the trials.
        settings: The task's table of the study file.
        step: The stored step name, such as `test-choice` or `huggins-2`.
        seed: The listener's seed, which never leaves the server.
        group_index: The listener's group. It is None in a headphone screen.
        item_indices: The items that the task planned for this listener and step, with any catch items. In a
            headphone screen, the positions of the replaced trials.
        max_plays: The number of times that each trial may be played.
        design: The study's items and groups.
        audio_directory: The directory of the study's audio files.
        max_duration_ms: The duration of the study's longest item.
        confidence_labels: The scale of the confidence rating that follows each response, if there is one.
        translator: The messages in the language of the pages, for `widget_data` and feedback.
    """

    task: Task[SettingsT]
    settings: SettingsT
    step: str
    seed: str
    group_index: int | None
    item_indices: Sequence[int]
    max_plays: int
    design: StudyDesign
    audio_directory: Path
    max_duration_ms: float
    confidence_labels: Sequence[str] = ()
    translator: Translator = ENGLISH

    @property
    def trial_count(self) -> int:
        """The number of trials, or its upper bound if the task can end the block early."""
        return self.task.count_trials(self)

    @property
    def is_practice(self) -> bool:
        """Whether the block's responses do not count."""
        return self.step.startswith("practice-")

    @property
    def prefetch_count(self) -> int:
        """The number of trials beyond the current one whose sounds a client downloads in advance."""
        return 0 if self.task.is_adaptive else self.task.prefetch_count

    def build_trial(self, position: int, history: History) -> ListeningTrial | None:
        """Return the trial at `position`, or None if the block ends before it.

        If the task is adaptive, `history` must include every response before `position`.
        """
        if position >= self.trial_count:
            return None
        return self.task.build_trial(self, position, history[:position] if self.task.is_adaptive else ())

    def is_response_correct(self, position: int, history: History) -> bool:
        """Return whether `history[position]` is a correct response to its trial."""
        response = history[position]
        if isinstance(response, ScoredResponse) and "is_correct" in response.outcome:
            return response.outcome["is_correct"]
        trial = self.build_trial(position, history)
        return trial is not None and self.task.is_correct(trial, response.text)

    def read_item_audio(self, item_index: int) -> bytes:
        """Return an item's WAV file, padded so that its size does not identify it."""
        return read_padded_wav(self.audio_directory / f"{item_index}.wav", self.max_duration_ms)

    def read_item_samples(self, item_index: int) -> NDArray[np.float32]:
        """Return an item's samples, at `design.rate_hz`, for mixing on the server."""
        return read_samples(self.audio_directory / f"{item_index}.wav")


class Task[SettingsT: ConfigTable](Protocol):
    """A kind of listening trial. Subclass it to inherit the defaults, which suit a closed response set.

    Attributes:
        settings_table: The table of the study file that holds the task's keys. A new task uses its own name.
        settings_class: The model of those keys, each of which needs a default. A new task subclasses
            `TaskSettings`.
        widget: The name of the response widget in `web/static/widgets/index.js`.
        prompt: The question that the widget displays.
        is_adaptive: Whether a trial depends on earlier responses. If so, each request reads the history from
            the database, and no sound is served before the preceding trial has been answered.
        is_open_set: Whether listeners respond without seeing alternatives. In a within-listener design such
            tasks come first, because alternatives would reveal their words.
        needs_text: Whether every test item must have a text.
        uses_shared_items: Whether the task presents the items of `[practice]` and `[catch]`, which are words
            by default. Any other task practises on its own items.
        has_own_player: Whether the widget starts playback itself. If so, the page has no Play button and no
            play limit.
        needs_practice: Whether listeners practise even if `[practice]` is disabled.
        prefetch_count: The number of later trials to download in advance, unless the task is adaptive.
        trial_count_message: The singular and plural of the sentence that gives the number of trials.
        export_columns: The columns that the task adds to the response table.
    """

    settings_table: str
    settings_class: type[SettingsT]
    widget: str = "choice"
    prompt: str = N_("What did you hear?")
    is_adaptive: bool = False
    is_open_set: bool = False
    needs_text: bool = False
    uses_shared_items: bool = False
    has_own_player: bool = False
    needs_practice: bool = False
    prefetch_count: int = PREFETCH_TRIAL_COUNT
    trial_count_message: tuple[str, str] = N_plural(
        "There is {count} recording.", "There are {count} recordings."
    )
    export_columns: tuple[str, ...] = ()

    def get_instructions(self, settings: SettingsT) -> str:
        """Return the Markdown that is displayed before the trials. The page translates a default text."""

    def get_prompt(self, settings: SettingsT) -> str:
        """Return the question that the widget displays."""
        return self.prompt

    def plan_test(self, request: PlanRequest[SettingsT]) -> list[int]:
        """Return the `item_indices` of a listener's test block, which are stored with the listener."""
        return shuffle_by_seed(request.slot_items, request.seed, request.task_name)

    def plan_practice(self, request: PlanRequest[SettingsT]) -> list[int]:
        """Return the `item_indices` of a listener's practice block, which has at least one trial."""
        if self.uses_shared_items and (item_indices := request.design.list_item_indices("practice")):
            return shuffle_by_seed(item_indices, request.seed, request.task_name)[: request.practice_count]
        return shuffle_by_seed(request.cycle[: request.practice_count], request.seed, "practice")

    def build_trial(
        self, block: TrialBlock[SettingsT], position: int, history: History
    ) -> ListeningTrial | None:
        """Return the trial at `position` (0-based). An adaptive task may return None to end the block early.

        `history` holds the block's `position` earlier responses if the task is adaptive, and is otherwise
        empty. The trial at position 0 must exist.
        """

    def count_trials(self, block: TrialBlock[SettingsT]) -> int:
        """Return the maximum number of trials in `block`."""
        return len(block.item_indices)

    def estimate_trial_duration_s(self, block: TrialBlock[SettingsT]) -> float:
        """Return the expected duration of one trial of `block`, including the response."""
        durations_ms = [block.design.items[index].duration_ms for index in block.item_indices]
        return sum(durations_ms) / block.trial_count / 1000 + RESPONSE_DURATION_S

    def validate_response(self, trial: ListeningTrial, response: str, is_unintelligible: bool) -> None:
        """Raise `InvalidResponseError` unless the widget can produce `response` in `trial`."""
        if response not in (trial.choices or ()):
            raise InvalidResponseError(f"response {response!r} is not among choices {trial.choices}")

    def is_correct(self, trial: ListeningTrial, response: str) -> bool:
        """Return whether `response` is correct. This scores catch trials and headphone screens."""
        return normalise_in_language(response, trial.language) == normalise_in_language(
            trial.target, trial.language
        )

    def compute_outcome(
        self, block: TrialBlock[SettingsT], trial: ListeningTrial, response: str
    ) -> Mapping[str, Any] | None:
        """Return JSON values to store with `response`, such as a score that later versions must not change.

        In a history, the response is then a `ScoredResponse`. The key `is_correct` replaces that method.
        """
        return None

    def get_feedback(self, block: TrialBlock[SettingsT], trial: ListeningTrial, response: str) -> str | None:
        """Return a message to show once `response` is stored, or None for no feedback."""
        return None

    def compute_flags(self, block: TrialBlock[SettingsT], history: History) -> Mapping[str, str]:
        """Return the task's own flags for review, each with its evidence, from a test block's responses."""
        return {}

    def simulate_response(
        self, block: TrialBlock[SettingsT], trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        """Return a simulated listener's response, which is correct with probability `accuracy` in a test."""
        if should_simulate_error(block, trial, accuracy, rng):
            return choose_foil(trial.choices or (), trial.target, rng)
        return trial.target

    def list_export_rows(self, block: TrialBlock[SettingsT], history: History) -> Sequence[ExportRow] | None:
        """Return the rows of the response table, or None if each response in `history` is one row."""
        return None

    def build_export_columns(
        self, block: TrialBlock[SettingsT], history: History
    ) -> Mapping[str, Sequence[object]]:
        """Return cells for the response table: for each column name, one cell per exported row.

        A name is one of `export_columns`, or a standard column, such as `target`, whose cells it replaces.
        """
        return {}

    def render_example(self, design: StudyDesign) -> bytes | None:
        """Return a WAV file that listeners must play before they start, or None if there is no example."""
        return None

    @property
    def has_example(self) -> bool:
        """Whether the task overrides `render_example`."""
        return type(self).render_example is not Task.render_example

    # The remaining methods run once, when a study is created. They raise InputError for unusable stimuli.

    def prepare_test_items(self, settings: SettingsT, items: list[StudyItem]) -> list[StudyItem]:
        """Validate the test items, and return them in the same order with any fields that the task sets."""
        return items

    def count_available_trials(
        self, settings: SettingsT, items: list[StudyItem], each_text_once: bool
    ) -> int:
        """Return the largest number of test trials that a group's `items` allow for one listener."""
        return len({item.normalised_text for item in items}) if each_text_once else len(items)

    def list_auxiliary_sets(self, settings: SettingsT) -> Mapping[str, AuxiliarySets]:
        """Return further sets to load, by their key in the study file, which becomes their items' `pool`."""
        return {}

    def derive_items(
        self, settings: SettingsT, design: StudyDesign, read_item: Callable[[int], NDArray[np.float32]]
    ) -> Iterable[tuple[StudyItem, NDArray[np.float32]]]:
        """Yield further items, each with a `pool`, and their samples. `read_item` returns levelled audio."""
        return ()

    def prepare_group(
        self, settings: SettingsT, group: ListenerGroup, items: list[StudyItem]
    ) -> ListenerGroup:
        """Validate a group that performs this task on `items`, and return it with any fields that it sets."""
        return group

    def prepare_auxiliary_items(
        self, settings: SettingsT, items: list[StudyItem], groups: list[ListenerGroup]
    ) -> list[StudyItem]:
        """Validate the items of one pool, or the shared practice or catch items, for the task's `groups`."""
        return items


def should_simulate_error(
    block: TrialBlock[Any], trial: ListeningTrial, accuracy: float, rng: random.Random
) -> bool:
    """Draw whether a simulated response is incorrect. Practice, catch and screening trials never are."""
    if trial.item_index is None or block.design.items[trial.item_index].role != "test":
        return False
    return rng.random() >= accuracy


def choose_foil(candidates: Iterable[str], target: str, rng: random.Random) -> str:
    """Return a random candidate that is neither `target` nor empty, or `target` if there is none."""
    return rng.choice([candidate for candidate in candidates if candidate not in (target, "")] or [target])
