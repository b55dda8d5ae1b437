"""The schema of a study file, and its parser. docs/study-file.md is the reference.

Field names are the keys of study files and of the JSON in the `studies.settings` column. A study stores its
settings with every default filled in, so changing a default does not affect it. A new key needs a default
that reproduces the behaviour of studies stored without it. A default text is stored in English and translated
when it is displayed, so a former default must stay marked with `N_`.

Tasks define their own keys: `[test]` and `[headphones]` inherit those of the built-in tasks, and
`build_settings_model` adds the table of every other registered task.

No default text of a listener's page reveals what kind of speech the study presents.
"""

import math
import re
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic.config import JsonDict

from babblelab.app.config_files import (
    MAX_ENTRY_COUNT,
    ConfigTable,
    FloatValue,
    IntegerValue,
    Label,
    Labels,
    Lowercase,
    MarkdownText,
    Slug,
    UniqueList,
    format_validation_error,
    format_value,
    normalise_key,
    read_toml,
    read_utf8_file,
    suggest_closest,
)
from babblelab.app.tasks import HEADPHONE_SCREENS, TASKS
from babblelab.app.tasks.base import PlayCount, PracticeCount, Task, TaskSettings, TrialCount
from babblelab.app.tasks.choice import ChoiceSettings
from babblelab.app.tasks.dictation import DictationSettings
from babblelab.app.tasks.headphones import ScreenSettings
from babblelab.app.translation.languages import resolve_language_tag, resolve_page_language
from babblelab.app.translation.translator import ENGLISH, N_, Translator
from babblelab.stimuli.errors import InputError

WELCOME = N_("You will hear short recordings and say what you heard. Please use headphones, in a quiet room.")

CONSENT = N_("""\
You will hear short recordings and say what you heard. You need **headphones** and a quiet room.

We store your answers, how long they took, whether you pasted text or left the page, and any recording that \
you make. If you came from a recruiting site, we store your ID there so that you can be paid; it is left out \
of all results. We do not store your network address. Cookies keep your place, and serve no other purpose.

Taking part is voluntary, and you may stop at any time by closing this page. To have your data deleted, \
contact the researcher who invited you.
""")

QUESTIONNAIRE = N_("Please answer a few questions about yourself.")

RECORDING = N_("Please read this passage aloud in your everyday voice. Only the researchers will hear it.")

PASSAGE = N_("""\
The North Wind and the Sun were disputing which was the stronger, when a traveler came along wrapped in a \
warm cloak. They agreed that the one who first succeeded in making the traveler take his cloak off should \
be considered stronger than the other.
""")

VOLUME = N_("""\
Put on your headphones and turn your volume **low**. Play the noise, and raise the volume until it is as \
loud as someone talking beside you. Leave it there for the rest of the study.
""")

PRACTICE = N_("First, a few recordings for practice. These answers do not count.")

BREAK = N_("Rest for a moment if you like. Keep your headphones on and the volume as it is.")

DEBRIEF = N_("Thank you for taking part. All your answers have been saved.")

SCREENED_OUT = N_("Thank you for your time. This study's requirements were not met, so it ends here.")

NO_CONSENT = N_("You chose not to take part. Thank you for considering it.")

FULL = N_("Thank you for your interest. This study has all the listeners that it needs.")

REPEAT = N_(
    "You have already taken part in this study or in a related one, and each person can do so only once."
)

type QuestionReply = str | float | list[str] | None

MAX_REPLY_LENGTH = 2000
MAX_MESSAGE_LENGTH = 2000
MAX_CATALOGUE_LENGTH = 200_000

MAX_REPORTED_ERROR_COUNT = 20
PROLIFIC_RETURN_URL = "https://app.prolific.com/submissions/complete?cc={code}"
PROLIFIC_DETAIL_PARAMETERS = ("STUDY_ID", "SESSION_ID")

# The labels of enumerated values in the admin form.
RECRUITER_LABELS: JsonDict = {
    "none": "A plain link",
    "generic": "Another recruiter, which puts an id in the link",
}
TASK_DESIGN_LABELS: JsonDict = {
    "between": "A group of listeners for each",
    "within": "Everyone does all, in one order",
    "counterbalanced": "Everyone does all, in rotating orders",
}
LEVEL_MODE_LABELS: JsonDict = {
    "auto": "Keep the levels of prepared sets, and equalise other recordings",
    "equalise": "Equalise every stimulus, including any noise in it",
    "keep": "Keep all level differences, for an experiment on level",
}


