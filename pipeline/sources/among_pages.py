"""Files that their names do not settle: archives beside pages, and pages named like assets."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice

from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.sources import kinds
from pipeline.sources.archives import downloads
from pipeline.sources.archives.reading import read_archives, split_archive
from pipeline.sources.base import Input, true_name
from pipeline.sources.neighbours import head_of
from pipeline.sources.place import Place
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.urls import url_of

# Fewer pages than this may be no site, but the listing or the reports that came with archives.
_FEW_PAGES = 10
_SAMPLE_PAGES = 20
_SAMPLE_ITEMS = 2000
# Some of a crawl's pages are saved under other names, such as those behind a redirect.
_SHARE_OF_A_COPY = 0.8


class Sorter:
    """Sorts one listing of a folder into pages, archives and files that are left out."""

    def __init__(self, place: Place, folder_name: str, ignored: Counter[str]) -> None:
        self._place, self._folder_name, self._ignored = place, folder_name, ignored
        self._is_saved_page = lru_cache(maxsize=64)(self._find_saved_page)
        self.archives: list[Input] = []
        self._first_pages: list[str] = []

    def ignore_reason(self, path: str) -> str | None:
        """Why a file is left out without a closer look, if it is."""
        if (reason := kinds.ignore_reason(path)) is None or reason in kinds.ARCHIVE_REASONS:
            return None
        return None if kinds.may_be_misnamed(path, self._folder_name) else reason

    def possible_pages(self, files: Sequence[Input]) -> list[Input]:
        """The files that may be pages. Archives are put aside, and the rest are counted."""
        kept, assets = [], []
        for file in files:
            reason = kinds.ignore_reason(file.path)
            if reason in kinds.ARCHIVE_REASONS:
                self.archives.append(file)
            elif "/" in file.path and self._is_part_of_saved_page(file.path):
                self._ignored[kinds.SAVED_PARTS] += 1
            elif reason:
                assets.append(file)
            else:
                kept.append(file)
        for file, is_page in zip(assets, map_ahead(self._starts_as_page, assets), strict=True):
            if is_page:
                kept.append(file)
            else:
                self._ignored[kinds.ASSETS] += 1
        self._first_pages += [file.path for file in kept[: _FEW_PAGES - len(self._first_pages)]]
        return kept

    def archives_to_read(self, pages: int) -> Iterator[tuple[Input, str | None]]:
        """Beside so many pages, each archive that is no copy of them, and how it is read."""
        warcs = sum(kinds.ignore_reason(file.path) == kinds.WARCS for file in self.archives)
        for file in sorted(self.archives, key=lambda file: file.path):
            reason = kinds.ignore_reason(file.path) or kinds.ARCHIVES
            is_warc = reason == kinds.WARCS
            is_among_pages = pages >= (warcs if is_warc else len(self.archives) - warcs)
            if is_among_pages and not is_warc and (kind := self._download(file.path, pages)):
                yield file, kind
            elif is_among_pages and self._is_copy(file):
                self._ignored[reason] += 1
            else:
                yield file, kinds.archive_kind(file.path)

    def _download(self, path: str, pages: int) -> str | None:
        """Which kind of download an archive is, if any."""
        if pages > 1 and url_of(path, self._folder_name):
            return downloads.SERVED if pages >= _FEW_PAGES else downloads.GUESSED
        return downloads.GUESSED if self._is_within_site(path, pages) else None

    def _is_within_site(self, path: str, pages: int) -> bool:
        """Whether an archive lies within a site, and not just beside a page."""
        folder = posixpath.dirname(path)
        if pages >= _FEW_PAGES:
            return bool(folder) or kinds.archive_kind(path) == "unread"
        above = filter(None, map(posixpath.dirname, self._first_pages))
        return any(folder.startswith(f"{each}/") for each in above)

    def _is_copy(self, file: Input) -> bool:
        """Whether the first pages of an archive are also files beside it."""
        folder, slash, name = file.path.rpartition("/")
        start, kind = folder + slash, kinds.archive_kind(name) or ""
        namesake = f"{start}{name.partition('.')[0]}/"
        if kind == "warc" and any(page.startswith(namesake) for page in self._first_pages):
            return True
        everything = PathFilter()
        inputs = split_archive(self._place, file, kind, "", everything, Counter())
        first = [each for each in islice(inputs, _SAMPLE_PAGES) if not each.fault]
        items = chain.from_iterable(read_archives(self._place, first, everything))
        pages = (item.path for item in islice(items, _SAMPLE_ITEMS) if isinstance(item, Page))
        paths = list(islice(pages, _SAMPLE_PAGES))
        if paths in ([], ["index.html"]):
            return False
        found = 0
        for path in paths:
            # Its top folder may have been left out, or it was unpacked into one of its own.
            places = (start + path, start + path.partition("/")[2], namesake + path)
            names = {each.replace("?", mark) for each in places for mark in "?@"}
            found += any(self._exists(each + end) for each in names for end in ("", ".html"))
        return found >= _SHARE_OF_A_COPY * len(paths)

    def _exists(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return bool(head_of(self._place, path))
        return False

    def _starts_as_page(self, file: Input) -> bool:
        with suppress(OSError):
            head = None if file.fault else head_of(self._place, true_name(file), file.size)
            return kinds.is_whole_page(head or b"")
        return False

    def _is_part_of_saved_page(self, path: str) -> bool:
        return self._is_saved_page(path[: path.rfind("/") + 1])

    def _find_saved_page(self, folder: str) -> bool:
        for path in kinds.possible_owners(folder):
            with suppress(OSError):
                if head_of(self._place, path):
                    body = self._place.read(path, self._place.stat(path).size)
                    page = kinds.judge(body, path, url_of(path, self._folder_name))
                    return isinstance(page, Page) and kinds.is_browser_copy(page)
        return False
