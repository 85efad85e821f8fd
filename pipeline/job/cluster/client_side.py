"""What the client does with one remote worker: send the code, check it, and run batches."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress

import msgspec

from pipeline.cluster import checks, in_worker, shipping
from pipeline.cluster.workers import Worker
from pipeline.dataset import layout
from pipeline.errors import RunError
from pipeline.job import guard
from pipeline.job.batch import Batch
from pipeline.job.calls import Call, pickle_job, unpickle_reply
from pipeline.job.cluster import relocation, spot_check
from pipeline.job.cluster.messages import NodeProblem, Reply, Request, explain
from pipeline.job.cluster.node_side import NodeSide
from pipeline.job.staging import Staging
from pipeline.sources.base import Listable

_CHECK_SECONDS = 300
# Below this the interpreter and its libraries leave no room, and good pages would fail.
_LEAST_MEMORY = 200 * 2**20


class ClientSide:
    """One run's code and checks. Its coroutines run on the Dask client's event loop."""

    def __init__(self, call: Call, source: Listable | None) -> None:
        work = call.work()
        self._call = call
        self._source, self._root = source, relocation.root_of(source)
        self._archives = shipping.package_archive()
        self.store = work.store if isinstance(work, Staging) else None
        self._marker = f"{layout.STAGED}/{call.run}.token"
        self._job = pickle_job(
            NodeSide(call, self._root, None if self._root else source, self._marker)
        )
        self._one_at_a_time = asyncio.Lock()
        if self.store:
            self.store.create({self._marker: b""})

    def close(self) -> None:
        """Take the marker out of the output."""
        if self.store:
            with suppress(OSError):
                self.store.remove([self._marker])

    def request(self, batch: Batch, is_trial: bool = False) -> Request:
        """Reads a little of the source, so it is not for the event loop."""
        checksums = {}
        if self._source and self._root:
            checksums = spot_check.checksums(self._source, self._root, batch.inputs)
        return Request(batch, checksums, is_trial)

    async def check(self, worker: Worker, trial: Batch | None) -> bool:
        """Send the code and check the worker, or raise NodeProblem. True if it can write OUT."""
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                await worker.install()
                versions = await worker.ask(in_worker.versions, list(checks.requirements()))
                if problem := checks.version_problem(versions):
                    raise NodeProblem(problem)
                can_write = await self._open_run(worker)
                if trial:
                    request = await asyncio.to_thread(self.request, trial, is_trial=True)
                    if doubtful := (await self._ask(worker, request)).doubtful:
                        raise NodeProblem(explain(doubtful[0][1]))
                return can_write
        except NodeProblem:
            raise
        except Exception as error:
            is_silence = isinstance(error, OSError | KeyError) and not getattr(error, "filename", 0)
            raise NodeProblem(checks.UNREACHABLE if is_silence else explain(repr(error))) from None

    async def run(
        self, worker: Worker, request: Request, when_free: Callable[[], None]
    ) -> Reply | guard.Outcome:
        """The worker's reply, or how its process died.

        Raises NodeProblem if the reply is not to be trusted, and ConnectionError if there is none.
        """
        encoded = msgspec.msgpack.encode(request)
        try:
            outcome = await worker.compute(when_free, in_worker.call, self._name(worker), encoded)
        except Exception as error:
            raise ConnectionError(f"its Dask task failed with {error!r}") from None
        if outcome[0] != "reply":
            return tuple(outcome)
        reply: Reply = unpickle_reply(outcome[1])
        if reply.problem:
            ours = await self._try_here(request.batch)
            if ours and ours.problem:
                gone = f"The source {self._root} is gone. Mount it again, then run again to resume."
                raise RunError(ours.error or gone)
            raise NodeProblem(reply.problem, request.batch)
        if reply.doubtful:
            await self._confirm_failures(request.batch, reply.doubtful)
        return reply

    async def close_run(self, worker: Worker) -> None:
        """End the run's processes on a worker."""
        with suppress(Exception):  # They also end by themselves when idle.
            await worker.ask(in_worker.close_run, self._name(worker))

    def _name(self, worker: Worker) -> str:
        return f"{self._call.run} {worker.address}"  # Several workers may share a process.

    async def _open_run(self, worker: Worker) -> bool:
        limits, info = self._call.limits, worker.info
        memory = limits.memory or guard.default_memory(worker.threads, info["memory_limit"])
        if not limits.memory and memory < _LEAST_MEMORY:
            raise NodeProblem("it has under 256 MiB for each thread. Raise its --memory-limit.")
        code = (self._archives, info["local_directory"], self._job, self._call.blocked)
        await worker.ask(in_worker.open_run, self._name(worker), *code, limits.page_timeout, memory)
        # Seeing the marker is not enough: the node may see a copy, or write what we cannot read.
        test_file = f"{layout.STAGED}/{uuid.uuid4().hex}.token" if self.store else None
        await self._ask(worker, Request(Batch([], 0), test_file=test_file))
        return test_file is not None and await asyncio.to_thread(self._has_arrived, test_file)

    async def _ask(self, worker: Worker, request: Request) -> Reply:
        encoded = msgspec.msgpack.encode(request)
        outcome = await worker.ask(in_worker.call, self._name(worker), encoded)
        if outcome[0] != "reply":
            raise NodeProblem(f"its processes die ({outcome[1]}). Its error output says why.")
        reply: Reply = unpickle_reply(outcome[1])
        if reply.problem:
            raise NodeProblem(reply.problem)
        return reply

    def _has_arrived(self, test_file: str) -> bool:
        assert self.store
        try:
            self.store.open(test_file).close()
            self.store.remove([test_file])
        except OSError:
            return False
        return True

    async def _confirm_failures(self, batch: Batch, doubtful: tuple[tuple[int, str], ...]) -> None:
        """A page that fails there and not here is a good page on a bad node."""
        # With time to spare, since the client may be slower and must get as far.
        trial = Batch([batch.inputs[index] for index, _ in doubtful], 4 * batch.seconds)
        if (ours := await self._try_here(trial)) is None or ours.problem:
            return
        failed_here = dict(ours.doubtful)
        for number, (_, failure) in enumerate(doubtful):
            if number not in failed_here:
                raise NodeProblem(explain(failure), Batch([trial.inputs[number]], batch.seconds))

    async def _try_here(self, batch: Batch) -> Reply | None:
        """The client's own reply to a batch. None if its process dies."""

        def attempt() -> guard.Outcome:
            request = msgspec.msgpack.encode(self.request(batch, is_trial=True))
            limits = self._call.limits
            memory = limits.memory or guard.default_memory(1)
            return self._call.pool.call(self._job, request, limits.page_timeout, memory)

        async with self._one_at_a_time:
            outcome = await asyncio.to_thread(attempt)
        return unpickle_reply(outcome[1]) if outcome[0] == "reply" else None
