"""Sections on materials and methods: the methods paragraph, spelling corrections and the stimuli."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np
import pandas as pd
from PIL import Image

from babblelab.evaluation.blocks import (
    NO_RESPONSE,
    GalleryBlock,
    ReportBlock,
    ReportSection,
    StimulusCard,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_listener_kind,
    join_phrases,
)
from babblelab.evaluation.columns import PAIR_COLUMNS
from babblelab.evaluation.reporting.loading import RecordingCatalogue
from babblelab.evaluation.reporting.results import TASK_COLUMNS, ReportResults, format_group, is_machine
from babblelab.evaluation.reporting.writing import encode_data_url
from babblelab.evaluation.scoring.run import EXCLUDED_LISTENER, TOO_QUICK
from babblelab.evaluation.statistics.clustering import MIN_TALKERS
from babblelab.evaluation.tasks.analysis import PHONEME_ACCURACY, WORD_ERROR_RATE
from babblelab.evaluation.tasks.dictation import KEYWORD_ACCURACY
from babblelab.stimuli.audio import Audio, encode_audio, read_audio
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.spectrogram import DYNAMIC_RANGE_DB, compute_spectrogram_db

EXCLUSION_PHRASES = {
    TOO_QUICK: "given before stimulus offset",
    EXCLUDED_LISTENER: "from manually excluded listeners",
}
UNIT_PHRASES = {"listeners": "listener means", "words": "word means for machines"}
MAX_EXPANDED_CORRECTIONS = 15

MAX_EMBEDDED_BYTES = 150_000_000
SPECTROGRAM_SIZE_PX = (360, 150)
MAX_CARD_RESPONSES = 3
MAX_CARD_RESPONSE_LENGTH = 80


def describe_sample(all_responses: pd.DataFrame) -> str:
    """Describe the numbers of included responses, listeners, targets and conditions in one phrase."""
    names = ["listener_kind", "listener", "condition", "word", "item", *PAIR_COLUMNS]
    responses = all_responses.loc[all_responses["exclusion"] == "", all_responses.columns.intersection(names)]
    phrases = []
    for listener_kind, listeners in responses.groupby("listener_kind", observed=True)["listener"]:
        if is_machine(listener_kind):
            source = listener_kind
        elif listener_count := listeners[listeners != ""].nunique():
            source = format_count(listener_count, f"{listener_kind} listener")
        else:
            source = format_listener_kind(listener_kind).lower()
        phrases.append(f"{format_count(len(listeners), 'response')} from {source}")
    condition_columns = (responses.get(name, responses["condition"]).astype(object) for name in PAIR_COLUMNS)
    labels = pd.concat(column.fillna(responses["condition"].astype(object)) for column in condition_columns)
    conditions = format_count(labels.nunique(), "condition")
    if "item" in responses:  # only tasks without targets have it
        return f"{join_phrases(phrases)}, in {conditions}"
    return (
        f"{join_phrases(phrases)}, to {format_count(responses['word'].nunique(), 'target')} in {conditions}"
    )


def build_methods_section(
    results: ReportResults | None,
    all_responses: pd.DataFrame,
    other_sections: Sequence[ReportSection],
    task_sentences: Sequence[str],
) -> ReportSection:
    """Build the methods paragraph. It mentions only the analyses that appear in `other_sections`."""
    sentences = [f"We analysed {describe_sample(all_responses)}, with babblelab {version('babblelab')}."]
    if results and PHONEME_ACCURACY in results.measures:
        sentences += _describe_scoring(results)
    counts = all_responses["exclusion"].value_counts()
    exclusion_phrases = [
        f"{format_count(counts[reason], 'response')} {phrase}"
        for reason, phrase in EXCLUSION_PHRASES.items()
        if counts.get(reason)
    ]
    if exclusion_phrases:
        sentences.append(f"We excluded {join_phrases(exclusion_phrases)}.")
    if results:
        sentences += _describe_statistics(results, other_sections)
    sentences += dict.fromkeys(task_sentences)
    return ReportSection("Methods", [" ".join(sentences)], latex_file="methods.tex")


def _describe_scoring(results: ReportResults) -> Iterator[str]:
    dialects = results.inventory.dialects
    for dialect in dialects:
        language = dialect.language
        yield (
            language.methods
            if dialect.is_english and len(dialects) == 1
            else f"{language.name}: {language.methods}"
        )
    is_english = all(dialect.is_english for dialect in dialects)
    yield (
        "Phones were aligned maximally (Xu et al., 2024, Table 3): a target phone was correct if it was "
        "present and no insertion was assigned to it, each insertion being assigned to the next phone, or "
        "to the last phone at the end of the response."
    )
    if is_english:
        yield (
            "Homophones were scored as correct, stress was ignored, and empty or unintelligible responses "
            "were scored as incorrect."
        )
    else:
        if names := [dialect.language.name for dialect in dialects if not dialect.language.is_best_effort]:
            yield f"In {join_phrases(names)}, homophones were scored as correct."
        yield "Empty or unintelligible responses were scored as incorrect."
    if results.inventory.merges:
        yield f"These {'vowel ' * is_english}mergers were applied: {join_phrases(results.inventory.merges)}."
    if WORD_ERROR_RATE in results.measures:
        yield "In sentences, the correct words were the longest common subsequence of target and response."
    if WORD_ERROR_RATE in results.measures and is_english:
        yield "Numerals, abbreviations, contractions and compounds were accepted in any spoken form."
    if KEYWORD_ACCURACY in results.measures:
        yield "A keyword was correct if it occurred anywhere in the response."
    if results.responses["has_fixed_positions"].any():
        yield (
            "Phone positions that were the same in all alternatives were not scored in the closed-set task "
            "or in comparisons with it."
        )


def _describe_statistics(results: ReportResults, sections: Sequence[ReportSection]) -> Iterator[str]:
    tables = {
        block.name: block.data
        for section in sections
        for block in section.blocks
        if isinstance(block, TableBlock)
    }
    clustering = (
        "two-way cluster-robust variance (by listener and by word, and thus by stimulus) and Satterthwaite "
        "degrees of freedom"
    )
    if results.talker_counts.max() >= MIN_TALKERS:
        clustering = (
            "multiway cluster-robust variance (by listener, by word and, in conditions with at least "
            f"{MIN_TALKERS} talkers, by talker) and Satterthwaite-type degrees of freedom"
        )
    yield (
        "Listener kinds were analysed separately. The 95% confidence intervals are Wilson intervals with a "
        f"{clustering}. Each chance level is a permutation baseline: the mean score of the same responses "
        "against permuted targets."
    )
    if any(name.startswith(("ranking-", "talker-changes-")) for name in tables):
        yield "Differences have t intervals with the same variance."
    if any(name.startswith("ranking-") for name in tables):
        yield "In rankings, these intervals are simultaneous for all pairs (Bonferroni)."
    if test_tables := [data for name, data in tables.items() if name.startswith("tests")]:
        tests = pd.concat(test_tables)
        is_on_means = tests["units"].isin(UNIT_PHRASES)
        if not is_on_means.all():
            yield (
                "Comparisons with several talkers used two-sided t tests on the cluster-robust variance, "
                "with the Bonferroni correction for pairwise comparisons."
            )
        if len(tests := tests[is_on_means]):
            units = join_phrases(UNIT_PHRASES[name] for name in tests["units"].unique())
            yield (
                f"Two-sided tests ({', '.join(tests['test'].unique())}; SciPy {version('scipy')}) were run "
                f"on {units}, not on single responses, with the Bonferroni correction for pairwise "
                "comparisons."
            )
    if any("rho" in data and data["rho"].notna().any() for data in tables.values()):
        yield "Spearman correlations were computed over token means and word means."
    if any(name.startswith("model-") for name in tables):
        yield f"Logistic mixed models were fitted with GPBoost {version('gpboost')} (Laplace approximation)."


def build_correction_section(review: pd.DataFrame) -> ReportSection:
    """Build the review table of the responses that were scored for this report."""
    title = "Spelling corrections"
    if not len(review):
        return ReportSection(title)
    columns = {
        "Response": build_text_formatter("typed"),
        "Method": build_text_formatter("how"),
        "Scored as": build_text_formatter("read_as"),
        "Phones": build_text_formatter("phones"),
        "Count": build_number_formatter("answers"),
    }
    caption = (
        "Spelling corrections and predicted pronunciations. To change one, edit review.csv and run the "
        "report again with --review."
    )
    table = build_table_block(
        "repairs",
        caption,
        review.drop(columns="automatic"),
        columns,
        label_column_count=4,
        is_collapsed=len(review) > MAX_EXPANDED_CORRECTIONS,
    )
    return ReportSection(title, [table])


def build_stimulus_section(results: ReportResults, catalogue: RecordingCatalogue) -> ReportSection:
    """Build a player, a spectrogram and a response summary for each stimulus. Audio is embedded as FLAC."""
    if not catalogue.stimuli:
        return ReportSection("Stimuli")
    summaries = _summarise_recordings(results)
    cards_by_condition = defaultdict(list)
    embedded_bytes = 0
    for index, stimulus in track_progress(
        enumerate(catalogue.stimuli), "Embedding stimuli", len(catalogue.stimuli)
    ):
        audio = read_audio(stimulus.path)
        audio_url = encode_data_url("audio/flac", encode_audio(audio, "FLAC"))
        spectrogram_url = encode_data_url("image/png", _render_spectrogram_png(audio))
        embedded_bytes += len(audio_url) + len(spectrogram_url)
        if embedded_bytes > MAX_EMBEDDED_BYTES:
            break
        lines = summaries.get(index, ["No included responses."])
        card = StimulusCard(stimulus.text, stimulus.file, audio_url, spectrogram_url, audio.duration_s, lines)
        cards_by_condition[stimulus.condition].append(card)

    blocks: list[ReportBlock] = [
        "Each spectrogram extends to 8 kHz. Below it are phoneme accuracy and the most frequent responses."
    ]
    if omitted_count := len(catalogue.stimuli) - sum(map(len, cards_by_condition.values())):
        blocks.append(
            f"To keep the page under {MAX_EMBEDDED_BYTES // 10**6} MB, {omitted_count:,} more are omitted."
        )
    if unmatched_count := int((results.responses["recording"] < 0).sum()):
        blocks.append(
            f"For {format_count(unmatched_count, 'response')}, the stimulus column does not identify exactly "
            "one recording in these sets."
        )
    blocks += [GalleryBlock(condition, cards) for condition, cards in cards_by_condition.items()]
    return ReportSection("Stimuli", blocks)


def _summarise_recordings(results: ReportResults) -> dict[int, list[str]]:
    """Map each recording's index to a line per listener kind and task: accuracy and frequent responses."""
    keys = ["recording", *TASK_COLUMNS]
    is_matched = results.responses["recording"] >= 0
    responses = results.responses.loc[is_matched, [*keys, "response_words", PHONEME_ACCURACY.name]]
    counts = responses.groupby([*keys, "response_words"], observed=True).size()
    top_counts = (
        counts.sort_values(ascending=False, kind="stable")
        .groupby(keys, observed=True)
        .head(MAX_CARD_RESPONSES)
    )
    frequent_responses = defaultdict(list)
    for (*key, text), count in top_counts.items():
        label = text[:MAX_CARD_RESPONSE_LENGTH] or NO_RESPONSE
        frequent_responses[tuple(key)].append(f"{label} \u00d7{count}" if count > 1 else label)
    lines = defaultdict(list)
    accuracies = responses.groupby(keys, observed=True)[PHONEME_ACCURACY.name].mean()
    for (recording, listener_kind, task), accuracy in accuracies.items():
        labels = ", ".join(frequent_responses[recording, listener_kind, task])
        lines[recording].append(f"{format_group(listener_kind, task)}: {accuracy:.0%} · {labels}")
    return lines


def _render_spectrogram_png(audio: Audio) -> bytes:
    grey_levels = (
        (-255 / DYNAMIC_RANGE_DB * compute_spectrogram_db(audio)[::-1]).clip(0, 255).astype(np.uint8)
    )
    image = Image.fromarray(grey_levels).resize(SPECTROGRAM_SIZE_PX)
    buffer = io.BytesIO()
    image.point(lambda level: level | 15).save(buffer, "PNG", compress_level=3)  # 16 levels compress well
    return buffer.getvalue()
