"""The vectorised alignment, compared with an exhaustive search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.evaluation.scoring import alignment as alignment_module
from babblelab.evaluation.scoring.alignment import IS_VOWEL, PHONE_CODES, align_phones


def enumerate_alignments(target, response, after_insertion=False):
    """Yield each alignment's match count, within-class substitution count and per-slot correctness."""
    if not target:
        yield 0, 0, ()
        return
    for match_count, substitution_count, slots in enumerate_alignments(target[1:], response):
        yield match_count, substitution_count, (False, *slots)
    if response:
        yield from enumerate_alignments(target, response[1:], after_insertion=True)
        is_match = target[0] == response[0]
        is_correct = is_match and not after_insertion and (len(target) > 1 or len(response) == 1)
        is_substitution = not is_match and IS_VOWEL[target[0]] == IS_VOWEL[response[0]]
        for match_count, substitution_count, slots in enumerate_alignments(target[1:], response[1:]):
            yield match_count + is_match, substitution_count + is_substitution, (is_correct, *slots)


def build_pronunciation_strategy(min_length):
    codes = st.sampled_from([PHONE_CODES[phone] for phone in ("B", "D", "L", "AA", "IY")])
    return st.lists(codes, min_size=min_length, max_size=5).map(bytes)


PAIR_STRATEGY = st.tuples(build_pronunciation_strategy(1), build_pronunciation_strategy(0))


@pytest.mark.slow
@given(st.lists(PAIR_STRATEGY, min_size=1, max_size=8), st.sampled_from([1, 250]))
def test_align_phones_any_batch_matches_exhaustive_search(pairs, repeat_count):
    targets, responses = zip(*pairs, strict=True)
    indices = np.tile(np.arange(len(pairs)), repeat_count)
    alignment = align_phones(targets, responses, indices, indices)
    for pair_index, (target, response) in enumerate(pairs):
        candidates = [
            ((match_count, substitution_count, sum(slots)), slots)
            for match_count, substitution_count, slots in enumerate_alignments(target, response)
        ]
        best_objective = max(candidates)[0]
        assert (
            best_objective,
            tuple(alignment.is_correct[alignment.pair_indices == pair_index]),
        ) in candidates


@pytest.mark.parametrize("length", [11, 12, 199, 200, 900])
def test_align_phones_long_target_does_not_overflow(length):
    target = bytes(np.random.default_rng(0).integers(1, 40, length).tolist())
    alignment = align_phones([target], [target, target[1:]], np.array([0, 0]), np.array([0, 1]))
    assert np.bincount(alignment.pair_indices, alignment.is_correct).tolist() == [length, length - 1]


@pytest.mark.parametrize("error_rate", [0.05, 0.4, 1.0])
def test_align_phones_split_pairs_agree_with_whole_pairs(monkeypatch, error_rate):
    rng = np.random.default_rng(0)
    targets = [bytes(rng.integers(1, 40, length).tolist()) for length in (500, 8, 333)]
    responses = [
        b"".join(
            bytes(rng.integers(1, 40, rng.integers(3)).tolist() if rng.random() < error_rate else [code])
            for code in target
        )
        for target in targets
    ] + [b""]
    arguments = (targets, responses, np.array([0, 1, 2, 0]), np.arange(4))

    def count_slots():
        result = align_phones(*arguments)
        masks = (result.target_codes == result.response_codes, result.is_correct)
        return [np.bincount(result.pair_indices, mask) for mask in masks]

    match_counts, correct_counts = count_slots()
    monkeypatch.setattr(alignment_module, "MAX_UNSPLIT_PHONES", 1000)
    expected_match_counts, expected_correct_counts = count_slots()
    assert match_counts.tolist() == expected_match_counts.tolist()
    assert correct_counts == pytest.approx(expected_correct_counts, abs=10)
