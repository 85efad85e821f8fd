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
from pipeline.job.mission import Mission
from pipeline.job.roster import Roster, scheduler_lost
from pipeline.job.runners import Runner
from pipeline.job.visit import Answer
from pipeline.sources.base import Listable

# Waiting this long for the first checks lets even a short run use, or name, every node.
_SETTLING_SECONDS = 10


@contextmanager
def cluster_runner(
    call: Call, source: Listable | None, cluster: Client | str | os.PathLike[str]
) -> Iterator[Runner]:
    """Run on a Dask client, at a scheduler's address, or on the cluster of a folder."""
    with remote_client(cluster) as client, closing(Mission(call, source)) as mission:
        if client.status != "running" or client.asynchronous:
            raise UsageError(
                "The Dask client is closed or asynchronous. Get a new one from pipeline.connect."
            )
        with closing(ClusterRunner(client, mission)) as runner:
            runner.settle()
            yield runner


class ClusterRunner:
    """The run's side of the `Roster`. It never waits on the network."""

    def __init__(self, client: Client, mission: Mission) -> None:
        assert client.loop
        self._client, self._mission = client, mission
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[attr-defined]
        self._roster = Roster(client, mission)
        self._keeping = asyncio.run_coroutine_threadsafe(self._roster.keep(), self._loop)

    @property
    def notes(self) -> list[str]:
        return self._roster.notes

    def slots(self) -> int:
        return self._roster.slots

    def settle(self) -> None:
        """Wait a little for the workers that are already there."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while not (self._roster.is_settled or self._keeping.done() or time.monotonic() > deadline):
            time.sleep(0.01)

    def submit(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            self._loop.call_soon_threadsafe(self._roster.add, self._mission.order(batch))

    def collect(self, timeout: float) -> tuple[Batch, guard.Outcome] | None:
        try:
            ended = self._roster.ended.get(timeout=timeout)
        except queue.Empty:
            if self._client.status != "running":
                raise scheduler_lost() from None
            return None
        if isinstance(ended, Exception):
            raise ended
        batch, answer = ended
        if not isinstance(answer, Answer):
            return batch, answer
        if answer.files and self._mission.store:
            self._mission.store.create(answer.files)
        return batch, ("reply", pickle.dumps(answer.done))

    def close(self) -> None:
        """End the run's processes on every worker."""
        with suppress(RuntimeError, TimeoutError):  # The client may have closed its loop.
            self._keeping.cancel()
            asyncio.run_coroutine_threadsafe(self._roster.close(), self._loop).result(5)
