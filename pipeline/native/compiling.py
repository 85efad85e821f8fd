"""A function in Numba as an object file, which runs without Numba, NumPy or Python's library."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args, get_origin

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types

F = TypeVar("F", bound=Callable[..., Any])
_Array = np.ndarray[tuple[int], np.dtype[np.uint8]]
Bytes = Annotated[_Array, types.Array(types.uint8, 1, "C", readonly=True)]
Buffer = Annotated[_Array, types.Array(types.uint8, 1, "C")]

_PLAIN = {int: types.int64, bool: types.boolean, np.uint64: types.uint64, None: types.void}
_OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_LINKABLE = ("llvm.", "memcpy", "memmove", "memset", "memchr", "memcmp")
# Parts of symbols, in which a name follows its length.
_out_of_line: list[str] = []


def numba_type(annotation: Any) -> Any:
    """Numba's type for an annotation, if it names one. A `Structure` is passed by reference."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    if get_origin(annotation) is tuple:
        return types.Tuple(list(map(numba_type, get_args(annotation))))
    if isinstance(annotation, type(ctypes.Structure)):
        return numba.from_dtype(np.dtype(annotation))
    return _PLAIN.get(annotation)


def compiled(function: F) -> F:
    """Compile a function that allocates nothing and is called only by compiled code.

    Where its annotations give its types, it is compiled once, and not for each constant argument.
    """
    *parameters, result = found = list(map(numba_type, inspect.get_annotations(function).values()))
    signature = None if None in found else result(*parameters)
    return numba.njit(signature, **_OPTIONS)(function)  # type: ignore[no-any-return]


def out_of_line(function: F) -> F:
    """The same, for a function that would crowd its callers. All others are merged into theirs."""
    names = (function.__module__.rpartition(".")[2], function.__name__)
    _out_of_line.append("".join(f"{len(name)}{name}" for name in names))
    return compiled(function)


def object_code(entry: Callable[..., int], signature: Any, machine: Any, symbol: str) -> bytes:
    """Machine code in which `entry` is named `symbol`."""
    function = numba.cfunc(signature)(entry)
    # Once merged, Numba's counting of references goes, since no array here owns its memory.
    module = llvm.parse_assembly(function.inspect_llvm().replace(" noinline", " inlinehint"))
    for each in module.functions:
        if not each.is_declaration:
            is_apart = any(name in each.name for name in _out_of_line)
            each.add_function_attribute("noinline" if is_apart else "alwaysinline")
    for each in (*module.functions, *module.global_variables):
        if each.name == function.native_name:
            each.name = symbol
        elif not each.is_declaration:
            each.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    # A symbol that is missing when the code is linked would end the process.
    needed = (each for each in (*module.functions, *module.global_variables) if each.is_declaration)
    if missing := [each.name for each in needed if not each.name.startswith(_LINKABLE)]:
        raise RuntimeError(f"The code needs {missing}, which it cannot be linked with.")
    return bytes(machine.emit_object(module))
