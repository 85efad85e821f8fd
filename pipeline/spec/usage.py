"""Which modules are the user's own, and which names and modules a function uses."""

import dis
import functools
import importlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType


def is_own(name: str | None) -> bool:
    """Whether a module is the user's source code, and no part of Python, a library or us."""
    top = (name or "__main__").partition(".")[0]
    if top in ("__main__", "pipeline"):
        return top == "__main__"
    if (module := sys.modules.get(name or "") or sys.modules.get(top)) is not None:
        file, folders = vars(module).get("__file__"), vars(module).get("__path__")
        if not file and not folders:  # Built in, or made by a program.
            return vars(module).get("__spec__") is None and name == top
    elif found := importlib.util.find_spec(top):
        file, folders = found.origin, found.submodule_search_locations
    else:
        return False
    if file:
        return file.endswith(".py") and not _is_installed(file)
    return not all(map(_is_installed, folders or ()))


@functools.cache
def _is_installed(path: str) -> bool:
    # One environment may borrow the libraries of another, as under `uv run --with`.
    folders = [sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")]
    folders += [p for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
    return any(Path(path).resolve().is_relative_to(Path(folder).resolve()) for folder in folders)


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def global_names(code: CodeType) -> set[str]:
    """The globals that the code reads or deletes."""
    steps = (step for part in nested(code) for step in dis.get_instructions(part))
    return {s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME", "DELETE_GLOBAL")}


def imported_modules(function: FunctionType) -> list[ModuleType]:
    """The user's modules that the function's body imports, imported now as a call would."""
    found: set[str] = set()
    for code in nested(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            # An import that fails here fails on the worker too, where the function may expect it.
            with suppress(ImportError):
                package = function.__globals__.get("__package__")
                name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                if is_own(name):
                    importlib.__import__(name, fromlist=members.argval or ())
                    parts = name.split(".")
                    found.update(".".join(parts[: n + 1]) for n in range(len(parts)))
    return [sys.modules[name] for name in sorted(found)]
