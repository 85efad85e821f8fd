"""Trying a spec on a few pages."""

import os
from contextlib import closing
from dataclasses import replace

from pipeline.api.hints import hints_for
from pipeline.api.run import SpecLike, checked_spec, chosen_spec, unused_modules
from pipeline.extraction.trial import Trial
from pipeline.globs import PathFilter
from pipeline.guard.calls import local_pool
from pipeline.guard.limits import DEFAULT_PAGE_TIMEOUT, Limits
from pipeline.job.sample import check_sample_size, sample_records
from pipeline.sources.opening import open_source

DEFAULT_PAGES = 20


def preview(
    source: str | os.PathLike[str],
    spec: SpecLike | None = None,
    pages: int = DEFAULT_PAGES,
    *,
    auto: bool = False,
    page_timeout: float = DEFAULT_PAGE_TIMEOUT,
) -> Trial:
    """Extract a sample of `pages` pages from across `source`. Nothing is written.

    With `auto` the spec is a suggested one.
    """
    check_sample_size(pages)
    given, notes = chosen_spec(spec, auto, source)
    spec = checked_spec(given)
    opened = open_source(source, PathFilter(spec.include, spec.exclude), uses=spec.uses)
    with closing(local_pool(Limits(page_timeout), unused_modules(spec))) as pool:
        rows, events, read = sample_records(opened, spec, pages, pool)
        trial = Trial(spec, read, rows, events)
        return replace(trial, hints=[*hints_for(opened, spec, trial.counts, pool), *notes])
