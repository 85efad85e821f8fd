"""The scripts and data that saved pages may load: those saved with them, and nothing else."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote, unquote, urlsplit

from pipeline.crawl.capture import urls
from pipeline.crawl.render.archives import Captures, Members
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
        self._captures: Captures | None = None
        self._members: Members | None = None
        self._digests: dict[tuple[object, ...], int] = {}

    def close(self) -> None:
        """Close the archive that was read last."""
        if self._members:
            self._members.close()

    def digest_of(self, file: Input, page: Page, url: str) -> int:
        """That of what `find` gives. The pages of one folder share most of their files."""
        folders = (each.rpartition("/")[0] for each in (page.path, address_of(page)))
        if (key := (archive_of(file), *folders, url)) not in self._digests:
            if len(self._digests) == _REMEMBERED:
                self._digests.clear()
            self._digests[key] = digest(self.find(file, page, url))
        return self._digests[key]

    def find(self, file: Input, page: Page, url: str) -> tuple[bytes, str | None] | None:
        """The content at `url` for a page of `file`, and its type if that was saved."""
        archive, path = archive_of(file), page.path
        if archive and archive.kind == "warc":
            return self._read_capture(url)
        if archive:
            read, path = partial(self._read_member, archive), path.removeprefix(archive.prefix)
        elif isinstance(self._place, LocalPlace):
            read = partial(_read_inside, Path(self._place.location), path, self._allows)
        else:
            return None
        bodies = map(read, _names_for(url, path, address_of(page)))
        return next(((body, None) for body in bodies if body is not None), None)

    def _read_member(self, archive: Archive, name: str) -> bytes | None:
        with self._lock:
            if not self._members or self._members.archive != archive:
                self.close()
                self._members = Members(archive, self._opened)
            return self._members.read(archive.prefix + name)

    def _read_capture(self, url: str) -> tuple[bytes, str | None] | None:
        with self._lock:
            captures = self._captures = self._captures or Captures(self._warcs, self._opened)
        plain = url.partition("?")[0]
        return captures.read(url) or (captures.read(plain) if plain.endswith(_STATIC) else None)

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
) -> bytes | None:
    """A linked folder is part of the mirror for the pages in it. Other links lead out of it."""
    # Judged by name first: on Windows, merely looking at `\\host\share` connects to that host.
    if not Path(os.path.normpath(root / name)).is_relative_to(root):
        return None
    with suppress(OSError, ValueError, RuntimeError):
        path = (root / name).resolve()
        if allows(path) and path.is_file() and path.stat().st_size <= MAX_PAGE_BYTES:
            homes = ((root / folder).resolve() for folder in PurePosixPath(page_path).parents)
            return path.read_bytes() if any(map(path.is_relative_to, homes)) else None
    return None
