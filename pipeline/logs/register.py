"""The numbers of a dataset's logs, which are their identity in a database.

Rotation changes a log's path and inode, so a dataset knows each log again by the start of its text,
and never gives its number to another.
"""

import posixpath
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile

import msgspec

from pipeline.dataset import layout
from pipeline.dataset.state import load_state
from pipeline.errors import UsageError
from pipeline.logs.copies import repeated
from pipeline.logs.log_file import HEAD_BYTES, LogFile
from pipeline.sources.base import digest
from pipeline.storage.store import Store, read_bytes

_FILE = f"{layout.STATE}/logs.json"
_ROWS_BYTES = 8192
_SAMPLED_LINES = 64


class Known(msgspec.Struct, array_like=True):
    """A log as it was last seen."""

    number: int
    path: str
    opening: int
    checksums: list[tuple[int, int]]
    """Of its text's first bytes, by their count: 1, 2, 4... lines, and all that was looked at."""
    last_line: int = 0
    """Unused. The fields are stored by position, and 0.2.0 had one here."""
    state: tuple[int, int, int] = (0, 0, 0)
    """Inode, size and modification time."""
    edition: int = 0
    targets: list[str] = []
    """In place of checksums, for a log that is known only from its rows: what they start with."""
    changed: int = 0
    kept: list[int] = []
    """Once its file is gone: the keys of the inputs that hold its requests."""
    edges: list[bytes] = []
    """Its first and last lines, for as long as it has a file."""
    requests: list[int] = []
    """Of its first lines, the first request for each path."""


class Register:
    """Every log that the dataset in `store` has met. With no store, it starts empty."""

    def __init__(self, store: Store | None = None, keeps_gone: bool = True) -> None:
        self._store = store
        self.keeps_gone = keeps_gone
        """Whether the dataset is to keep the requests of logs that have left the source."""
        self._saved = b""
        self._known: dict[int, Known] = {}
        self.logs: dict[int, LogFile] = {}
        """The file of each log that is in the source, by number."""
        self.short_copies: list[LogFile] = []
        """Files that hold less of their log than the dataset does."""

    def identify(self, logs: Sequence[LogFile]) -> None:
        """Set each log's `number` and `edition`."""
        self._load(logs)
        alike = defaultdict(list)
        for known in self._known.values():
            alike[known.opening].append(known)
        pairs = [
            (likeness, log, known)
            for log in logs
            for known in alike[log.opening]
            if (likeness := _likeness(log, known))
        ]
        for _, log, known in sorted(pairs, key=lambda pair: pair[0], reverse=True):
            if log.number is None and known.number not in self.logs:
                self._assign(log, known)
        new = [log for log in logs if log.number is None and not log.left_out]
        self._find_edited(new)
        # A number that is known only from rows has no path, and goes to the log that it fits.
        taken = {number for number, known in self._known.items() if known.path}
        for log in (log for log in new if log.number is None):
            log.number = next(n for n in _numbers(log) if n not in taken and n not in self.logs)
            log.added = 0 if self._known else log.added
            self.logs[log.number] = log

    def _assign(self, log: LogFile, known: Known) -> None:
        self.logs[known.number], log.number = log, known.number
        is_edited, (inode, size, _) = not _agreed(log, known), known.state
        has_grown = (log.path, log.inode) == (known.path, inode) and log.size >= size
        log.is_whole, log.is_short = is_edited or has_grown, _is_short(log, known)
        log.edition = known.edition + (is_edited or _is_touched(log, known))
        # A compressed file's size serves too, since its text is no shorter.
        log.added = None if size == log.size else 0 if is_edited else size

    def _find_edited(self, logs: list[LogFile]) -> None:
        """A file with most of the first requests of a log that is gone is that log, edited.

        It replaces the log's rows only if it has the log's name and its very first request.
        """
        holders = defaultdict(list)
        for known in self._gone():
            for request in known.requests:
                holders[request].append(known.number)
        for log in logs if holders else ():
            requests = {request for _, request in log.requests(HEAD_BYTES)}
            for number, shared in Counter(n for x in requests for n in holders[x]).most_common():
                known = self._known[number]
                if number in self.logs or shared <= len(known.requests) / 2:
                    continue
                if _stem(log.path) == _stem(known.path) and known.requests[0] in requests:
                    self._assign(log, known)
                    break
                # Two servers may well start with the same health check or two.
                if shared > 2 and self.keeps_gone and (known.edges or known.kept):
                    raise repeated(log, known.path)

    def _gone(self) -> Iterator[Known]:
        return (known for known in self._known.values() if known.number not in self.logs)

    def kept_inputs(self) -> dict[int, int]:
        """The log of each stored input, for the logs that have no file."""
        return {key: known.number for known in self._gone() for key in known.kept}

    def last_edges(self) -> Iterator[tuple[LogFile | str, bytes]]:
        """The edges that the last run saw, each with its log's file, or its path if it is gone."""
        for known in self._known.values():
            log = self.logs.get(known.number)
            if (log and not log.left_out) or (not log and self.keeps_gone):
                yield from ((log or known.path, edge) for edge in known.edges)

    def keep(self, log_of: dict[int, int]) -> None:
        """Remember what `kept_inputs` is to give, which spares later runs from reading the rows."""
        for known in self._known.values():
            known.kept = []
        for key, number in log_of.items():
            self._known.setdefault(number, Known(number, "", 0, [])).kept.append(key)

    def save(self, store: Store) -> None:
        """Call it once the dataset is locked, and before any row has the new numbers."""
        for known in self._known.values():
            known.edges, known.kept = [], known.kept if self.keeps_gone else []
        self._known |= {number: _remembered(log, number) for number, log in self.logs.items()}
        if (content := msgspec.json.encode(list(self._known.values()))) != self._saved:
            store.replace(_FILE, content)

    def __reduce__(self) -> tuple[type["Register"], tuple[()]]:
        """Workers find the numbers in their inputs."""
        return Register, ()

    def _load(self, logs: Sequence[LogFile]) -> None:
        if not self._store:
            return
        try:
            self._saved = read_bytes(self._store, _FILE)
            known = msgspec.json.decode(self._saved, type=list[Known])
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            known = _in_dataset(self._store, logs)
        self._known = {each.number: each for each in known}


