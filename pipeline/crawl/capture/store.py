"""DEST: a folder of WARC files that holds each key once, at every moment. It is the checkpoint.

A new key is appended to the newest file. A replacement waits in `_pipeline`, where readers do not
look, until the file with the old record is rewritten and swapped in by one rename.
"""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Literal

import msgspec

from pipeline.crawl.capture import records
from pipeline.crawl.capture.index import Index
from pipeline.crawl.capture.records import Capture
from pipeline.errors import RunError, UsageError
from pipeline.page import Page
from pipeline.sources.kinds import BOOKKEEPING
from pipeline.sources.streams import ZlibError
from pipeline.sources.urls import path_of
from pipeline.storage import atomic
from pipeline.storage.locks import locked
from pipeline.storage.remote import as_url, local_path
from pipeline.storage.retries import when_free

_FILE_BYTES = 32 * 2**20
_FILE_NAME = re.compile(r"pages-(\d+)\.warc\.gz")
_MISSED = "missed.warc.gz"
_STATE = f"{BOOKKEEPING}/state.json"
# A folder with nothing but these and WARC files of ours may be DEST.
_HARMLESS = frozenset({_MISSED, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"})
_STAGED = "SELECT DISTINCT file FROM captures WHERE is_staged"
_decode = msgspec.json.Decoder(Capture).decode
Command = Literal["fetch", "render"]


class Checkpoint(msgspec.Struct):
    """Which command wrote DEST, and which saved pages are due to be fetched again."""

    command: str
    listings_due: int = 0
    """Listing pages from a round before this one are to be fetched again."""
    details_due: int = 0
    is_refetching: bool = False
    salt: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())
    identities: dict[str, str] = {}
    """By host, a hash of the headers and secrets that its pages were fetched with."""
    validators_due: int = 0
    """Validators from a round before this one were given to other headers or secrets."""
    has_old_spellings: bool = True
    """Whether release 0.2.0 or an earlier one wrote some of the keys."""


def folder_of(dest: str | os.PathLike[str]) -> Path:
    """The absolute path of DEST as the user gave it."""
    if as_url(dest):
        raise UsageError("DEST is a URL. Give a local or mounted folder, and copy it afterwards.")
    return Path(local_path(dest))


@contextlib.contextmanager
def open_store(dest: str | os.PathLike[str], command: Command) -> Iterator["CaptureStore"]:
    """Lock DEST, and repair what a killed run left."""
    folder = folder_of(dest)
    if folder.is_file():
        raise UsageError(f"{dest} is a file. Give a new or empty folder as DEST.")
    others = {path.name for path in folder.glob("*") if not _number(path)} - _HARMLESS
    if others and BOOKKEEPING not in others:
        raise UsageError(f"{dest} holds other files. Give a new or empty folder as DEST.")
    (folder / BOOKKEEPING).mkdir(parents=True, exist_ok=True)
    refusal = f"Another run is writing to {dest}. Wait for it or stop it."
    with (
        locked(folder / BOOKKEEPING / "lock", refusal),
        contextlib.closing(Index(folder / BOOKKEEPING / "index.sqlite")) as index,
    ):
        store = CaptureStore(folder, index, command)
        try:
            yield store
        finally:
            store.merge()


class CaptureStore:
    """The records in one DEST, by key."""

    def __init__(self, folder: Path, index: Index, command: Command) -> None:
        self.folder = folder
        self.index = index
        self._staging = folder / BOOKKEEPING / "replacements"
        self._writers: dict[Path, IO[bytes]] = {}
        self.state = self._read_state(command)
        self._newest = self._catch_up() + 1
        self.pages: int = index.run("SELECT count(*) FROM captures WHERE kind = 'page'")[0][0]

    def get(self, key: str) -> Capture | None:
        """The latest entry for `key`."""
        rows = self.index.run("SELECT entry FROM captures WHERE key = ?", key)
        return _decode(rows[0][0]) if rows else None

    def page(self, key: str) -> Capture | None:
        """The latest entry for `key`, if it is a page."""
        entry = self.get(key)
        return entry if entry and entry.kind == "page" else None

    def pages_before(self, round: int) -> Iterator[Capture]:
        """The pages that the site last gave before this round."""
        return self.entries("kind = 'page' AND round < ?", round)

    def entries(self, where: str = "true", *values: object) -> Iterator[Capture]:
        """The latest entry of every key that meets a condition in SQL."""
        query = f"SELECT rowid, entry FROM captures WHERE {where} AND rowid > ? ORDER BY rowid"
        rows = [(0, b"")]
        while rows := self.index.run(f"{query} LIMIT 1000", *values, rows[-1][0]):
            yield from (_decode(entry) for _, entry in rows)

    def read(self, key: str) -> Page:
        """The page saved under the URL `key`."""
        query = "SELECT file, is_staged, offset, size FROM captures WHERE key = ?"
        ((number, is_staged, offset, size),) = self.index.run(query, key)
        path = self._staging if is_staged else self._file(number)
        try:
            with open(path, "rb") as file:
                return records.decode_page(_bytes_at(file, offset, size), key)
        except ZlibError:
            raise _damage(path, offset) from None

    def put(self, entry: Capture, record: bytes) -> None:
        """Save a record. Once this returns, it outlives the process."""
        old = self.get(entry.key)
        path = self._staging if old else self._file(self._newest)
        if path not in self._writers:
            self._writers[path] = open(path, "ab", buffering=0)  # noqa: SIM115
        file = self._writers[path]
        offset, rest = file.seek(0, os.SEEK_END), memoryview(record)
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError as error:
            file.truncate(offset)
            raise RunError(
                f"{path} cannot be written ({error.strerror}). Make room, and run the same "
                "command again to resume."
            ) from None
        self._enter(entry, None if old else self._newest, offset, len(record))
        self.pages += (entry.kind == "page") - (old is not None and old.kind == "page")
        if not old and offset + len(record) >= _FILE_BYTES:
            self._seal(path)

    def renew(self, entry: Capture) -> None:
        """Note a new round or new validators for a record that stays as it is."""
        update = "UPDATE captures SET entry = ?, round = ? WHERE key = ?"
        self.index.run(update, msgspec.json.encode(entry), entry.round, entry.key)

    def merge(self, drop: Collection[str] = ()) -> None:
        """Put the replacements where readers find them, and remove the keys `drop`."""
        for path in list(self._writers):
            self._seal(path)
        run = self.index.run
        changed = set(run(_STAGED) if self._staging.exists() else ())
        for key in drop:
            changed.update(run("SELECT file FROM captures WHERE key = ?", key))
            run("DELETE FROM captures WHERE key = ?", key)
            self.pages -= 1
        for (number,) in changed:
            self._rewrite(number)
        self.index.commit()
        self._staging.unlink(missing_ok=True)

    def begin_round(self, with_details: bool, is_renewed: bool = False) -> None:
        """Mark what is saved as due. An interrupted round goes on, unless a credential is new."""
        state = self.state
        if is_renewed or not state.is_refetching:
            ((latest,),) = self.index.run("SELECT coalesce(max(round), 0) FROM captures")
            state.listings_due = max(state.listings_due, latest) + 1
        state.details_due = state.listings_due if with_details else state.details_due
        state.validators_due = state.listings_due if is_renewed else state.validators_due
        state.is_refetching = True

    def note_unfinished(self) -> None:
        """Until `note_missed`, any page may be missing: this failure is of no host, so of all."""
        self.write(_MISSED, [records.encode_missed("(unfinished)")])

    def note_missed(self, keys: Iterable[str]) -> None:
        """Tell readers of pages that were not fetched, so that history takes none for gone.

        A page's absence then proves nothing, so those that did leave are named too.
        """
        missed = sorted({key for key in keys if self.pages and not self.page(key)})
        left = self.entries("kind IN ('gone', 'redirect') AND round > 0")
        departures = (records.encode_departure(entry) for entry in left if not entry.stamp)
        notes = chain(map(records.encode_missed, missed), departures)
        self.write(_MISSED, notes if missed else None)

    def save_state(self) -> None:
        """Make `state` outlive the process."""
        self.write(_STATE, [msgspec.json.encode(self.state)])

    def write(self, name: str, pieces: Iterable[bytes] | None) -> None:
        """Replace a file of DEST, once the new one is whole. With no pieces, delete it."""
        path, draft = self.folder / name, self.folder / BOOKKEEPING / "draft"
        if pieces:
            with atomic.replacing(path, draft), open(draft, "wb") as file:
                file.writelines(pieces)
        elif path.exists():
            when_free(path.unlink)

    def _read_state(self, command: Command) -> Checkpoint:
        try:
            state = msgspec.json.decode((self.folder / _STATE).read_bytes(), type=Checkpoint)
        except (FileNotFoundError, msgspec.DecodeError):
            state = Checkpoint(command, has_old_spellings=any(map(_number, self.folder.iterdir())))
        if state.command != command:
            raise UsageError(
                f"{self.folder} was written by `pipeline {state.command}`. Give another DEST."
            )
        return state

    def _catch_up(self) -> int:
        """Index the files that are not as the index last saw them. Gives the last one's number."""
        run = self.index.run
        stamps = dict(run(f"SELECT * FROM files WHERE number NOT IN ({_STAGED})"))
        present = sorted(filter(None, map(_number, self.folder.iterdir())))
        sound = [n for n in present if stamps.get(n) == _stamp(self._file(n))]
        run(f"UPDATE captures SET offset = NULL WHERE file NOT IN ({','.join(map(str, sound))})")
        for number in sorted({*present} - {*sound}):
            self._scan(self._file(number), number, may_be_torn=number == present[-1])
        if run("SELECT 1 FROM captures WHERE offset IS NULL LIMIT 1"):
            # What was worked out from the pages may count on those that are lost.
            run("DELETE FROM captures WHERE offset IS NULL")
            run("DELETE FROM remembered")
        if self._staging.exists():
            self._scan(self._staging, None, may_be_torn=True)
        self.merge()
        return max(present, default=0)

    def _scan(self, path: Path, number: int | None, may_be_torn: bool) -> None:
        known = "SELECT entry FROM captures WHERE key = ? AND size = ? AND round > ?"
        end = 0
        with open(path, "rb") as file:
            for entry, offset, size in records.scan(file):
                renewed = self.index.run(known, entry.key, size, entry.round)
                self._enter(_decode(renewed[0][0]) if renewed else entry, number, offset, size)
                end = offset + size
            is_torn = end < path.stat().st_size
            if is_torn and not (may_be_torn and records.is_torn_end(file, end)):
                raise _damage(path, end)
        if is_torn:
            os.truncate(path, end)
        if not end:
            path.unlink()
        elif number:
            self._mark_as_indexed(path)

    def _enter(self, entry: Capture, number: int | None, offset: int, size: int) -> None:
        """A record with no file's `number` is staged, and belongs in the file of the old one."""
        self.index.run(
            """INSERT INTO captures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
            SET (entry, kind, round, path, file, is_staged, offset, size) = (
                excluded.entry, excluded.kind, excluded.round, excluded.path,
                CASE WHEN excluded.is_staged THEN file ELSE excluded.file END,
                excluded.is_staged, excluded.offset, excluded.size)""",
            *(entry.key, msgspec.json.encode(entry), entry.kind, entry.round, path_of(entry.key)),
            *(number or 1, not number, offset, size),
        )

    def _rewrite(self, number: int) -> None:
        path = self._file(number)
        query = "SELECT rowid, is_staged, offset, size FROM captures WHERE file = ? ORDER BY rowid"
        rows = self.index.run(query, number)

        def pieces() -> Iterator[bytes]:
            # Windows replaces no file that is open, so these close with the last piece.
            with contextlib.ExitStack() as stack:
                opened = cache(lambda each: stack.enter_context(open(each, "rb")))
                for _, is_staged, offset, size in rows:
                    yield _bytes_at(opened(self._staging if is_staged else path), offset, size)

        self.write(path.name, pieces() if rows else None)
        moved = zip(accumulate([0, *(row[3] for row in rows)]), (r[0] for r in rows), strict=False)
        self.index.run("UPDATE captures SET is_staged = 0, offset = ? WHERE rowid = ?", each=moved)
        if rows:
            self._mark_as_indexed(path)

    def _seal(self, path: Path) -> None:
        """A finished file is never appended to."""
        with self._writers.pop(path) as file:
            atomic.flush_descriptor(file.fileno())
        if path != self._staging:
            self._mark_as_indexed(path)
            self._newest += 1

    def _mark_as_indexed(self, path: Path) -> None:
        self.index.run("REPLACE INTO files VALUES (?, ?)", _number(path), _stamp(path))
        self.index.commit()

    def _file(self, number: int) -> Path:
        return self.folder / f"pages-{number:05}.warc.gz"


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _number(path: Path) -> int:
    """A WARC file's place in the order of writing; 0 for any other file."""
    name = _FILE_NAME.fullmatch(path.name)
    return int(name[1]) if name else 0


def _bytes_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _damage(path: Path, offset: int) -> UsageError:
    return UsageError(
        f"{path} is damaged at byte {offset:,}, or was written by another program. Move it out "
        "of the folder and run again, which makes its pages anew."
    )
