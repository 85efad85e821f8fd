"""The guarded process: it takes pickled jobs from a `Pool`, one batch at a time."""

import faulthandler
import gc
import importlib
import json
import mmap
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from typing import IO, Any

from pipeline.errors import PipelineError
from pipeline.guard import pool
from pipeline.guard.tracker import Tracker

# Outside Linux, an orphan that hangs in C cannot notice that its parent died.
_ORPHAN_SECONDS = 600


def main() -> None:
    """Serve calls until the parent goes away."""
    shared, unused_modules = sys.argv[1:3]
    del sys.argv[1:]
    _hide(set(unused_modules.split(",")))
    # The pipes are ours alone. What a user's function prints goes to stderr.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform == "win32":
        memory = mmap.mmap(-1, pool.POSITION_BYTES, shared)
    else:
        backing, lifeline = map(int, shared.split(","))
        memory = mmap.mmap(backing, pool.POSITION_BYTES)
        _die_with_parent(lifeline)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    threading.Thread(target=_stay_alive, daemon=True).start()
    _load_libraries()
    _serve(inbox, replies, Tracker(memory))


def _die_with_parent(lifeline: int) -> None:
    """Have Linux itself end this process when the pipe closes, whatever the process is doing."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _hide(modules: set[str]) -> None:
    """Make `modules` look uninstalled. Compiled code takes None in `sys.modules` for a module."""

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            return None if name in modules else super().find_spec(name, path, target)

    sys.meta_path[:] = [Finder if finder is PathFinder else finder for finder in sys.meta_path]


def _load_libraries() -> None:
    """Import what every job needs now, while the client is still starting Dask."""
    gc.disable()
    with suppress(ModuleNotFoundError):  # A job that writes nothing may hide Parquet.
        importlib.import_module("pipeline.dataset.files")

    gc.freeze()
    # Rows are many small lists that live until their batch ends; collecting them is wasted work.
    gc.set_threshold(50_000)
    gc.enable()


def _serve(inbox: "queue.SimpleQueue[bytes]", replies: IO[bytes], tracker: Tracker) -> None:
    job, pickled = None, b""
    while True:
        if fresh := inbox.get():
            job, pickled = None, fresh
        argument = inbox.get()
        tracker.start_batch(pool.Death(*death) for death in json.loads(inbox.get()))
        try:
            job = job or pickle.loads(pickled)
            result = job(argument, tracker)
        except PipelineError as error:
            result = error
        except OSError as error:  # A built-in error can be read by a worker without the package.
            result = ChildProcessError(f"A worker met an error: {error}. Fix that and run again.")
        except Exception:
            result = ChildProcessError(
                f"A worker failed outside any page:\n{traceback.format_exc()}"
            )
        tracker.leave()
        pool.send(replies, pickle.dumps(result))


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[bytes]") -> None:
    while (message := pool.receive(requests)) is not None:
        inbox.put(message)
    os._exit(0)


def _stay_alive() -> None:
    while True:
        faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
        time.sleep(10)
