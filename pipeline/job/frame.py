"""A bag of pages as a lazy, typed Dask DataFrame."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.bag.core import Bag

from pipeline.cluster.shipping import portable
from pipeline.dataset.frames import dask_meta, dask_partition
from pipeline.dataset.tables import OWNER, Tables
from pipeline.errors import UsageError
from pipeline.job.bag import decode_inputs, read_pages
from pipeline.job.calls import Call
from pipeline.job.cluster.relocation import Relocating
from pipeline.job.inline import results_of
from pipeline.job.limits import DEFAULT_PAGE_TIMEOUT, Limits
from pipeline.job.pages import PageWork
from pipeline.job.run import SpecLike, checked_spec, unused_modules
from pipeline.sources.base import Input
from pipeline.sources.globs import PathFilter
from pipeline.sources.held import HeldPages, Wanted, as_input

_log = logging.getLogger("pipeline")
_LOGGED_PER_PARTITION = 5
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
    origin = getattr(pages, "origin", None)
    source, partitions = origin or (HeldPages(), pages)
    work = PageWork(Wanted(source, PathFilter(spec.include, spec.exclude)), spec)
    meta = dask_meta(spec.schema, exact=exact)
    call = Call.of(Relocating(work), Limits(page_timeout), unused_modules(spec))
    convert = portable(_Partition(call, meta, bool(origin), exact))
    # As a step of the bag, it is fused with the user's steps, and pages stay where they are read.
    frames = partitions.map_partitions(convert).to_delayed()
    frame: dd.DataFrame = dd.from_delayed(frames, meta=meta)
    return frame


@dataclass(frozen=True, eq=False)
class _Partition:
    call: Call
    empty: pd.DataFrame
    holds_batches: bool
    exact: bool

    def __call__(self, partition: Iterable[Any], paths: tuple[str, ...]) -> pd.DataFrame:
        call = replace(self.call, paths=paths)
        groups = map(decode_inputs, partition) if self.holds_batches else _held_inputs(partition)
        if not (results := [result for inputs in groups for result in results_of(call, inputs)]):
            return self.empty
        tables = Tables.join(results)
        problems = [
            problem for problem in tables.problems.to_pylist() if problem["kind"] != "skipped"
        ]
        for problem in problems[:_LOGGED_PER_PARTITION]:
            field = f" field {problem['field']}, {problem['raw']!r}:" if problem["raw"] else ""
            _log.warning("%r:%s %s", problem["path"], field, problem["message"])
        if (more := len(problems) - _LOGGED_PER_PARTITION) > 0:
            _log.warning("%d more problems in this partition; pipeline.run records them all", more)
        return dask_partition(tables.rows.drop_columns(OWNER.name), exact=self.exact)


def _held_inputs(pages: Iterable[Any]) -> Iterator[list[Input]]:
    inputs, size = [], 0
    for number, page in enumerate(pages):
        inputs.append(as_input(page, number))
        if (size := size + inputs[-1].size) >= _HELD_BYTES:
            yield inputs
            inputs, size = [], 0
    if inputs:
        yield inputs
