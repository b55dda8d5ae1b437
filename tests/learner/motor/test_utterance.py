"""From text to words, allophones and prosody."""

import numpy as np
import pytest

from babblelab.learner.motor.prosody import Prosody, plan_phrases
from babblelab.learner.motor.prosody_rules import MAX_PHRASE_SYLLABLES
from babblelab.learner.motor.segments import ASPIRATION_S, build_phrase_segments
from babblelab.learner.motor.utterance import FUNCTION_WORDS, parse_utterance
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon, load_dictionary


def parse_text(text):
    return parse_utterance(text, Lexicon())


def plan_text(text):
    return plan_phrases(parse_text(text), "rules")


def list_tones(text):
    return [target.semitones for target in plan_text(text)[-1].prosody.pitch_targets]


def test_parse_utterance_function_words_are_weak_unless_final_or_focused():
    words = parse_text("Go to the end of *the* road you came from.").words
    assert {index: " ".join(words[index].phones) for index in (1, 2, 4, 5, 7, 9)} == {
        1: "T AH0",
        2: "DH IY0",
        4: "AH0 V",
        5: "DH AH1",
        7: "Y UW0",
        9: "F R AH1 M",
    }


def test_parse_utterance_user_pronunciation_is_not_weakened():
    assert parse_utterance("the end", Lexicon({"the": "D IY1"})).words[0].phones == ("D", "IY1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Well, Mr. Brown left. Why?", "well:comma mister brown left:statement why:question"),
        ('"Stop!" she said - twice', "stop:statement she said:comma twice:statement"),
        ("He has 21 ice-creams... really??", "he has twenty one ice creams:comma really:rise"),
        ("*Two red* doors, not *one*.", "two* red* doors:comma not one*:statement"),
    ],
)
def test_parse_utterance_punctuation_sets_boundaries_and_focus(text, expected):
    labels = [f"{word.text}{'*' * word.is_focused}:{word.boundary}" for word in parse_text(text).words]
    assert " ".join(label.removesuffix(":") for label in labels) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("it costs $5", r"contains '\$'"),
        ("the *red door", "unpaired asterisk"),
        ("?!", "no letters"),
        ("go " * 101, "101 words, but the limit is 100"),
        ("information " * 50, "450 phones, but the limit is 400"),
        ("well hmm", "'hmm' .* has no vowel"),
    ],
)
def test_parse_utterance_invalid_text_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_text(text)


@pytest.mark.parametrize(
    ("text", "expected_flap_count", "expected_aspirated_phones"),
    [
        ("water", 1, []),
        ("attack", 0, ["AE"]),
        ("button", 0, []),
        ("great ape", 0, []),
        ("grey tape", 0, ["EY"]),
        ("stay", 0, []),
        ("this top", 0, ["AA"]),
    ],
)
def test_build_phrase_segments_allophones_follow_stress_and_word_boundaries(
    text, expected_flap_count, expected_aspirated_phones
):
    segments = build_phrase_segments(parse_text(text).words)
    assert sum(segment.is_flap for segment in segments) == expected_flap_count
    aspirated_phones = [segment.phone for segment in segments if segment.aspiration_s == ASPIRATION_S]
    assert aspirated_phones == expected_aspirated_phones


def test_plan_phrases_final_vowel_is_lengthened():
    durations_s = plan_text("bad men are bad")[0].prosody.durations_s
    assert durations_s[-2] > 1.5 * durations_s[1]


def test_plan_phrases_only_yes_no_questions_rise():
    assert list_tones("Is the shop open?")[-1] > 5
    assert list_tones("Where is the shop??")[-1] > 5
    assert list_tones("The shop is open.")[-1] < -3
    assert list_tones("Where is the shop?")[-1] < -3


def test_plan_phrases_focus_has_the_peak_and_deaccents_what_follows():
    targets = plan_text("The *red* door is open.")[0].prosody.pitch_targets
    peak = max(targets, key=lambda target: target.semitones)
    assert peak.phone_index == 3
    assert all(target.semitones < 0 for target in targets[targets.index(peak) + 1 :])


def test_plan_phrases_random_texts_give_bounded_phrases_with_every_phone():
    rng = np.random.default_rng(0)
    vocabulary = [word for word, phones in load_dictionary().items() if word.isalpha() and "1" in phones[:30]]
    vocabulary = np.array([*rng.choice(vocabulary, 200), *sorted(FUNCTION_WORDS)])
    for word_count in rng.integers(1, 45, 100):
        forms = rng.choice(["{}", "{},", "{}.", "{}?", "*{}*"], word_count, p=[0.88, 0.03, 0.03, 0.03, 0.03])
        utterance = parse_text(" ".join(form.format(rng.choice(vocabulary)) for form in forms))
        phrases = plan_phrases(utterance, "rules")
        assert tuple(phone for phrase in phrases for phone in phrase.phones) == utterance.phones
        for phrase in phrases:
            assert sum(len(word.vowel_indices) for word in phrase.words) <= MAX_PHRASE_SYLLABLES
            times = [target[:2] for target in phrase.prosody.pitch_targets]
            assert times == sorted(times)


def test_plan_phrases_invalid_model_names_the_field():
    class TruncatedProsody:
        def plan_prosody(self, utterance):
            return Prosody([0.1], [0.0], [], [1.0] * len(utterance.phones))

    with pytest.raises(InputError, match="durations_s must be 3 values"):
        plan_phrases(parse_text("bad"), TruncatedProsody())
    with pytest.raises(InputError, match="prosody is 'neural'"):
        plan_phrases(parse_text("bad"), "neural")
