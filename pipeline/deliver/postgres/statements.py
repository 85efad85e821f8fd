"""What the steps of a load share: its connection, and its names as SQL."""

from collections.abc import Iterable, Iterator
from typing import Any

import psycopg
from psycopg import sql

from pipeline.deliver.postgres.values import column_type
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.rows import KeyedRows, fit_names
from pipeline.deliver.unnest import NO_RECORD
from pipeline.errors import UsageError

MAX_NAME_BYTES = 63
AT_ONCE = 10_000
STAGING = "pg_temp.pipeline_staging"


class Load:
    """Names go into statements quoted, and values through COPY, as parameters or quoted."""

    def __init__(
        self, connection: psycopg.Connection[Any], rows: KeyedRows, report: LoadReport
    ) -> None:
        self.connection, self.rows, self.report = connection, rows, report
        self.names = fit_names(rows.schema, _fit_name, report)
        self.quoted = {name: self.quote(fitted) for name, fitted in self.names.items()}
        self.types = {field.name: column_type(field) for field in rows.schema}
        self.columns = self.listed(self.names)
        self.key = self.listed(rows.key)
        self.matches = f"({self.listed(rows.key, 'held.')}) = ({self.listed(rows.key, 's.')})"
        position = self.quoted[rows.key[-1]]
        self.is_placeholder = f"{position} = {NO_RECORD}" if rows.parent_key else "false"
        # A table that was made without this column does without it.
        self.has_source = rows.pages is not None

    def source(self) -> str:
        return sql.quote(self.rows.pages and self.rows.pages.source, self.connection)

    def mismatch(self, faults: list[str]) -> UsageError:
        return UsageError(
            f"The table {self.report.table} does not match the dataset, and was left as it is: "
            f"{'; '.join(faults)}. Alter it yourself, or load into a new table."
        )

    def listed(self, names: Iterable[str], prefix: str = "") -> str:
        return ", ".join(prefix + self.quoted[name] for name in names)

    def quote(self, *names: str) -> str:
        return sql.Identifier(*names).as_string(self.connection)

    def execute(self, statement: str) -> int:
        return self.connection.execute(statement.encode()).rowcount

    def select(self, query: str) -> list[Any]:
        return self.connection.execute(query.encode()).fetchall()

    def stream(self, query: str) -> Iterator[Any]:
        """The rows of a query that may have millions. The cursor ends with the transaction."""
        self.execute(f"DECLARE pipeline_rows CURSOR FOR {query}")
        while rows := self.select(f"FETCH {AT_ONCE} FROM pipeline_rows"):
            yield from rows
        self.execute("CLOSE pipeline_rows")

    def one(self, query: str, parameter: str) -> Any:
        row = self.connection.execute(query.encode(), [parameter]).fetchone()
        return row and row[0]


def _fit_name(name: str) -> str:
    """PostgreSQL cuts a long name in the same way, and keeps these for its system columns."""
    if name in ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"):
        return f"{name}_"
    return name.replace("\0", "_").encode()[:MAX_NAME_BYTES].decode(errors="ignore")
