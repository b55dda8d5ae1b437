"""The section on confusions: matrices of words and phones, and the information transmitted about features.

A table of confusion counts has the group columns, `said` (the target), `heard` (the response) and `count`.
Unless the report is only in English, it also has `language`.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from babblelab.evaluation.blocks import (
    NO_RESPONSE,
    CellFormatter,
    FigureBlock,
    ReportBlock,
    ReportSection,
    TableBlock,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
)
from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.reporting.figures import draw_confusion_matrix
from babblelab.evaluation.reporting.results import (
    ReportResults,
    format_condition_heading,
)
from babblelab.evaluation.scoring.alignment import IntArray, align_phones
from babblelab.evaluation.scoring.dialect import Dialect
from babblelab.evaluation.scoring.scorer import split_into_blocks
from babblelab.evaluation.scoring.tones import pair_tones
from babblelab.evaluation.tasks.analysis import (
    GROUP_COLUMNS,
    TONE_ACCURACY,
    WORD_ACCURACY,
    WORD_ERROR_RATE,
)
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language

DELETED_PHONE = "(deleted)"
OTHER_RESPONSES = "(other)"

MAX_MATRIX_ROWS = 40
TRUNCATED_MATRIX_ROWS = 16  # the rows that are plotted when there are more than MAX_MATRIX_ROWS
MAX_MATRIX_COLUMNS = 34
MIN_NON_TARGET_COLUMNS = 6
MIN_COLUMN_FRACTION = 0.002  # of a matrix's responses; a rarer response is pooled
MAX_PLOTTED_GROUPS = 24
MAX_EXPANDED_GROUPS = 2


def build_confusion_section(results: ReportResults) -> ReportSection:
    """Build the matrices of each listener kind, task and condition, and the tables of their counts."""
    counts_by_unit = {"word": count_word_confusions(results), "phone": count_phone_confusions(results)}
    scored_counts = counts_by_unit["phone"]
    if results.responses["has_fixed_positions"].any():
        scored_counts = count_phone_confusions(results, skip_fixed_positions=True)
    if TONE_ACCURACY in results.measures:
        counts_by_unit["tone"] = count_tone_confusions(results)
    blocks: list[ReportBlock] = [
        f"Rare responses are pooled as {OTHER_RESPONSES}. The tables have every count."
    ]
    if (group_count := len(results.summary)) > MAX_PLOTTED_GROUPS:
        blocks.append(f"Matrices are shown for the first {MAX_PLOTTED_GROUPS} of {group_count} groups.")
    groups = results.summary[GROUP_COLUMNS].head(MAX_PLOTTED_GROUPS).itertuples(index=False, name=None)
    grouped_counts = {
        unit: dict(iter(counts.groupby(GROUP_COLUMNS, observed=True)))
        for unit, counts in counts_by_unit.items()
    }
    for index, group in enumerate(groups):
        blocks += [
            _build_matrix_figure(unit, group, counts, index >= MAX_EXPANDED_GROUPS)
            for unit, counts_by_group in grouped_counts.items()
            if group in counts_by_group
            for _, counts in counts_by_group[group].groupby(_list_keys(counts_by_group[group]), observed=True)
        ]
    blocks += _build_information_tables(scored_counts, counts_by_unit.get("tone"))
    blocks += [_build_count_table(unit, counts) for unit, counts in counts_by_unit.items()]
    return ReportSection("Confusions", blocks)


def count_word_confusions(results: ReportResults) -> pd.DataFrame:
    """Count word confusions. A homophone counts as the target, and sentences are aligned as for the WER."""
    responses = results.responses
    readings = np.array([target.text for target in results.inventory.targets], object)
    targets = responses["word"].astype(object)
    targets = targets.mask(
        responses[WORD_ERROR_RATE.name].notna(), readings[results.inventory.target_indices]
    )
    response_words = responses["response_words"].astype(object)
    response_words = response_words.mask(response_words == "", NO_RESPONSE)
    response_words = response_words.mask(responses[WORD_ACCURACY.name] == 1, targets)
    languages = results.inventory.language_indices
    pair_indices, first_rows = factorise_columns(results.group_indices, languages, targets, response_words)
    counts = pd.DataFrame(
        {"group": results.group_indices, "language": languages, "said": targets, "heard": response_words}
    )
    counts = counts.iloc[first_rows].assign(count=np.bincount(pair_indices))
    is_sentence = responses[WORD_ERROR_RATE.name].notna().iloc[first_rows]
    if is_sentence.any():
        counts = pd.concat([counts[~is_sentence], _split_sentence_counts(counts[is_sentence])])
        counts = counts.groupby(["group", "language", "said", "heard"], as_index=False).sum()
    return _add_group_columns(results, counts)


def count_phone_confusions(results: ReportResults, *, skip_fixed_positions: bool = False) -> pd.DataFrame:
    """Count the phones that were aligned with each target phone. Insertions are not counted."""
    inventory = results.inventory
    tables = []
    for index, dialect in enumerate(inventory.dialects):
        rows = np.flatnonzero(inventory.language_indices == index)
        tables.append(_count_phones(results, rows, dialect, skip_fixed_positions).assign(language=index))
    return _add_group_columns(results, pd.concat(tables))


def count_tone_confusions(results: ReportResults) -> pd.DataFrame:
    """Count the tones of the response syllables that were aligned with each scored tone."""
    inventory = results.inventory
    columns = (
        results.group_indices,
        inventory.language_indices,
        inventory.target_indices,
        inventory.response_indices,
    )
    counts: Counter[tuple[int, int, str, str]] = Counter()
    for (group, language, target, response), count in Counter(zip(*columns, strict=True)).items():
        if names := inventory.dialects[language].inventory.tones:
            for expected, tone in pair_tones(
                inventory.targets[target].phones, inventory.response_phones[response]
            ):
                counts[group, language, names[expected], names.get(tone, DELETED_PHONE)] += count
    rows = [(*key, count) for key, count in counts.items()]
    return _add_group_columns(
        results, pd.DataFrame(rows, columns=["group", "language", "said", "heard", "count"])
    )


def _count_phones(
    results: ReportResults, language_rows: IntArray, dialect: Dialect, skip_fixed_positions: bool
) -> pd.DataFrame:
    inventory = results.inventory
    labels = np.array([DELETED_PHONE, *dialect.codes], object)
    label_indices = np.zeros(256, np.int64)  # indexed by phone code
    label_indices[list(dialect.codes.values())] = range(1, len(labels))
    shape = (len(results.summary), len(labels), len(labels))
    columns = (
        results.group_indices,
        inventory.target_indices,
        inventory.response_indices,
        inventory.set_indices,
    )
    pair_indices, first_rows = factorise_columns(*(column[language_rows] for column in columns))
    first_rows = language_rows[first_rows]
    pair_counts = np.bincount(pair_indices)
    counts = np.zeros(np.prod(shape))
    for batch in split_into_blocks(inventory.targets, inventory.target_indices[first_rows]):
        rows = first_rows[batch]
        alignment = align_phones(
            inventory.target_codes,
            inventory.response_codes,
            inventory.target_indices[rows],
            inventory.response_indices[rows],
            maximal=False,
        )
        groups = results.group_indices[rows][alignment.pair_indices]
        flat_indices = np.ravel_multi_index(
            (groups, label_indices[alignment.target_codes], label_indices[alignment.response_codes]), shape
        )
        weights = pair_counts[batch][alignment.pair_indices]
        if skip_fixed_positions:
            masks, mask_indices = inventory.compute_position_masks(
                inventory.target_indices[rows], inventory.set_indices[rows]
            )
            weights = weights * np.frombuffer(b"".join(masks[index] for index in mask_indices), np.uint8)
        counts += np.bincount(flat_indices, weights, len(counts))
    groups, target_codes, response_codes = np.nonzero(counts.reshape(shape))
    return pd.DataFrame(
        {
            "group": groups,
            "said": labels[target_codes],
            "heard": labels[response_codes],
            "count": counts[counts > 0].astype(int),
        }
    )


def compute_transmitted_information(
    phone_counts: pd.DataFrame, tone_counts: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Compute the mutual information of targets and responses, for each consonant feature and for tone.

    A deletion or a vowel is one further response category. A feature that has one value among a group's
    targets is omitted.

    Returns:
        The group columns, any `language`, `feature`, `n` (consonants or tones), `input_bits`,
        `transmitted_bits` and their ratio, `relative_information`.
    """
    rows, keys = [], _list_keys(phone_counts)
    tones = {} if tone_counts is None else dict(iter(tone_counts.groupby(keys, observed=True)))
    for group, counts in phone_counts.groupby(keys, observed=True):
        inventory = get_language(_get_tag(counts)).inventory
        phones = {*counts["said"], *counts["heard"]} - {DELETED_PHONE}
        features = pd.DataFrame.from_dict({phone: inventory.get_features(phone) for phone in phones}, "index")
        counts = counts[counts["said"].isin(features.dropna(how="all").index)]  # a vowel has no features
        channels = {
            feature: (counts["count"], counts["said"].map(values), counts["heard"].map(values).fillna(""))
            for feature, values in features.items()
        }
        if group in tones:
            channels["tone"] = (tones[group]["count"], tones[group]["said"], tones[group]["heard"])
        for feature, (weights, sent, received) in channels.items():
            input_bits, output_bits, joint_bits = (
                _compute_entropy_bits(weights.groupby(variables).sum())
                for variables in ([sent], [received], [sent, received])
            )
            if input_bits > 0:
                bits = min(max(input_bits + output_bits - joint_bits, 0), input_bits)
                rows.append((*group, feature, weights.sum(), input_bits, bits, bits / input_bits))
    names = ["feature", "n", "input_bits", "transmitted_bits", "relative_information"]
    return pd.DataFrame(rows, columns=[*keys, *names])


