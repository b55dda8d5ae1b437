"""The `report` function, which `babblelab report` calls: it loads the inputs and assembles the sections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import pandas as pd

from babblelab.evaluation.blocks import ReportSection
from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.reporting.estimates import (
    EstimationResults,
    add_confidence_results,
    run_estimation_analyses,
)
from babblelab.evaluation.reporting.loading import (
    BY_PREFIX,
    RecordingCatalogue,
    ResponseSource,
    StimulusSource,
    load_report_responses,
)
from babblelab.evaluation.reporting.predictions import (
    add_prediction_results,
    is_prediction_table,
    read_predictions,
)
from babblelab.evaluation.reporting.results import ReportResults
from babblelab.evaluation.reporting.sections import (
    comparisons,
    confusions,
    differences,
    listeners,
    methods,
    psychometric,
    rates,
    rhymes,
)
from babblelab.evaluation.reporting.writing import ESTIMATES_FILE, REVIEW_FILE, SUMMARY_FILE, ReportWriter
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.evaluation.scoring.spelling import check_edits_preserved, merge_review_tables
from babblelab.evaluation.tasks import get_recognition_analysis, list_estimation_analyses
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS, PHONEME_ACCURACY, WORD_ACCURACY
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import StimulusSet
from babblelab.stimuli.table_parsing import normalise_column_name

FIGURE_FORMATS = ("svg", "pdf")
# Every report has rates by these columns, so `by` ignores them.
DEFAULT_BY_KEYS = {normalise_column_name(name) for name in (*GROUP_COLUMNS, "word", "target", "listener")}
SUMMARY_KEY_COLUMNS = ["condition", "task", "listener_kind"]
EMPTY_SUMMARY_COLUMNS = [*SUMMARY_KEY_COLUMNS, "n", WORD_ACCURACY.name, PHONEME_ACCURACY.name]


def report(
    responses: ResponseSource | Iterable[ResponseSource],
    out: Path | str,
    *,
    sets: StimulusSource | Iterable[StimulusSource] = (),
    by: str | Iterable[str] = (),
    x: str | None = None,
    rename: Mapping[str, str] | None = None,
    same_listeners: bool | None = None,
    funnel: Mapping[str, int] | Iterable[tuple[str, int]] = (),
    model: bool = False,
    figure_format: str = "svg",
    title: str | None = None,
    scoring: ScoringOptions | None = None,
    importing: ImportOptions | None = None,
) -> Path:
    """Write a report: `report.html`, `summary.csv`, `estimates.csv`, `tables/` and `figures/`.

    Args:
        responses: One or more response tables, raw or scored, each a path or a DataFrame. Tables from
            `predict` get a section of their own.
        out: The output directory. The files of an earlier report in it are replaced.
        sets: One or more stimulus sets that were presented, each a directory or a `StimulusSet`. They add
            audio players, spectrograms and the learner's loss.
        by: One or more further columns to give rates and tests by. "table" means the source table.
        x: A numeric column, such as "snr_db" or "vot_ms", against which to fit psychometric functions.
        rename: New names for conditions, so that several tables can have a condition in common.
        same_listeners: Whether a listener ID that occurs in several tables denotes one person (True) or a
            different person in each (False). It is required if such an ID is one that two studies could
            both assign, like "3" or "P01".
        funnel: The steps of recruitment in order, with their participant counts.
        model: Whether to fit the logistic mixed model.
        figure_format: "svg", or "pdf" to write each figure as PDF as well as SVG.
        title: The title of the page. The default depends on the tasks.
        scoring: Options for scoring the raw tables.
        importing: Options for reading the tables. They apply to every table.

    Returns:
        The path of `report.html`.

    Raises:
        InputError: If an argument or a table is invalid, or if the report would overwrite a file that an
            earlier report did not write.
    """
    sources = [responses] if isinstance(responses, pd.DataFrame | Path | str) else list(responses)
    if not sources:
        raise InputError("responses is empty. A report needs at least one response table.")
    if figure_format not in FIGURE_FORMATS:
        raise InputError(f"figure_format must be 'svg' or 'pdf', not {figure_format!r}.")
    stimulus_sets = [sets] if isinstance(sets, StimulusSet | Path | str) else list(sets)
    by_columns = [
        name
        for name in dict.fromkeys([by] if isinstance(by, str) else by)
        if normalise_column_name(name) not in DEFAULT_BY_KEYS
    ]
    funnel_steps = list(funnel.items() if isinstance(funnel, Mapping) else funnel)
    scoring = scoring or ScoringOptions()

    writer = ReportWriter(Path(out), list(dict.fromkeys(["svg", figure_format])))
    check_edits_preserved(Path(out) / REVIEW_FILE, scoring.review)
    is_prediction = list(map(is_prediction_table, sources))
    predictions = list(map(read_predictions, compress(sources, is_prediction)))
    if all(is_prediction):
        return _write_prediction_report(writer, predictions, rename or {}, title)
    sources = [source for source, flag in zip(sources, is_prediction, strict=True) if not flag]
    catalogue = RecordingCatalogue(stimulus_sets, scoring.language)
    all_responses, reviews = load_report_responses(
        sources, catalogue, by_columns, scoring, importing, rename, same_listeners, x
    )
    review = merge_review_tables(reviews)
    if _mixes_languages(all_responses) and "language" not in map(normalise_column_name, by_columns):
        by_columns.append("language")
        all_responses[f"{BY_PREFIX}language"] = all_responses["language"]

    is_included = all_responses["exclusion"] == ""
    is_recognition = ~all_responses["task"].isin(list(list_estimation_analyses()))
    estimation = run_estimation_analyses(all_responses[is_included & ~is_recognition], by_columns, x or "")
    add_confidence_results(estimation, all_responses[is_included & all_responses["confidence"].notna()])
    results = None
    summary = pd.DataFrame(columns=EMPTY_SUMMARY_COLUMNS)
    if (is_included & is_recognition).any():
        results = ReportResults(all_responses[is_included & is_recognition])
        summary = results.summary[[*SUMMARY_KEY_COLUMNS, *results.summary.columns.drop(SUMMARY_KEY_COLUMNS)]]
    if x:
        other_responses = all_responses[is_included & ~is_recognition]
        psychometric.add_psychometric_sections(estimation, results, other_responses, x, by_columns)
    if predictions:
        add_prediction_results(estimation, predictions, rename or {})
    word_results = results and _select_word_results(all_responses, results)
    sections = _build_rate_sections(results, word_results, by_columns, model) if results else []
    sections += estimation.sections
    sections.append(listeners.build_exclusion_section(all_responses, is_recognition, results, funnel_steps))
    subtitle = "There is nothing to report, because every response is excluded."
    if is_included.any():
        subtitle = f"{methods.describe_sample(all_responses)}."
        sections.append(methods.build_correction_section(review))
        sections.append(methods.build_methods_section(results, all_responses, sections, estimation.methods))
    if word_results:
        sections.append(methods.build_stimulus_section(word_results, catalogue))
    writer.add_summary(SUMMARY_FILE, summary)
    writer.add_summary(ESTIMATES_FILE, estimation.build_table())
    writer.add_review(review)
    title = title or ("Recognition rates" if is_recognition.all() else "Listening test results")
    writer.add_page(title, subtitle, [section for section in sections if section.blocks])
    return writer.write_files()


def _write_prediction_report(
    writer: ReportWriter, predictions: Sequence[pd.DataFrame], rename: Mapping[str, str], title: str | None
) -> Path:
    """Write the report of predictions that come without any responses."""
    estimation = EstimationResults()
    add_prediction_results(estimation, predictions, rename)
    writer.add_summary(SUMMARY_FILE, pd.DataFrame(columns=EMPTY_SUMMARY_COLUMNS))
    writer.add_summary(ESTIMATES_FILE, estimation.build_table())
    subtitle = "Predictions only: this report has no responses of people."
    writer.add_page(title or "Predicted recognition rates", subtitle, estimation.sections)
    return writer.write_files()


def _mixes_languages(responses: pd.DataFrame) -> bool:
    """Check whether a condition has several languages, so that its rates must also be given by language."""
    if "language" not in responses or responses["language"].nunique() < 2:
        return False
    is_scored = responses["language"] != ""
    return responses[is_scored].groupby(GROUP_COLUMNS, observed=True)["language"].nunique().max() > 1


def _build_rate_sections(
    results: ReportResults, word_results: ReportResults | None, by_columns: Sequence[str], include_model: bool
) -> list[ReportSection]:
    """Build the sections on the tasks that have a `RecognitionAnalysis`, in page order."""
    main_section = rates.build_main_rate_section(results)
    sections = [
        replace(main_section, blocks=[*main_section.blocks, *differences.describe_talker_limits(results)]),
        *(rates.build_column_rate_section(results, name) for name in by_columns),
        differences.build_ranking_section(results, by_columns),
        comparisons.build_test_section(results, by_columns),
        differences.build_talker_section(results, by_columns),
    ]
    if word_results:
        if include_model:
            sections.append(comparisons.build_model_section(word_results, by_columns))
        sections.append(rates.build_word_rate_section(word_results))
        sections.append(confusions.build_confusion_section(word_results))
        sections.append(rhymes.build_rhyme_section(word_results))
    for analysis, task_responses in results.split_by_analysis(results.responses):
        sections += analysis.build_sections(task_responses)
    if word_results:
        sections += [
            listeners.build_listener_section(word_results),
            listeners.build_reaction_time_section(word_results),
            comparisons.build_agreement_section(word_results),
            comparisons.build_loss_section(word_results),
        ]
    return sections


def _select_word_results(all_responses: pd.DataFrame, results: ReportResults) -> ReportResults | None:
    """Restrict `results` to the tasks that measure word and phoneme accuracy; None if there are none."""
    tasks = results.summary["task"].unique()
    word_tasks = [
        task
        for task in tasks
        if {WORD_ACCURACY, PHONEME_ACCURACY} <= set(get_recognition_analysis(task).measures)
    ]
    if len(word_tasks) == len(tasks):
        return results
    is_selected = (all_responses["exclusion"] == "") & all_responses["task"].isin(word_tasks)
    return ReportResults(all_responses[is_selected]) if word_tasks else None
