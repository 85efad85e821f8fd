"""The URLs of a source's other pages, for links that name only a saved file.

HTTrack saves `item.php?id=7` as `item8803.html`, and only that file's comment has the URL.
"""

import errno
import html
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any
from urllib.parse import unquote

from pipeline.page import Page
from pipeline.sources import kinds
from pipeline.sources.place import Place, check_present
from pipeline.sources.urls import url_of

# The path of the zip that holds a page, and the prefix of its members. Both are empty for a page in
# a WARC file. None for a page in no archive.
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
class Neighbours:
    """A `Page.url_at`. It gives "" for a page that has no URL, and None for no page."""

    find: Callable[[Any, str], str | None]
    """Given the index and a path."""
    load: Callable[[], Mapping[str, Any]] = dict
    """Makes the index of an archive or pack, on first use and once in each process."""
    zipped: Zipped = None
    is_one_file: bool = False
    """Whether its pages are all read again when any of them changes, as those of a tar are."""

    @cached_property
    def index(self) -> Mapping[str, Any]:
        return self.load()

    @cached_property
    def _remembering(self) -> Callable[[str], str | None]:
        """Most links are those of a site's menus, and a file or member is read for each."""
        return lru_cache(maxsize=100_000)(partial(self.find, self.index))

    def __call__(self, path: str) -> str | None:
        return self._remembering(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Neighbours, (self.find, self.load, self.zipped, self.is_one_file)


def url_in_folder(place: Place, folder_name: str, index: object, path: str) -> str | None:
    """A `Neighbours.find` that needs no index, since it reads the start of the file."""
    passed = set()
    while path not in passed:  # Redirects may go in a circle.
        passed.add(path)
        # The path comes from a page, and must not lead out of the source.
        if re.search(r"^(?:\.\.)?/|[\\\0]", path) or not kinds.has_page_name(path):
            return None
        if (head := head_of(place, path)) is None:
            check_present(place)
            return None
        if isinstance(item := kinds.judge(head, path, url_of(path, folder_name)), Page):
            return item.url or ""
        if not (moved := _MOVED.search(head)):  # HTTrack's page for a redirect.
            return None
        target = unquote(html.unescape(moved[1].decode(errors="replace")))
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return None
