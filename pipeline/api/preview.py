"""Trying a spec on a few pages."""

import os
from contextlib import closing
from itertools import chain
from typing import Any

import msgspec

from pipeline.api.run import SpecLike, checked_spec, unused_modules
from pipeline.errors import UsageError
from pipeline.extraction.trial import Trial
from pipeline.guard.calls import local_pool, unpickled
from pipeline.guard.limits import DEFAULT_PAGE_TIMEOUT, Limits
from pipeline.job.batch import Batch, Job
from pipeline.job.pages import PageWork
from pipeline.job.sample import sample_inputs
from pipeline.sources.globs import PathFilter
from pipeline.sources.opening import open_source

DEFAULT_PAGES = 20


def preview(
    source: str | os.PathLike[str],
    spec: SpecLike,
    pages: int = DEFAULT_PAGES,
    *,
    page_timeout: float = DEFAULT_PAGE_TIMEOUT,
) -> Trial:
    """Extract a sample of `pages` pages from across `source`. Nothing is written."""
    if pages < 1:
        raise UsageError(f"The number of pages must be at least 1, not {pages}.")
    spec = checked_spec(spec)
    opened = open_source(source, PathFilter(spec.include, spec.exclude))
    inputs = sample_inputs(opened, pages)
    each, extra = divmod(pages, len(inputs))
    quotas = {file.key: each + (number < extra) for number, file in enumerate(inputs)}
    job = Job(
        "preview-pages",
        opened,
        PageWork(spec, quotas=quotas),
        convert=_as_records,
        unused_modules=unused_modules(spec),
    )
    results = []
    with closing(local_pool(Limits(page_timeout), job.unused_modules)) as pool:
        while inputs:
            batch = Batch(inputs)
            done = unpickled(pool.call(job.pickled, msgspec.msgpack.encode(batch)))
            results.append(done.result)
            inputs = batch.rest(done)
    rows, events, read = zip(*results, strict=True)
    return Trial(spec, sum(read), list(chain(*rows)), list(chain(*events)))


def _as_records(tables: Any) -> tuple[Any, Any, int]:
    """Plain records come back, so that a preview does not wait for Arrow to load twice."""
    rows, problems = (t.drop_columns("_owner").to_pylist() for t in (tables.rows, tables.problems))
    return rows, problems, tables.counts().pages
