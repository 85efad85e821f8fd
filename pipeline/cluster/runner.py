"""Bags of batches on a Dask cluster, whose workers need only the package's dependencies."""

import asyncio
import os
import pickle
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, Future, futures_of

from pipeline.cluster import spot_check
from pipeline.cluster.connect import remote_client
from pipeline.cluster.in_worker.admission import Admission, Cleanup, Refusal
from pipeline.cluster.in_worker.tasks import RunTask
from pipeline.cluster.messages import BatchReply, BatchRequest
from pipeline.cluster.roster import PRIVATE, Roster, scheduler_info
from pipeline.cluster.shipping import marker_of, shipment_of, urls_with_secrets
from pipeline.dataset import layout
from pipeline.errors import RunError, UsageError
from pipeline.guard.calls import unpickled
from pipeline.guard.limits import Limits
from pipeline.guard.pool import Pool
from pipeline.job.bag import Ended, Runner, bag_of_batches
from pipeline.job.batch import Batch, Done, Job
from pipeline.storage.patience import briefly

# A run waits this long for the first checks, so that even a short one uses or reports every node.
_FIRST_CHECKS_SECONDS = 10
# Dask tries a task four times, and a batch is given to Dask three times.
_RETRIES, _SUBMISSIONS = 3, 3
# A share may take a moment to show the files that another machine has written.
_ARRIVAL_SECONDS = 15
_HAND_OVER_SECONDS = 120
# A problem that a worker has and the client has not, with a request that shows it.
_Fault = tuple[str, BatchRequest]


@contextmanager
def cluster_runner(
    cluster: Client | str | os.PathLike[str], job: Job, limits: Limits, pool: Pool
) -> Iterator[Runner]:
    """Run on a Dask client, at a scheduler's address, or on the cluster of a folder."""
    with remote_client(cluster) as client:
        if client.status != "running" or client.asynchronous:
            raise UsageError(
                "The Dask client is closed or asynchronous. Get a new one from pipeline.connect."
            )
        for url in urls_with_secrets(job):
            if not PRIVATE.match(address := scheduler_info(client)["address"]):
                raise UsageError(
                    f"The scheduler at {address} uses no TLS, so the credentials in {url} would "
                    "cross the network in clear. Make a closed cluster with `pipeline cluster "
                    "init`, or take them out of the URL and give them to each machine."
                )
        with closing(ClusterRunner(client, job, limits, pool)) as runner:
            runner.start()
            yield runner
            runner.refresh_notes()


