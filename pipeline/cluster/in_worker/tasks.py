"""The Dask tasks of `run` and `extract`."""

import asyncio
import logging
import pickle
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import distributed
from distributed import Reschedule, Scheduler, Worker

from . import Portable
from .admission import ADMITTED
from .session import Session, Shipment, first_doubt

if TYPE_CHECKING:
    from pipeline.cluster.messages import BatchReply

_IDLE_SECONDS = 60
_OTHER_FILES = (
    "its files have other sizes or times than the client listed. Give it the share, not a copy. "
    "If the source has changed, call extract again."
)


@dataclass
class RunTask(Portable):
    """One partition of a run's bag: a request, to its worker's address and its reply."""

    run: str
    holds_pages: bool
    """Whether the files in a reply hold pages. They then wait for the client to fetch them, since
    results pass through the scheduler."""

    def __call__(self, request: bytes) -> "list[tuple[str, BatchReply]]":
        worker: Any = distributed.get_worker()
        admission = worker.plugins[self.run]
        is_admitted = admission.verdict == ADMITTED
        reply: BatchReply = admission.session.call(request) if is_admitted else {}
        if "problem" in reply or not is_admitted:
            refusal = admission.refuse(reply.get("problem"))
            asyncio.run_coroutine_threadsafe(refusal, worker.loop.asyncio_loop).result()
        if not is_admitted:
            raise Reschedule
        if self.holds_pages and reply.get("files"):
            reply["kept"] = uuid.uuid4().hex
            admission.kept[reply["kept"]] = reply.pop("files")
        return [(worker.address, reply)]


_frame_sessions: dict[tuple[str, Worker | None], Session] = {}


@dataclass
class FrameTask(Portable):
    """One partition of `extract`: requests, to a DataFrame.

    A lazy frame may be computed at any time on any scheduler, so no plugin can go ahead of it.
    The task brings the shipment along, makes the checks, and leaves a worker that fails them.
    """

    shipment: Shipment
    empty: Any
    """An Arrow table with the rows' schema."""
    dtypes: dict[Any, Any]
    """pandas' types by Arrow's."""

    def __call__(self, requests: Iterable[bytes]) -> Any:
        import pyarrow as pa

        try:
            worker = distributed.get_worker()
        except ValueError:
            worker = None
        session = self._session(worker)
        tables, messages = [self.empty], []
        for request in requests:
            rest: bytes | None = request
            while rest:
                reply = session.call(rest)
                is_copy = worker and reply.get("unconfirmed")  # No client is at hand to compare.
                if problem := _OTHER_FILES if is_copy else reply.get("problem"):
                    _leave(worker, problem)
                    can_read = "error" in reply and not worker
                    raise pickle.loads(reply["error"]) if can_read else _no_worker(problem)
                if doubt := first_doubt(reply):
                    _leave(worker, doubt, is_doubt=True)
                table, problems = pickle.loads(reply["done"])[0]
                tables.append(table)
                messages += problems
                rest = reply.get("rest")
        _log(messages)
        return pa.concat_tables(tables).to_pandas(types_mapper=self.dtypes.get)

    def _session(self, worker: Worker | None) -> Session:
        if (key := (self.shipment.run, worker)) not in _frame_sessions:
            # Nothing says when a frame is done with, and a notebook makes one after another.
            for earlier, session in list(_frame_sessions.items()):
                session.pool.end_idle()
                if time.monotonic() - session.last_used > _IDLE_SECONDS:
                    _frame_sessions.pop(earlier, None)
            session = Session(self.shipment, worker)
            if worker and (problem := session.problem()):
                session.pool.close()
                _leave(worker, problem)
                raise _no_worker(problem)
            return _frame_sessions.setdefault(key, session)
        return _frame_sessions[key]


def _no_worker(problem: str) -> RuntimeError:
    return RuntimeError(f"No worker can do this job. On the last one, {problem}")


def _log(messages: list[str], most: int = 5) -> None:
    log = logging.getLogger("pipeline")
    for message in messages[:most]:
        log.warning("%s", message)
    if (more := len(messages) - most) > 0:
        log.warning("%d more problems in this partition; pipeline.run records them all", more)


def _leave(worker: Worker | None, problem: str, is_doubt: bool = False) -> None:
    """Have the current task done by another worker, if one is left that may do better."""
    if worker:
        move = _Move(worker.get_current_task(), worker.address, is_doubt)
        if distributed.get_client().run_on_scheduler(move):
            if not is_doubt:
                distributed.warn(f"The worker {worker.name} ({worker.ip}) takes no work: {problem}")
            raise Reschedule


@dataclass
class _Move(Portable):
    """Keeps a task from the workers that have left it. A page that fails on two is to blame."""

    key: Any
    address: str
    is_doubt: bool

    def __call__(self, dask_scheduler: Scheduler) -> bool:
        task = dask_scheduler.tasks[self.key]
        task.metadata = task.metadata or {}
        unfit, doubting = (task.metadata.setdefault(name, set()) for name in ("unfit", "doubting"))
        (doubting if self.is_doubt else unfit).add(self.address)
        fit = set(dask_scheduler.workers) - unfit
        others = fit - doubting if self.is_doubt else fit - doubting or fit
        if not others or (self.is_doubt and len(doubting) > 1):
            return False
        dask_scheduler.set_restrictions({self.key: others})
        task.loose_restrictions = True  # If those workers leave, the task must not wait.
        return True
