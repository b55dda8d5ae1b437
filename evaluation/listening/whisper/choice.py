"""Whisper's scores for a closed set whose alternatives have equal priors, as they do for a human listener.

Whisper estimates P(text | audio), which includes its language prior P(text): it prefers "good" to "booed".
By Bayes' rule, dividing by that prior leaves the acoustic evidence. The prior is estimated from two fixed
non-word inputs, so it depends only on the model and the closed set, never on the target or on other clips.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from babblelab.evaluation.listening.recogniser import (
    CLIP_RATE_HZ,
    ChoiceScores,
    ClosedSet,
    get_word_separator,
)
from babblelab.evaluation.listening.spellings import list_choice_spellings
from babblelab.evaluation.listening.whisper.dictation import (
    WhisperTranscriber,
    load_tokenizer,
    synthesise_schwa,
)
from babblelab.evaluation.listening.whisper.network import WhisperDecoder, WhisperNetwork
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError

type TokenSequence = tuple[int, ...]

# Bayes' rule gives 1, but non-word inputs underestimate the prior.
# The value was tuned on a third of Hillenbrand's speakers.
PRIOR_WEIGHT = 1.25
MAX_TREE_NODES = 512  # per decoder pass; the logits take 0.2 MB per node


class ChoiceScorer:
    """Scores closed sets for 16 kHz clips that fit in one window, caching transcripts and priors per set."""

    def __init__(self, transcriber: WhisperTranscriber) -> None:
        self._transcriber = transcriber
        self._network = transcriber.fast_network
        self._tokenizer = tokenizer = transcriber.tokenizer
        # A transcript is complete when it is followed by punctuation, a timestamp or the end of text.
        punctuation_tokens = [token for token in range(tokenizer.eot) if not self._has_letters(token)]
        special_tokens = range(tokenizer.eot, transcriber.model.dims.n_vocab)
        self._end_tokens = torch.tensor([*punctuation_tokens, *special_tokens])
        self._transcripts: dict[ClosedSet, list[list[TokenSequence]]] = {}
        self._log_priors: dict[ClosedSet, Tensor] = {}

    def score_choices(self, clip: Audio, closed_set: ClosedSet) -> ChoiceScores:
        """Return each alternative's log probability minus its weighted log prior."""
        audio_features = self._transcriber.encode_clips(self._network, [clip])[0]
        log_probabilities = self._compute_log_probabilities(audio_features, closed_set)
        log_priors = self.estimate_log_priors(closed_set)
        evidence, non_word_evidence = (
            values - PRIOR_WEIGHT * log_priors for values in (log_probabilities, log_priors)
        )
        return ChoiceScores(
            evidence.tolist(), self._transcriber.describe_arithmetic(clip), non_word_evidence.tolist()
        )

    def estimate_log_priors(self, closed_set: ClosedSet) -> Tensor:
        """Return each alternative's mean log probability over the non-word inputs."""
        if closed_set not in self._log_priors:
            log_probabilities = [
                self._compute_log_probabilities(audio_features, closed_set)
                for audio_features in self._non_word_features
            ]
            self._log_priors[closed_set] = torch.stack(log_probabilities).mean(0)
        return self._log_priors[closed_set]

    @cached_property
    def _non_word_features(self) -> Tensor:
        silence = Audio(np.zeros(1, np.float32), CLIP_RATE_HZ)
        return self._transcriber.encode_clips(self._network, [silence, synthesise_schwa()])

    @torch.inference_mode()
    def _compute_log_probabilities(self, audio_features: Tensor, closed_set: ClosedSet) -> Tensor:
        """Return each alternative's log probability, marginalised over its spellings."""
        if closed_set not in self._transcripts:
            self._transcripts[closed_set] = [
                self._build_transcripts(closed_set, choice) for choice in closed_set.choices
            ]
        groups = self._transcripts[closed_set]
        transcripts = [transcript for group in groups for transcript in group]
        log_likelihoods = compute_log_likelihoods(
            self._network, audio_features, self._get_start_tokens(closed_set), transcripts, self._end_tokens
        )
        group_log_likelihoods = log_likelihoods.split([len(group) for group in groups])
        return torch.stack([values.logsumexp(0) for values in group_log_likelihoods])

    def _get_start_tokens(self, closed_set: ClosedSet) -> TokenSequence:
        tokenizer = load_tokenizer(self._transcriber.model, closed_set.language)
        return *tokenizer.sot_sequence, tokenizer.timestamp_begin

    def _build_transcripts(self, closed_set: ClosedSet, choice: str) -> list[TokenSequence]:
        """Tokenise every spelling and capitalisation of `choice` within the carrier phrase."""
        spellings = list_choice_spellings(closed_set, choice, self._is_single_token)
        forms = [form for spelling in spellings for form in (spelling, spelling.capitalize())]
        if " " not in choice:
            forms.append(choice.upper())  # Whisper writes some short words as acronyms
        phrases = map(closed_set.add_carrier, forms)
        separator = get_word_separator(closed_set.language)
        if closed_set.carrier_prefix:
            texts = {f"{separator}{phrase[0].upper()}{phrase[1:]}" for phrase in phrases}
        else:
            texts = {f"{separator}{phrase}" for phrase in phrases}
        transcripts = [tuple(self._tokenizer.encode(text)) for text in sorted(texts)]
        token_count = len(self._get_start_tokens(closed_set)) + max(map(len, transcripts))
        if token_count > self._transcriber.model.dims.n_text_ctx:
            raise InputError(
                f"The choice {closed_set.add_carrier(choice)[:60]!r}... is too long for Whisper."
            )
        return transcripts

    def _is_single_token(self, word: str) -> bool:
        return len(self._tokenizer.encode(f" {word}")) == 1

    def _has_letters(self, token: int) -> bool:
        text = self._tokenizer.decode([token])
        return any(character.isalnum() or character in "'\ufffd" for character in text)


