"""A whole job: start URLs, listings and sitemaps feed the frontier, and so does each page."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, aclosing
from functools import partial

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.access import MASK, Access
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.frontier import Frontier, Link
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.links import Outline
from pipeline.crawl.fetch.listings import Paginator
from pipeline.crawl.fetch.pages import Found, PageFetcher
from pipeline.crawl.fetch.scope import Scope, without_tracking
from pipeline.crawl.fetch.sitemaps import read_sitemaps
from pipeline.crawl.fetch.traps import Traps, shape_of
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.errors import UsageError
from pipeline.sources.base import digest

# More links are under way than there are connections, since some are waiting to retry.
_BACKLOG_PER_CONNECTION = 4
_LINKS_AT_ONCE = 1000


async def crawl(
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
        await (_SiteCrawl if job.crawl else _Crawl)(job, client, pages, store, report).run()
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


class _Crawl:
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
        self._pages = pages
        self._store = store
        self._report = report
        self._backlog = _BACKLOG_PER_CONNECTION * job.concurrency

    async def run(self) -> None:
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
            url = self._client.access.private(entry.key)
            is_ours = (
                self._client.access.allows(url) and not self._gate(url) and not MASK.search(url)
            )
            if is_ours and not (entry.is_listing and is_troubled):
                self._frontier.add([Link(entry.key, self._job.max_depth or 1)])

    def _room(self, host: str) -> int:
        return self._backlog

    def _gate(self, url: str) -> LeftOut | None:
        return None

    async def _visit(self, link: Link) -> None:
        url = self._client.access.private(link.key)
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


class _SiteCrawl(_Crawl):
    """All that links and sitemaps lead to, within the scope."""

    async def run(self) -> None:
        job, report, index = self._job, self._report, self._store.index
        self._scope = Scope(job, self._client.access)
        self._starts = await asyncio.gather(*(self._find(job.page_url(u, 0)) for u in job.start))
        folders = sorted((host, sorted(paths)) for host, paths in self._scope.folders.items())
        rules = [job.include, job.exclude, job.allow_hosts, job.max_depth, job.stop_traps]
        stamp = f"{digest([folders, *rules, job.robots, job.render, job.sitemaps]):x}"
        self._frontier = Frontier(self._store, report, stamp, job.max_depth)
        self._traps = Traps(index)
        try:
            await self._drain(self._feed, job.max_pages)
        finally:
            self._traps.save()
        report.traps = self._frontier.count("held")
        if too_deep := report.traps.pop("", 0):
            report.fall_short(f"Links beyond `max_depth`, which were not followed: {too_deep:,}.")
        if job.max_pages and report.queued and report.state != "stopped":
            report.fall_short(f"`max_pages` is reached. Links that still wait: {report.queued:,}.")
        for trail in sorted(report.traps, key=lambda trail: -report.traps[trail])[:5]:
            report.fall_short(
                f"A trap at {trail} was cut off: its pages showed nothing new, and led to ever new "
                f"addresses. Links not followed: {report.traps[trail]:,}. Add it to `exclude` or, "
                "if its pages are real, set `stop_traps: false` in a job file."
            )

    async def _find(self, start: str) -> Found:
        """A start URL's redirects widen the scope. The new host gets none of the credentials."""
        access = self._client.access

        def admit(url: str) -> None:
            if not access.allows(url) and not urls.leads_inside(start, url):
                access.allowed.append(urls.host_of(url))

        found = await self._pages.find(start, "start", admit)
        target = found.url
        if isinstance(found.content, Failure):
            self._pages.fail(start, found)
            moved = self._store.get(self._pages.key_of(start))
            admit(target := moved.detail if moved and moved.kind == "redirect" else start)
        self._scope.widen(start, access.private(target))
        return found

    async def _feed(self) -> None:
        job, index = self._job, self._store.index
        for found in self._starts:
            if not isinstance(found.content, Failure):
                await self._pages.keep(found, is_listing=True)
                self._frontier.add([found.key])
        state = f"{self._store.state.listings_due}"
        if job.sitemaps and job.max_depth != 0 and index.recall("sitemaps") != state:
            failures = self._report.failed
            async for locations in read_sitemaps(
                self._client, self._report, *await self._sitemaps()
            ):
                for at in range(0, len(locations), _LINKS_AT_ONCE):
                    keys = self._in_scope(locations[at : at + _LINKS_AT_ONCE])
                    self._frontier.add(Link(key, 1) for key in keys)
                    await asyncio.sleep(0)
            index.remember("sitemaps", state if self._report.failed == failures else None)

    async def _sitemaps(self) -> tuple[list[str], list[str]]:
        """Those that the job or robots.txt names, and the usual places."""
        named, guessed, given = [], [], self._job.sitemaps
        for start in (
            found.url for found in self._starts if not isinstance(found.content, Failure)
        ):
            origin = urls.origin_of(start)
            if isinstance(given, tuple):
                named += [urls.resolve(each, start) for each in given]
                continue
            rules = await self._client.robots.rules_for(origin)
            if not isinstance(rules, Failure):
                named += [urls.resolve(each, start) for each in rules.sitemaps]
            folders = sorted({"/", *self._scope.folders[urls.host_of(start)]})
            guessed += [f"{origin}{folder}sitemap.xml" for folder in folders]
        return list(filter(None, named)), guessed

    def _room(self, host: str) -> int:
        return 0 if self._client.has_given_up(host) else self._backlog

    def _gate(self, url: str) -> LeftOut | None:
        reason = self._scope.why_outside(url)
        return LeftOut(reason) if reason and all(url != s.url for s in self._starts) else None

    async def _visit(self, link: Link) -> None:
        if self._job.stop_traps and self._traps.holds(link):
            self._frontier.settle(link, "held", link.trail)
        else:
            await super()._visit(link)

    async def _take(self, link: Link, found: Found) -> None:
        await self._pages.keep(found)
        if found.key != link.key and not MASK.search(self._client.access.private(found.key)):
            # The page is read under its own address, so that it counts once.
            self._frontier.add([link._replace(key=found.key, version=0)])
            self._frontier.settle(link, "done")
            return
        entry = found.content if isinstance(found.content, Capture) else self._store.get(found.key)
        assert entry
        if link.version != entry.saved_in + 1:
            outline = await self._pages.offloader.outline(self._pages.read(found))
            if isinstance(outline, Failure):
                self._pages.fail(found.url, found._replace(content=outline))
                self._frontier.settle(link, "failed")
                return
            self._follow(link, outline)
        self._frontier.settle(link, "done", version=entry.saved_in + 1)

    def _follow(self, link: Link, outline: Outline) -> None:
        shape, keys = shape_of(link.key), self._in_scope(outline.links)
        idle, trail = self._traps.judge(link, outline, is_leaf=all(map(self._frontier.has, keys)))
        self._frontier.add(
            Link(key, link.depth + 1, idle, trail, shape_of(key) == shape) for key in keys
        )

    def _in_scope(self, links: list[str]) -> list[str]:
        """The keys of the links that are worth adding. Those outside are counted."""
        keys = []
        for url in map(without_tracking, links):
            if self._frontier.is_settled(key := self._pages.key_of(url)):
                continue
            if reason := self._scope.why_outside(url):
                self._frontier.add([key], outside=reason)
            else:
                keys.append(key)
        return keys
