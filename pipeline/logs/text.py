"""Searching and cutting all the lines of a block at once.

A place in every line is one array of positions. Taken as Arrow offsets, it makes a string array
over the block without copying a byte.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.passes import Bytes, Numbers, Passes
from pipeline.logs.scan.codes import FIRST_TIME_BYTES

Mask = np.ndarray[Any, np.dtype[np.bool_]]

# A BOM, or the NULs that a truncated file starts with.
_PADDING = re.compile(rb"\0*(?:\xef\xbb\xbf)?")
_MAX_TRAILING_BLANKS = 8


class Spans(NamedTuple):
    """A piece of each line."""

    start: Numbers
    end: Numbers

    def select(self, which: Numbers | Mask) -> "Spans":
        """The pieces of some lines."""
        return Spans(self.start[which], self.end[which])


class Text:
    """A block of whole lines. Positions handed to it must rise from line to line."""

    def __init__(self, content: bytes | memoryview, compiled: Callable[..., int] | None) -> None:
        self._content = content
        self.bytes = np.frombuffer(content, np.uint8)
        self.passes = Passes(compiled, self.bytes) if compiled else None
        found = self.passes.lines() if self.passes else None
        self.newlines, self._first, self._last, self.last_bracket = (
            _lines(self.bytes) if found is None else found
        )
        self.starts = np.concatenate(([0], self.newlines[:-1] + 1))

    @cached_property
    def is_ascii(self) -> bool:
        """Whether every value is sure to be valid text."""
        return bool(self.bytes.max() < 0x80)

    @cached_property
    def has_backslash(self) -> bool:
        """Whether any value may hold an escape."""
        whole: Any = memoryview(self._content).obj  # Unlike a view, it has a quick search.
        return bool(whole.find(b"\\", 0) >= 0)

    def lines(self) -> Spans:
        """Each line without padding, and without the blanks at its end."""
        start, end, last = self.starts, self.newlines, self._last
        if (is_padded := (self._first == 0) | (self._first == 0xEF)).any():
            start = start.copy()
            start[is_padded] = self.match(_PADDING, Spans(start, end).select(is_padded))
        for _ in range(_MAX_TRAILING_BLANKS):
            is_blank = ((last == ord("\r")) | (last == ord(" "))) & (end > start)
            if not is_blank.any():
                break
            end = end - is_blank
            last = self.bytes.take(end - 1)
        return Spans(start, end)

    def find(self, literal: bytes, spans: Spans) -> Numbers:
        """Where `literal` first starts, whole, in each span, or else the span's end."""
        if literal == b'"':  # A line has few, and they are far apart.
            return np.minimum(self._quotes[self._quotes.searchsorted(spans.start)], spans.end)
        offsets = np.append(spans.start, spans.end[-1])
        distance = numbers(pc.find_substring(self._strings(offsets), literal))
        # Read as unsigned, the -1 of a miss lies past every end.
        found = spans.start + distance.view(np.uint32)
        return np.where(found + len(literal) > spans.end, spans.end, found)

    def match(self, pattern: re.Pattern[bytes], spans: Spans) -> Numbers:
        """Where the pattern ends that starts each span, or else its start. It goes line by line."""
        places = zip(spans.start.tolist(), spans.end.tolist(), strict=True)
        match, content = pattern.match, self._content
        ends = [found.end() if (found := match(content, at, end)) else at for at, end in places]
        return np.array(ends, np.int64)

    def has(self, literal: bytes, spans: Spans) -> Mask:
        """Whether each span starts with `literal`."""
        matches = spans.end - spans.start >= len(literal)
        for place, byte in enumerate(literal):
            matches &= self.bytes.take(spans.start + place, mode="clip") == byte
        return matches

    def fixed(self, start: Numbers, width: int) -> Bytes:
        """A row of `width` bytes from each position. They must lie inside the block."""
        windows = np.ndarray(len(self.bytes) - width + 1, f"V{width}", self._content, strides=(1,))
        return windows[start].view(np.uint8).reshape(-1, width)

    def cut(self, spans: Spans) -> pa.Array:
        """The spans as a binary array of their own. Empty ones and lone dashes are null."""
        if self.passes:
            offsets, content = self.passes.cut(*spans)
            bits = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
            buffers = list(map(pa.py_buffer, (bits, offsets, content)))
            return pa.Array.from_buffers(pa.binary(), len(spans.start), buffers)
        lengths = spans.end - spans.start
        is_null = (lengths == 0) | ((lengths == 1) & self.has(b"-", spans))
        return self.copy(spans, valid=~is_null)

    def copy(self, spans: Spans, valid: Mask | None = None) -> pa.Array:
        """The spans as they are."""
        offsets = np.append(np.column_stack(spans), len(self.bytes))
        every_other = arrow(np.arange(0, len(offsets) - 1, 2), valid=valid)
        return pc.take(self._strings(offsets), every_other, boundscheck=False)

    @cached_property
    def _quotes(self) -> Numbers:
        return np.append(np.flatnonzero(self.bytes == ord('"')), len(self.bytes))

    def _strings(self, offsets: Numbers) -> pa.Array:
        buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(self._content)]
        return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _lines(content: Bytes) -> tuple[Any, ...]:
    """Each line's newline, its first and last byte, and its last closing bracket, if not early."""
    marks = np.flatnonzero((content == ord("\n")) | (content == ord("]")))
    ends = np.flatnonzero(content.take(marks) == ord("\n"))
    newlines = marks.take(ends)
    starts, before = np.append(0, newlines[:-1] + 1), marks.take(ends - 1)
    bracket = np.where((before >= starts + FIRST_TIME_BYTES) & (before < newlines), before, 0)
    return newlines, content.take(starts), content.take(newlines - 1), bracket


def numbers(array: pa.Array) -> np.ndarray[Any, Any]:
    """An array without nulls, on the same memory. Its own `to_numpy` would import pandas."""
    return np.from_dlpack(array)


def arrow(
    values: np.ndarray[Any, Any], kind: pa.DataType | None = None, valid: Mask | None = None
) -> pa.Array:
    """Numbers as an Arrow array on the same memory. `pa.array` would import pandas."""
    bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    kind = kind or pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [bits, pa.py_buffer(values)])
