"""Spelling correction of typed responses, and the review table in which the researcher can override it.

Correction never depends on the trial's target. The first of these that applies to a word decides: the
researcher's edits; the table's own targets and choices; the misspellings table; the dictionary; another
spelling of the word; a correction that leaves the phones unchanged; grapheme-to-phoneme prediction.

The review table lists every edit, correction and prediction. Its `read_as` and `phones` columns are editable.
`language`, if there is such a column, says which rows of the responses it applies to.
`automatic` repeats the scorer's values for them, which distinguishes an edited row from an unchanged one.
pandas is imported on first use, because web workers correct spelling too.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.languages.protocol import Language, PronunciationLexicon, WrittenText
from babblelab.stimuli.phones import Phones
from babblelab.stimuli.table_parsing import open_table
from babblelab.stimuli.tables import clean_cell, get_unescaper, read_table

if TYPE_CHECKING:
    import pandas as pd

MISSPELLINGS_PATH = Path(__file__).with_name("misspellings.csv")
UNINTELLIGIBLE = "unintelligible"
REVIEW_COLUMNS = ["typed", "answers", "how", "read_as", "phones", "automatic"]


class ReviewEdit(NamedTuple):
    """The researcher's reading of a typed word. `phones` is empty if they follow from the spelling."""

    spelling: str
    phones: Phones


@dataclass(frozen=True, eq=False)
class CorrectedWord:
    """A typed word as it is scored."""

    spelling: str
    variants: tuple[Phones, ...]
    correction_type: str = ""  # the `how` column of the review table; "" for a plain dictionary look-up


class SpellingCorrector:
    """Maps normalised typed words to spellings and pronunciations.

    Args:
        lexicon: The pronouncing dictionary.
        vocabulary: The table's targets and choices, each with any pronunciations that the table gives.
        misspellings: The correction of each known misspelling.
        edits: The researcher's reading of each edited word or phrase.
        language: The language of the responses; English by default.
    """

    def __init__(
        self,
        lexicon: PronunciationLexicon,
        vocabulary: Mapping[str, Sequence[Phones]],
        misspellings: Mapping[str, str],
        edits: Mapping[str, ReviewEdit],
        language: Language | None = None,
    ) -> None:
        self._language = get_language(language)
        self._lexicon = lexicon
        self._vocabulary = vocabulary
        self._misspellings = misspellings
        self._edits = edits
        self.correct_word = cache(self._correct_word)
        self.look_up_word = cache(self._look_up_word)

    def correct_response(self, text: str) -> list[CorrectedWord]:
        """Return the words of a normalised response, or none if the response is "unintelligible"."""
        words = list(map(self.correct_word, self.split_response(text)))
        if len(words) == 1 and words[0].spelling == UNINTELLIGIBLE and UNINTELLIGIBLE not in self._vocabulary:
            return []
        return [word for word in words if word.spelling]

    def correct_readings(self, response: WrittenText, words: list[CorrectedWord]) -> WrittenText:
        """Apply spelling correction to every reading. `words` is the corrected default reading."""
        text = " ".join([word.spelling for word in words])
        if text == response.text:
            return response
        if not response.tokens or not text or response.text in self._edits:
            return self._language.parse_text(text) if text.isascii() else WrittenText(text)
        tokens = []
        for default_reading, *other_readings in response.tokens:
            spellings = [self.correct_word(word).spelling for word in default_reading.split()]
            if other_readings:
                tokens.append((" ".join(filter(None, spellings)), *other_readings))
            else:
                tokens += [(word,) for spelling in spellings for word in spelling.split()]
        return response._replace(text=text, tokens=tuple(tokens))

    def look_up_reading(self, words: Sequence[CorrectedWord], reading: str) -> list[CorrectedWord]:
        """Return the words of another `reading` of a response whose corrected default reading is `words`."""
        corrected_words = {word.spelling: word for word in words}
        return [corrected_words.get(word) or self.look_up_word(word) for word in reading.split()]

    def split_response(self, text: str) -> list[str]:
        """Split a response into words, unless the whole phrase has an edit or its own pronunciation."""
        return [text] if text in self._edits or self._vocabulary.get(text) else text.split()

    def collect_corrections(
        self, texts: Iterable[str], row_counts: Iterable[int]
    ) -> tuple[dict[str, CorrectedWord], Counter[str]]:
        """Return the typed words that need review, and the number of rows that contain each.

        `row_counts` is the number of rows with each of the normalised responses `texts`.
        """
        word_counts: Counter[str] = Counter()
        for text, row_count in zip(texts, row_counts, strict=True):
            for word in {
                word for word in self.split_response(text) if self.correct_word(word).correction_type
            }:
                word_counts[word] += row_count
        return {word: self.correct_word(word) for word in word_counts}, word_counts

    def _correct_word(self, typed_word: str) -> CorrectedWord:
        if typed_word in self._edits:
            spelling, phones = self._edits[typed_word]
            variants = (phones,) if phones else self.look_up_word(spelling).variants
            return CorrectedWord(spelling, variants, "edited")
        if typed_word in self._misspellings and typed_word not in self._vocabulary:
            spelling = self._misspellings[typed_word]
            return CorrectedWord(spelling, self.look_up_word(spelling).variants, "misspelling")
        word = self.look_up_word(typed_word)
        if word.correction_type != "guessed" or typed_word in self._vocabulary:
            return word
        if not (correction := self._language.correct_spelling(typed_word, self._vocabulary, self._lexicon)):
            return word
        spelling, correction_type = correction
        variants = word.variants if correction_type == "same phones" else self.look_up_word(spelling).variants
        return CorrectedWord(spelling, variants, correction_type)

    def _look_up_word(self, spelling: str) -> CorrectedWord:
        table_variants, is_known = tuple(self._vocabulary.get(spelling, ())), spelling in self._lexicon
        if table_variants and not is_known:
            return CorrectedWord(spelling, table_variants)
        try:
            variants = table_variants + self._lexicon.list_variants(spelling)
        except InputError:
            return CorrectedWord(spelling, ((),), "no phones")
        return CorrectedWord(spelling, variants, "" if is_known else "guessed")


