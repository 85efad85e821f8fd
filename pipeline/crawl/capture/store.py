"""DEST: a folder of WARC files that holds each key once, at every moment. It is the checkpoint.

A new key is appended to the newest file. A replacement waits in `_pipeline`, where readers do not
look, until the file with the old record is rewritten and swapped in by one rename.
"""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Literal, NamedTuple

import msgspec

from pipeline.crawl.capture import records
from pipeline.crawl.capture.records import Capture
from pipeline.errors import RunError, UsageError
from pipeline.page import Page
from pipeline.sources.kinds import BOOKKEEPING
from pipeline.sources.streams import ZlibError
from pipeline.storage import atomic
from pipeline.storage.locks import locked
from pipeline.storage.remote import as_url, local_path
from pipeline.storage.retries import when_free

_FILE_BYTES = 32 * 2**20
_FILE_NAME = re.compile(r"pages-(\d+)\.warc\.gz")
_MISSED = "missed.warc.gz"
_DESKTOP_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"})
Command = Literal["fetch", "render"]


class Checkpoint(msgspec.Struct):
    """Which command wrote DEST, and which saved pages are due to be fetched again."""

    command: str
    listings_due: int = 0
    """Listing pages from a round before this one are to be fetched again."""
    details_due: int = 0
    is_refetching: bool = False
    salt: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())
    secrets: dict[str, str] = {}
    """By host and by start URL, a hash of the parameters that the stored URLs leave out."""


class _Location(NamedTuple):
    entry: Capture
    file: Path
    offset: int
    size: int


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
    if folder.exists() and not (folder / BOOKKEEPING).is_dir() and not _is_ours_or_empty(folder):
        raise UsageError(f"{dest} holds other files. Give a new or empty folder as DEST.")
    (folder / BOOKKEEPING).mkdir(parents=True, exist_ok=True)
    refusal = f"Another run is writing to {dest}. Wait for it or stop it."
    with (
        locked(folder / BOOKKEEPING / "lock", refusal),
        contextlib.closing(CaptureStore(folder, command)) as store,
    ):
        yield store


def _is_ours_or_empty(folder: Path) -> bool:
    others = (path.name for path in folder.iterdir() if not _number(path))
    return all(name in _DESKTOP_LITTER or name == _MISSED for name in others)


