"""Listing a local folder: streamed, links followed, each folder once."""

import heapq
import os
import random
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from pipeline.globs import PathFilter
from pipeline.sources import kinds
from pipeline.sources.base import Input, file_input
from pipeline.sources.read_ahead import map_ahead
from pipeline.storage.retries import with_retries

_CHUNK = 1000
# Reading a local folder takes about as long as reading this much of a file.
_FOLDER_BYTES = 2**20
_SECOND = 10**9
_Entry = os.DirEntry[str]
# A path inside the source, and what the system calls it.
_Found = tuple[str, _Entry]


class Walk:
    """One listing of the tree under `root`. Folders are relative paths that end in a slash.

    `ignore_reason` says, from a file's path, why it is left out. By default pages are listed.
    """

    def __init__(
        self,
        root: str,
        wanted: PathFilter,
        avoid: str | None,
        ignored: Counter[str],
        spread: bool,
        ignore_reason: kinds.IgnoreReason = kinds.ignore_reason,
    ) -> None:
        self._ignore_reason = ignore_reason
        self._root = root
        self._wanted = wanted
        self._ignored = ignored
        self._shuffler = random.Random(0) if spread else None
        self._folders = [""]
        self._links: list[str] = []
        self._faults: list[Input] = []
        self._real_root = _real(root)
        self._avoid = _real(avoid) if avoid else None
        # Where the root and each followed link lead, with their paths in the source.
        self._starts = {self._real_root: ""}
        # Only a folder with one of these names can be the output, or a link's target.
        self._names_to_resolve = {self._avoid.name} if self._avoid else set()

    def __iter__(self) -> Iterator[list[Input]]:
        files = self._files()
        size = 1  # Chunks start small, so that work begins before the listing ends.
        while chunk := list(islice(files, size)):
            if inputs := list(filter(None, map_ahead(_examine, chunk))):
                yield inputs
            size = min(size * 8, _CHUNK)
        if self._faults:
            yield self._faults

    def links_out(self) -> list[str]:
        """Each link that was followed to a folder outside the root, and where it leads."""
        starts, root = self._starts.items(), self._real_root
        return [f"{path} to {real}" for real, path in starts if not real.is_relative_to(root)]

    def _files(self) -> Iterator[_Found]:
        while self._folders or self._follow_link():
            if self._shuffler:
                self._shuffler.shuffle(self._folders)
            # Depth first, which keeps the queue of folders short.
            count = 16 if self._shuffler else _CHUNK
            folders, self._folders[-count:] = self._folders[-count:], []
            # A queued folder may by now be known as a site's, which is not searched for archives.
            wanted = filter(self._is_wanted, folders)
            listings = map_ahead(lambda f: (f, self._open(f)), wanted, lambda _: _FOLDER_BYTES)
            for folder, entries in listings:
                try:
                    if isinstance(entries, OSError):
                        raise entries
                    yield from self._classify(folder, entries)
                except OSError as error:
                    fault = f"the folder cannot be listed ({error.strerror})"
                    self._faults.append(file_input(folder or "./", 0, 0, fault))

    def _is_wanted(self, folder: str) -> bool:
        if not (is_wanted := not (folder and self._wanted) or self._wanted.enters(folder)):
            self._ignored["folders left out"] += 1
        return is_wanted

    def _open(self, folder: str) -> Iterable[_Entry] | OSError:
        """A folder's entries. The first are read now, in a thread if the share is slow."""

        def start(path: str) -> Iterable[_Entry]:
            if self._shuffler:  # A sample needs no more than these.
                with os.scandir(path) as entries:
                    return list(islice(entries, _CHUNK))
            entries = os.scandir(path)
            return chain(list(islice(entries, _CHUNK)), entries)

        try:
            return with_retries(start, system_path(self._root, folder))
        except OSError as error:
            return error

    def _classify(self, folder: str, entries: Iterable[_Entry]) -> Iterator[_Found]:
        wanted, ignore_reason = self._wanted or None, self._ignore_reason
        for entry in entries:
            path = folder + entry.name
            try:
                is_folder = entry.is_dir()
            except OSError:
                is_folder = False  # `_examine` reports it.
            if is_folder:
                self._note_folder(f"{path}/", entry)
            elif reason := ignore_reason(path):
                self._ignored[reason] += 1
            elif not wanted or wanted.keeps(path):
                yield path, entry
            elif entry.is_symlink() and wanted.enters(f"{path}/") and not os.path.exists(entry):
                yield path, entry  # It may lead to a share that is not mounted.
            else:
                self._ignored["excluded"] += 1

    def _note_folder(self, folder: str, entry: _Entry) -> None:
        if entry.name == kinds.BOOKKEEPING:
            return
        if _is_junk(entry) or not self._wanted.enters(folder):
            self._ignored["folders left out"] += 1
        elif _is_link(entry):
            heapq.heappush(self._links, folder)
        elif entry.name not in self._names_to_resolve or self._is_new(_real(entry.path)):
            self._folders.append(folder)

    def _is_new(self, real: Path) -> bool:
        return real != self._avoid and real not in self._starts

    def _follow_link(self) -> bool:
        """Follow the next link. Real folders go first, so that a page always gets the same path."""
        while self._links:
            folder = heapq.heappop(self._links)
            target = _real(self._root, folder)
            if self._real_root.is_relative_to(target) or self._was_listed(target):
                self._ignored["links to folders already listed"] += 1
                continue
            self._starts[target] = folder
            self._names_to_resolve.add(target.name)
            self._folders.append(folder)
            return True
        return False

    def _was_listed(self, target: Path) -> bool:
        """Whether the walk has reached this folder by another path, or must keep out of it."""
        below = ""
        for above in (target, *target.parents):
            if above == self._avoid:
                return True
            if above in self._starts:
                path = self._starts[above] + below
                return self._wanted.enters(path) and not kinds.is_in_junk_folder(path)
            below = f"{above.name}/{below}"
        return False


