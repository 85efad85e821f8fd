"""Which of a cluster's workers get batches, as they come, go and fail their checks."""

import asyncio
import queue
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import msgspec
from distributed import Client

from pipeline.cluster import checks
from pipeline.cluster.watch import WorkerWatch
from pipeline.cluster.workers import Worker
from pipeline.errors import RunError
from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.cluster.client_side import ClientSide
from pipeline.job.cluster.messages import NodeProblem, Reply, Request
from pipeline.job.runners import RETURNED

_RECHECK_SECONDS = 5
_ALL_REFUSED_SECONDS = 30
_WAITING = "No worker is at hand, so the run waits. Start one, or stop the run and resume later."


@dataclass(eq=False)
class _WorkerState:
    worker: Worker
    checking: "asyncio.Task[None]" = field(init=False)
    status: Literal["unchecked", "accepted", "refused", "gone"] = "unchecked"
    batches: "set[asyncio.Task[Any]]" = field(default_factory=set)
    can_write: bool = False
    trial: Batch | None = None
    """What it failed at, and must do before it gets other batches."""
    note: str | None = None


class Placement:
    """Gives each batch to a free thread of a worker that has passed its checks.

    Placing batches here, and not in the scheduler, keeps them from bad nodes and takes them
    back from silent ones at once. It all happens on the Dask client's event loop; other threads
    only read `slots`, `notes`, `all_checked` and `ended`.
    """

    def __init__(self, client: Client, job: ClientSide) -> None:
        self.slots = 0
        self.notes: list[str] = []
        self.all_checked = False
        self.ended: queue.SimpleQueue[tuple[Batch, Reply | guard.Outcome] | BaseException]
        self.ended = queue.SimpleQueue()
        self._watch, self._job = WorkerWatch(client), job
        self._states: dict[str, _WorkerState] = {}
        self._free: list[_WorkerState] = []
        self._waiting: deque[Request] = deque()
        self._cluster_notes: list[str] = []
        self._last_notes: dict[str, str] = {}
        """By node: what was said of a worker that is gone."""

    def add(self, request: Request) -> None:
        """Queue a batch."""
        self._waiting.append(request)
        self._hand_out()

    async def follow(self) -> None:
        """Follow the cluster until cancelled. What ends the run goes to `ended`."""
        last_usable = time.monotonic()
        try:
            async for workers in self._watch:
                self._track(workers)
                states = self._states.values()
                if not states or any(state.status != "refused" for state in states):
                    last_usable = time.monotonic()
                elif time.monotonic() - last_usable > _ALL_REFUSED_SECONDS:
                    reasons = "\n".join(dict.fromkeys(str(state.note) for state in states))
                    raise RunError(f"No worker can do this job.\n{reasons}\nThen run again.")
                if self._waiting or not states:
                    self._watch.ask_for_threads(2 * self.slots)
        except OSError:
            self.ended.put(scheduler_lost())
        except Exception as error:
            self.ended.put(error)

    async def close(self) -> None:
        """Withdraw the batches, and end the run's processes on the workers that answer."""
        self._waiting.clear()
        self._watch.close()
        states = list(self._states.values())
        for state in states:
            self._drop(state)
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                await asyncio.gather(*(self._job.close_run(state.worker) for state in states))

    def _track(self, workers: dict[str, Worker]) -> None:
        """Drop the workers that have left, and start to check those that are new."""
        for state in [state for key, state in self._states.items() if key not in workers]:
            if state.status == "accepted":
                self._note(state, "left or fell silent; its batches went back in the queue.")
            if state.note:
                self._last_notes[state.worker.node] = state.note
            self._drop(state)
        for key in workers.keys() - self._states.keys():
            state = self._states[key] = _WorkerState(workers[key])
            state.checking = asyncio.create_task(self._keep_checking(state))
        if workers:
            self._cluster_notes = checks.cluster_notes(self._watch.scheduler, workers.values())
        self._publish()

    def _drop(self, state: _WorkerState) -> None:
        del self._states[state.worker.key]
        state.status = "gone"
        for task in (state.checking, *state.batches):
            task.cancel()

    async def _keep_checking(self, state: _WorkerState) -> None:
        while True:
            if state.status != "accepted" and not state.batches:
                try:
                    state.can_write = await self._job.check(state.worker, state.trial)
                except NodeProblem as problem:
                    self._refuse(state, problem)
                else:
                    self._accept(state)
            await asyncio.sleep(_RECHECK_SECONDS)

    def _accept(self, state: _WorkerState) -> None:
        state.status, state.note, state.trial = "accepted", None, None
        self._last_notes.pop(state.worker.node, None)
        if self._job.store and not state.can_write:
            self._note(
                state,
                f"cannot write to {self._job.store.location}, so its tables pass through "
                "the client. Sharing that folder would spare the client.",
            )
        self._free = [other for other in self._free if other is not state]
        self._free += [state] * state.worker.threads
        self._publish()
        self._hand_out()

    def _refuse(self, state: _WorkerState, problem: NodeProblem) -> None:
        state.status, state.trial = "refused", problem.trial or state.trial
        self._note(state, f"takes no work: {problem}")
        self._publish()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            # The worker that finished last may be in the middle of the archive that comes next.
            if (state := self._free.pop()).status == "accepted":
                request = msgspec.structs.replace(
                    self._waiting.popleft(), may_write=state.can_write
                )
                run = self._job.run(state.worker, request, partial(self._release_thread, state))
                state.batches.add(task := asyncio.create_task(run))
                task.add_done_callback(partial(self._batch_ended, state, request.batch))

    def _release_thread(self, state: _WorkerState) -> None:
        self._free.append(state)
        self._hand_out()

    def _batch_ended(self, state: _WorkerState, batch: Batch, task: "asyncio.Task[Any]") -> None:
        state.batches.discard(task)
        error = ConnectionError("its Dask worker left") if task.cancelled() else task.exception()
        if isinstance(error, NodeProblem):
            self.ended.put((batch, RETURNED))
            if state.status != "gone":
                self._refuse(state, error)
        elif isinstance(error, ConnectionError):
            # As a death outside any page, this ends the run if it keeps recurring.
            self.ended.put((batch, ("killed", str(error), -1, 0)))
            if state.status == "accepted":
                state.status = "unchecked"  # Most often it is about to leave.
        else:
            self.ended.put(error or (batch, task.result()))

    def _note(self, state: _WorkerState, text: str) -> None:
        state.note = f"A worker on {state.worker.node} {text}"

    def _publish(self) -> None:
        """Bring what other threads read up to date."""
        states = self._states.values()
        self.slots = sum(state.worker.threads for state in states if state.status == "accepted")
        self.all_checked = all(state.status != "unchecked" for state in states)
        notes = [*self._cluster_notes, *self._last_notes.values()]
        notes += [state.note for state in states if state.note]
        if self.all_checked and not self.slots:
            notes.append(_WAITING)
        self.notes = list(dict.fromkeys(notes))


def scheduler_lost() -> RunError:
    """The error that ends a run without a scheduler."""
    return RunError("The scheduler was lost. Once it is back, run the same command to resume.")
