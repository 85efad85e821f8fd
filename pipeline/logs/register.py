"""The numbers of a dataset's logs, which are their identity in a database.

Nothing in a log names it for good: rotation changes its path and inode, and another server's may
start with the same line. So a dataset remembers each log that it has met, knows it again by its
first lines and its place, and never gives its number to another.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count

import msgspec

from pipeline.dataset import layout
from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import State, load_state
from pipeline.errors import UsageError
from pipeline.logs.log_file import LogFile, marker_identity
from pipeline.sources.base import Input, digest
from pipeline.storage.store import Store, read_bytes

_FILE = f"{layout.STATE}/logs.json"
_ROWS_BYTES = 8192


class Known(msgspec.Struct, array_like=True):
    """A log as it was last seen."""

    number: int
    path: str
    opening: int
    checksums: list[tuple[int, int]]
    """Of its text's first bytes, by their count: 1, 2, 4... lines, and all that was looked at."""
    last_line: int = 0
    """The checksum of the last whole line that was looked at."""
    state: tuple[int, int, int] = (0, 0, 0)
    """Inode, size and modification time."""
    edition: int = 0
    targets: list[str] = []
    """In place of checksums, for a log that is known only from its rows: what they start with."""
    changed: int = 0


class Register:
    """Every log that the dataset in `store` has met. With no store, it starts empty."""

    def __init__(self, store: Store | None = None) -> None:
        self._store = store
        self._saved = b""
        self._known: dict[int, Known] = {}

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
        taken = set()
        for _, log, known in sorted(pairs, key=lambda pair: pair[0], reverse=True):
            if log.number is None and known.number not in taken:
                taken.add(known.number)
                log.number = known.number
                log.edition = known.edition + _is_edited(log, known)
        for log in logs:
            if log.number is None:
                log.number = next(n for n in _numbers(log) if n not in self._known)
            self._known[log.number] = _remembered(log, log.number)

    def watch(self, listing: Iterable[list[Input]]) -> Iterator[list[Input]]:
        """The same listing. The dataset is locked by now, and no row has the new numbers yet."""
        content = msgspec.json.encode(list(self._known.values()))
        if self._store and content != self._saved:
            self._store.replace(_FILE, content)
            self._saved = content
        yield from listing

    def rewrites(self, store: Store, state: State) -> list[Rewrite]:
        return []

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


def _is_edited(log: LogFile, known: Known) -> bool:
    """A log that was written to and did not grow may differ anywhere."""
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
    last_line = zlib.crc32(lines[-2]) if len(lines) > 2 else 0
    return Known(
        number, log.path, log.opening, checksums, last_line, log.state, log.edition, [], log.changed
    )


def _likeness(log: LogFile, known: Known) -> tuple[int, ...] | None:
    """How sure it is that `log` is what `known` has become. None if it is another log."""
    if known.targets:
        return _likeness_of_rows(log, known)
    checked = [(end, checksum) for end, checksum in known.checksums if end <= len(log.head)]
    agreed = checked[-1][0] if checked else 0
    if not all(zlib.crc32(log.head[:end]) == checksum for end, checksum in checked):
        is_edited = known.last_line in map(zlib.crc32, log.head.split(b"\n")[1:-1])
        if not (is_edited and log.path == known.path):
            return None
        agreed = 0
    elif len(checked) < min(len(known.checksums), 2) and not log.is_compressed:
        return None  # It may be the log's successor, which has only the same first line so far.
    return _ranking(log, known, agreed)


def _likeness_of_rows(log: LogFile, known: Known) -> tuple[int, ...] | None:
    position = 0
    for target in known.targets:
        if not (position := log.head.find(target.encode(), position) + 1):
            return None
    return _ranking(log, known, position)


def _ranking(log: LogFile, known: Known, agreed: int) -> tuple[int, ...]:
    is_same_folder = log.folder == known.path[: known.path.rfind("/") + 1]
    is_same_file = bool(log.inode) and log.inode == known.state[0]
    return is_same_folder, agreed, log.path == known.path, is_same_file


def _in_dataset(store: Store, logs: Sequence[LogFile]) -> list[Known]:
    """What a dataset without a register, as 0.1.0 wrote it, knows of logs that start like these."""
    if not (state := load_state(store)):
        return []
    import pyarrow.compute as pc

    from pipeline.dataset.files import read_ledger, read_part

    paths: dict[int, str] = {}
    starts: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for commit in (state.published | state.working).values():
        with suppress(UsageError):  # The run itself reports damage, or mends it.
            inputs = read_ledger(store, commit, "inputs")[0].to_pydict()
            paths.update(zip(inputs["_owner"], inputs["path"], strict=True))
            for part in commit.parts:
                rows = read_part(store, part, ["_log", "_offset", "target"])
                for row in rows.filter(pc.less(rows["_offset"], _ROWS_BYTES)).to_pylist():
                    # Other targets are not stored as they were logged.
                    if re.fullmatch(r'[^"\\]{1,1000}', row["target"] or ""):
                        starts[row["_log"]][row["_offset"]] = row["target"]
    known = []
    for log in {log.first_line: log for log in logs}.values():
        for number in _numbers(log):
            if (path := paths.get(digest(marker_identity(number)))) is None:
                break
            targets = [target for _, target in sorted(starts[number].items())]
            known.append(Known(number, path, log.opening, [], targets=targets))
    return known
