"""Listing a local folder: streamed, links followed, each folder once."""

import os
import random
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from pipeline.sources import kinds
from pipeline.sources.base import Input, file_input
from pipeline.sources.globs import PathFilter
from pipeline.sources.waiting import map_ahead, with_retries

_CHUNK = 1000
# Reading a local folder takes about as long as reading this much of a file.
_FOLDER_BYTES = 2**20
_Entry = os.DirEntry[str]
# A path inside the source, and what the system calls it.
_Found = tuple[str, _Entry]


class Walk:
    """One listing of the tree under `root`. Folders are relative paths that end in a slash.

    `ignore_reason` says, from a file's name, why it is left out. By default pages are listed.
    """

    def __init__(
        self,
        root: str,
        wanted: PathFilter,
        avoid: str | None,
        ignored: Counter[str],
        spread: bool,
        ignore_reason: Callable[[str], str | None] = kinds.ignore_reason,
    ) -> None:
        self._ignore_reason = ignore_reason
        self._root = root
        self._wanted = wanted
        self._ignored = ignored
        self._shuffler = random.Random(0) if spread else None
        self._folders = [""]
        self._links: list[str] = []
        self._faults: list[Input] = []
        self._walked = {Path(root).resolve()}
        self._closed = {Path(avoid).resolve()} if avoid else set()
        self._closed_names = {path.name for path in self._closed}

    def __iter__(self) -> Iterator[list[Input]]:
        files = self._files()
        size = 1  # The first inputs come at once, and small jobs start at once.
        while chunk := list(islice(files, size)):
            if inputs := [found for found in map_ahead(_stat, chunk) if found]:
                yield inputs
            size = min(size * 8, _CHUNK)
        if self._faults:
            yield self._faults

    def _files(self) -> Iterator[_Found]:
        while self._folders or self._follow_link():
            if self._shuffler:
                self._shuffler.shuffle(self._folders)
            # The newest folders first, so that the ones waiting stay few.
            count = 16 if self._shuffler else _CHUNK
            folders, self._folders[-count:] = self._folders[-count:], []
            for folder, (entries, rest) in zip(
                folders, map_ahead(self._open, folders, lambda _: _FOLDER_BYTES), strict=True
            ):
                try:
                    yield from self._sort_out(folder, iter(entries))
                    if isinstance(rest, OSError):
                        raise rest
                    if rest and not self._shuffler:
                        yield from self._sort_out(folder, rest)
                except OSError as error:
                    fault = f"the folder cannot be listed ({error.strerror})"
                    self._faults.append(file_input(folder or "./", 0, 0, fault))

    def _open(self, folder: str) -> tuple[list[_Entry], Iterator[_Entry] | OSError | None]:
        """A folder's first entries, and the way to the rest."""
        try:
            entries = with_retries(os.scandir, os.path.join(self._root, folder))
            first = list(islice(entries, _CHUNK))
        except OSError as error:
            return [], error
        return first, entries if len(first) == _CHUNK else None

    def _sort_out(self, folder: str, entries: Iterator[_Entry]) -> Iterator[_Found]:
        wanted = self._wanted or None
        for entry in entries:
            path = folder + entry.name
            if _is_folder(entry):
                self._note_folder(f"{path}/", entry)
            elif reason := self._ignore_reason(entry.name):
                self._ignored[reason] += 1
            elif wanted and not wanted.keeps(path):
                if entry.is_symlink() and wanted.enters(f"{path}/") and not os.path.exists(entry):
                    yield path, entry  # It may be a share that is not mounted.
                else:
                    self._ignored["excluded"] += 1
            else:
                yield path, entry

    def _note_folder(self, folder: str, entry: _Entry) -> None:
        if kinds.is_junk_folder(entry.name) or not self._wanted.enters(folder):
            self._ignored["folders left out"] += 1
        elif entry.is_symlink():
            self._links.append(folder)
        elif entry.name not in self._closed_names or Path(entry).resolve() not in self._closed:
            self._folders.append(folder)

    def _follow_link(self) -> bool:
        """Links wait for the real folders and go in order, so that a page's path never varies."""
        self._links.sort(reverse=True)
        while self._links:
            folder = self._links.pop()
            target = Path(self._root, folder).resolve()
            is_loop = Path(self._root).resolve().is_relative_to(target)
            if is_loop or {target, *target.parents} & (self._walked | self._closed):
                self._ignored["links to folders already listed"] += 1
                continue
            self._walked.add(target)
            self._closed.add(target)
            self._closed_names.add(target.name)
            self._folders.append(folder)
            return True
        return False


def _is_folder(entry: _Entry) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # `_stat` reports it.


def _stat(found: _Found) -> Input | None:
    path, entry = found
    try:
        status = with_retries(os.DirEntry.stat, entry)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not entry.is_symlink():
            return None  # Deleted since the folder was read.
        what = "the link leads nowhere" if entry.is_symlink() else "the file cannot be examined"
        return file_input(path, 0, 0, f"{what} ({error.strerror})")
    if not stat.S_ISREG(status.st_mode):
        return file_input(path, 0, 0, "not a regular file")
    return file_input(path, status.st_size, status.st_mtime_ns)
