"""Learning a repertoire's offsets by context, by babbling random phrases and isolated words.

Each utterance is used for one generation of the search. The step that it suggests for a phone is shared among
that phone's contexts, each of which learns more slowly the more often it has occurred.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
from pydantic import BaseModel

from babblelab.learner.bundle import Learner
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.prosody import Phrase, plan_phrases
from babblelab.learner.motor.repertoire import ContextOffsets, Repertoire, list_contexts
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.motor.utterance import FUNCTION_WORDS, WEAK_FORMS, parse_utterance
from babblelab.learner.runs.workers import run_tasks
from babblelab.learner.settings import Settings
from babblelab.learner.training.trainer import CheckpointDirectory
from babblelab.learner.utterance_learning import build_phrase_plan, create_phrase_search
from babblelab.stimuli.files import write_file
from babblelab.stimuli.lexicon import Lexicon, load_dictionary
from babblelab.stimuli.phones import VOWELS, Phones
from babblelab.stimuli.progress import track_progress

type UtteranceKind = Literal["phrase", "word"]

WORDS_PER_PHRASE = 7
FUNCTION_WORD_PROBABILITY = 0.4
WEAK_FORM_REPEATS = 5  # articles and the like are this many times as frequent as other function words
SYLLABLE_COUNT_PROBABILITIES = {1: 0.6, 2: 0.32, 3: 0.08}
ENDINGS = ".....,?"
MONOSYLLABLE_PROBABILITY = 0.8  # of an isolated word
MIN_CLUSTER_COUNT = 5  # among the dictionary's monosyllables; rarer onsets and codas are mostly foreign

LEARNING_RATE = 0.2  # of each context, at its first occurrence
HALVING_COUNT = 25  # a context's learning rate is inversely proportional to the root of 1 + count / this
OFFSET_DECAY = 0.004  # of an offset, per unit of learning rate
MIN_STORED_OFFSET = 0.015

UTTERANCES_PER_ROUND = 100  # between checkpoints


class _BabblingState(BaseModel):
    """A repertoire in training, and the number of occurrences of each context so far."""

    repertoire: Repertoire
    counts: Counter[str] = Counter()


def learn_context_offsets(
    learner: Learner,
    repertoire: Repertoire,
    kind: UtteranceKind,
    utterance_count: int,
    seed: int,
    checkpoints: CheckpointDirectory,
) -> Repertoire:
    """Return `repertoire` with the offsets that babbling `utterance_count` utterances of `kind` gives it."""
    state, starts = _BabblingState(repertoire=repertoire), range(0, utterance_count, UTTERANCES_PER_ROUND)
    for start in track_progress(starts, f"Babbling {kind}s", len(starts)):
        checkpoint_path = checkpoints.get_path(f"{kind}s-{start}.json")
        if not checkpoint_path.exists():
            task = (
                learner,
                state,
                kind,
                min(UTTERANCES_PER_ROUND, utterance_count - start),
                (seed, start, 1),
            )
            ((_, state),) = run_tasks(_run_context_round, [task], 1)
            write_file(checkpoint_path, state.model_dump_json().encode())
        state = _BabblingState.model_validate_json(checkpoint_path.read_bytes())
    offsets = {"contexts": state.repertoire.contexts, "word_contexts": state.repertoire.word_contexts}
    return state.repertoire.model_copy(update={name: _round_offsets(offsets[name]) for name in offsets})


@cache
def _list_words_by_syllable_count() -> dict[int, list[str]]:
    words: dict[int, list[str]] = {count: [] for count in SYLLABLE_COUNT_PROBABILITIES}
    for word, pronunciations in load_dictionary().items():
        syllable_count = sum(map(str.isdigit, pronunciations.partition("|")[0].partition("#")[0]))
        if word.isalpha() and syllable_count in words:
            words[syllable_count].append(word)
    return words


def _sample_phrase(rng: np.random.Generator) -> Phrase:
    function_words = [*sorted(FUNCTION_WORDS), *sorted(WEAK_FORMS) * WEAK_FORM_REPEATS]
    words = []
    for index in range(WORDS_PER_PHRASE):
        syllable_count = int(
            rng.choice(list(SYLLABLE_COUNT_PROBABILITIES), p=list(SYLLABLE_COUNT_PROBABILITIES.values()))
        )
        is_function_word = index < WORDS_PER_PHRASE - 1 and rng.random() < (
            0.7 if index == 0 else FUNCTION_WORD_PROBABILITY
        )
        candidates = function_words if is_function_word else _list_words_by_syllable_count()[syllable_count]
        words.append(candidates[rng.integers(len(candidates))])
    utterance = parse_utterance(" ".join(words) + ENDINGS[rng.integers(len(ENDINGS))], Lexicon())
    return plan_phrases(utterance, Settings.prosody)[0]


@cache
def _count_clusters() -> tuple[Counter[Phones], Counter[Phones]]:
    """Count the onsets and the codas of the dictionary's monosyllables."""
    onsets, codas, lexicon = Counter[Phones](), Counter[Phones](), Lexicon()
    for word in _list_words_by_syllable_count()[1]:
        phones = lexicon.pronounce(word).phones
        vowel_index = next(index for index, phone in enumerate(phones) if phone[-1].isdigit())
        onsets[phones[:vowel_index]] += 1
        codas[phones[vowel_index + 1 :]] += 1
    return onsets, codas


