"""Tar files. A plain one is shared among workers, and a compressed one is streamed by one."""

import io
import math
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources import kinds
from pipeline.sources.archives.archive import Archive, ignore_reason
from pipeline.sources.base import Input, Item, Skipped
from pipeline.sources.globs import PathFilter
from pipeline.sources.streams import (
    CUT_OFF,
    DamageError,
    Joined,
    chunks_of,
    compression_of,
    in_background,
)

_BLOCK = tarfile.BLOCKSIZE
# Entries of these types describe the entry that follows them.
_PREFACES = (b"x", b"X", b"g", b"L", b"K")
_MAX_PREFACE_BYTES = 2**20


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
            if entry.type in _PREFACES:
                preface = file.read(min(max(entry.size, 0), _MAX_PREFACE_BYTES))
                if b" size=" in preface or b"GNU.sparse" in preface:
                    return
            elif entry.issparse() or (entry.size and not entry.isreg()):
                return
            if entry.size < 0:
                return
            offset = file.seek(offset + _BLOCK + -(-entry.size // _BLOCK) * _BLOCK)
            if entry.type not in _PREFACES:
                yield offset


def read(
    archive: Archive, file: IO[bytes], wanted: PathFilter, start: int, end: int
) -> Iterator[Item]:
    """The items of one piece."""
    if codec := compression_of(file):
        file = io.BufferedReader(Joined(in_background(chunks_of(file, codec))))
    file.seek(start)
    stop, offset = math.inf if end == archive.size else end, start
    where = "{} of its uncompressed data" if codec else "{}"
    headers = _Headers()
    try:
        with tarfile.TarFile(
            fileobj=file, tarinfo=headers.entry_type, ignore_zeros=True, encoding="utf-8"
        ) as tar:
            while True:
                entry = tar.next()
                tar.members.clear()  # type: ignore[attr-defined]
                yield from (archive.damage(where.format(at), why) for at, why in headers.take())
                if entry is None or entry.offset >= stop:
                    return
                offset = entry.offset
                if item := _item(archive, tar, entry, wanted):
                    yield item
                if (offset := tar.offset) >= stop:
                    return
    except (DamageError, tarfile.TarError, ValueError, RecursionError) as error:
        is_short = "end of data" in str(error)
        yield archive.damage(where.format(offset), CUT_OFF if is_short else error)


def _item(
    archive: Archive, tar: tarfile.TarFile, entry: tarfile.TarInfo, wanted: PathFilter
) -> Item | None:
    path = archive.page_path(entry.name)
    if entry.isdir() or ignore_reason(path, wanted):
        return None
    if not entry.isreg():
        return Skipped(path, "link" if entry.issym() or entry.islnk() else "not a regular file")
    file: Any = tar.extractfile(entry) if entry.issparse() else tar.fileobj
    if entry.size > MAX_PAGE_BYTES:
        return kinds.judge_oversized(file.read(kinds.HEAD_BYTES), path)
    if len(body := file.read(entry.size)) < entry.size:
        raise DamageError(CUT_OFF)
    return archive.judge(body, path)


class _Headers:
    """Notes the bad and missing headers that tarfile passes over in silence."""

    def __init__(self) -> None:
        self._faults: list[tuple[int, str]] = []
        self._previous = "member"
        watch = self._watch

        class Entry(tarfile.TarInfo):
            @classmethod
            def fromtarfile(cls, tar: tarfile.TarFile) -> Any:
                return watch(tar, super().fromtarfile)

            def _proc_member(self, tar: tarfile.TarFile) -> Any:
                if self.size < 0 or (self.type in _PREFACES and self.size > _MAX_PREFACE_BYTES):
                    raise DamageError("a header gives an impossible size")
                return super()._proc_member(tar)  # type: ignore[misc]

        self.entry_type = Entry

    def take(self) -> list[tuple[int, str]]:
        """The offsets and causes of the faults since the last call."""
        faults, self._faults = self._faults, []
        return faults

    def _watch(self, tar: tarfile.TarFile, parse: Any) -> Any:
        offset, previous = tar.offset, self._previous
        try:
            entry = parse(tar)
        except tarfile.HeaderError as error:
            self._previous = kind = type(error).__name__
            if kind == "EOFHeaderError":
                self._previous = "end"
            elif kind == "InvalidHeaderError":
                if previous != kind and not self._faults:
                    self._faults.append((offset, "no member starts there"))
            elif previous == "member":
                self._faults.append((offset, CUT_OFF))
            raise
        self._previous = "member"
        return entry
