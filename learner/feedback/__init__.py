"""Auditory feedback: acoustic features, perception models and the losses that are built on them."""
