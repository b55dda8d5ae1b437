"""Assigning items to a listener's adaptive tracks.

A plan lists the items of every possible trial in presentation order, with `count_trial_items` items per
trial. The trials of a condition belong to its first track until that is full, then to its second, and so on,
unless the tracks are interleaved, in which case they take turns.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from babblelab.app.design import StudyItem, hash_seed, select_slot_range, shuffle_by_seed
from babblelab.app.tasks.adaptive_settings import DEFAULT_TRACK_LENGTH, PRACTICE_POOL, AdaptiveSettings
from babblelab.app.tasks.base import MAX_TRIAL_COUNT, PlanRequest
from babblelab.evaluation.scoring.digits import parse_digits

MIN_SENTENCE_WORD_COUNT = 3

type TrialItems = list[int]


def parse_item_digits(item: StudyItem) -> str:
    """Return the digits that the item's text names, or "" if it has any other word."""
    return parse_digits(item.text, item.language)


def count_trial_items(settings: AdaptiveSettings, item: StudyItem) -> int:
    """Return the number of recordings in a trial with `item`, which exceeds 1 only for single digits."""
    return settings.digit_count if settings.responses == "digits" and len(parse_item_digits(item)) == 1 else 1


def forbids_repeats(settings: AdaptiveSettings, items: Iterable[StudyItem], each_text_once: bool) -> bool:
    """Check whether a listener may hear each text only once, as is always so for sentences."""
    items = list(items)
    if settings.responses == "digits":
        return each_text_once and count_trial_items(settings, items[0]) == 1
    return each_text_once or any(len(item.words) >= MIN_SENTENCE_WORD_COUNT for item in items)


