"""A lock for stores that have none.

A run writes a claim, then looks for others' claims: of two that start together, at least one sees
the other. A holder rewrites its claim every few seconds. A claim is void if its process is known
to be gone, or if it stays unchanged while watched, so no two clocks are ever compared.
"""

import os
import random
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Self

import msgspec
import psutil

from pipeline.errors import RunError, UsageError
from pipeline.storage.remote import Remote

RENEW_SECONDS = 2.0
VOID_SECONDS = 20.0
_ATTEMPTS = 3


class _Claim(msgspec.Struct, frozen=True):
    host: str
    pid: int
    written: float


def is_running(pid: int, seen: float) -> bool:
    """Whether the process of this machine that gave a sign of life at the time `seen` is alive."""
    try:
        process = psutil.Process(pid)
        # A process born after the last sign of life only reuses the number.
        return process.create_time() < seen + 2 and process.status() != "zombie"
    except psutil.Error:
        return False


class Lease:
    """Held within a `with` block. Claims are files in `folder`."""

    def __init__(self, remote: Remote, folder: str) -> None:
        self._remote, self._folder = remote, folder
        self._name = uuid.uuid4().hex
        self._renewed = 0.0
        self._is_lost = False
        self._renewing = threading.Lock()
        self._released = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="pipeline-lease", daemon=True)

    def __enter__(self) -> Self:
        for _ in range(_ATTEMPTS):
            if any(map(self._is_held, self._rivals())):
                break
            self._write()
            if not self._rivals():
                self._keeper.start()
                return self
            self._remove(self._name)
            time.sleep(random.random())
        location = self._remote.shown
        raise UsageError(
            f"Another run is writing to {location}. Wait for it or stop it; "
            f"`pipeline status {location}` shows how far it is."
        )

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._keeper.join()
        with suppress(OSError):  # It is void once this process ends.
            self._remove(self._name)

    def check(self) -> None:
        """Call before each change. A run that slept or was cut off may have been replaced."""
        if time.time() - self._renewed > VOID_SECONDS / 2:
            self._renew()
        if self._is_lost:
            raise RunError(
                f"Another run took over {self._remote.shown} while this one was paused or cut off. "
                "Let that one finish, or run again to resume."
            )

    def _keep(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError):
                self._renew()

    def _renew(self) -> None:
        with self._renewing:
            if not self._is_lost and self._read(self._name) is not None:
                is_late = time.time() - self._renewed > VOID_SECONDS / 2
                self._write(is_late)
            else:
                self._is_lost = True

    def _is_held(self, name: str) -> bool:
        """Whether a rival's claim stands. One that is void is removed."""
        first, deadline = self._read(name), time.monotonic() + VOID_SECONDS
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
        try:
            paths = self._remote.call("ls", self._folder, detail=False)
        except FileNotFoundError:
            return []
        return [name for path in paths if (name := path.rpartition("/")[2]) not in ("", self._name)]

    def _write(self, is_late: bool = False) -> None:
        claim = _Claim(socket.gethostname(), os.getpid(), time.time())
        self._remote.call("pipe_file", f"{self._folder}/{self._name}", msgspec.json.encode(claim))
        # A rival may have voided the claim just before this wrote it again.
        self._is_lost = is_late and bool(self._rivals())
        self._renewed = claim.written

    def _read(self, name: str) -> bytes | None:
        try:
            return bytes(self._remote.call("cat_file", f"{self._folder}/{name}"))
        except FileNotFoundError:
            return None

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._remote.call("rm_file", f"{self._folder}/{name}")
