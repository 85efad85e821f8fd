"""A job packed for guarded processes, and the answer unpacked."""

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

DEFAULT_PAGE_TIMEOUT = 30.0
# pyarrow imports these wherever they are installed, which doubles a process's start.
UNUSED_MODULES = ("numpy", "pandas")


@dataclass(frozen=True)
class Limits:
    """What one page may take."""

    page_timeout: float = DEFAULT_PAGE_TIMEOUT
    memory: int | None = None
    """Bytes for each process. None takes a share of the worker's or the machine's memory."""

    @classmethod
    def of(cls, page_timeout: float, memory: int | str | None) -> "Limits":
        """Limits from what users write, such as `2GB`."""
        if not isinstance(memory, str):
            return cls(page_timeout, memory)
        from dask.utils import parse_bytes

        try:
            size = parse_bytes(memory)
        except ValueError:
            raise UsageError(
                f'The memory limit "{memory}" is not a size. Write it like 2GB.'
            ) from None
        return cls(page_timeout, size)

    def __post_init__(self) -> None:
        if not self.page_timeout > 0:
            raise UsageError("The page timeout must be a number of seconds above 0, such as 30.")
        if self.memory is not None and self.memory < 128 * 2**20:
            raise UsageError("The memory limit must be at least 128 MiB. Write it like 2GB.")

    def __str__(self) -> str:
        """Stored with a page that passed a limit, which is tried again under other limits."""
        return f"{self.page_timeout:g} s, {self.memory or 'default'} bytes"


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
        """Pack `work`, with the user's functions inside it."""
        return cls(pack(_Decoding(work)), limits, blocked)

    def work(self) -> Work:
        """A copy of the work that was packed."""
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


def pack(job: Callable[[bytes, Crumb], Any]) -> bytes:
    """A function for `guard.Pool.call`."""
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The spec's functions cannot be sent to the workers ({error}). "
            "Open files, connections and locks inside the function, not outside it."
        ) from None


def unpack(reply: bytes) -> Any:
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
