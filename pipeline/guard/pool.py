"""Runs batches in child processes that a page may hang, bloat or crash without harm.

A Dask task hands its batch to a child and watches it. The worker itself never parses, so it stays
responsive, and the protection is the same with any number of threads and no nanny. The child
notes each page in shared memory before it starts on it, so a death names the page.

Workers that lack the package load this file by itself, so it imports nothing from the package.
"""

import contextlib
import json
import mmap
import os
import pickle
import queue
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Sequence
from typing import IO, Any, Literal, NamedTuple

import psutil

POSITION_BYTES = 24
_LENGTH = struct.Struct("<Q")
_POLL_SECONDS = 0.05
_IDLE_SECONDS = 20
_MAX_DEATHS_OUTSIDE_PAGES = 12
_DEFAULT_MEMORY = 4 * 2**30
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[3:]; from pipeline.guard.child import main; main()"
# glibc otherwise hands each page's tree back to the system and faults it in again. A nanny's
# own setting, which would be inherited, makes that worse.
ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TOP_PAD_": str(16 * 2**20),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class Death(NamedTuple):
    """How a child ended, and on which page."""

    cause: Literal["timeout", "memory", "killed", "crash"]
    detail: str
    input: int
    """The input's index in the batch, or -1 if no page was in hand."""
    page: int


def send(stream: IO[bytes], message: bytes) -> None:
    """Write one message."""
    stream.write(_LENGTH.pack(len(message)))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes | None:
    """Read one message; None once the other side is gone."""
    header = stream.read(_LENGTH.size)
    if len(header) < _LENGTH.size:
        return None
    (size,) = _LENGTH.unpack(header)
    message = stream.read(size)
    return message if len(message) == size else None


def default_memory(processes: int, total: int | None = None) -> int:
    """The memory limit of each of `processes` children that share `total` bytes."""
    return min(_DEFAULT_MEMORY, int(0.8 * (total or psutil.virtual_memory().total) / processes))


class _Child:
    def __init__(self, paths: Sequence[str], unused_modules: Sequence[str]) -> None:
        options: dict[str, Any]
        # In place of a closed standard stream, a descriptor for the child would be overwritten.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(spare, True)
        os.close(spare)
        with tempfile.TemporaryFile() as backing, contextlib.ExitStack() as cleanup:
            # Its own process group keeps Ctrl-C for the parent to handle.
            if sys.platform == "win32":
                shared = uuid.uuid4().hex
                self._shared_position = mmap.mmap(-1, POSITION_BYTES, shared)
                options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
            else:
                backing.write(bytes(POSITION_BYTES))
                backing.flush()
                # Nothing is ever written to this pipe. It closes when this process dies.
                lifeline, held = os.pipe()
                cleanup.callback(os.close, lifeline)
                self._lifeline = os.fdopen(held, "wb")
                shared = f"{backing.fileno()},{lifeline}"
                self._shared_position = mmap.mmap(backing.fileno(), POSITION_BYTES)
                options = {"start_new_session": True, "pass_fds": [backing.fileno(), lifeline]}
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, shared, ",".join(unused_modules), *paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ENVIRONMENT,
                **options,
            )
        self.idle_since = time.monotonic()
        self._job = b""
        self._watched: psutil.Process | None = None
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="pipeline-guard", daemon=True).start()

    def call(
        self, job: bytes, argument: bytes, deaths: list[Death], timeout: float, memory: int
    ) -> bytes | Death:
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):  # A dead child is noticed below.
            send(self.process.stdin, b"" if job == self._job else job)
            send(self.process.stdin, argument)
            send(self.process.stdin, json.dumps(deaths).encode())
        self._job = job
        page, polls = self._position(), 0
        while True:
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
                return self._death() if reply is None else reply
            except queue.Empty:
                pass
            # Counting polls, not reading a clock, leaves out time that the machine was asleep.
            previous, page = page, self._position()
            polls = polls + 1 if page == previous and page[0] >= 0 else 0
            if polls * _POLL_SECONDS >= timeout:
                return Death("timeout", f"{timeout:g} s", *page[:2])
            if memory and self._memory() > memory:
                return Death("memory", f"{memory / 2**20:,.0f} MB", *page[:2])

    def kill(self) -> None:
        """End the child, and whatever a user's function started from it."""
        if self.process.returncode is None:
            with contextlib.suppress(OSError, psutil.Error):
                if sys.platform == "win32":
                    for descendant in psutil.Process(self.process.pid).children(recursive=True):
                        descendant.kill()
                else:
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()

    def close(self) -> None:
        self.kill()
        self.process.wait()
        if sys.platform != "win32":
            self._lifeline.close()
        with contextlib.suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as stream:
            while (reply := receive(stream)) is not None:
                self._replies.put(reply)
        self._replies.put(None)

    def _position(self) -> tuple[int, int, int]:
        serial, index, number = struct.unpack("qqq", self._shared_position)
        return (index, number, serial) if serial else (-1, 0, 0)

    def _memory(self) -> int:
        try:
            process = self._watched = self._watched or psutil.Process(self.process.pid)
            # In a virtual environment on Windows, python.exe is a launcher for the real one.
            inner = process.children() if sys.platform == "win32" else []
            return int(sum(each.memory_info().rss for each in (process, *inner)))
        except psutil.Error:
            return 0

    def _death(self) -> Death:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        status = self.process.returncode or 0
        detail = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Death(
            "killed" if status in (-9, -15) else "crash", str(detail), *self._position()[:2]
        )


