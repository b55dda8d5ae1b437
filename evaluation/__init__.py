"""Evaluation of stimuli: speech recognisers, importers, the scorer, statistics and reports."""
