"""Preparing recordings for an experiment: cutting, trimming, resampling, equalising and degrading."""
