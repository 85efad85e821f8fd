"""Batches as the partitions of Dask bags."""

import contextlib
import dataclasses
import queue
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import dask.bag
import msgspec
from dask.delayed import delayed
from distributed import Client, Future, KilledWorker, get_worker

from pipeline.cluster.connect import client_for
from pipeline.errors import RunError
from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.calls import Call
from pipeline.job.runners import Runner


@contextlib.contextmanager
def dask_runner(call: Call, workers: int, client: Client | str | None) -> Iterator[Runner]:
    """Run on `client`, at a scheduler's address, or on a new local cluster of `workers`."""
    with client_for(client, workers) as connected:
        # A worker may live in this very process. It must not close the client's own pool.
        remote = call if client is None else dataclasses.replace(call, run=f"{call.run}-workers")
        runner = DaskRunner(remote, connected)
        try:
            yield runner
        finally:
            runner.close(is_local=client is None)


class DaskRunner:
    """Each wave of batches is one bag, so the graph stays small and the listing can go on."""

    def __init__(self, call: Call, client: Client) -> None:
        self.notes: list[str] = []
        self._call = call
        self._client = client
        self._flying: dict[Any, tuple[Batch, Future[Any]]] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._slots, self._counted = 0, float("-inf")

    def slots(self) -> int:
        if time.monotonic() - self._counted > 1:
            self._check_connected()
            self._slots, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._slots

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
        except KilledWorker:
            return batch, ("killed", "its Dask worker died", -1, 0)
        except Exception as error:
            self._check_connected()
            raise RunError(f"A Dask task failed: {error!r}. Run again to resume.") from error

    def close(self, is_local: bool) -> None:
        """End the run's processes on every worker."""
        if is_local and self._flying:
            self._call.pool.close()  # Or the cluster would wait for its busy threads.
        self._flying.clear()
        if not is_local:
            with contextlib.suppress(Exception):  # Idle processes also end by themselves.
                self._client.run(_close_pool, self._call, on_error="ignore")

    def _check_connected(self) -> None:
        if self._client.status != "running":
            raise RunError("The scheduler was lost. Once it is back, run again to resume.")


def _extract_batch(partition: list[bytes], call: Call) -> list[guard.Outcome]:
    worker = get_worker()
    memory = guard.default_memory(worker.state.nthreads, worker.memory_manager.memory_limit)
    return [call.guarded(batch, memory) for batch in partition]


def _close_pool(call: Call) -> None:
    call.pool.close()
