"""The report: one self-contained page, with its tables as CSV and LaTeX and its figures as SVG or PDF."""

from babblelab.evaluation.reporting.run import report

__all__ = ["report"]
