"""A bag of pages as a lazy, typed Dask DataFrame."""

import logging
import os
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.bag.core import Bag
from dask.delayed import delayed

from pipeline.cluster.shipping import portable
from pipeline.dataset.frames import dask_meta, to_pandas
from pipeline.dataset.tables import OWNER, Tables
from pipeline.job.bag import decode_inputs, read_pages
from pipeline.job.calls import DEFAULT_PAGE_TIMEOUT, Call, Limits
from pipeline.job.cluster.relocation import Relocating
from pipeline.job.inline import results_of
from pipeline.job.pages import PageWork
from pipeline.job.run import SpecLike, checked_spec, unused_modules
from pipeline.sources.globs import PathFilter
from pipeline.sources.held import HeldPages, Wanted, as_input

_log = logging.getLogger("pipeline")
_LOGGED_PER_PARTITION = 5


def extract(
    pages: Bag | str | os.PathLike[str],
    spec: SpecLike,
    *,
    page_timeout: float = DEFAULT_PAGE_TIMEOUT,
) -> dd.DataFrame:
    """The rows that `run` would write, as a lazy DataFrame. Problems are logged.

    `pages` is a bag of `Page`, or a source to make one from.
    """
    spec = checked_spec(spec)
    if not isinstance(pages, Bag):
        pages = read_pages(pages, include=spec.include, exclude=spec.exclude)
    # Given an untouched bag, the guarded process reads the files itself and is sent no bytes.
    origin = getattr(pages, "origin", None)
    source, partitions = origin or (HeldPages(), pages)
    work = PageWork(Wanted(source, PathFilter(spec.include, spec.exclude)), spec)
    meta = dask_meta(spec.schema)
    call = Call.of(Relocating(work), Limits(page_timeout), unused_modules(spec))
    convert = portable(_Partition(call, meta, bool(origin)), spec.functions)
    frames = [delayed(convert, name=f"extract-{call.run}")(p) for p in partitions.to_delayed()]
    frame: dd.DataFrame = dd.from_delayed(frames, meta=meta)
    return frame


@dataclass(frozen=True, eq=False)
class _Partition:
    call: Call
    empty: pd.DataFrame
    holds_batches: bool

    def __call__(self, partition: list[Any], paths: tuple[str, ...]) -> pd.DataFrame:
        if self.holds_batches:
            inputs = decode_inputs(partition)
        else:
            inputs = [as_input(page, number) for number, page in enumerate(partition)]
        if not inputs:
            return self.empty
        tables = Tables.join(results_of(replace(self.call, paths=paths), inputs))
        problems = [
            problem for problem in tables.problems.to_pylist() if problem["kind"] != "skipped"
        ]
        for problem in problems[:_LOGGED_PER_PARTITION]:
            field = f" field {problem['field']}, {problem['raw']!r}:" if problem["raw"] else ""
            _log.warning("%r:%s %s", problem["path"], field, problem["message"])
        if (more := len(problems) - _LOGGED_PER_PARTITION) > 0:
            _log.warning("%d more problems in this partition; pipeline.run records them all", more)
        return to_pandas(tables.rows.drop_columns(OWNER.name))
