"""Getting a Dask client for a run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dask.config
from distributed import Client, LocalCluster
from distributed.comm import inproc

from pipeline.errors import RunError, UsageError

_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # A laptop that wakes up must not find its only worker declared dead.
    "distributed.scheduler.worker-ttl": None,
}


@contextmanager
def client_for(client: Client | str | None, workers: int) -> Iterator[Client]:
    """`client` itself, a client for a scheduler's address, or one for a new local cluster."""
    if client is None:
        with _local_cluster(workers) as cluster, Client(cluster, set_as_default=False) as local:
            yield local
    elif isinstance(client, str):
        with _reach(client) as remote:
            yield remote
    else:
        yield client


def _reach(address: str) -> Client:
    try:
        return Client(address, timeout=10, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"{address} is not an address ({error}). Write tcp://HOST:PORT.") from None
    except OSError as error:
        raise RunError(
            f"No scheduler answers at {address} ({error}). Check the address, and that it runs."
        ) from None


def _local_cluster(workers: int) -> LocalCluster:
    """A cluster inside this process, whose threads each drive one guarded process.

    It starts in milliseconds, needs no `__main__` guard, and takes tasks on no port.
    """
    # Dask would otherwise look up a route to the internet, only to name in-process addresses.
    inproc.global_manager._ip = inproc.global_manager._ip or _LOOPBACK
    with dask.config.set(_LOCAL_SETTINGS):
        return LocalCluster(
            processes=False,
            n_workers=1,
            threads_per_worker=workers,
            memory_limit=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            worker_dashboard_address=f"{_LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
        )