class Pool:
    """The children of one run in this process. They start on demand and end when long idle.

    `paths` is their `sys.path`, and they cannot import `unused_modules`. A page may take
    `timeout` seconds, and a child `memory` bytes.
    """

    def __init__(
        self, paths: Sequence[str], unused_modules: Sequence[str], timeout: float, memory: int
    ) -> None:
        self._settings = (paths, unused_modules)
        self._timeout, self._memory = timeout, memory
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()
        self._closed = False
        self._reaper: threading.Timer | None = None

    def warm(self, count: int) -> None:
        """Have `count` children ready, which load while the caller does something else."""
        for _ in range(count - len(self._idle)):
            self._release(_Child(*self._settings))

    def call(self, job: bytes, argument: bytes, limits_memory: bool = True) -> bytes:
        """The pickled result of the pickled `job` on `argument`.

        When a child dies, the next is given the same argument and told of all the deaths so far.
        It is the job's part to pass over a page that `Tracker.suspects` gives as failed.
        """
        deaths: list[Death] = []
        while sum(death.input < 0 for death in deaths) < _MAX_DEATHS_OUTSIDE_PAGES:
            outcome = self._attempt(job, argument, deaths, self._memory * limits_memory)
            if not isinstance(outcome, Death):
                return outcome
            deaths.append(outcome)
        return pickle.dumps(
            ChildProcessError(
                f"Worker processes keep dying ({deaths[-1].cause}: {deaths[-1].detail}) outside "
                "any page. Check their memory limit and error output, then run again to resume."
            )
        )

    def _attempt(
        self, job: bytes, argument: bytes, deaths: list[Death], memory: int
    ) -> bytes | Death:
        with self._lock:
            if self._closed:
                raise ChildProcessError("the run has ended")
            # The child that worked last may be in the middle of the archive that comes next.
            child = self._idle.pop() if self._idle else _Child(*self._settings)
            self._busy.add(child)
        outcome = None
        try:
            outcome = child.call(job, argument, deaths, self._timeout, memory)
            return outcome
        finally:
            self._release(child, alive=isinstance(outcome, bytes))

    def end_idle(self, seconds: float = 0) -> None:
        """End the children that have had no work for `seconds`."""
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0].idle_since >= seconds:
                self._idle.pop(0).close()

    def close(self) -> None:
        """End every child, busy or not, and refuse further calls."""
        with self._lock:
            self._closed = True
            children, self._idle = [*self._idle, *self._busy], []
            if self._reaper:
                self._reaper.cancel()
        for child in children:
            child.kill()
        for child in children:
            child.close()

    def _release(self, child: _Child, alive: bool = True) -> None:
        with self._lock:
            self._busy.discard(child)
            if alive and not self._closed:
                child.idle_since = time.monotonic()
                self._idle.append(child)
                self._schedule_reaping()
                return
        child.close()

    def _schedule_reaping(self) -> None:
        if self._idle and self._reaper is None:
            self._reaper = threading.Timer(_IDLE_SECONDS, self._reap)
            self._reaper.daemon = True
            self._reaper.start()

    def _reap(self) -> None:
        self.end_idle(_IDLE_SECONDS)
        with self._lock:
            self._reaper = None
            self._schedule_reaping()
