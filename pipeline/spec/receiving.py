"""What a worker calls to rebuild the functions that `sending` pickled."""

import builtins
import decimal
import functools
import importlib
import importlib.util
import locale
import sys
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pipeline.errors import RunError

_COPY = "__pipeline_copy__"


def new_module(
    copies: dict[str, ModuleType], identity: dict[str, Any], withheld: set[str]
) -> ModuleType:
    """An empty copy of a user's module. Its `import` statements look in `copies` first."""

    def missing(name: str) -> Any:
        if name in withheld:  # An AttributeError could be swallowed, and give a wrong value.
            raise RunError(
                f"{module.__name__}.{name} was not sent to the workers, because no function "
                "names it. Name it in the function."
            )
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    module = ModuleType("copy")
    own_builtins = vars(builtins) | {"__import__": functools.partial(_import, copies)}
    vars(module).update(identity, __builtins__=own_builtins, __getattr__=missing, **{_COPY: True})
    return module


def publish(copies: dict[str, ModuleType], module: ModuleType) -> ModuleType:
    """Make a copy importable. It never displaces a real module, as in the user's own process."""
    name = module.__name__
    copies[name] = module
    if _COPY in vars(sys.modules.get(name, module)):
        sys.modules[name] = module
    return module


def _import(
    copies: dict[str, ModuleType],
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    full = (
        importlib.util.resolve_name("." * level + name, globals["__package__"]) if level else name
    )
    if full in copies:
        return copies[full if fromlist else full.partition(".")[0]]
    return builtins.__import__(name, globals, locals, fromlist, level)


def library(name: str, submodules: Iterable[str] = ()) -> ModuleType:
    """An installed module, with the submodules that the functions use through it."""
    for submodule in submodules:
        importlib.import_module(submodule)
    return importlib.import_module(name)


def new_function(code: CodeType, home: ModuleType, cells: Any) -> FunctionType:
    """A function whose globals are those of `home`."""
    return FunctionType(code, vars(home), closure=cells)


def fill_function(
    function: FunctionType, state: tuple[dict[str, Any], dict[str, Any], Any]
) -> None:
    """Give a function its attributes and globals. The modules that it imports come last."""
    attributes, used, _ = state
    function.__globals__.update(used)
    set_attributes(function, attributes)


def set_attributes(target: object, attributes: dict[str, Any]) -> None:
    """Fill a module or a cell. Doing so after it exists lets its content refer back to it."""
    for name, value in attributes.items():
        setattr(target, name, value)


def fill_enum(kind: Any, state: tuple[Callable[..., Any], Any, dict[str, dict[str, Any]]]) -> None:
    """Fill an enum as cloudpickle does, then restore what `__init__` gave its members."""
    fill, content, members = state
    fill(kind, content)
    for name, attributes in members.items():
        vars(kind[name]).update(attributes)


def cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    """The function under an empty `lru_cache`."""
    return functools.lru_cache(**parameters)(function)


def sqlite(path: str, content: Any, isolation_level: Any) -> Any:
    """A connection to the file `path`, or else to a database in memory that holds `content`."""
    import sqlite3
    from pathlib import Path

    address = f"{Path(path).as_uri()}?mode=rw" if path else ":memory:"
    connection = sqlite3.connect(
        address, uri=True, isolation_level=isolation_level, check_same_thread=False
    )
    if content and not path:
        connection.deserialize(content)
    return connection


def made_by_import(module: str, name: str, root: str) -> Any:
    """A value that cannot be pickled, such as a client, as importing its module makes it."""
    copies = {key: m for key, m in sys.modules.items() if _COPY in getattr(m, "__dict__", ())}
    for key in copies:
        del sys.modules[key]
    sys.path.append(root)
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        raise RunError(
            f"{module}.{name} cannot be pickled, and a worker could not make it by importing "
            f"{module} ({type(error).__name__}: {error}). Make it in a function under "
            "@functools.cache."
        ) from None
    finally:
        sys.path.remove(root)
        sys.modules.update(copies)


def under_settings(
    arithmetic: dict[str, Any], traps: list[str], locales: dict[str, str], value: object
) -> object:
    """`value`, once this process has the user's decimal context and locale."""
    decimal.setcontext(decimal.Context(traps=[getattr(decimal, t) for t in traps], **arithmetic))
    for kind, name in locales.items():
        locale.setlocale(getattr(locale, kind), name)
    return value
