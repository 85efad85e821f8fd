"""Shows that a node has the client's files, and not an old or partial copy at the same path."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress

from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources.base import Input, Locatable

_CHECKED_BYTES = 256 * 2**10
# A file's size and the checksum of its start, by its path below the source's root.
Checksums = dict[bytes, tuple[int, int]]


def checksums(source: Locatable, inputs: Sequence[Input]) -> Checksums:
    """On the client: those of the files that hold a batch's first and last input."""
    if (root := source.root) is None:
        return {}
    names = {os.fsencode(source.file_of(file)) for file in (inputs[0], inputs[-1])}
    return {name: found for name in names if (found := _checksum(root, name, _CHECKED_BYTES))}


def first_difference(root: str, expected: Checksums) -> str | None:
    """On a node: a file that is missing or differs. A log may have grown in the meantime."""
    for path, (size, checksum) in expected.items():
        found = _checksum(root, path, min(size, _CHECKED_BYTES))
        if found is None or found[0] < size or found[1] != checksum:
            return _join(root, path)
    return None


def unlike_listing(source: Locatable, inputs: Sequence[Input]) -> dict[int, tuple[int, int]]:
    """On a node: the checksums of page files whose size or time is not as listed, by index.

    On a share there are next to none, so the client need not read what the nodes read.
    """
    root, unlike = source.root, {}
    for index, file in enumerate(inputs):
        if not root or not isinstance(file.stamp, str) or len(file.where) > 1:
            continue
        name, listed = os.fsencode(source.file_of(file)), int(file.stamp.partition(" ")[0])
        with suppress(OSError):
            status = os.stat(_join(root, name))
            # Some ways to mount a share round the time.
            tick = 10**3 if status.st_mtime_ns % 10**9 else 10**9
            if status.st_size == file.size and abs(status.st_mtime_ns - listed) < tick:
                continue
            if found := _checksum(root, name, MAX_PAGE_BYTES):
                unlike[index] = found
    return unlike


def is_ours(source: Locatable, file: Input, checksum: tuple[int, int]) -> bool:
    """On the client: whether what `unlike_listing` found is the file's content here too."""
    name = os.fsencode(source.file_of(file))
    return _checksum(str(source.root), name, MAX_PAGE_BYTES) == checksum


def _checksum(root: str, path: bytes, most: int) -> tuple[int, int] | None:
    try:
        with open(_join(root, path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size, zlib.crc32(file.read(min(size, most)))
    except OSError:
        return None


def _join(root: str, path: bytes) -> str:
    return os.path.join(root, os.fsdecode(path))
