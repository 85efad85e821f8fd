"""A run's sign of life, from which `status` tells a live run from a killed one."""

import socket
import time

import msgspec
import psutil

from pipeline.dataset import layout
from pipeline.dataset.store import Store, read_bytes
from pipeline.report import Report

_SILENT_SECONDS = 30


class Pulse(msgspec.Struct, frozen=True):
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


def is_running(pid: int, seen: float) -> bool:
    """Whether the process of this machine that gave a sign of life at the time `seen` is alive."""
    try:
        process = psutil.Process(pid)
        # A process born after the last sign of life only reuses the number.
        return process.create_time() < seen + 2 and process.status() != "zombie"
    except psutil.Error:
        return False


def write_pulse(store: Store, report: Report) -> None:
    """Record that this process is running, and how far it is."""
    pulse = Pulse(report, socket.gethostname(), psutil.Process().pid, time.time())
    store.replace(layout.PROGRESS, msgspec.json.encode(pulse), durable=False)


def read_pulse(store: Store) -> Pulse | None:
    """The latest pulse. It is not flushed, so a power cut may leave none that can be read."""
    try:
        return msgspec.json.decode(read_bytes(store, layout.PROGRESS), type=Pulse)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