def _list_keys(counts: pd.DataFrame) -> list[str]:
    return [*GROUP_COLUMNS, *counts.columns.intersection(["language"])]


def _get_tag(counts: pd.DataFrame) -> str:
    return counts["language"].iloc[0] if "language" in counts else DEFAULT_LANGUAGE


def _format_heading(row: pd.Series) -> str:
    heading = format_condition_heading(row)
    return f"{heading}, {get_language(row['language']).name}" if "language" in row else heading


def _compute_entropy_bits(counts: pd.Series) -> float:
    probabilities = counts.to_numpy() / counts.sum()
    return float(-probabilities @ np.log2(probabilities))


def _build_information_tables(
    phone_counts: pd.DataFrame, tone_counts: pd.DataFrame | None
) -> Iterator[TableBlock]:
    if (information := compute_transmitted_information(phone_counts, tone_counts)).empty:
        return
    columns = {
        "Feature": build_text_formatter("feature"),
        "Consonants" if tone_counts is None else "Consonants or tones": build_number_formatter("n"),
        "Input (bits)": build_number_formatter("input_bits", 2),
        "Transmitted (bits)": build_number_formatter("transmitted_bits", 2),
        "Relative (%)": build_percent_formatter("relative_information"),
    }
    caption = (
        "Information transmitted about consonant features (Miller and Nicely, 1955), over the scored phone "
        "positions. With few consonants, it is an overestimate."
    )
    yield build_table_block("transmitted-information", caption, information, columns, _format_heading)


