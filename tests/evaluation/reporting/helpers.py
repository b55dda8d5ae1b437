"""Helpers that compute a report's results without drawing it, and read the tables of a written report."""

import pandas as pd

from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.reporting.results import ReportResults
from babblelab.evaluation.scoring import ScoringOptions


def compute_results(*tables, **scoring_options):
    responses, _ = load_report_responses(
        tables, RecordingCatalogue([]), [], ScoringOptions(**scoring_options), same_listeners=True
    )
    return ReportResults(responses)


def read_report_table(report_directory, name):
    return pd.read_csv(report_directory / "tables" / f"{name}.csv", encoding="utf-8-sig")
