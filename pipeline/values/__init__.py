"""Text to typed values. A value that does not convert raises ValueError, with the reason."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pipeline.values.notation import (
    HiddenText,
    MachineText,
    Surroundings,
    UnsureText,
    storable,
    to_str,
)

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = [
    "HiddenText",
    "MachineText",
    "Surroundings",
    "UnsureText",
    "arrow_type",
    "converter",
    "to_str",
]

Converter = Callable[[Any, Surroundings], Any]

NUMBER_TYPES = ("int", "float", "decimal", "price")
TIME_TYPES = ("date", "datetime")
# Values that are read out of a text as a reader would read them.
READ_TYPES = (*NUMBER_TYPES, "currency", "bool", *TIME_TYPES)
PROSE_TYPES = ("text", "markdown", "sections")
TYPES = ("str", *READ_TYPES, "url", *PROSE_TYPES, "html", "json")
# The column of a datetime whose `format` has no zone, in a spec with no `timezone`.
WALL_TIME = "wall_time"
# Each type's module, which is loaded only for a spec that needs it, and the keys that it takes.
_CONVERTERS = {
    **dict.fromkeys(("int", "float", "decimal"), ("numbers", "locale")),
    **dict.fromkeys(("price", "currency"), ("money", "locale")),
    **dict.fromkeys(TIME_TYPES, ("dates", "locale", "format", "timezone")),
    WALL_TIME: ("dates", "locale", "format"),
    "url": ("urls",),
    "json": ("json_text",),
}
_TRUE = {"true", "yes", "y", "on", "1"}
_FALSE = {"false", "no", "n", "off", "0"}


def converter(name: str, **keys: str | None) -> Converter:
    """The function for the type `name`. `keys` are a field's locale, format and timezone."""
    if name not in _CONVERTERS:
        return _to_bool if name == "bool" else _to_text
    module, *taken = _CONVERTERS[name]
    convert: Converter = getattr(import_module(f"{__name__}.{module}"), f"to_{name}")
    given = {key: keys[key] for key in taken if keys.get(key)}
    return partial(convert, **given) if given else convert


def arrow_type(name: str) -> "pa.DataType":
    """The Arrow type that stores values of the type `name`."""
    import pyarrow as pa

    from pipeline.values.numbers import DECIMAL_DIGITS, PRICE_DIGITS

    return {
        "int": pa.int64(),
        "float": pa.float64(),
        "decimal": pa.decimal128(*DECIMAL_DIGITS),
        "price": pa.decimal128(*PRICE_DIGITS),
        "bool": pa.bool_(),
        "date": pa.date32(),
        "datetime": pa.timestamp("us", "UTC"),
        WALL_TIME: pa.timestamp("us"),
    }.get(name, pa.string())


def _to_text(value: object, around: Surroundings) -> str:
    return value if type(value) is str and value.isascii() else storable(to_str(value))


def _to_bool(value: object, around: Surroundings) -> bool:
    word = to_str(value).strip().lower()
    if word not in _TRUE and word not in _FALSE:
        raise ValueError("not true/false, yes/no, on/off or 1/0")
    return word in _TRUE
