"""The one driver: listings, or start URLs and sitemaps, feed the frontier, and so do its pages."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from functools import partial

from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.access import MASK
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.frontier import Frontier, Link, State
from pipeline.crawl.fetch.links import Outline
from pipeline.crawl.fetch.listings import Paginator, note_mistakes, walk_all
from pipeline.crawl.fetch.pages import Found, PageFetcher
from pipeline.crawl.fetch.scope import Scope, without_tracking
from pipeline.crawl.fetch.sitemaps import read_sitemaps
from pipeline.crawl.fetch.traps import Traps
from pipeline.crawl.render.settings import BrowserSettings

_LINKS_AT_ONCE = 1000
# More links are under way than there are connections, since some are waiting to retry.
_BACKLOG_PER_CONNECTION = 4


async def do_job(client: Client, settings: BrowserSettings, store: CaptureStore) -> None:
    """Save everything that the client's job leads to, and note what looks like a mistake."""
    job, pages, scope = client.job, PageFetcher(client, store), Scope(client.job, client.access)
    async with aclosing(client), AsyncExitStack() as stack:
        stack.callback(pages.outliner.close)
        if job.render:
            from pipeline.crawl.fetch.live import LiveSite

            site = LiveSite(client, settings)
            stack.push_async_callback(site.browser.aclose)
            pages.renderer = site.render
        starts = await asyncio.gather(*(scope.enter(url, pages) for url in job.start if job.crawl))
        await Crawl(pages, scope, starts).run()
    for url, count in pages.suspect_targets().items():
        client.report.note(
            f"{count:,} links redirect to {url}. If that is an error page, run again once the "
            "site is well: their temporary redirects are then asked for again."
        )


