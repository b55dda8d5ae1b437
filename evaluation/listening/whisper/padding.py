"""An approximation of Whisper's encoder for short clips, which merges the positions of the padding.

A word fills under 5% of the 30 s window. The states of the remaining positions depend mostly on the position
and only a little on the clip, so they are computed once, for a reference clip. For any other clip, only the
speech and a few representative positions of the padding pass through the layers. Every other position keeps
its reference state, plus the change at the representative that it resembles most. Attention still spans the
whole window, which a shortened context does not.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from babblelab.evaluation.listening.whisper.network import (
    WhisperNetwork,
    compute_attention,
    count_varying_positions,
)

REPRESENTATIVE_COUNT = 32
POSITION_STEP = 16  # the speech is rounded up to a multiple of this, and followed by as many exact positions
COMPARED_LAYER_STEP = 3  # the similarity of positions is measured at every third layer


class MergedPaddingEncoder:
    """An encoder of short clips on the CPU.

    Args:
        network: The weights and their precision.
        reference_log_mel: The spectrogram (1, bands, frames) of a short, speech-like clip.
    """

    @torch.inference_mode()
    def __init__(self, network: WhisperNetwork, reference_log_mel: Tensor) -> None:
        self._network, encoder = network, network.model.encoder
        self._reference_keys_and_values: list[tuple[Tensor, Tensor]] = []
        states, compared_states = network.embed_spectrograms(reference_log_mel), []
        for layer_number, block in enumerate(encoder.blocks, 1):
            query, key, value = network.project_query_key_value(block.attn, block.attn_ln(states))
            self._reference_keys_and_values.append((key, value))
            network.complete_encoder_block(block, states, compute_attention(query, key, value))
            if layer_number % COMPARED_LAYER_STEP == 1:
                compared_states.append(functional.layer_norm(states[0], states.shape[-1:]))
        self._reference_features = encoder.ln_post(states)
        descriptors = torch.cat([*compared_states, self._reference_features[0]], 1)
        distances = torch.cdist(descriptors, descriptors)
        self._group_positions: Callable[[int], tuple[Tensor, Tensor]] = cache(
            lambda exact_count: group_positions(distances, exact_count)
        )

    def encode_spectrograms(self, log_mels: Tensor) -> Tensor:
        """Approximate `WhisperNetwork.encode_spectrograms`, for clips that fill well under one window."""
        network, speech_count = self._network, count_varying_positions(log_mels)
        positions, sources = self._group_positions((-(-speech_count // POSITION_STEP) + 1) * POSITION_STEP)

        def expand_positions(values: Tensor, reference: Tensor) -> Tensor:
            return reference + (values - reference[..., positions, :]).index_select(-2, sources)

        encoder, states = network.model.encoder, network.embed_spectrograms(log_mels)[:, positions]
        for block, references in zip(encoder.blocks, self._reference_keys_and_values, strict=True):
            query, key, value = network.project_query_key_value(block.attn, block.attn_ln(states))
            heads = compute_attention(query, *map(expand_positions, (key, value), references, strict=True))
            network.complete_encoder_block(block, states, heads)
        return expand_positions(encoder.ln_post(states), self._reference_features).to(network.dtype)


def group_positions(distances: Tensor, exact_count: int) -> tuple[Tensor, Tensor]:
    """Select representatives of the positions from `exact_count` onwards, by greedy k-medoids.

    Args:
        distances: The distances (positions, positions) between the reference states.
        exact_count: The number of leading positions that represent only themselves.

    Returns:
        The positions to compute, and for every position of the window an index into them.
    """
    distances = distances[exact_count:, exact_count:]
    nearest_distances, representatives = distances.amax(0), []
    for _ in range(REPRESENTATIVE_COUNT):
        representatives.append(int(torch.minimum(distances, nearest_distances).sum(1).argmin()))
        nearest_distances = torch.minimum(nearest_distances, distances[representatives[-1]])
    exact_positions = torch.arange(exact_count)
    return (
        torch.cat([exact_positions, exact_count + torch.tensor(representatives)]),
        torch.cat([exact_positions, exact_count + distances[representatives].argmin(0)]),
    )
