"""Loading a dataset into a database."""

import os
import time
from collections.abc import Sequence

import pyarrow as pa

from pipeline.dataset.read import open_dataset
from pipeline.deliver.address import find_address, is_database_url
from pipeline.deliver.pages import PLACE, Pages
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.requests import LOG_KEY
from pipeline.deliver.rows import KeyedRows, check_columns, keyed_batches
from pipeline.deliver.texts import is_json
from pipeline.deliver.unnest import Unnested
from pipeline.errors import UsageError, import_extra
from pipeline.spec.model import BUILT_IN_COLUMNS


def load_table(
    out: str | os.PathLike[str],
    url: str | None = None,
    *,
    table: str,
    key: str | Sequence[str] = (),
    unnest: str | None = None,
    url_file: str | os.PathLike[str] | None = None,
) -> LoadReport:
    """Upsert the dataset `out` into a PostgreSQL table or a MongoDB collection.

    The database is at `url`, or at the URL in `url_file` or in `PIPELINE_DATABASE_URL`. A row's
    identity is `key`, or else the spec's `key`, and without either a page's rows replace that
    page's. With `unnest`, the table gets that nested field's records, under their parent's key.
    Loading again changes only what differs. A refusal raises `UsageError`; a broken-off load
    raises `RunError`, and is safe to repeat.
    """
    started = time.monotonic()
    if is_database_url(out):
        raise UsageError("The dataset's folder comes first, and the database's URL after it.")
    address = find_address(url, url_file)
    if not table or not table.isprintable():
        raise UsageError("The table's name is empty or has a control character. Choose another.")
    dataset = open_dataset(out)
    run, schema, definition = dataset.report, dataset.schema, dataset.definition
    named = (key,) if isinstance(key, str) else tuple(key)
    key = named or definition.key or definition.order
    _check_key(key, schema)
    report = LoadReport(table=table, key=key, unfinished=run.state != "complete")
    is_by_page = set(key) == set(PLACE) and "_url" in schema.names
    source = definition.source or run.source  # The run may be a rebuild from another source.
    pages = Pages(dataset, source, takes_over=bool(named)) if is_by_page else None
    unnested = None
    if unnest:
        kept = list(dict.fromkeys([*key, *BUILT_IN_COLUMNS]))
        unnested = Unnested(schema, unnest, kept, kept)
        schema, report.key = unnested.schema, (*key, *unnested.positions)
    batches = keyed_batches(dataset, pages, report, unnested)
    rows = KeyedRows(schema, report.key, definition.order, batches, pages, key if unnest else ())
    rows = rows._replace(are_requests=key == LOG_KEY and not named)
    if address.is_mongodb:
        import_extra("pymongo", "mongodb")
        from pipeline.deliver.mongodb import upsert
    else:
        import_extra("psycopg", "postgres")
        from pipeline.deliver.postgres.run import upsert
    upsert(address, rows, report)
    distinct = report.rows - report.null_keys - report.duplicates
    report.unchanged = distinct - report.inserted - report.updated - report.not_written
    report.seconds = time.monotonic() - started
    return report


def _check_key(key: Sequence[str], schema: pa.Schema) -> None:
    if not key:
        raise UsageError("The dataset has no key. Name its identifying columns with --key.")
    check_columns(key, schema)
    for field in map(schema.field, key):
        if pa.types.is_list(field.type) or is_json(field):
            raise UsageError(
                f'The key column "{field.name}" holds lists or JSON. Choose another with --key.'
            )
