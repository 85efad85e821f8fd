"""Exporting a dataset or a query's answer."""

import codecs
import io
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.dataset.read import Others, open_dataset, opened
from pipeline.deliver.export_rows import answered_rows, stored_rows
from pipeline.deliver.lines import write_csv, write_json_lines
from pipeline.deliver.markdown_files import write_markdown
from pipeline.deliver.reports import ExportReport
from pipeline.deliver.rows import check_columns, small_batches
from pipeline.display import without_controls
from pipeline.errors import RunError, UsageError, import_extra
from pipeline.report import Report
from pipeline.storage.atomic import replacing

_FORMATS = ("csv", "jsonl", "ndjson", "xlsx", "parquet")


def export(
    out: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    unnest: str | None = None,
    dedupe: str | None = None,
    query: str | None = None,
    others: Others | None = None,
    verbatim: bool = False,
    format: str | None = None,
) -> ExportReport:
    """Write the dataset `out`, or its `columns`, to a .csv, .jsonl, .xlsx or .parquet file.

    The file appears whole or not at all. A CSV file is made for spreadsheets: it starts with a
    byte order mark, and text that looks like a formula gets an apostrophe. With `verbatim` it has
    neither. The `file` "-" is stdout, which gets CSV without the mark unless `format` is "jsonl".
    With the `format` "markdown", it is a folder that gets a file for each row.

    With `unnest`, there is a row for each record of that nested field. `dedupe` leaves out rows in
    which that column nearly repeats an earlier row's. With `query` and `others`, the rows are
    those of `Dataset.sql`.
    """
    started = time.monotonic()
    datasets = [dataset := open_dataset(out), *opened(others).values()]
    states, format = [each.report for each in datasets], _check_format(file, format)
    target = None if file == "-" else _check_target(file, states, format)
    unfinished = any(state.state != "complete" for state in states)
    report = ExportReport(file=os.fspath(file), unfinished=unfinished)
    if query is None:
        rows = stored_rows(dataset, unnest, dedupe, format, report)
    elif unnest or dedupe or format == "markdown":
        raise UsageError("A query's rows go to one file as they are. Unnest in the query itself.")
    else:
        rows = answered_rows(dataset.sql_batches(query, others=others), format)
    columns = [columns] if isinstance(columns, str) else list(columns or rows.usual)
    check_columns(columns, rows.schema)
    fields, batches = list(map(rows.schema.field, columns)), _counted(rows.batches, report)
    if format == "markdown" and target:
        with _failing_at(target):
            write_markdown(target, fields, batches, rows.key)
            files = sum(entry.name.endswith(".md") for entry in os.scandir(target))
        if stale := files - report.rows:
            report.notes.append(f"Other Markdown files that were in the folder remain: {stale:,}.")
    elif format == "xlsx" and target:
        import_extra("xlsxwriter", "xlsx")
        from pipeline.deliver.xlsx import check_size, write_xlsx

        check_size(0 if unfinished or unnest or dedupe or query else states[0].rows, len(fields))
        with _draft_of(target) as draft:
            write_xlsx(draft, fields, batches, report)
    else:
        with _opened(target) as stream:
            if format == "csv":
                # Without the mark, Excel reads a file in the system's legacy encoding.
                stream.write(codecs.BOM_UTF8 if target and not verbatim else b"")
                write_csv(stream, fields, batches, report, verbatim)
            elif format == "parquet":
                with pq.ParquetWriter(stream, pa.schema(fields), compression="zstd") as writer:
                    for batch in batches:
                        writer.write_batch(batch.select(columns))
            else:
                write_json_lines(stream, fields, batches)
    report.seconds = time.monotonic() - started
    return report


def _check_format(file: str | os.PathLike[str], chosen: str | None) -> str:
    if chosen and chosen not in (*_FORMATS, "markdown"):
        raise UsageError(
            f'"{chosen}" is not a format. Choose csv, jsonl, xlsx, parquet or markdown.'
        )
    found = chosen or ("csv" if file == "-" else Path(file).suffix.lower()[1:])
    if not chosen and found not in _FORMATS:
        raise UsageError(
            f"{file} names no format. End the name in .csv, .jsonl, .xlsx or .parquet."
        )
    if file == "-" and found in ("xlsx", "parquet", "markdown"):
        raise UsageError(f"{found} cannot go to stdout. Name a file, or choose csv or jsonl.")
    return found


def _check_target(file: str | os.PathLike[str], datasets: list[Report], format: str) -> Path:
    if "://" in os.fspath(file):
        raise UsageError("An export goes to a file, not to a URL. Name a path on this machine.")
    target = Path(os.path.realpath(os.path.expanduser(file)))
    kind, fits = (
        ("folder", os.path.isdir) if format == "markdown" else ("regular file", os.path.isfile)
    )
    if os.path.exists(target) and not fits(target):
        raise UsageError(f"{file} exists and is not a {kind}. Choose another name.")
    if any(target.is_relative_to(Path(each.out).resolve()) for each in datasets):
        raise UsageError(
            f"{file} is inside the dataset, where Parquet readers would trip over it. "
            "Put it beside the dataset's folder."
        )
    return target


def _counted(batches: Iterable[pa.RecordBatch], report: ExportReport) -> Iterator[pa.RecordBatch]:
    for batch in small_batches(batches):
        report.rows += len(batch)
        yield batch


class _Terminal(io.RawIOBase):
    """Stdout, where a page's text must not act as a command. It is given whole lines."""

    def write(self, lines: Any) -> int:
        sys.stdout.write(without_controls(bytes(lines).decode()))
        return len(lines)


@contextmanager
def _opened(target: Path | None) -> Iterator[BinaryIO]:
    if target:
        with _draft_of(target) as draft, draft.open("wb") as file:
            yield file
        return
    sys.stdout.flush()
    is_piped = hasattr(sys.stdout, "buffer") and not sys.stdout.isatty()
    yield sys.stdout.buffer if is_piped else cast(BinaryIO, _Terminal())
    sys.stdout.flush()


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """A path to write to, in a folder of its own. It takes the target's place once it is whole."""
    folder = target.with_name(f".pipeline-export-{uuid.uuid4().hex[:8]}")
    try:
        with _failing_at(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            # On Windows, a file from a private folder stays private wherever it is moved.
            folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
            with replacing(target, folder / "draft") as draft:
                yield draft
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _failing_at(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Could not export to {target}: {error.strerror or error}. Check the path, the free "
            "space, and that no program has the file open."
        ) from error
