"""A bag of pages as a lazy, typed Dask DataFrame."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import dask.dataframe as dd
from dask.bag.core import Bag
from distributed import default_client

from pipeline.api.read_pages import decode_inputs, read_pages
from pipeline.api.run import SpecLike, checked_spec, unused_modules
from pipeline.cluster.in_worker.tasks import FrameTask
from pipeline.cluster.messages import BatchRequest
from pipeline.cluster.shipping import shipment_of
from pipeline.cluster.spot_check import samples
from pipeline.dataset.frames import dask_dtype, dask_meta, with_float_prices
from pipeline.errors import UsageError
from pipeline.globs import PathFilter
from pipeline.guard.limits import DEFAULT_PAGE_TIMEOUT, Limits
from pipeline.job.bag import bag_of_batches
from pipeline.job.batch import Batch, Job
from pipeline.job.pages import PageWork
from pipeline.job.results import rows_and_messages
from pipeline.sources.base import Input, Source
from pipeline.sources.held import HeldPages, as_input

# One partition may be a whole compressed archive, so its pages are taken a few at a time.
_HELD_BYTES = 32 * 2**20


def extract(
    pages: Bag | str | os.PathLike[str],
    spec: SpecLike,
    *,
    exact: bool = False,
    page_timeout: float = DEFAULT_PAGE_TIMEOUT,
) -> dd.DataFrame:
    """The rows that `run` would write, as a lazy DataFrame. Problems are logged.

    `pages` is a bag of `Page`, or a source to make one from. Prices are floats, unless `exact`.
    """
    spec = checked_spec(spec)
    if isinstance(pages, str | os.PathLike):
        pages = read_pages(pages, include=spec.include, exclude=spec.exclude)
    elif not isinstance(pages, Bag):
        raise UsageError(
            f"extract needs a source or a bag of pages, not a {type(pages).__name__}. "
            "dask.bag.from_sequence makes a bag."
        )
    # Given an untouched bag, the guarded process reads the files itself and is sent no bytes.
    source, batches = getattr(pages, "origin", None) or (HeldPages(), None)
    work = PageWork(spec, wanted=PathFilter(spec.include, spec.exclude))
    convert = partial(rows_and_messages, exact)
    job = Job("extract-pages", source, work, convert=convert, unused_modules=unused_modules(spec))
    meta, empty = dask_meta(spec.schema, exact=exact), spec.schema.empty_table()
    empty = empty if exact else with_float_prices(empty)
    dtypes = {kind: dtype for kind in empty.schema.types if (dtype := dask_dtype(kind))}
    task = FrameTask(shipment_of(job, Limits(page_timeout)), empty, dtypes)
    if batches is None:
        # As a step of the user's bag it is fused with theirs, so pages stay where they are read.
        frames = pages.map_partitions(partial(_extract_held, task))
    else:
        frames = bag_of_batches(job.name, task, [[_request(source, batch)] for batch in batches])
    frame: dd.DataFrame = dd.from_delayed(frames.to_delayed(), meta=meta)
    return frame


def _request(source: Source, batch: bytes) -> bytes:
    inputs = decode_inputs(batch)
    return BatchRequest(Batch(inputs), samples(source, inputs) if _has_client() else {}).encoded()


def _has_client() -> bool:
    try:
        return bool(default_client())
    except ValueError:
        return False


def _extract_held(task: FrameTask, pages: Iterable[Any]) -> Any:
    return task(BatchRequest(Batch(inputs)).encoded() for inputs in _held_inputs(pages))


def _held_inputs(pages: Iterable[Any]) -> Iterator[list[Input]]:
    inputs, size = [], 0
    for number, page in enumerate(pages):
        inputs.append(as_input(page, number))
        if (size := size + inputs[-1].size) >= _HELD_BYTES:
            yield inputs
            inputs, size = [], 0
    if inputs:
        yield inputs
