"""Auditory losses, and the choice among them that `Settings` specifies.

Every loss is a `Feedback`: a function from waveforms (clips, samples) at `RATE_HZ` to per-phone losses
(clips, phones). The loss of a clip is the sum over its phones. docs/methods.md compares the losses.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array
from babblelab.learner.feedback.features import PAPER_FEATURE_CONFIGS, compute_log_mel, compute_mfccs
from babblelab.learner.feedback.networks import (
    LABELS,
    LOG_MEL_FLOOR,
    SILENCE,
    STATES_PER_PHONE,
    FramePosteriors,
    PhoneRecogniser,
    SyllableEncoder,
    build_frame_labels,
    get_state_index,
)
from babblelab.learner.motor.segments import ACOUSTIC_LAG_S
from babblelab.learner.settings import LossFunction, Settings
from babblelab.learner.templates import Template
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY, load_model
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.phones import VOWELS, Phones, strip_stress

type Feedback = Callable[[Float32Array], Float32Array]
type PerceptionModel = PhoneRecogniser | SyllableEncoder

DEFAULT_RECOGNISER_PATH = SHIPPED_MODEL_DIRECTORY / "recogniser.safetensors"
PADDING_FRAMES = 6  # of silence, on each side of a clip
CONTEXT_WEIGHT = 0.5  # of the previous and next phones' surprisal, relative to the state's
SAMPLED_MEMBER_COUNT = 2


def load_perception_model(path: Path = DEFAULT_RECOGNISER_PATH) -> PerceptionModel:
    """Load a phone recogniser or a syllable encoder, whichever `path` contains."""

    def build_model(**sizes: int) -> PerceptionModel:
        return SyllableEncoder(**sizes) if "outputs" in sizes else PhoneRecogniser(**sizes)

    return load_model(build_model, path, "babblelab train recogniser")


def find_viterbi_path(costs: Float32Array) -> NDArray[np.intp]:
    """Find the lowest-cost path (clips, frames) through all states of `costs` (clips, frames, states).

    The path visits the states in order and skips none.
    """
    clip_count, frame_count, state_count = costs.shape
    totals = np.full((clip_count, state_count + 1), np.inf, np.float32)  # column 0 precedes the first state
    totals[:, 1] = costs[:, 0, 0]
    is_transition = np.zeros(costs.shape, bool)
    for frame in range(1, frame_count):
        is_transition[:, frame] = totals[:, :-1] < totals[:, 1:]
        totals[:, 1:] = np.minimum(totals[:, :-1], totals[:, 1:]) + costs[:, frame]
    path = np.full((clip_count, frame_count), state_count - 1)
    for frame in range(frame_count - 1, 0, -1):
        path[:, frame - 1] = path[:, frame] - is_transition[np.arange(clip_count), frame, path[:, frame]]
    return path


class RecogniserFeedback:
    """The recogniser's surprisal, in nats, at the sequence `phones`.

    The frames are aligned with silence, the states of each phone, and silence again. The loss averages two
    means of the frames' surprisal. The mean over frames penalises any extraneous sound. The mean over states
    gives a short burst the same weight as a long vowel.

    If `rng` is given, each call evaluates `member_count` random members of the ensemble. That is faster, has
    the same expected loss, and prevents the search from exploiting a single member.

    Attributes:
        ideal_embedding: The one-hot labels of `phones`, concatenated (phones * labels,).
    """

    def __init__(
        self,
        recogniser: PhoneRecogniser,
        phones: Phones,
        rng: np.random.Generator | None = None,
        member_count: int = SAMPLED_MEMBER_COUNT,
    ) -> None:
        # bfloat16 is three times as fast on processors that support it.
        supports_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16")
        self._recogniser = recogniser.bfloat16() if supports_bfloat16 else recogniser
        self._rng, self._member_count = rng, member_count
        base_phones = strip_stress(phones)
        labels = [LABELS.index(phone) for phone in base_phones]
        self.ideal_embedding = np.eye(len(LABELS), dtype=np.float32)[labels].ravel()
        phone_states = [(phone, substate) for phone in base_phones for substate in range(STATES_PER_PHONE)]
        states = [SILENCE, *(get_state_index(phone, substate) for phone, substate in phone_states), SILENCE]
        self._state_labels = torch.from_numpy(build_frame_labels(np.array(states, np.int16))).long()
        # The far end of a long vowel is outside the receptive field, so scoring the phone there would reward
        # short vowels. Only a vowel's first state scores the previous phone, and only its last the next.
        vowel_substates = torch.tensor(
            [-1, *(substate if phone in VOWELS else -1 for phone, substate in phone_states), -1]
        )
        self._previous_mask = vowel_substates <= 0
        self._next_mask = (vowel_substates < 0) | (vowel_substates == STATES_PER_PHONE - 1)

    def _align_frames(
        self, waveforms: Float32Array, use_full_ensemble: bool = False
    ) -> tuple[FramePosteriors, Float32Array, NDArray[np.bool_]]:
        """Return the posteriors, and the costs and one-hot alignment, both (clips, frames, states)."""
        log_mel = compute_log_mel(torch.from_numpy(waveforms), SYNTHESIS_RATE_HZ)
        padded = functional.pad(log_mel, (0, 0, PADDING_FRAMES, PADDING_FRAMES), value=2 * LOG_MEL_FLOOR)
        member_indices: list[int] = []
        if self._rng is not None and not use_full_ensemble:
            permutation = self._rng.permutation(len(self._recogniser.members))
            member_indices = permutation[: self._member_count].tolist()
        posteriors: FramePosteriors = self._recogniser(padded, member_indices)
        states, previous_phones, next_phones = self._state_labels.T
        context_scores = (
            posteriors.previous_phone[..., previous_phones] * self._previous_mask
            + posteriors.next_phone[..., next_phones] * self._next_mask
        )
        costs = -(posteriors.state[..., states] + CONTEXT_WEIGHT * context_scores).numpy()
        return posteriors, costs, find_viterbi_path(costs)[..., None] == np.arange(costs.shape[-1])

    def compute_embeddings(self, waveforms: Float32Array, use_full_ensemble: bool = False) -> Float32Array:
        """Compute the mean label probabilities over each phone's frames (clips, phones * labels)."""
        posteriors, _, alignment = self._align_frames(waveforms, use_full_ensemble)
        probabilities = posteriors.state.softmax(-1).unflatten(-1, (-1, STATES_PER_PHONE)).sum(-1).numpy()
        weights = (alignment / alignment.sum(1, keepdims=True))[..., 1:-1].astype(np.float32)
        state_means = (weights.mT @ probabilities).reshape(len(waveforms), -1, STATES_PER_PHONE, len(LABELS))
        return state_means.mean(2).reshape(len(waveforms), -1)

    def __call__(self, waveforms: Float32Array) -> Float32Array:
        _, costs, alignment = self._align_frames(waveforms)
        state_count = costs.shape[-1]
        state_costs, frame_counts = (costs * alignment).sum(1), alignment.sum(1)
        state_losses = state_costs / frame_counts[:, 1:-1].sum(-1, keepdims=True)
        state_losses[:, 1:-1] += (state_costs / frame_counts)[:, 1:-1] / (state_count - 2)
        # The loss of each silence is assigned to the adjacent phone.
        phone_starts = np.r_[0, 1 + STATES_PER_PHONE : state_count - 1 : STATES_PER_PHONE]
        return np.add.reduceat(state_losses / 2, phone_starts, -1).astype(np.float32)


