"""Locks that keep a second run out of a folder, and that a killed run does not leave behind."""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec

from pipeline.errors import RunError, UsageError
from pipeline.storage.patience import briefly
from pipeline.storage.remote import Remote

RENEW_SECONDS = 2.0
EXPIRY_SECONDS = 20.0
_ATTEMPTS = 3


def in_use(location: str) -> str:
    """What to tell a run that finds its output locked."""
    return (
        f"Another run is writing to {location}. Wait for it or stop it; "
        f"`pipeline status {location}` shows how far it is."
    )


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Hold a lock that ends with this process, or raise UsageError if another holds it."""
    import filelock

    try:
        # A killed run holds its lock until its last thread has ended.
        held = filelock.FileLock(path).acquire(timeout=0.5)
    except filelock.Timeout:
        raise UsageError(refusal) from None
    with held:
        yield


class _Claim(msgspec.Struct, frozen=True):
    host: str
    pid: int
    written: float


def is_running(pid: int, seen: float) -> bool:
    """Whether the process of this machine that was alive at the time `seen` still is."""
    import psutil

    try:
        process = psutil.Process(pid)
        # A process that started later only reuses the number.
        return process.create_time() < seen + 2 and process.status() != "zombie"
    except psutil.Error:
        return False


class Lease:
    """A lock for remote stores, which have none. It is held within a `with` block.

    A run writes a claim into `folder`, then looks for others: of two runs that start together, at
    least one sees the other. The holder rewrites its claim every few seconds. A claim expires if
    its process is gone, or if it stays unchanged while watched, so no two clocks are compared.
    """

    def __init__(self, remote: Remote, folder: str) -> None:
        self._remote, self._folder = remote, folder
        self._name = uuid.uuid4().hex
        self._renewed = 0.0
        self._is_lost = False
        self._renewing = threading.Lock()
        self._released = threading.Event()
        self._renewer = threading.Thread(
            target=self._keep_renewing, name="pipeline-lease", daemon=True
        )

    def __enter__(self) -> Self:
        for _ in range(_ATTEMPTS):
            if any(map(self._is_held, self._rivals())):
                break
            self._write()
            if not self._rivals():
                self._renewer.start()
                return self
            self._remove(self._name)
            time.sleep(random.random())
        raise UsageError(in_use(self._remote.shown))

    def __exit__(self, failure: object, *_: object) -> None:
        self._released.set()
        if failure:
            briefly(self._release)
        else:
            self._release()

    def _release(self) -> None:
        self._renewer.join()
        with suppress(OSError, RunError):  # A claim that stays expires when this process ends.
            self._remove(self._name)

    def check(self) -> None:
        """Call before each change. A run that slept or was cut off may have been replaced."""
        if self._is_late():
            self._renew()
        self._refuse_if_lost()

    def _refuse_if_lost(self) -> None:
        if self._is_lost:
            raise RunError(
                f"Another run took over {self._remote.shown} while this one was paused or cut off. "
                "Let that one finish, or run again to resume."
            )

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError, RunError):  # `check` tries again, and raises.
                self._renew()

    def _renew(self) -> None:
        def confirm() -> None:
            self._is_lost = self._is_lost or self._read(self._name) is None
            self._refuse_if_lost()

        with self._renewing:
            self._write(confirm)

    def _is_late(self) -> bool:
        return time.time() - self._renewed > EXPIRY_SECONDS / 2

    def _is_held(self, name: str) -> bool:
        """Whether a rival's claim stands. One that has expired is removed."""
        first, deadline = self._read(name), time.monotonic() + EXPIRY_SECONDS
        if first is None:
            return False
        with suppress(msgspec.DecodeError):
            claim = msgspec.json.decode(first, type=_Claim)
            if claim.host == socket.gethostname():
                if is_running(claim.pid, claim.written):
                    return True
                deadline = 0
        while time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 4)
            if (latest := self._read(name)) != first:
                return latest is not None
        self._remove(name)
        return False

    def _rivals(self) -> list[str]:
        return [name for name in self._remote.children(self._folder) if name != self._name]

    def _write(self, confirm: Callable[[], None] | None = None) -> None:
        claim = _Claim(socket.gethostname(), os.getpid(), time.time())
        path = f"{self._folder}/{self._name}"
        self._remote.call("pipe_file", path, msgspec.json.encode(claim), first=confirm)
        # A rival may have removed the claim just before this wrote it again.
        self._is_lost = bool(confirm) and self._is_late() and bool(self._rivals())
        self._renewed = claim.written

    def _read(self, name: str) -> bytes | None:
        try:
            return bytes(self._remote.call("cat_file", f"{self._folder}/{name}"))
        except FileNotFoundError:
            return None

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._remote.call("rm_file", f"{self._folder}/{name}")
