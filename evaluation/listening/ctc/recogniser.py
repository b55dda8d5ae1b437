"""The CTC implementation of `SpeechRecogniser`, and the resolution of model names to directories.

Importing transformers takes seconds, so it is imported when the first clip is recognised.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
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
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.models import fetch_model_directory, fetch_model_file

if TYPE_CHECKING:
    from babblelab.evaluation.listening.ctc.network import CtcNetwork

CACHE_VERSION = 1  # increment with any change that can alter a result
REPOSITORY_ALIASES = {"wav2vec2": "facebook/wav2vec2-base-960h"}
# A model's files do not state its language. These models are named after the English corpus LibriSpeech.
ENGLISH_MODEL_NAME = re.compile(r"-(100h|960h|ls960)\b")
REPOSITORY_ID = re.compile(r"(?!openai/whisper-)\w[\w.-]*/\w[\w.-]*(?<!\.pt)(?<!\.safetensors)", re.I)
CONFIG_FILE_NAME = "config.json"
WEIGHTS_FILE_NAMES = ("model.safetensors", "pytorch_model.bin")  # in order of preference
MAX_CLIP_DURATION_S = 300.0  # a clip is one input, and the cost of attention is quadratic in its duration


def find_model_directory(model: str | Path) -> tuple[str, Path]:
    """Return the listener name and the directory of a CTC model. A repository is downloaded on first use."""
    path = Path(model).expanduser()
    repository = REPOSITORY_ALIASES.get(str(model).strip().lower(), str(model).strip())
    if _is_ctc_config(path / CONFIG_FILE_NAME):
        return path.resolve().name, path.resolve()
    is_repository = isinstance(model, str) and REPOSITORY_ID.fullmatch(repository)
    is_local = "/" in str(model) and path.exists()
    if is_repository and not is_local and _is_ctc_config(fetch_model_file(repository, CONFIG_FILE_NAME)):
        return repository.partition("/")[2], fetch_model_directory(repository, WEIGHTS_FILE_NAMES)
    raise UnknownModelError(
        f"There is no CTC model {str(model)!r}. Give {', '.join(REPOSITORY_ALIASES)}, or the Hugging Face "
        f"repository ID or the directory of a model whose {CONFIG_FILE_NAME} names a CTC architecture."
    )


def _is_ctc_config(path: Path) -> bool:
    try:
        return any(name.endswith("ForCTC") for name in json.loads(path.read_bytes())["architectures"])
    except OSError, ValueError, LookupError, TypeError:
        return False


class CtcRecogniser:
    """A CTC model with greedy decoding and no language model. `SpeechRecogniser` documents the members."""

    max_choice_duration_s = MAX_CLIP_DURATION_S

    def __init__(self, model: str | Path, options: RecogniserOptions) -> None:
        self.name, self._directory = find_model_directory(model)
        self._options = options
        self._precision = "float32" if options.precision == "auto" else options.precision
        weights_paths = [path for name in WEIGHTS_FILE_NAMES if (path := self._directory / name).is_file()]
        if not weights_paths:
            raise InputError(f"{self._directory} has no weights: {' or '.join(WEIGHTS_FILE_NAMES)}.")
        self._weights_path = weights_paths[0]

    @cached_property
    def weights_checksum(self) -> str:
        with open_cache(self._options.use_cache) as cache:
            return cache.get_file_checksum(self._weights_path)

    @cached_property
    def cache_identity(self) -> tuple[str, int, str, str, str]:
        settings = b"".join(path.read_bytes() for path in sorted(self._directory.glob("*.json")))
        settings_checksum = hashlib.sha256(settings).hexdigest()
        return "ctc", CACHE_VERSION, self.weights_checksum, settings_checksum, self._precision

    def transcribe_clips(self, clips: Iterable[Clip]) -> Iterator[RecognitionResult]:
        for clip in clips:
            self._check_language(clip.language)
            if clip.duration_s > MAX_CLIP_DURATION_S:
                raise InputError(
                    f"{self.name} accepts clips of up to {MAX_CLIP_DURATION_S:g} s, but one lasts "
                    f"{clip.duration_s:.0f} s. Split it, or use a Whisper model."
                )
            yield RecognitionResult(self._network.transcribe_clip(clip), self._precision)

    def score_choices(self, clip: Clip, closed_set: ClosedSet) -> ChoiceScores:
        self._check_language(closed_set.language)
        return ChoiceScores(self._network.score_choices(clip, closed_set), self._precision)

    def _check_language(self, language: str) -> None:
        if get_language(language).code != "en" and ENGLISH_MODEL_NAME.search(self.name):
            raise InputError(
                f"{self.name} knows only English. For {get_language(language).name}, use Whisper or a CTC "
                "model of that language."
            )

    @cached_property
    def _network(self) -> CtcNetwork:
        from babblelab.evaluation.listening.ctc.network import CtcNetwork

        return CtcNetwork(self._directory, self._precision, self._options.device)
