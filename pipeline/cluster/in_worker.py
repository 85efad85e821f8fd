"""The only code of ours that runs inside a Dask worker or scheduler.

It imports nothing from the package and travels as source text, so a node needs only Dask, under
any Python from 3.11, to say what else it lacks. It unpacks the package and hands bytes to a run's
guarded processes. They alone import that code, so no module is ever stale.
"""

import asyncio
import hashlib
import importlib.metadata
import importlib.util
import io
import logging
import operator
import os
import pickle
import pkgutil
import platform
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import distributed
import psutil
from distributed import Reschedule, Scheduler, SchedulerPlugin, Worker, WorkerPlugin
from distributed.core import Status
from packaging.requirements import Requirement

if TYPE_CHECKING:
    from pipeline.cluster.messages import BatchReply

CHECKING = "checking"
ADMITTED = "admitted"
UNREACHABLE = (
    "the scheduler cannot reach it. Check its network, and that its firewall admits the "
    "workers' ports (worker_ports in cluster.yaml)."
)
_RECHECK_SECONDS = 5
_CHECK_SECONDS = 300
# Below this the interpreter and its libraries leave no room, and good pages would fail.
_LEAST_MEMORY = 200 * 2**20
_IDLE_SECONDS = 60

_SOURCE: str = globals().get("_SOURCE") or Path(__file__).read_text("utf-8")
_MODULE = f"pipeline_in_worker_{hashlib.sha256(_SOURCE.encode()).hexdigest()[:16]}"
_INSTALL = """
import sys, types
if name not in sys.modules:
    module = types.ModuleType(name)
    module._SOURCE = source
    exec(compile(source, f"<{name}>", "exec", dont_inherit=True), vars(module))
    sys.modules.setdefault(name, module)
"""


class _OnUnpickling:
    """Unpickles as the result of a call."""

    def __init__(self, function: Any, *arguments: object) -> None:
        self._call = (function, arguments)

    def __call__(self) -> None:
        """Pickle takes only callables for the function of another call."""

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _Portable:
    """Pickles together with this file's source, which is installed where it is unpickled.

    Pickling by name would need the package there, and bytecode can crash another Python.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        install = _OnUnpickling(exec, _INSTALL, {"name": _MODULE, "source": _SOURCE})
        kind = _OnUnpickling(pkgutil.resolve_name, f"{_MODULE}:{type(self).__name__}")
        return operator.getitem, ((install, _OnUnpickling(object.__new__, kind)), 1), vars(self)


@dataclass
class Needs(_Portable):
    """The software that a node must have."""

    python: str
    requirements: list[str]
    pins: Sequence[str] = ()
    """Exact versions. An optional library may be absent, until a page's import of it fails."""

    def problem(self) -> str | None:
        """Why this node cannot work for the client, with the remedy."""
        theirs, ours = platform.python_version(), self.python
        if not theirs.startswith(f"{ours}."):
            return f"it runs Python {theirs} and the client {ours}. Start its workers under {ours}."
        faults = {}  # By the package's name, so that an exact version replaces a range.
        required = list(map(Requirement, self.requirements))
        names = {each.name for each in required}
        pins = map(Requirement, self.pins)
        for needed in required + [pin for pin in pins if pin.name in names or _version(pin.name)]:
            if (found := _version(needed.name)) is None:
                faults[needed.name] = f"lacks {needed.name}", f'"{needed}"'
            elif not needed.specifier.contains(found, prereleases=True):
                faults[needed.name] = f"has {needed.name} {found}", f'"{needed}"'
        if not faults:
            return None
        causes, remedies = zip(*faults.values(), strict=True)
        return f"it {', '.join(causes)}. There, run: pip install {' '.join(remedies)}"

    def __call__(self) -> dict[str, Any]:
        """This node's versions, load and problem, for `cluster status`."""
        names = ["html-pipeline", "dask", *(Requirement(each).name for each in self.requirements)]
        memory = psutil.virtual_memory()
        return {
            "python": platform.python_version(),
            "packages": {name: _version(name) for name in names},
            "cores": psutil.cpu_count(),
            "load": psutil.cpu_percent(0.2) / 100,
            "memory_used": memory.total - memory.available,
            "memory_total": memory.total,
            "problem": self.problem(),
        }


def _version(package: str) -> str | None:
    return next((each.version for each in importlib.metadata.distributions(name=package)), None)


@dataclass
class Shipment(_Portable):
    """All that a worker is sent for a run."""

    run: str
    """Names the run's plugins, its resource and its metric."""
    needs: Needs
    package: bytes
    """This package as a zip."""
    job: bytes
    """A pickled `NodeJob`."""
    greeting: bytes
    """The request that asks the job whether this node is ready."""
    unused_modules: tuple[str, ...]
    timeout: float
    memory: int | None


