"""The few file operations that a dataset needs, on names such as `_state/manifest.json`."""

import contextlib
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Protocol, TypeVar

from pipeline.dataset import layout
from pipeline.errors import UsageError
from pipeline.remote import Remote, as_url, local_path

T = TypeVar("T")
# Windows refuses a file for as long as a reader, a virus scanner or a rename has it open.
_PAUSES = (0.05, 0.2, 1, 2) if sys.platform == "win32" else ()


class Store(Protocol):
    """Where a dataset lives. It is pickled to the workers."""

    @property
    def location(self) -> str:
        """An absolute path or a URL, without credentials."""

    def children(self, folder: str = "") -> list[str]:
        """The names directly inside `folder`; none if it does not exist."""

    def sizes(self, folder: str) -> dict[str, int]:
        """Every file below `folder`, by its name relative to that folder."""

    def open(self, name: str) -> IO[bytes]:
        """A file to read from."""

    def create(self, files: Mapping[str, bytes]) -> None:
        """Write new files durably. Nothing refers to them yet, so it need not be atomic."""

    def replace(self, name: str, content: bytes, durable: bool = True) -> None:
        """Write a file so that readers see all of it or none."""

    def move(self, source: str, target: str) -> None:
        """Make a file appear whole at `target`."""

    def remove(self, names: Iterable[str]) -> None:
        """Delete the files that exist."""

    def lock(self) -> AbstractContextManager[None]:
        """Exclude other runs, or raise UsageError. A killed run's lock blocks nobody."""


def open_store(out: str | os.PathLike[str]) -> Store:
    """The store at `out`, which need not exist yet. A relative path is the client's."""
    if url := as_url(out):
        from pipeline.dataset.remote_store import RemoteStore

        return RemoteStore(Remote(url).shown, Remote(url))
    path = local_path(out)
    if os.path.lexists(path) and not os.path.isdir(path):
        raise UsageError(f"{os.fspath(out)} is a file, and a dataset is a folder. Name a folder.")
    return LocalStore(path)


def read_bytes(store: Store, name: str) -> bytes:
    """The whole content of a file."""
    with store.open(name) as file:
        return file.read()


@dataclass(frozen=True)
class LocalStore:
    """A folder on a local disk or a mounted share."""

    location: str

    def children(self, folder: str = "") -> list[str]:
        try:
            return os.listdir(Path(self.location, folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def sizes(self, folder: str) -> dict[str, int]:
        # Unlike os.walk this raises on an unreadable folder, whose parts must not count as lost.
        found: dict[str, int] = {}
        for name in self.children(folder):
            path = Path(self.location, folder, name)
            if path.is_dir():
                found |= {f"{name}/{k}": n for k, n in self.sizes(f"{folder}/{name}").items()}
            else:
                with contextlib.suppress(FileNotFoundError):
                    found[name] = path.stat().st_size
        return found

    def open(self, name: str) -> IO[bytes]:
        return patiently(lambda: Path(self.location, name).open("rb"))

    def create(self, files: Mapping[str, bytes]) -> None:
        paths = [Path(self.location, name) for name in files]
        for path, content in zip(paths, files.values(), strict=True):
            path.write_bytes(content)
        # Flushing after all the writes lets the file system do it in one go.
        for path in (*paths, *{path.parent for path in paths}):
            _flush(path)

    def replace(self, name: str, content: bytes, durable: bool = True) -> None:
        draft = Path(self.location, layout.STAGED, f"{uuid.uuid4().hex}.tmp")
        draft.write_bytes(content)
        if durable:
            _flush(draft)
        target = Path(self.location, name)
        patiently(partial(draft.replace, target))
        if durable:
            _flush(target.parent)

    def move(self, source: str, target: str) -> None:
        Path(self.location, target).parent.mkdir(parents=True, exist_ok=True)
        patiently(partial(Path(self.location, source).replace, Path(self.location, target)))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            patiently(partial(Path(self.location, name).unlink, missing_ok=True))
            with contextlib.suppress(OSError):
                while "=" in (name := name.rpartition("/")[0]):  # An emptied partition folder.
                    Path(self.location, name).rmdir()

    def lock(self) -> AbstractContextManager[None]:
        for folder in (layout.STAGED, layout.LEDGERS, layout.JOURNAL, layout.DATA):
            Path(self.location, folder).mkdir(parents=True, exist_ok=True)
        return locked(
            Path(self.location, layout.LOCK),
            f"Another run is writing to {self.location}. Wait for it or stop it; "
            f"`pipeline status {self.location}` shows how far it is.",
        )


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


def _flush(path: Path) -> None:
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
