"""The URLs of a source's other pages, for links that name only a saved file.

HTTrack saves `item.php?id=7` as `item8803.html`, and only that file's comment has the URL.
Each class here is a `Page.url_at`. It gives "" for a page that has no URL, and None for no page.
"""

import errno
import html
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.sources import kinds
from pipeline.sources.place import Place, check_present
from pipeline.sources.urls import url_of

T = TypeVar("T")
# The path of the zip that holds a page, and the prefix of its members. None outside a zip.
Zipped = tuple[str, str] | None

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
    listed: PathFilter | None
    """The files that the source lists. None if it lists no other."""
    is_one_file, zipped = False, None
    _known: dict[str, str | None] = field(default_factory=dict, compare=False)
    _unlisted: set[str] = field(default_factory=set, compare=False)

    def __call__(self, path: str) -> str | None:
        if path not in self._known:
            self._known[path] = self._look_up(path)
        return self._known[path]

    def is_listed(self, path: str) -> bool:
        """Whether a re-run's listing shows a change in what was read for `path`."""
        return path not in self._unlisted

    def __reduce__(self) -> tuple[Any, ...]:
        return InFolder, (self.place, self.folder_name, self.listed)

    def _look_up(self, asked: str) -> str | None:
        path, passed = asked, set()
        while path not in passed:  # Redirects may go in a circle.
            passed.add(path)
            if self.listed is None or not self.listed.keeps(path):
                self._unlisted.add(asked)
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
    listed: PathFilter | None = None
    """The members that the source lists, if not all."""
    zipped: Zipped = None

    @cached_property
    def index(self) -> Mapping[str, T]:
        return self.load()

    @cached_property
    def _remembering(self) -> Callable[[T], str | None]:
        """Most links are those of a site's menus, and a zip's member is read for each."""
        return lru_cache(maxsize=10_000)(self.url_in)

    def __call__(self, path: str) -> str | None:
        return self._remembering(self.index[path]) if path in self.index else None

    def is_listed(self, path: str) -> bool:
        """Whether a re-run's listing shows a change in the page at `path`."""
        return not self.listed or self.listed.keeps(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Indexed, (self.load, self.url_in, self.is_one_file, self.listed, self.zipped)
