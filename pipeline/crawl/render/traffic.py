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


class RenderTask(NamedTuple):
    """A page to render."""

    page: Page
    url: str
    """The address that its scripts see."""
    load: Callable[[str, playwright.Request], Awaitable[Resource | Failure]]
    """Answers a request for a URL. LeftOut lets the page go on, and any other Failure fails it."""
    wait_for: str | None


class Traffic:
    """The requests of one attempt at one page."""

    def __init__(self, task: RenderTask) -> None:
        self.task = task
        self.refused: dict[str, str] = {}
        """For each reason why a script or data was not loaded, one URL without its query."""
        self.requests = 0
        self.failure: Failure | BaseException | None = None
        """Why the page cannot be whole, or what the loader raised. Playwright would swallow it."""
        self._is_served = False
        self._loads: set[asyncio.Future[Resource | Failure]] = set()

    @property
    def is_waiting(self) -> bool:
        """Whether the page is waiting for a file that is still being loaded."""
        return bool(self._loads) or not self._is_served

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
        self._loads.add(load := asyncio.ensure_future(self.task.load(url, request)))
        await asyncio.wait([load])
        self._loads.discard(load)
        result = None if load.cancelled() else load.exception() or load.result()
        shown, is_needed = url.partition("?")[0], request.resource_type in _NEEDED
        if isinstance(result, BaseException):
            self.failure = result
        elif is_needed and isinstance(result, LeftOut):
            self.refused.setdefault(result.message, shown)
        elif is_needed and isinstance(result, Failure):
            self.failure = self.failure or Failure(f"it needs {shown}: {result.message}")
        return result if isinstance(result, Resource) else None

    def _document(self) -> Resource:
        """The page's own bytes, since its scripts are decoded as it is."""
        page = self.task.page
        is_utf8 = html_encoding(page.content_type, page.body) == "utf-8"
        label = "text/html; charset=utf-8" if is_utf8 else page.content_type or "text/html"
        return Resource(page.body, {"Content-Type": label})
