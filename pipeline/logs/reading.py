"""On a worker: the blocks of a listed range."""

import math
import os
from collections.abc import Generator, Iterator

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


def _read(root: str, source: Input, where: Range, cursor: int, block_bytes: int) -> Iterator[Block]:
    rotated = RunError(
        f"{printable(source.path)} was rotated or removed while it was being read, or the worker "
        "does not see it under the same path. Run the same command again."
    )
    try:
        file = open(os.path.join(root, os.fsdecode(where.file)), "rb")  # noqa: SIM115
    except FileNotFoundError:
        raise rotated from None
    with file:
        if probe(file, where.end) != where.probe:
            raise rotated
        if read := decompressor(file):
            left = cursor
            while left and (piece := read(min(left, _SKIP_BYTES))):
                left -= len(piece)
            yield from read_blocks(read, cursor, math.inf, block_bytes)
        else:
            yield from plain_blocks(file, cursor or where.start, where.end, block_bytes)
            if probe(file, where.end) != where.probe:  # Copied and truncated meanwhile.
                raise rotated


def damage_message(error: Exception) -> str:
    """What a problem says about a `DamageError`."""
    return f"the file is damaged from here on: {error}; restore it"