class Question(ConfigTable):
    """One `[[questionnaire.questions]]` table."""

    id: Slug = Field(title="Id", description="The reply is the column q_ID of the listener export.")
    text: Label = Field(title="Question")
    type: Annotated[Literal["text", "number", "single", "multiple"], Lowercase] = "text"
    options: Labels = Field(default=[], description="For the types Single and Multiple.")
    required: bool = True
    min: FloatValue | None = Field(default=None, title="Lowest valid number")
    max: FloatValue | None = Field(default=None, title="Highest valid number")
    eligible: Labels = Field(
        default=[], title="Eligible replies", description="Anyone without one of these is screened out."
    )
    ineligible: Labels = Field(
        default=[], title="Ineligible replies", description="Anyone with one of these is screened out."
    )
    eligible_min: FloatValue | None = Field(default=None, title="Lowest eligible number")
    eligible_max: FloatValue | None = Field(default=None, title="Highest eligible number")

    @model_validator(mode="after")
    def _validate_keys_for_type(self) -> Self:
        if self.type in ("single", "multiple"):
            if len(self.options) < 2:
                raise ValueError('needs at least two `options`, as in options = ["Yes", "No"]')
            for key in ("eligible", "ineligible"):
                for option in getattr(self, key):
                    if option not in self.options:
                        raise ValueError(
                            f"has {option!r} in `{key}`. {suggest_closest(option, self.options)}"
                        )
        elif self.options or (self.type == "number" and (self.eligible or self.ineligible)):
            raise ValueError('lists options, so it needs type = "single" or "multiple"')
        for min_key, max_key in (("min", "max"), ("eligible_min", "eligible_max")):
            limits = [getattr(self, key) for key in (min_key, max_key) if getattr(self, key) is not None]
            if limits and self.type != "number":
                raise ValueError(f'has `{min_key}` or `{max_key}`, so it needs type = "number"')
            if limits != sorted(limits):
                raise ValueError(f"has `{min_key}` above `{max_key}`. Swap them")
        return self

    def parse_reply(self, form_values: list[str], translator: Translator = ENGLISH) -> QuestionReply:
        """Parse the values of this question's form field. A ValueError holds a message for the listener."""
        values = [value.strip() for value in form_values if value.strip()]
        if not values:
            if self.required:
                raise ValueError(translator.gettext("Please answer this question."))
            return None
        if self.options and not set(values) <= set(self.options):
            raise ValueError(translator.gettext("Please choose from the list."))
        if self.type == "multiple":
            return [option for option in self.options if option in values]
        if len(values[0]) > MAX_REPLY_LENGTH:
            raise ValueError(
                translator.gettext("Please keep this under {limit} characters.", limit=MAX_REPLY_LENGTH)
            )
        return self._parse_number(values[0], translator) if self.type == "number" else values[0]

    def is_eligible(self, reply: QuestionReply) -> bool:
        """Return whether `reply` permits participation. A missing reply fails every requirement."""
        if self.type == "number":
            if not isinstance(reply, int | float):
                return self.eligible_min is None and self.eligible_max is None
            meets_minimum = self.eligible_min is None or reply >= self.eligible_min
            return meets_minimum and (self.eligible_max is None or reply <= self.eligible_max)
        values = {str(value).casefold() for value in (reply if isinstance(reply, list) else [reply or ""])}
        if values & {option.casefold() for option in self.ineligible}:
            return False
        return not self.eligible or bool(values & {option.casefold() for option in self.eligible})

    def _parse_number(self, text: str, translator: Translator) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(translator.gettext("Please give a number."))
        if self.min is not None and value < self.min:
            raise ValueError(translator.gettext("Please give a number of {limit} or more.", limit=self.min))
        if self.max is not None and value > self.max:
            raise ValueError(translator.gettext("Please give a number of {limit} or less.", limit=self.max))
        return int(value) if value.is_integer() else value


class QuestionnaireSettings(ConfigTable):
    """The `[questionnaire]` table."""

    text: MarkdownText = QUESTIONNAIRE
    questions: Annotated[list[Question], Field(max_length=200)] = Field(default=[])

    @model_validator(mode="after")
    def _validate_unique_ids(self) -> Self:
        question_ids = [question.id for question in self.questions]
        if duplicates := [question_id for question_id in question_ids if question_ids.count(question_id) > 1]:
            raise ValueError(f"has two questions with the id {duplicates[0]!r}. Rename one")
        return self


