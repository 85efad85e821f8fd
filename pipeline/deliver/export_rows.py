"""The rows that an export writes: a dataset's, unnested or without repeats, or a query's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from pipeline.dataset.read import Dataset
from pipeline.dataset.tables import is_nested
from pipeline.deliver import texts
from pipeline.deliver.reports import ExportReport
from pipeline.deliver.rows import check_columns, small_batches
from pipeline.deliver.unnest import Unnested
from pipeline.errors import RunError, UsageError
from pipeline.spec.model import BUILT_IN_COLUMNS

_WRITABLE_TYPES = ("int", "uint", "float", "double", "decimal", "bool", "date", "timestamp")


class ExportRows(NamedTuple):
    """`usual` are the columns to write if none are named. `key` tells the rows apart."""

    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]
    usual: Sequence[str]
    key: Sequence[str] = ()


def stored_rows(
    dataset: Dataset, unnest: str | None, dedupe: str | None, format: str, report: ExportReport
) -> ExportRows:
    """The dataset's rows, or the records of `unnest`."""
    schema, key, unnested = dataset.schema, dataset.definition.order, None
    whole_texts = []
    if unnest:
        kept = [field.name for field in schema if not is_nested(field.type)]
        unnested = Unnested(schema, unnest, kept, (*dataset.definition.key, *BUILT_IN_COLUMNS))
        schema, key = unnested.schema, (*key, *unnested.positions)
        if unnested.are_sections:
            whole_texts = [
                f.name for f in schema if texts.spec_type(f) in ("text", "markdown", "html")
            ]
    elif format == "markdown" and "markdown" in schema.names:
        whole_texts = ["text", "sections"]  # A preset's copies of the body.

    def batches() -> Iterator[pa.RecordBatch]:
        rows = small_batches(dataset.ordered_batches())
        return (each for batch in rows for each in unnested.batches(batch)) if unnested else rows

    def without_repeats(name: str) -> Iterator[pa.RecordBatch]:
        from pipeline.deliver.dedupe import repeats

        parts = dataset._parts()
        found = repeats(b[name][n : n + 500] for b in batches() for n in range(0, len(b), 500))
        report.duplicates = int(found.sum())
        again = batches()
        if dataset._parts() != parts:
            raise RunError("The dataset changed during the export. Try again after its run.")
        for batch in again:
            yield batch.filter(~found[: len(batch)])
            found = found[len(batch) :]

    if dedupe:
        check_columns([dedupe], schema)
        if not pa.types.is_string(schema.field(dedupe).type):
            raise UsageError(f'"{dedupe}" is not a column of text. Name one that is to --dedupe.')
    usual = [name for name in schema.names if name not in whole_texts]
    return ExportRows(schema, without_repeats(dedupe) if dedupe else batches(), usual, key)


def answered_rows(answer: Iterator[pa.RecordBatch], format: str) -> ExportRows:
    """A query's rows. Only Parquet holds all of DuckDB's types."""
    schema = next(answer).schema
    if format == "parquet":
        return ExportRows(schema, answer, schema.names)
    schema = pa.schema((field.name, _writable(field.type, field.name)) for field in schema)
    return ExportRows(schema, (batch.cast(schema) for batch in answer), schema.names)


def _writable(kind: pa.DataType, name: str) -> pa.DataType:
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_writable(kind.value_type, name))
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _writable(field.type, name)) for field in kind)
    if str(kind).startswith(("string", "dictionary", "time32", "time64", "null")):
        return pa.string()
    if not str(kind).startswith(_WRITABLE_TYPES):
        raise UsageError(f'"{name}" has the type {kind}. Add ::VARCHAR to it in the query.')
    return kind
