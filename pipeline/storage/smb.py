"""SMB, with many requests at a time on one connection, and a deadline on each.

smbprotocol logs in, signs and encrypts. Its message classes take longer than parsing a page does,
so what comes with every file is packed and unpacked here, as [MS-SMB2] 2.2 lays it out.
"""

import socket
import stat
import struct
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import smbclient
from fsspec import AbstractFileSystem
from smbprotocol.exceptions import NoMoreFiles, NoSuchFile, SMBResponseException
from smbprotocol.open import (
    SMB2CloseRequest,
    SMB2CreateRequest,
    SMB2QueryDirectoryRequest,
    SMB2ReadRequest,
)

from pipeline.storage.patience import answer_seconds

# A server lends a connection credits. A request holds one for each 64 kB until it is answered.
_CREDIT_BYTES = 2**16
_WANTED_CREDITS, _DEFAULT_CREDITS, _PIECE_CREDITS, _STAT_CREDITS = 600, 64, 16, 8
# Opens an existing file for reading, and lets others read, write and delete it. The name follows.
_OPEN = struct.pack("<HxxI16x5IH", 57, 2, 0x81, 0, 7, 1, 0x40, 120)
_JUST_OPENED = b"\xff" * 16
# FILE_DIRECTORY_INFORMATION: its length, the file's time, size and attributes, the name's length.
_ENTRY = struct.Struct("<I20xq8xQ8xII")
_FOLDER, _LINK = 0x10, 0x400
_TICKS_TO_1970 = 116444736 * 10**9


