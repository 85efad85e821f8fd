"""The temporary table that holds the rows to load, each key once."""

import bisect

import pyarrow as pa

from pipeline.dataset.keys import RANK
from pipeline.deliver.postgres.statements import STAGING, Load
from pipeline.deliver.postgres.values import Encoder


def stage(load: Load) -> None:
    """Copy the dataset's rows into it."""
    columns = ", ".join(f"{load.quoted[name]} {kind}" for name, kind in load.types.items())
    # "C" compares bytes, so the order does not depend on the server's language.
    columns += f', {RANK} text COLLATE "C"'
    load.execute(f"CREATE TEMPORARY TABLE {STAGING} ({columns}) ON COMMIT DROP")
    schema = load.rows.schema.append(pa.field(RANK, pa.string()))
    encode, first = Encoder(schema), ""
    statement = f"COPY {STAGING} FROM STDIN (FORMAT csv)"
    with load.connection.cursor().copy(statement.encode()) as copy:
        for batch in load.rows.batches:
            copy.write(encode(batch))
            if encode.cleaned and not first:
                first = _first_cleaned(load, schema, batch)
    if encode.cleaned:
        load.report.cleaned = encode.cleaned
        load.report.notes.append(
            f"Values cleaned of what PostgreSQL cannot store, such as NUL: {encode.cleaned:,}. "
            f"The first is in {first}."
        )
    load.execute(f"ANALYZE {STAGING} ({load.key})")


def _first_cleaned(load: Load, schema: pa.Schema, batch: pa.RecordBatch) -> str:
    def cleaned_up_to(row: int) -> int:
        encode = Encoder(schema)
        encode(batch.slice(0, row + 1))
        return encode.cleaned

    row = bisect.bisect(range(len(batch)), 0, key=cleaned_up_to)
    return " at ".join(str(batch[name][row]) for name in load.rows.order)


def drop_duplicates(load: Load) -> None:
    """Of rows with one key, keep the last. A parent's records go together."""
    same, staged, best = (load.listed(load.rows.identity, each) for each in ("", "s.", "best."))
    # Counting is quicker than comparing ranks, and usually shows that no key is repeated.
    repeated = f"SELECT FROM {STAGING} GROUP BY {load.key} HAVING count(*) > 1"
    if not (load.rows.parent_key or load.execute(f"{repeated} LIMIT 1")):
        return
    ((load.report.duplicates,),) = load.select(f"""
        WITH dropped AS (
            DELETE FROM {STAGING} AS s USING (
                SELECT {same}, max({RANK}) AS {RANK} FROM {STAGING}
                GROUP BY {same} HAVING min({RANK}) < max({RANK})
            ) AS best
            WHERE ({staged}) = ({best}) AND s.{RANK} < best.{RANK}
            RETURNING s.*
        ) SELECT count(*) FROM dropped WHERE NOT ({load.is_placeholder})
    """)
