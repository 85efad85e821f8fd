"""What a worker is sent for a run, and the guarded processes that it starts for it."""

import hashlib
import importlib.metadata
import importlib.util
import io
import os
import pickle
import platform
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import psutil
from distributed import Worker
from packaging.requirements import Requirement

from . import Portable

if TYPE_CHECKING:
    from pipeline.cluster.messages import BatchReply

# Below this the interpreter and its libraries leave no room, and good pages would fail.
_LEAST_MEMORY = 200 * 2**20


@dataclass
class Needs(Portable):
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
class Shipment(Portable):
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


class Session:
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
        return reply.get("problem") or first_doubt(reply)

    def call(self, request: bytes) -> "BatchReply":
        reply = pickle.loads(self.pool.call(self._shipment.job, request))
        self.last_used = time.monotonic()
        return {"problem": str(reply)} if isinstance(reply, Exception) else reply


def first_doubt(reply: "BatchReply") -> str | None:
    return next(iter(reply.get("doubts", {}).values()), None)


def _load_file(path: str) -> Any:
    spec = importlib.util.spec_from_file_location("pipeline_guard", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _unpack(package: bytes, folder: str) -> str:
    """Unpack it into a folder named by its digest, where later runs find it compiled."""
    path = os.path.join(folder, f"pipeline-code-{hashlib.sha256(package).hexdigest()[:16]}")
    if not os.path.isdir(path):
        draft = tempfile.mkdtemp(dir=folder)
        zipfile.ZipFile(io.BytesIO(package)).extractall(draft)
        with suppress(OSError):  # Another run was quicker.
            os.rename(draft, path)
    return path
