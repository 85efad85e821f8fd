"""Finding the fields of every line in a block, one field at a time.

No search looks past its own line, so a damaged line cannot affect the next.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.blocks import MAX_LINE_BYTES, Block
from pipeline.logs.clock import Clock
from pipeline.logs.formats import Format, Shape, Step, translated_format
from pipeline.logs.passes import Numbers
from pipeline.logs.scan.codes import FieldKind
from pipeline.logs.text import Mask, Spans, Text, numbers

_MAX_FRACTION_DIGITS = 9
_QUOTED = re.compile(rb'[^"\\]*+(?:\\.?[^"\\]*+)*', re.DOTALL)
_LIST = re.compile(rb"[^ ]*+(?:(?: : |(?<=,) )[^ ]*+)*")
# The cache holds about ten years of distinct hours.
_read_hour = lru_cache(100_000)(Clock.read_hour)


class BadLines(NamedTuple):
    """Lines that have the same fault."""

    reason: str
    offsets: Numbers
    lines: Spans


class _Walk(NamedTuple):
    fields: dict[str, Spans]
    """A field that a line did not reach, or that is not closed as it should be, is empty."""
    fits: Mask
    passed: Numbers
    """How many of the shape's steps each line got through."""
    cursor: Numbers


class _Times(NamedTuple):
    logged: Numbers
    utc_offset: Numbers
    is_valid: Mask


class Requests:
    """The lines of a block: each is a request, a reject or a blank.

    What follows a request's time is looked at only if it is asked for.
    """

    def __init__(self, block: Block, form: Format, compiled: Callable[..., int] | None) -> None:
        self.text = text = Text(block.content, compiled)
        self.form = form = translated_format() if block.origins else form
        lines = text.lines()
        offsets = np.array(block.origins) if block.origins else text.starts + block.offset
        is_long = text.newlines - lines.start > MAX_LINE_BYTES
        is_blank = (lines.start == lines.end) & ~is_long
        wanted = ~(is_long | is_blank)
        head, (logged, utc_offset, fits) = _fit_heads(text, lines, wanted, form)
        is_double = _has_second_time(text, Spans(head["time"].end, lines.end), fits, form)
        reasons = {
            f"longer than {MAX_LINE_BYTES >> 20} MB": is_long,
            "does not fit the log format up to a valid time": wanted & ~fits,
            "a second request starts in this line": is_double,
        }
        self.rejects = [
            BadLines(why, offsets[m], lines.select(m)) for why, m in reasons.items() if m.any()
        ]
        self.blanks = offsets[is_blank]
        if not fits.all():
            head = {name: spans.select(fits) for name, spans in head.items()}
            lines, offsets = lines.select(fits), offsets[fits]
            logged, utc_offset = logged[fits], utc_offset[fits]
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
        tail, names = self._tail, [step.name for step in self.form.tail.steps]
        rest = Spans(tail.cursor, self._lines.end)
        has_more = self.text.has(b" ", rest) & self.form.allows_more
        is_lost = ~tail.fits | ((rest.start < rest.end) & ~has_more)
        for number in np.unique(tail.passed[is_lost]).tolist():
            which = is_lost & (tail.passed == number)
            name, reason = "line", "the line goes on after its last field"
            if number < len(names):
                name, reason = names[number], "the line does not fit the log format from here on"
            yield name, BadLines(reason, self.offsets[which], self._lines.select(which))

    @cached_property
    def _tail(self) -> _Walk:
        rest = Spans(self._head["time"].end, self._lines.end)
        return _walk(self.text, rest, self.form.tail, self.form.clock)


def _fit_heads(
    text: Text, lines: Spans, wanted: Mask, form: Format
) -> tuple[dict[str, Spans], _Times]:
    """Each line's fields and time, by the first head that fits it."""
    fields, has_head, *_ = _walk(text, lines, form.heads[0], form.clock)
    has_head &= wanted

    def refit(shape: Shape, start: Numbers, tried: Mask) -> None:
        """Take the fields of `shape` for those lines of `tried` that fit it."""
        left = np.flatnonzero(tried)
        found, fits, *_ = _walk(text, Spans(start, lines.end).select(left), shape, form.clock)
        has_head[won := left[fits]] = True
        for name, spans in found.items() if len(won) else ():
            into = fields.setdefault(name, Spans(lines.end.copy(), lines.end.copy()))
            into.start[won], into.end[won] = spans.select(fits)

    for shape in form.heads[1:]:
        if (has_none := wanted & ~has_head).any():
            refit(shape, lines.start, has_none)
    times = _times(text, fields["time"], has_head, form.clock)
    if form.long_user and (is_untimed := has_head & ~times.is_valid).any():
        refit(form.long_user, fields["user"].start, is_untimed)
        times = _times(text, fields["time"], has_head, form.clock)
    return fields, times


