"""Finding the fields of every line in a block, one field at a time.

No search looks past its own line, so a damaged line cannot affect the next.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.blocks import MAX_LINE_BYTES, Block
from pipeline.logs.clock import Clock
from pipeline.logs.formats import FieldKind, Format, Shape, Step, translated_format
from pipeline.logs.scan.codes import MAX_HOPS
from pipeline.logs.text import Mask, Positions, Spans, Text, numbers

_Numbers = np.ndarray[Any, np.dtype[np.int64]]
_MAX_FRACTION_DIGITS = 9
# The cache holds about ten years of distinct hours.
_read_hour = lru_cache(100_000)(Clock.read_hour)


class BadLines(NamedTuple):
    """Lines that have the same fault."""

    reason: str
    offsets: Positions
    lines: Spans


class _Walk(NamedTuple):
    fields: dict[str, Spans]
    """A field that a line did not reach, or that is not closed as it should be, is empty."""
    fits: Mask
    passed: np.ndarray[Any, Any]
    """How many of the shape's steps each line got through."""
    cursor: Positions


class Requests:
    """The lines of a block: each is a request, a reject or a blank.

    What follows a request's time is looked at only if it is asked for.
    """

    def __init__(self, block: Block, form: Format, compiled: Callable[..., int] | None) -> None:
        self.text = text = Text(block, compiled)
        self._form = form = translated_format() if block.origins else form
        lines = text.lines()
        offsets = np.array(block.origins) if block.origins else text.starts + block.offset
        is_long = text.newlines - lines.start > MAX_LINE_BYTES
        is_blank = (lines.start == lines.end) & ~is_long
        wanted = ~(is_long | is_blank)
        head, has_head = _fit_head(text, lines, wanted, form)
        logged, utc_offset, is_timed = _times(text, head["time"].start[has_head], form.clock)
        if form.clock.has_fraction:
            logged += _fractions(text, head["time"].select(has_head), form.clock.width)
        fits = has_head.copy()
        fits[has_head] = is_timed
        reasons = {
            f"longer than {MAX_LINE_BYTES >> 20} MB": is_long,
            "does not fit the log format": wanted & ~has_head,
            "does not fit the log format: it has no valid time": has_head & ~fits,
        }
        self.rejects = [
            BadLines(why, offsets[m], lines.select(m)) for why, m in reasons.items() if m.any()
        ]
        self.blanks = offsets[is_blank]
        if not fits.all():
            head = {name: spans.select(fits) for name, spans in head.items()}
            lines, offsets = lines.select(fits), offsets[fits]
            logged, utc_offset = logged[is_timed], utc_offset[is_timed]
        self._head, self._lines = head, lines
        self.offsets = offsets
        """Where each request's line starts in its file."""
        self.logged = logged
        """The time on the server's clock, in microseconds since 1970."""
        self.utc_offset = utc_offset
        """In minutes."""

    def field(self, name: str) -> Spans | None:
        """The field in each request, or None if no line has it."""
        if not len(self.offsets):
            return None
        return self._head[name] if name in self._head else self._tail.fields.get(name)

    def incomplete(self) -> Iterator[tuple[str, BadLines]]:
        """The requests whose fields stop fitting the format, with the first field that is lost."""
        if not len(self.offsets):
            return
        tail, names = self._tail, [step.name for step in self._form.tail.steps]
        is_lost = ~tail.fits
        if len(longer := np.flatnonzero(tail.fits & (tail.cursor < self._lines.end))):
            rest = Spans(tail.cursor[longer], self._lines.end[longer])
            # Further fields must not be another request, glued to a line that was cut short.
            are_fields = self.text.has(b" ", rest) & (self.text.find(b'] "', rest) == rest.end)
            is_lost[longer] = ~(are_fields & self._form.allows_more)
        for number in np.unique(tail.passed[is_lost]).tolist():
            which = is_lost & (tail.passed == number)
            name = names[number] if number < len(names) else "line"
            reason = (
                "the line does not fit the log format from this field on"
                if number < len(names)
                else "the line goes on after its last field"
            )
            yield name, BadLines(reason, self.offsets[which], self._lines.select(which))

    @cached_property
    def _tail(self) -> _Walk:
        rest = Spans(self._head["time"].end, self._lines.end)
        return _walk(self.text, rest, self._form.tail, self._form.clock)


