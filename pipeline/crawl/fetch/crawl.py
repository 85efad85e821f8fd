"""Visiting the links of the frontier, as listings feed it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from functools import partial

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.access import MASK
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.frontier import Frontier, Link
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.listings import Paginator
from pipeline.crawl.fetch.pages import Found, PageFetcher

# More links are under way than there are connections, since some are waiting to retry.
_BACKLOG_PER_CONNECTION = 4


class Crawl:
    """Listings, and the pages that they link to."""

    def __init__(
        self,
        job: FetchJob,
        client: Client,
        pages: PageFetcher,
        store: CaptureStore,
        report: FetchReport,
    ) -> None:
        self._job = job
        self._client = client
        self._access = client.access
        self._pages = pages
        self._store = store
        self._report = report
        self._backlog = _BACKLOG_PER_CONNECTION * job.concurrency

    async def run(self) -> None:
        """Fetch everything that the job leads to."""
        job, report = self._job, self._report
        self._frontier = Frontier(self._store, report, None, None)
        walks = [Paginator(job, url, self._pages, self._frontier, report) for url in job.start]
        report.listings = [walk.listing for walk in walks]
        await self._drain(partial(self._walk, walks), None)
        longest = max(listing.pages for listing in report.listings)
        if job.follow and longest and not any(walk.has_details for walk in walks):
            report.note("`follow` found no link on any page. Check its selector.")
        elif empty := [walk.listing.start for walk in walks if walk.starts_empty]:
            report.note(
                f"First pages with no items: {len(empty):,}, such as {min(empty)}. If that is an "
                "error page, run again once the site is well: they are then asked for again."
            )
        if job.next and longest == 1 and not any(walk.has_next for walk in walks):
            report.note("`next` found no link on any page. Check its selector.")

    async def _walk(self, walks: list[Paginator]) -> None:
        async def take_turns(waiting: deque[Paginator]) -> None:
            while waiting:
                await waiting.popleft().run()

        by_host: defaultdict[str, deque[Paginator]] = defaultdict(deque)
        for walk in walks:
            by_host[urls.host_of(walk.listing.start)].append(walk)
        async with asyncio.TaskGroup() as tasks:
            for waiting in by_host.values():
                for _ in range(min(len(waiting), self._backlog)):
                    tasks.create_task(take_turns(waiting))

    async def _drain(
        self, feed: Callable[[], Coroutine[None, None, None]], limit: int | None
    ) -> None:
        """Visit what `feed` leads to, and then the saved pages that are due but were not met."""
        for step in (feed, self._add_unlinked):
            async with asyncio.TaskGroup() as tasks:
                await self._frontier.drain(
                    self._visit, tasks.create_task(step()), self._room, limit
                )
        self._report.skip_reasons = self._frontier.count("skipped", "dead", "outside")
        self._store.note_missed(self._pages.missed + self._frontier.unvisited())

    async def _add_unlinked(self) -> None:
        # A listing's page is asked for out of its turn only if the listing is in good health.
        is_troubled = not self._job.crawl and bool(self._report.failures or self._report.notes)
        for entry in self._store.entries(
            "kind = 'page' AND round < ?", self._store.state.details_due
        ):
            url = self._access.private(entry.key)
            is_ours = self._access.allows(url) and not self._gate(url) and not MASK.search(url)
            if is_ours and not (entry.is_listing and is_troubled):
                self._frontier.add([Link(entry.key, self._job.max_depth or 1)])

    def _room(self, host: str) -> int:
        return self._backlog

    def _gate(self, url: str) -> LeftOut | None:
        return None

    async def _visit(self, link: Link) -> None:
        url = self._access.private(link.key)
        found = await self._pages.find(url, "detail", self._gate)
        content, settle = found.content, partial(self._frontier.settle, link)
        if isinstance(content, LeftOut):
            if content.message != content.reason:
                self._report.note(f"Some links are {content.message}.")
            self._pages.keep_omission(found)
            settle("skipped", content.reason)
        elif isinstance(content, Failure):
            # Most sites have dead links. In a listing, one that never led to a page is a fault.
            if content.is_gone and (self._job.crawl or self._store.get(found.key)):
                settle("dead", "not found")
            else:
                self._pages.fail(url, found)
                settle("failed", version=link.version)
        elif isinstance(content, Capture) and content.kind == "left out":
            settle("skipped", content.detail)
        else:
            await self._take(link, found)

    async def _take(self, link: Link, found: Found) -> None:
        await self._pages.keep(found)
        self._frontier.settle(link, "done")
