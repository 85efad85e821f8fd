"""Work on a few pages in a guarded process, since any page may hang or crash the parser."""

import pickle
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from pipeline.errors import RunError, UsageError
from pipeline.job import guard
from pipeline.job.batch import Crumb
from pipeline.job.calls import UNUSED_MODULES, pickle_job, unpickle_reply
from pipeline.page import Page

Result = TypeVar("Result")
# Called with each page before work on it. The page's time limit runs until the next call.
Visit = Callable[[Page], None]
PAGE_SECONDS = 10.0


class Guarded:
    """A process that starts now, loads while the caller reads pages, and serves until closed."""

    def __init__(self, page_seconds: float = PAGE_SECONDS) -> None:
        self._page_seconds = page_seconds
        self._pool = guard.Pool(list(map(str, sys.path)), UNUSED_MODULES)
        self._pool.warm(1)

    def call(self, work: Callable[[list[Page], Visit], Result], pages: Sequence[Page]) -> Result:
        """`work` on `pages`, less those that sink the process. The first page has to stay."""
        job, remaining = pickle_job(partial(_visiting, work)), list(pages)
        while True:
            argument, memory = pickle.dumps(remaining), guard.default_memory(1)
            cause, *rest = self._pool.call(job, argument, self._page_seconds, memory)
            if cause == "reply":
                result: Result = unpickle_reply(rest[0])
                return result
            detail, index, _ = rest
            if index < 0:
                raise RunError(f"The process that reads pages died ({detail}). Try again.")
            if index == 0:
                raise UsageError(
                    f"The page {remaining[0].path} cannot be read ({cause}: {detail}). "
                    "Choose another page, or if the spec has a `regex`, simplify that."
                )
            del remaining[index]

    def close(self) -> None:
        self._pool.close()


def _visiting(work: Callable[[list[Page], Visit], Any], argument: bytes, crumb: Crumb) -> Any:
    pages = pickle.loads(argument)
    numbers = {page.path: number for number, page in enumerate(pages)}
    return work(pages, lambda page: crumb.drop(numbers[page.path], 0))
