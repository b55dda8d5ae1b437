"""The registry of languages, their pronunciations, and users' word lists and sets in them."""

# ruff: noqa: RUF001

import json

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from babblelab.app.cli import main
from babblelab.stimuli.checking import check
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.word_lists import load_lexicons, read_typed_words
from babblelab.stimuli.models import fetch_model_file
from babblelab.stimuli.reference import REPOSITORY, reference

PRONUNCIATIONS = {
    "de": """
        sagte=zˈaːktə Fuchs=fʊks wachsen=vˈaksən riechst=ʁiːçst Fußball=fˈuːsbal daß=das gehört=ɡəhˈøːʁt
        Kabel=kˈaːbəl Wurst=vʊʁst Kirchen=kˈɪʁçən Wert=veːʁt Bluse=blˈuːzə Gnade=ɡnˈaːdə hart=haʁt Last=last
    """,
    "es": "vienes=bjˈenes cancion=kanθjˈon hielo=ʝˈelo",
    "fr": "y=i porc=pɔʁ chose=ʃoz notes=nɔt jeune=ʒœn jeûne=ʒøn contrôle=kɔ̃tʁˈol zone=zon absent=apsˈɑ̃",
    "zh": "银行=in˧˥xaŋ˧˥ 行走=ɕiŋ˧˥tsou˨˩˦ lv4=ly˥˩",
}


def write_text(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("tag", "names"),
    [
        ("de", ["DE", "de_AT", "deu", "German", " Deutsch "]),
        ("es-419", ["es-MX"]),
        ("fr", ["français", "fra"]),
        ("zh", ["cmn", "Mandarin", "zh-TW", "Chinese"]),
        ("nl", ["Dutch", "nl-BE"]),
    ],
)
def test_get_language_tags_and_names_give_one_language(tag, names):
    assert {get_language(name).tag for name in names} == {tag}


@pytest.mark.parametrize("tag", PRONUNCIATIONS)
def test_pronounce_words_that_need_corrections_gives_standard_phones(tag):
    expected = dict(entry.split("=") for entry in PRONUNCIATIONS[tag].split())
    lexicon = get_language(tag).create_lexicon()
    assert {word: "".join(lexicon.pronounce(word).phones) for word in expected} == expected


@pytest.mark.parametrize("tag", ["de", "fr"])
def test_exceptions_are_normalised_words_with_native_phones(tag):
    language = get_language(tag)
    for word in language.exceptions:
        assert language.parse_text(word).text == word
        for phones in language.predict_variants(word):
            assert set(language.inventory.list_segments(phones)) <= set(language.inventory.segments), word


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(["de", "es", "fr", "zh", "ar"]), st.text("aeäñçßlnr妈行ب'’ .,:-%€0123\n", max_size=12))
def test_pronounce_any_text_gives_parseable_phones_or_input_error(tag, text):
    language = get_language(tag)
    try:
        phones = language.create_lexicon().pronounce(text).phones
    except InputError:
        return
    assert phones
    assert language.inventory.parse_phones(" ".join(phones))


@pytest.mark.parametrize(
    "text",
    [
        "Haus\nBlorf b l ɔ ʁ f\nJa, gut.\n",
        "\ufeff# Liste\r\nHaus\r\n\r\nBlorf\t/blɔʁf/\r\nJa, gut.\r\n",
        'Haus,\nBlorf,blɔʁf\n"Ja, gut.",\n',
        "Word;IPA\nHaus;\nBlorf;b l ɔ r f\nJa, gut.;\n",
    ],
)
def test_read_typed_words_ipa_in_any_layout_gives_same_entries(tmp_path, text):
    assert read_typed_words(write_text(tmp_path / "words.csv", text), "de") == [
        ("Haus", None),
        ("Blorf", ("b", "l", "ɔ", "ʁ", "f")),
        ("Ja, gut.", None),
    ]


def test_read_typed_words_distinguishes_phones_from_words(tmp_path):
    path = tmp_path / "words.txt"
    assert read_typed_words(write_text(path, "il y a\nbala b a l a\n"), "fr") == [
        ("il y a", None),
        ("bala", ("b", "a", "l", "a")),
    ]
    assert read_typed_words(write_text(path, "长 chang2\nni3 hao3\n你好，北京。\n"), "zh") == [
        ("长", ("ʈʂʰ", "a", "ŋ", "˧˥")),
        ("ni3 hao3", None),
        ("你好，北京。", None),
    ]


def test_word_lists_in_wrong_language_or_notation_raise(tmp_path):
    with pytest.raises(InputError, match="row 2: 'Haus' is in German, but only English"):
        read_typed_words(write_text(tmp_path / "words.csv", "word,language\nHaus,de\n"))
    with pytest.raises(InputError, match=r"row 1: 'B' .* is not an IPA symbol"):
        load_lexicons(write_text(tmp_path / "lexicon.txt", "Blorf B L AO F\n"), [get_language("de")])


def test_learn_other_language_raises(tmp_path):
    result = CliRunner().invoke(main, ["learn", "Haus", "--language", "de", "--out", str(tmp_path / "set")])
    assert result.exit_code == 1
    assert "speaks only English, but the text is in German" in result.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tag", "espeak_voice", "words", "expected_phones"),
    [("de", "de", ["Fuchs", "Der Hund schläft."], "f ʊ k s"), ("zh", "cmn", ["妈", "你好。"], "m a ˥")],
)
def test_reference_other_language_gives_set_with_language_and_ipa(
    tmp_path, tag, espeak_voice, words, expected_phones
):
    """The voice is the English one with another language's rules, so its accent is not tested."""
    name = "en/en_US/john/medium/en_US-john-medium.onnx"
    config = json.loads(fetch_model_file(REPOSITORY, f"{name}.json").read_text("utf-8"))
    config |= {"language": {"code": tag}, "espeak": {"voice": espeak_voice}}
    (voice := tmp_path / "voice.onnx").write_bytes(fetch_model_file(REPOSITORY, name).read_bytes())
    write_text(tmp_path / "voice.onnx.json", json.dumps(config))
    word, sentence = reference(words, tmp_path / "set", voice=voice, language=tag)
    assert (word.text, word.language, word.phones) == (words[0], tag, tuple(expected_phones.split()))
    assert (sentence.text, sentence.phones) == (words[1], None)
    assert check(tmp_path / "set").findings == []


def test_reference_language_without_matching_voice_raises(tmp_path):
    with pytest.raises(InputError, match="Dutch has no default voice"):
        reference("huis", tmp_path, language="nl")
    with pytest.raises(InputError, match="speaks English, but the language is German"):
        reference("Haus", tmp_path, voice="en_US-john-medium", language="de")
