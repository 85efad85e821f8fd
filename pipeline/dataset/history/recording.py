"""Comparing a run's rows with the history's present versions, and writing what differs.

The files have new names. They count once a manifest names them, which is the step that also ends
the run, so a kill leaves both as they were.
"""

import uuid
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from pipeline.dataset import layout
from pipeline.dataset.compare import Side, compare, compared_fields, open_for_comparing
from pipeline.dataset.database import Database, literal, name
from pipeline.dataset.history import causes
from pipeline.dataset.history.log import (
    CAUSE,
    ENDS,
    FIELDS,
    ID,
    ID_NAME,
    TIME,
    instant,
    log,
    present,
)
from pipeline.dataset.state import Commit, Definition, Era, History
from pipeline.report import Changes
from pipeline.storage.store import Store

# Past this, the records go to another file, since each is held in memory on its way to the store.
_FILE_BYTES = 128 * 2**20
_RECORDS = "pairs JOIN verdicts ON pair = pairs.rowid WHERE NOT is_unseen"


def record(
    store: Store,
    history: History,
    definition: Definition,
    commits: Collection[Commit],
    earlier: Collection[Commit],
    time: str,
) -> tuple[History, Changes]:
    """The history once the rows of `commits` have replaced those of `earlier`, and what changed."""
    if not any(commit.parts for commit in commits) and not history.eras:
        return history, Changes()
    with open_for_comparing() as database:
        if any(commit.parts for commit in commits):
            rows = database.rows_of(store, commits)
            era = Era(database.columns(rows), definition.key)
        else:
            era = replace(history.eras[-1], files=[])
            rows = f"(SELECT * EXCLUDE ({ID}) FROM {_versions(database, store, History(), era)})"
        last = history.eras[-1] if history.eras else era
        fields = compared_fields(era.columns, era.key, definition)
        known = [field for field in fields if field in last.columns]
        old = _versions(database, store, history, era)
        new = Side(rows, list(era.columns), definition.order)
        if _identity(last) == _identity(era):
            left_out = _pair(database, old, new, era.key, fields, known)
            before = history.fingerprint or definition.fingerprint
            cause = causes.cause(database, store, before, definition, known, commits, earlier)
            is_unread = causes.is_unread(database, store, commits)
        else:
            # A new key ends every version, and starts others.
            left_out = _pair(database, f"(FROM {old} LIMIT 0)", new, era.key, [], [])
            database.run(f"INSERT INTO pairs SELECT 'removed', {ID}, NULL, _path, [] FROM {old}")
            cause, is_unread = "'rules'", "false"
        database.run(f"""CREATE TABLE verdicts AS SELECT rowid AS pair, {cause} AS cause,
            change = 'removed' AND {is_unread} AS is_unseen FROM pairs WHERE change IS NOT NULL""")
        changes, records = _count(database)
        files = _write_records(database, store, era, history.records, time) if records else []
        places = _write_places(database, store, history)
    eras = list(history.eras)
    if eras and replace(last, files=[]) == era:
        era = eras.pop()
    return replace(
        history,
        eras=[*eras, replace(era, files=[*era.files, *files])],
        places=places,
        records=history.records + records,
        fingerprint=definition.fingerprint,
        changed=time if records else history.changed,
    ), replace(changes, left_out=left_out)


def _identity(era: Era) -> dict[str, str | None]:
    return {column: era.columns.get(column) for column in era.key}


def _versions(database: Database, store: Store, history: History, era: Era) -> str:
    """SQL for the present versions, each with the `_path` at which it was last seen."""
    table = present(log(database, store, history, era.columns))
    table = f"(SELECT * EXCLUDE ({ENDS}, {FIELDS}, {TIME}, {CAUSE}) FROM {table})"
    if not history.places:
        return table
    places = database.parquet(store, ([layout.history_name(file)] for file in history.places))
    return f"""(
        SELECT version.* REPLACE (coalesce(place.path, version._path) AS _path)
        FROM {table} AS version LEFT JOIN {places} AS place ON place.id = version.{ID}
    )"""


def _pair(
    database: Database,
    versions: str,
    new: Side,
    key: Sequence[str],
    fields: Sequence[str],
    known: Sequence[str],
) -> int:
    """Make the table `pairs`, of the rows that differ or have moved. Returns those left out."""
    old = Side(versions, list({*key, "_path", ID_NAME}))
    _, left_out = compare(database, old, new, key, fields, also="old._path <> new._path")
    database.run(f"""CREATE TABLE pairs AS SELECT change, old.{ID} AS ends,
        CASE WHEN change IS NOT NULL THEN new END AS new, coalesce(new._path, old._path) AS path,
        list_filter(fields, lambda x: list_contains({causes.texts(known)}, x)) AS fields
        FROM differences; DROP TABLE differences""")
    return left_out


def _count(database: Database) -> tuple[Changes, int]:
    """What changed, and how many records that takes."""
    ((records, added, removed, changed, reread, unsure),) = database.run(f"""SELECT count(*),
        count(*) FILTER (change = 'added' AND cause <> 'rules'),
        count(*) FILTER (change = 'removed' AND cause <> 'rules'),
        count(*) FILTER (change = 'changed' AND cause <> 'rules'),
        count(*) FILTER (change <> 'removed' AND cause = 'rules'),
        count(*) FILTER (cause = 'unsure') FROM {_RECORDS}""")
    each = f"SELECT unnest(fields) AS x FROM {_RECORDS} AND change = 'changed' AND cause <> 'rules'"
    by_field = database.run(f"SELECT x, count(*) FROM ({each}) GROUP BY x ORDER BY 2 DESC, x")
    ((unseen,),) = database.run("SELECT count(*) FROM verdicts WHERE is_unseen")
    return Changes(added, removed, changed, dict(by_field), reread, unsure, unseen), records


def _write_records(database: Database, store: Store, era: Era, first: int, time: str) -> list[str]:
    values = ", ".join(f"new.{name(column)} AS {name(column)}" for column in era.columns)
    query = f"""SELECT {values},
        CASE WHEN change <> 'removed' THEN {first} + row_number() OVER () END AS {ID},
        ends AS {ENDS}, CASE WHEN change = 'changed' THEN fields END AS {FIELDS},
        {instant(time)} AS {TIME}, cause AS {CAUSE} FROM {_RECORDS}"""
    return _write(database, store, query)


def _write_places(database: Database, store: Store, history: History) -> list[str]:
    """The files that say where each row that has moved is now. A move makes no version."""
    moved = "SELECT ends AS id, path FROM pairs WHERE change IS NULL"
    if not database.run(f"{moved} LIMIT 1"):
        return history.places
    if history.places:
        before = database.parquet(store, ([layout.history_name(file)] for file in history.places))
        outdated = "SELECT ends FROM pairs WHERE change IS NULL OR change = 'changed'"
        moved += f" UNION ALL FROM {before} WHERE id NOT IN ({outdated})"
    return _write(database, store, moved)


def _write(database: Database, store: Store, query: str) -> list[str]:
    """Store a query's rows, and return the names of their files."""
    folder = database.folder / uuid.uuid4().hex[-16:]
    database.run(f"""COPY ({query}) TO {literal(str(folder))}
        (FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES {_FILE_BYTES})""")
    files = {f"{folder.name}-{n}": path for n, path in enumerate(sorted(folder.iterdir()))}
    for file, path in files.items():
        store.create({layout.history_name(file): path.read_bytes()})
    return list(files)
