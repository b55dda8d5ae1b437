"""Tone scores. Syllables are aligned, and then their tones are compared."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from babblelab.stimuli.languages.pinyin import NO_TONE, split_at_tones
from babblelab.stimuli.phones import Phones


def align_syllables(target: Sequence[Phones], response: Sequence[Phones]) -> dict[int, int]:
    """Map each target syllable's index to that of its response syllable, unless it is deleted.

    Equal syllables are aligned first. Between those, syllables with equal segments are preferred.
    """
    indices: dict[int, int] = {}
    target_start = response_start = 0
    for block in Levenshtein.opcodes(target, response).as_matching_blocks():
        target_gap, response_gap = (
            [syllable[:-1] for syllable in syllables]
            for syllables in (target[target_start : block.a], response[response_start : block.b])
        )
        for edit in Levenshtein.opcodes(target_gap, response_gap):
            for offset in range(min(edit.src_end - edit.src_start, edit.dest_end - edit.dest_start)):
                indices[target_start + edit.src_start + offset] = response_start + edit.dest_start + offset
        indices |= {block.a + offset: block.b + offset for offset in range(block.size)}
        target_start, response_start = block.a + block.size, block.b + block.size
    return indices


def pair_tones(target_phones: Phones, response_phones: Phones) -> list[tuple[str, str]]:
    """Return each scored tone of the target with the response's tone, which is "" for a deleted syllable.

    A tone is not scored if the target does not give it, or if the response is pinyin without tones.
    """
    target, response = split_at_tones(target_phones), split_at_tones(response_phones)
    if response and all(syllable[-1] == NO_TONE for syllable in response):
        return []
    indices = align_syllables(target, response)
    pairs = [
        (syllable[-1], response[indices[index]][-1] if index in indices else "")
        for index, syllable in enumerate(target)
    ]
    return [pair for pair in pairs if NO_TONE not in pair]


def compute_tone_accuracy(target_phones: Phones, response_phones: Phones) -> float:
    """Return the proportion of the scored tones that are correct, or NaN if none is scored."""
    pairs = pair_tones(target_phones, response_phones)
    return sum(expected == tone for expected, tone in pairs) / len(pairs) if pairs else float("nan")
