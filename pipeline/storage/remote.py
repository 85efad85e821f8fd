"""Files behind an fsspec URL. Errors are OSErrors, and no message holds the URL's credentials."""

import errno
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

from pipeline.credentials import LOGIN, hidden
from pipeline.errors import UsageError, import_extra
from pipeline.storage.patience import answer_seconds, stall_seconds, stalled
from pipeline.storage.retries import with_retries

_URL = re.compile(r"(?:\w+::)*[a-zA-Z][\w+.-]+://")
_SIGNATURE = re.compile(r"(https?://[^?]*)\?(.*)")
_SERVERS = ("ftp", "sftp", "smb", "ssh")
_LOGIN_OPTIONS = {
    **dict.fromkeys(["s3", "s3a"], ("key", "secret")),
    **dict.fromkeys(_SERVERS, ("username", "password")),
}
_S3_CONNECTIONS = 64
_S3_MISSING = ("NoSuchBucket", "NoSuchKey")
_NO_ROUTE = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN)
# The libraries' names for a lost connection. Their packages may not be installed.
_LOST = {
    "ClientConnectionError",
    "ConnectionError",
    "HTTPClientError",
    "NoValidConnectionsError",
    "SMBConnectionClosed",
}
# SMB's statuses for a name that cannot exist, a file being deleted, and access denied.
_SMB_ERRORS = {0xC0000033: errno.ENOENT, 0xC0000056: errno.ENOENT, 0xC0000022: errno.EACCES}


def as_url(location: str | os.PathLike[str]) -> str | None:
    """`location`, if it is a URL of something other than a local file."""
    text = os.fspath(location)
    return text if _URL.match(text) and not text.startswith("file://") else None


def local_path(location: str | os.PathLike[str]) -> str:
    """The absolute path for a path or a `file://` URL."""
    if (text := os.fspath(location)).startswith("file://"):
        from urllib.request import url2pathname

        text = re.sub(r"(?i)^localhost(?=/)", "", text.removeprefix("file://"))
        if not re.match(r"[/\\~]|\.\.?/|[a-zA-Z]:[/\\]", text):
            if sys.platform != "win32":
                raise UsageError(
                    f"{hidden(os.fspath(location))} names a folder on another machine. "
                    "Mount the share and give its path, or use smb://. A path on this machine "
                    "starts with three slashes: file:///"
                )
            text = f"//{text}"
        text = text if os.path.exists(text) else url2pathname(text)
    return os.path.abspath(os.path.expanduser(text))


class NoAnswer(OSError):
    """The server is silent or out of reach, which says nothing about the file."""


class _Connection(NamedTuple):
    files: Any
    path: str
    turns: threading.Semaphore


