"""Searching and cutting all the lines of a block at once.

A place in every line is one array of positions. Taken as Arrow offsets, it makes a string array
over the block without copying a byte.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.blocks import Block
from pipeline.logs.passes import Passes
from pipeline.logs.scan.codes import MAX_TRAILING_BLANKS

Positions = np.ndarray[Any, np.dtype[np.intp]]
Mask = np.ndarray[Any, np.dtype[np.bool_]]

_NEWLINE, _QUOTE, _BACKSLASH = b'\n"\\'
_BOM = b"\xef\xbb\xbf"


class Spans(NamedTuple):
    """A piece of each line."""

    start: Positions
    end: Positions

    def select(self, which: Positions | Mask) -> "Spans":
        """The pieces of some lines."""
        return Spans(self.start[which], self.end[which])


class Text:
    """A block of whole lines. Positions handed to it must rise from line to line."""

    def __init__(self, block: Block, compiled: Callable[..., int] | None) -> None:
        self._buffer, self._size = block.buffer, block.size
        self._arrow = pa.py_buffer(block.buffer)
        self.bytes = np.frombuffer(block.buffer, np.uint8, block.size)
        self.passes = Passes(compiled, self.bytes) if compiled else None
        self._lines = found = self.passes.lines() if self.passes else None
        self.newlines = _sparse_positions(self.bytes, _NEWLINE) if found is None else found[0]
        self.starts = np.concatenate(([0], self.newlines[:-1] + 1))

    @cached_property
    def is_ascii(self) -> bool:
        """Whether every value is sure to be valid text."""
        return bool(self.bytes.max() < 0x80)

    @cached_property
    def has_backslash(self) -> bool:
        """Whether any value may hold an escape."""
        return bool((self.bytes == _BACKSLASH).any())

    def lines(self) -> Spans:
        """Each line without its ending, a BOM, or the NULs that a truncated file starts with."""
        if self._lines is not None:
            return Spans(*self._lines[1:])
        start, end = self.starts.copy(), self.newlines.copy()
        first = self.bytes.take(start)
        for line in np.flatnonzero((first == 0) | (first == _BOM[0])).tolist():
            content = bytes(self._buffer[start[line] : end[line]])
            start[line] = end[line] - len(content.lstrip(b"\0").removeprefix(_BOM))
        for _ in range(MAX_TRAILING_BLANKS):
            last = self.bytes.take(end - 1)
            is_blank = ((last == ord("\r")) | (last == ord(" "))) & (end > start)
            if not is_blank.any():
                break
            end -= is_blank
        return Spans(start, end)

    def find(self, literal: bytes, spans: Spans) -> Positions:
        """Where `literal` first starts, whole, in each span, or else the span's end."""
        offsets = np.empty(len(spans.start) + 1, np.int32)
        offsets[:-1], offsets[-1] = spans.start, spans.end[-1]
        distance = numbers(pc.find_substring(self._strings(offsets), literal))
        # Read as unsigned, the -1 of a miss lies past every end.
        found: Positions = spans.start + distance.view(np.uint32)
        if len(literal) == 1:
            return np.minimum(found, spans.end, out=found)
        return np.where(found + len(literal) > spans.end, spans.end, found)

    def find_quote(self, spans: Spans) -> Positions:
        """Where the first quote that is not escaped is in each span, or else the span's end."""
        quotes, count = self._quotes, len(spans.start)
        # Usually all lines have equally many quotes, and the same one is next in each.
        each, first = (len(quotes) - 1) // count, int(quotes.searchsorted(spans.start[0]))
        found: Positions = quotes[first :: each or 1][:count]
        before = quotes[first - 1 :: each or 1][:count] if first else found[:0]
        if not (len(before) == len(found) == count) or (
            ((found < spans.start) | (before >= spans.start)).any()
        ):
            found = quotes[quotes.searchsorted(spans.start)]
        nearer: Positions = np.minimum(found, spans.end)
        return nearer

    def has(self, literal: bytes, spans: Spans) -> Mask:
        """Whether each span starts with `literal`."""
        matches = spans.end - spans.start >= len(literal)
        for place, byte in enumerate(literal):
            matches &= (
                self.bytes[min(place, self._size - 1) :].take(spans.start, mode="clip") == byte
            )
        return matches

    def fixed(self, start: Positions, width: int) -> np.ndarray[Any, np.dtype[np.uint8]]:
        """A row of `width` bytes from each position. They must lie inside the block."""
        windows = np.ndarray(self._size - width + 1, f"V{width}", self._buffer, strides=(1,))
        return windows[start].view(np.uint8).reshape(-1, width)

    def cut(self, spans: Spans, keep_dash: bool = False) -> pa.Array:
        """The spans as a binary array of their own. Empty ones and lone dashes are null."""
        if self.passes and not keep_dash and (copied := self.passes.cut(*spans)):
            offsets = np.zeros(len(spans.start) + 1, np.int32)
            offsets[1:] = copied[0]
            bits = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
            buffers = list(map(pa.py_buffer, (bits, offsets, copied[1])))
            return pa.Array.from_buffers(pa.binary(), len(spans.start), buffers)
        lengths = spans.end - spans.start
        is_null = lengths == 0
        if not keep_dash and (is_single := lengths == 1).any():
            is_null |= is_single & (self.bytes.take(spans.start) == ord("-"))
        if is_null.all():
            return pa.nulls(len(lengths), pa.binary())
        offsets = np.empty(2 * len(lengths) + 1, np.int32)
        offsets[0:-1:2], offsets[1::2], offsets[-1] = spans.start, spans.end, self._size
        valid = ~is_null if is_null.any() else None
        every_other = arrow(np.arange(0, 2 * len(lengths), 2, dtype=np.int32), valid=valid)
        return pc.take(self._strings(offsets), every_other, boundscheck=False)

    def _strings(self, offsets: np.ndarray[Any, np.dtype[np.int32]]) -> pa.Array:
        buffers = [None, pa.py_buffer(offsets), self._arrow]
        return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)

    @cached_property
    def _quotes(self) -> Positions:
        """The positions of unescaped quotes, with a sentinel before and after the block."""
        quotes = np.flatnonzero(self.bytes == _QUOTE)
        if self.has_backslash and (is_suspect := self.bytes.take(quotes - 1) == _BACKSLASH).any():
            # A quote is escaped if the run of backslashes before it is odd.
            backslashes = np.flatnonzero(self.bytes == _BACKSLASH)
            runs, suspects = backslashes[np.diff(backslashes, prepend=-2) > 1], quotes[is_suspect]
            is_suspect[is_suspect] = (suspects - runs[runs.searchsorted(suspects) - 1]) % 2 == 1
            quotes = quotes[~is_suspect]
        return np.concatenate(([-1], quotes, [self._size]))


def _sparse_positions(content: np.ndarray[Any, np.dtype[np.uint8]], byte: int) -> Positions:
    """`flatnonzero(content == byte)`, which is quicker if it first looks for words with a hit."""
    is_hit = np.empty(-(-len(content) // 8) * 8, bool)
    is_hit[len(content) :] = False
    np.equal(content, byte, out=is_hit[: len(content)])
    words = is_hit.view(np.uint64)
    with_hits = np.flatnonzero(words != 0)
    hits = np.flatnonzero(words.take(with_hits).view(bool))
    positions: Positions = (with_hits.take(hits >> 3) << 3) | (hits & 7)
    return positions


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