def compute_log_likelihoods(
    network: WhisperNetwork,
    audio_features: Tensor,
    start_tokens: TokenSequence,
    transcripts: Sequence[TokenSequence],
    end_tokens: Tensor,
) -> Tensor:
    """Score many transcripts of one clip, with one decoder pass per prefix tree of their tokens.

    Returns:
        For each transcript, the log probability that it follows `start_tokens` and is followed by one of
        `end_tokens`.
    """
    log_likelihoods = []
    for tree_transcripts, nodes in _build_prefix_trees(start_tokens, transcripts):
        ancestor_mask = torch.eye(len(nodes), dtype=torch.bool)
        for prefix, node in nodes.items():
            if len(prefix) > 1:
                ancestor_mask[node] |= ancestor_mask[nodes[prefix[:-1]]]
        tokens = torch.tensor([prefix[-1] for prefix in nodes], device=audio_features.device)
        decoder = WhisperDecoder(network, {0: audio_features})
        states = decoder.append_tokens(tokens[None], ancestor_mask.to(tokens.device))[0]
        next_token_scores = decoder.compute_logits(states).log_softmax(-1)
        node_scores = next_token_scores[[nodes.get(prefix[:-1], 0) for prefix in nodes], tokens]
        node_scores[: len(start_tokens)] = 0
        final_nodes = [nodes[start_tokens + transcript] for transcript in tree_transcripts]
        path_scores = ancestor_mask[final_nodes].to(node_scores) @ node_scores
        end_scores = next_token_scores[:, end_tokens][final_nodes].logsumexp(-1)
        log_likelihoods.append(path_scores + end_scores)
    return torch.cat(log_likelihoods)


def _build_prefix_trees(
    start_tokens: TokenSequence, transcripts: Sequence[TokenSequence]
) -> Iterator[tuple[list[TokenSequence], dict[TokenSequence, int]]]:
    """Yield consecutive groups of transcripts, each with a node index per distinct prefix, parents first."""
    group: list[TokenSequence] = []
    nodes: dict[TokenSequence, int] = {}
    for transcript in transcripts:
        if group and len(nodes) + len(transcript) > MAX_TREE_NODES:
            yield group, nodes
            group, nodes = [], {}
        group.append(transcript)
        tokens = start_tokens + transcript
        for length in range(1, len(tokens) + 1):
            nodes.setdefault(tokens[:length], len(nodes))
    yield group, nodes
