"""SFTP, with deadlines, and only to servers whose keys ssh knows."""

import logging
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec
import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from pipeline.errors import UsageError
from pipeline.storage.patience import answer_seconds

# It would print a traceback for each lost connection, and raises the same error anyway.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class SftpFiles(SFTPFileSystem):  # type: ignore[misc]
    """fsspec never loads the known hosts, and would send the password to any server."""

    def __init__(self, host: str, port: int = 22, **options: Any) -> None:
        known = _KnownKeys(host if port == 22 else f"[{host}]:{port}")
        if "host_key_policy" not in fsspec.config.conf.get("sftp", {}):
            options |= {"host_key_policy": known, "transport_factory": known.transport}
        # Some steps of logging in have no timeout.
        deadline = threading.Timer(answer_seconds(), self.__del__)
        deadline.daemon = True
        deadline.start()
        try:
            super().__init__(host, port=port, **options | {"timeout": answer_seconds()})
        finally:
            deadline.cancel()
        self.ftp.get_channel().settimeout(answer_seconds())

    def __del__(self) -> None:
        if client := getattr(self, "client", None):
            client.close()


class _KnownKeys(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    """One host's keys. paramiko's own reader fails on a line that starts with a marker."""

    def __init__(self, host: str) -> None:
        self._host, self._file = host.lower(), Path.home() / ".ssh" / "known_hosts"

    def transport(self, *arguments: Any, **options: Any) -> Any:
        """A server has keys of several types, and shows the first that it is asked for."""
        transport, types = paramiko.Transport(*arguments, **options), dict(self._keys())
        wishes = transport.get_security_options()
        wishes.key_types = sorted(
            wishes.key_types, key=lambda name: ("ssh-rsa" if "rsa" in name else name) not in types
        )
        return transport

    def missing_host_key(self, client: Any, host: str, key: Any) -> None:
        if (key.get_name(), key.get_base64()) not in self._keys():
            raise UsageError(
                f"{host} has the key {key.fingerprint}, which {self._file} does not list for it. "
                "Connect once with ssh from each machine, and confirm the key."
            )

    def _keys(self) -> Iterator[tuple[str, str]]:
        text = self._file.read_text("utf-8-sig", "replace") if self._file.exists() else ""
        lines = [words for line in text.splitlines() if len(words := line.split()) > 2]
        revoked = {word for words in lines if words[0] == "@revoked" for word in words}
        for names, kind, key, *_ in lines:
            is_hashed = re.fullmatch(r"\|1\|[\w+/]{27}=\|.*", names)
            host = paramiko.HostKeys.hash_host(self._host, names) if is_hashed else self._host
            if host in names.split(",") and names[0] != "#" and key not in revoked:
                yield kind, key