def _validate_registered_name(registry: Collection[str], name: str) -> str:
    if name not in registry:
        raise ValueError(f"cannot be {format_value(name)}. {suggest_closest(name, registry)}")
    return name


def _validate_http_url(url: str) -> str:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError("must begin with https://")
    return url


def _validate_language(resolve_tag: Callable[[str], str], name: str) -> str:
    try:
        return resolve_tag(name)
    except InputError as error:
        raise ValueError(f"is invalid. {error}") from None


def _parse_message_forms(value: Any) -> Any:
    """Wrap a single translation in a list, and put each form on one line, as the admin form needs."""
    forms = [value] if isinstance(value, str) else value
    if not isinstance(forms, list):
        raise ValueError('must be text in quotes. Put the English message in quotes too: "Next" = "Onward"')
    return [re.sub(r"\s*\n\s*", " ", form) if isinstance(form, str) else form for form in forms]


StimulusLanguage = Annotated[Label, AfterValidator(partial(_validate_language, resolve_language_tag))]
PageLanguage = Annotated[Label, AfterValidator(partial(_validate_language, resolve_page_language))]
MessageForm = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_MESSAGE_LENGTH)
]
MessageForms = Annotated[list[MessageForm], Field(min_length=1), BeforeValidator(_parse_message_forms)]
TaskName = Annotated[str, AfterValidator(partial(_validate_registered_name, TASKS)), Lowercase]
ScreenName = Annotated[str, AfterValidator(partial(_validate_registered_name, HEADPHONE_SCREENS)), Lowercase]
LevelMode = Literal["auto", "equalise", "keep"]
Factors = dict[Label, Annotated[dict[Label, Labels], Field(min_length=2)]]  # factor -> level -> set names


class WelcomeSettings(ConfigTable):
    """The `[welcome]` table."""

    text: MarkdownText = Field(default=WELCOME, description="The first page, if consent is disabled.")


class ConsentSettings(ConfigTable):
    """The `[consent]` table."""

    enabled: bool = True
    text: MarkdownText = Field(default=CONSENT, title="Information and consent")
    statements: Labels = Field(
        default=[N_("I have read this page and agree to take part.")],
        description="Listeners must tick each one.",
    )


class RecordingSettings(ConfigTable):
    """The `[recording]` table."""

    enabled: bool = True
    text: MarkdownText = Field(default=RECORDING, title="Instructions")
    passage: MarkdownText = PASSAGE
    min_s: Annotated[FloatValue, Field(ge=0.5, le=60)] = Field(default=5, title="Shortest duration (s)")
    max_s: Annotated[FloatValue, Field(ge=1, le=120)] = Field(default=45, title="Longest duration (s)")

    @model_validator(mode="after")
    def _validate_duration_range(self) -> Self:
        if self.min_s >= self.max_s:
            raise ValueError(f"needs `max_s` ({self.max_s:g}) above `min_s` ({self.min_s:g})")
        return self


class VolumeSettings(ConfigTable):
    """The `[volume]` table."""

    enabled: bool = True
    text: MarkdownText = VOLUME


class HeadphoneSettings(ScreenSettings):
    """The `[headphones]` table."""

    enabled: bool = True
    screens: Annotated[list[ScreenName], UniqueList] = Field(default=["antiphase"])


class PracticeSettings(ConfigTable):
    """The `[practice]` table."""

    enabled: bool = True
    text: MarkdownText = PRACTICE
    stimuli: Labels = Field(
        default=[],
        title="Sets",
        description="By default, a directory named practice, or else, in English, built-in words.",
    )
    trials: PracticeCount = 5


class CatchSettings(ConfigTable):
    """The `[catch]` table."""

    stimuli: Labels = Field(
        default=[],
        title="Sets",
        description="By default, a directory named catch, or else, in English, built-in words.",
    )
    trials: PracticeCount = 4


