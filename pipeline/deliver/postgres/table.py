"""Finding the table, and checking that it can take the rows."""

from pipeline.deliver.pages import LOADED_FROM
from pipeline.deliver.postgres.statements import MAX_NAME_BYTES, STAGING, Load
from pipeline.deliver.postgres.values import may_fit
from pipeline.errors import UsageError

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


def locate(load: Load) -> str:
    """The table's full, quoted name. `a.b` is in the schema `a`, if there is such a schema."""
    schema, dot, name = load.report.table.partition(".")
    if not (name and load.one("SELECT 1 FROM pg_namespace WHERE nspname::text = %s", schema)):
        if dot:
            load.report.notes.append(f'"{schema}" is no schema: the dot is part of the name.')
        name = load.report.table
        schema = load.one(
            "SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace n "
            "ON n.oid = relnamespace WHERE pg_class.oid = to_regclass(%s)), current_schema())",
            load.quote(name),
        )
    if len(name.encode()) > MAX_NAME_BYTES:
        raise UsageError(f'The name "{name}" is over {MAX_NAME_BYTES} bytes long. Shorten it.')
    if schema is None:
        raise UsageError(f"The search_path has no schema to use. Write --table SCHEMA.{name}.")
    return load.quote(schema, name)


def check_table(load: Load, oid: int) -> dict[str, str]:
    """Refuse a table that cannot take the rows. Returns the columns whose type differs."""
    stored = dict(load.connection.execute(_COLUMNS, [oid]).fetchall())
    load.has_source &= stored.get(LOADED_FROM) == "text"
    faults, narrower = [], {}
    for name, fitted in load.names.items():
        wanted, found = load.types[name], stored.get(fitted)
        if found is None:
            faults.append(f"it has no column {load.quoted[name]} ({wanted})")
        elif not may_fit(wanted, found):
            faults.append(f"its column {load.quoted[name]} is {found}, not {wanted}")
        elif found != wanted:
            narrower[name] = found
    indexes = [set(names) for (names,) in load.connection.execute(_UNIQUE_INDEXES, [oid])]
    if {load.names[name] for name in load.rows.key} not in indexes:
        faults.append(f"it has no primary key or unique index on the key ({load.key})")
    if faults:
        raise load.mismatch(faults)
    return narrower


def check_values(load: Load, narrower: dict[str, str]) -> None:
    """A column such as numeric(10,2) would round a value without a word."""
    faults = []
    for name, found in narrower.items():
        column = load.quoted[name]
        changed = load.execute(
            f"SELECT FROM {STAGING} WHERE {column}::{found}::{load.types[name]} <> {column} LIMIT 1"
        )
        if changed:
            faults.append(f"its column {column} is {found}, which would cut or round values")
    if faults:
        raise load.mismatch(faults)