class Remote:
    """A URL. Each process connects for itself, with its own environment and fsspec settings.

    A server that `has_answered` before is waited for. Any other fails at once, as a typo would.
    """

    def __init__(self, url: str, has_answered: bool = False) -> None:
        self.url, self._has_answered = url, has_answered
        self._connecting = threading.Lock()
        self._connection: _Connection | None = None
        self._path: str | None = None
        self._silent_since = self._refusing_until = 0.0

    @property
    def shown(self) -> str:
        """The URL without credentials."""
        return _SIGNATURE.sub(r"\1", LOGIN.sub("", self.url)).rstrip("/")

    @property
    def is_s3(self) -> bool:
        """Whether it is S3, or a store that speaks its protocol."""
        return self.url.startswith(("s3://", "s3a://"))

    @property
    def path(self) -> str:
        """What the file system calls the URL. Only the top of a server ends in a slash."""
        if self._path is None:
            self._path = self._patiently(self._connect).path
        return self._path

    def call(
        self, method: str, *arguments: Any, first: Callable[[], None] | None = None, **options: Any
    ) -> Any:
        """A method of the file system, with `first` before each attempt. Any thread may call it.

        An error that may pass is tried again for a moment, and silence until it ends the run.
        """

        def attempt() -> Any:
            if first:
                first()
            return self._call_once(method, *arguments, **options)

        return self._patiently(attempt)

    def is_answering(self) -> bool:
        """Whether one small request gets an answer, even a refusal."""
        try:
            self._call_once("info", self._connect().path)
        except OSError as error:
            # An FTP server that admits no further connection may be serving the others well.
            return not isinstance(error, NoAnswer) or str(error.strerror).startswith("421 ")
        return True

    def give_up(self) -> None:
        """Fail the calls that wait, and those that follow for a while."""
        self._refusing_until = time.monotonic() + 2 * answer_seconds()

    def children(self, folder: str) -> list[str]:
        """The names directly inside the path `folder`; none if it does not exist."""
        try:
            paths = self.call("ls", folder, detail=False)
        except FileNotFoundError:
            return []
        # Consoles mark an empty folder with an object of its own name.
        inside = {path.strip("/") for path in paths} - {folder.strip("/")}
        return [path.rpartition("/")[2] for path in inside]

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote, (self.url, True)  # It goes to a worker, once the client has used it.

    def _patiently(self, attempt: Callable[[], Any]) -> Any:
        since = 0.0
        while True:
            began = time.monotonic()
            try:
                return with_retries(attempt, may_pass=_may_pass)
            except NoAnswer:
                if not self._has_answered:
                    raise
                now = time.monotonic()
                since = since or self._silent_since or max(began, now - answer_seconds())
                self._silent_since = since
                if now - since >= stall_seconds():
                    self._silent_since = 0
                    self.give_up()
                    raise stalled(self.shown) from None
                time.sleep(answer_seconds() / 45)

    def _call_once(self, method: str, *arguments: Any, **options: Any) -> Any:
        while True:
            with (connection := self._connect()).turns:
                if connection is self._connection:  # It may have broken while this call waited.
                    with self._translating(connection):
                        result = getattr(connection.files, method)(*arguments, **options)
                    self._has_answered, self._silent_since = True, 0
                    return result

    def _connect(self) -> _Connection:
        with self._connecting:
            if time.monotonic() < self._refusing_until:
                raise stalled(self.shown)
            if not (connection := self._connection):
                with self._translating(None):
                    files, path = _filesystem(self.url)
                # Requests that overlap on one connection of FTP or SFTP get each other's answers.
                turns = getattr(files, "calls_at_once", _S3_CONNECTIONS if files.async_impl else 1)
                connection = self._connection = _Connection(files, path, threading.Semaphore(turns))
            return connection

    @contextmanager
    def _translating(self, connection: _Connection | None) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except Exception as error:  # Each backend raises its own exception types.
            ours = self._redacted(error)
            if not connection and not isinstance(ours, NoAnswer):
                if isinstance(error, ImportError | ValueError):
                    raise UsageError(
                        f"{self.shown} cannot be opened: {ours.strerror}. "
                        "Check the URL, and that the package for its protocol is installed."
                    ) from None
                # Not to be tried again: a few wrong passwords can lock an account.
                raise OSError(errno.ECONNABORTED, ours.strerror, self.shown) from None
            if ours.errno != errno.EIO:  # "Missing" and "forbidden" are answers too.
                self._silent_since = 0
            is_broken = ours.errno == errno.EIO and connection and not connection.files.async_impl
            if is_broken and connection is self._connection:
                self._connection = None  # SFTP and the like do not connect again.
            raise ours from None

    def _redacted(self, error: Exception) -> OSError:
        text = hidden(str(error) or type(error).__name__, self.url)
        # A client may have spelled the URL its own way.
        text = re.sub(r"(https?://[^?\s]*)\?[^\s'\"]*", r"\1", LOGIN.sub("", text))
        if _is_lost(error):
            return NoAnswer(errno.EIO, text.rstrip("."), self.shown)
        number = _error_number(error)
        # Most file systems give only the path. S3 says whether the bucket or the key is missing.
        is_bare = number == errno.ENOENT and _s3_code(error.__cause__) not in _S3_MISSING
        return OSError(number, "not found" if is_bare else text.rstrip("."), self.shown)


def _may_pass(error: BaseException) -> bool:
    return type(error) is OSError and error.errno == errno.EIO


def _s3_code(error: BaseException | None) -> str | None:
    """The code in a botocore error."""
    response = getattr(error, "response", None)
    return response.get("Error", {}).get("Code") if isinstance(response, dict) else None


def _is_lost(error: BaseException | None) -> bool:
    """Whether the connection failed, or the server asks for a pause."""
    if error is None:
        return False
    return (
        isinstance(error, TimeoutError | EOFError | socket.gaierror)
        or getattr(error, "errno", None) in _NO_ROUTE
        or any(kind.__name__ in _LOST for kind in type(error).__mro__)
        or type(error).__name__ == "SSHException"  # Its subclasses are refusals.
        # FTP's reply code, and the timeouts for which smbprotocol and paramiko have no type.
        or str(error).startswith(("421 ", "Connection timeout", "Authentication timeout"))
        or _s3_code(error) == "SlowDown"
        or _is_lost(error.__cause__)
    )


