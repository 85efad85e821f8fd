"""How a job is run, as opposed to what it makes."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field

from pipeline.errors import UsageError
from pipeline.guard.calls import local_pool
from pipeline.guard.limits import Limits
from pipeline.guard.pool import Pool
from pipeline.job.bag import LocalRunner, Runner
from pipeline.job.batch import Job

_FEW_CORES = 4
# Starts a job on a cluster. The pool is the client's own, for second opinions.
Cluster = Callable[[Job, Limits, Pool], AbstractContextManager[Runner]]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `run` that every kind of job shares."""

    workers: int | None = None
    cluster: Cluster | None = None
    overwrite: bool = False
    allow_shrink: bool = False
    progress: bool = True
    limits: Limits = field(default_factory=Limits)

    @property
    def local_workers(self) -> int:
        """How many processes will do batches on this machine."""
        return 0 if self.cluster else count_workers(self.workers)

    def open_pool(self, job: Job, warm: bool = True) -> closing[Pool]:
        """This machine's guarded processes. With `warm`, those for batches start to load now."""
        pool = local_pool(self.limits, job.unused_modules, max(self.local_workers, 1))
        pool.warm(self.local_workers if warm else 0)
        return closing(pool)

    def open_runner(self, job: Job, pool: Pool) -> AbstractContextManager[Runner]:
        """Where the job's batches run."""
        if self.cluster:
            return self.cluster(job, self.limits, pool)
        return closing(LocalRunner(job, pool, count_workers(self.workers)))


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
