"""Reading the values of fields."""

import numpy as np
from numba import types

from pipeline.logs.scan.fields import DASH, Numbers, look_ahead
from pipeline.native.blocks import WIDTH, byte, equal, first, load, repeat
from pipeline.native.compiling import Buffer, Bytes, compiled

_ZERO = ord("0")
_copy = types.ExternalFunction("memcpy", types.intp(types.intp, types.intp, types.intp))


@compiled
def _differ(text: Bytes, one: int, other: int, ignored: Bytes) -> bool:
    for at in range(0, len(ignored), WIDTH):
        same = equal(load(text, one + at), load(text, other + at)) | load(ignored, at)
        if first(equal(same, repeat(0))) < WIDTH:
            return True
    return False


@compiled
def stamps(text: Bytes, plan: Numbers, table: Numbers, ignored: Bytes) -> int:
    """From the start, fills the plain digits' sum, whether they are valid, and if the rest is new.

    The plan is the clock's `digits`. `ignored` has all bits set at those, and after the stamp.
    """
    previous = 0
    for line in range(table.shape[1]):
        look_ahead(text, table, line)
        start, total, is_valid = table[0, line], 0, True
        for at in range(0, len(plan), 3):
            digit = (byte(text, start + plan[np.uintp(at)]) - _ZERO) & 255
            is_valid &= digit <= plan[np.uintp(at + 1)]
            total += digit * plan[np.uintp(at + 2)]
        table[1, line], table[2, line] = total, is_valid
        table[3, line] = line == 0 or _differ(text, previous, start, ignored)
        previous = start
    return 0


@compiled
def _is_null(text: Bytes, start: int, end: int) -> bool:
    return start == end or (end - start == 1 and byte(text, start) == DASH)


@compiled
def cut(text: Bytes, table: Numbers, out: Buffer) -> int:
    """Copies the spans to `out`, and fills where each copy ends."""
    size = 0
    for line in range(table.shape[1]):
        look_ahead(text, table, line)
        start, end = table[0, line], table[1, line]
        if not _is_null(text, start, end):
            if start < 0 or end > len(text) or not 0 <= end - start <= len(out) - size:
                return -1
            _copy(np.intp(out.ctypes.data) + size, np.intp(text.ctypes.data) + start, end - start)
            size += end - start
        table[2, line] = size
    return size


@compiled
def integers(text: Bytes, most_digits: int, table: Numbers) -> int:
    """From start and end, fills the number, or -1 for null. Returns -1 if any span is neither."""
    for line in range(table.shape[1]):
        look_ahead(text, table, line)
        start, end, number = table[0, line], table[1, line], 0
        if _is_null(text, start, end):
            number = -1
        elif end - start > most_digits:
            return -1
        else:
            for at in range(start, end):
                digit = byte(text, at) - _ZERO
                if not 0 <= digit <= 9:
                    return -1
                number = 10 * number + digit
        table[2, line] = number
    return 0
