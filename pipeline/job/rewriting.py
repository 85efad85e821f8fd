"""Carrying out rewrites, in guarded processes on the client, which is sure to see the output."""

import pickle
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit, Definition
from pipeline.dataset.writer import Writer
from pipeline.errors import RunError
from pipeline.job.batch import Crumb
from pipeline.job.calls import pickle_job, unpickle_reply
from pipeline.job.guard import Pool
from pipeline.job.options import count_workers
from pipeline.storage.store import Store

_ATTEMPTS = 5
# A rewrite holds a few hundred MB, and is soon over.
_MAX_AT_ONCE = 4


def stage_rewrites(
    rewrites: list[Rewrite], writer: Writer, pool: Pool, workers: int | None
) -> Iterator[tuple[Rewrite, Commit | None]]:
    """Each rewrite with its staged commit, or with None if nothing is left of the old ones."""
    job = pickle_job(partial(_stage, writer.store, writer.definition))

    def stage(rewrite: Rewrite) -> tuple[Rewrite, Commit | None]:
        for _ in range(_ATTEMPTS):
            outcome = pool.call(job, pickle.dumps(rewrite), float("inf"), 0)
            if outcome[0] == "reply":
                return rewrite, unpickle_reply(outcome[1])
        raise RunError(f"The process that merges parts keeps dying ({outcome[1]}). Run again.")

    threads = ThreadPoolExecutor(min(count_workers(workers), _MAX_AT_ONCE))
    try:
        yield from threads.map(stage, rewrites)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _stage(store: Store, definition: Definition, pickled: bytes, crumb: Crumb) -> Commit | None:
    rewrite: Rewrite = pickle.loads(pickled)
    return rewrite.stage(store, definition)
