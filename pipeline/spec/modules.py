"""The user's own modules, as opposed to installed ones: their files and what they import."""

import ast
import functools
import hashlib
import importlib.util
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.errors import SpecError

# Those of dicts, lists and sets.
_CHANGING_METHODS = {
    "add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse",
    "setdefault", "sort", "update",
}  # fmt: skip


def own_file(name: str) -> Path | None:
    """The source file of a module of the user's. None for any other module."""
    path = None if name == "__main__" else source_file(name)
    return None if path is None or is_installed(name) else path


def file_digest(path: Path) -> bytes:
    """Changes with any edit."""
    return hashlib.sha256(path.read_bytes()).digest()


def syntax(path: Path) -> ast.Module:
    """The parsed file."""
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SpecError(f"{path}:{error.lineno}: {error.msg}. Fix the module.") from None


def imports(name: str, path: Path) -> Iterator[str]:
    """The names of all that a module may import, starting with its parent."""
    yield (parent := name.rpartition(".")[0])
    package = name if path.name == "__init__.py" else parent
    for node in ast.walk(syntax(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def names_reached(start: set[str], files: Iterable[Path]) -> tuple[set[str], set[str]]:
    """`start`, with every name that the definitions of those names mention, and so on.

    Second come the names whose values that code changes.
    """
    definitions: defaultdict[str, list[ast.stmt]] = defaultdict(list)
    waiting: list[ast.stmt] = []
    for statement in (statement for path in files for statement in syntax(path).body):
        match statement:
            case ast.FunctionDef(name, decorator_list=[]) | ast.ClassDef(name, decorator_list=[]):
                definitions[name].append(statement)
            case ast.Assign([ast.Name(name)], value) if not isinstance(value, ast.Call):
                definitions[name].append(statement)
            case ast.If(test=ast.Compare(left=ast.Name("__name__"))):
                pass
            case _:  # It may register a function or fill a table anywhere.
                waiting.append(statement)
    reached, changed = set(start), set[str]()
    waiting += (statement for name in start for statement in definitions.pop(name, ()))
    while waiting:
        changed.update(_names_changed(statement := waiting.pop()))
        for name in _names_in(statement):
            reached.add(name)
            waiting += definitions.pop(name, ())
    return reached, changed


def _names_changed(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Global(names):
                yield from names
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                yield from _owner(node)
            case ast.Attribute(value, method) if method in _CHANGING_METHODS:
                yield from _owner(value)


def _owner(node: ast.expr) -> Iterator[str]:
    """`CACHE` for `CACHE[a][b]` and for `rules.CACHE[a]`."""
    match node:
        case ast.Subscript(value):
            yield from _owner(value)
        case ast.Name(name) | ast.Attribute(ast.Name(), name):
            yield name


def _names_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
                yield name
            case ast.alias(name, str()):  # Imported under another name.
                yield name


def source_file(name: str) -> Path | None:
    """The .py file of any module that has one."""
    file = getattr(sys.modules.get(name), "__file__", None)
    # Looking for a submodule imports its parent, which for a library can be slow.
    if file is None and name and ("." not in name or not is_installed(name.partition(".")[0])):
        try:
            found = importlib.util.find_spec(name)
        except (ImportError, ValueError):
            return None
        file = found and found.origin
    return Path(file) if file and file.endswith(".py") else None


def is_installed(name: str | None) -> bool:
    """Whether a module is part of Python, of a library or of this package."""
    top = (name or "__main__").partition(".")[0]
    if top == "__main__":
        return False
    path = source_file(top)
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
