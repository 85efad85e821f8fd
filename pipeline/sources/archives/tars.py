"""Tar files. A plain one is split among workers, and a compressed one is read from its start."""

import io
import math
import tarfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import repeat
from typing import IO, Any

from pipeline.globs import PathFilter
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources import kinds
from pipeline.sources.archives.archive import Archive
from pipeline.sources.base import Input, Item, Skipped
from pipeline.sources.read_ahead import map_in_threads
from pipeline.sources.streams import CUT_OFF, DamageError, JoinedStream, chunks_of, compression_of

_BLOCK = tarfile.BLOCKSIZE
_END_BLOCK = bytes(_BLOCK)
# Entries of these types describe the entry that follows them.
_EXTENDED_HEADERS = (b"x", b"X", b"g", b"L", b"K")
_MAX_HEADER_BYTES = 2**20
_IMPOSSIBLE_SIZE = "a header gives an impossible size"


def split(archive: Archive, file: IO[bytes], stamp: int | str) -> Iterator[Input]:
    """Pieces for workers to share."""
    is_compressed = compression_of(file) is not None
    return archive.pieces(stamp, () if is_compressed else _boundaries(file), is_compressed)


def _boundaries(file: IO[bytes]) -> Iterator[int]:
    """Where members start. From anything unusual on, the rest is left to `read` in one piece."""
    offset = 0
    with suppress(tarfile.HeaderError):
        while True:
            entry = tarfile.TarInfo.frombuf(file.read(_BLOCK), "latin-1", "strict")
            if entry.type in _EXTENDED_HEADERS:
                extended = file.read(min(max(entry.size, 0), _MAX_HEADER_BYTES))
                if b" size=" in extended or b"GNU.sparse" in extended:
                    return
            elif entry.issparse() or (entry.size and not entry.isreg()):
                return
            if entry.size < 0:
                return
            offset = file.seek(offset + _BLOCK + -(-entry.size // _BLOCK) * _BLOCK)
            if entry.type not in _EXTENDED_HEADERS:
                yield offset


def read(
    archive: Archive, file: IO[bytes], wanted: PathFilter, start: int, end: int
) -> Iterator[Item]:
    """The items of one piece."""
    if codec := compression_of(file):
        # Another core decompresses meanwhile. The stream ends at the first None.
        chunks: Any = map_in_threads(lambda c: next(c, None), repeat(chunks_of(file, codec)), 1)
        file = io.BufferedReader(JoinedStream(chunks))
    file.seek(start)
    stop, offset = math.inf if end == archive.size else end, start
    where = "{} of its uncompressed data" if codec else "{}"
    watched: Any = _WatchedFile(file)
    try:
        with tarfile.TarFile(
            fileobj=watched, tarinfo=_WatchedHeader, ignore_zeros=True, encoding="utf-8"
        ) as tar:
            while True:
                entry, next_offset = _next_member(tar)
                yield from (archive.damage(where.format(at), why) for at, why in watched.faults)
                watched.faults.clear()
                if entry is None or entry.offset >= stop:
                    return
                offset = entry.offset
                content: Any = tar.extractfile(entry) if entry.issparse() else file
                if item := _item(archive, entry, content, wanted):
                    yield item
                if (offset := next_offset) >= stop:
                    return
    except (DamageError, tarfile.TarError, ValueError, RecursionError) as error:
        is_short = "end of data" in str(error)
        yield archive.damage(where.format(offset), CUT_OFF if is_short else error)


def _item(
    archive: Archive, entry: tarfile.TarInfo, file: IO[bytes], wanted: PathFilter
) -> Item | None:
    path = archive.page_path(entry.name)
    if entry.isdir() or archive.ignore_reason(path, wanted):
        return None
    if (named := kinds.ignore_reason(path)) == kinds.ARCHIVES:
        # The pages that follow are not known yet, so only a host's folder shows a site.
        return archive.inner_archive(path, is_download=bool(archive.url_of(path)))
    if named and (not entry.isreg() or entry.size > MAX_PAGE_BYTES):
        return None
    if not entry.isreg():
        return Skipped(path, "link" if entry.issym() or entry.islnk() else "not a regular file")
    if entry.size > MAX_PAGE_BYTES:
        return kinds.judge_oversized(file.read(kinds.HEAD_BYTES), path)
    if len(body := file.read(entry.size)) < entry.size:
        raise DamageError(CUT_OFF)
    return archive.judge(body, path, entry.mtime)


def _next_member(tar: Any) -> tuple[tarfile.TarInfo | None, int]:
    """A member and where it ends. `members` and `offset` are undocumented, and used only here."""
    entry = tar.next()
    tar.members.clear()  # It would keep millions.
    if entry and (entry.size < 0 or tar.offset < entry.offset_data):
        raise DamageError(_IMPOSSIBLE_SIZE)
    return entry, tar.offset


class _WatchedHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: Any) -> Any:
        return tar.fileobj.watch(super().fromtarfile, tar)


class _WatchedFile:
    """What tarfile reads. It notes the bad headers that tarfile skips, and refuses a huge one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._read, self.seek, self.tell = file.read, file.seek, file.tell
        self.faults: list[tuple[int, str]] = []
        self._previous = "member"
        self._block = b""
        self._allowance = math.inf

    def read(self, size: int) -> bytes:
        self._allowance -= 0 if size == _BLOCK else size
        if size < 0 or self._allowance < 0:
            raise DamageError(_IMPOSSIBLE_SIZE)
        self._block = self._read(size)
        return self._block

    def watch(self, parse: Callable[[tarfile.TarFile], Any], tar: tarfile.TarFile) -> Any:
        offset, previous = self.tell(), self._previous
        self._previous, self._allowance = "member", _MAX_HEADER_BYTES
        try:
            return parse(tar)
        except tarfile.HeaderError:
            is_whole = len(self._block) >= _BLOCK
            self._previous = "junk" if is_whole and self._block != _END_BLOCK else "end"
            if not is_whole and previous == "member":
                self.faults.append((offset, CUT_OFF))
            elif self._previous == "junk" and previous != "junk" and not self.faults:
                self.faults.append((offset, "no member starts there"))
            raise
        finally:
            self._allowance = math.inf
