"""Campaigns: words x conditions x seeds from one file, learned in parallel, recognised and reported."""
