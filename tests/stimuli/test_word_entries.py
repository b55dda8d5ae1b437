"""Collecting the words to synthesise, rejecting unintended abbreviations, and logging phones."""

import logging
import random
import re
from pathlib import Path

import pytest

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.word_lists import read_words
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.word_entries import (
    MAX_LOGGED_WORDS,
    check_abbreviations,
    collect_words,
    log_pronunciations,
    pronounce_entry,
)

WORD_LIST_DIRECTORY = Path(__file__).parents[2] / "benchmarks" / "words"


def resolve_phones(words, lexicon=None, words_file=None):
    entries, lexicon = collect_words(words, words_file), lexicon or Lexicon()
    check_abbreviations(entries, lexicon)
    return [" ".join(pronounce_entry(entry, lexicon)[1].phones) for entry in entries]


@pytest.mark.parametrize(
    "word", ["ba", "Ba", "aba", "ama", "ip", "tv", "tvs", "fbi's", "gdp", "jfk", "bmw", "th", "bdg", "say ba"]
)
def test_check_abbreviations_spelled_out_in_lower_case_raises_with_remedies(word):
    with pytest.raises(InputError, match=r"letter by letter.*--words-file.*in capitals"):
        resolve_phones([word])


def test_check_abbreviations_real_words_and_syllables_are_accepted():
    words = "a i b x ok OK be bee us am as is are you gee see eye oh owe ease baa mr i'm it's b.a.".split()  # noqa: SIM905
    syllables = [consonant + vowel for consonant in "bdgptkmnfvszlrwh" for vowel in "aeiou"]
    syllables.remove("ba")
    assert len(resolve_phones([*words, *syllables])) == len(words) + len(syllables)
    assert resolve_phones(["baa", "da", "ok"]) == ["B AA1", "D AA1", "OW1 K EY1"]


@pytest.mark.parametrize("path", sorted(WORD_LIST_DIRECTORY.glob("*.txt")), ids=lambda path: path.name)
def test_check_abbreviations_benchmark_list_is_accepted(path):
    assert len(resolve_phones([], words_file=path)) == len(read_words(path))


def test_is_spelled_out_random_consonant_strings_are_detected():
    rng = random.Random(0)
    words = ["".join(rng.sample("bdfgjkpqtvxz", 4)) for _ in range(50)]
    assert [word for word in words if not Lexicon().is_spelled_out(word)] == []


def test_check_abbreviations_capitals_or_phones_are_accepted():
    assert resolve_phones(["BA", "TVs", "da"]) == ["B IY2 EY1", "T IY1 V IY1 Z", "D AA1"]
    assert resolve_phones("BA") == ["B IY2 EY1"]
    assert resolve_phones([("ba", "B AA1")]) == resolve_phones("ba", Lexicon({"ba": "B AA1"})) == ["B AA1"]


def test_check_abbreviations_list_all_in_capitals_rejects_only_possible_syllables():
    assert resolve_phones(["TV", "BAD"]) == ["T IY1 V IY1", "B AE1 D"]
    with pytest.raises(InputError, match=r"'BA'.*only the abbreviations in capitals"):
        resolve_phones(["BA", "DA", "GA"])


@pytest.mark.parametrize("template", ["da\n{}\n", "word,phones\nda,\n{},\n", "da, {}"])
def test_check_abbreviations_word_list_keeps_typed_case(template, tmp_path):
    path = tmp_path / "words.txt"
    path.write_text(template.format("BA"))
    assert resolve_phones([], words_file=path) == ["D AA1", "B IY2 EY1"]
    path.write_text(template.format("ba"))
    with pytest.raises(InputError, match="'ba' would be pronounced letter by letter"):
        resolve_phones([], words_file=path)


def test_check_abbreviations_several_words_names_each():
    with pytest.raises(InputError, match=r"'ba'.*applies to aba, ama\."):
        resolve_phones(["ba", "da", "aba", "ama"])


def test_pronounce_syllable_after_letter_names_prefers_syllable():
    assert Lexicon().list_variants("ba") == (("B", "AA1"), ("B", "IY2", "EY1"))
    assert Lexicon().pronounce("tv").phones == ("T", "IY1", "V", "IY1")


@pytest.mark.parametrize("phones", ["Z AA1 G", "z aa g", "/Z AX G/", ("Z", "AA1", "G"), "AA1", "AA", None])
def test_collect_words_single_pair_is_one_entry(phones):
    assert collect_words(("zog", phones)) == [("zog", phones)]


@pytest.mark.parametrize(
    "words", [("bad", "ah"), ("OH", "AH"), ("a", "b"), ("bad", "say ah"), ("bad", ("ah", "AA1"))]
)
def test_collect_words_two_words_stay_separate(words):
    assert collect_words(words) == list(words)


@pytest.mark.parametrize("words", [["zog", "Z AA1 G"], ("zog", "Z", "AA1", "G")])
def test_collect_words_phones_as_word_raises(words):
    with pytest.raises(InputError, match="is ARPAbet, not a word"):
        collect_words(words)


def test_log_pronunciations_long_list_is_summarised(caplog):
    words = ["bad", "bad", *(f"bad {number}" for number in range(40)), "dod"]
    with caplog.at_level(logging.INFO, "babblelab"):
        log_pronunciations(pronounce_entry(word, Lexicon()) for word in words)
    assert len(caplog.messages) == MAX_LOGGED_WORDS + 2
    assert caplog.messages[0] == "bad: B AE1 D (dictionary)"
    assert re.search(
        r"'dod' is not in the lexicon.*42 words: dictionary 41, guessed 1", caplog.text, re.DOTALL
    )
