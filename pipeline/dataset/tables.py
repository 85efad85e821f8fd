"""A commit's content in memory: rows, the inputs that gave them, and their problems.

Every table has the column `_owner`, the key of the input that a record came from. Dropping an
input is therefore one filter, whatever kind of source it belongs to.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.report import Counts, headers_seen

OWNER = pa.field("_owner", pa.uint64())
# When a row's page was captured, in microseconds since 1970. Like the owner, the ledger keeps it.
CAPTURED = pa.field("_pipeline_captured", pa.int64())
INPUTS = pa.schema([
    OWNER,
    ("path", pa.string()),
    ("extracted", pa.int64()),
    # Null once the input is read to its end.
    ("resume_at", pa.int64()),
    # Null: never read it again. Else the limits under which it failed, or "always".
    ("retry", pa.string()),
    # The URLs that its links took from other pages, by their escaped paths, and the zip of those.
    ("links", pa.map_(pa.string(), pa.string())),
    ("zipped", pa.list_(pa.string())),
])  # fmt: skip
PROBLEMS = pa.schema([
    OWNER,
    ("path", pa.string()),
    # failed, skipped, row, value or header.
    ("kind", pa.string()),
    ("message", pa.string()),
    ("field", pa.string()),
    # The row within its page, or the byte offset of a log line.
    ("row", pa.int64()),
    ("raw", pa.string()),
    ("reason", pa.string()),
])  # fmt: skip


def table_of(records: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Records, each in the schema's order, as a table."""
    return pa.table(list(zip(*records, strict=True)) or [()] * len(schema), schema=schema)


def split_rows(rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The columns that users see, and those that only the ledger keeps."""
    hidden = [name for name in (OWNER.name, CAPTURED.name) if name in rows.column_names]
    return rows.drop_columns(hidden), rows.select(hidden)


def sorted_by(table: pa.Table, columns: Sequence[str]) -> pa.Table:
    """The table in ascending order. Sorting joins a column's chunks, which may need wider types."""
    if not columns:
        return table
    fields = [
        field.with_type(_widened(field.type)) if column.nbytes >= 2**31 else field
        for field, column in zip(table.schema, table.columns, strict=True)
    ]
    return table.cast(pa.schema(fields)).sort_by([(name, "ascending") for name in columns])


def _widened(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_widened(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_widened(field.type)) for field in kind)
    return {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(kind, kind)


class BatchTables(NamedTuple):
    """What a batch gives, and what a commit stores."""

    rows: pa.Table
    inputs: pa.Table
    problems: pa.Table

    @classmethod
    def join(cls, pieces: Sequence["BatchTables"]) -> "BatchTables":
        """All of `pieces` together."""
        return cls(
            *(pa.concat_tables(t, promote_options="default") for t in zip(*pieces, strict=True))
        )

    def without(self, owners: Collection[int]) -> "BatchTables":
        """These tables less everything that came from the inputs `owners`."""
        if not owners:
            return self
        gone = pa.array(owners, OWNER.type)
        return BatchTables(*(t.filter(pc.invert(pc.is_in(t[OWNER.name], gone))) for t in self))

    def with_paths(self, paths: Mapping[int, str]) -> "BatchTables":
        """These tables after the inputs that are the keys of `paths` have moved there."""
        owners, names = pa.array(paths, OWNER.type), pa.array(paths.values(), pa.string())

        def moved(table: pa.Table, column: str) -> pa.Table:
            new = pc.coalesce(names.take(pc.index_in(table[OWNER.name], owners)), table[column])
            return table.set_column(table.column_names.index(column), column, new)

        return BatchTables(*map(moved, self, ("_path", "path", "path")))

    def with_page_paths(self, paths: Mapping[tuple[int, str], str]) -> "BatchTables":
        """These tables with new paths for the pages that `paths` names by owner and path."""

        def renamed(table: pa.Table, column: str) -> pa.Table:
            pages = zip(table[OWNER.name].to_pylist(), table[column].to_pylist(), strict=True)
            new = pa.array([paths.get(page, page[1]) for page in pages], pa.string())
            index = table.column_names.index(column)
            return table.set_column(index, table.field(index), new)

        return BatchTables(renamed(self.rows, "_path"), self.inputs, renamed(self.problems, "path"))

    def counts(self) -> Counts:
        """The tallies that reports add up."""
        kinds = self.problems["kind"]
        tally, is_skipped = _tally(kinds), pc.equal(kinds, "skipped")
        # A spec may have a field of the name that a log's own column has.
        places = ("_row",) if "_row" in self.rows.column_names else ("_log", "_offset")
        columns = {
            name: column
            for name, column in _with_inner_columns(self.rows.column_names, self.rows.columns)
            if name not in ("_path", "_url", *places, OWNER.name, CAPTURED.name)
        }
        missing = self.problems.filter(pc.equal(kinds, "header")) if tally["header"] else None
        return Counts(
            extracted=pc.sum(self.inputs["extracted"], min_count=0).as_py(),
            skipped=tally["skipped"],
            failed=tally["failed"],
            rows=len(self.rows),
            dropped_rows=tally["row"],
            unconverted=tally["value"],
            guessed_encodings=tally["encoding"],
            filled={name: _filled(column) for name, column in columns.items()},
            records={
                n: len(each) for n, each in columns.items() if n not in self.rows.schema.names
            },
            headers_seen=headers_seen(missing.to_pylist() if missing else ()),
            skip_reasons=dict(_tally(self.problems["message"].filter(is_skipped))),
            skip_codes=dict(_tally(self.problems["reason"].filter(is_skipped))),
        )


def is_nested(kind: pa.DataType) -> bool:
    """Whether a column of this type is a list of records."""
    return bool(pa.types.is_list(kind) and pa.types.is_struct(kind.value_type))


def field_paths(fields: Iterable[pa.Field]) -> dict[str, list[pa.Field]]:
    """Each field by its full name, such as `offers.price`, with the fields that lead to it."""
    paths = {}
    for field in fields:
        paths[field.name] = [field]
        inner = field_paths(field.type.value_type) if is_nested(field.type) else {}
        paths |= {f"{field.name}.{name}": [field, *path] for name, path in inner.items()}
    return paths


def _with_inner_columns(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray]
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each column, and after a nested one those of its records, as in `offers.price`."""
    for name, column in zip(names, columns, strict=True):
        yield name, column
        if is_nested(column.type):
            inner = [f"{name}.{field.name}" for field in column.type.value_type]
            yield from _with_inner_columns(inner, pc.list_flatten(column).flatten())


def _tally(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({each["values"]: each["counts"] for each in pc.value_counts(column).to_pylist()})


def _filled(column: pa.ChunkedArray) -> int:
    is_list = pa.types.is_list(column.type)
    return len(rows_with_value(column)) if is_list else int(len(column) - column.null_count)


def rows_with_value(column: pa.ChunkedArray) -> pa.Array:
    """Their numbers. A list has a value if one of its items is not null."""
    if pa.types.is_list(column.type):
        rows = pc.list_parent_indices(column).filter(pc.is_valid(pc.list_flatten(column)))
        return pc.unique(rows)
    return pc.indices_nonzero(pc.is_valid(column).combine_chunks())