def _sample_cluster(counts: Counter[Phones], rng: np.random.Generator) -> Phones:
    """Sample in proportion to the square root of the count, so that rare phones are practised too."""
    weights = np.array([count**0.5 * (count >= MIN_CLUSTER_COUNT) for count in counts.values()])
    return list(counts)[rng.choice(len(weights), p=weights / weights.sum())]


def _sample_word(rng: np.random.Generator) -> Phones:
    """Sample a random onset, vowel and coda, or else a dictionary word of two syllables."""
    if rng.random() >= MONOSYLLABLE_PROBABILITY:
        words = _list_words_by_syllable_count()[2]
        return Lexicon().pronounce(words[rng.integers(len(words))]).phones
    onset, coda = (_sample_cluster(counts, rng) for counts in _count_clusters())
    return (*onset, f"{rng.choice(sorted(VOWELS))}1", *coda)


def _run_context_round(
    task: tuple[Learner, _BabblingState, UtteranceKind, int, Sequence[int]],
) -> _BabblingState:
    """Babble a series of utterances. `task` is a learner, the state, the kind, a count and a seed."""
    learner, state, kind, utterance_count, seed = task
    state, rng, settings = state.model_copy(deep=True), np.random.default_rng(seed), Settings()
    repertoire, counts = state.repertoire, state.counts
    learner, losses = replace(learner, repertoire=repertoire), []
    for _ in range(utterance_count):
        if kind == "phrase":
            plan = build_phrase_plan(learner, settings, _sample_phrase(rng))
        else:
            plan = MotorPlan(build_segments("", _sample_word(rng)), learner.speaker)
        search, contexts = create_phrase_search(learner, settings, plan, rng), list_contexts(plan)
        steps = search.estimate_step().tolist()
        for name, position, step in zip(plan.parameter_names, plan.parameter_positions, steps, strict=True):
            for context in () if position is None else contexts[position]:
                offsets = repertoire.get_context_offsets(plan).setdefault(context, {})
                offset = offsets.get(name, 0.0)
                rate = LEARNING_RATE / (1 + counts[context] / HALVING_COUNT) ** 0.5
                offsets[name] = offset + rate * (step - OFFSET_DECAY * offset)
        counts.update(context for names in contexts for context in names)
        losses += search.losses
    repertoire.learning[f"{kind}_loss"] = round(float(np.mean(losses)), 3)
    return state


def _round_offsets(contexts: ContextOffsets) -> ContextOffsets:
    """Return the offsets sorted and rounded, and without the negligible ones."""
    return {
        context: {
            name: round(offset, 2) for name, offset in offsets.items() if abs(offset) >= MIN_STORED_OFFSET
        }
        for context, offsets in sorted(contexts.items())
    }
