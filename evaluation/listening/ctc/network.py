"""A CTC model of the transformers library: greedy transcription, and the likelihoods of given spellings."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer
from transformers.utils import logging as transformers_logging

from babblelab.evaluation.listening.recogniser import CLIP_RATE_HZ, ClosedSet
from babblelab.evaluation.listening.spellings import list_choice_spellings
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.models import find_device

PADDING_S = 0.25  # of silence at each end; LibriSpeech's utterances have about as much
MIN_LOG_LIKELIHOOD = -1e4  # of a spelling with more letters than the clip has frames


class CtcNetwork:
    """A loaded model with its feature extractor and tokenizer, for 16 kHz clips."""

    def __init__(self, directory: Path, precision: str = "float32", device: str = "auto") -> None:
        self._directory = directory
        torch_device = find_device(device)
        try:
            with _suppress_load_report():
                self._feature_extractor = AutoFeatureExtractor.from_pretrained(directory)
                self._tokenizer = AutoTokenizer.from_pretrained(directory)
                model, load_report = AutoModelForCTC.from_pretrained(
                    directory, dtype=getattr(torch, precision), output_loading_info=True
                )
        except (OSError, ValueError, TypeError, RuntimeError, ImportError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"The CTC model in {directory} cannot be loaded: {cause}") from error
        # The mask embedding is used only in training.
        if missing := sorted(key for key in load_report["missing_keys"] if "masked_spec_embed" not in key):
            raise InputError(f"The CTC model in {directory} lacks weights, such as {missing[0]}.")
        self._model = model.to(torch_device).eval()

    def transcribe_clip(self, clip: Audio) -> str:
        """Return the most probable token of each frame, without repeats and blanks, in lower case."""
        [text] = self._tokenizer.batch_decode([self._compute_log_probabilities(clip).argmax(-1).tolist()])
        for special_token in self._tokenizer.all_special_tokens:
            text = text.replace(special_token, "")
        return " ".join(text.lower().split())

    def score_choices(self, clip: Audio, closed_set: ClosedSet) -> list[float]:
        """Return the log likelihood of each alternative, summed over alignments and equivalent spellings."""
        log_probabilities = self._compute_log_probabilities(clip)
        scores = []
        for choice in closed_set.choices:
            spellings = list_choice_spellings(closed_set, choice)
            encodings = [self._encode_text(closed_set.add_carrier(spelling)) for spelling in spellings]
            if not encodings[0]:
                raise InputError(
                    f"The CTC model in {self._directory} cannot spell {closed_set.add_carrier(choice)!r}: "
                    "its vocabulary lacks one of the characters. Use a model of that language."
                )
            token_sequences = [tokens for encoding in encodings for tokens in encoding]
            scores.append(self._compute_log_likelihood(log_probabilities, token_sequences))
        return scores

    def _encode_text(self, text: str) -> list[list[int]]:
        """Return the tokens of `text`, with and without a final word delimiter; [] if it has none."""
        unaccented = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
        for form in (text, text.upper(), unaccented, unaccented.upper()):
            tokens = self._tokenizer(form, add_special_tokens=False).input_ids
            if tokens and self._tokenizer.unk_token_id not in tokens:
                delimiter = getattr(self._tokenizer, "word_delimiter_token_id", None)
                return [tokens] if delimiter is None else [tokens, [*tokens, delimiter]]
        return []

    def _compute_log_likelihood(self, log_probabilities: Tensor, token_sequences: list[list[int]]) -> float:
        """Return the log of the sequences' total probability."""
        losses = torch.nn.functional.ctc_loss(
            log_probabilities[:, None].expand(-1, len(token_sequences), -1),
            torch.tensor([token for tokens in token_sequences for token in tokens]),
            torch.full((len(token_sequences),), len(log_probabilities)),
            torch.tensor([len(tokens) for tokens in token_sequences]),
            blank=self._model.config.pad_token_id,
            reduction="none",
        )
        return max(float((-losses).logsumexp(0)), MIN_LOG_LIKELIHOOD)

    @torch.inference_mode()
    def _compute_log_probabilities(self, clip: Audio) -> Tensor:
        """Return float32 log probabilities on the CPU, with shape (frames, tokens)."""
        samples = np.pad(clip.samples, round(PADDING_S * CLIP_RATE_HZ))
        inputs = self._feature_extractor(samples, sampling_rate=CLIP_RATE_HZ, return_tensors="pt")
        logits = self._model(**inputs.to(device=self._model.device, dtype=self._model.dtype)).logits[0]
        return logits.float().log_softmax(-1).cpu()


@contextmanager
def _suppress_load_report() -> Iterator[None]:
    """Hide the progress bar and the table of unused weights that transformers prints on loading."""
    verbosity = transformers_logging.get_verbosity()
    had_progress_bar = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_progress_bar:
            transformers_logging.enable_progress_bar()
