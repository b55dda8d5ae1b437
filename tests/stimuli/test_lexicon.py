import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.word_lists import load_lexicon, read_typed_words, read_words
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import PHONES, SYMBOLS, parse_phones
from babblelab.stimuli.text import normalise_text


@pytest.mark.parametrize(
    ("word", "phones", "source"),
    [
        ("bod", "B AA1 D", "dictionary"),
        ("hod", "HH AA1 D", "dictionary"),
        ("hawed", "HH AO1 D", "dictionary"),
        ("hayed", "HH EY1 D", "dictionary"),
        ("hoed", "HH OW1 D", "dictionary"),
        (" Good. ", "G UH1 D", "dictionary"),
        ("and", "AE1 N D", "dictionary"),
        ("Who\u2019d", "HH UW1 D", "dictionary"),
        ("aalborg", "AO1 L B AO0 R G", "dictionary"),  # its entry ends in a comment
        ("2 beds", "T UW1 B EH1 D Z", "dictionary"),
        ("dod", "D AA1 D", "guessed"),
        ("booke", "B UH1 K", "guessed"),
        ("bihd", "B IH1 D", "guessed"),
        ("bad gid", "B AE1 D G IH1 D", "guessed"),
    ],
)
def test_pronounce_returns_citation_form_and_source(word, phones, source):
    pronunciation = Lexicon().pronounce(word)
    assert (" ".join(pronunciation.phones), pronunciation.source) == (phones, source)


def test_list_variants_omits_reduced_forms():
    assert Lexicon().list_variants("good") == (("G", "UH1", "D"),)
    assert Lexicon().list_variants("read") == (("R", "EH1", "D"), ("R", "IY1", "D"))


def test_lexicon_additions_override_only_that_lexicon():
    lexicon = Lexicon({"Read": "r iy1 d", "gid": "JH IH D"})
    assert (lexicon.pronounce("read").source, lexicon.list_variants("read")) == ("user", (("R", "IY1", "D"),))
    assert "GID" in lexicon
    assert "gid" not in Lexicon()


@pytest.mark.parametrize("word", ["", "?!", "слово", "猫", "🙂", "bеd", "x" * 100])  # noqa: RUF001
def test_pronounce_unpredictable_spelling_raises(word):
    with pytest.raises(InputError, match="guessed"):
        Lexicon().pronounce(word)


@pytest.mark.slow
@given(st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=12))
def test_pronounce_any_latin_spelling_returns_arpabet(word):
    phones = Lexicon().pronounce(word).phones
    assert phones
    assert SYMBOLS.issuperset(phones)


def test_parse_phones_invalid_symbol_raises():
    assert (len(PHONES), parse_phones("/b aa1 d/")) == (39, ("B", "AA1", "D"))
    with pytest.raises(InputError, match="'B1'"):
        parse_phones("B1 AA D")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  \u201cWho\u2019d\u201d  eat 2 ice-creams?", "who'd eat two ice creams"),
        ("'Café'\u200b", "cafe"),
        ("21st, 1,000 & 3.5%", "twenty first one thousand and three point five percent"),
        ("in 1984 dial 007", "in nineteen eighty four dial zero zero seven"),
        ("...", ""),
    ],
)
def test_normalise_text_typed_forms_give_plain_words(text, expected):
    assert normalise_text(text) == expected


@given(st.text())
def test_normalise_text_is_idempotent(text):
    assert normalise_text(normalise_text(text)) == normalise_text(text)


def write_word_list(directory, text):
    (directory / "words.txt").write_text(text, encoding="utf-8")
    return directory / "words.txt"


@pytest.mark.parametrize(
    "text",
    [
        "bead\nbod B AA1 D\ntext\n",
        "\ufeff# Pilot, day 1\n\nBEAD\nbod\tb aa1 d\nbead\nText # a note\n",
        "sep=,\nword\nbead\nbod B AA1 D\ntext\n",
        "sep=;\nbead;\nbod;B AA1 D\ntext;\n",
        "Word list\nbead\nbod B AA1 D\ntext\n",
        "# Words\nbead;\nbod;B AA1 D\ntext;\n",
        "Pilot\nNo,Word,Phones\n1,bead,\n2,bod,B AA1 D\n3,text,\n",
    ],
)
def test_read_words_any_layout_gives_same_entries(tmp_path, text):
    assert read_words(write_word_list(tmp_path, text)) == [
        ("bead", None),
        ("bod", ("B", "AA1", "D")),
        ("text", None),
    ]


@pytest.mark.parametrize(
    "text", ["word, bid, bed", "word bid bed\n", "word, bid, bed.", "Word\nword\nbid\nbed"]
)
def test_read_words_single_line_or_header_gives_words(tmp_path, text):
    assert [word for word, _ in read_words(write_word_list(tmp_path, text))] == ["word", "bid", "bed"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My first list\nbead\n", "row 1: 'My first list' is neither"),
        ("bead\nsay ah\n", "row 2"),
        ("bod B AX D\n", "row 1"),
        ("word,phones\nbod,B AX D\n", "row 2: 'AX'"),
        ("word,phones\n", "no words"),
        ("bead\n???\n", "row 2"),
        ("My first list\nIt is cold.\nIs it?\n", "row 1"),
        ("1. It is cold.\n2. Is it?\n", "row 1"),
        ("a,It is cold.\nb,Is it?\n", "row 1"),
        ("It is cold.\ns2\tIs it?\n", "row 2"),
        ("It is cold.\nbod B AX D\n", "row 2"),
        ("bad, bed\nbid, bod\n", "row 1"),
        ("the cat sat down\n", "may be a sentence or a list"),
    ],
)
def test_read_words_invalid_entry_names_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_words(write_word_list(tmp_path, text))


@pytest.mark.parametrize(
    "sentences",
    [
        ["The cat sat down."],
        ["Yes, please."],
        ["shut the *red* door"],
        ["Send a card, text, or letter.", "Is it 1,000 miles; or more?", "bead", "Really?", "say ah"],
        ['"Stop," she said.', 'He said "no".'],
        ["when it rains, we stay in", "the cat sat down"],
    ],
)
@pytest.mark.parametrize("prefix", ["", "\ufeff# Pilot, day 1\n\n", "text\n"])
def test_read_typed_words_sentence_per_line_keeps_punctuation(tmp_path, sentences, prefix):
    path = write_word_list(tmp_path, prefix + "\n".join(sentences))
    assert read_typed_words(path) == [(sentence, None) for sentence in sentences]


@pytest.mark.parametrize(
    "text",
    [
        "Well, it is.\nbod B AA1 D # a note\n",
        '"Well, it is.",\nbod,B AA1 D\n',
        'My first list.\ntext,phones\n"Well, it is.",\nbod,B AA1 D\n',
    ],
)
def test_read_typed_words_sentence_and_phones_in_any_layout_gives_same_entries(tmp_path, text):
    expected_entries = [("Well, it is.", None), ("bod", ("B", "AA1", "D"))]
    assert read_typed_words(write_word_list(tmp_path, text)) == expected_entries


def test_load_lexicon_without_one_pronunciation_raises(tmp_path):
    assert load_lexicon(write_word_list(tmp_path, ";;; mine\nGID  G IH1 D\n")).list_variants("gid") == (
        ("G", "IH1", "D"),
    )
    for text, message in ("gid\n", "no phones"), ("gid G IH D\ngid JH IH D\n", "two pronunciations"):
        with pytest.raises(InputError, match=message):
            load_lexicon(write_word_list(tmp_path, text))
