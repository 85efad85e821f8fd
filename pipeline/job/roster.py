"""Which of a cluster's workers take batches, as they come, go and fail their checks."""

import asyncio
import queue
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
from distributed import Client
from distributed.scheduler import heartbeat_interval

from pipeline.cluster import fitness
from pipeline.cluster.workers import Worker, survey
from pipeline.errors import RunError
from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.mission import Mission, Unfit
from pipeline.job.runners import RETURNED
from pipeline.job.visit import Answer, Order

# The scheduler takes up to five minutes to give up on a worker that is cut off.
_SILENT_SECONDS = 10
_SCHEDULER_SECONDS = 60
_RECHECK_SECONDS = 5
_ALL_UNFIT_SECONDS = 30
_WAITING = "No worker is at hand, so the run waits. Start one, or stop the run and resume later."


@dataclass(eq=False)
class _Member:
    worker: Worker
    tenure: "asyncio.Task[None]" = field(init=False)
    dismissal: "asyncio.Future[Unfit] | None" = None
    """Pending while it takes batches."""
    batches: "set[asyncio.Task[None]]" = field(default_factory=set)
    writes: bool = False
    is_unfit: bool = False

    @property
    def is_admitted(self) -> bool:
        return self.dismissal is not None and not self.dismissal.done()


