"""WARC files inside a zip, which is what a WACZ is. They are read in place.

An input's `where` is that of a WARC's piece, then the zip's size, the member's offset in it, and
whether the member is stored as it is.
"""

import errno
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from msgspec.structs import replace

from pipeline.sources.archives.archive import Archive
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError, SeekableFile

# Of the header before a member's data: its signature, and the lengths of two fields that follow.
_LOCAL = struct.Struct("<4s22xHH")


def seek_data(file: IO[bytes], offset: int) -> int:
    """Go to the data of the zip's member whose header is at `offset`."""
    file.seek(max(offset, 0))
    header = file.read(_LOCAL.size)
    if len(header) < _LOCAL.size or not header.startswith(b"PK\3\4"):
        raise DamageError("no member starts there")
    return file.seek(sum(_LOCAL.unpack(header)[1:]), io.SEEK_CUR)


def split(
    outer: Archive, file: IO[bytes], entry: zipfile.ZipInfo, stamp: int | str
) -> Iterator[Input]:
    """The pieces of one member. One that the zip compresses can only be read from its start."""
    from pipeline.sources.archives import warcs

    if entry.flag_bits & 1:
        raise OSError(errno.ENOTSUP, "it is encrypted; unpack it first")
    archive, is_stored = outer._replace(kind="warc", size=entry.file_size), not entry.compress_type
    member = (entry.header_offset, is_stored)
    with opened(file, archive, *member) as warc:
        whole = archive.pieces(stamp, (), is_compressed=False)
        for piece in warcs.split(archive, warc, stamp) if is_stored else whole:
            yield replace(piece, where=(*piece.where, outer.size, *member))


@contextmanager
def opened(file: IO[bytes], archive: Archive, offset: int, is_stored: bool) -> Iterator[IO[bytes]]:
    """The member at `offset` as a file."""
    if is_stored:
        yield io.BufferedReader(_Window(file, seek_data(file, offset), archive.size))
        return
    try:
        with zipfile.ZipFile(file) as outer:
            entry = next(each for each in outer.infolist() if each.header_offset == offset)
            yield outer.open(entry)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, StopIteration) as error:
        raise DamageError(f"a member cannot be unpacked ({error})") from None


class _Window(SeekableFile):
    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        super().__init__(size)
        self._file, self._start = file, start

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._position)
        data = self._file.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
