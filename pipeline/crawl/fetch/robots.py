"""What each origin's robots.txt allows, as RFC 9309 has it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from protego import Protego

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.fetch.connections import MAX_REDIRECTS, Reply, Request
from pipeline.page import MAX_PAGE_BYTES

_REQUEST = Request(wants=lambda status, content_type: status < 300, max_size=MAX_PAGE_BYTES)
_PARSED_BYTES = 512 * 2**10
_FRESH_SECONDS = 24 * 3600
Sender = Callable[[str, Request], Awaitable[Reply | Failure]]


class Robots:
    """A missing file allows everything, and one that cannot be had allows nothing."""

    def __init__(self, send: Sender) -> None:
        self._send = send
        self._readings: dict[str, asyncio.Task[Protego | Failure]] = {}
        self._expiry: dict[str, float] = {}
        self._known: dict[str, Protego] = {}

    def close(self) -> None:
        """Stop the readings that are under way."""
        for reading in self._readings.values():
            reading.cancel()

    async def rules_for(self, origin: str) -> Protego | Failure:
        """The rules, read once a day. Yesterday's serve if today's cannot be had."""
        if (now := time.monotonic()) >= self._expiry.get(origin, now):
            self._expiry[origin] = now + _FRESH_SECONDS
            self._readings[origin] = asyncio.create_task(self._read(origin))
        rules = await asyncio.shield(self._readings[origin])
        if isinstance(rules, Protego):
            self._known[origin] = rules
        return self._known.get(origin, rules)

    async def _read(self, origin: str) -> Protego | Failure:
        url = f"{origin}/robots.txt"
        for _ in range(MAX_REDIRECTS):
            if urls.is_internal(url) and not urls.is_internal(origin):
                return Failure(f"robots.txt redirects to the internal host {urls.host_of(url)}")
            reply = await self._send(url, _REQUEST)
            if isinstance(reply, Failure):
                return Failure(f"robots.txt cannot be read: {reply.message}")
            if not reply.location:
                content = (reply.body or b"")[:_PARSED_BYTES]
                return Protego.parse(content.decode("utf-8-sig", "replace"))
            url = reply.location
        return Protego.parse("")
