"""Finding the logs of a source, and cutting them into ranges that outlast growth and renaming."""

import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import IO, NamedTuple

from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.logs.blocks import Read, decompressor
from pipeline.logs.formats import Format
from pipeline.sources.base import Input, digest
from pipeline.sources.globs import PathFilter
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.streams import DamageError
from pipeline.sources.walk import Walk
from pipeline.storage.retries import with_retries

# The most that is read again when a log has grown.
RANGE_BYTES = 8 * 2**20
_HEAD_BYTES = 2**16
_PROBE_BYTES = 4096
_COMPRESSED = re.compile(r"\.(gz|zstd?|bz2|xz)$")


class Range(NamedTuple):
    """An input's `where`. A compressed file is one range."""

    file: bytes
    """Its path below the source's root."""
    start: int
    end: int
    probe: int
    """By which a worker knows that the file still is the one that was listed."""


def probe(file: IO[bytes], end: int) -> int:
    """A checksum of the bytes just before `end`."""
    return zlib.crc32(_before(file, end))


def _before(file: IO[bytes], end: int) -> bytes:
    file.seek(max(end - _PROBE_BYTES, 0))
    return file.read(min(end, _PROBE_BYTES))


@dataclass
class _Log:
    path: str
    fault: str | None = None
    """Why it cannot be read, if it cannot."""
    left_out: str = ""
    """Why it is not to be read, if it is not."""
    file: str = ""
    ranges: list[Range] = field(default_factory=list)
    device: int = 0
    inode: int = 0
    modified: int = 0
    first_line: bytes = b""
    """The first with a time in it."""
    misfit: str | None = None
    """Its first line, if none at its start looks like the format."""

    def inputs(self, number: int) -> list[Input]:
        """The log's inputs, stamped with `number`. Their keys survive growth and renaming."""
        if self.fault:
            return [Input(self.path, 0, 0, fault=self.fault)]
        # The first input has no lines. It lets the plan follow a log that rotation has renamed.
        inputs = [Input(self.path, 0, number, identity=f"log {number}")]
        for where in self.ranges:
            modified = self.modified if where is self.ranges[-1] else ""
            identity = (
                f"log {number} {self.inode} {where.start} {where.end} {where.probe} {modified}"
            )
            size = where.end - where.start
            inputs.append(Input(self.path, size, number, tuple(where), identity=identity))
        return inputs


