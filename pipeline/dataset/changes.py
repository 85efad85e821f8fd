"""What changed: in a dataset's history, or between two datasets."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from pipeline.dataset.compare import compared_fields, differences, one_row_a_key, open_for_comparing
from pipeline.dataset.database import Database, name
from pipeline.dataset.history.log import (
    CAUSE,
    ENDS,
    FIELDS,
    ID,
    TIME,
    all_columns,
    history_of,
    instant,
    log,
)
from pipeline.dataset.state import State
from pipeline.errors import UsageError
from pipeline.spec.keys import advise
from pipeline.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("BIGINT", "INTEGER", "SMALLINT", "DOUBLE", "DECIMAL")


class Change(NamedTuple):
    """One row that was added, removed or changed. A change has only the fields that differ."""

    change: str
    key: dict[str, Any]
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    at: datetime | None
    cause: str

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        found = {"change": self.change, **{key_name(k): v for k, v in self.key.items()}}
        found |= {"old": self.old, "new": self.new, **({"_at": self.at} if self.at else {})}
        return found if self.cause == "site" else found | {"_cause": self.cause}


def key_name(column: str) -> str:
    """What a column of the key is called in a change."""
    return f"key.{column}" if column in ("change", "old", "new", "_at", "_cause") else column


class Comparison(NamedTuple):
    """Changes in the order of time and key, and what the user should know about them."""

    key: Sequence[str]
    changes: Iterator[Change]
    notes: list[str]

    def to_pandas(self, exact: bool) -> "pd.DataFrame":
        """A row for each change, with `old` and `new` as dicts. Decimals are floats, or `exact`."""
        import pandas as pd

        records = [change.to_dict() | {"_cause": change.cause} for change in self.changes]
        columns = ["change", *map(key_name, self.key), "old", "new"]
        columns += ["_at"] * any("_at" in record for record in records[:1])
        return pd.DataFrame(records if exact else _as_floats(records), columns=[*columns, "_cause"])


def _as_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {field: _as_floats(item) for field, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_floats, value))
    return float(value) if isinstance(value, Decimal) else value


@contextmanager
def in_history(
    store: Store, state: State, since: str | date | None, reread: bool
) -> Iterator[Comparison]:
    """What the last run found, or all runs `since`. With `reread`, changes of the rules too."""
    history, notes = history_of(store, state), []
    key, columns = history.eras[-1].key, all_columns(history)
    when = f">= {instant(_moment(since))}" if since else f"= {instant(history.checked)}"
    if not state.manifest.definition.history:
        notes.append(f"The spec no longer has `history: true`. It ends at {history.checked[:19]}.")
    elif not state.is_settled:
        notes.append("A run has not finished. Its changes are recorded when it does.")
    if not since and history.changed and history.changed != history.checked:
        notes.append(f"For the latest changes, pass --since {history.changed[:10]}")
    with open_for_comparing() as database:
        records = log(database, store, history, columns)
        found = f"""(
            SELECT CASE WHEN new.{ENDS} IS NULL THEN 'added' WHEN new.{ID} IS NULL THEN 'removed'
                    ELSE 'changed' END AS change,
                struct_pack(*COLUMNS(old.*)) AS old, struct_pack(*COLUMNS(new.*)) AS new,
                new.{FIELDS} AS fields, new.{CAUSE} AS cause, new.{TIME} AS time
            FROM (FROM {records} WHERE {TIME} {when} AND ({reread} OR {CAUSE} <> 'rules')) AS new
            LEFT JOIN {records} AS old ON old.{ID} = new.{ENDS}
        )"""
        fields = compared_fields(columns, key, state.manifest.definition)
        changes = _read(database, found, key, fields, "time" if since else "NULL", "cause")
        yield Comparison(key, changes, notes)


def _moment(since: str | date) -> str:
    """In ISO 8601 with an offset. Without one, a time is this machine's."""
    try:
        day = datetime.fromisoformat(since) if isinstance(since, str) else since
        moment = day if isinstance(day, datetime) else datetime.combine(day, time())
        return moment.astimezone().isoformat()
    except (ValueError, OverflowError, OSError, TypeError):
        raise UsageError(
            f'"{since}" is not a date. Write it like 2026-03-01, or 2026-03-01T08:00+01:00.'
        ) from None


