"""Reads a campaign file, and resolves it with a run's options into a `CampaignPlan`.

The keys of `[defaults]` and of each `[conditions.NAME]` are the fields of the learner's `Settings`, which
validates them. Relative paths start at the directory of the campaign file. See docs/campaigns.md.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, TypeAdapter, ValidationError, model_validator
from pydantic_core import ErrorDetails

from babblelab.app.config_files import (
    ConfigTable,
    IntegerValue,
    Label,
    Lowercase,
    UniqueList,
    format_validation_error,
    normalise_key,
    read_toml,
    suggest_closest,
)
from babblelab.learner.motor.prosody import PROSODY_MODELS
from babblelab.learner.settings import Settings
from babblelab.learner.token_tasks import build_token_tasks
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.word_lists import load_lexicon
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.text import normalise_text
from babblelab.stimuli.word_entries import Word, collect_words, get_spelling

MAX_SETS = 200
MAX_SCALE = 1000
MAX_CAMPAIGN_TOKENS = 1_000_000
MAX_REPORTED_ERRORS = 20
SET_NAME_PATTERN = re.compile(r"\w([\w.+-]{0,58}[\w+-])?")

PATH_SETTINGS = ("recogniser", "tract_model", "templates")
NAME_OR_PATH_SETTINGS = ("speaker", "start")  # these also take names, such as "adult" and "neutral"
# The fields of `Settings` that a table may not set, each with the hint for its error message.
RESERVED_SETTINGS = {
    "seed": "Set `first_seed` at the top of the file.",
    "condition": "A condition takes the name of its table.",
}

EntryText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
RecognitionTaskName = Annotated[Literal["dictation", "choice"], Lowercase]


class SpeakSection(ConfigTable):
    """A `[speak.NAME]` table."""

    source: Label = Field(alias="from")
    words: list[EntryText] = Field(min_length=1)


class CampaignFile(ConfigTable):
    """The contents of a campaign file. The field names are its keys."""

    name: Label
    words: list[EntryText] = Field([])
    words_file: Label | None = None
    lexicon: Label | None = None
    seeds: IntegerValue = Field(20, ge=1)
    first_seed: IntegerValue = Field(0, ge=0)
    tasks: Annotated[list[RecognitionTaskName], Field(min_length=1), UniqueList] = Field(["dictation"])
    model: Label = "small"
    defaults: dict[str, Any] = Field({})
    conditions: dict[str, dict[str, Any]] = Field({}, max_length=MAX_SETS)
    speak: dict[str, SpeakSection] = Field({}, max_length=MAX_SETS)
    natural: dict[str, Label] = Field({}, max_length=MAX_SETS)

    @property
    def set_names(self) -> list[str]:
        return [*self.conditions, *self.speak, *self.natural]

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if not self.words and not self.words_file:
            raise ValueError(
                'there are no words. Add words = ["...", ...] or words_file, above every [table]'
            )
        if not self.conditions:
            raise ValueError("there are no conditions. Add a table [conditions.NAME] for each")
        folded_names = [name.casefold() for name in self.set_names]
        for name in self.set_names:
            if not SET_NAME_PATTERN.fullmatch(name):
                raise ValueError(
                    f"`{name}` is not a valid set name. Use up to 60 letters, digits and hyphens"
                )
            if folded_names.count(name.casefold()) > 1:
                raise ValueError(f"`{name}` names two sets. Rename one")
        for name, section in self.speak.items():
            if section.source not in self.conditions:
                hint = suggest_closest(section.source, self.conditions)
                raise ValueError(
                    f"`speak.{name}.from` is {section.source!r}, which is not a condition. {hint}"
                )
        return self


@dataclass(frozen=True)
class SpokenSetPlan:
    """A set that `speak` creates from the learned set of the condition `source_name`."""

    source_name: str
    words: Sequence[Word]


@dataclass(frozen=True)
class CampaignPlan:
    """What one run of a campaign creates: the file's contents after the run's options are applied."""

    name: str
    words: Sequence[Word]
    seed_count: int
    lexicon: Lexicon
    conditions: dict[str, Settings]
    spoken_sets: dict[str, SpokenSetPlan]
    natural_sets: dict[str, Path]
    recognition_tasks: Sequence[str]
    model: str


def plan_campaign(
    path: Path,
    *,
    scale: float = 1.0,
    seeds: int | None = None,
    only: Collection[str] | str = (),
    words: Collection[str] | str = (),
    engine: str | None = None,
) -> CampaignPlan:
    """Read the campaign file at `path`, and apply the options of `campaign`.

    Every condition in the file is validated, including those that `only` excludes.
    """
    if not 0 < scale <= MAX_SCALE:
        raise InputError(f"scale must be above 0 and at most {MAX_SCALE:,}, not {scale}.")
    campaign_file = _read_campaign_file(path)
    lexicon = load_lexicon(_resolve_path(path, campaign_file.lexicon) if campaign_file.lexicon else None)
    words_path = _resolve_path(path, campaign_file.words_file) if campaign_file.words_file else None
    condition_words = collect_words(campaign_file.words, words_path)
    spoken_words = [word for section in campaign_file.speak.values() for word in collect_words(section.words)]

    seed_count = campaign_file.seeds if seeds is None else seeds
    token_count = (len(condition_words) * len(campaign_file.conditions) + len(spoken_words)) * seed_count
    if token_count > MAX_CAMPAIGN_TOKENS:
        raise InputError(f"{path} requests {token_count:,} tokens. The limit is {MAX_CAMPAIGN_TOKENS:,}.")

    overrides = {"engine": engine} if engine else {}
    conditions = {
        name: _build_settings(campaign_file, name, path, overrides) for name in campaign_file.conditions
    }
    if scale != 1:
        conditions = {
            name: _scale_trials(settings, scale, condition_words, lexicon)
            for name, settings in conditions.items()
        }

    selected_names = _select_set_names(campaign_file, _split_option(only))
    selected_spellings = _select_spellings([*condition_words, *spoken_words], _split_option(words))
    learned_words = _filter_words(condition_words, selected_spellings)
    model_path = _resolve_path(path, campaign_file.model)
    return CampaignPlan(
        name=campaign_file.name,
        words=learned_words,
        seed_count=seed_count,
        lexicon=lexicon,
        conditions={
            name: settings
            for name, settings in conditions.items()
            if name in selected_names and learned_words
        },
        spoken_sets={
            name: SpokenSetPlan(section.source, section_words)
            for name, section in campaign_file.speak.items()
            if name in selected_names and (section_words := _filter_words(section.words, selected_spellings))
        },
        natural_sets={
            name: _resolve_path(path, directory) for name, directory in campaign_file.natural.items()
        },
        recognition_tasks=campaign_file.tasks,
        model=str(model_path) if model_path.exists() else campaign_file.model,
    )


def _read_campaign_file(path: Path) -> CampaignFile:
    """Parse and validate the file. Raise `InputError` with the key of each invalid value."""
    try:
        return CampaignFile.model_validate(read_toml(path, "campaign"))
    except ValidationError as error:
        messages = map(_format_validation_error, error.errors()[:MAX_REPORTED_ERRORS])
        raise InputError(f"{path}: " + "\n  ".join(messages)) from error


def _format_validation_error(details: ErrorDetails) -> str:
    if details["type"] == "extra_forbidden" and len(details["loc"]) == 3:  # speak.NAME.KEY
        return f"`{'.'.join(map(str, details['loc']))}` is not a known key. Choose from: from, words."
    return format_validation_error(details, CampaignFile)


def _build_settings(
    campaign_file: CampaignFile, name: str, campaign_path: Path, overrides: Mapping[str, Any]
) -> Settings:
    """Return the settings of the condition `name`: the defaults, then its own table, then `overrides`."""
    tables = {"defaults": campaign_file.defaults, f"conditions.{name}": campaign_file.conditions[name]}
    values: dict[str, Any] = {}
    table_names: dict[str, str] = {}  # the table that supplied each value
    for table_name, table in tables.items():
        for key, value in _normalise_keys(table, table_name, campaign_path).items():
            values[key], table_names[key] = _resolve_setting(key, value, campaign_path), table_name
    try:
        settings = TypeAdapter(Settings).validate_python(
            {**values, **overrides, "seed": campaign_file.first_seed, "condition": name}
        )
    except ValidationError as error:
        details = error.errors()[0]
        key = str(details["loc"][0])
        details["loc"] = (table_names[key], key) if key in table_names else (key,)
        raise InputError(f"{campaign_path}: {format_validation_error(details, CampaignFile)}") from error
    except InputError as error:
        raise InputError(f"{campaign_path}, [conditions.{name}]: {error}") from error
    if settings.prosody not in list(PROSODY_MODELS):  # a TOML value may be unhashable
        raise InputError(
            f"{campaign_path}: `{table_names['prosody']}.prosody` is {settings.prosody!r}. "
            f"Choose from {', '.join(PROSODY_MODELS)}."
        )
    for key, value in values.items():  # pydantic would coerce a Boolean to a number
        if isinstance(value, bool) and not isinstance(getattr(settings, key), bool):
            raise InputError(f"{campaign_path}: `{table_names[key]}.{key}` cannot be true or false.")
    return settings


def _normalise_keys(table: Mapping[str, Any], table_name: str, campaign_path: Path) -> dict[str, Any]:
    """Return `table` keyed by the fields of `Settings`. Raise `InputError` for an unknown or repeated key."""
    valid_keys = [field.name for field in fields(Settings) if field.name not in RESERVED_SETTINGS]
    values: dict[str, Any] = {}
    for raw_key, value in table.items():
        key = normalise_key(raw_key)
        if key in values:
            raise InputError(f"{campaign_path}: `{table_name}.{key}` is set twice.")
        if key not in valid_keys:
            if key in RESERVED_SETTINGS:
                hint = RESERVED_SETTINGS[key]
            elif key in CampaignFile.model_fields:
                hint = "Put it at the top, above every [table]."
            else:
                hint = suggest_closest(key, valid_keys)
            raise InputError(f"{campaign_path}: `{table_name}.{raw_key}` is not a known key. {hint}")
        values[key] = value
    return values


def _resolve_setting(key: str, value: Any, campaign_path: Path) -> Any:
    """Return `value`, made absolute if it is a path."""
    if key not in (*PATH_SETTINGS, *NAME_OR_PATH_SETTINGS) or not isinstance(value, str):
        return value
    path = _resolve_path(campaign_path, value)
    is_name = key in NAME_OR_PATH_SETTINGS and re.fullmatch(r"[\w-]+", value) and not path.is_file()
    return value if is_name else str(path)


def _resolve_path(campaign_path: Path, relative_path: str) -> Path:
    """Resolve `relative_path` against the directory of the campaign file."""
    if "\0" in relative_path:
        raise InputError(f"{campaign_path}: {relative_path!r} is not a path.")
    # Path.expanduser raises for an unknown user, as in "~nobody".
    return campaign_path.absolute().parent / os.path.expanduser(relative_path)  # noqa: PTH111


def _scale_trials(settings: Settings, scale: float, words: Sequence[Word], lexicon: Lexicon) -> Settings:
    """Multiply `trials` by `scale`. If it is unset, start from the default for the longest word."""
    trial_count = max(task.trial_count for task in build_token_tasks(words, 1, settings, lexicon))
    return replace(settings, trials=max(round(scale * trial_count), min(trial_count, 1)))


def _split_option(value: Collection[str] | str) -> list[str]:
    """Return the items of a collection, or of comma-separated text."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value)


def _select_set_names(campaign_file: CampaignFile, requested_names: Sequence[str]) -> set[str]:
    """Return the requested sets (by default, all) and the source condition of each requested spoken set."""
    for name in requested_names:
        if name not in campaign_file.set_names:
            raise InputError(
                f"The campaign has no condition {name!r}. {suggest_closest(name, campaign_file.set_names)}"
            )
    source_names = (
        campaign_file.speak[name].source for name in requested_names if name in campaign_file.speak
    )
    return {*(requested_names or campaign_file.set_names), *source_names}


def _select_spellings(campaign_words: Sequence[Word], requested_words: Sequence[str]) -> set[str]:
    """Return the normalised spellings of the requested words (by default, all)."""
    spellings = [_normalise_spelling(word) for word in campaign_words]
    for word in requested_words:
        if normalise_text(word) not in spellings:
            raise InputError(f"The campaign has no word {word!r}. {suggest_closest(word, spellings)}")
    return set(map(normalise_text, requested_words) if requested_words else spellings)


def _filter_words(words: Sequence[Word], spellings: Collection[str]) -> list[Word]:
    return [word for word in words if _normalise_spelling(word) in spellings]


def _normalise_spelling(word: Word) -> str:
    return normalise_text(get_spelling(word))
