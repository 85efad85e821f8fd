"""A function in Numba as an object file, which runs without Numba, NumPy or Python's library."""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba


def object_code(entry: Callable[..., int], signature: Any, machine: Any, symbol: str) -> bytes:
    """Machine code in which `entry` is named `symbol`."""
    function = numba.cfunc(signature)(entry)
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
