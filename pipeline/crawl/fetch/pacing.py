"""The one limit that all requests to a host share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_SLOWEST_SECONDS = 10.0
_FIRST_SLOWDOWN_SECONDS = 0.01
_RECOVERY = 0.95


class Pace:
    """At most `concurrency` requests at once and `rate` a second, and fewer once throttled."""

    def __init__(self, rate: float, concurrency: int) -> None:
        self.answered = 0
        """Requests that got a final answer, by which a retry can tell that the host is alive."""
        self.refusals = 0
        """URLs since the last final answer that the host throttled or refused to the end."""
        self.given_up = ""
        """Why the host is asked no more. Nobody then waits for a turn."""
        self._slots = asyncio.Semaphore(concurrency)
        self._queue = asyncio.Lock()
        self._least_gap = self._gap = 1 / rate
        self._last_start = self._paused_until = self._last_slowdown = float("-inf")

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[float]:
        """Wait until a request may start, and give that time."""
        async with self._slots:
            async with self._queue:
                while not self.given_up and (wait := self._next_start() - time.monotonic()) > 0:
                    await asyncio.sleep(min(wait, 1))  # Short, to notice `given_up` soon.
                self._last_start = started = time.monotonic()
            yield started

    def keep_gap(self, seconds: float) -> None:
        """Never start requests closer together than this."""
        self._least_gap = max(self._least_gap, seconds)
        self._gap = max(self._gap, seconds)

    def pause(self, seconds: float) -> None:
        """Start no request for this long."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def slow_down(self, started: float) -> None:
        """Halve the rate, unless the throttled request `started` before the last slowdown."""
        if started >= self._last_slowdown:
            self._last_slowdown = time.monotonic()
            doubled = min(max(2 * self._gap, _FIRST_SLOWDOWN_SECONDS), _SLOWEST_SECONDS)
            self._gap = max(doubled, self._least_gap)

    def note_answer(self) -> None:
        """A request went through, so creep back towards the full rate."""
        self.answered += 1
        self.refusals = 0
        self._gap = max(self._gap * _RECOVERY, self._least_gap)

    def _next_start(self) -> float:
        return max(self._last_start + self._gap, self._paused_until)
