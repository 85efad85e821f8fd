"""Finding a client's source on another machine, and proving that it holds the same files."""

import dataclasses
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pipeline.cluster import mounts
from pipeline.job.batch import Batch, Crumb, Done, Work
from pipeline.sources.base import Input
from pipeline.spec.model import Spec

_GLIMPSE_BYTES = 256 * 2**10
# A file's size and the checksum of its start, by its path in the source.
Glimpses = dict[str, tuple[int, int]]


def parts(work: object) -> Iterator[Any]:
    """`work` and the dataclasses inside it: its source and its spec, of whatever kind."""
    if isinstance(work, list | tuple):
        for item in work:
            yield from parts(item)
    elif dataclasses.is_dataclass(work) and not isinstance(work, type):
        yield work
        if not isinstance(work, Spec):
            for field in dataclasses.fields(work):
                yield from parts(getattr(work, field.name))


def source_of(work: object) -> Any:
    """The outermost part that has a `location`, or None."""
    return next((part for part in parts(work) if hasattr(part, "location")), None)


def relocate(work: object, there: str, here: str) -> None:
    """Point a private copy of `work` at the place where this machine has the source."""
    for part in parts(work) if here != there else ():
        location = vars(part).get("location") if hasattr(part, "__dict__") else None
        if isinstance(location, str) and (moved := mounts.moved(location, there, here)):
            object.__setattr__(part, "location", moved)


@dataclasses.dataclass
class Relocating:
    """Work that looks for its source under this machine's names for it."""

    work: Work
    _has_looked: bool = False

    def __call__(self, batch: Batch, crumb: Crumb) -> Done:
        if not self._has_looked and (source := source_of(self.work)):
            places = filter(is_present, mounts.candidates(source.location))
            relocate(self.work, source.location, next(places, source.location))
        self._has_looked = True
        return self.work(batch, crumb)


def is_present(location: str) -> bool:
    """Whether there is a file, or a folder with something in it. An idle mount point is empty."""
    with suppress(OSError), os.scandir(location) as entries:
        return next(entries, None) is not None
    return os.path.isfile(location)


def take_glimpses(location: str, inputs: Sequence[Input]) -> Glimpses:
    """A spot check of a batch, on the client."""
    paths = {inputs[0].path, inputs[-1].path} if os.path.isdir(location) else {""}
    seen = {path: _glimpse(location, path, _GLIMPSE_BYTES) for path in paths}
    return {path: glimpse for path, glimpse in seen.items() if glimpse}


def first_difference(location: str, glimpses: Glimpses) -> str | None:
    """A file that this machine lacks or has otherwise. A log may have grown in the meantime."""
    for path, (size, checksum) in glimpses.items():
        found = _glimpse(location, path, min(size, _GLIMPSE_BYTES))
        if found is None or found[0] < size or found[1] != checksum:
            return _join(location, path)
    return None


def _glimpse(location: str, path: str, most: int) -> tuple[int, int] | None:
    try:
        if not os.path.isfile(name := _join(location, path)):
            return None
        with open(name, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size, zlib.crc32(file.read(min(size, most)))
    except OSError:
        return None


def _join(location: str, path: str) -> str:
    return os.path.join(location, path) if path else location
