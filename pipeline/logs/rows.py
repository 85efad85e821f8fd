"""The tables of one batch of log lines, as they grow."""

from functools import partial

import numpy as np
import pyarrow as pa

from pipeline.dataset.tables import INPUTS, OWNER, PROBLEMS, BatchTables, table_of
from pipeline.job.batch import RETRY_ALWAYS
from pipeline.logs.columns import Columns, as_text, column_type
from pipeline.logs.formats import translated_format
from pipeline.logs.split import BadLines
from pipeline.logs.text import Spans, Text, arrow
from pipeline.reasons import Reason
from pipeline.sources.base import Input

_MAX_RAW_BYTES = 2000
_PLACE = [("_path", pa.string()), ("_log", pa.int64()), ("_offset", pa.int64())]


def schema_of(names: list[str]) -> pa.Schema:
    """That of rows with the columns `names`."""
    return pa.schema([*((name, column_type(name)) for name in names), *_PLACE, OWNER])


class LogRows:
    """Every line that is added becomes a row, or else a failed or skipped problem."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._schema = names, schema_of(names)
        self._rows: list[pa.RecordBatch] = []
        self._problems: list[pa.RecordBatch] = []
        self._inputs: list[tuple[object, ...]] = []
        self._extracted = 0

    def add(self, source: Input, columns: Columns) -> None:
        """Take a block of `source`."""
        requests = columns.requests
        if count := len(requests.offsets):
            arrays = [
                *(columns[name] for name in self._names),
                _repeat(source.path, pa.string(), count),
                _repeat(source.stamp, pa.int64(), count),
                arrow(requests.offsets),
                _repeat(source.key, OWNER.type, count),
            ]
            self._rows.append(pa.record_batch(arrays, schema=self._schema))
            self._extracted += count
            for name, offsets, raw in columns.unconverted:
                self._note(source, "value", "bad_value", "not a number", offsets, raw, name)
        for name, bad in requests.incomplete():
            self._note(source, "value", "bad_value", *_describe(bad, requests.text), name)
        for bad in requests.rejects:
            self._note(source, "failed", "damaged", *_describe(bad, requests.text))
        if len(requests.blanks):
            reason = "not a request" if requests.form is translated_format() else "empty"
            self._note(source, "skipped", "empty", reason, arrow(requests.blanks))

    def fail(self, source: Input, message: str, offset: int | None = None) -> None:
        """Record that `source` cannot be read, or not past `offset`."""
        self._note(source, "failed", "unreadable", message, pa.array([offset], pa.int64()))

    def close(self, source: Input, resume_at: int | None = None) -> None:
        """This batch is done with `source`."""
        retry = RETRY_ALWAYS if source.fault else None
        self._inputs.append(
            (source.key, source.path, self._extracted, resume_at, retry, None, None)
        )
        self._extracted = 0

    def result(self) -> BatchTables:
        """All that was added."""
        return BatchTables(
            pa.Table.from_batches(self._rows, self._schema),
            table_of(self._inputs, INPUTS),
            pa.Table.from_batches(self._problems, PROBLEMS),
        )

    def _note(
        self,
        source: Input,
        kind: str,
        reason: Reason,
        message: str,
        offsets: pa.Array,
        raw: pa.Array | None = None,
        field: str | None = None,
    ) -> None:
        values = [source.key, source.path, kind, message, field]
        same = map(partial(_repeat, count=len(offsets)), values, PROBLEMS.types)
        raw = pa.nulls(len(offsets), pa.string()) if raw is None else raw
        reasons = _repeat(reason, pa.string(), len(offsets))
        self._problems.append(pa.record_batch([*same, offsets, raw, reasons], schema=PROBLEMS))


def _describe(bad: BadLines, text: Text) -> tuple[str, pa.Array, pa.Array]:
    start, end = bad.lines
    raw = text.copy(Spans(start, np.minimum(end, start + _MAX_RAW_BYTES)))
    return bad.reason, arrow(bad.offsets), as_text(raw)


def _repeat(value: object, kind: pa.DataType, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, kind), count)