@contextmanager
def between(
    old: tuple[Store, State], new: tuple[Store, State], key: Sequence[str]
) -> Iterator[Comparison]:
    """What differs between two datasets, in the columns that both have."""
    definitions = [state.manifest.definition for _, state in (old, new)]
    key = list(dict.fromkeys(key or definitions[1].key or definitions[0].key))
    notes = []
    if not key:
        key = list(definitions[1].order)
        notes.append(f"With no key, rows are paired by {' and '.join(key)}. Pass --key COLUMN.")
    if definitions[0].fingerprint != definitions[1].fingerprint:
        notes.append("The datasets were made by different specs or versions, which may show here.")
    with open_for_comparing() as database:
        tables = [database.rows_of(store, state.published.values()) for store, state in (old, new)]
        before, after = kinds = [database.columns(table) for table in tables]
        for (store, state), columns in zip((old, new), kinds, strict=True):
            for column in (column for column in key if column not in columns):
                raise UsageError(
                    f'{store.location} has no column "{column}". {advise(column, columns)}'
                )
            if not state.is_settled:
                notes.append(f"The run of {store.location} is unfinished: rows may be missing.")
        if unshared := sorted(before.keys() ^ after.keys()):
            notes.append(f"Not compared, because only one dataset has them: {', '.join(unshared)}.")
        fields = compared_fields([c for c in after if c in before], key, *definitions)
        shared = ", ".join(_comparable(c, before[c], after[c]) for c in (*key, *fields))
        for side, (store, _) in enumerate((old, new)):
            order = definitions[side].order
            places = "".join(f", {name(c)}" for c in order if c not in key)
            typed = f"(SELECT {shared}{places} FROM {tables[side]})"
            kept, left_out = one_row_a_key(database, typed, key, order)
            tables[side] = f"(SELECT {shared} FROM {kept})"
            if left_out:
                notes.append(
                    f"Rows of {store.location} that are left out, because their key is null or a "
                    f"later row has it too: {left_out:,}."
                )
        found = differences(tables[0], tables[1], key, fields)
        yield Comparison(key, _read(database, found, key, fields, "NULL", "'site'"), notes)


def _comparable(column: str, *kinds: str) -> str:
    """SQL for a column that may have another type in each dataset."""
    if len(set(kinds)) == 1:
        return name(column)
    are_numbers = all(kind.partition("(")[0] in _NUMBERS and "[" not in kind for kind in kinds)
    common = ("DOUBLE" if "DOUBLE" in kinds else "DECIMAL(38, 9)") if are_numbers else "VARCHAR"
    return f"{name(column)}::{common} AS {name(column)}"


def _read(
    database: Database, found: str, key: Sequence[str], fields: Sequence[str], at: str, cause: str
) -> Iterator[Change]:
    keys = [f"coalesce(new.{name(c)}, old.{name(c)})" for c in key]
    values = [f"{side}.{name(field)}" for field in fields for side in ("old", "new")]
    wanted = ["change", "fields", f"{at}::TIMESTAMPTZ", cause, *keys, *values]
    selected = ", ".join(f"{term} AS c{n}" for n, term in enumerate(wanted))
    order = ", ".join(f"c{n}" for n in (2, *range(4, 4 + len(key)), 0))
    for batch in database.batches(f"SELECT {selected} FROM {found} ORDER BY {order}"):
        kinds, differing, times, causes, *ids = (
            column.to_pylist() for column in batch.columns[: 4 + len(key)]
        )
        olds: list[Any] = [None if kind == "added" else {} for kind in kinds]
        news: list[Any] = [None if kind == "removed" else {} for kind in kinds]
        columns = iter(batch.columns[4 + len(key) :])
        # Most values of a changed row are what they were, and need not become objects.
        for field in fields:
            rows = [n for n, kind in enumerate(kinds) if kind != "changed" or field in differing[n]]
            for sides, column in ((olds, next(columns)), (news, next(columns))):
                wanted_rows = [n for n in rows if sides[n] is not None]
                for n, value in zip(wanted_rows, _taken(column, wanted_rows), strict=True):
                    sides[n][field] = value
        named = [dict(zip(key, row, strict=True)) for row in zip(*ids, strict=True)]
        yield from map(Change, kinds, named, olds, news, times, causes)


def _taken(column: pa.Array, rows: list[int]) -> list[Any]:
    # Given a list, Arrow would import pandas.
    places = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(array("q", rows))])
    return list(column.take(places).to_pylist())
