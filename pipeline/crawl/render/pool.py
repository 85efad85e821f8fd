"""A pool of tabs in a Chromium that has no network. Whatever a page loads, our code hands it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable

from playwright import async_api as playwright

from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.crawl.render.tab import Tab
from pipeline.crawl.render.traffic import RenderTask, Traffic
from pipeline.errors import RunError, UsageError
from pipeline.page import Page

# This replaces Playwright's own list, so it repeats those that bear on loading or on the network.
_UNWANTED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,OptimizationHints,"
    "AvoidCorsURLLoaderRestartOnRedirect,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch,"
    "msForceBrowserSignIn,"
    # Each window would render two pages for its address bar, and each page get a new frame.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,RenderDocument"
)
_FLAGS = (
    f"--disable-features={_UNWANTED_FEATURES}",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Routing misses WebSockets, preconnects and WebRTC. These leave them no address to use.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # A mirror does not record whether its site used https.
    "--allow-running-insecure-content",
    "--js-flags=--max-old-space-size=1024",
)
_ATTEMPTS = 3
_CLOSING_SECONDS = 10
# Tabs are reused, as opening one costs more than rendering a page. But each page moves the tab's
# clock ahead of real time, so reuse is limited.
_PAGES_PER_TAB = 25


class Browser:
    """Starts when the first page needs it. No page sees what those before it have stored."""

    def __init__(
        self, settings: BrowserSettings, report: FetchReport, user_agent: str | None = None
    ) -> None:
        self._user_agent = user_agent
        self._idle: list[Tab] = []
        self._settings = settings
        self._report = report
        self._tabs = asyncio.Semaphore(settings.tabs)
        self._starting = asyncio.Lock()
        self._driver: playwright.Playwright | None = None
        self._process: playwright.Browser | None = None
        self._refused: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    async def render(self, task: RenderTask) -> Page | Failure:
        """The page after its scripts have run."""
        async with self._tabs:
            for _ in range(_ATTEMPTS):
                tab, traffic = await self._free_tab(), Traffic(task)
                try:
                    result = await tab.render(traffic)
                except playwright.Error:
                    # The tab or browser died, perhaps over another page.
                    await self._check_driver()
                    await _discard(tab)
                    continue
                self._refused.update(traffic.refused.keys())
                self._examples = traffic.refused | self._examples
                is_reusable = isinstance(result, Page) and tab.uses < _PAGES_PER_TAB
                if is_reusable and await _succeeds_in_time(tab.forget(task.url)):
                    self._idle.append(tab)
                else:
                    await _discard(tab)
                return result
        return Failure(f"the tab or the browser crashed {_ATTEMPTS} times on this page")

    async def aclose(self) -> None:
        """End the browser, and report what pages asked for in vain."""
        if self._process:
            await _succeeds_in_time(self._process.close())
        if self._driver:
            await _succeeds_in_time(self._driver.stop())
        self._report.notes += [
            f"Pages that asked for a script or data in vain: {count:,}. For example "
            f"{self._examples[reason]}: {reason}."
            for reason, count in self._refused.most_common(3)
        ]

    async def _free_tab(self) -> Tab:
        process, seconds = await self._running(), self._settings.page_timeout
        self._idle = [tab for tab in self._idle if tab.browser is process]
        return self._idle.pop() if self._idle else Tab(process, self._user_agent, seconds)

    async def _check_driver(self) -> None:
        """Fail if Playwright's driver process has died, which nothing else would report."""
        assert self._driver
        try:
            async with asyncio.timeout(self._settings.page_timeout + _CLOSING_SECONDS):
                await (await self._driver.request.new_context()).dispose()
        except (playwright.Error, TimeoutError):
            raise RunError(
                "Playwright's process has died. Run the same command again to resume."
            ) from None

    async def _running(self) -> playwright.Browser:
        async with self._starting:
            if self._process and self._process.is_connected():
                return self._process
            self._driver = self._driver or await playwright.async_playwright().start()
            try:
                self._process = await self._driver.chromium.launch(
                    executable_path=self._settings.browser,
                    args=_FLAGS,
                    chromium_sandbox=self._settings.sandbox,
                    handle_sigint=False,
                )
            except playwright.Error:
                if self._process:
                    raise RunError(
                        "The browser died and does not start again. Run the same command again "
                        "to resume."
                    ) from None
                raise UsageError(
                    f"{self._settings.browser} does not start as a headless Chromium. Check that "
                    "it runs, or give another with --browser. If it cannot set up its sandbox, "
                    "allow it user namespaces or, for pages that you trust, give --no-sandbox."
                ) from None
            return self._process


async def _discard(tab: Tab) -> None:
    if not await _succeeds_in_time(tab.close()):
        await _succeeds_in_time(tab.browser.close())


async def _succeeds_in_time(step: Awaitable[None]) -> bool:
    try:
        await asyncio.wait_for(step, _CLOSING_SECONDS)
    except (playwright.Error, TimeoutError):
        return False
    return True
