"""Creating a study from an uploaded zip archive, which is untrusted input."""

import os
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from babblelab.app.config_files import normalise_key, read_toml
from babblelab.app.home import Home
from babblelab.app.studies.create import store_study
from babblelab.app.studies.libraries import list_set_names
from babblelab.app.studies.materials import load_materials
from babblelab.app.studies.settings import (
    StudySettings,
    build_settings_model,
    parse_settings,
    read_study_file,
)
from babblelab.app.studies.study import Study
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import MANIFEST_NAMES, list_audio_files

MAX_FILE_COUNT = 50_000
MAX_UNPACKED_BYTES = 4_000_000_000
MAX_COMPRESSION_RATIO = 200  # audio compresses by a factor of about 2
RATIO_EXEMPT_BYTES = 50_000_000  # up to this unpacked size, any compression ratio is accepted
RESERVED_DISK_BYTES = 500_000_000  # kept free for storing responses
AUXILIARY_ROLES = ("practice", "catch")
STUDY_FILE_SUFFIXES = (".toml", ".toml.txt")  # Notepad and TextEdit append .txt


def import_zip(home: Home, archive_path: Path, form_values: dict[str, Any] | None) -> Study:
    """Create a paused study from the sets in an archive, with `form_values` or else its own study file."""
    with open_zip(archive_path, form_values) as (settings, base_directory, root):
        return store_study(home, settings, load_materials(settings, base_directory, root), paused=True)


@contextmanager
def open_zip(
    archive_path: Path, form_values: dict[str, Any] | None
) -> Iterator[tuple[StudySettings, Path, Path]]:
    """Unpack an archive, and yield the settings, the directory that their sets are relative to, and the root.

    An archive that has a study file is rejected if `form_values` is given, because one would be ignored.
    """
    with TemporaryDirectory(dir=archive_path.parent) as temporary_directory:
        root = Path(temporary_directory)
        try:
            _extract_archive(archive_path, root)
            if form_values is None:
                study_path = _find_study_file(root)
                settings, base_directory = read_study_file(study_path, root), study_path.parent
            elif study_paths := _list_study_files(root):
                raise InputError(
                    f"The zip contains the study file {study_paths[0]}, but the settings of the form were "
                    'selected. Select "From a study file in the zip", or remove that file from the zip.'
                )
            else:
                base_directory, set_names = _find_set_names(root)
                settings = parse_settings(_add_sets_to_form(form_values, set_names), "The form")
            yield settings, base_directory, root
        except InputError as error:
            raise InputError(str(error).replace(f"{root}/", "").replace(str(root), "the zip")) from None


