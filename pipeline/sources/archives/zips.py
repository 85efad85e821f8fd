"""Zip files. Each member is an input, known by its checksum, so a new zip reuses unchanged pages.

`zipfile` lists the members on the client. Workers read them by offset: `zipfile` would load the
whole directory again in each process, and sets no limit on what bzip2 or LZMA data expands to.
"""

import bz2
import calendar
import errno
import lzma
import stat
import struct
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import IO

from msgspec.structs import replace
from zlib_ng import zlib_ng

from pipeline.globs import PathFilter
from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources import kinds
from pipeline.sources.archives import zipped_warcs
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.copies import Copies
from pipeline.sources.base import Input, Item, Skipped, Unreadable
from pipeline.sources.sites import Sites
from pipeline.sources.streams import DamageError, ZlibError, expand

_METHODS = _STORED, _DEFLATE, _BZIP2, _LZMA, _ZSTD = 0, 8, 12, 14, 93
# Stored in place of the compression method, for members that are not read.
_ENCRYPTED, _LINK, _DOWNLOAD = -1, -2, -3
_IS_ENCRYPTED, _IS_UTF8 = 0x001, 0x800
_MADE_ON_DOS = 0
_UNICODE_NAME_FIELD = 0x7075
_UNIX_TIME_FIELD, _NTFS_TIME_FIELD = 0x5455, 0x000A
_NTFS_EPOCH = -11_644_473_600


def split(
    archive: Archive, file: IO[bytes], stamp: int | str, wanted: PathFilter, ignored: Counter[str]
) -> Iterator[Input]:
    """The members that may be pages, and the pieces of the WARC files that are no site's own."""
    copies, entries = Copies(), _directory(file, archive.size)
    paths = [archive.page_path(_name_of(entry)) for entry in entries]
    sites, start = Sites(wrapped=True), len(archive.prefix)
    for path in paths:
        sites.note(path[start:])
    by_path = cache(lambda: dict(zip(paths, entries, strict=True)))

    def item_at(path: str) -> Item | None:
        entry = by_path().get(path)
        return read(archive, file, _member(archive, entry, path, path)) if entry else None

    is_saved = kinds.saved_folders(item_at)
    for plain_path, entry in zip(paths, entries, strict=True):
        if plain_path.endswith("/") or not plain_path:
            continue
        reason, named = archive.ignore_reason(plain_path, wanted), kinds.ignore_reason(plain_path)
        name = plain_path[start:]
        is_download = named == kinds.ARCHIVES and name in sites
        is_warc = named and not (reason or is_download) and kinds.archive_kind(name) == "warc"
        if is_warc and not sites.hosts_near(name):
            yield from zipped_warcs.split(archive, file, entry, stamp)
            continue
        if not reason and is_saved(plain_path):
            reason = kinds.SAVED_PARTS
        if reason:
            ignored[reason] += 1
            continue
        member = _member(archive, entry, plain_path, copies.unique(plain_path), is_download)
        if named == kinds.ASSETS and not _starts_as_page(file, member):
            ignored[kinds.ASSETS] += 1
        else:
            yield member


def _member(
    archive: Archive, entry: zipfile.ZipInfo, plain_path: str, path: str, is_download: bool = False
) -> Input:
    method = _LINK if stat.S_ISLNK(entry.external_attr >> 16) else entry.compress_type
    method = _ENCRYPTED if entry.flag_bits & _IS_ENCRYPTED else method
    method = _DOWNLOAD if is_download else method
    size, crc, number = entry.file_size, entry.CRC, path.removeprefix(plain_path)
    where = (archive, entry.header_offset, entry.compress_size, size, method, crc, number)
    identity, time = f"{path} {size} {crc} {method < 0}", _time_of(entry)
    return Input(path, min(size, MAX_PAGE_BYTES), crc, where, identity=identity, time=time)


