"""Which archives are read. That depends on where they lie, and never on what they hold."""

import posixpath
from collections import ChainMap
from itertools import accumulate

from pipeline.sources import kinds
from pipeline.sources.urls import host_of, is_dated, url_of


class Sites:
    """The folders in which a listing has met loose pages. An archive inside one is a download.

    A site's folder is a host's folder, or else any folder at the top of the source. `root` and
    `wrapped` are those of `url_of`.
    """

    def __init__(self, root: str = "", wrapped: bool = False) -> None:
        self._root, self._wrapped = root, wrapped
        self.folders: set[str | None] = set()
        self.hosts: dict[str, dict[str, str]] = {}
        # Files come folder by folder, so most need no second look.
        self._latest: str | None = None
        self._latest_host: tuple[str, ...] = ()

    def note(self, path: str) -> None:
        """Learn from a file's name."""
        if (folder := path.rpartition("/")[0]) == self._latest:
            return
        if path.startswith(self._latest_host) or not kinds.has_page_name(path):
            return
        self._latest = folder
        if (site := self._site_of(path)) is None:
            return
        self.folders.add(site)
        if url_of(site, self._root, self._wrapped):
            self._latest_host = (site,)
        # wget may have put the host's folder in another, such as `mirror/`, and its WARC outside.
        if host := self._host_folder(path, wrapped=True):
            parent, url = posixpath.dirname(host[:-1]), url_of(host, self._root, wrapped=True)
            self.hosts.setdefault(parent if is_dated(parent) else "", {})[host_of(url or "")] = host

    def __contains__(self, path: object) -> bool:
        return self._site_of(str(path)) in self.folders

    def hosts_near(self, path: str) -> ChainMap[str, str]:
        """By host, the hosts' folders that are not in another dated folder than this file."""
        return ChainMap(*(self.hosts.get(folder[:-1], {}) for folder in _folders_above(path)))

    def _site_of(self, path: str) -> str | None:
        if (host := self._host_folder(path, self._wrapped)) is not None:
            return host
        return path[: path.find("/") + 1] or None

    def _host_folder(self, path: str, wrapped: bool) -> str | None:
        if not url_of(path[: path.rfind("/") + 1], self._root, wrapped):
            return None
        return next(each for each in _folders_above(path) if url_of(each, self._root, wrapped))


def _folders_above(path: str) -> list[str]:
    return ["", *accumulate(f"{name}/" for name in path.split("/")[:-1])]
