"""Validation of input files and output directories, atomic writes, and the cache directory."""

import errno
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from babblelab.stimuli.errors import InputError

type Paths = Path | str | Iterable[Path | str]


def list_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def get_cache_directory() -> Path:
    """Return `$BABBLELAB_CACHE` or `~/.cache/babblelab`. Its contents can be recomputed."""
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BABBLELAB_CACHE") or cache_home / "babblelab")


def check_file(path: Path, description: str, max_size_mb: int) -> None:
    """Reject a missing or oversized file without reading it. `description` is a noun: "gesture file"."""
    if path.is_dir():
        raise InputError(f"{path} is a directory, but a {description} is needed.")
    if not path.is_file():
        raise InputError(f"There is no {description} {path}.")
    if path.stat().st_size > max_size_mb * 10**6:
        raise InputError(
            f"{path} is over the limit of {max_size_mb:,} MB, so it is too large for a {description}."
        )


def check_output_directory(directory: Path) -> None:
    """Reject an output path that is a file, or a directory that has anything but hidden entries."""
    if not directory.exists():
        return
    advice = "Name a new or empty directory for the output."
    if not directory.is_dir():
        raise InputError(f"{directory} is a file. {advice}")
    if entry := next((path for path in directory.iterdir() if not path.name.startswith(".")), None):
        raise InputError(f"{directory} holds other work ({entry.name}). {advice}")


def compute_checksum(path: Path) -> str:
    """Return the file's SHA-256 in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def write_atomically(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield an empty temporary file with the same suffix, which replaces `path` if the block succeeds.

    A replaced file keeps its permissions. A new file gets the default ones, or 0600 if `private` is set.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    with name_path_in_errors(path, temporary_path):
        temporary_path.touch(0o600 if private else 0o666)
        try:
            mode = (path if path.is_file() else temporary_path).stat().st_mode
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if temporary_path.stat().st_mode != mode:  # some writers, such as safetensors, replace the file
                temporary_path.chmod(mode)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write `content` atomically."""
    with write_atomically(path, private=private) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def name_path_in_errors(path: Path, temporary_path: Path | None = None) -> Iterator[None]:
    """Re-raise a full-disk error, or any error on `temporary_path`, with `path` as its file name."""
    try:
        yield
    except OSError as error:
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_disk_full or (temporary_path and error.filename == str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
