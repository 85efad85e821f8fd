"""Text to typed values. A value that does not convert raises ValueError, with the reason."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

_TRUE = {"true", "yes", "y", "on", "1"}
_FALSE = {"false", "no", "n", "off", "0"}
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


def to_str(value: object) -> str:
    """Text. Numbers and truth values are spelt as XPath spells them."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _to_text(value: object) -> str:
    text = to_str(value)
    if not text.isascii():
        text.encode()  # Raises on a lone surrogate, which Arrow cannot store.
    return text


def _to_int(value: object) -> int:
    try:
        number = int(to_str(value))
    except ValueError:
        raise ValueError("not a whole number") from None
    if not -(2**63) <= number < 2**63:
        raise ValueError("too large for a 64-bit integer; use type str")
    return number


def _to_float(value: object) -> float:
    text = to_str(value).strip()
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        raise ValueError("not a number")
    return number


def _to_bool(value: object) -> bool:
    word = to_str(value).strip().lower()
    if word not in _TRUE and word not in _FALSE:
        raise ValueError("not true/false, yes/no, on/off or 1/0")
    return word in _TRUE


CONVERTERS: dict[str, Callable[[object], Any]] = {
    "str": _to_text,
    "int": _to_int,
    "float": _to_float,
    "bool": _to_bool,
}


def arrow_type(name: str) -> "pa.DataType":
    """The Arrow type that stores values of the spec's type `name`."""
    import pyarrow as pa

    return {"str": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}[name]
