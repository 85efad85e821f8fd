"""Files as a source: a mirror, a folder of archives, a glob of either, or one file."""

import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import attrgetter

from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources import kinds
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.reading import kind_by_content, read_archives, split_archive
from pipeline.sources.base import Input, Item, Unreadable, true_name
from pipeline.sources.globs import PathFilter, ShellGlob
from pipeline.sources.place import InPlace, check_present
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.urls import url_of

_CHUNK = 1000
# A folder with this many files that are or may be pages is a mirror, whatever else it holds.
_SURELY_A_MIRROR = 10_000
_Chunks = Iterator[list[Input]]


@dataclass(frozen=True)
class Tree(InPlace):
    """The files of `place`, or those that match `glob`. A file that is no archive is one input."""

    wanted: PathFilter
    folder_name: str
    """What the client calls `place`. It may be the site's host."""
    glob: str | None = None

    def list(self, ignored: Counter[str], spread: bool = False) -> _Chunks:
        """Archives among pages are downloads, or a second copy of the mirror, and are left out."""
        pages = 0
        # Files such as `README` or `about`, which wait until the folder proves to be a mirror.
        doubtful: list[Input] = []
        for inputs in self._walk(self.wanted, ignored, spread, kinds.ignore_reason):
            doubtful += inputs
            if len(doubtful) > _SURELY_A_MIRROR:
                pages = _SURELY_A_MIRROR
            elif pages < _SURELY_A_MIRROR:
                pages += sum(kinds.has_page_name(file.path) for file in inputs)
            if pages:
                yield doubtful
                doubtful = []
        is_mirror = not self._may_be_archives(pages, ignored) or self._holds_page(doubtful)
        if not is_mirror and (archives := self._archives(ignored, spread)):
            yield from self._split(archives, ignored, spread)
        elif doubtful:
            yield doubtful

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        for is_archived, files in groupby(inputs, lambda file: len(file.where) > 1):
            if is_archived:
                yield from read_archives(self.place, [*files], self.wanted)
            else:
                yield from self._read_files([*files])

    def file_of(self, file: Input) -> str:
        return os.fsdecode(Archive(*file.where[0]).name) if len(file.where) > 1 else true_name(file)

    def _walk(
        self,
        wanted: PathFilter,
        ignored: Counter[str],
        spread: bool,
        ignore_reason: kinds.IgnoreReason,
    ) -> _Chunks:
        wanted = ShellGlob(self.glob, wanted) if self.glob else wanted
        return self.place.walk(wanted, ignored, spread, ignore_reason)

    def _may_be_archives(self, pages: int, ignored: Counter[str]) -> bool:
        # An index.html among many WARC files is only the listing that they were downloaded from.
        if pages < min(ignored[kinds.WARCS], _SURELY_A_MIRROR):
            return True
        # With `include`, the walk may have kept out of the folders that hold the archives.
        return not pages and bool(ignored[kinds.ARCHIVES] or self.wanted)

    def _holds_page(self, files: Sequence[Input]) -> bool:
        return any(isinstance(item, Page) for (item,) in self._read_files(files))

    def _archives(self, ignored: Counter[str], spread: bool) -> Sequence[Input]:
        """Every archive that is not excluded, and what cannot be listed, if there is an archive.

        `include` is about the pages inside.
        """
        others: Counter[str] = Counter()
        chunks = self._walk(PathFilter((), self.wanted.exclude), others, spread, _unless_archive)
        found = sorted(chain.from_iterable(chunks), key=attrgetter("path"))
        if not any(kinds.archive_kind(file.path) for file in found):
            return []
        ignored.clear()
        ignored.update(others)
        return found

    def _split(self, archives: Sequence[Input], ignored: Counter[str], spread: bool) -> _Chunks:
        for file in archives:
            kind = kinds.archive_kind(file.path)
            if file.fault or not kind:
                yield [file]
                continue
            inputs = split_archive(self.place, file, kind, f"{file.path}/", self.wanted, ignored)
            yield from _in_chunks(islice(inputs, _CHUNK) if spread else inputs)

    def _read_files(self, inputs: Sequence[Input]) -> Iterator[tuple[Item]]:
        with closing(map_ahead(self._fetch, inputs, attrgetter("size"))) as contents:
            for file, content in zip(inputs, contents, strict=True):
                if isinstance(content, Unreadable):
                    yield (content,)
                elif file.size > MAX_PAGE_BYTES:
                    yield (kinds.judge_oversized(content, file.path),)
                else:
                    yield (kinds.judge(content, file.path, url_of(file.path, self.folder_name)),)

    def _fetch(self, file: Input) -> bytes | Unreadable:
        if not (fault := file.fault):
            try:
                return self.place.read(true_name(file), file.size)
            except OSError as error:
                fault = _cannot_read(error)
        check_present(self.place)
        return Unreadable(file.path, fault, passing=True)


@dataclass(frozen=True)
class OneFile(Tree):
    """A page or an archive that was named by itself, and so is judged by its content."""

    name: str = ""

    def list(self, ignored: Counter[str], spread: bool = False) -> _Chunks:
        try:
            file = self.place.stat(self.name)
            with self.place.open(self.name, file.size) as opened:
                kind = kind_by_content(opened) or kinds.archive_kind(self.name)
        except OSError as error:
            yield [Input("./", 0, 0, fault=_cannot_read(error))]
            return
        if kind:
            yield from _in_chunks(split_archive(self.place, file, kind, "", self.wanted, ignored))
        elif self.name.lower().endswith((".7z", ".rar")):
            yield [Input("./", 0, 0, fault="7z and RAR files are not read; unpack it first")]
        elif self.wanted.keeps(file.path):
            yield [file]
        else:
            ignored["excluded"] += 1


def _cannot_read(error: OSError) -> str:
    return f"the file cannot be read ({error.strerror or error})"


def _unless_archive(name: str) -> str | None:
    reason = kinds.ignore_reason(name)
    return None if reason in (kinds.ARCHIVES, kinds.WARCS) else "not archives"


def _in_chunks(inputs: Iterator[Input]) -> _Chunks:
    """A large piece goes at once, since finding the next one may take a while."""
    chunk, size = [], 0
    for file in inputs:
        chunk.append(file)
        size += file.size
        if len(chunk) == _CHUNK or size > 2**22:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
