"""Whisper's transcription: greedy decoding under the rules of `whisper.transcribe`.

Clips are decoded in a fast precision, and by default with merged padding. A clip in which any token wins by a
small margin is decoded again exactly, in float32, so that the words are those of float32.
"""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, pairwise
from pathlib import Path

import numpy as np
import torch
import whisper
from numpy.typing import NDArray
from torch import Tensor
from whisper.decoding import DecodingOptions, DecodingTask
from whisper.tokenizer import LANGUAGES, Tokenizer, get_tokenizer

from babblelab.evaluation.listening.recogniser import CLIP_RATE_HZ, RecognitionResult, is_stationary
from babblelab.evaluation.listening.whisper import LEADING_SILENCE_S, MAX_SINGLE_WINDOW_CLIP_S
from babblelab.evaluation.listening.whisper.network import WhisperDecoder, WhisperNetwork, load_whisper
from babblelab.evaluation.listening.whisper.padding import MergedPaddingEncoder
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE, get_language
from babblelab.stimuli.levels import measure_peak
from babblelab.stimuli.models import find_device
from babblelab.stimuli.text import normalise_text

INPUT_PEAK = 0.5
BATCH_SIZE = 8
TIMESTAMP_STEP_S = 0.02
MIN_MARGIN_NATS = 0.05  # a clip with a smaller margin is decoded again in float32
MIN_MERGED_MARGIN_NATS = 0.25  # the same, after merged padding
NO_SPEECH_TOLERANCE = 0.1  # the outcome of the no-speech rule must hold within this, in both statistics
MAX_MERGED_LAYERS = 12  # merged padding has been validated on tiny, base and small
MAX_MERGED_CLIP_S = 10
MARGIN_CANDIDATE_COUNT = 6
SCHWA_FORMANTS_HZ = {500: 100, 1500: 150, 2500: 200, 3500: 250}  # frequency: bandwidth, of a uniform tube
# No speech reaches this token rate, but a repetition loop would otherwise run for 224 tokens.
BASE_TOKEN_LIMIT, MAX_TOKENS_PER_S = 24, 12
NO_SPEECH_THRESHOLD, LOG_PROBABILITY_THRESHOLD = 0.6, -1.0  # the defaults of `whisper.transcribe`
# Texts that Whisper produces with high confidence for noise that it has itself classified as non-speech.
HALLUCINATED_TEXTS = {"you", "thank you", "thanks for watching", "thank you for watching", "bye"}
WHISPER_LANGUAGE_CODES = {"nb": "no", "jv": "jw"}  # where they differ from BCP 47


@dataclass
class DecodedWindow:
    """The result of decoding one 30 s window.

    Attributes:
        tokens: The tokens, including timestamps.
        log_probability: The sum of the tokens' log probabilities.
        no_speech_probability: The model's probability that the window contains no speech.
        margin_nats: The smallest lead of any token over a candidate with different letters.
    """

    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    no_speech_probability: float = 0.0
    margin_nats: float = math.inf


