"""Single files out of archives, in any order. Damage is for the source to report."""

import io
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, Any

from pipeline.crawl.capture import urls
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources.archives.archive import Archive
from pipeline.sources.streams import DamageError, JoinedStream, chunks_of, compression_of

_DAMAGE = (
    *(OSError, ValueError, EOFError, RuntimeError, KeyError),
    *(DamageError, zlib.error, zipfile.BadZipFile, tarfile.TarError),
)
_MAX_REDIRECTS = 5
Content = tuple[bytes, str | None]
"""A file's bytes, and its type if that was saved."""


class ArchivedFiles(ExitStack):
    """The members of a zip or tar by the path that a page would have, or WARC records by URL."""

    def __init__(self, archives: Sequence[Archive], opener: Callable[[Archive], IO[bytes]]) -> None:
        super().__init__()
        self.archives, self._open = archives, opener
        self._members: dict[str, Callable[[], IO[bytes] | None]] = {}
        self._records: dict[str, tuple[Archive, int]] = {}
        self._redirects: dict[str, str] = {}
        for archive in archives:
            with suppress(*_DAMAGE):
                (self._index_warc if archive.kind == "warc" else self._index_members)(archive)

    def read(self, name: str) -> Content | None:
        """The content, after any redirects."""
        for _ in range(_MAX_REDIRECTS):
            name = name if name in self._records else self._redirects.get(name, name)
        with suppress(*_DAMAGE):
            if member := name in self._members and self._members[name]():
                return member.read(MAX_PAGE_BYTES), None
            archive, offset = self._records[name]
            with self._open(archive) as file:
                file.seek(offset)
                for one in _responses(file):
                    return one.reader.read(MAX_PAGE_BYTES), one.http_headers.get("Content-Type")
        return None

    def _index_members(self, archive: Archive) -> None:
        file = self.enter_context(self._open(archive))
        if archive.kind != "zip" and (codec := compression_of(file)):
            # In a compressed tar, each step back would mean reading it from its start again.
            stream = io.BufferedReader(JoinedStream(chunks_of(file, codec)))
            file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            _copy_to_zip(archive, stream, file)
        elif archive.kind != "zip":
            for entry in (tar := tarfile.TarFile(fileobj=file, encoding="utf-8")):
                if entry.isreg():
                    self._members[archive.page_path(entry.name)] = partial(tar.extractfile, entry)
            return
        for name in (zipped := zipfile.ZipFile(file)).namelist():
            self._members[archive.page_path(name)] = partial(zipped.open, name)

    def _index_warc(self, archive: Archive) -> None:
        with self._open(archive) as file:
            for record in _responses(file):
                url = urls.resolve((record.headers.get("WARC-Target-URI") or "").strip("<>"))
                if url and (http := record.http_headers):
                    if http.status_code == 200:
                        self._records[url] = archive, record.stream_pos
                    elif target := urls.resolve(http.get("Location") or "", url):
                        self._redirects[url] = target


def _responses(file: IO[bytes]) -> Iterator[Any]:
    from fastwarc.warc import ArchiveIterator, WarcRecordType

    yield from ArchiveIterator(file, record_types=WarcRecordType.response, auto_decode="all")


def _copy_to_zip(archive: Archive, tar_stream: IO[bytes], target: IO[bytes]) -> None:
    with (
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
        suppress(DamageError, tarfile.TarError),
        tarfile.open(fileobj=tar_stream, mode="r|", encoding="utf-8") as tar,
    ):
        for entry in tar:
            if entry.isreg() and entry.size <= MAX_PAGE_BYTES and (file := tar.extractfile(entry)):
                name = archive.page_path(entry.name).removeprefix(archive.prefix)
                zipped.writestr(name, file.read())
