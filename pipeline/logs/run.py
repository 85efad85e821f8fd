"""Access logs to a typed Parquet dataset."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial
from itertools import chain

from pipeline.cluster import ClientLike, options_of
from pipeline.dataset.state import Definition
from pipeline.dataset.writer import Writer
from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.guard.tracker import Tracker
from pipeline.job.batch import Batch, Done, Job, Output
from pipeline.job.engine import execute
from pipeline.job.options import Options
from pipeline.job.paused import Paused
from pipeline.job.rules import LOGS
from pipeline.logs.blocks import BLOCK_BYTES, Block
from pipeline.logs.clock import find_zone
from pipeline.logs.formats import Format, find_format
from pipeline.logs.listing import LogSource
from pipeline.logs.loading import Loader
from pipeline.logs.reading import UNUSED_MODULES, blaming_rotation, blocks_of, damage_message
from pipeline.logs.register import Register
from pipeline.report import Report
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError
from pipeline.storage.store import open_store

# The tables of one batch. It bounds a worker's memory.
BATCH_BYTES = 64 * 2**20
# The next block, and those after it.
_Stream = tuple[Block | None, Iterator[Block]]


def convert_logs(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    partition_by: str | None = None,
    tz: str | None = None,
    workers: int | None = None,
    client: ClientLike = None,
    overwrite: bool = False,
    allow_shrink: bool = False,
    progress: bool = True,
) -> Report:
    """Convert the log or the folder of logs `source` into the dataset `out`.

    `format` is `common`, `combined`, `vhost_combined`, `caddy`, `w3c`, or the server's own format
    string; the named ones are recognised without it. `partition_by="day"` gives each day a folder:
    the day as logged, or the one in the zone `tz`. Called again, it resumes, and reads only what
    is new. Requests stay when their log is rotated away, unless both `overwrite` and `allow_shrink`
    are set.
    """
    if partition_by not in (None, "day"):
        raise UsageError(f'Logs can be partitioned by "day", not by "{partition_by}".')
    if tz and not partition_by:
        raise UsageError(
            "--tz only decides on days and hours, and times are always stored in UTC beside "
            "their offset. Add --partition-by day, or leave out --tz."
        )
    form, store = find_format(format), open_store(out)
    logs = replace(LogSource.named(source, form, store.location), register=Register(store))
    partitions = (partition_by,) if partition_by else ()
    names = [*form.columns, *partitions]
    settings = {"log format": form.name, "partition_by": partition_by, "tz": tz}
    definition = Definition(
        {name: value for name, value in settings.items() if value} | LOGS.fingerprint(),
        partitions,
        key=("_log", "_offset"),
        order=("_path", "_log", "_offset"),
    )
    work = LogWork(form, names, find_zone(tz, form.clock), BLOCK_BYTES, BATCH_BYTES)
    output = Output(store, definition, follows_renames=True)
    job = Job("convert-logs", logs, work, output, unused_modules=UNUSED_MODULES)
    options = options_of(workers, client, overwrite, allow_shrink, progress)
    blank = Report(filled=dict.fromkeys(names, 0), unit="lines")
    return execute(job, options, blank, prepare=partial(_prepare, logs.register, names, options))


def _prepare(
    register: Register,
    names: list[str],
    options: Options,
    writer: Writer,
    listing: Iterator[list[Input]],
    notes: list[str],
) -> Iterator[list[Input]]:
    """The listing, with what the dataset holds of the logs that have left the source."""
    kept: list[Input] = []
    if writer.state.published and not (options.overwrite and options.allow_shrink):
        from pipeline.logs.kept import carry_over, find_kept, refuse_trimmed
        from pipeline.logs.rows import schema_of

        manifest = writer.state.manifest
        try:
            refuse_trimmed(register)
            kept, count = find_kept(writer, register)
            said = f"The dataset keeps {count:,} requests whose logs have left the source."
            is_other = manifest.definition.settings != writer.definition.settings
            if kept and manifest.rebuild and (options.overwrite or is_other):
                raise UsageError(f"{said} A rebuild cannot read them again.")
            carry_over(writer, {each.key for each in kept}, schema_of(names))
        except UsageError as error:
            if not writer.state.steps:
                writer.drop_held()  # The rebuild that this run began.
            raise UsageError(
                f"{error} Nothing was deleted. Convert into a new folder, or run with "
                "--overwrite --allow-shrink to have only the requests that are in the source now."
            ) from None
        notes += [said] if kept else []
    register.save(writer.store)
    short = {log.path for log in register.short_copies}
    notes += [f"Left out: {printable(path)}, of whose log the dataset has more." for path in short]
    return chain((inputs for inputs in listing if inputs[0].path not in short), [kept])


@dataclass
class LogWork:
    """The batch-to-table function for logs. Its result is `Tables`."""

    form: Format
    names: list[str]
    zone: tzinfo | None
    block_bytes: int
    batch_bytes: int
    _paused: Paused[_Stream] = field(default_factory=Paused, repr=False)
    """Compressed files that a batch left open, so that the next need not start them over."""
    _loader: Loader = field(default_factory=Loader, repr=False)

    def __call__(self, logs: LogSource, batch: Batch, tracker: Tracker) -> Done:
        from pipeline.logs.rows import LogRows  # The client never loads Arrow.

        rows, room = LogRows(self.form, self.names, self.zone), self.batch_bytes
        waiting = sum(source.size for source in batch.inputs)
        for index, source in enumerate(batch.inputs):
            if room <= 0 or (index and room < min(source.size, self.batch_bytes // 8)):
                return Done(rows.tables(), index, source.cursor)
            offset = source.cursor
            try:
                block, remaining = self._open(logs, source)
                while block:
                    if room <= 0 and offset:
                        self._paused.keep(source.key, (block, remaining))
                        rows.close(source, resume_at=block.offset)
                        return Done(rows.tables(), index, block.offset)
                    with blaming_rotation(logs.root, source):
                        room -= rows.add(source, block, self._loader(block.size, waiting))
                    offset = block.next_offset
                    block = next(remaining, None)
            except DamageError as error:
                rows.fail(source, damage_message(error), offset)
            if source.fault:
                rows.fail(source, source.fault)
            elif source.cursor and not source.where:
                rows.fail(source, "the log was removed before it was read to its end", offset)
            rows.close(source)
        return Done(rows.tables(), len(batch.inputs))

    def _open(self, logs: LogSource, source: Input) -> _Stream:
        block, remaining = self._paused.take(source.key) or (None, iter(()))
        # Other processes may have done the blocks between the pause and the cursor.
        while block and block.offset < source.cursor:
            block = next(remaining, None)
        if block and block.offset == source.cursor:
            return block, remaining
        remaining = blocks_of(logs.root, source, self.block_bytes)
        return next(remaining, None), remaining
