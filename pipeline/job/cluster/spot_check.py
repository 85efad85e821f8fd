"""Shows that a node has the client's files, and not an old or partial copy at the same path."""

import os
import zlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from pipeline.sources.base import Input, Listable

_CHECKED_BYTES = 256 * 2**10
# A file's size and the checksum of its start, by its path below the source's root.
Checksums = dict[str, tuple[int, int]]


def checksums(source: Listable, root: str, inputs: Sequence[Input]) -> Checksums:
    """On the client: those of the files that hold a batch's first and last input."""
    if os.path.isfile(source.location):
        paths = {"" if source.location == root else os.path.basename(source.location)}
    else:
        paths = {_file_of(root, file.path) for file in (inputs[0], inputs[-1])}
    return {path: found for path in paths if (found := _checksum(root, path, _CHECKED_BYTES))}


def first_difference(root: str, expected: Checksums) -> str | None:
    """On a node: a file that is missing or differs. A log may have grown in the meantime."""
    for path, (size, checksum) in expected.items():
        found = _checksum(root, path, min(size, _CHECKED_BYTES))
        if found is None or found[0] < size or found[1] != checksum:
            return _join(root, path)
    return None


def _file_of(root: str, path: str) -> str:
    """The page's own file, or the archive that it is in."""
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        return ""  # An archive's member can have any name.
    while path and not os.path.isfile(_join(root, path)):
        path = path.rpartition("/")[0]
    return path


def _checksum(root: str, path: str, most: int) -> tuple[int, int] | None:
    try:
        with open(_join(root, path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size, zlib.crc32(file.read(min(size, most)))
    except OSError:
        return None


def _join(root: str, path: str) -> str:
    return os.path.join(root, path) if path else root
