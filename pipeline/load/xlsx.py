"""Excel workbooks. Every cell is written with its type, so no text can become a formula.

Arrow makes the XML of a whole column at once. The libraries for this format take a Python call a
cell, which is many times slower.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import UsageError
from pipeline.load import texts, xlsx_parts
from pipeline.load.reports import ExportReport
from pipeline.load.texts import constant, join

MAX_ROWS = 1_048_575  # Below the header.
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_DIGITS = 15
# Without a format, Excel shows a longer bar code as 4.00638E+12.
_MAX_PLAIN_DIGITS = 11
# Excel counts days from 1900. It differs from other spreadsheets before March of that year.
_DAY_OF_1970, _FIRST_DAY = 25_569, 61
_MICROSECONDS_A_DAY = 86_400 * 10**6
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
# What XML cannot hold is written as _x0001_. Text that looks like that has its first _ written so.
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_LIKE_AN_ESCAPE = "x[0-9a-fA-F]{4}"
_TO_ESCAPE = re.compile(f"{_NOT_XML}|_(?={_LIKE_AN_ESCAPE}(_|{_NOT_XML}))")
_INSTEAD = "export to .csv or .jsonl"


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
    """One sheet, with a header. A temporary file goes beside `path`."""
    sheet, width, height = path.with_name("sheet.xml"), len(fields), 1
    with sheet.open("wb") as file:
        file.write(xlsx_parts.sheet_start(width, height))
        names = (pa.repeat(constant(field.name), 1) for field in fields)
        file.write(_rows([_text_cells(name, xlsx_parts.BOLD) for name in names], 1))
        for batch in batches:
            check_size(height - 1 + len(batch), width)
            file.write(_rows([_cells(batch, field, report) for field in fields], height + 1))
            height += len(batch)
        file.write(xlsx_parts.sheet_end(width, height))
        file.seek(0)
        file.write(xlsx_parts.sheet_start(width, height))
    xlsx_parts.pack(path, sheet, width, height)
    if report.as_text:
        report.notes.append(
            f"Numbers of over {_MAX_DIGITS} digits and dates before March 1900, which Excel would "
            f"change, are stored as text: {report.as_text:,}."
        )


def _rows(columns: Sequence[pa.Array], first: int) -> pa.Buffer:
    """The XML of rows. `columns` have each cell's XML from after its address, or null."""
    numbers = pa.arange(first, first + len(columns[0])).cast(pa.string())
    cells = (
        join(f'<c r="{xlsx_parts.column_letters(place)}', numbers, '"', column)
        for place, column in enumerate(columns, 1)
    )
    return texts.end_to_end(join('<row r="', numbers, '">', *cells, "</row>", null=""))


def _cells(batch: pa.RecordBatch, field: pa.Field, report: ExportReport) -> pa.Array:
    values = batch[field.name]
    if pa.types.is_list(values.type):
        values = texts.as_json(values, texts.is_json(field))
    if pa.types.is_string(values.type):
        _check_lengths(values, field.name, batch)
        return _text_cells(values)
    if pa.types.is_boolean(values.type):
        return _number_cells(values.cast(pa.int8()), ' t="b"')
    if pa.types.is_temporal(values.type):
        cells, is_changed = _dates(values)
    elif pa.types.is_floating(values.type):
        cells, is_changed = _number_cells(values), pc.invert(pc.is_finite(values))
    else:
        cells, is_changed = _exact_numbers(texts.plain(values))
    if changed := is_changed.true_count:
        report.as_text += changed
        return pc.if_else(is_changed, _text_cells(texts.plain(values)), cells)
    return cells


def _number_cells(numbers: pa.Array, attributes: pa.Array | str = "") -> pa.Array:
    return join(attributes, "><v>", numbers.cast(pa.string()), "</v></c>")


def _dates(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Their cells, and which of them Excel would change."""
    microseconds = values.cast(pa.timestamp("us")).cast(pa.int64()).cast(pa.float64(), safe=False)
    days = pc.add(pc.divide(microseconds, constant(_MICROSECONDS_A_DAY)), constant(_DAY_OF_1970))
    style = xlsx_parts.MOMENT if pa.types.is_timestamp(values.type) else xlsx_parts.DAY
    return _number_cells(days, style), pc.less(days, constant(_FIRST_DAY))


def _exact_numbers(numbers: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Their cells, and which of them Excel would change."""
    is_long = pc.greater(pc.binary_length(numbers), constant(_MAX_PLAIN_DIGITS))
    if not is_long.true_count:
        return _number_cells(numbers), is_long
    is_code = pc.and_not(is_long, pc.match_substring(numbers, "."))
    style = pc.if_else(is_code, constant(xlsx_parts.WHOLE), constant(""))
    digits = pc.binary_length(pc.ascii_trim(pc.replace_substring(numbers, ".", ""), "-0"))
    return _number_cells(numbers, style), pc.greater(digits, constant(_MAX_DIGITS))


def _text_cells(values: pa.Array, style: str = "") -> pa.Array:
    if pc.match_substring_regex(values, f"{_NOT_XML}|_{_LIKE_AN_ESCAPE}_").true_count:
        values = texts.mended(values, lambda text: _TO_ESCAPE.sub(_escape, text))
    values = texts.replaced(values, _ENTITIES)
    return join(f'{style} t="inlineStr"><is><t xml:space="preserve">', values, "</t></is></c>")


def _escape(character: re.Match[str]) -> str:
    return f"_x{ord(character[0]):04X}_"


def _check_lengths(values: pa.Array, name: str, batch: pa.RecordBatch) -> None:
    # Excel counts UTF-16 units. A text has no more of those than it has bytes.
    is_suspect = pc.greater(pc.binary_length(values), constant(_MAX_CELL_LENGTH))
    for row in pc.indices_nonzero(is_suspect).to_pylist():
        if (length := len(values[row].as_py().encode("utf-16-le")) // 2) > _MAX_CELL_LENGTH:
            raise UsageError(
                f'An Excel cell has a limit of {_MAX_CELL_LENGTH:,} characters, and "{name}" has '
                f"{length:,} in {batch['_path'][row].as_py()!r}. Nothing was written: choose "
                f"the other columns with --column, or {_INSTEAD}."
            )
