"""A source's files behind a URL, where every request waits."""

import errno
import io
import random
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from pipeline.page import MAX_PAGE_BYTES
from pipeline.remote import Remote
from pipeline.sources import kinds
from pipeline.sources.base import Input, file_input
from pipeline.sources.globs import PathFilter
from pipeline.sources.place import IgnoreReason
from pipeline.sources.waiting import map_ahead, with_retries

_STAMPS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "Last-Modified")
_AT_ONCE = 32
# On S3, folders are listed one by one only until there are enough to keep the requests going.
# Below that, one request gives a thousand files however they are nested.
_SEPARATE_LEVELS = 2
_BLOCK_BYTES = (2**16, 2**23)
_Info = dict[str, Any]


class _Request(NamedTuple):
    folder: str
    is_deep: bool = False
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
        self, wanted: PathFilter, ignored: Counter[str], spread: bool, ignore_reason: IgnoreReason
    ) -> Iterator[list[Input]]:
        waiting, shuffle = [_Request("")], random.Random(0).shuffle
        while waiting:
            if spread:
                shuffle(waiting)
            requests, waiting[-_AT_ONCE:] = waiting[-_AT_ONCE:], []
            for request, answer in zip(requests, map_ahead(self._ask, requests), strict=True):
                if isinstance(answer, OSError):
                    fault = f"the folder cannot be listed ({answer.strerror})"
                    yield [Input(request.folder or "./", 0, 0, fault=fault)]
                    continue
                files, more = answer
                waiting += [each for each in more if self._enters(each.folder, wanted)]
                inputs = []
                for path, info in files.items():
                    folder, slash, name = path.rpartition("/")
                    if not name or not self._enters(folder + slash, wanted):
                        continue
                    if reason := ignore_reason(name) or (not wanted.keeps(path) and "excluded"):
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
        if self.is_file:
            return bool(self.remote.call("exists", self.root))
        answer = self._ask(_Request(""))
        return not isinstance(answer, OSError) and any(answer)

    def _enters(self, folder: str, wanted: PathFilter) -> bool:
        if any(map(kinds.is_junk_folder, folder.split("/"))):
            return False
        return not (self.avoid and folder.startswith(self.avoid)) and wanted.enters(folder)

    def _ask(self, request: _Request) -> tuple[dict[str, _Info], list[_Request]] | OSError:
        """Some files by their path in the source, and what is left to ask."""
        try:
            if self.remote.is_s3:  # Its client tries again by itself.
                return self._ask_s3(request)
            return with_retries(self._ask_folder, request.folder)
        except OSError as error:
            return error

    def _ask_folder(self, folder: str) -> tuple[dict[str, _Info], list[_Request]]:
        files, more, here = {}, [], self._path(folder).rstrip("/")
        for info in self.remote.call("ls", self._path(folder), detail=True):
            parent, _, name = info["name"].rstrip("/").rpartition("/")
            if parent.strip("/") != here.strip("/") or name in (".", ".."):
                continue  # The folder itself, or a web page's link to somewhere else.
            if info["type"] == "directory":
                more.append(_Request(f"{folder}{name}/"))
            else:
                files[folder + name] = info
        return files, more

    def _ask_s3(self, request: _Request) -> tuple[dict[str, _Info], list[_Request]]:
        """s3fs would gather a whole folder, which may have millions of files, before answering."""
        bucket, _, start = self._path("").partition("/")
        options = {"Bucket": bucket, "Prefix": start + request.folder}
        options |= {} if request.is_deep else {"Delimiter": "/"}
        options |= {"ContinuationToken": request.token} if request.token else {}
        answer = self.remote.call("call_s3", "list_objects_v2", **options)
        folders = [each["Prefix"][len(start) :] for each in answer.get("CommonPrefixes", ())]
        is_deep = len(folders) >= _AT_ONCE // 4 or request.folder.count("/") >= _SEPARATE_LEVELS - 1
        if len(folders) > 8 * _AT_ONCE and not request.token:  # Perhaps a folder for each page.
            return {}, [_Request(request.folder, is_deep=True)]
        more = [_Request(folder, is_deep) for folder in folders]
        if token := answer.get("NextContinuationToken"):
            more.append(request._replace(token=token))
        contents = answer.get("Contents", ())
        return {each["Key"][len(start) :]: each | {"size": each["Size"]} for each in contents}, more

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
        return f"{self.root}/{name}" if self.root else name


class _Blocks(io.RawIOBase):
    """A file read by ranges, which grow for as long as the reading goes straight on."""

    def __init__(self, place: RemotePlace, name: str, size: int) -> None:
        self._place, self._name, self._size = place, name, size
        self._position = self._start = 0
        self._block = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        held = len(self._block)
        if not 0 <= (offset := self._position - self._start) < held:
            smallest, largest = _BLOCK_BYTES
            length = 8 * held if 0 <= offset < held + largest // 8 else 0
            end = min(self._position + min(max(length, smallest, len(buffer)), largest), self._size)
            self._block = memoryview(with_retries(self._fetch, end))
            self._start, offset = self._position, 0
        data = self._block[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, end: int) -> bytes:
        return self._place.read_range(self._name, self._position, end, self._size)


def _input(path: str, info: _Info) -> Input:
    """A file that shows no sign of its version has to be read on every run."""
    stamp = " ".join(str(info[key]) for key in _STAMPS if info.get(key)) or uuid.uuid4().hex
    return file_input(path, info.get("size") or 0, stamp)
