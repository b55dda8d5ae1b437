"""The spoken readings of numbers, times and amounts in languages other than English, from CLDR's rules."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import product
from typing import Any, Literal

from babblelab.stimuli.text import MAX_NUMBER_DIGITS

type NumberForm = Literal["CARDINAL", "ORDINAL", "YEAR"]

UNSPOKEN_RULE_SETS = re.compile("financial|days|verbose")
CURRENCY_SYMBOLS = "€$£¥"
YEARS = range(1100, 2100)


@dataclass(frozen=True)
class NumberFormat:
    """How a language writes and reads numbers. In each text, "|" separates alternatives, the default first.

    Attributes:
        locales: The CLDR locales whose spell-out rules give the readings. With none, digits stay digits.
        group_separators: The characters that may separate groups of three digits.
        decimal_separators: The standard decimal separators. Where it cannot separate groups, either of "."
            and "," is one.
        decimal_words: The readings of the decimal separator.
        ordinal_suffix: A pattern for what follows the digits of an ordinal.
        time_formats: The readings of "14:30", with the fields `hour` and `minute`.
        percent_formats: The readings of "5%", with the field `number`.
        symbols: The readings of symbols, such as "€".
        units: The readings of abbreviations that follow a number, such as "km".
        variants: Patterns in a reading, each with a replacement that gives a further reading.
        is_year_default: Whether a number from 1100 to 2099 is read as a year by default.
    """

    locales: tuple[str, ...] = ()
    group_separators: str = ","
    decimal_separators: str = "."
    decimal_words: str = ""
    ordinal_suffix: str = "(?!)"
    time_formats: str = "{hour} {minute}"
    percent_formats: str = "{number}"
    symbols: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    variants: tuple[tuple[str, str], ...] = ()
    is_year_default: bool = False


class NumberReader:
    """Finds and reads the numeric expressions of a lower-case text. `pattern` matches one of them."""

    def __init__(self, number_format: NumberFormat) -> None:
        self._format = number_format
        self._grouped_integer = rf"[1-9]\d{{0,2}}(?:[{number_format.group_separators}]\d{{3}})+(?!\d)"
        currency = f"[{CURRENCY_SYMBOLS}]"
        self.pattern = (
            r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?!\d)"
            rf"|(?P<ordinal>\d{{1,4}})(?P<suffix>{number_format.ordinal_suffix})"
            rf"|(?P<minus>(?<![^\s(])(?<!\d )[-\u2212])?(?:(?P<prefix>{currency}) ?)?"
            rf"(?P<integer>{self._grouped_integer}|\d+)(?:(?P<separator>[.,])(?P<decimals>\d++)(?![.,]\d))?"
            rf"(?: ?(?P<unit>%|{currency}(?! ?\d)))?"
        )

    def list_readings(self, match: re.Match[str]) -> list[str]:
        """Return the readings of a match of `pattern`, the default one first."""
        if match["hour"]:
            minutes = self._spell_integer(match["minute"]) if int(match["minute"]) else [""]
            fields = product(
                self._format.time_formats.split("|"), self._spell_integer(match["hour"]), minutes
            )
            return [form.format(hour=hour, minute=minute) for form, hour, minute in fields]
        if match["ordinal"]:
            ordinals = self._spell_integer(match["ordinal"], "ORDINAL")
            if match["suffix"] != ".":
                return ordinals
            # The full stop may end a sentence instead.
            cardinals = self._read_integer(match["ordinal"])
            is_ordinal = match.string[match.end() :].strip() and len(match["ordinal"]) <= 2
            return ordinals + cardinals if is_ordinal else cardinals + ordinals
        readings = self._read_number(match["integer"], match["separator"], match["decimals"])
        if match["unit"] == "%":
            forms = self._format.percent_formats.split("|")
            readings = [form.format(number=reading) for form in forms for reading in readings]
        elif currency := match["prefix"] or match["unit"]:
            readings = self._read_money(readings, match["integer"], match["decimals"] or "", currency)
        return _join_readings(self.read_symbol("-"), readings) if match["minus"] else readings

    def read_symbol(self, symbol: str) -> list[str]:
        """Return the readings of a symbol, or one empty reading if the language has none."""
        return self._format.symbols.get(symbol, "").split("|")

    def _read_number(self, integer: str, separator: str | None, decimals: str | None) -> list[str]:
        if decimals is None:
            readings = self._read_integer(integer)
            parts = re.split(f"([{self._format.decimal_separators}])", integer)
            return readings + self._read_number(*parts) if len(parts) == 3 else readings
        if not self._format.locales:
            return [f"{self._spell_integer(integer)[0]} {decimals}"]
        decimal_readings = self._read_digits(decimals)
        if len(decimals) <= 3 and decimals[0] != "0":
            decimal_readings += self._spell_integer(decimals)[:1]
        return _join_readings(
            self._spell_integer(integer), self._format.decimal_words.split("|"), decimal_readings
        )

    def _read_money(self, amounts: list[str], integer: str, decimals: str, currency: str) -> list[str]:
        names = self.read_symbol(currency)
        readings = _join_readings(amounts, names)
        if len(decimals) != 2:
            return readings
        cents = self._spell_integer(decimals)[:1] if int(decimals) else [""]
        majors = _join_readings(self._spell_integer(integer), names)
        conjunctions, cent_names = (dict.fromkeys(["", *self.read_symbol(symbol)]) for symbol in "&¢")
        return _join_readings(majors, conjunctions, cents, cent_names) + readings

    def _read_integer(self, integer: str) -> list[str]:
        """Read `integer` as a quantity, a year and a digit string."""
        if not integer.isdecimal():
            return self._spell_integer(integer)
        digit_readings = self._read_digits(integer)
        if len(integer) > MAX_NUMBER_DIGITS:
            return digit_readings
        readings = self._spell_integer(integer)
        if int(integer[0]) == 0:
            return digit_readings + (readings if len(integer) == 2 else [])
        if int(integer) in YEARS:
            years = self._spell_integer(integer, "YEAR")
            readings = years + readings if self._format.is_year_default else readings + years
        return readings + digit_readings

    def _read_digits(self, digits: str) -> list[str]:
        return self._add_variants([" ".join(self._spell_integer(digit)[0] for digit in digits)])

    def _spell_integer(self, integer: str, form: NumberForm = "CARDINAL") -> list[str]:
        digits = re.sub(r"\D", "", integer)
        if len(digits) > MAX_NUMBER_DIGITS:
            return self._read_digits(digits)
        readings = [
            text for locale in self._format.locales for text in _apply_rules(locale, int(digits), form)
        ]
        return self._add_variants(readings) or [str(int(digits))]

    def _add_variants(self, readings: list[str]) -> list[str]:
        for pattern, replacement in self._format.variants:
            readings = list(
                dict.fromkeys([*readings, *(re.sub(pattern, replacement, text) for text in readings)])
            )
        return list(dict.fromkeys(readings))


def _join_readings(*parts: Iterable[str]) -> list[str]:
    return [" ".join(readings) for readings in product(*parts)]


@lru_cache(maxsize=10_000)
def _apply_rules(locale: str, value: int, form: NumberForm) -> tuple[str, ...]:
    """Spell `value` in each gender and case, starting with the form that is used in counting."""
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    try:
        result = _load_engine(locale).format_number(value, FormatPurpose[form])
    except RbnfError, ValueError:  # many locales have no rules for ordinals or years
        return ()
    texts = (text for name, text in result.text_by_ruleset.items() if not UNSPOKEN_RULE_SETS.search(name))
    return tuple(text.lower() for text in (result.text, *texts))


@cache
def _load_engine(locale: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(locale)
