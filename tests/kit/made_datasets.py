"""Datasets made straight from Arrow tables, for values that no short spec would give."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

from pipeline.dataset.files import encode
from pipeline.dataset.state import Definition
from pipeline.dataset.tables import INPUTS, OWNER, PROBLEMS, BatchTables
from pipeline.dataset.writer import open_writer
from pipeline.report import Report
from pipeline.storage.store import open_store

JSON = {"type": "json"}
SAMPLES = {
    "text": (pa.string(), 'Süß "oak", \\N\r\n\\.\n😀'),
    "small": (pa.int16(), -404),
    "medium": (pa.int32(), 2**31 - 1),
    "large": (pa.int64(), 2**53 + 1),
    "float": (pa.float64(), 0.1 + 0.2),
    "bool": (pa.bool_(), False),
    "price": (pa.decimal128(38, 9), Decimal("1299.5")),
    "date": (pa.date32(), date(2021, 3, 4)),
    "local": (pa.timestamp("us"), datetime(2021, 3, 4, 5, 6, 7, 250_000)),
    "instant": (pa.timestamp("us", "UTC"), datetime(2021, 3, 4, 23, 0, 10, tzinfo=UTC)),
    "json": (pa.string(), '{"a": [1,\n"b"]}'),
}


def every_type():
    """Each type alone and in a list. One row has values, and the next has only nulls."""
    fields, columns = [], []
    for name, (kind, value) in SAMPLES.items():
        metadata = JSON if name == "json" else None
        fields.append(pa.field(name, kind, metadata=metadata))
        fields.append(pa.field(f"{name}s", pa.list_(kind), metadata=metadata))
        columns += [[value, None], [[value, None, value], None]]
    return pa.table(columns, schema=pa.schema(fields))


def json_table(*texts):
    return pa.table([list(texts)], schema=pa.schema([pa.field("data", pa.string(), metadata=JSON)]))


def write_dataset(out, rows, key=(), finished=True, part_rows=250_000, order=("_path", "_row")):
    """Replace the dataset at `out`. Rows that do not say otherwise come from one page, in order."""
    rows = pa.table(rows)
    places = {"_path": pa.repeat("page.html", len(rows)), "_row": pa.arange(0, len(rows))}
    for name in order:
        if name not in rows.column_names:
            rows = rows.append_column(name, places[name])
    rows = rows.append_column(OWNER, pa.repeat(pa.scalar(0, OWNER.type), len(rows)))
    definition, store = Definition({}, (), tuple(key), order), open_store(out)
    with open_writer(store, definition, overwrite=True) as writer:
        for start in range(0, len(rows) or 1, part_rows):
            part = rows.slice(start, part_rows)
            tables = BatchTables(part, INPUTS.empty_table(), PROBLEMS.empty_table())
            commit, files = encode(tables, definition, keep_empty=True)
            store.create(files)
            writer.commit(commit)
        if finished:
            writer.finish(Report(state="complete", rows=len(rows)))
    return out