def read_misspellings(
    path: Path | str = MISSPELLINGS_PATH, language: Language | None = None
) -> dict[str, str]:
    """Read a table with the columns `typed` and `word`, and return each misspelling's correction."""
    table, unescape = open_table(Path(path), [("typed", "word")]), get_unescaper(Path(path))
    corrections: dict[str, str] = {}
    parse_text = get_language(language).parse_text
    for row_number, cells in table.iter_rows():
        typed_word, word = (
            clean_cell(cells[table.columns.index(name)], unescape) for name in ("typed", "word")
        )
        misspelling, correction = parse_text(typed_word).text, parse_text(word).text
        if not correction or len(misspelling.split()) != 1:
            raise InputError(
                f"{path}, row {row_number}: `typed` must be one word, and `word` must be its correction."
            )
        if corrections.setdefault(misspelling, correction) != correction:
            raise InputError(f"{path}, row {row_number}: {typed_word!r} has two corrections. Keep one.")
    return corrections


def build_review_table(
    words: Mapping[str, CorrectedWord],
    response_counts: Mapping[str, int],
    edits: Mapping[str, ReviewEdit],
    language: Language,
) -> pd.DataFrame:
    """Return one row per typed word in `words`, the most frequent first."""
    import pandas as pd

    rows = []
    for typed_word, word in words.items():
        phones = language.inventory.format_phones(word.variants[0])
        if typed_word not in edits:
            automatic = f"{word.spelling} /{phones}/"
        elif edits[typed_word].phones:
            automatic = ""
        else:
            # Phones that follow from an edited spelling are marked as automatic, so that its other
            # pronunciations remain valid when the table is read again.
            automatic = f"(edited) /{phones}/"
        response_count = response_counts.get(typed_word, 0)
        rows.append((typed_word, response_count, word.correction_type, word.spelling, phones, automatic))
    table = pd.DataFrame(sorted(rows, key=lambda row: (-row[1], row[0])), columns=REVIEW_COLUMNS)
    return table if language.tag == DEFAULT_LANGUAGE else table.assign(language=language.tag)


def merge_review_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Combine the review tables of several response tables, summing each word's response count."""
    import pandas as pd

    if not any(map(len, tables)):
        return pd.DataFrame(columns=REVIEW_COLUMNS)
    aggregations = dict.fromkeys(REVIEW_COLUMNS[1:], "first") | {"answers": "sum"}
    merged_table = pd.concat(filter(len, tables)).fillna({"language": DEFAULT_LANGUAGE})
    keys = [name for name in ("typed", "language") if name in merged_table]
    merged_table = merged_table.groupby(keys, as_index=False).agg(aggregations)[merged_table.columns]
    return merged_table.sort_values("answers", ascending=False, kind="stable")


def read_review_edits(
    path: Path | str, default_language: str | None = None
) -> dict[str, dict[str, ReviewEdit]]:
    """Return the rows of a review table that the researcher changed or added.

    They are keyed by language tag and then by normalised typed word. A row without a language has
    `default_language`, or else the table's only language, or else English.
    """
    columns = [*REVIEW_COLUMNS, "language"]
    table = read_table(path, ("typed", "read_as"), known=columns).reindex(columns=columns, fill_value="")
    if len(tags := set(table["language"]) - {""}) == 1:
        default_language = default_language or tags.pop()
    edits: dict[str, dict[str, ReviewEdit]] = {}
    for row_number, typed_cell, _, _, read_as_cell, phones_cell, automatic_cell, tag in table.itertuples():
        try:
            language = get_language(tag or default_language)
            phones = language.inventory.parse_phones(phones_cell)
        except InputError as error:
            raise InputError(f"{path}, row {row_number}: {error}") from error
        typed_word, spelling = language.parse_text(typed_cell).text, language.parse_text(read_as_cell).text
        automatic_spelling, _, automatic_phones = automatic_cell.partition("/")
        if language.inventory.format_phones(phones).upper() == automatic_phones.strip("/ ").upper():
            if automatic_cell and spelling == automatic_spelling.strip().lower():
                continue
            phones = ()
        if not typed_word:
            raise InputError(f"{path}, row {row_number}: `typed` has no word.")
        edit = ReviewEdit(spelling or (typed_word if phones else ""), phones)
        if edits.setdefault(language.tag, {}).setdefault(typed_word, edit) != edit:
            raise InputError(f"{path}, row {row_number}: {typed_cell!r} has two different edits. Keep one.")
    return edits


def check_edits_preserved(path: Path, input_review_path: Path | str | None) -> None:
    """Raise `InputError` if the review table at `path` has edits that `input_review_path` lacks."""
    if not path.exists():
        return
    existing_edits = read_review_edits(path)
    input_edits = read_review_edits(input_review_path) if input_review_path else {}
    if not all(edits.items() <= input_edits.get(tag, {}).items() for tag, edits in existing_edits.items()):
        raise InputError(f"{path} holds your edits. Apply them with --review {path}, or move the file.")
