"""The user's Python functions: finding them by name, sending them, and naming their version."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline.errors import SpecError

_spec_folders: set[str] = set()


def import_function(reference: str, folder: str | None) -> Callable[..., Any]:
    """The function that `module:name` names. Modules beside the spec's file are found too."""
    module, _, name = reference.rpartition(":")
    if not module:
        raise SpecError(f'is "{reference}". Write module:function, such as shop:parse.')
    _prefer(folder := folder or str(Path.cwd()))
    try:
        function = _import(module.removesuffix(".py"), name)
    except Exception as error:
        raise SpecError(
            f'"{reference}" cannot be loaded ({type(error).__name__}: {error}). '
            f"The module must be in {folder} or installed, under a name of its own."
        ) from None
    if not callable(function):
        raise SpecError(f'"{reference}" is not a function. Name one that takes one argument.')
    return function


def _import(module_name: str, name: str) -> object:
    from pipeline.spec.usage import is_own

    was_imported = module_name in sys.modules
    module = importlib.import_module(module_name)
    if was_imported and not hasattr(module, name) and module.__spec__ and is_own(module_name):
        importlib.reload(module)  # The function was added while a notebook was running.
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


def describe(function: Callable[..., Any]) -> str:
    """The function's name and version, in the form that `dataset.writer` compares."""
    from pipeline.spec.version import version_of

    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{name} ({version_of(function)})"


def dumps(value: object) -> bytes:
    """A pickle that needs none of the user's files: it holds the code and values that it uses."""
    from pipeline.spec.sending import Sender

    return Sender.of(value).output.getvalue()