class MainTestSettings(ChoiceSettings, DictationSettings):
    """The `[test]` table. The keys defined here apply to every task."""

    break_text: MarkdownText = Field(default=BREAK, title="Text of a break")
    trials: TrialCount | None = Field(default=None, title="Trials per listener", description="Empty for all.")
    each_text_once: bool = Field(
        default=False,
        title="Play each text once",
        description="Where a word or sentence has several recordings, each listener hears one.",
    )
    max_plays: PlayCount = Field(default=3, title="Maximum plays per stimulus")
    break_every: Annotated[IntegerValue, Field(ge=0)] = Field(
        default=60, title="Trials between breaks", description="0 for no breaks."
    )
    lead_in_ms: Annotated[IntegerValue, Field(ge=0, le=5000)] = Field(
        default=500, title="Delay before a trial (ms)"
    )
    carrier: Label | None = Field(
        default=None, title="Carrier phrase", description="With _ for the word, as in: say _ again"
    )


class ConfidenceSettings(ConfigTable):
    """The `[confidence]` table."""

    enabled: bool = Field(default=True, description="Ask for a confidence rating after each response.")
    prompt: Label = N_("How sure are you?")
    labels: Annotated[Labels, Field(min_length=2, max_length=9, description="From least to most sure.")] = (
        Field(default=[N_("Guessing"), N_("Unsure"), N_("Fairly sure"), N_("Certain")])
    )
    tasks: Annotated[list[TaskName], UniqueList] = Field(default=[], description="By default, every task.")


class DebriefSettings(ConfigTable):
    """The `[debrief]` table."""

    text: MarkdownText = DEBRIEF


class ExitPageSettings(ConfigTable):
    """An `[exits.STATUS]` table."""

    text: MarkdownText | None = Field(default=None, description="Empty for the default.")
    code: Label | None = Field(default=None, title="Completion code")
    url: Annotated[Label, AfterValidator(_validate_http_url)] | None = Field(
        default=None, title="Return URL", description="{code} and {id} are substituted."
    )


class ExitSettings(ConfigTable):
    """The `[exits]` table, which has one page per final status."""

    done: ExitPageSettings = ExitPageSettings()
    screened_out: ExitPageSettings = ExitPageSettings()
    no_consent: ExitPageSettings = ExitPageSettings()
    full: ExitPageSettings = ExitPageSettings()
    repeat: ExitPageSettings = ExitPageSettings()


class RecruiterSettings(ConfigTable):
    """The `[recruiter]` table."""

    kind: Annotated[Literal["none", "prolific", "generic"], Lowercase] = Field(
        default="none", title="Listeners come from", json_schema_extra={"option_labels": RECRUITER_LABELS}
    )
    id_parameter: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] | None = Field(
        default=None, title="URL parameter of the id", description="By default, PROLIFIC_PID or id."
    )
    personal_links: bool = Field(default=False, description="Admit people only by their own signed link.")
    allowed_ids: Labels = Field(default=[], description="The only ids that may begin. By default, any.")

    @property
    def query_parameter(self) -> str:
        """The query parameter that carries the recruiter id."""
        return self.id_parameter or ("PROLIFIC_PID" if self.kind == "prolific" else "id")

    def build_link_query(self) -> str:
        """Return the query string, with placeholders, to append to the study's URL on the recruiting site."""
        if self.kind == "prolific":
            details = "".join(f"&{name}={{{{%{name}%}}}}" for name in PROLIFIC_DETAIL_PARAMETERS)
            return f"?{self.query_parameter}={{{{%PROLIFIC_PID%}}}}{details}"
        return f"?{self.query_parameter}=PARTICIPANT" if self.kind == "generic" else ""

    def build_return_url(
        self, exit_page: ExitPageSettings, completion_code: str | None, recruiter_id: str | None
    ) -> str | None:
        """Return the URL that leads back to the recruiting site, with `{code}` and `{id}` substituted."""
        url = exit_page.url or (PROLIFIC_RETURN_URL if self.kind == "prolific" and completion_code else None)
        if url is None:
            return None
        url = url.replace("{code}", quote(completion_code or "", safe=""))
        return url.replace("{id}", quote(recruiter_id or "", safe=""))


class LimitSettings(ConfigTable):
    """The `[limits]` table. It also applies to studies that were stored without it."""

    arrivals_per_minute: Annotated[IntegerValue, Field(ge=1, le=1_000_000)] = 1000
    arrivals_per_hour: Annotated[IntegerValue, Field(ge=1, le=1_000_000)] = 10_000
    unfinished_recordings_mb: Annotated[FloatValue, Field(gt=0)] | None = Field(
        default=None, title="Unfinished recordings (MB)", description="By default, 1 per slot, at least 100."
    )
    check_pace: bool = Field(default=True, description="Flag participants who are faster than the audio.")


