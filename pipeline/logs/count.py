"""Counting requests on the workers, without writing a dataset."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from itertools import islice
from typing import TYPE_CHECKING, Any

from pipeline.cluster import ClientLike, cluster_of
from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.guard.tracker import Tracker
from pipeline.job.backlog import Backlog
from pipeline.job.batch import Batch, Done, Job
from pipeline.job.dispatch import dispatch
from pipeline.job.options import Options, count_workers
from pipeline.job.progress import progress_view, ticking
from pipeline.job.tally import Tally
from pipeline.logs.blocks import BLOCK_BYTES
from pipeline.logs.clock import find_zone
from pipeline.logs.counts import LogCounts, Value
from pipeline.logs.formats import Format, find_format
from pipeline.logs.listing import LogSource
from pipeline.logs.loading import Loader
from pipeline.logs.reading import UNUSED_MODULES, blocks_of, damage_message
from pipeline.report import Counts, Report
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError

if TYPE_CHECKING:
    import pyarrow as pa

_PROBLEMS_SHOWN = 5
_BLOCKS_AT_ONCE = 16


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
    work = CountWork(form, by, find_zone(tz, form.clock), BLOCK_BYTES)
    logs = LogSource.named(source, form)
    job = Job("count-logs", logs, work, unused_modules=UNUSED_MODULES)
    options = Options(workers=1, cluster=cluster_of(client))
    total, ignored, ranges = Subtotal(), Counter[str](), 0
    with options.open_pool(job) as pool, closing(Backlog()) as backlog:
        tally = Tally(Report(unit="lines"), backlog, ignored)
        for inputs in logs.list(ignored):
            backlog.add(inputs)
            ranges += sum(bool(each.where) for each in inputs)
        # More processes than ranges would only cost their start.
        if client is None and (ranges > 1 or workers is not None):
            options = replace(options, workers=min(count_workers(workers), ranges or 1))
            pool.warm(count_workers(options.workers))
        with (
            progress_view(progress) as view,
            ticking(tally.report, [view]),
            options.open_runner(job, pool) as runner,
        ):
            tally.runner = runner
            for part, size in dispatch(backlog, runner):
                total.counts.update(part.counts)
                total.note(part.failed, part.problems)
                tally.add(Counts(extracted=part.counts.total(), failed=part.failed), size)
    problems = [
        printable(f"{path}{'' if offset < 0 else f', byte {offset}'}: {message}")
        for path, offset, message in total.problems
    ]
    return LogCounts(by, _in_order(total.counts, by), total.failed, problems, dict(ignored))


def _in_order(counts: dict[Any, int], by: str) -> dict[Value, int]:
    if by == "hour":
        return {hour: counts.get(hour, 0) for hour in range(24)}
    values = sorted(value for value in counts if value is not None) + [None] * (None in counts)
    if by not in ("day", "status"):
        values.sort(key=counts.__getitem__, reverse=True)
    return {value: counts[value] for value in values}


@dataclass
class Subtotal:
    """The counts of some lines."""

    counts: Counter[Value] = field(default_factory=Counter)
    failed: int = 0
    problems: list[tuple[str, int, str]] = field(default_factory=list)
    """The first few: path, offset (-1 for a whole file) and message."""

    def note(self, failed: int, problems: list[tuple[str, int, str]]) -> None:
        """Add `failed` failures, which start with `problems`."""
        self.failed += failed
        self.problems = sorted(self.problems + problems)[:_PROBLEMS_SHOWN]


@dataclass(frozen=True)
class CountWork:
    """Counts exactly the lines that conversion makes rows of. Its result is a `Subtotal`."""

    form: Format
    by: str
    zone: tzinfo | None
    block_bytes: int
    _loader: Loader = field(default_factory=Loader, repr=False)

    def __call__(self, logs: LogSource, batch: Batch, tracker: Tracker) -> Done:
        import pyarrow as pa  # The client never loads Arrow.

        total, waiting = Subtotal(), sum(file.size for file in batch.inputs)
        columns = (
            column for file in batch.inputs for column in self._columns(logs, file, total, waiting)
        )
        # Each distinct value passes through Python once for several blocks.
        while chunks := list(islice(columns, _BLOCKS_AT_ONCE)):
            found = pa.chunked_array(chunks).value_counts()
            values, counts = (column.to_pylist() for column in found.flatten())
            total.counts.update(dict(zip(values, counts, strict=True)))
        return Done(total, len(batch.inputs))

    def _columns(
        self, logs: LogSource, source: Input, total: Subtotal, waiting: int
    ) -> Iterator["pa.Array"]:
        """The values to count in each block. What fails is noted in `total`."""
        from pipeline.logs.columns import Columns
        from pipeline.logs.split import Requests

        offset = 0
        try:
            for block in blocks_of(logs.root, source, self.block_bytes):
                requests, offset = (
                    Requests(block, self.form, self._loader(block.size, waiting)),
                    block.next_offset,
                )
                for reason, offsets, _ in requests.rejects:
                    first = offsets[:_PROBLEMS_SHOWN].tolist()
                    total.note(len(offsets), [(source.path, at, reason) for at in first])
                columns = Columns(requests, self.form, self.zone)
                yield columns.hours() if self.by == "hour" else columns[self.by]
        except DamageError as error:
            total.note(1, [(source.path, offset, damage_message(error))])
        if source.fault:
            total.note(1, [(source.path, -1, source.fault)])
