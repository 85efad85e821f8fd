"""SQL that compares two tables by key."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from pipeline.dataset.database import Database, literal, name, names, open_database
from pipeline.dataset.state import Definition

# Past this, a comparison goes on in temporary files.
open_for_comparing = partial(open_database, memory_limit="2GB", preserve_insertion_order=False)


def compared_fields(
    columns: Iterable[str], key: Collection[str], *definitions: Definition
) -> list[str]:
    """The columns that say what a row is, and not where or when it was found."""
    left_out = {"_url", *key}
    for definition in definitions:
        left_out |= {*definition.order, *definition.incidental}
    return [column for column in columns if column not in left_out]


def one_row_a_key(
    database: Database, table: str, key: Sequence[str], order: Sequence[str]
) -> tuple[str, int]:
    """SQL for the rows that `load` would keep, and the number of those that it leaves out.

    The rule is that of `keys.ranked`: no null in the key, and of several the last by `order`.
    """
    is_whole = " AND ".join(f"{name(column)} IS NOT NULL" for column in key)
    digest = f"hash({names(key)})"
    # Ranking every row would take longer than the comparison, and most keys come once.
    ((rows, digests),) = database.run(
        f"SELECT count(*), count(DISTINCT CASE WHEN {is_whole} THEN {digest} END) FROM {table}"
    )
    if rows == digests:
        return table, 0
    from pipeline.dataset.keys import in_capture_order

    repeated, ranks = database.new_name(), database.new_name()
    database.run(f"""CREATE TABLE {repeated} AS
        SELECT {digest} FROM {table} WHERE {is_whole} GROUP BY ALL HAVING count(*) > 1""")
    contested = f"(FROM {table} WHERE {is_whole} AND {digest} IN (FROM {repeated}))"
    path, *numbers = map(name, order)
    paths = database.batches(f"SELECT DISTINCT {path} AS path FROM {contested}").read_all()
    ranked = paths.append_column("rank", in_capture_order(paths["path"].combine_chunks()))
    database.connection.register(ranks, ranked)
    last_first = ", ".join(["ranks.rank DESC", *(f"rival.{number} DESC" for number in numbers)])
    identity = ", ".join(f"rival.{name(column)}" for column in key)
    kept = f"""(
        FROM {table} WHERE {is_whole} AND {digest} NOT IN (FROM {repeated})
        UNION ALL
        SELECT rival.* FROM {contested} AS rival JOIN {ranks} AS ranks ON ranks.path = rival.{path}
        QUALIFY row_number() OVER (PARTITION BY {identity} ORDER BY {last_first}) = 1
    )"""
    return kept, rows - database.run(f"SELECT count(*) FROM {kept}")[0][0]


def differences(
    old: str, new: str, key: Sequence[str], fields: Sequence[str], also: str = "false"
) -> str:
    """SQL for the keys whose rows differ, in tables that have each key once.

    Its columns are `change`, the rows `old` and `new`, and the `fields` that differ between them.
    Pairs of equal rows that meet the condition `also` come with a null `change`.
    """
    differs = {field: f"old.{name(field)} IS DISTINCT FROM new.{name(field)}" for field in fields}
    listed = ", ".join(f"CASE WHEN {test} THEN {literal(f)} END" for f, test in differs.items())
    is_added, is_removed = (f"{side}.{name(key[0])} IS NULL" for side in ("old", "new"))
    is_changed = " OR ".join(differs.values()) or "false"
    return f"""(
        SELECT CASE WHEN {is_added} THEN 'added' WHEN {is_removed} THEN 'removed'
                WHEN {is_changed} THEN 'changed' END AS change,
            struct_pack(*COLUMNS(old.*)) AS old, struct_pack(*COLUMNS(new.*)) AS new,
            list_filter([{listed}]::VARCHAR[], lambda x: x IS NOT NULL) AS fields
        FROM {new} AS new FULL JOIN {old} AS old
            ON {" AND ".join(f"old.{name(column)} = new.{name(column)}" for column in key)}
        WHERE {is_added} OR {is_removed} OR {is_changed} OR {also}
    )"""
