"""Arrow's types as PostgreSQL's, and batches as the text that COPY reads."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pipeline.dataset.tables import is_nested
from pipeline.deliver import texts
from pipeline.errors import UsageError

_TYPES = {
    pa.string(): "text",
    pa.bool_(): "boolean",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.date32(): "date",
}
# A column of the first type may go into one of the others, if every value survives that.
_FAMILIES = [
    {"text", "character varying"},
    {"smallint", "integer", "bigint", "numeric"},
    {"real", "double precision"},
]
# An escape that jsonb takes, or else (in the group) one that it refuses: NUL, or half a pair.
_JSON_ESCAPE = re.compile(
    r"\\ud[89ab]..\\ud[c-f]..|(\\u0000|\\ud[89a-f]..)|\\.", re.IGNORECASE | re.DOTALL
)
# A string, or else (in the group) a number whose exponent or length may be past what jsonb takes.
_JSON_TOKEN = re.compile(
    r'"(?:\\.|[^"\\])*+"|(-?(?:[\d.]++[eE][-+]?\d{5,}|[\d.]{6001}[\d.eE+-]*))|[\d.]+'
)


def column_type(field: pa.Field) -> str:
    """The type of the field's column, as `format_type` spells it."""
    if is_nested(field.type):
        return "jsonb"
    kind = texts.item_type(field.type)
    if texts.is_json(field):
        name = "jsonb"
    elif pa.types.is_decimal(kind):
        name = "numeric"
    elif pa.types.is_timestamp(kind):
        name = f"timestamp {'with' if kind.tz else 'without'} time zone"
    elif kind in _TYPES:
        name = _TYPES[kind]
    else:
        raise UsageError(f'The column "{field.name}" has the type {kind}, which cannot be loaded.')
    return f"{name}[]" if pa.types.is_list(field.type) else name


def may_fit(wanted: str, found: str) -> bool:
    """Whether a column of the type `found` holds the same kind of value, if perhaps fewer."""
    names = {re.sub(r"\(.*\)|\[\]", "", name) for name in (wanted, found)}
    is_same_kind = len(names) == 1 or any(names <= family for family in _FAMILIES)
    return is_same_kind and wanted.endswith("[]") == found.endswith("[]")


class Encoder:
    """Makes CSV for COPY, and counts the values that it has to clean."""

    def __init__(self, schema: pa.Schema) -> None:
        self._spellings = [
            self._json if column_type(field).startswith("jsonb") else self._single
            for field in schema
        ]
        self.cleaned = 0

    def __call__(self, batch: pa.RecordBatch) -> memoryview:
        columns = list(map(_column, batch.columns, self._spellings))
        sink = pa.BufferOutputStream()
        # Arrow quotes all text and leaves null bare, which is how COPY tells "" from null.
        options = csv.WriteOptions(include_header=False)
        csv.write_csv(pa.RecordBatch.from_arrays(columns, batch.schema.names), sink, options)
        return memoryview(sink.getvalue()).cast("B")

    def _single(self, values: pa.Array) -> pa.Array:
        if not pa.types.is_string(values.type):
            return texts.plain(values)
        if texts.may_hold(values, "\0"):
            self.cleaned += pc.match_substring(values, "\0").true_count
            return pc.replace_substring(values, "\0", "")
        return values

    def _json(self, values: pa.Array) -> pa.Array:
        suspect = r"\\u(0000|[dD])|\d[eE][-+]?\d{5}|\d{100}"
        if not pc.match_substring_regex(values, suspect).true_count:
            return values
        mended = pa.array([text and _as_jsonb(text) for text in values.to_pylist()], pa.string())
        self.cleaned += pc.not_equal(mended, values).true_count
        return mended


def _column(values: pa.Array, spell: Callable[[pa.Array], pa.Array]) -> pa.Array:
    if is_nested(values.type):
        return spell(texts.as_json(values))
    if pa.types.is_list(values.type):
        return texts.listed(values, lambda items: texts.quoted(spell(items)), "{}")
    return spell(values)


def _as_jsonb(text: str) -> str:
    text = _JSON_ESCAPE.sub(lambda escape: "" if escape[1] else escape[0], text)
    return _JSON_TOKEN.sub(lambda token: f'"{token[1]}"' if token[1] else token[0], text)
