"""Batches as the partitions of a Dask bag, and the computing of such bags on this machine."""

import queue
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from pipeline.guard.calls import unpickled
from pipeline.guard.pool import Pool
from pipeline.job.batch import Batch, Done, Job

if TYPE_CHECKING:
    from dask.bag.core import Bag

# A batch, and what came of it. With None, it is to be done again through no fault of its pages.
Ended = tuple[Batch, Done | None]


def bag_of_batches(name: str, task: Callable[[Any], Any], batches: Sequence[Any]) -> "Bag":
    """A bag in which each partition is `task` on one encoded batch. The dashboard shows `name`.

    As bytes, a batch's thousands of inputs are small, and Dask does not search them for tasks.
    """
    from dask.bag.core import Bag

    name = f"{name}-{uuid.uuid4().hex}"  # A batch that is sent again must run again.
    graph: dict[Any, Any] = {(name, number): (task, batch) for number, batch in enumerate(batches)}
    return Bag(graph, name, len(batches))


class Runner(Protocol):
    """Hands bags of batches to a Dask scheduler, and gives back each batch as it ends."""

    @property
    def notes(self) -> list[str]:
        """What the user should know about the workers."""

    @property
    def slots(self) -> int:
        """How many batches can run at once just now."""

    @property
    def depth(self) -> int:
        """How many batches for each slot the scheduler should be given ahead."""

    def submit(self, batches: Sequence[Batch]) -> None:
        """Start one bag, without waiting for it."""

    def collect(self, timeout: float) -> Ended | None:
        """One batch that has ended, or None if none does within `timeout` seconds."""


class LocalRunner:
    """Dask's threaded scheduler. Its threads only wait for guarded processes.

    So it starts at once, needs no `__main__` guard, and listens on no port.
    """

    depth = 2  # One batch runs while the next waits.

    def __init__(self, job: Job, pool: Pool, workers: int) -> None:
        self.notes: list[str] = []
        self.slots = workers
        self._name, self._job, self._pool = job.name, job.pickled, pool
        self._threads = ThreadPoolExecutor(workers, "pipeline-batch")
        self._bags = ThreadPoolExecutor(workers * self.depth, "pipeline-bag")
        self._ended: queue.SimpleQueue[tuple[Batch, bytes] | BaseException] = queue.SimpleQueue()

    def submit(self, batches: Sequence[Batch]) -> None:
        from dask.threaded import get

        def partition_done(key: tuple[str, int], replies: list[bytes], *state: object) -> None:
            self._ended.put((batches[key[1]], replies.pop()))

        def bag_done(computation: "Future[Any]") -> None:
            if not computation.cancelled() and (error := computation.exception()):
                self._ended.put(error)

        encoded = list(map(msgspec.msgpack.encode, batches))
        bag = bag_of_batches(self._name, lambda batch: [self._pool.call(self._job, batch)], encoded)
        # The bags of a run share its threads. The user's Dask settings are not meant for them.
        options = {"callbacks": [(None, None, None, partition_done, None)], "chunksize": 1}
        computation = self._bags.submit(
            get, bag.dask, list(bag.dask), pool=self._threads, **options
        )
        computation.add_done_callback(bag_done)

    def collect(self, timeout: float) -> Ended | None:
        try:
            ended = self._ended.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(ended, BaseException):
            raise ended
        return ended[0], unpickled(ended[1])

    def close(self) -> None:
        """Batches that wait or run end when the caller closes the pool."""
        self._bags.shutdown(wait=False, cancel_futures=True)
        self._threads.shutdown(wait=False)