def read(archive: Archive, file: IO[bytes], member: Input) -> Item:
    """One member. A damaged one is retried next run: a repaired zip has the same checksums."""
    _, offset, packed, size, method, crc, copy_number = member.where
    if kinds.ignore_reason(path := member.path.removesuffix(copy_number)) == kinds.ARCHIVES:
        return archive.inner_archive(path, method == _DOWNLOAD)
    if method == _LINK:
        return Skipped(member.path, "link")
    if method not in _METHODS:
        how = "encrypted" if method == _ENCRYPTED else f"compressed with zip method {method}"
        return Unreadable(member.path, f"{how}; unpack {archive.path} and read the folder", True)
    try:
        zipped_warcs.seek_data(file, offset)
        if size > MAX_PAGE_BYTES:
            head = _inflated(file.read(min(packed, 2**20)), method, kinds.HEAD_BYTES)
            return kinds.judge_oversized(head, member.path)
        body = _inflated(file.read(min(packed, 2 * MAX_PAGE_BYTES)), method, size + 1)
        if len(body) != size or zlib_ng.crc32(body) != crc:
            raise DamageError("the member's checksum is wrong")
    except DamageError as error:
        return Unreadable(member.path, archive.damage(offset, error).message, passing=True)
    item = archive.judge(body, path, member.time) or Skipped(path, "not HTML")
    return replace(item, path=member.path) if copy_number and isinstance(item, Page) else item


def _starts_as_page(file: IO[bytes], member: Input) -> bool:
    _, offset, packed, _, method, *_ = member.where
    try:
        zipped_warcs.seek_data(file, offset)
        # Only these two give their first bytes without the rest.
        data = file.read(min(packed, kinds.HEAD_BYTES if method in (_STORED, _DEFLATE) else 2**20))
        return kinds.is_whole_page(_inflated(data, method, kinds.HEAD_BYTES))
    except DamageError:
        return False


def _time_of(entry: zipfile.ZipInfo) -> float | None:
    """The member's time. The basic field has no zone, and is taken as UTC."""
    extra = entry.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        data, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNIX_TIME_FIELD and len(data) >= 5 and data[0] & 1:
            return int.from_bytes(data[1:5], "little")
        if kind == _NTFS_TIME_FIELD and len(data) >= 16:
            return int.from_bytes(data[8:16], "little") / 10**7 + _NTFS_EPOCH
    return calendar.timegm(entry.date_time) if 1 <= entry.date_time[1] <= 12 else None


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


def _directory(file: IO[bytes], size: int) -> list[zipfile.ZipInfo]:
    file.seek(max(size - 1, 0))
    file.read(1)  # zipfile would report a file that cannot be read as damaged.
    try:
        with zipfile.ZipFile(file) as opened:
            entries = opened.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        cause = f"its directory, which should end at byte {size}, is cut off or corrupt ({error})"
        raise DamageError(cause) from None
    if any(entry.volume for entry in entries):
        raise OSError(errno.ENOTSUP, "it is the last part of a split zip; join or unpack the parts")
    if sum(entry.compress_size for entry in entries) > size:
        raise DamageError("its members overlap, as those of a zip bomb do")
    return entries


def _name_of(entry: zipfile.ZipInfo) -> str:
    """`zipfile` takes a name for code page 437 unless a flag says UTF-8, which many tools omit."""
    if entry.flag_bits & _IS_UTF8 or entry.orig_filename.isascii():
        return entry.filename
    name = entry.orig_filename.encode("cp437")
    # WinRAR and WinZip write it in the machine's code page, and again as UTF-8 in an extra field.
    _, mark, rest = entry.extra.partition(struct.pack("<H", _UNICODE_NAME_FIELD))
    if mark and rest[3:7] == struct.pack("<I", zlib_ng.crc32(name)):
        name = rest[2 : 2 + int.from_bytes(rest[:2], "little")][5:] or name
    try:
        return name.decode()
    except UnicodeDecodeError:
        is_dos = entry.create_system == _MADE_ON_DOS
        return entry.filename if is_dos else name.decode(errors="surrogateescape")
