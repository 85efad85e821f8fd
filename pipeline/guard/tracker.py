"""In a guarded process: which page is in hand, and on which pages earlier processes died."""

import mmap
from collections import Counter
from collections.abc import Iterable

from pipeline.guard.pool import POSITION_BYTES, Death

# The guard saw a timeout itself. A crash or a kill may have had another cause, so it must recur.
_DEATHS_TO_FAIL = {"timeout": 1, "memory": 2, "crash": 2, "killed": 4}


class Tracker:
    """Tells the guard which page is in hand. A page's time limit runs from `enter` to `leave`.

    A page is named by its input's index in the batch and its number in that input.
    """

    def __init__(self, memory: mmap.mmap | None = None) -> None:
        self._slots = memoryview(memory or bytearray(POSITION_BYTES)).cast("q")
        self._serial = 0
        self.suspects: dict[tuple[int, int], Death | None] = {}
        """The pages on which a process died in this batch: with the `Death` if the page counts
        as failed, and with None if it is to be tried again."""

    def start_batch(self, deaths: Iterable[Death]) -> None:
        """Take note of how the earlier attempts at a batch ended."""
        self.suspects = {}
        for death, count in Counter(deaths).items():
            page = (death.input, death.page)
            if count >= _DEATHS_TO_FAIL[death.cause]:
                self.suspects[page] = death
            else:
                self.suspects.setdefault(page, None)

    def enter(self, index: int, number: int = 0) -> None:
        """Work starts on a page."""
        self._slots[1] = index
        self._slots[2] = number
        self._slots[0] = self._serial = self._serial + 1

    def leave(self) -> None:
        """No page is in hand."""
        self._slots[0] = 0
