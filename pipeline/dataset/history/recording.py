"""Comparing a run's rows with the history's present versions, and writing what differs.

The files have new names. They count once a manifest names them, which is the step that also ends
the run, so a kill leaves both as they were.
"""

import uuid
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from pipeline.dataset import layout
from pipeline.dataset.compare import (
    LeftOut,
    Side,
    compare,
    compared_fields,
    difference_tests,
    has_each_key_once,
    json_fields,
    open_for_comparing,
)
from pipeline.dataset.database import Database, literal, name
from pipeline.dataset.files import captures
from pipeline.dataset.history import causes
from pipeline.dataset.history.log import (
    CAUSE,
    ENDS,
    FIELDS,
    ID,
    ID_NAME,
    TIME,
    history_table,
    instant,
    log,
    present,
)
from pipeline.dataset.state import Commit, Definition, Era, History, Reading
from pipeline.dataset.unread import Crawl, page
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
    allow_shrink: bool,
) -> tuple[History, Changes]:
    """The history once the rows of `commits` have replaced those of `earlier`, and what changed.

    With `allow_shrink`, no row is unseen.
    """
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
        old = _versions(database, store, history, era)
        new = Side(rows, list(era.columns), definition.order, captures(store, commits, "_path"))
        fingerprint = history.fingerprint or definition.fingerprint
        latest = Reading(fingerprint, list(last.columns))
        crawl = None if allow_shrink else Crawl(database, store, commits, rows)
        # A key that has only a new type still names the same rows, if its values convert.
        if _identity(last) == _identity(era) or (
            last.key == era.key and has_each_key_once(database, old, era.key)
        ):
            fields = compared_fields(era.columns, era.key, definition)
            differs = difference_tests(
                database, rows, fields, json_fields(store, commits), definition
            )
            left_out = _pair(database, old, new, era.key, differs)
            # A page that was not read last time may have changed then, whatever its file did since.
            readings = [*((one, ()) for one in history.unseen), (latest, earlier)]
            unseen = [
                _judge(database, store, reading, definition, commits, its, crawl)
                for reading, its in readings
            ]
        else:
            # A new key ends every version, and starts others.
            left_out = _pair(database, f"(FROM {old} LIMIT 0)", new, era.key, {})
            database.run(f"""INSERT INTO pairs
                SELECT 'removed', {ID}, NULL, _path, _path, [] FROM {old};
                INSERT INTO verdicts SELECT rowid, fields, 'rules', false FROM pairs""")
            is_hidden = crawl.may_hide("path") if crawl else "false"
            awaited = f"SELECT NULL::BIGINT AS id, path FROM pairs WHERE ends > 0 AND {is_hidden}"
            files = _write_any(database, store, awaited)
            unseen = [Reading(fingerprint | {"key": repr(last.key)}, [], files)]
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
        unseen=[reading for reading in unseen if reading.files],
        records=history.records + records,
        fingerprint=definition.fingerprint,
        changed=time if records else history.changed,
    ), replace(changes, left_out=left_out.rows, disagreeing=left_out.disagreeing)


def _identity(era: Era) -> dict[str, str | None]:
    return {column: era.columns.get(column) for column in era.key}


def _versions(database: Database, store: Store, history: History, era: Era) -> str:
    """SQL for the present versions, each with the `_path` at which it was last seen."""
    table = present(log(database, store, history, era.columns))
    table = f"(SELECT * EXCLUDE ({ENDS}, {FIELDS}, {TIME}, {CAUSE}) FROM {table})"
    if not history.places:
        return table
    places = history_table(database, store, history.places)
    return f"""(
        SELECT version.* REPLACE (coalesce(place.path, version._path) AS _path)
        FROM {table} AS version LEFT JOIN {places} AS place ON place.id = version.{ID}
    )"""


def _pair(
    database: Database,
    versions: str,
    new: Side,
    key: Sequence[str],
    differs: Mapping[str, str],
) -> LeftOut:
    """Make the table `pairs`, of the rows that differ or have moved, and an empty `verdicts`.

    Returns what is left out of `new`.
    """
    old = Side(versions, list({*key, "_path", ID_NAME}))
    _, left_out = compare(database, old, new, key, differs, also="old._path <> new._path")
    database.run(f"""CREATE TABLE pairs AS SELECT change, old.{ID} AS ends,
        CASE WHEN change IS NOT NULL THEN new END AS new, coalesce(new._path, old._path) AS path,
        old._path AS was, fields FROM differences; DROP TABLE differences;
        CREATE TABLE verdicts (pair BIGINT, known TEXT[], cause TEXT, is_unseen BOOL)""")
    return left_out


