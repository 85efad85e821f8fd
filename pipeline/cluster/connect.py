"""Getting a Dask client for a run."""

import logging
import os
import re
import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client
from distributed.deploy.cluster import Cluster
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from pipeline.errors import RunError, UsageError

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"\w+://.*|[^/\\]+:\d+")


class _Client(Client):
    def start(self, **options: Any) -> None:
        try:
            # Dask waits for ever at a port that accepts and says nothing, such as the dashboard's.
            super().start(callback_timeout=15, **options)  # type: ignore[no-untyped-call]
        except BaseException:
            # Left half started, it would hold up the exit of the process for 20 s.
            self.close()  # type: ignore[no-untyped-call]
            raise


def connect(cluster: str | os.PathLike[str], *, set_as_default: bool = True) -> Client:
    """A Dask client for a cluster's folder, or for the address of a plain scheduler.

    Pass it to `run` as `client`. Like any client, it becomes the one that `compute` uses.
    """
    if not isinstance(cluster, str | os.PathLike):
        raise UsageError(
            f"{cluster!r} is no cluster. Pass a Dask client, an address or a cluster's folder."
        )
    address, security = os.fspath(cluster), None
    if isinstance(cluster, str) and not os.path.exists(os.path.expanduser(cluster)):
        if not _ADDRESS.fullmatch(cluster):
            raise UsageError(
                f"{cluster} is neither a cluster's folder nor an address such as tcp://HOST:8786. "
                "Check the path, or add the port."
            )
    else:
        from pipeline.cluster import config, tls

        settings = config.load(cluster)
        address, security = settings.address, tls.security(settings.folder)
    try:
        return _Client(address, security=security, timeout=10, set_as_default=set_as_default)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"{address} is not an address ({error}). Write tcp://HOST:PORT.") from None
    except (OSError, TypeError) as error:
        if security is None and address.startswith("tls:"):
            raise UsageError(
                f"{address} needs a certificate. Name the cluster's folder: --cluster DIR."
            ) from None
        raise RunError(why_unreachable(address, error)) from None


def why_unreachable(address: str, error: BaseException) -> str:
    """The cause and remedy of a failed connection."""
    if isinstance(error.__cause__, ssl.SSLCertVerificationError):
        return (
            f"The scheduler at {address} has another key, or a clock is days off. "
            "Copy the cluster's folder from its machine."
        )
    return (
        f"No scheduler answers at {address}. Check that it runs and that its firewall admits "
        "the port. One that `pipeline cluster` started answers only to the cluster's folder."
    )


@contextmanager
def remote_client(cluster: Client | Cluster | str | os.PathLike[str]) -> Iterator[Client]:
    """The caller's own client, or one that lasts as long as the block."""
    if isinstance(cluster, Client):
        yield cluster
        return
    with warnings.catch_warnings():
        # A run names the differences that matter, with their remedy.
        warnings.simplefilter("ignore", VersionMismatchWarning)
        if isinstance(cluster, Cluster):
            client = Client(cluster, set_as_default=False)
        else:
            client = connect(cluster, set_as_default=False)
    # The run reports a lost scheduler itself, and without a traceback.
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            yield client
        finally:
            with suppress(OSError):  # A scheduler that is cut off must not hold up the exit.
                client.close(timeout=2)
