"""Scoring of digit strings, as in the digits-in-noise test, where each digit counts only in its position."""

import re
from functools import cache, lru_cache

from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language

DIGIT_OR_WORD = re.compile(r"\d|[^\W\d_]+")


@cache
def _index_digit_names(language: str) -> dict[str, str]:
    """Return the digit that each name of a digit stands for."""
    parse_text = get_language(language).parse_text
    readings = {
        digit: [*parse_text(digit).list_tokens()[0], *parse_text(f"0{digit}").list_tokens()[0]]
        for digit in "0123456789"
    }
    return {reading.split()[-1]: digit for digit, texts in readings.items() for reading in texts}


def _list_symbols(text: str, language: str) -> list[str]:
    symbols = DIGIT_OR_WORD.findall(text.lower())
    if all(symbol.isascii() and symbol.isdecimal() for symbol in symbols):
        return symbols
    if language != DEFAULT_LANGUAGE:
        symbols = get_language(language).parse_text("; ".join(re.findall(r"\d|\D+", text))).text.split()
    names = _index_digit_names(language)
    return [names.get(symbol, symbol) for symbol in symbols]


@lru_cache(maxsize=4096)
def parse_digits(text: str, language: str = DEFAULT_LANGUAGE) -> str:
    """Return "308" for "308", "3-0-8" or "three oh eight", and "" if `text` has any other word."""
    digits = "".join(_list_symbols(text, language))
    return digits if digits.isascii() and digits.isdecimal() else ""


def count_correct_digits(target: str, response: str, language: str = DEFAULT_LANGUAGE) -> tuple[int, int]:
    """Return the number of correct digits, and the number in `target`. Each extra digit cancels one."""
    digits, symbols = parse_digits(target, language), _list_symbols(response, language)
    match_count = sum(digit == symbol for digit, symbol in zip(digits, symbols, strict=False))
    return max(match_count - max(len(symbols) - len(digits), 0), 0), len(digits)
