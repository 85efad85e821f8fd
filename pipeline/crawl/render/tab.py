"""A tab with a profile of its own: it shows a page, lets its scripts finish, and takes the DOM."""

import asyncio
from contextlib import suppress
from importlib.resources import files
from typing import Any

from msgspec.structs import replace
from playwright import async_api as playwright

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.capture.selectors import has_content
from pipeline.crawl.render.traffic import RenderTask, Traffic
from pipeline.page import MAX_PAGE_BYTES, Page

_PREPARE = files(__package__).joinpath("prepare.js").read_text("utf-8")
_SNAPSHOT = files(__package__).joinpath("snapshot.js").read_text("utf-8")
# IntersectionObserver and ResizeObserver fire only after the browser has drawn a frame.
_NEXT_FRAME = "new Promise(drawn => requestAnimationFrame(drawn))"
_TICK_SECONDS = 0.05
_LOADING_ALLOWANCE = 10
_ROUND_MILLISECONDS = 5000
_AFTER_FRAME_MILLISECONDS = 500
_PAUSE_SECONDS = 0.25
_LEAST_PATIENCE_SECONDS = 1


class Tab:
    """It raises Playwright's Error if the tab or the browser dies."""

    def __init__(self, browser: playwright.Browser, user_agent: str | None, seconds: float) -> None:
        self.browser = browser
        self.uses = 0
        self._user_agent = user_agent
        self._seconds = seconds
        self._context: playwright.BrowserContext | None = None
        self._traffic: Traffic | None = None
        self._has_crashed = self._has_settled = False

    async def render(self, traffic: Traffic) -> Page | Failure:
        """The rendered page. Time spent waiting for its files counts a tenth of its length."""
        self.uses += 1
        self._traffic, self._has_settled = traffic, False
        work = asyncio.create_task(self._run(task := traffic.task, traffic))
        spent = 0.0
        try:
            while spent < self._seconds:
                await asyncio.wait([work], timeout=_TICK_SECONDS)
                if isinstance(traffic.failure, BaseException):
                    raise traffic.failure
                if traffic.failure or work.done():
                    return traffic.failure or work.result()
                if self._has_crashed or not self.browser.is_connected():
                    raise playwright.Error("the tab or the browser died")
                spent += _TICK_SECONDS / (_LOADING_ALLOWANCE if traffic.is_waiting else 1)
        finally:
            self._traffic = None
            traffic.cancel()
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        if self._has_settled and task.wait_for:
            return _without_content(task)
        return Failure(f"its scripts did not finish within {self._seconds:g} s")

    async def forget(self, url: str) -> None:
        """Leave the page at `url`, and erase what it stored. No other origin's frame has run."""
        assert self._context
        for popup in self._context.pages[1:]:
            await popup.close()
        await self._window.goto("about:blank")
        origin = {"origin": urls.origin_of(url), "storageTypes": "all"}
        await self._devtools.send("Storage.clearDataForOrigin", origin)
        await self._devtools.send("Page.resetNavigationHistory")
        await self._devtools.detach()
        await self._context.clear_cookies()

    async def close(self) -> None:
        """End the tab, even in an endless script."""
        if self._context:
            await self._context.close()

    async def _open(self) -> playwright.BrowserContext:
        self._context = context = await self.browser.new_context(
            service_workers="block", accept_downloads=False, user_agent=self._user_agent
        )
        await context.add_init_script(_PREPARE)
        await context.route("**/*", self._route)
        self._window = await context.new_page()
        self._window.on("crash", self._note_crash)
        return context

    async def _run(self, task: RenderTask, traffic: Traffic) -> Page | Failure:
        await self._load(task.url)
        # The page's clock skips the waits, so a tenth of the timeout covers a minute of timers.
        patience = max(self._seconds / 10, _LEAST_PATIENCE_SECONDS)
        while True:
            requests_before = traffic.requests
            await self._evaluate(_NEXT_FRAME)
            await self._run_clock(_AFTER_FRAME_MILLISECONDS)
            self._has_settled = True
            result = _page_from(await self._evaluate(_SNAPSHOT), task.page)
            wanted = task.wait_for
            if isinstance(result, Failure) or not wanted or has_content(result, wanted):
                return result
            if patience <= 0:
                return _without_content(task)
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._run_clock(_ROUND_MILLISECONDS)
            # Web workers and requests run in real time, so only an idle page uses up its wait.
            if not self._window.workers and traffic.requests == requests_before:
                patience -= _PAUSE_SECONDS

    async def _load(self, url: str) -> None:
        context = self._context or await self._open()
        has_loaded = asyncio.Event()
        self._window.once("load", lambda _: has_loaded.set())
        # The page before has left the clock stopped, so this one may not load until it runs.
        await self._window.goto(url, timeout=0, wait_until="commit")
        self._devtools = await context.new_cdp_session(self._window)
        await self._run_clock(_ROUND_MILLISECONDS)
        # After `window.stop()` there is no load event.
        while not has_loaded.is_set() and await self._evaluate("document.readyState") != "complete":
            await self._run_clock(_ROUND_MILLISECONDS)

    async def _run_clock(self, milliseconds: int) -> None:
        """Run the page's clock ahead, skipping the waits between timers but not those for data."""
        is_over = asyncio.Event()
        self._devtools.once("Emulation.virtualTimeBudgetExpired", lambda _: is_over.set())
        policy = {
            "policy": "pauseIfNetworkFetchesPending",
            "budget": milliseconds,
            "maxVirtualTimeTaskStarvationCount": 1000,
        }
        await self._devtools.send("Emulation.setVirtualTimePolicy", policy)
        await is_over.wait()

    async def _evaluate(self, script: str) -> Any:
        """Run `script` in an isolated world, where pages cannot have changed built-in objects."""
        send = self._devtools.send
        frame = (await send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        world = await send("Page.createIsolatedWorld", {"frameId": frame, "worldName": "pipeline"})
        call = {"expression": script, "contextId": world["executionContextId"]}
        answer = await send("Runtime.evaluate", call | {"awaitPromise": True})
        return answer["result"].get("value")

    def _note_crash(self, _: object) -> None:
        self._has_crashed = True

    async def _route(self, route: playwright.Route) -> None:
        with suppress(playwright.Error):  # The tab has closed meanwhile.
            if resource := self._traffic and await self._traffic.answer(route.request):
                await route.fulfill(
                    status=resource.status, headers=dict(resource.headers), body=resource.body
                )
            else:
                await route.abort("aborted" if route.request.is_navigation_request() else "failed")


def _page_from(markup: object, original: Page) -> Page | Failure:
    if not isinstance(markup, str):
        return Failure("its DOM cannot be read")
    if len(body := markup.encode(errors="replace")) > MAX_PAGE_BYTES:
        return Failure(f"its DOM is over the page size limit of {MAX_PAGE_BYTES >> 20} MB")
    return replace(original, body=body, charset="utf-8", is_xhtml=False)


def _without_content(task: RenderTask) -> Failure:
    return Failure(f"`{task.wait_for}` has no content; a longer --page-timeout waits longer")
