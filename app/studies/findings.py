"""The stored results of `stimuli check` for a study, and the lexicon's phones for its targets.

They are two files in the study's audio directory, so that a web worker can show them without the audio
libraries or the lexicon. `babblelab.app.studies.checking` writes them. Audio findings are keyed by set and
file, and pronunciations by text, so both stay valid when a revision reorders items or corrects a target.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

from babblelab.app.design import StudyItem
from babblelab.app.studies.study import Study
from babblelab.app.texts import is_english
from babblelab.stimuli.files import write_file

AUDIO_FINDINGS_FILE_NAME = "audio-findings.json"
PRONUNCIATIONS_FILE_NAME = "pronunciations.json"


class StoredFinding(NamedTuple):
    """A finding of `stimuli check`, with its `FindingKind`."""

    kind: str
    message: str
    is_error: bool


class AudioFindings(BaseModel):
    """The findings about recordings.

    Attributes:
        is_from_originals: Whether the original files were checked. The study's levelled copies cannot show
            truncation, low levels or unlisted files, and may not show clipping.
        by_stimulus: The findings of each stimulus that has any, by `format_stimulus_name`.
        unlisted_files: The audio files in the sets' directories that their manifests omit.
    """

    is_from_originals: bool
    by_stimulus: dict[str, list[StoredFinding]]
    unlisted_files: list[str] = []


class TextPronunciation(NamedTuple):
    """The lexicon's phones for a text. `source` is "dictionary", "guessed", or "unknown" with no phones."""

    phones: str
    source: str
    findings: list[StoredFinding]


_PRONUNCIATIONS_ADAPTER = TypeAdapter(dict[str, TextPronunciation])


@dataclass(frozen=True)
class StudyFindings:
    """What has been checked so far. `audio` is None if the recordings have not been."""

    audio: AudioFindings | None
    pronunciations: dict[str, TextPronunciation]

    def list_unchecked_items(self, study: Study) -> list[StudyItem]:
        """Return an item of each target that has neither a manifest's phones nor a stored pronunciation."""
        items = {format_text_key(item): item for item in study.design.items if item.text and not item.phones}
        return [item for key, item in items.items() if key not in self.pronunciations]

    def get_pronunciation(self, item: StudyItem) -> TextPronunciation | None:
        """Return the item's phones, whose source may also be "manifest", if it has a checked target."""
        if item.phones:
            return TextPronunciation(item.phones, "manifest", [])
        return self.pronunciations.get(format_text_key(item))

    def list_item_findings(self, item: StudyItem) -> list[StoredFinding]:
        """Return the findings about the item's recording and its target."""
        audio_findings = self.audio.by_stimulus.get(format_stimulus_name(item), []) if self.audio else []
        pronunciation = self.get_pronunciation(item)
        return [*audio_findings, *(pronunciation.findings if pronunciation else ())]


def format_stimulus_name(item: StudyItem) -> str:
    """Return the name by which a researcher knows the item, such as "adult/bed_1.wav"."""
    return f"{item.set}/{item.file}"


def format_text_key(item: StudyItem) -> str:
    """Return the key of the item's pronunciation: its text, after any language other than English."""
    return item.text if is_english(item.language) else f"[{item.language}] {item.text}"


def read_findings(audio_directory: Path) -> StudyFindings:
    """Read the findings that are stored in `audio_directory`, if there are any."""
    audio_path, text_path = (
        audio_directory / name for name in (AUDIO_FINDINGS_FILE_NAME, PRONUNCIATIONS_FILE_NAME)
    )
    return StudyFindings(
        AudioFindings.model_validate_json(audio_path.read_bytes()) if audio_path.exists() else None,
        _PRONUNCIATIONS_ADAPTER.validate_json(text_path.read_bytes()) if text_path.exists() else {},
    )


def write_findings(audio_directory: Path, findings: StudyFindings) -> None:
    """Store `findings` in `audio_directory`."""
    if findings.audio:
        write_file(audio_directory / AUDIO_FINDINGS_FILE_NAME, findings.audio.model_dump_json().encode())
    if findings.pronunciations:
        content = _PRONUNCIATIONS_ADAPTER.dump_json(findings.pronunciations)
        write_file(audio_directory / PRONUNCIATIONS_FILE_NAME, content)
