"""The history's files: a log with one Parquet file for each run that found a change.

A record of the log starts a version of a row, ends one, or does both. Files are never rewritten.
"""

import uuid
from typing import NamedTuple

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
_OWN = {ID: "BIGINT", ENDS: "BIGINT", FIELDS: "TEXT[]", TIME: "TIMESTAMPTZ", CAUSE: "TEXT"}
# Past this, the records go to another file, since each is held in memory on its way to the store.
_FILE_BYTES = 128 * 2**20


def history_of(store: Store, state: State) -> History:
    """The dataset's history, or a refusal that says how to get one."""
    if not state.manifest.history or not state.manifest.history.eras:
        raise UsageError(
            f"{store.location} has no history. Put `history: true` and a `key` in the spec, and "
            "let a run finish; nothing is rebuilt. Or compare two datasets: "
            f"pipeline changes OLD {argument(store.location)}"
        )
    return state.manifest.history


class HistoryLog(NamedTuple):
    """A history in a database. The methods that read it give SQL for a table."""

    database: Database
    store: Store
    history: History

    @property
    def columns(self) -> dict[str, str]:
        """Every column that the rows ever had, in its latest type. The present ones come first."""
        found: dict[str, tuple[str, str]] = {}
        for era in reversed(self.history.eras):
            for column, kind in era.columns.items():
                found.setdefault(column.lower(), (column, kind))
        return dict(found.values())

    def read(self, files: list[str]) -> str:
        """The rows in some of its files."""
        return self.database.parquet(self.store, ([layout.history_name(file)] for file in files))

    def write(self, query: str) -> list[str]:
        """Store a query's rows under new names, and return those."""
        folder = self.database.folder / uuid.uuid4().hex[-16:]
        ((rows,),) = self.database.run(f"""COPY ({query}) TO {literal(str(folder))}
            (FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES {_FILE_BYTES})""")
        paths = sorted(folder.iterdir()) if rows else []
        files = [f"{folder.name}-{number}" for number in range(len(paths))]
        for file, path in zip(files, paths, strict=True):
            self.store.create({layout.history_name(file): path.read_bytes()})
        return files

    def records(self, columns: dict[str, str]) -> str:
        """Every record, with `columns` in the given types whatever they were at the time."""
        kinds = {name(column): kind for column, kind in columns.items()} | _OWN
        nulls = ", ".join(f"NULL::{kind} AS {column}" for column, kind in kinds.items())
        selects = []
        for era in (era for era in self.history.eras if era.files):
            table = self.read(era.files)
            values = (
                f"{self._as(kind, c, era, table)} AS {name(c)}" for c, kind in columns.items()
            )
            selects.append(f"SELECT {', '.join([*values, *_OWN])} FROM {table}")
        return f"({' UNION ALL '.join(selects) or f'SELECT {nulls} WHERE false'})"

    def present(self, columns: dict[str, str]) -> str:
        """The versions that no record has ended, each with the `_path` where it was last seen."""
        records, places = self.records(columns), self.history.places
        moved = self.read(places) if places else "(SELECT 0 AS id, '' AS path WHERE false)"
        return f"""(
            SELECT version.* EXCLUDE ({ENDS}, {FIELDS}, {TIME}, {CAUSE})
                REPLACE (coalesce(moved.path, version._path) AS _path)
            FROM {records} AS version
            ANTI JOIN (SELECT {ENDS} AS id FROM {records} WHERE {ENDS} IS NOT NULL) AS ends
                ON version.{ID} = ends.id
            LEFT JOIN {moved} AS moved ON moved.id = version.{ID}
            WHERE version.{ID} IS NOT NULL
        )"""

    def versions(self) -> str:
        """The view `history`."""
        columns, eras = self.columns, [era for era in self.history.eras if era.files]
        records, key = self.records(columns), self.history.eras[-1].key
        shown = [f"version.{name(c)}" for c in columns if c != "_row" or c in key]
        joins = f"LEFT JOIN {records} AS later ON later.{ENDS} = version.{ID}"
        # A value may not convert to the type that its field has now. Its text keeps it.
        if retyped := [
            c for c, kind in columns.items() if any(e.columns.get(c, kind) != kind for e in eras)
        ]:
            texts = self.records(dict.fromkeys(retyped, "VARCHAR"))
            joins += f" JOIN {texts} AS texts ON texts.{ID} = version.{ID}"
            shown += [f"texts.{name(column)} AS {name(f'{column}_as_text')}" for column in retyped]
        return f"""(
            SELECT {", ".join(shown)},
                version.{TIME} AS _from, later.{TIME} AS _to, version.{CAUSE} AS _cause
            FROM {records} AS version {joins} WHERE version.{ID} IS NOT NULL
        )"""

    def changes(self, when: str, reread: bool) -> str:
        """The records whose time meets the condition `when`, in the form that `by_key` gives."""
        records = self.records(self.columns)
        return f"""(
            SELECT CASE WHEN new.{ENDS} IS NULL THEN 'added' WHEN new.{ID} IS NULL THEN 'removed'
                    ELSE 'changed' END AS change,
                struct_pack(*COLUMNS(old.*)) AS old, struct_pack(*COLUMNS(new.*)) AS new,
                new.{FIELDS} AS fields, new.{CAUSE} AS cause, new.{TIME} AS time
            FROM (FROM {records} WHERE {TIME} {when} AND ({reread} OR {CAUSE} <> 'rules')) AS new
            LEFT JOIN {records} AS old ON old.{ID} = new.{ENDS}
        )"""

    def keys(self, when: str) -> list[tuple[str, ...]]:
        """The present key, and the earlier ones under which such records were written."""
        keys = [self.history.eras[-1].key]
        for era in (era for era in self.history.eras if era.files and era.key not in keys):
            if self.database.run(f"FROM {self.read(era.files)} WHERE {TIME} {when} LIMIT 1"):
                keys.append(era.key)
        return keys

    def _as(self, kind: str, column: str, era: Era, table: str) -> str:
        """SQL for what an era stored under `column`, as the type `kind`, or else for null."""
        # SQL ignores the case of names, so a field whose name changed only in that is the same one.
        stored = {each.lower(): its for each, its in era.columns.items()}.get(column.lower())
        if stored == kind:
            return name(column)
        cast = f"TRY_CAST({name(column)} AS {kind})"
        if kind == "BIGINT":  # A cast would round, and show a price that never was.
            cast = f"if({cast} = TRY_CAST({name(column)} AS DOUBLE), {cast}, NULL)"
        try:
            self.database.columns(f"(SELECT {cast} FROM {table})")
        except duckdb.BinderException:  # It had no such column, or records with other fields.
            return f"NULL::{kind}"
        return cast
