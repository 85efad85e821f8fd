"""Which files repeat another's lines: links, and what rotation leaves while it is at work.

Equal text alone does not make a copy, since two servers may log the same health checks. The names
must also be those of one log.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from pipeline.logs.blocks import Read, decompressor
from pipeline.logs.log_file import HEAD_BYTES, LogFile, bytes_before
from pipeline.sources.streams import DamageError

_COMPRESSED = re.compile(r"\.(gz|zstd?|bz2|xz)$")
# As in access.log.1, access.log-20231010, access.1.log and access-2023-10-10.log.
_ROTATED = re.compile(
    r"([._-]\d+([._T-]\d+)*|\.bak|\.old|~)$|(\.\d+|[._-]\d{4}-?\d\d-?\d\d[\d.T_-]*)(?=\.log$)"
)
_PIECE_BYTES = 2**20


def leave_out_copies(logs: list[LogFile]) -> None:
    """Of files with the same lines, keep the one that has most."""
    seen, families = set(), defaultdict(list)
    for log in sorted((log for log in logs if log.file), key=lambda log: os.path.islink(log.file)):
        # Some shares give no inode numbers.
        same_file = (log.device, log.inode or os.path.realpath(log.file), log.first_line)
        if same_file in seen:
            log.left_out = "links to logs that are read"
        else:
            families[log.opening, _ROTATED.sub("", _name(log))].append(log)
        seen.add(same_file)
    for family in families.values():
        # Of equals the later stays: a plain file, and one that is not about to be truncated.
        family.sort(key=lambda log: (not log.is_compressed, len(_name(log))))
        for one, other in combinations(family, 2):
            if not (one.left_out or other.left_out) and _are_together(one, other):
                with suppress(OSError):  # A worker reports it.
                    if copy := _contained(one, other):
                        copy.left_out = "copies of logs that are read"


def _name(log: LogFile) -> str:
    return _COMPRESSED.sub("", log.path.rpartition("/")[2])


def _are_together(one: LogFile, other: LogFile) -> bool:
    """In one folder, or one rotated into a folder below the other's."""
    if one.folder == other.folder:
        return True
    upper, lower = sorted((one, other), key=lambda log: len(log.folder))
    return lower.folder.startswith(upper.folder) and len(_name(lower)) > len(_name(upper))


def _contained(one: LogFile, other: LogFile) -> LogFile | None:
    """The file whose whole text starts the other's; `one` if they are equal."""
    with open(one.file, "rb") as first, open(other.file, "rb") as second:
        if not (one.is_compressed or other.is_compressed):
            shorter = min(one, other, key=lambda log: log.size)
            ends = (min(HEAD_BYTES, shorter.size), shorter.size)
            is_same = all(bytes_before(first, at) == bytes_before(second, at) for at in ends)
            return shorter if is_same else None
        texts = (_pieces(decompressor(file) or file.read) for file in (first, second))
        for ours, theirs in zip(*texts, strict=False):
            if ours != theirs:
                return (
                    one if theirs.startswith(ours) else other if ours.startswith(theirs) else None
                )
    return one


def _pieces(read: Read) -> Iterator[bytes]:
    """The text up to any damage, in pieces of one size. The last is shorter, if only empty."""
    while True:
        piece = b""
        with suppress(DamageError):
            while len(piece) < _PIECE_BYTES and (more := read(_PIECE_BYTES - len(piece))):
                piece += more
        yield piece
        if len(piece) < _PIECE_BYTES:
            return
