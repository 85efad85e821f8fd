"""A source's files behind a URL. Every request is slow, so they are few and overlap."""

import errno
import io
import random
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

from pipeline.globs import PathFilter
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources import kinds
from pipeline.sources.base import Input, file_input
from pipeline.sources.provenance import written_time
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.streams import SeekableFile
from pipeline.storage.remote import Remote
from pipeline.storage.retries import if_readable

# What the file systems call a version or a modification time.
_TIMES = ("mtime", "LastModified", "last_modified", "Last-Modified", "modify", "modificationTime")
_STAMPS = ("ETag", "etag", "generation", *_TIMES)
_PARALLEL_LISTINGS = 32
# A recursive S3 listing gives a thousand files a request, but only one request at a time.
# So the top one or two levels are listed by folder, and those folders are listed in parallel.
_ENOUGH_FOLDERS = 8
# With more, there may be a folder for each page, and one recursive listing is quicker.
_TOO_MANY_FOLDERS = 256
_BLOCK_BYTES = (2**16, 2**23)
LINKED_FOLDER = "a linked folder is not followed here; give it as a source, or exclude it"
_Info = dict[str, Any]


class _Request(NamedTuple):
    folder: str
    is_recursive: bool = False
    token: str | None = None
    """Where S3's previous answer ended."""


@dataclass(frozen=True)
class RemotePlace:
    """The folder `root` of a file system."""

    location: str
    remote: Remote
    root: str
    avoid: str | None = None
    """The run's output folder, relative to this one."""
    is_file: bool = False
    """Whether `root` is the only file, whose URL may be signed and so cannot be taken apart."""

    def walk(
        self,
        wanted: PathFilter,
        ignored: Counter[str],
        spread: bool,
        ignore_reason: kinds.IgnoreReason,
    ) -> Iterator[list[Input]]:
        waiting, shuffle = [_Request("")], random.Random(0).shuffle
        while waiting:
            if spread:
                shuffle(waiting)
            requests, waiting[-_PARALLEL_LISTINGS:] = waiting[-_PARALLEL_LISTINGS:], []
            # A queued folder may by now be known as a site's, which is not searched for archives.
            folders = {each.folder for each in requests if not self._is_ours(each.folder)}
            entered = {each for each in folders if not each or self._enters(each, wanted)}
            if left_out := len(folders - entered):
                ignored["folders left out"] += left_out
            requests = [each for each in requests if each.folder in entered]
            for request, answer in zip(requests, map_ahead(self._list, requests), strict=True):
                if isinstance(answer, OSError):
                    fault = f"the folder cannot be listed ({answer.strerror})"
                    yield [Input(request.folder or "./", 0, 0, fault=fault)]
                    continue
                files, more = answer
                waiting += more
                inputs = []
                for path, info in files.items():
                    folder, slash, name = path.rpartition("/")
                    is_below = folder + slash != request.folder
                    if not name or (is_below and not self._enters(folder + slash, wanted)):
                        continue
                    if info.get("type") == "directory":
                        if self._enters(f"{path}/", wanted):
                            inputs.append(Input(f"{path}/", 0, 0, fault=LINKED_FOLDER))
                    elif reason := ignore_reason(path) or (not wanted.keeps(path) and "excluded"):
                        ignored[reason] += 1
                    else:
                        inputs.append(_input(path, info))
                if inputs:
                    yield inputs

    def stat(self, name: str) -> Input:
        info = self.remote.call("info", self._path(name))
        if info.get("size") is None:
            raise OSError(errno.ENOTSUP, "the server does not tell its size; download it first")
        return _input(name, info)

    def read(self, name: str, size: int) -> bytes:
        if size > MAX_PAGE_BYTES:
            return self.read_range(name, 0, kinds.HEAD_BYTES, size)
        return bytes(self.remote.call("cat_file", self._path(name)))

    def open(self, name: str, size: int) -> IO[bytes]:
        return io.BufferedReader(_Blocks(self, name, size))

    def is_present(self) -> bool:
        try:
            if self.is_file:
                return bool(self.remote.call("exists", self.root))
            if self.remote.is_s3:
                return bool(self._list_objects("", MaxKeys=1).get("Contents"))
            return any(self._list_folder(""))
        except OSError:
            return False

    def _enters(self, folder: str, wanted: PathFilter) -> bool:
        is_junk = kinds.is_in_junk_folder(folder) or self._is_ours(folder)
        return not is_junk and wanted.enters(folder)

    def _is_ours(self, folder: str) -> bool:
        is_output = bool(self.avoid and folder.startswith(self.avoid))
        return is_output or f"/{folder}".endswith(f"/{kinds.BOOKKEEPING}/")

    def _list(self, request: _Request) -> tuple[dict[str, _Info], list[_Request]] | OSError:
        """Some files by their path in the source, and the requests that follow."""
        try:
            if self.remote.is_s3:
                return self._list_s3_folder(request)
            return self._list_folder(request.folder)
        except OSError as error:
            return error

    def _list_folder(self, folder: str) -> tuple[dict[str, _Info], list[_Request]]:
        files, more, here = {}, [], self._path(folder).rstrip("/")
        for info in self.remote.call("ls", self._path(folder), detail=True):
            parent, _, name = info["name"].rstrip("/").rpartition("/")
            if parent.strip("/") != here.strip("/") or name in (".", ".."):
                continue  # Some servers list the folder itself.
            if info["type"] == "directory":
                more.append(_Request(f"{folder}{name}/"))
                continue
            files[folder + name] = info
            if info["type"] == "link":  # Its own size and time say nothing about the page.
                with if_readable():
                    files[folder + name] = self.remote.call("info", info["name"])
        return files, more

    def _list_s3_folder(self, request: _Request) -> tuple[dict[str, _Info], list[_Request]]:
        start = self._path("").partition("/")[2]
        options = {} if request.is_recursive else {"Delimiter": "/"}
        options |= {"ContinuationToken": request.token} if request.token else {}
        answer = self._list_objects(request.folder, **options)
        folders = [each["Prefix"][len(start) :] for each in answer.get("CommonPrefixes", ())]
        if len(folders) > _TOO_MANY_FOLDERS and not request.token:
            return {}, [_Request(request.folder, is_recursive=True)]
        is_recursive = len(folders) >= _ENOUGH_FOLDERS or bool(request.folder)
        more = [_Request(folder, is_recursive) for folder in folders]
        if token := answer.get("NextContinuationToken"):
            more.append(request._replace(token=token))
        contents = answer.get("Contents", ())
        return {each["Key"][len(start) :]: each | {"size": each["Size"]} for each in contents}, more

    def _list_objects(self, folder: str, **options: Any) -> Any:
        """One answer. s3fs would first gather a whole folder, which may have millions of files."""
        bucket, _, prefix = self._path(folder).partition("/")
        return self.remote.call(
            "call_s3", "list_objects_v2", Bucket=bucket, Prefix=prefix, **options
        )

    def read_range(self, name: str, start: int, end: int, size: int) -> bytes:
        """A part of a file of `size` bytes."""
        data = bytes(self.remote.call("cat_file", self._path(name), start=start, end=end))
        if len(data) != end - start:
            cause = "the server cannot send a part of a file; download it first"
            raise OSError(errno.EIO, cause if len(data) == size else "it changed while being read")
        return data

    def _path(self, name: str) -> str:
        if self.is_file:
            return self.root
        return f"{self.root.rstrip('/')}/{name}" if self.root else name