def _fit_head(
    text: Text, lines: Spans, wanted: Mask, form: Format
) -> tuple[dict[str, Spans], Mask]:
    """The fields by the first head that fits, and the lines that have one."""
    fields, fits, *_ = _walk(text, lines, form.heads[0], form.clock)
    fits &= wanted
    for shape in form.heads[1:]:
        if not len(left := np.flatnonzero(wanted & ~fits)):
            break
        walk = _walk(text, lines.select(left), shape, form.clock)
        won, nothing = left[walk.fits], Spans(lines.end, lines.end)
        for name in fields | walk.fields if len(won) else ():
            start, end = (positions.copy() for positions in fields.get(name, nothing))
            found = walk.fields[name].select(walk.fits) if name in walk.fields else None
            start[won], end[won] = found or nothing.select(won)
            fields[name] = Spans(start, end)
        fits[won] = True
    return fields, fits


def _walk(text: Text, lines: Spans, shape: Shape, clock: Clock) -> _Walk:
    if text.passes and (table := text.passes.walk(*lines, shape, clock)) is not None:
        spans = zip(shape.steps, map(Spans, table[3::2], table[4::2]), strict=True)
        named = {step.name: found for step, found in spans if step.name}
        return _Walk(named, table[0] != 0, table[1], table[2])
    fields = dict.fromkeys((step.name for step in shape.steps), Spans(lines.end, lines.end))
    passed = np.zeros(len(lines.end), np.int16)
    fits, has_ended = text.has(shape.lead, lines), np.zeros(len(lines.end), bool)
    cursor = np.minimum(lines.start + len(shape.lead), lines.end)
    for step in shape.steps:
        if has_ended.all() or not fits.any():
            break
        end = _field_end(text, Spans(cursor, lines.end), step, clock)
        if step.kind is FieldKind.TIME:
            fits &= end - cursor >= clock.width
        if step.may_end:
            has_ended |= end == lines.end
        if step.then:
            fits &= text.has(step.then, Spans(end, lines.end)) | has_ended
        fields[step.name] = Spans(cursor, end if fits.all() else np.where(fits, end, cursor))
        passed += fits
        cursor = np.minimum(end + len(step.then), lines.end)
    fields.pop("", None)
    return _Walk(fields, fits, passed, cursor)


def _field_end(text: Text, rest: Spans, step: Step, clock: Clock) -> Positions:
    if step.kind is FieldKind.TIME:
        end: Positions = np.minimum(rest.start + clock.width, rest.end)
        if clock.has_fraction:
            goes_on = text.has(b".", Spans(end, rest.end))
            for _ in range(1 + _MAX_FRACTION_DIGITS):
                end += goes_on
                goes_on &= text.bytes.take(end) - ord("0") <= 9
        return end
    if step.kind is FieldKind.HOST:
        limit = text.find(step.stop, rest) if step.stop else rest.end
        end = text.find(b"/", Spans(rest.start, limit))
        # A request that was never read has the target `-`, and `OPTIONS` may have `*`.
        end -= (end == limit) & (end > rest.start) & np.isin(text.bytes.take(end - 1), list(b"-*"))
        return end
    if step.kind is FieldKind.REQUEST:
        return _request_end(text, rest)
    if step.kind is FieldKind.QUOTED:
        return text.find_quote(rest)
    if step.kind is FieldKind.PHRASE:
        return text.find(step.then, rest) if step.then else rest.end
    end = text.find(b" ", rest)
    for _ in range(MAX_HOPS if step.kind is FieldKind.LIST else 0):
        before, after = text.bytes.take(end - 1), text.bytes.take(end + 1, mode="clip")
        is_joint = (before == ord(",")) | (after == ord(":"))
        if not is_joint.any():
            break
        is_comma = (before == ord(",")) & (end > rest.start) & (end < rest.end)
        is_colon = text.has(b" : ", Spans(end, rest.end))
        if not len(more := np.flatnonzero(is_comma | is_colon)):
            break
        end[more] = text.find(b" ", Spans(end[more] + 1 + 2 * is_colon[more], rest.end[more]))
    return end


