"""MUSHRA: listeners switch between the recordings of one item, and rate each of them from 0 to 100.

A block's `item_indices` hold the signals of each trial in display order, one trial after another. A response
is the trial's ratings in that order, joined by commas. The open reference is a trial's first sound.
"""

import logging
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from babblelab.app.config_files import IntegerValue, Label, Labels, Lowercase, MarkdownText, suggest_closest
from babblelab.app.design import ListenerGroup, StudyDesign, StudyItem, hash_seed, shuffle_by_seed
from babblelab.app.sounds.wav import encode_wav
from babblelab.app.tasks.base import (
    ExportRow,
    History,
    InvalidResponseError,
    ListeningTrial,
    PlanRequest,
    Task,
    TaskSettings,
    TrialBlock,
)
from babblelab.app.tasks.matching import ITEM_COLUMN, assign_items, group_by_item
from babblelab.app.translation.translator import N_, N_plural
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.mushra import (
    BAND_LABELS,
    LOW_ANCHOR,
    MAX_FAILED_PERCENT,
    MAX_RATING,
    MID_ANCHOR,
    REFERENCE,
    ROLES,
    SCREENING_RATING,
    infer_role,
)

logger = logging.getLogger(__name__)

MAX_SIGNAL_COUNT = 12  # including the hidden reference and the anchors
MIN_LOOP_MS = 500
ANCHOR_POOL = "mushra.anchors"
MIN_REMOVED_POWER_DB = -55  # relative to the reference; upsampled 16-bit speech has about -75
RATING_PATTERN = re.compile(r"100|[1-9]?[0-9]")
PLAYS_PER_SIGNAL = 1.5  # assumed in a study's expected duration
RATING_DURATION_S = 3.0
SIMULATED_MEANS = {REFERENCE: 103.0, MID_ANCHOR: 45.0, LOW_ANCHOR: 20.0}  # before clipping to the scale

REFERENCE_INSTRUCTIONS = N_(
    "Each page has several versions of one recording. Compare each with the **reference**, and rate it from "
    "0 to 100. At least one version is identical to the reference, and deserves 100. Switch between them as "
    "often as you like. You can move only the slider of the version that you are listening to."
)
NO_REFERENCE_INSTRUCTIONS = N_(
    "Each page has several versions of one recording. Compare them, and rate each from 0 to 100. Switch "
    "between them as often as you like. You can move only the slider of the version that you are listening "
    "to."
)


class _Anchor(NamedTuple):
    """A low-pass anchor. It is audible only if the reference has power above `stop_band_hz`."""

    role: str
    condition: str
    cutoff_hz: float
    stop_band_hz: float  # past the roll-off of audio that was sampled at 8 or 16 kHz


ANCHORS = (_Anchor(LOW_ANCHOR, "anchor35", 3500, 4250), _Anchor(MID_ANCHOR, "anchor70", 7000, 8500))