def _extract_archive(archive_path: Path, root: Path) -> None:
    try:
        # macOS and Linux write UTF-8 names without setting the flag that declares them.
        with zipfile.ZipFile(archive_path, metadata_encoding="utf-8") as archive:
            _check_archive_size(archive.infolist(), archive_path.stat().st_size, root)
            for member in archive.infolist():
                _extract_member(archive, member, root)
    except UnicodeDecodeError as error:
        name = error.object.decode("utf-8", "replace")
        raise InputError(
            f"The zip contains the name {name!r}, which is not UTF-8, so its spelling is ambiguous. "
            "Recreate the zip with UTF-8 names (in 7-Zip, with the parameter cu=on), or use ASCII names "
            "and give the texts in a manifest.csv."
        ) from None
    except OSError as error:
        raise InputError(f"The zip cannot be unpacked: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"The upload is not a zip that can be read: {error}") from None


def _check_archive_size(members: list[zipfile.ZipInfo], packed_bytes: int, root: Path) -> None:
    unpacked_bytes = sum(member.file_size for member in members)  # zipfile never reads beyond `file_size`
    if len(members) > MAX_FILE_COUNT:
        raise InputError(f"The zip contains more than {MAX_FILE_COUNT:,} files.")
    if unpacked_bytes > min(
        MAX_UNPACKED_BYTES, max(MAX_COMPRESSION_RATIO * packed_bytes, RATIO_EXEMPT_BYTES)
    ):
        raise InputError(f"The zip would unpack to {unpacked_bytes / 1e6:,.0f} MB, which is over the limit.")
    if 2 * unpacked_bytes + RESERVED_DISK_BYTES > shutil.disk_usage(root).free:
        raise InputError("The server has too little free disk space for this zip.")


def _extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, root: Path) -> None:
    """Extract one member below `root`, unless it is a directory or is hidden."""
    name = unicodedata.normalize("NFC", member.filename)  # macOS decomposes accented letters
    relative_path = PurePosixPath(name.replace("\\", "/"))
    if relative_path.is_absolute() or ".." in relative_path.parts:
        raise InputError(f"The zip contains the path {member.filename!r}, which leads outside it.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The zip uses an unsupported compression method. Recreate it with Deflate.")
    is_hidden = any(part.startswith(".") or part == "__MACOSX" for part in relative_path.parts)
    if is_hidden or member.filename.endswith(("/", "\\")):
        return
    path = root / relative_path
    if path.is_file():
        raise InputError(f"The zip contains two files named {name!r}. Rename or remove one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as source, path.open("wb") as destination:
        shutil.copyfileobj(source, destination)


def _find_study_file(root: Path) -> Path:
    paths = _list_study_files(root)
    if len(paths) != 1:
        names = "".join(f"\n  {path}" for path in paths)
        raise InputError(f"The zip must contain one study file (.toml), but it contains {len(paths)}.{names}")
    return paths[0]


def _list_study_files(root: Path) -> list[Path]:
    return sorted(filter(_is_study_file, root.rglob("*")))


def _is_study_file(path: Path) -> bool:
    """Accept any TOML file, valid or not, unless it has none of a study file's top-level keys."""
    if not (path.name.lower().endswith(STUDY_FILE_SUFFIXES) and path.is_file()):
        return False
    try:
        keys = map(normalise_key, read_toml(path, "study"))
    except InputError:
        return True
    return not build_settings_model().model_fields.keys().isdisjoint(keys)


def _find_set_names(root: Path) -> tuple[Path, list[str]]:
    """Return the deepest directory that contains all the stimulus sets below `root`, and their paths in it.

    If `root` is itself a set, its contents move into `stimuli/`, because a directory names the condition.
    """
    if list_audio_files(root) or _find_set_directories(root) == [root]:
        entries, staging_directory = list(root.iterdir()), root / ".staging"
        staging_directory.mkdir()
        for entry in entries:
            entry.rename(staging_directory / entry.name)
        staging_directory.rename(root / "stimuli")
    if not (directories := _find_set_directories(root)):
        raise InputError("The zip contains no audio files.")
    base_directory = Path(os.path.commonpath(directory.parent for directory in directories))
    return base_directory, [directory.relative_to(base_directory).as_posix() for directory in directories]


def _find_set_directories(directory: Path) -> list[Path]:
    """Find the directories that hold audio. One with a manifest is a single set, with its subdirectories."""
    entries = sorted(directory.iterdir())
    if any(entry.name.lower() in MANIFEST_NAMES for entry in entries):
        return [directory]
    descendants = [path for entry in entries if entry.is_dir() for path in _find_set_directories(entry)]
    return [directory, *descendants] if list_audio_files(directory) else descendants


def _add_sets_to_form(form_values: dict[str, Any], set_names: list[str]) -> dict[str, Any]:
    """Fill in the keys that name no sets. A directory named `practice` or `catch` gets that role.

    `stimuli` gets every set that has no such role, and that only the factors name, if anything does.
    """
    roles = {name: PurePosixPath(name).name.lower() for name in set_names}
    values = dict(form_values)
    for role in AUXILIARY_ROLES:
        if role_set_names := [name for name in set_names if roles[name] == role]:
            table = values.get(role, {})
            values[role] = table | {"stimuli": table.get("stimuli") or role_set_names}
    if not values.get("stimuli"):
        settings = parse_settings(values | {"stimuli": ["from the zip"]}, "The form")
        factors = [*settings.between.values(), *settings.within.values()]
        used_names = {name for names in list_set_names(settings).values() for name in names}
        used_names -= {name for levels in factors for names in levels.values() for name in names}
        values["stimuli"] = [
            name for name in set_names if roles[name] not in AUXILIARY_ROLES and name not in used_names
        ]
    return values
