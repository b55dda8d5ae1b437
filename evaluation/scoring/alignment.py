"""Maximal alignment of phones, after Table 3 of Xu et al. (2024), vectorised over many pairs.

Each phone of the target is a slot. A slot is correct if its phone is present and no insertion is attributed
to it. An insertion is attributed to the next slot or, at the end of the response, to the last one (this last
rule is not Xu's).

The alignment maximises, in order of priority: the number of matching phones; the number of substitutions
within a class (vowel for vowel, consonant for consonant); and the number of correct slots.

A long pair is first split between phones of a longest common subsequence, which bit-parallel alignment finds
quickly. That keeps the number of matching phones maximal; the other criteria then apply within each segment.

A pronunciation is a `bytes` of phone codes. An English code is 1 + the phone's index in `PHONES`, a `Dialect`
allocates those of other languages, and 0 means no phone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel, Levenshtein

from babblelab.stimuli.phones import PHONES, VOWELS

type IntArray = NDArray[np.int64]
type CodeArray = NDArray[np.uint8]

PHONE_CODES = {phone: code for code, phone in enumerate(PHONES, 1)}
IPA_CONSONANT_CODES, IPA_VOWEL_CODES = range(len(PHONES) + 1, 160), range(160, 256)
IS_VOWEL = np.isin(np.arange(256), [*map(PHONE_CODES.__getitem__, VOWELS), *IPA_VOWEL_CODES])  # by phone code
# Limits on the dynamic programming table of one batch: in total, and for one slot.
MAX_BATCH_CELLS, MAX_SLOT_CELLS = 8_000_000, 150_000
MAX_UNSPLIT_PHONES = 200  # of a target
SEGMENT_PHONES = 24  # a long target is split once in each window of this many phones that has a match


@dataclass(frozen=True)
class PhoneAlignment:
    """The alignments of many target-response pairs. Per-slot arrays concatenate the slots of all pairs."""

    pair_indices: IntArray  # per slot: the index of its pair
    slot_indices: IntArray  # per slot: its index in the concatenation of all targets
    target_codes: CodeArray  # per slot: the target's phone
    response_codes: CodeArray  # per slot: the response's phone, or 0 for a deletion
    is_correct: NDArray[np.bool_]  # per slot: whether it is correct
    pair_scores: (
        IntArray  # per pair: the maximised objective, comparable between unsplit pairs with one target
    )


def align_phones(
    targets: Sequence[bytes],
    responses: Sequence[bytes],
    target_indices: IntArray,
    response_indices: IntArray,
    *,
    maximal: bool = True,
) -> PhoneAlignment:
    """Align `targets[target_indices[k]]` with `responses[response_indices[k]]` for every pair k.

    Targets must not be empty. With `maximal=False`, a match no longer outweighs any number of substitutions:
    "dean" for "bed" is then three substitutions rather than a displaced D, which suits a confusion matrix.
    """
    target_lengths = np.fromiter(map(len, targets), np.int64, len(targets))
    slot_counts = target_lengths[target_indices]
    long_pairs = np.flatnonzero(slot_counts > MAX_UNSPLIT_PHONES).tolist()
    if not long_pairs:
        return _align_whole_pairs(targets, responses, target_indices, response_indices, maximal)
    segments = [
        _split_pair(targets[target_indices[pair]], responses[response_indices[pair]], maximal)
        for pair in long_pairs
    ]
    segment_counts = np.ones(len(target_indices), np.int64)
    segment_counts[long_pairs] = list(map(len, segments))
    segment_pairs = np.repeat(np.arange(len(target_indices)), segment_counts)
    segment_targets, segment_responses = target_indices[segment_pairs], response_indices[segment_pairs]
    is_split = (slot_counts > MAX_UNSPLIT_PHONES)[segment_pairs]
    segment_targets[is_split] = len(targets) + np.arange(is_split.sum())
    segment_responses[is_split] = len(responses) + np.arange(is_split.sum())
    alignment = _align_whole_pairs(
        [*targets, *(target for pair in segments for target, _ in pair)],
        [*responses, *(response for pair in segments for _, response in pair)],
        segment_targets,
        segment_responses,
        maximal,
    )
    target_starts = np.cumsum(target_lengths) - target_lengths
    pair_indices, slot_indices = expand_ranges(target_starts[target_indices], slot_counts)
    pair_scores = np.add.reduceat(alignment.pair_scores, np.cumsum(segment_counts) - segment_counts)
    return replace(alignment, pair_indices=pair_indices, slot_indices=slot_indices, pair_scores=pair_scores)


def _split_pair(target: bytes, response: bytes, maximal: bool) -> list[tuple[bytes, bytes]]:
    """Split a pair into segments, each time after a matching phone within the longest nearby run of them."""
    runs_by_window: dict[int, tuple[int, int, int]] = {}
    for block in (Indel if maximal else Levenshtein).opcodes(target, response):
        length = block.src_end - block.src_start
        for offset in range((min(length, SEGMENT_PHONES) + 1) // 2, length + 1, SEGMENT_PHONES):
            window = (block.src_start + offset) // SEGMENT_PHONES
            if block.tag == "equal" and block.src_start + offset < len(target):
                run = (length, block.src_start + offset, block.dest_start + offset)
                runs_by_window[window] = max(run, runs_by_window.get(window, run))
    cuts = [(0, 0), *(run[1:] for run in runs_by_window.values()), (len(target), len(response))]
    return [(target[start[0] : end[0]], response[start[1] : end[1]]) for start, end in pairwise(cuts)]


def _align_whole_pairs(
    targets: Sequence[bytes],
    responses: Sequence[bytes],
    target_indices: IntArray,
    response_indices: IntArray,
    maximal: bool,
) -> PhoneAlignment:
    target_codes, target_starts, target_lengths = _concatenate_codes(targets)
    response_codes, response_starts, response_lengths = _concatenate_codes(responses)
    slot_counts = target_lengths[target_indices]
    pair_indices, slot_indices = expand_ranges(target_starts[target_indices], slot_counts)
    pair_starts = np.cumsum(slot_counts) - slot_counts
    aligned_codes, is_correct = np.zeros(len(slot_indices), np.uint8), np.zeros(len(slot_indices), bool)
    pair_scores = np.zeros(len(target_indices), np.int64)
    for batch, slot_count, max_length in _split_batches(slot_counts, response_lengths[response_indices]):
        slot_offsets, phone_offsets = np.arange(slot_count)[:, None], np.arange(max_length)[:, None]
        batch_targets, batch_responses = target_indices[batch], response_indices[batch]
        output_indices = pair_starts[batch] + slot_offsets
        aligned_codes[output_indices], is_correct[output_indices], pair_scores[batch] = _align_batch(
            target_codes[target_starts[batch_targets] + slot_offsets],
            response_codes.take(response_starts[batch_responses] + phone_offsets, mode="clip"),
            response_lengths[batch_responses],
            maximal,
        )
    return PhoneAlignment(
        pair_indices, slot_indices, target_codes[slot_indices], aligned_codes, is_correct, pair_scores
    )


def expand_ranges(starts: IntArray, lengths: IntArray) -> tuple[IntArray, IntArray]:
    """Concatenate `range(start, start + length)` for each start and length.

    Returns:
        For each element, the index of its range, and its value.
    """
    range_indices = np.repeat(np.arange(len(lengths)), lengths)
    offsets = starts - (np.cumsum(lengths) - lengths)
    return range_indices, np.arange(len(range_indices)) + offsets[range_indices]


def _concatenate_codes(pronunciations: Sequence[bytes]) -> tuple[CodeArray, IntArray, IntArray]:
    """Return the concatenated codes with a trailing 0, and each pronunciation's start and length."""
    lengths = np.fromiter(map(len, pronunciations), np.int64, len(pronunciations))
    return np.frombuffer(b"".join(pronunciations) + b"\0", np.uint8), np.cumsum(lengths) - lengths, lengths


