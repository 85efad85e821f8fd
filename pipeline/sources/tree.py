"""Files as a source: a mirror, a folder of archives, a glob of either, or one file."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from pipeline.errors import UsageError
from pipeline.globs import OrArchives, PathFilter, ShellGlob
from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.reasons import DOWNLOAD
from pipeline.sources import kinds
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.reading import read_archives, split_archive
from pipeline.sources.base import Input, Item, Skipped, Unreadable, true_name
from pipeline.sources.neighbours import Neighbours, Zipped, head_of, url_in_folder
from pipeline.sources.place import InPlace, check_present
from pipeline.sources.provenance import file_time
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.remote_place import LINKED_FOLDER
from pipeline.sources.sites import Sites
from pipeline.sources.streams import GZIP
from pipeline.sources.urls import host_of, url_of
from pipeline.storage.retries import if_readable

_CHUNK = 1000
# The code that reads, judges and extracts does not fit the processor's cache together.
# So each step takes a run of files. A longer one would outlast what a slow share has read ahead.
_RUN_BYTES, _RUN_FILES = 4 * 2**20, 64
_Chunks = Iterator[list[Input]]


class _Seen(NamedTuple):
    """What is kept of a page of an archive that can only be read through."""

    url: str
    is_browser_copy: bool


@dataclass(frozen=True)
class Tree(InPlace):
    """The files of `place`, or those that match `glob`. A file that is no archive is one input."""

    wanted: PathFilter
    folder_name: str
    """What the client calls `place`. It may be the site's host."""
    glob: str | None = None
    uses: Collection[str] = ()
    """It holds "time" if the pages' reader needs that, which has a cost in archives."""
    _latest_index: dict[str, Neighbours] = field(default_factory=dict, init=False, compare=False)

    def list(self, ignored: Counter[str], spread: bool = False) -> _Chunks:
        """The loose pages, then the archives, whose place can only be judged after those."""
        sites, in_source = Sites(self.folder_name), self._in_glob(PathFilter())
        first_host, is_saved = cache(self._first_host), kinds.saved_folders(self._page_at)

        def ignore_reason(path: str) -> str | None:
            if reason := kinds.ignore_reason(path):
                is_kept = reason == kinds.ARCHIVES or kinds.may_be_misnamed(path, self.folder_name)
                return None if is_kept else reason
            if not self.glob or in_source.keeps(path):
                sites.note(path)
            return None

        archives: list[Input] = []
        warcs: list[Input] = []
        wanted, checked = self._in_glob(OrArchives(self.wanted, sites)), (0, 0)
        for files in self.place.walk(wanted, ignored, spread, ignore_reason):
            pages: list[Input] = []
            assets: list[Input] = []
            for file in files:
                reason = kinds.ignore_reason(file.path)
                # A folder that is entered only for its archives may fail to be listed.
                is_unwanted = file.fault and not self.wanted.enters(file.path)
                if is_unwanted and file.fault == LINKED_FOLDER:
                    ignored["folders left out"] += 1
                elif is_unwanted or reason == kinds.ARCHIVES:
                    archives.append(file)
                    warcs += [file] if kinds.archive_kind(file.path) == "warc" else []
                elif is_saved(file.path):
                    ignored[kinds.SAVED_PARTS] += 1
                else:
                    (assets if reason else pages).append(file)
            for page in map_ahead(self._if_page, assets):
                if page:
                    pages.append(page)
                else:
                    ignored[kinds.ASSETS] += 1
            if warcs and checked != (now := (len(warcs), sum(map(len, sites.hosts.values())))):
                checked = now  # Before the pages go on, so that a refused run writes nothing.
                self._refuse_copies(warcs, sites, first_host)
            if pages:
                yield pages
        for file in sorted(archives, key=attrgetter("path")):
            if file.path not in sites:
                yield from self._split(file, ignored, spread)
            elif self.wanted.enters(file.path):
                yield [replace(file, size=0)]  # `_fetch` skips it as a download.

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        for is_archived, group in groupby(inputs, lambda file: len(file.where) > 1):
            files = [*group]
            if not is_archived:
                yield from self._read_files(files)
                continue
            with closing(read_archives(self.place, files, self.wanted)) as contents:
                for file, items in zip(files, contents, strict=True):
                    yield map(partial(self._among_members, file.where[0]), items)

    def stream(self, file: Input) -> Iterator[Item] | None:
        """The items for `Input.held`, if the input is an archive that could not be split."""
        is_piece = len(file.where) == 3 and not file.identity
        if not is_piece or file.where[1:] != (0, Archive(*file.where[0]).size):
            return None
        return chain.from_iterable(read_archives(self.place, [file], self.wanted))

    def file_of(self, file: Input) -> str:
        return os.fsdecode(Archive(*file.where[0]).name) if len(file.where) > 1 else true_name(file)

    def _in_glob(self, wanted: PathFilter) -> PathFilter:
        return ShellGlob(self.glob, wanted) if self.glob else wanted

    def _refuse_copies(
        self, warcs: Iterable[Input], sites: Sites, first_host: Callable[[Input], str]
    ) -> None:
        for file in warcs:
            hosts = sites.hosts_near(file.path)
            if hosts and file.path not in sites and (folder := hosts.get(first_host(file))):
                raise UsageError(
                    f"The source {self.location} holds one site twice: as {file.path} and as the "
                    f"folder {folder}. Give one of the two as the source, or add {file.path} to "
                    "the spec's `exclude`."
                )

    def _first_host(self, file: Input) -> str:
        """The host of a WARC's first page."""
        pieces = split_archive(self.place, file, "warc", "", PathFilter(), Counter())
        contents = (read_archives(self.place, [p], PathFilter()) for p in pieces if not p.fault)
        items = chain.from_iterable(chain.from_iterable(contents))
        return next((host_of(item.url or "") for item in items if isinstance(item, Page)), "")

    def _if_page(self, file: Input) -> Input | None:
        """A file with an asset's name, if it starts as a page or just now cannot be read."""
        try:
            with if_readable():
                head = None if file.fault else head_of(self.place, true_name(file), file.size)
                return file if kinds.is_whole_page(head or b"") else None
        except OSError as error:
            return replace(file, fault=_cannot_read(error))
        return None

    def _page_at(self, path: str) -> Item | None:
        with if_readable():
            body = self.place.read(path, self.place.stat(path).size)
            return kinds.judge(body, path, url_of(path, self.folder_name))
        return None

    def _split(self, file: Input, ignored: Counter[str], spread: bool) -> _Chunks:
        if file.fault or not (kind := kinds.archive_kind(file.path)):
            return iter([[file]])
        # Its pages keep their paths once the crawler finishes the file and renames it.
        if (path := file.path.removesuffix(".open")) != file.path:
            file = replace(file, path=path, where=(os.fsencode(true_name(file)),))
        inputs = split_archive(self.place, file, kind, f"{file.path}/", self.wanted, ignored)
        return self._in_chunks(islice(inputs, _CHUNK) if spread else inputs)

    def _in_chunks(self, inputs: Iterator[Input]) -> _Chunks:
        """A large piece goes at once, since finding the next one may take a while."""
        chunk, size = [], 0
        for file in inputs:
            if file.identity and "time" in self.uses:  # A zip's member, known by its content.
                file = replace(file, identity=f"{file.identity} {file.time}")
            chunk.append(file)
            size += file.size
            if len(chunk) == _CHUNK or size > 2**22:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def url_at(self, zipped: Zipped) -> Neighbours | None:
        """The `Page.url_at` of the pages in a zip, in WARC files, or in files of their own."""
        if not zipped:
            return Neighbours(partial(url_in_folder, self.place, self.folder_name))
        path, prefix = zipped
        return self._members(Archive("zip" if path else "warc", path, os.fsencode(path), 0, prefix))

    def _among_members(self, where: Sequence[Any], item: Item) -> Item:
        """An archive's item, with what only the other members can tell about it."""
        if not isinstance(item, Page) or item.url_origin in ("record", None):
            return item
        if item.url_origin == "name" and item.url:
            return item
        archive = Archive(*where)
        # A zip's listing has left out the parts of saved pages already.
        may_be_part = archive.kind != "zip" and item.url_origin != "httrack"
        owners = kinds.possible_owners(item.path) if may_be_part else []
        if item.url_origin == "name" and not owners:
            return item
        url_at = self._members(archive)
        entries = (url_at.index.get(path) for path in owners)
        if any(isinstance(entry, _Seen) and entry.is_browser_copy for entry in entries):
            return Skipped(item.path, kinds.SAVED_PARTS)
        return replace(item, url_at=url_at)

    def _members(self, archive: Archive) -> Neighbours:
        """One object for all of an archive's pages, so that its index is loaded once."""
        key = "" if archive.kind == "warc" else archive.path
        if key not in self._latest_index:
            self._latest_index.clear()
            fresh = dataclasses.replace(self)  # Pages may be pickled, and must not carry the index.
            load, zipped = partial(fresh._index, archive), (key, key and archive.prefix)
            self._latest_index[key] = Neighbours(fresh._url_in, load, zipped, archive.kind == "tar")
        return self._latest_index[key]

    def _index(self, archive: Archive) -> dict[str, Input | _Seen]:
        """By its path, each member of a zip, or each page of another archive."""
        everything = PathFilter()
        if archive.kind == "warc":  # Rendered pages, which are spread over many files.
            source = dataclasses.replace(self, wanted=everything)
            inputs = [*chain.from_iterable(source.list(Counter()))]
        else:
            file = self.place.stat(os.fsdecode(archive.name))
            kind, prefix = archive.kind, archive.prefix
            inputs = [*split_archive(self.place, file, kind, prefix, everything, Counter())]
        inputs = [file for file in inputs if len(file.where) > 1]
        if archive.kind == "zip":
            return {member.path: member for member in inputs}
        items = chain.from_iterable(read_archives(self.place, inputs, everything))
        pages = (item for item in items if isinstance(item, Page))
        return {page.path: _Seen(page.url or "", kinds.is_browser_copy(page)) for page in pages}

    def _url_in(self, index: dict[str, Input | _Seen], path: str) -> str | None:
        if not isinstance(entry := index.get(path), Input):
            return entry.url if entry else None
        (items,) = read_archives(self.place, [entry], PathFilter())
        return next((item.url or "" for item in items if isinstance(item, Page)), None)

    def _read_files(self, inputs: Sequence[Input]) -> Generator[tuple[Item], None, None]:
        url_at, root, last = self.url_at(None), self.folder_name, inputs[-1]

        def judged(file: Input, item: bytes | Item) -> Item:
            if isinstance(item, bytes):
                item = kinds.judge(item, file.path, url_of(file.path, root), file_time(file.time))
                if isinstance(item, Page) and item.url_origin != "name":
                    return replace(item, url_at=url_at)
            return item

        run, held = [], 0
        with closing(map_ahead(self._fetch, inputs, attrgetter("size"))) as contents:
            for file, content in zip(inputs, contents, strict=True):
                run.append((file, content))
                may_expand = isinstance(content, bytes) and content.startswith(GZIP)
                held += _RUN_BYTES if may_expand else file.size
                if held >= _RUN_BYTES or len(run) == _RUN_FILES or file is last:
                    yield from [(judged(file, content),) for file, content in run]
                    run, held = [], 0

    def _fetch(self, file: Input) -> bytes | Item:
        if not (fault := file.fault):
            if not file.size and kinds.ignore_reason(file.path) == kinds.ARCHIVES:
                return Skipped(file.path, DOWNLOAD, "download")
            try:
                body = self.place.read(true_name(file) if file.where else file.path, file.size)
                return (
                    kinds.judge_oversized(body, file.path) if file.size > MAX_PAGE_BYTES else body
                )
            except OSError as error:
                fault = _cannot_read(error)
        check_present(self.place)
        return Unreadable(file.path, fault, passing=True)