def system_path(root: str, name: str) -> str:
    """What to open for the POSIX path `name` below the absolute path `root`."""
    path = f"{root.rstrip(os.sep)}/{name}"
    return verbatim_windows_path(path) if sys.platform == "win32" else path


def verbatim_windows_path(path: str) -> str:
    """A form in which a path may be long, end in a dot, or have a name such as `aux.html`."""
    path = path.replace("/", "\\")
    if path.startswith("\\\\?\\"):
        return path
    return rf"\\?\UNC{path[1:]}" if path.startswith("\\\\") else rf"\\?\{path}"


def stamp_of(status: os.stat_result) -> str:
    """The modification time and the change time, which together change whenever the file does.

    Tools put the modification time back, but cannot set the change time. That also moves with a
    chmod or a copy, which costs only a reading.
    """
    modified = status.st_mtime_ns
    # FAT and some shares count whole seconds, so a new file may change again within its tick.
    is_coarse = not modified % _SECOND and not status.st_ctime_ns % _SECOND
    if is_coarse and abs((now := time.time_ns()) - modified) < 3 * _SECOND:
        return f"{modified} {now}"
    return f"{modified} {status.st_ctime_ns}"


def _real(root: str, folder: str = "") -> Path:
    return Path(os.path.realpath(system_path(root, folder)))


def _is_junk(folder: _Entry) -> bool:
    """A site may have a section of one of these names, so the name alone is not enough."""
    if folder.name == "_state":
        return os.path.exists(os.path.join(folder, "lock"))
    if folder.name in ("lost+found", "@Recycle"):
        return os.path.ismount(os.path.dirname(folder))
    return folder.name in kinds.JUNK_FOLDERS


def _is_link(entry: _Entry) -> bool:
    if sys.platform == "win32":  # A junction is a link too, but not a symbolic one.
        tag = entry.stat(follow_symlinks=False).st_reparse_tag
        return tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return entry.is_symlink()


def _examine(found: _Found) -> Input | None:
    path, entry = found
    try:
        status = with_retries(entry.stat)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not entry.is_symlink():
            return None  # Deleted since the folder was read.
        what = "the link leads nowhere" if entry.is_symlink() else "the file cannot be examined"
        return file_input(path, 0, 0, f"{what} ({error.strerror})")
    if not stat.S_ISREG(status.st_mode):
        return file_input(path, 0, 0, "not a regular file")
    return file_input(path, status.st_size, stamp_of(status), None, status.st_mtime)
