"""Selection of the readings of a target and a response that agree best.

Each text is a lattice of its readings. Dynamic programming over both lattices finds the pair of readings with
the fewest word errors, and prefers default readings among equals. A span of the response that is another
spelling of a span of the target (colour, "rain coat", "do not") is respelled as in the target. Every score is
then computed from the resulting pair of texts.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, product
from operator import add
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.english.readings import remove_unitless_readings
from babblelab.stimuli.languages.protocol import Language, PronunciationLexicon, Token, WrittenText

MAX_COMPOUND_PARTS = 4
MAX_SINGLE_WORD_PARTS = 16  # replaces MAX_COMPOUND_PARTS if the closed form is a whole text
MAX_UNSPLIT_CELLS = 900  # target tokens times response tokens
ERROR_COST = 10_000  # a reading other than the default costs 1


class Edge(NamedTuple):
    """One word of a reading, or the whole of an empty reading."""

    end_node: int
    word: str
    token_index: int
    cost: int


type Lattice = list[list[Edge]]  # the edges that leave each node; nodes are in topological order
type Span = tuple[Edge, ...]


class Step(NamedTuple):
    """A transition of the alignment."""

    target_span: Span
    response_span: Span
    is_match: bool


class ReadingMatcher:
    """Matches readings. `lexicon` decides whether a compound sounds like its parts."""

    def __init__(self, lexicon: PronunciationLexicon, language: Language | None = None) -> None:
        self._language = get_language(language)
        self._is_compound = cache(partial(self._language.is_compound, lexicon=lexicon))

    def select_readings(self, target: WrittenText, response: WrittenText) -> tuple[str, str]:
        """Return the reading of `target`, and the reading of `response` in the target's spelling."""
        if target.text == response.text or not response.text:
            return target.text, response.text
        target_words, response_words = target.text.split(), response.text.split()
        if (
            target.tokens
            or response.tokens
            or _may_need_alignment(target_words, response_words, self._language)
        ):
            target_tokens, response_tokens = target.list_tokens(), response.list_tokens()
            if target.currencies and response.currencies and target.currencies != response.currencies:
                response_tokens = list(map(remove_unitless_readings, response_tokens))
            target_words, response_words = [], []
            for segments in _split_at_equal_tokens(target_tokens, response_tokens):
                target_segment, response_segment = self._match_segment(*segments)
                target_words += target_segment
                response_words += response_segment
        spellings = dict(
            zip(map(self._language.compute_spelling_key, target_words), target_words, strict=True)
        )
        spellings.update(zip(target_words, target_words, strict=True))
        response_words = [
            spellings.get(word) or spellings.get(self._language.compute_spelling_key(word), word)
            for word in response_words
        ]
        return " ".join(target_words), " ".join(response_words)

    def _match_segment(
        self, target_tokens: Sequence[Token], response_tokens: Sequence[Token]
    ) -> tuple[list[str], list[str]]:
        target_words, response_words = (
            [word for token in tokens for word in token[0].split()]
            for tokens in (target_tokens, response_tokens)
        )
        has_readings = any(len(token) > 1 for token in (*target_tokens, *response_tokens))
        if target_words == response_words or not (
            has_readings or _may_need_alignment(target_words, response_words, self._language)
        ):
            return target_words, response_words
        target_lattice = _build_lattice(target_tokens)
        response_lattice = _build_lattice(
            [(*token, *self._language.expand_contraction(token[0])) for token in response_tokens]
        )
        is_single_word = min(len(target_tokens), len(response_tokens)) == 1
        matches = self._find_matches(
            target_lattice, response_lattice, MAX_SINGLE_WORD_PARTS if is_single_word else MAX_COMPOUND_PARTS
        )
        steps = _align_lattices(target_lattice, response_lattice, matches)
        # A target token with no correct word keeps its default reading. Otherwise an omitted number would
        # always count as its shortest reading.
        matched_tokens = {edge.token_index for step in steps if step.is_match for edge in step.target_span}
        readings: dict[int, list[str]] = defaultdict(list)
        for edge in (edge for step in steps for edge in step.target_span):
            readings[edge.token_index].append(edge.word)
        target_words = [
            word
            for index, token in enumerate(target_tokens)
            for word in (readings[index] if index in matched_tokens or not token[0] else token[0].split())
            if word
        ]
        spans = (step.target_span if step.is_match else step.response_span for step in steps)
        return target_words, [edge.word for span in spans for edge in span if edge.word]

    def _find_matches(
        self, target_lattice: Lattice, response_lattice: Lattice, max_part_count: int
    ) -> dict[tuple[int, int], list[Step]]:
        """Find the equivalent spans, by the target node and the response node at which they start."""
        target_spans: dict[str, list[tuple[int, Span]]] = defaultdict(list)
        for node, span in _generate_spans(target_lattice, response_lattice, max_part_count, self._language):
            for key in _list_span_keys(span, self._language):
                target_spans[key].append((node, span))
        matches: dict[tuple[int, int], list[Step]] = defaultdict(list)
        for response_node, response_span in _generate_spans(
            response_lattice, target_lattice, max_part_count, self._language
        ):
            for key in _list_span_keys(response_span, self._language):
                for target_node, target_span in target_spans.get(key, ()):
                    shorter, longer = sorted((target_span, response_span), key=len)
                    if len(shorter) == 1 and (
                        len(longer) == 1
                        or " " in key
                        or self._is_compound(shorter[0].word, tuple(edge.word for edge in longer))
                    ):
                        matches[target_node, response_node].append(Step(target_span, response_span, True))
        return matches


