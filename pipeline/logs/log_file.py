"""One file of a source: what its start says, and ranges that outlast growth and renaming."""

import os
import re
import zlib
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import IO, NamedTuple

from pipeline.logs.blocks import Read, decompressor
from pipeline.logs.formats import CADDY, W3C, Format
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError

HEAD_BYTES = 2**16
_PROBE_BYTES = 4096
# What shows that a file has the dialect, and a line of it up to its time.
_DIALECTS = {
    CADDY: (rb'(?m)^\{.*"(handled request|http\.log\.access)', rb'^\{.*?"ts": ?[^,]+,'),
    W3C: (rb"(?m)^(\xef\xbb\xbf)?#Fields:", rb"^[^#\xef].*?\d:\d\d:\d\d"),
}


class Range(NamedTuple):
    """An input's `where`. A compressed or W3C file is one range."""

    file: bytes
    """Its path below the source's root."""
    start: int
    end: int
    probe: int
    """By which a worker knows that the file still is the one that was listed."""
    dialect: str = ""


def probe(file: IO[bytes], end: int) -> int:
    """A checksum of the bytes just before `end`."""
    return zlib.crc32(bytes_before(file, end))


def bytes_before(file: IO[bytes], end: int) -> bytes:
    file.seek(max(end - _PROBE_BYTES, 0))
    return file.read(min(end, _PROBE_BYTES))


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
    first_line: bytes = b""
    """The first with a time in it."""
    has_time: bool = False
    opening: int = 0
    """A checksum of that line up to its time, which is known even while the line is unfinished."""
    misfit: str | None = None
    """Its first line, if none at its start looks like the format."""
    number: int | None = None
    edition: int = 0
    """How often it was edited in place."""
    is_short: bool = False
    """Whether it ends within what an earlier run saw of its start."""
    is_edited: bool = False
    """Whether its first lines have changed since the last run."""

    @property
    def state(self) -> tuple[int, int, int]:
        return self.inode, self.size, self.modified

    def inputs(self) -> list[Input]:
        """The log's inputs, stamped with its number. Their keys survive growth and renaming."""
        if (number := self.number) is None:
            return [Input(self.path, 0, 0, fault=self.fault)]
        inputs = []
        for where in self.ranges:
            version = f"{self.edition or ''}"
            if where is self.ranges[-1]:
                version = f"{self.modified} {version}".rstrip()
            identity = (
                f"log {number} {self.inode} {where.start} {where.end} {where.probe} {version}"
            )
            size = where.end - where.start
            inputs.append(Input(self.path, size, number, tuple(where), identity=identity))
        return inputs


def examine(path: str, name: str, root: str, form: Format, range_bytes: int) -> LogFile:
    """Look at the start and the end of the file `name`. It may be no log."""
    with open(name, "rb") as file:
        status = os.fstat(file.fileno())
        # Taken first, since a decompressor may close the file.
        tail = bytes_before(file, status.st_size)
        read = decompressor(file)
        try:
            head = _read_head(read or file.read)
        except DamageError as error:
            return LogFile(path, f"the file is damaged: {error}")
        if head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar":
            return LogFile(path, "it is an archive; unpack it, or move it elsewhere")
        if not head.strip():
            return LogFile(path, left_out="empty")
        log = LogFile(path, file=name, head=head, is_compressed=bool(read), size=status.st_size)
        log.inode, log.modified = status.st_ino, status.st_mtime_ns
        log.changed, log.tail = status.st_ctime_ns, b"" if read else tail
        dialect = _recognise(log, head + b"\n" + log.tail, form)
        below_root = os.fsencode(os.path.relpath(name, root).replace(os.sep, "/"))
        # A W3C line means what the last `#Fields` before it says.
        if read or dialect == W3C:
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
    has_time = re.compile(_DIALECTS[dialect][1] if dialect else form.clock.regex.encode()).search
    lines = sample.split(b"\n")
    log.first_line = next(filter(has_time, lines), lines[0])
    time = has_time(log.first_line)
    log.has_time = bool(time or dialect)
    log.opening = zlib.crc32(log.first_line[: time.end() if time else None])
    if not (dialect or any(_resembles(line, form) for line in filter(has_time, lines))):
        log.misfit = sample.strip().partition(b"\n")[0].decode(errors="backslashreplace")
    return dialect


def _read_head(read: Read) -> bytes:
    head = read(HEAD_BYTES)
    # Truncating a log under a running server leaves a hole of NULs at its start.
    while head and head == bytes(len(head)):
        head = read(HEAD_BYTES)
    head = head.lstrip(b"\0")
    try:
        while len(head) < HEAD_BYTES and (piece := read(HEAD_BYTES - len(head))):
            head += piece
    except DamageError:
        pass  # The worker keeps the good lines and reports the damage.
    return head


def _resembles(line: bytes, form: Format) -> bool:
    """A rough test, which spares the client from loading the real parser."""
    required = takewhile(lambda step: not step.may_end, form.tail.steps)
    tail = [form.tail.lead, *(step.then for step in required)]
    return any(_holds(line, [step.then for step in head.steps] + tail) for head in form.heads)


def _holds(line: bytes, literals: list[bytes]) -> bool:
    position = 0
    for literal in literals:
        if (found := line.find(literal, position)) < 0:
            return False
        position = found + len(literal)
    return True


def _line_ends(file: IO[bytes], size: int, range_bytes: int) -> list[int]:
    """The last line end before each multiple of `range_bytes`, and the end of the file."""
    ends = {size}
    for boundary in range(range_bytes, size, range_bytes):
        _, newline, rest = bytes_before(file, boundary).rpartition(b"\n")
        if newline:
            ends.add(boundary - len(rest))
    return sorted(ends)
