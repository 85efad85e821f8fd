"""Batches on a cluster of other machines, which need only the package's dependencies."""

import asyncio
import os
import pickle
import queue
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from distributed import Client

from pipeline.cluster.connect import remote_client
from pipeline.errors import UsageError
from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.calls import Call
from pipeline.job.cluster.client_side import ClientSide
from pipeline.job.cluster.messages import Reply
from pipeline.job.cluster.placement import Placement, scheduler_lost
from pipeline.job.runners import Runner
from pipeline.sources.base import Listable

# Waiting this long for the first checks lets even a short run use, or name, every node.
_FIRST_CHECKS_SECONDS = 10


@contextmanager
def cluster_runner(
    call: Call, source: Listable | None, cluster: Client | str | os.PathLike[str]
) -> Iterator[Runner]:
    """Run on a Dask client, at a scheduler's address, or on the cluster of a folder."""
    with remote_client(cluster) as client, closing(ClientSide(call, source)) as job:
        if client.status != "running" or client.asynchronous:
            raise UsageError(
                "The Dask client is closed or asynchronous. Get a new one from pipeline.connect."
            )
        with closing(ClusterRunner(client, job)) as runner:
            runner.wait_for_checks()
            yield runner


class ClusterRunner:
    """The run's side of the `Placement`. It never waits on the network."""

    def __init__(self, client: Client, job: ClientSide) -> None:
        assert client.loop
        self._client, self._job = client, job
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[attr-defined]
        self._placement = Placement(client, job)
        self._following = asyncio.run_coroutine_threadsafe(self._placement.follow(), self._loop)

    @property
    def notes(self) -> list[str]:
        return self._placement.notes

    def slots(self) -> int:
        return self._placement.slots

    def wait_for_checks(self) -> None:
        """Wait a little for the workers that are already there."""
        deadline = time.monotonic() + _FIRST_CHECKS_SECONDS
        while not self._placement.all_checked:
            if self._following.done() or time.monotonic() > deadline:
                return
            time.sleep(0.01)

    def submit(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            self._loop.call_soon_threadsafe(self._placement.add, self._job.request(batch))

    def collect(self, timeout: float) -> tuple[Batch, guard.Outcome] | None:
        try:
            ended = self._placement.ended.get(timeout=timeout)
        except queue.Empty:
            if self._client.status != "running":
                raise scheduler_lost() from None
            return None
        if isinstance(ended, BaseException):
            raise ended
        batch, reply = ended
        if not isinstance(reply, Reply):
            return batch, reply
        if reply.files and self._job.store:
            self._job.store.create(reply.files)
        return batch, ("reply", pickle.dumps(reply.done))

    def close(self) -> None:
        """End the run's processes on every worker."""
        with suppress(RuntimeError, TimeoutError):  # The client may have closed its loop.
            self._following.cancel()
            asyncio.run_coroutine_threadsafe(self._placement.close(), self._loop).result(5)
