"""What passes between the client and a guarded process."""

import mmap
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from pipeline.sources.base import Input

RETRY_ALWAYS = "always"


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """A page on which a process has died."""

    index: int
    number: int
    verdict: str | None
    """Why the page counts as failed. None while it is only a suspect, to be tried again."""
    retry: str | None = None


class Batch(msgspec.Struct, frozen=True):
    """The unit of scheduling, retry and commit."""

    inputs: list[Input]
    seconds: float
    """After this long the batch ends early, which bounds the work at risk."""
    marks: list[Mark] = []


class Done(NamedTuple):
    """A batch's result, and how far it got."""

    result: Any
    finished: int
    """How many inputs are done to their end. The rest go back in the queue."""
    cursor: int = 0
    """How many pages are done of the input after those."""


class Crumb:
    """Tells the guard which page is in hand. The page's time limit runs from `drop` to `clear`."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._slots = memoryview(memory).cast("q")
        self._serial = 0

    def drop(self, index: int, number: int) -> None:
        """Work starts on page `number` of the batch's input `index`."""
        self._slots[1] = index
        self._slots[2] = number
        self._slots[0] = self._serial = self._serial + 1

    def clear(self) -> None:
        """No page is in hand."""
        self._slots[0] = 0


# Runs in a guarded process, and is pickled to get there.
Work = Callable[[Batch, Crumb], Done]
