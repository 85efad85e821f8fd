"""The user's Python functions: finding them by name, and noticing when they change."""

import ast
import contextlib
import dis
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

from pipeline.errors import RunError, SpecError
from pipeline.spec.document import Keys

# Their `repr` leaves out most of a large value.
_ARRAY_LIBRARIES = {"numpy", "pandas", "polars", "pyarrow"}
_spec_folders: set[str] = set()


def import_function(
    reference: str, folder: str | None, at: Keys = ("function",)
) -> Callable[..., Any]:
    """The function that `module:name` names. Modules beside the spec's file are found too."""
    module, _, name = reference.rpartition(":")
    if not module:
        raise SpecError(f'is "{reference}". Write module:function, such as shop:parse.', at)
    _prefer(folder := folder or str(Path.cwd()))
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


def _prefer(folder: str) -> None:
    """Make the modules in `folder` win over those of the same name beside earlier specs."""
    others = [other for other in _spec_folders if other != folder and other in sys.path]
    if folder not in sys.path or folder in _spec_folders:
        sys.path[:] = [path for path in sys.path if path != folder]
        sys.path.insert(min(map(sys.path.index, others), default=len(sys.path)), folder)
        _spec_folders.add(folder)
    importlib.invalidate_caches()
    for name, module in list(sys.modules.items()) if others else ():
        top, file = name.partition(".")[0], str(getattr(module, "__file__", ""))
        is_from_other = any(file.startswith(str(Path(other, top))) for other in others)
        if is_from_other and (Path(folder, f"{top}.py").exists() or Path(folder, top).is_dir()):
            del sys.modules[name]


def module_digests(functions: Iterable[Callable[..., Any]]) -> dict[str, bytes]:
    """The content of the user's modules, for `check_modules` in another process."""
    return {name: _digest(path) for name, path in user_modules(functions).items()}


def check_modules(digests: dict[str, bytes]) -> None:
    """A process that starts in mid-run must not import other code than the run began with."""
    for name, digest in digests.items():
        if (path := _source_file(name)) and _digest(path) != digest:
            raise RunError(
                f"{path} was edited during the run. Undo the edit and run again to resume, "
                "or run with --overwrite."
            )


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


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
        if isinstance(value, property | functools.cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if isinstance(value, types.BuiltinMethodType):
            return [value.__qualname__, value.__self__]
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__ if wrapped else None]
        return self._instance(value)

    def _instance(self, value: Any) -> Iterable[object]:
        home = type(value).__module__
        if not _is_installed(home):
            return [type(value), object.__getstate__(value)]
        if home.partition(".")[0] in _ARRAY_LIBRARIES:
            from dask.tokenize import tokenize

            return [tokenize(value)]
        return [re.sub(r" at 0x\w+", "", repr(value))]

    def _definition(self, value: Any) -> Iterator[object]:
        yield value.__qualname__
        if isinstance(value, types.FunctionType):
            yield [value.__defaults__, value.__kwdefaults__]
            for cell in value.__closure__ or ():
                with contextlib.suppress(ValueError):  # Not assigned yet.
                    yield cell.cell_contents
        if _is_installed(value.__module__):
            return
        if _is_importable(value) and self._add_module(value.__module__):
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
