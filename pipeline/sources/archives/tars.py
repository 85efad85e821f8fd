"""Tar files. A plain one is split among workers, and a compressed one is read from its start."""

import io
import math
import tarfile
from collections.abc import Iterator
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
_MAX_HEADER_BYTES = 2**20
_IMPOSSIBLE_SIZE = "a header gives an impossible size"
# What tarfile raises for a header that it cannot make sense of.
_BAD_HEADER = (tarfile.ReadError, ValueError, IndexError, RecursionError)
_Member = tuple[tarfile.TarFile, tarfile.TarInfo]


def split(archive: Archive, file: IO[bytes], stamp: int | str) -> Iterator[Input]:
    """Pieces for workers to share."""
    is_compressed = compression_of(file) is not None
    return archive.pieces(stamp, () if is_compressed else _boundaries(file), is_compressed)


def _boundaries(file: IO[bytes]) -> Iterator[int]:
    """Where members end, up to any damage."""
    with suppress(DamageError):
        for member in _Members(file).before(math.inf):
            if isinstance(member, str):
                return
            yield member[0].offset


def read(
    archive: Archive, file: IO[bytes], wanted: PathFilter, start: int, end: int
) -> Iterator[Item]:
    """The items of one piece."""
    if codec := compression_of(file):
        # Another core decompresses meanwhile. The stream ends at the first None.
        chunks: Any = map_in_threads(lambda c: next(c, None), repeat(chunks_of(file, codec)), 1)
        file = io.BufferedReader(JoinedStream(chunks))
    file.seek(start)
    members, where = _Members(file), "{} of its uncompressed data" if codec else "{}"
    try:
        for member in members.before(math.inf if end == archive.size else end):
            if isinstance(member, str):
                yield archive.damage(where.format(members.offset), member)
            else:
                tar, entry = member
                content: Any = tar.extractfile(entry) if entry.issparse() else file
                if item := _item(archive, entry, content, wanted):
                    yield item
    except DamageError as error:
        yield archive.damage(where.format(members.offset), error)
    except tarfile.ReadError:  # In the content of a sparse member.
        yield archive.damage(where.format(members.offset), CUT_OFF)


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


class _Members:
    """The members from a file's position on, and a message for each stretch of junk among them.

    tarfile ends silently at a bad header, and remembers every member. So each member is opened as
    a tar of its own, with this object as its file.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._read, self.seek, self.tell = file.read, file.seek, file.tell
        self.offset = file.tell()
        """Where the latest member or message starts."""
        self._block, self._most = b"", math.inf

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self._most:
            raise DamageError(_IMPOSSIBLE_SIZE)
        self._block = self._read(size)
        return self._block

    def before(self, stop: float) -> Iterator[_Member | str]:
        """Each comes with the file at its content."""
        previous = "member"
        while self.tell() < stop:
            self.offset = self.tell()
            if member := self._parse_header():
                previous, end = "member", member[0].offset
                if member[1].size < 0 or end < self.tell():
                    raise DamageError(_IMPOSSIBLE_SIZE)
                yield member
                self.seek(end)
            elif len(self._block) < _BLOCK:
                if previous == "member" or self.tell() > self.offset + _BLOCK:
                    raise DamageError(CUT_OFF)
                return
            elif not any(self._block) and self.tell() == self.offset + _BLOCK:
                previous = "end"  # Another tar may follow.
            elif previous != "junk":
                previous = "junk"
                yield "no member starts there"

    def _parse_header(self) -> _Member | None:
        file: Any = self
        self._most = _MAX_HEADER_BYTES
        with suppress(*_BAD_HEADER):
            for entry in (tar := tarfile.TarFile(fileobj=file, encoding="utf-8")):
                self._most = math.inf
                return tar, entry
        return None