class _Session:
    """A run's guarded processes on one worker, or outside a cluster in this process."""

    def __init__(self, shipment: Shipment, worker: Worker | None) -> None:
        self._shipment = shipment
        paths = list(map(str, sys.path))
        if worker:
            paths.insert(0, _unpack(shipment.package, worker.local_directory))
            guard = _load_file(os.path.join(paths[0], "pipeline", "guard", "pool.py"))
            share = guard.default_memory(worker.state.nthreads, worker.memory_manager.memory_limit)
        else:
            guard = importlib.import_module("pipeline.guard.pool")
            share = guard.default_memory(psutil.cpu_count() or 1)
        self._is_cramped = bool(worker) and not shipment.memory and share < _LEAST_MEMORY
        memory = shipment.memory or share
        self.pool = guard.Pool(paths, shipment.unused_modules, shipment.timeout, memory)
        self.last_used = time.monotonic()

    def problem(self, trial: bytes | None = None) -> str | None:
        """Why this worker cannot do the run, or cannot yet do the request `trial`."""
        if self._is_cramped:
            return "it has under 256 MiB for each thread. Raise its --memory-limit."
        if problem := self._shipment.needs.problem():
            return problem
        reply = self.call(trial or self._shipment.greeting)
        return reply.get("problem") or _first_doubt(reply)

    def call(self, request: bytes) -> "BatchReply":
        reply = pickle.loads(self.pool.call(self._shipment.job, request))
        self.last_used = time.monotonic()
        return {"problem": str(reply)} if isinstance(reply, Exception) else reply


def _first_doubt(reply: "BatchReply") -> str | None:
    return next(iter(reply.get("doubts", {}).values()), None)


def _load_file(path: str) -> Any:
    spec = importlib.util.spec_from_file_location("pipeline_guard", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _unpack(package: bytes, folder: str) -> str:
    """A folder that is named by the zip's digest, so that unchanged code stays compiled."""
    path = os.path.join(folder, f"pipeline-code-{hashlib.sha256(package).hexdigest()[:16]}")
    if not os.path.isdir(path):
        draft = tempfile.mkdtemp(dir=folder)
        zipfile.ZipFile(io.BytesIO(package)).extractall(draft)
        with suppress(OSError):  # Another run was quicker.
            os.rename(draft, path)
    return path


@dataclass
class Admission(_Portable, WorkerPlugin):
    """Checks its own worker, and grants it the resource that the run's tasks need.

    The verdict is one of the worker's metrics, where the client and the dashboard read it.
    """

    shipment: Shipment

    def setup(self, worker: Worker) -> None:
        self.verdict = CHECKING
        self.session: _Session | None = None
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
        self.session = self.session or await asyncio.to_thread(_Session, self.shipment, worker)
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
class Refusal(_Portable):
    """For `Client.run`: the client has found that a worker is at fault."""

    run: str
    problem: str
    trial: bytes | None

    def __call__(self, dask_worker: Any) -> None:
        dask_worker.loop.add_callback(
            dask_worker.plugins[self.run].refuse, self.problem, self.trial
        )


@dataclass
class Cleanup(_Portable, SchedulerPlugin):
    """Ends a run on the workers if its client goes away without doing so."""

    run: str
    client: str

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.run)
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.run)


@dataclass
class RunTask(_Portable):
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


_frame_sessions: dict[tuple[str, Worker | None], _Session] = {}


@dataclass
class FrameTask(_Portable):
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
                if problem := reply.get("problem"):
                    _leave(worker, problem)
                    can_read = "error" in reply and not worker
                    raise pickle.loads(reply["error"]) if can_read else RuntimeError(problem)
                if doubt := _first_doubt(reply):
                    _leave(worker, doubt, is_doubt=True)
                table, problems = pickle.loads(reply["done"])[0]
                tables.append(table)
                messages += problems
                rest = reply.get("rest")
        _log(messages)
        return pa.concat_tables(tables).to_pandas(types_mapper=self.dtypes.get)

    def _session(self, worker: Worker | None) -> _Session:
        if (key := (self.shipment.run, worker)) not in _frame_sessions:
            # Nothing says when a frame is done with, and a notebook makes one after another.
            for earlier, session in list(_frame_sessions.items()):
                session.pool.end_idle()
                if time.monotonic() - session.last_used > _IDLE_SECONDS:
                    _frame_sessions.pop(earlier, None)
            session = _Session(self.shipment, worker)
            if worker and (problem := session.problem()):
                session.pool.close()
                _leave(worker, problem)
                raise RuntimeError(f"No worker can do this job. On the last one, {problem}")
            return _frame_sessions.setdefault(key, session)
        return _frame_sessions[key]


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
class _Move(_Portable):
    """Keeps a task from the workers that have left it. A doubt stands once two workers have it."""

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
