"""How a job is run, as opposed to what it makes."""

import multiprocessing
import os
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pipeline.errors import UsageError
from pipeline.job.calls import Call
from pipeline.job.limits import Limits
from pipeline.job.runners import Runner, thread_runner
from pipeline.sources.base import Listable

if TYPE_CHECKING:
    from distributed import Client

_FEW_CORES = 4


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `run` that every kind of job shares."""

    workers: int | None = None
    client: "Client | str | os.PathLike[str] | None" = None
    """A Dask client, a scheduler's address or a cluster's folder."""
    overwrite: bool = False
    allow_shrink: bool = False
    progress: bool = True
    limits: Limits = field(default_factory=Limits)
    local_cluster: bool = True
    """Without a `client`: whether to start a Dask cluster, or only threads."""

    @property
    def local_workers(self) -> int:
        """How many processes will do batches on this machine."""
        return count_workers(self.workers) if self.client is None else 0

    def open_runner(
        self, call: Call, source: Listable | None = None
    ) -> AbstractContextManager[Runner]:
        """Where the job's batches run. A cluster's nodes must prove that they see `source`."""
        if self.client is not None:
            from pipeline.job.cluster.runner import cluster_runner

            return cluster_runner(call, source, self.client)
        # Dask hangs in a process that was forked from one that had used it.
        if not self.local_cluster or multiprocessing.parent_process():
            return thread_runner(call, self.local_workers)
        from pipeline.job.dask_runner import dask_runner  # Loads while the workers do.

        return dask_runner(call, self.local_workers)


def count_workers(workers: int | None) -> int:
    """The number asked for, or else one for each core that this process may use."""
    if workers is None:
        # Among few cores a process too many does no harm, and is not worth loading Dask for.
        if sys.platform == "linux" and (cores := len(os.sched_getaffinity(0))) <= _FEW_CORES:
            return cores
        from dask.system import cpu_count  # It knows a container's quota.

        return int(cpu_count())
    if workers < 1:
        raise UsageError(f"The number of workers must be at least 1, not {workers}.")
    return workers
