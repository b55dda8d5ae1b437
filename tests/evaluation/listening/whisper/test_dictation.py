"""Whisper's transcription."""

import math

import numpy as np
import pytest
import whisper

from babblelab.evaluation.listening.recogniser import CLIP_RATE_HZ
from babblelab.evaluation.listening.whisper import dictation
from babblelab.evaluation.listening.whisper.dictation import (
    BATCH_SIZE,
    WhisperTranscriber,
    decode_windows,
    preprocess_clip,
)
from babblelab.evaluation.listening.whisper.recogniser import find_checkpoint
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.text import normalise_text


def test_preprocess_clip_quiet_input_has_peak_half_after_200_ms_silence():
    noise = np.random.default_rng(0).normal(0, 0.01, CLIP_RATE_HZ).astype(np.float32)
    samples = preprocess_clip(Audio(noise, CLIP_RATE_HZ))
    assert not samples[:3200].any()
    assert samples[3200] != 0
    assert np.abs(samples).max() == pytest.approx(0.5)


@pytest.mark.slow
def test_transcribe_clips_short_speech_matches_whisper_transcribe(transcriber, clips):
    for clip, result in zip(clips.values(), transcriber.transcribe_clips(clips.values()), strict=True):
        window = whisper.pad_or_trim(preprocess_clip(clip))
        expected = whisper.transcribe(transcriber.model, window, language="en", temperature=0.0, fp16=False)
        assert normalise_text(result.text) == normalise_text(expected["text"]) != ""


@pytest.mark.slow
def test_decode_windows_other_clips_in_batch_do_not_change_rounding(transcriber, clips):
    network = transcriber.fast_network
    features = transcriber.encode_clips(network, list(clips.values()))
    batch_windows = decode_windows(network, features, [20] * len(features), BATCH_SIZE)
    assert decode_windows(network, features[2:3], [20], BATCH_SIZE) == batch_windows[2:3]


@pytest.mark.slow
def test_transcribe_clips_small_margin_decodes_again_in_float32(clips, monkeypatch):
    transcriber = WhisperTranscriber(find_checkpoint("tiny").path, "bfloat16", "cpu")
    for min_margin_nats, expected_precision in ((0, "bfloat16"), (math.inf, "float32")):
        monkeypatch.setattr(dictation, "MIN_MARGIN_NATS", min_margin_nats)
        (result,) = transcriber.transcribe_clips([clips["yellow"]])
        assert (normalise_text(result.text), result.precision) == ("yellow", expected_precision)


@pytest.mark.slow
def test_transcribe_clips_speech_after_30_s_is_included(transcriber, clips):
    pause = np.zeros(31 * CLIP_RATE_HZ, np.float32)
    samples = np.concatenate([clips["yellow"].samples, pause, clips["please select the word window"].samples])
    (result,) = transcriber.transcribe_clips([Audio(samples, CLIP_RATE_HZ)])
    assert "select the word window" in normalise_text(result.text)


@pytest.mark.slow
def test_transcribe_clips_reference_judge_returns_null_for_hum_only(clips):
    time_s = np.arange(CLIP_RATE_HZ) / CLIP_RATE_HZ
    hum = Audio(np.sin(2 * np.pi * 60 * time_s).astype(np.float32), CLIP_RATE_HZ)
    transcriber = WhisperTranscriber(find_checkpoint("small").path)
    word_result, hum_result = transcriber.transcribe_clips([clips["yellow"], hum])
    assert (normalise_text(word_result.text), hum_result.text) == ("yellow", "")
