"""Carrying out rewrites, in guarded processes on the client, which is sure to see the output."""

import pickle
from collections.abc import Iterator
from functools import partial

from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit, Definition
from pipeline.dataset.writer import Writer
from pipeline.guard.calls import pickled, unpickled
from pipeline.guard.pool import Pool
from pipeline.guard.tracker import Tracker
from pipeline.job.options import count_workers
from pipeline.sources.read_ahead import map_in_threads
from pipeline.storage.store import Store

# A rewrite holds a few hundred MB, and is soon over.
_MAX_AT_ONCE = 4


def stage_rewrites(
    rewrites: list[Rewrite], writer: Writer, pool: Pool, workers: int | None
) -> Iterator[tuple[Rewrite, Commit | None]]:
    """Each rewrite with its staged commit, or with None if nothing is left of the old ones."""
    job = pickled(partial(_stage, writer.store, writer.definition))

    def stage(rewrite: Rewrite) -> tuple[Rewrite, Commit | None]:
        return rewrite, unpickled(pool.call(job, pickle.dumps(rewrite), limits_memory=False))

    return map_in_threads(stage, iter(rewrites), min(count_workers(workers), _MAX_AT_ONCE))


def _stage(
    store: Store, definition: Definition, argument: bytes, tracker: Tracker
) -> Commit | None:
    rewrite: Rewrite = pickle.loads(argument)
    return rewrite.stage(store, definition)
