"""The scales of the rating task: the presets, and the model of a custom scale.

A study stores only a preset's name, so the points and wording of a preset must not change.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from babblelab.app.config_files import ConfigTable, IntegerValue, Label, Labels, Slug
from babblelab.app.translation.translator import N_

MAX_POINT_COUNT = 11

PresetName = Literal[
    "quality", "naturalness", "effort", "similarity", "degradation", "signal", "background", "overall"
]
ScaleValue = Annotated[IntegerValue, Field(ge=-100, le=100)]


class RatingScale(ConfigTable):
    """One `[[rating.custom_scales]]` table."""

    name: Slug = Field(description="The scale's name in exports and reports.")
    prompt: Label = Field(description="The question above the scale.")
    labels: Labels = Field(description="From the lowest point: a label for each, or for the two ends only.")
    min: ScaleValue = Field(default=1, description="The value of the lowest point.")
    max: ScaleValue | None = Field(
        default=None, description="The value of the highest point. By default, each label is one point."
    )

    @property
    def values(self) -> range:
        """The value of each point, from the lowest."""
        return range(self.min, self.min + len(self.labels) if self.max is None else self.max + 1)

    def list_point_labels(self) -> list[str]:
        """Return the label of each of `values`, which is empty for an unlabelled point."""
        if len(self.labels) == len(self.values):
            return self.labels
        return [self.labels[0], *[""] * (len(self.values) - 2), self.labels[1]]

    @model_validator(mode="after")
    def _validate_points(self) -> Self:
        point_count, label_count = len(self.values), len(self.labels)
        if not 2 <= point_count <= MAX_POINT_COUNT:
            raise ValueError(f"needs 2 to {MAX_POINT_COUNT} points, but has {point_count}")
        if label_count not in (2, point_count):
            raise ValueError(
                f"has {label_count} `labels` for {point_count} points. Label all, or the two ends"
            )
        return self


# Translators: the listening-quality scale of ITU-T P.800, which also names the bands of MUSHRA.
_QUALITY_LABELS = [N_("Bad"), N_("Poor"), N_("Fair"), N_("Good"), N_("Excellent")]
PRESET_SCALES = {
    scale.name: scale
    for scale in (
        RatingScale(
            name="quality", prompt=N_("How good is the quality of the speech?"), labels=_QUALITY_LABELS
        ),
        RatingScale(
            name="naturalness",
            prompt=N_("How natural does the speech sound?"),
            labels=[
                N_("Completely unnatural"),
                N_("Mostly unnatural"),
                N_("Equally natural and unnatural"),
                N_("Mostly natural"),
                N_("Completely natural"),
            ],
        ),
        RatingScale(
            name="effort",
            prompt=N_("How much effort did it take to understand the speech?"),
            labels=[
                N_("Not understood with any effort"),
                N_("Considerable effort"),
                N_("Moderate effort"),
                N_("No appreciable effort"),
                N_("No effort"),
            ],
        ),
        RatingScale(
            name="similarity",
            prompt=N_("How similar is the sample to the reference?"),
            labels=[
                N_("Not at all similar"),
                N_("Slightly similar"),
                N_("Moderately similar"),
                N_("Very similar"),
                N_("Extremely similar"),
            ],
        ),
        RatingScale(
            name="degradation",
            prompt=N_("How degraded is the sample, compared with the reference?"),
            labels=[
                N_("Very annoying"),
                N_("Annoying"),
                N_("Slightly annoying"),
                N_("Audible but not annoying"),
                N_("Inaudible"),
            ],
        ),
        RatingScale(
            name="signal",
            prompt=N_("Attend only to the speech. How distorted is it?"),
            labels=[
                N_("Very distorted"),
                N_("Fairly distorted"),
                N_("Somewhat distorted"),
                N_("Slightly distorted"),
                N_("Not distorted"),
            ],
        ),
        RatingScale(
            name="background",
            prompt=N_("Attend only to the background. How noticeable is it?"),
            labels=[
                N_("Very intrusive"),
                N_("Somewhat intrusive"),
                N_("Noticeable but not intrusive"),
                N_("Slightly noticeable"),
                N_("Not noticeable"),
            ],
        ),
        RatingScale(name="overall", prompt=N_("How good is the overall quality?"), labels=_QUALITY_LABELS),
    )
}
REFERENCE_PRESETS = ("similarity", "degradation")  # their prompts mention a reference
