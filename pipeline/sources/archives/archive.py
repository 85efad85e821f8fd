"""What the kinds of archive have in common."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from pipeline.globs import PathFilter
from pipeline.reasons import DOWNLOAD
from pipeline.sources import kinds
from pipeline.sources.base import Input, Item, Skipped, Unreadable
from pipeline.sources.provenance import file_time
from pipeline.sources.urls import url_of

# Small enough that workers finish together, and large enough that finding its start is cheap.
PIECE_BYTES = 8 * 2**20
# Batches are sized by the pages' bytes, which are about this many times those in a gzip file.
_EXPANSION = 6


class Archive(NamedTuple):
    """One archive of a source. It travels as the first part of an input's `where`."""

    kind: str
    path: str
    name: bytes
    """What the system calls the file."""
    size: int
    prefix: str
    """What its pages' paths start with: its own path, unless it is the whole source."""

    def pieces(
        self, stamp: int | str, boundaries: Iterable[int], is_compressed: bool
    ) -> Iterator[Input]:
        """Inputs that cover the file, cut at some of the rising offsets `boundaries`."""
        scale, start = _EXPANSION if is_compressed else 1, 0
        least = PIECE_BYTES // 2 if is_compressed else PIECE_BYTES
        for end in chain(boundaries if self.size > least else (), [self.size]):
            if least <= end - start < self.size - start or end == self.size:
                yield Input(self.path, (end - start) * scale, stamp, (self, start, end))
                if (start := end) == self.size:
                    return

    def damage(self, offset: int | str, cause: object) -> Unreadable:
        """The record of a part that is lost."""
        return Unreadable(
            self.path,
            f"the archive is damaged at byte {offset}: {cause}. "
            "Its intact pages were read; copy or download it again for the rest",
        )

    def page_path(self, member: str) -> str:
        """The `_path` of a member, whatever system or tool named it."""
        name = member.replace("\\", "/") if "/" not in member else member
        name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
        return self.prefix + re.sub(r"^(?:\.?/)+", "", name)

    def judge(self, body: bytes, path: str, time: float | None) -> Item | None:
        """The page in a member, or why there is none. An asset counts as nothing."""
        if kinds.ignore_reason(path) and not kinds.is_whole_page(body):
            return None
        return kinds.judge(body, path, self.url_of(path), file_time(time))

    def inner_archive(self, path: str, is_download: bool) -> Item:
        """The record of an archive among the members, which is never opened."""
        if is_download:
            return Skipped(path, DOWNLOAD, "download")
        remedy = f"unpack {self.path}, or add this path to `exclude`"
        return Unreadable(
            path, f"an archive inside another is not read; {remedy}", reason="unreadable"
        )

    def url_of(self, path: str) -> str | None:
        """The URL that a member's name gives, if it lies in a host's folder."""
        return url_of(path[len(self.prefix) :], wrapped=True)

    def ignore_reason(self, path: str, wanted: PathFilter) -> str | None:
        """Why a member is not read, if it is not."""
        reason = kinds.LEFTOVERS if kinds.is_in_junk_folder(path) else kinds.ignore_reason(path)
        if reason == kinds.ARCHIVES:
            return "excluded" if wanted.excludes(path) else None
        if reason == kinds.ASSETS and kinds.may_be_misnamed(path[len(self.prefix) :], wrapped=True):
            reason = None
        return reason or ("excluded" if wanted and not wanted.keeps(path) else None)
