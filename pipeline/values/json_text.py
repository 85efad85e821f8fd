"""JSON, read as pages write it and stored as compact text."""

import json
import re
from decimal import localcontext
from typing import Any

import msgspec

from pipeline.values.notation import EXACT, Surroundings, storable

# An escaped backslash, a whole surrogate pair, or (in the group) half a pair, which Arrow cannot
# store.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.I)
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_SORTER = msgspec.json.Encoder(decimal_format="number", order="sorted")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


# Pages put line breaks inside strings. Decimal keeps the digits of 19.90.
_DECODER = json.JSONDecoder(strict=False, parse_float=EXACT.create_decimal, parse_constant=_refuse)
_STRICT_DECODER = msgspec.json.Decoder(float_hook=EXACT.create_decimal)


def parse_json(text: str) -> Any:
    """The value that `text` holds. Raises ValueError if it is not JSON."""
    try:
        try:
            return _STRICT_DECODER.decode(text)  # It is faster, and most JSON is right.
        except ValueError:
            return _DECODER.decode(_paired(text))
    except (RecursionError, ArithmeticError):
        raise ValueError("too deeply nested, or a number is out of range") from None


def parse_json_start(text: str, start: int) -> tuple[Any, int] | None:
    """The JSON value that begins at `start`, if one does, and where it ends."""
    try:
        return _DECODER.raw_decode(_paired(text), start)
    except (ValueError, RecursionError, ArithmeticError):
        return None


def _paired(text: str) -> str:
    """The text with U+FFFD's escape for each half of a surrogate pair. Positions stay the same."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPES.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)


def dump_json(value: object) -> str:
    """Compact JSON."""
    try:
        with localcontext(EXACT):
            return _ENCODER.encode(value).decode()
    except (TypeError, RecursionError, UnicodeError) as error:
        raise ValueError(f"cannot be written as JSON: {error}") from None


def with_sorted_keys(text: str) -> str:
    """The same JSON, whatever the order of its objects' keys."""
    return _SORTER.encode(parse_json(text)).decode()


def to_json(value: object, around: Surroundings) -> str:
    """Text must be JSON already; any other value is written as JSON."""
    if isinstance(value, str):
        try:
            value = parse_json(storable(value))
        except ValueError as error:
            reason = getattr(error, "msg", error)
            raise ValueError(f"not JSON ({reason}); `regex` can pick it out of a script") from None
    return dump_json(value)
