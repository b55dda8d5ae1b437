"""Blank-clip detection and the construction of closed sets."""

from pathlib import Path

import numpy as np
import pytest

from babblelab.evaluation.listening.recogniser import CLIP_RATE_HZ, ClosedSet, build_closed_sets, is_blank
from babblelab.evaluation.listening.spellings import list_choice_spellings
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import Stimulus, StimulusSet


def build_stimulus_set(*rows):
    """Build a set from pairs of a text and its additional manifest cells."""
    stimuli = tuple(Stimulus(Path("a.wav"), "a.wav", text, extra=cells) for text, cells in rows)
    return StimulusSet(Path(), stimuli)


@pytest.mark.parametrize(("rms", "duration_s"), [(0, 1.0), (1e-3, 1.0), (0, 0.001)])
def test_is_blank_silence_or_faint_noise_returns_true(rms, duration_s):
    samples = np.random.default_rng(0).normal(0, rms, round(duration_s * CLIP_RATE_HZ))
    assert is_blank(Audio(samples.astype(np.float32), CLIP_RATE_HZ))


@pytest.mark.slow
def test_is_blank_faint_speech_returns_false(clips):
    assert not is_blank(Audio(clips["water"].samples / 40, CLIP_RATE_HZ))


def test_build_closed_sets_no_choices_uses_sorted_set_texts():
    stimuli = build_stimulus_set(("Bid", {}), ("bead", {}), ("bid.", {}))
    assert build_closed_sets(stimuli) == [ClosedSet(("bead", "bid"))] * 3


def test_build_closed_sets_several_sources_prefers_list_then_manifest():
    stimuli = build_stimulus_set(("bid", {"Choices": "Bid | bed"}), ("bead", {"Choices": ""}))
    assert build_closed_sets(stimuli) == [ClosedSet(("bed", "bid")), ClosedSet(("bead", "bid"))]
    assert build_closed_sets(stimuli, ["bud", "bid", "bead"]) == [ClosedSet(("bead", "bid", "bud"))] * 2


def test_build_closed_sets_choices_by_groups_rhymes_and_extracts_carrier():
    rows = [(f"say {word} again", {"list": word[1:]}) for word in ("say", "day", "pin", "sin")]
    closed_sets = build_closed_sets(build_stimulus_set(*rows), choices_by="List")
    assert closed_sets[0] == ClosedSet(("day", "say"), "say", "again")
    assert closed_sets[2] == ClosedSet(("pin", "sin"), "say", "again")
    assert closed_sets[0].strip_carrier("say say again") == "say"


def test_build_closed_sets_single_word_choices_take_carrier_from_text():
    stimuli = build_stimulus_set(("Now write pin.", {"choices": "sin|pin|in"}))
    assert build_closed_sets(stimuli) == [ClosedSet(("in", "pin", "sin"), "now write")]


def test_build_closed_sets_several_differing_words_keeps_whole_sentences():
    stimuli = build_stimulus_set(("the cat sat", {}), ("the dog ran", {}))
    assert build_closed_sets(stimuli)[0] == ClosedSet(("the cat sat", "the dog ran"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("bid", {}, "two alternatives"),
        ("bid", {"choices": ["bead", "bed"]}, "not among its choices"),
        ("write town down", {"choices": ["town", "down"]}, "more than one of its choices"),
        ("bid", {"choices_by": "list"}, "has no 'list'"),
        ("bid", {"choices": ["bid", *("a" * length for length in range(1, 2001))]}, "the limit is 2,000"),
    ],
)
def test_build_closed_sets_invalid_choices_raises(text, options, message):
    with pytest.raises(InputError, match=f"a.wav.*{message}"):
        build_closed_sets(build_stimulus_set((text, {})), **options)


def test_build_closed_sets_several_languages_keeps_letters_and_separates_sets():
    rows = [("Grüße", {"language": "de"}), ("Füße", {"language": "de"}), ("año", {}), ("ano", {})]
    german, _, spanish, _ = build_closed_sets(build_stimulus_set(*rows), default_language="es")
    assert german == ClosedSet(("füße", "grüße"), language="de")
    assert spanish == ClosedSet(("ano", "año"), language="es")


def test_build_closed_sets_mandarin_carrier_has_no_spaces():
    stimuli = build_stimulus_set(("请说马字。", {"choices": "妈|马", "language": "zh"}))
    (closed_set,) = build_closed_sets(stimuli)
    assert closed_set == ClosedSet(("妈", "马"), "请说", "字", "zh")
    assert closed_set.add_carrier("妈") == "请说妈字"


@pytest.mark.filterwarnings("ignore:codecs.open:DeprecationWarning")  # in pypinyin
@pytest.mark.parametrize(
    ("language", "choices", "included", "excluded"),
    [
        ("de", ("viel", "hiel"), "fiel", "viell"),
        ("es", ("vaya", "baya"), "valla", "baya"),
        ("fr", ("don", "nom"), "dont", "donne"),
        ("zh", ("ma3", "ma1"), "马", "妈"),
        ("zh", ("银行", "银河"), "銀行", "銀河"),
    ],
)
def test_list_choice_spellings_other_language_adds_only_homophones(language, choices, included, excluded):
    spellings = list_choice_spellings(ClosedSet(choices, language=language), choices[0])
    assert included in spellings
    assert excluded not in spellings
