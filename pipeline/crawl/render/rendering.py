"""Bringing DEST up to date with a source: new and changed pages go through the browser."""

import asyncio
import mimetypes
from collections.abc import Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from itertools import chain, count

from msgspec.structs import replace
from playwright import async_api as playwright

from pipeline.crawl.capture import records
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.render.mirror import Mirror, address_of
from pipeline.crawl.render.pool import Browser
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.crawl.render.traffic import RenderTask, Resource
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.sources.archives.copies import unnumbered
from pipeline.sources.base import Input, Skipped, Source, Unreadable, digest

_MISSING = LeftOut("not in the mirror", "save it too, or fetch with `render: true`")
_TYPES = {"script": "text/javascript", "stylesheet": "text/css"}
# They are kept in a record's header, of which WARC readers take 32 kB.
_MAX_LOADS_CHARACTERS = 16_000


@dataclass
class Rendering:
    """One run of `render`."""

    source: Source
    inputs: list[Input]
    wanted: PathFilter
    store: CaptureStore
    report: FetchReport
    wait_for: str | None
    _keys: set[str] = field(default_factory=set)
    _not_served: list[str] = field(default_factory=list)
    _is_whole: bool = True

    async def run(self, settings: BrowserSettings) -> None:
        """Render the pages that are due, and drop those that have left the source."""
        mirror = Mirror(getattr(self.source, "place", None), self.inputs)
        items, reading = self._items(mirror), asyncio.Lock()

        async def work() -> None:
            while True:
                async with reading:
                    due = await asyncio.to_thread(next, items, None)
                if not due:
                    return
                await self._render(browser, mirror, *due)

        browser = Browser(settings, self.report)
        with closing(mirror):
            async with aclosing(browser), asyncio.TaskGroup() as tabs:
                for _ in range(settings.tabs):
                    tabs.create_task(work())
        self._drop_vanished()
        self.store.note_missed([*self.report.failures, *self._not_served])

    async def _render(
        self, browser: Browser, mirror: Mirror, file: Input, page: Page, entry: Capture
    ) -> None:
        if entry.answers:  # Only the page's time is new, which takes no browser.
            result = replace(page, body=self.store.read(entry.key).body, charset="utf-8")
            self.store.put(entry, records.encode_page(entry, result))
            return
        asked: dict[str, int] = {}

        async def load(url: str, request: playwright.Request) -> Resource | Failure:
            if request.method != "GET":
                return _MISSING
            found = await asyncio.to_thread(mirror.find, file, page, url)
            asked[url] = digest(found)
            if not found:
                return _MISSING
            guess = _TYPES.get(request.resource_type) or mimetypes.guess_type(url.split("?")[0])[0]
            return Resource(found[0], {"Content-Type": found[1] or guess or "text/plain"})

        outcome = await browser.render(RenderTask(page, address_of(page), load, self.wait_for))
        if isinstance(outcome, Failure):
            self.report.failures[page.path] = outcome.message
            return
        # Without its URLs the digest is never met, so such a page is rendered on every run.
        loads = tuple(asked) if sum(map(len, asked)) < _MAX_LOADS_CHARACTERS else ()
        entry = replace(entry, loads=loads, answers=digest([*asked.values()]))
        self.store.put(entry, records.encode_page(entry, outcome))
        self.report.saved += 1

    def _items(self, mirror: Mirror) -> Generator[tuple[Input, Page, Capture], None, None]:
        """The pages that are not rendered yet, or not as they are now."""
        skips = self.report.skip_reasons
        with closing(self.source.read(self.inputs)) as contents:
            for done, (file, content) in enumerate(zip(self.inputs, contents, strict=True), 1):
                for item in content:
                    if isinstance(item, Skipped):
                        skips[item.message] = skips.get(item.message, 0) + 1
                        if item.reason in ("not_served", "empty"):
                            self._not_served.append(item.path)
                    elif isinstance(item, Unreadable):
                        self.report.failures[item.path] = item.message
                        self._is_whole = False
                    elif entry := self._due(mirror, file, page := self._numbered(item)):
                        yield file, page, entry
                self.report.share = done / len(self.inputs)

    def _numbered(self, page: Page) -> Page:
        """The page under a path of its own. A source numbers copies only within each piece."""
        paths = chain([page.path], (f"{unnumbered(page.path)}#{n}" for n in count(2)))
        self._keys.add(path := next(path for path in paths if path not in self._keys))
        return replace(page, path=path)

    def _due(self, mirror: Mirror, file: Input, page: Page) -> Capture | None:
        stamp = f"{digest([page.body, page.url, page.charset, self.wait_for]):x}"
        saved, due = f"{page.time} {page.url_origin}", self.store.state.details_due
        old = self.store.get(page.path)
        if old and old.stamp == stamp and old.round >= due:
            answers = digest([mirror.digest_of(file, page, url) for url in old.loads])
            if old.answers in (answers, 0):  # Release 0.1.0 kept no digest of the answers.
                return None if old.saved == saved else replace(old, saved=saved, answers=answers)
        return Capture(page.path, stamp=stamp, round=due, saved=saved)

    def _drop_vanished(self) -> None:
        """DEST follows its source, unless that looks like an unmounted share or another site."""
        keys = [e.key for e in self.store.entries() if self.wanted.keeps(e.key.rstrip("\n"))]
        gone = set(keys) - self._keys
        # Earlier releases told the copies of a path apart by line breaks. Those now have numbers.
        if self._is_whole and 2 * sum(not key.endswith("\n") for key in gone) <= len(keys):
            self.store.merge(drop=gone)
            if gone:
                self.report.note(f"Pages deleted because they have left the source: {len(gone):,}.")
        elif gone:
            self.report.note(
                f"Pages that are kept although the source no longer shows them: {len(gone):,}. "
                "For only what it has now, render into a new folder."
            )
