"""Phone boundaries estimated from gestures."""

import numpy as np
import pytest

from babblelab.learner.gesture_file import read_gesture
from babblelab.learner.pictures.spans import phone_spans, vowel_span
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from tests.learner.example_sets import STORED_SET_DIRECTORY


@pytest.fixture
def record():
    return read_gesture(STORED_SET_DIRECTORY / "bud_1.gesture.json")


def relabel_gesture(record, phones, **labels_by_tier):
    """Return a copy of `record` with other phones, and other labels for the first targets of some tiers."""
    record = record.model_copy(update={"phones": phones}, deep=True)
    for tier_name, labels in labels_by_tier.items():
        for target, label in zip(record.tiers[tier_name].targets, labels, strict=False):
            target.label = label
    return record


def test_vowel_span_stored_token_matches_high_level_interval(record):
    span, audio = vowel_span(record), read_audio(STORED_SET_DIRECTORY / "bud_1.wav", 10_000)
    rms_levels = audio.samples[: len(audio.samples) // 100 * 100].reshape(-1, 100).std(1)
    expected_interval_s = np.flatnonzero(rms_levels > 0.3 * rms_levels.max())[[0, -1]] / 100 + [0, 0.01]
    assert span.label == "AH1"
    assert [span.start_s, span.end_s] == pytest.approx(expected_interval_s, abs=0.025)


def test_phone_spans_affricate_is_one_span(record):
    _, vowel, coda = phone_spans(record)
    spans = phone_spans(relabel_gesture(record, "B AH1 JH", tract=["B", "AH", "AH glide", "JH", "JH"]))
    assert [(span.label, span.end_s) for span in spans[1:]] == [("AH1", vowel.end_s), ("JH", coda.end_s)]


def test_vowel_span_after_voiceless_stop_excludes_aspiration(record):
    voiced_start_s = vowel_span(record).start_s
    aspirated_record = relabel_gesture(record, "P AH1 D", tract=["P"], folds=["P"])
    aspirated_record.tiers["folds"].targets[1].onset_s = voiced_start_s
    assert vowel_span(aspirated_record).start_s > voiced_start_s + 0.03


def test_phone_spans_phone_without_tract_target_raises(record):
    with pytest.raises(InputError, match="no tract target for IY"):
        phone_spans(relabel_gesture(record, "B IY1 D"))
