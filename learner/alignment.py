"""Transcribed speech corpora, and their forced alignment with pocketsphinx's hidden Markov models.

A corpus is a stimulus set or a LibriSpeech directory. Alignment runs on 16 kHz audio, and locates the three
states of each phone to the nearest 10 ms frame.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import require_english
from babblelab.stimuli.lexicon import Lexicon, load_dictionary
from babblelab.stimuli.phones import Phones, strip_stress
from babblelab.stimuli.sets import MANIFEST, Stimulus, read_set
from babblelab.stimuli.text import normalise_text

ALIGNER_RATE_HZ = 16_000
ALIGNER_HOP_S = 0.01
ALIGNER_PADDING_FRAMES = 20  # pocketsphinx needs silence around a word
ALIGNER_DITHER = 3e-4  # relative to the peak amplitude
PCM_PEAK = 16_000

type PronunciationVariants = Sequence[Phones]
type AlignedWord = list[AlignedPhone]


@dataclass(frozen=True)
class Recording:
    """A transcribed recording in a corpus. Its `repr` is hashed into the names of training checkpoints.

    Attributes:
        path: The audio file.
        words: The possible pronunciations of each word.
        speaker: The speaker's name.
        spellings: The normalised spelling of each word.
    """

    path: Path
    words: tuple[PronunciationVariants, ...]
    speaker: str
    spellings: tuple[str, ...]


@dataclass(frozen=True)
class AlignedPhone:
    """A phone, with its stress mark, and the frame indices that delimit its three states."""

    phone: str
    state_boundaries: tuple[int, ...]

    @property
    def start_s(self) -> float:
        return max(self.state_boundaries[0], 0) * ALIGNER_HOP_S

    @property
    def end_s(self) -> float:
        return self.state_boundaries[-1] * ALIGNER_HOP_S


def _read_librispeech(directory: Path) -> Iterator[Stimulus]:
    """Read the chapter transcripts, which have lines such as `19-198-0000 NORTHANGER ABBEY`."""
    for transcript in sorted(directory.rglob("*.trans.txt")):
        for line in transcript.read_text(encoding="utf-8").splitlines():
            name, _, text = line.partition(" ")
            yield Stimulus(transcript.with_name(f"{name}.flac"), name, text, speaker=name.partition("-")[0])


@cache
def _list_pronunciations(word: str) -> PronunciationVariants:
    """List all pronunciations of `word`, including the reduced forms that occur in running speech."""
    if word not in load_dictionary():
        return [Lexicon().pronounce(word).phones]
    entries = (entry.partition("#")[0].split() for entry in load_dictionary()[word].split("|"))
    return list(dict.fromkeys(map(tuple, entries)))


def list_recordings(directory: Path) -> list[Recording]:
    """List the transcribed recordings of the corpus in `directory`.

    A recording without a speaker's name counts as a separate speaker.

    Raises:
        InputError: An audio file is missing, or no recording has a transcript.
    """
    stimuli = [] if (directory / MANIFEST).exists() else list(_read_librispeech(directory))
    recordings = []
    for stimulus in stimuli or read_set(directory, needs_text=False):
        if not stimulus.path.is_file():
            raise InputError(f"{stimulus.path} is listed in a transcript, but does not exist.")
        require_english(stimulus.language, str(stimulus.path))
        text = normalise_text(stimulus.text)
        spellings = (text,) if stimulus.phones else tuple(text.split())
        words = ([stimulus.phones],) if stimulus.phones else tuple(map(_list_pronunciations, spellings))
        if words:
            recordings.append(Recording(stimulus.path, words, stimulus.speaker or stimulus.file, spellings))
    if not recordings:
        raise InputError(f"{directory} has no transcribed recordings.")
    return recordings


def pad_and_dither(samples: NDArray[np.float32], dither: float) -> NDArray[np.float32]:
    """Add `ALIGNER_PADDING_FRAMES` of silence on each side, and a noise floor of `dither` times the peak."""
    padded = np.pad(samples, round(ALIGNER_PADDING_FRAMES * ALIGNER_HOP_S * ALIGNER_RATE_HZ))
    noise = np.random.default_rng(0).standard_normal(len(padded), np.float32)
    return padded + np.float32(dither) * np.abs(samples).max() * noise


class ForcedAligner:
    """Aligns recordings with the phones of their words.

    Raises:
        InputError: pocketsphinx is not installed.
    """

    def __init__(self) -> None:
        try:
            import pocketsphinx
        except ImportError as error:
            raise InputError(
                "Forced alignment needs pocketsphinx, which is built with a C compiler. "
                "Install it with `pip install pocketsphinx` (`uv pip install pocketsphinx` under uv), or "
                "with `make install EXTRAS=dev,align` in a clone. A template needs no alignment if a "
                "TextGrid marks its phones."
            ) from error
        self._decoder = pocketsphinx.Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL")
        self._word_ids: dict[tuple[str, ...], str] = {}

    def _register_word(self, variants: PronunciationVariants) -> str:
        """Add a word to the decoder's dictionary unless it is already there, and return its identifier."""
        pronunciations = tuple(dict.fromkeys(" ".join(strip_stress(phones)) for phones in variants))
        if pronunciations not in self._word_ids:
            word_id = self._word_ids[pronunciations] = f"w{len(self._word_ids)}"
            for index, pronunciation in enumerate(pronunciations, 1):
                self._decoder.add_word(word_id if index == 1 else f"{word_id}({index})", pronunciation, False)
        return self._word_ids[pronunciations]

    def _decode_utterance(self, pcm: bytes) -> None:
        self._decoder.start_utt()
        self._decoder.process_raw(pcm, full_utt=True)
        self._decoder.end_utt()

    def align_words(
        self, samples: NDArray[np.float32], words: Sequence[PronunciationVariants]
    ) -> list[AlignedWord] | None:
        """Align `words` with `samples` at `ALIGNER_RATE_HZ`, or return None if they do not match."""
        samples = pad_and_dither(samples, ALIGNER_DITHER)
        pcm = (samples * (PCM_PEAK / max(float(np.abs(samples).max()), 1e-6))).astype(np.int16).tobytes()
        try:
            self._decoder.set_align_text(" ".join(self._register_word(word) for word in words))
            self._decode_utterance(pcm)  # the first pass locates the words
            self._decoder.set_alignment()
            self._decode_utterance(pcm)  # the second pass locates their phones
        except RuntimeError:
            return None
        decoded_words = [
            [
                (phone.name, [*(state.start for state in phone), phone.start + phone.duration])
                for phone in word
            ]
            for word in self._decoder.get_alignment()
            if word.name.startswith("w")  # not a pause or a noise
        ]
        if len(decoded_words) != len(words):
            return None
        aligned_words = []
        for variants, decoded_phones in zip(words, decoded_words, strict=True):
            base_phones = tuple(name for name, _ in decoded_phones)
            phones = next(variant for variant in variants if strip_stress(variant) == base_phones)
            boundaries = (
                tuple(frame - ALIGNER_PADDING_FRAMES for frame in frames) for _, frames in decoded_phones
            )
            aligned_words.append(list(map(AlignedPhone, phones, boundaries, strict=False)))
        return aligned_words


def align_recordings(
    recordings: Iterable[Recording],
) -> Iterator[tuple[Recording, NDArray[np.float32], list[AlignedWord]]]:
    """Yield each recording with its samples and its aligned words, skipping those that fail to align."""
    aligner = ForcedAligner()
    for recording in recordings:
        samples = read_audio(recording.path, ALIGNER_RATE_HZ).samples
        if words := aligner.align_words(samples, recording.words):
            yield recording, samples, words