def _error_number(error: Exception) -> int:
    """ENOENT or EACCES, or else EIO, which callers treat as transient."""
    number = _SMB_ERRORS.get(getattr(error, "ntstatus", 0), getattr(error, "errno", None))
    if isinstance(error, FileNotFoundError) or number == errno.ENOENT:
        return errno.ENOENT
    is_refused = isinstance(error, PermissionError) or type(error).__name__ == "NoCredentialsError"
    return errno.EACCES if is_refused or number == errno.EACCES else errno.EIO


def _filesystem(url: str) -> tuple[Any, str]:
    """The file system of `url`, and the path in it."""
    import fsspec

    protocol = url.partition("://")[0]
    if protocol == "memory":
        raise UsageError(f"{url} exists in one process only, and workers are others. Use a folder.")
    options: dict[str, Any] = {"skip_instance_cache": True}
    # fsspec would not undo a password's percent-escapes, and fails on one with a slash.
    if protocol in _LOGIN_OPTIONS and (user := LOGIN.search(url)):
        login = map(unquote, user[0][:-1].split(":", 1))
        options |= zip(_LOGIN_OPTIONS[protocol], login, strict=False)
        url = LOGIN.sub("", url, count=1)
    server, _, path = url.partition("://")[2].partition("/")
    if protocol in _SERVERS:
        # fsspec would take a `?` or `#` in the path for the start of a query or a fragment.
        address = fsspec.utils.infer_storage_options(f"{protocol}://{server}")
        options |= {name: address[name] for name in ("host", "port") if name in address}
        path = f"/{path.strip('/')}"
        filesystem = _server(protocol, path, **options)
    elif protocol in ("http", "https"):
        filesystem, path = _http(**options), url.rstrip("/")
    elif protocol in ("s3", "s3a"):
        filesystem, path = _s3(**options), f"{server}/{path}".rstrip("/")
    else:
        filesystem, path = fsspec.url_to_fs(url, **options)
        path = path.rstrip("/")
    # Other processes change the files, so listings are not cached. SFTP takes no such option.
    filesystem.dircache.use_listings_cache = False
    return filesystem, path


def _s3(**options: Any) -> Any:
    import fsspec

    base: Any = import_extra("s3fs", "s3").S3FileSystem

    class LiteralKeys(base):  # type: ignore[misc]
        retries = 1  # `Remote` does the retrying, so that it can keep to its deadline.

        def split_path(self, path: str) -> tuple[str, str, None]:
            """s3fs would answer for the saved page `view?versionId=3` with the page `view`."""
            bucket, key, _ = super().split_path(path.replace("?", "\0"))
            return bucket, key.replace("\0", "?"), None

    client: dict[str, Any] = {"max_pool_connections": _S3_CONNECTIONS}
    client |= dict.fromkeys(["connect_timeout", "read_timeout"], answer_seconds() / 2)
    if "AWS_MAX_ATTEMPTS" not in os.environ:
        client["retries"] = {"total_max_attempts": 2}
    options["config_kwargs"] = client | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    options["max_concurrency"] = 1  # With more, each read first asks for the size.
    return LiteralKeys(**options)


def _http(**options: Any) -> Any:
    import fsspec

    aiohttp, base = import_extra("aiohttp", "fetch"), fsspec.get_filesystem_class("http")

    class WithHeaders(base):  # type: ignore[misc,valid-type]
        def charset(self, url: str) -> Any:
            """The charset of the Content-Type header, which fsspec's `info` leaves out."""
            return fsspec.asyn.sync(self.loop, self._charset, url)

        async def _charset(self, url: str) -> Any:
            session = await self.set_session()
            async with session.get(self.encode_url(url), **self.kwargs) as response:
                response.raise_for_status()
                return response.charset

    timeout = aiohttp.ClientTimeout(sock_connect=answer_seconds(), sock_read=answer_seconds())
    given = fsspec.config.conf.get("http", {}).get("client_kwargs", {})
    return WithHeaders(client_kwargs={"timeout": timeout} | given, **options)


def _server(protocol: str, path: str, **options: Any) -> Any:
    if protocol == "ftp":
        from pipeline.storage.ftp import FtpFiles

        return FtpFiles(timeout=answer_seconds(), **options)
    if protocol == "smb":
        import_extra("smbclient", "smb")
        from pipeline.storage.smb import SmbFiles

        return SmbFiles(share=path.split("/")[1], **options)
    import_extra("paramiko", "sftp")
    from pipeline.storage.sftp import SftpFiles

    return SftpFiles(**options)
