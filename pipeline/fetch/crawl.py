"""A whole job: its client, its browser if it needs one, and its listings."""

from contextlib import AsyncExitStack

from pipeline.capture.report import FetchReport
from pipeline.capture.store import Store
from pipeline.fetch.client import Client
from pipeline.fetch.job import FetchJob
from pipeline.fetch.listings import Listings
from pipeline.fetch.pages import SUSPICIOUS_ARRIVALS, Pages
from pipeline.render.settings import BrowserSettings


async def crawl(
    job: FetchJob, settings: BrowserSettings, store: Store, report: FetchReport
) -> None:
    """Save everything that `job` leads to, and note what looks like a mistake."""
    async with AsyncExitStack() as stack:
        client, renderer = Client(job, report), None
        stack.push_async_callback(client.aclose)
        client.access.keep_stored_spelling(entry.key for entry in store.entries())
        if job.render:
            from pipeline.fetch.live import LiveSite
            from pipeline.render.pool import Browser

            browser = Browser(settings, report, client.access.user_agent)
            stack.push_async_callback(browser.aclose)
            renderer = LiveSite(job, client, browser).render
        pages = Pages(job, client, store, report, renderer)
        stack.callback(pages.close)
        listings = Listings(job, client.access, pages, report)
        await listings.run()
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
