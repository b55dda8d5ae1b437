"""The analyses of two systems on one item: comparison category ratings (CMOS) and preferences.

A pair is labelled "B vs A", and its estimates are for B relative to A. If a pair occurs in both orders, A is
the name that comes first alphabetically, and the responses in the other order are reversed.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr

from babblelab.evaluation.blocks import (
    CellFormatter,
    ReportBlock,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_p_value,
)
from babblelab.evaluation.columns import PAIR_COLUMNS, map_distinct, unify_spellings
from babblelab.evaluation.statistics.bradley_terry import (
    StrengthEstimates,
    estimate_strengths,
    label_components,
)
from babblelab.evaluation.statistics.clustering import MIN_TALKERS, VARIANCE_TOLERANCE, RandomFactor
from babblelab.evaluation.statistics.comparisons import MIN_UNITS
from babblelab.evaluation.statistics.intervals import TALKER_SHARE_EXPONENT
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    build_estimate_formatter,
    build_estimator,
    check_rows,
    count_responses,
    identify_listeners,
    require_columns,
)
from babblelab.evaluation.tasks.means import (
    INTERVAL_METHODS,
    MAX_COMPARED_CONDITIONS,
    ScoreScale,
    build_difference_table,
    build_estimate_figure,
    estimate_condition_means,
    format_rank_range,
    rank_conditions,
)
from babblelab.evaluation.tasks.rating import (
    build_distribution_blocks,
    build_share_figure,
    drop_missing_ratings,
    get_rating_range,
    parse_ratings,
)

CCR_RANGE = (-3, 3)
TIE = 0.5  # the outcome of "no preference", where 1 is a preference for B and 0 for A
# Responses that a table may hold in place of a condition's name, unless a condition has that name.
OUTCOME_ALIASES = {"a": 0.0, "b": 1.0} | dict.fromkeys(
    ("", "neither", "none", "no preference", "tie", "equal", "same"), TIE
)
TEST_METHODS = "Each pair was tested by two-sided one-sample t tests on listener means and on item means."


class ComparisonAnalysis(EstimationAnalysis):
    """The `cmos` of each pair."""

    label = "comparison ratings"
    primary_measure = "cmos"
    value_column = "rating"
    null_value = 0.0

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """Return the two conditions, `rating` and its range."""
        ratings = parse_ratings(table, source, CCR_RANGE)
        check_rows(
            ratings["scale_min"] == -ratings["scale_max"],
            ratings["scale_min"].map("{:g}".format),
            source,
            "is not the negative of scale_max. A comparison's scale is centred on 0.",
        )
        return _parse_conditions(table, source).assign(**ratings)

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        """Drop the missing ratings, and give each pair one order across all tables."""
        responses, blocks = drop_missing_ratings(responses)
        return (orient_pairs(responses, "rating", 0) if len(responses) else responses), blocks

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        """Return the `cmos` of each pair."""
        return estimate_condition_means(responses, _get_comparison_scale(responses)).assign(measure="cmos")

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        """Build the figure and table of CMOS, the tests and the distributions."""
        scale = _get_comparison_scale(responses)
        caption = (
            "CMOS of the first-named condition relative to the second, with 95% confidence intervals over "
            "listeners and items. A positive value favours the first-named."
        )
        columns: dict[str, CellFormatter] = {
            "Pair": build_text_formatter("condition"),
            "CMOS": build_estimate_formatter(),
            "SD": build_number_formatter("sd", 2),
            "Ratings": build_number_formatter("n"),
            "Listeners": build_number_formatter("listeners"),
        }
        return [
            build_estimate_figure("comparison-means", caption, estimates, "CMOS", null_value=0),
            build_table_block("comparison-means", caption, estimates.drop(columns="measure"), columns),
            _build_test_table("comparison-tests", "CMOS of 0", responses, responses["rating"]),
            *build_distribution_blocks(responses, scale, estimates["condition"].tolist()),
        ]

    def describe_methods(self, responses: pd.DataFrame) -> str:
        """Name the scale, the estimator and the tests."""
        limit = responses["scale_max"].max()
        return (
            f"Each comparison mean opinion score (CMOS) is the mean of a pair's ratings from \u2212{limit:g} "
            f"to {limit:g}, with the sign corrected for the pair's order. {INTERVAL_METHODS} {TEST_METHODS}"
        )


class PreferenceAnalysis(EstimationAnalysis):
    """The `preference` rate of each pair and of each condition, and each condition's `strength`."""

    label = "preferences"
    primary_measure = "preference"
    value_column = "outcome"
    null_value = TIE

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """Return the two conditions, and `outcome`: 1 if B was preferred, 0 if A was, and 0.5 for neither."""
        conditions = _parse_conditions(table, source)
        a, b = (conditions[name] for name in PAIR_COLUMNS)
        check_rows(a != b, b, source, "is also condition_a. A preference needs two different conditions.")
        responses = map_distinct(table["response"], str.strip)
        folded_a, folded_b, folded_responses = (
            map_distinct(cells, str.casefold) for cells in (a, b, responses)
        )
        names = {*folded_a.unique(), *folded_b.unique()}
        aliases = {alias: outcome for alias, outcome in OUTCOME_ALIASES.items() if alias not in names}
        is_unambiguous = folded_a != folded_b
        matches = [responses == a, responses == b]
        matches += [is_unambiguous & (folded_responses == cells) for cells in (folded_a, folded_b)]
        outcomes = np.select(matches, [0, 1, 0, 1], folded_responses.map(aliases).to_numpy(float))
        is_valid = pd.Series(~np.isnan(outcomes), table.index)
        row = is_valid.idxmin()
        check_rows(
            is_valid,
            responses,
            source,
            f"is neither condition_a ({a[row]!r}) nor condition_b ({b[row]!r}). Write the preferred "
            "condition, or leave the cell empty for no preference.",
        )
        return conditions.assign(outcome=outcomes)

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        """Give each pair one order across all tables."""
        return orient_pairs(responses, "outcome", TIE), ()

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        """Return the three kinds of row, which the column `kind` names: pair, condition and strength."""
        sides = split_pairs(responses)
        condition_rates = estimate_preference_rates(sides)
        counts = condition_rates.set_index("condition")[["n", "listeners"]]
        tables = [
            estimate_preference_rates(responses).assign(measure="preference", kind="pair"),
            condition_rates.assign(measure="preference", kind="condition"),
        ]
        components = list(fit_components(responses))
        for number, (strengths, _) in enumerate(components, 1):
            table = strengths.join(counts, on="condition").assign(measure="strength", kind="strength")
            if len(components) > 1:
                table["condition"] += f" (component {number})"
            tables.append(table)
        return pd.concat([table.astype({"condition": object}) for table in tables], ignore_index=True)

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        """Build the preference rates, their tests and the ranking by strength."""
        pair_rates, condition_rates = (
            estimates[estimates["kind"] == kind].drop(columns=["measure", "kind"])
            for kind in ("pair", "condition")
        )
        caption = (
            "Preference for the first-named condition of each pair, with 95% confidence intervals over "
            "listeners and items. No preference counts as half."
        )
        percentages = pair_rates.assign(**100 * pair_rates[["estimate", "low", "high"]])
        columns: dict[str, CellFormatter] = {
            "Pair": build_text_formatter("condition"),
            "Preference (%)": build_estimate_formatter(1, 100),
            "First-named": build_number_formatter("wins"),
            "Neither": build_number_formatter("ties"),
            "Second-named": build_number_formatter("losses"),
            "Listeners": build_number_formatter("listeners"),
        }
        blocks: list[ReportBlock] = [
            build_estimate_figure(
                "preference-rates", caption, percentages, "Preference (%)", limits=(0, 100), null_value=50
            ),
            build_table_block("preference-rates", caption, pair_rates, columns),
            _build_test_table("preference-tests", "preference of 50%", responses, responses["outcome"] - TIE),
        ]
        if pair_rates["ties"].any():
            counts = pair_rates.set_index("condition")[["wins", "ties", "losses"]]
            shares = counts.div(counts.sum(axis=1), axis=0)
            shares.columns = pd.Index(["First-named", "No preference", "Second-named"])
            share_caption = "The percentage of each response, for each pair."
            blocks.append(
                build_share_figure("preference-distribution", share_caption, shares, "Responses (%)")
            )
        return [*blocks, *_build_strength_blocks(responses, condition_rates)]

    def describe_methods(self, responses: pd.DataFrame) -> str:
        """Name the estimators and the tests."""
        return (
            "Preference rates count no preference as half, and have 95% Wilson intervals with a multiway "
            f"cluster-robust variance (by listener, by item and by any {MIN_TALKERS} or more talkers). "
            f"{TEST_METHODS} Bradley-Terry strengths were fitted by maximum likelihood, with Firth's penalty "
            "where that has no finite maximum, and have t intervals with a sandwich variance on the same "
            "clusters."
        )


