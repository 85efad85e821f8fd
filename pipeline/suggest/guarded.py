"""Work on a few pages in a guarded process, since any page may hang or crash the parser."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from pipeline.errors import UsageError
from pipeline.guard.calls import ALL_BUT_NUMPY, local_pool, pickled, unpickled
from pipeline.guard.limits import Limits
from pipeline.guard.tracker import Tracker
from pipeline.page import Page

Result = TypeVar("Result")
# Called with each page before work on it. The page's time limit runs until the next call.
Visit = Callable[[Page], None]
PAGE_SECONDS = 10.0


class Guarded:
    """A process that starts now, loads while the caller reads pages, and serves until closed."""

    def __init__(self, page_seconds: float = PAGE_SECONDS) -> None:
        self._pool = local_pool(Limits(page_seconds), ALL_BUT_NUMPY)
        self._pool.warm(1)

    def call(self, work: Callable[[list[Page], Visit], Result], pages: Sequence[Page]) -> Result:
        """`work` on `pages`, less those that sink the process. The first page has to stay."""
        reply = self._pool.call(pickled(partial(_visiting, work)), pickle.dumps(list(pages)))
        result: Result = unpickled(reply)
        return result

    def close(self) -> None:
        self._pool.close()


def _visiting(work: Callable[[list[Page], Visit], Any], argument: bytes, tracker: Tracker) -> Any:
    pages = pickle.loads(argument)
    if death := tracker.suspects.get((0, 0)):
        raise UsageError(
            f"The page {pages[0].path} cannot be read ({death.cause}: {death.detail}). "
            "Choose another page, or if the spec has a `regex`, simplify that."
        )
    numbers = {page.path: number for number, page in enumerate(pages)}
    kept = [page for n, page in enumerate(pages) if not n or (n, 0) not in tracker.suspects]
    return work(kept, lambda page: tracker.enter(numbers[page.path]))
