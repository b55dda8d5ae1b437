"""The rating task: one stimulus on one or more category scales, optionally after a reference.

It follows ITU-T P.808 in its training clips, traps, gold clips and variance check. With references, a block's
`item_indices` hold two indices per trial: the reference, and then the stimulus. A stored response is the
value on each scale, joined by `SEPARATOR`.
"""

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from babblelab.app.config_files import IntegerValue, Labels, Lowercase, MarkdownText, UniqueList
from babblelab.app.design import ListenerGroup, StudyDesign, StudyItem, hash_seed, shuffle_by_seed
from babblelab.app.tasks.base import (
    RESPONSE_DURATION_S,
    AuxiliarySets,
    ExportRow,
    History,
    InvalidResponseError,
    ListeningTrial,
    PlanRequest,
    PracticeCount,
    Task,
    TaskSettings,
    TrialBlock,
)
from babblelab.app.tasks.judgements import (
    DEFAULT_GAP_MS,
    GapMs,
    list_trial_sounds,
    simulate_quality,
)
from babblelab.app.tasks.matching import ITEM_COLUMN, assign_items, list_utterance_keys
from babblelab.app.tasks.rating_scales import PRESET_SCALES, REFERENCE_PRESETS, PresetName, RatingScale
from babblelab.app.translation.translator import N_
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import normalise_column_name

SEPARATOR = "|"
REFERENCE_POOL, TRAINING_POOL = "rating.reference", "rating.training"
TRAP_POOL, GOLD_POOL = "rating.traps", "rating.gold"
CHECK_NAMES = {TRAP_POOL: "trap", GOLD_POOL: "gold"}
EXPECTED_COLUMN = "expected"
MAX_SCALE_COUNT = 12
MIN_VARIANCE = 0.1
MIN_VARIANCE_RATING_COUNT = 10
SIMULATED_LISTENER_SD = 0.08  # as a fraction of the scale

INSTRUCTIONS = {  # by whether the study has references, and whether it has traps
    (False, False): N_("Listen to each recording to its end, and then rate it. Give your own opinion."),
    (True, False): N_("You will hear a **reference**, and then a **sample**. Rate only the sample."),
    (False, True): N_(
        "Listen to each recording to its end, and then rate it. Give your own opinion. If a recording tells "
        "you which answer to choose, choose that answer."
    ),
    (True, True): N_(
        "You will hear a **reference**, and then a **sample**. Rate only the sample. If a recording tells "
        "you which answer to choose, choose that answer."
    ),
}


class RatingSettings(TaskSettings):
    """The `[rating]` table."""

    text: MarkdownText | None = Field(default=None, description="Instructions that replace the default ones.")
    scales: Annotated[list[Annotated[PresetName, Lowercase]], UniqueList] = Field(
        default=[], description="Preset five-point scales. With no scale of either kind, quality (ACR)."
    )
    custom_scales: list[RatingScale] = Field(default=[], description="Your own scales, after the presets.")
    reference: Labels = Field(default=[], description="Sets of references. One plays before each stimulus.")
    reference_by: Annotated[Literal["item", "speaker"], Lowercase] = Field(
        default="item",
        description="Whether a stimulus's reference is the same utterance, or another by the same speaker.",
    )
    gap_ms: GapMs = Field(default=DEFAULT_GAP_MS, description="The silence after the reference.")
    training: Labels = Field(
        default=[], description="Sets of clips that span the scale. All are played as the practice trials."
    )
    practice_trials: PracticeCount = Field(
        default=5, description="Practice trials, from different conditions, if there are no training clips."
    )
    traps: Labels = Field(
        default=[], description="Sets of clips that say which answer to choose: the manifest's `expected`."
    )
    gold: Labels = Field(
        default=[], description="Sets of clips with an obvious rating: the manifest's `expected`."
    )
    gold_tolerance: Annotated[IntegerValue, Field(ge=0, le=10)] = Field(
        default=1, description="The number of points by which a gold clip's rating may differ."
    )
    trials_per_check: Annotated[IntegerValue, Field(ge=1, le=5000)] = Field(
        default=10, description="The number of test trials for each trap and each gold clip."
    )

    def list_scales(self) -> list[RatingScale]:
        """Return the scales in display order."""
        return [*map(PRESET_SCALES.__getitem__, self.scales), *self.custom_scales] or [
            PRESET_SCALES["quality"]
        ]

    @model_validator(mode="after")
    def _validate_scales(self) -> Self:
        names = [scale.name for scale in self.list_scales()]
        if len(names) > MAX_SCALE_COUNT:
            raise ValueError(f"has {len(names)} scales, but the limit is {MAX_SCALE_COUNT}")
        if duplicates := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"has two scales with the name {duplicates[0]!r}. Rename one")
        if not self.reference and (presets := [name for name in self.scales if name in REFERENCE_PRESETS]):
            raise ValueError(f'needs `reference` for the scale {presets[0]}, as in reference = ["natural"]')
        return self


