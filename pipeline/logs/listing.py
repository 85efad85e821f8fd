"""Finding the logs of a source."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.globs import PathFilter
from pipeline.logs.copies import leave_out_copies, refuse_repeats
from pipeline.logs.formats import Format
from pipeline.logs.log_file import LogFile, examine
from pipeline.logs.register import Register
from pipeline.sources.base import Input, true_name
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.walk import Walk
from pipeline.storage.retries import with_retries

# The most that is read again when a log has grown.
RANGE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class LogSource:
    """One log, or all the logs under a folder. `avoid` is the run's output."""

    location: str
    root: str
    form: Format
    avoid: str | None = None
    register: Register = field(default_factory=Register, compare=False)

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
        return true_name(file)

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        """The ranges of each log. Refuses a source that has no log in the format."""
        logs = sorted(map_ahead(self._examine, self._files(ignored)), key=lambda log: log.path)
        leave_out_copies(logs)
        left_out = defaultdict(list)
        for log in logs:
            if log.left_out:
                left_out[log.left_out].append(printable(log.path))
        for reason, paths in left_out.items():
            examples = ", ".join(paths[:3] + ["..."] * (len(paths) > 3))
            ignored[f"{reason} ({examples})"] = len(paths)
        read = [log for log in logs if not log.left_out]
        self._check(read, ignored)
        self.register.identify([log for log in logs if log.file])
        refuse_repeats(read, self.register.last_edges())
        return map(LogFile.inputs, read)

    def _files(self, ignored: Counter[str]) -> Iterator[tuple[Input, str]]:
        if os.path.isfile(self.location):
            name = os.fsencode(os.path.basename(self.location)).decode(errors="backslashreplace")
            yield Input(name, 0, 0), self.location
            return
        for files in Walk(self.location, PathFilter(), self.avoid, ignored, False, _ignore_reason):
            for file in files:
                yield file, os.path.join(self.location, true_name(file))

    def _examine(self, found: tuple[Input, str]) -> LogFile:
        path, name = found[0].path, found[1]
        if fault := found[0].fault:
            return LogFile(path, fault)
        try:
            log = with_retries(examine, path, name, self.root, self.form, RANGE_BYTES)
        except OSError as error:
            return LogFile(path, f"the file cannot be read ({error.strerror or error})")
        is_named_so = "access" in path.rpartition("/")[2].lower() or name == self.location
        if log.file and log.misfit and not (is_named_so or log.time.search(log.first_line)):
            return LogFile(path, left_out="not access logs")
        if b"\n" not in log.head and b"\r" in log.head.rstrip():
            return LogFile(path, "its lines end in CR alone; convert them to LF")
        return log

    def _check(self, logs: Sequence[LogFile], ignored: Counter[str]) -> None:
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
            name = self.form.name.replace("auto", "common, combined, vhost_combined, caddy or w3c")
            raise UsageError(
                f"The lines of {printable(readable[0].path)} do not have the format {name}. "
                f"The first is:\n  {printable(readable[0].misfit, 300)}\n"
                "Give the server's own LogFormat or log_format with --format, in single quotes."
            )


def _ignore_reason(name: str) -> str | None:
    """Hidden files are skipped, as they may be unfinished copies. Content decides the rest."""
    return "hidden files" if name.startswith(".") else None
