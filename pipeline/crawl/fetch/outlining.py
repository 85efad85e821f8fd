"""Parsing pages for their links, so that no page holds up the event loop for long."""

import asyncio
import pickle

from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.fetch.links import Outline, ParsedPage
from pipeline.guard.calls import local_pool, pickled, unpickled
from pipeline.guard.limits import Limits
from pipeline.guard.tracker import Tracker
from pipeline.page import Page


def may_be_slow(page: Page) -> bool:
    """Whether it is large enough that odd markup could hold up the parser for seconds."""
    return len(page.body) > 2**20 or page.body.count(b"<") > 25_000


class Outliner:
    """Pages that could hang the parser go to a guarded process."""

    def __init__(self, timeout: float) -> None:
        # No answer is read while a listing page is parsed, so that must be well within the timeout.
        self._seconds = timeout / 3
        self._guard = local_pool(Limits(self._seconds), ())
        self._guard_is_free, self._turn = asyncio.Lock(), asyncio.Lock()

    def close(self) -> None:
        """End the guarded process."""
        self._guard.close()

    async def outline(self, page: Page) -> Outline | Failure:
        """The page's links and text."""
        if not may_be_slow(page):
            # One at a time, so that the next requests go out between pages and not after all.
            async with self._turn:
                await asyncio.sleep(0)
                return ParsedPage(page).outline()
        async with self._guard_is_free:
            request = pickled(_guarded_outline), pickle.dumps(page)
            outline: Outline | None = unpickled(await asyncio.to_thread(self._guard.call, *request))
        too_slow = f"it cannot be parsed within {self._seconds:.3g} s; raise `timeout`"
        return outline or Failure(too_slow)


def _guarded_outline(pickled_page: bytes, tracker: Tracker) -> Outline | None:
    if any(tracker.suspects.values()):
        return None
    tracker.enter(0)
    outline = ParsedPage(pickle.loads(pickled_page)).outline()
    tracker.leave()
    return outline
