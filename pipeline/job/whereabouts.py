"""Finding a client's source on another machine, and proving that it holds the same files."""

import dataclasses
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import msgspec

from pipeline.cluster import mounts
from pipeline.job.batch import Batch, Crumb, Done, Work
from pipeline.sources.base import Input, Listable
from pipeline.spec.model import Spec

_GLIMPSE_BYTES = 256 * 2**10
# A file's size and the checksum of its start, by its path below the root.
Glimpses = dict[str, tuple[int, int]]


def parts(whole: object) -> Iterator[Any]:
    """`whole` and the dataclasses inside it, such as a work's source and spec."""
    if isinstance(whole, list | tuple):
        for item in whole:
            yield from parts(item)
    elif dataclasses.is_dataclass(whole) and not isinstance(whole, type):
        yield whole
        if not isinstance(whole, Spec):
            for field in dataclasses.fields(whole):
                yield from parts(getattr(whole, field.name))


def root_of(whole: object) -> str | None:
    """The path that holds all the files of a source, or of a work's. None for a URL."""
    locations = (part.location for part in parts(whole) if hasattr(part, "location"))
    return min((path for path in locations if "://" not in path), key=len, default=None)


def relocate(work: Work, there: str, here: str) -> None:
    """Point a private copy of `work` at the place where this machine has the root."""
    for part in parts(work) if here != there else ():
        is_located = any(field.name == "location" for field in dataclasses.fields(part))
        if is_located and (moved := mounts.moved(part.location, there, here)):
            object.__setattr__(part, "location", moved)


def relocated(batch: Batch, there: str, here: str) -> Batch:
    """The same for inputs that name their file by its whole path, as those of logs do."""

    def moved(file: Input) -> Input:
        if file.identity and file.where and isinstance(name := file.where[0], bytes):
            path = mounts.moved(os.fsdecode(name), there, here)
            where = (os.fsencode(path) if path else name, *file.where[1:])
            return msgspec.structs.replace(file, where=where)
        return file

    if here == there:
        return batch
    return msgspec.structs.replace(batch, inputs=list(map(moved, batch.inputs)))


@dataclasses.dataclass
class Relocating:
    """Work that looks for its source under this machine's names for it."""

    work: Work
    _has_looked: bool = False

    def __call__(self, batch: Batch, crumb: Crumb) -> Done:
        if not self._has_looked and (root := root_of(self.work)):
            relocate(self.work, root, next(filter(is_present, mounts.candidates(root)), root))
        self._has_looked = True
        return self.work(batch, crumb)


def is_present(root: str) -> bool:
    """Whether there is a file, or a folder with something in it. An idle mount point is empty."""
    with suppress(OSError), os.scandir(root) as entries:
        return next(entries, None) is not None
    return os.path.isfile(root)


def take_glimpses(source: Listable, root: str, inputs: Sequence[Input]) -> Glimpses:
    """A spot check of a batch, on the client: the files of its first and last input."""
    if os.path.isfile(source.location):
        paths = {"" if source.location == root else os.path.basename(source.location)}
    else:
        paths = {_file_of(root, file.path) for file in (inputs[0], inputs[-1])}
    seen = {path: _glimpse(root, path, _GLIMPSE_BYTES) for path in paths}
    return {path: glimpse for path, glimpse in seen.items() if glimpse}


def first_difference(root: str, glimpses: Glimpses) -> str | None:
    """A file that this machine lacks or has otherwise. A log may have grown in the meantime."""
    for path, (size, checksum) in glimpses.items():
        found = _glimpse(root, path, min(size, _GLIMPSE_BYTES))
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


def _glimpse(root: str, path: str, most: int) -> tuple[int, int] | None:
    try:
        with open(_join(root, path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size, zlib.crc32(file.read(min(size, most)))
    except OSError:
        return None


def _join(root: str, path: str) -> str:
    return os.path.join(root, path) if path else root
