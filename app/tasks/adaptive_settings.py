"""The `[adaptive]` table of a study file."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from babblelab.app.config_files import FloatValue, IntegerValue, Label, Labels, Lowercase, MarkdownText
from babblelab.app.design import StudyItem
from babblelab.app.tasks.base import PlayCount, TaskSettings, TrialCount
from babblelab.app.tasks.staircases import StepRule
from babblelab.app.translation.translator import N_

DEFAULT_TRACK_LENGTH = 20
NOISE_POOL, PRACTICE_POOL = "adaptive.noise_stimuli", "adaptive.practice_stimuli"
GENERATED_NOISE_POOL = "adaptive.noise"
INVALID_SCORING = {("choice", "words"), ("choice", "keywords"), ("digits", "keywords")}

SnrDb = Annotated[FloatValue, Field(ge=-40, le=40)]
StepDb = Annotated[FloatValue, Field(ge=0.1, le=20)]
DurationMs = Annotated[IntegerValue, Field(ge=0, le=5000)]


class AdaptiveSettings(TaskSettings):
    """The keys of `[adaptive]`."""

    text: MarkdownText = Field(default="", description="The instructions. By default they fit `responses`.")
    prompt: Label = Field(default=N_("What did you hear?"), description="The question in each trial.")
    trials: TrialCount | None = Field(
        default=None, description="Trials per track. By default 20, or fewer if the sentences run out."
    )
    max_plays: PlayCount | None = Field(default=1, description="Plays per trial.")
    practice_stimuli: Labels = Field(
        default=[], description="Sets to practise on. By default, some test stimuli are set aside."
    )
    responses: Annotated[Literal["typed", "choice", "digits"], Lowercase] = Field(
        default="typed", description="Typed words or sentences, a closed set, or digits on a keypad."
    )
    scoring: Annotated[Literal["auto", "words", "keywords", "whole"], Lowercase] = Field(
        default="auto",
        description="What counts. auto is the whole of a digit string or a choice, and otherwise any "
        "`keywords` of the manifest, or else the words.",
    )
    choices: Labels = Field(default=[], description="The closed set. By default, as in the task choice.")
    choices_by: Label | None = Field(default=None, description="A manifest column that groups alternatives.")
    digit_count: Annotated[IntegerValue, Field(ge=1, le=9)] = Field(
        default=3, description="Digits per trial, if each recording is a single digit."
    )
    digit_gap_ms: DurationMs = Field(default=200, description="The shortest pause between those digits.")
    tracks_per_condition: Annotated[IntegerValue, Field(ge=1, le=10)] = Field(
        default=1, description="The number of tracks for each condition."
    )
    interleaved: bool = Field(default=True, description="Whether the tracks alternate in random order.")
    procedure: Annotated[Literal["auto", "up-down", "brand-kollmeier"], Lowercase] = Field(
        default="auto", description="The step rule. auto is brand-kollmeier if trials have partial scores."
    )
    start_snr_db: SnrDb = Field(default=0.0, description="The SNR of each track's first trial.")
    min_snr_db: SnrDb = Field(default=-30.0, description="The lowest SNR.")
    max_snr_db: SnrDb = Field(default=15.0, description="The highest SNR.")
    stop_reversals: Annotated[IntegerValue, Field(ge=1, le=100)] | None = Field(
        default=None, description="End a track at this many reversals, if that comes before `trials`."
    )
    target_proportion: Annotated[FloatValue, Field(gt=0, lt=1)] = Field(
        default=0.5,
        description="The score that brand-kollmeier aims at, and the least that up-down counts as correct.",
    )
    slope_per_db: Annotated[FloatValue, Field(ge=0.01, le=1)] = Field(
        default=0.15, description="The slope that brand-kollmeier assumes, as a proportion per dB."
    )
    down: Annotated[IntegerValue, Field(ge=1, le=6)] | None = Field(
        default=None, description="Correct trials before up-down steps down. By default 1, or 2 for choice."
    )
    initial_step_db: StepDb = Field(default=4.0, description="The first step size of up-down.")
    final_step_db: StepDb = Field(default=2.0, description="Its step size from `initial_reversals` on.")
    initial_reversals: Annotated[IntegerValue, Field(ge=0, le=100)] = Field(
        default=2, description="The reversal at which up-down changes to the final step size."
    )
    noise: Annotated[Literal["speech", "white", "pink"], Lowercase] = Field(
        default="speech", description="The spectrum of the noise. speech is that of the stimuli."
    )
    noise_stimuli: Labels = Field(default=[], description="Sets of noise or babble that replace `noise`.")
    noise_lead_ms: DurationMs = Field(default=500, description="The noise before the speech.")
    noise_tail_ms: DurationMs = Field(default=300, description="The noise after the longest speech.")
    fixed_level: Annotated[Literal["overall", "noise"], Lowercase] = Field(
        default="overall", description="The level that stays constant as the SNR changes."
    )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if not self.min_snr_db <= self.start_snr_db <= self.max_snr_db or self.min_snr_db == self.max_snr_db:
            raise ValueError(
                f"`start_snr_db` is {self.start_snr_db:g}, but must be in a range from `min_snr_db` "
                f"({self.min_snr_db:g}) up to `max_snr_db` ({self.max_snr_db:g})"
            )
        if self.responses != "choice" and (self.choices or self.choices_by):
            raise ValueError('`choices` and `choices_by` require responses = "choice"')
        if self.noise_stimuli and self.noise != "speech":
            raise ValueError("`noise_stimuli` replaces `noise`. Remove one")
        if (self.responses, self.scoring) in INVALID_SCORING:
            raise ValueError(f'scoring = "{self.scoring}" does not apply to responses = "{self.responses}"')
        return self

    def select_scoring_unit(self, item: StudyItem) -> str:
        """Return "words", "keywords" or "whole" for a trial that presents `item`."""
        if self.scoring != "auto":
            return self.scoring
        return "whole" if self.responses != "typed" else "keywords" if get_keywords(item) else "words"

    def build_step_rule(self, items: Iterable[StudyItem]) -> StepRule:
        """Return the step rule of tracks that present `items`."""
        procedure = self.procedure
        if procedure == "auto":
            is_whole = self.scoring == "whole" or (self.scoring == "auto" and self.responses != "typed")
            are_phrases = [len(item.words) > 1 for item in items]
            has_parts = self.responses == "digits" or 2 * sum(are_phrases) > len(are_phrases)
            procedure = "brand-kollmeier" if has_parts and not is_whole else "up-down"
        return StepRule(
            procedure,
            self.down or (2 if self.responses == "choice" else 1),
            self.initial_step_db,
            self.final_step_db,
            self.initial_reversals,
            self.target_proportion,
            self.slope_per_db,
            self.min_snr_db,
            self.max_snr_db,
        )


def get_keywords(item: StudyItem) -> str:
    """Return the item's cell in the manifest column `keywords`, in any letter case, or ""."""
    return next((cell for column, cell in item.extra.items() if column.lower() == "keywords"), "")
