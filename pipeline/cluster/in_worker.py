"""The only code of ours that runs inside a remote Dask worker.

It arrives as source text and imports only the standard library, so it works under any Python
and with none of our dependencies, and can say what is missing. It unpacks a run's code and hands
bytes to the run's guarded processes. They alone import that code, so no module is ever stale.
"""

import importlib.metadata
import importlib.util
import io
import os
import platform
import shutil
import sys
import tempfile
import time
import zipfile
from typing import Any

# A client that was killed never closes its run. One that is only idle opens it again.
_ABANDONED_SECONDS = 3600
_runs: dict[str, "_Run"] = {}


class _Run:
    def __init__(self, pool: Any, job: bytes, timeout: float, memory: int) -> None:
        self.pool, self.job, self.timeout, self.memory = pool, job, timeout, memory
        self.used = time.monotonic()


def versions(packages: list[str]) -> dict[str, Any]:
    """This node's Python and the versions of `packages`, with None for those that it lacks."""
    found = {
        name: next((each.version for each in importlib.metadata.distributions(name=name)), None)
        for name in packages
    }
    return {"python": platform.python_version(), "packages": found}


def measure(packages: list[str]) -> dict[str, Any]:
    """`versions`, with the state of the whole machine."""
    import psutil

    memory = psutil.virtual_memory()
    return versions(packages) | {
        "cores": psutil.cpu_count(),
        "load": psutil.cpu_percent(0.2) / 100,
        "memory_used": memory.total - memory.available,
        "memory_total": memory.total,
    }


def unpack(archives: dict[str, bytes], folder: str) -> list[str]:
    """Each zip as a folder named by its digest, so that unchanged code stays compiled."""
    paths = [os.path.join(folder, f"pipeline-code-{digest}") for digest in archives]
    for path, archive in zip(paths, archives.values()):  # noqa: B905 (Python 3.9 must get this far)
        if not os.path.isdir(path):
            draft = tempfile.mkdtemp(dir=folder)
            zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
            try:
                os.rename(draft, path)
            except OSError:
                shutil.rmtree(draft)
                if not os.path.isdir(path):  # Otherwise another run was quicker.
                    raise
    return paths


def open_run(
    name: str,
    archives: dict[str, bytes],
    folder: str,
    job: bytes,
    blocked: tuple[str, ...],
    timeout: float,
    memory: int,
) -> None:
    """Get ready for `call`. The first archive is the package."""
    for other, run in list(_runs.items()):
        if other == name or time.monotonic() - run.used > _ABANDONED_SECONDS:
            close_run(other)
    paths = unpack(archives, folder)
    file = os.path.join(paths[0], "pipeline", "job", "guard.py")
    spec = importlib.util.spec_from_file_location("pipeline_guard", file)
    assert spec and spec.loader
    guard = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(guard)
    _runs[name] = _Run(guard.Pool([*paths, *map(str, sys.path)], blocked), job, timeout, memory)


def call(name: str, argument: bytes) -> Any:
    """The outcome of the run's job in a guarded process."""
    run = _runs[name]
    run.used = time.monotonic()
    return run.pool.call(run.job, argument, run.timeout, run.memory)


def close_run(name: str) -> None:
    """End the run's processes, busy or not."""
    if run := _runs.pop(name, None):
        run.pool.close()
