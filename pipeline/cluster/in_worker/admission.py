"""Which workers may work for a run: each checks itself, and the client may overrule it."""

import asyncio
from dataclasses import dataclass
from typing import Any

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin
from distributed.core import Status

from . import Portable
from .session import Session, Shipment

CHECKING = "checking"
ADMITTED = "admitted"
UNREACHABLE = (
    "the scheduler cannot reach it. Check its network, and that its firewall admits the "
    "workers' ports (worker_ports in cluster.yaml)."
)
_RECHECK_SECONDS = 5
_CHECK_SECONDS = 300


@dataclass
class Admission(Portable, WorkerPlugin):
    """Checks its own worker, and grants it the resource that the run's tasks need.

    The verdict is one of the worker's metrics, where the client and the dashboard read it.
    """

    shipment: Shipment

    def setup(self, worker: Worker) -> None:
        self.verdict = CHECKING
        self.session: Session | None = None
        self.kept: dict[str, dict[str, bytes]] = {}
        self._worker, self._run = worker, self.shipment.run
        self._trial: bytes | None = None
        worker.metrics[self._run] = lambda _: self.verdict
        worker.handlers[self._run] = self._hand_over
        self._is_refused = asyncio.Event()
        self._checking = asyncio.create_task(self._keep_checking())

    def teardown(self, worker: Worker) -> None:
        self._checking.cancel()
        del worker.metrics[self._run], worker.handlers[self._run]
        # `set_resources` can only add, and sends all that a worker has each time.
        worker.state.total_resources.pop(self._run, None)
        if self.session:
            self.session.pool.close()

    async def refuse(self, problem: str | None = None, trial: bytes | None = None) -> None:
        """Take no more work, until this worker passes its checks and can do `trial`."""
        if problem:
            self._trial = trial or self._trial
            self._announce(problem)
            self._is_refused.set()
        if self.verdict != ADMITTED:
            # Only the scheduler is told, so tasks that wait here can still start, and then leave.
            resources = {self._run: 0}
            await self._worker.scheduler.set_resources(
                resources=resources, worker=self._worker.address
            )

    def _announce(self, verdict: str) -> None:
        if verdict != self.verdict:
            self.verdict = verdict
            self._worker.loop.add_callback(self._worker.heartbeat)

    async def _keep_checking(self) -> None:
        while True:
            self._is_refused.clear()
            try:
                async with asyncio.timeout(_CHECK_SECONDS):
                    await self._check()
            except TimeoutError:
                self._announce("its checks do not end. See whether its mounts answer.")
            except Exception as error:
                self._announce(f"its checks fail with {error!r}. Its error output may say why.")
            if self.verdict == ADMITTED:
                await self._is_refused.wait()
            await asyncio.sleep(_RECHECK_SECONDS)

    async def _check(self) -> None:
        worker = self._worker
        try:
            # The scheduler fetches results over a connection of its own.
            await worker.scheduler.proxy(msg={"op": "ping"}, worker=worker.address)
        except OSError:
            return self._announce(UNREACHABLE)
        self.session = self.session or await asyncio.to_thread(Session, self.shipment, worker)
        problem = await asyncio.to_thread(self.session.problem, self._trial)
        self._announce(problem or ADMITTED)
        if self.verdict == ADMITTED:
            await worker.set_resources(**{self._run: worker.state.nthreads})
            # The scheduler places tasks that wait for a resource only when a worker starts to run.
            if worker.status == Status.running:
                worker.status = Status.paused
                worker.status = Status.running
        return None

    def _hand_over(self, token: str) -> list[tuple[str, bytes]]:
        return list(self.kept.pop(token).items())


@dataclass
class Refusal(Portable):
    """For `Client.run`: the client has found that a worker is at fault."""

    run: str
    problem: str
    trial: bytes | None

    def __call__(self, dask_worker: Any) -> None:
        dask_worker.loop.add_callback(
            dask_worker.plugins[self.run].refuse, self.problem, self.trial
        )


@dataclass
class Cleanup(Portable, SchedulerPlugin):
    """Ends a run on the workers if its client goes away without doing so."""

    run: str
    client: str

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.run)
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.run)
