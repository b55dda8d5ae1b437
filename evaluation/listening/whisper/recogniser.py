"""Whisper's implementation of `SpeechRecogniser`, and the resolution of model names to checkpoints.

Importing torch takes seconds, so the modules that need it are imported when the first clip is recognised.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from babblelab.evaluation.listening.cache import open_cache
from babblelab.evaluation.listening.recogniser import (
    ChoiceScores,
    Clip,
    ClosedSet,
    RecogniserOptions,
    RecognitionResult,
    UnknownModelError,
)
from babblelab.evaluation.listening.whisper import MAX_SINGLE_WINDOW_CLIP_S
from babblelab.stimuli.models import fetch_model_file

if TYPE_CHECKING:
    from babblelab.evaluation.listening.whisper.choice import ChoiceScorer
    from babblelab.evaluation.listening.whisper.dictation import WhisperTranscriber

CACHE_VERSION = 3  # increment with any change that can alter a result
MODEL_SIZES = (
    *("tiny", "base", "small", "medium", "tiny.en", "base.en", "small.en", "medium.en"),
    *("large-v1", "large-v2", "large-v3", "large-v3-turbo"),
)
SIZE_ALIASES = {"large": "large-v3", "turbo": "large-v3-turbo"}  # as in openai-whisper
WEIGHTS_FILE_NAME = "model.safetensors"


@dataclass(frozen=True)
class WhisperCheckpoint:
    """A model's listener name, such as "whisper-small", and the path of its weights."""

    name: str
    path: Path


def find_checkpoint(model: str | Path) -> WhisperCheckpoint:
    """Resolve a size, which is downloaded from Hugging Face on first use, or a local file or directory."""
    size = str(model).strip().lower().removeprefix("openai/").removeprefix("whisper-")
    size = SIZE_ALIASES.get(size, size)
    if isinstance(model, str) and size in MODEL_SIZES:
        repository = "openai/whisper-large" if size == "large-v1" else f"openai/whisper-{size}"
        return WhisperCheckpoint(f"whisper-{size}", fetch_model_file(repository, WEIGHTS_FILE_NAME))
    path = Path(model).expanduser().absolute()
    if path.is_dir():
        path /= WEIGHTS_FILE_NAME
    if not path.is_file():
        raise UnknownModelError(
            f"There is no Whisper model {str(model)!r}. Give a size ({', '.join(MODEL_SIZES)}), "
            f"a .pt or .safetensors file, or a directory that contains {WEIGHTS_FILE_NAME}."
        )
    name = path.parent.name if path.name == WEIGHTS_FILE_NAME else path.stem
    return WhisperCheckpoint(f"whisper-{name.removeprefix('whisper-')}", path)


class WhisperRecogniser:
    """Whisper, with greedy decoding and no prompt. `SpeechRecogniser` documents the members."""

    max_choice_duration_s = MAX_SINGLE_WINDOW_CLIP_S

    def __init__(self, model: str | Path, options: RecogniserOptions) -> None:
        self._checkpoint = find_checkpoint(model)
        self._options = options
        self.name = self._checkpoint.name

    @cached_property
    def weights_checksum(self) -> str:
        with open_cache(self._options.use_cache) as cache:
            return cache.get_file_checksum(self._checkpoint.path)

    @property
    def cache_identity(self) -> tuple[int, str, str]:
        return CACHE_VERSION, self.weights_checksum, self._options.precision

    def transcribe_clips(self, clips: Iterable[Clip]) -> Iterator[RecognitionResult]:
        for language, language_clips in groupby(clips, lambda clip: clip.language):
            yield from self._transcriber.transcribe_clips(language_clips, language)

    def score_choices(self, clip: Clip, closed_set: ClosedSet) -> ChoiceScores:
        return self._choice_scorer.score_choices(clip, closed_set)

    @cached_property
    def _transcriber(self) -> WhisperTranscriber:
        from babblelab.evaluation.listening.whisper.dictation import WhisperTranscriber

        return WhisperTranscriber(self._checkpoint.path, self._options.precision, self._options.device)

    @cached_property
    def _choice_scorer(self) -> ChoiceScorer:
        from babblelab.evaluation.listening.whisper.choice import ChoiceScorer

        return ChoiceScorer(self._transcriber)
