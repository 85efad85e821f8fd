"""Telling a run whose storage has stopped answering from one that is only slow.

While a run makes no progress, its source and its output are asked small questions. As long as they
answer, it may take any time over a huge file, a long listing or a history.
"""

import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from pipeline.errors import PipelineError
from pipeline.job.batch import Batch
from pipeline.job.tally import Tally
from pipeline.sources.base import Locatable
from pipeline.sources.place import InPlace
from pipeline.sources.remote_place import RemotePlace
from pipeline.storage import patience
from pipeline.storage.patience import PARTING_SECONDS, stall_seconds, stalled
from pipeline.storage.remote import Remote
from pipeline.storage.store import LocalStore, RemoteStore, Store

_TICKS = 180


class StallWatch:
    """Warns after a third of `stall_seconds`, and then has `check` end the run."""

    def __init__(self, source: Locatable, store: Store | None, is_shown: bool) -> None:
        self.tally: Tally | None = None
        """Tells the run's progress and takes the warnings, once there is one."""
        self.batches: list[Batch] = []
        """Those that workers have, oldest first."""
        self._source, self._is_shown, self._limit = source, is_shown, stall_seconds()
        place = source.place if isinstance(source, InPlace) else None
        self._remotes = [
            p.remote for p in (place, store) if isinstance(p, RemotePlace | RemoteStore)
        ]
        self._folders = [source.root, store.location if isinstance(store, LocalStore) else None]
        self._ticks_since_progress = self._ticks_waited = 0
        self._awaited = self._warning = ""
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        for target in (self._watch, self._ask):
            threading.Thread(target=target, name="pipeline-stalls", daemon=True).start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._ended.set()
        for remote in self._remotes if failure else ():
            remote.give_up()

    def check(self) -> None:
        """Raises RunError once the run has waited long enough."""
        if self._awaited and self._ticks_waited >= _TICKS:
            raise stalled(self._awaited)

    def _watch(self) -> None:
        # Counting ticks, not reading a clock, leaves out time that the machine was asleep.
        before = None
        while not self._ended.wait(self._limit / _TICKS):
            report = self.tally and self.tally.report()
            if before != (
                before := report and (report.pages, report.bytes_read, report.bytes_found)
            ):
                self._ticks_since_progress = self._ticks_waited = 0
            self._ticks_since_progress += 1
            self._ticks_waited += 1
            self._warn(self._awaited if self._ticks_waited >= _TICKS // 3 else "")
            try:
                self.check()
            except PipelineError as error:
                if patience.may_end_process and not self._ended.wait(5 * PARTING_SECONDS):
                    print(f"\nerror: {error.for_terminal}", file=sys.stderr, flush=True)
                    os._exit(error.exit_status)

    def _warn(self, place: str) -> None:
        warning = place and (
            f"Waiting for {place}, which has not answered for {self._limit / 3:g} s. "
            f"The run stops after {self._limit:g} s."
        )
        if self.tally and warning != self._warning:
            with suppress(ValueError):
                self.tally.notes.remove(self._warning)
            self.tally.notes += [warning] if warning else []
        elif warning and warning != self._warning and self._is_shown:
            print(warning, file=sys.stderr, flush=True)
        self._warning = warning

    def _ask(self) -> None:
        # First on a new connection, since a healthy listing may occupy the run's for long.
        # Then on the run's, since the server may admit no further one.
        routes = [(Remote(remote.url), remote) for remote in self._remotes]
        while not self._ended.wait(self._limit / 18):
            if self._ticks_since_progress < _TICKS // 18:
                continue
            for new, own in routes:
                self._awaited = own.shown
                with suppress(PipelineError):
                    while not (new.is_answering() or own.is_answering()):
                        if self._ended.wait(self._limit / 90):
                            return
            with suppress(OSError):  # An error is an answer, and the run will meet it too.
                for folder in filter(None, self._folders):
                    self._awaited = folder
                    shutil.disk_usage(folder)  # No cache answers this for a share.
                for path in self._files():
                    self._awaited = path
                    with open(path, "rb", buffering=0) as file:
                        file.read(1)
                    self._ticks_waited = 0
            self._awaited, self._ticks_waited = "", 0

    def _files(self) -> Iterator[str]:
        source = self._source
        inputs = [file for batch in self.batches[:1] for file in batch.inputs if not file.fault]
        for name in dict.fromkeys(map(source.file_of, inputs)) if source.root else ():
            yield os.path.join(source.root or "", name)
