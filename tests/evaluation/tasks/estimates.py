"""Helpers that run the `EstimationAnalysis` of some tables without drawing figures."""

from babblelab.evaluation.blocks import TableBlock
from babblelab.evaluation.reporting.estimates import run_estimation_analyses
from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.scoring import ScoringOptions


def compute_estimates(*tables):
    """Return the rows of estimates.csv, indexed by measure and condition, and the blocks of the report."""
    responses, _ = load_report_responses(
        tables, RecordingCatalogue([]), [], ScoringOptions(), same_listeners=True
    )
    results = run_estimation_analyses(responses, [], "")
    blocks = [block for section in results.sections for block in section.blocks]
    return results.build_table().set_index(["measure", "condition"]), blocks


def get_table(blocks, name):
    return next(block.data for block in blocks if isinstance(block, TableBlock) and block.name == name)
