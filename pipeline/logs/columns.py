"""Typed Arrow columns from the fields of a block's requests."""

import re
from collections.abc import Callable
from datetime import tzinfo
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.clock import DAY, HOUR, MINUTE, offset_at
from pipeline.logs.formats import REQUEST_PARTS
from pipeline.logs.passes import Numbers
from pipeline.logs.split import Requests
from pipeline.logs.text import Spans, Text, arrow, numbers

_TYPES = {
    "time": pa.timestamp("us", "UTC"),
    "utc_offset": pa.int16(),
    "day": pa.date32(),
    **dict.fromkeys(("status", "original_status"), pa.int16()),
    **dict.fromkeys(("port", "remote_port"), pa.int32()),
    "duration": pa.float64(),
    **dict.fromkeys(("bytes", "bytes_sent", "bytes_received", "bytes_transferred"), pa.int64()),
    **dict.fromkeys(("duration_ms", "duration_us", "first_byte_us"), pa.int64()),
}
_MAX_DIGITS = {pa.int16(): 3, pa.int32(): 5, pa.int64(): 18}
# Other escapes stand for bytes that may not be text, and stay as they were logged.
_ESCAPES = re.compile(rb'\\(?:(["\\])|x(22|5[cC]))')
# In a format that logs method, target and protocol one by one.
_NO_REQUEST = b"- - -"
_METHOD = re.compile(rb"[A-Za-z][A-Za-z_-]*")
# Zones change their offset only at these moments.
_QUARTER = 15 * MINUTE
_offset_at = lru_cache(100_000)(offset_at)


def column_type(name: str) -> pa.DataType:
    """Whatever is not known to be a number or a time is text."""
    return _TYPES.get(name, pa.string())


class Unconverted(NamedTuple):
    """Values of one column that are null because they are not numbers."""

    column: str
    offsets: pa.Array
    raw: pa.Array


