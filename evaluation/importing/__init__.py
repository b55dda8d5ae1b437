"""Readers for response tables, experiment platforms' exports, and tables with other column names."""

from babblelab.evaluation.importing.responses import ImportOptions, describe_source, read_responses

__all__ = ["ImportOptions", "describe_source", "read_responses"]