class SmbFiles(AbstractFileSystem):  # type: ignore[misc]
    """The calls that sources and outputs make, on one share."""

    protocol = "smb"

    def __init__(self, host: str, share: str, port: int = 445, **options: Any) -> None:
        super().__init__()
        connections: dict[str, Any] = {}
        watch = (weakref.ref(self), connections, answer_seconds())
        threading.Thread(target=_cut_when_silent, args=watch, daemon=True).start()
        self._host, self._sending = host, threading.Lock()
        self._login = {name: options.get(name) for name in ("username", "password", "encrypt")}
        self._login |= {"port": port, "connection_cache": connections}
        self._login["connection_timeout"] = answer_seconds()
        with self._handle(f"/{share}", file_type="dir", desired_access=0x80) as top:
            self._tree, link = top.fd.tree_connect, top.fd.connection
        link.echo(self._tree.session.session_id, answer_seconds(), _WANTED_CREDITS)
        credits = link.sequence_window["high"] - link.sequence_window["low"]
        if self._tree.is_dfs_share:  # It leads to other servers, which were not asked for more.
            credits = min(credits, _DEFAULT_CREDITS)
        each = min(max(credits // 16, 1), _PIECE_CREDITS)
        limits = (link.max_read_size, link.max_write_size, link.max_transact_size)
        self._piece = min(each * _CREDIT_BYTES, *limits)
        self.calls_at_once = max(credits // max(each + 2, _STAT_CREDITS), 1)

    def info(self, path: str) -> dict[str, Any]:
        status = smbclient.stat(self._unc(path), **self._login)
        kind = "directory" if stat.S_ISDIR(status.st_mode) else "file"
        mtime = status.st_mtime_ns // 1000 / 1e6
        return {"name": path, "type": kind, "size": status.st_size, "mtime": mtime}

    def ls(self, path: str, detail: bool = True) -> list[Any]:
        found: list[dict[str, Any]] = []
        with self._handle(path, file_type="dir") as folder, suppress(NoMoreFiles, NoSuchFile):
            query = _packed(
                SMB2QueryDirectoryRequest,
                file_information_class=1,
                file_id=folder.fd.file_id,
                output_buffer_length=self._piece,
                buffer="*".encode("utf-16-le"),
            )
            while True:
                (reply,) = self._ask(folder.fd.tree_connect, query)
                if isinstance(reply, Exception):
                    raise reply
                found += _entries(path.rstrip("/"), reply)
        return found if detail else [entry["name"] for entry in found]

    def cat_file(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        if (data := self._read_at_once(path, start, end)) is not None:
            return data
        with self._handle(path) as file:
            end, pieces = min(end or file.fd.end_of_file, file.fd.end_of_file), []
            while start < end:
                pieces.append(file.fd.read(start, min(self._piece, end - start), min_length=1))
                start += len(pieces[-1])
        return b"".join(pieces)

    def pipe_file(self, path: str, content: bytes) -> None:
        with self._handle(path, "wb") as file:
            done = 0
            while done < len(content):
                done += file.fd.write(content[done : done + self._piece], done)
            file.fd.flush()

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if "/" in path.strip("/"):
            smbclient.makedirs(self._unc(path), exist_ok, **self._login)

    def mv(self, source: str, target: str) -> None:
        smbclient.replace(self._unc(source), self._unc(target), **self._login)

    def rm_file(self, path: str) -> None:
        smbclient.remove(self._unc(path), **self._login)

    def _read_at_once(self, path: str, start: int, end: int | None) -> bytes | None:
        """Open, read and close in one round trip. None for a large file, a link or any error."""
        if (length := end - start if end else self._piece) > self._piece or self._tree.is_dfs_share:
            return None
        name = path.strip("/").partition("/")[2].replace("/", "\\").encode("utf-16-le")
        opened, read, closed = self._ask(
            self._tree,
            _Packed(SMB2CreateRequest, _OPEN + struct.pack("<H8x", len(name)) + (name or b"\0")),
            _packed(SMB2ReadRequest, length=length, offset=start, file_id=_JUST_OPENED),
            _packed(SMB2CloseRequest, file_id=_JUST_OPENED),
        )
        if isinstance(opened, bytes) and not isinstance(closed, bytes):
            self._ask(self._tree, _packed(SMB2CloseRequest, file_id=opened[64:80]))
        if not isinstance(opened, bytes) or not isinstance(read, bytes):
            return None
        (size,), (at, count) = (
            struct.unpack_from("<Q", opened, 48),
            struct.unpack_from("<2xBxI", read),
        )
        return read[at - 64 : at - 64 + count] if start + count == (end or size) else None

    def _ask(self, tree: Any, *messages: "_Packed") -> list[bytes | Exception]:
        link, replies = tree.session.connection, list[bytes | Exception]()
        with self._sending:  # A server withholds credits while a message's number is missing.
            sent = link.send_compound(messages, tree.session.session_id, tree.tree_connect_id, True)
        for request in sent:
            try:
                replies.append(link.receive(request, resolve_symlinks=False)["data"].get_value())
            except SMBResponseException as error:
                replies.append(error)
        return replies

    def _handle(self, path: str, mode: str = "rb", **options: Any) -> Any:
        options |= self._login | {"share_access": "rwd"}  # By default, it would lock others out.
        return smbclient.open_file(self._unc(path), mode, buffering=0, **options)

    def _unc(self, path: str) -> str:
        return f"//{self._host}{path}".rstrip("/").replace("/", "\\")


class _Packed:
    """A message that is packed already. Its credits are counted from the fields of `message`."""

    def __init__(self, message: Any, content: bytes) -> None:
        self.COMMAND, self._message, self._content = message.COMMAND, message, content

    def pack(self) -> bytes:
        return self._content

    def __len__(self) -> int:
        return len(self._content)

    def __getitem__(self, field: str) -> Any:
        return self._message[field]


@lru_cache
def _packed(kind: Any, **fields: Any) -> _Packed:
    message = kind()
    for name, value in fields.items():
        message[name] = value
    return _Packed(message, message.pack())


def _entries(folder: str, reply: bytes) -> Iterator[dict[str, Any]]:
    at, step = struct.unpack_from("<2xH", reply)[0] - 64, -1
    while step:
        step, ticks, size, attributes, length = _ENTRY.unpack_from(reply, at)
        name = reply[at + _ENTRY.size : at + _ENTRY.size + length].decode("utf-16-le", "replace")
        kind = "directory" if attributes & _FOLDER else "link" if attributes & _LINK else "file"
        if name not in (".", ".."):
            mtime = (ticks - _TICKS_TO_1970) // 10 / 1e6
            yield {"name": f"{folder}/{name}", "type": kind, "size": size, "mtime": mtime}
        at += step


def _cut_when_silent(owner: Callable[[], Any], connections: dict[str, Any], seconds: float) -> None:
    """smbclient has no timeout. Ending a connection fails the requests that wait on it."""
    heard: dict[Any, tuple[int, float]] = {}
    is_used = True
    while is_used:
        time.sleep(seconds / 20)
        is_used, now = owner() is not None, time.monotonic()
        for link in {*heard, *connections.copy().values()}:
            # Every answer brings credits.
            credits, waiting = link.sequence_window["high"], link.outstanding_requests.copy()
            if not waiting or link not in heard or heard[link][0] != credits:
                heard[link] = credits, now
            if now - heard[link][1] > seconds or not is_used:
                with suppress(OSError):  # Its own `close` would wait for a send that is stuck.
                    link.transport._sock.shutdown(socket.SHUT_RDWR)
            for request in () if link.transport.connected else waiting.values():
                request.response_event.set()
