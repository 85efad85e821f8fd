"""Reading a log, plain or compressed, as blocks of whole lines."""

from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from pipeline.sources.streams import DamageError, Joined, chunks_of, compression_of

MAX_LINE_BYTES = 2**20
# Large enough to spread the cost of each call, small enough to stay in the processor's cache.
BLOCK_BYTES = 2**22
_SKIP_BYTES = 2**17

Read = Callable[[int], bytes]


class Block(NamedTuple):
    """`size` bytes at the start of `buffer`, which end in a newline."""

    buffer: bytes
    size: int
    offset: int
    """Of its first byte, in the file's text."""
    next_offset: int
    origins: list[int] | None = None
    """If the lines were translated from a dialect: the offset of each in the file's text."""


def decompressor(file: IO[bytes]) -> Read | None:
    """Reads on in the text of `file`, a piece at a time. None if its content is not compressed."""
    codec = compression_of(file)
    return Joined(chunks_of(file, codec)).read if codec else None


def read_blocks(
    read: Read, offset: int, end: float, block_bytes: int, seek: Callable[[int], int] | None = None
) -> Iterator[Block]:
    """The text from `offset`, where `read` stands, up to `end`.

    A line over `MAX_LINE_BYTES` may be cut short, though not to below that. If the stream is
    damaged, all whole lines before the damage come first. With `seek`, a block's unfinished line is
    read again, which is quicker than joining it to the next.
    """
    position, rest, at_end = offset, b"", False
    while not at_end:
        # A small remainder joins the block before it.
        goal = end if end - position < 1.25 * block_bytes else position + block_bytes
        pieces, damage = [rest] if rest else [], None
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
        if seek and size and not at_end:
            position, rest = seek(offset), b""
        if len(rest) > MAX_LINE_BYTES:
            head, rest = rest[: MAX_LINE_BYTES + 1] + b"\n", b""
            while position < end and (piece := read(int(min(_SKIP_BYTES, end - position)))):
                position += len(piece)
                _, newline, rest = piece.partition(b"\n")
                if newline:
                    break
            yield Block(head, len(head), offset, position - len(rest))
            offset = position - len(rest)