class _Blocks(SeekableFile):
    """A file read by ranges, which grow while the reads are sequential."""

    def __init__(self, place: RemotePlace, name: str, size: int) -> None:
        super().__init__(size)
        self._place, self._name = place, name
        self._start, self._block = 0, memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not self._start <= self._position < self._start + len(self._block):
            self._fetch(len(buffer))
        data = self._block[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, wanted: int) -> None:
        smallest, largest = _BLOCK_BYTES
        skipped = self._position - self._start - len(self._block)
        grown = 8 * len(self._block) if 0 <= skipped < largest // 8 else 0
        end = min(self._position + min(max(grown, smallest, wanted), largest), self._size)
        data = self._place.read_range(self._name, self._position, end, self._size)
        self._start, self._block = self._position, memoryview(data)


def _input(path: str, info: _Info) -> Input:
    """A file without a version or a time gets a random stamp, so every run reads it."""
    stamp = " ".join(str(info[key]) for key in _STAMPS if info.get(key)) or uuid.uuid4().hex
    return file_input(path, info.get("size") or 0, stamp, time=_time(info))


def _time(info: _Info) -> float | None:
    """Each protocol has its own form: seconds, a `datetime`, or the text of HTTP or FTP."""
    value = next((info[key] for key in _TIMES if info.get(key)), None)
    if isinstance(value, str):
        value = written_time(value)
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    return value if isinstance(value, int | float) else None
