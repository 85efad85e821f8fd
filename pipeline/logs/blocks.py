"""Reading a log, plain or compressed, as blocks of whole lines."""

import mmap
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from pipeline.sources.streams import DamageError, JoinedStream, chunks_of, compression_of

MAX_LINE_BYTES = 2**20
# Large enough to spread the cost of each call, small enough to stay in the processor's cache.
BLOCK_BYTES = 2**22
# Of a line that is too long: enough that it still is, once it has lost a BOM.
_KEPT_BYTES = MAX_LINE_BYTES + 4

Read = Callable[[int], bytes]


class Block(NamedTuple):
    """Some lines, each with its newline."""

    content: bytes | memoryview
    offset: int
    """Of its first byte, in the file's text."""
    next_offset: int
    origins: list[int] | None = None
    """If the lines were translated from a dialect: the offset of each in the file's text."""


def text_from(file: IO[bytes], offset: int) -> Read:
    """Reads on from `offset` in the text of `file`, which may be compressed."""
    codec = compression_of(file)
    stream = JoinedStream(chunks_of(file, codec)) if codec else file
    stream.seek(offset)
    return stream.read


def read_fully(read: Read, size: int) -> bytes:
    """Fewer bytes only at the end of the text, or at damage, which a worker will report."""
    text = b""
    with suppress(DamageError):
        while len(text) < size and (piece := read(size - len(text))):
            text += piece
    return text


def plain_blocks(file: IO[bytes], offset: int, end: int, block_bytes: int) -> Iterator[Block]:
    """The blocks of an uncompressed file. Mapping them is several times quicker than reading.

    If the file is truncated meanwhile the process dies, and the next one finds it rotated.
    """
    while offset < end:
        if sys.platform != "linux":
            break
        start, goal = offset - offset % mmap.PAGESIZE, int(_goal(offset, end, block_bytes))
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
        try:
            mapping = mmap.mmap(file.fileno(), goal - start, flags, mmap.PROT_READ, offset=start)
            lines = memoryview(mapping)[offset - start : mapping.rfind(b"\n", offset - start) + 1]
        except (OSError, ValueError):  # Some file systems cannot map.
            break
        if not lines:
            break
        yield Block(lines, offset, offset := offset + len(lines))
    yield from read_blocks(file.read, file.seek(offset), end, block_bytes)


def _goal(position: int, end: float, block_bytes: int) -> float:
    """Where a block is to end. A small remainder joins the block before it."""
    return end if end - position < 1.25 * block_bytes else position + block_bytes


def read_blocks(read: Read, offset: int, end: float, block_bytes: int) -> Iterator[Block]:
    """The text from `offset`, where `read` stands, up to `end`.

    A line over `MAX_LINE_BYTES` may be cut short, though not to below that, or lose the NULs at
    its start. If the stream is damaged, all whole lines before the damage come first.
    """
    position, rest, at_end = offset, b"", False
    while not at_end:
        goal = _goal(position, end, block_bytes)
        pieces, damage = [rest], None
        try:
            while position < goal and (piece := read(int(goal - position))):
                pieces.append(piece)
                position += len(piece)
        except DamageError as error:
            damage = error
        at_end = position < goal or position == end
        text = b"".join(pieces)
        # After a line that was cut short, the others need a block with their own offset.
        if len(text) < position - offset and (size := text.find(b"\n") + 1):
            yield Block(text[:size], offset, offset := position - len(text) + size)
            text = text[size:]
        rest = text[(size := text.rfind(b"\n") + 1) :]
        if size:
            yield Block(memoryview(text)[:size], offset, offset := position - len(rest))
        if damage:
            raise damage
        if len(rest) > MAX_LINE_BYTES:
            # Truncating a log under a running server leaves a hole as long as the log was.
            rest = rest.lstrip(b"\0")[:_KEPT_BYTES]
    if rest:
        yield Block(rest + b"\n", offset, position)
