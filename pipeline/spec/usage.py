"""Which modules are the user's own, and which names and modules a function uses."""

import ast
import dis
import functools
import importlib
import importlib.util
import linecache
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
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
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(path).resolve().is_relative_to(Path(folder).resolve()) for folder in folders)


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def names(code: CodeType, *operations: str) -> set[str]:
    """The names to which the code applies any of the bytecode `operations`."""
    steps = (step for part in nested(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname in operations}


def stored_into(code: CodeType) -> set[str]:
    """The names that stand before `[key] = ` or `.setdefault` in the code."""
    steps = [step for part in nested(code) for step in dis.get_instructions(part)]
    stores = [s for s in steps if s.opname == "STORE_SUBSCR" or s.argval == "setdefault"]
    starts = {_start(step) for step in stores}
    return {s.argval for s in steps if isinstance(s.argval, str) and _start(s) in starts}


def is_seeded(name: str, file: str | None, sent: Collection[str]) -> bool:
    """Whether the user's files or notebook may fill the global `name` of the module at `file`.

    Assigning an empty mapping does not count. Nor do the functions named in `sent`, or others of
    the module that look things up in it, since they keep it as a cache.
    """

    def uses(node: ast.AST, is_home: bool) -> bool:
        if isinstance(node, ast.FunctionDef):
            text = ast.unparse(node)
            looks_up = re.search(rf"(?<![\w.]){name}\b(?!\[.*\] = |\.update\()", text)
            if node.name in sent or (is_home and looks_up):
                return False
        value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
        if value and re.fullmatch(r"\{\}|[\w.]*[dD]ict\(\w*\)", ast.unparse(value)):
            return False
        if isinstance(node, ast.Name):
            return is_home and node.id == name
        if isinstance(node, ast.Attribute) and node.attr == name:
            return ast.unparse(node.value) not in ("functools", "self", "cls")
        if isinstance(node, ast.ImportFrom):
            return node.module != "functools" and any(each.name == name for each in node.names)
        return any(uses(child, is_home) for child in ast.iter_child_nodes(node))

    for path, source in _own_sources(file):
        with suppress(SyntaxError):  # The file was edited since its import.
            if name in source and uses(ast.parse(source), path == file):
                return True
    return False


def _own_sources(file: str | None) -> Iterator[tuple[str | None, str]]:
    """Each loaded file of the user's with its text, and each cell of a notebook with None."""
    modules = {name: m for name, m in sys.modules.copy().items() if type(m) is ModuleType}
    files = {vars(module).get("__file__") for name, module in modules.items() if is_own(name)}
    for path in filter(None, files | {file}):
        yield path, "".join(linecache.getlines(path))
    if type(cells := getattr(sys.modules["__main__"], "In", None)) is list:
        yield from ((None, str(cell)) for cell in cells)


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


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
