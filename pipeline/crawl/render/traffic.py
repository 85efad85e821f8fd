"""What one page asks for while it renders, and the answers that it gets."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from playwright import async_api as playwright
from w3lib.encoding import html_encoding

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.page import Page

# Requests of these types cannot change the DOM.
_UNNEEDED = frozenset({"image", "media", "font", "ping", "manifest", "texttrack", "eventsource"})
_NEEDED = frozenset({"script", "xhr", "fetch"})


class Resource(NamedTuple):
    """The answer to a page's request."""

    body: bytes
    headers: Mapping[str, str]
    status: int = 200


Loader = Callable[[str, playwright.Request], Awaitable[Resource | Failure]]
"""Given the resolved URL too. LeftOut lets the page go on, and any other Failure fails it."""


class Traffic:
    """The requests of one attempt at one page."""

    def __init__(self, page: Page, load: Loader) -> None:
        self.refused: dict[str, str] = {}
        """For each reason why a script or data was not loaded, one URL without its query."""
        self.requests = 0
        self._failure: Failure | None = None
        self._error: BaseException | None = None
        self._page = page
        self._load = load
        self._is_served = False
        self._loads: set[asyncio.Future[Resource | Failure]] = set()

    @property
    def is_waiting(self) -> bool:
        """Whether the page is waiting for a file that is still being loaded."""
        return bool(self._loads) or not self._is_served

    def failure(self) -> Failure | None:
        """Why the page cannot be whole. What the loader raised is raised here."""
        if self._error:
            raise self._error
        return self._failure

    def cancel(self) -> None:
        """Stop loading."""
        for load in self._loads:
            load.cancel()

    async def answer(self, request: playwright.Request) -> Resource | None:
        """None if the request is to be refused."""
        if request.is_navigation_request():
            is_first, self._is_served = not self._is_served, True
            return self._document() if is_first else None
        url = urls.resolve(request.url)
        if not url or request.resource_type in _UNNEEDED:
            return None
        self.requests += 1
        self._loads.add(load := asyncio.ensure_future(self._load(url, request)))
        await asyncio.wait([load])
        self._loads.discard(load)
        if load.cancelled():
            return None
        if error := load.exception():
            self._error = error  # Playwright would swallow it.
            return None
        if not isinstance(result := load.result(), Failure):
            return result
        if request.resource_type in _NEEDED:
            shown = url.partition("?")[0]
            if isinstance(result, LeftOut):
                self.refused.setdefault(result.message, shown)
            else:
                self._failure = Failure(f"it needs {shown}: {result.message}")
        return None

    def _document(self) -> Resource:
        """The page's own bytes, since its scripts are decoded as it is."""
        page = self._page
        is_utf8 = html_encoding(page.content_type, page.body) == "utf-8"
        label = "text/html; charset=utf-8" if is_utf8 else page.content_type or "text/html"
        return Resource(page.body, {"Content-Type": label})