class WhisperTranscriber:
    """A loaded model, with its tokenizer and a network for each of the two precisions."""

    def __init__(self, weights_path: Path, precision: str = "auto", device: str = "auto") -> None:
        self.device = find_device(device)
        self.precision = _select_fastest_precision(self.device) if precision == "auto" else precision
        self.model = load_whisper(weights_path).to(self.device)
        self.tokenizer = load_tokenizer(self.model, DEFAULT_LANGUAGE)  # only its start tokens are English
        self.fast_network = WhisperNetwork(self.model, getattr(torch, self.precision))
        self.float32_network = WhisperNetwork(self.model, torch.float32)
        self._merged_encoder = None
        is_small_model = self.model.dims.n_audio_layer <= MAX_MERGED_LAYERS
        if precision == "auto" and self.device.type == "cpu" and is_small_model:
            reference_log_mel = self._compute_log_mels([synthesise_schwa()])
            self._merged_encoder = MergedPaddingEncoder(self.fast_network, reference_log_mel)

    def describe_arithmetic(self, clip: Audio) -> str:
        """Return how `fast_network` encodes `clip`, such as "float32" or "float32-merged"."""
        return f"{self.precision}-merged" if self._select_merged_encoder(clip) else self.precision

    @torch.inference_mode()
    def encode_clips(self, network: WhisperNetwork, clips: Sequence[Audio]) -> Tensor:
        """Return the audio features of each clip's first window, with shape (clips, positions, width)."""
        log_mels = self._compute_log_mels(clips)
        if network is not self.fast_network or not self._merged_encoder:
            return network.encode_spectrograms(log_mels)
        encoders = (self._select_merged_encoder(clip) or network for clip in clips)
        pairs = zip(encoders, log_mels.split(1), strict=True)
        return torch.cat([encoder.encode_spectrograms(log_mel) for encoder, log_mel in pairs])

    def _select_merged_encoder(self, clip: Audio) -> MergedPaddingEncoder | None:
        return self._merged_encoder if clip.duration_s <= MAX_MERGED_CLIP_S else None

    def _compute_log_mels(self, clips: Sequence[Audio]) -> Tensor:
        windows = (whisper.pad_or_trim(preprocess_clip(clip)) for clip in clips)
        log_mels = [whisper.log_mel_spectrogram(window, self.model.dims.n_mels) for window in windows]
        return torch.stack(log_mels).to(self.device)

    @torch.inference_mode()
    def transcribe_clips(
        self, clips: Iterable[Audio], language: str = DEFAULT_LANGUAGE
    ) -> Iterator[RecognitionResult]:
        """Yield a transcription of each non-silent 16 kHz clip, reading `BATCH_SIZE` clips at a time."""
        for batch in batched(clips, BATCH_SIZE, strict=False):
            short_clips = [clip for clip in batch if clip.duration_s <= MAX_SINGLE_WINDOW_CLIP_S]
            windows = (
                self._decode_clips(self.fast_network, short_clips, BATCH_SIZE, language)
                if short_clips
                else []
            )
            windows_by_clip = dict(zip(short_clips, windows, strict=True))
            for clip in batch:
                if clip in windows_by_clip:
                    yield self._finalise_result(clip, windows_by_clip[clip], language)
                else:
                    yield self._transcribe_long_clip(clip, language)

    def _decode_clips(
        self, network: WhisperNetwork, clips: Sequence[Audio], batch_size: int, language: str
    ) -> list[DecodedWindow]:
        context_limit = self.model.dims.n_text_ctx // 2
        token_limits = [
            min(BASE_TOKEN_LIMIT + math.ceil(MAX_TOKENS_PER_S * clip.duration_s), context_limit)
            for clip in clips
        ]
        return decode_windows(network, self.encode_clips(network, clips), token_limits, batch_size, language)

    def _finalise_result(self, clip: Audio, window: DecodedWindow, language: str) -> RecognitionResult:
        """Decode an ambiguous window again in float32, then apply the no-speech and continuation rules."""
        precision = self.describe_arithmetic(clip)
        if precision != "float32" and self._is_ambiguous(clip, window):
            precision, window = "float32", self._decode_clips(self.float32_network, [clip], 1, language)[0]
        text = self.tokenizer.decode(window.tokens).strip()
        if _is_non_speech(clip, window, text):
            return RecognitionResult("", precision)
        if self._find_next_window_start_s(window.tokens) < clip.duration_s - 0.5:
            return self._transcribe_long_clip(clip, language)
        return RecognitionResult(text, precision)

    def _is_ambiguous(self, clip: Audio, window: DecodedWindow) -> bool:
        """Return whether the error of the fast computation could have changed the response."""
        min_margin_nats = MIN_MERGED_MARGIN_NATS if self._select_merged_encoder(clip) else MIN_MARGIN_NATS
        text = self.tokenizer.decode(window.tokens).strip()
        shifted_windows = (
            replace(
                window,
                no_speech_probability=window.no_speech_probability + shift,
                log_probability=window.log_probability - shift * (len(window.tokens) + 1),
            )
            for shift in (-NO_SPEECH_TOLERANCE, NO_SPEECH_TOLERANCE)
        )
        outcomes = {_is_non_speech(clip, shifted_window, text) for shifted_window in shifted_windows}
        return len(outcomes) > 1 or not window.margin_nats >= min_margin_nats  # true for NaN too

    def _find_next_window_start_s(self, tokens: list[int]) -> float:
        """Return the time of the last timestamp pair; infinity if there is none or a single one ends it."""
        times_s = [(token - self.tokenizer.timestamp_begin) * TIMESTAMP_STEP_S for token in tokens]
        pair_times_s = [first_s for first_s, second_s in pairwise(times_s) if min(first_s, second_s) >= 0]
        return pair_times_s[-1] if pair_times_s and not times_s[-2] < 0 <= times_s[-1] else math.inf

    def _transcribe_long_clip(self, clip: Audio, language: str) -> RecognitionResult:
        """Transcribe speech that spans several windows, with openai-whisper's sliding window."""
        samples = preprocess_clip(clip)
        code = find_language_code(self.model, language)
        output = whisper.transcribe(self.model, samples, language=code, temperature=0.0, fp16=False)
        return RecognitionResult(output["text"].strip(), "float32")


def find_language_code(model: whisper.Whisper, language: str) -> str:
    """Return Whisper's code for the BCP 47 tag `language`, raising `InputError` if `model` lacks it."""
    name, code = get_language(language).name, get_language(language).code
    code = WHISPER_LANGUAGE_CODES.get(code, code)
    if not model.is_multilingual and code != DEFAULT_LANGUAGE:
        raise InputError(f"This Whisper model knows only English. For {name}, choose a size without '.en'.")
    if code not in list(LANGUAGES)[: model.num_languages]:
        raise InputError(f"This Whisper model does not know {name}. Give a CTC model of it as --model.")
    return code


def load_tokenizer(model: whisper.Whisper, language: str) -> Tokenizer:
    """Return the tokenizer whose start tokens ask for a transcription in `language`."""
    code = find_language_code(model, language)
    # openai-whisper leaves its vocabulary file open.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        return get_tokenizer(model.is_multilingual, num_languages=model.num_languages, language=code)


