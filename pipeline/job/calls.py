"""A job pickled for guarded processes, and their replies unpickled."""

import pickle
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import msgspec

from pipeline.errors import PipelineError, UsageError
from pipeline.job import guard
from pipeline.job.batch import Batch, Crumb, Done, Work
from pipeline.job.limits import Limits

# pyarrow imports these wherever they are installed, which doubles a process's start.
UNUSED_MODULES = ("numpy", "pandas")


@dataclass(frozen=True)
class Call:
    """All that a process needs to run a job's batches."""

    job: bytes
    limits: Limits
    blocked: tuple[str, ...] = ()
    run: str = field(default_factory=lambda: uuid.uuid4().hex)
    paths: tuple[str, ...] = ()
    """Folders of shipped code, which come before this process's own."""

    @classmethod
    def of(cls, work: Work, limits: Limits, blocked: tuple[str, ...] = ()) -> "Call":
        """Pickle `work`, with the user's functions inside it."""
        return cls(pickle_job(_Decoding(work)), limits, blocked)

    def work(self) -> Work:
        """A copy of the work that was pickled."""
        decoding: _Decoding = pickle.loads(self.job)
        return decoding.work

    @property
    def pool(self) -> guard.Pool:
        """This process's children for the run."""
        return guard.pool_for(self.run, [*self.paths, *map(str, sys.path)], self.blocked)

    def guarded(self, batch: bytes, default_memory: int) -> guard.Outcome:
        """Run one encoded batch in a child of this process."""
        memory = self.limits.memory or default_memory
        return self.pool.call(self.job, batch, self.limits.page_timeout, memory)


def pickle_job(job: Callable[[bytes, Crumb], Any]) -> bytes:
    """A function for `guard.Pool.call`."""
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The spec's functions cannot be sent to the workers ({error}). "
            "Open files, connections and locks inside the function, not outside it."
        ) from None


def unpickle_reply(reply: bytes) -> Any:
    """A child's result. An error that ends the run is raised here."""
    result = pickle.loads(reply)
    if isinstance(result, PipelineError):
        raise result
    return result


@dataclass(frozen=True)
class _Decoding:
    work: Work

    def __call__(self, batch: bytes, crumb: Crumb) -> Done:
        return self.work(msgspec.msgpack.decode(batch, type=Batch), crumb)
