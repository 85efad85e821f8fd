"""Shows that a node has the client's files, and not an old or partial copy at the same path.

A node's file is the client's if it has the same size and time, or else the same content. On a share
the times agree, so the client need not read what the nodes read.
"""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources.base import Input, Locatable
from pipeline.sources.place import InPlace

_START_BYTES = 256 * 2**10


class Sample(NamedTuple):
    """What one machine sees of a file."""

    size: int
    time: float
    length: int
    checksum: int
    """Of its first `length` bytes. Files behind a URL are not read, and have their time here."""


# By the path below the source's root.
Samples = dict[bytes, Sample]


def samples(source: Locatable, inputs: Sequence[Input]) -> Samples:
    """On the client: the start of a batch's first and last file, and the times of its archives."""
    if source.root is None:
        return {}
    lengths = {source.file_of(file): 0 for file in inputs if _is_part(file)}
    lengths |= {source.file_of(file): _START_BYTES for file in (inputs[0], inputs[-1])}
    found = {os.fsencode(name): sample(source, name, length) for name, length in lengths.items()}
    return {name: one for name, one in found.items() if one}


def first_difference(source: Locatable, expected: Samples) -> str | None:
    """On a node: a file that is missing or differs. A log may have grown in the meantime."""
    for name, theirs in expected.items():
        ours = sample(source, os.fsdecode(name), theirs.length)
        if ours is None or ours.size < theirs.size or ours.checksum != theirs.checksum:
            return os.path.join(source.root or "", os.fsdecode(name))
    return None


def unconfirmed(source: Locatable, inputs: Sequence[Input], sent: Samples) -> dict[int, Sample]:
    """On a node: the files that the client must compare with its own, by their input's index."""
    if source.root is None:  # A URL may lead each machine to another server. One file shows that.
        first = sample(source, source.file_of(inputs[0]), 0) if inputs else None
        return {0: first} if first else {}
    found = {}
    for name, index in {source.file_of(file): n for n, file in enumerate(inputs)}.items():
        file, theirs, ours = inputs[index], sent.get(os.fsencode(name)), sample(source, name, 0)
        size, time = theirs[:2] if theirs and _is_part(file) else (file.size, file.time)
        # Only logs are not `InPlace`. Comparing one that grows would read it for each batch.
        if not ours or time is None or (ours.size > size and not isinstance(source, InPlace)):
            continue
        # Some ways to mount a share round the time.
        if ours.size != size or abs(ours.time - time) >= (2e-6 if ours.time % 1 else 1):
            found[index] = sample(source, name, size if _is_part(file) else MAX_PAGE_BYTES) or ours
    return found


def is_same(file: Input, ours: Sample, theirs: Sample) -> bool:
    """On the client. An archive may be growing, and what it has gained is not read."""
    return ours.checksum == theirs.checksum and (_is_part(file) or ours.size == theirs.size)


def sample(source: Locatable, name: str, most: int) -> Sample | None:
    """A file with the checksum of at most so many bytes, or None if it cannot be read."""
    with suppress(OSError):
        if source.root is not None:
            status = os.stat(path := os.path.join(source.root, name))
            length, version = min(status.st_size, most), (status.st_ctime_ns, status.st_mtime_ns)
            checksum = _checksum(path, length, *version) if length else 0
            return Sample(status.st_size, status.st_mtime, length, checksum)
        if isinstance(source, InPlace):
            file = source.place.stat(name)
            return Sample(file.size, file.time or 0, 0, int(file.time or 0))
    return None


def _is_part(file: Input) -> bool:
    """Whether the input is a part of an archive, a pack or a log, and not a page's own file."""
    return len(file.where) > 1


@lru_cache
def _checksum(path: str, length: int, *version: int) -> int:
    """Cached for each `version` of the file, since many batches may share a large archive."""
    checksum = 0
    with open(path, "rb") as file:
        while piece := file.read(min(length - file.tell(), 2**20)):
            checksum = zlib.crc32(piece, checksum)
    return checksum