class MushraSettings(TaskSettings):
    """The `[mushra]` table."""

    practice_trials: Annotated[IntegerValue, Field(ge=1, le=100)] = Field(
        default=1, description="Training trials. Training is mandatory, even if practice is disabled."
    )
    text: MarkdownText = Field(default="", description="The instructions. By default, standard ones.")
    prompt: Label = Field(
        default=N_("Rate the overall quality of each version."), description="The text above the sliders."
    )
    labels: Labels = Field(default=list(BAND_LABELS), description="The five bands, from worst to best.")
    reference: Labels = Field(
        default=[], description="The condition of the reference. By default, one named `reference` or `ref`."
    )
    open_reference: bool = Field(
        default=True, description="Whether listeners get a labelled reference. Post-screening requires it."
    )
    anchors: Annotated[Literal["auto", "both", "low", "none"], Lowercase] = Field(
        default="auto",
        description="The anchors to make: 3.5 kHz (low) and 7 kHz. `auto` omits one that removes nothing.",
    )
    low_anchor: Labels = Field(default=[], description="Your own condition to replace the 3.5 kHz anchor.")
    mid_anchor: Labels = Field(default=[], description="Your own condition to replace the 7 kHz anchor.")
    switching: Annotated[Literal["continue", "restart"], Lowercase] = Field(
        default="continue", description="Whether a switch keeps the playback position, or restarts the loop."
    )

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.max_plays is not None:
            raise ValueError("cannot have `max_plays`, because plays are unlimited. Remove it")
        if len(self.labels) != len(BAND_LABELS):
            raise ValueError(f"needs {len(BAND_LABELS)} `labels`, not {len(self.labels)}")
        conditions = [condition for role in ROLES for condition in getattr(self, role)]
        if duplicates := [condition for condition in conditions if conditions.count(condition) > 1]:
            raise ValueError(f"gives the condition {duplicates[0]!r} two roles. Remove one")
        return self

    def get_role(self, condition: str) -> str:
        """Return the role that a key gives to `condition`, or else the one that its name denotes."""
        if role := next((role for role in ROLES if condition in getattr(self, role)), ""):
            return role
        role = infer_role(condition)
        return "" if role and getattr(self, role) else role