class RatingTask(Task[RatingSettings]):
    """Listeners rate each recording on one or more scales, for mean opinion scores."""

    settings_table = "rating"
    settings_class = RatingSettings
    widget = "rating"
    export_columns = (ITEM_COLUMN, "scale", "scale_min", "scale_max", "reference")

    def get_instructions(self, settings: RatingSettings) -> str:
        """Return the researcher's text, or the default for these settings."""
        return settings.text or INSTRUCTIONS[bool(settings.reference), bool(settings.traps)]

    def plan_test(self, request: PlanRequest[RatingSettings]) -> list[int]:
        """Shuffle the listener's stimuli, and insert a trap and a gold clip into each equal segment."""
        test_indices, seed = super().plan_test(request), request.seed
        segment_count = math.ceil(len(test_indices) / request.settings.trials_per_check)
        check_cycles = {
            pool: cycle(shuffle_by_seed(indices, seed, pool))
            for pool in CHECK_NAMES
            if (indices := request.design.list_item_indices("catch", pool))
        }
        item_indices = []
        for number in range(segment_count):
            start, end = (len(test_indices) * boundary // segment_count for boundary in (number, number + 1))
            segment = test_indices[start:end]
            for pool, check_indices in check_cycles.items():
                segment.insert(1 + hash_seed(seed, pool, number) % len(segment), next(check_indices))
            item_indices += segment
        return _insert_references(request.settings, request.design, item_indices)

    def plan_practice(self, request: PlanRequest[RatingSettings]) -> list[int]:
        """Return every training clip, or else stimuli from as many conditions as possible."""
        training_indices = request.design.list_item_indices("practice", TRAINING_POOL)
        item_indices = shuffle_by_seed(training_indices, request.seed) or super().plan_practice(request)
        return _insert_references(request.settings, request.design, item_indices)

    def count_trials(self, block: TrialBlock[RatingSettings]) -> int:
        """Return the number of rated stimuli."""
        return len(block.item_indices) // _count_sounds(block.settings)

    def estimate_trial_duration_s(self, block: TrialBlock[RatingSettings]) -> float:
        """Add the gap, and a response for each further scale."""
        gap_s = block.settings.gap_ms / 1000 if block.settings.reference else 0
        further_responses_s = RESPONSE_DURATION_S * (len(block.settings.list_scales()) - 1)
        return super().estimate_trial_duration_s(block) + gap_s + further_responses_s

    def build_trial(
        self, block: TrialBlock[RatingSettings], position: int, history: History
    ) -> ListeningTrial:
        """Return the trial. Its target lists the accepted values on each scale, if it is a check."""
        settings, sound_count = block.settings, _count_sounds(block.settings)
        item_indices = block.item_indices[position * sound_count : (position + 1) * sound_count]
        item = block.design.items[item_indices[-1]]
        scales = [
            {
                "prompt": block.translator.gettext(scale.prompt),
                "min": scale.min,
                "labels": block.translator.translate_labels(scale.list_point_labels()),
            }
            for scale in settings.list_scales()
        ]
        return ListeningTrial(
            sounds=list_trial_sounds(block, position, item_indices),
            item_index=item_indices[-1],
            target=_format_accepted_values(settings, item) if item.pool in CHECK_NAMES else "",
            widget_data={"scales": scales, "gap_ms": settings.gap_ms},
        )

    def validate_response(self, trial: ListeningTrial, response: str, is_unintelligible: bool) -> None:
        """Require one point of each scale."""
        scales, values = trial.widget_data["scales"], response.split(SEPARATOR)
        if len(values) != len(scales) or not all(
            value in map(str, range(scale["min"], scale["min"] + len(scale["labels"])))
            for value, scale in zip(values, scales, strict=True)
        ):
            raise InvalidResponseError(
                f"response {response!r} is not a point on each of {len(scales)} scales"
            )

    def is_correct(self, trial: ListeningTrial, response: str) -> bool:
        """Return whether a trap or gold clip has an accepted value on every scale."""
        return _is_accepted(trial.target, response)

    def compute_flags(self, block: TrialBlock[RatingSettings], history: History) -> Mapping[str, str]:
        """Flag failed traps, failed gold clips, and ratings that hardly vary."""
        responses = [(block.design.items[index], text) for index, text in history if index is not None]
        flags = {}
        for pool, name in CHECK_NAMES.items():
            results = [
                _is_accepted(_format_accepted_values(block.settings, item), text)
                for item, text in responses
                if item.pool == pool
            ]
            if error_count := results.count(False):
                flags[f"failed {name}"] = (
                    f"{error_count} of {len(results)} {name} clips had an unexpected rating"
                )
        ratings = [list(map(int, text.split(SEPARATOR))) for item, text in responses if item.role == "test"]
        if len(ratings) >= MIN_VARIANCE_RATING_COUNT:
            for scale, values in zip(block.settings.list_scales(), zip(*ratings, strict=True), strict=True):
                if (variance := statistics.variance(values)) < MIN_VARIANCE:
                    flags["low variance"] = (
                        f"{len(values)} ratings of {scale.name} had a variance of {variance:.2f}"
                    )
        return flags

    def simulate_response(
        self, block: TrialBlock[RatingSettings], trial: ListeningTrial, accuracy: float, rng: random.Random
    ) -> str:
        """Round the stimulus's simulated quality, plus the listener's bias, to a point of each scale."""
        assert trial.item_index is not None
        item = block.design.items[trial.item_index]
        bias = random.Random(block.seed).gauss(0, SIMULATED_LISTENER_SD)
        values = []
        for scale in block.settings.list_scales():
            quality = min(max(simulate_quality(block, item, accuracy, rng) + bias, 0), 1)
            expected_value = _read_expected_value(item, scale) if item.pool in CHECK_NAMES else None
            value = scale.values[round(quality * (len(scale.values) - 1))]
            values.append(value if expected_value is None else expected_value)
        return SEPARATOR.join(map(str, values))

    def list_export_rows(self, block: TrialBlock[RatingSettings], history: History) -> Sequence[ExportRow]:
        """Return one row for each trial and scale."""
        return [
            ExportRow(position, item_index, value)
            for position, (item_index, text) in enumerate(history)
            for value in text.split(SEPARATOR)
            if item_index is not None
        ]

    def build_export_columns(
        self, block: TrialBlock[RatingSettings], history: History
    ) -> Mapping[str, Sequence[object]]:
        """Return each row's item, scale and reference."""
        scales, sound_count = block.settings.list_scales(), _count_sounds(block.settings)
        items = [block.design.items[index] for index in block.item_indices[: sound_count * len(history)]]
        stimuli = items[sound_count - 1 :: sound_count]
        columns: dict[str, Sequence[object]] = {
            ITEM_COLUMN: [item.extra.get(ITEM_COLUMN, "") for item in stimuli for _ in scales],
            "scale": [scale.name for scale in scales] * len(history),
            "scale_min": [scale.values[0] for scale in scales] * len(history),
            "scale_max": [scale.values[-1] for scale in scales] * len(history),
        }
        if block.settings.reference:
            columns["reference"] = [f"{item.set}/{item.file}" for item in items[::2] for _ in scales]
        return columns

    def prepare_test_items(self, settings: RatingSettings, items: list[StudyItem]) -> list[StudyItem]:
        """Set each stimulus's `item`."""
        return assign_items(items)

    def list_auxiliary_sets(self, settings: RatingSettings) -> Mapping[str, AuxiliarySets]:
        """Return the references, training clips, traps and gold clips."""
        return {
            REFERENCE_POOL: AuxiliarySets("support", settings.reference),
            TRAINING_POOL: AuxiliarySets("practice", settings.training),
            TRAP_POOL: AuxiliarySets("catch", settings.traps),
            GOLD_POOL: AuxiliarySets("catch", settings.gold),
        }

    def prepare_auxiliary_items(
        self, settings: RatingSettings, items: list[StudyItem], groups: list[ListenerGroup]
    ) -> list[StudyItem]:
        """Check that each trap and gold clip has an expected rating."""
        for item in items:
            if item.pool in CHECK_NAMES:
                values = [_read_expected_value(item, scale) for scale in settings.list_scales()]
                if all(value is None for value in values):
                    raise InputError(
                        f"`{item.pool}`: {item.set}/{item.file} has no expected rating. Give it in the "
                        f"manifest column `{EXPECTED_COLUMN}`, or `{EXPECTED_COLUMN}_SCALE` for one scale."
                    )
        return items

    def derive_items(
        self, settings: RatingSettings, design: StudyDesign, read_item: Callable[[int], NDArray[np.float32]]
    ) -> Iterable[tuple[StudyItem, NDArray[np.float32]]]:
        """Derive nothing, but check that every rated clip has a reference. Only this hook sees all items."""
        groups = [group for group in design.groups if self.settings_table in group.tasks]
        item_indices = {index for group in groups for index in group.get_cycle(self.settings_table)}
        pools = (TRAINING_POOL, *CHECK_NAMES)
        item_indices |= {index for index, item in enumerate(design.items) if item.pool in pools}
        _insert_references(settings, design, sorted(item_indices))
        return ()


def _count_sounds(settings: RatingSettings) -> int:
    return 2 if settings.reference else 1


def _read_expected_value(item: StudyItem, scale: RatingScale) -> int | None:
    """Return the point that a check's manifest gives as a number or a label, or None if it gives none."""
    cells = {normalise_column_name(column): cell for column, cell in item.extra.items()}
    if not (
        cell := cells.get(normalise_column_name(EXPECTED_COLUMN + scale.name)) or cells.get(EXPECTED_COLUMN)
    ):
        return None
    for value, label in zip(scale.values, scale.list_point_labels(), strict=True):
        if cell.casefold() in (str(value), f"{value}.0", f"{value},0", label.casefold()):
            return value
    raise InputError(
        f"`{item.pool}`: the expected rating of {item.set}/{item.file} is {cell!r}, but the scale "
        f"{scale.name} has the points {scale.values[0]} to {scale.values[-1]}."
    )


def _format_accepted_values(settings: RatingSettings, item: StudyItem) -> str:
    """Return a check's target: for each scale, the accepted values, separated by spaces."""
    tolerance = settings.gold_tolerance if item.pool == GOLD_POOL else 0
    fields = []
    for scale in settings.list_scales():
        expected_value = _read_expected_value(item, scale)
        values = [
            value
            for value in scale.values
            if expected_value is None or abs(value - expected_value) <= tolerance
        ]
        fields.append(" ".join(map(str, values)))
    return SEPARATOR.join(fields)


def _is_accepted(target: str, response: str) -> bool:
    pairs = zip(response.split(SEPARATOR), target.split(SEPARATOR), strict=False)
    return all(value in accepted_values.split() for value, accepted_values in pairs)


def _insert_references(settings: RatingSettings, design: StudyDesign, item_indices: list[int]) -> list[int]:
    """Precede each of `item_indices` with the index of its reference, if the study has references."""
    if not settings.reference:
        return item_indices
    reference_indices = design.list_item_indices("support", REFERENCE_POOL)
    indices_by_key: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index in reference_indices:
        for key in (*list_utterance_keys(design.items[index]), ("speaker", design.items[index].speaker)):
            indices_by_key[key].append(index)
    select_reference = partial(
        _select_speaker_reference if settings.reference_by == "speaker" else _select_item_reference,
        design.items,
        indices_by_key,
    )
    if len(reference_indices) == 1:
        return [index for item_index in item_indices for index in (reference_indices[0], item_index)]
    return [index for item_index in item_indices for index in (select_reference(item_index), item_index)]


def _find_same_utterances(
    items: Sequence[StudyItem], indices_by_key: Mapping[tuple[str, str], list[int]], item: StudyItem
) -> list[int]:
    """Return the references that share the first possible key with `item`, and do not differ in text."""
    texts = {"", item.normalised_text}
    for key in list_utterance_keys(item):
        candidates = indices_by_key.get(key, [])
        if indices := [
            index for index in candidates if not item.text or items[index].normalised_text in texts
        ]:
            return indices
    return []


def _select_item_reference(
    items: Sequence[StudyItem], indices_by_key: Mapping[tuple[str, str], list[int]], item_index: int
) -> int:
    item = items[item_index]
    indices = _find_same_utterances(items, indices_by_key, item)
    indices = [index for index in indices if items[index].speaker == item.speaker] or indices
    if len(indices) != 1:
        raise InputError(
            f"`{REFERENCE_POOL}` has {len(indices) or 'no'} recordings that match {item.set}/{item.file}. "
            f"Give the stimulus and one reference the same file name, or the same `{ITEM_COLUMN}` in their "
            'manifests, or set `rating.reference_by = "speaker"`.'
        )
    return indices[0]


def _select_speaker_reference(
    items: Sequence[StudyItem], indices_by_key: Mapping[tuple[str, str], list[int]], item_index: int
) -> int:
    """Return another utterance by the stimulus's speaker if there is one, the same for all conditions."""
    item = items[item_index]
    if not item.speaker or not (indices := indices_by_key.get(("speaker", item.speaker))):
        raise InputError(
            f"`{REFERENCE_POOL}` has no recording with the speaker of {item.set}/{item.file} "
            f"({item.speaker!r}). Fill in the column `speaker` in both manifests."
        )
    same_indices = _find_same_utterances(items, indices_by_key, item)
    indices = [index for index in indices if index not in same_indices] or indices
    return indices[hash_seed("reference", item.extra.get(ITEM_COLUMN, item.file)) % len(indices)]
