"""Keeps the workers fed from the backlog, and finds the pages that kill their process."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from pipeline.errors import RunError
from pipeline.job import guard
from pipeline.job.backlog import Backlog
from pipeline.job.batch import RETRY_ALWAYS, Batch, Done, Mark
from pipeline.job.calls import unpickle_reply
from pipeline.job.limits import Limits
from pipeline.job.runners import RETURNED, Runner
from pipeline.sources.base import Input

# About a second of parsing. Larger clusters take larger batches, to spare client and scheduler.
_BATCH_BYTES = 256 * 2**20
_SLOTS_PER_BATCH_SIZE = 16
_SMALLEST_BATCH_BYTES = 8 * 2**20
_BATCH_SECONDS = (5, 45)
# One batch runs on each slot while the next is on its way.
_BATCHES_PER_SLOT = 2
# The guard saw a timeout itself. A crash or kill may have had another cause, so it must recur.
_DEATHS_TO_FAIL = {"timeout": 1, "memory": 2, "crash": 2, "killed": 4}
_MAX_DEATHS_OUTSIDE_PAGES = 12
_VERDICTS = {
    "timeout": "took longer than the page timeout of {}; raise --page-timeout to try it again",
    "memory": "needed more than the memory limit of {}; raise --memory-limit to try it again",
    "crash": "crashed the process that read it ({})",
    "killed": "got the process that read it killed ({}), perhaps for lack of memory",
}


def dispatch(backlog: Backlog, runner: Runner, limits: Limits) -> Iterator[tuple[Any, int]]:
    """Each batch's result with the bytes that it covers, until the backlog is done.

    Every page is in exactly one result. Nothing more is sent while the caller holds one.
    """
    deaths, flying = _Deaths(limits), 0
    while not backlog.is_exhausted or flying:
        slots = runner.slots()
        largest, seconds = _batch_limits(slots)
        batches: list[Batch] = []
        while backlog.weight and flying < _BATCHES_PER_SLOT * slots:
            size = min(_fair_share(backlog, slots), largest)
            if backlog.is_filling and size < largest and flying >= slots:
                break  # No slot is idle, so a full batch can be waited for.
            inputs = backlog.take(size)
            batches.append(Batch(inputs, seconds, deaths.marks(inputs)))
            flying += 1
        if batches:
            runner.submit(batches)
        if (ended := runner.collect(timeout=0.02 if backlog.is_filling else 0.2)) is None:
            continue
        batch, outcome = ended
        flying -= 1
        if outcome[0] != "reply":
            if outcome != RETURNED:
                deaths.record(batch, outcome)
            backlog.put_back(batch.inputs)
            continue
        done: Done = unpickle_reply(outcome[1])
        if rest := batch.inputs[done.finished :]:
            backlog.put_back([msgspec.structs.replace(rest[0], cursor=done.cursor), *rest[1:]])
        yield done.result, sum(file.size for file in batch.inputs[: done.finished])


def _batch_limits(slots: int) -> tuple[int, float]:
    """The most bytes and seconds that a batch may take."""
    scale = max(1, slots // _SLOTS_PER_BATCH_SIZE)
    seconds = min(_BATCH_SECONDS[0] * scale, _BATCH_SECONDS[1])
    return _BATCH_BYTES * min(scale, _BATCH_SECONDS[1]), seconds


def _fair_share(backlog: Backlog, slots: int) -> int:
    """Batches shrink with the backlog, so that all workers finish together."""
    smallest = min(_SMALLEST_BATCH_BYTES, backlog.total_weight // (2 * slots) + 1)
    return max(backlog.weight // (2 * slots), smallest)


class _Deaths:
    """Remembers on which pages processes died."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._counts: Counter[tuple[int, int, str]] = Counter()
        self._marks: dict[str, dict[tuple[int, int], Mark]] = {}

    def record(self, batch: Batch, outcome: guard.Outcome) -> None:
        cause, detail, index, number = outcome
        file = batch.inputs[max(index, 0)]
        incident = (file.key, number, cause) if index >= 0 else (file.key, file.cursor, "outside")
        self._counts[incident] += 1
        if index < 0:
            if self._counts[incident] >= _MAX_DEATHS_OUTSIDE_PAGES:
                raise RunError(
                    f"Worker processes keep dying ({cause}: {detail}) outside any page, in the "
                    f"batch that starts with {file.path}. Check the workers' memory limit and "
                    "their error output, then run again to resume."
                )
            return
        verdict = None
        if self._counts[incident] >= _DEATHS_TO_FAIL[cause]:
            verdict = _VERDICTS[cause].format(detail)
        retry = {"crash": None, "killed": RETRY_ALWAYS}.get(cause, str(self._limits))
        self._marks.setdefault(file.path, {})[file.key, number] = Mark(0, number, verdict, retry)

    def marks(self, inputs: list[Input]) -> list[Mark]:
        if not self._marks:
            return []
        return [
            msgspec.structs.replace(mark, index=index)
            for index, file in enumerate(inputs)
            for (key, _), mark in self._marks.get(file.path, {}).items()
            if key == file.key
        ]
