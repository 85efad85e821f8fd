"""On a worker: the blocks of a listed range."""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from typing import IO, cast

from pipeline.display import printable
from pipeline.errors import RunError
from pipeline.logs.blocks import Block, decompressor, plain_blocks, read_blocks
from pipeline.logs.formats import W3C
from pipeline.logs.log_file import Range, probe
from pipeline.sources.base import Input

# pyarrow imports pandas wherever it is installed, which doubles a process's start.
UNUSED_MODULES = ("pandas",)
_SKIP_BYTES = 2**20


def blocks_of(root: str, source: Input, block_bytes: int) -> Generator[Block, None, None]:
    """The input's lines from its cursor on, which is an offset in a compressed file's text.

    May raise `DamageError`. A file that was rotated since the listing ends the run, because
    its lines may now be in a file that was read already, or in one that was not listed.
    """
    if not source.where:
        return
    where = Range(*source.where)
    if where.dialect:
        from pipeline.logs.dialects import translated

        start = 0 if where.dialect == W3C else source.cursor
        blocks = _read(root, source, where, start, block_bytes)
        yield from translated(blocks, where.dialect, source.cursor)
    else:
        yield from _read(root, source, where, source.cursor, block_bytes)


@contextmanager
def blaming_rotation(root: str, source: Input) -> Iterator[None]:
    """For work on blocks. A mapped block changes when its file does, which can break any step."""
    try:
        yield
    except Exception:
        if source.where:
            _open(root, source, Range(*source.where)).close()
        raise


def _read(root: str, source: Input, where: Range, cursor: int, block_bytes: int) -> Iterator[Block]:
    with _open(root, source, where) as file:
        if read := decompressor(file):
            left = cursor
            while left and (piece := read(min(left, _SKIP_BYTES))):
                left -= len(piece)
            yield from read_blocks(read, cursor, math.inf, block_bytes)
        else:
            # A batch may end after any block, and must not keep what it read of a truncated file.
            for block in plain_blocks(file, cursor or where.start, where.end, block_bytes):
                yield block
                _check(file, source, where)
            _check(file, source, where)


def _open(root: str, source: Input, where: Range) -> BufferedReader:
    with ExitStack() as on_failure:
        try:
            file = on_failure.enter_context(open(os.path.join(root, os.fsdecode(where.file)), "rb"))
        except FileNotFoundError:
            raise _rotated(source) from None
        _check(file, source, where)
        on_failure.pop_all()
    return file


def _check(file: BufferedReader, source: Input, where: Range) -> None:
    """Goes past the file's buffer, which may hold what the file no longer does."""
    raw = cast(IO[bytes], file.raw)
    position = raw.tell()
    if probe(raw, where.end) != where.probe:
        raise _rotated(source)
    raw.seek(position)


def _rotated(source: Input) -> RunError:
    return RunError(
        f"{printable(source.path)} was rotated or removed while it was being read, or the worker "
        "does not see it under the same path. Run the same command again."
    )


def damage_message(error: Exception) -> str:
    """What a problem says about a `DamageError`."""
    return f"the file is damaged from here on: {error}; restore it"
