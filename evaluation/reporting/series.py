"""Grouping conditions into series: the conditions that differ only in x, and thus lie on one curve."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import pandas as pd

from babblelab.evaluation.columns import DEFAULT_CONDITION

NUMBER = re.compile(
    r"(?P<sign>[+\u2212-]|minus|plus|neg|pos|(?:(?<![a-z])|(?<=snr))[mnp])?(?P<digits>\d+)", re.I
)
DECIMALS = re.compile(r"[.,p]\d+")
SEPARATORS = " _-/=,:@()"
SEPARATOR = re.compile(r"[\s_/]+|(?<=[^\W\d])-(?=[^\W\d])")

type Template = tuple[str, str]  # the text of a name before and after its value of x


def assign_series(conditions: pd.Series, x: pd.Series, x_name: str) -> dict[str, str]:
    """Map each condition to its series.

    A condition with several values of `x` is its own series. Any other loses the part of its name that gives
    its value: `natural_snr-5` and `natural_snr+0` become `natural`, and so do `natural_hard` and
    `natural_easy`. A name that is nothing but its value becomes `DEFAULT_CONDITION`.
    """
    ranges = x.groupby(conditions, observed=True).agg(["min", "max"])
    values = {str(name): low for name, low, high in ranges.itertuples() if low == high}
    series = {str(name): str(name) for name in ranges.index}
    own_series = series.keys() - values.keys()
    candidates = {name: _list_templates(name, value) for name, value in values.items()}
    counts = Counter(template for templates in candidates.values() for template in templates)
    labels = _remove_level_words({name: value for name, value in values.items() if not candidates[name]})
    for name, templates in candidates.items():
        # In `babble4_snr+4`, the number that varies between conditions is x.
        if templates and counts[template := max(reversed(templates), key=counts.__getitem__)] > 1:
            labels[name] = _format_template(template, x_name)
    return series | {
        name: f"{label} (by {x_name})" if label in own_series else label for name, label in labels.items()
    }


def _list_templates(name: str, value: float) -> list[Template]:
    """Split `name` at each number whose magnitude is that of `value`. A hyphen need not be a sign."""
    templates = []
    for match in NUMBER.finditer(name):
        decimals = DECIMALS.match(name, match.end())
        number = float(f"{match['digits']}.{decimals[0][1:] if decimals else ''}")
        if abs(number - abs(value)) <= 1e-5 * number:
            prefix, suffix = name[: match.start()], name[(decimals or match).end() :]
            templates.append((prefix.rstrip(SEPARATORS), suffix))
    return templates


def _format_template(template: Template, x_name: str) -> str:
    """Join the parts of `template`, without the name and the unit of x that adjoin the number."""
    words = "|".join(["snr", "db", *re.findall(r"[^\W_]+", x_name)])
    prefix = re.sub(rf"(?<![a-z])({words})$", "", template[0], flags=re.IGNORECASE)
    suffix = re.sub(rf"^([ _]?({words}))+(?![a-z])", "", template[1], flags=re.IGNORECASE)
    return "_".join(filter(None, (part.strip(SEPARATORS) for part in (prefix, suffix)))) or DEFAULT_CONDITION


def _remove_level_words(values: Mapping[str, float]) -> dict[str, str]:
    """Label the names in which exactly one word corresponds one-to-one to the value, without that word."""
    words_by_length: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for name in values:
        words = SEPARATOR.split(name)
        words_by_length[len(words)][name] = words
    labels = {}
    for length, words_by_name in words_by_length.items():
        level_count = len({values[name] for name in words_by_name})
        indices = [
            index
            for index in range(length)
            if len({words[index] for words in words_by_name.values()})
            == len({(words[index], values[name]) for name, words in words_by_name.items()})
            == level_count
        ]
        if level_count > 1 and len(indices) == 1:
            for name, words in words_by_name.items():
                labels[name] = "_".join(words[: indices[0]] + words[indices[0] + 1 :]) or DEFAULT_CONDITION
    return labels
