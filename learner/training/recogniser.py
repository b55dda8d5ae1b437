"""Training data, augmentation, training and evaluation for the phone recogniser and the syllable encoders.

A search exploits any weakness of its feedback, so each member is also trained on the small perturbation of a
clip that increases its loss most (adversarial training; Madry et al. 2018). This makes it rely on large,
speech-like cues.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from babblelab.learner.alignment import (
    ALIGNER_PADDING_FRAMES,
    ALIGNER_RATE_HZ,
    AlignedPhone,
    AlignedWord,
    Recording,
    align_recordings,
    pad_and_dither,
)
from babblelab.learner.feedback.features import BAND_COUNT, compute_log_mel
from babblelab.learner.feedback.networks import (
    HEAD_SIZES,
    INVENTORIES,
    SILENCE,
    STATES_PER_PHONE,
    PhoneRecogniser,
    SyllableEncoder,
    SyllableInventory,
    build_frame_labels,
    get_encoder_feature_config,
    get_state_index,
)
from babblelab.learner.training.trainer import Arrays, Trainer
from babblelab.stimuli.phones import VOWELS, strip_stress

TRAINING_DITHER = 3e-5  # relative to the peak amplitude
CLIP_FRAMES = 128
CHILD_VOICE_PROBABILITY = 0.25
BANDS_PER_LOG_FREQUENCY = 27.0  # mel bands per factor of e, at high frequencies
PERTURBATION_RMS = 0.15  # in natural log units of power: 0.65 dB

EVALUATION_BATCH_SIZE = 256


@dataclass(frozen=True)
class LabelledUtterance:
    """A recording's log-mel spectra (frames, bands), its recogniser states (frames,) and its speaker."""

    log_mel: NDArray[np.float16]
    states: NDArray[np.int16]
    speaker: str


@dataclass(frozen=True)
class FrameDataset:
    """Concatenated utterances: log-mel spectra (frames, bands) and `build_frame_labels` (frames, 3)."""

    log_mel: torch.Tensor
    labels: torch.Tensor


def _build_state_sequence(words: Sequence[AlignedWord], frame_count: int) -> NDArray[np.int16]:
    """Build the recogniser's state for each frame of the padded recording."""
    states = np.full(frame_count, SILENCE, np.int16)
    for aligned_phone in (aligned_phone for word in words for aligned_phone in word):
        for substate, (start, end) in enumerate(pairwise(aligned_phone.state_boundaries)):
            frames = slice(ALIGNER_PADDING_FRAMES + start, ALIGNER_PADDING_FRAMES + end)
            states[frames] = get_state_index(aligned_phone.phone.rstrip("012"), substate)
    return states


def extract_utterance_arrays(recordings: Sequence[Recording]) -> Arrays:
    """Align `recordings`, and return three arrays for each: its log-mel spectra, states and speaker."""
    arrays = []
    for recording, samples, words in align_recordings(recordings):
        padded = torch.from_numpy(pad_and_dither(samples, TRAINING_DITHER))
        log_mel = compute_log_mel(padded, ALIGNER_RATE_HZ).half().numpy()
        arrays += [log_mel, _build_state_sequence(words, len(log_mel)), np.array(recording.speaker)]
    return arrays


def unpack_utterances(arrays: Arrays) -> list[LabelledUtterance]:
    """Convert the result of `extract_utterance_arrays` to utterances."""
    triples = zip(arrays[::3], arrays[1::3], arrays[2::3], strict=True)
    return [LabelledUtterance(log_mel, states, str(speaker)) for log_mel, states, speaker in triples]


def build_frame_dataset(utterances: Sequence[LabelledUtterance], device: torch.device) -> FrameDataset:
    """Concatenate and label the frames of `utterances`, on `device`."""
    log_mel = np.concatenate([utterance.log_mel for utterance in utterances])
    labels = np.concatenate([build_frame_labels(utterance.states) for utterance in utterances])
    return FrameDataset(torch.from_numpy(log_mel).to(device), torch.from_numpy(labels).to(device))


