"""WARC files, plain or compressed.

fastwarc parses the headers. The records are framed here, because its iterator hands over a record
that is cut off as if it were whole, and cannot go on after a damaged one.
"""

import io
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

from pipeline.globs import PathFilter
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.records import Record, item_of, read_record
from pipeline.sources.base import Input, Item
from pipeline.sources.streams import DamageError, JoinedStream, chunks_of, compression_of, gunzip

_RECORD_START = re.compile(rb"WARC/[01]\.\d+\r?\n(?:WARC-|Content-)", re.I)
_MEMBER_START = re.compile(rb"\x1f\x8b\x08")
_WINDOW_BYTES = 2**16
_SIGNATURE_BYTES = 32
# A WARC.gz that was itself crawled may appear verbatim inside the outer file, and look like its
# records. That lasts for at most one uncompressed block of deflate.
_STORED_BLOCK_BYTES = 2**16 + 16

# A record, or what is wrong at this offset.
_Found = tuple[int, Record | DamageError]


def split(archive: Archive, file: IO[bytes], stamp: int | str) -> Iterator[Input]:
    """Pieces for workers to share. In a gzipped file, each finds its own first record."""
    if codec := compression_of(file):
        offsets = _gzip_split_points(file, archive.size) if codec == "gzip" else ()
        return archive.pieces(stamp, offsets, is_compressed=True)
    found = _plain_records(file, 0, archive.size, with_bodies=False)
    starts = (at for at, record in found if isinstance(record, Record))
    return archive.pieces(stamp, starts, is_compressed=False)


def read(
    archive: Archive, file: IO[bytes], wanted: PathFilter, start: int, end: int
) -> Iterator[Item]:
    """The items of one piece."""
    if (codec := compression_of(file)) is None:
        records = _plain_records(file, start, end)
    elif codec == "gzip":
        records = _gzip_records(file, start, end)
    else:
        records = _streamed_records(JoinedStream(chunks_of(file, codec)))
    for offset, record in _without_answered_requests(records):
        if isinstance(record, DamageError):
            yield archive.damage(offset, record)
        elif item := item_of(record, archive.prefix, wanted):
            yield item


def _without_answered_requests(records: Iterator[_Found]) -> Iterator[_Found]:
    """The others come last. They are all that wget records of a broken connection."""
    waiting: dict[str | None, _Found] = {}
    last = answered = None
    for found in records:
        if isinstance(record := found[1], DamageError):
            waiting.clear()
        elif record.warc.get("warc-type") != "request":
            waiting.pop(answered := record.warc.get("warc-target-uri"), None)
        else:
            url = record.warc.get("warc-target-uri")
            # Most other crawlers write a request after its response, and name that.
            if last and url != answered and "warc-concurrent-to" not in record.warc:
                waiting[url] = found
            last = found
            continue
        yield (last := found)
    # The answer to a piece's last record is in the next piece.
    yield from (found for found in waiting.values() if found is not last)


def _plain_records(
    file: IO[bytes], start: int, end: int, with_bodies: bool = True
) -> Iterator[_Found]:
    file.seek(start)
    while (offset := file.tell()) < end and (line := file.readline(_SIGNATURE_BYTES)):
        if line.isspace():
            continue
        try:
            yield offset, read_record(line, file, with_bodies, verify=True)
        except DamageError as error:
            yield offset, error
            file.seek(next(_search(file, _RECORD_START, offset + 1, end), end))


def _gzip_records(file: IO[bytes], start: int, end: int) -> Iterator[_Found]:
    size = file.seek(0, io.SEEK_END)

    def is_next_piece(offset: int) -> bool:
        return offset >= end and _is_boundary(file, offset)

    at = _find_member(file, start, end, _is_boundary) if start else 0
    while at is not None:
        damaged = yield from _streamed_records(JoinedStream(gunzip(file, at, is_next_piece), at))
        at = None if damaged is None else _find_member(file, damaged + 1, size, _starts_record)


def _streamed_records(members: JoinedStream) -> Generator[_Found, None, int | None]:
    """Records up to the first damage, whose offset is returned."""
    stream, offset = io.BufferedReader(members), None
    try:
        while line := stream.readline(_SIGNATURE_BYTES):
            if not line.isspace():
                offset = members.member
                yield offset, read_record(line, stream, with_body=True)
                offset = None
    except DamageError as error:
        offset = members.member if offset is None else offset
        yield offset, error
    return offset


def _find_member(
    file: IO[bytes], start: int, end: int, accepts: Callable[[IO[bytes], int], bool]
) -> int | None:
    return next((at for at in _search(file, _MEMBER_START, start, end) if accepts(file, at)), None)


def _search(file: IO[bytes], mark: re.Pattern[bytes], start: int, end: int) -> Iterator[int]:
    for window in range(start, end, _WINDOW_BYTES):
        file.seek(window)
        for found in mark.finditer(file.read(_WINDOW_BYTES + _SIGNATURE_BYTES)):
            if found.start() < min(_WINDOW_BYTES, end - window):
                yield window + found.start()


def _starts_record(file: IO[bytes], offset: int) -> bool:
    return bool(_RECORD_START.match(next(gunzip(file, offset), (0, b""))[1]))


def _is_boundary(file: IO[bytes], offset: int) -> bool:
    """Whether a piece may start here. The piece before it asks the same, and so stops here."""
    if not _starts_record(file, offset):
        return False
    try:
        for _ in gunzip(file, offset, lambda member: member > offset + _STORED_BLOCK_BYTES):
            pass
    except DamageError:
        return False
    return True


def _gzip_split_points(file: IO[bytes], size: int) -> Iterator[int]:
    """Offsets all over the file, unless it was gzipped as a whole and so has only one start."""
    with suppress(DamageError):
        if any(member for member, _ in islice(gunzip(file, 0), 4)):
            yield from range(0, size, _WINDOW_BYTES)
