"""PostgreSQL: COPY to a staging table, then merge, all in one transaction."""

import zlib
from collections.abc import Iterable
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from pipeline.deliver.address import ENCODING_ADVICE, Address
from pipeline.deliver.postgres_values import Encoder, column_type, may_fit
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.rows import KeyedRows, fit_names
from pipeline.errors import RunError, UsageError

_MAX_NAME_BYTES = 63
# Without these, a server that drops off the network is awaited for hours. The URL may change them.
_PATIENCE = {
    "connect_timeout": 15, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 9
}  # fmt: skip
_STAGING = "pg_temp.pipeline_staging"
# SQLSTATE classes for which trying again may help: connection, deadlock, resources, shutdown, I/O.
_PASSING = ("08", "40", "53", "55", "57", "58")

_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
"""
_UNIQUE_INDEXES = """
    SELECT ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
    ) FROM pg_index
    WHERE indrelid = %s AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
"""


def upsert(address: Address, rows: KeyedRows, report: LoadReport) -> int:
    """Bring the table `report.table` up to date, or leave it as it was. Returns its row count."""
    connection = _connect(address)
    try:
        with connection:
            return _Load(connection, rows, report).run()
    except psycopg.Error as error:
        said = [error.diag.message_primary or str(error), error.diag.message_detail]
        cause = address.hide(": ".join(filter(None, said)))
        if not error.sqlstate or error.sqlstate.startswith(_PASSING):
            raise RunError(
                f"The load into {report.table} broke off: {cause}. It is safe to run it again."
            ) from None
        raise UsageError(
            f"PostgreSQL refused the load into {report.table}, and nothing was changed: {cause}. "
            "Put that right, or load into another table or with another --key."
        ) from None


def _connect(address: Address) -> psycopg.Connection[Any]:
    try:
        settings: dict[str, Any] = {**_PATIENCE, **conninfo_to_dict(address.url)}
    except (psycopg.Error, UnicodeError):  # Its message quotes the part that is wrong.
        raise UsageError(
            f"The database URL is malformed, or has a wrong option. {ENCODING_ADVICE}"
        ) from None
    settings.update(client_encoding="UTF8", fallback_application_name="html-pipeline")
    try:
        # Prepared statements would gain nothing here, and fail behind some connection poolers.
        connection = psycopg.connect(**settings, prepare_threshold=None)
    except (psycopg.Error, UnicodeError) as error:
        raise RunError(
            f"Cannot connect to PostgreSQL: {address.hide(error)}. "
            "Check that it is running, and the URL's host, database, user and password."
        ) from None
    # A load that has waited for another one must then see that one's rows.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    return connection


class _Load:
    """Names go into statements quoted, and values only ever through COPY or as parameters."""

    def __init__(
        self, connection: psycopg.Connection[Any], rows: KeyedRows, report: LoadReport
    ) -> None:
        self.connection, self.rows, self.report = connection, rows, report
        self.names = fit_names(rows.schema, _fit_name, report)
        self.quoted = {name: self._quote(fitted) for name, fitted in self.names.items()}
        self.types = {field.name: column_type(field) for field in rows.schema}
        self.columns = self._list(self.names)
        self.key = self._list(rows.key)

    def run(self) -> int:
        table = self._locate()
        lock = zlib.crc32(f"html-pipeline {table}".encode())
        self.connection.execute("SELECT pg_advisory_xact_lock(%s)", [lock])
        oid = self._one("SELECT to_regclass(%s)::oid", table)
        narrower = self._check_table(oid) if oid else {}
        self._stage()
        self._drop_duplicates()
        self._check_values(narrower)
        try:
            with self.connection.transaction():
                if oid:
                    self._merge(table)
                else:
                    self._create(table)
        except psycopg.errors.ProgramLimitExceeded as error:
            raise UsageError(
                f"PostgreSQL refused the load into {self.report.table}, and nothing was changed: "
                f"{error.diag.message_primary}. The longest key has {self._longest_key()}. "
                "Narrow the field's selector, or load with another --key."
            ) from None
        if not oid:
            return self.report.inserted
        ((count,),) = self.connection.execute(f"SELECT count(*) FROM {table}".encode())
        return int(count)

    def _locate(self) -> str:
        """The table's full, quoted name. `a.b` is in the schema `a`, if there is such a schema."""
        schema, dot, name = self.report.table.partition(".")
        if not (name and self._one("SELECT 1 FROM pg_namespace WHERE nspname::text = %s", schema)):
            if dot:
                self.report.notes.append(f'"{schema}" is no schema: the dot is part of the name.')
            name = self.report.table
            schema = self._one(
                "SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace n "
                "ON n.oid = relnamespace WHERE pg_class.oid = to_regclass(%s)), current_schema())",
                self._quote(name),
            )
        if len(name.encode()) > _MAX_NAME_BYTES:
            raise UsageError(f'The name "{name}" is over {_MAX_NAME_BYTES} bytes long. Shorten it.')
        if schema is None:
            raise UsageError(f"The search_path has no schema to use. Write --table SCHEMA.{name}.")
        return self._quote(schema, name)

    def _check_table(self, oid: int) -> dict[str, str]:
        """Refuse a table that cannot take the rows. Returns the columns whose type differs."""
        stored = dict(self.connection.execute(_COLUMNS, [oid]).fetchall())
        faults, narrower = [], {}
        for name, wanted in self.types.items():
            found = stored.get(self.names[name])
            if found is None:
                faults.append(f"it has no column {self.quoted[name]} ({wanted})")
            elif not may_fit(wanted, found):
                faults.append(f"its column {self.quoted[name]} is {found}, not {wanted}")
            elif found != wanted:
                narrower[name] = found
        indexes = [set(names) for (names,) in self.connection.execute(_UNIQUE_INDEXES, [oid])]
        if {self.names[name] for name in self.rows.key} not in indexes:
            faults.append(f"it has no primary key or unique index on the key ({self.key})")
        if faults:
            raise self._mismatch(faults)
        return narrower

    def _stage(self) -> None:
        columns = ", ".join(f"{self.quoted[name]} {kind}" for name, kind in self.types.items())
        self._execute(f"CREATE TEMPORARY TABLE {_STAGING} ({columns}) ON COMMIT DROP")
        encode = Encoder(self.rows.schema)
        statement = f"COPY {_STAGING} FROM STDIN (FORMAT csv)"
        with self.connection.cursor().copy(statement.encode()) as copy:
            for batch in self.rows.batches:
                copy.write(encode(batch))
        if encode.cleaned:
            self.report.cleaned = encode.cleaned
            self.report.notes.append(
                f"Values cleaned of what PostgreSQL cannot store, such as NUL: {encode.cleaned:,}."
            )
        self._execute(f"ANALYZE {_STAGING} ({self.key})")

    def _drop_duplicates(self) -> None:
        # "C" compares bytes, so the winner does not depend on the server's language.
        latest_first = [
            self.quoted[name] + (' COLLATE "C"' if self.types[name] == "text" else "") + " DESC"
            for name in self.rows.order
        ]
        latest_first.append(f'ROW({self.columns})::text COLLATE "C" DESC')
        self.report.duplicates = self._execute(f"""
            DELETE FROM {_STAGING} WHERE ctid IN (
                SELECT place FROM (
                    SELECT ctid AS place, row_number() OVER (
                        PARTITION BY {self.key} ORDER BY {", ".join(latest_first)}
                    ) AS rank
                    FROM {_STAGING} WHERE ({self.key}) IN (
                        SELECT {self.key} FROM {_STAGING} GROUP BY {self.key} HAVING count(*) > 1
                    )
                ) AS rivals WHERE rank > 1
            )
        """)

    def _check_values(self, narrower: dict[str, str]) -> None:
        """A column such as numeric(10,2) would round a value without a word."""
        faults = []
        for name, found in narrower.items():
            column = self.quoted[name]
            changed = self._execute(
                f"SELECT FROM {_STAGING} "
                f"WHERE {column}::{found}::{self.types[name]} <> {column} LIMIT 1"
            )
            if changed:
                faults.append(f"its column {column} is {found}, which would cut or round values")
        if faults:
            raise self._mismatch(faults)

    def _create(self, table: str) -> None:
        self._execute(f"CREATE TABLE {table} (LIKE {_STAGING})")
        self.report.inserted = self._execute(f"INSERT INTO {table} SELECT * FROM {_STAGING}")
        # Building the index in one go is faster than keeping it up row by row.
        self._execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({self.key})")

    def _merge(self, table: str) -> None:
        """Unlike ON CONFLICT, this neither locks unchanged rows nor uses up serial numbers."""
        matches = f"({self._list(self.rows.key, 'held.')}) = ({self._list(self.rows.key, 's.')})"
        if others := [name for name in self.names if name not in self.rows.key]:
            held, staged = self._list(others, "held."), self._list(others, "s.")
            self.report.updated = self._execute(
                f"UPDATE {table} AS held SET ({self._list(others)}) = ROW({staged}) "
                f"FROM {_STAGING} AS s WHERE {matches} AND ({held}) IS DISTINCT FROM ({staged})"
            )
        self.report.inserted = self._execute(
            f"INSERT INTO {table} ({self.columns}) SELECT * FROM {_STAGING} AS s "
            f"WHERE NOT EXISTS (SELECT FROM {table} AS held WHERE {matches})"
        )

    def _longest_key(self) -> str:
        """Its size and place, for a message."""
        size = f"octet_length(concat({self.key}))"
        query = f"SELECT {size}, {self._list(self.rows.order)} FROM {_STAGING} ORDER BY 1 DESC"
        ((length, *place),) = self.connection.execute(f"{query} LIMIT 1".encode())
        return f"{length:,} bytes, in {' at '.join(map(str, place))}"

    def _mismatch(self, faults: list[str]) -> UsageError:
        return UsageError(
            f"The table {self.report.table} does not match the dataset, and was left as it is: "
            f"{'; '.join(faults)}. Alter it yourself, or load into a new table."
        )

    def _list(self, names: Iterable[str], prefix: str = "") -> str:
        return ", ".join(prefix + self.quoted[name] for name in names)

    def _quote(self, *names: str) -> str:
        return sql.Identifier(*names).as_string(self.connection)

    def _execute(self, statement: str) -> int:
        return self.connection.execute(statement.encode()).rowcount

    def _one(self, query: str, parameter: str) -> Any:
        row = self.connection.execute(query.encode(), [parameter]).fetchone()
        return row and row[0]


def _fit_name(name: str) -> str:
    """PostgreSQL cuts a long name in the same way, and keeps these for its system columns."""
    if name in ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"):
        return f"{name}_"
    return name.replace("\0", "_").encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
