"""Writing the staged rows to the table."""

import itertools

from psycopg import sql

from pipeline.deliver.pages import LOADED_FROM, HeldPage, Pages
from pipeline.deliver.postgres.statements import AT_ONCE, STAGING, Load
from pipeline.deliver.requests import COMPARED, check_same_request


def create(load: Load, table: str) -> None:
    """Make the table from the staged rows."""
    load.execute(f"DELETE FROM {STAGING} WHERE {load.is_placeholder}")
    source = f", {load.source()}::text AS {LOADED_FROM}" * load.has_source
    load.report.inserted = load.execute(
        f"CREATE TABLE {table} AS SELECT {load.columns}{source} FROM {STAGING}"
    )
    # Building the index in one go is faster than keeping it up row by row.
    load.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({load.key})")


def merge(load: Load, table: str) -> None:
    """Unlike ON CONFLICT, this neither locks unchanged rows nor uses up serial numbers."""
    if load.rows.group:
        _make_room(load, table)
    load.execute(f"DELETE FROM {STAGING} WHERE {load.is_placeholder}")
    others = [name for name in load.names if name not in load.rows.key] or load.rows.key
    held, staged = load.listed(others, "held."), load.listed(others, "s.")
    differs = f"({held}) IS DISTINCT FROM ({staged})"
    witness = f"held.{load.quoted[load.rows.key[0]]}"
    compare = (
        f"SELECT count({witness}), count(*) - count({witness}), "
        f"count({witness}) FILTER (WHERE {differs}) "
        f"FROM {STAGING} AS s LEFT JOIN {table} AS held ON {load.matches}"
    )
    ((found, absent, stale),) = load.select(compare)
    if stale and load.rows.are_requests:
        _check_requests(load, table)
    if stale:
        load.report.updated = load.execute(
            f"UPDATE {table} AS held SET ({load.listed(others)}) = ROW({staged}) "
            f"FROM {STAGING} AS s WHERE {load.matches} AND {differs}"
        )
    if absent:
        column, value = (f", {each}" * load.has_source for each in (LOADED_FROM, load.source()))
        load.execute(
            f"INSERT INTO {table} ({load.columns}{column}) "
            f"SELECT {load.columns}{value} FROM {STAGING} AS s "
            f"WHERE NOT EXISTS (SELECT FROM {table} AS held WHERE {load.matches})"
        )
    if absent or stale:
        # Triggers and policies may drop a write or send it elsewhere, so only the table can
        # say what arrived.
        ((found, still_absent, still_stale),) = load.select(compare)
        refused = min(stale - load.report.updated, still_stale)
        load.report.inserted = max(absent - still_absent, 0)
        load.report.updated = stale - refused
        load.report.not_written = still_absent + refused
        if altered := still_stale - refused:
            load.report.notes.append(
                f"Rows that differ from the dataset after their write: {altered:,}. "
                "A trigger has changed or undone it. If that is not meant, check the triggers."
            )
    ((count,),) = load.select(f"SELECT count(*) FROM {table}")
    load.report.left_over = max(count - found, 0)


def _check_requests(load: Load, table: str) -> None:
    held, new = (load.listed(COMPARED, prefix) for prefix in ("held.", "s."))
    doubtful = (
        f"SELECT {held}, {new} FROM {table} AS held JOIN {STAGING} AS s ON {load.matches} "
        "WHERE (held.time, held.target) IS DISTINCT FROM (s.time, s.target)"
    )
    for row in load.stream(doubtful):
        halves = row[: len(COMPARED)], row[len(COMPARED) :]
        check_same_request(*(dict(zip(COMPARED, half, strict=True)) for half in halves))


def _make_room(load: Load, table: str) -> None:
    """Delete the rows that a page or a parent no longer has."""
    # The delete looks rows up here. Where the planner misjudges how many, as it does for a table
    # without statistics, each look-up would otherwise read all the staged rows.
    load.execute(f"CREATE INDEX ON {STAGING} ({load.key})")
    if load.rows.pages:
        _claim_pages(load, table, load.rows.pages)
    group = load.listed(load.rows.group)
    is_lost = f"NOT EXISTS (SELECT FROM {STAGING} AS s WHERE {load.matches})"
    _delete(load, table, f"({group}) IN (SELECT {group} FROM {STAGING}) AND {is_lost}")


def _claim_pages(load: Load, table: str, pages: Pages) -> None:
    """Refuse another site's pages, and delete this site's that have become empty."""
    source = f"held.{LOADED_FROM}" if load.has_source else "NULL::text"
    page = f"held._path, held._url, {source}"
    doubtful = (
        f"SELECT {page}, s._url FROM {table} AS held "
        f"JOIN (SELECT DISTINCT _path, _url FROM {STAGING}) AS s ON held._path = s._path "
        f"WHERE coalesce(held._url <> s._url, {source} <> {load.source()})"
    )
    for *held, url in load.stream(doubtful):
        pages.check(HeldPage(*held), url)
    emptied = pages.emptied()
    while paths := list(itertools.islice(emptied, AT_ONCE)):
        found = load.select(f"SELECT {page} FROM {table} AS held WHERE {_among(load, paths)}")
        if paths := [row[0] for row in found if pages.owns(HeldPage(*row))]:
            _delete(load, table, _among(load, paths))
    if load.has_source:
        load.execute(
            f"UPDATE {table} AS held SET {LOADED_FROM} = {load.source()} "
            f"FROM {STAGING} AS s WHERE {load.matches} AND ({source} IS NULL "
            f"OR s._url IS NULL AND {source} <> {load.source()})"
        )


def _delete(load: Load, table: str, condition: str) -> None:
    rows = f"FROM {table} AS held WHERE {condition}"
    # Looking first spares most loads the DELETE privilege. LIMIT would plan for an early find.
    look = f"SELECT {rows} HAVING count(*) > 0"
    if load.execute(look):
        load.report.removed += load.execute(f"DELETE {rows}")
        if load.execute(look):
            raise load.mismatch(["a trigger or policy keeps rows that their page has lost"])


def _among(load: Load, paths: list[str]) -> str:
    return f"_path = ANY ({sql.quote(paths, load.connection)})"
