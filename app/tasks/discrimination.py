"""Discrimination of two categories: ABX, AX (same-different) and three-interval oddity.

The categories of a *pair* are two steps of a continuum, two conditions of an item, or two texts. An *order*
gives the category (0 or 1) of each interval. A plan has one record per trial: the items of the pair, the
index of the order, and the item of each interval. Pairs are therefore never searched during a session.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, combinations, product
from math import lcm
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from babblelab.app.config_files import (
    FloatValue,
    IntegerValue,
    Label,
    Lowercase,
    MarkdownText,
    suggest_closest,
)
from babblelab.app.design import ListenerGroup, StudyItem, hash_seed, select_slot_range, shuffle_by_seed
from babblelab.app.tasks.base import (
    RESPONSE_DURATION_S,
    History,
    ListeningTrial,
    PlanRequest,
    PracticeCount,
    Task,
    TrialBlock,
    choose_foil,
)
from babblelab.app.tasks.continuum import (
    DEFAULT_COLUMN,
    NAME_CELL,
    VALUE_CELL,
    assign_continuum,
    format_value,
    list_candidate_columns,
    spans_steps,
)
from babblelab.app.tasks.forced_choice import (
    ForcedChoiceSettings,
    interleave_evenly,
    plan_blocks,
    render_intervals,
)
from babblelab.app.tasks.matching import ITEM_COLUMN, assign_items
from babblelab.app.translation.translator import N_, N_plural
from babblelab.stimuli.errors import InputError

type Order = tuple[int, ...]
type Categories = dict[str, list[int]]  # category -> the indices of its recordings

MAX_PAIR_COUNT = 50_000
RECORD_HEADER_LENGTH = 3  # the pair's two items and the index of the order


class DiscriminationSettings(ForcedChoiceSettings):
    """The keys of `[abx]`, `[ax]` and `[oddity]`."""

    text: MarkdownText
    prompt: Label
    pair_by: Annotated[Literal["auto", "continuum", "condition", "text"], Lowercase] = Field(
        default="auto",
        description="What differs within a pair: the step of a continuum, the condition of an item, or the "
        "text, as in minimal pairs. `auto` uses a continuum if there is one, and otherwise conditions.",
    )
    distance: Annotated[IntegerValue, Field(ge=1, le=1000)] = Field(
        default=2, description="The number of steps between the members of a pair on a continuum."
    )
    reference: Label | None = Field(
        default=None, description="The condition that every other is paired with. By default, all pairs."
    )
    vary: Annotated[Literal["none", "token", "talker"], Lowercase] = Field(
        default="none",
        description="Whether intervals of the same category are one recording, different tokens of one "
        "talker, or recordings of different talkers.",
    )
    isi_ms: Annotated[IntegerValue, Field(ge=10, le=10_000)] = Field(
        default=500, description="The inter-stimulus interval in ms, from offset to onset."
    )
    rove_db: Annotated[FloatValue, Field(ge=0, le=30)] = Field(
        default=0, description="The range of a random attenuation of each interval, in dB."
    )
    feedback: Annotated[Literal["never", "practice", "always"], Lowercase] = Field(
        default="practice", description="When listeners are told whether a response was correct."
    )
    practice_trials: PracticeCount = Field(
        default=4,
        description="Practice trials, if practice is enabled. On a continuum they use its endpoints.",
    )


class AbxSettings(DiscriminationSettings):
    """The `[abx]` table."""

    text: MarkdownText = Field(
        default=N_(
            "In each trial you will hear three sounds. A and B are different, and X matches one of them. "
            "Choose the one that X matches. If you are unsure, guess."
        ),
        description="The instructions.",
    )
    prompt: Label = Field(default=N_("Does X match A or B?"), description="The question above the buttons.")
    sequence: Annotated[Literal["abx", "axb", "xab"], Lowercase] = Field(
        default="abx", description="The order in which A, B and X are played."
    )


class AxSettings(DiscriminationSettings):
    """The `[ax]` table."""

    text: MarkdownText = Field(
        default=N_(
            "In each trial you will hear two sounds. Choose whether they are the same or different. "
            "If you are unsure, guess."
        ),
        description="The instructions.",
    )
    prompt: Label = Field(
        default=N_("Are the two sounds the same or different?"), description="The question above the buttons."
    )


class OdditySettings(DiscriminationSettings):
    """The `[oddity]` table."""

    text: MarkdownText = Field(
        default=N_(
            "In each trial you will hear three sounds. Two of them match, and one is different. "
            "Choose the different one. If you are unsure, guess."
        ),
        description="The instructions.",
    )
    prompt: Label = Field(
        default=N_("Which sound is different?"), description="The question above the buttons."
    )


class StimulusPair(NamedTuple):
    """The index of one recording of each category, and those of the recordings that may replace them."""

    indices: tuple[int, int]
    alternatives: tuple[list[int], list[int]]


@dataclass(frozen=True, kw_only=True)
class DiscriminationTrial(ListeningTrial):
    """A trial with the items of its pair, and the category and item of each interval in playback order."""

    pair: tuple[StudyItem, StudyItem]
    order: Order
    interval_items: list[StudyItem]


class DiscriminationTask[SettingsT: DiscriminationSettings](Task[SettingsT]):
    """The pairing, balancing and export of the three paradigms.

    Attributes:
        interval_labels: The name of each interval.
        options: The responses, in display order.
        default_keys: The keyboard key of each of `options`.
        orders: Every order. The correct response to order i is option i modulo the number of options.
        first_varied_interval: The first interval whose recording `vary` replaces. Later ones vary too.
    """

    widget = "discrimination"
    trial_count_message = N_plural("There is {count} trial.", "There are {count} trials.")
    export_columns = (
        *(ITEM_COLUMN, "pair", "pair_low", "pair_high", "midpoint"),
        *("order", "intervals", "trial_duration_ms", "correct"),
    )
    interval_labels: tuple[str, ...]
    options: tuple[str, ...]
    default_keys: tuple[str, ...]
    orders: tuple[Order, ...]
    first_varied_interval = 1

    def get_instructions(self, settings: SettingsT) -> str:
        return settings.text

    def get_prompt(self, settings: SettingsT) -> str:
        return settings.prompt

    def list_playback_order(self, settings: SettingsT) -> Sequence[int]:
        """Return the indices of `interval_labels` in playback order."""
        return range(len(self.interval_labels))

    def plan_test(self, request: PlanRequest[SettingsT]) -> list[int]:
        return self._encode_plan(request, plan_blocks(self._build_cycle(request), request), "test")

    def plan_practice(self, request: PlanRequest[SettingsT]) -> list[int]:
        cycle = self._build_cycle(request, use_endpoints=True)
        trials = select_slot_range(cycle, request.practice_count, slot=0)
        order = shuffle_by_seed(range(len(trials)), request.seed, request.task_name, "practice")
        return self._encode_plan(request, [trials[index] for index in order], "practice")

    def _build_cycle(
        self, request: PlanRequest[SettingsT], use_endpoints: bool = False
    ) -> list[tuple[StimulusPair, int]]:
        """Return every pair with the index of every order, so that every contiguous range is balanced.

        The pairs of the same two categories pass through the orders together. The cycle changes between
        categories only after one trial with each correct response.
        """
        items, order_count = request.design.items, len(self.orders)
        pairing = _Pairing(request.settings, self.settings_table, items, request.cycle)
        strata: dict[str, dict[str, list[StimulusPair]]] = defaultdict(lambda: defaultdict(list))
        for pair in pairing.list_pairs(use_endpoints):
            cells = _describe_pair(request.settings, *(items[index] for index in pair.indices))
            strata[cells["condition"]][cells["pair"]].append(pair)

        def list_batches(pairs: list[StimulusPair]) -> list[tuple[tuple[StimulusPair, int], ...]]:
            period = lcm(len(pairs), order_count)  # a shift after each period reaches the other combinations
            trials = (
                (pairs[(rank + rank // period) % len(pairs)], rank % order_count)
                for rank in range(len(pairs) * order_count)
            )
            batches = list(batched(trials, len(self.options), strict=True))
            offset = hash_seed("orders", *pairs[0].indices) % len(batches)
            return batches[offset:] + batches[:offset]

        batches = interleave_evenly(
            interleave_evenly(list_batches(pairs[label]) for label in shuffle_by_seed(pairs, "pairs"))
            for pairs in strata.values()
        )
        return list(chain.from_iterable(batches))

    def _encode_plan(
        self, request: PlanRequest[SettingsT], trials: Iterable[tuple[StimulusPair, int]], stage: str
    ) -> list[int]:
        items, vary, plan = request.design.items, request.settings.vary, []
        for position, (pair, order_index) in enumerate(trials):
            intervals: list[int] = []
            for interval, category in enumerate(self.orders[order_index]):
                candidates = [pair.indices[category]]
                if vary != "none" and interval >= self.first_varied_interval:
                    used_talkers = {items[index].speaker for index in intervals if vary == "talker"}
                    candidates = [
                        index
                        for index in pair.alternatives[category]
                        if index not in intervals and items[index].speaker not in used_talkers
                    ]
                draw = hash_seed(request.seed, request.task_name, stage, position, interval)
                intervals.append(candidates[draw % len(candidates)])
            plan += [*pair.indices, order_index, *intervals]
        return plan

    def count_trials(self, block: TrialBlock[SettingsT]) -> int:
        return len(block.item_indices) // (RECORD_HEADER_LENGTH + len(self.interval_labels))

    def estimate_trial_duration_s(self, block: TrialBlock[SettingsT]) -> float:
        trials = (self.build_trial(block, position, ()) for position in range(block.trial_count))
        total_ms = sum(_compute_duration_ms(trial, block.settings) for trial in trials)
        return total_ms / block.trial_count / 1000 + RESPONSE_DURATION_S

    def build_trial(
        self, block: TrialBlock[SettingsT], position: int, history: History
    ) -> DiscriminationTrial:
        items, settings = block.design.items, block.settings
        length = RECORD_HEADER_LENGTH + len(self.interval_labels)
        first, second, order_index, *intervals = block.item_indices[
            position * length : (position + 1) * length
        ]
        playback_order = self.list_playback_order(settings)
        played_indices = [intervals[interval] for interval in playback_order]
        max_duration_ms = max(items[index].duration_ms for index in (first, second, *intervals))
        render_trial = partial(render_intervals, block, position, played_indices, max_duration_ms)
        return DiscriminationTrial(
            sounds=[partial(render_trial, settings.isi_ms, settings.rove_db)],
            item_index=intervals[-1],
            target=self.options[order_index % len(self.options)],
            choices=self.options,
            widget_data={
                "keys": settings.keys or self.default_keys,
                "choice_labels": block.translator.translate_labels(self.options),
                "interval_labels": [self.interval_labels[interval] for interval in playback_order],
                "gap_ms": settings.isi_ms,
            },
            pair=(items[first], items[second]),
            order=tuple(self.orders[order_index][interval] for interval in playback_order),
            interval_items=[items[index] for index in played_indices],
        )

    def get_feedback(self, block: TrialBlock[SettingsT], trial: ListeningTrial, response: str) -> str | None:
        if block.settings.feedback == "always" or (
            block.settings.feedback == "practice" and block.is_practice
        ):
            if response == trial.target:
                return block.translator.gettext("Correct.")
            label = block.translator.gettext(trial.target)
            return block.translator.gettext("Incorrect. The answer was {answer}.", answer=label)
        return None

    def simulate_response(
        self, block: TrialBlock[SettingsT], trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        """Detect the difference, or else guess. On a continuum, detection peaks at the middle."""
        assert isinstance(trial, DiscriminationTrial)
        guess_rate, (first, second) = 1 / len(self.options), trial.pair
        difficulty = random.Random(block.seed).lognormvariate(0, 0.3)
        if _get_pairing_mode(block.settings, first) == "continuum":
            items, length = block.design.items, RECORD_HEADER_LENGTH + len(self.interval_labels)
            indices = {*block.item_indices[::length], *block.item_indices[1::length]}
            values = [float(items[index].extra[VALUE_CELL]) for index in indices]
            midpoint = sum(float(item.extra[VALUE_CELL]) for item in trial.pair) / 2
            difficulty *= 0.15 + 8 * abs((midpoint - min(values)) / (max(values) - min(values)) - 0.5)
        else:
            difficulty *= random.Random(f"{first.condition} {second.condition}").lognormvariate(0, 0.7)
        detection_rate = (max(accuracy - guess_rate, 0) / (1 - guess_rate)) ** difficulty
        if rng.random() < guess_rate + (1 - guess_rate) * detection_rate:
            return trial.target
        return choose_foil(self.options, trial.target, rng)

    def build_export_columns(
        self, block: TrialBlock[SettingsT], history: History
    ) -> Mapping[str, Sequence[object]]:
        columns: dict[str, list[object]] = defaultdict(list)
        trials = [self.build_trial(block, position, ()) for position in range(len(history))]
        for trial, response in zip(trials, history, strict=True):
            cells = _describe_pair(block.settings, *trial.pair) | {
                "target": trial.target,
                "target_phones": "",
                "choices": "|".join(self.options),
                "order": "".join("ab"[category] for category in trial.order),
                "intervals": "|".join(f"{item.set}/{item.file}" for item in trial.interval_items),
                "trial_duration_ms": round(_compute_duration_ms(trial, block.settings)),
                "correct": int(response.text == trial.target),
            }
            for name, cell in cells.items():
                columns[name].append(cell)
        return columns

    def prepare_test_items(self, settings: SettingsT, items: list[StudyItem]) -> list[StudyItem]:
        """Set the cells by which `_Pairing` pairs the items."""
        table = self.settings_table
        if settings.keys and len(settings.keys) != len(self.options):
            raise InputError(
                f"`{table}.keys` needs one key for each of {', '.join(self.options)}, "
                f"but has {len(settings.keys)}."
            )
        mode = self._resolve_pairing_mode(settings, items)
        for key, key_mode in (("reference", "condition"), ("continuum", "continuum")):
            if getattr(settings, key) and mode != key_mode:
                raise InputError(f'`{table}.{key}` requires pair_by = "{key_mode}". Remove one of the keys.')
        if mode != "continuum":
            return assign_items(items) if mode == "condition" else items
        items = assign_continuum(items, settings.continuum, f"{table}.continuum")
        if item := next((item for item in items if not item.extra.get(VALUE_CELL)), None):
            raise InputError(
                f"{item.set}/{item.file} has no position on a continuum, so `{table}` cannot pair it. Give "
                f"every stimulus a `{DEFAULT_COLUMN}` in its manifest, pair two conditions, or set "
                f'`{table}.pair_by` = "text" for minimal pairs.'
            )
        return items

    def _resolve_pairing_mode(self, settings: SettingsT, items: list[StudyItem]) -> str:
        if (mode := _get_pairing_mode(settings, items[0])) != "condition":
            return mode
        if settings.pair_by != "auto" or settings.reference:
            return mode
        columns = list_candidate_columns(items)
        has_step_column = [name.lower() for name in columns] == [DEFAULT_COLUMN]
        if settings.continuum or has_step_column or len({item.condition for item in items}) == 1:
            return "continuum"
        for column in columns:
            cells = {(item.condition, item.extra.get(column)) for item in items}
            if len(cells) > len({condition for condition, _ in cells}):
                raise InputError(
                    f"The stimuli have several conditions, and the numeric column {column!r} varies within "
                    f'them. Under [{self.settings_table}], set continuum = "{column}" or '
                    'pair_by = "condition".'
                )
        return "condition"

    def count_available_trials(
        self, settings: SettingsT, items: list[StudyItem], each_text_once: bool
    ) -> int:
        pairs = _Pairing(settings, self.settings_table, items, range(len(items))).list_pairs()
        return len(pairs) * len(self.orders) * settings.repetitions

    def prepare_group(
        self, settings: SettingsT, group: ListenerGroup, items: list[StudyItem]
    ) -> ListenerGroup:
        """Check that every pair has the recordings that `vary` needs."""
        table = self.settings_table
        talker_count = len(self.interval_labels) - self.first_varied_interval + 1  # one per varied interval
        for pair in _Pairing(settings, table, items, range(len(items))).list_pairs():
            for index, alternatives in zip(pair.indices, pair.alternatives, strict=True):
                name = f"{items[index].set}/{items[index].file}"
                if settings.vary == "token" and len(alternatives) < 2:
                    raise InputError(
                        f'`{table}.vary` = "token" needs another recording of {name} by the same talker.'
                    )
                if settings.vary == "talker" and len({items[i].speaker for i in alternatives}) < talker_count:
                    raise InputError(
                        f'`{table}.vary` = "talker" needs {talker_count} talkers (manifest column `speaker`) '
                        f"who recorded both {name} and its counterpart."
                    )
        return group


class AbxTask(DiscriminationTask[AbxSettings]):
    """Matching X to A or B."""

    settings_table = "abx"
    settings_class = AbxSettings
    interval_labels = ("A", "B", "X")
    options = ("A", "B")
    default_keys = ("a", "b")
    orders = ((0, 1, 0), (1, 0, 0), (1, 0, 1), (0, 1, 1))
    first_varied_interval = 2

    def list_playback_order(self, settings: AbxSettings) -> Sequence[int]:
        return [self.interval_labels.index(label) for label in settings.sequence.upper()]


class AxTask(DiscriminationTask[AxSettings]):
    """Same-different judgements, with equal numbers of same and different trials."""

    settings_table = "ax"
    settings_class = AxSettings
    interval_labels = ("1", "2")
    options = (N_("Same"), N_("Different"))
    default_keys = ("s", "d")
    orders = ((0, 0), (0, 1), (1, 1), (1, 0))


class OddityTask(DiscriminationTask[OdditySettings]):
    """Finding the interval that differs from the other two."""

    settings_table = "oddity"
    settings_class = OdditySettings
    interval_labels = options = default_keys = ("1", "2", "3")
    orders = ((1, 0, 0), (1, 0, 1), (0, 0, 1), (0, 1, 1), (0, 1, 0), (1, 1, 0))


def _get_pairing_mode(settings: DiscriminationSettings, item: StudyItem) -> str:
    """Return what differs within a pair, given any item that `prepare_test_items` has returned."""
    if settings.pair_by != "auto":
        return settings.pair_by
    return "continuum" if item.extra.get(VALUE_CELL) and not settings.reference else "condition"


def _get_text_item(item: StudyItem) -> str:
    """Return the label of the texts that are paired with the item's: its `item`, or else its `choices`."""
    choices = item.extra.get("choices", "").split("|")
    return item.extra.get(ITEM_COLUMN) or "|".join(sorted(map(item.normalise_text, choices)))


