"""The spoken readings of written English: numerals, money, times, units, symbols and abbreviations.

`normalise_text` has one result per text, which stored data depends on. The scorer uses this module instead.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import batched, product

from babblelab.stimuli.languages.english.variants import remove_loan_accents
from babblelab.stimuli.languages.protocol import Token, WrittenText
from babblelab.stimuli.text import APOSTROPHES, MAX_NUMBER_DIGITS, PLAIN_TEXT, WORD

MAX_GROUPED_DIGITS = 24  # a longer digit string has only its digit-by-digit reading
DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
ZERO_NAMES = ("zero", "oh", "o", "nought")
# The names of each currency's major unit and minor unit, as singular and plural.
CURRENCIES = {
    "$": (("dollar", "dollars"), ("cent", "cents")),
    "£": (("pound", "pounds"), ("penny", "pence")),
    "€": (("euro", "euros"), ("cent", "cents")),
    "¥": (("yen", "yen"), ("sen", "sen")),
    "₹": (("rupee", "rupees"), ("paisa", "paise")),
}
SCALES = {"k": "thousand", "m": "million", "bn": "billion"}
ABBREVIATIONS = {
    "mr": "mister", "mrs": "missus|missis|misses", "ms": "miz", "dr": "doctor|drive", "prof": "professor",
    "st": "street|saint", "jr": "junior", "sr": "senior", "capt": "captain", "sgt": "sergeant",
    "lt": "lieutenant", "mt": "mount", "rd": "road", "ave": "avenue", "blvd": "boulevard",
    "dept": "department", "ltd": "limited", "vs": "versus", "etc": "et cetera|etcetera", "ok": "okay",
    "approx": "approximately", "feb": "february", "aug": "august", "sept": "september", "oct": "october",
    "nov": "november", "dec": "december", "ft": "feet|foot|fort", "km": "kilometers|kilometer",
    "cm": "centimeters|centimeter", "kg": "kilograms|kilogram|kilos|kilo", "mg": "milligrams|milligram",
    "ml": "milliliters|milliliter", "lb": "pounds|pound", "lbs": "pounds", "oz": "ounces|ounce",
    "mph": "miles per hour|miles an hour", "kph": "kilometers per hour|kilometers an hour",
    "hr": "hour|hours", "hrs": "hours", "mins": "minutes", "secs": "seconds", "yd": "yards|yard",
    "yds": "yards", "yr": "year|years", "yrs": "years", "hz": "hertz", "khz": "kilohertz",
    "db": "decibels|decibel", "usd": "dollars|dollar", "gbp": "pounds|pound",
    "eur": "euros|euro", "tsp": "teaspoons|teaspoon", "tbsp": "tablespoons|tablespoon",
}  # fmt: skip
# These are words or letters in their own right, so they are expanded only after a number.
UNITS = {
    "m": "meters|meter|miles|mile|million|minutes", "mm": "millimeters|millimeter", "mi": "miles|mile",
    "g": "grams|gram", "l": "liters|liter", "s": "seconds|second", "sec": "seconds|second",
    "ms": "milliseconds|millisecond", "min": "minutes|minute", "h": "hours|hour", "in": "inches|inch",
    "p": "pence", "c": "cents|cent", "k": "thousand", "bn": "billion", "v": "volts|volt", "w": "watts|watt",
    "kw": "kilowatts|kilowatt", "mb": "megabytes|megabyte", "gb": "gigabytes|gigabyte", "am": "a m",
    "pm": "p m", "x": "times|by",
}  # fmt: skip
# These are expanded only with their full stop, before another word.
TITLES = {"no": "number", "gen": "general", "col": "colonel", "rev": "reverend", "gov": "governor"}
SYMBOLS = {
    "&": "and", "%": "percent|per cent", "+": "plus|and", "=": "equals", "@": "at", "#": "number",
    "¢": "cents|cent", "°": "degrees|degree", "km/h": "kilometers per hour|kilometers an hour",
    "°c": "degrees celsius|degrees centigrade|degrees c|degree celsius|degrees",
    "°f": "degrees fahrenheit|degrees f|degree fahrenheit|degrees",
}  # fmt: skip
MONTH = (
    r"(?:january|february|march|april|may|june|july|august|september|october|november|december"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
)
INTEGER = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)"
# A number with two full stops, such as 3.7.1, is a list of integers.
NUMBER = rf"(?:(?<![0-9]\.){INTEGER}\.[0-9]++(?!\.[0-9])|{INTEGER}|(?<![\w.])\.[0-9]+)"
CURRENCY = f"[{''.join(CURRENCIES)}]"
LETTER = r"[^\W_0-9]"
TOKEN_PATTERN = re.compile(
    rf"""(?P<money>{CURRENCY}\ ?{NUMBER}(?:\ (?:thousand|million|billion|trillion)\b|(?:k|m|bn)\b)?
        |{NUMBER}(?:{CURRENCY}|\ {CURRENCY}(?!\ ?[0-9])))
    |(?P<time>(?:[01]?[0-9]|2[0-4]):[0-5][0-9](?![0-9]))
    |(?P<ordinal>{INTEGER}(?:st|nd|rd|th)\b)
    |(?P<plural>[0-9]{{1,3}}0'?s\b)
    |(?P<fraction>(?<![0-9]/)(?:[0-9]{{1,3}}\ +)?[1-9]/(?:10|[2-9])(?![0-9/]))
    |(?P<number>{NUMBER})
    |(?P<minus>(?<![^\s(])(?<![0-9]\ )[-\u2212](?=[0-9]))
    |(?P<range>(?<=[0-9])[-\u2013](?=[0-9]))
    |(?P<symbol>km/h\b|°(?:\ ?[cf]\b)?|\#(?=[0-9])|(?<=[\w ])[+=@](?=\ ?\w)|(?<=\w)\ ?[%¢]|&)
    |(?P<word>{LETTER}+(?:'{LETTER}+)*)""",
    re.VERBOSE,
)
ADJACENT_MONTH = (re.compile(rf"\b{MONTH}\.? $"), re.compile(rf" (?:of )?{MONTH}\b"))
INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
VULGAR_FRACTION = re.compile("[\u00bc-\u00be\u2150-\u215e]")
SPACED_THOUSANDS = re.compile(r"(?<=[0-9]) (?=000\b)")
NUMBER_WORD = re.compile(
    rf"{'|'.join(DIGIT_NAMES)}|ten|eleven|twelve|.+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand"
)
CONTEXTUAL_WORDS = frozenset({*ABBREVIATIONS, *UNITS, *TITLES}) - {"in", "am", "no"}


def get_default_reading(raw_text: str) -> str:
    """Return the default reading of `raw_text`: "Mr. Lee's café, $5" gives "mr lee's cafe five dollars"."""
    return parse_text(raw_text).text


def parse_text(raw_text: str) -> WrittenText:
    """Split `raw_text` into tokens, ignoring case and punctuation. Only English loanwords lose accents."""
    if PLAIN_TEXT.fullmatch(raw_text):
        words = WORD.findall(raw_text.lower())
        if CONTEXTUAL_WORDS.isdisjoint(words):
            return WrittenText(" ".join(words))
    text = VULGAR_FRACTION.sub(r" \g<0>", INVISIBLE.sub("", raw_text.translate(APOSTROPHES)))
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    text = SPACED_THOUSANDS.sub(",", text.replace("\u2044", "/"))
    tokens: list[Token] = []
    follows_number = False
    for match in TOKEN_PATTERN.finditer(text):
        tokens.append(tuple(dict.fromkeys(_list_readings(match, follows_number))))
        follows_number = match.lastgroup in ("number", "time", "fraction") or bool(
            NUMBER_WORD.fullmatch(match[0])
        )
    default_reading = " ".join(token[0] for token in tokens if token[0])
    if all(len(token) == 1 for token in tokens):
        return WrittenText(default_reading)
    return WrittenText(default_reading, tuple(tokens), frozenset(CURRENCIES).intersection(text))


def remove_unitless_readings(token: Token) -> Token:
    """Remove the readings of an amount of money that name no unit, such as "five twenty" for "$5.20"."""
    unit_names = {name for units in CURRENCIES.values() for names in units for name in names}
    return tuple(reading for reading in token if not unit_names.isdisjoint(reading.split())) or token


def _list_readings(match: re.Match[str], follows_number: bool) -> Iterable[str]:
    form, text = match[0].strip(), match.string
    match match.lastgroup:
        case "money":
            return _read_money(form)
        case "time":
            return _read_time(*form.split(":"))
        case "ordinal":
            ordinals = _read_integer(form[:-2], "ordinal")
            is_date = _is_next_to_month(match)
            return [*ordinals, *(_read_day(ordinals[0]) if is_date else ())]
        case "plural":
            digits = form.rstrip("'s")
            plurals = [re.sub("y$", "ie", reading) + "s" for reading in _read_number(digits)]
            plurals += [reading.removeprefix("one ") for reading in plurals if digits in ("100", "1000")]
            return [*plurals, *_join_readings(_read_integer(digits), ["seconds", "s"])]
        case "fraction":
            return _read_fraction(form)
        case "number":
            is_day = form.isdecimal() and len(form) <= 2 and _is_next_to_month(match)
            return [*_read_number(form), *(_read_day(_spell_integer(int(form), "ordinal")) if is_day else ())]
        case "minus":
            return ["minus", "negative"]
        case "range":
            return ["", "to"]
        case "symbol":
            return SYMBOLS[form.replace(" ", "")].split("|")
    expansions = [ABBREVIATIONS.get(form), UNITS.get(form) if follows_number else None]
    if form in TITLES and re.match(r"\. ?[0-9]" if form == "no" else r"\. ?\w", text[match.end() :][:3]):
        expansions.append(TITLES[form])
    return [
        remove_loan_accents(form),
        *(reading for cell in expansions if cell for reading in cell.split("|")),
    ]


def _is_next_to_month(match: re.Match[str]) -> bool:
    month_before, month_after = ADJACENT_MONTH
    text, start = match.string, match.start()
    return bool(month_before.search(text, max(start - 12, 0), start) or month_after.match(text, match.end()))


def _read_day(ordinal: str) -> list[str]:
    return _join_readings(["", "the"], [ordinal], ["", "of"])


def _join_readings(*parts: Iterable[str]) -> list[str]:
    """Return every concatenation of one reading from each of `parts`."""
    return [" ".join(filter(None, readings)) for readings in product(*parts)]


@lru_cache(maxsize=10_000)
def _spell_integer(value: int, form: str = "cardinal") -> str:
    from num2words import num2words

    return " ".join(WORD.findall(num2words(value, to=form)))


def _read_digits(digits: str) -> list[str]:
    """Read `digits` one by one, with each name of zero, and with "double" and "triple" for repeats."""
    reading = " ".join(DIGIT_NAMES[int(digit)] for digit in digits)
    if len(digits) > MAX_GROUPED_DIGITS:
        return [reading]
    doubled = re.sub(r"\b(\w+) \1\b", r"double \1", reading)
    tripled = re.sub(r"\bdouble (\w+) \1\b", r"triple \1", doubled)
    return [form.replace("zero", name) for form in (reading, doubled, tripled) for name in ZERO_NAMES]


def _read_integer(integer: str, form: str = "cardinal") -> list[str]:
    """Read `integer` as a quantity: with or without "and", with "a" for a leading "one", and in hundreds."""
    digits = integer.replace(",", "")
    if len(digits) > MAX_NUMBER_DIGITS:
        return _read_digits(digits)
    value = int(digits)
    readings = [_spell_integer(value, form)]
    if 1100 <= value < 10_000 and value // 100 % 10 and form == "cardinal":
        remainder = f" and {_spell_integer(value % 100)}" if value % 100 else ""
        readings.append(f"{_spell_integer(value // 100)} hundred{remainder}")
    readings += [reading.replace(" and ", " ") for reading in readings]
    if re.match(r"one (hundred|thousand|\w+illion)", readings[0]):
        endings = [reading[4:] for reading in readings if reading.startswith("one ")]
        readings += _join_readings(["a", ""], endings)
    return list(dict.fromkeys(readings))


def _read_digit_pair(pair: str) -> list[str]:
    return _read_digits(pair)[:3] if pair[0] == "0" else [_spell_integer(int(pair))]


def _read_number(number: str) -> list[str]:
    """Read a number without context: as a quantity, a year or a digit string."""
    integer, _, decimals = number.partition(".")
    if decimals:
        readings = _read_decimal(integer, decimals)
        if len(decimals) == 2 and 0 < len(integer) <= 2 and int(integer) <= 24 and int(decimals) < 60:
            readings += _read_time(integer, decimals)
        elif len(decimals) == 2 and integer:  # a price
            readings += _join_readings(_read_integer(integer), _read_digit_pair(decimals))
        return readings
    if "," in integer:
        return _read_integer(integer)
    if len(integer) > MAX_NUMBER_DIGITS or integer[0] == "0":
        is_padded = len(integer) == 2
        return _read_digits(integer) + (_read_integer(integer) if is_padded else [])
    readings = _read_integer(integer)
    if len(integer) == 4 and 1100 <= int(integer) < 2100:
        readings.insert(0, _spell_integer(int(integer), "year"))
    if len(integer) in (3, 4, 6):  # "three seventy one", "twenty oh five"
        pairs = ["".join(pair)[::-1] for pair in batched(integer[::-1], 2, strict=False)][::-1]
        readings += _join_readings(*map(_read_digit_pair, pairs))
    return readings + _read_digits(integer)


def _read_decimal(integer: str, decimals: str) -> list[str]:
    is_below_one = not integer.strip("0")
    integer_readings = [*ZERO_NAMES, ""] if is_below_one else _read_integer(integer)
    decimal_readings = list(dict.fromkeys(_read_digits(decimals)[:2]))
    if len(decimals) == 2 and decimals[0] != "0":
        decimal_readings.append(_spell_integer(int(decimals)))
    readings = _join_readings(integer_readings if integer else ["", *ZERO_NAMES], ["point"], decimal_readings)
    if decimals == "5" and not is_below_one:
        readings += _join_readings(integer_readings, ["and a half"])
    return readings


def _read_fraction(form: str) -> list[str]:
    *integer, numerator, denominator = map(int, re.findall("[0-9]+", form))
    names = {2: ["half"], 4: ["quarter", "fourth"]}.get(denominator, [_spell_integer(denominator, "ordinal")])
    if numerator == 1:
        readings = _join_readings(["one", "an" if denominator == 8 else "a", ""], names)
    else:
        readings = _join_readings(
            [DIGIT_NAMES[numerator]], [name.replace("lf", "lve") + "s" for name in names]
        )
    readings += _join_readings(
        [DIGIT_NAMES[numerator]], ["", "over", "out of"], [_spell_integer(denominator)]
    )
    return _join_readings([_spell_integer(integer[0])], ["and", ""], readings) if integer else readings


def _read_time(hour_digits: str, minute_digits: str) -> list[str]:
    hour, minute = int(hour_digits), int(minute_digits)
    clock_hour, next_hour = (_spell_integer((hour + offset - 1) % 12 + 1) for offset in (0, 1))
    hours = list(dict.fromkeys([_spell_integer(hour), clock_hour]))
    if hour_digits[0] == "0":
        hours += _read_digit_pair(hour_digits)
    if minute == 0:
        readings = [f"{clock_hour} o'clock", *hours]
        if hour > 12 or hour_digits[0] == "0":
            readings += _join_readings([name for name in hours if name != clock_hour], ["hundred"])
        return readings + {0: ["midnight"], 12: ["noon", "midday", "twelve noon"], 24: ["midnight"]}.get(
            hour, []
        )
    minutes = _read_digit_pair(minute_digits)
    readings = _join_readings(hours, minutes[1:] + minutes[:1])
    offset = min(minute, 60 - minute)
    offsets = _join_readings([_spell_integer(offset)], ["", "minute" if offset == 1 else "minutes"])
    offsets += {15: ["quarter", "a quarter"], 30: ["half"]}.get(offset, [])
    if minute <= 30:
        return readings + _join_readings(offsets, ["past", "after"], [clock_hour])
    return readings + _join_readings(offsets, ["to"], [next_hour])


def _read_money(form: str) -> list[str]:
    symbol = next(symbol for symbol in CURRENCIES if symbol in form)
    major_names, minor_names = CURRENCIES[symbol]
    amount, scale, *_ = (*re.split(r" ?([a-z]+)", form.replace(symbol, "").strip()), "")
    integer, _, decimals = amount.partition(".")
    if scale or len(decimals) > 2:
        amounts = _read_decimal(integer, decimals) if decimals else _read_integer(integer)
        amounts += ["a"] if amount == "1" else []
        return _join_readings(amounts, [SCALES.get(scale, scale)], major_names[::-1])
    amounts, cents = _read_integer(integer or "0"), int(decimals.ljust(2, "0"))
    # The singular also follows a larger number, as in "a five dollar bill".
    is_one = amounts == ["one"]
    majors = _join_readings(
        ["one", "a"] if is_one else amounts, major_names[:1] if is_one else major_names[::-1]
    )
    if not cents:
        return majors
    minor_units = [minor_names[cents != 1], *(["p"] if symbol == "£" else [])]
    minors = _join_readings([_spell_integer(cents)], minor_units)
    if amounts == ["zero"]:
        return minors
    return [
        *_join_readings(majors, ["and", ""], minors),
        *_join_readings(majors, [_spell_integer(cents)]),
        *_join_readings(amounts, _read_digit_pair(f"{cents:02}")),
        *_join_readings(_read_decimal(integer, decimals)[:1], major_names[1:]),
    ]
