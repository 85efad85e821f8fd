"""Exporting a dataset to one file."""

import itertools
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from pipeline.dataset.read import Dataset, open_dataset
from pipeline.dataset.tables import is_nested, sorted_by
from pipeline.deliver.lines import write_csv, write_json_lines
from pipeline.deliver.reports import ExportReport
from pipeline.deliver.rows import check_columns, small_batches
from pipeline.deliver.unnest import Unnested
from pipeline.errors import RunError, UsageError, import_extra
from pipeline.spec.model import BUILT_IN_COLUMNS
from pipeline.storage.atomic import replacing

_SUFFIXES = (".csv", ".jsonl", ".ndjson", ".xlsx")
_SORTED_UP_TO_BYTES = 32 << 20


def export(
    out: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    unnest: str | None = None,
    verbatim: bool = False,
) -> ExportReport:
    """Write the dataset `out`, or its `columns`, to a .csv, .jsonl or .xlsx file, in flat memory.

    The file appears whole or not at all. A CSV file is made for spreadsheets: it starts with a
    byte order mark, and text that looks like a formula gets an apostrophe. With `verbatim` it has
    neither. With `unnest`, there is a row for each record of that nested field.
    """
    started = time.monotonic()
    dataset = open_dataset(out)
    state, schema = dataset.report, dataset.schema
    target, suffix = _check_target(file, Path(state.out))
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
    with _draft_of(target) as draft:
        if suffix == ".csv":
            write_csv(draft, fields, batches, report, verbatim)
        elif suffix == ".xlsx":
            import_extra("xlsxwriter", "xlsx")
            from pipeline.deliver.xlsx import check_size, write_xlsx

            check_size(0 if report.unfinished or unnest else state.rows, len(fields))
            write_xlsx(draft, fields, batches, report)
        else:
            write_json_lines(draft, fields, batches)
    report.seconds = time.monotonic() - started
    return report


def _check_target(file: str | os.PathLike[str], dataset: Path) -> tuple[Path, str]:
    if "://" in os.fspath(file):
        raise UsageError("An export goes to a file, not to a URL. Name a path on this machine.")
    if (suffix := Path(file).suffix.lower()) not in _SUFFIXES:
        raise UsageError(f"{file} names no format. End the name in .csv, .jsonl or .xlsx.")
    target = Path(os.path.realpath(os.path.expanduser(file)))
    if os.path.exists(target) and not os.path.isfile(target):
        raise UsageError(f"{file} exists and is not a regular file. Choose another name.")
    if target.is_relative_to(dataset.resolve()):
        raise UsageError(
            f"{file} is inside the dataset, where Parquet readers would trip over it. "
            "Put it beside the dataset's folder."
        )
    return target, suffix


def _batches(
    dataset: Dataset, unnested: Unnested | None, report: ExportReport
) -> Iterator[pa.RecordBatch]:
    """A dataset that fits in memory comes in the source's order, and a larger one as stored."""
    batches, head, size = dataset.batches(), [], 0
    for batch in batches:
        head.append(batch)
        if (size := size + batch.nbytes) > _SORTED_UP_TO_BYTES:
            break
    else:
        if head:
            head = sorted_by(pa.Table.from_batches(head), dataset.definition.order).to_batches()
    rows = small_batches(itertools.chain(head, batches))
    if unnested:
        rows = small_batches(each for batch in rows for each in unnested.batches(batch))
    for batch in rows:
        report.rows += len(batch)
        yield batch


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
