"""Comparing two tables by key, in DuckDB."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import duckdb

from pipeline.dataset.database import Database, literal, name, names, open_database
from pipeline.dataset.state import Definition

# Past this, a comparison goes on in temporary files.
open_for_comparing = partial(open_database, memory_limit="2GB", preserve_insertion_order=False)
_PROBED_ROWS = 20_000


class Side(NamedTuple):
    """One of two tables to compare."""

    table: str
    kept: Sequence[str]
    """The columns that a difference is to have, with the key among them."""
    order: Sequence[str] = ()
    """The columns that rank rows with one key. None for a table that has each key once."""


def compared_fields(
    columns: Iterable[str], key: Collection[str], *definitions: Definition
) -> list[str]:
    """The columns that say what a row is, and not where or when it was found."""
    left_out = {"_url", *key}
    for definition in definitions:
        left_out |= {*definition.order, *definition.incidental}
    return [column for column in columns if column not in left_out]


def difference_tests(
    database: Database, table: str, fields: Collection[str], *definitions: Definition
) -> dict[str, str]:
    """For those fields of `table`, SQL for whether each differs between `old` and `new`."""
    incidental = {field for definition in definitions for field in definition.incidental}
    relation = database.connection.sql(f"FROM {table}")
    return {
        field: " IS DISTINCT FROM ".join(
            _content(f"{side}.{name(field)}", kind, field, incidental) for side in ("old", "new")
        )
        for field, kind in zip(relation.columns, relation.types, strict=True)
        if field in fields
    }


def _content(value: str, kind: Any, field: str, incidental: Collection[str]) -> str:
    """SQL for a value, without what in its records says where or when they were found."""
    is_nested = kind.id == "list" and kind.child.id == "struct"
    if not is_nested or not any(each.startswith(f"{field}.") for each in incidental):
        return value
    record = f"record{len(field)}"
    inner = (
        _content(f"{record}.{name(column)}", its_kind, f"{field}.{column}", incidental)
        for column, its_kind in kind.child.children
        if f"{field}.{column}" not in incidental
    )
    return f"[row({', '.join(inner) or 0}) FOR {record} IN {value}]"


def compare(
    database: Database,
    old: Side,
    new: Side,
    key: Sequence[str],
    differs: Mapping[str, str],
    also: str = "false",
) -> tuple[int, ...]:
    """Make the table `differences`, and return how many rows of each side were left out.

    Its columns are `change`, the rows `old` and `new`, and the `fields` that differ between them.
    Pairs of equal rows that meet the condition `also` come with a null `change`.
    """
    sizes = [_count(database, side.table) for side in (old, new)]
    starts = (f"(FROM {side.table} LIMIT {_PROBED_ROWS})" for side in (old, new) if side.order)
    # Looking for repeated keys beforehand takes as long as the join. Its counts show them for free.
    if all(has_each_key_once(database, start, key) for start in starts):
        # Past this number of pairs a key repeats, and the join would go on for their square.
        database.run(f"CREATE SEQUENCE pairs_seen MAXVALUE {min(sizes) + 2}")
        with suppress(duckdb.SequenceException):
            _join(database, old, new, key, differs, also, "nextval('pairs_seen') > 0")
            pairs = database.run("SELECT nextval('pairs_seen') - 1")[0][0]
            single = [
                f"(SELECT {side}.* FROM differences WHERE change = '{change}')"
                for side, change in (("old", "removed"), ("new", "added"))
            ]
            if all(
                pairs + _count(database, rows) == size and has_each_key_once(database, rows, key)
                for rows, size in zip(single, sizes, strict=True)
            ):
                return 0, 0
    sides = [_one_row_a_key(database, side, key) if side.order else side for side in (old, new)]
    _join(database, sides[0], sides[1], key, differs, also, "true")
    return tuple(n - _count(database, side.table) for n, side in zip(sizes, sides, strict=True))


def _join(
    database: Database,
    old: Side,
    new: Side,
    key: Sequence[str],
    differs: Mapping[str, str],
    also: str,
    for_each_pair: str,
) -> None:
    listed = ", ".join(f"CASE WHEN {test} THEN {literal(f)} END" for f, test in differs.items())
    is_added, is_removed = (f"{side}.{name(key[0])} IS NULL" for side in ("old", "new"))
    is_changed = " OR ".join(differs.values()) or "false"
    rows = (
        f"struct_pack({', '.join(f'{alias}.{name(column)}' for column in side.kept)}) AS {alias}"
        for alias, side in (("old", old), ("new", new))
    )
    database.run(f"""CREATE OR REPLACE TABLE differences AS
        SELECT CASE WHEN {is_added} THEN 'added' WHEN {is_removed} THEN 'removed'
                WHEN {is_changed} THEN 'changed' END AS change, {", ".join(rows)},
            list_filter([{listed}]::VARCHAR[], lambda x: x IS NOT NULL) AS fields
        FROM {new.table} AS new FULL JOIN {old.table} AS old
            ON {" AND ".join(f"old.{name(column)} = new.{name(column)}" for column in key)}
        WHERE CASE WHEN {is_added} OR {is_removed} THEN true
            WHEN {for_each_pair} THEN {is_changed} OR {also} END""")


def _count(database: Database, table: str) -> int:
    return int(database.run(f"SELECT count(*) FROM {table}")[0][0])


def is_whole(key: Sequence[str]) -> str:
    """SQL for whether no part of a row's key is null."""
    return " AND ".join(f"{name(column)} IS NOT NULL" for column in key)


def has_each_key_once(database: Database, table: str, key: Sequence[str]) -> bool:
    """Whether no key of `table` is null or repeated."""
    whole = f"CASE WHEN {is_whole(key)} THEN hash({names(key)}) END"
    return bool(database.run(f"SELECT count(*) = count(DISTINCT {whole}) FROM {table}")[0][0])


def _one_row_a_key(database: Database, side: Side, key: Sequence[str]) -> Side:
    """The rule of `keys.ranked`, which `load` has: no null in the key, and of several the last."""
    from pipeline.dataset.keys import in_capture_order

    table, order = side.table, side.order
    has_key, digest = is_whole(key), f"hash({names(key)})"
    # Ranking every row would take longer than the comparison, and most keys come once.
    repeated, ranks = database.new_name(), database.new_name()
    database.run(f"""CREATE TABLE {repeated} AS
        SELECT {digest} FROM {table} WHERE {has_key} GROUP BY ALL HAVING count(*) > 1""")
    contested = f"(FROM {table} WHERE {has_key} AND {digest} IN (FROM {repeated}))"
    path, *numbers = map(name, order)
    paths = database.batches(f"SELECT DISTINCT {path} AS path FROM {contested}").read_all()
    ranked = paths.append_column("rank", in_capture_order(paths["path"].combine_chunks()))
    database.connection.register(ranks, ranked)
    last_first = ", ".join(["ranks.rank DESC", *(f"rival.{number} DESC" for number in numbers)])
    identity = ", ".join(f"rival.{name(column)}" for column in key)
    kept = f"""(
        FROM {table} WHERE {has_key} AND {digest} NOT IN (FROM {repeated})
        UNION ALL
        SELECT rival.* FROM {contested} AS rival JOIN {ranks} AS ranks ON ranks.path = rival.{path}
        QUALIFY row_number() OVER (PARTITION BY {identity} ORDER BY {last_first}) = 1
    )"""
    return side._replace(table=kept)
