"""The URLs of a source's other pages, for links that name only a saved file.

HTTrack saves `item.php?id=7` as `item8803.html`, and only that file's comment has the URL.
Each class here is a `Page.url_at`. It gives "" for a page that has no URL, and None for no page.
"""

import errno
import html
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from pipeline.page import Page
from pipeline.sources import kinds
from pipeline.sources.place import Place, check_present
from pipeline.sources.urls import url_of

T = TypeVar("T")
# The path of the zip that holds a page, and the prefix of its members. Both are empty for a page in
# a WARC file. None for a page in no archive.
Zipped = tuple[str, str] | None

# Most links are those of a site's menus, and each look-up reads a file or a member.
_REMEMBERED = 100_000
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)
_MOVED = re.compile(rb'<META HTTP-EQUIV="Refresh" CONTENT="0; URL=([^"?#]+)', re.I)


def head_of(place: Place, name: str, size: int | None = None) -> bytes | None:
    """The start of a file, or None if there is no such file."""
    try:
        with place.open(name, place.stat(name).size if size is None else size) as file:
            return file.read(2 * kinds.HEAD_BYTES)
    except OSError as error:
        if not isinstance(error, FileNotFoundError) and error.errno not in _NO_SUCH_FILE:
            raise
        return None


@dataclass(frozen=True)
class InFolder:
    """Reads the start of the file that a link names. It remembers, so make one for each batch."""

    place: Place
    folder_name: str
    is_one_file, zipped = False, None

    @cached_property
    def _remembering(self) -> Callable[[str], str | None]:
        return lru_cache(_REMEMBERED)(self._look_up)

    def __call__(self, path: str) -> str | None:
        return self._remembering(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return InFolder, (self.place, self.folder_name)

    def _look_up(self, path: str) -> str | None:
        passed = set()
        while path not in passed:  # Redirects may go in a circle.
            passed.add(path)
            # The path comes from a page, and must not lead out of the source.
            if re.search(r"^(?:\.\.)?/|[\\\0]", path) or not kinds.has_page_name(path):
                return None
            if (head := head_of(self.place, path)) is None:
                check_present(self.place)
                return None
            item = kinds.judge(head, path, url_of(path, self.folder_name))
            if isinstance(item, Page):
                return item.url or ""
            if not (moved := _MOVED.search(head)):  # HTTrack's page for a redirect.
                return None
            target = unquote(html.unescape(moved[1].decode(errors="replace")))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return None


@dataclass(frozen=True)
class Indexed(Generic[T]):
    """Loads an index of an archive or pack on first use, once in each process."""

    load: Callable[[], Mapping[str, T]]
    url_in: Callable[[T], str | None]
    is_one_file: bool = False
    """Whether its pages are all read again when any of them changes, as those of a tar are."""
    zipped: Zipped = None

    @cached_property
    def index(self) -> Mapping[str, T]:
        return self.load()

    @cached_property
    def _remembering(self) -> Callable[[T], str | None]:
        return lru_cache(_REMEMBERED)(self.url_in)

    def __call__(self, path: str) -> str | None:
        return self._remembering(self.index[path]) if path in self.index else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Indexed, (self.load, self.url_in, self.is_one_file, self.zipped)
