"""SFTP, with deadlines, and only to servers whose keys ssh knows."""

import logging
import re
import threading
import time
from base64 import b64encode
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import fsspec
import paramiko
from cryptography.hazmat.primitives import serialization as ssh
from fsspec.implementations.sftp import SFTPFileSystem

from pipeline.errors import UsageError
from pipeline.storage.patience import answer_seconds

# It would print a traceback for each lost connection, and raises the same error anyway.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class SftpFiles(SFTPFileSystem):  # type: ignore[misc]
    """fsspec never loads the known hosts, and would send the password to any server."""

    def __init__(self, host: str, port: int = 22, **options: Any) -> None:
        known = _KnownKeys(host, port)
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
    """One host's keys and authorities. paramiko's reader fails on a line with a marker."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._file = host.lower(), Path.home() / ".ssh" / "known_hosts"
        self._name = self._host if port == 22 else f"[{self._host}]:{port}"
        text = self._file.read_text("utf-8-sig", "replace") if self._file.exists() else ""
        lines = [words for line in text.splitlines() if len(words := line.split()) > 2]
        self._revoked = {word for words in lines if words[0] == "@revoked" for word in words}
        self._keys = self._among([words for words in lines if words[0][0] not in "#@"])
        self._authorities = self._among([w[1:] for w in lines if w[0] == "@cert-authority"])

    def transport(self, *arguments: Any, **options: Any) -> Any:
        """A server has keys of several types, and shows the first that it is asked for."""
        transport = paramiko.Transport(*arguments, **options)
        wishes, types = transport.get_security_options(), self._keys.values()
        known = [t for t in wishes.key_types if ("ssh-rsa" if "rsa" in t else t) in types]
        signed = [t for t in transport.preferred_keys if "-cert-" in t and self._authorities]
        wishes.key_types = list(dict.fromkeys([*known, *signed, *wishes.key_types]))
        return transport

    def missing_host_key(self, client: Any, host: str, key: Any) -> None:
        if key.get_base64() not in self._keys and not self._is_certified(key):
            raise UsageError(
                f"{host} has the key {key.fingerprint}, which {self._file} does not list for it"
                + f", and no valid certificate for {self._host}" * bool(self._authorities)
                + ". Connect once with ssh from each machine, and confirm the key."
            )

    def _is_certified(self, key: Any) -> bool:
        if not (blob := key.public_blob) or key.get_base64() in self._revoked:
            return False
        line = f"{blob.key_type} {b64encode(blob.key_blob).decode()}"
        found = ssh.load_ssh_public_identity(line.encode())
        assert isinstance(found, ssh.SSHCertificate)
        found.verify_cert_signature()
        signer = found.signature_key().public_bytes(ssh.Encoding.OpenSSH, ssh.PublicFormat.OpenSSH)
        return (
            signer.split()[1].decode() in self._authorities
            and found.type is ssh.SSHCertificateType.HOST
            and self._host.encode() in found.valid_principals
            and found.valid_after <= time.time() < found.valid_before
            and not found.critical_options
        )

    def _among(self, lines: list[list[str]]) -> dict[str, str]:
        """The keys that are for this host, each with its type."""
        ours = (words for words in lines if len(words) > 2 and self._is_named(words[0]))
        return {key: kind for _, kind, key, *_ in ours if key not in self._revoked}

    def _is_named(self, names: str) -> bool:
        if re.fullmatch(r"\|1\|[\w+/]{27}=\|.*", names):
            return bool(paramiko.HostKeys.hash_host(self._name, names) == names)
        patterns = names.lower().replace("[", "[[]").split(",")
        matching = [each for each in patterns if fnmatchcase(self._name, each.removeprefix("!"))]
        return bool(matching) and not any(each.startswith("!") for each in matching)
