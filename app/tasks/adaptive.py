"""Adaptive tracks on SNR, which measure the speech reception threshold (SRT) of each condition.

Each response is scored once, and its track, SNR and score are stored with it as its outcome. Later trials and
exports read those outcomes, so they stay the same if the scorer changes. The keys of an outcome must not
change.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from babblelab.app.design import ListenerGroup, StudyDesign, StudyItem, hash_seed, shuffle_by_seed
from babblelab.app.tasks.adaptive_audio import (
    compute_speech_duration_ms,
    derive_noise,
    render_mixture,
    select_noise,
)
from babblelab.app.tasks.adaptive_planning import (
    build_inventory,
    count_max_track_length,
    count_trial_items,
    forbids_repeats,
    parse_item_digits,
    plan_practice_track,
    plan_tracks,
)
from babblelab.app.tasks.adaptive_settings import NOISE_POOL, PRACTICE_POOL, AdaptiveSettings, get_keywords
from babblelab.app.tasks.base import (
    RESPONSE_DURATION_S,
    AuxiliarySets,
    History,
    InvalidResponseError,
    ListeningTrial,
    PlanRequest,
    ScoredResponse,
    Task,
    TrialBlock,
    choose_foil,
)
from babblelab.app.tasks.choice import ChoiceSettings, ChoiceTask
from babblelab.app.tasks.dictation import DictationTask
from babblelab.app.tasks.staircases import StepRule, TrackState
from babblelab.app.translation.translator import N_
from babblelab.evaluation.scoring.digits import count_correct_digits, parse_digits
from babblelab.stimuli.errors import InputError

type AdaptiveBlock = TrialBlock[AdaptiveSettings]

INSTRUCTIONS = {
    "typed": N_(
        "You will hear speech in noise. It will often be hard to understand, which is expected. Type every "
        "word that you hear, and guess if you are unsure. If you cannot make anything out, choose "
        "*Unintelligible*."
    ),
    "choice": N_(
        "You will hear speech in noise. It will often be hard to understand, which is expected. Choose what "
        "you heard, and guess if you are unsure."
    ),
    "digits": N_(
        "You will hear speech in noise. It will often be hard to understand, which is expected. Enter the "
        "digits in the order that you heard them, and guess any that you missed."
    ),
}
MIN_TRACK_LENGTH = 2
TYPING_DURATION_S = 0.8  # per word
MIN_TRIALS_AT_LIMIT = 5  # for a flag

SIMULATED_SRT_DB = -7.0  # at an accuracy of 0.8
SIMULATED_DB_PER_ACCURACY = -10.0
SIMULATED_LISTENER_SD_DB, SIMULATED_ITEM_SD_DB, SIMULATED_CONDITION_SD_DB = 1.2, 0.7, 2.0
SIMULATED_SLOPE = 0.6  # logits per dB
SIMULATED_FOIL = "something"


class _PlannedTrial(NamedTuple):
    """An entry of the plan. `track` counts from 1, and `number` is its index in the plan."""

    number: int
    track: int
    item_indices: Sequence[int]


@dataclass(frozen=True, kw_only=True)
class AdaptiveTrial(ListeningTrial):
    """A trial with its entry in the plan, and the state and step rule of its track."""

    entry: _PlannedTrial
    state: TrackState
    rule: StepRule


class AdaptiveTask(Task[AdaptiveSettings]):
    """Speech in noise at an SNR that follows the listener's scores."""

    settings_table = "adaptive"
    settings_class = AdaptiveSettings
    widget = "adaptive"
    is_adaptive = True
    is_open_set = True
    needs_text = True
    export_columns = ("track", "snr_db", "next_snr_db", "scoring", "online_score", "block_trial", "masker")

    def get_instructions(self, settings: AdaptiveSettings) -> str:
        return settings.text or INSTRUCTIONS[settings.responses]

    def get_prompt(self, settings: AdaptiveSettings) -> str:
        return settings.prompt

    def plan_test(self, request: PlanRequest[AdaptiveSettings]) -> list[int]:
        return plan_tracks(request)

    def plan_practice(self, request: PlanRequest[AdaptiveSettings]) -> list[int]:
        return plan_practice_track(request)

    def count_trials(self, block: AdaptiveBlock) -> int:
        return len(block.item_indices) // count_trial_items(
            block.settings, block.design.items[block.item_indices[0]]
        )

    def estimate_trial_duration_s(self, block: AdaptiveBlock) -> float:
        settings, items = block.settings, [block.design.items[index] for index in block.item_indices]
        noise_ms = (
            settings.noise_lead_ms + compute_speech_duration_ms(settings, items) + settings.noise_tail_ms
        )
        word_count = sum(len(item.words) for item in items) / len(items) * (settings.responses == "typed")
        return noise_ms / 1000 + RESPONSE_DURATION_S + TYPING_DURATION_S * word_count

    def build_trial(self, block: AdaptiveBlock, position: int, history: History) -> AdaptiveTrial | None:
        rule = block.settings.build_step_rule(block.design.items[index] for index in block.item_indices)
        stop_count = math.inf if block.is_practice else block.settings.stop_reversals or math.inf
        initial_state, states = TrackState(block.settings.start_snr_db), dict[int, TrackState]()
        responses = iter(history)
        for entry in _list_planned_trials(block):
            if (state := states.get(entry.track, initial_state)).reversal_count >= stop_count:
                continue
            if (response := next(responses, None)) is None:
                return _assemble_trial(block, position, entry, state, rule)
            if isinstance(response, ScoredResponse):
                score = response.outcome["score"]
            else:  # a history that was not read from the database
                score = _score_response(block, entry, response.text)
            states[entry.track] = rule.advance_track(state, score)
        return None

    def validate_response(self, trial: ListeningTrial, response: str, is_unintelligible: bool) -> None:
        if digit_count := trial.widget_data.get("digit_count"):
            if not (len(response) == digit_count and response.isascii() and response.isdecimal()):
                raise InvalidResponseError(f"response {response!r} is not a string of {digit_count} digits")
        elif trial.choices:
            super().validate_response(trial, response, is_unintelligible)
        else:
            DictationTask().validate_response(trial, response, is_unintelligible)

    def compute_outcome(self, block: AdaptiveBlock, trial: ListeningTrial, response: str) -> dict[str, Any]:
        assert isinstance(trial, AdaptiveTrial)
        score = _score_response(block, trial.entry, response)
        return {
            "entry": trial.entry.number,
            "track": trial.entry.track,
            "snr_db": trial.state.snr_db,
            "score": score,
            "next_snr_db": trial.rule.advance_track(trial.state, score).snr_db,
        }

    def compute_flags(self, block: AdaptiveBlock, history: History) -> dict[str, str]:
        """Flag a listener whose every track ends at the highest SNR, as one who does not listen does."""
        snrs_db: dict[int, list[float]] = {}
        for outcome in _list_outcomes(history):
            snrs_db.setdefault(outcome["track"], []).append(outcome["snr_db"])
        endings = [values[-MIN_TRIALS_AT_LIMIT:] for values in snrs_db.values()]
        if endings and all(ending == [block.settings.max_snr_db] * MIN_TRIALS_AT_LIMIT for ending in endings):
            return {
                "track at limit": f"every track ended with {MIN_TRIALS_AT_LIMIT} trials at the highest SNR"
            }
        return {}

    def simulate_response(
        self, block: AdaptiveBlock, trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        """Recognise each word with a logistic function of the SNR. A higher `accuracy` lowers the SRT."""
        assert isinstance(trial, AdaptiveTrial)
        item = block.design.items[trial.entry.item_indices[0]]
        srt_db = SIMULATED_SRT_DB + SIMULATED_DB_PER_ACCURACY * (accuracy - 0.8)
        for sd_db, label in (
            (SIMULATED_LISTENER_SD_DB, block.seed),
            (SIMULATED_ITEM_SD_DB, trial.target),
            (SIMULATED_CONDITION_SD_DB, item.condition),
        ):
            srt_db += random.Random(hash_seed(label, "srt")).gauss(0, sd_db)
        probability = 1 / (1 + math.exp(-SIMULATED_SLOPE * (trial.state.snr_db - srt_db)))
        if trial.choices:
            is_correct = rng.random() < probability + (1 - probability) / len(trial.choices)
            choices = {item.normalise_text(choice): choice for choice in trial.choices}
            target = choices[item.normalised_text]
            return target if is_correct else choose_foil(trial.choices, target, rng)
        if block.settings.responses == "digits":
            digits = parse_digits(trial.target, item.language)
            return "".join(
                digit if rng.random() < probability else str(rng.randrange(10)) for digit in digits
            )
        return " ".join(word for word in item.words if rng.random() < probability) or SIMULATED_FOIL

    def build_export_columns(self, block: AdaptiveBlock, history: History) -> dict[str, Sequence[object]]:
        """Number the trials within each track, and describe composed digit strings as a whole."""
        items, outcomes, plan = block.design.items, _list_outcomes(history), _list_planned_trials(block)
        entries = [plan[outcome["entry"]] for outcome in outcomes]
        first_items = [items[entry.item_indices[0]] for entry in entries]
        trial_counts, trial_numbers = Counter[int](), []
        for outcome in outcomes:
            trial_counts[outcome["track"]] += 1
            trial_numbers.append(trial_counts[outcome["track"]])
        columns: dict[str, Sequence[object]] = {
            **{name: [outcome[name] for outcome in outcomes] for name in ("track", "snr_db", "next_snr_db")},
            "trial": trial_numbers,
            "scoring": list(map(block.settings.select_scoring_unit, first_items)),
            "online_score": [round(outcome["score"], 4) for outcome in outcomes],
            "block_trial": range(1, len(outcomes) + 1),
            "masker": [
                items[select_noise(block, item.condition, position)].file
                for position, item in enumerate(first_items)
            ],
        }
        if block.settings.responses == "choice":
            columns["choices"] = ["|".join(_order_choices(block, item)) for item in first_items]
        if len(plan[0].item_indices) > 1:
            columns["target"] = [_format_target(block, entry) for entry in entries]
            columns["stimulus"] = [
                " + ".join(items[index].file for index in entry.item_indices) for entry in entries
            ]
            columns |= {name: [None] * len(entries) for name in ("target_phones", "token", "duration_ms")}
        return columns

    def prepare_test_items(self, settings: AdaptiveSettings, items: list[StudyItem]) -> list[StudyItem]:
        """Check that the items are free of noise and can be scored, and set any `choices`."""
        for item in items:
            if item.extra.get("snr_db", "").lower() not in ("", "inf"):
                raise InputError(
                    f"{item.set}/{item.file} already has noise (snr_db is {item.extra['snr_db']}), but "
                    "the task adaptive adds its own. Name the set without noise in `adaptive.stimuli`."
                )
        if settings.responses == "choice":
            return _assign_choices(settings, items)
        (_validate_digit_items if settings.responses == "digits" else _validate_typed_items)(settings, items)
        return items

    def count_available_trials(
        self, settings: AdaptiveSettings, items: list[StudyItem], each_text_once: bool
    ) -> int:
        """Return the largest number of trials per track."""
        inventory = build_inventory(settings, items, range(len(items)), settings.practice_trials)
        is_unique = forbids_repeats(settings, items, each_text_once)
        max_length = count_max_track_length(settings, inventory, is_unique)
        if is_unique and max_length < (required_length := settings.trials or MIN_TRACK_LENGTH):
            track_count = len(inventory.conditions) * settings.tracks_per_condition
            raise InputError(
                f"`adaptive` has texts for {max_length} trials per track, but needs {required_length}. "
                f"No listener hears a text twice, there are {track_count} tracks, and practice takes "
                f"{len(inventory.practice_indices)} texts. Add stimuli, lower `adaptive.trials`, or set "
                "`adaptive.practice_stimuli`."
            )
        return max_length

    def list_auxiliary_sets(self, settings: AdaptiveSettings) -> Mapping[str, AuxiliarySets]:
        return {
            NOISE_POOL: AuxiliarySets("support", settings.noise_stimuli),
            PRACTICE_POOL: AuxiliarySets("practice", settings.practice_stimuli, needs_text=True),
        }

    def prepare_auxiliary_items(
        self, settings: AdaptiveSettings, items: list[StudyItem], groups: list[ListenerGroup]
    ) -> list[StudyItem]:
        return self.prepare_test_items(settings, items) if items[0].role == "practice" else items

    def derive_items(
        self, settings: AdaptiveSettings, design: StudyDesign, read_item: Callable[[int], NDArray[np.float32]]
    ) -> Iterable[tuple[StudyItem, NDArray[np.float32]]]:
        """Yield the generated noise, unless the study has its own."""
        groups = [group for group in design.groups if self.settings_table in group.tasks]
        test_indices = sorted({index for group in groups for index in group.get_cycle(self.settings_table)})
        practice_indices = design.list_item_indices("practice", PRACTICE_POOL)
        test_texts = {design.items[index].normalised_text for index in test_indices}
        for item in (design.items[index] for index in practice_indices):
            if item.normalised_text in test_texts and forbids_repeats(settings, [item], False):
                raise InputError(
                    f"`{PRACTICE_POOL}` would reveal the test sentence {item.text!r}. Remove it."
                )
        return derive_noise(settings, design, test_indices + practice_indices, read_item)


def _list_planned_trials(block: AdaptiveBlock) -> list[_PlannedTrial]:
    """Split the plan into trials, and number the tracks in order of their first trial."""
    settings, items = block.settings, block.design.items
    trials = list(batched(block.item_indices, len(block.item_indices) // block.trial_count, strict=True))
    if block.is_practice:
        return [_PlannedTrial(index, 1, item_indices) for index, item_indices in enumerate(trials)]
    conditions = [items[item_indices[0]].condition for item_indices in trials]
    track_length = conditions.count(conditions[0]) // settings.tracks_per_condition
    counts, tracks, entries = dict.fromkeys(conditions, 0), dict[tuple[str, int], int](), []
    for index, condition in enumerate(conditions):
        rank, counts[condition] = counts[condition], counts[condition] + 1
        key = (
            condition,
            rank % settings.tracks_per_condition if settings.interleaved else rank // track_length,
        )
        entries.append(_PlannedTrial(index, tracks.setdefault(key, len(tracks) + 1), trials[index]))
    return entries


def _list_outcomes(history: History) -> list[Mapping[str, Any]]:
    return [response.outcome for response in history if isinstance(response, ScoredResponse)]


def _format_target(block: AdaptiveBlock, entry: _PlannedTrial) -> str:
    items = [block.design.items[index] for index in entry.item_indices]
    return items[0].text if len(items) == 1 else " ".join(map(parse_item_digits, items))


def _order_choices(block: AdaptiveBlock, item: StudyItem) -> list[str]:
    assert block.group_index is not None
    return shuffle_by_seed(
        item.choices or block.design.groups[block.group_index].words, block.seed, "choices"
    )


def _assemble_trial(
    block: AdaptiveBlock, position: int, entry: _PlannedTrial, state: TrackState, rule: StepRule
) -> AdaptiveTrial:
    responses, target = block.settings.responses, _format_target(block, entry)
    item = block.design.items[entry.item_indices[0]]
    return AdaptiveTrial(
        sounds=[partial(render_mixture, block, entry.item_indices, state.snr_db, position)],
        item_index=entry.item_indices[0],
        target=target,
        choices=_order_choices(block, item) if responses == "choice" else None,
        widget_data={"digit_count": len(parse_digits(target, item.language))}
        if responses == "digits"
        else {},
        language=item.language,
        entry=entry,
        state=state,
        rule=rule,
    )


def _score_response(block: AdaptiveBlock, entry: _PlannedTrial, response: str) -> float:
    """Return the proportion correct."""
    item, target = block.design.items[entry.item_indices[0]], _format_target(block, entry)
    unit = block.settings.select_scoring_unit(item)
    if block.settings.responses == "choice":
        return float(item.normalise_text(response) == item.normalised_text)
    if block.settings.responses == "digits":
        correct_count, count = count_correct_digits(target, response, item.language)
        return float(correct_count == count) if unit == "whole" else correct_count / count
    from babblelab.evaluation.scoring.online import count_correct_words  # only typed responses need its data

    counts = count_correct_words(target, item.phones, get_keywords(item), response, item.language)
    if unit == "keywords":
        return counts.keywords_correct / counts.keyword_count
    return float(counts.is_correct) if unit == "whole" else counts.words_correct / counts.word_count


def _validate_typed_items(settings: AdaptiveSettings, items: list[StudyItem]) -> None:
    from babblelab.evaluation.scoring.online import count_correct_words

    for item in items:
        try:
            counts = count_correct_words(item.text, item.phones, get_keywords(item), item.text, item.language)
        except InputError as error:
            raise InputError(f"{item.set}/{item.file}: {error}") from None
        if settings.select_scoring_unit(item) == "keywords" and not counts.keyword_count:
            raise InputError(
                f"{item.set}/{item.file} has no keywords to score. List them in the manifest column "
                '`keywords`, or set `adaptive.scoring` to "words".'
            )


def _validate_digit_items(settings: AdaptiveSettings, items: list[StudyItem]) -> None:
    length = len(parse_item_digits(items[0]))
    for item in items:
        if not length or len(parse_item_digits(item)) != length:
            raise InputError(
                f'{item.set}/{item.file} has the text {item.text!r}, but responses = "digits" needs the same '
                "number of digits in every text, as in 3, three, 358 or three five eight."
            )
    digit_counts = Counter(
        condition for condition, _ in {(item.condition, parse_item_digits(item)) for item in items}
    )
    condition, count = digit_counts.most_common()[-1]
    if length == 1 and count < settings.digit_count:
        raise InputError(
            f"The condition {condition!r} has {count} different digits, but `adaptive.digit_count` is "
            f"{settings.digit_count}. Add recordings."
        )


def _assign_choices(settings: AdaptiveSettings, items: list[StudyItem]) -> list[StudyItem]:
    """Give each item its alternatives by the rules of the task choice."""
    task, table = ChoiceTask(), ChoiceSettings(choices=settings.choices, choices_by=settings.choices_by)
    group = ListenerGroup(name="adaptive", levels={}, tasks=[], cycle=[], words=[])
    try:
        items = task.prepare_test_items(table, items)
        words = task.prepare_group(table, group, items).words
    except InputError as error:
        raise InputError(str(error).replace("`test.", "`adaptive.")) from None
    return [item.model_copy(update={"choices": item.choices or words}) for item in items]
