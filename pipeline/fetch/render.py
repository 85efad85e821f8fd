"""`render`: a source's pages after their scripts have run, as another source."""

import asyncio
import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import aclosing, closing
from pathlib import Path

from pipeline.errors import SpecError, UsageError
from pipeline.fetch.browser.settings import BrowserSettings
from pipeline.fetch.dest import records
from pipeline.fetch.dest.records import Entry
from pipeline.fetch.dest.store import Store, folder_of, open_store
from pipeline.fetch.outcomes import Failure
from pipeline.fetch.report import FetchReport
from pipeline.fetch.selectors import as_selector
from pipeline.fetch.session import carry_out
from pipeline.page import Page
from pipeline.sources.base import Input, Item, Skipped, Source, Unreadable, digest
from pipeline.sources.globs import PathFilter
from pipeline.sources.opening import open_source


def render_pages(
    source: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    wait_for: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    overwrite: bool = False,
    tabs: int = 4,
    page_timeout: float = 30.0,
    browser: str | None = None,
    sandbox: bool = True,
    progress: bool = True,
) -> FetchReport:
    """Run each page's scripts in headless Chromium, and save its DOM in `dest`, a source for `run`.

    Pages can load the files saved with them, and nothing else. Those that `dest` holds and that
    have not changed are not rendered again, unless `overwrite` says so. With `wait_for`, a page
    fails unless that selector has content within `page_timeout` seconds.
    """
    settings = BrowserSettings(
        browser=browser, sandbox=sandbox, tabs=tabs, page_timeout=page_timeout
    ).located()
    try:
        wait_for = wait_for and as_selector(wait_for)
    except SpecError as error:
        raise SpecError(f"--wait-for {error}") from None
    folder = folder_of(dest).resolve()
    wanted = PathFilter(*([g] if isinstance(g, str) else g for g in (include, exclude)))
    opened = open_source(source, wanted, avoid=str(folder))
    if Path(opened.location).resolve().is_relative_to(folder):
        raise UsageError(f"{dest} is or holds the source. Give a new or empty folder as DEST.")
    inputs = [file for files in opened.list(Counter()) for file in files]
    if not inputs:
        raise UsageError(
            f"{opened.location} has no pages to render. Check the path, --include and --exclude."
        )
    report = FetchReport()
    with open_store(dest, "render") as store:
        if overwrite:
            store.begin_round(with_details=True)
        work = _Rendering(opened, inputs, wanted, store, report, wait_for)
        carry_out(lambda: work.run(settings), store, report, progress)
        store.end_round()
    return report


class _Rendering:
    def __init__(
        self,
        source: Source,
        inputs: list[Input],
        wanted: PathFilter,
        store: Store,
        report: FetchReport,
        wait_for: str | None,
    ) -> None:
        self._source = source
        self._inputs = inputs
        self._wanted = wanted
        self._store = store
        self._report = report
        self._wait_for = wait_for
        self._keys: set[str] = set()
        self._is_whole = True

    async def run(self, settings: BrowserSettings) -> None:
        from pipeline.fetch.browser.mirror import Mirror, address_of
        from pipeline.fetch.browser.pool import Browser
        from pipeline.fetch.browser.tab import Order

        items, reading = self._items(), asyncio.Lock()

        async def work() -> None:
            while True:
                async with reading:
                    due = await asyncio.to_thread(next, items, None)
                if not due:
                    return
                file, page, entry = due
                load = mirror.loader(file, page)
                result = await browser.render(Order(page, address_of(page), load, self._wait_for))
                if isinstance(result, Failure):
                    self._report.failures[page.path] = result.message
                else:
                    self._store.put(entry, records.encode_page(entry, result))
                    self._report.saved += 1

        browser = Browser(settings, self._report)
        with closing(Mirror(getattr(self._source, "place", None), self._inputs)) as mirror:
            async with aclosing(browser), asyncio.TaskGroup() as tabs:
                for _ in range(settings.tabs):
                    tabs.create_task(work())
        self._drop_vanished()

    def _items(self) -> Generator[tuple[Input, Page, Entry], None, None]:
        """The pages that are not rendered yet, or not as they are now."""
        with closing(self._source.read(self._inputs)) as contents:
            for file, content in zip(self._inputs, contents, strict=True):
                for item in content:
                    if isinstance(item, Page) and (entry := self._due(item)):
                        yield file, item, entry
                    self._account_for(item)

    def _due(self, page: Page) -> Entry | None:
        key = page.path
        while key in self._keys:  # A WARC may hold several captures of one URL.
            key += "\n"
        self._keys.add(key)
        stamp = f"{digest([page.body, page.url, page.charset, self._wait_for]):x}"
        entry = Entry(key, stamp=stamp, round=self._store.state.details_due)
        saved = self._store.get(key)
        return None if saved and saved.stamp == stamp and saved.round >= entry.round else entry

    def _account_for(self, item: Item) -> None:
        if isinstance(item, Skipped):
            self._report.count_skip(item.reason)
        elif isinstance(item, Unreadable):
            self._report.failures[item.path] = item.message
            self._is_whole = False

    def _drop_vanished(self) -> None:
        """DEST follows its source, unless that looks like an unmounted share or another site."""
        keys = [e.key for e in self._store.entries() if self._wanted.keeps(e.key.rstrip("\n"))]
        gone = set(keys) - self._keys
        if self._is_whole and 2 * len(gone) <= len(keys):
            self._store.merge(drop=gone)
        elif gone:
            self._report.notes.append(
                f"Pages that are kept although the source no longer shows them: {len(gone):,}. "
                "For only what it has now, render into a new folder."
            )
