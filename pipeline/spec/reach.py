"""What a function reaches: the constants, functions and modules that decide its results."""

import contextlib
import dis
import functools
import hashlib
import inspect
import re
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pipeline.spec import assigned, modules

# Their `repr` leaves out most of a large value.
_ARRAY_LIBRARIES = {"numpy", "pandas", "polars", "pyarrow"}


class Reach:
    """Walks from functions to all that they use.

    A module counts as a whole. Code in a script or notebook counts function by function, so that
    the rest of the script is free to change.
    """

    def __init__(self, functions: Iterable[object]) -> None:
        self.modules: dict[str, Path] = {}
        """The user's own, by name."""
        self.assigned: dict[str, dict[str, object]] = {}
        """By module: the values that the program, and not the functions, has given it."""
        self._names: set[str] = set()
        self._seen: dict[int, tuple[object, str]] = {}  # Holding a value keeps its id in use.
        self.digest = self._digest(list(functions))
        """Covers all but the modules' files."""
        while _count(found := self._find_assigned()) > _count(self.assigned):
            self.assigned = found
            self.digest += self._digest(found)  # Which may lead to further names and modules.

    def values_to_send(self) -> dict[str, dict[str, object]]:
        """By module: the assigned values, and those that the functions keep up themselves."""
        used, _ = modules.names_reached(self._names, self.modules.values())
        found = {}
        for name, path in self.modules.items():
            given = self.assigned.get(name, {})
            if values := given | assigned.working_values(name, path, used - given.keys()):
                found[name] = values
        return found

    def _find_assigned(self) -> dict[str, dict[str, object]]:
        used, changed = modules.names_reached(self._names, self.modules.values())
        return {
            name: values
            for name, path in sorted(self.modules.items())
            if (values := assigned.values(name, path, used - changed))
        }

    def _digest(self, value: object) -> str:
        if isinstance(value, str | bytes | int | float | types.NoneType):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, "a cycle")
            parts = "\0".join(map(self._digest, self._parts(value))).encode(errors="replace")
            self._seen[id(value)] = (value, hashlib.sha256(parts).hexdigest())
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterable[object]:
        if isinstance(value, types.ModuleType):
            self._add_module(value.__name__)
            return [value.__name__]
        if isinstance(value, types.CodeType):
            self._names.update(value.co_names)
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, types.FunctionType | type):
            return self._definition(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, dict):
            return [part for item in value.items() for part in item]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, re.Pattern):
            return [value.pattern, value.flags]
        if isinstance(value, property | functools.cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if isinstance(value, types.BuiltinMethodType):
            return [value.__qualname__, value.__self__]
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__ if wrapped else None]
        return self._instance(value)

    def _instance(self, value: Any) -> Iterable[object]:
        home = type(value).__module__
        if not modules.is_installed(home):
            return [type(value), object.__getstate__(value)]
        if home.partition(".")[0] in _ARRAY_LIBRARIES:
            from dask.tokenize import tokenize

            return [tokenize(value)]
        return [re.sub(r" at 0x\w+", "", repr(value))]

    def _definition(self, value: Any) -> Iterator[object]:
        yield value.__qualname__
        self._names.add(value.__qualname__.partition(".")[0])
        if _is_importable(value) and self._add_module(value.__module__):
            return
        if isinstance(value, types.FunctionType):
            yield [value.__defaults__, value.__kwdefaults__]
            for cell in value.__closure__ or ():
                with contextlib.suppress(ValueError):  # Not assigned yet.
                    yield cell.cell_contents
        if modules.is_installed(value.__module__):
            return
        if isinstance(value, type):
            yield value.__bases__
            yield {
                name: member
                for name, member in vars(value).items()
                if callable(member) or not name.startswith(("__", "_abc_"))
            }
            return
        yield value.__code__
        for step in _steps(value.__code__):
            if step.opname == "IMPORT_NAME":
                self._add_module(step.argval)
                for name in value.__code__.co_names:
                    self._add_module(f"{step.argval}.{name}")
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in value.__globals__:
                yield value.__globals__[step.argval]

    def _add_module(self, name: str) -> bool:
        """Note a module of the user's, with those it imports. False if `name` is not one."""
        if name not in self.modules and (path := modules.own_file(name)):
            self.modules[name] = path
            for imported in modules.imports(name, path):
                self._add_module(imported)
        return name in self.modules


def _count(values: dict[str, dict[str, object]]) -> int:
    return sum(map(len, values.values()))


def _is_importable(value: Any) -> bool:
    """Whether a worker gets the function or class from its module, and not as a copy."""
    found = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value or getattr(found, "__wrapped__", None) is value


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _steps(constant)