class Crawl:
    """Visits the links of the frontier. Only with `crawl: true` do their pages add more."""

    def __init__(self, pages: PageFetcher, scope: Scope, starts: list[Found]) -> None:
        self._pages, self._scope, self._access = pages, scope, pages.access
        self._job, self._store, self._report = pages.job, pages.store, pages.report
        self._starts = [found for found in starts if not isinstance(found.content, Failure)]
        self._frontier = Frontier(self._store, self._report, self._job, scope.rules())
        self._backlog = _BACKLOG_PER_CONNECTION * self._job.concurrency
        self._traps = Traps(self._store.index.recall("waste") or {})

    async def run(self) -> None:
        """Visit what the job leads to, and then the saved pages that are due but were not met."""
        job, frontier = self._job, self._frontier
        walks = [] if job.crawl else [Paginator(url, self._pages, frontier) for url in job.start]
        self._report.listings = [walk.listing for walk in walks]
        seed = self._seed if job.crawl else partial(walk_all, walks, self._backlog)
        try:
            for feed in (seed, self._add_unlinked):
                await frontier.drain(feed, self._visit, self._room)
        finally:
            # Later runs then do not enter a trap anew.
            self._store.index.remember("waste", +self._traps.waste)
        self._store.note_missed(self._pages.missed + frontier.unvisited())
        self._report_shortfalls()
        note_mistakes(walks, job, self._report)

    def _report_shortfalls(self) -> None:
        report = self._report
        report.skip_reasons = self._frontier.count("skipped", "dead", "outside")
        report.traps = self._frontier.count("held")
        if too_deep := report.traps.pop("", 0):
            report.fall_short(f"Links beyond `max_depth`, which were not followed: {too_deep:,}.")
        if report.queued and report.state != "stopped":
            report.fall_short(f"`max_pages` is reached. Links that still wait: {report.queued:,}.")
        for trap in sorted(report.traps, key=lambda trap: -report.traps[trap])[:5]:
            report.fall_short(
                f"A trap at {trap} was cut off: its pages showed nothing new, and led to ever new "
                f"addresses. Links not followed: {report.traps[trap]:,}. Add it to `exclude` or, "
                "if its pages are real, set `stop_traps: false` in a job file."
            )

    async def _seed(self) -> None:
        """Queue the start pages and, once in each round, the pages of the sitemaps."""
        for found in self._starts:
            self._pages.keep(found, is_listing=True)
            self._frontier.add([Link(self._address_of(found))])
        job, index, due = self._job, self._store.index, self._store.state.listings_due
        if job.sitemaps and job.max_depth != 0 and index.recall("sitemaps") != due:
            missed = len(self._pages.missed)
            async for locations in read_sitemaps(self._pages, self._scope, self._starts):
                for at in range(0, len(locations), _LINKS_AT_ONCE):
                    keys = self._in_scope(locations[at : at + _LINKS_AT_ONCE])
                    self._frontier.add(Link(key, 1) for key in keys)
                    await asyncio.sleep(0)
            index.remember("sitemaps", due if len(self._pages.missed) == missed else None)

    async def _add_unlinked(self) -> None:
        # A listing's page is asked for out of its turn only if the listing is in good health.
        is_troubled = not self._job.crawl and bool(self._report.failures or self._report.notes)
        for entry in self._store.pages_before(self._store.state.details_due):
            url = self._access.private(entry.key)
            is_ours = self._access.allows(url) and not (self._scope.gate(url) or MASK.search(url))
            if is_ours and not (entry.is_listing and is_troubled):
                self._frontier.add([Link(entry.key, self._job.max_depth or 1)])

    def _room(self, host: str) -> int:
        """A crawl leaves a lost host's links queued. A listing's have to be listed as failed."""
        is_lost = self._job.crawl and self._pages.client.paces[host].given_up
        return 0 if is_lost else self._backlog

    async def _visit(self, link: Link) -> tuple[State, str, int]:
        """The link's new state, the reason for it, and its new `version`."""
        pages = self._pages
        if self._job.stop_traps and not link.version and (trap := self._traps.holds(link)):
            return "held", trap, 0
        found = await pages.find(self._access.private(link.key), gate=self._scope.gate)
        content = found.content
        if isinstance(content, LeftOut):
            if content.message != content.reason:
                self._report.note(f"Some links are {content.message}.")
            pages.keep_omission(found)
            return "skipped", content.reason, 0
        if isinstance(content, Failure):
            # Most sites have dead links. In a listing, one that never led to a page is a fault.
            if content.is_gone and (self._job.crawl or self._store.get(found.key)):
                return "dead", "not found", 0
            pages.fail(found, content)
            return "failed", "", link.version
        entry = pages.keep(found)
        if not self._job.crawl:
            return "done", "", 0
        if (address := self._address_of(found)) != link.key:
            # The page is read under its own address, so that it counts once.
            self._frontier.add([link._replace(key=address, version=0)])
            return "done", "", 0
        if link.version != entry.saved_in + 1:
            if isinstance(outline := await pages.outliner.outline(pages.read(found)), Failure):
                pages.fail(found, outline)
                return "failed", "", 0
            await self._follow(link, found, outline)
        return "done", "", entry.saved_in + 1

    def _address_of(self, found: Found) -> str:
        """Where redirects ended, unless that is of no use without a token that one of them gave."""
        is_usable = found.redirects and not MASK.search(self._access.private(found.key))
        return self._access.public(found.url if is_usable else found.asked)

    async def _follow(self, link: Link, found: Found, outline: Outline) -> None:
        keys = self._in_scope(outline.links)
        if not self._job.stop_traps:
            self._frontier.add(Link(key, link.depth + 1) for key in keys)
            return
        new, again = self._frontier.count_new(keys), partial(self._pages.outline_again, found)
        verdict = await self._traps.judge(link, outline, new, again)
        self._frontier.add(self._traps.links(link, outline, keys, verdict))

    def _in_scope(self, links: list[str]) -> list[str]:
        """The keys of the links that are worth adding. Those outside are counted."""
        keys = []
        for url in map(without_tracking, links):
            if (key := self._access.public(url)) in self._frontier.settled:
                continue
            if reason := self._scope.why_outside(url):
                self._frontier.add([Link(key)], outside=reason)
            else:
                keys.append(key)
        return keys