class StudySettings(ConfigTable):
    """The contents of a study file."""

    name: Slug = Field(description="Part of the link.")
    title: Label = Field(default=N_("Listening study"), description="Listeners see it.")
    language: StimulusLanguage | None = Field(
        default=None,
        title="Language of the stimuli",
        description="Such as de, es, fr or zh. By default, that of the manifests, or else English.",
    )
    page_language: PageLanguage | None = Field(
        default=None,
        title="Language of the pages",
        description="By default, that of the stimuli. Texts that keep their English default are translated.",
    )
    stimuli: Labels = Field(
        default=[], title="Stimulus sets", description="Directories of the zip. Empty for all of them."
    )
    tasks: Annotated[list[TaskName], Field(min_length=1), UniqueList] = Field(default=["dictation"])
    task_design: Annotated[Literal["between", "within", "counterbalanced"], Lowercase] = Field(
        default="between", title="With several tasks", json_schema_extra={"option_labels": TASK_DESIGN_LABELS}
    )
    levels: Annotated[LevelMode, Lowercase] = Field(
        default="auto", title="Playback levels", json_schema_extra={"option_labels": LEVEL_MODE_LABELS}
    )
    listeners_per_group: Annotated[IntegerValue, Field(ge=1, le=10_000)] = 30
    abandon_after_minutes: Annotated[FloatValue, Field(gt=0)] = Field(
        default=30,
        title="Minutes until a slot is abandoned",
        description="An inactive listener's slot can then be reassigned.",
    )
    linked_studies: Annotated[list[Slug], UniqueList] = Field(
        default=[], title="Exclude participants of these studies"
    )
    between: Factors = Field(
        default={}, title="Between-listener factors", description="Each listener hears the sets of one level."
    )
    within: Factors = Field(
        default={},
        title="Within-listener factors",
        description="Each listener hears every level, which labels the export's rows.",
    )
    messages: dict[str, MessageForms] = Field(
        default={},
        max_length=MAX_ENTRY_COUNT,
        title="Replaced messages",
        description="The name of an entry is the English message. Give one line for each plural form.",
    )
    catalogue: str = Field(
        default="",
        max_length=MAX_CATALOGUE_LENGTH,
        title="Message catalogue",
        description="The contents of a .po file, for a language other than de, en, es, fr and zh.",
    )
    welcome: WelcomeSettings = WelcomeSettings()
    consent: ConsentSettings = ConsentSettings()
    questionnaire: QuestionnaireSettings = QuestionnaireSettings()
    recording: RecordingSettings = RecordingSettings(enabled=False)
    volume: VolumeSettings = VolumeSettings()
    headphones: HeadphoneSettings = HeadphoneSettings()
    practice: PracticeSettings = PracticeSettings()
    test: MainTestSettings = MainTestSettings()
    catch: CatchSettings = CatchSettings(trials=0)
    confidence: ConfidenceSettings = ConfidenceSettings(enabled=False)
    debrief: DebriefSettings = DebriefSettings()
    recruiter: RecruiterSettings = RecruiterSettings()
    exits: ExitSettings = ExitSettings()
    limits: LimitSettings = LimitSettings()

    @property
    def test_sets(self) -> list[str]:
        """The distinct names of the stimulus sets in the test, as written in the study file."""
        return list(
            dict.fromkeys(name for task_name in self.tasks for name in self.list_task_sets(task_name))
        )

    def list_task_sets(self, task_name: str) -> list[str]:
        """Return the sets that the task's table names, or else those of `stimuli` and of the factors."""
        factors = [*self.between.values(), *self.within.values()]
        factor_set_names = [name for levels in factors for names in levels.values() for name in names]
        return self._get_common_keys(task_name).stimuli or list(
            dict.fromkeys(self.stimuli + factor_set_names)
        )

    def get_trial_count(self, task_name: str) -> int | None:
        """Return the task's number of test trials per listener, or None for all."""
        return self._get_common_keys(task_name).trials or self.test.trials

    def get_max_plays(self, task_name: str) -> int:
        """Return the number of times that each of the task's trials may be played."""
        return self._get_common_keys(task_name).max_plays or self.test.max_plays

    def get_practice_count(self, task_name: str) -> int:
        """Return the task's number of practice trials."""
        if not (self.practice.enabled or TASKS[task_name].needs_practice):
            return 0
        is_shared = TASKS[task_name].uses_shared_items
        return self.practice.trials if is_shared else self._get_common_keys(task_name).practice_trials

    def get_confidence_labels(self, task_name: str) -> list[str]:
        """Return the confidence scale that follows each of the task's trials, which is empty if none does."""
        is_asked = self.confidence.enabled and task_name in (self.confidence.tasks or self.tasks)
        return self.confidence.labels if is_asked else []

    def _get_common_keys(self, task_name: str) -> TaskSettings:
        table = self.get_task_settings(TASKS[task_name])
        return table if isinstance(table, TaskSettings) else TaskSettings()

    def get_task_settings[SettingsT: ConfigTable](self, task: Task[SettingsT]) -> SettingsT:
        """Return the table that holds the keys of `task`."""
        return getattr(self, task.settings_table)

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if not all(map(self.list_task_sets, self.tasks)):
            raise ValueError('`stimuli` is missing. Name the stimulus sets, as in stimuli = ["adult"]')
        if unknown_names := set(self.confidence.tasks) - set(self.tasks):
            raise ValueError(
                f"`confidence.tasks` lists {min(unknown_names)!r}, but `tasks` does not. Remove it"
            )
        if not any(TASKS[task_name].uses_shared_items for task_name in self.tasks):
            for key, is_set in (("practice.stimuli", self.practice.stimuli), ("catch", self.catch.trials)):
                if is_set:
                    raise ValueError(f"`{key}` applies only to dictation and choice. Remove it")
        if self.recruiter.kind == "prolific" and not self.exits.done.code:
            raise ValueError(
                '`exits.done.code` is missing. Add code = "..." from Prolific under [exits.done]'
            )
        if self.recruiter.kind == "none" and self.recruiter.id_parameter:
            raise ValueError('`recruiter.id_parameter` requires kind = "generic" or "prolific"')
        if self.recruiter.kind == "none" and self.recruiter.allowed_ids:
            raise ValueError('`recruiter.allowed_ids` requires kind = "generic" or "prolific"')
        if self.recruiter.kind != "generic" and self.recruiter.personal_links:
            raise ValueError('`recruiter.personal_links` requires kind = "generic"')
        if duplicates := self.between.keys() & self.within.keys():
            raise ValueError(f"`within.{min(duplicates)}` is also a between-listener factor. Rename one")
        return self


