"""`render: true`: a page's requests go through the job's client, and so obey the job's rules."""

import asyncio
from functools import partial

from playwright import async_api as playwright

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.connections import MAX_REDIRECTS, Request
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.render.pool import Browser
from pipeline.crawl.render.tab import RenderTask
from pipeline.crawl.render.traffic import Resource
from pipeline.page import Page

_SHARED_TYPES = ("script", "stylesheet")
_CACHE_BYTES = 128 * 2**20
# The client sets these itself. A Referer could carry credentials in its query.
_DROPPED_HEADERS = frozenset(
    {"accept-encoding", "accept-language", "content-length", "host", "referer", "user-agent"}
)


class LiveSite:
    """Renders fetched pages. Scripts and styles are downloaded once for all of them."""

    def __init__(self, job: FetchJob, client: Client, browser: Browser) -> None:
        self._job = job
        self._client = client
        self._browser = browser
        self._cache: dict[str, asyncio.Task[Resource | Failure]] = {}
        self._cached_bytes = 0

    async def render(self, page: Page, is_listing: bool) -> Page | Failure:
        """`wait_for` is about the pages with the data: the detail pages, if the job has any."""
        assert page.url
        access = self._client.access
        wait_for = None if is_listing and self._job.follow else self._job.wait_for
        load = partial(self._load, page.url)
        # Other hosts' scripts can read the page's URL, so it must hold no credentials.
        shown = access.public(page.url)
        return await self._browser.render(RenderTask(page, shown, load, wait_for))

    async def _load(self, page_url: str, url: str, asked: playwright.Request) -> Resource | Failure:
        if not self._client.access.lets_script_read(page_url, url):
            return LeftOut("behind the job's credentials, and the page is on another host")
        headers = {name: v for name, v in asked.headers.items() if name not in _DROPPED_HEADERS}
        request = Request(asked.method, headers, asked.post_data_buffer)
        if asked.resource_type not in _SHARED_TYPES:
            return await self._download(page_url, url, request)
        if url not in self._cache:
            self._cache[url] = asyncio.create_task(self._download_shared(page_url, url, request))
        return await asyncio.shield(self._cache[url])

    async def _download_shared(
        self, page_url: str, url: str, request: Request
    ) -> Resource | Failure:
        result = await self._download(page_url, url, request)
        self._cached_bytes += len(result.body) if isinstance(result, Resource) else 0
        if self._cached_bytes > _CACHE_BYTES:
            self._cache, self._cached_bytes = {}, 0
        elif type(result) is Failure:
            self._cache.pop(url, None)  # The next page that needs it tries again.
        return result

    async def _download(self, page_url: str, url: str, request: Request) -> Resource | Failure:
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._client.send(url, request)
            if isinstance(reply, Failure):
                return reply
            if not reply.location:
                content_type = reply.headers.get("Content-Type", "application/octet-stream")
                return Resource(reply.body or b"", {"Content-Type": content_type}, reply.status)
            if not self._client.access.lets_script_read(page_url, reply.location):
                break
            if reply.status < 307 or urls.origin_of(reply.location) != urls.origin_of(url):
                request = Request()
            url = reply.location
        return LeftOut("its redirects lead nowhere")
