"""`fetch`: from a job to a folder of pages."""

import os
from collections.abc import Mapping
from contextlib import AsyncExitStack, aclosing
from typing import Any, Literal

from pipeline.errors import UsageError, import_extra
from pipeline.fetch.browser.settings import BrowserSettings
from pipeline.fetch.crawling.job import FetchJob
from pipeline.fetch.dest.store import Store, open_store
from pipeline.fetch.report import FetchReport
from pipeline.fetch.session import carry_out


def fetch_pages(
    job: Mapping[str, Any] | str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    refetch: bool | Literal["all", "listings"] = False,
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
    if refetch not in (False, True, None, "all", "listings"):
        raise UsageError(f'refetch is {refetch!r}. Give "all" or "listings".')
    settings = BrowserSettings(**browser)
    for module in ("aiohttp", "protego"):
        import_extra(module, "fetch")
    if checked.render:
        settings = settings.located()
    report = FetchReport()
    with open_store(dest, "fetch") as store:
        if refetch:
            store.begin_round(with_details=refetch != "listings")
        carry_out(lambda: _crawl(checked, settings, store, report), store, report, progress)
        if store.state.is_refetching and report.state == "complete":
            _end_round(store, report)
    return report


async def _crawl(
    job: FetchJob, settings: BrowserSettings, store: Store, report: FetchReport
) -> None:
    from pipeline.fetch.crawling.client import Client
    from pipeline.fetch.crawling.listings import Crawl
    from pipeline.fetch.crawling.pages import SUSPICIOUS_ARRIVALS, Pages

    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(aclosing(Client(job, report)))
        renderer = None
        if job.render:
            from pipeline.fetch.browser.pool import Browser
            from pipeline.fetch.crawling.live import LiveSite

            browser = Browser(settings, report, client.access.user_agent)
            stack.push_async_callback(browser.aclose)
            renderer = LiveSite(job, client, browser).render
        pages = Pages(job, client, store, report, renderer)
        crawl = Crawl(job, client.access, pages, report)
        await crawl.run()
    lengths = [listing.pages for listing in report.listings]
    if job.follow and any(lengths) and not crawl.has_details:
        report.notes.append("`follow` found no link on any page. Check its selector.")
    if job.next and max(lengths) == 1 and not crawl.has_next:
        report.notes.append("`next` found no link on any page. Check its selector.")
    for url, count in pages.arrivals.most_common(1):
        if count >= SUSPICIOUS_ARRIVALS:
            report.notes.append(
                f"{count:,} links redirect to {url}. If that is an error page, run again once the "
                "site is well: their temporary redirects are then asked for again."
            )


def _end_round(store: Store, report: FetchReport) -> None:
    store.end_round()
    state = store.state
    if old := sum(e.kind == "page" and e.round < state.details_due for e in store.entries()):
        report.notes.append(
            f"Pages that failed or are no longer linked keep their earlier copy: {old:,}. "
            "For only what the site has now, fetch into a new folder."
        )
