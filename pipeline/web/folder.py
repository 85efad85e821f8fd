"""The folder that the server was started in, which is all that its page can reach."""

import json
import os
import re
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from pipeline.dataset import layout
from pipeline.errors import UsageError
from pipeline.sources.archives.archive import Archive
from pipeline.sources.base import Input, true_name
from pipeline.storage.atomic import replacing

SPEC_SUFFIXES = (".yaml", ".yml")
_WILDCARD = re.compile(r"[*?[]")
_JOB_LIST = ".pipeline-jobs.json"
_OFFERED_DEPTH = 3
# A mirror may hold millions of files, so the search goes level by level and soon gives up.
_SEARCH_ENTRIES = 2000
_SEARCH_SECONDS = 1.0


class Choices(NamedTuple):
    """What the page offers to choose from, as paths inside the folder."""

    folders: list[str]
    specs: list[str]
    datasets: list[str]


class Folder:
    """Turns what the user typed into paths, and refuses those that lead outside."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(os.path.realpath(root))

    def path(self, typed: str, what: str) -> Path:
        """The real path of `typed`, which is the job's `what`. It need not exist."""
        if not (typed := typed.strip().strip('"')) or "\0" in typed:
            raise UsageError(f"Name the {what}, as a path inside {self.root}.")
        if "://" in typed or "::" in typed:
            raise UsageError(
                f"The {what} {typed} is a URL, and this page reaches only files inside "
                f"{self.root}. Use `pipeline run` in a terminal."
            )
        # Windows signs in to a share's host merely to resolve a path on it.
        joined = self.root / os.path.expanduser(typed)
        drive = joined.drive.lower()
        is_other_share = drive.startswith("\\") and drive != self.root.drive.lower()
        if is_other_share or not self.holds(path := Path(os.path.realpath(joined))):
            raise self._outside(f"The {what} {typed} is")
        if file := next(filter(os.path.isfile, path.parents), None):
            raise UsageError(f"The {what} {typed} lies under a file, {file.name}. Name a folder.")
        return path

    def tree(self, typed: str, what: str) -> Path:
        """Like `path`, for a folder or glob that is read whole: no link in it may lead outside."""
        path = self.path(typed, what)
        pending = [top := _top(path)]
        seen = {top}
        while pending:
            for entry in _entries(pending.pop()):
                target = Path(entry)
                if _is_link(entry) and not self.holds(target := Path(os.path.realpath(entry))):
                    raise self._outside(f"The {what} has the link {self.name(Path(entry))}, to")
                if _is_folder(entry) and target not in seen:
                    seen.add(target)
                    pending.append(target)
        return path

    def input_check(self, source: Path) -> Callable[[Input], bool]:
        """Whether a listed input of `source` lies inside. A sample need not walk the whole tree."""
        top = _top(source)

        def allows(file: Input) -> bool:
            is_archived = len(file.where) > 1
            name = os.fsdecode(Archive(*file.where[0]).name) if is_archived else true_name(file)
            return top.is_file() or self.holds(top / name)

        return allows

    def holds(self, path: Path) -> bool:
        """Whether `path` is inside, once every link is followed."""
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def name(self, location: Path | str) -> str:
        """A path inside as the page shows it. Any other location stays as it is."""
        path = Path(location)
        return (
            path.relative_to(self.root).as_posix()
            if path.is_relative_to(self.root)
            else str(location)
        )

    def choices(self) -> Choices:
        """The folders and spec files near the top, and the datasets that are quickly found."""
        found, deadline = Choices([], [], self._remembered()), time.monotonic() + _SEARCH_SECONDS
        pending = deque([(self.root, 0)])
        while pending and time.monotonic() < deadline:
            folder, depth = pending.popleft()
            if os.path.isfile(folder / layout.MANIFEST):
                found.datasets.append(self.name(folder))
                continue
            is_offered = depth < _OFFERED_DEPTH and "/." not in f"/{self.name(folder)}"
            if depth and is_offered:
                found.folders.append(self.name(folder))
            for entry in islice(_entries(folder), _SEARCH_ENTRIES):
                if _is_link(entry):
                    continue
                if _is_folder(entry):
                    pending.append((Path(entry), depth + 1))
                elif entry.name.endswith(SPEC_SUFFIXES) and (is_offered or not depth):
                    found.specs.append(self.name(Path(entry)))
        return Choices(
            sorted(found.folders[:200]), sorted(found.specs[:200]), sorted(set(found.datasets))
        )

    def write(self, path: Path, content: bytes) -> None:
        """Write a file whole or not at all."""
        with replacing(path, path.with_name(f".pipeline-{uuid.uuid4().hex[:8]}")) as draft:
            draft.write_bytes(content)

    def remember(self, dataset: Path) -> None:
        """Note a dataset below the top, which the search may not reach among a mirror's folders."""
        name, known = self.name(dataset), self._remembered()
        if "/" in name and name not in known:
            with suppress(OSError):
                self.write(self.root / _JOB_LIST, json.dumps([*known, name]).encode())

    def _remembered(self) -> list[str]:
        names: list[str] = []
        found = []
        with suppress(OSError, UsageError, msgspec.DecodeError):
            listed = self.path(_JOB_LIST, "list of jobs").read_bytes()
            names = msgspec.json.decode(listed, type=list[str])
        for name in names:
            with suppress(UsageError):  # One that has moved outside must not hide the others.
                if os.path.isfile(self.path(name, "output") / layout.MANIFEST):
                    found.append(name)
        return found

    def _outside(self, subject: str) -> UsageError:
        return UsageError(
            f"{subject} outside {self.root}, the folder that this page is confined to. "
            "Start `pipeline serve` in a folder that holds both, or use a terminal."
        )


def _top(path: Path) -> Path:
    """The path itself, or the folder in which a glob starts."""
    if os.path.exists(path) or not _WILDCARD.search(str(path)):
        return path
    return next(parent for parent in path.parents if os.path.isdir(parent))


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def _is_link(entry: os.DirEntry[str]) -> bool:
    # A junction on Windows is a link too, but not a symbolic one.
    if sys.platform == "win32":
        return bool(entry.stat(follow_symlinks=False).st_reparse_tag)
    return entry.is_symlink()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