def _may_need_alignment(target_words: list[str], response_words: list[str], language: Language) -> bool:
    """Check cheaply whether either text may hold a contraction or a compound of the other's words."""
    if any(map(language.expand_contraction, set(target_words).symmetric_difference(response_words))):
        return True
    target_keys, response_keys = (
        list(map(language.compute_spelling_key, words)) for words in (target_words, response_words)
    )
    for parts, closed_forms in ((target_keys, response_keys), (response_keys, target_keys)):
        # A closed form starts with its first two parts, except that "all" loses a letter (altogether).
        starts = f" {' '.join(closed_forms)}"
        if "all" in parts and " al" in starts:
            return True
        spaced_parts = [f" {part}" for part in parts]
        if any(map(starts.__contains__, map(add, spaced_parts, parts[1:], strict=False))):
            return True
    return False


def _split_at_equal_tokens(
    target_tokens: list[Token], response_tokens: list[Token]
) -> Iterator[tuple[list[Token], list[Token]]]:
    """Split a pair into segments, so that alignment does not take quadratic time on a long passage."""
    ends = (len(target_tokens), len(response_tokens))
    is_long = ends[0] * ends[1] > MAX_UNSPLIT_CELLS
    token_ids: dict[Token, int] = {}
    target_ids, response_ids = (
        [token_ids.setdefault(token, len(token_ids)) for token in tokens]
        for tokens in (target_tokens, response_tokens)
    )
    cuts = [(0, 0)]
    for block in Levenshtein.opcodes(target_ids, response_ids):
        start, end = (block.src_start, block.dest_start), (block.src_end, block.dest_end)
        # One equal token stays on each side of a cut, since it may be part of a compound or a contraction.
        if block.tag == "equal" and end[0] - start[0] > 1 and (is_long or start == (0, 0) or end == ends):
            cuts += [(start[0] + 1, start[1] + 1), (end[0] - 1, end[1] - 1)]
    for (target_start, response_start), (target_end, response_end) in pairwise([*cuts, ends]):
        yield target_tokens[target_start:target_end], response_tokens[response_start:response_end]


