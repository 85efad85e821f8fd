"""PostgreSQL: COPY to a staging table, then merge, all in one transaction."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from pipeline.dataset.keys import RANK
from pipeline.deliver.address import ENCODING_ADVICE, Address
from pipeline.deliver.links import respellings
from pipeline.deliver.pages import LOADED_FROM, HeldPage, Pages
from pipeline.deliver.postgres_values import Encoder, column_type, may_fit
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.requests import COMPARED, check_same_request
from pipeline.deliver.rows import KeyedRows, fit_names
from pipeline.deliver.unnest import NO_RECORD
from pipeline.errors import RunError, UsageError

_MAX_NAME_BYTES = 63
# Without these, a server that drops off the network is awaited for hours. The URL may change them.
_PATIENCE = {
    "connect_timeout": 15, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 9
}  # fmt: skip
_AT_ONCE = 10_000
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


def upsert(address: Address, rows: KeyedRows, report: LoadReport) -> None:
    """Bring the table `report.table` up to date, or leave it as it was."""
    connection = _connect(address)
    try:
        with connection:
            _Load(connection, rows, report).run()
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
    """Names go into statements quoted, and values through COPY, as parameters or quoted."""

    def __init__(
        self, connection: psycopg.Connection[Any], rows: KeyedRows, report: LoadReport
    ) -> None:
        self.connection, self.rows, self.report = connection, rows, report
        self.names = fit_names(rows.schema, _fit_name, report)
        self.quoted = {name: self._quote(fitted) for name, fitted in self.names.items()}
        self.types = {field.name: column_type(field) for field in rows.schema}
        self.columns = self._list(self.names)
        self.key = self._list(rows.key)
        self.matches = f"({self._list(rows.key, 'held.')}) = ({self._list(rows.key, 's.')})"
        self.is_placeholder = f"{self.quoted[rows.key[-1]]} = {NO_RECORD}"
        # A table that was made without this column does without it.
        self.has_source = rows.pages is not None

    def run(self) -> None:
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
        self.has_source &= stored.get(LOADED_FROM) == "text"
        self._leave_out([name for name in self.rows.optional if name not in stored])
        faults, narrower = [], {}
        for name, fitted in self.names.items():
            wanted, found = self.types[name], stored.get(fitted)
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

    def _leave_out(self, names: list[str]) -> None:
        if names := [name for name in names if name not in self.rows.key]:
            self.names = {name: self.names[name] for name in self.names if name not in names}
            self.columns = self._list(self.names)
            additions = ", ".join(f"ADD {self.quoted[name]} {self.types[name]}" for name in names)
            self.report.notes.append(
                "The preset has columns that the table lacks. To load them too, run: "
                f"ALTER TABLE {self._locate()} {additions}"
            )

    def _stage(self) -> None:
        columns = ", ".join(f"{self.quoted[name]} {kind}" for name, kind in self.types.items())
        # "C" compares bytes, so the order does not depend on the server's language.
        columns += f', {RANK} text COLLATE "C"'
        self._execute(f"CREATE TEMPORARY TABLE {_STAGING} ({columns}) ON COMMIT DROP")
        encode = Encoder(self.rows.schema.append(pa.field(RANK, pa.string())))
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
        if self.rows.parent_key:  # A parent's records go together.
            parent = self._list(self.rows.parent_key)
            ((self.report.duplicates,),) = self._select(f"""
                WITH dropped AS (
                    DELETE FROM {_STAGING} WHERE ctid IN (
                        SELECT place FROM (
                            SELECT ctid AS place, {RANK}, max({RANK}) OVER (PARTITION BY {parent})
                            FROM {_STAGING}
                        ) AS rivals WHERE {RANK} < max
                    ) RETURNING {self.is_placeholder} AS is_placeholder
                ) SELECT count(*) FROM dropped WHERE NOT is_placeholder
            """)
            return
        self.report.duplicates = self._execute(f"""
            DELETE FROM {_STAGING} WHERE ctid IN (
                SELECT place FROM (
                    SELECT ctid AS place, row_number() OVER (
                        PARTITION BY {self.key} ORDER BY {RANK} DESC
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

    def _drop_placeholders(self) -> None:
        if self.rows.parent_key:
            self._execute(f"DELETE FROM {_STAGING} WHERE {self.is_placeholder}")

    def _create(self, table: str) -> None:
        self._drop_placeholders()
        source = f", {self._source()}::text AS {LOADED_FROM}" * self.has_source
        self.report.inserted = self._execute(
            f"CREATE TABLE {table} AS SELECT {self.columns}{source} FROM {_STAGING}"
        )
        # Building the index in one go is faster than keeping it up row by row.
        self._execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({self.key})")

    def _merge(self, table: str) -> None:
        """Unlike ON CONFLICT, this neither locks unchanged rows nor uses up serial numbers."""
        if self.rows.pages:
            self._make_room(table, self.rows.pages)
        else:
            self._respell_links(table)
        if parent := self._list(self.rows.parent_key):
            self._delete(
                table,
                f"({parent}) IN (SELECT {parent} FROM {_STAGING}) "
                f"AND NOT EXISTS (SELECT FROM {_STAGING} AS s WHERE {self.matches})",
            )
        self._drop_placeholders()
        others = [name for name in self.names if name not in self.rows.key] or self.rows.key
        held, staged = self._list(others, "held."), self._list(others, "s.")
        differs = f"({held}) IS DISTINCT FROM ({staged})"
        witness = f"held.{self.quoted[self.rows.key[0]]}"
        compare = (
            f"SELECT count({witness}), count(*) - count({witness}), "
            f"count({witness}) FILTER (WHERE {differs}) "
            f"FROM {_STAGING} AS s LEFT JOIN {table} AS held ON {self.matches}"
        )
        ((found, absent, stale),) = self._select(compare)
        if stale and self.rows.are_requests:
            self._check_requests(table)
        if stale:
            self.report.updated = self._execute(
                f"UPDATE {table} AS held SET ({self._list(others)}) = ROW({staged}) "
                f"FROM {_STAGING} AS s WHERE {self.matches} AND {differs}"
            )
        if absent:
            column, value = (
                f", {each}" * self.has_source for each in (LOADED_FROM, self._source())
            )
            self._execute(
                f"INSERT INTO {table} ({self.columns}{column}) "
                f"SELECT {self.columns}{value} FROM {_STAGING} AS s "
                f"WHERE NOT EXISTS (SELECT FROM {table} AS held WHERE {self.matches})"
            )
        if absent or stale:
            # Triggers and policies may drop a write or send it elsewhere, so only the table can
            # say what arrived.
            ((found, still_absent, still_stale),) = self._select(compare)
            refused = min(stale - self.report.updated, still_stale)
            self.report.inserted = max(absent - still_absent, 0)
            self.report.updated = stale - refused
            self.report.not_written = still_absent + refused
            if altered := still_stale - refused:
                self.report.notes.append(
                    f"Rows that differ from the dataset after their write: {altered:,}. "
                    "A trigger has changed or undone it. If that is not meant, check the triggers."
                )
        ((count,),) = self._select(f"SELECT count(*) FROM {table}")
        self.report.left_over = max(count - found, 0)

    def _respell_links(self, table: str) -> None:
        key = self.rows.key
        texts = [f"{self.quoted[n]} LIKE 'http%://%'" for n in key if self.types[n] == "text"]
        if not texts:
            return
        left_over, absent = (
            self._stream(
                f"SELECT {self.key} FROM {one} WHERE ({' OR '.join(texts)}) "
                f"AND NOT EXISTS (SELECT FROM {other} WHERE {self.matches})"
            )
            for one, other in itertools.permutations([f"{table} AS held", f"{_STAGING} AS s"])
        )
        columns = [f"pair.column{n + 1}" for n in range(2 * len(key))]
        old, new = ", ".join(columns[: len(key)]), ", ".join(columns[len(key) :])
        pairs = respellings(left_over, absent)
        while some := list(itertools.islice(pairs, _AT_ONCE)):
            rows = (", ".join(sql.quote(v, self.connection) for v in (*a, *b)) for a, b in some)
            self._execute(
                f"UPDATE {table} AS held SET ({self.key}) = ROW({new}) "
                f"FROM (VALUES ({'), ('.join(rows)})) AS pair "
                f"WHERE ({self._list(key, 'held.')}) = ({old})"
            )

    def _check_requests(self, table: str) -> None:
        held, new = (self._list(COMPARED, prefix) for prefix in ("held.", "s."))
        doubtful = (
            f"SELECT {held}, {new} FROM {table} AS held JOIN {_STAGING} AS s ON {self.matches} "
            "WHERE (held.time, held.target) IS DISTINCT FROM (s.time, s.target)"
        )
        for row in self._stream(doubtful):
            halves = row[: len(COMPARED)], row[len(COMPARED) :]
            check_same_request(*(dict(zip(COMPARED, half, strict=True)) for half in halves))

    def _make_room(self, table: str, pages: Pages) -> None:
        """Refuse another site's pages, and delete the rows that a page no longer has."""
        source = f"held.{LOADED_FROM}" if self.has_source else "NULL::text"
        page = f"held._path, held._url, {source}"
        doubtful = (
            f"SELECT {page}, s._url FROM {table} AS held "
            f"JOIN (SELECT DISTINCT _path, _url FROM {_STAGING}) AS s ON held._path = s._path "
            f"WHERE coalesce(held._url <> s._url, {source} <> {self._source()})"
        )
        for *held, url in self._stream(doubtful):
            pages.check(HeldPage(*held), url)
        self._delete(
            table,
            f"_path IN (SELECT _path FROM {_STAGING}) "
            f"AND NOT EXISTS (SELECT FROM {_STAGING} AS s WHERE {self.matches})",
        )
        emptied = pages.emptied()
        while paths := list(itertools.islice(emptied, _AT_ONCE)):
            found = self._select(f"SELECT {page} FROM {table} AS held WHERE {self._among(paths)}")
            if paths := [row[0] for row in found if pages.owns(HeldPage(*row))]:
                self._delete(table, self._among(paths))
        if self.has_source:
            self._execute(
                f"UPDATE {table} AS held SET {LOADED_FROM} = {self._source()} "
                f"FROM {_STAGING} AS s WHERE {self.matches} AND ({source} IS NULL "
                f"OR s._url IS NULL AND {source} <> {self._source()})"
            )

    def _delete(self, table: str, condition: str) -> None:
        rows = f"FROM {table} AS held WHERE {condition}"
        # Looking first spares most loads the DELETE privilege.
        if self._select(f"SELECT 1 {rows} LIMIT 1"):
            self.report.removed += self._execute(f"DELETE {rows}")
            if self._select(f"SELECT 1 {rows} LIMIT 1"):
                raise self._mismatch(["a trigger or policy keeps rows that their page has lost"])

    def _source(self) -> str:
        return sql.quote(self.rows.pages and self.rows.pages.source, self.connection)

    def _among(self, paths: list[str]) -> str:
        return f"_path = ANY ({sql.quote(paths, self.connection)})"

    def _longest_key(self) -> str:
        """Its size and place, for a message."""
        size = f"octet_length(concat({self.key}))"
        query = f"SELECT {size}, {self._list(self.rows.order)} FROM {_STAGING} ORDER BY 1 DESC"
        ((length, *place),) = self._select(f"{query} LIMIT 1")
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

    def _select(self, query: str) -> list[Any]:
        return self.connection.execute(query.encode()).fetchall()

    def _stream(self, query: str) -> Iterator[Any]:
        """The rows of a query that may have millions. The cursor ends with the transaction."""
        self._execute(f"DECLARE pipeline_rows CURSOR FOR {query}")
        while rows := self._select(f"FETCH {_AT_ONCE} FROM pipeline_rows"):
            yield from rows
        self._execute("CLOSE pipeline_rows")

    def _one(self, query: str, parameter: str) -> Any:
        row = self.connection.execute(query.encode(), [parameter]).fetchone()
        return row and row[0]


def _fit_name(name: str) -> str:
    """PostgreSQL cuts a long name in the same way, and keeps these for its system columns."""
    if name in ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"):
        return f"{name}_"
    return name.replace("\0", "_").encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
