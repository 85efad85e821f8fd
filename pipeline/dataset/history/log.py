"""Reading the history: a log with one Parquet file for each run that found a change.

A record of the log starts a version of a row, ends one, or does both. Files are never rewritten.
"""

import duckdb

from pipeline.dataset import layout
from pipeline.dataset.database import Database, literal, name
from pipeline.dataset.state import Era, History, State
from pipeline.display import argument
from pipeline.errors import UsageError
from pipeline.storage.store import Store

# The log's own columns, under names that no field has.
ID_NAME = "history: id"
ID = name(ID_NAME)
"""The version that the record starts. Null for a removal."""
ENDS = name("history: ends")
"""The version that it ends. Null for an addition."""
FIELDS = name("history: fields")
TIME = name("history: time")
CAUSE = name("history: cause")


def history_of(store: Store, state: State) -> History:
    """The dataset's history, or a refusal that says how to get one."""
    if not state.manifest.history or not state.manifest.history.eras:
        raise UsageError(
            f"{store.location} has no history. Put `history: true` and a `key` in the spec, and "
            "let a run finish; nothing is rebuilt. Or compare two datasets: "
            f"pipeline changes OLD {argument(store.location)}"
        )
    return state.manifest.history


def history_table(database: Database, store: Store, files: list[str]) -> str:
    """SQL for the table in some of the history's files."""
    return database.parquet(store, ([layout.history_name(file)] for file in files))


def log(database: Database, store: Store, history: History, columns: dict[str, str]) -> str:
    """SQL for every record, with `columns` in the given types whatever they were at the time."""
    selects = []
    for era in (era for era in history.eras if era.files):
        table = history_table(database, store, era.files)
        values = ", ".join(
            f"{_converted(database, table, era, column, kind)} AS {name(column)}"
            for column, kind in columns.items()
        )
        selects.append(f"SELECT {values}, {ID}, {ENDS}, {FIELDS}, {TIME}, {CAUSE} FROM {table}")
    if not selects:
        own = {ID: "BIGINT", ENDS: "BIGINT", FIELDS: "TEXT[]", TIME: "TIMESTAMPTZ", CAUSE: "TEXT"}
        kinds = {name(column): kind for column, kind in columns.items()} | own
        nulls = ", ".join(f"NULL::{kind} AS {column}" for column, kind in kinds.items())
        return f"(SELECT {nulls} WHERE false)"
    return f"({' UNION ALL '.join(selects)})"


def _converted(database: Database, table: str, era: Era, column: str, kind: str) -> str:
    """SQL for what an era stored under `column`, as the type `kind`. Null if it cannot be that."""
    # SQL ignores the case of names, so a field whose name changed only in that is the same one.
    stored = {each.lower(): its_kind for each, its_kind in era.columns.items()}.get(column.lower())
    if stored == kind:
        return name(column)
    if stored:
        cast = f"TRY_CAST({name(column)} AS {kind})"
        if kind == "BIGINT":  # A cast would round, and show a price that never was.
            cast = f"if({cast} = TRY_CAST({name(column)} AS DOUBLE), {cast}, NULL)"
        try:
            database.columns(f"(SELECT {cast} FROM {table})")
            return cast
        except duckdb.BinderException:  # Records that have no field in common.
            pass
    return f"NULL::{kind}"


def all_columns(history: History) -> dict[str, str]:
    """Every column that the rows ever had, in its latest type. The present ones come first."""
    found: dict[str, tuple[str, str]] = {}
    for era in reversed(history.eras):
        for column, kind in era.columns.items():
            found.setdefault(column.lower(), (column, kind))
    return dict(found.values())


def present(records: str) -> str:
    """SQL for the versions that no record has ended."""
    ends = f"(SELECT {ENDS} AS id FROM {records} WHERE {ENDS} IS NOT NULL)"
    return f"""(
        SELECT version.* FROM {records} AS version ANTI JOIN {ends} AS ends
            ON version.{ID} = ends.id
        WHERE version.{ID} IS NOT NULL
    )"""


def versions(database: Database, store: Store, history: History) -> str:
    """SQL for the view `history`."""
    columns = all_columns(history)
    records = log(database, store, history, columns)
    key = history.eras[-1].key
    shown = [f"version.{name(c)}" for c in columns if c != "_row" or c in key]
    joins = f"LEFT JOIN {records} AS later ON later.{ENDS} = version.{ID}"
    # A value may not convert to the type that its field has now. Its text keeps it.
    eras = [era for era in history.eras if era.files]
    if retyped := [
        c for c in columns if any(e.columns.get(c, columns[c]) != columns[c] for e in eras)
    ]:
        texts = log(database, store, history, dict.fromkeys(retyped, "VARCHAR"))
        joins += f" JOIN {texts} AS texts ON texts.{ID} = version.{ID}"
        shown += [f"texts.{name(column)} AS {name(f'{column}_as_text')}" for column in retyped]
    return f"""(
        SELECT {", ".join(shown)},
            version.{TIME} AS _from, later.{TIME} AS _to, version.{CAUSE} AS _cause
        FROM {records} AS version {joins} WHERE version.{ID} IS NOT NULL
    )"""


def instant(time: str) -> str:
    """SQL for a time in ISO 8601."""
    return f"{literal(time)}::TIMESTAMPTZ"
