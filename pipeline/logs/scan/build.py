"""The one function through which the passes are called."""

from typing import Any

import numba
from numba import types

from pipeline.logs.scan import codes, fields

_BYTES, _NUMBERS, _SIZE = types.CPointer(types.uint8), types.CPointer(types.int64), types.intp
SIGNATURE = _SIZE(_SIZE, _BYTES, _SIZE, _NUMBERS, _SIZE, _NUMBERS, _SIZE, _SIZE, _BYTES, _SIZE)


def entry(
    code: int, text: Any, size: int, plan: Any, length: int,
    table: Any, rows: int, lines: int, extra: Any, room: int,
) -> int:  # fmt: skip
    block, numbers = numba.carray(text, size), numba.carray(plan, length)
    cells, more = numba.carray(table, (rows, lines)), numba.carray(extra, room)
    if code == codes.LINES:
        return fields.lines(block, cells)
    if code == codes.WALK:
        return fields.walk(block, numbers, cells)
    if code == codes.REQUESTS:
        return fields.requests(block, cells)
    if code == codes.STAMPS:
        return fields.stamps(block, numbers, cells, more)
    if code == codes.INTEGERS:
        return fields.integers(block, numbers[0], cells)
    return fields.cut(block, cells, more)
