"""Calling the compiled passes of `scan`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pipeline.logs.clock import Clock
from pipeline.logs.formats import Shape
from pipeline.logs.scan import codes

Numbers = np.ndarray[Any, np.dtype[np.int64]]
Bytes = np.ndarray[Any, np.dtype[np.uint8]]

_SHORTEST_USUAL_LINE = 48
_NOTHING = np.zeros(0, np.int64)


class Passes:
    """The passes over one block. Where one gives None, the caller does the work itself."""

    def __init__(self, function: Callable[..., int], text: Bytes) -> None:
        self._function, self._text = function, text

    def lines(self) -> Numbers | None:
        """As `text._lines`."""
        table = np.empty((4, len(self._text) // _SHORTEST_USUAL_LINE + 1), np.int64)
        count = self._call(codes.LINES, table)
        return table[:, :count] if count >= 0 else None

    def walk(self, start: Any, end: Any, shape: Shape, clock: Clock) -> Numbers | None:
        """As `split._walk`: fits, passed, cursor, and then each step's start and end."""
        if clock.has_fraction or any(step.pattern for step in shape.steps):
            return None
        table = _table(start, end, free=3 + 2 * len(shape.steps))
        self._call(codes.WALK, table, _walk_plan(shape, clock))
        return table[2:]

    def requests(self, start: Any, end: Any) -> Numbers:
        """As `columns._gaps`."""
        self._call(codes.REQUESTS, table := _table(start, end, free=2))
        return table[2:]

    def stamps(self, start: Any, clock: Clock) -> Numbers:
        """As `split._digits`."""
        self._call(codes.STAMPS, table := _table(start, free=3), *_stamp_plan(clock))
        return table[1:]

    def integers(self, start: Any, end: Any, most_digits: int) -> Numbers | None:
        """As `Columns._numbers`, with -1 for null. None if any is no number."""
        table = _table(start, end, free=1)
        return table[2] if self._call(codes.INTEGERS, table, np.array([most_digits])) >= 0 else None

    def cut(self, start: Any, end: Any) -> tuple[Any, Bytes]:
        """As `Text.cut`: Arrow's offsets of the values, and all of them joined."""
        table, out = _table(start, end, free=1), np.empty(end.sum() - start.sum(), np.uint8)
        size = self._call(codes.CUT, table, extra=out)
        assert size >= 0, "a span lies outside the block"
        return np.concatenate(([0], table[2]), dtype=np.int32), out[:size]

    def _call(self, code: int, table: Numbers, plan: Any = _NOTHING, extra: Any = _NOTHING) -> int:
        return self._function(
            *(code, self._text.ctypes.data, len(self._text), plan.ctypes.data, len(plan)),
            *(table.ctypes.data, *table.shape, extra.ctypes.data, len(extra)),
        )


def _table(*given: Any, free: int) -> Numbers:
    table = np.empty((len(given) + free, len(given[0])), np.int64)
    for row, values in enumerate(given):
        table[row] = values
    return table


@cache
def _walk_plan(shape: Shape, clock: Clock) -> Numbers:
    at = 3 + codes.STEP_SIZE * len(shape.steps)
    plan = [clock.width, at, at := at + len(shape.lead)]
    for step in shape.steps:
        plan += [step.kind, step.may_end, at, at := at + len(step.then)]
    return np.array([*plan, *shape.lead, *b"".join(step.then for step in shape.steps)], np.int64)


@cache
def _stamp_plan(clock: Clock) -> tuple[Numbers, Bytes]:
    ignored = np.full(-(-clock.width // 16) * 16, 255, np.uint8)
    ignored[: clock.width] = 0
    ignored[[position for position, _, _ in clock.digits]] = 255
    return np.array(clock.digits, np.int64).reshape(-1), ignored
