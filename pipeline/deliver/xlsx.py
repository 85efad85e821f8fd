"""Excel workbooks. Every cell is written with its type, so no text can become a formula."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from pipeline.deliver import texts
from pipeline.deliver.reports import ExportReport
from pipeline.errors import UsageError

MAX_ROWS = 1_048_575  # Below the header.
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_DIGITS = 15
# Excel has no earlier years, and it differs from other spreadsheets over February 1900.
_FIRST_DAY = date(1900, 3, 1).toordinal()
_INSTEAD = "export to .csv or .jsonl"


class _Exact(str):
    """The digits of an integer or a decimal."""


def check_size(rows: int, columns: int) -> None:
    """Refuse what does not fit on a sheet."""
    for unit, size, limit in (("rows", rows, MAX_ROWS), ("columns", columns, _MAX_COLUMNS)):
        if size > limit:
            raise UsageError(
                f"An Excel sheet has a limit of {limit:,} {unit} of data, and the dataset has at "
                f"least {size:,}. Nothing was written: {_INSTEAD}."
            )


def write_xlsx(
    path: Path, fields: Sequence[pa.Field], batches: Iterable[pa.RecordBatch], report: ExportReport
) -> None:
    """One sheet, with a header. Temporary files go beside `path`."""
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    book = xlsxwriter.Workbook(path, options)
    sheet = _Sheet(book, fields, report)
    try:
        for batch in batches:
            sheet.append(batch)
        sheet.cells.autofilter(0, 0, sheet.rows, len(fields) - 1)
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    finally:
        # Close the sheet's temporary file directly. Closing the workbook would compress it first.
        sheet.cells.row_data_fh.close()
    if report.as_text:
        report.notes.append(
            f"Numbers of over {_MAX_DIGITS} digits and dates before March 1900, which Excel would "
            f"change, are stored as text: {report.as_text:,}."
        )


class _Sheet:
    def __init__(self, book: Any, fields: Sequence[pa.Field], report: ExportReport) -> None:
        self.cells, self.rows = book.add_worksheet("data"), 0
        self._fields, self._report = fields, report
        self._day = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._whole = book.add_format({"num_format": "0"})
        bold = book.add_format({"bold": True})
        self.cells.freeze_panes(1, 0)
        # A date in too narrow a column shows as ####.
        self.cells.set_column(0, len(fields) - 1, 20)
        for column, field in enumerate(fields):
            self.cells.write_string(0, column, field.name, bold)

    def append(self, batch: pa.RecordBatch) -> None:
        check_size(self.rows + len(batch), len(self._fields))
        columns = (_values(batch, field) for field in self._fields)
        for values in zip(*columns, strict=True):
            self.rows += 1
            for column, value in enumerate(values):
                if value is not None:
                    self._write(self.rows, column, value)

    def _write(self, row: int, column: int, value: object) -> None:
        match value:
            case _Exact() if len(value.replace(".", "").strip("-0")) <= _MAX_DIGITS:
                # Without a format, Excel shows a bar code as 4.00638E+12.
                style = self._whole if len(value) > 11 and "." not in value else None
                self.cells.write_number(row, column, float(value), style)
            case bool():
                self.cells.write_boolean(row, column, value)
            case float() if math.isfinite(value):
                self.cells.write_number(row, column, value)
            case date() if value.toordinal() >= _FIRST_DAY:
                style = self._moment if isinstance(value, datetime) else self._day
                self.cells.write_datetime(row, column, value, style)
            case _:
                self._report.as_text += type(value) is not str
                text = value.isoformat() if isinstance(value, date) else str(value)
                self.cells.write_string(row, column, text)


def _values(batch: pa.RecordBatch, field: pa.Field) -> list[Any]:
    values, kind = batch[field.name], field.type
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return [text and _Exact(text) for text in texts.plain(values).to_pylist()]
    if pa.types.is_nested(kind):
        values = texts.as_json(values, texts.is_json(field))
    found: list[Any] = (texts.in_utc(values) if pa.types.is_timestamp(kind) else values).to_pylist()
    if pa.types.is_string(values.type):
        _check_lengths(found, field.name, batch)
    return found


def _check_lengths(strings: list[str | None], name: str, batch: pa.RecordBatch) -> None:
    for row, text in enumerate(strings):
        # Excel counts UTF-16 units, of which an emoji has two.
        if text is None or len(text) <= _MAX_CELL_LENGTH // 2:
            continue
        if (length := len(text.encode("utf-16-le")) // 2) > _MAX_CELL_LENGTH:
            place = repr(batch["_path"][row].as_py()) if "_path" in batch.schema.names else "a row"
            raise UsageError(
                f'An Excel cell has a limit of {_MAX_CELL_LENGTH:,} characters, and "{name}" has '
                f"{length:,} in {place}. Nothing was written: choose "
                f"the other columns with --column, or {_INSTEAD}."
            )