@dataclass(frozen=True)
class OneFile(Tree):
    """A page or an archive that was named by itself, and so is judged by its content."""

    name: str = ""
    charset: str | None = None
    """What an HTTP server's header says."""

    def _read_files(self, inputs: Sequence[Input]) -> Generator[tuple[Item], None, None]:
        for (item,) in super()._read_files(inputs):
            yield (replace(item, charset=self.charset) if isinstance(item, Page) else item,)

    def list(self, ignored: Counter[str], spread: bool = False) -> _Chunks:
        try:
            file = self.place.stat(self.name)
            with self.place.open(self.name, file.size) as opened:
                kind = kinds.kind_by_content(opened) or kinds.archive_kind(self.name)
        except OSError as error:
            yield [Input("./", 0, 0, fault=_cannot_read(error))]
            return
        if kind:
            inputs = split_archive(self.place, file, kind, "", self.wanted, ignored)
            yield from self._in_chunks(inputs)
        elif self.wanted.keeps(file.path):
            yield [replace(file, stamp=f"{file.stamp} {self.charset}") if self.charset else file]
        else:
            ignored["excluded"] += 1

    def url_at(self, zipped: Zipped) -> Neighbours | None:
        """Behind a URL, the place is this file alone."""
        return super().url_at(zipped) if zipped or self.root else None


def _cannot_read(error: OSError) -> str:
    return f"the file cannot be read ({error.strerror or error})"
