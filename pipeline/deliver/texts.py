"""Whole columns as text. Arrow does the work, so no value becomes a Python object."""

import json
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

# JSON forbids the first 32. Some readers of JSON Lines take the others for the end of a line.
_ESCAPES = {chr(code): json.dumps(chr(code))[1:-1] for code in (*range(32), 0x85, 0x2028, 0x2029)}


def spec_type(field: pa.Field) -> str:
    """The field's type in its spec, for those that are stored as text but are more than that."""
    return str((field.metadata or {}).get(b"type", b"").decode())


def is_json(field: pa.Field) -> bool:
    """Whether the column's values, or its lists' items, are JSON text."""
    return spec_type(field) == "json"


def item_type(kind: pa.DataType) -> pa.DataType:
    """The type of a list's items, or else the type itself."""
    return kind.value_type if pa.types.is_list(kind) else kind


def constant(text: str | None) -> pa.Scalar:
    """For Arrow's functions. Given a `str`, they would import pandas to convert it."""
    if text is None:
        return pa.nulls(1, pa.string())[0]
    content = text.encode()
    ends = pa.py_buffer(bytes(4) + len(content).to_bytes(4, "little"))
    return pa.StringArray.from_buffers(1, ends, pa.py_buffer(content))[0]


def may_hold(texts: pa.Array, piece: str) -> bool:
    """False if no value has `piece` in it. Much faster than a search value by value."""
    return piece.encode() in _content(texts)


def replaced(texts: pa.Array, spellings: Mapping[str, str]) -> pa.Array:
    """With each of `spellings` applied in turn. None may bring in a later one's key."""
    content = _content(texts)
    for old, new in spellings.items():
        if old.encode() in content:
            texts = pc.replace_substring(texts, old, new)
    return texts


def join(*pieces: pa.Array | str, null: str | None = None) -> pa.Array:
    """The pieces end to end, row by row. A null is spelt as `null`, or else makes its row null."""
    arguments = [constant(piece) if isinstance(piece, str) else piece for piece in (*pieces, "")]
    options = {} if null is None else {"null_handling": "replace", "null_replacement": null}
    return pc.binary_join_element_wise(*arguments, **options)


def quoted(texts: pa.Array) -> pa.Array:
    """In double quotes, with the backslash escapes that JSON and PostgreSQL's arrays share."""
    return join('"', replaced(texts, {"\\": "\\\\", '"': '\\"'}), '"')


def listed(lists: pa.Array, spell: Callable[[pa.Array], pa.Array], brackets: str) -> pa.Array:
    """Each list between two `brackets`, its items written by `spell` with commas between."""
    ends = pc.subtract(lists.offsets, lists.offsets[0])
    items = lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]
    spelt = pc.coalesce(spell(items), constant("null"))
    rebuilt = pa.ListArray.from_arrays(ends, spelt, mask=lists.is_null())
    return join(brackets[0], pc.binary_join(rebuilt, constant(",")), brackets[1])


def in_utc(times: pa.Array) -> pa.Array:
    """Timestamps without their zone, which then needs no time zone database."""
    return times.cast(pa.timestamp(times.type.unit))


def plain(values: pa.Array) -> pa.Array:
    """Single values: decimals in full without trailing zeros, and times in ISO 8601."""
    if pa.types.is_timestamp(values.type):
        texts = pc.utf8_replace_slice(in_utc(values).cast(pa.string()), 10, 11, "T")
        if values.type.unit != "s":
            texts = _without_trailing_zeros(texts)
        return join(texts, "Z") if values.type.tz else texts
    texts = values.cast(pa.string())
    if pa.types.is_decimal(values.type) and values.type.scale > 0:
        if may_hold(texts, "E"):  # Arrow gives zero, and what is near it, an exponent.
            texts = _without_exponents(texts, values.type.scale)
        return _without_trailing_zeros(texts)
    return texts


def as_json(values: pa.Array, is_json_text: bool = False) -> pa.Array:
    """Each value as JSON on one line. Null stays null, and so do NaN and infinity."""
    kind = values.type
    if pa.types.is_list(kind):
        return listed(values, lambda items: as_json(items, is_json_text), "[]")
    if pa.types.is_struct(kind):
        return pc.if_else(values.is_valid(), as_objects(kind, values.flatten()), constant(None))
    if is_json_text:
        # In valid JSON these three can only be white space between tokens.
        return replaced(values, _ESCAPES | dict.fromkeys("\n\r\t", " "))
    if pa.types.is_string(kind):
        return replaced(quoted(values), _ESCAPES)
    if pa.types.is_temporal(kind):
        return join('"', plain(values), '"')
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(values), plain(values), constant(None))
    return plain(values)


def as_objects(fields: Iterable[pa.Field], columns: Iterable[pa.Array], end: str = "") -> pa.Array:
    """Each row of these columns as a JSON object, followed by `end`."""
    pieces: list[pa.Array | str] = []
    for field, column in zip(fields, columns, strict=True):
        name = json.dumps(field.name, ensure_ascii=False)
        pieces += (f"{',' if pieces else '{'}{name}:", as_json(column, is_json(field)))
    return join(*pieces, f"}}{end}", null="null")


def _without_trailing_zeros(texts: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")


def _without_exponents(texts: pa.Array, scale: int) -> pa.Array:
    """`1.50E-7` at scale 9 has the digits 150, which are the last of nine."""
    has_exponent = pc.fill_null(pc.match_substring(texts, "E"), pc.is_valid(constant(None)))
    small = texts.filter(has_exponent)
    digits = pc.ascii_lpad(pc.replace_substring_regex(small, r"E.*|\D", ""), scale, "0")
    start = pc.if_else(pc.starts_with(small, "-"), constant("-0."), constant("0."))
    return pc.replace_with_mask(texts, has_exponent, join(start, digits))


def _content(texts: pa.Array) -> bytes:
    content = texts.buffers()[2]
    return b"" if content is None else bytes(content)
