"""Exporting a dataset to one file."""

import codecs
import io
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa

from pipeline.dataset.read import Dataset, open_dataset
from pipeline.dataset.tables import is_nested
from pipeline.deliver.lines import write_csv, write_json_lines
from pipeline.deliver.reports import ExportReport
from pipeline.deliver.rows import check_columns, small_batches
from pipeline.deliver.unnest import Unnested
from pipeline.display import without_controls
from pipeline.errors import RunError, UsageError, import_extra
from pipeline.spec.model import BUILT_IN_COLUMNS
from pipeline.storage.atomic import replacing

_FORMATS = ("csv", "jsonl", "ndjson", "xlsx")


def export(
    out: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    unnest: str | None = None,
    verbatim: bool = False,
    format: str | None = None,
) -> ExportReport:
    """Write the dataset `out`, or its `columns`, to a .csv, .jsonl or .xlsx file, in flat memory.

    The file appears whole or not at all. A CSV file is made for spreadsheets: it starts with a
    byte order mark, and text that looks like a formula gets an apostrophe. With `verbatim` it has
    neither. The `file` "-" is stdout, which gets CSV without the mark unless `format` is "jsonl".
    With `unnest`, there is a row for each record of that nested field.
    """
    started = time.monotonic()
    dataset = open_dataset(out)
    state, schema = dataset.report, dataset.schema
    target = None if file == "-" else _check_target(file, Path(state.out))
    format = _check_format(file, format)
    unnested = None
    if unnest:
        key = (*dataset.definition.key, *BUILT_IN_COLUMNS)
        unnested = Unnested(schema, unnest, [f.name for f in schema if not is_nested(f.type)], key)
        schema = unnested.schema
    columns = [columns] if isinstance(columns, str) else list(columns or schema.names)
    check_columns(columns, schema)
    report = ExportReport(file=os.fspath(file), unfinished=state.state != "complete")
    batches = _batches(dataset, unnested, report)
    fields = list(map(schema.field, columns))
    if format == "xlsx":
        assert target
        import_extra("xlsxwriter", "xlsx")
        from pipeline.deliver.xlsx import check_size, write_xlsx

        check_size(0 if report.unfinished or unnest else state.rows, len(fields))
        with _draft_of(target) as draft:
            write_xlsx(draft, fields, batches, report)
    else:
        with _opened(target) as stream:
            if format == "csv":
                # Without the mark, Excel reads a file in the system's legacy encoding.
                stream.write(codecs.BOM_UTF8 if target and not verbatim else b"")
                write_csv(stream, fields, batches, report, verbatim)
            else:
                write_json_lines(stream, fields, batches)
    report.seconds = time.monotonic() - started
    return report


def _check_format(file: str | os.PathLike[str], chosen: str | None) -> str:
    if chosen and chosen not in _FORMATS:
        raise UsageError(f'"{chosen}" is not a format. Choose csv, jsonl or xlsx.')
    found = chosen or ("csv" if file == "-" else Path(file).suffix.lower()[1:])
    if found not in _FORMATS:
        raise UsageError(f"{file} names no format. End the name in .csv, .jsonl or .xlsx.")
    if (file, found) == ("-", "xlsx"):
        raise UsageError("A workbook cannot go to stdout. Name a file, or choose csv or jsonl.")
    return found


def _check_target(file: str | os.PathLike[str], dataset: Path) -> Path:
    if "://" in os.fspath(file):
        raise UsageError("An export goes to a file, not to a URL. Name a path on this machine.")
    target = Path(os.path.realpath(os.path.expanduser(file)))
    if os.path.exists(target) and not os.path.isfile(target):
        raise UsageError(f"{file} exists and is not a regular file. Choose another name.")
    if target.is_relative_to(dataset.resolve()):
        raise UsageError(
            f"{file} is inside the dataset, where Parquet readers would trip over it. "
            "Put it beside the dataset's folder."
        )
    return target


def _batches(
    dataset: Dataset, unnested: Unnested | None, report: ExportReport
) -> Iterator[pa.RecordBatch]:
    rows = small_batches(dataset.ordered_batches())
    if unnested:
        rows = small_batches(each for batch in rows for each in unnested.batches(batch))
    for batch in rows:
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
        target.parent.mkdir(parents=True, exist_ok=True)
        # On Windows, a file from a private folder stays private wherever it is moved.
        folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
        with replacing(target, folder / "draft") as draft:
            yield draft
    except OSError as error:
        raise RunError(
            f"Could not export to {target}: {error.strerror or error}. Check the path, the free "
            "space, and that no program has the file open."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
