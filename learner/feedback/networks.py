"""The perception networks: the phone recogniser and the syllable encoders.

The phone recogniser: an ensemble of small time-delay neural networks that label every 10 ms frame.

A frame's state is silence, or the beginning, middle or end of a phone. Each ensemble member predicts that
state, the previous phone and the next phone. Predicting the context makes it use formant transitions, which
are the cue to a stop's place of articulation.

The attribute names of the modules and the constructor arguments of `PhoneRecogniser` are keys in saved
models, so they must not be renamed.

The syllable encoders of Xu et al. (2024) and van Niekerk et al. (2023).

An encoder maps the waveform of a syllable to an embedding with three slots: onset, vowel and coda. The ideal
embedding is one-hot in each slot that the syllable fills, and zero in the others.

The layer and buffer names and the constructor arguments of `SyllableEncoder` are keys in saved models, so
they must not be renamed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array
from babblelab.learner.feedback.features import (
    BAND_COUNT,
    PAPER_FEATURE_CONFIGS,
    FeatureConfig,
    compute_log_mel,
    compute_mfccs,
)
from babblelab.stimuli.phones import PHONES, VOWELS, Phones, strip_stress

LABELS = ("silence", *sorted(PHONES))
SILENCE = 0  # as a label and as a state
STATES_PER_PHONE = 3
# Silence uses only the first of its states, so `state // STATES_PER_PHONE` is always an index into LABELS.
STATE_COUNT = STATES_PER_PHONE * len(LABELS)
HEAD_SIZES = (STATE_COUNT, len(LABELS), len(LABELS))  # state, previous phone, next phone

LOG_MEL_FLOOR = -16.0  # 70 dB below the strongest frame, so that digital silence resembles a quiet room
DILATIONS = (1, 1, 2, 2, 3, 1)  # in steps of 20 ms; the receptive field is about 220 ms on each side

MAX_FRAMES = 200  # one second
CORPUS_BANDWIDTH_HZ = 8000.0  # LibriSpeech has no higher frequencies, so an encoder must not use any
SILENCE_THRESHOLD = -11.0  # log energy, 48 dB below the strongest frame


def get_state_index(phone: str, substate: int) -> int:
    """Return the state for the beginning (0), middle (1) or end (2) of `phone`, which has no stress mark."""
    return STATES_PER_PHONE * LABELS.index(phone) + substate


def build_frame_labels(states: NDArray[np.int16]) -> NDArray[np.int16]:
    """Build the labels (frames, 3) for `states` (frames,): state, previous phone and next phone.

    The context of a silent frame is silence, because a pause has no cue to the adjacent phones.
    """
    phones = states // STATES_PER_PHONE
    is_phone_start = np.r_[True, (np.diff(phones) != 0) | (np.diff(states) < 0)]
    sequence = np.r_[SILENCE, phones[is_phone_start], SILENCE]
    positions = np.cumsum(is_phone_start)
    labels = np.stack([states, sequence[positions - 1], sequence[positions + 1]], 1).astype(np.int16)
    labels[states == SILENCE] = SILENCE
    return labels


def _splice_context(activations: torch.Tensor, dilation: int) -> torch.Tensor:
    """Concatenate each step of `activations` (clips, steps, channels) with the steps at ±`dilation`.

    The first and last steps are repeated as padding.
    """
    left_padding = activations[:, :1].expand(-1, dilation, -1)
    right_padding = activations[:, -1:].expand(-1, dilation, -1)
    padded = torch.cat([left_padding, activations, right_padding], 1)
    return torch.cat([padded[:, : -2 * dilation], activations, padded[:, 2 * dilation :]], -1)


class TimeDelayBlock(nn.Module):
    """A residual block over three time steps that are `dilation` apart."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.gather = nn.Linear(3 * width, width)
        self.mix = nn.Linear(width, width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, activations: torch.Tensor) -> torch.Tensor:
        hidden = functional.relu(self.gather(_splice_context(self.norm(activations), self.dilation)))
        return activations + self.mix(self.dropout(hidden))


