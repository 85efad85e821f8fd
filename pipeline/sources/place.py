"""Where a source's files are kept."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any, Protocol, Self

from pipeline.errors import RunError
from pipeline.globs import PathFilter
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources.base import Input, file_input
from pipeline.sources.kinds import HEAD_BYTES, IgnoreReason
from pipeline.sources.streams import SeekableFile
from pipeline.sources.walk import Walk, stamp_of, system_path
from pipeline.storage.retries import with_retries

_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Place(Protocol):
    """A folder, here or behind a URL, that is pickled to the workers.

    It tries again after an error that may pass, and then fails with OSError.
    """

    @property
    def location(self) -> str:
        """An absolute path or a URL, without credentials."""

    def walk(
        self, wanted: PathFilter, ignored: Counter[str], spread: bool, ignore_reason: IgnoreReason
    ) -> Iterator[list[Input]]:
        """The files below it, as `Walk` lists them."""

    def stat(self, name: str) -> Input:
        """One file."""

    def read(self, name: str, size: int) -> bytes:
        """A file that was listed with `size`. Of one that is too large for a page, its head."""

    def open(self, name: str, size: int) -> IO[bytes]:
        """A buffered file that can seek, and ends at its listed `size`. Only reading it fails."""

    def is_present(self) -> bool:
        """Whether the folder can be reached and holds anything."""


@dataclass(frozen=True)
class InPlace:
    """The part of `Locatable` that is the same for every source with a `Place`."""

    location: str
    place: Place

    @property
    def root(self) -> str | None:
        return self.place.location if isinstance(self.place, LocalPlace) else None

    def at(self, root: str) -> Self:
        return replace(self, place=LocalPlace(root))


def check_present(place: Place) -> None:
    """A share that goes away must stop the run, not fail every page."""
    if not place.is_present():
        raise RunError(
            f"The source {place.location} is gone or empty. "
            "Mount or connect it again, then run the same command to resume."
        )


@dataclass(frozen=True)
class LocalPlace:
    """A folder on a local disk or a mounted share."""

    location: str
    avoid: str | None = None
    """The run's output folder, which may lie inside the source."""

    def walk(
        self, wanted: PathFilter, ignored: Counter[str], spread: bool, ignore_reason: IgnoreReason
    ) -> Iterator[list[Input]]:
        yield from (walk := Walk(self.location, wanted, self.avoid, ignored, spread, ignore_reason))
        if links := walk.links_out():
            shown = ", ".join(links[:5] + ["..."] * (len(links) > 5))
            names = os.fsencode(shown).decode(errors="backslashreplace")
            ignored[f"links followed out of the source ({names})"] = len(links)

    def stat(self, name: str) -> Input:
        status = with_retries(os.stat, system_path(self.location, name))
        return file_input(name, status.st_size, stamp_of(status), time=status.st_mtime)

    def read(self, name: str, size: int) -> bytes:
        return with_retries(_read_file, system_path(self.location, name), size)

    def open(self, name: str, size: int) -> IO[bytes]:
        return io.BufferedReader(_ReopeningFile(system_path(self.location, name), size), 2**14)

    def is_present(self) -> bool:
        try:
            with os.scandir(self.location) as entries:
                return any(entries)
        except OSError:
            return False


class _ReopeningFile(SeekableFile):
    """A share that reconnects leaves stale handles, and an archive may be open for hours."""

    def __init__(self, path: str, size: int) -> None:
        super().__init__(size)
        self._path = path
        self._file: io.FileIO | None = None

    def readinto(self, buffer: Any) -> int:
        if (left := self._size - self._position) <= 0:
            return 0
        count = with_retries(self._read, memoryview(buffer)[:left])
        self._position += count
        return count

    def close(self) -> None:
        self._drop_handle()
        super().close()

    def _read(self, buffer: memoryview) -> int:
        try:
            self._file = self._file or io.FileIO(self._path)
            self._file.seek(self._position)
            return self._file.readinto(buffer)
        except OSError:
            self._drop_handle()
            raise

    def _drop_handle(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()


def _read_file(path: str, size: int) -> bytes:
    descriptor = os.open(path, _READ)
    try:
        if size > MAX_PAGE_BYTES:
            return os.read(descriptor, HEAD_BYTES)
        content = os.read(descriptor, size + 1)
        if len(content) != size:  # A short read, or the file changed since the listing.
            with open(descriptor, "rb", closefd=False) as rest:
                content += rest.read(MAX_PAGE_BYTES + 1 - len(content))
        return content
    finally:
        os.close(descriptor)