def _split_sentence_counts(sentence_counts: pd.DataFrame) -> pd.DataFrame:
    """Convert counts of sentence pairs to counts of aligned word pairs."""
    word_counts: Counter[tuple[int, int, str, str]] = Counter()
    rows = zip(*(column.tolist() for _, column in sentence_counts.items()), strict=True)
    for group, language, target, response, count in rows:
        target_words = target.split()
        response_words = [] if response == NO_RESPONSE else response.split()
        aligned_words = target_words.copy()
        for edit in Levenshtein.editops(target_words, response_words):
            if edit.tag != "insert":
                aligned_words[edit.src_pos] = (
                    response_words[edit.dest_pos] if edit.tag == "replace" else NO_RESPONSE
                )
        for target_word, aligned_word in zip(target_words, aligned_words, strict=True):
            word_counts[group, language, target_word, aligned_word] += count
    return pd.DataFrame(
        [(*key, count) for key, count in word_counts.items()], columns=sentence_counts.columns
    )


def _add_group_columns(results: ReportResults, counts: pd.DataFrame) -> pd.DataFrame:
    """Replace the index `group` with its listener kind, task and condition, and `language` with its tag."""
    labels = results.summary[GROUP_COLUMNS].iloc[counts["group"]].reset_index(drop=True)
    tags = np.array([dialect.language.tag for dialect in results.inventory.dialects], object)
    if tags.tolist() != [DEFAULT_LANGUAGE]:
        labels["language"] = tags[counts["language"]]
    return labels.join(counts.drop(columns=["group", "language"]).reset_index(drop=True))


