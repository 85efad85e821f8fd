"""What every source has in common."""

import hashlib
import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import msgspec

from pipeline.page import Page
from pipeline.reasons import Reason


class Input(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The unit of listing and of reuse: a file, or a piece of one. It holds any number of pages."""

    path: str
    size: int
    """Bytes to read, by which batches are sized."""
    stamp: int | str
    """Changes whenever the content does."""
    where: tuple[Any, ...] = ()
    """What else the source needs to find it, such as a byte range."""
    fault: str | None = None
    """Why it, or the folder at `path`, could not be listed."""
    identity: str | None = None
    """Replaces the fields above in `key`, for content that may move between files."""
    cursor: int = 0
    """How many of its pages earlier batches have done."""
    time: float | None = None
    """When the file or member was last changed, in seconds since 1970."""
    held: bytes | None = None
    """Some of its items from `cursor` on, pickled, if the client has read them for a worker."""

    @property
    def key(self) -> int:
        """Names this version of this input. Datasets store it, so its formula must not change."""
        return digest(self.identity or (self.path, self.size, self.stamp, self.where))


def file_input(
    path: str, size: int, stamp: int | str, fault: str | None = None, time: float | None = None
) -> Input:
    """The input for a whole file, given the name that the system has for it."""
    if path.isascii():
        return Input(path, size, stamp, (), fault, None, 0, time)
    # Bytes that are not UTF-8 show as \xNN, and `where` keeps the true name.
    name = os.fsencode(path)
    text = name.decode(errors="backslashreplace")
    return Input(text, size, stamp, () if text == path else (name,), fault, time=time)


def true_name(file: Input) -> str:
    """The name by which to open what `file_input` made."""
    return os.fsdecode(file.where[0]) if file.where else file.path


def digest(value: object) -> int:
    """A stable 64-bit hash of plain data."""
    return int.from_bytes(hashlib.blake2b(msgspec.msgpack.encode(value), digest_size=8).digest())


class Skipped(NamedTuple):
    """Something that turned out not to be a page. Messages are few, since reports count them."""

    path: str
    message: str
    reason: Reason = "not_a_page"


class Unreadable(NamedTuple):
    """A page that could not be read. If the cause is `passing`, the next run tries again."""

    path: str
    message: str
    passing: bool = False
    reason: Reason = "damaged"
    """It counts only if the cause is not passing."""


Item = Page | Skipped | Unreadable


class Locatable(Protocol):
    """What planning needs of a source, and a machine that has it under another name."""

    @property
    def location(self) -> str:
        """An absolute path or a URL, without credentials."""

    @property
    def root(self) -> str | None:
        """The folder that holds all of its files. None if they are behind a URL."""

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        """The inputs, a few at a time, counting in `ignored` the files that are not pages.

        With `spread`, the listing will be cut short, so its start should cover the whole source.
        """

    def at(self, root: str) -> Self:
        """The same source, to be read from another `root`."""

    def file_of(self, file: Input) -> str:
        """The path below `root` of the file that holds an input."""


class Source(Locatable, Protocol):
    """Pages, wherever they are kept. It is pickled to get to the workers."""

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        """For each input, all its items, in the same order every time.

        An input's items may be lazy, and then must stay usable after this generator is closed:
        a later batch may carry on with them. Raises RunError if the whole source is gone.
        """