def build_settings_model() -> type[StudySettings]:
    """Return `StudySettings`, extended by a field for each registered task that has its own table."""
    task_tables: tuple[tuple[str, type[ConfigTable]], ...] = tuple(
        (task.settings_table, task.settings_class)
        for task in TASKS.values()
        if task.settings_table not in StudySettings.model_fields
    )
    return _extend_settings_model(task_tables) if task_tables else StudySettings


@cache
def _extend_settings_model(task_tables: tuple[tuple[str, type[ConfigTable]], ...]) -> type[StudySettings]:
    fields: dict[str, Any] = {name: (table_class, table_class()) for name, table_class in task_tables}
    return create_model("ExtendedStudySettings", __base__=StudySettings, **fields)


def parse_settings(values: dict[str, Any], source: str) -> StudySettings:
    """Validate `values`. An InputError names their `source`, a file or a form, and lists the invalid keys."""
    model = build_settings_model()
    try:
        return model.model_validate(values)
    except ValidationError as error:
        details = error.errors()[:MAX_REPORTED_ERROR_COUNT]
        messages = [format_validation_error(detail, model) for detail in details]
        raise InputError(f"{source}: " + "\n  ".join(messages)) from None


def read_study_file(path: Path, archive_root: Path | None = None) -> StudySettings:
    """Read and validate a study file, and replace the path of its `catalogue` with that file's contents.

    If `archive_root` is given, the catalogue must be inside that directory.
    """
    values = read_toml(path, "study")
    for key, value in values.items():
        if (
            normalise_key(key) == "catalogue"
            and isinstance(value, str)
            and value.strip()
            and "\n" not in value
        ):
            catalogue_path = path.parent / value.strip().replace("\\", "/")
            if "\0" in value or (
                archive_root and not catalogue_path.resolve().is_relative_to(archive_root.resolve())
            ):
                raise InputError(f"{path}: `catalogue` refers to {value!r}, which is outside the zip.")
            values[key] = read_utf8_file(catalogue_path, "catalogue")
            if not values[key].strip():
                raise InputError(f"{path}: `catalogue` refers to {value!r}, which is empty.")
    return parse_settings(values, str(path))