def _is_touched(log: LogFile, known: Known) -> bool:
    """Whether it was written to without growing, so that it may differ anywhere."""
    is_touched = log.path == known.path and known.changed not in (0, log.changed)
    return log.state[:2] == known.state[:2] and (log.state != known.state or is_touched)


def _numbers(log: LogFile) -> Iterator[int]:
    """The numbers that a new log may get. A new dataset gives the same, and so fits old tables."""
    # Spreadsheets and JavaScript keep 48 bits exact.
    return (digest((log.first_line, rank)) >> 16 for rank in count(1))


def _remembered(log: LogFile, number: int) -> Known:
    lines = log.head.split(b"\n")
    ends = [sum(map(len, lines[: 2**n])) + 2**n for n in range((len(lines) - 1).bit_length())]
    checksums = [(end, zlib.crc32(log.head[:end])) for end in (*ends, len(log.head))]
    known = Known(number, log.path, log.opening, checksums, 0, log.state, log.edition)
    known.changed = log.changed
    if not log.left_out:
        firsts: dict[bytes, int] = {}
        for path, request in log.requests(_SAMPLED_LINES):
            firsts.setdefault(path, request)
        known.edges, known.requests = log.edges(), list(firsts.values())
    return known


def _stem(path: str) -> tuple[str, str]:
    """What rotation leaves of a path."""
    folder, name = posixpath.split(path)
    return folder, name.partition(".")[0]


def _likeness(log: LogFile, known: Known) -> tuple[int, ...] | None:
    """How sure it is that `log` is what `known` has become. None if it is another log."""
    is_in_place, agreed = log.path == known.path, _agreed(log, known)
    if not (agreed or (is_in_place and _is_touched(log, known))):
        return None
    is_same_file = bool(log.inode) and log.inode == known.state[0]
    # A copy that an earlier run read takes its old number, so that its rows go and are not kept.
    if log.left_out and not (agreed and (is_in_place or is_same_file)):
        return None
    return not log.left_out, agreed, not _is_short(log, known), is_in_place, is_same_file


def _is_short(log: LogFile, known: Known) -> bool:
    return any(end > len(log.head) for end, _ in known.checksums)


def _agreed(log: LogFile, known: Known) -> int:
    """How many bytes are known to be the same, or 0 if the file starts otherwise."""
    position = 0
    for target in known.targets:
        if not (position := log.head.find(target.encode(), position) + 1):
            return 0
    for end, checksum in known.checksums:
        if end <= len(log.head):
            if zlib.crc32(log.head[:end]) != checksum:
                return 0
            position = end
    return position or int(not known.checksums)


def _in_dataset(store: Store, logs: Sequence[LogFile]) -> list[Known]:
    """What a dataset without a register, as 0.1.0 wrote it, knows of logs that start like these."""
    if not (state := load_state(store)):
        return []
    import pyarrow.compute as pc

    from pipeline.dataset.files import read_part

    paths: dict[int, str] = {}
    starts: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for commit in (state.published | state.working).values():
        with suppress(UsageError):  # The run itself reports damage, or mends it.
            for part in commit.parts:
                rows = read_part(store, part, ["_log", "_path", "_offset", "target"])
                for row in rows.filter(pc.less(rows["_offset"], _ROWS_BYTES)).to_pylist():
                    paths[row["_log"]] = row["_path"]
                    # Other targets are not stored as they were logged.
                    if re.fullmatch(r'[^"\\]{1,1000}', row["target"] or ""):
                        starts[row["_log"]][row["_offset"]] = row["target"]
    known = []
    for log in {log.first_line: log for log in logs}.values():
        for number in takewhile(paths.__contains__, _numbers(log)):
            targets = [target for _, target in sorted(starts[number].items())]
            known.append(Known(number, paths[number], log.opening, [], targets=targets))
    return known
