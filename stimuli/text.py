"""Text normalisation, which gives typed responses, ASR output and targets one spelling."""

import re
import unicodedata

APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u201b\u02bc\u00b4\u2032`", "'"))
INVISIBLE_OR_ACCENT = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]|(?<=[a-z])[\u0300-\u036f]+")
NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+)|(st|nd|rd|th)\b)?", re.ASCII)
WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
PLAIN_TEXT = re.compile(r"[a-zA-Z ',.?!-]*")  # most sentences, which have no digits or accents
MAX_NUMBER_DIGITS = 12


def normalise_text(text: str) -> str:
    """Return the words of `text` in lower case, separated by single spaces; "" if there are none.

    Punctuation is removed, except an apostrophe inside a word. Latin letters lose their accents, and
    digits become words: "  Who\u2019d eat 2 ice-creams?" gives "who'd eat two ice creams".
    """
    if text.isascii() and text.isalpha():
        return text.lower()
    if PLAIN_TEXT.fullmatch(text):
        return " ".join(WORD.findall(text.lower()))
    text = unicodedata.normalize("NFKD", text.translate(APOSTROPHES)).casefold()
    text = unicodedata.normalize("NFC", INVISIBLE_OR_ACCENT.sub("", text))
    text = NUMBER.sub(_spell_number, text).replace("&", " and ")
    return " ".join(WORD.findall(re.sub(r"(?<=[a-z] )%", "percent ", text)))


def _spell_number(match: re.Match[str]) -> str:
    from num2words import num2words

    def spell_digits(digits: str) -> str:
        return " ".join(num2words(int(digit)) for digit in digits)

    integer_part, decimals, ordinal = match.groups()
    digits = integer_part.replace(",", "")
    if len(digits) > MAX_NUMBER_DIGITS or (len(digits) > 1 and digits[0] == "0"):
        words = spell_digits(digits)
    elif ordinal:
        words = num2words(int(digits), to="ordinal")
    else:
        is_year = len(integer_part) == 4 and 1100 <= int(digits) < 2100 and not decimals
        words = num2words(int(digits), to="year" if is_year else "cardinal")
    return f" {words} point {spell_digits(decimals)} " if decimals else f" {words} "
