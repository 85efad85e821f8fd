"""Arrow's values as BSON's."""

import itertools
import re
from collections.abc import Iterator
from decimal import Context, Decimal
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from bson import Decimal128, Int64

from pipeline.deliver import texts
from pipeline.errors import UsageError

_DECIMAL128 = Context(prec=34)
# MongoDB's limit is 100, of which the update around a value uses a few.
_MAX_DEPTH = 90


def type_name(kind: pa.DataType) -> str:
    """What `$type` calls the values that a column of this type gives."""
    if pa.types.is_temporal(kind):
        return "date"
    return {pa.string(): "string", pa.bool_(): "bool"}.get(kind, "number")


def fit_name(name: str) -> str:
    """MongoDB reads a dot as a path and a first `$` as an operator, and has its own `_id`."""
    return "_id_" if name == "_id" else re.sub(r"^\$|[.\0]", "_", name)


def _fraction(text: str) -> float | Decimal128:
    """A double, unless that would lose digits."""
    try:
        return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal128(text)
    except ArithmeticError:
        raise ValueError("no BSON number holds it") from None


_JSON = msgspec.json.Decoder(float_hook=_fraction)


class Converter:
    """Makes documents, and counts the values that BSON cannot hold exactly."""

    def __init__(self, schema: pa.Schema, names: list[str]) -> None:
        self._schema, self._names = schema, names
        self.cleaned = 0

    def __call__(self, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
        columns = map(self._column, batch.columns, map(texts.is_json, self._schema))
        return (dict(zip(self._names, row, strict=True)) for row in zip(*columns, strict=True))

    def _column(self, values: pa.Array, is_json: bool) -> list[Any]:
        kind = values.type
        if pa.types.is_list(kind):
            items = iter(self._column(values.flatten(), is_json))
            sizes = values.value_lengths().to_pylist()
            return [None if n is None else list(itertools.islice(items, n)) for n in sizes]
        if pa.types.is_struct(kind):
            names = [fit_name(field.name) for field in kind]
            if len(set(names)) < len(names):
                raise UsageError(
                    f"Two of the nested fields {', '.join(f.name for f in kind)} would have the "
                    "same name in MongoDB. Rename one in the spec."
                )
            columns = map(self._column, values.flatten(), map(texts.is_json, kind))
            return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        if pa.types.is_timestamp(kind):  # BSON's dates are UTC, and count milliseconds.
            exact = texts.in_utc(values)
            values = pc.floor_temporal(exact, unit="millisecond")
            self.cleaned += pc.not_equal(values, exact).true_count
        if pa.types.is_temporal(kind):
            return list(values.cast(pa.timestamp("ms")).to_pylist())
        if pa.types.is_decimal(kind):
            return [text and self._decimal(text) for text in texts.plain(values).to_pylist()]
        if pa.types.is_int64(kind):  # Or else the type would depend on the number's size.
            return [None if n is None else Int64(n) for n in values.to_pylist()]
        plain: list[Any] = values.to_pylist()
        return [text and self._json(text) for text in plain] if is_json else plain

    def _decimal(self, text: str) -> Decimal128:
        number = _DECIMAL128.create_decimal(text)
        self.cleaned += number != Decimal(text)
        return Decimal128(number)

    def _json(self, text: str) -> Any:
        """The parsed value, or the text itself if a document cannot hold that."""
        try:
            value = _JSON.decode(text)
            if _is_storable(value, _MAX_DEPTH):
                return value
        except (msgspec.DecodeError, RecursionError):
            pass
        self.cleaned += 1
        return text


def _is_storable(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        # Servers and drivers give keys such as `$ref` a meaning.
        if any(key.startswith("$") or "\0" in key for key in value):
            return False
        value = list(value.values())
    if isinstance(value, list):
        return depth > 0 and all(_is_storable(item, depth - 1) for item in value)
    return not isinstance(value, int) or -(2**63) <= value < 2**63
