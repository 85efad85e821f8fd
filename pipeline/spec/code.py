"""The user's Python functions: finding them by name, and noticing when they change."""

import ast
import functools
import hashlib
import importlib
import importlib.util
import inspect
import re
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pipeline.errors import SpecError
from pipeline.spec.document import Keys


def import_function(
    reference: str, folder: str | None, at: Keys = ("function",)
) -> Callable[..., Any]:
    """The function that `module:name` names. Modules beside the spec's file are found too."""
    module, _, name = reference.rpartition(":")
    if not module:
        raise SpecError(f'is "{reference}". Write module:function, such as shop:parse.', at)
    if (folder := folder or str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        function = getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        raise SpecError(
            f'"{reference}" cannot be loaded ({type(error).__name__}: {error}). '
            f"The module must be in {folder} or installed, under a name of its own.",
            at,
        ) from None
    if not callable(function):
        raise SpecError(f'"{reference}" is not a function. Name one that takes one argument.', at)
    return function  # type: ignore[no-any-return]


def describe(function: Callable[..., Any]) -> str:
    """The function's name, with a digest of the user's code that it can reach."""
    survey = _Survey([function])
    files = sorted(survey.modules.items())
    sources = [ast.unparse(_syntax(path)) for _, path in files]
    digest = hashlib.sha256("\0".join([*survey.facts, *sources]).encode(errors="replace"))
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{name} (code {digest.hexdigest()[:12]})"


def user_modules(functions: Iterable[Callable[..., Any]]) -> dict[str, Path]:
    """The source files, by module name, that `functions` need and that are not installed."""
    return _Survey(functions).modules


class _Survey:
    """Walks from functions to the constants, functions and modules that they use.

    A module counts as a whole, less comments and layout. Code in a script or notebook counts
    function by function, so that the rest of the script is free to change.
    """

    def __init__(self, functions: Iterable[object]) -> None:
        self.facts: list[str] = []
        self.modules: dict[str, Path] = {}
        self._seen: dict[int, object] = {}
        for function in functions:
            self._visit(function)

    def _visit(self, value: object) -> None:
        if isinstance(value, str | bytes | int | float | types.NoneType):
            self.facts.append(repr(value))
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            for part in self._parts(value):
                self._visit(part)

    def _parts(self, value: Any) -> Iterable[object]:
        if isinstance(value, types.ModuleType):
            self._add_module(value.__name__)
            return [value.__name__]
        if isinstance(value, types.CodeType):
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
        if isinstance(value, property):
            return [value.fget]
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__ if wrapped else None]
        if not _is_installed(type(value).__module__):
            return [type(value), getattr(value, "__dict__", None)]
        return [re.sub(r" at 0x\w+", "", repr(value))]

    def _definition(self, value: Any) -> Iterator[object]:
        yield value.__qualname__
        if isinstance(value, types.FunctionType):
            yield [value.__defaults__, value.__kwdefaults__]
            yield [cell.cell_contents for cell in value.__closure__ or ()]
        if _is_installed(value.__module__):
            return
        if self._add_module(value.__module__) and "<" not in value.__qualname__:
            return
        if isinstance(value, type):
            yield value.__bases__
            yield {k: v for k, v in vars(value).items() if callable(v) or not k.startswith("_")}
            return
        yield value.__code__
        for name in _names(value.__code__):
            if name in value.__globals__:
                yield value.__globals__[name]
            elif name.isidentifier():
                self._add_module(name)  # An import inside the function.

    def _add_module(self, name: str) -> bool:
        """Note a module of the user's, with those it imports. False if `name` is not one."""
        if name in self.modules:
            return True
        path = None if name == "__main__" else _source_file(name)
        if path is None or _is_installed(name):
            return False
        self.modules[name] = path
        parent = name.rpartition(".")[0]
        package = name if path.name == "__init__.py" else parent
        for imported in (parent, *_imports(_syntax(path), package)):
            self._add_module(imported)
        return True


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _syntax(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SpecError(f"{path}:{error.lineno}: {error.msg}. Fix the module.") from None


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _source_file(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    # Looking for a submodule imports its parent, which for a library can be slow.
    if file is None and name and ("." not in name or not _is_installed(name.partition(".")[0])):
        try:
            found = importlib.util.find_spec(name)
        except (ImportError, ValueError):
            return None
        file = found and found.origin
    return Path(file) if file and file.endswith(".py") else None


def _is_installed(name: str | None) -> bool:
    top = (name or "__main__").partition(".")[0]
    if top == "__main__":
        return False
    path = _source_file(top)
    if path is not None:
        return top == "pipeline" or any(map(path.resolve().is_relative_to, _library_folders()))
    # Without a source file it is built in, compiled, or a folder with no __init__.py.
    try:
        found = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    folders = list(found.submodule_search_locations or ()) if found else []
    if not folders:
        return found is not None
    return any(map(Path(folders[0]).resolve().is_relative_to, _library_folders()))


@functools.cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]
