"""The function through which the compiled scan is called."""

from typing import Any

import numba
import numpy as np
from numba import types

from pipeline.extraction.projection.scan.layout import Scan
from pipeline.extraction.projection.scan.walk import project

_STATE = numba.from_dtype(np.dtype(Scan))
_BYTES = types.CPointer(types.uint8)
SIGNATURE = types.intp(_STATE, _BYTES, types.intp, _BYTES, types.intp)


def entry(scan: Any, page: Any, length: int, out: Any, room: int) -> int:
    """`project`, for a caller in C."""
    return project(scan, numba.carray(page, length), numba.carray(out, room))
