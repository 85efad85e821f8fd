"""Work on a large page is kept off the event loop, so that no answer waits for it."""

import asyncio
import os
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.fetch.links import Outline, outline_of
from pipeline.guard.calls import local_pool, pickled, unpickled
from pipeline.guard.limits import Limits
from pipeline.page import Page

if TYPE_CHECKING:
    from pipeline.guard.tracker import Tracker

T = TypeVar("T")
# Below this, handing a page to a thread costs more than the work.
_THREAD_BYTES = 2**16


def may_be_slow(page: Page) -> bool:
    """Whether it is large enough that odd markup could hold up the parser for seconds."""
    return len(page.body) > 2**20 or page.body.count(b"<") > 25_000


class Offloader:
    """Threads, and a guarded process for pages that could hang the parser."""

    def __init__(self, timeout: float) -> None:
        # More threads than cores only take the interpreter's lock from the event loop.
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "pipeline-pages")
        # No answer is read while a listing page is parsed, so that must be well within the timeout.
        self._seconds = timeout / 3
        self._guard = local_pool(Limits.of(self._seconds, None), ())
        self._guard_is_free = asyncio.Lock()
        self._turn = asyncio.Lock()

    def close(self) -> None:
        """End the threads and the guarded process."""
        self._guard.close()
        self._threads.shutdown(cancel_futures=True)

    async def run(self, work: Callable[[], T], size: int) -> T:
        """Do `work` on a page of `size` bytes."""
        if size < _THREAD_BYTES:
            # One at a time, so that the next requests go out between pages and not after all.
            async with self._turn:
                await asyncio.sleep(0)
                return work()
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def outline(self, page: Page) -> Outline | Failure:
        """The page's links and text."""
        if not may_be_slow(page):
            return await self.run(partial(outline_of, page), len(page.body))
        async with self._guard_is_free:
            request = pickled(_guarded_outline), pickle.dumps(page)
            outline: Outline | None = unpickled(await asyncio.to_thread(self._guard.call, *request))
        return outline or Failure(
            f"it cannot be parsed within {self._seconds:.3g} s; raise `timeout`"
        )


def _guarded_outline(pickled_page: bytes, tracker: "Tracker") -> Outline | None:
    if any(tracker.suspects.values()):
        return None
    tracker.enter(0)
    outline = outline_of(pickle.loads(pickled_page))
    tracker.leave()
    return outline
