"""A run's report as it grows."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from pipeline.dataset.state import Commit
from pipeline.job.backlog import Backlog
from pipeline.job.bag import Runner
from pipeline.report import Counts, Report, add_counts


class Tally:
    """The run's thread adds to it, and the progress thread takes snapshots."""

    def __init__(self, blank: Report, backlog: Backlog, ignored: Counter[str]) -> None:
        self._start = time.monotonic()
        started = datetime.now().astimezone().isoformat()
        self._blank = msgspec.structs.replace(blank, started=started)
        self._backlog = backlog
        self._ignored = ignored
        self._counts = add_counts([blank])
        self._bytes_read = self._reused = self.removed = 0
        self.has_read = False
        self.is_comparing = False
        self.notes: list[str] = []
        self.runner: Runner | None = None

    def start_from(self, commits: Iterable[Commit]) -> None:
        """Count the commits that earlier runs left."""
        self._counts = add_counts([self._blank, *(commit.counts for commit in commits)])
        self._reused = Counts(**self._counts).pages

    def add(self, counts: Counts, size: int) -> None:
        """Count a batch of `size` bytes."""
        self._counts = add_counts([Counts(**self._counts), counts])
        self._bytes_read += size
        self.has_read = True

    def report(self, **changes: Any) -> Report:
        """The report as of now."""
        return msgspec.structs.replace(
            self._blank,
            seconds=round(time.monotonic() - self._start, 3),
            reused=self._reused,
            removed=self.removed,
            bytes_read=self._bytes_read,
            bytes_found=self._backlog.total_bytes,
            listing=self.is_comparing or self._backlog.is_filling,
            workers=self.runner.slots if self.runner else 0,
            ignored=dict(self._ignored.copy()),
            notes=[*self.notes, *(self.runner.notes if self.runner else ())],
            **self._counts | changes,
        )
