"""A source's pages as a Dask bag."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import dask.bag
import dask.threaded
import msgspec
from dask.bag.core import Bag, Item

from pipeline.globs import PathFilter
from pipeline.job.backlog import Backlog
from pipeline.job.options import count_workers
from pipeline.page import Page
from pipeline.sources.base import Input, Source, Unreadable
from pipeline.sources.listing import start_listing
from pipeline.sources.opening import open_source

_log = logging.getLogger("pipeline")
_PARTITION_BYTES = (2**20, 128 * 2**20)


class _ThreadedItem(Item):
    __dask_scheduler__ = staticmethod(dask.threaded.get)


class PageBag(Bag):
    """A bag that computes in threads where there is no client.

    A plain bag uses processes, which copy every page and need a `__main__` guard.
    """

    __dask_scheduler__ = staticmethod(dask.threaded.get)
    origin: tuple[Source, list[bytes]] | None = None
    """The source and its batches. A bag derived from this one has none."""

    def take(self, k: int, npartitions: int = 1, compute: bool = True, warn: bool = True) -> Any:
        taken = Bag.take(self, k, npartitions, compute=False, warn=warn)
        bag = PageBag(taken.dask, taken.name, taken.npartitions)
        return tuple(bag) if compute else bag

    def reduction(self, *args: Any, **kwargs: Any) -> Any:
        result = Bag.reduction(self, *args, **kwargs)
        if isinstance(result, Item):
            return _ThreadedItem(result.dask, result.key)  # type: ignore[no-untyped-call]
        return PageBag(result.dask, result.name, result.npartitions)


def read_pages(
    source: str | os.PathLike[str], *, include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Bag:
    """The pages of `source` as a bag of `Page`, one partition a batch of files.

    The source is listed now and read on compute. A page that cannot be read is logged.
    """
    include, exclude = (
        [globs] if isinstance(globs, str) else globs for globs in (include, exclude)
    )
    opened = open_source(source, PathFilter(include, exclude))
    batches = _encoded_batches(opened)
    # Dask streams a flattened bag into one consumer, and makes a list where there are several.
    pages = dask.bag.from_sequence(batches, partition_size=1).map(_read_batch, opened).flatten()
    bag = PageBag(pages.dask, pages.name, pages.npartitions)
    bag.origin = (opened, batches)
    return bag


def decode_inputs(batch: bytes) -> list[Input]:
    """The inputs in one of a `PageBag.origin`'s batches."""
    return msgspec.msgpack.decode(batch, type=list[Input])


def _encoded_batches(source: Source) -> list[bytes]:
    """As bytes, millions of inputs are small, and Dask does not search them for tasks."""
    with closing(Backlog()) as backlog:
        for inputs in start_listing(source, Counter()):
            backlog.add(inputs)
        smallest, largest = _PARTITION_BYTES
        size = min(max(backlog.weight // (4 * count_workers(None)), smallest), largest)
        return [msgspec.msgpack.encode(inputs) for inputs in iter(lambda: backlog.take(size), [])]


def _read_batch(batch: bytes, source: Source) -> Iterator[Page]:
    for items in source.read(decode_inputs(batch)):
        for item in items:
            if isinstance(item, Page):
                yield item
            elif isinstance(item, Unreadable):
                _log.warning("%r was left out: %s", item.path, item.message)