class AcousticMatchingFeedback:
    """The mean frame distance between the MFCCs or log-mel spectra of a waveform and those of a template.

    Xu et al. (2024) use the Euclidean distance. Van Niekerk et al. (2023) use the mean squared error of
    z-scores, standardised over their encoder's corpus; here the template's standard deviation is used.

    Args:
        goal_waveform: The part of the template's waveform that is scored.
        template: The source of the bandwidth and the phone durations.
        phone_count: Number of phones in `goal_waveform`.
        use_mfccs: Whether to compare MFCCs instead of log-mel spectra.
        paper: "xu" or "van-niekerk", which selects the features and the distance.
    """

    def __init__(
        self, goal_waveform: Float32Array, template: Template, phone_count: int, use_mfccs: bool, paper: str
    ) -> None:
        config = PAPER_FEATURE_CONFIGS[paper]
        self._config = replace(config, max_hz=min(config.max_hz, template.bandwidth_hz))
        self._use_mfccs = use_mfccs
        self._sample_count = len(goal_waveform)
        self._goal_features = self._compute_features(goal_waveform[None])[0]
        self._goal_std = self._goal_features.std(0).clamp_min(0.1) if paper == "van-niekerk" else None
        frame_times_s = np.arange(len(self._goal_features)) * config.hop_s + config.window_s / 2
        boundaries_s = template.durations_s.cumsum()[: phone_count - 1] + ACOUSTIC_LAG_S
        phone_indices = np.searchsorted(boundaries_s, frame_times_s)
        self._frame_weights = np.eye(phone_count, dtype=np.float32)[phone_indices] / len(phone_indices)

    def _compute_features(self, waveforms: Float32Array) -> torch.Tensor:
        """Compute the features of `waveforms`, after padding or truncating them to the goal's length."""
        samples = functional.pad(torch.from_numpy(waveforms), (0, self._sample_count - waveforms.shape[-1]))
        log_mel = compute_log_mel(samples, SYNTHESIS_RATE_HZ, self._config)
        return compute_mfccs(log_mel, self._config) if self._use_mfccs else log_mel

    def __call__(self, waveforms: Float32Array) -> Float32Array:
        errors = self._compute_features(waveforms) - self._goal_features
        if self._goal_std is None:
            frame_distances = errors.norm(dim=-1)
        else:
            frame_distances = (errors / self._goal_std).square().mean(-1)
        return frame_distances.numpy() @ self._frame_weights


