"""The function through which the compiled scan is called."""

from typing import Any

import numba
from numba import types

from pipeline.extraction.projection.scan.layout import Scan
from pipeline.extraction.projection.scan.walk import project
from pipeline.native.compiling import numba_type

_BYTES = types.CPointer(types.uint8)
SIGNATURE = types.intp(numba_type(Scan), _BYTES, types.intp, _BYTES, types.intp)


def entry(scan: Any, page: Any, length: int, out: Any, room: int) -> int:
    """`project`, for a caller in C."""
    return project(scan, numba.carray(page, length), numba.carray(out, room))
