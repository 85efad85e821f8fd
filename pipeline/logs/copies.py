"""Files hold the same log if the text of one is the start of the other's. The longest is read."""

import os
from collections.abc import Iterator
from contextlib import suppress

from pipeline.logs.blocks import decompressor
from pipeline.logs.log_file import LogFile, bytes_before
from pipeline.sources.streams import DamageError

_PIECE_BYTES = 2**20


def leave_out_copies(logs: list[LogFile]) -> None:
    """Mark each file whose text another one has too."""
    # In this order, the texts that start with a text come straight after it.
    logs = sorted((log for log in logs if log.file), key=lambda log: (log.head, _merit(log)))
    for place, log in enumerate(logs):
        for other in (logs[later] for later in range(place + 1, len(logs))):
            if log.left_out or not other.head.startswith(log.head):
                break
            with suppress(OSError):  # A worker reports it.
                if not other.left_out and (copy := _contained(log, other)):
                    copy.left_out = "copies of logs that are read"


def _merit(log: LogFile) -> tuple[int, ...]:
    """Of equal files the greatest is read. A rotated name is not about to be truncated."""
    return not os.path.islink(log.file), not log.is_compressed, -log.path.count("/"), len(log.path)


def _contained(one: LogFile, other: LogFile) -> LogFile | None:
    """Of two files that start alike, the one whose text starts the other's; `one` if equal."""
    if one.is_compressed == other.is_compressed:
        shorter = min(one, other, key=lambda log: log.size)
        with open(one.file, "rb") as first, open(other.file, "rb") as second:
            if bytes_before(first, shorter.size) == bytes_before(second, shorter.size):
                return shorter
        if not one.is_compressed:
            return None
    for ours, theirs in zip(pieces(one), pieces(other), strict=False):
        if ours != theirs:
            return one if theirs.startswith(ours) else other if ours.startswith(theirs) else None
    return one


def pieces(log: LogFile) -> Iterator[bytes]:
    """The text up to any damage, in pieces of one size. The last is shorter, if only empty."""
    with open(log.file, "rb") as file:
        read = decompressor(file) or file.read
        while True:
            piece = b""
            with suppress(DamageError):
                while len(piece) < _PIECE_BYTES and (more := read(_PIECE_BYTES - len(piece))):
                    piece += more
            yield piece
            if len(piece) < _PIECE_BYTES:
                return
