"""Stimulus sets in which each word is a tone of a unique frequency, so that a test can identify any sound."""

import io
import wave

import numpy as np
import soundfile

from babblelab.app.studies.create import create_study
from babblelab.app.tasks.headphones import TONE_RATE_HZ

WORDS = [
    *("bead", "bid", "bed", "bad", "bod", "booed", "bud", "deed", "did", "dead", "dad", "god", "good"),
    *("body", "buddy", "debbie", "daddy"),
]
NO_SCREENING = "volume = false\nheadphones = false\npractice = false\n"


def get_frequency_hz(word):
    return 1000 + 200 * WORDS.index(word)


def write_tone_set(directory, words=WORDS[:3], token_count=1, *, rate_hz=22_050, level=0.3, duration_s=0.1):
    """Write a WORD_TOKEN.wav file for each token of each word, and return `directory`."""
    directory.mkdir(parents=True)
    for word in words:
        time_s = np.arange(round((duration_s + 0.002 * WORDS.index(word)) * rate_hz)) / rate_hz
        for token in range(1, token_count + 1):
            tone = level * np.sin(2 * np.pi * get_frequency_hz(word) * time_s + token)
            soundfile.write(directory / f"{word}_{token}.wav", tone, rate_hz)
    return directory


def create_tone_study(home, directory, text=NO_SCREENING, name="words"):
    """Create a study from the TOML in `text`. Unless that starts with `stimuli`, it uses two default sets.

    Test clients respond at once, so the pace check is off unless `text` has a key of `[limits]`.
    """
    if not any((directory / name).exists() for name in ("adult", "natural")):
        write_tone_set(directory / "adult")
        write_tone_set(directory / "natural", rate_hz=16_000, level=0.05)
    stimuli_line = "" if text.startswith("stimuli") else 'stimuli = ["adult", "natural"]\n'
    limits_line = "" if "limits" in text else "limits.check_pace = false\n"
    (directory / f"{name}.toml").write_text(f'name = "{name}"\n{limits_line}{stimuli_line}{text}')
    return create_study(home, directory / f"{name}.toml")


def decode_wav(wav_bytes):
    """Return the samples, with shape (channel, time), and the sample rate."""
    with wave.open(io.BytesIO(wav_bytes)) as reader:
        pcm = np.frombuffer(reader.readframes(reader.getnframes()), "<i2")
        return pcm.reshape(-1, reader.getnchannels()).T / 32768, reader.getframerate()


def encode_test_wav(samples, rate_hz=16_000):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate_hz, "PCM_16", format="WAV")
    return buffer.getvalue()


def identify_sound(wav_bytes, *, headphones=True):
    """Return an ideal listener's response, from the audio alone: a word, or a headphone screen's interval."""
    samples, rate_hz = decode_wav(wav_bytes)
    if len(samples) == 1:
        peak_hz = np.abs(np.fft.rfft(samples[0])).argmax() * rate_hz / samples.shape[1]
        return min(WORDS, key=lambda word: abs(get_frequency_hz(word) - peak_hz))
    intervals = np.array_split(samples, 3, axis=1)
    if rate_hz == TONE_RATE_HZ:
        index = np.argmin(
            [(interval if headphones else interval.sum(axis=0)).std() for interval in intervals]
        )
    else:  # loudspeakers give no Huggins pitch, so without headphones the response is always incorrect
        target_index = np.argmax([(left - right).std() for left, right in intervals])
        index = target_index if headphones else (target_index + 1) % 3
    return ["First", "Second", "Third"][index]
