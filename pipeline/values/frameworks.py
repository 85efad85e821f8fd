"""The data that Next.js and Nuxt put in a page, whose parts refer to one another."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pipeline.values.json_text import parse_json, parse_json_start

NEXT_CHUNK = re.compile(r"__next_f\.push\((?=\[1,)")
# A row of React's stream is a text of a stated length in bytes, or else one line.
_ROW = re.compile(rb"([0-9a-f]*):(?:T([0-9a-f]+),|(.*)\n?)|.*\n?")
_REFERENCE = re.compile(r"\$[L@QW]?([0-9a-f]+)(?::(.+))?")


def linked(target: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A function that copies data with each member's `target` in its place. A circle is null."""
    copies: dict[int, tuple[Any, Any]] = {}

    def copy(member: Any) -> Any:
        if type(value := target(member)) not in (dict, list):
            return value
        if id(value) not in copies:
            copies[id(value)] = value, None
            members = list(map(copy, value if type(value) is list else value.values()))
            whole = members if type(value) is list else dict(zip(value, members, strict=True))
            copies[id(value)] = value, whole
        return copies[id(value)][1]

    return copy


def unpacked(table: Any) -> Any:
    """Nuxt's payload is a list whose members name each other by position. Other JSON stays."""
    root = table[0] if type(table) is list and table else None
    is_plain = type(root) is dict and type(root.get("serverRendered")) is int
    if not is_plain and root not in (["Reactive", 1], ["ShallowReactive", 1]):
        return table

    def target(position: int) -> Any:
        value = table[position] if position >= 0 else None
        if type(value) is not list or not value or type(value[0]) is not str:
            return value
        kind, *rest = value
        if kind in ("Map", "null"):
            keys = (str(target(key) if kind == "Map" else key) for key in rest[::2])
            return dict(zip(keys, rest[1::2], strict=True))
        if kind == "Set" or kind.startswith("Empty"):
            return rest if kind == "Set" else parse_json(target(rest[0]).replace("_", "null"))
        return target(rest[0]) if type(rest[0]) is int else rest[0]

    try:
        return linked(target)(0)
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise ValueError("a damaged Nuxt payload") from None


def next_values(text: str) -> Iterator[Any]:
    """The objects and components' properties in the chunks that some scripts push, joined.

    Raises ValueError after the last, if a part is missing.
    """
    chunks = [parse_json_start(push, 0) for push in NEXT_CHUNK.split(text)[1:]]
    stream = "".join(str(chunk[0][1]) for chunk in chunks if chunk).encode(errors="replace")
    rows: dict[str, Any] = {}
    position, is_whole = 0, all(chunks)
    while (row := _ROW.match(stream, position)) and row[0]:
        position = row.end() + int(row[2] or b"0", 16)
        if row[2]:
            long = stream[row.end() : position].decode(errors="replace")
            rows[row[1].decode()] = "$" * long.startswith("$") + long
        elif row[1] is None or not re.match(rb"[A-Z]", row[3]):  # A letter marks code or a hint.
            is_whole &= bool(read := row[1] and parse_json_start(row[3].decode(), 0))
            rows |= {row[1].decode(): read[0]} if read else {}

    def raw(value: Any) -> Any:
        if type(value) is not str or not (reference := _REFERENCE.fullmatch(value)):
            return value
        value = raw(rows.get(reference[1]))
        for key in reference[2].split(":") if reference[2] and value else ():
            is_list = type(value) is list
            value = raw(value[int(key.replace("props", "3")) if is_list else key])
        return value

    def target(value: Any) -> Any:
        if type(value := raw(value)) is not str or not value.startswith("$"):
            return value
        # An escaped dollar, a date and a long number are kept. Other marks stand for no data.
        return value[1:] if value[1:2] == "$" else value[2:] if value[1:2] in ("D", "n") else None

    copy, pending = linked(target), [(value, True) for value in rows.values()][::-1]
    while pending:
        value, is_outermost = pending.pop()
        if type(value) is list and len(value) > 3 and value[0] == "$":
            pending.append((value[3], str(value[1]).startswith("$")))  # Not a tag's attributes.
        elif type(value) is list:
            pending += [(each, is_outermost) for each in reversed(value)]
        elif type(value) is dict:
            pending += [(each, False) for each in reversed(value.values())]
            try:
                yield from [copy(value)] if is_outermost else ()
            except (LookupError, TypeError, ValueError, RecursionError):
                is_whole = False
    if not is_whole or position > len(stream):
        raise ValueError("Next.js's chunks are incomplete; select all of them, with `css: script`")
