"""Batches as the partitions of a Dask bag, and the computing of such bags on this machine."""

import queue
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from pipeline.guard.calls import unpickled
from pipeline.guard.pool import Pool
from pipeline.job.batch import Batch, Done, Job
from pipeline.job.sharing import share
from pipeline.sources.base import Item
from pipeline.sources.tree import Tree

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
        # Once the listing runs, it would share the interpreter with this slow import.
        import dask.bag  # noqa: F401

        self.notes: list[str] = []
        self.slots = workers
        self._job, self._pool = job, pool
        self._threads = ThreadPoolExecutor(workers, "pipeline-batch")
        self._ended: queue.SimpleQueue[Ended | BaseException] = queue.SimpleQueue()
        self._is_sharing = False

    def submit(self, batches: Sequence[Batch]) -> None:
        def partition_done(key: tuple[str, int], results: list[Done], *state: object) -> None:
            self._ended.put((batches[key[1]], results[0]))

        if batches := [batch for batch in batches if not self._starts_sharing(batch)]:
            hooks = (None, None, None, partition_done, None)
            self._start(self._compute, batches, hooks)

    def collect(self, timeout: float) -> Ended | None:
        try:
            ended = self._ended.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(ended, BaseException):
            raise ended
        return ended

    def _compute(self, batches: Sequence[Batch], *hooks: object) -> Sequence[list[Done]]:
        from dask.threaded import get

        job, encoded = self._job, list(map(msgspec.msgpack.encode, batches))
        call = partial(self._pool.call, job.pickled)
        graph = bag_of_batches(job.name, lambda batch: [unpickled(call(batch))], encoded).dask
        # The bags of a run share its threads. The user's Dask settings are not meant for them.
        return list(get(graph, list(graph), pool=self._threads, callbacks=hooks, chunksize=1))

    def _starts_sharing(self, batch: Batch) -> bool:
        source, file = self._job.source, batch.inputs[0]
        # While more work than a stream waits, each worker is better off with one of its own.
        is_alone = len(batch.inputs) == 1 and batch.bytes_ahead < file.size
        may_share = is_alone and self.slots > 1 and not self._is_sharing
        if items := may_share and isinstance(source, Tree) and source.stream(file):
            self._is_sharing = True
            self._start(self._share, batch, items)
        return bool(items)

    def _share(self, batch: Batch, items: Iterator[Item]) -> None:
        for done in share(batch.inputs[0], items, lambda b: self._compute([b])[0][0], self.slots):
            self._is_sharing = not done.finished
            # Until its end, the stream is neither finished nor to be put back.
            self._ended.put((batch if done.finished else Batch([]), done))

    def _start(self, call: Callable[..., object], *arguments: object) -> None:
        """The thread is a daemon, so that a read that hangs cannot hold up the exit."""

        def attempt() -> None:
            try:
                call(*arguments)
            except BaseException as error:
                self._ended.put(error)

        Thread(target=attempt, name="pipeline-bag", daemon=True).start()

    def close(self) -> None:
        """Batches that wait or run end when the caller closes the pool."""
        self._threads.shutdown(wait=False)
