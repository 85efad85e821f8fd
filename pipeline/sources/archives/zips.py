"""Zip files. Each member is an input, known by its checksum, so a new zip reuses unchanged pages.

`zipfile` is not used because it loads the whole directory before it reads anything, which for
millions of members takes a gigabyte in every process, and because it inflates without a limit.
"""

import bz2
import errno
import lzma
import struct
from collections import Counter
from collections.abc import Iterator
from typing import IO

from msgspec.structs import replace
from zlib_ng import zlib_ng

from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources import kinds
from pipeline.sources.archives.archive import Archive, ignore_reason
from pipeline.sources.archives.copies import Copies
from pipeline.sources.base import Input, Item, Skipped, Unreadable
from pipeline.sources.globs import PathFilter
from pipeline.sources.streams import DamageError, ZlibError, expand

# The fixed parts of the format's records. Fields that are not needed are padding here.
_END = struct.Struct("<4xH6xII2x")
_END_64 = struct.Struct("<16xI20xQQ")
_LOCATOR_BYTES = 20
_ENTRY = struct.Struct("<4sxB2xHH4xIIIHHH4xII")
_LOCAL = struct.Struct("<4s22xHH")
_IN_EXTRA = 0xFFFFFFFF
_METHODS = _STORED, _DEFLATE, _BZIP2, _LZMA, _ZSTD = 0, 8, 12, 14, 93
# These two stand in for a method.
_ENCRYPTED, _LINK = -1, -2
_DOS = 0
_ZIP64_FIELD, _UNICODE_NAME_FIELD = 0x0001, 0x7075


def split(
    archive: Archive, file: IO[bytes], wanted: PathFilter, ignored: Counter[str]
) -> Iterator[Input]:
    """The members that may be pages."""
    position, end, shift = _find_directory(file, archive.size)
    file.seek(position)
    room, copies = position, Copies()
    while position < end:
        header = file.read(_ENTRY.size)
        if len(header) < _ENTRY.size or not header.startswith(b"PK\1\2"):
            raise DamageError(f"its directory is corrupt at byte {position}")
        _, system, flags, method, crc, packed, size, *lengths, mode, at = _ENTRY.unpack(header)
        name, extra, _ = map(file.read, lengths)
        position += _ENTRY.size + sum(lengths)
        if _IN_EXTRA in (size, packed, at):
            size, packed, at = _widened(extra, size, packed, at)
        if (room := room - packed) < 0:
            raise DamageError("its members overlap, as those of a zip bomb do")
        path = archive.page_path(_decoded(name, system, extra))
        if path.endswith("/") or not path:
            continue
        if reason := ignore_reason(path, wanted):
            ignored[reason] += 1
            continue
        method = _ENCRYPTED if flags & 1 else _LINK if mode >> 28 == 0o12 else method
        path, plain = copies.unique(path), path
        where = (archive, at + shift, packed, size, method, crc, path[len(plain) :])
        identity = f"{path} {size} {crc} {method < 0}"
        yield Input(path, min(size, MAX_PAGE_BYTES), crc, where, identity=identity)


def read(archive: Archive, file: IO[bytes], member: Input) -> Item:
    """One member. Damage is not final, as a sound copy of the zip has the same checksums."""
    _, offset, packed, size, method, crc, copy_number = member.where
    if method == _LINK:
        return Skipped(member.path, "link")
    if method not in _METHODS:
        how = "encrypted" if method == _ENCRYPTED else f"compressed with zip method {method}"
        return Unreadable(member.path, f"{how}; unpack {archive.path} and read the folder", True)
    try:
        file.seek(max(offset, 0))
        mark, *lengths = _LOCAL.unpack(file.read(_LOCAL.size))
        if mark != b"PK\3\4":
            raise DamageError("no member starts there")
        file.read(sum(lengths))
        if size > MAX_PAGE_BYTES:
            head = _inflated(file.read(min(packed, 2**20)), method, kinds.HEAD_BYTES)
            return kinds.judge_oversized(head, member.path)
        body = _inflated(file.read(min(packed, 2 * MAX_PAGE_BYTES)), method, size + 1)
        if len(body) != size or zlib_ng.crc32(body) != crc:
            raise DamageError("the member's checksum is wrong")
    except (DamageError, struct.error) as error:
        return Unreadable(member.path, archive.damage(offset, error).message, passing=True)
    item = archive.judge(body, member.path.removesuffix(copy_number))
    return replace(item, path=member.path) if copy_number and isinstance(item, Page) else item


def _inflated(data: bytes, method: int, limit: int) -> bytes:
    try:
        if method == _DEFLATE:
            return zlib_ng.decompressobj(-15).decompress(data, limit)
        if method == _BZIP2:
            return bz2.BZ2Decompressor().decompress(data, limit)
        if method == _LZMA:  # As an .lzma file: the properties, an unknown size, the data.
            alone = data[4:9] + b"\xff" * 8 + data[9:]
            return lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(alone, limit)
    except (ZlibError, OSError, lzma.LZMAError):
        raise DamageError("the member's data is corrupt") from None
    return expand(data, "zstd", limit) if method == _ZSTD else data


def _find_directory(file: IO[bytes], size: int) -> tuple[int, int, int]:
    """Its start and end, and how many bytes, such as a self-extractor, precede the zip."""
    start = file.seek(max(size - 2**16 - 2**10, 0))
    tail = file.read(size - start)
    if (at := tail.rfind(b"PK\5\6", 0, max(len(tail) - _END.size + 4, 0))) < 0:
        raise DamageError(f"it ends at byte {size} without a directory, so it is cut off or no zip")
    disk, length, offset = _END.unpack_from(tail, at)
    if (wide := at - _LOCATOR_BYTES - _END_64.size) >= 0 and tail.startswith(b"PK\6\6", wide):
        at = wide
        disk, length, offset = _END_64.unpack_from(tail, at)
    if disk:
        raise OSError(errno.ENOTSUP, "it is the last part of a split zip; join or unpack the parts")
    if (end := start + at) < length:
        raise DamageError("its directory is corrupt")
    return end - length, end, end - length - offset


def _extra_field(extra: bytes, wanted: int) -> bytes:
    """One of an entry's optional fields, or nothing."""
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == wanted:
            return extra[4 : 4 + length]
        extra = extra[4 + length :]
    return b""


def _widened(extra: bytes, *values: int) -> list[int]:
    """`values`, with those that did not fit in 32 bits taken from the zip64 field."""
    field = _extra_field(extra, _ZIP64_FIELD)
    try:
        wide = iter(struct.unpack_from(f"<{values.count(_IN_EXTRA)}Q", field))
    except struct.error:
        raise DamageError("its directory is corrupt") from None
    return [next(wide) if value == _IN_EXTRA else value for value in values]


def _decoded(name: bytes, system: int, extra: bytes) -> str:
    """Many tools write UTF-8 without setting the flag for it."""
    # WinRAR and WinZip write a name in the machine's code page, and again as UTF-8.
    field = _extra_field(extra, _UNICODE_NAME_FIELD)
    if field and field[1:5] == struct.pack("<I", zlib_ng.crc32(name)):
        name = field[5:] or name
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp437") if system == _DOS else name.decode(errors="surrogateescape")
