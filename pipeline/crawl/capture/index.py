"""Where each record of DEST is, in SQLite, so that memory stays flat.

The WARC files are the truth. The index is rebuilt from any file that is not as it was last seen.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.errors import RunError

_COMMIT_SECONDS = 0.1
# With an exclusive lock the log needs no shared memory, which a network share lacks.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 10000;
CREATE TABLE IF NOT EXISTS files (number INTEGER PRIMARY KEY, stamp);
CREATE TABLE IF NOT EXISTS remembered (name PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS captures (
    key UNIQUE, entry, kind, round, path, file, is_staged, offset, size
);
CREATE INDEX IF NOT EXISTS by_file ON captures (file);
CREATE INDEX IF NOT EXISTS by_path ON captures (path);
"""


class Index:
    """A database that any thread may use. A kill loses only what was not yet committed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._committed = 0.0
        self._connection = sqlite3.connect(path, check_same_thread=False)
        try:
            self._connection.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._connection.close()
            raise self._unusable(error) from None

    def run(self, sql: str, *values: object, each: Iterable[Any] | None = None) -> list[Any]:
        """The rows of a statement, which is run with `values`, or once for `each` of many."""
        with self._lock:
            try:
                if each is not None:
                    return self._connection.executemany(sql, each).fetchall()
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._unusable(error) from None

    def recall(self, name: str) -> Any:
        """What `remember` was given, or None."""
        rows = self.run("SELECT value FROM remembered WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def remember(self, name: str, value: object) -> None:
        """Keep a value for later runs."""
        self.run("REPLACE INTO remembered VALUES (?, ?)", name, json.dumps(value))

    def commit(self, if_due: bool = False) -> None:
        """Make the changes outlive the process."""
        is_due = time.monotonic() >= self._committed + _COMMIT_SECONDS
        if self._connection.in_transaction and (is_due or not if_due):
            self.run("COMMIT")
            self._committed = time.monotonic()

    def close(self) -> None:
        """Drop what was not committed."""
        self._connection.close()

    def _unusable(self, error: Exception) -> RunError:
        return RunError(
            f"{self._path} cannot be used ({error}). Make room on the disk or, if the file is "
            "damaged, delete it. Then run the same command again: no page is lost."
        )
