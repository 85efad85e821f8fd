"""Files on a local disk or a mounted share."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from pipeline.errors import UsageError

T = TypeVar("T")
# Windows refuses a file for as long as a reader, a virus scanner or a rename has it open.
_PAUSES = (0.05, 0.2, 1, 2) if sys.platform == "win32" else ()


@contextlib.contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Hold a lock that ends with this process, or raise UsageError if another holds it."""
    import filelock

    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def flush(path: Path) -> None:
    is_folder = path.is_dir()
    if is_folder and sys.platform == "win32":
        return
    descriptor = patiently(partial(os.open, path, os.O_RDONLY if is_folder else os.O_RDWR))
    try:
        os.fsync(descriptor)
    except OSError:
        if not is_folder:  # Some network file systems cannot flush a folder.
            raise
    finally:
        os.close(descriptor)


def patiently(operation: Callable[[], T]) -> T:
    """Do a file operation, waiting a little if Windows refuses it."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return operation()
        time.sleep(pause)
    return operation()
