"""The scan as an object file, which runs without Numba, NumPy or Python's own library."""

from typing import Any

import llvmlite.binding as llvm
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


def object_code(machine: Any, symbol: str) -> bytes:
    """Machine code in which `entry` is named `symbol`."""
    function = numba.cfunc(SIGNATURE)(entry)
    module = llvm.parse_assembly(function.inspect_llvm())
    # With nothing else to call them, the small functions merge into a few large ones.
    for each in (*module.functions, *module.global_variables):
        if each.name == function.native_name:
            each.name = symbol
        elif not each.is_declaration:
            each.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.inlining_threshold = 1000
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
