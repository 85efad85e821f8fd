"""A change as lines of a table, for the terminal and the web page."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any

from pipeline.dataset.changes import Change
from pipeline.display import printable

CELL_WIDTH = 70
_CONTEXT = 20


def cells_of(change: Change) -> Iterator[list[str]]:
    """The field, its old value and its new one: a line for each, or one for a whole row."""
    if change.old is None or change.new is None or not change.new:
        rows = ((row or {}).values() for row in (change.old, change.new))
        yield ["", *(" | ".join(filter(None, map(printable, row))) for row in rows)]
        return
    for field in change.new:
        for place, *values in _differing(field, change.old[field], change.new[field]):
            old, new = map(printable, values)
            # Two long texts are shown from where they begin to differ.
            start = sum(takewhile(bool, map(eq, old, new))) - _CONTEXT
            if max(len(old), len(new)) > CELL_WIDTH and start > 0:
                old, new = f"...{old[start:]}", f"...{new[start:]}"
            yield [place, old, new]


def _differing(place: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    """The innermost parts in which two values differ, with names such as `offers[2].price`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for field in (field for field in new if old[field] != new[field]):
            yield from _differing(f"{place}.{field}", old[field], new[field])
    elif isinstance(old, list) and isinstance(new, list):
        for was, now in _unequal_items(old, new):
            before, after = (None if n is None else it[n] for it, n in ((old, was), (new, now)))
            yield from _differing(f"{place}[{was if now is None else now}]", before, after)
    else:
        yield place, old, new


def _unequal_items(old: list[Any], new: list[Any]) -> Iterator[tuple[int | None, int | None]]:
    """Their positions in each list. One that comes or goes does not shift all that follow."""
    matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)))
    for tag, *ends in matcher.get_opcodes():
        was, now = range(*ends[:2]), range(*ends[2:])
        if tag != "equal" and len(was) == len(now):
            yield from zip(was, now, strict=True)
        elif tag != "equal":
            yield from [*((n, None) for n in was), *((None, n) for n in now)]
