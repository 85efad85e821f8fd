"""Finding the fields of every line in a block, one field at a time.

No search looks past its own line, so a damaged line cannot affect the next.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.logs.blocks import MAX_LINE_BYTES, Block
from pipeline.logs.clock import Clock
from pipeline.logs.formats import Format, Kind, Shape, Step
from pipeline.logs.text import Mask, Positions, Spans, Text

_Numbers = np.ndarray[Any, np.dtype[np.int64]]
_MAX_HOPS = 64
# Ten years of hours.
_read_hour = lru_cache(100_000)(Clock.read_hour)


class Rejects(NamedTuple):
    """Lines that are no request, for one reason."""

    reason: str
    offsets: Positions
    lines: Spans


@dataclass
class Requests:
    """The lines of a block. `fields` are valid until the next block is read."""

    text: Text
    offsets: Positions
    """Where each request's line starts in its file."""
    fields: dict[str, Spans]
    logged: _Numbers
    """The time on the server's clock, in microseconds since 1970."""
    utc_offset: _Numbers
    """In minutes."""
    rejects: list[Rejects]
    blanks: Positions
    """Where the empty lines start."""


class _Walk(NamedTuple):
    fields: dict[str, Spans]
    passed: np.ndarray[Any, np.dtype[np.int16]]
    """How many of the shape's steps each line got through."""
    fits: Mask


def split(block: Block, form: Format) -> Requests:
    """Every line of `block`, as a request, a reject or a blank."""
    text = Text(block)
    lines, offsets = text.lines(), text.starts + block.offset
    is_long = text.newlines - text.starts > MAX_LINE_BYTES
    is_blank = (lines.start == lines.end) & ~is_long
    fields, fits, stops = _fit(text, lines, ~(is_long | is_blank), form)
    logged, utc_offset, is_timed = _times(text, fields["time"].start[fits], form.clock)
    has_bad_time = np.zeros_like(fits)
    if not is_timed.all():
        has_bad_time[fits] = ~is_timed
        fits, logged, utc_offset = fits & ~has_bad_time, logged[is_timed], utc_offset[is_timed]
    reasons = {
        f"longer than {MAX_LINE_BYTES >> 20} MB": is_long,
        "the time is not a valid date and time": has_bad_time,
        **{f"does not fit the log format {place}": which for place, which in stops.items()},
    }
    rejects = [Rejects(why, offsets[m], lines.select(m)) for why, m in reasons.items() if m.any()]
    if not fits.all():
        fields = {name: spans.select(fits) for name, spans in fields.items()}
    return Requests(text, offsets[fits], fields, logged, utc_offset, rejects, offsets[is_blank])


def _fit(
    text: Text, lines: Spans, wanted: Mask, form: Format
) -> tuple[dict[str, Spans], Mask, dict[str, Mask]]:
    """The fields by the first shape that fits, the lines that have one, and where others stop."""
    first = _walk(text, lines, form.shapes[0], form.clock)
    fields, fits = first.fields, first.fits & wanted
    left = np.flatnonzero(wanted & ~fits)
    if not len(left):
        return fields, fits, {}
    places = _places(form.shapes[0])
    furthest = first.passed[left]
    stop = furthest.astype(np.intp)
    for shape in form.shapes[1:]:
        walk = _walk(text, lines.select(left), shape, form.clock)
        won = left[walk.fits]
        for name in fields | walk.fields if len(won) else ():
            spans = fields.get(name, Spans(lines.end, lines.end))
            start, end = spans.start.copy(), spans.end.copy()
            start[won], end[won] = (
                walk.fields[name].select(walk.fits) if name in walk.fields else [lines.end[won]] * 2
            )
            fields[name] = Spans(start, end)
        fits[won] = True
        # Shapes differ at their start, so progress is measured from their end.
        passed = walk.passed - (len(shape.steps) - len(form.shapes[0].steps))
        stop = np.where(passed > furthest, len(places) + walk.passed, stop)
        places += _places(shape)
        left, stop, furthest = (a[~walk.fits] for a in (left, stop, np.maximum(furthest, passed)))
        if not len(left):
            break
    stops: dict[str, Mask] = {}
    for number in set(stop.tolist()):
        stops.setdefault(places[number], np.zeros_like(fits))[left[stop == number]] = True
    return fields, fits, stops


