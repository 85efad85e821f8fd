"""`render: true`: a page's requests go through the job's client, and so obey the job's rules."""

import asyncio
from functools import partial

from playwright import async_api as playwright

from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.connections import Reply, Request, follow
from pipeline.crawl.render.pool import Browser
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.crawl.render.traffic import RenderTask, Resource
from pipeline.page import Page

_CACHE_BYTES = 128 * 2**20
# The client sets these itself. A Referer could carry credentials in its query.
_DROPPED_HEADERS = frozenset(
    {"accept-encoding", "accept-language", "content-length", "host", "referer", "user-agent"}
)
_PRIVATE = LeftOut("behind the job's credentials, and the page is on another host")


class LiveSite:
    """Renders fetched pages. Scripts and styles are downloaded once for all of them."""

    def __init__(self, client: Client, settings: BrowserSettings) -> None:
        self.browser = Browser(settings, client.report, client.access.user_agent)
        self._client = client
        self._cache: dict[str, asyncio.Task[Resource | Failure]] = {}
        self._cached_bytes = 0

    async def render(self, page: Page, is_listing: bool) -> Page | Failure:
        """`wait_for` is about the pages with the data: the detail pages, if the job has any."""
        assert page.url
        wait_for = None if is_listing and self._client.job.follow else self._client.job.wait_for
        # Other hosts' scripts can read the page's URL, so it must hold no credentials.
        shown, load = self._client.access.public(page.url), partial(self._load, page.url)
        return await self.browser.render(RenderTask(page, shown, load, wait_for))

    async def _load(self, page_url: str, url: str, asked: playwright.Request) -> Resource | Failure:
        may_read = partial(self._client.access.lets_script_read, page_url)
        is_shared = asked.resource_type in ("script", "stylesheet") and may_read(url)

        async def send(url: str, request: Request) -> Reply | Failure:
            return await self._client.send(url, request) if may_read(url) else _PRIVATE

        async def download() -> Resource | Failure:
            headers = {name: v for name, v in asked.headers.items() if name not in _DROPPED_HEADERS}
            reply = await follow(send, url, Request(asked.method, headers, asked.post_data_buffer))
            if isinstance(reply, Failure):
                self._cache.pop(url, None)  # The next page that needs it tries again.
                return reply
            self._cached_bytes += len(reply.body or b"") if is_shared else 0
            content_type = reply.headers.get("Content-Type", "application/octet-stream")
            return Resource(reply.body or b"", {"Content-Type": content_type}, reply.status)

        if self._cached_bytes > _CACHE_BYTES:
            self._cache, self._cached_bytes = {}, 0
        if is_shared and url not in self._cache:
            self._cache[url] = asyncio.create_task(download())
        return await (asyncio.shield(self._cache[url]) if is_shared else download())
