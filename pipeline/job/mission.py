"""The client's dealings with one remote worker: preflight, batches, and whom to believe."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress

import msgspec

from pipeline.cluster import agent, fitness, shipping
from pipeline.cluster.workers import Worker
from pipeline.dataset import layout
from pipeline.errors import RunError
from pipeline.job import guard, whereabouts
from pipeline.job.batch import Batch
from pipeline.job.calls import Call, pack, unpack
from pipeline.job.staging import Staging
from pipeline.job.visit import Answer, Order, Visit, objection_to
from pipeline.sources.base import Listable
from pipeline.spec.model import Spec

_PREFLIGHT_SECONDS = 300
# Below this the interpreter and its libraries leave no room, and good pages would fail.
_LEAST_MEMORY = 200 * 2**20


class Unfit(Exception):
    """A worker must take no work. It may be admitted again once it can do `trial`."""

    def __init__(self, objection: str, trial: Batch | None = None) -> None:
        super().__init__(objection)
        self.trial = trial


class Mission:
    """One run's code and checks. Its coroutines run on the Dask client's event loop."""

    def __init__(self, call: Call, source: Listable | None) -> None:
        work = call.work()
        specs = [part for part in whereabouts.parts(work) if isinstance(part, Spec)]
        self._call = call
        self._source, self._root = source, whereabouts.root_of(source)
        self._archives = shipping.package_archive() | shipping.user_archive(
            function for spec in specs for function in spec.functions
        )
        self.store = work.store if isinstance(work, Staging) else None
        self._token = f"{layout.STAGED}/{call.run}.token"
        self._job = pack(Visit(call, self._root, None if self._root else source, self._token))
        self._one_at_a_time = asyncio.Lock()
        if self.store:
            self.store.create({self._token: b""})

    def close(self) -> None:
        """Take the token out of the output."""
        if self.store:
            with suppress(OSError):
                self.store.remove([self._token])

    def order(self, batch: Batch, is_trial: bool = False) -> Order:
        """Reads a little of the source, so it is not for the event loop."""
        glimpses = {}
        if self._source and self._root:
            glimpses = whereabouts.take_glimpses(self._source, self._root, batch.inputs)
        return Order(batch, glimpses, is_trial)

    async def admit(self, worker: Worker, trial: Batch | None) -> bool:
        """Send the code and check the worker, or raise Unfit. True if it writes the output."""
        try:
            async with asyncio.timeout(_PREFLIGHT_SECONDS):
                await worker.install_agent()
                description = await worker.ask(agent.describe, list(fitness.requirements()))
                if objection := fitness.objection(description):
                    raise Unfit(objection)
                writes = await self._open(worker)
                if trial:
                    order = await asyncio.to_thread(self.order, trial, is_trial=True)
                    if suspects := (await self._ask(worker, order)).suspects:
                        raise Unfit(objection_to(suspects[0][1]))
                return writes
        except Unfit as unfit:
            raise Unfit(str(unfit), trial) from None
        except Exception as error:
            is_silence = isinstance(error, OSError | KeyError) and not getattr(error, "filename", 0)
            objection = fitness.UNREACHABLE if is_silence else objection_to(repr(error))
            raise Unfit(objection, trial) from None

    async def run(
        self, worker: Worker, order: Order, when_free: Callable[[], None]
    ) -> Answer | guard.Outcome:
        """The worker's answer, or how its process died. Raises Unfit if it is not to be trusted."""
        assert order.batch
        request = msgspec.msgpack.encode(order)
        try:
            outcome = await worker.compute(when_free, agent.call, self._name(worker), request)
        except Exception as error:
            raise Unfit(f"it lost a batch ({error}). Check its network and its log.") from None
        if outcome is None:
            raise Unfit("it was restarted.")
        if outcome[0] != "reply":
            return tuple(outcome)
        answer: Answer = unpack(outcome[1])
        if answer.objection:
            ours = await self._second_opinion(order.batch)
            if ours and ours.objection:
                gone = f"The source {self._root} is gone. Mount it again, then run again to resume."
                raise RunError(ours.error or gone)
            raise Unfit(answer.objection, order.batch)
        if answer.suspects:
            await self._judge(order.batch, answer.suspects)
        return answer

    async def dismiss(self, worker: Worker) -> None:
        """End the run's processes on a worker."""
        with suppress(Exception):  # They also end by themselves when idle.
            await worker.ask(agent.close_run, self._name(worker))

    def _name(self, worker: Worker) -> str:
        return f"{self._call.run} {worker.address}"  # Several workers may share a process.

    async def _open(self, worker: Worker) -> bool:
        limits, info = self._call.limits, worker.info
        memory = limits.memory or guard.default_memory(worker.threads, info["memory_limit"])
        if not limits.memory and memory < _LEAST_MEMORY:
            raise Unfit("it has under 256 MiB for each thread. Raise its --memory-limit.")
        code = (self._archives, info["local_directory"], self._job, self._call.blocked)
        await worker.ask(agent.open_run, self._name(worker), *code, limits.page_timeout, memory)
        # Seeing the token is not enough: the node may see a copy, or write what we cannot read.
        echo = f"{layout.STAGED}/{uuid.uuid4().hex}.token" if self.store else None
        await self._ask(worker, Order(echo=echo))
        return echo is not None and await asyncio.to_thread(self._has_arrived, echo)

    async def _ask(self, worker: Worker, order: Order) -> Answer:
        outcome = await worker.ask(agent.call, self._name(worker), msgspec.msgpack.encode(order))
        if outcome[0] != "reply":
            raise Unfit(f"its processes die ({outcome[1]}). Its workers' error output says why.")
        answer: Answer = unpack(outcome[1])
        if answer.objection:
            raise Unfit(answer.objection)
        return answer

    def _has_arrived(self, echo: str) -> bool:
        assert self.store
        try:
            self.store.open(echo).close()
            self.store.remove([echo])
        except OSError:
            return False
        return True

    async def _judge(self, batch: Batch, suspects: tuple[tuple[int, str], ...]) -> None:
        """A page that fails there and not here is a good page on a bad node."""
        # With time to spare, since the client may be slower and must get as far.
        trial = Batch([batch.inputs[index] for index, _ in suspects], 4 * batch.seconds)
        if (ours := await self._second_opinion(trial)) is None or ours.objection:
            return
        failed_here = dict(ours.suspects)
        for number, (_, failure) in enumerate(suspects):
            if number not in failed_here:
                raise Unfit(objection_to(failure), Batch([trial.inputs[number]], batch.seconds))

    async def _second_opinion(self, batch: Batch) -> Answer | None:
        """The client's own try. None if its process dies."""

        def attempt() -> guard.Outcome:
            request = msgspec.msgpack.encode(self.order(batch, is_trial=True))
            limits = self._call.limits
            memory = limits.memory or guard.default_memory(1)
            return self._call.pool.call(self._job, request, limits.page_timeout, memory)

        async with self._one_at_a_time:
            outcome = await asyncio.to_thread(attempt)
        return unpack(outcome[1]) if outcome[0] == "reply" else None