def _request_end(text: Text, rest: Spans) -> Positions:
    def word_end(start: Positions) -> Positions:
        return text.find(b" ", Spans(np.minimum(start, rest.end), rest.end))

    first = word_end(rest.start)
    second = word_end(first + 1)
    # A target may hold spaces, but a protocol after a quote belongs to a later field.
    limit = text.find(b' "', rest)
    protocol = text.find(b" HTTP/", Spans(rest.start, limit))
    is_absent = text.has(b"- ", rest)
    has_target = text.has(b" /", Spans(first, rest.end)) & ~is_absent
    has_protocol = (protocol < limit) & ~is_absent
    return np.select([has_protocol, has_target], [word_end(protocol + 1), second], first)


def _fractions(text: Text, stamps: Spans, width: int) -> _Numbers:
    """The microseconds after the point."""
    total = np.zeros(len(stamps.start), np.int64)
    for place in range(6):
        at = stamps.start + width + 1 + place
        digit = (text.bytes.take(at, mode="clip") - ord("0")) * (at < stamps.end)
        total += digit * np.int64(10 ** (5 - place))
    return total


def _times(text: Text, start: Positions, clock: Clock) -> tuple[_Numbers, _Numbers, Mask]:
    """Each stamp's microseconds as logged, its offset, and whether it is a time at all."""
    if not len(start):
        return start, start, np.ones(0, bool)
    logged, is_valid, is_new = _digits(text, start, clock)
    # But for their minutes and seconds, most stamps equal the previous line's. Only the others are
    # parsed.
    firsts = np.flatnonzero(is_new)
    stamps = text.fixed(start[firsts], clock.width)
    stamps[:, [position for position, _, _ in clock.digits]] = ord("0")
    kind, buffers = pa.binary(clock.width), [None, pa.py_buffer(stamps)]
    hours = pc.dictionary_encode(pa.Array.from_buffers(kind, len(firsts), buffers))
    read = [_read_hour(clock, stamp) for stamp in hours.dictionary.to_pylist()]
    table = np.array([(*hour, 1) if hour else (0, 0, 0) for hour in read], np.int64).T
    base, utc_offset, is_real = table.take(numbers(hours.indices), axis=1)
    lengths = np.diff(firsts, append=len(start))
    logged += base.repeat(lengths)
    if not is_real.all():
        is_valid &= (is_real == 1).repeat(lengths)
    return logged, utc_offset.repeat(lengths), is_valid


def _digits(text: Text, start: Positions, clock: Clock) -> tuple[_Numbers, Mask, Mask]:
    """The sum of each stamp's plain digits, whether they are valid, and if the rest has changed."""
    if text.passes:
        found = text.passes.stamps(start, clock)
        return found[0], found[1] != 0, found[2] != 0
    logged, is_valid = np.zeros(len(start), np.int64), np.ones(len(start), bool)
    stamps = text.fixed(start, clock.width)
    for position, highest, worth in clock.digits:
        digit = stamps[:, position] - ord("0")
        is_valid &= digit <= highest
        logged += digit * np.int64(worth)
        stamps[:, position] = ord("0")
    flat = stamps.reshape(-1)
    is_new = np.zeros(len(start), bool)
    is_new[0] = is_new[
        np.flatnonzero(flat[clock.width :] != flat[: -clock.width]) // clock.width + 1
    ] = True
    return logged, is_valid, is_new