class ClusterRunner:
    """Submits bags whose tasks need the resource that `Admission` grants, and checks replies."""

    # An adaptive cluster sizes itself by the tasks that wait in the scheduler.
    depth = 16

    def __init__(self, client: Client, job: Job, limits: Limits, pool: Pool) -> None:
        self._client, self._job, self._pool = client, job, pool
        self._shipment = shipment_of(job, limits)
        self._run = self._shipment.run
        self._store = job.output.store if job.output else None
        self._task = RunTask(self._run, bool(job.output and job.output.definition.bulky))
        self._roster = Roster(client, self._run)
        self._pending: dict[int, tuple[Batch, list[Future[Any]]]] = {}
        self._ended: queue.SimpleQueue[tuple[Batch, Any]] = queue.SimpleQueue()
        self._losses: Counter[tuple[int, str]] = Counter()
        self._may_write = True
        self._on_our_server: set[str] = set()
        self._refresh_at = self._last_progress = time.monotonic()
        self._stalls = 0

    @property
    def notes(self) -> list[str]:
        return self._roster.notes

    @property
    def slots(self) -> int:
        return self._roster.slots

    def start(self) -> None:
        """Have every worker check itself, and wait a little for those that are already there."""
        if self._store:
            self._store.create({marker_of(self._run): b""})
        self._client.register_plugin(Cleanup(self._run, self._client.id), self._run)
        _in_background(self._client.register_plugin, Admission(self._shipment), self._run)
        deadline = time.monotonic() + _FIRST_CHECKS_SECONDS
        self._roster.refresh()
        while self._roster.is_checking and time.monotonic() < deadline:
            time.sleep(0.02)
            self._roster.refresh()

    def submit(self, batches: Sequence[Batch]) -> None:
        requests = [self._request(batch).encoded() for batch in batches]
        bag = bag_of_batches(self._job.name, self._task, requests)
        running = self._client.persist(bag, resources={self._run: 1}, retries=_RETRIES)
        for future in futures_of(running):
            batch = batches[future.key[1]]
            self._pending.setdefault(id(batch), (batch, []))[1].append(future)
            loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
            asyncio.run_coroutine_threadsafe(self._fetch(batch, future), loop)

    def collect(self, timeout: float) -> Ended | None:
        if time.monotonic() > self._refresh_at:
            self._roster.refresh()
            # The answer costs the scheduler in proportion to its workers.
            self._refresh_at = time.monotonic() + max(0.25, self.slots / 50)
        try:
            batch, outcome = self._ended.get(timeout=timeout)
        except queue.Empty:
            self._resubmit_if_overdue()
            return None
        if id(batch) not in self._pending:  # It was submitted twice, and the other came first.
            return None
        for future in self._pending.pop(id(batch))[1]:
            future.release()
        self._last_progress, self._stalls = time.monotonic(), 0
        if isinstance(outcome, BaseException):
            self._roster.refresh()  # Tasks are also cancelled when the scheduler is lost.
            self._count_loss(batch, f"its Dask task failed with {outcome!r}.")
            return batch, None
        return batch, self._accept(batch, *outcome)

    def refresh_notes(self) -> None:
        """Once every batch is done, nothing that happens to the cluster can fail the run."""
        with suppress(RunError):
            self._roster.refresh()

    def close(self) -> None:
        for _, futures in self._pending.values():
            for future in futures:
                future.release()
        _in_background(self._client.unregister_scheduler_plugin, self._run).join(3)
        _in_background(self._client.unregister_worker_plugin, self._run).join(3)
        if self._store:
            briefly(partial(self._store.remove, [marker_of(self._run)]))

    def _request(self, batch: Batch, is_trial: bool = False) -> BatchRequest:
        samples = spot_check.samples(self._job.source, batch.inputs)
        return BatchRequest(batch, samples, is_trial, self._may_write)

    async def _fetch(self, batch: Batch, future: "Future[Any]") -> None:
        """On the client's event loop, so that a result which is slow to come holds up no other."""
        try:
            ((worker, reply),) = await self._client.gather(future, asynchronous=True)
            if token := reply.get("kept"):
                try:
                    hand_over = getattr(self._client.rpc(worker), self._run)
                    reply["files"] = dict(
                        await asyncio.wait_for(hand_over(token=token), _HAND_OVER_SECONDS)
                    )
                except OSError:
                    reply["problem"] = (
                        "it cannot write to the output, and the client cannot reach it for the "
                        "pages. Share the output, or admit the client to the workers' ports."
                    )
            self._ended.put((batch, (worker, reply)))
        except (Exception, asyncio.CancelledError) as error:
            self._ended.put((batch, error))

    def _resubmit_if_overdue(self) -> None:
        """A plain scheduler takes five minutes to give up on a frozen worker's batches.

        Only the first result of a batch is committed, so asking for it twice does no harm.
        """
        batches, now = [batch for batch, _ in self._pending.values()], time.monotonic()
        if not batches or not self.slots:
            self._last_progress = now
            return
        patience = (2 * batches[0].seconds + self._shipment.timeout) * 2**self._stalls
        if now - self._last_progress > patience:
            self._last_progress, self._stalls = now, self._stalls + 1
            self.submit(batches)

    def _count_loss(self, batch: Batch, cause: str, worker: str = "") -> None:
        first = batch.inputs[0]
        self._losses[first.key, worker] += 1
        if self._losses[first.key, worker] >= _SUBMISSIONS:
            raise RunError(
                f"The batch that starts with {first.path} was lost again and again: {cause} "
                "Check the workers' error output, then run again to resume."
            )

    def _accept(self, batch: Batch, worker: str, reply: BatchReply) -> Done | None:
        """The batch's result, or None if the worker is at fault and another must do it."""
        if fault := self._fault(batch, worker, reply):
            problem, trial = fault
            self._count_loss(batch, f"on the worker {worker}, {problem}", worker)
            refusal = Refusal(self._run, problem, trial.encoded())
            _in_background(partial(self._client.run, workers=[worker]), refusal).join(3)
            self._roster.note(worker, f"takes no work: {problem}")
            return None
        done = Done(*pickle.loads(reply["done"]))
        if self._store and "files" in reply:
            self._store.create(reply["files"])
            self._roster.note(
                worker,
                f"cannot write to {self._store.location}, so its tables pass through the client. "
                "Sharing that folder would spare the client.",
            )
        elif self._store and not self._has_arrived(done.result):
            self._may_write = False  # The worker sees a copy of the output.
            return None
        return done

    def _fault(self, batch: Batch, worker: str, reply: BatchReply) -> _Fault | None:
        if "problem" in reply:
            self._try_here(batch)
            return reply["problem"], self._request(batch, is_trial=True)
        if worker not in self._on_our_server and (fault := self._other_file(batch, reply)):
            return fault
        if self._job.source.root is None and reply.get("unconfirmed"):
            self._on_our_server.add(worker)
        if doubts := reply.get("doubts"):
            # The client may be slower than the worker, so it gets more time for the same pages.
            trial = Batch([batch.inputs[index] for index in doubts], 4 * batch.seconds)
            ours = self._try_here(trial)
            for number, problem in enumerate(doubts.values()):
                if number not in ours["doubts"]:
                    return problem, self._request(
                        Batch([trial.inputs[number]], batch.seconds), True
                    )
        return None

    def _other_file(self, batch: Batch, reply: BatchReply) -> _Fault | None:
        """The first file that the worker has read and that differs from the client's."""
        for index, values in reply.get("unconfirmed", {}).items():
            source, file, theirs = self._job.source, batch.inputs[index], spot_check.Sample(*values)
            ours = spot_check.sample(source, name := source.file_of(file), theirs.length)
            if not ours or not spot_check.is_same(file, ours, theirs):
                expected = {os.fsencode(name): ours} if ours else {}
                trial = BatchRequest(Batch([file], batch.seconds), expected, is_trial=True)
                return f"its {name} is not the client's. Give it the share, not a copy.", trial
        return None

    def _try_here(self, batch: Batch) -> BatchReply:
        """The client's own reply. An error that it meets too ends the run."""
        request = self._request(batch, is_trial=True).encoded()
        reply: BatchReply = unpickled(self._pool.call(self._shipment.job, request))
        if "error" in reply:
            raise pickle.loads(reply["error"])
        return reply

    def _has_arrived(self, commit: Any) -> bool:
        assert self._store
        names = [layout.ledger_name(commit.id), *(layout.staged_name(p.path) for p in commit.parts)]
        deadline = time.monotonic() + _ARRIVAL_SECONDS * self._may_write
        while names:
            try:
                self._store.open(names[-1]).close()
                names.pop()
            except FileNotFoundError:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
        return True


def _in_background(call: Callable[..., object], *arguments: object) -> threading.Thread:
    """For a call that waits for workers, any of which may be frozen or gone."""

    def attempt() -> None:
        with suppress(Exception):  # The roster shows what came of it.
            call(*arguments)

    thread = threading.Thread(target=attempt, name="pipeline-cluster", daemon=True)
    thread.start()
    return thread