@dataclass(frozen=True)
class LogSource:
    """One log, or all the logs under a folder. `avoid` is the run's output."""

    location: str
    root: str
    form: Format
    avoid: str | None = None

    @classmethod
    def named(
        cls, source: str | os.PathLike[str], form: Format, avoid: str | None = None
    ) -> "LogSource":
        """The logs at what the user typed."""
        path = os.path.abspath(os.path.expanduser(source))
        if not (os.path.isdir(path) or os.path.isfile(path)):
            raise UsageError(
                f"The source {os.fspath(source)} is not a file or a folder. "
                "Check the path, and that its share is mounted."
            )
        return cls(path, path if os.path.isdir(path) else os.path.dirname(path), form, avoid)

    def at(self, root: str) -> "LogSource":
        return replace(self, root=root)

    def file_of(self, file: Input) -> str:
        return os.fsdecode(file.where[0]) if file.where else file.path

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        """The ranges of each log. Refuses a source that has no log in the format."""
        logs = sorted(map_ahead(self._examine, self._files(ignored)), key=lambda log: log.path)
        _leave_out_doubles(logs)
        left_out = defaultdict(list)
        for log in logs:
            if log.left_out:
                left_out[log.left_out].append(printable(log.path))
        for reason, paths in left_out.items():
            examples = ", ".join(paths[:3] + ["..."] * (len(paths) > 3))
            ignored[f"{reason} ({examples})"] = len(paths)
        logs = [log for log in logs if not log.left_out]
        self._check(logs, ignored)
        return map(_Log.inputs, logs, _numbers(logs))

    def _files(self, ignored: Counter[str]) -> Iterator[tuple[Input, str]]:
        if os.path.isfile(self.location):
            name = os.fsencode(os.path.basename(self.location)).decode(errors="backslashreplace")
            yield Input(name, 0, 0), self.location
            return
        for files in Walk(self.location, PathFilter(), self.avoid, ignored, False, _ignore_reason):
            for file in files:
                name = os.fsdecode(file.where[0]) if file.where else file.path
                yield file, os.path.join(self.location, name)

    def _examine(self, found: tuple[Input, str]) -> _Log:
        file = found[0]
        try:
            return _Log(file.path, file.fault) if file.fault else with_retries(self._open, found)
        except OSError as error:
            return _Log(file.path, f"the file cannot be read ({error.strerror or error})")

    def _open(self, found: tuple[Input, str]) -> _Log:
        path, name = found[0].path, found[1]
        with open(name, "rb") as file:
            status = os.fstat(file.fileno())
            # Taken first, since a decompressor may close the file.
            tail = _before(file, status.st_size)
            read = decompressor(file)
            try:
                head = _read_head(read or file.read)
            except DamageError as error:
                return _Log(path, f"the file is damaged: {error}")
            if head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar":
                return _Log(path, "it is an archive; unpack it, or move it elsewhere")
            if not head.strip():
                return _Log(path, left_out="empty")
            sample = head + b"\n" + (b"" if read else tail)
            has_time = re.compile(self.form.clock.regex.encode()).search
            is_named_so = "access" in path.rpartition("/")[2].lower() or name == self.location
            if not (is_named_so or has_time(sample)):
                return _Log(path, left_out="not access logs")
            if b"\n" not in head and b"\r" in head.rstrip():
                return _Log(path, "its lines end in CR alone; convert them to LF")
            log = _Log(path, file=name, device=status.st_dev, inode=status.st_ino)
            log.modified = status.st_mtime_ns
            lines = sample.split(b"\n")
            log.first_line = next(filter(has_time, lines), lines[0])
            if not any(_resembles(line, self.form) for line in filter(has_time, lines)):
                log.misfit = sample.strip().partition(b"\n")[0].decode(errors="backslashreplace")
            below_root = os.fsencode(os.path.relpath(name, self.root).replace(os.sep, "/"))
            if read:
                log.ranges = [Range(below_root, 0, status.st_size, zlib.crc32(tail))]
            else:
                log.ranges = [
                    Range(below_root, start, end, probe(file, end))
                    for start, end in pairwise([0, *_line_ends(file, status.st_size)])
                ]
            return log

    def _check(self, logs: Sequence[_Log], ignored: Counter[str]) -> None:
        readable = [log for log in logs if log.file]
        if not readable:
            found = [f"{count:,} {reason}" for reason, count in ignored.items()]
            found += [f"{printable(log.path)}: {log.fault}" for log in logs[:3]]
            raise UsageError(
                f"The source {self.location} has no access logs"
                + (f": {'; '.join(found)}" if found else "")
                + ". Nothing was written or deleted. Check the path and that its share is "
                "mounted. If the logs have a format of their own, give it with --format."
            )
        if all(log.misfit is not None for log in readable):
            name = self.form.name.replace("auto", "common, combined or vhost_combined")
            raise UsageError(
                f"The lines of {printable(readable[0].path)} do not have the format {name}. "
                f"The first is:\n  {printable(readable[0].misfit, 300)}\n"
                "Give the server's own LogFormat or log_format with --format, in single quotes."
            )


def _ignore_reason(name: str) -> str | None:
    """Hidden files are skipped, as they may be unfinished copies. Content decides the rest."""
    return "hidden files" if name.startswith(".") else None


def _read_head(read: Read) -> bytes:
    head = read(_HEAD_BYTES)
    # Truncating a log under a running server leaves a hole of NULs at its start.
    while head and head == bytes(len(head)):
        head = read(_HEAD_BYTES)
    head = head.lstrip(b"\0")
    try:
        while len(head) < _HEAD_BYTES and (piece := read(_HEAD_BYTES - len(head))):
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


def _line_ends(file: IO[bytes], size: int) -> list[int]:
    """The last line end before each multiple of `RANGE_BYTES`, and the end of the file."""
    ends = {size}
    for boundary in range(RANGE_BYTES, size, RANGE_BYTES):
        _, newline, rest = _before(file, boundary).rpartition(b"\n")
        if newline:
            ends.add(boundary - len(rest))
    return sorted(ends)


def _leave_out_doubles(logs: list[_Log]) -> None:
    """A log is read once, even if a link leads to it or it is being compressed just now."""
    readable = sorted((log for log in logs if log.file), key=lambda log: os.path.islink(log.file))
    starts = {(log.path, log.first_line) for log in readable}
    seen = set()
    for log in readable:
        plain = _COMPRESSED.sub("", log.path)
        # Some shares give no inode numbers.
        same_file = (log.device, log.inode or os.path.realpath(log.file), log.first_line)
        if same_file in seen:
            log.left_out = "links to logs that are read"
        elif plain != log.path and (plain, log.first_line) in starts:
            log.left_out = "compressed copies of logs that are read"
        seen.add(same_file)


def _numbers(logs: list[_Log]) -> Iterator[int]:
    """A number for each log that outlasts rotation. Those that start alike differ by order."""
    starts: Counter[bytes] = Counter()
    for log in logs:
        starts[log.first_line] += 1
        # Spreadsheets and JavaScript keep 48 bits exact.
        yield digest((log.first_line, starts[log.first_line])) >> 16
