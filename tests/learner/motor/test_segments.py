"""The segments of a word and their durations."""

import pytest

from babblelab.learner.motor.segments import build_segments, compute_nominal_duration_s
from babblelab.stimuli.errors import InputError


@pytest.mark.parametrize(("arpabet", "message"), [("HH M", "no vowel")])
def test_build_segments_unsupported_pronunciation_raises(arpabet, message):
    with pytest.raises(InputError, match=message):
        build_segments(arpabet, tuple(arpabet.split()))


@pytest.mark.parametrize(
    ("arpabet", "index", "min_s"),
    [("L AO1 S", 2, 0.22), ("L IH1 V Z", 3, 0.18), ("HH AE1 N D", 0, 0.15), ("Y AO1 R", 0, 0.12)],
)
def test_compute_nominal_duration_s_continuant_at_word_edge_is_long(arpabet, index, min_s):
    assert compute_nominal_duration_s(build_segments("", tuple(arpabet.split())), index) >= min_s
