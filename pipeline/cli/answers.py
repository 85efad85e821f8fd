"""Printing the rows that a question gives, as they come."""

import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec

from pipeline import display

# Columns are aligned within a block of this many rows, so that memory stays flat.
_BLOCK = 1000
_MAY_BE_PADDED = {dict, list, Decimal}
_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int) -> int:
    """Print aligned columns, and return the number of rows."""
    remaining, count = iter(rows), 0
    while block := list(islice(remaining, _BLOCK)):
        print("\n" * bool(count) + display.text_table(header, block, width))
        count += len(block)
    return count


def print_json_lines(records: Iterable[dict[str, Any]]) -> None:
    """One object a line, in UTF-8. Numbers keep every digit."""
    remaining = iter(records)
    while block := list(islice(remaining, _BLOCK)):
        print_lines(_ENCODER.encode_lines(map(_without_padding, block)).decode())


def print_lines(lines: str) -> None:
    """Lines of JSON, which is UTF-8 whatever the console is."""
    sys.stdout.buffer.write(display.without_controls(lines).encode())


def _without_padding(value: Any) -> Any:
    """A stored price is padded with zeros."""
    kind = type(value)
    if kind is dict:
        return {
            k: _without_padding(v) if type(v) in _MAY_BE_PADDED else v for k, v in value.items()
        }
    if kind is list:
        return list(map(_without_padding, value))
    if kind is Decimal:
        text = f"{value:f}"
        return msgspec.Raw(text.rstrip("0").rstrip(".") if "." in text else text)
    return value


def print_notes(notes: Iterable[str]) -> None:
    """On stderr, after the rows."""
    sys.stdout.flush()
    for note in notes:
        print(f"! {display.printable(note)}", file=sys.stderr)
