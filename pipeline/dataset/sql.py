"""A user's query, over the views `data`, `problems` and `history`."""

import re
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import suppress

import duckdb
import pyarrow as pa

from pipeline import values
from pipeline.dataset.database import name, open_database
from pipeline.dataset.files import read_problems
from pipeline.dataset.history.log import HistoryLog, history_of
from pipeline.dataset.state import Commit, State
from pipeline.dataset.tables import OWNER, PROBLEMS
from pipeline.display import printable
from pipeline.errors import UsageError
from pipeline.storage.store import Store

# DuckDB makes several statements of a PIVOT.
_QUERIES = {"SELECT", "MULTI"}


class _Problems:
    """Read anew whenever a query asks, and only then."""

    def __init__(self, store: Store, commits: Collection[Commit]) -> None:
        self._store, self._commits = store, commits

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        schema = PROBLEMS.remove(PROBLEMS.get_field_index(OWNER.name))
        tables = read_problems(self._store, self._commits, skipped=True)
        batches = (batch for table in tables for batch in table.to_batches())
        return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()


def answer(
    store: Store,
    state: State,
    problems_of: Collection[Commit],
    others: Mapping[str, tuple[Store, State]],
    query: str,
) -> Generator[pa.RecordBatch, None, None]:
    """The rows that `query` gives, after an empty batch. It can only read, and only these."""
    with open_database() as database:
        database.connection.register("problems", _Problems(store, problems_of))
        views: dict[str, Callable[[], str]] = {
            "data": lambda: database.rows_of(store, state.published.values()),
            "history": lambda: HistoryLog(database, store, history_of(store, state)).versions(),
        }
        taken = {"problems", *views}
        for view, (its_store, its_state) in others.items():
            if not view or view.lower() in taken:
                raise UsageError(f'The name "{view}" is taken. Give the other dataset a new one.')
            taken.add(view.lower())
            rows = database.rows_of(its_store, its_state.published.values())
            database.run(f"CREATE VIEW {name(view)} AS FROM {rows}")
        absent = {}
        for view, table in views.items():
            try:
                database.run(f"CREATE VIEW {view} AS FROM {table()}")
            except UsageError as refusal:  # It matters only to a query that asks for that view.
                absent[view] = refusal
        database.seal()
        try:
            statements = database.connection.extract_statements(query)
            if len(statements) != 1 or statements[0].type.name not in _QUERIES:
                raise UsageError(
                    "Give one query that only reads, such as: SELECT count(*) FROM data. "
                    "To keep its rows, pass --output FILE."
                )
            # At the top level, a WITH clause could hold a COPY that overwrites a part.
            reader = database.batches(f"FROM ({_without_ending(query)}\n)")
            yield pa.RecordBatch.from_arrays(
                [pa.nulls(0, f.type) for f in reader.schema], schema=reader.schema
            )
            yield from reader
        except duckdb.PermissionException:
            raise UsageError(
                "A query reads only the views data, problems and history. To join another dataset, "
                "pass --with NAME=OTHER. For other files, use DuckDB itself: see docs/sql.md."
            ) from None
        except duckdb.InterruptException:
            raise
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, duckdb.CatalogException):
                for view in absent.keys() & set(re.findall(r"\w+", query.lower())):
                    raise absent[view] from None
            # The message may quote a page.
            lines = (printable(line, 500) for line in str(error).split("\n"))
            raise UsageError("The query failed. " + "\n".join(lines)) from None


def _without_ending(query: str) -> str:
    """Up to the semicolon, after which there may be a comment."""
    text = query.encode()
    starts = [start for start, kind in duckdb.tokenize(query) if kind.name != "comment"]
    while starts and text[starts[-1] :].startswith(b";"):
        text = text[: starts.pop()]
    return text.decode()


def with_plain_numbers(table: pa.Table) -> pa.Table:
    """For pandas. DuckDB gives a sum of integers, and any sum with a price, as a decimal."""
    for number, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type) and field.type != values.arrow_type("decimal"):
            # Text gives the nearest float, which Arrow's direct cast does not.
            texts = table[number].cast(pa.string())
            with suppress(pa.ArrowInvalid):  # Too large for 64 bits.
                plain = texts.cast(pa.float64() if field.type.scale else pa.int64())
                table = table.set_column(number, field.name, plain)
    return table
