"""The report of one or more hosted studies: the standard report, plus the funnel, exclusions and stimuli."""

import filecmp
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Row

from babblelab.app.home import Home
from babblelab.app.research.exports import (
    RowBatch,
    build_response_header,
    has_language_column,
    iterate_response_batches,
    write_row_batches,
)
from babblelab.app.research.overview import study_status
from babblelab.app.research.review import list_listeners
from babblelab.app.studies.study import Study
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE
from babblelab.stimuli.sets import Stimulus, StimulusSet
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import NUMBER_PATTERNS

STUDY_COLUMN = "study"


def make_report(home: Home, study: Study, out: Path | str, *, kind: str = "human") -> Path:
    """Write the report on a study's counted listeners.

    Excluded listeners who finished appear only in the table of rates with and without exclusions.

    Args:
        home: The data directory and database.
        study: The study.
        out: The output directory.
        kind: "human" or "simulated".

    Returns:
        The path of `report.html`.

    Raises:
        InputError: If no counted listener has finished.
    """
    return make_joint_report(home, [study], out, kind=kind)


def make_joint_report(home: Home, studies: Sequence[Study], out: Path | str, *, kind: str = "human") -> Path:
    """Write one report on the counted listeners of several studies, with rates and tests by study.

    Conditions with the same name are pooled. Listener codes are unique across studies.

    Args:
        home: The data directory and database.
        studies: The studies, such as those that `list_linked_studies` names.
        out: The output directory.
        kind: "human" or "simulated".

    Returns:
        The path of `report.html`.

    Raises:
        InputError: If no counted listener has finished any of the studies.
    """
    studies = _disambiguate_set_names(list({study.id: study for study in studies}.values()))
    if has_languages := any(map(has_language_column, studies)):
        studies = [study if has_language_column(study) else _declare_english(study) for study in studies]
    listeners_by_study = {
        study: listeners
        for study in studies
        if (listeners := [row for row in list_listeners(home, study, kind) if _is_reported(row)])
    }
    if not any(row.standing == "counted" for rows in listeners_by_study.values() for row in rows):
        names = " or ".join(repr(study.name) for study in studies)
        raise InputError(f"No counted {kind} listener has finished {names}, so there is no report.")
    from babblelab.evaluation.reporting import report  # imports pandas and matplotlib
    from babblelab.evaluation.scoring import ScoringOptions

    is_joint = len(studies) > 1
    Path(out).mkdir(parents=True, exist_ok=True)
    # In the data directory, the table of a killed process would outlive the deletion of a participant.
    with TemporaryDirectory(prefix=".partial-", dir=out) as temporary_directory:
        table_paths = [Path(temporary_directory) / f"{study.name}.csv" for study in listeners_by_study]
        for table_path, (study, listeners) in zip(table_paths, listeners_by_study.items(), strict=True):
            batches = iterate_response_batches(home, study, listeners)
            batches = _add_study_column(batches, study.name) if is_joint else batches
            write_row_batches(table_path, batches)
        return report(
            table_paths,
            Path(out),
            sets=_build_test_sets(studies),
            by=[STUDY_COLUMN] if is_joint else [],
            x=_find_snr_column(list(listeners_by_study)),
            funnel=_sum_funnels([dict(study_status(home, study, kind).funnel) for study in studies]),
            title=" + ".join(study.name for study in studies),
            # The language is always declared, because targets may be non-words without phones.
            scoring=ScoringOptions(language=None if has_languages else DEFAULT_LANGUAGE),
        )


def _declare_english(study: Study) -> Study:
    return replace(study, settings=study.settings.model_copy(update={"language": DEFAULT_LANGUAGE}))


def _find_snr_column(studies: Sequence[Study]) -> str | None:
    """Return the exports' name for the manifest column `snr_db`, if the test items have several SNRs.

    An identification task keeps its continuum as x.
    """
    names, cells = set(), set[str]()
    for study in studies:
        items = study.design.items
        if snrs := {item.extra.get("snr_db", "") for item in items if item.role == "test"} - {"", "inf"}:
            names.add("stimulus_snr_db" if "stimulus_snr_db" in build_response_header(study) else "snr_db")
            cells |= snrs
    has_continuum = any("identification" in study.settings.tasks for study in studies)
    is_numeric = all(map(NUMBER_PATTERNS["."].fullmatch, cells))
    return names.pop() if len(names) == 1 and len(cells) > 1 and is_numeric and not has_continuum else None


def _is_reported(listener: Row) -> bool:
    return listener.status == "done" and listener.standing != "surplus"


def _add_study_column(batches: Iterator[RowBatch], study_name: str) -> Iterator[RowBatch]:
    """Append `STUDY_COLUMN`. A factor or a manifest column of that name gets the prefix `original_`."""
    (header,) = next(batches)
    names = (f"original_{name}" if normalise_column_name(name) == STUDY_COLUMN else name for name in header)
    yield [[*names, STUDY_COLUMN]]
    for batch in batches:
        yield [(*row, study_name) for row in batch]


def _sum_funnels(funnels: Sequence[dict[str, int]]) -> dict[str, int]:
    """Sum the stages that every study has. A sum over only some studies would appear as a loss."""
    labels = [label for label in funnels[0] if all(label in funnel for funnel in funnels)]
    return {label: sum(funnel[label] for funnel in funnels) for label in labels}


def _disambiguate_set_names(studies: Sequence[Study]) -> list[Study]:
    """Append the study's name to each set in which a file name has other audio than in an earlier study."""
    audio_paths: dict[tuple[str, str], Path] = {}
    relabelled_studies = []
    for study in studies:
        stimuli = list(_iterate_test_stimuli(study))
        conflicting_names = {
            set_name
            for set_name, stimulus in stimuli
            if (earlier_path := audio_paths.get((set_name, stimulus.file)))
            and not filecmp.cmp(earlier_path, stimulus.path, shallow=False)
        }
        audio_paths |= {
            (set_name, stimulus.file): stimulus.path
            for set_name, stimulus in stimuli
            if set_name not in conflicting_names
        }
        items = [
            item.model_copy(update={"set": f"{item.set} ({study.name})"})
            if item.set in conflicting_names
            else item
            for item in study.design.items
        ]
        relabelled_studies.append(replace(study, design=study.design.model_copy(update={"items": items})))
    return relabelled_studies


def _build_test_sets(studies: Sequence[Study]) -> list[StimulusSet]:
    """Build sets from the studies' copies of their test stimuli, in which a shared stimulus occurs once."""
    stimuli_by_set = defaultdict(list)
    earlier_keys: set[tuple[str, ...]] = set()
    for study in studies:
        keys = set()
        for set_name, stimulus in _iterate_test_stimuli(study):
            keys.add(key := (set_name, stimulus.file, stimulus.text, stimulus.condition))
            if key not in earlier_keys:
                stimuli_by_set[set_name].append(stimulus)
        earlier_keys |= keys
    directory = studies[0].audio_directory
    return [StimulusSet(directory / name, tuple(stimuli)) for name, stimuli in stimuli_by_set.items()]


def _iterate_test_stimuli(study: Study) -> Iterator[tuple[str, Stimulus]]:
    """Yield each test stimulus with the name of its set, as in the study's exports."""
    for item_index in study.design.list_item_indices("test"):
        item, path = study.design.items[item_index], study.audio_directory / f"{item_index}.wav"
        yield (
            item.set,
            Stimulus(path, item.file, item.text, condition=item.condition, extra={"language": item.language}),
        )
