"""A hash of all that is sent with a function, which is equal in any process for equal content.

A pickle's bytes will not do: they hold file names, line numbers, and sets in any order.
"""

import enum
import hashlib
import pickle
import re
import uuid
from collections.abc import Iterable, MutableMapping
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any

from pipeline.errors import UsageError
from pipeline.spec import receiving, sending, usage

_ATOMS = {str, bytes, int, float, complex, bool, NoneType}
_CACHE_NAME = re.compile(r"(?:^|_)(?:cache|memo)(?:$|_)", re.IGNORECASE)
# These differ between equal classes, or appear when a class is used.
_CLASS_NOISE = {
    "__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__",
    "_abc_impl", "_value2member_map_",
}  # fmt: skip
# Instances from these modules hold the user's values, which a new import would lose.
_CONTAINER_MODULES = {"builtins", "collections", "functools", "types"}


class Version:
    """Walks a value as `sender` will pickle it, and tells `sender` what the code in it uses."""

    def __init__(self, value: object) -> None:
        self.sender = sending.Sender()
        self._cache_names: set[str] = set()
        self._caches: set[int] = set()
        self._functions: set[str] = set()
        known = None
        # A name that is met late may select more from a module that was met early.
        while known != (known := self._knowledge()):
            self._seen: dict[int, tuple[object, str]] = {}  # Holding a value keeps its id in use.
            self._code: set[str] = set()
            self._is_known = True
            try:
                digest = self._digest(value)
            except (_Unsendable, RecursionError) as error:
                raise UsageError(
                    f"The spec's functions cannot be sent to the workers ({error}). Open files "
                    "and connections inside a function; @functools.cache keeps them open."
                ) from None
        is_known = self._is_known and not self.sender.mentioned & {"import_module", "__import__"}
        self.code = _hash(sorted(self._code))[:12]
        """Covers the user's code alone."""
        self.values = (digest if is_known else uuid.uuid4().hex)[:16]
        """Covers everything. It never repeats if a worker imports something from its file."""

    def _knowledge(self) -> tuple[int, ...]:
        sender = self.sender
        noted = sender.mentioned, sender.replaced, self._cache_names, self._caches, self._functions
        return tuple(map(len, noted))

    def _digest(self, value: Any) -> str:
        kind = type(value)
        if kind in _ATOMS:
            return hashlib.sha256(value).hexdigest() if kind is bytes else ascii(value)
        if id(value) in self._caches:
            return "a cache"
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, f"a cycle to {getattr(kind, '__name__', '')}")
            if isinstance(value, FunctionType | type | ModuleType):
                self._seen[id(value)] = (value, f"a cycle to {value.__name__}")
            try:
                parts = [kind.__name__, *map(self._digest, self._parts(value))]
            except _Unsendable:
                del self._seen[id(value)]
                raise
            self._seen[id(value)] = (value, _hash(parts))
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind in (list, tuple):
            return _flattened(list(value))
        if kind is dict:
            return _flattened([*value, *value.values()])
        if kind in (set, frozenset):
            return sorted(map(self._digest, value))
        if kind in (bytearray, pickle.PickleBuffer):
            return [memoryview(value).tobytes("A")]
        if kind is CodeType:
            return _code_parts(value)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, ModuleType):
            if sending.is_library(vars(value)):
                return [value.__name__]
            return self._globals(vars(value), self.sender.used_attributes(value))
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, enum.Enum):
            return [kind, vars(value)]
        return self._instance(value)

    def _function(self, function: FunctionType) -> list[object]:
        if sending.is_importable(function):
            return [function.__module__, function.__qualname__]
        code, defaults = function.__code__, function.__defaults__ or ()
        cells = [sending.cell_content(c).get("cell_contents") for c in function.__closure__ or ()]
        bound = dict(zip(code.co_freevars, cells, strict=True)) | (function.__kwdefaults__ or {})
        bound |= zip(code.co_varnames[: code.co_argcount][::-1], defaults[::-1], strict=False)
        self._cache_names.update(filter(_CACHE_NAME.search, usage.stored_into(code)))
        self._functions.add(code.co_name)
        self._note_caches(bound)
        parts = [function.__name__, code, bound, vars(function), function.__annotations__]
        if sending.is_library(function.__globals__):
            return parts
        self.sender.mentioned.update(*(part.co_names for part in usage.nested(code)))
        self._code.add(self._digest(code))
        used = self._globals(function.__globals__, self.sender.used_globals(function))
        return [*parts, used, usage.imported_modules(function)]

    def _globals(self, namespace: dict[str, Any], used: dict[str, Any]) -> list[object]:
        file = namespace.get("__file__")
        for name in self._cache_names & used.keys():
            is_empty = isinstance(used[name], MutableMapping) and not used[name]
            if is_empty or not usage.is_seeded(name, file, self._functions):
                self._note_caches({name: used[name]})
        parts: list[object] = []
        for name, value in used.items():
            try:
                parts += [name, self._digest(value)]
                if id(value) in self._caches and not _can_be_pickled(value):
                    self.sender.replaced[id(value)] = sending.Deferred(dict)
            except _Unsendable as error:
                self._replace(namespace, name, error)
            if id(namespace[name]) in self.sender.replaced:
                if id(namespace[name]) in self._caches:
                    parts[-1] = "a cache"
                else:
                    self._is_known = False
        return parts

    def _replace(self, namespace: dict[str, Any], name: str, error: Exception) -> None:
        """Find another way for a global that cannot be pickled, or refuse it."""
        value = namespace[name]
        home = type(value).__module__
        is_opaque = home not in _CONTAINER_MODULES and not usage.is_own(home)
        remade = sending.by_import(namespace, name)
        if is_opaque and remade and not isinstance(value, type):
            self.sender.replaced[id(value)] = remade
        elif name not in self.sender.mentioned:  # It came only with its whole module.
            self.sender.replaced[id(value)] = None
        else:
            raise _Unsendable(f"{name}: {error}")

    def _class(self, kind: type) -> list[object]:
        if len(reduced := _reduced(self.sender, kind)) <= 2:
            self._is_known &= receiving.made_by_import not in reduced[:1]
            return [kind.__module__, kind.__qualname__]
        members = {name: m for name, m in sorted(vars(kind).items()) if name not in _CLASS_NOISE}
        self._note_caches(members)
        return [kind.__qualname__, type(kind), kind.__bases__, members]

    def _instance(self, value: Any) -> list[object]:
        reduced = _reduced(self.sender, value)
        if not reduced:  # Pickled by name.
            module, name = getattr(value, "__module__", "builtins"), value.__reduce_ex__(2)
            if usage.is_own(module):
                raise _Unsendable(f"{module}.{name} can be pickled only by its name")
            return [module, name]
        make, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict):
            self._note_caches(state)
        if isinstance(value, set | frozenset):
            arguments = (type(value), set(value))
        return [make, arguments, state, list(items or ()), list(pairs or ())]

    def _note_caches(self, namespace: dict[str, Any]) -> None:
        """A mapping that is called a cache, and that a function stores into, does not count."""
        for name in self._cache_names & namespace.keys():
            if isinstance(namespace[name], MutableMapping):
                self._caches.add(id(namespace[name]))


class _Unsendable(Exception):
    """A value cannot be pickled."""


def _reduced(sender: sending.Sender, value: Any) -> tuple[Any, ...]:
    """The steps that pickle takes to rebuild `value`. Empty if it sends only a name."""
    try:
        reduced = sender.reducer_override(value)
        if reduced is NotImplemented and not isinstance(value, type):
            special = sender.dispatch_table.get(type(value))
            reduced = special(value) if special else value.__reduce_ex__(sender.proto)
    except Exception as error:  # An object's own `__reduce__` may raise anything.
        raise _Unsendable(error) from None
    return reduced if isinstance(reduced, tuple) else ()


def _flattened(items: list[object]) -> list[object]:
    """A large table of plain values is hashed in one step."""
    return ["plain", ascii(items)] if _ATOMS.issuperset(map(type, items)) else ["mixed", *items]


def _can_be_pickled(value: object) -> bool:
    try:
        sending.Sender().dump(value)
    except Exception:
        return False
    return True


def _code_parts(code: CodeType) -> list[object]:
    signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars
    return [code.co_code, code.co_exceptiontable, code.co_consts, signature, names]


def _hash(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
