"""Calling a function of this package in a guarded process of this machine."""

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle

from pipeline.errors import PipelineError, RunError, UsageError
from pipeline.guard.limits import Limits
from pipeline.guard.pool import Pool, default_memory
from pipeline.guard.tracker import Tracker

# pyarrow imports these wherever they are installed, which doubles a process's start.
UNUSED_MODULES = ("numpy", "pandas")
ALL_BUT_NUMPY = ("pandas",)  # For the network that finds the main text.


def local_pool(limits: Limits, unused_modules: Sequence[str], workers: int = 1) -> Pool:
    """Guarded processes, of which `workers` will share this machine's memory."""
    memory = limits.memory or default_memory(workers)
    return Pool(list(map(str, sys.path)), unused_modules, limits.page_timeout, memory)


def pickled(function: Callable[[bytes, Tracker], Any]) -> bytes:
    """A function for `Pool.call`."""
    try:
        return bytes(cloudpickle.dumps(function))
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The spec's functions cannot be sent to the workers ({error}). "
            "Open files, connections and locks inside the function, not outside it."
        ) from None


def unpickled(reply: bytes) -> Any:
    """What the function returned. An error that ends the run is raised here."""
    result = pickle.loads(reply)
    if isinstance(result, PipelineError):
        raise result
    if isinstance(result, ChildProcessError):
        raise RunError(str(result))
    return result
