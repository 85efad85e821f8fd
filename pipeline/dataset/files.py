"""A commit's files: Parquet parts for the rows, and a ledger for its inputs and problems."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.dataset import layout
from pipeline.dataset.frames import with_pandas_hints
from pipeline.dataset.state import Commit, Definition, Part
from pipeline.dataset.tables import CAPTURED, OWNER, BatchTables, split_rows
from pipeline.dataset.upgrade import upgraded
from pipeline.errors import UsageError
from pipeline.storage.store import Store, read_bytes

# Once a column's dictionary is this large, its further values are stored plainly.
_DICTIONARY_BYTES = 4 * 2**20
_ROW_GROUP_BYTES = 8 * 2**20


class Encoded(NamedTuple):
    """A commit, and the files that must be in the store before it is recorded."""

    commit: Commit
    files: dict[str, bytes]


def encode(tables: BatchTables, definition: Definition, keep_empty: bool = False) -> Encoded:
    """A commit and its files. Their names are unique, so a retried batch overwrites nothing.

    With `keep_empty`, an empty table still gets a part, from which readers take the schema.
    """
    identity = uuid.uuid4().hex[-16:]
    groups = list(_partitions(tables.rows, definition.partition_by)) if len(tables.rows) else []
    if keep_empty and not groups:
        nulls = [None] * len(definition.partition_by)
        groups = [(layout.partition_folder(definition.partition_by, nulls), tables.rows)]
    parts, files = [], {}
    for number, (folder, rows) in enumerate(groups):
        content = _parquet(with_pandas_hints(split_rows(rows)[0]), definition)
        parts.append(Part(layout.part_path(folder, identity, number), len(rows), len(content)))
        files[layout.staged_name(parts[-1].path)] = content
    no_rows = tables.rows.slice(0, 0)
    owners = split_rows(pa.concat_tables([no_rows, *(rows for _, rows in groups)]))[1]
    sections = {
        "schema": no_rows,
        "owners": owners,
        "inputs": tables.inputs,
        "problems": tables.problems,
    }
    ledger = {name: _ipc(table) for name, table in sections.items()}
    files[layout.ledger_name(identity)] = msgspec.msgpack.encode(ledger)
    weight = sum(table.nbytes for table in tables)
    return Encoded(Commit(identity, parts, tables.counts(), weight), files)


def read_ledger(store: Store, commit: Commit, *sections: str) -> list[pa.Table]:
    """Some of a ledger's tables: schema, owners, inputs, problems."""
    name = layout.ledger_name(commit.id)
    try:
        ledger = msgspec.msgpack.decode(read_bytes(store, name))
        return [upgraded(one, pa.ipc.open_stream(ledger[one]).read_all()) for one in sections]
    except (FileNotFoundError, msgspec.DecodeError, pa.ArrowInvalid) as error:
        raise UsageError(
            f"{store.location}/{name} is missing or damaged ({error}). If a run is writing, try "
            "again; otherwise restore the file, or rebuild the dataset with --overwrite."
        ) from None


@contextmanager
def open_part(store: Store, part: Part) -> Iterator[pq.ParquetFile]:
    """A committed part. It may not have moved into `data` yet, or be moving just now."""
    published = f"{layout.DATA}/{part.path}"
    for name in (published, layout.staged_name(part.path), published):
        try:
            file = store.open(name)
            break
        except FileNotFoundError:
            continue
    else:
        raise UsageError(
            f"{store.location}/{published} is missing. If a run is writing, open the dataset "
            "again; otherwise run the job again, which restores the part."
        )
    try:
        with file:
            yield pq.ParquetFile(file)
    except (pa.ArrowInvalid, OSError) as error:
        raise UsageError(
            f"{store.location}/{published} is damaged or unreadable ({error}). "
            "Check the access to it, or delete it and run the job again, which restores it."
        ) from None


def read_part(store: Store, part: Part, columns: Sequence[str] | None = None) -> pa.Table:
    """A committed part's rows."""
    with open_part(store, part) as file:
        return file.read(columns, use_threads=False).replace_schema_metadata()


def read_commit(store: Store, commit: Commit) -> BatchTables:
    """Everything that `encode` stored."""
    empty, owners, inputs, problems = read_ledger(
        store, commit, "schema", "owners", "inputs", "problems"
    )
    if not commit.counts.rows:
        return BatchTables(empty, inputs, problems)
    rows = pa.concat_tables(read_part(store, part) for part in commit.parts)
    for field in owners.schema:
        rows = rows.append_column(field, owners[field.name])
    return BatchTables(rows.select(empty.column_names).cast(empty.schema), inputs, problems)


