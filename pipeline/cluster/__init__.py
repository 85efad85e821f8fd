"""Jobs on a Dask cluster, and a cluster of our own for a LAN."""

import os
from typing import TYPE_CHECKING, TypeAlias

from pipeline.guard.limits import Limits
from pipeline.job.options import Cluster, Options

if TYPE_CHECKING:
    from distributed import Client

# A Dask client, a scheduler's address or a cluster's folder.
ClientLike: TypeAlias = "Client | str | os.PathLike[str] | None"


def options_of(
    workers: int | None,
    client: ClientLike,
    overwrite: bool,
    allow_shrink: bool,
    progress: bool,
    limits: Limits | None = None,
) -> Options:
    """The arguments that `run`, `pack` and `convert_logs` share, as the engine takes them."""
    return Options(
        workers=workers,
        cluster=cluster_of(client),
        overwrite=overwrite,
        allow_shrink=allow_shrink,
        progress=progress,
        limits=limits or Limits(),
    )


def cluster_of(client: ClientLike) -> Cluster | None:
    """The `Options.cluster` for a user's `client`. Only a cluster loads `distributed`."""
    if client is None:
        return None
    from pipeline.cluster.runner import cluster_runner

    return lambda job, limits, pool: cluster_runner(client, job, limits, pool)
