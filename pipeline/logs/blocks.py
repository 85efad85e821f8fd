"""Reading a log, plain or compressed, as blocks of whole lines."""

import mmap
import sys
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from pipeline.sources.streams import DamageError, JoinedStream, chunks_of, compression_of

MAX_LINE_BYTES = 2**20
# Large enough to spread the cost of each call, small enough to stay in the processor's cache.
BLOCK_BYTES = 2**22
_SKIP_BYTES = 2**17
# Of a line that is too long: enough that it still is, once it has lost a BOM.
_KEPT_BYTES = MAX_LINE_BYTES + 4

Read = Callable[[int], bytes]


class Block(NamedTuple):
    """`size` bytes at the start of `buffer`, which end in a newline."""

    buffer: bytes | memoryview
    size: int
    offset: int
    """Of its first byte, in the file's text."""
    next_offset: int
    origins: list[int] | None = None
    """If the lines were translated from a dialect: the offset of each in the file's text."""


def decompressor(file: IO[bytes]) -> Read | None:
    """Reads on in the text of `file`, a piece at a time. None if its content is not compressed."""
    codec = compression_of(file)
    return JoinedStream(chunks_of(file, codec)).read if codec else None


def plain_blocks(file: IO[bytes], offset: int, end: int, block_bytes: int) -> Iterator[Block]:
    """The blocks of an uncompressed file. Mapping them is several times quicker than reading.

    If the file is truncated meanwhile the process dies, and the next one finds it rotated.
    """
    while offset < end and (block := _mapped(file, offset, end, block_bytes)):
        yield block
        offset = block.next_offset
    yield from read_blocks(file.read, file.seek(offset), end, block_bytes)


def _mapped(file: IO[bytes], offset: int, end: int, block_bytes: int) -> Block | None:
    """None if no line ends in the block, or if the file cannot be mapped."""
    if sys.platform != "linux":
        return None
    start, goal = offset - offset % mmap.PAGESIZE, _goal(offset, end, block_bytes)
    flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
    try:
        mapping = mmap.mmap(file.fileno(), int(goal) - start, flags, mmap.PROT_READ, offset=start)
    except (OSError, ValueError):
        return None
    if not (stop := mapping.rfind(b"\n", offset - start) + 1):
        return None
    text = memoryview(mapping)[offset - start : stop]
    return Block(text, len(text), offset, start + stop)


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
        buffer = b"".join(pieces)
        if at_end and not damage and buffer[-1:] not in (b"", b"\n"):
            buffer += b"\n"
        if size := buffer.rfind(b"\n") + 1:
            next_offset = position - (len(buffer) - size)
            yield Block(buffer, size, offset, next_offset)
            offset = next_offset
        if damage:
            raise damage
        rest = buffer[size:]
        if len(rest) > MAX_LINE_BYTES:
            # Truncating a log under a running server leaves a hole as long as the log was.
            head, rest = rest.lstrip(b"\0"), b""
            while position < end and (piece := read(int(min(_SKIP_BYTES, end - position)))):
                position += len(piece)
                more, newline, rest = piece.partition(b"\n")
                if len(head) < _KEPT_BYTES and (head or more != bytes(len(more))):
                    head = (head + more).lstrip(b"\0")
                if newline:
                    break
            head = head[:_KEPT_BYTES] + b"\n"
            yield Block(head, len(head), offset, position - len(rest))
            offset = position - len(rest)