def _has_second_time(text: Text, rest: Spans, fits: Mask, form: Format) -> Mask:
    """A line that was cut short has the next one joined to it, with its time in brackets."""
    found: Mask = fits & (text.last_bracket > rest.start) & form.tail.lead.startswith(b"]")
    time = re.compile(f".*?{form.clock.regex}".encode() + re.escape(form.tail.lead))
    found[found] = text.match(time, suspects := rest.select(found)) > suspects.start
    return found


def _walk(text: Text, lines: Spans, shape: Shape, clock: Clock) -> _Walk:
    """Follow each line from its start, for as long as it fits."""
    if text.passes and (table := text.passes.walk(*lines, shape, clock)) is not None:
        spans = zip(shape.steps, map(Spans, table[3::2], table[4::2]), strict=True)
        return _Walk({step.name: found for step, found in spans}, table[0] != 0, table[1], table[2])
    fields, passed = {}, np.zeros(len(lines.end), np.int64)
    fits, has_ended = text.has(shape.lead, lines), np.zeros(len(lines.end), bool)
    cursor = np.minimum(lines.start + len(shape.lead), lines.end)
    for step in shape.steps:
        end = _field_end(text, Spans(cursor, lines.end), step, clock)
        if step.kind is FieldKind.TIME:
            fits &= end - cursor >= clock.width
        if step.may_end:
            has_ended |= end == lines.end
        fits &= text.has(step.then, Spans(end, lines.end)) | has_ended
        fields[step.name] = Spans(cursor, np.where(fits, end, cursor))
        passed += fits
        cursor = np.minimum(end + len(step.then), lines.end)
    return _Walk(fields, fits, passed, cursor)


def _field_end(text: Text, rest: Spans, step: Step, clock: Clock) -> Numbers:
    """A quick search finds the usual end. The few lines where that may be wrong get a pattern."""
    if step.pattern:
        return text.match(step.pattern, rest)
    if step.kind is FieldKind.PHRASE:
        return text.find(step.then, rest) if step.then else rest.end.copy()
    if step.kind is FieldKind.TIME:
        end = np.minimum(rest.start + clock.width, rest.end)
        if clock.has_fraction:
            goes_on = text.has(b".", Spans(end, rest.end))
            for _ in range(1 + _MAX_FRACTION_DIGITS):
                end += goes_on
                goes_on &= text.bytes.take(end) - ord("0") <= 9
        return end
    end = text.find(b'"' if step.kind is FieldKind.QUOTED else b" ", rest)
    before = text.bytes.take(end - 1)
    if step.kind is FieldKind.QUOTED:
        is_escaped = before == ord("\\")
        end[is_escaped] = text.match(_QUOTED, rest.select(is_escaped))
    elif step.kind is FieldKind.LIST:
        goes_on = (before == ord(",")) | text.has(b" :", Spans(end, rest.end))
        end[goes_on] = text.match(_LIST, rest.select(goes_on))
    return end


def _times(text: Text, stamps: Spans, fits: Mask, clock: Clock) -> _Times:
    """The stamps of the lines that `fits` marks."""
    if not fits.any():
        return _Times(stamps.start, stamps.start, fits)
    start = stamps.start if fits.all() else np.where(fits, stamps.start, 0)
    logged, is_valid, runs = _digits(text, start, clock)
    for place in range(6 if clock.has_fraction else 0):
        at = start + clock.width + 1 + place
        digit = (text.bytes.take(at, mode="clip") - ord("0")) * (at < stamps.end)
        logged += digit * np.int64(10 ** (5 - place))
    # Only the first stamp of each run is parsed.
    firsts = runs.searchsorted(np.arange(runs[-1] + 1))
    hours = text.fixed(start[firsts], clock.width)
    hours[:, [position for position, _, _ in clock.digits]] = ord("0")
    kind, buffers = pa.binary(clock.width), [None, pa.py_buffer(hours)]
    distinct = pc.dictionary_encode(pa.Array.from_buffers(kind, len(firsts), buffers))
    read = (_read_hour(clock, stamp) for stamp in distinct.dictionary.to_pylist())
    table = np.array([(*hour, 1) if hour else (0, 0, 0) for hour in read], np.int64).T
    base, utc_offset, is_real = table.take(numbers(distinct.indices), axis=1)
    is_valid &= is_real.all() or is_real.take(runs) == 1
    return _Times(logged + base.take(runs), utc_offset.take(runs), fits & is_valid)


def _digits(text: Text, start: Numbers, clock: Clock) -> tuple[Numbers, Mask, Numbers]:
    """Each stamp's sum of plain digits, whether they are valid, and its run of equal hours."""
    if text.passes:
        found = text.passes.stamps(start, clock)
        return found[0], found[1] != 0, found[2]
    logged, is_valid = np.zeros(len(start), np.int64), np.ones(len(start), bool)
    stamps = text.fixed(start, clock.width)
    for position, highest, worth in clock.digits:
        digit = stamps[:, position] - ord("0")
        is_valid &= digit <= highest
        logged += digit * np.int64(worth)
        stamps[:, position] = ord("0")
    hours = stamps.view(f"S{clock.width}").ravel()
    return logged, is_valid, np.append(0, (hours[1:] != hours[:-1]).cumsum())
