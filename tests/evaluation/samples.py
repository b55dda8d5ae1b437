"""Builders of small response tables for the tests."""

import numpy as np
import pandas as pd

WORDS = ["bad", "bead", "bed", "bid", "bod", "booed", "bud", "dad", "dead", "deed", "did", "god", "good"]


def build_response_table(*pairs, **columns):
    """Build a table with a row for each "target>response" string in `pairs`, and further `columns`."""
    return pd.DataFrame([pair.split(">") for pair in pairs], columns=["target", "response"]).assign(**columns)


def simulate_word_study(accuracy=0.7, listener_count=8, seed=0, listener_prefix="L", **columns):
    """Simulate one response per listener to each of `WORDS`. An error is another of the words."""
    rng = np.random.default_rng(seed)
    target_indices = np.tile(np.arange(len(WORDS)), listener_count)
    is_correct = rng.random(len(target_indices)) < accuracy
    error_indices = (target_indices + rng.integers(1, len(WORDS), len(target_indices))) % len(WORDS)
    return pd.DataFrame(
        {
            "listener": [f"{listener_prefix}{index}" for index in range(listener_count) for _ in WORDS],
            "listener_kind": "simulated",
            "stimulus": [f"{WORDS[index]}.wav" for index in target_indices],
            "target": np.array(WORDS)[target_indices],
            "response": np.array(WORDS)[np.where(is_correct, target_indices, error_indices)],
        }
    ).assign(**columns)
