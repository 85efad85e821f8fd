"""A whole job: its client, its browser if it needs one, and its crawl."""

from contextlib import AsyncExitStack, aclosing

from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.crawl import Crawl
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.pages import PageFetcher
from pipeline.crawl.fetch.site_crawl import SiteCrawl
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.errors import UsageError


async def do_job(
    job: FetchJob,
    settings: BrowserSettings,
    store: CaptureStore,
    report: FetchReport,
    refetch: bool,
) -> None:
    """Save everything that `job` leads to, and note what looks like a mistake."""
    async with AsyncExitStack() as stack:
        client, renderer = await stack.enter_async_context(aclosing(Client(job, report))), None
        _check_identities(client.access, store, report, refetch)
        if job.render:
            from pipeline.crawl.fetch.live import LiveSite
            from pipeline.crawl.render.pool import Browser

            browser = Browser(settings, report, client.access.user_agent)
            stack.push_async_callback(browser.aclose)
            renderer = LiveSite(job, client, browser).render
        pages = PageFetcher(job, client, store, report, renderer)
        stack.callback(pages.offloader.close)
        await (SiteCrawl if job.crawl else Crawl)(job, client, pages, store, report).run()
    for url, count in pages.suspect_targets().items():
        report.note(
            f"{count:,} links redirect to {url}. If that is an error page, run again once the "
            "site is well: their temporary redirects are then asked for again."
        )


def _check_identities(
    access: Access, store: CaptureStore, report: FetchReport, refetch: bool
) -> None:
    """Only the user knows whether a new header is a renewed credential or asks for other pages."""
    hashes = access.identities(store.state.salt)
    changed = (host for host, new in hashes.items() if store.state.identities.get(host, new) != new)
    # A credential that the site refused has saved nothing.
    held = (host for host in changed if any(store.entries("instr(path, ?) = 1", f"{host}/")))
    if host := next(held, None):
        cause = (
            f"{store.folder} holds pages of {host} that were fetched with other headers or secrets."
        )
        if not refetch:
            raise UsageError(
                f"{cause} If this job asks for other pages, give it another DEST. If a credential "
                "was renewed, go on with --refetch-listings."
            )
        report.note(f"{cause} That was taken for a renewed credential.")
    store.remember_identities(hashes, are_new=bool(host))
