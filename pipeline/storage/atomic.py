"""Writing local files so that a crash or a power cut leaves the old content or the new."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipeline.storage.retries import when_free


@contextmanager
def replacing(target: Path, draft: Path, durable: bool = True) -> Iterator[Path]:
    """Give `draft` to write to, on the same file system. It then takes `target`'s place."""
    try:
        yield draft
        if durable:
            flush_file(draft)
        with suppress(OSError):  # There is no old file, or its share has no permissions.
            shutil.copymode(target, draft)
        when_free(os.replace, draft, target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    if durable:
        flush_folder(target.parent)


def flush_file(path: Path) -> None:
    """Wait until a file's content is on the disk."""
    _flush(when_free(os.open, path, os.O_RDWR))


def flush_folder(path: Path) -> None:
    """Wait until a folder's names are on the disk. Windows and some shares cannot do that."""
    with suppress(OSError):
        _flush(os.open(path, os.O_RDONLY))


def flush_descriptor(descriptor: int) -> None:
    """Wait until an open file is on the disk. On macOS, fsync leaves it in the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:  # Some shares offer no more than fsync.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise


def _flush(descriptor: int) -> None:
    try:
        flush_descriptor(descriptor)
    finally:
        os.close(descriptor)
