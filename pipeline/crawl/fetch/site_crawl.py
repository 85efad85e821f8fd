"""A crawl of a whole site: start URLs and sitemaps feed the frontier, and so does each page."""

import asyncio
from functools import partial

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.fetch.access import MASK
from pipeline.crawl.fetch.crawl import Crawl
from pipeline.crawl.fetch.frontier import Frontier, Link
from pipeline.crawl.fetch.links import Outline
from pipeline.crawl.fetch.novelty import shape_of
from pipeline.crawl.fetch.pages import Found
from pipeline.crawl.fetch.scope import Scope, without_tracking
from pipeline.crawl.fetch.sitemaps import read_sitemaps
from pipeline.crawl.fetch.traps import Traps
from pipeline.sources.base import digest

_LINKS_AT_ONCE = 1000


class SiteCrawl(Crawl):
    """All that links and sitemaps lead to, within the scope."""

    async def run(self) -> None:
        job, report, index = self._job, self._report, self._store.index
        self._scope = Scope(job, self._access)
        self._start_urls = [job.page_url(start, 0) for start in job.start]
        self._starts = await asyncio.gather(*map(self._find, self._start_urls))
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
        admitted, on_the_way = self._access.admitted, []

        def admit(url: str) -> None:
            if not urls.leads_inside(start, url):
                on_the_way.append(urls.host_of(url))
                admitted.append(on_the_way[-1])

        found = await self._pages.find(start, "start", admit)
        target = found.url
        if isinstance(found.content, Failure):
            self._pages.fail(start, found)
            self._report.fall_short("A start URL failed, so the pages behind it may be missing.")
            moved = self._store.get(self._pages.key_of(start))
            target = moved.detail if moved and moved.kind == "redirect" else start
        for host in on_the_way:
            admitted.remove(host)
        admitted.append(host := urls.host_of(target))
        if host.removeprefix("www.") != urls.host_of(start).removeprefix("www."):
            self._report.note(f"The start URL redirects to {host}, which was crawled.")
        self._scope.widen(start, self._access.private(target))
        return found

    async def _feed(self) -> None:
        job, index = self._job, self._store.index
        for start, found in zip(self._start_urls, self._starts, strict=True):
            if not isinstance(found.content, Failure):
                await self._pages.keep(found, is_listing=True)
                self._frontier.add([self._address_of(found) or self._access.public(start)])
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
        if self._job.stop_traps and (trap := self._traps.holds(link)):
            self._frontier.settle(link, "held", trap)
        else:
            await super()._visit(link)

    async def _take(self, link: Link, found: Found) -> None:
        await self._pages.keep(found)
        if (address := self._address_of(found)) not in ("", link.key):
            # The page is read under its own address, so that it counts once.
            self._frontier.add([link._replace(key=address, version=0)])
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
            await self._follow(link, found, outline)
        self._frontier.settle(link, "done", version=entry.saved_in + 1)

    def _address_of(self, found: Found) -> str:
        """Where redirects ended, unless that is of no use without a token that one of them gave."""
        is_usable = found.redirects and not MASK.search(self._access.private(found.key))
        return self._access.public(found.url) if is_usable else ""

    async def _follow(self, link: Link, found: Found, outline: Outline) -> None:
        shape, keys = shape_of(link.key), self._in_scope(outline.links)
        if not self._job.stop_traps:
            self._frontier.add(Link(key, link.depth + 1) for key in keys)
            return
        new, again = self._frontier.count_new(keys), partial(self._pages.outline_again, found)
        idle, trail = await self._traps.judge(link, outline, new, again)
        trails = {key: trail or self._traps.combination(link.key, key) for key in keys}
        self._frontier.add(
            Link(key, link.depth + 1, idle, trails[key], shape_of(key) == shape) for key in keys
        )

    def _in_scope(self, links: list[str]) -> list[str]:
        """The keys of the links that are worth adding. Those outside are counted."""
        keys = []
        for url in map(without_tracking, links):
            if self._frontier.is_settled(key := self._access.public(url)):
                continue
            if reason := self._scope.why_outside(url):
                self._frontier.add([key], outside=reason)
            else:
                keys.append(key)
        return keys
