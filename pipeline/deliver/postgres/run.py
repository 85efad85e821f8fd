"""The course of a load, from the connection to the commit."""

import zlib
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pipeline.deliver.address import ENCODING_ADVICE, Address
from pipeline.deliver.postgres.merging import create, merge
from pipeline.deliver.postgres.staging import drop_duplicates, stage
from pipeline.deliver.postgres.statements import Load
from pipeline.deliver.postgres.table import check_table, check_values, locate
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.rows import KeyedRows
from pipeline.errors import RunError, UsageError

# Without these, a server that drops off the network is awaited for hours. The URL may change them.
# Keepalives watch an idle connection, and the last setting one whose data goes unanswered.
_TIMEOUTS = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 9,
    "tcp_user_timeout": 120_000,
}
# SQLSTATE classes for which trying again may help: connection, deadlock, resources, shutdown, I/O.
_TRANSIENT = ("08", "40", "53", "55", "57", "58")


def upsert(address: Address, rows: KeyedRows, report: LoadReport) -> None:
    """Bring the table `report.table` up to date, or leave it as it was."""
    connection = _connect(address)
    try:
        with connection:
            _run(Load(connection, rows, report))
    except psycopg.Error as error:
        said = [error.diag.message_primary or str(error), error.diag.message_detail]
        cause = address.hide(": ".join(filter(None, said)))
        if not error.sqlstate or error.sqlstate.startswith(_TRANSIENT):
            raise RunError(
                f"The load into {report.table} broke off: {cause}. It is safe to run it again."
            ) from None
        raise UsageError(
            f"PostgreSQL refused the load into {report.table}, and nothing was changed: {cause}. "
            "Put that right, or load into another table or with another --key."
        ) from None


def _connect(address: Address) -> psycopg.Connection[Any]:
    try:
        settings: dict[str, Any] = {**_TIMEOUTS, **conninfo_to_dict(address.url)}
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


def _run(load: Load) -> None:
    table = locate(load)
    lock = zlib.crc32(f"html-pipeline {table}".encode())
    load.connection.execute("SELECT pg_advisory_xact_lock(%s)", [lock])
    oid = load.one("SELECT to_regclass(%s)::oid", table)
    narrower = check_table(load, oid) if oid else {}
    stage(load)
    drop_duplicates(load)
    check_values(load, narrower)
    if oid:
        merge(load, table)
    else:
        create(load, table)