def _describe_pair(settings: DiscriminationSettings, first: StudyItem, second: StudyItem) -> dict[str, Any]:
    """Return the export cells that depend only on the pair."""
    mode = _get_pairing_mode(settings, first)
    if mode == "condition":
        label = f"{first.condition} vs {second.condition}"
        condition = second.condition if settings.reference else label
        return {"condition": condition, ITEM_COLUMN: first.extra.get(ITEM_COLUMN), "pair": label}
    if mode == "text":
        label = f"{first.normalised_text} vs {second.normalised_text}"
        return {"condition": first.condition, ITEM_COLUMN: label, "pair": label}
    low, high = (item.extra[VALUE_CELL] for item in (first, second))
    # The steps are fixed levels, so a whole continuum is one item.
    is_one_item = first.extra.get(ITEM_COLUMN) == second.extra.get(ITEM_COLUMN)
    return {
        "condition": first.condition if first.condition == second.condition else "all",
        ITEM_COLUMN: (is_one_item and first.extra.get(ITEM_COLUMN)) or first.extra[NAME_CELL],
        "pair": f"{low} vs {high}",
        "pair_low": low,
        "pair_high": high,
        "midpoint": format_value((float(low) + float(high)) / 2),
    }


def _compute_duration_ms(trial: DiscriminationTrial, settings: DiscriminationSettings) -> float:
    return sum(item.duration_ms + settings.isi_ms for item in trial.interval_items) - settings.isi_ms


