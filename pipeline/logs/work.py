"""On a worker: the blocks of a batch's inputs, for a conversion or a count."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import TYPE_CHECKING

from pipeline.display import printable
from pipeline.errors import RunError
from pipeline.guard.tracker import Tracker
from pipeline.job.batch import Batch, Done
from pipeline.job.paused import Paused
from pipeline.logs.blocks import Block, plain_blocks, read_blocks, text_from
from pipeline.logs.counts import Subtotal
from pipeline.logs.formats import W3C, Format
from pipeline.logs.listing import LogSource
from pipeline.logs.loading import Loader
from pipeline.logs.log_file import Range, probe
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError, compression_of

if TYPE_CHECKING:
    from pipeline.logs.rows import LogRows

# pyarrow imports pandas wherever it is installed, which doubles a process's start.
UNUSED_MODULES = ("pandas",)
# What even the shortest line takes, as a row or a problem.
_LINE_BYTES = 80
# The next block, and those after it.
_Stream = tuple[Block | None, Iterator[Block]]


@dataclass
class LogWork:
    """Makes tables with the columns `names`. A batch ends when they take about `batch_bytes`."""

    form: Format
    names: list[str]
    zone: tzinfo | None
    block_bytes: int
    batch_bytes: float
    _paused: Paused[_Stream] = field(default_factory=Paused, repr=False)
    """Compressed files that a batch left open, so that the next need not start them over."""
    _loader: Loader = field(default_factory=Loader, repr=False)

    def collector(self) -> "LogRows | Subtotal":
        """What takes the requests of one batch."""
        from pipeline.logs.rows import LogRows

        return LogRows(self.names)

    def __call__(self, logs: LogSource, batch: Batch, tracker: Tracker) -> Done:
        from pipeline.logs.columns import Columns  # The client never loads Arrow.
        from pipeline.logs.split import Requests

        rows, room = self.collector(), self.batch_bytes
        waiting = sum(source.size for source in batch.inputs)
        for index, source in enumerate(batch.inputs):
            if room <= 0 or (index and room < min(source.size, self.batch_bytes / 8)):
                return Done(rows.result(), index, source.cursor)
            offset = source.cursor
            try:
                block, remaining = self._open(logs, source)
                while block:
                    if room <= 0 and offset:
                        self._paused.keep(source.key, (block, remaining))
                        rows.close(source, resume_at=block.offset)
                        return Done(rows.result(), index, block.offset)
                    size = len(block.content)
                    requests = Requests(block, self.form, self._loader(size, waiting))
                    rows.add(source, Columns(requests, self.zone))
                    room -= max(size, len(requests.text.starts) * (_LINE_BYTES + len(source.path)))
                    offset = block.next_offset
                    block = next(remaining, None)
            except DamageError as error:
                rows.fail(source, f"the file is damaged from here on: {error}; restore it", offset)
            except Exception:
                # A mapped block changes when its file does, which can break any step.
                _check_file(logs.root, source)
                raise
            if source.fault:
                rows.fail(source, source.fault)
            elif source.cursor and not source.where:
                rows.fail(source, "the log was removed before it was read to its end", offset)
            rows.close(source)
        return Done(rows.result(), len(batch.inputs))

    def _open(self, logs: LogSource, source: Input) -> _Stream:
        block, remaining = self._paused.take(source.key) or (None, iter(()))
        # Other processes may have done the blocks between the pause and the cursor.
        while block and block.offset < source.cursor:
            block = next(remaining, None)
        if block and block.offset == source.cursor:
            return block, remaining
        remaining = blocks_of(logs.root, source, self.block_bytes)
        return next(remaining, None), remaining


class CountWork(LogWork):
    """Counts by its one column, in place of making tables."""

    def collector(self) -> Subtotal:
        return Subtotal(self.names[0])


def blocks_of(root: str, source: Input, block_bytes: int) -> Iterator[Block]:
    """The input's lines from its cursor on, which is an offset in a compressed file's text."""
    if not source.where:
        return iter(())
    if not (dialect := Range(*source.where).dialect):
        return _read(root, source, source.cursor, block_bytes)
    from pipeline.logs.dialects import translated

    blocks = _read(root, source, 0 if dialect == W3C else source.cursor, block_bytes)
    return translated(blocks, dialect, source.cursor)


def _read(root: str, source: Input, cursor: int, block_bytes: int) -> Iterator[Block]:
    where = Range(*source.where or ())
    with open(os.path.join(root, os.fsdecode(where.file)), "rb") as file:
        _check_file(root, source)
        if compression_of(file):
            yield from read_blocks(text_from(file, cursor), cursor, math.inf, block_bytes)
            return
        # A batch may end after any block, and must not keep what it read of a truncated file.
        for block in plain_blocks(file, cursor or where.start, where.end, block_bytes):
            yield block
            _check_file(root, source)
        _check_file(root, source)


def _check_file(root: str, source: Input) -> None:
    """A rotated file ends the run. Its lines may now be in one that was read, or not listed."""
    where = Range(*source.where or ())
    name = os.path.join(root, os.fsdecode(where.file))
    with suppress(FileNotFoundError), open(name, "rb") as file:
        if probe(file, where.end) == where.probe:
            return
    raise RunError(
        f"{printable(source.path)} was rotated or removed while it was being read, or the worker "
        "does not see it under the same path. Run the same command again."
    )
