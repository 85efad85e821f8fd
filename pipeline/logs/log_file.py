"""One file of a source: what its start says, and ranges that outlast growth and renaming."""

import os
import re
import zlib
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO, NamedTuple

from pipeline.logs.blocks import Read, read_fully, text_from
from pipeline.logs.formats import CADDY, W3C, Format
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError, compression_of

HEAD_BYTES = 2**16
SAMPLE_BYTES = 4096
PATH = re.compile(rb'[ \t"](/[^ \t"?]*)')
# What shows that a file has the dialect, and a line of it up to its time.
_DIALECTS = {
    CADDY: (rb'(?m)^\{.*"(handled request|http\.log\.access)', rb'^\{.*?"ts": ?([^,]+),'),
    W3C: (rb"(?m)^(\xef\xbb\xbf)?#Fields:", rb"^[^#\xef].*?(\d:\d\d:\d\d)"),
}


class Range(NamedTuple):
    """An input's `where`. A compressed or W3C file is one range."""

    file: bytes
    """Its path below the source's root."""
    start: int
    end: int
    probe: int
    """A checksum of the range's end. It tells a worker whether the file was rotated since."""
    dialect: str = ""


def probe(file: IO[bytes], end: int) -> int:
    """A checksum of the bytes just before `end`."""
    return zlib.crc32(_bytes_before(file, end))


def _bytes_before(file: IO[bytes], end: int) -> bytes:
    file.seek(max(end - SAMPLE_BYTES, 0))
    return file.read(min(end, SAMPLE_BYTES))


@dataclass
class LogFile:
    """A file that may be a log. It can be read if `file` is set."""

    path: str
    fault: str | None = None
    """Why it cannot be read, if it cannot."""
    left_out: str = ""
    """Why it is not to be read, if it is not."""
    file: str = ""
    ranges: list[Range] = field(default_factory=list)
    is_compressed: bool = False
    inode: int = 0
    size: int = 0
    modified: int = 0
    changed: int = 0
    """The change time, which no tool can put back. Renaming moves it too."""
    head: bytes = b""
    """The start of its text."""
    tail: bytes = b""
    """The end of its text, unless it is compressed."""
    time: re.Pattern[bytes] = re.compile(b"")
    """Finds the time in one of its lines."""
    first_line: bytes = b""
    """The first with a time in it."""
    opening: int = 0
    """A checksum of that line up to its time, which is known even while the line is unfinished."""
    misfit: str | None = None
    """Its first line, if none at its start looks like the format."""
    number: int | None = None
    edition: int = 0
    """How often it was edited in place."""
    added: int | None = None
    """The offset from which its text is to be searched for the lines of other logs."""
    is_short: bool = False
    """Whether it ends within what an earlier run saw of its start."""
    is_whole: bool = False
    """Whether it is the log itself, grown or edited, and so cannot be a shorter copy."""

    @property
    def state(self) -> tuple[int, int, int]:
        return self.inode, self.size, self.modified

    def inputs(self) -> list[Input]:
        """The log's inputs, stamped with its number. Their keys survive growth and renaming."""
        if (number := self.number) is None:
            return [Input(self.path, 0, 0, fault=self.fault)]
        inputs = []
        for where in self.ranges:
            modified = self.modified if where is self.ranges[-1] else 0
            identity = f"log {number} {self.inode} {where[1:]} {modified} {self.edition}"
            size = where.end - where.start
            inputs.append(Input(self.path, size, number, tuple(where), identity=identity))
        return inputs

    def edges(self) -> list[bytes]:
        """Its first lines and its last ones, as they would stand after a line of another log."""
        return [b"\n" + self.head[:SAMPLE_BYTES], self.tail[self.tail.find(b"\n") :]]

    def requests(self, lines: int) -> list[tuple[bytes, int]]:
        """For its first lines: the path, and a checksum of time and path. Masking keeps those."""
        found = ((self.time.search(x), PATH.search(x)) for x in self.head.split(b"\n")[:-1][:lines])
        return [(path[1], zlib.crc32(time[1] + path[1])) for time, path in found if time and path]


def examine(path: str, name: str, root: str, form: Format, range_bytes: int) -> LogFile:
    """Look at the start and the end of the file `name`. It may be no log."""
    with open(name, "rb") as file:
        status = os.fstat(file.fileno())
        # Taken first, since a decompressor may close the file.
        tail, is_compressed = _bytes_before(file, status.st_size), bool(compression_of(file))
        try:
            head = _read_head(text_from(file, 0))
        except DamageError as error:
            return LogFile(path, f"the file is damaged: {error}")
        if head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar":
            return LogFile(path, "it is an archive; unpack it, or move it elsewhere")
        if not head.strip():
            return LogFile(path, left_out="empty")
        log = LogFile(path, file=name, head=head, is_compressed=is_compressed, size=status.st_size)
        log.inode, log.modified = status.st_ino, status.st_mtime_ns
        log.changed, log.tail = status.st_ctime_ns, b"" if is_compressed else tail
        dialect = _recognise(log, head + b"\n" + log.tail, form)
        below_root = os.fsencode(os.path.relpath(name, root).replace(os.sep, "/"))
        # A W3C line means what the last `#Fields` before it says.
        if is_compressed or dialect == W3C:
            log.ranges = [Range(below_root, 0, log.size, zlib.crc32(tail), dialect)]
        else:
            log.ranges = [
                Range(below_root, start, end, probe(file, end), dialect)
                for start, end in pairwise([0, *_line_ends(file, log.size, range_bytes)])
            ]
        return log


def _recognise(log: LogFile, sample: bytes, form: Format) -> str:
    """Note how the log starts, and whether it fits the format. Returns its dialect, if any."""
    has_mark = sample.startswith((b"#", b"\xef\xbb\xbf#")) or b'{"' in sample
    dialect = next(
        (d for d in form.dialects if has_mark and re.search(_DIALECTS[d][0], sample)), ""
    )
    log.time = re.compile(_DIALECTS[dialect][1] if dialect else f"({form.clock.regex})".encode())
    lines = sample.split(b"\n")
    log.first_line = next(filter(log.time.search, lines), lines[0])
    time = log.time.search(log.first_line)
    log.opening = zlib.crc32(log.first_line[: time.end() if time else None])
    if not (dialect or any(map(form.outline.match, filter(log.time.search, lines)))):
        log.misfit = sample.strip().partition(b"\n")[0].decode(errors="backslashreplace")
    return dialect


def _read_head(read: Read) -> bytes:
    head = read(HEAD_BYTES)
    # Truncating a log under a running server leaves a hole of NULs at its start.
    while head and head == bytes(len(head)):
        head = read(HEAD_BYTES)
    head = head.lstrip(b"\0")
    return head + read_fully(read, HEAD_BYTES - len(head))


def _line_ends(file: IO[bytes], size: int, range_bytes: int) -> list[int]:
    """The last line end before each multiple of `range_bytes`, and the end of the file."""
    ends = {size}
    for boundary in range(range_bytes, size, range_bytes):
        _, newline, rest = _bytes_before(file, boundary).rpartition(b"\n")
        if newline:
            ends.add(boundary - len(rest))
    return sorted(ends)