class Roster:
    """Gives each batch to a free thread of a worker that has passed its checks.

    Placing batches here, and not in the scheduler, keeps them from unfit nodes and takes them
    back from silent ones at once. It all happens on the Dask client's event loop; other threads
    only read `slots`, `notes`, `is_settled` and `ended`.
    """

    def __init__(self, client: Client, mission: Mission) -> None:
        self.slots = 0
        self.notes: list[str] = []
        self.is_settled = False
        """Whether every worker that is there has been judged."""
        self.ended: queue.SimpleQueue[tuple[Batch, Answer | guard.Outcome] | Exception]
        self.ended = queue.SimpleQueue()
        self._client, self._mission = client, mission
        self._members: dict[str, _Member] = {}
        self._free: list[_Member] = []
        self._waiting: deque[Order] = deque()
        self._heard: dict[str, tuple[float, float]] = {}
        """By worker address: its last heartbeat, and the seconds of silence since."""
        self._remarks: dict[str, tuple[str, str]] = {}
        """By worker address: its node, and what the user should know of it."""
        self._shortcomings: list[str] = []

    def add(self, order: Order) -> None:
        """Queue a batch."""
        self._waiting.append(order)
        self._hand_out()

    async def keep(self) -> None:
        """Follow the cluster until cancelled. What ends the run goes to `ended`."""
        identity, last_hope = None, time.monotonic()
        try:
            while True:
                async with asyncio.timeout(_SCHEDULER_SECONDS):
                    record, workers = await survey(self._client)
                if (identity := identity or record["id"]) != record["id"]:
                    raise ConnectionError("it was restarted")
                self._muster(self._responsive(workers))
                if workers:
                    self._shortcomings = fitness.shortcomings(record["address"], workers.values())
                self._update()
                if not self._members or not all(m.is_unfit for m in self._members.values()):
                    last_hope = time.monotonic()
                elif time.monotonic() - last_hope > _ALL_UNFIT_SECONDS:
                    reasons = "\n".join(note for note in self.notes if "takes no work" in note)
                    raise RunError(f"No worker can do this job.\n{reasons}\nThen run again.")
                await asyncio.sleep(_pause(len(workers)))
        except OSError:
            self.ended.put(scheduler_lost())
        except Exception as error:
            self.ended.put(error)

    async def close(self) -> None:
        """Withdraw the batches, and end the run's processes on the workers that answer."""
        self._waiting.clear()
        for member in self._members.values():
            member.tenure.cancel()
        dismissals = asyncio.gather(
            *(self._mission.dismiss(m.worker) for m in self._members.values())
        )
        with suppress(TimeoutError):
            await asyncio.wait_for(dismissals, 3)

    def _responsive(self, workers: dict[str, Worker]) -> dict[str, Worker]:
        """Those whose heartbeat goes on. Adding up pauses leaves out a scheduler's own stalls."""
        patience = _SILENT_SECONDS + 2 * heartbeat_interval(len(workers))
        heard = {}
        for address, worker in workers.items():
            beat, (last, silence) = worker.info["last_seen"], self._heard.get(address, (0, 0))
            heard[address] = (beat, silence + _pause(len(workers)) if beat == last else 0)
        self._heard = heard
        return {
            address: worker
            for address, worker in workers.items()
            if worker.info["status"] == "running" and heard[address][1] < patience
        }

    def _muster(self, workers: dict[str, Worker]) -> None:
        for address, member in list(self._members.items()):
            # A new worker may have taken the old one's port, but not its folder.
            folder = address in workers and workers[address].info["local_directory"]
            if folder != member.worker.info["local_directory"]:
                del self._members[address]
                member.tenure.cancel()
                if member.is_admitted:
                    self._remark(member, "left or fell silent; its batches went back in the queue.")
                    self._unseat(member, Unfit("it left."))
        for address in workers.keys() - self._members.keys():
            member = self._members[address] = _Member(workers[address])
            member.tenure = asyncio.create_task(self._employ(member))

    async def _employ(self, member: _Member) -> None:
        """Check the worker, use it until it proves unfit, and check it again."""
        trial = None
        try:
            while True:
                try:
                    member.writes = await self._mission.admit(member.worker, trial)
                except Unfit as unfit:
                    trial, member.is_unfit = unfit.trial, True
                    self._remark(member, f"takes no work: {unfit}")
                else:
                    trial = (await self._seat(member)).trial
                    await asyncio.gather(*member.batches)
                await asyncio.sleep(_RECHECK_SECONDS)
        finally:
            for batch in member.batches:
                batch.cancel()

    def _seat(self, member: _Member) -> "asyncio.Future[Unfit]":
        member.dismissal, member.is_unfit = asyncio.get_running_loop().create_future(), False
        self._remarks = {
            address: remark
            for address, remark in self._remarks.items()
            if address != member.worker.address
            and (address in self._members or remark[0] != member.worker.node)
        }
        if self._mission.store and not member.writes:
            self._remark(
                member,
                f"cannot write to {self._mission.store.location}, so its tables pass through "
                "the client. Sharing that folder would spare the client.",
            )
        self._free += [member] * member.worker.threads
        self._update()
        self._hand_out()
        return asyncio.shield(member.dismissal)

    def _unseat(self, member: _Member, unfit: Unfit) -> None:
        assert member.dismissal
        member.dismissal.set_result(unfit)
        self._free = [other for other in self._free if other is not member]

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            # The worker that finished last may be in the middle of the archive that comes next.
            member, order = self._free.pop(), self._waiting.popleft()
            member.batches.add(task := asyncio.create_task(self._run(member, order)))
            task.add_done_callback(partial(self._after, member, order))

    async def _run(self, member: _Member, order: Order) -> None:
        def when_free() -> None:
            if member.is_admitted:
                self._free.append(member)
                self._hand_out()

        order = msgspec.structs.replace(order, may_write=member.writes)
        assert order.batch
        try:
            self.ended.put((order.batch, await self._mission.run(member.worker, order, when_free)))
        except Unfit as unfit:
            self.ended.put((order.batch, RETURNED))
            if member.is_admitted:
                self._unseat(member, unfit)
                # Losing a batch is no verdict: most often the worker is about to leave.
                if unfit.trial:
                    member.is_unfit = True
                    self._remark(member, f"takes no work: {unfit}")
        except Exception as error:
            self.ended.put(error)

    def _after(self, member: _Member, order: Order, task: "asyncio.Task[None]") -> None:
        member.batches.discard(task)
        if task.cancelled():
            assert order.batch
            self.ended.put((order.batch, ("killed", "its Dask worker was lost", -1, 0)))

    def _remark(self, member: _Member, text: str) -> None:
        node = member.worker.node
        self._remarks[member.worker.address] = (node, f"A worker on {node} {text}")
        self._update()

    def _update(self) -> None:
        members = self._members.values()
        self.slots = sum(member.worker.threads for member in members if member.is_admitted)
        self.is_settled = all(member.is_admitted or member.is_unfit for member in members)
        remarks = dict.fromkeys(text for _, text in self._remarks.values())
        is_waiting = self.is_settled and not self.slots
        self.notes = [*self._shortcomings, *remarks, *([_WAITING] if is_waiting else [])]


def _pause(workers: int) -> float:
    """Seconds between two surveys, which cost the scheduler in proportion to its workers."""
    return max(0.25, workers / 200)


def scheduler_lost() -> RunError:
    """The error that ends a run without a scheduler."""
    return RunError("The scheduler was lost. Once it is back, run the same command to resume.")
