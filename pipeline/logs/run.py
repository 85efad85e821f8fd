"""Access logs to a typed Parquet dataset."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from pipeline.cluster import ClientLike, options_of
from pipeline.dataset.state import Definition
from pipeline.dataset.writer import Writer
from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.job.batch import Job, Output
from pipeline.job.engine import execute
from pipeline.job.rules import LOGS
from pipeline.logs.blocks import BLOCK_BYTES
from pipeline.logs.clock import find_zone
from pipeline.logs.copies import REMEDY
from pipeline.logs.formats import find_format
from pipeline.logs.listing import LogSource
from pipeline.logs.register import Register
from pipeline.logs.work import UNUSED_MODULES, LogWork
from pipeline.report import Report
from pipeline.sources.base import Input
from pipeline.storage.store import open_store

# The tables of one batch. It bounds a worker's memory.
BATCH_BYTES = 64 * 2**20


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
    register = Register(store, keeps_gone=not (overwrite and allow_shrink))
    logs = replace(LogSource.named(source, form, store.location), register=register)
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
    return execute(job, options, blank, prepare=partial(_prepare, register, names, overwrite))


def _prepare(
    register: Register,
    names: list[str],
    overwrite: bool,
    writer: Writer,
    listing: Iterator[list[Input]],
    notes: list[str],
) -> Iterator[list[Input]]:
    """The listing, with what the dataset holds of the logs that have left the source."""
    kept: list[Input] = []
    if writer.state.published and register.keeps_gone:
        from pipeline.logs.kept import carry_over, find_kept
        from pipeline.logs.rows import schema_of

        manifest = writer.state.manifest
        try:
            kept, count = find_kept(writer, register)
            said = f"The dataset keeps {count:,} requests whose logs have left the source."
            is_other = manifest.definition.settings != writer.definition.settings
            if kept and manifest.rebuild and (overwrite or is_other):
                raise UsageError(f"{said} A rebuild cannot read them again.")
            carry_over(writer, {each.key for each in kept}, schema_of(names))
        except UsageError as error:
            if not writer.state.steps:
                writer.drop_held()  # The rebuild that this run began.
            raise UsageError(f"{error} {REMEDY}") from None
        notes += [said] if kept else []
    register.save(writer.store)
    short = {log.path for log in register.short_copies}
    notes += [f"Left out: {printable(path)}, of whose log the dataset has more." for path in short]
    return chain((inputs for inputs in listing if inputs[0].path not in short), [kept])
