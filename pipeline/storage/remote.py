"""Files behind an fsspec URL. Errors are OSErrors, and no message holds the URL's credentials."""

import errno
import os
import re
import sys
import threading
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from pipeline.credentials import LOGIN, hidden
from pipeline.errors import UsageError, import_extra

_URL = re.compile(r"(?:\w+::)*[a-zA-Z][\w+.-]+://")
_SIGNATURE = re.compile(r"(https?://[^?]*)\?(.*)")
_SERVERS = ("ftp", "sftp", "smb", "ssh")
_LOGIN_OPTIONS = {
    **dict.fromkeys(["s3", "s3a"], ("key", "secret")),
    **dict.fromkeys(_SERVERS, ("username", "password")),
}
_S3_CONNECTIONS = 64
# The default of three is over in a fraction of a second, and a store that restarts needs longer.
_S3_ATTEMPTS = 8
SFTP_SECONDS = 60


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


@dataclass(frozen=True)
class Remote:
    """A URL. Each process connects for itself, with its own environment and fsspec settings."""

    url: str = field(repr=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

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
        return self._connection[1]

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """A method of the file system. Any thread may call it."""
        with self._lock:
            filesystem = self._connection[0]
        # Requests that overlap on one connection of FTP or SFTP get each other's answers.
        may_overlap = filesystem.async_impl or self.url.startswith("smb://")
        try:
            with nullcontext() if may_overlap else self._lock:
                return getattr(filesystem, method)(*arguments, **options)
        except Exception as error:  # Each backend raises its own exception types.
            if not self.is_s3 and _error_number(error) == errno.EIO:
                vars(self).pop("_connection", None)  # SFTP and the like do not connect again.
            raise self._redacted(error) from None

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
        return Remote, (self.url,)

    @cached_property
    def _connection(self) -> tuple[Any, str]:
        try:
            return _filesystem(self.url)
        except UsageError:
            raise
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"{self.shown} cannot be opened: {self._redacted(error).strerror}. "
                "Check the URL, and that the package for its protocol is installed."
            ) from None
        except Exception as error:
            raise self._redacted(error) from None

    def _redacted(self, error: Exception) -> OSError:
        text = hidden(str(error) or type(error).__name__, self.url)
        # A client may have spelled the URL its own way.
        text = re.sub(r"(https?://[^?\s]*)\?[^\s'\"]*", r"\1", LOGIN.sub("", text))
        number = _error_number(error)
        # Most file systems give only the path. S3 says whether the bucket or the key is missing.
        is_bare = number == errno.ENOENT and "does not exist" not in text
        return OSError(number, "not found" if is_bare else text.rstrip("."), self.shown)


def _error_number(error: Exception) -> int:
    """ENOENT or EACCES, or else EIO, which callers treat as transient."""
    number = error.errno if isinstance(error, OSError) else None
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
        connect = {"ftp": _ftp, "smb": _smb}.get(protocol, _sftp)
        filesystem, path = connect(**options), f"/{path.strip('/')}"
    elif protocol in ("s3", "s3a"):
        filesystem, path = _s3(**options), f"{server}/{path}".rstrip("/")
    else:
        filesystem, path = fsspec.url_to_fs(url, **options)
        path = path.rstrip("/")
    # Other processes change what is listed. SFTP refuses this as an option.
    filesystem.dircache.use_listings_cache = False
    return filesystem, path


def _s3(**options: Any) -> Any:
    import fsspec

    base: Any = import_extra("s3fs", "s3").S3FileSystem

    class LiteralKeys(base):  # type: ignore[misc]
        def split_path(self, path: str) -> tuple[str, str, None]:
            """s3fs would answer for the saved page `view?versionId=3` with the page `view`."""
            bucket, key, _ = super().split_path(path.replace("?", "\0"))
            return bucket, key.replace("\0", "?"), None

    client: dict[str, Any] = {"max_pool_connections": _S3_CONNECTIONS}
    if "AWS_MAX_ATTEMPTS" not in os.environ:
        client["retries"] = {"total_max_attempts": _S3_ATTEMPTS}
    options["config_kwargs"] = client | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    options["max_concurrency"] = 1  # Or each read first asks for the size.
    return LiteralKeys(**options)


def _ftp(**options: Any) -> Any:
    import ftplib

    import fsspec

    base: Any = fsspec.get_filesystem_class("ftp")

    class TrueErrors(base):  # type: ignore[misc]
        def ls(self, path: str, detail: bool = True, **more: Any) -> Any:
            """fsspec calls a folder empty if the server refuses it, or lists it in another form."""
            if not (entries := super().ls(path, detail, **more)):
                lines: list[str] = []
                try:
                    self.ftp.cwd(f"/{path.lstrip('/')}")
                    self.ftp.dir(lines.append)
                except ftplib.error_perm as error:
                    raise PermissionError(str(error)) from None
                is_empty = all(re.fullmatch(r"total \d+|.* \.\.?|", line) for line in lines)
                # Another process may have just written its first file.
                if not is_empty and not (entries := super().ls(path, detail, **more)):
                    raise OSError("the server's listing is incomplete, or not in Unix form")
            return entries

        def cat_file(self, *arguments: Any, **more: Any) -> Any:
            """fsspec calls a file missing if the server is busy."""
            try:
                return super().cat_file(*arguments, **more)
            except FileNotFoundError as error:
                if isinstance(error.__cause__, ftplib.error_temp):
                    raise error.__cause__ from None
                raise

    return TrueErrors(**options)


def _sftp(**options: Any) -> Any:
    import fsspec

    paramiko = import_module("paramiko")

    class KnownHostsOnly(paramiko.MissingHostKeyPolicy):  # type: ignore[misc,name-defined]
        def missing_host_key(self, client: Any, host: str, key: Any) -> None:
            """fsspec never loads the known hosts, and would send the password to any server."""
            file = os.path.expanduser("~/.ssh/known_hosts")
            if not (os.path.exists(file) and paramiko.HostKeys(file).check(host, key)):
                raise UsageError(
                    f"{host} has the key {key.fingerprint}, which {file} does not list for it. "
                    "Connect once with ssh from each machine, and confirm the key."
                )

    if "host_key_policy" not in fsspec.config.conf.get("sftp", {}):
        options["host_key_policy"] = KnownHostsOnly()
    filesystem = fsspec.filesystem("sftp", timeout=SFTP_SECONDS, **options)
    filesystem.ftp.get_channel().settimeout(SFTP_SECONDS)  # Or a silent server is awaited forever.
    return filesystem


def _smb(**options: Any) -> Any:
    import fsspec

    base: Any = fsspec.get_filesystem_class("smb")

    class ReplacingMove(base):  # type: ignore[misc]
        def mv(self, source: str, target: str) -> None:
            """fsspec's refuses a target that exists."""
            names = (f"//{self.host}{name}".replace("/", "\\") for name in (source, target))
            import_module("smbclient").replace(*names, port=self.port or 445)

    # By default a file that one worker reads is locked against the others.
    return ReplacingMove(share_access="rwd", **options)