def capture_times(store: Store, commit: Commit) -> pa.Array:
    """When each row's page was captured, in the order of the parts. Logs have no such time."""
    (owners,) = read_ledger(store, commit, "owners")
    if CAPTURED.name in owners.column_names:
        return owners[CAPTURED.name].combine_chunks()
    return pa.nulls(len(owners), CAPTURED.type)


def captures(store: Store, commits: Iterable[Commit], column: str) -> Iterator[pa.Table]:
    """For each row, the `path` that is in its `column`, and the time of its capture."""
    yield pa.schema([("path", pa.string()), CAPTURED]).empty_table()
    for commit in (commit for commit in commits if commit.parts):
        paths = pa.concat_tables(read_part(store, part, [column]) for part in commit.parts)
        yield paths.rename_columns(["path"]).append_column(CAPTURED, capture_times(store, commit))


def _partitions(rows: pa.Table, columns: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    if not columns:
        yield "", rows
        return
    # Arrow's group_by would load its whole query engine, and pandas with it.
    groups = pa.repeat(0, len(rows))
    for column in columns:
        keys = pc.dictionary_encode(rows[column].combine_chunks(), null_encoding="encode")
        combined = pc.add(pc.multiply(groups, len(keys.dictionary)), keys.indices)
        groups = pc.dictionary_encode(combined).indices.cast(pa.int64())
    sizes = pc.value_counts(groups).field("counts").to_pylist()
    layout.check_partitions(columns, len(sizes))
    # Groups are numbered as they appear. The days of a log come one after the other already.
    if pc.any(pc.less(groups[1:], groups[:-1])).as_py():
        rows = rows.take(pc.sort_indices(groups))
    start = 0
    for size in sizes:
        group, start = rows.slice(start, size), start + size
        texts = [group[column][0].cast(pa.string()).as_py() for column in columns]
        yield layout.partition_folder(columns, texts), group


def _parquet(table: pa.Table, definition: Definition) -> bytes:
    sink = pa.BufferOutputStream()
    options = _for_whole_pages(table) if definition.bulky else _for_values(table.schema, definition)
    pq.write_table(table, sink, compression="zstd", **options)
    return bytes(sink.getvalue())


def _for_values(schema: pa.Schema, definition: Definition) -> dict[str, Any]:
    # Offsets and times rise in small steps, and a dictionary of them is slow and large.
    rising = [f.name for f in schema if pa.types.is_timestamp(f.type)]
    rising += {"_offset"}.intersection(definition.order)
    # Min/max statistics of unsorted text take time, and let no query skip a part.
    indexed = {*definition.order, *definition.partition_by, *definition.key}
    return {
        "use_dictionary": [name for f in schema if f.name not in rising for name in _leaves(f)],
        "write_statistics": [
            name
            for f in schema
            if f.name in indexed or f.type != pa.string()
            for name in _leaves(f)
        ],
        "column_encoding": dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        "dictionary_pagesize_limit": _DICTIONARY_BYTES,
        "write_batch_size": 8192,
    }


def _for_whole_pages(table: pa.Table) -> dict[str, Any]:
    """Small row groups let workers share a part. Large data pages compress shared markup well."""
    return {
        "compression_level": 3,
        "use_dictionary": False,
        "write_statistics": False,
        "write_page_checksum": True,
        "data_page_size": 2 * _ROW_GROUP_BYTES,
        "row_group_size": max(1, len(table) * _ROW_GROUP_BYTES // max(table.nbytes, 1)),
    }


def _leaves(field: pa.Field) -> list[str]:
    """What Parquet calls the column, or the columns in its records."""
    if pa.types.is_list(field.type):
        return _leaves(field.type.value_field.with_name(f"{field.name}.list.element"))
    if pa.types.is_struct(field.type):
        return [f"{field.name}.{name}" for each in field.type for name in _leaves(each)]
    return [field.name]


def _ipc(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def read_problems(store: Store, commits: Iterable[Commit], skipped: bool) -> Iterator[pa.Table]:
    """The problems of these commits. Skipped pages are among them only with `skipped`."""
    for commit in commits:
        counts = commit.counts
        has_flaws = counts.dropped_rows or counts.unconverted or counts.headers_seen
        if skipped or counts.failed or has_flaws or counts.guessed_encodings:
            (table,) = read_ledger(store, commit, "problems")
            if counts.skipped and not skipped:
                # Comparing with a Python string would import pandas.
                table = table.filter(pc.invert(pc.match_like(table["kind"], "skipped")))
            yield table.drop_columns(OWNER.name)
