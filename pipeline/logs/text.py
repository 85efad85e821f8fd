"""Searching and cutting all the lines of a block at once.

A place in every line is one array of positions. Taken as Arrow offsets, it makes a string array
over the block without copying a byte.
"""

from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.blocks import Block

Positions = np.ndarray[Any, np.dtype[np.intp]]
Mask = np.ndarray[Any, np.dtype[np.bool_]]

_NEWLINE, _QUOTE, _BACKSLASH = b'\n"\\'
_BOM = b"\xef\xbb\xbf"
_MAX_TRAILING_BLANKS = 8

# pyarrow looks for pandas once, and trips if it finds the None that blocks it.
with suppress(AttributeError):
    pa.scalar(0)


class Spans(NamedTuple):
    """A piece of each line."""

    start: Positions
    end: Positions

    def select(self, which: Positions | Mask) -> "Spans":
        """The pieces of some lines."""
        return Spans(self.start[which], self.end[which])


class Text:
    """A block of whole lines. Positions handed to it must rise from line to line."""

    def __init__(self, block: Block) -> None:
        self._buffer, self._size = block.buffer, block.size
        self._arrow = pa.py_buffer(block.buffer)
        self.bytes = np.frombuffer(block.buffer, np.uint8)
        content = self.bytes[: block.size]
        is_mark = content == _QUOTE
        is_mark |= content == _NEWLINE
        self._marks = np.flatnonzero(is_mark)
        self.newlines = self._marks[content[self._marks] == _NEWLINE]
        self.starts = np.concatenate(([0], self.newlines[:-1] + 1))
        if self.has_backslash:
            self._drop_escaped_quotes()

    @cached_property
    def has_backslash(self) -> bool:
        """Whether any value may hold an escape."""
        return self._buffer.find(b"\\", 0, self._size) >= 0

    def lines(self) -> Spans:
        """Each line without its ending, a BOM, or the NULs that a truncated file starts with."""
        start, end = self.starts.copy(), self.newlines.copy()
        first = self.bytes[start]
        for line in np.flatnonzero((first == 0) | (first == _BOM[0])).tolist():
            content = self._buffer[start[line] : end[line]]
            start[line] = end[line] - len(content.lstrip(b"\0").removeprefix(_BOM))
        for _ in range(_MAX_TRAILING_BLANKS):
            last = self.bytes[end - 1]
            is_blank = ((last == ord("\r")) | (last == ord(" "))) & (end > start)
            if not is_blank.any():
                break
            end -= is_blank
        return Spans(start, end)

    def find(self, literal: bytes, spans: Spans) -> Positions:
        """Where `literal` first starts in each span, or else the span's end."""
        offsets = np.empty(len(spans.start) + 1, np.int32)
        offsets[:-1], offsets[-1] = spans.start, spans.end[-1]
        distance = np.from_dlpack(pc.find_substring(self._strings(offsets), literal))
        # Read as unsigned, the -1 of a miss lies past every end.
        found: Positions = np.minimum(spans.start + distance.view(np.uint32), spans.end)
        return found

    def find_quote(self, spans: Spans) -> Positions:
        """Where the first quote that is not escaped is in each span, or else the span's end."""
        found: Positions = np.minimum(self._marks[self._marks.searchsorted(spans.start)], spans.end)
        return found

    def has(self, literal: bytes, spans: Spans) -> Mask:
        """Whether each span starts with `literal`."""
        matches = spans.end - spans.start >= len(literal)
        for place, byte in enumerate(literal):
            matches &= self.bytes[place:].take(spans.start, mode="clip") == byte
        return matches

    def fixed(self, start: Positions, width: int) -> np.ndarray[Any, np.dtype[np.uint8]]:
        """A row of `width` bytes from each position. They must lie inside the block."""
        windows = np.ndarray(self._size - width + 1, f"V{width}", self._buffer, strides=(1,))
        return windows[start].view(np.uint8).reshape(-1, width)

    def cut(self, spans: Spans, keep_dash: bool = False) -> pa.Array:
        """The spans as a binary array of their own. Empty ones and lone dashes are null."""
        lengths = spans.end - spans.start
        is_null = lengths == 0
        if not keep_dash:
            is_null |= (lengths == 1) & (self.bytes[spans.start] == ord("-"))
        offsets = np.zeros(2 * len(lengths) + 1, np.int32)
        offsets[0:-1:2], offsets[1::2], offsets[-1] = spans.start, spans.end, self._size
        every_other = arrow(np.arange(0, 2 * len(lengths), 2, np.int32), valid=~is_null)
        return pc.take(self._strings(offsets), every_other, boundscheck=False)

    def _strings(self, offsets: np.ndarray[Any, np.dtype[np.int32]]) -> pa.Array:
        buffers = [None, pa.py_buffer(offsets), self._arrow]
        return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)

    def _drop_escaped_quotes(self) -> None:
        suspects = np.flatnonzero(self.bytes[self._marks - 1] == _BACKSLASH)
        suspects = suspects[self.bytes[self._marks[suspects]] == _QUOTE]
        if not len(suspects):
            return
        # A quote is escaped if the run of backslashes before it is odd.
        backslashes = np.flatnonzero(self.bytes[: self._size] == _BACKSLASH)
        runs = backslashes[np.diff(backslashes, prepend=-2) > 1]
        quotes = self._marks[suspects]
        is_escaped = (quotes - runs[runs.searchsorted(quotes) - 1]) % 2 == 1
        self._marks = np.delete(self._marks, suspects[is_escaped])


def arrow(
    values: np.ndarray[Any, Any], kind: pa.DataType | None = None, valid: Mask | None = None
) -> pa.Array:
    """Numbers as an Arrow array on the same memory. `pa.array` would import pandas."""
    bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    kind = kind or pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [bits, pa.py_buffer(values)])
