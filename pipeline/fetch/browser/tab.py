"""One page in one tab: serve it, let its scripts finish, and take the DOM."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from importlib.resources import files
from typing import NamedTuple

from playwright import async_api as playwright
from w3lib.encoding import html_encoding

from pipeline.fetch.outcomes import Failure, LeftOut
from pipeline.fetch.selectors import has_content
from pipeline.page import MAX_PAGE_BYTES, Page

# These change no DOM.
_UNNEEDED = frozenset({"image", "media", "font", "ping", "manifest", "texttrack", "eventsource"})
_NEEDED = frozenset({"script", "xhr", "fetch"})
# The page's clock runs this far ahead, skipping the waits between timers but not those for data.
_TIME_POLICY = {
    "policy": "pauseIfNetworkFetchesPending",
    "budget": 5000,
    "maxVirtualTimeTaskStarvationCount": 1000,
}
# A page that leaves for another would be saved half parsed, or not at all.
_STAY = """
if (window === top) window.navigation?.addEventListener("navigate", event => {
    if (!event.destination.sameDocument) event.preventDefault();
});
"""
_SNAPSHOT = files(__package__).joinpath("snapshot.js").read_text("utf-8")
_TICK_SECONDS = 0.05
_LOADING_ALLOWANCE = 10


class Resource(NamedTuple):
    """The answer to a page's request."""

    body: bytes
    headers: Mapping[str, str]
    status: int = 200


Loader = Callable[[playwright.Request], Awaitable[Resource | Failure]]
"""LeftOut lets the page go on without the file. Any other Failure fails the page."""


class Tab:
    """One attempt at one page. It raises Playwright's Error if the tab or the browser dies."""

    def __init__(self, page: Page, url: str, load: Loader, wait_for: str | None) -> None:
        self.refused: dict[str, str] = {}
        """For each reason why a script or data was not loaded, one URL without its query."""
        self._page = page
        self._url = url
        self._load = load
        self._wait_for = wait_for
        self._context: playwright.BrowserContext | None = None
        self._is_served = self._has_settled = False
        self._loads: set[asyncio.Future[Resource | Failure]] = set()
        self._crash: playwright.Error | None = None
        self._failure: Failure | None = None

    async def render(
        self, browser: playwright.Browser, seconds: float, user_agent: str | None
    ) -> Page | Failure:
        """The rendered page. Time spent waiting for the loader counts a tenth against `seconds`."""
        work = asyncio.create_task(self._run(browser, user_agent))
        spent = 0.0
        try:
            while not self._failure and spent < seconds:
                if (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                    return self._failure or work.result()
                if self._crash or not browser.is_connected():
                    raise self._crash or playwright.Error("the browser died")
                is_waiting = self._loads or not self._is_served
                spent += _TICK_SECONDS / (_LOADING_ALLOWANCE if is_waiting else 1)
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        if self._has_settled and self._wait_for:
            late = Failure(f"`{self._wait_for}` has no content after {seconds:g} s")
        else:
            late = Failure(f"its scripts did not finish within {seconds:g} s")
        return self._failure or late

    async def close(self) -> None:
        """End the tab, even in an endless script."""
        for load in self._loads:
            load.cancel()
        if self._context:
            await self._context.close()

    async def _run(self, browser: playwright.Browser, user_agent: str | None) -> Page | Failure:
        self._context = await browser.new_context(
            service_workers="block", accept_downloads=False, user_agent=user_agent
        )
        await self._context.add_init_script(_STAY)
        await self._context.route("**/*", self._answer)
        self._tab = await self._context.new_page()
        self._tab.on("crash", self._note_crash)
        devtools = await self._context.new_cdp_session(self._tab)
        time_is_up = asyncio.Event()
        devtools.on("Emulation.virtualTimeBudgetExpired", lambda _: time_is_up.set())
        await self._tab.goto(self._url, timeout=0)
        # In a world of its own, the snapshot is safe from what pages do to built-in objects.
        frame = (await devtools.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        world = await devtools.send("Page.createIsolatedWorld", {"frameId": frame})
        call = {"expression": _SNAPSHOT, "contextId": world["executionContextId"]}
        while True:
            time_is_up.clear()
            await devtools.send("Emulation.setVirtualTimePolicy", _TIME_POLICY)
            await time_is_up.wait()
            self._has_settled = True
            markup = (await devtools.send("Runtime.evaluate", call))["result"].get("value")
            if not isinstance(markup, str):
                return Failure("its DOM cannot be read")
            if len(body := markup.encode(errors="replace")) > MAX_PAGE_BYTES:
                return Failure(f"its DOM is over the page size limit of {MAX_PAGE_BYTES >> 20} MB")
            rendered = Page(body, self._page.path, self._page.url, "utf-8")
            if not self._wait_for or has_content(rendered, self._wait_for):
                return rendered
            await asyncio.sleep(5 * _TICK_SECONDS)

    def _note_crash(self, _: object) -> None:
        self._crash = playwright.Error("the tab crashed")

    async def _answer(self, route: playwright.Route) -> None:
        with suppress(playwright.Error):  # The tab has closed meanwhile.
            if resource := await self._resource_for(route.request):
                await route.fulfill(
                    status=resource.status, headers=dict(resource.headers), body=resource.body
                )
            else:
                await route.abort("aborted" if route.request.is_navigation_request() else "failed")

    async def _resource_for(self, request: playwright.Request) -> Resource | None:
        if request.is_navigation_request():
            is_first, self._is_served = not self._is_served, True
            return self._document() if is_first else None
        if request.resource_type in _UNNEEDED:
            return None
        self._loads.add(load := asyncio.ensure_future(self._load(request)))
        await asyncio.wait([load])
        self._loads.discard(load)
        result = None if load.cancelled() else load.result()
        if not isinstance(result, Failure):
            return result
        if request.resource_type in _NEEDED:
            url = request.url.partition("?")[0]
            name = url.partition("//")[2].rpartition("@")[2] if "@" in url.split("/")[2] else url
            if isinstance(result, LeftOut):
                self.refused.setdefault(result.message, name)
            else:
                self._failure = Failure(f"it needs {name}: {result.message}")
        return None

    def _document(self) -> Resource:
        """The page's own bytes, since its scripts are decoded as it is."""
        page = self._page
        is_utf8 = html_encoding(page.content_type, page.body) == "utf-8"
        label = "text/html; charset=utf-8" if is_utf8 else page.content_type or "text/html"
        return Resource(page.body, {"Content-Type": label})