class CaptureStore:
    """The records in one DEST, by key."""

    def __init__(self, folder: Path, command: Command) -> None:
        self.folder = folder
        self._staging = folder / BOOKKEEPING / "replacements"
        self._places: dict[str, _Location] = {}
        self._staged: dict[str, _Location] = {}
        self._writers: dict[Path, IO[bytes]] = {}
        self.state = self._read_state(command)
        files = sorted(filter(_number, folder.iterdir()), key=_number)
        for file in files:
            self._index(file, self._places, may_be_torn=file == files[-1])
        self._newest = self._after(files[-1] if files else None)
        if self._staging.exists():
            self._index(self._staging, self._staged, may_be_torn=True)
            self.merge()
        self._save_state()

    def get(self, key: str) -> Capture | None:
        """The latest entry for `key`."""
        place = self._staged.get(key) or self._places.get(key)
        return place.entry if place else None

    def entries(self) -> Iterator[Capture]:
        """The latest entry of every key."""
        return (self._staged.get(key, place).entry for key, place in self._places.items())

    def read(self, key: str) -> Page:
        """The page saved under the URL `key`."""
        place = self._staged.get(key) or self._places[key]
        try:
            with open(place.file, "rb") as file:
                return records.decode_page(_bytes_at(file, place), key)
        except ZlibError:
            raise _damage(place.file, place.offset) from None

    def put(self, entry: Capture, record: bytes) -> None:
        """Save a record. Once this returns, it outlives the process."""
        is_replacement = entry.key in self._places
        path = self._staging if is_replacement else self._newest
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
        places = self._staged if is_replacement else self._places
        places[entry.key] = _Location(entry, path, offset, len(record))
        if not is_replacement and offset + len(record) >= _FILE_BYTES:
            self._seal(path)

    def merge(self, drop: Collection[str] = ()) -> None:
        """Put the replacements where readers find them, and remove the keys `drop`."""
        for path in list(self._writers):
            self._seal(path)
        changed = {self._places[key].file for key in (*self._staged, *drop) if key in self._places}
        contents = defaultdict(list)
        for key, place in self._places.items():
            if place.file in changed and key not in drop:
                contents[place.file].append(self._staged.get(key, place))
        for path in changed:
            self._rewrite(path, contents[path])
        for key in drop:
            del self._places[key]
        self._staged.clear()
        self._staging.unlink(missing_ok=True)

    def close(self) -> None:
        """Leave DEST as readers should see it."""
        self.merge()

    def begin_round(self, with_details: bool) -> None:
        """Mark what is saved as due again. A round that was interrupted goes on instead."""
        state = self.state
        if not state.is_refetching:
            rounds = (entry.round for entry in self.entries())
            state.listings_due = max(state.listings_due, max(rounds, default=0)) + 1
        if with_details:
            state.details_due = state.listings_due
        state.is_refetching = True
        self._save_state()

    def remember_secrets(self, hashes: dict[str, str], are_new: bool) -> None:
        """Note what pages are fetched with. Listings that were fetched with others are due."""
        self.state.secrets |= hashes
        if are_new:
            self.state.is_refetching = False
            self.begin_round(with_details=False)
        else:
            self._save_state()

    def note_missed(self, urls: Iterable[str]) -> None:
        """Tell readers of failed pages that have no copy, so that history takes none for gone."""
        saved = {entry.key for entry in self.entries() if entry.kind == "page"}
        content = b"".join(map(records.encode_missed, sorted({*urls} - saved)))
        if saved and content:
            with self.replacing(self.folder / _MISSED) as file:
                file.write(content)
        else:
            (self.folder / _MISSED).unlink(missing_ok=True)

    def end_round(self) -> None:
        """Finish a refetch. Pages that failed in it stay due, and the next run tries them."""
        self.state.is_refetching = False
        self._save_state()

    @contextlib.contextmanager
    def replacing(self, path: Path) -> Iterator[IO[bytes]]:
        """A file that takes the place of `path` once it is whole and on the disk."""
        draft = self.folder / BOOKKEEPING / "draft"
        with atomic.replacing(path, draft), open(draft, "wb") as file:
            yield file

    def _save_state(self) -> None:
        with self.replacing(self.folder / BOOKKEEPING / "state.json") as file:
            file.write(msgspec.json.encode(self.state))

    def _read_state(self, command: Command) -> Checkpoint:
        try:
            content = (self.folder / BOOKKEEPING / "state.json").read_bytes()
            state = msgspec.json.decode(content, type=Checkpoint)
        except (FileNotFoundError, msgspec.DecodeError):
            state = Checkpoint(command)
        if state.command != command:
            raise UsageError(
                f"{self.folder} was written by `pipeline {state.command}`. Give another DEST."
            )
        return state

    def _index(self, path: Path, places: dict[str, _Location], may_be_torn: bool) -> None:
        try:
            with open(path, "rb") as file:
                for entry, offset, size in records.scan(file, verify=may_be_torn):
                    places[entry.key] = _Location(entry, path, offset, size)
        except records.Damaged as damage:
            with open(path, "r+b") as file:
                if not may_be_torn or not records.is_torn_end(file, damage.offset):
                    raise _damage(path, damage.offset) from None
                file.truncate(damage.offset)
        if not path.stat().st_size:
            path.unlink()

    def _rewrite(self, path: Path, places: list[_Location]) -> None:
        if not places:
            when_free(path.unlink)
            return
        moved = {}
        # Windows replaces no file that is open, so the old ones close first.
        with self.replacing(path) as new, contextlib.ExitStack() as stack:
            old = {each: stack.enter_context(open(each, "rb")) for each in {p.file for p in places}}
            for place in places:
                moved[place.entry.key] = _Location(place.entry, path, new.tell(), place.size)
                new.write(_bytes_at(old[place.file], place))
        self._places |= moved

    def _seal(self, path: Path) -> None:
        with self._writers.pop(path) as file:
            atomic.flush_descriptor(file.fileno())
        if path == self._newest:
            self._newest = self._after(path)

    def _after(self, file: Path | None) -> Path:
        """A finished file is never appended to, so that `run` need not read it again."""
        return self.folder / f"pages-{_number(file) + 1 if file else 1:05}.warc.gz"


def _number(path: Path) -> int:
    """A WARC file's place in the order of writing; 0 for any other file."""
    name = _FILE_NAME.fullmatch(path.name)
    return int(name[1]) if name else 0


def _bytes_at(file: IO[bytes], place: _Location) -> bytes:
    file.seek(place.offset)
    return file.read(place.size)


def _damage(path: Path, offset: int) -> UsageError:
    return UsageError(
        f"{path} is damaged at byte {offset:,}, or was written by another program. Move it out "
        "of the folder and run again, which makes its pages anew."
    )
