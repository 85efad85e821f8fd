"""Finding lines, and the fields in them."""

from typing import Any

import numpy as np

from pipeline.logs.scan import codes
from pipeline.native.blocks import (
    WIDTH,
    byte,
    constant,
    equal,
    find_pair,
    first,
    load,
    prefetch,
    repeat,
)
from pipeline.native.compiling import Bytes, compiled

Numbers = np.ndarray[Any, np.dtype[np.int64]]
NEWLINE, RETURN, SPACE, QUOTE, BACKSLASH, COMMA, DASH, UNDERSCORE = b'\n\r "\\,-_'
_BOM = constant("\ufeff")
_HOP, _NO_REQUEST, _PROTOCOL = constant(" : "), constant("- - -"), constant(" HTTP/")


@compiled
def _find(text: Bytes, at: int, end: int, wanted: int) -> int:
    while at < end:
        index: int = first(equal(load(text, at), repeat(wanted)))
        if index < WIDTH:
            return min(at + index, end)
        at += WIDTH
    return end


@compiled
def look_ahead(text: Bytes, table: Numbers, line: int) -> None:
    """A block is larger than the nearest caches, and lines lie too unevenly to be foreseen."""
    start = table[0, np.uintp(min(line + 12, table.shape[1] - 1))]
    prefetch(text, start)
    prefetch(text, start + 48)


@compiled
def _has(text: Bytes, at: int, end: int, source: Any, start: int, stop: int) -> bool:
    """Whether `source[start:stop]` is at `at`, and over by `end`."""
    if stop - start > end - at:
        return False
    for index in range(stop - start):
        if text[np.uintp(at + index)] != source[np.uintp(start + index)]:
            return False
    return True


@compiled
def lines(text: Bytes, table: Numbers) -> int:
    """Fills each line's newline, start and end. Returns their count, or -1 for too many."""
    count = start = 0
    while start < len(text):
        if count == table.shape[1]:
            return -1
        end = newline = find_pair(text, start, (0, NEWLINE, 0), (0, NEWLINE, 0))
        while start < end and byte(text, start) == 0:
            start += 1
        if _has(text, start, end, _BOM, 0, len(_BOM)):
            start += len(_BOM)
        least = max(start, newline - codes.MAX_TRAILING_BLANKS)
        while end > least and (byte(text, end - 1) == RETURN or byte(text, end - 1) == SPACE):
            end -= 1
        table[0, count], table[1, count], table[2, count] = newline, start, end
        count, start = count + 1, newline + 1
    return count


@compiled
def _quote(text: Bytes, at: int, end: int) -> int:
    while True:
        at = before = _find(text, at, end, QUOTE)
        while byte(text, before - 1) == BACKSLASH:
            before -= 1
        if at == end or (at - before) % 2 == 0:
            return at
        at += 1


@compiled
def _phrase(text: Bytes, at: int, end: int, plan: Numbers, start: int, stop: int) -> int:
    while at < end and start < stop:
        at = _find(text, at, end, plan[np.uintp(start)])
        if _has(text, at, end, plan, start, stop):
            return at
        at += 1
    return end


@compiled
def _hops(text: Bytes, start: int, at: int, end: int) -> int:
    for _ in range(codes.MAX_HOPS):
        if _has(text, at, end, _HOP, 0, len(_HOP)):
            at += len(_HOP)
        elif start < at < end and byte(text, at - 1) == COMMA:
            at += 1
        else:
            break
        at = _find(text, at, end, SPACE)
    return at


@compiled
def walk(text: Bytes, plan: Numbers, table: Numbers) -> int:
    """From start and end, fills whether it fits, steps passed, cursor, and each field's span.

    The plan has the clock's width, where the leading literal is and ends, the steps, and literals.
    """
    width, steps = plan[0], (table.shape[0] - 5) // 2
    for line in range(table.shape[1]):
        look_ahead(text, table, line)
        at, limit = table[0, line], table[1, line]
        fits, has_ended, passed = _has(text, at, limit, plan, plan[1], plan[2]), False, 0
        at = min(at + plan[2] - plan[1], limit)
        for step in range(steps):
            place = np.uintp(3 + step * codes.STEP_SIZE)
            kind, may_end = plan[place], plan[place + np.uintp(1)]
            start, stop = plan[place + np.uintp(2)], plan[place + np.uintp(3)]
            if not fits:
                end = at
            elif kind == codes.TIME:
                end = min(at + width, limit)
                fits = end - at == width
            elif kind == codes.QUOTED:
                end = _quote(text, at, limit)
            elif kind == codes.PHRASE:
                end = _phrase(text, at, limit, plan, start, stop)
            else:
                end = _find(text, at, limit, SPACE)
                if kind == codes.LIST:
                    end = _hops(text, at, end, limit)
            has_ended = has_ended or (may_end != 0 and end == limit)
            fits = fits and (has_ended or _has(text, end, limit, plan, start, stop))
            table[5 + 2 * step, line], table[6 + 2 * step, line] = at, end if fits else at
            passed += fits
            at = min(end + stop - start, limit)
        table[2, line], table[3, line], table[4, line] = fits, passed, at
    return 0


@compiled
def _is_letter(value: int) -> bool:
    return ord("a") <= value | 32 <= ord("z")


@compiled
def requests(text: Bytes, table: Numbers) -> int:
    """From start and end, fills the method's end, the target's span and the protocol's."""
    for line in range(table.shape[1]):
        look_ahead(text, table, line)
        start, end = table[0, line], table[1, line]
        if end - start == len(_NO_REQUEST) and _has(text, start, end, _NO_REQUEST, 0, end - start):
            end = start
        gap = start
        while gap < end and (
            _is_letter(byte(text, gap))
            or (gap > start and (byte(text, gap) == DASH or byte(text, gap) == UNDERSCORE))
        ):
            gap += 1
        target, last_gap = start, end
        if start < gap < end and byte(text, gap) == SPACE:
            target = gap + 1
            for width in (len(_PROTOCOL) + 3, len(_PROTOCOL) + 1):
                at = max(end - width, target)
                if _has(text, at, end, _PROTOCOL, 0, len(_PROTOCOL)):
                    last_gap = at
                    break
        table[2, line], table[3, line], table[4, line] = max(target - 1, start), target, last_gap
        table[5, line], table[6, line] = min(last_gap + 1, end), end
    return 0
