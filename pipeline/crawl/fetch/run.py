"""`fetch`: from a job to a folder of pages."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.errors import UsageError, import_extra


def fetch_pages(
    job: Mapping[str, Any] | str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    refetch: bool | Literal["listings"] = False,
    rate: float | str | None = None,
    concurrency: int | None = None,
    progress: bool = True,
    **browser: Any,
) -> FetchReport:
    """Download what `job`, a mapping or a YAML file, leads to. `dest` is then a source for `run`.

    Pages that `dest` holds are not fetched again, unless `refetch` says so. `rate` and
    `concurrency` replace the job's. A job with `render: true` takes `browser`, `sandbox`, `tabs`
    and `page_timeout`, as `render_pages` does.
    """
    checked = FetchJob.of(job, rate=rate, concurrency=concurrency)
    if refetch not in (False, True, "listings"):
        raise UsageError(f'refetch is {refetch!r}. Give True or "listings".')
    settings = BrowserSettings(**browser)
    for module in ("aiohttp", "protego", "fastwarc"):
        import_extra(module, "fetch")
    from pipeline.crawl.capture.session import run_with_progress
    from pipeline.crawl.capture.store import open_store
    from pipeline.crawl.fetch.crawl import crawl

    if checked.render:
        settings = settings.located()
    report = FetchReport()
    with open_store(dest, "fetch") as store:
        if refetch:
            store.begin_round(with_details=refetch != "listings")
        work = partial(crawl, checked, settings, store, report, bool(refetch))
        run_with_progress(work, store, report, progress)
        if store.state.is_refetching and report.state == "complete":
            store.end_round()
            dues = store.state.details_due, store.state.listings_due
            pages = (entry for entry in store.entries() if entry.kind == "page")
            if old := sum(page.round < dues[page.is_listing] for page in pages):
                report.note(
                    f"Pages that failed or are no longer linked keep their earlier copy: {old:,}. "
                    "For only what the site has now, fetch into a new folder."
                )
    return report
