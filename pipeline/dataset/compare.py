"""Comparing two tables by key, in DuckDB."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from pipeline.dataset.database import Database, literal, name, names, open_database
from pipeline.dataset.files import read_ledger
from pipeline.dataset.keys import page_ranks
from pipeline.dataset.state import Commit, Definition
from pipeline.dataset.tables import CAPTURED, field_paths
from pipeline.storage.store import Store
from pipeline.values.json_text import with_sorted_keys

# Past this, a comparison goes on in temporary files.
open_for_comparing = partial(open_database, memory_limit="2GB", preserve_insertion_order=False)


class Side(NamedTuple):
    """One of two tables to compare."""

    table: str
    kept: Sequence[str]
    """The columns that a difference is to have, with the key among them."""
    order: Sequence[str] = ()
    """The columns that rank rows with one key. None for a table that has each key once."""
    captures: Iterable[pa.Table] = ()
    """When its pages were captured. It is read only if a key repeats."""


class LeftOut(NamedTuple):
    """The rows whose key is null or is a later row's, and those that differ from that row."""

    rows: int = 0
    disagreeing: int = 0


def json_fields(store: Store, commits: Iterable[Commit]) -> set[str]:
    """The full names of the fields that hold JSON."""
    for commit in commits:
        paths = field_paths(read_ledger(store, commit, "schema")[0].schema)
        return {n for n, path in paths.items() if path[-1].metadata == {b"type": b"json"}}
    return set()


def compared_fields(
    columns: Iterable[str], key: Collection[str], *definitions: Definition
) -> list[str]:
    """The columns that say what a row is, and not where or when it was found."""
    left_out = {"_url", *key}
    for definition in definitions:
        left_out |= {*definition.order, *definition.incidental}
    return [column for column in columns if column not in left_out]


def difference_tests(
    database: Database,
    table: str,
    fields: Collection[str],
    as_json: set[str],
    *definitions: Definition,
) -> dict[str, str]:
    """For those fields of `table`, SQL for whether each differs between `old` and `new`."""
    incidental = {field for definition in definitions for field in definition.incidental}
    if as_json:
        database.connection.create_function("with_sorted_keys", with_sorted_keys)

    def test(field: str, kind: Any) -> str:
        stored = [f"{side}.{name(field)}" for side in ("old", "new")]
        content = [_content(value, kind, field, incidental, as_json) for value in stored]
        differs = " IS DISTINCT FROM ".join(stored)
        if content == stored:
            return differs
        return f"if({differs}, {' IS DISTINCT FROM '.join(content)}, false)"

    relation = database.connection.sql(f"FROM {table}")
    kinds = zip(relation.columns, relation.types, strict=True)
    return {field: test(field, kind) for field, kind in kinds if field in fields}


def _content(value: str, kind: Any, field: str, incidental: set[str], as_json: set[str]) -> str:
    """SQL for a value, without the order of JSON's keys, or where and when a record was found."""
    if field in as_json:
        each = "with_sorted_keys({})".format
        return f"[{each('item')} FOR item IN {value}]" if kind.id == "list" else each(value)
    is_nested = kind.id == "list" and kind.child.id == "struct"
    if not is_nested or not any(each.startswith(f"{field}.") for each in incidental | as_json):
        return value
    record = f"record{len(field)}"
    inner = (
        _content(f"{record}.{name(column)}", its_kind, f"{field}.{column}", incidental, as_json)
        for column, its_kind in kind.child.children
        if f"{field}.{column}" not in incidental
    )
    return f"[row({', '.join(inner) or 0}) FOR {record} IN {value}]"


