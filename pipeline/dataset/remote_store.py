"""A dataset behind an fsspec URL.

An object store has no rename, but an object appears whole or not at all, which is all that the
journal needs. A move is a copy and a delete, and the writer finishes one that a crash cut in two.
"""

import io
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from pipeline.dataset import layout
from pipeline.dataset.lease import Lease
from pipeline.remote import Remote

_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss")
# The leases that this process holds, by location.
_leases: dict[str, Lease] = {}


@dataclass(frozen=True)
class RemoteStore:
    """A `Store` on S3 or any other file system that fsspec can write."""

    location: str
    remote: Remote

    def children(self, folder: str = "") -> list[str]:
        try:
            paths = self.remote.call("ls", self._path(folder), detail=False)
        except FileNotFoundError:
            return []
        # Consoles mark an empty folder with an object of its own name.
        inside = {path.strip("/") for path in paths} - {self._path(folder).strip("/")}
        return [path.rpartition("/")[2] for path in inside]

    def sizes(self, folder: str) -> dict[str, int]:
        start = f"{self._path(folder).lstrip('/')}/"
        try:
            found = self.remote.call("find", self._path(folder), detail=True)
        except FileNotFoundError:
            return {}
        sizes = {path.lstrip("/"): info["size"] for path, info in found.items()}
        return {path[len(start) :]: n for path, n in sizes.items() if path.startswith(start)}

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.remote.call("cat_file", self._path(name)))

    def create(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self.remote.call("pipe_file", self._path(name), content)

    def replace(self, name: str, content: bytes, durable: bool = True) -> None:
        self._check_lease()
        draft = name if self._has_objects else f"{layout.STAGED}/{uuid.uuid4().hex}.tmp"
        self.create({draft: content})
        if draft != name:
            self.move(draft, name)

    def move(self, source: str, target: str) -> None:
        self._check_lease()
        if self._has_objects:
            self.remote.call("cp_file", self._path(source), self._path(target))
            self.remove([source])
        else:
            self.remote.call("makedirs", self._path(target).rpartition("/")[0], exist_ok=True)
            self.remote.call("mv", self._path(source), self._path(target))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._check_lease()
            with suppress(FileNotFoundError):
                self.remote.call("rm_file", self._path(name))

    @contextmanager
    def lock(self) -> Iterator[None]:
        folders = (layout.STAGED, layout.LEDGERS, layout.JOURNAL, layout.DATA, layout.LOCK)
        for folder in () if self._has_objects else folders:
            self.remote.call("makedirs", self._path(folder), exist_ok=True)
        with Lease(self.remote, self._path(layout.LOCK)) as lease:
            _leases[self.location] = lease
            try:
                yield
            finally:
                del _leases[self.location]

    @property
    def _has_objects(self) -> bool:
        return self.location.partition("://")[0] in _OBJECT_STORES

    def _check_lease(self) -> None:
        if lease := _leases.get(self.location):
            lease.check()

    def _path(self, name: str) -> str:
        return f"{self.remote.path}/{name}".rstrip("/")
