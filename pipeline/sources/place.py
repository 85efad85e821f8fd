"""Where a source's files are kept."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Protocol

from pipeline.errors import RunError
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources.base import Input, file_input
from pipeline.sources.globs import PathFilter
from pipeline.sources.kinds import HEAD_BYTES
from pipeline.sources.walk import Walk

_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
IgnoreReason = Callable[[str], str | None]


class Place(Protocol):
    """A folder, here or behind a URL. It fails with OSError, and is pickled to the workers."""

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
        """A buffered file that can seek."""

    def is_present(self) -> bool:
        """Whether the folder can be reached and holds anything."""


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
        return iter(Walk(self.location, wanted, self.avoid, ignored, spread, ignore_reason))

    def stat(self, name: str) -> Input:
        status = os.stat(f"{self.location}/{name}")
        return file_input(name, status.st_size, status.st_mtime_ns)

    def read(self, name: str, size: int) -> bytes:
        descriptor = os.open(f"{self.location}/{name}", _READ)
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

    def open(self, name: str, size: int) -> IO[bytes]:
        return open(f"{self.location}/{name}", "rb", buffering=2**14)

    def is_present(self) -> bool:
        try:
            with os.scandir(self.location) as entries:
                return any(entries)
        except OSError:
            return False
