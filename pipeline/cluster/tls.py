"""The cluster's key and certificate.

Whoever may talk to Dask in any role can run code on every node, so all roles share one key.
Both ends of each connection must hold it. Its certificate cannot sign others.
"""

import getpass
import ssl
import stat
import subprocess
import sys
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import UsageError, import_extra

if TYPE_CHECKING:
    from distributed import Security

KEY = "cluster.key"
CERTIFICATE = "cluster.crt"
_LIFETIME = timedelta(days=3650)
# Office machines' clocks and time zones are often wrong.
_BACKDATED = timedelta(days=2)


def create(folder: Path) -> None:
    """Write a new key, which only its owner can read, and its certificate."""
    import_extra("cryptography", "cluster")
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN=html-pipeline cluster {uuid.uuid4().hex}")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _BACKDATED)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / KEY).touch(mode=0o600, exist_ok=False)
    _keep_private(folder / KEY)
    (folder / KEY).write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (folder / CERTIFICATE).write_bytes(certificate.public_bytes(pem))
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n{KEY}\n")


def security(folder: Path) -> "Security":
    """Dask's settings for mutual TLS with the material in `folder`."""
    from pipeline.cluster.tls_sockets import SeparateSockets

    key, certificate = folder / KEY, str(folder / CERTIFICATE)
    roles = ("client", "scheduler", "worker")
    settings = SeparateSockets(  # type: ignore[no-untyped-call]
        require_encryption=True,
        tls_min_version=ssl.TLSVersion.TLSv1_3,
        tls_ca_file=certificate,
        **{f"tls_{role}_cert": certificate for role in roles},
        **{f"tls_{role}_key": str(key) for role in roles},
    )
    try:
        settings.get_connection_args("client")
    except OSError as error:
        raise UsageError(
            f"{KEY} and {CERTIFICATE} in {folder} cannot be used ({error.strerror or error}). "
            "Copy the whole folder again, as the user who will use it."
        ) from None
    _keep_private(key)
    return settings


def _keep_private(key: Path) -> None:
    """Copying a folder often opens its files to everyone."""
    if sys.platform == "win32":
        command = ["icacls", str(key), "/inheritance:r", "/grant:r", f"{getpass.getuser()}:F"]
        is_private = subprocess.run(command, capture_output=True, check=False).returncode == 0
    else:
        if key.stat().st_mode & 0o077:
            with suppress(OSError):
                key.chmod(stat.S_IRUSR | stat.S_IWUSR)
        is_private = not key.stat().st_mode & 0o077
    if not is_private:
        raise UsageError(
            f"Other users can read {key}, and with it run code on every node. "
            "Copy the folder to a local disk, as the user who will use it."
        )