class SpectrogramAugmenter:
    """Simulates other speakers, rooms and microphones in log-mel spectrograms (clips, frames, bands).

    It runs on the device of `generator`.
    """

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator
        self._device = generator.device

    def sample_uniform(self, low: float, high: float, *shape: int) -> torch.Tensor:
        """Sample an array of the given `shape` uniformly between `low` and `high`."""
        return low + (high - low) * torch.rand(shape, generator=self._generator, device=self._device)

    def sample_frame_indices(self, centre_indices: torch.Tensor) -> torch.Tensor:
        """Sample the frames (clips, frames) around `centre_indices`, at a random tempo for each clip.

        Most tempos are below 1, because isolated words are slower than read speech.
        """
        tempos = self.sample_uniform(-0.55, 0.2, len(centre_indices), 1).exp()
        offsets = torch.arange(CLIP_FRAMES, device=self._device) - CLIP_FRAMES // 2
        return centre_indices[:, None] + (tempos * offsets).round().long()

    def __call__(self, log_mel: torch.Tensor) -> torch.Tensor:
        log_mel = self._perturb_channel(self._warp_frequencies(log_mel))
        log_mel = log_mel - log_mel.logsumexp(-1, keepdim=True).amax(1, keepdim=True)
        log_mel = self._mask_bands(self._add_noise(log_mel))
        return log_mel + self._sample_per_clip(-0.7, 0.7, len(log_mel))

    def _sample_per_clip(self, low: float, high: float, clip_count: int) -> torch.Tensor:
        return self.sample_uniform(low, high, clip_count, 1, 1)

    def _sample_smooth_noise(self, clip_count: int, time_knots: int, frequency_knots: int) -> torch.Tensor:
        """Sample Gaussian noise on a grid of knots, and interpolate it to the size of a clip."""
        shape = (clip_count, 1, time_knots, frequency_knots)
        knots = torch.randn(shape, generator=self._generator, device=self._device)
        noise = functional.interpolate(knots, (CLIP_FRAMES, BAND_COUNT), mode="bilinear", align_corners=True)
        return noise[:, 0]

    def _warp_frequencies(self, log_mel: torch.Tensor) -> torch.Tensor:
        """Perturb the vocal tract length: scale frequencies by up to 10%, and in some clips to a child's."""
        clip_count = len(log_mel)
        log_factors = self._sample_per_clip(-0.1, 0.1, clip_count)
        child_log_factors = self._sample_per_clip(0, 0.3, clip_count)
        is_child = self._sample_per_clip(0, 1, clip_count) < CHILD_VOICE_PROBABILITY
        log_factors += child_log_factors * is_child
        bands = torch.arange(BAND_COUNT, device=self._device)
        # The shift tapers towards low frequencies, where the mel scale is linear.
        taper = 1 - (-(bands + 3) / BANDS_PER_LOG_FREQUENCY).exp()
        shifts = -log_factors * BANDS_PER_LOG_FREQUENCY * taper
        source_bands = (bands + shifts).clamp(0, BAND_COUNT - 1.001).expand_as(log_mel)
        lower_bands = source_bands.long()
        lower_values, upper_values = log_mel.gather(2, lower_bands), log_mel.gather(2, lower_bands + 1)
        return torch.lerp(lower_values, upper_values, source_bands - lower_bands)

    def _perturb_channel(self, log_mel: torch.Tensor) -> torch.Tensor:
        """Perturb the microphone's frequency response, the dynamic range and the voice source."""
        clip_count = len(log_mel)
        response = (
            self._sample_smooth_noise(clip_count, 1, 2)
            + 0.8 * self._sample_smooth_noise(clip_count, 1, 6)
            + 0.4 * self._sample_smooth_noise(clip_count, 1, 16)
        )
        contrast = self._sample_per_clip(0.85, 1.25, clip_count)
        return contrast * log_mel + response + 0.35 * self._sample_smooth_noise(clip_count, 10, 4)

    def _add_noise(self, log_mel: torch.Tensor) -> torch.Tensor:
        clip_count = len(log_mel)
        spectrum = self._sample_per_clip(-24, -9, clip_count) + self._sample_smooth_noise(clip_count, 1, 4)
        fluctuation = 0.5 * self._sample_smooth_noise(clip_count, CLIP_FRAMES, BAND_COUNT)
        return torch.logaddexp(log_mel, spectrum + fluctuation)

    def _mask_bands(self, log_mel: torch.Tensor) -> torch.Tensor:
        """Mask a few adjacent bands, so that the recogniser cannot depend on a single cue."""
        clip_count = len(log_mel)
        bands = torch.arange(BAND_COUNT, device=self._device)
        centres = self._sample_per_clip(0, BAND_COUNT, clip_count)
        half_widths = self._sample_per_clip(-3, 5, clip_count)
        return torch.where((bands - centres).abs() < half_widths, log_mel.mean(-1, keepdim=True), log_mel)


