"""Single files out of archives, in any order. Damage is for the source to report."""

import io
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO

from pipeline.crawl.capture import urls
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources.archives.archive import Archive
from pipeline.sources.streams import DamageError, JoinedStream, chunks_of, compression_of

_DAMAGE = (
    *(OSError, ValueError, EOFError, RuntimeError),
    *(DamageError, zlib.error, zipfile.BadZipFile, tarfile.TarError),
)
_MAX_REDIRECTS = 5
Opener = Callable[[Archive], IO[bytes]]


class Members:
    """The files of one zip or tar, by the path that a page would have."""

    def __init__(self, archive: Archive, open_archive: Opener) -> None:
        self.archive = archive
        self._stack = ExitStack()
        self._openers: dict[str, Callable[[], IO[bytes] | None]] = {}
        with suppress(*_DAMAGE):
            for name, opener in self._list(self._stack.enter_context(open_archive(archive))):
                self._openers[archive.page_path(name)] = opener

    def close(self) -> None:
        """Close the archive."""
        self._stack.close()

    def read(self, path: str) -> bytes | None:
        """The content, if there is such a file."""
        with suppress(*_DAMAGE):
            if member := path in self._openers and self._openers[path]():
                return member.read(MAX_PAGE_BYTES)
        return None

    def _list(self, file: IO[bytes]) -> Iterator[tuple[str, Callable[[], IO[bytes] | None]]]:
        if self.archive.kind == "zip":
            zipped = zipfile.ZipFile(file)
        elif codec := compression_of(file):
            zipped = self._as_zip(io.BufferedReader(JoinedStream(chunks_of(file, codec))))
        else:
            tar = self._stack.enter_context(tarfile.TarFile(fileobj=file, encoding="utf-8"))
            yield from ((each.name, partial(tar.extractfile, each)) for each in tar if each.isreg())
            return
        yield from ((name, partial(zipped.open, name)) for name in zipped.namelist())

    def _as_zip(self, tar_stream: IO[bytes]) -> zipfile.ZipFile:
        """In a compressed tar, each step back would mean reading it from its start again."""
        spool = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with (
            zipfile.ZipFile(spool, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
            suppress(DamageError, tarfile.TarError),
            tarfile.open(fileobj=tar_stream, mode="r|", encoding="utf-8") as tar,
        ):
            for entry in tar:
                if entry.isreg() and entry.size <= MAX_PAGE_BYTES:
                    name = self.archive.page_path(entry.name).removeprefix(self.archive.prefix)
                    with zipped.open(name, "w") as copy:
                        shutil.copyfileobj(tar.extractfile(entry) or io.BytesIO(), copy)
        return zipfile.ZipFile(spool)


class Captures:
    """The responses in WARC files, by URL."""

    def __init__(self, warcs: Sequence[Archive], open_archive: Opener) -> None:
        self._open = open_archive
        self._places: dict[str, tuple[Archive, int]] = {}
        self._redirects: dict[str, str] = {}
        for archive in warcs:
            with suppress(*_DAMAGE), open_archive(archive) as file:
                self._index(archive, file)

    def read(self, url: str) -> tuple[bytes, str | None] | None:
        """The content and its type, after redirects."""
        from fastwarc.warc import ArchiveIterator

        for _ in range(_MAX_REDIRECTS):
            url = url if url in self._places else self._redirects.get(url, url)
        if url not in self._places:
            return None
        archive, offset = self._places[url]
        with suppress(*_DAMAGE), self._open(archive) as file:
            file.seek(offset)
            for record in ArchiveIterator(file, auto_decode="all"):
                return record.reader.read(MAX_PAGE_BYTES), record.http_headers.get("Content-Type")
        return None

    def _index(self, archive: Archive, file: IO[bytes]) -> None:
        from fastwarc.warc import ArchiveIterator, WarcRecordType

        for record in ArchiveIterator(file, record_types=WarcRecordType.response):
            url = urls.resolve((record.headers.get("WARC-Target-URI") or "").strip("<>"))
            if not url or not (http := record.http_headers):
                continue
            if http.status_code == 200:
                self._places[url] = archive, record.stream_pos
            elif target := (location := http.get("Location")) and urls.resolve(location, url):
                self._redirects[url] = target
