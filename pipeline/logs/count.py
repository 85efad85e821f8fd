"""Counting requests on the workers, without writing a dataset."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import Any

import msgspec

from pipeline.cluster import ClientLike, cluster_of
from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.guard.calls import unpickled
from pipeline.guard.pool import Pool
from pipeline.job.backlog import Backlog
from pipeline.job.batch import Batch, Job
from pipeline.job.dispatch import dispatch
from pipeline.job.options import Options, count_workers
from pipeline.job.progress import showing_progress
from pipeline.job.stalls import StallWatch
from pipeline.job.tally import Tally
from pipeline.logs.blocks import BLOCK_BYTES
from pipeline.logs.clock import find_zone
from pipeline.logs.counts import LogCounts, Subtotal, Value
from pipeline.logs.formats import find_format
from pipeline.logs.listing import LogSource
from pipeline.logs.work import UNUSED_MODULES, CountWork
from pipeline.report import Counts, Report
from pipeline.sources.base import Input

# Importing Dask would be a good part of the time that it takes to count less than this.
_SMALL_BYTES = 256 * 2**20


def count_logs(
    source: str | os.PathLike[str],
    by: str = "hour",
    *,
    format: str | None = None,
    tz: str | None = None,
    workers: int | None = None,
    client: ClientLike = None,
    progress: bool = True,
) -> LogCounts:
    """The requests in the log or the folder of logs `source`, for each value of `by`.

    `by` is `hour` (of the day), `day`, or a column such as `status`, `target` or `client`. Hours
    and days are as logged, unless `tz` names a zone. `format` is as for `convert_logs`.
    """
    form = find_format(format)
    choices = ["hour", "day", *(name for name in form.fields if name != "time")]
    if by not in choices:
        raise UsageError(f'These logs cannot be counted by "{by}". Use: {", ".join(choices)}.')
    work = CountWork(form, [by], find_zone(tz, form.clock), BLOCK_BYTES, math.inf)
    logs = LogSource.named(source, form)
    job = Job("count-logs", logs, work, unused_modules=(*UNUSED_MODULES, "pyarrow.parquet"))
    options = Options(workers=1, cluster=cluster_of(client))
    total, ignored, ranges = Subtotal(by), Counter[str](), 0
    with options.open_pool(job) as pool, closing(Backlog()) as backlog:
        tally = Tally(Report(unit="lines"), backlog, ignored)
        for inputs in logs.list(ignored):
            backlog.add(inputs)
            ranges += sum(bool(each.where) for each in inputs)
        # More processes than ranges would only cost their start.
        if client is None and (ranges > 1 or workers is not None):
            options = replace(options, workers=min(count_workers(workers), ranges or 1))
            pool.warm(count_workers(options.workers))
        is_small = client is None and backlog.weight <= _SMALL_BYTES
        with (
            showing_progress(tally.report, progress),
            nullcontext() if is_small else options.open_runner(job, pool) as runner,
            StallWatch(job.source, None, progress) as watch,
        ):
            tally.runner, watch.tally = runner, tally
            parts = (
                dispatch(backlog, runner, watch)
                if runner
                else _at_once(job, backlog, pool, options.local_workers)
            )
            for part, size in parts:
                total.counts.update(part.counts)
                total.note(part.failed, part.problems)
                tally.add(Counts(extracted=part.counts.total(), failed=part.failed), size)
    problems = [
        printable(f"{path}{'' if offset < 0 else f', byte {offset}'}: {message}")
        for path, offset, message in total.problems
    ]
    return LogCounts(by, _in_order(total.counts, by), total.failed, problems, dict(ignored))


def _at_once(
    job: Job, backlog: Backlog, pool: Pool, workers: int
) -> Iterator[tuple[Subtotal, int]]:
    """What `dispatch` gives, without Dask."""

    def count(inputs: list[Input]) -> tuple[Subtotal, int]:
        done = unpickled(pool.call(job.pickled, msgspec.msgpack.encode(Batch(inputs))))
        return done.result, sum(each.size for each in inputs)

    share = backlog.weight // (2 * workers) + 1
    # After an interrupt, the threads end when the caller closes the pool.
    threads = ThreadPoolExecutor(workers, "pipeline-batch")
    parts = threads.map(count, iter(lambda: backlog.take(share), []))
    threads.shutdown(wait=False)
    return parts


def _in_order(counts: dict[Any, int], by: str) -> dict[Value, int]:
    if by == "hour":
        return {hour: counts.get(hour, 0) for hour in range(24)}
    values = sorted(value for value in counts if value is not None) + [None] * (None in counts)
    if by not in ("day", "status"):
        values.sort(key=counts.__getitem__, reverse=True)
    return {value: counts[value] for value in values}