def _split_batches(slot_counts: IntArray, response_lengths: IntArray) -> Iterator[tuple[IntArray, int, int]]:
    """Group the pairs whose targets have equal lengths and whose responses have similar lengths.

    Yields:
        The pair indices of a batch, its slot count, and its maximum response length (at least 1).
    """
    shape_keys = slot_counts * 64 + np.frexp(response_lengths)[1]
    order = np.lexsort((response_lengths, slot_counts))
    for group in np.split(order, np.flatnonzero(np.diff(shape_keys[order])) + 1) if len(order) else ():
        slot_count, max_length = int(slot_counts[group[0]]), max(int(response_lengths[group[-1]]), 1)
        batch_size = max(min(MAX_BATCH_CELLS // slot_count, MAX_SLOT_CELLS) // max_length, 1)
        for start in range(0, len(group), batch_size):
            batch = group[start : start + batch_size]
            yield batch, slot_count, max(int(response_lengths[batch[-1]]), 1)


def _align_batch(
    target_codes: CodeArray, response_codes: CodeArray, response_lengths: IntArray, maximal: bool
) -> tuple[CodeArray, NDArray[np.bool_], IntArray]:
    """Align a batch by dynamic programming.

    `exact_scores[j]` is the best score when the slots so far have consumed exactly j response phones.
    `prefix_scores[j]` also allows trailing insertions, which are attributed to the next slot.

    Args:
        target_codes: Shape (slots, pairs).
        response_codes: Shape (phones, pairs), with arbitrary padding beyond `response_lengths`.
        response_lengths: Shape (pairs,).
        maximal: As in `align_phones`.

    Returns:
        The response's code in each slot and whether the slot is correct, both with shape (slots, pairs), and
        each pair's score.
    """
    (slot_count, pair_count), max_length = target_codes.shape, len(response_codes)
    dtype = np.int16 if slot_count < 12 else np.int32 if slot_count < 200 else np.int64
    # The rewards are powers of slot_count + 1, so that each criterion outranks all later ones.
    correct_reward, class_reward = dtype(slot_count + 1), dtype((slot_count + 1) ** 2)
    match_reward = class_reward * correct_reward if maximal else class_reward + class_reward // 2
    is_final_phone = np.arange(1, max_length + 1)[:, None] == response_lengths
    consonant_slot_rewards, vowel_slot_rewards = (
        (IS_VOWEL[response_codes] == is_vowel) * class_reward + 1 for is_vowel in (False, True)
    )
    vowel_slot_offsets = vowel_slot_rewards - consonant_slot_rewards
    exact_scores, prefix_scores = np.zeros((2, max_length + 1, pair_count), dtype)
    exact_scores[1:] = -match_reward
    ends_correct, ends_filled, ends_inserted = np.zeros((3, slot_count, max_length + 1, pair_count), bool)
    for slot in range(slot_count):
        fill_scores = vowel_slot_offsets * IS_VOWEL[target_codes[slot]].astype(dtype)
        fill_scores += consonant_slot_rewards
        fill_scores += prefix_scores[:-1]
        # Matches are sparse, so only their cells are updated.
        matches = np.flatnonzero(response_codes == target_codes[slot])
        scores_with_insertion = prefix_scores.take(matches) + match_reward
        scores_if_correct = exact_scores.take(matches) + (match_reward + correct_reward)
        if slot == slot_count - 1:
            scores_if_correct *= is_final_phone.take(matches)
        fill_scores.put(matches, np.maximum(scores_with_insertion, scores_if_correct))
        ends_correct[slot, 1:].put(matches, scores_if_correct > scores_with_insertion)
        np.greater_equal(fill_scores, prefix_scores[1:], out=ends_filled[slot, 1:])
        np.maximum(fill_scores, prefix_scores[1:], out=exact_scores[1:])
        _accumulate_maximum(exact_scores, prefix_scores)
        np.equal(prefix_scores[1:], prefix_scores[:-1], out=ends_inserted[slot, 1:])

    # Trace back from the end of each response.
    pairs, positions = np.arange(pair_count), response_lengths.copy()
    aligned_codes = np.zeros((slot_count, pair_count), np.uint8)
    is_correct = np.zeros((slot_count, pair_count), bool)
    open_pairs = pairs  # the pairs that may have insertions after the current slot
    for slot in reversed(range(slot_count)):
        while len(open_pairs := open_pairs[ends_inserted[slot, positions[open_pairs], open_pairs]]):
            positions[open_pairs] -= 1
        is_filled = ends_filled[slot, positions, pairs]
        is_correct[slot] = is_filled & ends_correct[slot, positions, pairs]
        positions -= is_filled
        aligned_codes[slot] = response_codes[np.minimum(positions, max_length - 1), pairs] * is_filled
        open_pairs = np.flatnonzero(~is_correct[slot])
    return aligned_codes, is_correct, prefix_scores[response_lengths, pairs].astype(np.int64)


def _accumulate_maximum(rows: np.ndarray, output: np.ndarray) -> None:
    """Write the running maximum of `rows` along axis 0 into `output`."""
    if rows.shape[1] < 200:
        np.maximum.accumulate(rows, axis=0, out=output)
        return
    # `accumulate` works element by element, which is slower than this loop on long rows.
    output[0] = rows[0]
    for index in range(1, len(rows)):
        np.maximum(output[index - 1], rows[index], out=output[index])
