"""Batches as the partitions of Dask bags, on this machine."""

import contextlib
import queue
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import dask.bag
import msgspec
from dask.delayed import delayed
from distributed import Client, Future, get_worker
from distributed.system import MEMORY_LIMIT

from pipeline.cluster.connect import local_client
from pipeline.errors import RunError
from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.calls import Call
from pipeline.job.runners import Runner


@contextlib.contextmanager
def dask_runner(call: Call, workers: int) -> Iterator[Runner]:
    """Run on a new local cluster of `workers`."""
    with local_client(workers) as client:
        runner = DaskRunner(call, client, workers)
        try:
            yield runner
        finally:
            runner.close()


class DaskRunner:
    """Each wave of batches is one bag, so the graph stays small and the listing can go on.

    The worker lives in this process, so neither it nor a result can be lost.
    """

    def __init__(self, call: Call, client: Client, workers: int) -> None:
        self.notes: list[str] = []
        self._call = call
        self._client = client
        self._workers = workers
        self._flying: dict[Any, tuple[Batch, Future[Any]]] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def slots(self) -> int:
        return self._workers

    def submit(self, batches: Sequence[Batch]) -> None:
        # Random keys: a batch that is sent again must run again.
        partitions = [
            delayed(
                [msgspec.msgpack.encode(batch)], name=f"batch-{uuid.uuid4().hex}", traverse=False
            )
            for batch in batches
        ]
        bag = dask.bag.from_delayed(partitions).map_partitions(_extract_batch, self._call)
        futures = self._client.compute(bag.to_delayed())
        for batch, future in zip(batches, futures, strict=True):
            self._flying[future.key] = (batch, future)
            future.add_done_callback(lambda ended: self._ended.put(ended.key))

    def collect(self, timeout: float) -> tuple[Batch, guard.Outcome] | None:
        try:
            batch, future = self._flying.pop(self._ended.get(timeout=timeout))
        except queue.Empty:
            return None
        try:
            return batch, future.result()[0]
        except Exception as error:
            raise RunError(f"A Dask task failed: {error!r}. Run again to resume.") from error

    def close(self) -> None:
        """End the batches that still run, or the cluster would wait for them."""
        if self._flying:
            self._call.pool.close()
        self._flying.clear()


def _extract_batch(partition: list[bytes], call: Call) -> list[guard.Outcome]:
    memory = guard.default_memory(get_worker().state.nthreads, MEMORY_LIMIT)
    return [call.guarded(batch, memory) for batch in partition]
