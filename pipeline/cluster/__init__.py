"""Jobs on a Dask cluster, and a cluster of our own for a LAN."""

import os
from typing import TYPE_CHECKING, TypeAlias

from pipeline.job.options import Cluster

if TYPE_CHECKING:
    from distributed import Client

# A Dask client, a scheduler's address or a cluster's folder.
ClientLike: TypeAlias = "Client | str | os.PathLike[str] | None"


def cluster_of(client: ClientLike) -> Cluster | None:
    """The `Options.cluster` for a user's `client`. Only a cluster loads `distributed`."""
    if client is None:
        return None
    from pipeline.cluster.runner import cluster_runner

    return lambda job, limits, pool: cluster_runner(client, job, limits, pool)