def _compute_loss(member: nn.Module, log_mel: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    with torch.autocast("cuda", torch.bfloat16, enabled=log_mel.is_cuda):
        head_logits = member(log_mel).flatten(0, 1).split(HEAD_SIZES, -1)
    state_loss, previous_phone_loss, next_phone_loss = (
        functional.cross_entropy(logits.float(), head_labels, label_smoothing=0.02)
        for logits, head_labels in zip(head_logits, labels.flatten(0, 1).unbind(-1), strict=True)
    )
    return state_loss + 0.5 * (previous_phone_loss + next_phone_loss)


def _build_adversarial_clips(member: nn.Module, log_mel: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Move `log_mel` one step along the loss gradient, smoothed to resemble a change in the tract."""
    log_mel = log_mel.requires_grad_()
    (gradient,) = torch.autograd.grad(_compute_loss(member, log_mel, labels), log_mel)
    gradient = functional.avg_pool2d(gradient, 3, stride=1, padding=1)
    gradient_rms = gradient.square().mean((1, 2), keepdim=True).sqrt()
    return log_mel.detach() + PERTURBATION_RMS * gradient / gradient_rms.clamp_min(1e-20)


def _sample_batch(
    datasets: Sequence[FrameDataset], batch_size: int, augmenter: SpectrogramAugmenter
) -> tuple[torch.Tensor, torch.Tensor]:
    """Sample augmented clips and their labels.

    Datasets are weighted by the square root of their size, so that small sets of clear words are represented.
    """
    weights = [len(dataset.log_mel) ** 0.5 for dataset in datasets]
    clips, labels = [], []
    for dataset, weight in zip(datasets, weights, strict=True):
        clip_count, frame_count = max(1, round(batch_size * weight / sum(weights))), len(dataset.log_mel)
        centre_indices = augmenter.sample_uniform(0, frame_count, clip_count).long()
        frame_indices = augmenter.sample_frame_indices(centre_indices) % frame_count
        clips.append(dataset.log_mel[frame_indices])
        labels.append(dataset.labels[frame_indices])
    return augmenter(torch.cat(clips).float()), torch.cat(labels).long()


def fit_member(
    member: nn.Module, datasets: Sequence[FrameDataset], trainer: Trainer, batch_size: int
) -> None:
    """Train one ensemble member, with adversarial perturbations in half of each batch."""
    augmenter = SpectrogramAugmenter(trainer.generator)
    member.train()
    for _ in trainer:
        log_mel, labels = _sample_batch(datasets, batch_size, augmenter)
        permutation = torch.randperm(len(log_mel), generator=trainer.generator, device=log_mel.device)
        indices = permutation[: len(log_mel) // 2]
        log_mel[indices] = _build_adversarial_clips(member, log_mel[indices], labels[indices])
        trainer.update_weights(_compute_loss(member, log_mel, labels))
    member.eval()


@torch.no_grad()
def evaluate_recogniser(
    recogniser: PhoneRecogniser, utterances: Sequence[LabelledUtterance]
) -> dict[str, float]:
    """Compute the fraction of frames with the correct phone, over all frames and over speech frames."""
    device = next(recogniser.parameters()).device
    predictions, references = [], []
    for utterance in utterances:
        posteriors = recogniser(torch.from_numpy(utterance.log_mel).to(device).float()[None])
        phone_scores = posteriors.state[0].unflatten(-1, (-1, STATES_PER_PHONE)).logsumexp(-1)
        predictions.append(phone_scores.argmax(-1).cpu())
        references.append(torch.from_numpy(utterance.states) // STATES_PER_PHONE)
    is_correct = (torch.cat(predictions) == torch.cat(references)).float()
    is_speech = torch.cat(references) != SILENCE
    return {
        "speakers": len({utterance.speaker for utterance in utterances}),
        "frames": len(is_correct),
        "frame_accuracy": round(is_correct.mean().item(), 4),
        "speech_frame_accuracy": round(is_correct[is_speech].mean().item(), 4),
    }


@dataclass(frozen=True)
class LabelledSyllable:
    """A syllable's input features (frames, features), its ideal embedding (outputs,) and its speaker."""

    features: torch.Tensor
    ideal_embedding: torch.Tensor
    speaker: str


def _split_syllables(word: AlignedWord, inventory: SyllableInventory) -> Iterator[Sequence[AlignedPhone]]:
    """Yield each vowel of `word`, with the adjacent phones if `inventory` has them as an onset or a coda."""
    phones = ("", *strip_stress(tuple(aligned_phone.phone for aligned_phone in word)), "")
    for index, phone in enumerate(phones[1:-1]):
        if phone in VOWELS:
            has_onset, has_coda = phones[index] in inventory.onsets, phones[index + 2] in inventory.codas
            yield word[index - has_onset : index + 1 + has_coda]


def extract_syllable_arrays(paper: str, recordings: Sequence[Recording]) -> Arrays:
    """Align `recordings`, and extract the syllables that the encoder of `paper` can represent.

    Returns:
        The syllables' concatenated log-mel spectra, frame counts, ideal embeddings and speakers, or an empty
        list if there are no such syllables.
    """
    inventory, config = INVENTORIES[paper], get_encoder_feature_config(paper)
    examples = []
    for recording, samples, words in align_recordings(recordings):
        log_mel = compute_log_mel(torch.from_numpy(samples), ALIGNER_RATE_HZ, config).half().numpy()
        for syllable in (syllable for word in words for syllable in _split_syllables(word, inventory)):
            embedding = inventory.encode_syllable(tuple(aligned_phone.phone for aligned_phone in syllable))
            clip = log_mel[
                round(syllable[0].start_s / config.hop_s) : round(syllable[-1].end_s / config.hop_s)
            ]
            if embedding is not None and len(clip):
                examples.append((clip, embedding, recording.speaker))
    if not examples:
        return []
    clips, embeddings, speakers = zip(*examples, strict=True)
    frame_counts = np.array([len(clip) for clip in clips])
    return [np.concatenate(clips), frame_counts, np.array(embeddings), np.array(speakers)]


def unpack_syllables(encoder: SyllableEncoder, arrays: Arrays) -> list[LabelledSyllable]:
    """Convert the result of `extract_syllable_arrays` to examples for `encoder`."""
    if not arrays:
        return []
    log_mel, frame_counts, embeddings, speakers = arrays
    features = map(encoder.compute_features, torch.from_numpy(log_mel).split(frame_counts.tolist()))
    return list(
        map(LabelledSyllable, features, torch.from_numpy(embeddings), speakers.tolist(), strict=False)
    )


def fit_encoder(
    encoder: SyllableEncoder, syllables: Sequence[LabelledSyllable], trainer: Trainer, batch_size: int
) -> None:
    """Set the input normalisation of `encoder`, and train it with binary cross-entropy.

    The papers use squared error, which has the same optimum but is slow to move outputs away from zero.
    """
    frames = torch.cat([syllable.features for syllable in syllables])
    encoder.centre.copy_(frames.mean(0))
    encoder.spread.copy_(frames.std(0))
    device = encoder.centre.device
    encoder.train()
    for _ in trainer:
        indices = torch.randint(len(syllables), (batch_size,), generator=trainer.generator, device=device)
        batch = [syllables[index] for index in indices.tolist()]
        embeddings = encoder([syllable.features for syllable in batch])
        ideal_embeddings = torch.stack([syllable.ideal_embedding for syllable in batch]).to(embeddings)
        trainer.update_weights(functional.binary_cross_entropy(embeddings, ideal_embeddings))
    encoder.eval()


@torch.no_grad()
def evaluate_encoder(encoder: SyllableEncoder, syllables: Sequence[LabelledSyllable]) -> dict[str, float]:
    """Compute the accuracy of the largest output in each slot, over the syllables that fill that slot."""
    batches = batched((syllable.features for syllable in syllables), EVALUATION_BATCH_SIZE, strict=False)
    embeddings = torch.cat([encoder(list(batch)).cpu() for batch in batches]).numpy()
    ideal_embeddings = np.array([syllable.ideal_embedding.numpy() for syllable in syllables])
    results: dict[str, float] = {"syllables": len(syllables)}
    for slot, slot_name in enumerate(("onset", "vowel", "coda")):
        in_slot = encoder.inventory.slots == slot
        is_filled = ideal_embeddings[:, in_slot].any(1)
        if is_filled.any():
            predictions = embeddings[is_filled][:, in_slot].argmax(1)
            references = ideal_embeddings[is_filled][:, in_slot].argmax(1)
            results[slot_name] = round(float((predictions == references).mean()), 4)
    return results