def _build_distance_feedback(
    compute_embeddings: Callable[[Float32Array], Float32Array],
    goal: Float32Array,
    phone_indices: NDArray[np.intp],
) -> Feedback:
    """Build the loss of both papers: the squared Euclidean distance of an embedding from `goal`.

    `phone_indices` assigns each dimension of the embedding to a phone.
    """
    assignment = np.eye(phone_indices.max() + 1, dtype=np.float32)[phone_indices]
    return lambda waveforms: np.square(compute_embeddings(waveforms) - goal) @ assignment


def _build_custom_feedback(loss_function: LossFunction, phones: Phones) -> Feedback:
    """Wrap a user's `loss_function`. A per-clip loss is divided equally among `phones`."""

    def compute_phone_losses(waveforms: Float32Array) -> Float32Array:
        result = loss_function(waveforms, SYNTHESIS_RATE_HZ, phones)
        clip_count, phone_count = len(waveforms), len(phones)
        requirement = (
            "The feedback function must return a finite number for each clip or for each of its phones, "
            f"with shape {(clip_count,)} or {(clip_count, phone_count)}."
        )
        try:
            losses = np.asarray(result, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"{requirement} Its result is not a numeric array: {error}") from error
        if losses.shape not in ((clip_count,), (clip_count, phone_count)):
            raise InputError(f"{requirement} It returned shape {losses.shape}.")
        if not (is_finite := np.isfinite(losses)).all():
            raise InputError(f"{requirement} It returned {losses[~is_finite][0]:g}.")
        return losses if losses.ndim == 2 else np.repeat(losses[:, None] / phone_count, phone_count, 1)

    return compute_phone_losses


def _build_encoder_feedback(
    encoder: SyllableEncoder, phones: Phones, settings: Settings, goal_waveform: Float32Array | None
) -> Feedback:
    """Build the distance from the embedding of `goal_waveform`, or else from the ideal one for `phones`."""
    inventory = encoder.inventory
    ideal_embedding = inventory.encode_syllable(phones)
    if settings.loss == "surprisal":
        raise InputError("A syllable encoder does not support loss 'surprisal'. Use loss 'euclidean'.")
    if ideal_embedding is None:
        codas = f"a coda from {', '.join(inventory.codas)}" if inventory.codas else "no coda"
        raise InputError(
            f"The syllable encoder {settings.recogniser} cannot encode {' '.join(phones)}. It supports one "
            f"vowel, with an onset from {', '.join(inventory.onsets)} and {codas}. "
            "With motor 'van-niekerk', the coda is not passed to the encoder."
        )
    starts_with_vowel = strip_stress(phones)[0] in VOWELS
    phone_indices = (inventory.slots - starts_with_vowel).clip(0, len(phones) - 1)
    goal = ideal_embedding if goal_waveform is None else encoder.compute_embeddings(goal_waveform[None])[0]
    return _build_distance_feedback(encoder.compute_embeddings, goal, phone_indices)


def build_feedback(
    settings: Settings,
    perception_model: PerceptionModel | None,
    phones: Phones,
    template: Template | None = None,
    scored_duration_s: float | None = None,
    rng: np.random.Generator | None = None,
    member_count: int = SAMPLED_MEMBER_COUNT,
) -> Feedback:
    """Build the auditory loss that `settings` specifies.

    Args:
        settings: The settings of the run.
        perception_model: The recogniser or encoder; None for acoustic matching or a custom loss.
        phones: The phones to score.
        template: The word's template, if `settings` has templates.
        scored_duration_s: Duration of the waveforms, if they end before the word does.
        rng: If given, the recogniser evaluates a random subset of its ensemble in each call.
        member_count: The size of that subset.

    Raises:
        InputError: A syllable encoder does not support `phones` or `settings.loss`.
    """
    if not isinstance(settings.feedback, str):
        return _build_custom_feedback(settings.feedback, phones)
    sample_count = None if scored_duration_s is None else round(scored_duration_s * SYNTHESIS_RATE_HZ)
    template_waveform = template.waveform[:sample_count] if template else None
    if perception_model is None:
        assert template and template_waveform is not None
        use_mfccs = settings.feedback == "mfcc"
        return AcousticMatchingFeedback(
            template_waveform, template, len(phones), use_mfccs, settings.features
        )

    goal_waveform = template_waveform if settings.uses_template_percept else None
    if isinstance(perception_model, SyllableEncoder):
        return _build_encoder_feedback(perception_model, phones, settings, goal_waveform)
    feedback = RecogniserFeedback(perception_model, phones, rng, member_count)
    if goal_waveform is not None:
        goal = feedback.compute_embeddings(goal_waveform[None], use_full_ensemble=True)[0]
    elif settings.loss == "euclidean":
        goal = feedback.ideal_embedding
    else:
        return feedback
    phone_indices = np.arange(len(goal)) * len(phones) // len(goal)
    return _build_distance_feedback(feedback.compute_embeddings, goal, phone_indices)