def by_key(
    database: Database,
    old: Side,
    new: Side,
    key: Sequence[str],
    differs: Mapping[str, str],
    also: str = "false",
) -> list[LeftOut]:
    """Make the table `differences`, and return what of each side was left out.

    Its columns are `change`, the rows `old` and `new`, and the `fields` that differ between them.
    Pairs of equal rows that meet the condition `also` come with a null `change`.
    """
    (old, before), (new, after) = (_one_row_a_key(database, s, key, differs) for s in (old, new))
    listed = ", ".join(f"CASE WHEN {test} THEN {literal(f)} END" for f, test in differs.items())
    is_added, is_removed = (f"{side}.{name(key[0])} IS NULL" for side in ("old", "new"))
    is_changed = " OR ".join(differs.values()) or "false"
    rows = (
        f"struct_pack({', '.join(f'{alias}.{name(column)}' for column in side.kept)}) AS {alias}"
        for alias, side in (("old", old), ("new", new))
    )
    database.run(f"""CREATE TABLE differences AS
        SELECT CASE WHEN {is_added} THEN 'added' WHEN {is_removed} THEN 'removed'
                WHEN {is_changed} THEN 'changed' END AS change, {", ".join(rows)},
            list_filter([{listed}]::VARCHAR[], lambda x: x IS NOT NULL) AS fields
        FROM {new.table} AS new FULL JOIN {old.table} AS old
            ON {" AND ".join(f"old.{name(column)} = new.{name(column)}" for column in key)}
        WHERE CASE WHEN {is_added} OR {is_removed} THEN true ELSE {is_changed} OR {also} END""")
    return [before, after]


def has_each_key_once(database: Database, table: str, key: Sequence[str]) -> bool:
    """Whether no key of `table` is null or repeated."""
    whole = f"CASE WHEN {_is_whole(key)} THEN hash({names(key)}) END"
    return bool(database.run(f"SELECT count(*) = count(DISTINCT {whole}) FROM {table}")[0][0])


def _is_whole(key: Sequence[str]) -> str:
    return " AND ".join(f"{name(column)} IS NOT NULL" for column in key)


def _one_row_a_key(
    database: Database, side: Side, key: Sequence[str], differs: Mapping[str, str]
) -> tuple[Side, LeftOut]:
    """The rule of `keys.ranked`, which `load` has: no null in the key, and of several the last."""
    if not side.order or has_each_key_once(database, side.table, key):
        return side, LeftOut()
    keyed, digest = f"FROM {side.table} WHERE {_is_whole(key)}", f"hash({names(key)})"
    # Ranking every row would take longer than the comparison, and most keys come once.
    repeated = database.table(f"SELECT {digest} {keyed} GROUP BY ALL HAVING count(*) > 1")
    contested = f"({keyed} AND {digest} IN (FROM {repeated}))"
    path, *numbers = map(name, side.order)
    times = database.table(pa.concat_tables(side.captures))
    pages = database.batches(f"""SELECT path, max({CAPTURED.name}) AS time FROM {times}
        WHERE path IN (SELECT {path} FROM {contested}) GROUP BY path""").read_all()
    rank = page_ranks(pages["path"].combine_chunks(), pages["time"].combine_chunks())
    ranks = database.table(pages.append_column("rank", rank))
    last_first = ", ".join(["ranks.rank DESC", *(f"rival.{number} DESC" for number in numbers)])
    identity = ", ".join(f"rival.{name(column)}" for column in key)
    holders = database.table(f"""
        SELECT rival.* FROM {contested} AS rival JOIN {ranks} AS ranks ON ranks.path = rival.{path}
        QUALIFY row_number() OVER (PARTITION BY {identity} ORDER BY {last_first}) = 1""")
    kept = f"({keyed} AND {digest} NOT IN (FROM {repeated}) UNION ALL FROM {holders})"
    disagreeing = f"""(SELECT 1 FROM {contested} AS old JOIN {holders} AS new USING ({names(key)})
        WHERE {" OR ".join(differs.values()) or "false"})"""
    left_out = database.count(side.table) - database.count(kept)
    return side._replace(table=kept), LeftOut(left_out, database.count(disagreeing))
