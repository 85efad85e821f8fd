"""Files that hold the same lines.

If the text of one is the start of the other's, they are one log, and the longer is read. A log
that has another's lines anywhere else is refused.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain, pairwise

from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.logs.blocks import read_fully, text_from
from pipeline.logs.log_file import PATH, SAMPLE_BYTES, LogFile, probe
from pipeline.sources.streams import DamageError

REMEDY = (
    "Nothing was deleted. Convert into a new folder, or run with --overwrite --allow-shrink to "
    "have only the requests that are in the source now."
)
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
                    # `cat` makes a file that starts with one log and goes on with others.
                    if (longer := log if copy is other else other).size != copy.size:
                        longer.added = 0 if copy.is_compressed else copy.size


def refuse_repeats(logs: list[LogFile], earlier: Iterable[tuple[LogFile | str, bytes]]) -> None:
    """Search what was added to `logs` for each other's edges, and for `Register.last_edges`."""
    by_line = defaultdict(list)
    for owner, edge in [*((log, edge) for log in logs for edge in log.edges()), *earlier]:
        # Servers that run side by side may log the same health checks, which all have one path.
        is_telling = isinstance(owner, str) or len(set(PATH.findall(edge))) > 1
        if is_telling and edge.count(b"\n") > 1:
            by_line[BytesIO(edge[1:]).readline()].append((owner, edge))
    for log in logs:
        for text in _added_text(log):
            lines = by_line.keys() & BytesIO(text)
            for owner, edge in (suspect for line in lines for suspect in by_line[line]):
                if owner is not log and edge in text:
                    raise repeated(log, owner)


def _added_text(log: LogFile) -> Iterator[bytes]:
    """Its end, which is at hand, and what was added, in pieces that overlap by an edge."""
    yield log.tail
    if log.added is not None:
        with suppress(OSError, DamageError):  # A worker reports it.
            texts = chain([b""], pieces(log, max(log.added - SAMPLE_BYTES, 0)))
            yield from (before[-SAMPLE_BYTES:] + text for before, text in pairwise(texts))


def repeated(log: LogFile, other: LogFile | str) -> UsageError:
    """The refusal of a file that has part of another, or of the gone log that had this path."""
    if isinstance(other, LogFile):
        return UsageError(
            f"{printable(log.path)} has lines of {printable(other.path)}, which would count twice. "
            "Move the file that repeats them out of the source."
        )
    return UsageError(
        f"{printable(log.path)} has requests that the dataset keeps from an earlier "
        f"{printable(other)}, so they would be stored twice. Logs were joined, cut or edited. "
        f"Undo that, or move the file out of the source. {REMEDY}"
    )


def _merit(log: LogFile) -> tuple[int, ...]:
    """Which of equal files to read. A longer name is a rotated one, which no server truncates."""
    return not os.path.islink(log.file), not log.is_compressed, -log.path.count("/"), len(log.path)


def _contained(one: LogFile, other: LogFile) -> LogFile | None:
    """Of two files that start alike, the one whose text starts the other's; `one` if equal."""
    if one.is_compressed == other.is_compressed:
        shorter = min(one, other, key=lambda log: log.size)
        with open(one.file, "rb") as first, open(other.file, "rb") as second:
            if probe(first, shorter.size) == probe(second, shorter.size):
                return shorter
        if not one.is_compressed:
            return None
    for ours, theirs in zip(pieces(one), pieces(other), strict=False):
        if ours != theirs:
            return one if theirs.startswith(ours) else other if ours.startswith(theirs) else None
    return one


def pieces(log: LogFile, start: int = 0) -> Iterator[bytes]:
    """The text up to any damage, in pieces of one size. The last is shorter, if only empty."""
    with open(log.file, "rb") as file:
        read = text_from(file, start)
        while len(piece := read_fully(read, _PIECE_BYTES)) == _PIECE_BYTES:
            yield piece
        yield piece