class _Pairing:
    """The pairs among the items of one group. A *family* holds the categories that may be paired."""

    def __init__(
        self, settings: DiscriminationSettings, table: str, items: Sequence[StudyItem], indices: Iterable[int]
    ) -> None:
        self._settings, self._table, self._items, self._indices = settings, table, items, sorted(indices)
        self._mode = _get_pairing_mode(settings, items[self._indices[0]])

    def list_pairs(self, use_endpoints: bool = False) -> list[StimulusPair]:
        """Return the pairs. With `use_endpoints`, a continuum has only that of its first and last steps.

        Raises:
            InputError: A family has no pair, or there are more than `MAX_PAIR_COUNT`.
        """
        pairs: list[StimulusPair] = []
        for categories in self._group_by_family():
            pair_count = len(pairs)
            for first, second in self._pair_categories(list(categories), use_endpoints):
                pairs += self._match_recordings(categories[first], categories[second])
                if len(pairs) > MAX_PAIR_COUNT:
                    raise InputError(
                        f"The stimuli give `{self._table}` more than {MAX_PAIR_COUNT:,} pairs. Use fewer "
                        f"stimuli, or restrict the pairs with `reference` or an `{ITEM_COLUMN}` column."
                    )
            if len(pairs) == pair_count:
                raise self._build_unpaired_error(categories)
        return pairs

    def _group_by_family(self) -> Iterable[Categories]:
        items = [self._items[index] for index in self._indices]
        labels: list[Callable[[StudyItem], str]] = [lambda item: item.extra.get(ITEM_COLUMN, "")]
        if self._mode == "text":
            labels = [lambda item: item.condition, _get_text_item]
            if item := next((item for item in items if not item.normalised_text), None):
                raise InputError(f'{item.set}/{item.file} has no text, which pair_by = "text" requires.')
        elif self._mode == "continuum":
            labels.append(lambda item: item.condition)
            if self._settings.vary != "talker":
                labels.append(lambda item: item.speaker)
            labels = [get_label for get_label in labels if spans_steps(items, get_label)]
        families: dict[tuple[str, ...], Categories] = defaultdict(lambda: defaultdict(list))
        for index, item in zip(self._indices, items, strict=True):
            families[tuple(get_label(item) for get_label in labels)][self._get_category(item)].append(index)
        return families.values()

    def _get_category(self, item: StudyItem) -> str:
        if self._mode == "continuum":
            return item.extra[VALUE_CELL]
        return item.condition if self._mode == "condition" else item.normalised_text

    def _pair_categories(self, names: list[str], use_endpoints: bool) -> Iterable[tuple[str, str]]:
        if self._mode == "continuum":
            steps = sorted(names, key=float)
            distance = len(steps) - 1 if use_endpoints else self._settings.distance
            return zip(steps, steps[distance:], strict=False)
        if (reference := self._settings.reference) is None:
            return combinations(sorted(names), 2)
        return product({reference}.intersection(names), (name for name in names if name != reference))

    def _match_recordings(self, first: list[int], second: list[int]) -> list[StimulusPair]:
        """Pair two categories' recordings by talker where they have talkers in common, and then in order."""
        first_talkers, second_talkers = self._group_by_talker(first), self._group_by_talker(second)
        matches = [
            (first_talkers[name], second_talkers[name]) for name in first_talkers if name in second_talkers
        ]
        all_talkers = (
            [i for indices, _ in matches for i in indices],
            [i for _, indices in matches for i in indices],
        )
        return [
            StimulusPair(
                (firsts[rank % len(firsts)], seconds[rank % len(seconds)]),
                all_talkers if self._settings.vary == "talker" else (firsts, seconds),
            )
            for firsts, seconds in matches or [(first, second)]
            for rank in range(max(len(firsts), len(seconds)))
        ]

    def _group_by_talker(self, indices: list[int]) -> dict[str, list[int]]:
        talkers = defaultdict(list)
        for index in indices:
            talkers[self._items[index].speaker].append(index)
        return talkers

    def _build_unpaired_error(self, categories: Categories) -> InputError:
        item, table = self._items[next(iter(categories.values()))[0]], self._table
        name, reference = f"{item.set}/{item.file}", self._settings.reference
        if self._mode == "continuum":
            return InputError(
                f"`{table}.distance` is {self._settings.distance}, but the continuum of {name} has only "
                f"{len(categories)} steps. Lower it, or add steps."
            )
        conditions = dict.fromkeys(self._items[index].condition for index in self._indices)
        if reference and reference not in conditions:
            suggestion = suggest_closest(reference, conditions)
            return InputError(
                f"`{table}.reference` names {reference!r}, which is not a condition. {suggestion}"
            )
        return InputError(
            f"`{table}` has no recording of another {self._mode} to pair with {name}"
            f"{f' (the reference is {reference!r})' if reference else ''}. Give the recordings to compare "
            f"the same `{ITEM_COLUMN}` in their manifests."
        )
