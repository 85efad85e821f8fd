"""Finding lines and their fields, and reading their values."""

from typing import Any

import numpy as np
from numba import types

from pipeline.logs.scan.codes import FIRST_TIME_BYTES, STEP_SIZE, FieldKind
from pipeline.native import blocks
from pipeline.native.blocks import WIDTH, byte, equal, first, load, prefetch, repeat
from pipeline.native.compiling import Buffer, Bytes, compiled

Numbers = np.ndarray[Any, np.dtype[np.int64]]
NEWLINE, SPACE, QUOTE, BACKSLASH, COMMA, COLON, DASH, ZERO, BRACKET = b'\n "\\,:-0]'
_PROTOCOL, _PROTOCOL_WIDTHS = blocks.constant(" HTTP/"), (len(" HTTP/2"), len(" HTTP/1.1"))
_copy = types.ExternalFunction("memcpy", types.intp(types.intp, types.intp, types.intp))


@compiled
def _find(text: Bytes, at: int, end: int, wanted: int) -> int:
    while at < end:
        index: int = first(equal(load(text, at), repeat(wanted)))
        if index < WIDTH:
            return min(at + index, end)
        at += WIDTH
    return end


@compiled
def _look_ahead(text: Bytes, table: Numbers, line: int) -> None:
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
    """Fills each line's newline, first and last byte, and last closing bracket.

    Returns the number of lines, or -1 for too many.
    """
    count = start = 0
    while start < len(text):
        if count == table.shape[1]:
            return -1
        end, bracket = _find(text, start, start + FIRST_TIME_BYTES, NEWLINE), 0
        end = blocks.find(text, end, NEWLINE, BRACKET)
        while byte(text, end) == BRACKET:
            bracket, end = end, blocks.find(text, end + 1, NEWLINE, BRACKET)
        for ahead in range(1024, 1280, 64):
            prefetch(text, end + ahead)
        table[0, count], table[1, count] = end, byte(text, start)
        table[2, count], table[3, count] = byte(text, end - 1), bracket
        count, start = count + 1, end + 1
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
def _hops(text: Bytes, at: int, end: int) -> int:
    while at < end:
        if at + 2 < end and byte(text, at + 1) == COLON and byte(text, at + 2) == SPACE:
            at += 2
        elif byte(text, at - 1) != COMMA:
            break
        at = _find(text, at + 1, end, SPACE)
    return at


@compiled
def walk(text: Bytes, plan: Numbers, table: Numbers) -> int:
    """From start and end, fills whether it fits, steps passed, cursor, and each field's span.

    The plan has the clock's width, where the leading literal is and ends, the steps, and literals.
    """
    width, steps = plan[0], (table.shape[0] - 5) // 2
    for line in range(table.shape[1]):
        _look_ahead(text, table, line)
        at, limit = table[0, line], table[1, line]
        fits, has_ended, passed = _has(text, at, limit, plan, plan[1], plan[2]), False, 0
        at = min(at + plan[2] - plan[1], limit)
        for step in range(steps):
            place = np.uintp(3 + step * STEP_SIZE)
            kind, may_end = plan[place], plan[place + np.uintp(1)]
            start, stop = plan[place + np.uintp(2)], plan[place + np.uintp(3)]
            if not fits:
                end = at
            elif kind == FieldKind.TIME:
                end = min(at + width, limit)
                fits = end - at == width
            elif kind == FieldKind.QUOTED:
                end = _quote(text, at, limit)
            elif kind == FieldKind.PHRASE:
                end = _phrase(text, at, limit, plan, start, stop)
            else:
                end = _find(text, at, limit, SPACE)
                if kind == FieldKind.LIST:
                    end = _hops(text, end, limit)
            has_ended = has_ended or (may_end != 0 and end == limit)
            fits = fits and (has_ended or _has(text, end, limit, plan, start, stop))
            table[5 + 2 * step, line], table[6 + 2 * step, line] = at, end if fits else at
            passed += fits
            at = min(end + stop - start, limit)
        table[2, line], table[3, line], table[4, line] = fits, passed, at
    return 0


@compiled
def requests(text: Bytes, table: Numbers) -> int:
    """From start and end, fills where the method ends and where the target does."""
    for line in range(table.shape[1]):
        _look_ahead(text, table, line)
        start = gap = table[0, line]
        end = last_gap = table[1, line]
        while gap < end and (
            ord("a") <= byte(text, gap) | 32 <= ord("z")
            or (gap > start and (byte(text, gap) == DASH or byte(text, gap) == ord("_")))
        ):
            gap += 1
        if not (start < gap < end and byte(text, gap) == SPACE):
            gap, end = start, start
        for width in _PROTOCOL_WIDTHS:
            at = max(end - width, gap + 1)
            if _has(text, at, end, _PROTOCOL, 0, len(_PROTOCOL)):
                last_gap = at
        table[2, line], table[3, line] = gap, last_gap
    return 0


@compiled
def _differ(text: Bytes, one: int, other: int, ignored: Bytes) -> bool:
    for at in range(0, len(ignored), WIDTH):
        same = equal(load(text, one + at), load(text, other + at)) | load(ignored, at)
        if first(equal(same, repeat(0))) < WIDTH:
            return True
    return False


@compiled
def stamps(text: Bytes, plan: Numbers, table: Numbers, ignored: Bytes) -> int:
    """From the start, fills the plain digits' sum, whether they are valid, and the line's run.

    The plan is the clock's `digits`. `ignored` has all bits set at those, and after the stamp.
    """
    previous, run = 0, -1
    for line in range(table.shape[1]):
        _look_ahead(text, table, line)
        start, total, is_valid = table[0, line], 0, True
        for at in range(0, len(plan), 3):
            digit = (byte(text, start + plan[np.uintp(at)]) - ZERO) & 255
            is_valid &= digit <= plan[np.uintp(at + 1)]
            total += digit * plan[np.uintp(at + 2)]
        table[1, line], table[2, line] = total, is_valid
        run += line == 0 or _differ(text, previous, start, ignored)
        table[3, line], previous = run, start
    return 0


@compiled
def _is_null(text: Bytes, start: int, end: int) -> bool:
    return start == end or (end - start == 1 and byte(text, start) == DASH)


@compiled
def integers(text: Bytes, most_digits: int, table: Numbers) -> int:
    """From start and end, fills the number, or -1 for null. Returns -1 if any span is neither."""
    for line in range(table.shape[1]):
        _look_ahead(text, table, line)
        start, end = table[0, line], table[1, line]
        number = -1 if _is_null(text, start, end) else 0
        for at in range(start, end if number == 0 else start):
            if end - start > most_digits or not 0 <= byte(text, at) - ZERO <= 9:
                return -1
            number = 10 * number + byte(text, at) - ZERO
        table[2, line] = number
    return 0


@compiled
def cut(text: Bytes, table: Numbers, out: Buffer) -> int:
    """Copies the spans that are not null to `out`, and fills where each copy ends."""
    size = 0
    for line in range(table.shape[1]):
        _look_ahead(text, table, line)
        start, end = table[0, line], table[1, line]
        if not _is_null(text, start, end):
            if start < 0 or end > len(text) or not 0 <= end - start <= len(out) - size:
                return -1
            _copy(np.intp(out.ctypes.data) + size, np.intp(text.ctypes.data) + start, end - start)
            size += end - start
        table[2, line] = size
    return size