class MushraTask(Task[MushraSettings]):
    """Multiple stimuli with hidden reference and anchors."""

    settings_table = "mushra"
    settings_class = MushraSettings
    widget = "mushra"
    trial_count_message = N_plural("There is {count} page.", "There are {count} pages.")
    export_columns = ("role",)
    has_own_player = True
    needs_practice = True
    prefetch_count = 1

    def get_instructions(self, settings: MushraSettings) -> str:
        return settings.text or (
            REFERENCE_INSTRUCTIONS if settings.open_reference else NO_REFERENCE_INSTRUCTIONS
        )

    def get_prompt(self, settings: MushraSettings) -> str:
        return settings.prompt

    def plan_test(self, request: PlanRequest[MushraSettings]) -> list[int]:
        signals = _group_signals(request.design.items, request.cycle)
        item_names = shuffle_by_seed(_select_slot_items(request, signals), request.seed, request.task_name)
        return _order_signals(signals, item_names, request.seed, "test")

    def plan_practice(self, request: PlanRequest[MushraSettings]) -> list[int]:
        signals = _group_signals(request.design.items, request.cycle)
        test_names = set(_select_slot_items(request, signals))
        item_names = sorted(shuffle_by_seed(signals, request.seed, "practice"), key=test_names.__contains__)
        return _order_signals(signals, item_names[: request.practice_count], request.seed, "practice")

    def count_trials(self, block: TrialBlock[MushraSettings]) -> int:
        return len(_split_trials(block))

    def build_trial(
        self, block: TrialBlock[MushraSettings], position: int, history: History
    ) -> ListeningTrial:
        settings, signals = block.settings, _split_trials(block)[position]
        references = [index for index in signals if _get_trial_role(block, index) == REFERENCE]
        duration_ms = max(MIN_LOOP_MS, *(block.design.items[index].duration_ms for index in signals))
        return ListeningTrial(
            sounds=[
                partial(
                    _render_signal, block, index, duration_ms, hash_seed(block.seed, block.step, position, i)
                )
                for i, index in enumerate([*references, *signals])
            ],
            item_index=signals[0],
            widget_data={
                "labels": block.translator.translate_labels(settings.labels),
                "has_reference": settings.open_reference,
                "restarts": settings.switching == "restart",
                "min_loop_ms": MIN_LOOP_MS,
            },
        )

    def estimate_trial_duration_s(self, block: TrialBlock[MushraSettings]) -> float:
        durations_s = (block.design.items[index].duration_ms / 1000 for index in block.item_indices)
        return sum(PLAYS_PER_SIGNAL * each + RATING_DURATION_S for each in durations_s) / block.trial_count

    def validate_response(self, trial: ListeningTrial, response: str, is_unintelligible: bool) -> None:
        ratings, signal_count = response.split(","), len(trial.sounds) - trial.widget_data["has_reference"]
        if len(ratings) != signal_count or not all(map(RATING_PATTERN.fullmatch, ratings)):
            raise InvalidResponseError(
                f"response {response!r} is not {signal_count} integers from 0 to {MAX_RATING}"
            )

    def compute_flags(self, block: TrialBlock[MushraSettings], history: History) -> Mapping[str, str]:
        ratings = [
            int(row.response)
            for row in self.list_export_rows(block, history)
            if _get_trial_role(block, row.item_index) == REFERENCE
        ]
        failed_count = sum(rating < SCREENING_RATING for rating in ratings)
        if 100 * failed_count <= MAX_FAILED_PERCENT * len(ratings):
            return {}
        evidence = f"{failed_count} of {len(ratings)} hidden references were rated below {SCREENING_RATING}"
        return {"missed reference": evidence}

    def simulate_response(
        self, block: TrialBlock[MushraSettings], trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        """Add listener, item and residual effects to a quality that depends on the condition's name.

        A share `(1 - accuracy) / 3` of listeners rate at random, so that post-screening has an effect.
        """
        signals = next(signals for signals in _split_trials(block) if signals[0] == trial.item_index)
        listener_rng = random.Random(hash_seed(block.seed, "simulation"))
        is_inattentive, listener_bias = listener_rng.random() < (1 - accuracy) / 3, listener_rng.gauss(0, 6)
        ratings = []
        for item in (block.design.items[index] for index in signals):
            role = block.settings.get_role(item.condition)
            rating = SIMULATED_MEANS.get(role) or random.Random(item.condition).uniform(35, 85)
            if role == REFERENCE:
                rating += rng.gauss(0, 4)
            else:
                item_effect = random.Random(f"{item.condition} {item.extra[ITEM_COLUMN]}").gauss(0, 5)
                rating += listener_bias + item_effect + rng.gauss(0, 8)
            ratings.append(rng.uniform(0, MAX_RATING) if is_inattentive else min(max(rating, 0), MAX_RATING))
        return ",".join(str(round(rating)) for rating in ratings)

    def list_export_rows(self, block: TrialBlock[MushraSettings], history: History) -> list[ExportRow]:
        return [
            ExportRow(position, index, rating)
            for position, (signals, response) in enumerate(zip(_split_trials(block), history, strict=False))
            for index, rating in zip(signals, response.text.split(","), strict=True)
        ]

    def build_export_columns(
        self, block: TrialBlock[MushraSettings], history: History
    ) -> Mapping[str, Sequence[object]]:
        indices = [row.item_index for row in self.list_export_rows(block, history)]
        return {
            ITEM_COLUMN: [block.design.items[index].extra[ITEM_COLUMN] for index in indices],
            "role": [_get_trial_role(block, index) for index in indices],
            "plays": [None] * len(indices),
            # A report drops a row whose `rt_ms` is below this, but listeners may rate from an excerpt.
            "duration_ms": [None] * len(indices),
        }

    def prepare_test_items(self, settings: MushraSettings, items: list[StudyItem]) -> list[StudyItem]:
        conditions = list(dict.fromkeys(item.condition for item in items))
        for role in ROLES:
            for condition in getattr(settings, role):
                if condition not in conditions:
                    raise InputError(
                        f"`mushra.{role}` names {condition!r}, which is not a condition of the stimuli. "
                        f"{suggest_closest(condition, conditions)}"
                    )
        needs_reference = settings.open_reference or settings.anchors in ("both", "low")
        if needs_reference and REFERENCE not in map(settings.get_role, conditions):
            raise InputError(
                f"`mushra.reference` is missing. Name one of the conditions {', '.join(conditions)}. "
                "For a test without a reference, set `mushra.open_reference = false`, and no `anchors`."
            )
        return assign_items(items)

    def count_available_trials(
        self, settings: MushraSettings, items: list[StudyItem], each_text_once: bool
    ) -> int:
        return len(_group_item_names(items, group_by_item(items, range(len(items))), each_text_once))

    def prepare_group(
        self, settings: MushraSettings, group: ListenerGroup, items: list[StudyItem]
    ) -> ListenerGroup:
        has_reference = any(settings.get_role(item.condition) == REFERENCE for item in items)
        for name, recordings in group_by_item(items, range(len(items))).items():
            item = items[next(iter(recordings.values()))]
            references = [condition for condition in recordings if settings.get_role(condition) == REFERENCE]
            if len(references) > 1:
                raise InputError(
                    f"The item {name!r} has the references {' and '.join(references)}. "
                    "Name one in `mushra.reference`."
                )
            lacks_reference = not references and (has_reference or settings.open_reference)
            if lacks_reference or len(recordings) < 2:
                missing = "reference" if lacks_reference else "recording in another condition"
                raise InputError(
                    f"{item.set}/{item.file} has no matching {missing} in the group {group.name!r}. Give the "
                    f"recordings of one item the same file name, or the same `{ITEM_COLUMN}` in a manifest."
                )
            _check_signal_count(name, len(recordings))
        return group

    def derive_items(
        self, settings: MushraSettings, design: StudyDesign, read_item: Callable[[int], NDArray[np.float32]]
    ) -> Iterator[tuple[StudyItem, NDArray[np.float32]]]:
        from babblelab.stimuli.audio import Audio
        from babblelab.stimuli.preparation.filters import apply_low_pass

        items = design.items
        cycles = {tuple(group.get_cycle("mushra")) for group in design.groups if "mushra" in group.tasks}
        trials = [recordings for cycle in cycles for recordings in group_by_item(items, cycle).values()]
        roles = {index: settings.get_role(items[index].condition) for cycle in cycles for index in cycle}
        references = sorted(index for index, role in roles.items() if role == REFERENCE)
        if not references:
            return
        candidates = ANCHORS[: {"none": 0, "low": 1}.get(settings.anchors)]
        anchors = [anchor for anchor in candidates if anchor.role not in roles.values()]
        if settings.anchors == "auto":
            anchors = [
                anchor
                for anchor in anchors
                if _is_anchor_audible(anchor, map(read_item, references), design.rate_hz)
            ]
        for recordings in trials:
            name = items[next(iter(recordings.values()))].extra[ITEM_COLUMN]
            _check_signal_count(name, len(recordings) + len(anchors))
        for index in references:
            for anchor in anchors:
                samples = apply_low_pass(Audio(read_item(index), design.rate_hz), anchor.cutoff_hz).samples
                item = items[index].model_copy(update={"condition": anchor.condition, "pool": ANCHOR_POOL})
                yield item, samples / np.float32(max(np.abs(samples).max() / 0.999, 1))  # ringing adds peaks


def _check_signal_count(item_name: str, signal_count: int) -> None:
    if signal_count > MAX_SIGNAL_COUNT:
        raise InputError(
            f"The item {item_name!r} has {signal_count} signals, but a MUSHRA trial has at most "
            f"{MAX_SIGNAL_COUNT}, including the hidden reference and the anchors. Divide the systems among "
            "groups with `between`, or make fewer `mushra.anchors`."
        )


def _is_anchor_audible(anchor: _Anchor, references: Iterable[NDArray[np.float32]], rate_hz: int) -> bool:
    """Return whether the median reference has power in the anchor's stop band, and warn if it does not."""
    shares = []
    for samples in references:
        powers = np.abs(np.fft.rfft(samples * np.hanning(len(samples) + 2)[1:-1])) ** 2
        shares.append(powers[math.ceil(anchor.stop_band_hz * len(samples) / rate_hz) :].sum() / powers.sum())
    if np.median(shares) >= 10 ** (MIN_REMOVED_POWER_DB / 10):
        return True
    logger.warning(
        f"Warning: the {anchor.cutoff_hz / 1000:g} kHz anchor is omitted, because the references have almost "
        f"no power above {anchor.stop_band_hz / 1000:g} kHz. Name your own in `mushra.{anchor.role}`, or set "
        '`mushra.anchors = "both"` to make it regardless.'
    )
    return False


def _group_signals(items: Sequence[StudyItem], cycle: Sequence[int]) -> dict[str, dict[str, int]]:
    """Return `group_by_item` of the recordings in `cycle`, and of the anchors that were made from them."""
    files = {(items[index].set, items[index].file, items[index].extra[ITEM_COLUMN]) for index in cycle}
    anchor_indices = [
        index
        for index, item in enumerate(items)
        if item.pool == ANCHOR_POOL and (item.set, item.file, item.extra[ITEM_COLUMN]) in files
    ]
    return group_by_item(items, [*cycle, *anchor_indices])


def _group_item_names(
    items: Sequence[StudyItem], signals: Mapping[str, Mapping[str, int]], each_text_once: bool
) -> list[list[str]]:
    """Return lists of items, in a fixed pseudorandom order. A listener hears at most one item of a list."""
    names_by_key = defaultdict(list)
    for name in shuffle_by_seed(signals, "items"):
        item = items[min(signals[name].values())]
        names_by_key[item.normalised_text if each_text_once else name].append(name)
    return list(names_by_key.values())


def _select_slot_items(
    request: PlanRequest[MushraSettings], signals: Mapping[str, Mapping[str, int]]
) -> list[str]:
    """Return the items that follow those of the previous slot, so that all are rated equally often."""
    name_lists = _group_item_names(request.design.items, signals, request.each_text_once)
    trial_count, item_names = request.trial_count or len(name_lists), []
    for offset in range(request.slot * trial_count, (request.slot + 1) * trial_count):
        pass_index, list_index = divmod(offset, len(name_lists))
        item_names.append(name_lists[list_index][(pass_index + list_index) % len(name_lists[list_index])])
    return item_names


def _order_signals(
    signals: Mapping[str, Mapping[str, int]], item_names: Iterable[str], seed: str, stage: str
) -> list[int]:
    return [index for name in item_names for index in shuffle_by_seed(signals[name].values(), seed, stage)]


def _split_trials(block: TrialBlock[MushraSettings]) -> list[list[int]]:
    """Return the item indices of each trial's signals."""
    groups = groupby(block.item_indices, lambda index: block.design.items[index].extra[ITEM_COLUMN])
    return [list(indices) for _, indices in groups]


def _get_trial_role(block: TrialBlock[MushraSettings], item_index: int) -> str:
    """Return a signal's role. Without an open reference it has none, because post-screening cannot apply."""
    settings = block.settings
    return settings.get_role(block.design.items[item_index].condition) if settings.open_reference else ""


def _render_signal(
    block: TrialBlock[MushraSettings], item_index: int, duration_ms: float, dither_seed: int
) -> bytes:
    """Return a WAV file that is padded to `duration_ms` and has its own dither of one 16-bit step.

    So neither its length nor its bytes match the hidden reference to the open one.
    """
    rate_hz, samples = block.design.rate_hz, block.read_item_samples(item_index)
    frame_count = math.ceil((duration_ms + 0.1) * rate_hz / 1000)  # stored durations are rounded to 0.1 ms
    pcm = np.random.default_rng(dither_seed).integers(-1, 2, frame_count).astype(np.float32)
    pcm[: len(samples)] += samples * 32768
    pcm[-1] = 1  # the browser takes the last non-zero sample as the end
    return encode_wav(pcm.clip(-32768, 32767).astype("<i2").tobytes(), rate_hz, 1)