class TimeDelayNetwork(nn.Module):
    """One member of the ensemble. It processes two frames per time step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(6 * BAND_COUNT, width), nn.ReLU(), nn.Linear(width, width))
        self.blocks = nn.Sequential(*(TimeDelayBlock(width, dilation) for dilation in DILATIONS))
        self.heads = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * sum(HEAD_SIZES)))

    def forward(self, log_mel: torch.Tensor) -> torch.Tensor:
        """Map `log_mel` (clips, frames, bands) to logits (clips, frames, classes); `frames` must be even."""
        clip_count, frame_count, _ = log_mel.shape
        inputs = (functional.softplus(log_mel - LOG_MEL_FLOOR) / 4 - 1.5).to(next(self.parameters()))
        frame_pairs = inputs.reshape(clip_count, frame_count // 2, 2 * BAND_COUNT)
        activations = self.stem(_splice_context(frame_pairs, 1))
        return self.heads(self.blocks(activations)).reshape(clip_count, frame_count, -1)


@dataclass(frozen=True)
class FramePosteriors:
    """Log posteriors (clips, frames, classes) of the three output heads, averaged over the ensemble."""

    state: torch.Tensor
    previous_phone: torch.Tensor
    next_phone: torch.Tensor


class PhoneRecogniser(nn.Module):
    """An ensemble of `members` time-delay networks, each with `width` channels."""

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(TimeDelayNetwork(width) for _ in range(members))

    def forward(self, log_mel: torch.Tensor, member_indices: Sequence[int] = ()) -> FramePosteriors:
        """Label `log_mel` (clips, frames, bands) with the members in `member_indices`, or by default all.

        The average is taken over log probabilities, so a class scores highly only if every member agrees.
        """
        frame_count = log_mel.shape[1]
        padded = torch.cat([log_mel, log_mel[:, -1:]], 1) if frame_count % 2 else log_mel
        members = [self.members[index] for index in member_indices] or self.members
        logits = torch.stack([member(padded)[:, :frame_count] for member in members]).float()
        return FramePosteriors(*(head.log_softmax(-1).mean(0) for head in logits.split(HEAD_SIZES, -1)))


@dataclass(frozen=True)
class SyllableInventory:
    """The phones that an encoder can represent in each slot.

    A vowel with the stress mark 0 is distinguished from its stressed form.
    """

    onsets: tuple[str, ...]
    vowels: tuple[str, ...]
    codas: tuple[str, ...] = ()

    @property
    def slots(self) -> NDArray[np.intp]:
        """The slot of each output: 0 for the onset, 1 for the vowel, 2 for the coda."""
        return np.repeat([0, 1, 2], [len(self.onsets), len(self.vowels), len(self.codas)])

    def encode_syllable(self, phones: Phones) -> Float32Array | None:
        """Return the ideal embedding of `phones`, or None if the inventory cannot represent them."""
        base_phones = strip_stress(phones)
        vowel_index = next(index for index, phone in enumerate(base_phones) if phone in VOWELS)
        keeps_stress_mark = phones[vowel_index].endswith("0") and self.codas
        slots = (
            (" ".join(base_phones[:vowel_index]), self.onsets),
            (phones[vowel_index] if keeps_stress_mark else base_phones[vowel_index], self.vowels),
            (" ".join(base_phones[vowel_index + 1 :]), self.codas),
        )
        if any(label and label not in classes for label, classes in slots):
            return None
        if vowel_index == 0 and not self.codas:  # a consonant-vowel inventory requires an onset
            return None
        return np.array([label == phone for label, classes in slots for phone in classes], np.float32)


INVENTORIES = {
    "van-niekerk": SyllableInventory(onsets=("B", "D", "G"), vowels=tuple(sorted(VOWELS))),
    "xu": SyllableInventory(
        onsets=("B", "D", "G", "P", "T", "K", "Y", "W", "N", "M", "L"),
        vowels=(*sorted(set(VOWELS) - {"ER"}), "IY0", "OW0", "AH0"),
        codas=("B", "D", "G", "N", "M", "NG"),
    ),
}
PAPER_BY_OUTPUT_COUNT = {len(inventory.slots): paper for paper, inventory in INVENTORIES.items()}


def get_encoder_feature_config(paper: str) -> FeatureConfig:
    """Return the features of `paper`, limited to the bandwidth of the training corpus."""
    return replace(PAPER_FEATURE_CONFIGS[paper], max_hz=CORPUS_BANDWIDTH_HZ)


class SyllableEncoder(nn.Module):
    """The encoder of the paper whose embedding has `outputs` dimensions, with `width` hidden units.

    Van Niekerk et al. use two BiLSTM layers on 12 MFCCs (Table A.3). Xu et al. use convolutions and an LSTM
    on 26 log-mel bands. Their layer sizes appear only in a figure that we lack, so these sizes are our own.

    Attributes:
        centre: Mean of each input feature over the training data.
        spread: Standard deviation of each input feature over the training data.
    """

    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(self, outputs: int, width: int) -> None:
        super().__init__()
        self.paper = PAPER_BY_OUTPUT_COUNT[outputs]
        self.inventory = INVENTORIES[self.paper]
        self.feature_config = config = get_encoder_feature_config(self.paper)
        self.uses_mfccs = self.paper == "van-niekerk"
        input_size = config.coefficient_count if self.uses_mfccs else config.band_count
        self.register_buffer("centre", torch.zeros(input_size))
        self.register_buffer("spread", torch.ones(input_size))
        self.convolutions = nn.Sequential()
        if self.uses_mfccs:
            self.memory = nn.LSTM(input_size, width, 2, batch_first=True, dropout=0.5, bidirectional=True)
            dense_sizes = [2 * width, 128, 128, 128, 64, 32]
            input_layers: list[nn.Module] = [nn.Dropout(0.5)]
        else:
            for channel_count in (input_size, width):
                self.convolutions += nn.Sequential(nn.Conv1d(channel_count, width, 5, 2, 2), nn.ReLU())
            self.memory = nn.LSTM(width, width, batch_first=True)
            dense_sizes = [width, 128]
            input_layers = [nn.LayerNorm(width), nn.Dropout(0.1)]
        hidden_layers = [layer for sizes in pairwise(dense_sizes) for layer in (nn.Linear(*sizes), nn.ReLU())]
        self.dense = nn.Sequential(
            *input_layers, *hidden_layers, nn.Linear(dense_sizes[-1], outputs), nn.Sigmoid()
        )

    def compute_features(self, log_mel: torch.Tensor) -> torch.Tensor:
        """Compute the input for one syllable's `log_mel` (frames, bands), relative to its strongest frame."""
        log_mel = log_mel[:MAX_FRAMES].float()
        log_mel = log_mel - log_mel.logsumexp(-1).max()
        return compute_mfccs(log_mel, self.feature_config) if self.uses_mfccs else log_mel

    def forward(self, syllables: list[torch.Tensor]) -> torch.Tensor:
        """Map the features of `syllables`, left-padded as in both papers, to (syllables, outputs)."""
        z_scores = [(features.to(self.centre) - self.centre) / self.spread for features in syllables]
        padded = nn.utils.rnn.pad_sequence(z_scores, batch_first=True, padding_side="left")
        states, (final_states, _) = self.memory(self.convolutions(padded.mT).mT)
        if self.memory.bidirectional:
            return self.dense(torch.cat([*final_states[-2:]], -1))
        # Pool over time, because the final state of a unidirectional LSTM retains little of the onset.
        return self.dense(states.amax(1))

    def compute_embeddings(self, waveforms: Float32Array) -> Float32Array:
        """Compute the embeddings (clips, outputs) of `waveforms` (clips, samples).

        Leading and trailing silence is trimmed, because the training syllables were cut from running speech.
        """
        syllables = []
        for log_mel in compute_log_mel(torch.from_numpy(waveforms), SYNTHESIS_RATE_HZ, self.feature_config):
            log_energy = log_mel.logsumexp(-1)
            is_audible = log_energy >= log_energy.max() + SILENCE_THRESHOLD
            first_frame, last_frame = is_audible.nonzero()[[0, -1], 0].tolist()
            syllables.append(self.compute_features(log_mel[first_frame : last_frame + 1]))
        return self(syllables).numpy()
