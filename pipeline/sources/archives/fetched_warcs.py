"""The WARC files of `fetch`, in which each record is an input of its own.

A refetch rewrites a file around the few pages that changed. The other records are copied byte for
byte, so they keep their identity, and the next run does not read them again.
"""

import io
import struct
from typing import IO

from pipeline.globs import PathFilter
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.records import item_of, read_record
from pipeline.sources.base import Input, Item, digest
from pipeline.sources.streams import DamageError, gunzip

# gzip with one extra field, "sl": the compressed and the plain length, as wget writes it.
MAGIC = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x0c\0sl\x08\0"
HEAD = struct.Struct("<16sII")
# A record's random id lies within so many of its bytes.
_DISTINCT_BYTES = 512


def split(archive: Archive, file: IO[bytes]) -> list[Input]:
    """Its records. A file that is damaged, or is not from `fetch`, gives none."""
    inputs: list[Input] = []
    offset = 0
    while offset < archive.size:
        file.seek(offset)
        head = file.read(_DISTINCT_BYTES)
        magic, size, plain = HEAD.unpack_from(head.ljust(HEAD.size))
        is_whole = magic == MAGIC and HEAD.size < size <= archive.size - offset
        if not is_whole or not (offset or _is_fetched(file)):
            return []
        identity = f"{archive.path} {size} {digest(head[:size]):x}"
        where = archive, offset, (offset := offset + size)
        inputs.append(Input(archive.path, plain, 0, where, identity=identity))
    return inputs


def read(archive: Archive, file: IO[bytes], piece: Input, wanted: PathFilter) -> Item | None:
    """What one record counts as."""
    _, start, end = piece.where
    file.seek(start)
    try:
        member = io.BytesIO(file.read(end - start))
        stream = io.BytesIO(b"".join(data for _, data in gunzip(member, 0)))
        record = read_record(stream.readline(), stream, with_body=True)
    except DamageError as error:
        return archive.damage(start, error)
    return item_of(record, archive.prefix, wanted)


def _is_fetched(file: IO[bytes]) -> bool:
    """Rendered pages have paths as keys, and may share them."""
    try:
        return b'\r\nPipeline-Entry: {"key":"http' in next(gunzip(file, 0))[1]
    except DamageError:
        return False
