"""Study progress: the recruitment funnel, and listener counts by group and by standing.

A listener's standing is their inclusion status, as in the export column `standing`. Only "counted" listeners
enter results. The others are "unfinished", "excluded", "surplus" (finished, but over the group's quota), or
have the name of the exit that they reached, such as "screened_out".
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Row, case, func, select

from babblelab.app.database.schema import listeners, studies
from babblelab.app.home import Home
from babblelab.app.session.limits import IS_ABANDONED, build_quota_parameters
from babblelab.app.studies.study import Study, parse_step, read_study_state

STANDING_COLUMN = case(
    (listeners.c.decision == "exclude", "excluded"),
    (listeners.c.status == "active", "unfinished"),
    (listeners.c.status != "done", listeners.c.status),
    (listeners.c.holds_place, "counted"),
    else_="surplus",
).label("standing")
# Funnel labels for the listeners who completed each entry stage. Other stages have no row.
FUNNEL_LABELS = {
    "consent": "Consented",
    "welcome": "Started",
    "questionnaire": "Eligible",
    "recording": "Recorded",
    "antiphase": "Passed the antiphase screen",
    "huggins": "Passed the Huggins screen",
}
STANDING_LABELS = {
    "screened_out": "screened out",
    "full": "rejected when full",
    "repeat": "rejected as repeat participants",
    "no_consent": "declined",
}


@dataclass(frozen=True)
class StudySummary:
    """A study's name and state, with its counted human listeners and its total listener quota."""

    name: str
    state: str
    counted: int
    quota: int


@dataclass(frozen=True)
class GroupCounts:
    """A group's name, quota and listener counts. Unfinished listeners are `listening` or `abandoned`."""

    name: str
    quota: int
    counted: int
    listening: int
    abandoned: int
    excluded: int
    surplus: int


@dataclass(frozen=True)
class StudyStatus:
    """The progress of a study, for one kind of listener.

    Attributes:
        state: "open", "paused" or "closed".
        funnel: The label and listener count of each stage, from arrival to inclusion.
        groups: The counts of each group, in the order of the design.
        standing_counts: The number of listeners with each standing.
    """

    state: str
    funnel: list[tuple[str, int]]
    groups: list[GroupCounts]
    standing_counts: Counter[str]

    def describe_uncounted(self, *, include_deleted: bool = True) -> str:
        """Describe the listeners who are not counted, as in "3 unfinished, 1 screened out"."""
        return ", ".join(
            f"{count} {STANDING_LABELS.get(standing, standing)}"
            for standing, count in self.standing_counts.most_common()
            if standing != "counted" and (include_deleted or standing != "deleted")
        )


def list_studies(home: Home) -> list[StudySummary]:
    """List the studies.

    Args:
        home: The data directory and database.

    Returns:
        One summary per study, newest first.
    """
    count_query = (
        select(listeners.c.study_id, func.count())
        .where(listeners.c.kind == "human", STANDING_COLUMN == "counted")
        .group_by(listeners.c.study_id)
    )
    study_query = select(studies.c.id, studies.c.name, studies.c.state, studies.c.places)
    with home.database.open_connection() as connection:
        counts_by_study = dict(connection.execute(count_query).all())
        rows = connection.execute(study_query.order_by(studies.c.id.desc()))
        return [StudySummary(row.name, row.state, counts_by_study.get(row.id, 0), row.places) for row in rows]


def list_linked_studies(home: Home, study: Study) -> list[str]:
    """List the studies that `linked_studies` connects with a study, directly or through others.

    Args:
        home: The data directory and database.
        study: The study.

    Returns:
        Their names, oldest first, including that of `study`.
    """
    family_query = select(studies.c.family).filter_by(id=study.id).scalar_subquery()
    query = select(studies.c.name).where(studies.c.family == family_query).order_by(studies.c.id)
    with home.database.open_connection() as connection:
        return list(connection.scalars(query))


def study_status(home: Home, study: Study, kind: str = "human") -> StudyStatus:
    """Count a study's listeners by funnel stage, group and standing.

    Args:
        home: The data directory and database.
        study: The study.
        kind: "human" or "simulated".

    Returns:
        The counts. The standings sum to the funnel's "Arrived". The progress of deleted listeners is
        unknown, so if there are any, they leave the funnel at a second stage, "Data not deleted".
    """
    query = select(
        listeners.c.step,
        listeners.c.group,
        listeners.c.status,
        STANDING_COLUMN,
        IS_ABANDONED.label("is_abandoned"),
    ).filter_by(study_id=study.id, kind=kind)
    with home.database.open_connection() as connection:
        rows = connection.execute(query, build_quota_parameters(study, kind)).all()
        state = read_study_state(connection, study)
    standing_counts = Counter(row.standing for row in rows)
    undeleted_rows = [row for row in rows if row.status != "deleted"]
    funnel = [("Arrived", len(rows))]
    if standing_counts["deleted"]:
        funnel.append(("Data not deleted", len(undeleted_rows)))
    funnel += [*_build_funnel(study, undeleted_rows), ("Counted", standing_counts["counted"])]
    return StudyStatus(state, funnel, _count_by_group(study, undeleted_rows), standing_counts)


def _build_funnel(study: Study, rows: Sequence[Row]) -> list[tuple[str, int]]:
    """Count the listeners who completed each stage, from the first page to the end of the test."""
    stages = study.entry_stages
    completed_counts = [_count_completed_stages(row.step, stages) for row in rows]
    return [
        *(
            (FUNNEL_LABELS[stage], sum(count > stage_index for count in completed_counts))
            for stage_index, stage in enumerate(stages)
            if stage in FUNNEL_LABELS
        ),
        ("Assigned to a group", sum(row.group is not None for row in rows)),
        ("Finished", sum(row.status == "done" for row in rows)),
    ]


def _count_completed_stages(step: str, stages: list[str]) -> int:
    """Count the entry `stages` that precede `step`. A step such as "huggins-2" belongs to "huggins"."""
    stage = parse_step(step).stage
    return stages.index(stage) if stage in stages else len(stages)


def _count_by_group(study: Study, rows: Sequence[Row]) -> list[GroupCounts]:
    counts = Counter((row.group, _classify_listener(row)) for row in rows)
    categories = ("counted", "listening", "abandoned", "excluded", "surplus")
    return [
        GroupCounts(
            group.name,
            study.settings.listeners_per_group,
            **{category: counts[group_index, category] for category in categories},
        )
        for group_index, group in enumerate(study.design.groups)
    ]


def _classify_listener(row: Row) -> str:
    if row.standing != "unfinished":
        return row.standing
    return "abandoned" if row.is_abandoned else "listening"