class TextInventory:
    """The texts of a group, divided between practice and the conditions so that none is used twice.

    Texts that are recorded in the same conditions are split into equal lists, which rotate over those
    conditions from slot to slot, as in a Latin square.

    Attributes:
        conditions: The conditions, in order of their first item.
        practice_indices: One recording of each text that is set aside for practice.
    """

    def __init__(self, items: Sequence[StudyItem], item_indices: Iterable[int], practice_count: int) -> None:
        self._recordings: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        indices = sorted(item_indices)
        for index in indices:
            self._recordings[items[index].normalised_text][items[index].condition].append(index)
        self.conditions = list(dict.fromkeys(items[index].condition for index in indices))
        self._texts: dict[tuple[str, ...], list[str]] = defaultdict(list)  # by the conditions that have them
        for text in shuffle_by_seed(self._recordings, "adaptive"):
            self._texts[tuple(sorted(self._recordings[text]))].append(text)
        self.practice_indices = []
        for number in range(min(practice_count, len(self._recordings))):
            conditions = max(self._texts, key=lambda key: len(self._texts[key]) / len(key))
            text = self._texts[conditions].pop()
            self.practice_indices.append(self._recordings[text][conditions[number % len(conditions)]][0])

    def count_texts_per_condition(self) -> int:
        """Return the number of test texts that every condition can have."""
        return min(
            sum(len(texts) // len(key) for key, texts in self._texts.items() if condition in key)
            for condition in self.conditions
        )

    def select_items(self, condition: str, count: int, slot: int) -> list[int]:
        """Return recordings of `count` texts that no other condition has in this slot."""
        texts, rotation_length = [], 1
        for key, shared_texts in self._texts.items():
            if condition in key:
                list_index, list_length = (
                    (key.index(condition) + slot) % len(key),
                    len(shared_texts) // len(key),
                )
                texts += shared_texts[list_index * list_length : (list_index + 1) * list_length]
                rotation_length = max(rotation_length, len(key))
        item_indices = []
        start = slot // rotation_length * count
        for offset in range(start, start + count):
            pass_index, text_index = divmod(offset, len(texts))
            recordings = self._recordings[texts[text_index]][condition]
            item_indices.append(recordings[(pass_index + text_index) % len(recordings)])
        return item_indices


def build_inventory(
    settings: AdaptiveSettings, items: Sequence[StudyItem], item_indices: Iterable[int], practice_count: int
) -> TextInventory:
    """Build the inventory of `item_indices`, which sets no text aside if practice has its own sets."""
    return TextInventory(items, item_indices, 0 if settings.practice_stimuli else practice_count)


def count_max_track_length(settings: AdaptiveSettings, inventory: TextInventory, is_unique: bool) -> int:
    """Return the largest number of trials per track. `is_unique` is the result of `forbids_repeats`."""
    limit = MAX_TRIAL_COUNT // len(inventory.conditions)
    return (
        min(inventory.count_texts_per_condition() if is_unique else limit, limit)
        // settings.tracks_per_condition
    )


def plan_tracks(request: PlanRequest[AdaptiveSettings]) -> list[int]:
    """Plan the test. Even words and digit strings repeat only if there are too few, or in a closed set."""
    settings, items, seed = request.settings, request.design.items, request.seed
    inventory = build_inventory(settings, items, request.cycle, request.practice_count)
    is_unique = forbids_repeats(settings, map(items.__getitem__, request.cycle), request.each_text_once)
    max_length = count_max_track_length(settings, inventory, is_unique)
    count = (request.trial_count or min(DEFAULT_TRACK_LENGTH, max_length)) * settings.tracks_per_condition
    is_unique |= settings.responses != "choice" and inventory.count_texts_per_condition() >= count
    trials: dict[str, list[TrialItems]] = {}
    for condition in inventory.conditions:
        cycle = [index for index in request.cycle if items[index].condition == condition]
        if count_trial_items(settings, items[cycle[0]]) > 1:
            trials[condition] = _draw_digit_strings(request, cycle, count, condition)
            continue
        indices = (
            inventory.select_items(condition, count, request.slot)
            if is_unique
            else select_slot_range(cycle, count, request.slot)
        )
        trials[condition] = [
            [indices[rank]] for rank in shuffle_by_seed(range(count), seed, "adaptive", condition)
        ]
    return [index for trial in _order_trials(request, trials, count) for index in trial]


def plan_practice_track(request: PlanRequest[AdaptiveSettings]) -> list[int]:
    """Plan the practice, which is one track."""
    settings, items, count = request.settings, request.design.items, request.practice_count
    own_indices = request.design.list_item_indices("practice", PRACTICE_POOL)
    if count_trial_items(settings, items[(own_indices or request.cycle)[0]]) > 1:
        trials = _draw_digit_strings(request, own_indices or request.cycle, count, "practice")
        return [index for trial in trials for index in trial]
    indices = own_indices or TextInventory(items, request.cycle, count).practice_indices
    indices_by_text = {items[index].normalised_text: index for index in indices}
    return shuffle_by_seed(indices_by_text.values(), request.seed, "practice")[:count]


def _draw_digit_strings(
    request: PlanRequest[AdaptiveSettings], item_indices: Iterable[int], count: int, label: str
) -> list[TrialItems]:
    """Draw strings of different digits. Each is by one talker, if any talker has recorded every digit."""
    voices: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    all_recordings: dict[str, list[int]] = defaultdict(list)
    for index in sorted(item_indices):
        item = request.design.items[index]
        voices[item.condition, item.speaker][parse_item_digits(item)].append(index)
        all_recordings[parse_item_digits(item)].append(index)
    complete_voices = [voice for voice in voices.values() if len(voice) == len(all_recordings)] or [
        all_recordings
    ]
    trials = []
    for rank in shuffle_by_seed(range(count), request.seed, "voices", label):
        recordings = complete_voices[(request.slot * count + rank) % len(complete_voices)]
        digits = shuffle_by_seed(recordings, request.seed, "digits", label, rank)[
            : request.settings.digit_count
        ]
        token = hash_seed(request.seed, "token", label, rank)
        trials.append([recordings[digit][token % len(recordings[digit])] for digit in digits])
    return trials


def _order_trials(
    request: PlanRequest[AdaptiveSettings], trials: Mapping[str, Sequence[TrialItems]], count: int
) -> list[TrialItems]:
    """Shuffle the conditions in each round of one trial each, or else rotate whole conditions by slot."""
    conditions = list(trials)
    if not request.settings.interleaved:
        rotated_conditions = (
            conditions[(request.slot + offset) % len(conditions)] for offset in range(len(conditions))
        )
        return [trial for condition in rotated_conditions for trial in trials[condition]]
    return [
        trials[condition][rank]
        for rank in range(count)
        for condition in shuffle_by_seed(conditions, request.seed, "round", rank)
    ]
