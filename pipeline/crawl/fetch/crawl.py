"""A whole job: its client, its browser if it needs one, and its listings."""

from contextlib import AsyncExitStack

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.listings import Listings
from pipeline.crawl.fetch.pages import SUSPICIOUS_ARRIVALS, PageFetcher
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.errors import UsageError


async def crawl(
    job: FetchJob,
    settings: BrowserSettings,
    store: CaptureStore,
    report: FetchReport,
    refetch: bool,
) -> None:
    """Save everything that `job` leads to, and note what looks like a mistake."""
    async with AsyncExitStack() as stack:
        client, renderer = Client(job, report), None
        stack.push_async_callback(client.aclose)
        client.access.keep_stored_spelling(entry.key for entry in store.entries())
        _check_secrets(job, client.access, store, report, refetch)
        if job.render:
            from pipeline.crawl.fetch.live import LiveSite
            from pipeline.crawl.render.pool import Browser

            browser = Browser(settings, report, client.access.user_agent)
            stack.push_async_callback(browser.aclose)
            renderer = LiveSite(job, client, browser).render
        pages = PageFetcher(job, client, store, report, renderer)
        stack.callback(pages.close)
        listings = Listings(job, client.access, pages, report)
        await listings.run()
    store.note_missed(listings.missed)
    longest = max(listing.pages for listing in report.listings)
    if job.follow and longest and not listings.has_details:
        report.note("`follow` found no link on any page. Check its selector.")
    elif empty := listings.empty_starts:
        report.note(
            f"First pages with no items: {len(empty):,}, such as {min(empty)}. If that is an error "
            "page, run again once the site is well: they are then asked for again."
        )
    if job.next and longest == 1 and not listings.has_next:
        report.note("`next` found no link on any page. Check its selector.")
    for url, count in pages.arrivals.most_common(1):
        if count >= SUSPICIOUS_ARRIVALS:
            report.note(
                f"{count:,} links redirect to {url}. If that is an error page, run again once the "
                "site is well: their temporary redirects are then asked for again."
            )


def _check_secrets(
    job: FetchJob, access: Access, store: CaptureStore, report: FetchReport, refetch: bool
) -> None:
    """Only the user knows whether a new `?key=` is a renewed credential or asks for other pages."""
    hashes = access.secret_hashes((job.page_url(each, 0) for each in job.start), store.state.salt)
    changed = {name for name, new in hashes.items() if store.state.secrets.get(name, new) != new}
    # A value that the site refused has saved nothing.
    keys = (entry.key for entry in store.entries() if changed)
    host = next((urls.host_of(key) for key in keys if changed & {key, urls.host_of(key)}), None)
    if host:
        cause = (
            f"{store.folder} holds pages of {host} that were fetched with another value for a "
            "parameter such as `key` or `token`, which stored URLs leave out."
        )
        if not refetch:
            raise UsageError(
                f"{cause} If this job asks for other pages, give it another DEST. If a credential "
                "was renewed, go on with --refetch-listings."
            )
        report.note(f"{cause} It was taken for a renewed credential.")
    store.remember_secrets(hashes, are_new=bool(host))