def _places(shape: Shape) -> list[str]:
    return [*(f"at its {step.name or 'start'}" for step in shape.steps), "after its last field"]


def _walk(text: Text, lines: Spans, shape: Shape, clock: Clock) -> _Walk:
    fields = dict.fromkeys((step.name for step in shape.steps), Spans(lines.end, lines.end))
    passed = np.zeros(len(lines.end), np.int16)
    fits, has_ended = text.has(shape.lead, lines), np.zeros(len(lines.end), bool)
    cursor = np.minimum(lines.start + len(shape.lead), lines.end)
    for step in shape.steps:
        if has_ended.all() or not fits.any():
            break
        end = _field_end(text, Spans(cursor, lines.end), step, clock)
        fields[step.name] = Spans(cursor, end)
        if step.kind is Kind.TIME:
            fits &= end - cursor == clock.width
        if step.may_end:
            has_ended |= end == lines.end
        fits &= text.has(step.then, Spans(end, lines.end)) | has_ended
        passed += fits
        cursor = np.minimum(end + len(step.then), lines.end)
    fields.pop("", None)
    if len(longer := np.flatnonzero(fits & (cursor < lines.end))):
        rest = Spans(cursor[longer], lines.end[longer])
        # What follows must not be a whole other request, glued to a line that was cut short.
        fits[longer] = shape.allows_more and (
            text.has(b" ", rest) & (text.find(b'] "', rest) == rest.end)
        )
    return _Walk(fields, passed, fits)


def _field_end(text: Text, rest: Spans, step: Step, clock: Clock) -> Positions:
    if step.kind is Kind.TIME:
        end: Positions = np.minimum(rest.start + clock.width, rest.end)
        return end
    if step.kind is Kind.QUOTED:
        return text.find_quote(rest)
    if step.kind is Kind.PHRASE:
        return text.find(step.then, rest) if step.then else rest.end
    end = text.find(step.then[:1] or b" ", rest)
    for _ in range(_MAX_HOPS if step.kind is Kind.LIST else 0):
        before, after = text.bytes[end - 1], text.bytes.take(end + 1, mode="clip")
        is_joint = (before == ord(",")) | (after == ord(":"))
        if not is_joint.any():
            break
        is_comma = (before == ord(",")) & (end > rest.start) & (end < rest.end)
        is_colon = text.has(b" : ", Spans(end, rest.end))
        if not len(more := np.flatnonzero(is_comma | is_colon)):
            break
        end[more] = text.find(b" ", Spans(end[more] + 1 + 2 * is_colon[more], rest.end[more]))
    return end


def _times(text: Text, start: Positions, clock: Clock) -> tuple[_Numbers, _Numbers, Mask]:
    """Each stamp's microseconds as logged, its offset, and whether it is a time at all."""
    logged, is_valid = np.zeros(len(start), np.int64), np.ones(len(start), bool)
    if not len(start):
        return logged, logged, is_valid
    stamps = text.fixed(start, clock.width)
    for position, highest, worth in clock.digits:
        digit = stamps[:, position] - ord("0")
        is_valid &= digit <= highest
        logged += digit * np.int64(worth)
        stamps[:, position] = ord("0")
    kind, buffers = pa.binary(clock.width), [None, pa.py_buffer(stamps)]
    hours = pc.dictionary_encode(pa.Array.from_buffers(kind, len(start), buffers))
    read = [_read_hour(clock, stamp) for stamp in hours.dictionary.to_pylist()]
    table = np.array([(*hour, 1) if hour else (0, 0, 0) for hour in read], np.int64).T
    base, utc_offset, is_real = table.take(np.from_dlpack(hours.indices), axis=1)
    return logged + base, utc_offset, is_valid & (is_real == 1)
