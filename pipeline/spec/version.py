"""A function's version: the hash of the pickle that is sent, less what is accidental in it.

That is files' names, line numbers, the order of sets, and which equal strings are one object.
Any other difference has the pages read again, which is always safe.
"""

import enum
import hashlib
import sys
import uuid
from types import CodeType, ModuleType
from typing import Any

from pipeline.spec.sending import Sender, is_library

# Hashes of code are compared only under one label. Change it with the way of hashing.
_LABEL = f"{sys.implementation.cache_tag}/2"
_CODE_PARTS = (
    "co_code", "co_exceptiontable", "co_consts", "co_names", "co_varnames", "co_freevars",
    "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags",
)  # fmt: skip
# Python makes these. They differ between equal classes, or appear when a class is used.
_CLASS_NOISE = {
    "__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl",
    "_value2member_map_",
}  # fmt: skip


def version_of(function: object) -> str:
    """A hash of the user's code, and one of everything, which is new if not all can be sent."""
    sent = _Canonical.of(function)
    code = hashlib.sha256(_text(frozenset(map(_text, sent.code))).encode())
    values = hashlib.sha256(sent.output.getbuffer() if sent.is_complete else uuid.uuid4().bytes)
    return f"code {code.hexdigest()[:12]} on {_LABEL}, values {values.hexdigest()[:16]}"


class _Canonical(Sender):
    """Its output is only hashed, and cannot be unpickled."""

    def __init__(self, mentioned: set[str]) -> None:
        super().__init__(mentioned)
        self._strings: dict[str, str] = {}
        self._sets: dict[int, tuple[object, object]] = {}  # Holding a set keeps its id in use.

    def persistent_id(self, value: Any) -> object:
        """What is written in place of `value`. Pickle asks this of every object."""
        kind = type(value)
        if kind is str:
            return self._strings.setdefault(value, value)
        if kind is CodeType:
            return [kind, _text(value)]
        if issubclass(kind, (set, frozenset)):
            if id(value) not in self._sets:
                content = [kind, sorted(value, key=repr), getattr(value, "__dict__", None)]
                self._sets[id(value)] = value, content
            return self._sets[id(value)][1]
        if issubclass(kind, ModuleType) and is_library(vars(value)):
            return [ModuleType, value.__name__]
        return None

    def _home(self, namespace: dict[str, Any]) -> object:
        return namespace.get("__name__")

    def _class(self, kind: type) -> Any:
        if (reduced := super()._class(kind)) is NotImplemented or len(reduced) == 2:
            return reduced
        content = {name: m for name, m in sorted(vars(kind).items()) if name not in _CLASS_NOISE}
        if str(kind.__doc__).startswith(f"{kind.__name__}("):  # A dataclass's may hold addresses.
            del content["__doc__"]
        members = list(map(vars, kind.__members__.values())) if issubclass(kind, enum.Enum) else []
        return str, (kind.__qualname__,), (type(kind), kind.__bases__, content, members)


def _text(value: object) -> str:
    """Code, or one of its constants."""
    if isinstance(value, CodeType):
        return f"code{_text(tuple(getattr(value, part) for part in _CODE_PARTS))}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, frozenset):
        return f"set({', '.join(sorted(map(_text, value)))})"
    return ascii(value)
