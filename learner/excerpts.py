"""`excerpt`: cut natural tokens of words from transcribed running speech."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from babblelab.learner.alignment import ALIGNER_RATE_HZ, Recording, align_recordings, list_recordings
from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_output_directory
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import (
    FileNameAllocator,
    StimulusSet,
    create_set_directory,
    read_set,
    write_manifest,
)
from babblelab.stimuli.text import normalise_text

FADE_S = 0.005


def _extract_tokens(word: str, recordings: Iterable[Recording]) -> Iterator[tuple[Recording, Audio]]:
    """Yield the first occurrence of `word` in each recording, with a linear fade at both ends."""
    matches = (recording for recording in recordings if word in recording.spellings)
    for recording, samples, aligned_words in align_recordings(matches):
        phones = aligned_words[recording.spellings.index(word)]
        clip = samples[round(phones[0].start_s * ALIGNER_RATE_HZ) : round(phones[-1].end_s * ALIGNER_RATE_HZ)]
        indices = np.arange(len(clip))
        edge_distances_s = np.minimum(indices, indices[::-1]) / ALIGNER_RATE_HZ
        envelope = (edge_distances_s / FADE_S).clip(0, 1).astype(np.float32)
        yield recording, Audio(clip * envelope, ALIGNER_RATE_HZ)


def excerpt(
    words: str | Iterable[str], corpus: Path | str, out: Path | str, *, tokens: int = 20, seed: int = 0
) -> StimulusSet:
    """Cut random tokens of each word from a corpus, at the boundaries of a forced alignment.

    Args:
        words: One word or several. A word that does not occur in the corpus is omitted.
        corpus: A stimulus set or a LibriSpeech directory.
        out: A new or empty directory for the tokens.
        tokens: The maximum number of tokens of each word.
        seed: The seed for the choice of recordings.

    Returns:
        The stimulus set in `out`.

    Raises:
        InputError: `out` contains other files, `corpus` is unreadable or yields no token, or pocketsphinx
            is not installed.
    """
    check_output_directory(Path(out))
    spellings = list(dict.fromkeys(map(normalise_text, [words] if isinstance(words, str) else words)))
    recordings = list_recordings(Path(corpus))
    recordings = [recordings[index] for index in np.random.default_rng(seed).permutation(len(recordings))]
    rows, file_names = [], FileNameAllocator()
    with create_set_directory(Path(out)) as output_directory:
        for word in track_progress(spellings, "Words", len(spellings)):
            word_tokens = islice(_extract_tokens(word, recordings), max(tokens, 0))
            for token, (recording, audio) in enumerate(word_tokens, 1):
                file_name = file_names.allocate_name(word)
                write_audio(output_directory / file_name, audio)
                provenance = {"speaker": recording.speaker, "token": token, "source": recording.path.name}
                rows.append({"file": file_name, "text": word, **provenance})
        if not rows:
            raise InputError(f"{corpus} has none of these words in a recording that matches its transcript.")
        write_manifest(output_directory, rows)
    return read_set(Path(out))
