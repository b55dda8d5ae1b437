"""Expands a list of words into one task per token.

Every word is validated before any is learned. This module does not import torch, so an invalid word is
reported immediately.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from babblelab.learner.motor.prosody import Phrase, plan_phrases
from babblelab.learner.motor.utterance import FOCUS_MARK, format_utterance_text, parse_utterance
from babblelab.learner.motor.variation import TokenVariation, draw_variations
from babblelab.learner.settings import Settings
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import Phones, Pronunciation, PronunciationSource, parse_phones
from babblelab.stimuli.word_entries import Word, check_abbreviations, log_pronunciations, pronounce_entry

MAX_TOKENS = 100_000
MAX_UTTERANCE_DURATION_S = 80
TRIALS_PER_PHONE_FROM_REPERTOIRE = 450
TRIALS_PER_PHONE_FROM_NEUTRAL = 1500
TRIALS_PER_PHRASE = 320
MAX_CITATION_SYLLABLES, MAX_CITATION_PHONES = 3, 12  # a longer word is learned as connected speech
MIN_BUDGETED_PHONES = 3
TRIALS_BY_OPTIMISER = {"anneal": 22_000, "tpe": 5000}  # as in Xu et al. (2024) and van Niekerk et al. (2023)


@dataclass(frozen=True)
class TokenTask:
    """The specification of one token of one word or utterance.

    Attributes:
        text: The normalised spelling or, if its punctuation or focus matters, the text as typed.
        phrases: The phrases of connected speech, or none for a word in its citation form.
    """

    text: str
    phones: Phones
    phones_source: PronunciationSource
    token_number: int  # from 1
    settings: Settings
    phrases: Sequence[Phrase] = ()

    @property
    def stem(self) -> str:
        """The stem of the token's file names. Text that is unsafe in a file name gets a unique hash."""
        if re.fullmatch(r"[a-z]{1,40}", self.text):
            return f"{self.text}_{self.token_number}"
        slug = re.sub(r"[^a-z]+", "-", self.text.lower())[:40].strip("-") or "word"
        digest = hashlib.sha256(self.text.encode()).hexdigest()
        return f"{slug}-{digest[:6]}_{self.token_number}"

    @property
    def seed(self) -> int:
        return self.settings.seed + self.token_number - 1

    @property
    def trial_count(self) -> int:
        """The number of trials per pass, or per phrase."""
        if self.settings.trials is not None:
            return self.settings.trials
        if self.phrases:
            return TRIALS_PER_PHRASE
        if self.settings.optimiser in TRIALS_BY_OPTIMISER:
            return TRIALS_BY_OPTIMISER[self.settings.optimiser]
        is_neutral = self.settings.resolved_start == "neutral"
        trials_per_phone = TRIALS_PER_PHONE_FROM_NEUTRAL if is_neutral else TRIALS_PER_PHONE_FROM_REPERTOIRE
        return trials_per_phone * max(len(self.phones), MIN_BUDGETED_PHONES)

    def create_rng(self) -> np.random.Generator:
        """Seed a generator from the word, condition and seed, so that other tokens do not affect this one."""
        digest = hashlib.sha256(repr((self.text, self.settings.condition, self.seed)).encode()).digest()
        return np.random.default_rng(int.from_bytes(digest))

    def draw_variations(self) -> Sequence[TokenVariation | None]:
        """Draw the offsets of each phrase, or of the one word. They are the same in every call."""
        phone_counts = [len(phrase.phones) for phrase in self.phrases] or [len(self.phones)]
        if not self.settings.variation:
            return [None] * len(phone_counts)
        (rng,) = self.create_rng().spawn(1)  # independent of the search's random numbers
        return draw_variations(phone_counts, self.settings.variation, rng)


def build_token_tasks(
    words: Iterable[Word], token_count: int, settings: Settings, lexicon: Lexicon
) -> list[TokenTask]:
    """Return `token_count` tasks for each distinct word. Raise `InputError` if a word cannot be learned."""
    word_list = list(words)
    if not word_list:
        raise InputError("There are no words to learn.")
    total_token_count = token_count * len(set(map(str, word_list)))
    if not 1 <= total_token_count <= MAX_TOKENS:
        raise InputError(f"A run may learn from 1 to {MAX_TOKENS:,} tokens, not {total_token_count:,}.")

    check_abbreviations(word_list, lexicon)
    tasks: dict[str, TokenTask] = {}
    for word in word_list:
        task = _build_first_task(word, settings, lexicon)
        if tasks.setdefault(task.text, task).phones != task.phones:
            raise InputError(f"{task.text!r} is listed with two pronunciations. Learn them in separate sets.")
    return [
        replace(task, token_number=number) for task in tasks.values() for number in range(1, token_count + 1)
    ]


def _build_first_task(entry: Word, settings: Settings, lexicon: Lexicon) -> TokenTask:
    """Return the first token of an entry: a short word in its citation form, or else connected speech."""
    spelling, user_phones = (entry, None) if isinstance(entry, str) else entry
    arpabet = user_phones if isinstance(user_phones, str) else " ".join(user_phones or ())
    utterance = parse_utterance(spelling, lexicon, parse_phones(arpabet))
    words = utterance.words
    is_short = sum(len(word.vowel_indices) for word in words) <= MAX_CITATION_SYLLABLES
    is_plain = [word.boundary for word in words if word.boundary] == [
        "statement"
    ] and FOCUS_MARK not in spelling
    is_citation = is_short and is_plain and len(utterance.phones) <= MAX_CITATION_PHONES
    if is_citation and (len(words) == 1 or not settings.supports_connected_speech):
        text, pronunciation = pronounce_entry(entry, lexicon)
        return TokenTask(text, pronunciation.phones, pronunciation.source, 1, settings)
    if not settings.supports_connected_speech:
        raise InputError(
            f"{spelling!r} needs the motor model 'graded', the optimiser 'cma', one pass and no templates. "
            f"The other methods learn words of up to {MAX_CITATION_SYLLABLES} syllables and "
            f"{MAX_CITATION_PHONES} phones."
        )
    phrases = plan_phrases(utterance, settings.prosody)
    duration_s = sum(sum(phrase.prosody.durations_s) + phrase.prosody.pauses_s[-1] for phrase in phrases)
    if duration_s / settings.rate > MAX_UTTERANCE_DURATION_S:
        raise InputError(
            f"The utterance that begins {' '.join(spelling.split()[:5])!r} would last "
            f"{duration_s / settings.rate:.0f} s, but the limit is {MAX_UTTERANCE_DURATION_S} s."
        )
    return TokenTask(
        format_utterance_text(spelling), utterance.phones, utterance.source, 1, settings, phrases
    )


def log_task_phones(tasks: Iterable[TokenTask]) -> None:
    """Log the phones of each distinct entry among `tasks`, or only those of its guessed words."""
    entries = []
    for task in tasks:
        words = [word for phrase in task.phrases for word in phrase.words if word.source == "guessed"]
        guesses = [(word.text, Pronunciation(word.phones, word.source)) for word in words]
        entries += guesses or [(task.text, Pronunciation(task.phones, task.phones_source))]
    log_pronunciations(entries)
