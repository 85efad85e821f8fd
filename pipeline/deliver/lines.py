"""CSV and JSON Lines."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.deliver import texts
from pipeline.deliver.reports import ExportReport

# Spreadsheets skip white space before a formula, and East Asian ones take the wide signs too.
_LIKE_A_FORMULA = r"^([\t\r]|[\x00-\x20\p{Z}\x{feff}]*[-=+@－＝＋＠])"
# Excel splits at semicolons in many languages. It then ignores our quotes, and starts a cell after
# any semicolon or line break. A sign there is harmless without a call or a link to a program.
_INNER_FORMULA = r'([;\r\n][\t"\p{Z}]*)([=＝]|[-+@－＋＠][^;\r\n]*?(?:[\pL\d]\(|\|))'


def write_csv(
    file: BinaryIO,
    fields: Sequence[pa.Field],
    batches: Iterable[pa.RecordBatch],
    report: ExportReport,
    verbatim: bool,
) -> None:
    """RFC 4180 in UTF-8. Text is always quoted, which tells an empty one from null."""

    def cells(values: pa.Array, is_json: bool = False) -> pa.Array:
        if pa.types.is_nested(values.type):
            values = texts.as_json(values, is_json)
        elif not pa.types.is_string(values.type):
            return texts.plain(values)
        if not verbatim:
            values = _defused(values, report)
        return texts.join('"', texts.replaced(values, {'"': '""'}), '"')

    def write(columns: list[pa.Array]) -> None:
        # Readers skip an empty line.
        null = '""' if len(columns) == 1 else ""
        ends = [*[","] * (len(columns) - 1), "\r\n"]
        pieces = (piece for pair in zip(columns, ends, strict=True) for piece in pair)
        _write(file, texts.join(*pieces, null=null))

    write([cells(pa.repeat(texts.constant(field.name), 1)) for field in fields])
    for batch in batches:
        write([cells(batch[field.name], texts.is_json(field)) for field in fields])
    if report.as_text:
        report.notes.append(
            f"Texts that a spreadsheet would take for a formula, and that now have an "
            f"apostrophe: {report.as_text:,}. For other programs, pass --verbatim."
        )


def _defused(values: pa.Array, report: ExportReport) -> pa.Array:
    starts = pc.match_substring_regex(values, _LIKE_A_FORMULA)
    holds = pc.match_substring_regex(values, _INNER_FORMULA)
    report.as_text += pc.or_(starts, holds).true_count
    if holds.true_count:
        values = pc.replace_substring_regex(values, _INNER_FORMULA, r"\1'\2")
    return pc.if_else(starts, texts.join("'", values), values) if starts.true_count else values


def write_json_lines(
    file: BinaryIO, fields: Sequence[pa.Field], batches: Iterable[pa.RecordBatch]
) -> None:
    """One object a line, in UTF-8."""
    for batch in batches:
        _write(file, texts.as_objects(fields, (batch[field.name] for field in fields), "\n"))


def _write(file: BinaryIO, lines: pa.Array) -> None:
    """The lines lie end to end in Arrow's buffer, just as the file wants them."""
    file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
