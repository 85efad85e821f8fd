"""Finding a client's source on a machine that has the share under another name."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from pipeline.cluster import mounts
from pipeline.job.batch import Batch, Crumb, Done, Work
from pipeline.sources.base import Input
from pipeline.spec.model import Spec


def components(whole: object) -> Iterator[Any]:
    """`whole` and the dataclasses inside it, such as a work's source and spec."""
    if isinstance(whole, list | tuple):
        for item in whole:
            yield from components(item)
    elif dataclasses.is_dataclass(whole) and not isinstance(whole, type):
        yield whole
        if not isinstance(whole, Spec):
            for field in dataclasses.fields(whole):
                yield from components(getattr(whole, field.name))


def root_of(whole: object) -> str | None:
    """The path that holds all the files of a source, or of a work's. None for a URL."""
    locations = (part.location for part in components(whole) if hasattr(part, "location"))
    return min((path for path in locations if "://" not in path), key=len, default=None)


def relocate(work: Work, there: str, here: str) -> None:
    """Point a private copy of `work` at the place where this machine has the root."""
    for part in components(work) if here != there else ():
        is_located = any(field.name == "location" for field in dataclasses.fields(part))
        if is_located and (moved := mounts.moved(part.location, there, here)):
            object.__setattr__(part, "location", moved)


def relocated_batch(batch: Batch, there: str, here: str) -> Batch:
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
