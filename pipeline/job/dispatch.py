"""Cuts the backlog into batches, and keeps Dask supplied with them."""

from collections.abc import Iterator
from typing import Any

from pipeline.job.backlog import Backlog
from pipeline.job.bag import Runner
from pipeline.job.batch import Batch
from pipeline.job.stalls import StallWatch

# About a second of parsing. Larger clusters take larger batches, to spare client and scheduler.
_BATCH_BYTES = 2**30
# While the listing runs, this much is taken to be still to come.
_UNLISTED_BYTES = 256 * 2**20
_SLOTS_PER_BATCH_SIZE = 16
_SMALLEST_BATCH_BYTES = 8 * 2**20
_BATCH_SECONDS = (5, 45)


def dispatch(
    backlog: Backlog, runner: Runner, watch: StallWatch | None = None
) -> Iterator[tuple[Any, int]]:
    """Each batch's result with the bytes that it covers, until the backlog is done.

    Every page is in exactly one result. Batches go out a few at a time, each wave as one bag, so
    the graph stays small and the listing can go on meanwhile.
    """
    pending = watch.batches if watch else []
    while not backlog.is_exhausted or pending:
        if watch:
            watch.check()
        if wave := _next_wave(backlog, runner, len(pending)):
            runner.submit(wave)
            pending += wave
        if (ended := runner.collect(timeout=0.02 if backlog.is_filling else 0.2)) is None:
            continue
        batch, done = ended
        pending[:] = [other for other in pending if other is not batch]
        backlog.put_back(batch.rest(done) if done else batch.inputs)
        if done:
            yield done.result, sum(file.size for file in batch.inputs[: done.finished])


def _next_wave(backlog: Backlog, runner: Runner, pending: int) -> list[Batch]:
    # With no worker yet, waiting tasks are what makes an adaptive cluster start one.
    slots = max(runner.slots, 1)
    if pending > (runner.depth - 0.25) * slots:
        return []  # A bag for every batch would cost a large cluster's client too much.
    largest, seconds = _batch_limits(slots)
    wave: list[Batch] = []
    while backlog.weight and len(wave) < min(runner.depth * slots - pending, 2 * slots):
        size = min(_fair_share(backlog, slots), largest)
        if backlog.is_filling and size < largest and pending + len(wave) >= slots:
            break  # No slot is idle, so a full batch can be waited for.
        unlisted = _UNLISTED_BYTES if backlog.is_filling else 0
        wave.append(Batch(backlog.take(size), seconds, backlog.weight + unlisted))
    return wave


def _batch_limits(slots: int) -> tuple[int, float]:
    """The most bytes and seconds that a batch may take."""
    scale = max(1, slots // _SLOTS_PER_BATCH_SIZE)
    seconds = min(_BATCH_SECONDS[0] * scale, _BATCH_SECONDS[1])
    return _BATCH_BYTES * min(scale, _BATCH_SECONDS[1]), seconds


def _fair_share(backlog: Backlog, slots: int) -> int:
    """Batches shrink with the backlog, so that all workers finish together."""
    smallest = min(_SMALLEST_BATCH_BYTES, backlog.total_weight // (2 * slots) + 1)
    return max(backlog.weight // (2 * slots), smallest)