def preprocess_clip(clip: Audio) -> NDArray[np.float32]:
    """Return the samples as the reference judge receives them: peak-normalised, after a short silence."""
    samples = clip.samples * np.float32(INPUT_PEAK / (measure_peak(clip) or 1))
    return np.pad(samples, (round(LEADING_SILENCE_S * CLIP_RATE_HZ), 0))


def synthesise_schwa() -> Audio:
    """Synthesise a 0.4 s neutral vowel with falling pitch, which is speech-like but no particular word."""
    time_s = np.arange(round(0.4 * CLIP_RATE_HZ)) / CLIP_RATE_HZ
    sawtooth = np.cumsum(140 - 80 * time_s) / CLIP_RATE_HZ % 1 - 0.5
    spectrum = np.fft.rfft(sawtooth, 2 * len(time_s))
    unit_delay = np.exp(-2j * np.pi * np.fft.rfftfreq(2 * len(time_s)))
    for formant_hz, bandwidth_hz in SCHWA_FORMANTS_HZ.items():
        pole = np.exp((2j * formant_hz - bandwidth_hz) * np.pi / CLIP_RATE_HZ)
        spectrum /= (1 - pole * unit_delay) * (1 - pole.conjugate() * unit_delay)
    samples = np.fft.irfft(spectrum)[: len(time_s)] * np.hanning(len(time_s)) ** 0.5
    return Audio(samples.astype(np.float32), CLIP_RATE_HZ)


def decode_windows(
    network: WhisperNetwork,
    audio_features: Tensor,
    token_limits: list[int],
    batch_size: int,
    language: str = DEFAULT_LANGUAGE,
) -> list[DecodedWindow]:
    """Decode each clip's features greedily, in a batch that is padded to `batch_size` rows."""
    task = DecodingTask(network.model, DecodingOptions(language=find_language_code(network.model, language)))
    tokenizer = task.tokenizer
    *suppression_filters, timestamp_filter = task.logit_filters
    decoder = WhisperDecoder(network, dict(enumerate(audio_features)))
    windows = [DecodedWindow() for _ in audio_features]
    tokens = torch.tensor([task.initial_tokens] * batch_size, device=audio_features.device)
    states = decoder.append_tokens(tokens)
    start_probabilities = decoder.compute_logits(states[:, task.sot_index]).softmax(-1)
    for window, probability in zip(
        windows, start_probabilities[:, tokenizer.no_speech].tolist(), strict=False
    ):
        window.no_speech_probability = probability
    while True:
        logits = decoder.compute_logits(states[:, -1])
        for suppression_filter in suppression_filters:
            suppression_filter.apply(logits, tokens)
        unconstrained_logits = logits.clone()
        timestamp_filter.apply(logits, tokens)
        log_probabilities, next_tokens = logits.log_softmax(-1).max(-1)
        for row in list(decoder.audio_features):
            window, token = windows[row], int(next_tokens[row])
            window.log_probability += float(log_probabilities[row])
            if window.tokens:  # the first token can only be a timestamp
                margin_nats = _compute_margin_nats(unconstrained_logits[row], tokenizer)
                window.margin_nats = min(window.margin_nats, margin_nats)
            if token != tokenizer.eot:
                window.tokens.append(token)
            if token == tokenizer.eot or len(window.tokens) >= token_limits[row]:
                del decoder.audio_features[row]
        if not decoder.audio_features:
            return windows
        tokens = torch.cat([tokens, next_tokens[:, None]], 1)
        states = decoder.append_tokens(next_tokens[:, None])


def _compute_margin_nats(logits: Tensor, tokenizer: Tokenizer) -> float:
    """Return the top token's lead over the best token with different letters. Timestamps are pooled."""
    top_logits, top_tokens = logits[: tokenizer.eot + 1].topk(MARGIN_CANDIDATE_COUNT)
    texts = (tokenizer.decode([token]) if token != tokenizer.eot else "" for token in top_tokens.tolist())
    spellings = (
        # A token that is only part of a character decodes as U+FFFD, and differs from every other token.
        f"<{token}>" if "\ufffd" in text else "".join(filter(str.isalnum, text)).lower()
        for token, text in zip(top_tokens.tolist(), texts, strict=True)
    )
    timestamp_candidate = (float(logits[tokenizer.timestamp_begin :].logsumexp(0)), "")
    candidates = [timestamp_candidate, *zip(top_logits.tolist(), spellings, strict=True)]
    (best_logit, best_spelling), *competitors = sorted(candidates, reverse=True)
    competing_logits = (logit for logit, spelling in competitors if spelling != best_spelling)
    return best_logit - next(competing_logits, -math.inf)


def _is_non_speech(clip: Audio, window: DecodedWindow, text: str) -> bool:
    if window.no_speech_probability <= NO_SPEECH_THRESHOLD:
        return False
    is_improbable = window.log_probability / (len(window.tokens) + 1) <= LOG_PROBABILITY_THRESHOLD
    return is_improbable or normalise_text(text) in HALLUCINATED_TEXTS or is_stationary(clip)


def _select_fastest_precision(device: torch.device) -> str:
    if device.type != "cpu":
        return "float16"
    return "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"
