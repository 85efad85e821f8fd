"""Shows that a node has the client's files, and not an old or partial copy at the same path."""

import os
import zlib
from collections.abc import Sequence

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


def _checksum(root: str, path: bytes, most: int) -> tuple[int, int] | None:
    try:
        with open(_join(root, path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size, zlib.crc32(file.read(min(size, most)))
    except OSError:
        return None


def _join(root: str, path: bytes) -> str:
    return os.path.join(root, os.fsdecode(path))