def _parse_conditions(table: pd.DataFrame, source: str) -> pd.DataFrame:
    require_columns(table, PAIR_COLUMNS, source)
    for name in PAIR_COLUMNS:
        check_rows(table[name] != "", table[name], source, "is empty. Name both conditions of each trial.")
    return table[list(PAIR_COLUMNS)]


def _get_comparison_scale(responses: pd.DataFrame) -> ScoreScale:
    return ScoreScale("rating", "comparison", "CMOS", *get_rating_range(responses, "CMOS"))


def orient_pairs(responses: pd.DataFrame, column: str, null_value: float) -> pd.DataFrame:
    """Give each pair one order, reflect `column` about `null_value` in reversed rows, and label the pairs.

    `condition` becomes the pair's label. `condition_a` and `condition_b` become object columns.
    """
    cells = pd.concat([responses[name] for name in PAIR_COLUMNS], ignore_index=True).astype(object)
    unified_cells = unify_spellings(cells)
    if np.array_equal(*(np.equal(*names.to_numpy().reshape(2, -1)) for names in (cells, unified_cells))):
        cells = unified_cells  # otherwise two spellings are compared with each other, so they are distinct
    names = np.array(sorted(cells.unique(), key=lambda name: (name.casefold(), name)), object)
    a, b = pd.Index(names).get_indexer(cells).reshape(2, -1)
    is_reversed = (a > b) & np.isin(b * len(names) + a, a * len(names) + b)
    a, b = np.where(is_reversed, [b, a], [a, b])
    pair_keys, pair_indices = np.unique(a * len(names) + b, return_inverse=True)
    labels = pd.Series(names[pair_keys % len(names)] + " vs " + names[pair_keys // len(names)], dtype=object)
    labels += (labels.groupby(labels).cumcount() + 1).map(" ({})".format).replace(" (1)", "")
    return responses.assign(
        condition=pd.Categorical.from_codes(pair_indices, pd.Index(labels)),
        condition_a=names[a],
        condition_b=names[b],
        **{column: responses[column].mask(is_reversed, 2 * null_value - responses[column])},
    )


def split_pairs(responses: pd.DataFrame) -> pd.DataFrame:
    """Return two rows per preference: one for each `condition`, with the `outcome` from its side."""
    clusters = responses[["listener_kind", "listener", "item", "talker"]]
    sides = [
        clusters.assign(condition=responses["condition_a"], outcome=1 - responses["outcome"]),
        clusters.assign(condition=responses["condition_b"], outcome=responses["outcome"]),
    ]
    return pd.concat(sides, ignore_index=True)


def estimate_preference_rates(responses: pd.DataFrame) -> pd.DataFrame:
    """Estimate the mean `outcome` of each `condition`, and count its `wins`, `ties` and `losses`."""
    counts, group_indices = count_responses(responses, ["condition"])
    outcomes = responses["outcome"].to_numpy(float)
    for name, outcome in (("wins", 1), ("ties", TIE), ("losses", 0)):
        counts[name] = np.bincount(group_indices, outcomes == outcome).astype(int)
    # Ties reduce the variance, as if each response were more than one Bernoulli trial.
    rates = ((counts["wins"] + TIE * counts["ties"]) / counts["n"]).to_numpy()
    bernoulli_variances = rates * (1 - rates) + 0.25 / counts["n"].to_numpy()
    trial_counts = bernoulli_variances / (bernoulli_variances - (counts["ties"] / counts["n"]).to_numpy() / 4)
    estimates = build_estimator(responses, group_indices).estimate_rates(
        outcomes, trial_counts=trial_counts[group_indices]
    )
    return counts.assign(**estimates.rename(columns={"rate": "estimate"}))


def fit_components(responses: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, StrengthEstimates]]:
    """Yield the table of strengths and the fit of each set of conditions that comparisons connect."""
    cells = pd.concat([responses[name] for name in PAIR_COLUMNS]).astype(object)
    indices, names = pd.factorize(cells, sort=True)
    if len(names) > MAX_COMPARED_CONDITIONS:
        return
    a, b = indices.reshape(2, -1)
    components, listeners = label_components(a, b), identify_listeners(responses)
    items, talkers = (responses[name].cat.codes.to_numpy() for name in ("item", "talker"))
    for component in range(components.max() + 1):
        members, rows = np.flatnonzero(components == component), components[a] == component
        factors = [
            RandomFactor(listeners[rows]),
            RandomFactor(items[rows]),
            RandomFactor(talkers[rows], MIN_TALKERS, TALKER_SHARE_EXPONENT),
        ]
        outcomes = responses["outcome"].to_numpy(float)[rows]
        fit = estimate_strengths(
            members.searchsorted(a[rows]), members.searchsorted(b[rows]), outcomes, factors
        )
        limits = {"low": fit.strengths - fit.margins, "high": fit.strengths + fit.margins}
        yield pd.DataFrame({"condition": names[members], "estimate": fit.strengths, **limits}), fit


def _build_strength_blocks(responses: pd.DataFrame, condition_rates: pd.DataFrame) -> Iterator[ReportBlock]:
    components = list(fit_components(responses))
    if not components:
        yield f"Strengths are fitted only if there are at most {MAX_COMPARED_CONDITIONS} conditions."
    elif len(components) > 1:
        yield (
            f"The conditions form {len(components)} components with no comparison between them. Strengths "
            "can be compared only within a component."
        )
    rates = condition_rates.set_index("condition")[["estimate", "low", "high", "n"]].add_prefix("preference_")
    columns: dict[str, CellFormatter] = {
        "Rank": build_number_formatter("rank"),
        "Condition": build_text_formatter("condition"),
        "Strength": build_estimate_formatter(),
        "Possible ranks": format_rank_range,
        "Preferred (%)": build_estimate_formatter(1, 100, "preference_"),
        "Trials": build_number_formatter("preference_n"),
    }
    for number, (strengths, fit) in enumerate(components, 1):
        name, title = "preference-strengths", "Bradley-Terry strength"
        if len(components) > 1:
            name, title = f"{name}-{number}", f"{title} in component {number}"
        ranking, pairs = rank_conditions(strengths.join(rates, on="condition"), fit.differences)
        caption = f"{title}, in log odds and centred on 0, with 95% confidence intervals."
        if fit.is_penalised:
            caption += (
                " Some conditions never won or never lost against the others, so these are Firth's "
                "estimates, and the data set no upper limit on the gap between those groups."
            )
        if len(ranking) > 2:
            yield build_estimate_figure(name, caption, ranking, "Strength (log odds)", null_value=0)
        table_note = (
            " The possible ranks are those that simultaneous intervals for all pairs allow (Bonferroni). The "
            "percentage is over all of a condition's trials, so it depends on the opponents."
        )
        yield build_table_block(name, caption + table_note, ranking, columns, label_column_count=2)
        if len(ranking) > 2:
            yield build_difference_table(f"{name}-differences", title, pairs)


def _build_test_table(
    name: str, hypothesis: str, responses: pd.DataFrame, deviations: pd.Series
) -> TableBlock:
    """Test whether each pair's mean of `deviations` is zero, on listener means and on item means."""
    pairs = responses["condition"]
    tables = []
    for unit in ("listener", "item"):
        units = responses[unit].where(responses[unit] != "")
        unit_means = deviations.groupby([pairs, units], observed=True).mean()
        moments = unit_means.groupby("condition", observed=False).agg(["count", "mean", "var"])
        is_testable = (moments["count"] >= MIN_UNITS) & (moments["var"] > VARIANCE_TOLERANCE)
        t = (moments["mean"] / np.sqrt(moments["var"] / moments["count"])).where(is_testable)
        df = (moments["count"] - 1).where(is_testable)
        p = 2 * stdtr(df, -t.abs())
        test_columns = {"unit": unit, "unit_count": moments["count"], "t": t, "df": df, "p": p}
        tables.append(pd.DataFrame(test_columns).assign(p_bonferroni=np.minimum(p * len(moments), 1)))
    columns: dict[str, CellFormatter] = {
        "Pair": build_text_formatter("condition"),
        "t": build_number_formatter("t", 2),
        "df": build_number_formatter("df"),
        "p": lambda row: format_p_value(row["p"]),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = (
        f"Two-sided t tests against a {hypothesis}. The correction is Bonferroni's, for all pairs. A test "
        f"needs at least {MIN_UNITS} listeners or items, with means that vary."
    )
    tests = pd.concat(tables).reset_index()
    return build_table_block(name, caption, tests, columns, lambda row: f"By {row['unit']}")
