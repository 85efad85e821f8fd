"""Pickling the user's functions by value, with the parts of their own modules that they use.

cloudpickle's own way with modules is not enough. It sends a whole module or none of it, parts a
module from its functions' globals, and misses an import in a function's body.
"""

import decimal
import enum
import functools
import inspect
import io
import locale
import marshal
import os
import re
import sys
import threading
import typing
import weakref
from dataclasses import dataclass
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, Self

import cloudpickle

from pipeline.errors import UsageError
from pipeline.spec import receiving, usage

Reduced = tuple[Any, ...]

_LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}
_LRU_CACHE = type(functools.cache(len))
_IDENTITY = ("__name__", "__package__", "__file__", "__path__")
_ATTRIBUTES = (*functools.WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__", "__dict__")
# With these, code can use a value without naming it.
_ANY_GLOBAL = {"globals", "eval", "exec"}
_ANY_ATTRIBUTE = {
    "getattr", "hasattr", "vars", "dir", "eval", "__dict__", "getmembers", "attrgetter",
    "methodcaller",
}  # fmt: skip
# cloudpickle's list of modules to send by value is shared by all threads.
_registry_lock = threading.Lock()


@dataclass(eq=False)
class Deferred:
    """Stands for what a worker gets by calling `make`."""

    make: Any
    arguments: tuple[Any, ...] = ()

    def __reduce__(self) -> Reduced:
        return self.make, self.arguments


class Sender(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler for one value. Use `of`."""

    def __init__(self, mentioned: set[str]) -> None:
        self.output = io.BytesIO()
        super().__init__(self.output)
        self.mentioned = set(mentioned)
        """Every name in the user's code. Of a module, only these attributes are sent."""
        self.code: list[CodeType] = []
        self.is_complete = not mentioned & {"import_module", "__import__"}
        """False if a worker may take something from a file of the user's."""
        self._copies: dict[str, ModuleType] = {}
        self._homes: dict[int, Deferred] = {}
        self._faults: dict[int, Exception | None] = {}
        self._library_values: dict[str, dict[int, str]] = {}

    @classmethod
    def of(cls, value: object) -> Self:
        """A pickler whose `output` holds `value`."""
        mentioned: set[str] = set()
        while True:
            sender = cls(mentioned)
            try:
                sender.dump(_with_settings(value))
            except Exception as error:  # An object's own `__reduce__` may raise anything.
                raise UsageError(
                    f"The spec's functions cannot be sent to the workers ({error}). Open files "
                    "and connections inside a function; @functools.cache keeps them open."
                ) from None
            # A name that is met late may select more from a module that was met early.
            if mentioned == (mentioned := sender.mentioned):
                return sender

    def reducer_override(self, value: Any) -> Any:
        """How to rebuild `value`, or NotImplemented for pickle's own way."""
        kind = type(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if kind is FunctionType:
            return NotImplemented if _is_importable(value) else self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if hasattr(kind, "__plain_reduce__"):
            return value.__plain_reduce__()
        if reduced := self._library_value(value) or _standard_value(value):
            return reduced
        home = getattr(value, "__module__", "builtins")
        is_own = kind not in self.dispatch_table and usage.is_own(home)
        if is_own and isinstance(name := value.__reduce_ex__(self.proto), str):
            raise TypeError(f"{name} can be pickled only by its name")
        return NotImplemented

    def _globals(self, namespace: dict[str, Any], names: set[str]) -> dict[str, Any]:
        """What is sent for those of the names that the namespace has."""
        sent = {}
        for name in sorted(names & namespace.keys() - {"__builtins__"}):
            if id(value := namespace[name]) not in self._faults:
                self._faults[id(value)] = _Trial(set()).fault(value)
            if (fault := self._faults[id(value)]) is None:
                sent[name] = value
            elif _is_library_object(value) and (made := self._import(namespace, name)):
                sent[name] = made
            elif name in self.mentioned:  # Otherwise it came only with its whole module.
                raise TypeError(f"{name}: {fault}")
        return sent

    def _import(self, namespace: dict[str, Any], name: str) -> Deferred | None:
        """Have a worker import the module for one value. None for a script or a notebook."""
        module, file = namespace.get("__name__", "__main__"), namespace.get("__file__")
        if module == "__main__" or not file:
            return None
        self.is_complete = False
        root = Path(file).absolute().parents[module.count(".") + ("__path__" in namespace)]
        return Deferred(receiving.made_by_import, (module, name, str(root)))

    def _home(self, namespace: dict[str, Any]) -> object:
        """The one copy of a namespace that a module and its functions share."""
        if id(namespace) not in self._homes:
            identity = {key: namespace[key] for key in _IDENTITY if key in namespace}
            if "__path__" in identity:
                identity["__path__"] = list(identity["__path__"])
            arguments = (self._copies, identity, _ordinary(namespace))
            self._homes[id(namespace)] = Deferred(receiving.new_module, arguments)
        return self._homes[id(namespace)]

    def _module(self, module: ModuleType) -> Reduced:
        if is_library(vars(module)):
            prefix = f"{module.__name__}."
            inner = [name for name in list(sys.modules) if name.startswith(prefix)]
            used = [n for n in inner if self.mentioned.issuperset(n[len(prefix) :].split("."))]
            return receiving.library, (module.__name__, used)
        names = self.mentioned | {"__getattr__"}
        if names & _ANY_ATTRIBUTE or "__getattr__" in vars(module):
            names |= _ordinary(vars(module))
        content = self._globals(vars(module), names - {"__spec__", "__loader__"})
        return _filled(receiving.publish, (self._copies, self._home(vars(module))), content)

    def _function(self, function: FunctionType) -> Reduced:
        code, namespace = function.__code__, function.__globals__
        attributes = {name: getattr(function, name) for name in _ATTRIBUTES}
        home: object
        state: tuple[object, ...]
        if is_library(namespace):  # Such as the wrapper that a decorator made.
            home, state = sys.modules[namespace["__name__"]], (attributes, {}, [])
        else:
            self.code.append(code)
            self.mentioned.update(*(part.co_names for part in usage.nested(code)))
            if (names := usage.global_names(code)) & _ANY_GLOBAL:
                names |= _ordinary(namespace)
            home = self._home(namespace)
            state = (attributes, self._globals(namespace, names), usage.imported_modules(function))
        arguments = (code, home, function.__closure__)
        return receiving.new_function, arguments, state, None, None, receiving.fill_function

    def _class(self, kind: type) -> Any:
        module = sys.modules.get(kind.__module__)
        with _registry_lock:
            registered = cloudpickle.list_registry_pickle_by_value()
            is_new = module and module.__name__ not in registered and usage.is_own(kind.__module__)
            if is_new:
                cloudpickle.register_pickle_by_value(module)
            try:
                reduced = super().reducer_override(kind)
            finally:
                if is_new:
                    cloudpickle.unregister_pickle_by_value(module)
        if reduced is NotImplemented or len(reduced) == 2:
            return reduced
        if _has_compiled_metaclass(kind):
            if remade := module and self._import(vars(module), kind.__qualname__):
                return remade.__reduce__()
            raise TypeError(f"the class {kind.__qualname__} must be defined in a module")
        make, arguments, state, _, _, fill = reduced
        if issubclass(kind, enum.Enum):
            members = {name: vars(member) for name, member in kind.__members__.items()}
            state, fill = (fill, state, members), receiving.fill_enum
        return make, _untracked(arguments), state, None, None, fill

    def _library_value(self, value: object) -> Reduced | None:
        """A library's own instance, such as `os.environ` or a sentinel, is the worker's own."""
        home = type(value).__module__
        if home not in self._library_values:
            namespace = getattr(sys.modules.get(home), "__dict__", {})
            items = list(namespace.items()) if home != "builtins" and is_library(namespace) else []
            self._library_values[home] = {id(member): name for name, member in items}
        if name := self._library_values[home].get(id(value)):
            return getattr, (sys.modules[home], name)
        return None


class _Trial(Sender):
    """Tries one global, without those that its functions use: each has a trial of its own."""

    def fault(self, value: object) -> Exception | None:
        try:
            self.dump(value)
        except Exception as error:
            return error
        return None

    def _globals(self, namespace: dict[str, Any], names: set[str]) -> dict[str, Any]:
        return {}


def _with_settings(value: object) -> Deferred:
    """`value`, with the settings of the standard library that change what a function returns."""
    context = decimal.getcontext()
    arithmetic = {name: getattr(context, name) for name in ("prec", "rounding", "Emin", "Emax")}
    traps = sorted(signal.__name__ for signal, is_on in context.traps.items() if is_on)
    kinds = ("LC_NUMERIC", "LC_MONETARY", "LC_TIME", "LC_COLLATE")
    locales = {kind: locale.setlocale(getattr(locale, kind)) for kind in kinds}
    return Deferred(receiving.under_settings, (arithmetic, traps, locales, value))


def is_library(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a module that a worker imports for itself."""
    name = namespace.get("__name__", "")
    return getattr(sys.modules.get(name), "__dict__", None) is namespace and not usage.is_own(name)


def _is_importable(value: Any) -> bool:
    """Whether a worker finds the function or class in a library, by its name."""
    found = sys.modules.get(value.__module__)
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is value and not usage.is_own(value.__module__)


def _is_library_object(value: object) -> bool:
    """Python's containers do not count: they hold the user's values, which an import would lose."""
    home = type(value).__module__
    is_container = home in ("builtins", "collections", "functools", "types")
    return not (is_container or isinstance(value, type) or usage.is_own(home))


def _filled(make: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Reduced:
    return make, arguments, attributes, None, None, receiving.set_attributes


def _ordinary(namespace: dict[str, Any]) -> set[str]:
    return {name for name in namespace if not name.startswith("__")}


def _has_compiled_metaclass(kind: type) -> bool:
    """Such a class, as of msgspec or ctypes, would silently lose its fields in cloudpickle."""
    metaclasses = set(inspect.getmro(type(kind))) - {type, object}
    return any(isinstance(vars(one).get("__new__"), BuiltinFunctionType) for one in metaclasses)


def _untracked(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """With cloudpickle's id, unpickling a class in the user's process would overwrite theirs."""
    return tuple(
        None if isinstance(a, str) and re.fullmatch("[0-9a-f]{32}", a) else a for a in arguments
    )


def _standard_value(value: Any) -> Reduced | None:
    """What modules commonly hold, and pickle either refuses or sends by name."""
    kind = type(value)
    if kind is CodeType:
        return marshal.loads, (marshal.dumps(value),)
    if kind is CellType:
        is_empty = value == CellType()
        return _filled(kind, (), {} if is_empty else {"cell_contents": value.cell_contents})
    if kind is _LRU_CACHE and not _is_importable(value):
        own = {n: vars(value)[n] for n in sorted(_ordinary(vars(value)) - {"cache_parameters"})}
        return _filled(receiving.cached, (value.__wrapped__, value.cache_parameters()), own)
    if kind is threading.local:
        return _filled(kind, (), vars(value))
    if kind in _LOCKS:
        return _LOCKS[kind], ()
    if kind in (typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple):
        return kind, (value.__name__,)
    if kind is typing.NewType:
        return kind, (value.__name__, value.__supertype__)
    if kind in (weakref.WeakKeyDictionary, weakref.WeakValueDictionary):
        return kind, (), None, None, iter(list(value.items()))
    if (kind.__module__, kind.__name__) == ("sqlite3", "Connection"):
        return _sqlite(value)
    return None


def _sqlite(connection: Any) -> Reduced:
    cursor = connection.cursor()
    cursor.row_factory = None
    path = os.fsdecode(cursor.execute("PRAGMA database_list").fetchone()[2])
    if path:  # The worker ignores these. They make a change to the file a change of version.
        files = [file.stat() for file in (Path(path), Path(f"{path}-wal")) if file.exists()]
        content = [(file.st_size, file.st_mtime_ns) for file in files if file.st_size]
    else:
        content = cursor.execute("PRAGMA page_count").fetchone()[0] and connection.serialize()
    settings = {name: getattr(connection, name) for name in ("row_factory", "text_factory")}
    return _filled(receiving.sqlite, (path, content, connection.isolation_level), settings)
