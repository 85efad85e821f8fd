"""The user's Python functions: finding them by name, and noticing when they change."""

import ast
import hashlib
import importlib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import RunError, SpecError
from pipeline.spec import assigned, modules
from pipeline.spec.document import Keys
from pipeline.spec.reach import Reach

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
        function = _import(module.removesuffix(".py"), name)
    except Exception as error:
        raise SpecError(
            f'"{reference}" cannot be loaded ({type(error).__name__}: {error}). '
            f"The module must be in {folder} or installed, under a name of its own.",
            at,
        ) from None
    if not callable(function):
        raise SpecError(f'"{reference}" is not a function. Name one that takes one argument.', at)
    return function


def _import(module_name: str, name: str) -> object:
    known = set(sys.modules)
    module = importlib.import_module(module_name)
    if module_name in known and not hasattr(module, name) and modules.own_file(module_name):
        importlib.reload(module)  # The function was added while a notebook was running.
    for fresh in sys.modules.keys() - known:
        if path := modules.own_file(fresh):
            assigned.note_fresh_import(fresh, path)
    return getattr(module, name)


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


class ModuleState(NamedTuple):
    """The user's modules as a run begins."""

    digests: dict[str, bytes]
    assigned: dict[str, dict[str, object]]


def module_state(functions: Iterable[Callable[..., Any]]) -> ModuleState:
    """The state of the modules that `functions` need, for `restore_modules` in another process."""
    reach = Reach(functions)
    digests = {name: modules.file_digest(path) for name, path in reach.modules.items()}
    values = reach.values_to_send()
    changed = {id(value) for found in values.values() for value in found.values()}
    # `from rules import TABLE` gives a changed table a second name.
    for name in reach.modules.keys() & sys.modules.keys() if changed else ():
        for key, value in vars(sys.modules[name]).items():
            if id(value) in changed and isinstance(value, dict | list | set):
                values.setdefault(name, {})[key] = value
    return ModuleState(digests, values)


def restore_modules(state: ModuleState) -> None:
    """Make this process's modules like the client's, or refuse if their files have changed."""
    for name, digest in state.digests.items():
        if (path := modules.source_file(name)) and modules.file_digest(path) != digest:
            raise RunError(
                f"{path} was edited during the run. Undo the edit and run again to resume, "
                "or run with --overwrite."
            )
    for name, values in state.assigned.items():
        vars(importlib.import_module(name)).update(values)


def describe(function: Callable[..., Any]) -> str:
    """The function's name, with a digest of all that it can reach, less comments and layout."""
    reach = Reach([function])
    sources = [ast.unparse(modules.syntax(path)) for _, path in sorted(reach.modules.items())]
    digest = hashlib.sha256("\0".join([reach.digest, *sources]).encode(errors="replace"))
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{name} (code {digest.hexdigest()[:12]})"


def user_modules(functions: Iterable[Callable[..., Any]]) -> dict[str, Path]:
    """The source files, by module name, that `functions` need and that are not installed."""
    return Reach(functions).modules
