"""Files behind an fsspec URL. Errors are OSErrors, and no message holds the URL's credentials."""

import errno
import os
import re
import threading
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from pipeline.errors import UsageError, import_extra

_URL = re.compile(r"(?:\w+::)*[a-zA-Z][\w+.-]+://")
# A password may hold a slash, as S3's secret keys do. Azure's `container@account` is no secret.
_USER = re.compile(
    r"(?<=://)(?<!abfs://)(?<!abfss://)"
    r"(?:(?:(?<=s3://)[^/@:]*:|[^/@:]*:(?!\d+/))(?:(?!://)[^@])*[^/]*|[^/]*)@"
)
_SIGNATURE = re.compile(r"(https?://[^?]*)\?(.*)")
_S3 = ("s3://", "s3a://")
_CONNECTIONS = 64
_ERROR_NUMBERS = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}


def as_url(location: str | os.PathLike[str]) -> str | None:
    """`location`, if it is a URL of something other than a local file."""
    text = os.fspath(location)
    return text if _URL.match(text) and not text.startswith("file://") else None


def local_path(location: str | os.PathLike[str]) -> str:
    """The absolute path for a path or a `file://` URL."""
    if (text := os.fspath(location)).startswith("file://"):
        from urllib.request import url2pathname

        text = text.removeprefix("file://").removeprefix("localhost")
        text = text if os.path.exists(text) else url2pathname(text)
    return os.path.abspath(os.path.expanduser(text))


@dataclass(frozen=True)
class Remote:
    """A URL. Each process connects for itself, with its own environment and fsspec settings."""

    url: str = field(repr=False)
    _turn: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    @property
    def shown(self) -> str:
        """The URL without credentials."""
        return _SIGNATURE.sub(r"\1", _USER.sub("", self.url)).rstrip("/")

    @property
    def is_s3(self) -> bool:
        """Whether it is S3, or a store that speaks its protocol."""
        return self.url.startswith(_S3)

    @property
    def path(self) -> str:
        """What the file system calls the URL."""
        return self._connection[1]

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """A method of the file system. Any thread may call it."""
        with self._turn:
            filesystem = self._connection[0]
        # Requests that overlap on one connection of FTP or SFTP get each other's answers.
        may_overlap = filesystem.async_impl or self.url.startswith("smb://")
        try:
            with nullcontext() if may_overlap else self._turn:
                return getattr(filesystem, method)(*arguments, **options)
        except Exception as error:  # Each backend has its own.
            if not self.is_s3 and not isinstance(error, FileNotFoundError):
                vars(self).pop("_connection", None)  # SFTP and the like do not connect again.
            raise self._plain(error) from None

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
                f"{self.shown} cannot be opened: {self._plain(error).strerror}. "
                "Check the URL, and that the package for its protocol is installed."
            ) from None
        except Exception as error:
            raise self._plain(error) from None

    def _plain(self, error: Exception) -> OSError:
        text = str(error) or type(error).__name__
        secrets = [user[:-1].partition(":")[2] or user[:-1] for user in _USER.findall(self.url)]
        secrets += [query for _, query in _SIGNATURE.findall(self.url)]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        # A client may have spelled the URL its own way.
        text = re.sub(r"(https?://[^?\s]*)\?[^\s'\"]*", r"\1", _USER.sub("", text))
        number = next((n for kind, n in _ERROR_NUMBERS.items() if isinstance(error, kind)), None)
        if type(error).__name__ == "NoCredentialsError":
            number = errno.EACCES
        return OSError(number or errno.EIO, "not found" if number == errno.ENOENT else text)


def _filesystem(url: str) -> tuple[Any, str]:
    import fsspec

    if url.startswith("memory://"):
        raise UsageError(f"{url} exists in one process only, and workers are others. Use a folder.")
    # Another process changes what is listed, so a listing must never be remembered.
    options: dict[str, Any] = {"use_listings_cache": False, "skip_instance_cache": True}
    if url.startswith(_S3):
        import_extra("s3fs", "s3")
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": _CONNECTIONS} | configured
        options["max_concurrency"] = 1  # Or each read first asks for the size.
        if user := _USER.search(url):
            options["key"], _, options["secret"] = map(unquote, user[0][:-1].partition(":"))
            url = _USER.sub("", url, count=1)
    filesystem, path = fsspec.url_to_fs(url, **options)
    return filesystem, path.rstrip("/")
