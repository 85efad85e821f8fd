"""The scripts and data that saved pages may load: those saved with them, and nothing else."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote, unquote, urlsplit

from pipeline.crawl.capture import urls
from pipeline.crawl.render.archives import ArchivedFiles, Content
from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources.archives.archive import Archive
from pipeline.sources.base import Input, digest
from pipeline.sources.place import LocalPlace, Place

_NO_HOST = "http://mirror.invalid/"
# The query of such a file only defeats caches. Elsewhere, another query means other data.
_STATIC = (".js", ".mjs", ".css", ".json", ".wasm")
_REMEMBERED = 10_000


def address_of(page: Page) -> str:
    """The address that the page's scripts see."""
    made_up = _NO_HOST + quote(re.sub(r"(\?.*)\.html$", r"\1", page.path), safe="/?&=")
    return (page.url and urls.resolve(page.url)) or made_up


class Mirror:
    """Finds files by URL in the folder, zip, tar or WARC files that `inputs` come from."""

    def __init__(
        self,
        place: Place | None,
        inputs: Sequence[Input],
        allows: Callable[[Path], bool] = lambda path: True,
    ) -> None:
        self._place, self._allows = place, allows
        self._warcs = sorted({a for a in map(archive_of, inputs) if a and a.kind == "warc"})
        self._lock = threading.Lock()
        self._archived = ArchivedFiles([], self._opened)
        self._digests: dict[tuple[object, ...], int] = {}

    def close(self) -> None:
        """Close the archive that was read last."""
        self._archived.close()

    def digest_of(self, file: Input, page: Page, url: str) -> int:
        """That of what `find` gives. The pages of one folder share most of their files."""
        folders = (each.rpartition("/")[0] for each in (page.path, address_of(page)))
        if (key := (archive_of(file), *folders, url)) not in self._digests:
            if len(self._digests) == _REMEMBERED:
                self._digests.clear()
            self._digests[key] = digest(self.find(file, page, url))
        return self._digests[key]

    def find(self, file: Input, page: Page, url: str) -> Content | None:
        """The content at `url` for a page of `file`."""
        if not (archive := archive_of(file)):
            if not isinstance(self._place, LocalPlace):
                return None
            root, names = Path(self._place.location), _names_for(url, page.path, address_of(page))
            found = (_read_inside(root, page.path, self._allows, name) for name in names)
            return next(filter(None, found), None)
        if archive.kind == "warc":
            archives, plain = self._warcs, url.partition("?")[0]
            names = iter([url, plain] if plain.endswith(_STATIC) else [url])
        else:
            archives, path = [archive], page.path.removeprefix(archive.prefix)
            names = (archive.prefix + name for name in _names_for(url, path, address_of(page)))
        with self._lock:
            if self._archived.archives != archives:
                self._archived.close()
                self._archived = ArchivedFiles(archives, self._opened)
            return next(filter(None, map(self._archived.read, names)), None)

    def _opened(self, archive: Archive) -> IO[bytes]:
        assert self._place
        return self._place.open(os.fsdecode(archive.name), archive.size)


def archive_of(file: Input) -> Archive | None:
    """The archive that an input is a piece of."""
    return file.where[0] if file.where and isinstance(file.where[0], Archive) else None


def _names_for(url: str, page_path: str, page_url: str) -> Iterator[str]:
    """Where a mirroring tool may have put `url`, the likeliest first."""
    parts = urlsplit(url)
    name = unquote(parts.path).lstrip("/") + "index.html" * parts.path.endswith("/")
    query = unquote(parts.query).replace("/", "%2F")
    names = [f"{name}?{query}", f"{name}@{query}"] if query else []
    names += [name] if not query or name.endswith(_STATIC) else []
    folders = list(PurePosixPath(page_path).parents)
    # The site's own folder is as far above the page as the page is deep in its URL.
    depth = min(urlsplit(page_url).path.count("/") - 1, len(folders) - 1)
    hosts = [parts.netloc, parts.netloc.replace(":", "+")]
    hosts = [""] if parts.netloc == urls.host_of(page_url) else list(dict.fromkeys(hosts))
    for folder in folders[depth:] + folders[:depth][::-1]:
        for host in hosts:
            for each in names:
                yield from (f"{folder / host / each}{end}" for end in ("", ".html", ".css"))


def _read_inside(
    root: Path, page_path: str, allows: Callable[[Path], bool], name: str
) -> Content | None:
    """A linked folder is part of the mirror for the pages in it. Other links lead out of it."""
    # Judged by name first: on Windows, merely looking at `\\host\share` connects to that host.
    if not Path(os.path.normpath(root / name)).is_relative_to(root):
        return None
    with suppress(OSError, ValueError, RuntimeError):
        path = (root / name).resolve()
        if allows(path) and path.is_file() and path.stat().st_size <= MAX_PAGE_BYTES:
            homes = ((root / folder).resolve() for folder in PurePosixPath(page_path).parents)
            return (path.read_bytes(), None) if any(map(path.is_relative_to, homes)) else None
    return None
