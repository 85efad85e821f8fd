"""Where batches run: on a Dask cluster, or in threads of this process."""

import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

import msgspec

from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.calls import Call

# The outcome of a batch that goes back in the queue through no fault of its pages.
RETURNED: guard.Outcome = ("returned",)


class Runner(Protocol):
    """Takes batches and, in any order, gives back how each ended."""

    @property
    def notes(self) -> list[str]:
        """What the user should know about the workers."""

    def slots(self) -> int:
        """How many batches can run at once just now. Any thread may ask."""

    def submit(self, batches: Sequence[Batch]) -> None:
        """Start batches, without waiting for them."""

    def collect(self, timeout: float) -> tuple[Batch, guard.Outcome] | None:
        """One batch that has ended, or None if none does within `timeout` seconds."""


class ThreadRunner:
    """Guarded processes without a cluster, for a preview or for work already inside a task."""

    def __init__(self, call: Call, pool: ThreadPoolExecutor, workers: int) -> None:
        self.notes: list[str] = []
        self._call = call
        self._pool = pool
        self._workers = workers
        self._ended: queue.SimpleQueue[tuple[Batch, Future[guard.Outcome]]] = queue.SimpleQueue()

    def slots(self) -> int:
        return self._workers

    def submit(self, batches: Sequence[Batch]) -> None:
        memory = guard.default_memory(self._workers)
        for batch in batches:
            future = self._pool.submit(self._call.guarded, msgspec.msgpack.encode(batch), memory)
            future.add_done_callback(lambda ended, batch=batch: self._ended.put((batch, ended)))  # type: ignore[misc]

    def collect(self, timeout: float) -> tuple[Batch, guard.Outcome] | None:
        try:
            batch, future = self._ended.get(timeout=timeout)
        except queue.Empty:
            return None
        return batch, future.result()


@contextmanager
def thread_runner(call: Call, workers: int) -> Iterator[Runner]:
    """A `ThreadRunner`. The caller closes `call.pool`, which ends batches still running."""
    pool = ThreadPoolExecutor(workers, "pipeline-batch")
    try:
        yield ThreadRunner(call, pool, workers)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