def _build_matrix_figure(
    unit: str, group: tuple[str, ...], counts: pd.DataFrame, is_collapsed: bool
) -> FigureBlock:
    language = get_language(_get_tag(counts))
    caption = f"{unit.capitalize()} confusions, as row percentages: {_format_heading(counts.iloc[0])}."
    if unit == "phone" and language.is_best_effort:
        caption += " The phones are best-effort."
    if (target_count := counts["said"].nunique()) > MAX_MATRIX_ROWS and unit == "word":
        error_counts = (
            counts["count"].where(counts["said"] != counts["heard"], 0).groupby(counts["said"]).sum()
        )
        counts = counts[counts["said"].isin(error_counts.nlargest(TRUNCATED_MATRIX_ROWS).index)]
        caption += f" Of {target_count:,} words, the {TRUNCATED_MATRIX_ROWS} with the most errors are shown."
    targets, inventory = sorted(counts["said"].unique()), language.inventory
    if unit == "phone":
        ranks = {segment: rank for rank, segment in enumerate(inventory.segments)}
        targets.sort(key=lambda phone: (inventory.is_vowel(phone), ranks.get(phone, len(ranks))))
    matrix = _build_matrix(counts, targets)
    name = "-".join([f"{unit}-confusions", *group, *([language.tag] if "language" in counts else [])])
    return FigureBlock(name, caption, partial(draw_confusion_matrix, counts=matrix), is_collapsed)


def _build_matrix(counts: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
    """Pivot `counts`. The columns are targets, frequent other responses, pooled rare ones and omissions."""
    totals = counts.groupby("heard")["count"].sum().sort_values(ascending=False, kind="stable")
    omissions = [label for label in (NO_RESPONSE, DELETED_PHONE) if label in totals]
    other_totals = totals.drop([*targets, *omissions], errors="ignore")
    min_count = max(
        MIN_COLUMN_FRACTION * totals.sum(), 2 if len(other_totals) > 2 * MIN_NON_TARGET_COLUMNS else 1
    )
    max_other_columns = max(MAX_MATRIX_COLUMNS - len(targets), MIN_NON_TARGET_COLUMNS)
    frequent_responses = other_totals.index[other_totals >= min_count][:max_other_columns].tolist()
    has_column = counts["heard"].isin([*targets, *frequent_responses, *omissions])
    responses = counts["heard"].where(has_column, OTHER_RESPONSES)
    matrix = counts["count"].groupby([counts["said"], responses]).sum().unstack(fill_value=0)
    pooled_columns = [OTHER_RESPONSES] if len(other_totals) > len(frequent_responses) else []
    columns = [*targets, *frequent_responses, *pooled_columns, *omissions]
    return matrix.reindex(index=targets, columns=columns, fill_value=0)


def _build_count_table(unit: str, counts: pd.DataFrame) -> TableBlock:
    sorted_counts = (
        counts.assign(is_correct=counts["said"] == counts["heard"])
        .sort_values(["is_correct", "count"], ascending=[True, False], kind="stable")
        .drop(columns="is_correct")
    )
    columns: dict[str, CellFormatter] = {
        "Target": build_text_formatter("said"),
        "Response": build_text_formatter("heard"),
        "Listeners, task, condition": _format_heading,
        "Count": build_number_formatter("count"),
    }
    caption = f"{unit.capitalize()} confusion counts, with the most frequent errors first."
    return build_table_block(
        f"{unit}-confusions", caption, sorted_counts, columns, label_column_count=3, is_collapsed=True
    )
