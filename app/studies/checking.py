"""Running `stimuli check` on a study. It needs the audio libraries, so web workers must not import it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from babblelab.app.design import StudyItem
from babblelab.app.studies.findings import (
    AudioFindings,
    StoredFinding,
    StudyFindings,
    TextPronunciation,
    format_stimulus_name,
    format_text_key,
    read_findings,
    write_findings,
)
from babblelab.app.studies.materials import BUILT_IN_WORDS_DIRECTORY, StudyMaterials
from babblelab.app.studies.study import Study
from babblelab.app.texts import load_language
from babblelab.stimuli.checking import WARNING_KINDS, FindingKind, check_recordings, check_words
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import Stimulus, list_audio_files


def check_study(study: Study) -> StudyFindings:
    """Run `stimuli check` on whatever has no stored findings yet, and store the results.

    Args:
        study: The study. If its original recordings were never checked, its copies are.

    Returns:
        The findings about all its recordings and targets.
    """
    findings, items = read_findings(study.audio_directory), study.design.items
    unchecked_items = findings.list_unchecked_items(study)
    if findings.audio and not unchecked_items:
        return findings
    paths = [study.audio_directory / f"{index}.wav" for index in range(len(items))]
    findings = StudyFindings(
        findings.audio or AudioFindings(is_from_originals=False, by_stimulus=_check_items(items, paths)),
        findings.pronunciations | {format_text_key(item): _check_text(item) for item in unchecked_items},
    )
    write_findings(study.audio_directory, findings)
    return findings


def check_source_audio(materials: StudyMaterials, audio_directory: Path) -> None:
    """Store the findings about the files of `materials` in `audio_directory`, while the originals exist.

    If the files are the copies of another revision, that revision's findings are kept.
    """
    if (source_directory := materials.audio_paths[0].parent).parent == audio_directory.parent:
        write_findings(audio_directory, read_findings(source_directory))
        return
    audio_findings = AudioFindings(
        is_from_originals=True,
        by_stimulus=_check_items(materials.items, materials.audio_paths),
        unlisted_files=_list_unlisted_files(materials),
    )
    write_findings(audio_directory, StudyFindings(audio_findings, {}))


def _check_items(items: Sequence[StudyItem], paths: Sequence[Path]) -> dict[str, list[StoredFinding]]:
    """Check each named stimulus once, even if several tasks or roles use it."""
    paths_by_name = dict(zip(map(format_stimulus_name, items), paths, strict=True))
    return {
        name: _convert_problems(problems) for name, problems in check_recordings(paths_by_name) if problems
    }


def _list_unlisted_files(materials: StudyMaterials) -> list[str]:
    paths_by_set = defaultdict(set)
    for item, path in zip(materials.items, materials.audio_paths, strict=True):
        if path.as_posix().endswith(suffix := f"/{item.file}"):
            paths_by_set[item.set, Path(path.as_posix().removesuffix(suffix))].add(path)
    return [
        f"{set_name}/{path.name}"
        for (set_name, directory), listed_paths in paths_by_set.items()
        if directory != BUILT_IN_WORDS_DIRECTORY
        for path in list_audio_files(directory)
        if path not in listed_paths
    ]


def _check_text(item: StudyItem) -> TextPronunciation:
    lexicon = load_language(item.language).create_lexicon()
    stimulus = Stimulus(Path(), "", item.text, extra={"language": item.language})
    findings = _convert_problems(check_words(stimulus, lexicon))
    try:
        pronunciation = lexicon.pronounce(item.text)
    except InputError:
        return TextPronunciation("", "unknown", findings)
    return TextPronunciation(" ".join(pronunciation.phones), pronunciation.source, findings)


def _convert_problems(problems: Iterable[tuple[FindingKind, str]]) -> list[StoredFinding]:
    return [StoredFinding(kind, message, kind not in WARNING_KINDS) for kind, message in problems]