class Columns:
    """Makes only the columns that are asked for. Hours and days are in `zone`, or as logged."""

    def __init__(self, requests: Requests, zone: tzinfo | None) -> None:
        self.requests = requests
        self._text = requests.text
        self._zone = zone
        self.unconverted: list[Unconverted] = []

    def __getitem__(self, name: str) -> pa.Array:
        requests, kind = self.requests, column_type(name)
        if name == "time":
            return arrow(self._instants, kind)
        if name == "utc_offset" and requests.form.clock.has_offset:
            return arrow(requests.utc_offset.astype(np.int16))
        if name == "day":
            return arrow((self._local // DAY).astype(np.int32), kind)
        is_part = name in REQUEST_PARTS and self._request
        spans = self._request[name] if is_part else requests.field(name)
        if spans is None:
            return pa.nulls(len(requests.offsets), kind)
        if kind in _MAX_DIGITS and (passes := self._text.passes):
            found = passes.integers(*spans, _MAX_DIGITS[kind])
            if found is not None:
                return arrow(found.astype(f"i{kind.byte_width}"), valid=found >= 0)
        raw = self._text.cut(spans)
        if kind == pa.string():
            raw = _unescape(raw) if self._text.has_backslash else raw
            return raw.view(kind) if self._text.is_ascii else as_text(raw)
        return self._numbers(name, raw.view(pa.string()), kind)

    def hours(self) -> dict[int, int]:
        """The number of requests in each hour of the day."""
        hours = (self._local // HOUR).astype(np.int32)
        # NumPy's `%` is many times slower.
        return dict(enumerate(np.bincount(hours - hours // 24 * 24).tolist()))

    @cached_property
    def _instants(self) -> Numbers:
        return self.requests.logged - self.requests.utc_offset * MINUTE

    @property
    def _local(self) -> Any:
        if self._zone is None:
            return self.requests.logged
        quarters = pc.dictionary_encode(arrow(self._instants // _QUARTER))
        offsets = [_offset_at(self._zone, n * _QUARTER) for n in quarters.dictionary.to_pylist()]
        minutes = np.array(offsets, np.int64)[numbers(quarters.indices)]
        return self._instants + minutes * MINUTE

    @cached_property
    def _request(self) -> dict[str, Spans]:
        """What does not start with a method, such as a TLS greeting, is all target."""
        if (request := self.requests.field("request")) is None:
            return {}
        text, (start, end) = self._text, request
        gap, last_gap = text.passes.requests(start, end) if text.passes else _gaps(text, request)
        is_absent = end - start == len(_NO_REQUEST)
        is_absent[is_absent] = text.has(_NO_REQUEST, request.select(is_absent))
        return {
            "method": Spans(start, gap),
            "target": Spans(np.where(is_absent, end, gap + (gap > start)), last_gap),
            "protocol": Spans(np.minimum(last_gap + 1, end), end),
        }

    def _numbers(self, name: str, raw: pa.Array, kind: pa.DataType) -> pa.Array:
        if kind in _MAX_DIGITS:
            is_short = pc.less_equal(pc.binary_length(raw), _MAX_DIGITS[kind])
            is_number = pc.and_(pc.ascii_is_decimal(raw), is_short)
        else:
            is_number = pc.match_substring_regex(raw.view(pa.binary()), r"^\d{1,18}(\.\d+)?$")
        if is_number.false_count:
            is_odd = pc.invert(is_number)
            offsets = arrow(self.requests.offsets.astype(np.int64)).filter(is_odd)
            odd = as_text(raw.filter(is_odd).view(pa.binary()))
            self.unconverted.append(Unconverted(name, offsets, odd))
            raw = pc.if_else(is_number, raw, None)
        return raw.cast(kind)


def _gaps(text: Text, request: Spans) -> tuple[Numbers, Numbers]:
    """Where each request's method ends, and where its target does."""
    (start, end), gap = request, text.find(b" ", request)
    words = pc.dictionary_encode(text.copy(Spans(start, gap)))
    is_method = np.array([bool(_METHOD.fullmatch(word)) for word in words.dictionary.to_pylist()])
    has_method, last_gap = is_method[numbers(words.indices)] & (gap < end), end
    for width in (len(" HTTP/2"), len(" HTTP/1.1")):
        tail = Spans(np.maximum(end - width, gap + 1), end)
        last_gap = np.where(has_method & text.has(b" HTTP/", tail), tail.start, last_gap)
    return np.where(has_method, gap, start), last_gap


def as_text(raw: pa.Array) -> pa.Array:
    r"""Bytes that are not UTF-8 become `\xNN`, which is how servers escape them."""
    try:
        return raw.cast(pa.string())
    except pa.ArrowInvalid:
        is_odd = pc.invert(pc.string_is_ascii(raw.view(pa.string())))
        mended = _mend(raw, is_odd, lambda odd: odd.decode(errors="backslashreplace").encode())
        return mended.view(pa.string())


def _unescape(raw: pa.Array) -> pa.Array:
    offsets = np.frombuffer(raw.buffers()[1], np.int32, len(raw) + 1)
    places = np.flatnonzero(np.frombuffer(raw.buffers()[2], np.uint8, offsets[-1]) == ord("\\"))
    if not len(places):
        return raw
    has_escape = np.zeros(len(raw), np.uint8)
    has_escape[offsets.searchsorted(places, "right") - 1] = 1
    is_odd = arrow(has_escape).cast(pa.bool_())
    return _mend(raw, is_odd, lambda odd: _ESCAPES.sub(_unescaped, odd))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] or bytes([int(escape[2], 16)])


def _mend(raw: pa.Array, is_odd: pa.Array, mend: Callable[[bytes], bytes]) -> pa.Array:
    """`raw`, with each distinct odd value passed through Python."""
    is_odd = is_odd.fill_null(False)
    odd = pc.dictionary_encode(raw.filter(is_odd))
    mended = pa.array(map(mend, odd.dictionary.to_pylist()), pa.binary())
    return pc.replace_with_mask(raw, is_odd, mended.take(odd.indices))