def _build_lattice(tokens: Sequence[Token]) -> Lattice:
    """Build a lattice in which the readings of a token share their common prefixes."""
    lattice: Lattice = [[]]
    for token_index, token in enumerate(tokens):
        readings = [tuple(reading.split()) or ("",) for reading in token]
        nodes: dict[tuple[str, ...], int] = {(): len(lattice) - 1}
        for prefix in (words[:length] for words in readings for length in range(1, len(words))):
            if prefix not in nodes:
                nodes[prefix] = len(lattice)
                lattice.append([])
                lattice[nodes[prefix[:-1]]].append(Edge(nodes[prefix], prefix[-1], token_index, 0))
        for rank, words in enumerate(readings):
            lattice[nodes[words[:-1]]].append(Edge(len(lattice), words[-1], token_index, min(rank, 1)))
        lattice.append([])
    return lattice


def _generate_spans(
    lattice: Lattice, other_lattice: Lattice, max_length: int, language: Language
) -> Iterator[tuple[int, Span]]:
    """Yield the paths that may match a word of `other_lattice`, each with its start node."""
    other_words = {edge.word for edges in other_lattice for edge in edges}
    other_forms = [
        *map(language.compute_spelling_key, other_words),
        *(
            expansion.replace(" ", "")
            for word in other_words
            for expansion in language.expand_contraction(word)
        ),
    ]
    starts = f" {' '.join(other_forms)}"
    for node, edges in enumerate(lattice):
        spans: list[Span] = [(edge,) for edge in edges if edge.word]
        while spans:
            span = spans.pop()
            yield node, span
            letters = "".join(language.compute_spelling_key(edge.word) for edge in span)
            if len(span) < max_length and (letters == "all" or f" {letters}" in starts):
                spans += [(*span, edge) for edge in lattice[span[-1].end_node] if edge.word]


def _list_span_keys(span: Span, language: Language) -> list[str]:
    """List the closed forms of `span`, and the forms with spaces under which it matches a contraction."""
    keys = [language.compute_spelling_key(edge.word) for edge in span]
    if len(span) == 1:
        return [*keys, *language.expand_contraction(span[0].word)]
    span_keys = ["".join(keys), " ".join(edge.word for edge in span)]
    return [*span_keys, "al" + "".join(keys[1:])] if keys[0] == "all" and language.code == "en" else span_keys


def _align_lattices(
    target_lattice: Lattice, response_lattice: Lattice, matches: dict[tuple[int, int], list[Step]]
) -> list[Step]:
    """Return the steps of the cheapest alignment of a path through each lattice."""
    best: dict[tuple[int, int], tuple[int, tuple[int, int], Span, Span, bool]] = {}
    best[0, 0] = (0, (0, 0), (), (), False)
    target_moves, response_moves = (
        [
            [(edge.end_node, edge.cost, bool(edge.word), (edge,)) for edge in edges] + [(node, 0, False, ())]
            for node, edges in enumerate(lattice)
        ]
        for lattice in (target_lattice, response_lattice)
    )
    for cell in product(range(len(target_lattice)), range(len(response_lattice))):
        cost = best[cell][0]
        for target_span, response_span, _ in matches.get(cell, ()):
            end = (target_span[-1].end_node, response_span[-1].end_node)
            total = cost + sum(edge.cost for edge in (*target_span, *response_span))
            if end not in best or total < best[end][0]:
                best[end] = (total, cell, target_span, response_span, True)
        for target_end, target_cost, has_target_word, target_span in target_moves[cell[0]]:
            for response_end, response_cost, has_response_word, response_span in response_moves[cell[1]]:
                end = (target_end, response_end)
                total = (
                    cost + target_cost + response_cost + ERROR_COST * (has_target_word or has_response_word)
                )
                if end not in best or total < best[end][0]:
                    best[end] = (total, cell, target_span, response_span, False)
    steps = []
    cell = (len(target_lattice) - 1, len(response_lattice) - 1)
    while cell != (0, 0):
        _, cell, target_span, response_span, is_match = best[cell]
        steps.append(Step(target_span, response_span, is_match))
    return steps[::-1]
