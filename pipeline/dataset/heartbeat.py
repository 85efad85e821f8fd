"""A run's heartbeat, from which `status` tells a live run from a killed one."""

import os
import socket
import time

import msgspec

from pipeline.dataset import layout
from pipeline.dataset.state import existing_state
from pipeline.report import Report, add_counts
from pipeline.storage.locks import is_running
from pipeline.storage.store import Store, read_bytes

_SILENT_SECONDS = 30


class Heartbeat(msgspec.Struct, frozen=True):
    """The latest report of a run that has not finished, and the process behind it."""

    report: Report
    host: str
    pid: int
    written: float

    @property
    def is_alive(self) -> bool:
        """Whether the run is still going."""
        if self.report.state != "running":
            return False
        if self.host != socket.gethostname():
            return time.time() - self.written < _SILENT_SECONDS
        return is_running(self.pid, self.written)


def write_heartbeat(store: Store, report: Report) -> None:
    """Record that this process is running, and how far it is."""
    heartbeat = Heartbeat(report, socket.gethostname(), os.getpid(), time.time())
    store.replace(layout.PROGRESS, msgspec.json.encode(heartbeat), durable=False)


def read_heartbeat(store: Store) -> Heartbeat | None:
    """The latest heartbeat. It is not flushed, so a power cut may leave none that can be read."""
    try:
        return msgspec.json.decode(read_bytes(store, layout.PROGRESS), type=Heartbeat)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def latest_report(store: Store) -> Report:
    """The report of the run in progress, or else of the latest one."""
    heartbeat = read_heartbeat(store)
    if heartbeat and heartbeat.is_alive:
        return heartbeat.report
    state = existing_state(store)
    last = state.manifest.report
    if last and state.is_whole and (not heartbeat or heartbeat.report.started == last.started):
        return msgspec.structs.replace(last, out=store.location)
    counts = add_counts(commit.counts for commit in state.working.values())
    report = heartbeat.report if heartbeat else Report()
    return msgspec.structs.replace(report, state="stopped", out=store.location, **counts)
