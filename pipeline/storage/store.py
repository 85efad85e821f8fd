"""The few file operations that a dataset needs, on names such as `_state/manifest.json`."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

from pipeline.errors import UsageError
from pipeline.storage.atomic import flush_file, flush_folder, replacing
from pipeline.storage.locks import Lease, in_use, locked
from pipeline.storage.remote import Remote, as_url, local_path
from pipeline.storage.retries import if_readable, when_free

# A store keeps its unfinished files and its lock under these names.
DRAFTS = "_state/staged"
LOCK = "_state/lock"
_AZURE = ("az", "abfs", "abfss")
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "oss", *_AZURE)
# The leases that this process holds, by location.
_leases: dict[str, Lease] = {}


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

    def lock(self, folders: Iterable[str] = ()) -> AbstractContextManager[None]:
        """Create `folders` and exclude other runs, or raise UsageError. A kill ends the lock."""


def open_store(out: str | os.PathLike[str]) -> Store:
    """The store at `out`, which need not exist yet. A relative path is the client's."""
    if url := as_url(out):
        return RemoteStore(Remote(url).shown, Remote(url))
    path = local_path(out)
    if os.path.lexists(path) and not os.path.isdir(path):
        raise _not_a_folder(os.fspath(out))
    return LocalStore(path)


def _not_a_folder(out: str) -> UsageError:
    return UsageError(f"{out} is a file, and a dataset is a folder. Name a folder.")


def _locked_another_way(out: str, way: str) -> UsageError:
    return UsageError(
        f"{out} was last written by its {way}, and a path and a URL cannot share a lock. "
        f"Give the {way}, or delete its {LOCK} while no run is writing to it."
    )


def _new_draft() -> str:
    return f"{DRAFTS}/{uuid.uuid4().hex}.tmp"


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Add `place` to an error that names no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or place
        raise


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
                with suppress(FileNotFoundError):
                    found[name] = path.stat().st_size
        return found

    def open(self, name: str) -> IO[bytes]:
        return when_free(lambda: Path(self.location, name).open("rb"))

    def create(self, files: Mapping[str, bytes]) -> None:
        paths = [Path(self.location, name) for name in files]
        with naming(self.location):
            for path, content in zip(paths, files.values(), strict=True):
                path.write_bytes(content)
            # Flushing after all the writes lets the file system do it in one go.
            for path in paths:
                flush_file(path)
        for folder in {path.parent for path in paths}:
            flush_folder(folder)

    def replace(self, name: str, content: bytes, durable: bool = True) -> None:
        target, draft = Path(self.location, name), Path(self.location, _new_draft())
        with naming(self.location), replacing(target, draft, durable):
            draft.write_bytes(content)

    def move(self, source: str, target: str) -> None:
        Path(self.location, target).parent.mkdir(parents=True, exist_ok=True)
        when_free(os.replace, Path(self.location, source), Path(self.location, target))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            when_free(partial(Path(self.location, name).unlink, missing_ok=True))
            with suppress(OSError):
                while "=" in (name := name.rpartition("/")[0]):  # An emptied partition folder.
                    Path(self.location, name).rmdir()

    def lock(self, folders: Iterable[str] = ()) -> AbstractContextManager[None]:
        for folder in (DRAFTS, *folders):
            Path(self.location, folder).mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # A run by URL leaves its folder of claims, empty if it has ended.
            Path(self.location, LOCK).rmdir()
        if Path(self.location, LOCK).is_dir():
            raise _locked_another_way(self.location, "URL")
        return locked(Path(self.location, LOCK), in_use(self.location))


@dataclass(frozen=True)
class RemoteStore:
    """A `Store` on S3 or any other file system that fsspec can write.

    An object store has no rename, but an object appears whole or not at all. A move is a copy and
    a delete, and the dataset's writer finishes one that a crash interrupted.
    """

    location: str
    remote: Remote

    def children(self, folder: str = "") -> list[str]:
        return self.remote.children(self._path(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        start, found = f"{self._path(folder).lstrip('/')}/", []
        with suppress(FileNotFoundError):
            # Where there are real folders, fsspec's `find` passes over those that it cannot list.
            if self._is_object_store:
                found = self.remote.call("find", self._path(folder), detail=True).values()
            else:
                found = self.remote.call("ls", self._path(folder), detail=True)
        sizes: dict[str, int] = {}
        for info in found:
            path = info["name"].strip("/")
            if not path.startswith(start):
                continue
            if (name := path[len(start) :]) and info["type"] == "directory":
                sizes |= {f"{name}/{k}": n for k, n in self.sizes(f"{folder}/{name}").items()}
            else:
                sizes[name] = info["size"]
        return sizes

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.remote.call("cat_file", self._path(name)))

    def create(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self._change("pipe_file", self._path(name), content)

    def replace(self, name: str, content: bytes, durable: bool = True) -> None:
        draft = name if self._is_object_store else _new_draft()
        self.create({draft: content})
        if draft != name:
            self.move(draft, name)

    def move(self, source: str, target: str) -> None:
        if self._protocol in _AZURE:
            # Azure's copy returns before it is done, and fails if the source is deleted meanwhile.
            self.create({target: read_bytes(self, source)})
            self.remove([source])
        elif self._is_object_store:
            self._change("cp_file", self._path(source), self._path(target))
            self.remove([source])
        else:
            self.remote.call("makedirs", self._path(target).rpartition("/")[0], exist_ok=True)
            self._change("mv", self._path(source), self._path(target))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                self._change("rm_file", self._path(name))

    @contextmanager
    def lock(self, folders: Iterable[str] = ()) -> Iterator[None]:
        # In a bucket, an object and a folder can have one name. An empty object marks a folder.
        with if_readable():
            info, is_bucket = self.remote.call("info", self._path("")), self._is_object_store
            is_file = info["type"] == "file" and info["size"]
            if is_file and not (is_bucket and self.children("_state")):
                raise _not_a_folder(self.location)
            if not is_bucket and self.remote.call("info", self._path(LOCK))["type"] == "file":
                raise _locked_another_way(self.location, "path")
        for folder in () if self._is_object_store else (DRAFTS, LOCK, *folders):
            self.remote.call("makedirs", self._path(folder), exist_ok=True)
        with Lease(self.remote, self._path(LOCK)) as lease:
            _leases[self.location] = lease
            try:
                yield
            finally:
                del _leases[self.location]

    @property
    def _is_object_store(self) -> bool:
        return self._protocol in _OBJECT_STORES

    @property
    def _protocol(self) -> str:
        return self.location.partition("://")[0].rpartition("::")[2]

    def _change(self, method: str, *arguments: Any) -> None:
        """Another run may take over while a call waits, so each attempt checks the lease."""
        lease = _leases.get(self.location)
        self.remote.call(method, *arguments, first=lease.check if lease else None)

    def _path(self, name: str) -> str:
        return f"{self.remote.path.rstrip('/')}/{name}".rstrip("/") or "/"
