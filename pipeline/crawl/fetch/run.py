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
    max_pages: int | None = None,
    progress: bool = True,
    **browser: Any,
) -> FetchReport:
    """Download the site at a URL, or what a job (a mapping or a YAML file) leads to.

    `dest` is then a source for `run`. Pages that it holds are not asked for again, unless `refetch`
    says so. `rate`, `concurrency` and `max_pages` replace the job's. A job with `render: true`
    takes `browser`, `sandbox`, `tabs` and `page_timeout`, as `render_pages` does.
    """
    checked = FetchJob.of(job, rate=rate, concurrency=concurrency, max_pages=max_pages)
    if refetch not in (False, True, "listings"):
        raise UsageError(f'refetch is {refetch!r}. Give True or "listings".')
    settings = BrowserSettings(**browser)
    for module in ("aiohttp", "fastwarc"):
        import_extra(module, "fetch")
    from pipeline.crawl.capture.session import run_with_progress
    from pipeline.crawl.capture.store import open_store
    from pipeline.crawl.fetch.assembly import do_job

    if checked.render:
        settings = settings.located()
    report = FetchReport()
    with open_store(dest, "fetch") as store:
        if refetch:
            store.begin_round(with_details=refetch != "listings")
        work = partial(do_job, checked, settings, store, report, bool(refetch))
        run_with_progress(work, store, report, progress)
        if report.state != "stopped":
            store.end_round()
            due = "kind = 'page' AND round < ?", store.state.listings_due
            if refetch and (old := sum(page.is_listing for page in store.entries(*due))):
                report.note(
                    f"Listing pages that were not met, and keep their earlier copy: {old:,}."
                )
    return report
