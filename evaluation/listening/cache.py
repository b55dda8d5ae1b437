"""An SQLite cache of recognition results, so that a repeated or interrupted run recomputes nothing.

It also stores the checksums of weights files. All recognisers share one file, as may several processes.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from pathlib import Path

from babblelab.evaluation.listening.recogniser import ClosedSet, RecognitionResult, SpeechRecogniser
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import compute_checksum, get_cache_directory
from babblelab.stimuli.languages import DEFAULT_LANGUAGE

CACHE_FILE_NAME = "whisper.sqlite"
LOCK_TIMEOUT_S = 60


def compute_cache_key(
    recogniser: SpeechRecogniser, clip_checksum: str, closed_set: ClosedSet | None, language: str
) -> str:
    """Return the key of a recogniser's result for one trial. `closed_set` is None in dictation."""
    fields = [*recogniser.cache_identity, clip_checksum, astuple(closed_set) if closed_set else None]
    if language != DEFAULT_LANGUAGE:  # so that English transcriptions from earlier versions stay valid
        fields.append(language)
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()


class RecognitionCache:
    """Results by cache key, and checksums by file. Every write is committed immediately."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL)")
        connection.execute(
            "CREATE TABLE IF NOT EXISTS checksums (file TEXT PRIMARY KEY, sha256 TEXT NOT NULL)"
        )

    def get_file_checksum(self, path: Path) -> str:
        """Return the file's SHA-256, recomputing it only if its size or modification time has changed."""
        status = path.stat()
        key = f"{path.resolve()}:{status.st_size}:{status.st_mtime_ns}"
        if row := self._connection.execute("SELECT sha256 FROM checksums WHERE file = ?", (key,)).fetchone():
            return row[0]
        checksum = compute_checksum(path)
        self._connection.execute("REPLACE INTO checksums VALUES (?, ?)", (key, checksum))
        return checksum

    def get_result(self, key: str) -> RecognitionResult | None:
        """Return the result stored under `key`, or None."""
        row = self._connection.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        record = json.loads(row[0])
        scores, non_word_scores = (tuple(record.get(name, ())) for name in ("scores", "non_word_scores"))
        return RecognitionResult(record["response"], record["arithmetic"], scores, non_word_scores)

    def store_result(self, key: str, result: RecognitionResult) -> None:
        """Store `result` under `key`, replacing any previous one."""
        record: dict[str, object] = {"response": result.text, "arithmetic": result.precision}
        if result.scores:
            record |= {"scores": result.scores, "non_word_scores": result.non_word_scores}
        self._connection.execute("REPLACE INTO answers VALUES (?, ?)", (key, json.dumps(record)))


@contextmanager
def open_cache(persistent: bool = True) -> Iterator[RecognitionCache]:
    """Open the cache in $BABBLELAB_CACHE or ~/.cache/babblelab; unless `persistent`, a new one in memory."""
    path = get_cache_directory() / CACHE_FILE_NAME
    if persistent:
        path.parent.mkdir(parents=True, exist_ok=True)
    database = path if persistent else ":memory:"
    try:
        with closing(sqlite3.connect(database, timeout=LOCK_TIMEOUT_S, isolation_level=None)) as connection:
            yield RecognitionCache(connection)
    except sqlite3.Error as error:
        raise InputError(
            f"The cache of recognition results, {path}, cannot be used ({error}). "
            "Delete it, set BABBLELAB_CACHE to another directory, or pass --no-cache."
        ) from error