def _judge(
    database: Database,
    store: Store,
    reading: Reading,
    definition: Definition,
    commits: Collection[Commit],
    earlier: Collection[Commit],
    crawl: Crawl | None,
) -> Reading:
    """Give verdicts to the pairs that `reading` names, or to all the rest if it names none.

    Returns it with those whose pages are still unread.
    """
    is_its, awaited = "change IS NOT NULL AND rowid NOT IN (SELECT pair FROM verdicts)", ""
    if reading.files:
        named = history_table(database, store, reading.files)
        is_its += f""" AND (ends IN (SELECT id FROM {named})
            OR change = 'added' AND {page("path")} IN (SELECT {page("path")} FROM {named}))"""
        if crawl:
            awaited = f"UNION ALL FROM {named} WHERE id IS NULL AND {crawl.may_hide('path')}"
    known = reading.columns
    cause = causes.cause(database, store, reading.fingerprint, definition, known, commits, earlier)
    # Only a row that is not where it was can be unseen. Without one, the pages need no pass.
    has_left = database.run("FROM pairs WHERE change = 'removed' OR path <> was LIMIT 1")
    is_unseen = crawl.hides("was", "path") if crawl and has_left else "false"
    database.run(f"""CREATE OR REPLACE TABLE judged AS
        SELECT *, {cause} AS cause, {is_unseen} AS is_unseen
        FROM (
            SELECT rowid AS pair, change, ends, path, was,
                list_filter(fields, lambda x: list_contains({causes.texts(known)}, x)) AS fields
            FROM pairs WHERE {is_its}
        ); INSERT INTO verdicts SELECT pair, fields, cause, is_unseen FROM judged""")
    unseen = f"SELECT ends AS id, was AS path FROM judged WHERE is_unseen {awaited}"
    return replace(reading, files=_write_any(database, store, unseen))


def _count(database: Database) -> tuple[Changes, int]:
    """What changed, and how many records that takes."""
    ((records, added, removed, changed, reread, unsure),) = database.run(f"""SELECT count(*),
        count(*) FILTER (change = 'added' AND cause <> 'rules'),
        count(*) FILTER (change = 'removed' AND cause <> 'rules'),
        count(*) FILTER (change = 'changed' AND cause <> 'rules'),
        count(*) FILTER (change <> 'removed' AND cause = 'rules'),
        count(*) FILTER (cause = 'unsure') FROM {_RECORDS}""")
    each = f"SELECT unnest(known) AS x FROM {_RECORDS} AND change = 'changed' AND cause <> 'rules'"
    by_field = database.run(f"SELECT x, count(*) FROM ({each}) GROUP BY x ORDER BY 2 DESC, x")
    ((unseen,),) = database.run("SELECT count(*) FROM verdicts WHERE is_unseen")
    return Changes(added, removed, changed, dict(by_field), reread, unsure, unseen), records


def _write_records(database: Database, store: Store, era: Era, first: int, time: str) -> list[str]:
    values = ", ".join(f"new.{name(column)} AS {name(column)}" for column in era.columns)
    query = f"""SELECT {values},
        CASE WHEN change <> 'removed' THEN {first} + row_number() OVER () END AS {ID},
        ends AS {ENDS},
        CASE WHEN change = 'changed' THEN if(cause = 'rules', fields, known) END AS {FIELDS},
        {instant(time)} AS {TIME}, cause AS {CAUSE} FROM {_RECORDS}"""
    return _write(database, store, query)


def _write_places(database: Database, store: Store, history: History) -> list[str]:
    """The files that say where each row that has moved is now. A move makes no version."""
    moved = "SELECT ends AS id, path FROM pairs WHERE change IS NULL"
    if not database.run(f"{moved} LIMIT 1"):
        return history.places
    if history.places:
        before = history_table(database, store, history.places)
        ended = f"SELECT ends FROM {_RECORDS} AND change <> 'added'"
        outdated = f"SELECT ends FROM pairs WHERE change IS NULL UNION ALL {ended}"
        moved += f" UNION ALL FROM {before} WHERE id NOT IN ({outdated})"
    return _write(database, store, moved)


def _write_any(database: Database, store: Store, query: str) -> list[str]:
    return _write(database, store, query) if database.run(f"FROM ({query}) LIMIT 1") else []


def _write(database: Database, store: Store, query: str) -> list[str]:
    """Store a query's rows, and return the names of their files."""
    folder = database.folder / uuid.uuid4().hex[-16:]
    database.run(f"""COPY ({query}) TO {literal(str(folder))}
        (FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES {_FILE_BYTES})""")
    files = {f"{folder.name}-{n}": path for n, path in enumerate(sorted(folder.iterdir()))}
    for file, path in files.items():
        store.create({layout.history_name(file): path.read_bytes()})
    return list(files)
